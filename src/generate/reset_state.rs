//! Clears the state that a core may have beyond its profile, and that reset leaves undefined.
//!
//! The CSR that an instruction here accesses may not exist. So the trap vector is told to go on at
//! the next block, which the hart also reaches if nothing traps. The ISS skips the instruction, and
//! the set-up afterwards writes every CSR that the trap would have changed.

use crate::{
    anchor::clint,
    emit::{Emitter, constant, double_trap, trap},
    isa::{Csr, Inst, Interrupt, Mode, Op, Reg, RegFile, Xlen, pmp},
    profile::{AccessedDirty, Feature, Paging, UnstatedKey},
};

/// `mnstatus.NMIE`. While it is clear, Smrnmi masks all interrupts and diverts exceptions.
const NMIE: u64 = 1 << 3;
/// `menvcfg.ADUE`. While it is set, Svadu updates the A and D bits of a page.
const ADUE: u64 = 1 << 61;
/// `hstatus.SPV`. While it is set, `sret` enters a virtual machine.
const SPV: u64 = 1 << 7;

/// The CSRs whose set-up is skipped if an erratum rules out the access. All others are essential.
const EXTENSION_CSRS: [Csr; 7] = [
    Csr::MSTATUSH,
    Csr::MNSTATUS,
    Csr::MENVCFG,
    Csr::MENVCFGH,
    Csr::SENVCFG,
    Csr::MVIEN,
    Csr::HSTATUS,
];

/// Undoes what Smdbltrp and Smrnmi do at reset, so that the hart can take a trap. `mtvec` must be
/// set.
pub fn allow_traps(e: &mut Emitter) {
    if e.profile().choices.extra_csrs {
        double_trap::assume_absent(e);
        let detect = double_trap::detect(e);
        run_or_trap(e, &detect);
        update(e, Op::Csrrs, Csr::MNSTATUS, NMIE);
    }
}

/// Switches off delegation, paging, PMP and extensions that the profile does not describe, since
/// they might change what a program does.
pub fn clear(e: &mut Emitter) {
    let profile = e.profile();
    if profile.is_unknown(UnstatedKey::Modes) {
        // Clear `mideleg`, because a delegated interrupt is never taken in M-mode.
        update(e, Op::Csrrw, Csr::MIDELEG, 0);
    }
    if profile.is_unknown(UnstatedKey::Paging) {
        update(e, Op::Csrrw, Csr::SATP, 0);
    }
    if profile.is_unknown(UnstatedKey::PmpRegions) {
        let everything = pmp::NAPOT | pmp::R | pmp::W | pmp::X;
        update(e, Op::Csrrw, Csr::pmpaddr(0), u64::MAX);
        update(e, Op::Csrrw, Csr::pmpcfg(0), everything.into());
    }
    if profile.choices.extra_csrs {
        clear_extensions(e);
        clear_msip(e);
    }
    let has_changed_access =
        profile.is_unknown(UnstatedKey::PmpRegions) || profile.choices.extra_csrs;
    if profile.is_unknown(UnstatedKey::Paging)
        || has_changed_access && profile.paging != Paging::None
    {
        run_or_trap(e, &[Inst::new(Op::SfenceVma)]);
    }
}

/// Resets the CSR fields by which extensions could change what a program does, as in `menvcfg`.
fn clear_extensions(e: &mut Emitter) {
    let profile = e.profile();
    if e.iss().has_csr(Csr::MINSTRET) && !e.iss().has_csr(Csr::MCOUNTINHIBIT) {
        update(e, Op::Csrrw, Csr::MCOUNTINHIBIT, 0);
    }
    if profile.has_mode(Mode::User) {
        if e.xlen() == Xlen::Rv32 {
            update(e, Op::Csrrw, Csr::MSTATUSH, 0);
        }
        let updates_pages = profile.choices.accessed_dirty == AccessedDirty::Update;
        let config = if updates_pages { ADUE } else { 0 };
        update(e, Op::Csrrw, Csr::MENVCFG, config);
        if e.xlen() == Xlen::Rv32 {
            update(e, Op::Csrrw, Csr::MENVCFGH, config >> 32);
        }
    }
    if profile.has_mode(Mode::Supervisor) {
        update(e, Op::Csrrw, Csr::SENVCFG, 0);
        update(e, Op::Csrrw, Csr::MVIEN, 0);
        update(e, Op::Csrrc, Csr::HSTATUS, SPV);
    }
}

/// Clears the hart's `msip`: a reset may not reach the CLINT, where an earlier run can have left an
/// IPI.
fn clear_msip(e: &mut Emitter) {
    if e.profile().weight(Feature::Ipis) > 0.0 {
        let link = e.reserved().link;
        constant::load_address(e, link, e.profile().memory.msip(e.hart_id()));
        e.emit_unsimulated(Inst::s(Op::Sw, link, Reg::ZERO, 0));
        clint::poll(e, Interrupt::MachineSoftware, Op::Bne, false);
    }
}

/// Writes, sets or clears bits of a CSR, if the core has it.
fn update(e: &mut Emitter, op: Op, csr: Csr, value: u64) {
    let (operand, value) = (e.reserved().firmware[0], value & e.xlen().mask());
    let source = if value == 0 { Reg::ZERO } else { operand };
    if value != 0 {
        constant::load_immediate(e, operand, value);
    }
    run_or_trap(e, &[Inst::csr(op, Reg::ZERO, csr, source)]);
}

/// Emits `code` so that, if one of its instructions traps, the hart skips the rest and carries on.
/// Emits nothing if the profile says that a CSR in `code` is absent, or an erratum rules out the
/// access.
fn run_or_trap(e: &mut Emitter, code: &[Inst]) {
    let (profile, reserved) = (e.profile(), e.reserved());
    let is_ruled_out = |&inst: &Inst| {
        inst.accessed_csr().is_some_and(|csr| {
            profile.choices.absent_csrs.contains(&csr)
                || EXTENSION_CSRS.contains(&csr) && profile.firmware_avoids(inst)
        })
    };
    if code.iter().any(is_ruled_out) {
        return;
    }
    let next = trap::plan_handler(e, Mode::Machine);
    for &inst in code {
        e.emit_unsimulated(inst);
    }
    e.taint_mut().set_known(RegFile::Int, reserved.link, false);
    e.jump_to(next);
    double_trap::allow_next_trap(e);
    e.emit(Inst::i(Op::Addi, reserved.resume, Reg::ZERO, 0));
}
