mod locks;

use rand::SeedableRng;
use rand::seq::IndexedRandom;

use super::export::ExportError;
use super::{Options, explore, export, herd_report, parse};
use crate::input;
use crate::profile::MemoryModel;
use crate::rvwmo::tests::{Rng, small_execution};
use crate::rvwmo::{Checker, explain};

/// The report, in herd7's format, on the litmus test `source` under `options`.
fn report_with(source: &str, options: Options) -> String {
    let test = parse(source).unwrap_or_else(|error| panic!("{error}\n{source}"));
    herd_report(
        &test,
        &explore(&test, &options, &mut Checker::default()).unwrap(),
    )
}

/// The allowed final states of the litmus test `source` under `options`, as herd7 prints them.
fn states_with(source: &str, options: Options) -> Vec<String> {
    report_with(source, options)
        .lines()
        .filter(|line| line.ends_with(';'))
        .map(Into::into)
        .collect()
}

/// The allowed final states of the litmus test `source` under the default options, as text.
fn states(source: &str) -> Vec<String> {
    states_with(source, Options::DEFAULT)
}

/// The classic store-buffering (SB) litmus test, with no fences.
const STORE_BUFFERING: &str = "RISCV SB
{ 0:a0=x; 0:a1=y; 1:a0=y; 1:a1=x; }
 P0          | P1          ;
 li t0,1     | li t0,1     ;
 sw t0,0(a0) | sw t0,0(a0) ;
 lw t1,0(a1) | lw t1,0(a1) ;
~exists (0:t1=0 /\\ 1:t1=0 /\\ (x=1 \\/ not x=2))
";

#[test]
fn annotations_are_rcsc_only_with_zalasr() {
    let annotated = STORE_BUFFERING
        .replace("sw ", "sw.rl ")
        .replace("lw ", "lw.aq ");
    let on_zalasr = Options {
        has_zalasr: true,
        ..Options::DEFAULT
    };
    assert_eq!(states(&annotated).len(), 4);
    assert_eq!(states_with(&annotated, on_zalasr).len(), 3);
    assert_eq!(
        states(&annotated.replace("SB\n", "SB\nExtension=Zalasr\n")).len(),
        3
    );
}

#[test]
fn one_of_two_amocas_wins() {
    let race = "RISCV CAS
    { 0:a0=x; 1:a0=x; 0:t0=1; 1:t0=2; }
     P0                  | P1                  ;
     amocas.w t1,t0,(a0) | amocas.w t1,t0,(a0) ;
    exists (0:t1=0 /\\ 1:t1=0 /\\ x=1)";
    assert_eq!(
        states(race),
        ["0:x6=0; 1:x6=1; [x]=1;", "0:x6=2; 1:x6=0; [x]=2;"]
    );
}

#[test]
fn an_amocas_that_fails_is_no_release() {
    let message = |expected: u32| {
        states(&format!(
            "RISCV MP
            {{ 0:a0=x; 0:a1=y; 1:a0=x; 1:a1=y; 0:t0=1; 1:t0=1; 0:t1={expected}; }}
             P0                     | P1          ;
             sw t0,(a0)             | sw t0,(a1)  ;
             amocas.w.rl t1,t0,(a1) | fence rw,rw ;
                                    | lw t1,(a0)  ;
            exists (0:t1=0 /\\ 1:t1=0)"
        ))
    };
    let both_early = "0:x6=0; 1:x6=0;".to_owned();
    assert!(!message(0).contains(&both_early) && message(5).contains(&both_early));
}

#[test]
fn prints_herds_format() {
    let expected = "Test SB Forbidden\nStates 4\n\
        0:x6=0; 1:x6=0; [x]=1;\n0:x6=0; 1:x6=1; [x]=1;\n0:x6=1; 1:x6=0; [x]=1;\n0:x6=1; 1:x6=1; [x]=1;\n\
        No\nWitnesses\nPositive: 3 Negative: 1\n\
        Condition ~exists (0:x6=0 /\\ 1:x6=0 /\\ ([x]=1 \\/ not ([x]=2)))\n\
        Observation SB Sometimes 1 3\n\n";
    assert_eq!(report_with(STORE_BUFFERING, Options::DEFAULT), expected);
    assert_eq!(
        states_with(
            STORE_BUFFERING,
            Options {
                model: MemoryModel::Tso,
                ..Options::DEFAULT
            }
        )
        .len(),
        4
    );
    assert_eq!(
        states_with(
            STORE_BUFFERING,
            Options {
                model: MemoryModel::Sc,
                ..Options::DEFAULT
            }
        )
        .len(),
        3
    );
}

