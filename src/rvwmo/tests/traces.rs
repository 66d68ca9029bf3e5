use std::io::{self, Read};

use rand::{RngExt, SeedableRng};

use super::Rng;
use crate::profile::MemoryModel;
use crate::rvwmo::trace::TraceError;
use crate::rvwmo::{Checker, Execution, TraceReader, Verdict};

/// Delivers 7 bytes at a time, so that lines straddle the end of the reader's buffer.
struct ShortReads<'a>(&'a [u8]);

impl Read for ShortReads<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(7).read(buffer)
    }
}

/// Parses every trace in `text`, which reaches the parser a few bytes at a time.
fn read(text: impl AsRef<[u8]>) -> Result<Vec<Execution>, TraceError> {
    let mut reader = TraceReader::new(ShortReads(text.as_ref()));
    let mut traces = Vec::new();
    while let Some(trace) = reader.next_trace()? {
        traces.push(trace.execution.clone());
    }
    Ok(traces)
}

/// The verdict of RVWMO on each trace in `text`.
fn verdicts(text: &str) -> Vec<Verdict> {
    read(text)
        .unwrap()
        .iter()
        .map(|trace| Checker::default().check(trace, MemoryModel::Rvwmo))
        .collect()
}

/// A file of two traces in Axe's format, with a comment, timestamps, an atomic and a final value.
const TRACES: &str = "# two traces\n0: M[1] := 16 @ 3:\n0: sync\n1: <M[1] == 16; M[1] := 2> @ 4 : 9\nfinal M[1] == 2\ncheck\n1: M[1] == 16\n";

#[test]
fn each_trace_in_a_file_is_checked_independently() {
    assert_eq!(verdicts(TRACES), [Verdict::Allowed, Verdict::Forbidden]);
    assert_eq!(
        verdicts(&TRACES.replace("final M[1] == 2", "final M[1] == 16")),
        [Verdict::Forbidden; 2]
    );
    assert_eq!(
        verdicts("0: M[0] := 1\n0: M[2305843009213693952] == 0\n0: M[18446744073709551615] == 0"),
        [Verdict::Allowed]
    );
}

#[test]
fn line_endings_encoding_and_spacing_do_not_affect_parsing() {
    let variants = [
        TRACES.replace('\n', "\r\n"),
        TRACES.replace('\n', "\r"),
        format!("\u{feff}{TRACES}"),
        format!("\u{feff}# one file\n\u{feff}{TRACES}"),
        TRACES.replace(' ', "\t"),
        TRACES.replace(' ', ""),
        TRACES.replace('\n', " # é\n \n"),
        TRACES.trim_end().into(),
        TRACES.to_uppercase(),
        TRACES
            .replace('<', "{ ")
            .replace('>', " }")
            .replace("16", "0x1_0")
            .replace("M[1]", "v1"),
    ];
    for variant in variants {
        assert_eq!(
            read(&variant).unwrap(),
            read(TRACES).unwrap(),
            "{variant:?}"
        );
    }
    let with_bom = format!("\u{feff}{TRACES}");
    let utf16: Vec<u8> = with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16).unwrap(), read(TRACES).unwrap());
}

#[test]
fn a_malformed_trace_names_its_line_and_cause() {
    let long = "#".repeat(70_000);
    let cases = [
        ("0: M[1] = 5", "expected `:=` or `==`, found `= 5`"),
        ("0: M[1] :=", "expected a value, but the line ends"),
        ("0: M[1] := -1", "expected a value, found `-1`"),
        (
            "0: M[1] := 18446744073709551616",
            "a value does not fit in 64 bits",
        ),
        ("0: M[1] := 5 6", "expected the end of the line, found `6`"),
        ("0 M[1] := 5", "expected `:`, found `M[1] := 5`"),
        (
            "0: <M[1] == 0; M[2] := 1>",
            "the atomic reads M[1] but writes M[2]",
        ),
        ("0: <M[1] == 0; M[1] := 1}", "expected `>`, found `}`"),
        (
            "0: M[1] == 0 @ 9 : 3",
            "the operation ends at 3, before it begins at 9",
        ),
        ("1024: sync", "hart 1024 is past the limit of 1023"),
        (
            "cheque",
            "expected a hart's number, `final` or `check`, found `cheque`",
        ),
        (&long, "the line is longer than 65536 bytes"),
    ];
    for (line, cause) in cases {
        assert_eq!(
            read(format!("0: sync\r\n\r\n{line}\r\n"))
                .unwrap_err()
                .to_string(),
            format!("line 3: {cause}")
        );
    }
}

#[test]
fn timestamps_order_a_load_before_accesses_that_began_after_it_ended() {
    let message_passing = |begin| {
        format!(
            "0: M[0] := 1\n0: sync\n0: M[1] := 1\n1: M[1] == 1 @ 10:20\n1: M[0] == 0 @ {begin}:30\n"
        )
    };
    assert_eq!(verdicts(&message_passing(21)), [Verdict::Forbidden]);
    assert_eq!(verdicts(&message_passing(20)), [Verdict::Allowed]);
}

#[test]
fn the_timestamp_edges_kept_imply_all_the_others() {
    let mut rng = Rng::seed_from_u64(1);
    for _ in 0..500 {
        let times: Vec<(u64, u64)> = (0..20)
            .map(|index| index + rng.random_range(0..12))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|begin| (begin, begin + rng.random_range(0..8)))
            .collect();
        let text: String = times
            .iter()
            .map(|(begin, end)| format!("0: M[0] == 0 @ {begin}:{end}\n"))
            .collect();
        let mut ancestors: Vec<u32> = Vec::new();
        for (id, access) in read(&text).unwrap()[0].accesses() {
            let implied = access.dependencies.iter().fold(0, |set, dependency| {
                set | 1 << dependency.on | ancestors[dependency.on as usize]
            });
            let ended = (0..id.index).filter(|&earlier| times[earlier].1 < times[id.index].0);
            assert_eq!(
                implied,
                ended.map(|earlier| 1 << earlier).sum::<u32>(),
                "{text}"
            );
            ancestors.push(implied);
        }
    }
}
