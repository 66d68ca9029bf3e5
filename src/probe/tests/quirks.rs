//! Each planted bug becomes its own erratum, under which the core then fuzzes clean.
//! The bugs of Rocket, VexRiscv, Spike and QEMU are tried on those, in `tests/init.rs`.

use super::{
    Completion, FixedCore, MEMORY, first_finding, probe, programs,
    quirky_core::{Quirk, Step, ignore_trap, quirky},
};
use crate::{
    backend::{
        Backend,
        model::{Model, PatchedModel},
    },
    isa::{Cause::*, Class, Csr, Inst, Mode, Op, Reg, status},
    iss::{Exception, Hart},
    profile::{Modes, Profile},
};

/// If `when` holds and the step did not trap, replaces it with an illegal-instruction exception.
fn raise_illegal(step: &Step, hart: &mut Hart, when: bool) {
    if when && step.cause.is_none() {
        *hart = step.before.clone();
        hart.take_exception(Exception {
            cause: IllegalInstruction,
            tval: step.bits.into(),
            certain: true,
            tval_known: true,
        });
    }
}

/// Inverts `bits` of `csr`, if `when` holds.
fn flip_csr(hart: &mut Hart, csr: Csr, bits: u64, when: bool) {
    if when {
        hart.set_csr(csr, hart.csr(csr) ^ bits);
    }
}

/// Inverts one bit of the instruction's destination register, if `when` holds.
fn flip_result(step: &Step, hart: &mut Hart, when: bool) {
    if let Some(inst) = step.inst.filter(|_| when) {
        hart.x[inst.rd.index()] ^= 4;
    }
}

/// Adds one to `minstret`, if `when` holds.
fn bump_minstret(hart: &mut Hart, when: bool) {
    hart.set_csr(Csr::MINSTRET, hart.csr(Csr::MINSTRET) + u64::from(when));
}

/// Whether the instruction before this step was `op`.
fn follows(step: &Step, op: Op) -> bool {
    step.previous.is_some_and(|inst| inst.op == op)
}

/// Whether the instruction has the same `rs1` and `rs2` as the one before it.
fn has_same_sources(step: &Step) -> bool {
    let [this, previous] = [step.inst, step.previous].map(|inst| inst.map(|i| (i.rs1, i.rs2)));
    this == previous
}

/// Whether the step began in M-mode, with all of `bits` set in `mstatus`.
fn is_in_machine_mode_with(step: &Step, bits: u64) -> bool {
    step.before.mode == Mode::Machine && step.before.csr(Csr::MSTATUS) & bits == bits
}

/// Profile keys for a core without compressed instructions, on which a jump can be misaligned.
const NO_C: &str =
    "isa = 'rv32im'\npaging = 'sv32'\nchoices = { asid_bits = 9, physical_address_bits = 34 }";

