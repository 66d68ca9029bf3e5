//! Puts a reproducer's code, data and harness together, with the harness in RAM that the test
//! leaves free.

use std::ops::Range;

use super::{
    code::{Code, FREE_BYTES_AFTER_CODE},
    data::Data,
    harness::{HOST_AREA_BYTES, Harness, PUT_MACRO, UNPLANNED_TRAP, WRONG_RESULT},
    judge, setup,
    slice::{Omissions, ReducedProgram, Slice, slice},
    text::{Part, Piece, Statement, lay_out},
};
use crate::program::{
    elf::{self, HEADER_SYMBOL, PASSED},
    layout,
};

/// The number of lines within which a reproducer is laid out.
pub const MAX_LINES: usize = 150;
/// The file's name without its `.S`.
pub const NAME: &str = "reproducer";
/// The most characters of the finding's summary that the file's opening comment quotes.
const MAX_SUMMARY_CHARS: usize = 200;
/// The most bytes that any assembler emits for an `li` of 32 bits or of an address. An `li` of 64
/// bits takes twice as many.
const WORD_LI_BYTES: u64 = 16;
/// The bytes before each range of the test's code or data that the harness leaves unused.
const FREE_BYTES_BEFORE_RANGE: u64 = 16;
/// The alignment, in bytes, of each piece of RAM that the harness takes.
const ALIGNMENT: u64 = 64;

/// One way to write a reproducer.
#[derive(Clone, Copy)]
pub struct Form {
    /// Which parts of the program are left out.
    pub cuts: Omissions,
    /// Whether the harts empty their data caches after each round.
    pub evicts: bool,
}

/// The assembly source of a reproducer, complete except for its number of rounds.
pub struct Source {
    /// The lines of the file's opening comment.
    header: Vec<String>,
    /// The definitions of the assembler macros that the file uses.
    macros: Vec<&'static str>,
    /// The code and the data, in titled parts.
    parts: Vec<Part>,
    /// Whether the test uses the gateware's device or DMA master, and so skips that part elsewhere.
    pub needs_gateware: bool,
}

impl Source {
    /// `None` if the form does not suit the core, or RAM has no room for the harness.
    pub fn new(subject: &ReducedProgram, summary: &str, form: Form) -> Option<Self> {
        let (profile, slice) = (subject.profile, slice(subject, form.cuts));
        // The short set-up cannot handle CSRs or behaviour that the profile leaves unspecified.
        let has_open_state = profile.choices.extra_csrs || !profile.unknown.is_empty();
        let is_privileged = |&hart: &usize| setup::SetupNeeds::of(subject, &slice, hart).privileged;
        if form.cuts.setup && has_open_state && slice.harts.keys().any(is_privileged) {
            return None;
        }
        let data = Data::new(subject, &slice);
        let code = Code::new(subject, &slice, &data);
        let mut room = FreeRam::new(subject, &slice, &code);
        let host_area = room.take(HOST_AREA_BYTES)?;
        let harness = Harness {
            subject,
            data: &data,
            host_area,
            evicts: form.evicts,
        };
        let base = profile.memory.ram_base;
        let mut place = |statements: Vec<Statement>| {
            let offset = room.take(max_bytes(&statements))? - base;
            Some(Piece { offset, statements })
        };

        let (mut parts, mut after_tests) = (Vec::new(), Vec::new());
        for &hart in slice.harts.keys() {
            let mut statements = vec![format!("hart{hart}:")];
            if let Some(start) = subject.traces[&hart]
                .start
                .as_ref()
                .filter(|_| form.cuts.setup)
            {
                statements.extend(setup::statements(subject, &slice, hart, start));
            }
            statements.push(format!("j {}", code.entry(hart)));
            let mut pieces = vec![place(
                statements.into_iter().map(Statement::plain).collect(),
            )?];
            pieces.extend(code.of_hart(hart));
            parts.push(Part {
                title: format!("The test on hart {hart}."),
                pieces,
            });
            after_tests.push(place(harness.after_test(hart))?);
        }
        let title = "After its test each hart waits for the others. The round is judged, and memory is restored.";
        parts.push(Part {
            title: title.to_owned(),
            pieces: after_tests,
        });
        parts.push(Part {
            title: "Data. All else that the test reads is zero.".to_owned(),
            pieces: data.pieces(base),
        });
        parts.extend(code.firmware());
        let entry = Statement::plain(format!("_start: ram: {HEADER_SYMBOL}: j reset"));
        let pieces = vec![
            Piece {
                offset: 0,
                statements: vec![entry],
            },
            place(harness.common())?,
            Piece {
                offset: host_area - base,
                statements: harness.host_data(),
            },
        ];
        parts.push(Part {
            title: "The start, the meeting of the harts between rounds, and the end.".to_owned(),
            pieces,
        });

        let texts = || {
            parts
                .iter()
                .flat_map(|part| &part.pieces)
                .flat_map(|piece| &piece.statements)
        };
        let is_used = |(name, _): &(&str, &str)| {
            texts().any(|statement| statement.text.split(' ').next() == Some(name))
        };
        let macros = judge::MACROS
            .into_iter()
            .chain([PUT_MACRO])
            .filter(is_used)
            .map(|(_, text)| text)
            .collect();
        let needs_gateware = data
            .header_words
            .range(layout::DEVICE_OFFSET..)
            .next()
            .is_some();
        let header = header(subject, summary, needs_gateware);
        Some(Self {
            header,
            macros,
            parts,
            needs_gateware,
        })
    }

