//! Tests that the core takes interrupts promptly, precisely, and at the right trap-vector entry.

use super::rule::{Expectation::Zero, Rule, lacks_erratum};
use crate::{
    isa::{Extension, Interrupt, Mode},
    probe::{
        answer::{Answer, Snippet},
        error::Result,
        facts::FoundErratum,
        prober::Prober,
    },
    profile::Feature,
};

/// Whether generated programs will use this interrupt of the CLINT.
fn uses(p: &Prober, interrupt: Interrupt, feature: Feature) -> bool {
    let lines = p.frame.lines & p.known().choices.mie;
    lines & interrupt.bit() != 0 && p.known().weight(feature) > 0.0
}

/// Whether generated programs will use the CLINT's software interrupts.
fn has_ipis(p: &Prober) -> bool {
    uses(p, Interrupt::MachineSoftware, Feature::Ipis)
}

/// Whether generated programs will use the CLINT's timer interrupts.
fn has_timers(p: &Prober) -> bool {
    uses(p, Interrupt::MachineTimer, Feature::Timers)
}

/// The rules of the ISA manual on interrupts that cores are known to break.
#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        name: "late-interrupt",
        note: "more instructions retire after a pending interrupt is enabled",
        avoid: r#"feature = "pending_interrupts""#,
        applies: has_ipis,
        expects: Zero,
        code: &[
            "jal raise_msip; la s1, 1f; csrwi mie, 8; .balign 32; @csrsi mstatus, 8; .rept 4; addi a1, a1, 1; .endr; 1:",
            "jal raise_msip; la s1, 1f; csrsi mstatus, 8; .balign 32; @csrwi mie, 8; .rept 4; addi a1, a1, 1; .endr; 1:",
            "jal raise_msip; la s1, 1f; csrwi mie, 8; li t0, 0x80; csrs mstatus, t0; la t0, 2f; csrw mepc, t0
             .balign 32; @mret; 2: .rept 4; addi a1, a1, 1; .endr; 1:",
        ],
    },
    Rule {
        name: "mtval-not-cleared",
        note: "an interrupt does not zero mtval",
        avoid: r#"csr = "mtval", bits = "0xffff_ffff_ffff_ffff""#,
        applies: |p| has_ipis(p) && p.frame.reads_mtval,
        expects: Zero,
        code: &["jal fill_mtval; jal raise_msip; la s1, 1f; csrwi mie, 8; csrsi mstatus, 8; 2: @j 2b; 1: mv a1, s4"],
    },
    Rule {
        name: "wrong-interrupt-first",
        note: "a supervisor interrupt that is not delegated is taken before a machine interrupt",
        avoid: r#"feature = "interrupt_priority""#,
        applies: |p| has_ipis(p) && p.known().choices.mie & Interrupt::SupervisorSoftware.bit() != 0,
        expects: Zero,
        code: &["jal raise_msip; csrsi mip, 2; la s1, 1f; csrwi mie, 10; csrsi mstatus, 8; 2: @j 2b; 1: andi a1, s2, 15; addi a1, a1, -3"],
    },
    Rule {
        name: "tw-traps-machine-mode",
        note: "mstatus.TW makes wfi trap in M-mode",
        avoid: r#"instructions = ["wfi"], mode = "m""#,
        applies: |p| has_ipis(p) && p.known().has_mode(Mode::User) && lacks_erratum(p, "wfi-fails"),
        expects: Zero,
        code: &["jal raise_msip; csrwi mie, 8; li t0, TW; csrs mstatus, t0; la s1, 1f; @wfi; 1: snez a1, s6"],
    },
];

/// The rule that `wfi` wakes up when an enabled interrupt is pending.
#[rustfmt::skip]
const WFI_RULES: &[Rule] = &[Rule {
    name: "wfi-fails",
    note: "wfi traps in M-mode, or sleeps on though an enabled interrupt is pending",
    avoid: r#"instructions = ["wfi"]"#,
    applies: has_ipis,
    expects: Zero,
    code: &["jal raise_msip; csrwi mie, 8; @wfi"],
}];

/// How many groups of three instructions make up the loop that waits for an interrupt.
const GROUPS: u64 = 8;

/// A snippet that raises `interrupt`, and loops until it is taken. The loop repeats three
/// instructions: one clears a3, `slow` sets a3 to 1, and one adds a3 to a1.
fn landing_loop(interrupt: Interrupt, slow: &str, delay: usize, vectored: bool) -> Snippet {
    let raise = match interrupt {
        Interrupt::MachineTimer => "sw zero, 0(s9); sw zero, 4(s9)",
        _ => "sw t1, 0(s8)",
    };
    let code = format!(
        "la t0, vector + {}; csrw mtvec, t0; li t0, DATA; li t1, 1; sw t1, 0(t0); li a3, 1
         li t2, {}; csrw mie, t2; csrsi mstatus, 8; {raise}; .rept {delay}; nop; .endr
         1: @.rept {GROUPS}; li a3, 0; {slow}; add a1, a1, a3; .endr; j 1b",
        u8::from(vectored),
        interrupt.bit(),
    );
    Snippet::looping(code, 200)
}

/// Whether the registers show the effects of exactly the loop's instructions before `mepc`.
fn is_precise(answer: &Answer, epc: u64) -> bool {
    let done = epc.saturating_sub(answer.tested_pc) / 4;
    let a3 = u64::from(done % 3 != 1);
    done <= 3 * GROUPS && answer.a3 == a3 && answer.a1 % GROUPS == done / 3 % GROUPS
}

/// Checks that each interrupt is taken precisely, also among loads and divisions, which finish long
/// after they issue.
pub async fn precision(p: &mut Prober<'_>) -> Result {
    let mut slow = vec!["li a3, 1", "lw a3, 0(t0)"];
    if p.known().isa.has(Extension::M) {
        slow.push("divu a3, t0, t0");
    }
    let vectored = p.known().choices.vectored;
    let lines = [
        (Interrupt::MachineSoftware, Feature::Ipis, has_ipis(p)),
        (Interrupt::MachineTimer, Feature::Timers, has_timers(p)),
    ];
    for (interrupt, feature, _) in lines.into_iter().filter(|line| line.2) {
        let with_delays =
            |slow: &&str| [0, 1, 2, 3].map(|n| landing_loop(interrupt, slow, n, vectored));
        let snippets: Vec<_> = slow.iter().flat_map(with_delays).collect();
        // Try one snippet first: if the interrupt is never taken, each would wait for the watchdog.
        let first = p.ask(snippets[0].clone()).await?;
        let answers = match first.hung() {
            true => vec![first],
            false => p.ask_each(snippets.clone()).await?,
        };
        let cause = interrupt.cause(p.known().xlen());
        let entry = if vectored { interrupt as u64 } else { 0 };
        for (snippet, answer) in snippets.iter().zip(&answers) {
            let (name, problem) = match answer.trap {
                None => ("lost", "is never taken"),
                Some(trap) if trap.cause != cause => ("wrong-cause-of", "has a wrong mcause"),
                Some(trap) if trap.entry != entry => {
                    ("wrong-entry-of", "takes a wrong entry of mtvec")
                }
                Some(trap) if !is_precise(answer, trap.epc) => ("imprecise", "is not precise"),
                Some(_) => continue,
            };
            p.facts.add_erratum(FoundErratum::new(
                &format!("{name}-{feature}"),
                &format!("a {interrupt} {problem}"),
                &format!("feature = \"{feature}\""),
                snippet,
                answer,
            ));
        }
    }
    super::rule::check(p, WFI_RULES).await
}