/// Each row: the erratum that the probe must find, extra keys of the core's profile, and the bug.
#[rustfmt::skip]
const QUIRKS: &[(&str, &str, Quirk)] = &[
    ("", "", |_, _, _| {}),
    ("jalr-keeps-bit-0", "", |s, h, _| if let Some(i) = s.inst.filter(|i| i.op == Op::Jalr) {
        h.pc |= s.before.address(s.before.x[i.rs1.index()], i.imm) & 1;
    }),
    ("signed-division-after-division", "", |s, h, _| flip_result(s, h, s.is(Op::Div) && follows(s, Op::Divu))),
    ("unsigned-division-after-division", "", |s, h, _| flip_result(s, h, s.is(Op::Remu) && follows(s, Op::Rem))),
    ("division-reuses-result", "", |s, h, _| flip_result(s, h, s.is(Op::Div) && follows(s, Op::Divu) && has_same_sources(s))),
    ("stval-not-cleared", "", |s, h, _| flip_csr(h, Csr::STVAL, 8, s.cause == Some(UserEcall) && h.mode == Mode::Supervisor)),
    ("jump-misaligned", NO_C, |s, h, _| flip_result(s, h, s.cause == Some(FetchMisaligned))),
    ("load-page-fault", "", |s, h, _| flip_result(s, h, s.cause == Some(LoadPageFault) && s.is(Op::Lw))),
    ("noncanonical-address", "", |s, h, _| if let Some(i) = s.inst.filter(|_| s.cause == Some(LoadPageFault)) {
        ignore_trap(s, h, s.before.x[i.rs1.index()] >> 62 == 1);
    }),
    ("ones-are-legal", "", |s, h, _| ignore_trap(s, h, s.bits == u32::MAX)),
    ("tw-traps-machine-mode", "", |s, h, _| raise_illegal(s, h, s.is(Op::Wfi) && is_in_machine_mode_with(s, status::TW))),
    ("wfi-fails", "", |s, h, _| raise_illegal(s, h, s.is(Op::Wfi))),
    ("mret-in-user-mode", "", |s, h, _| ignore_trap(s, h, s.is(Op::Mret))),
    ("sret-not-trapped", "", |s, h, _| ignore_trap(s, h, s.is(Op::Sret))),
    ("sfence-not-trapped", "", |s, h, _| ignore_trap(s, h, s.is(Op::SfenceVma))),
    ("satp-not-trapped", "", |s, h, _| ignore_trap(s, h, s.accesses(Csr::SATP))),
    ("illegal-instruction-retires", "", |s, h, _| bump_minstret(h, s.cause == Some(IllegalInstruction))),
    ("minstret-write-differs", "", |s, h, _| bump_minstret(h, s.writes(Csr::MINSTRET) && s.cause.is_none())),
    ("satp-takes-reserved-mode", "", |s, h, _| if let Some(i) = s.inst.filter(|i| i.op == Op::Csrrw && s.writes(Csr::SATP)) {
        let mode = s.before.x[i.rs1.index()] >> 60;
        if (1..8).contains(&mode) && s.cause.is_none() { h.set_csr(Csr::SATP, 0) }
    }),
    ("misaligned-load-retires", "", |s, h, _| bump_minstret(h, s.cause == Some(LoadMisaligned))),
    ("wrong-mtval-of-cause-3", "", |s, h, _| flip_csr(h, Csr::MTVAL, 8, s.cause == Some(Breakpoint) && h.mode == Mode::Machine)),
    ("sscratch-loses-bits", "", |_, h, _| h.set_csr(Csr::SSCRATCH, h.csr(Csr::SSCRATCH) & !0x100)),
    ("wrong-misaligned-access", "choices.misaligned = 'work'", |s, h, _| if let Some(i) = s.inst.filter(|i| i.op == Op::Lw) {
        flip_result(s, h, s.before.address(s.before.x[i.rs1.index()], i.imm) % 4 != 0);
    }),
    ("no-mvendorid", "choices.absent_csrs = ['mvendorid']", |_, _, _| {}),
    // An access to marchid hangs the hart, and one to mimpid crashes the simulator.
    ("no-marchid", "", |s, h, _| if s.accesses(Csr::MARCHID) { h.pc = s.before.pc }),
    ("no-mimpid", "", |s, h, _| if s.accesses(Csr::MIMPID) { h.pc = u64::MAX }),
    ("imprecise-timers", "", |s, h, _| flip_csr(h, Csr::MEPC, 4, s.is_interrupt && h.mode == Mode::Machine && h.csr(Csr::MCAUSE) as u8 == 7)),
    ("wrong-cause-of-timers", "", |s, h, _| flip_csr(h, Csr::MCAUSE, 2, s.is_interrupt && h.mode == Mode::Machine && h.csr(Csr::MCAUSE) as u8 == 7)),
    ("mcycle-writes-mstatus", "choices.counters = ['mcycle']", |s, h, _| flip_csr(h, Csr::MSTATUS, status::MPIE, s.writes(Csr::MCYCLE) && s.cause.is_none())),
    ("mcause-write-fails", "", |s, h, _| raise_illegal(s, h, s.writes(Csr::MCAUSE))),
];