    /// The whole assembly file, for a test that repeats up to `rounds` times.
    pub fn text(&self, rounds: u64) -> String {
        let mut lines = self.header.clone();
        lines.push(format!(".equ ROUNDS, {rounds}"));
        lines.push(".option norvc; .option norelax; .globl _start, tohost, fromhost".to_owned());
        lines.push(".macro at offset; .text \\offset; .org \\offset; .endm  # code and data keep the places at which they failed".to_owned());
        lines.extend(
            self.macros
                .iter()
                .flat_map(|text| text.lines())
                .map(str::to_owned),
        );
        lay_out(&lines, &self.parts, MAX_LINES)
    }
}

/// The file's opening comment: how to build it, what fails, and what `tohost` then holds.
fn header(subject: &ReducedProgram, summary: &str, needs_gateware: bool) -> Vec<String> {
    let profile = subject.profile;
    let [assemble, link] = elf::gnu_commands(profile, NAME);
    let summary: String = summary
        .replace(char::is_control, " ")
        .chars()
        .take(MAX_SUMMARY_CHARS)
        .collect();
    let harts = subject.traces.keys().last().map_or(1, |last| last + 1);
    let mut lines = vec![
        "# Build with GNU binutils:".to_owned(),
        format!("#   {assemble}"),
        format!("#   {link}"),
        format!("# Failure: {}", summary.replace(['\\', '*'], " ")),
        format!(
            "# It needs {harts} hart{}, which start at _start in M-mode. The test runs up to ROUNDS times.",
            if harts == 1 { "" } else { "s" }
        ),
        format!(
            "# Then tohost is {PASSED} if all is well, {WRONG_RESULT} after a wrong result and {UNPLANNED_TRAP} after an unplanned trap. A hang leaves it 0."
        ),
    ];
    if needs_gateware {
        lines.push("# It needs the device or the DMA master of hartfuzz's gateware. Elsewhere it skips their part.".to_owned());
    }
    lines
}

/// An upper bound on what the statements assemble to.
fn max_bytes(statements: &[Statement]) -> u64 {
    let bytes = |text: &str| {
        let last_word = text.rsplit(' ').next().unwrap_or_default();
        match text.trim().split(' ').find(|word| !word.ends_with(':')) {
            Some(".irp") => 4 * text.split(',').count() as u64,
            Some("unless_equal" | "if_equal") => 3 * WORD_LI_BYTES + 24,
            Some("put") => 2 * WORD_LI_BYTES + 4,
            Some("li") if last_word.len() > "0xffffffff".len() => 2 * WORD_LI_BYTES,
            Some("li") => WORD_LI_BYTES,
            _ => 8,
        }
    };
    statements
        .iter()
        .flat_map(|statement| statement.text.split(';'))
        .map(bytes)
        .sum()
}

/// The RAM that neither the test nor any of its accesses touches.
struct FreeRam(Vec<Range<u64>>);

impl FreeRam {
    /// Collects the free RAM: the rest of the exit area, and the gaps between the program's blocks.
    fn new(subject: &ReducedProgram, slice: &Slice, code: &Code) -> Self {
        let base = subject.profile.memory.ram_base;
        let blocks = subject.program.harts.iter().flat_map(|plan| &plan.blocks);
        let starts = blocks.map(|block| block.address);
        let area = starts.clone().min().unwrap_or(base)..starts.max().unwrap_or(base);
        let visits = subject.traces.iter().flat_map(|(hart, trace)| {
            let visits = trace.visits.iter();
            visits.filter(|(address, _)| slice.harts[hart].kept.contains(address))
        });
        let touched = visits
            .flat_map(|(_, visit)| visit.reads.iter().chain(&visit.writes))
            .map(|&word| word..word + 4);
        let guarded = code.ranges().chain(touched).map(|range| {
            range.start.saturating_sub(FREE_BYTES_BEFORE_RANGE)..range.end + FREE_BYTES_AFTER_CODE
        });
        let exit_area = subject.exit() + ALIGNMENT..base + layout::IMAGE_OFFSET;
        let mut free = vec![exit_area];
        let mut start = area.start;
        for used in layout::merged(
            guarded.chain(std::iter::once(area.end..u64::MAX)).collect(),
            0,
        ) {
            free.push(start..used.start.min(area.end));
            start = start.max(used.end);
        }
        Self(free)
    }

    /// Allocates `bytes` of aligned RAM, and gives their address. `None` if no gap is large enough.
    fn take(&mut self, bytes: u64) -> Option<u64> {
        self.0
            .iter_mut()
            .filter(|free| !free.is_empty())
            .find_map(|free| {
                let start = free.start.next_multiple_of(ALIGNMENT);
                (start + bytes <= free.end).then(|| {
                    free.start = start + bytes;
                    start
                })
            })
    }
}