#[test]
fn line_endings_encoding_and_spacing_do_not_affect_parsing() {
    let clean = report_with(STORE_BUFFERING, Options::DEFAULT);
    let variants = [
        STORE_BUFFERING.replace('\n', "\r\n"),
        STORE_BUFFERING.replace('\n', "\r"),
        input::read(format!("\u{feff}{STORE_BUFFERING}").as_bytes(), 1 << 20).unwrap(),
        STORE_BUFFERING.replace(' ', "\t"),
        format!("\n \n{}", STORE_BUFFERING.replace('\n', "  \n\n")),
        STORE_BUFFERING.trim_end().into(),
        STORE_BUFFERING
            .replace("sw t0", "SW T0")
            .replace("RISCV", "riscv")
            .replace("exists", "EXISTS"),
        STORE_BUFFERING.replace(
            "SB\n",
            "SB\n\"a { in a title\"\nCycle={}\n(* { é *)\n(* never closed\n",
        ),
        STORE_BUFFERING.replace("| sw", "(* a (* nested |;\n *) comment *) | sw"),
    ];
    for variant in variants {
        assert_eq!(
            report_with(&variant, Options::DEFAULT),
            clean,
            "{variant:?}"
        );
    }
}

#[test]
fn a_malformed_test_names_its_line_and_cause() {
    let deep = format!("{}x=1{}", "(".repeat(300), ")".repeat(300));
    let cases = [
        (
            "RISCV",
            "AArch64",
            "line 1: expected `RISCV`, found `AArch64`",
        ),
        ("1:a1=x", "2:a1=x", "line 2: the test has no thread 2"),
        (
            "1:a1=x",
            "1:x32=x",
            "line 2: `x32` is not an integer register",
        ),
        ("1:a1=x", "float x", "line 2: `float` is not a known type"),
        (
            "1:a1=x",
            "x=0x1ffffffffffffffff",
            "line 2: `0x1ffffffffffffffff` is not a number of 64 bits",
        ),
        ("; }", ";", "line 2: the initial state has no closing `}`"),
        (
            "P1",
            "P2",
            "line 3: expected the heading `P1`, found `P2          ;`",
        ),
        (
            "| li t0,1     ;",
            ";",
            "line 4: the row should have 2 columns, split by `|` and ended by `;`",
        ),
        (
            "| li t0,1     ;",
            "| li t0,1",
            "line 4: the row should have 2 columns, split by `|` and ended by `;`",
        ),
        (
            "| sw t0,0(a0)",
            "| swizzle t0",
            "line 5: P1: unknown instruction `swizzle`",
        ),
        (
            "| sw t0,0(a0)",
            "| ecall",
            "line 5: P1: `ecall` is not supported",
        ),
        ("| sw t0,0(a0)", "| j nowhere", "line 5: P1: "),
        (
            "| lw t1,0(a1)",
            "| (* lw",
            "line 6: this comment is never closed",
        ),
        (
            "not x=2))",
            "not x=2)",
            "line 7: expected `)`, but the file ends",
        ),
        (
            "~exists",
            "filter x=1 filter y=1 ~exists",
            "line 7: a test may have one `filter`",
        ),
        ("not x=2))", "x[1]=2))", "line 7: `x` has no element 1"),
        (
            "not x=2))",
            "x=2)) junk",
            "line 7: expected the end of the test, found `junk`",
        ),
        (
            "not x=2",
            &deep,
            "line 7: the condition is nested over 256 deep",
        ),
    ];
    for (from, to, message) in cases {
        let error = parse(&STORE_BUFFERING.replace(from, to))
            .err()
            .expect(to)
            .to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn no_damage_to_a_file_makes_the_parser_panic() {
    let source =
        STORE_BUFFERING.replace("{ ", "{ int v[2]={1,2}; int *p=&v[1]; (* c *) ") + "<< >>";
    let mut errors = 0;
    for at in 0..source.len() {
        for insertion in [
            "", "é", "{", "}", "[", "(*", "\"", ";", "|", "0:", "-", "=", "\n",
        ] {
            for damaged in [
                format!("{}{insertion}", &source[..at]),
                format!("{}{insertion}{}", &source[..at], &source[at + 1..]),
            ] {
                match parse(&damaged) {
                    Ok(test) => _ = explore(&test, &Options::DEFAULT, &mut Checker::default()),
                    Err(error) => {
                        errors += usize::from(error.line <= damaged.lines().count().max(1))
                    }
                }
            }
        }
    }
    assert!(errors > source.len());
}

#[test]
fn an_access_outside_all_variables_is_an_error_only_if_it_can_happen() {
    let source = "RISCV T\n{ 0:a0=p; 0:a1=x; }\nP0;\nsd a1,0(a0);\nld a2,0(a0);\nlw a3,0(a2);\nexists 0:a2=x";
    assert_eq!(states(source), ["0:x12=x;"]);
    let test = parse(&source.replace("sd a1,0(a0)", "")).unwrap();
    let error = explore(&test, &Options::DEFAULT, &mut Checker::default())
        .err()
        .unwrap();
    assert_eq!(
        error.to_string(),
        "line 6: `lw` accesses 0x0, which is in no variable"
    );
}

#[test]
fn runs_arithmetic_jumps_arrays_and_every_size() {
    let source = "RISCV T
        { int16_t v[3]={-2,5,7}; uint64_t d=0xf0; x=-1; 0:a0=v; 0:a1=d; 0:a2=x; 0:s0=P0:end; uint64_t 0:t3; }
        P0;
        lh t0,0(a0); lbu t1,1(a0); mul t2,t0,t1; sh t2,4(a0); srli t3,t0,1;
        amomaxu.d t4,t0,(a1); amomin.w t5,t0,(a2); ori t6,x0,0x12345;
        bltu t0,t1,end; jal ra,next; li t1,0;
        next: jr s0; li t1,0;
        end: ;
        locations [0:t1; 0:t3; 0:t4; 0:t5; 0:t6; 0:s0; d; x;]
        forall v={-2,5,-510} /\\ 0:t0=[x] /\\ (0:t0 != 0 => v[1]==5)";
    let expected = "0:x5=-2; 0:x6=255; 0:x8=0:end; 0:x28=9223372036854775807; 0:x29=240; 0:x30=-1; 0:x31=74565; \
        [d]=18446744073709551614; v[0]=-2; v[1]=5; v[2]=-510; [x]=-2;";
    assert_eq!(states(source), [expected]);
    assert!(report_with(source, Options::DEFAULT).contains("Always"));
}

#[test]
fn a_read_waits_for_a_store_that_depends_on_a_later_read() {
    let source = "RISCV T { 0:a0=x; 0:a1=y; 1:a0=x; 1:a1=y; }
        P0          | P1           ;
        lw t0,0(a0) | lw t0,0(a1)  ;
        li t1,3     | beqz t0,out  ;
        sw t1,0(a1) | addi t0,t0,1 ;
                    | sw t0,0(a0)  ;
                    | out:         ;
        exists 0:t0=4 /\\ 1:t0=4";

    assert_eq!(
        states(source),
        ["0:x5=0; 1:x5=0;", "0:x5=0; 1:x5=4;", "0:x5=4; 1:x5=4;"]
    );
}

#[test]
fn amoadd_loses_no_update() {
    let row = "amoadd.w x0,t0,(a0) | amoadd.w x0,t0,(a0) | amoadd.w x0,t0,(a0);\n".repeat(3);
    let source = format!(
        "RISCV T\n{{ 0:a0=x; 1:a0=x; 2:a0=x; 0:t0=1; 1:t0=1; 2:t0=1 }}\nP0|P1|P2;\n{row}forall x=9"
    );
    assert_eq!(states(&source), ["[x]=9;"]);
}

#[test]
fn loops_stop_at_the_unroll_limit_and_the_report_says_so() {
    let source = "RISCV T\n{ 0:a0=x; 1:a0=x; 1:t0=1 }
        P0                 | P1          ;
        spin: addi t1,t1,1 | sw t0,0(a0) ;
        lw t0,0(a0)        |             ;
        beqz t0,spin       |             ;
        exists 0:t1=1";
    assert_eq!(states(source), ["0:x6=1;", "0:x6=2;", "0:x6=3;"]);
    assert_eq!(
        states_with(
            source,
            Options {
                unroll: 0,
                ..Options::DEFAULT
            }
        ),
        ["0:x6=1;"]
    );
    assert!(report_with(source, Options::DEFAULT).contains("\nLoop Ok\n"));
}

#[test]
fn an_sc_succeeds_only_inside_the_reservation() {
    let source = "RISCV T\n{ int v[2]; 0:a0=v; 0:a1=v+4; }\nP0;\nlr.w t0,(a0);\nsc.w t1,a0,(a1);\nexists 0:t1=0";
    assert_eq!(states(source), ["0:x6=1;"]);
    assert_eq!(
        states(&source.replace("lr.w", "lr.d")),
        ["0:x6=0;", "0:x6=1;"]
    );
    assert_eq!(
        states_with(
            source,
            Options {
                reservation: 64,
                ..Options::DEFAULT
            }
        ),
        ["0:x6=0;", "0:x6=1;"]
    );
}

#[test]
fn only_a_misaligned_access_may_tear() {
    let source = "RISCV T\n{ uint64_t x; 0:a0=x; 1:a0=x; 0:t0=1; }
        P0          | P1          ;
        sb t0,2(a0) | lh t0,2(a0) ;
        fence w,w   |             ;
        sb t0,3(a0) |             ;
        exists 1:t0=256";
    let torn = ["1:x5=0;", "1:x5=1;", "1:x5=256;", "1:x5=257;"];
    assert_eq!(states(source), ["1:x5=0;", "1:x5=1;", "1:x5=257;"]);
    assert_eq!(
        states(&source.replace("2(", "1(").replace("3(", "2(")),
        torn
    );
    assert_eq!(
        states_with(
            source,
            Options {
                split_accesses: true,
                ..Options::DEFAULT
            }
        ),
        torn
    );
}

#[test]
fn an_exported_execution_is_never_observed() {
    let mut checker = Checker::default();
    let (mut exported, mut reachable_when_weakened, mut beyond_herd) = (0, 0, 0);
    for seed in 0..6_000 {
        let execution = small_execution(&mut Rng::seed_from_u64(seed), &mut checker);
        let model = if seed % 4 == 0 {
            MemoryModel::Sc
        } else {
            MemoryModel::Rvwmo
        };
        let Some(explanation) = explain(&execution, model) else {
            continue;
        };
        let source = match export(&explanation, "a <name>") {
            Ok(source) => source,
            Err(ExportError::NarrowAtomic | ExportError::Timestamps) => continue,
            Err(error) => panic!("seed {seed}: {error}"),
        };
        let options = Options {
            model,
            reservation: u64::MAX,
            split_accesses: true,
            ..Options::DEFAULT
        };
        assert!(
            report_with(&source, options).contains("Observation a__name_ Never"),
            "{source}"
        );
        exported += 1;
        let as_herd_reads_it =
            (source.replace("Accesses=whole", "")).replace("Extension=Zalasr", "");
        if as_herd_reads_it != source && !report_with(&as_herd_reads_it, options).contains("Never")
        {
            assert!(source.contains("may answer Sometimes"), "{source}");
            beyond_herd += 1;
        }
        // A wrongly exported condition would be unreachable too. To rule that out, weaken a fence:
        // a minimised execution needs each one, so the condition must become reachable.
        let all_known = explanation
            .execution()
            .accesses()
            .all(|(_, access)| access.known == u8::MAX);
        if let Some(fence) = source
            .find("fence r")
            .or(source.find("fence w"))
            .filter(|_| all_known)
        {
            let weakened = format!(
                "{}fence 0,0 {}",
                &source[..fence],
                &source[fence..]
                    .split_once(',')
                    .unwrap()
                    .1
                    .trim_start_matches(['r', 'w'])
            );
            assert!(
                !report_with(&weakened, options).contains("Never"),
                "{weakened}"
            );
            reachable_when_weakened += 1;
        }
    }
    assert!(
        exported > 1_000 && reachable_when_weakened > 20 && beyond_herd > 5,
        "{exported}, {reachable_when_weakened}, {beyond_herd}"
    );
}

#[test]
fn a_likely_mistake_in_a_name_or_value_gets_a_warning() {
    let warnings = |source: &str| {
        Vec::from_iter(
            parse(source)
                .unwrap()
                .warnings
                .iter()
                .map(ToString::to_string),
        )
    };
    assert_eq!(warnings(STORE_BUFFERING), [""; 0]);
    for (from, to, start) in [
        (
            "(x=1",
            "(X=1",
            "line 7: the test never uses `X`; did you mean `x`?",
        ),
        ("(x=1", "(0:a0=z", "line 7: the test never uses `z`"),
        (
            "~exists",
            "locations [w;]\n~exists",
            "line 7: the test never uses `w`",
        ),
        ("{ ", "{ Y=1; ", "line 2: the test never uses `Y`"),
        ("1:t1=0", "1:t2=0", "line 7: the test never uses `1:x7`"),
        ("{ ", "{ 0:a0=y; ", "line 2: this initial value replaces"),
        ("{ ", "{ 0:x0=1; ", "line 2: `x0` is always 0"),
        (
            "{ ",
            "{ uint8_t x=256; ",
            "line 2: 0x100 is cut to the 8 bits",
        ),
        (
            "~exists (0:t1=0 /\\ 1:t1=0 /\\ (x=1 \\/ not x=2))",
            "",
            "line 6: the test has no final",
        ),
    ] {
        let found = warnings(&STORE_BUFFERING.replace(from, to));
        assert!(
            found.len() == 1 && found[0].starts_with(start),
            "{to}: {found:?}"
        );
    }
}

#[test]
fn as_in_herd_two_stores_of_a_whole_variable_do_not_mix_in_its_final_value() {
    let source = "RISCV T\n{ uint16_t x; 0:a0=x; 1:a0=x; 0:t0=0x101; 1:t0=0x202; }
        P0          | P1          ;
        sh t0,0(a0) | sh t0,0(a0) ;
                    | lb t1,0(a0) ;
        exists x=0x102";
    let options = Options {
        split_accesses: true,
        ..Options::DEFAULT
    };
    assert_eq!(states_with(source, options), ["[x]=257;", "[x]=514;"]);
}