#[tokio::test]
async fn each_bug_gets_its_erratum_and_the_core_then_fuzzes_clean() {
    let mut failures = Vec::new();
    for &(name, keys, quirk) in QUIRKS {
        let core = quirky(keys, quirk);
        let completion = probe(&format!("version = 1\nharts = 1\n{MEMORY}"), &core).await;
        let names: Vec<_> = completion.errata.iter().map(|e| e.name.as_str()).collect();
        if names.join(" ") != name || completion.profile.modes != Modes::Msu {
            failures.push(format!("{name}: found {:#?}", completion.errata));
        } else if let Some(finding) = first_finding(&completion.profile, &core, programs()).await {
            failures.push(format!("{name}: {finding}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The address that the step's instruction accessed, if it is a load or a store.
fn address_of(step: &Step) -> Option<u64> {
    let inst = step.inst.filter(|inst| inst.op.size() > 0)?;
    Some(
        step.before
            .address(step.before.x[inst.rs1.index()], inst.imm),
    )
}

/// Bugs that the probe's few tries pass, in behaviour that it learns. Each row has a name, and the
/// bug.
#[rustfmt::skip]
const UNSEEN_QUIRKS: &[(&str, Quirk)] = &[
    ("a locked PMP entry does not bind M-mode", |s, h, _| {
        let locks = s.before.csr(Csr::pmpcfg(0)) | s.before.csr(Csr::pmpcfg(2));
        let is_denied = s.cause == Some(StoreAccessFault) && s.before.mode == Mode::Machine;
        ignore_trap(s, h, is_denied && locks & 0x8080_8080_8080_8080 != 0);
    }),
    ("an unsigned load of mtimecmp is wrong", |s, h, _| {
        let is_of_timer = address_of(s).is_some_and(|address| address & !7 == 0x0200_4000);
        flip_result(s, h, is_of_timer && (s.is(Op::Lbu) || s.is(Op::Lhu) || s.is(Op::Lwu)));
    }),
    ("the second of two SCs in a row succeeds", |s, h, _| {
        let is_second = |i: &Inst| i.op.class() == Class::Sc && follows(s, i.op) && s.cause.is_none();
        if let Some(i) = s.inst.filter(is_second) { h.x[i.rd.index()] = 0 }
    }),
];

#[tokio::test]
async fn programs_find_bugs_in_what_the_probe_has_learnt() {
    for &(name, quirk) in UNSEEN_QUIRKS {
        let core = quirky("", quirk);
        let completion = probe(&format!("version = 1\nharts = 1\n{MEMORY}"), &core).await;
        assert!(completion.errata.is_empty(), "{name}");
        let finding = first_finding(&completion.profile, &core, 100).await;
        assert!(finding.is_some(), "{name}");
    }
}

#[tokio::test]
async fn a_hang_of_the_lr_sc_test_gives_a_note_and_no_erratum() {
    let text = format!("version = 1\nharts = 2\n{MEMORY}");
    let profile = Profile::parse(&format!("base = 'spike'\n{text}"), "test").unwrap();
    // Only that test has a load just before its SC.
    let patch = |_, before: Option<Inst>, inst: Inst| {
        (before?.op == Op::Lw && inst.op == Op::ScW).then_some(Inst::jal(Reg::ZERO, 0))
    };
    let core =
        FixedCore(|| Box::new(PatchedModel(Model::new(&profile), patch)) as Box<dyn Backend>);
    let Completion { errata, notes, .. } = probe(&text, &core).await;
    assert!(errata.is_empty());
    assert!(
        notes
            .iter()
            .any(|note| note.contains("`reservation-survives-store` hung")),
        "{notes:?}"
    );
}
