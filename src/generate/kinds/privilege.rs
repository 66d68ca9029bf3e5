//! Moves a hart to a lower mode, and turns its paging on or off. A trap leads back to a higher
//! mode.

use super::memory;
use crate::{
    emit::{
        Emitter, constant, csr,
        page_tables::PageTables,
        trap::{self, TrapCsrs},
    },
    generate::{attempt, kind::Kind, rates},
    isa::{Csr, Inst, Mode, Op, Reg, status},
    profile::{Feature, UnstatedKey},
};

/// The kinds of mode-changing code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Privilege, 0.6, lower_mode)];

/// Runs an `mret` or `sret` with no trap before it, mostly to a lower mode.
pub fn lower_mode(e: &mut Emitter) {
    let modes = e.profile().modes.all();
    let lower = &modes[usize::from(modes.len() > 1 && e.rng().chance(0.9))..];
    let mode = e.rng().pick(lower);
    if e.iss().mode == Mode::Machine
        && e.page_tables().is_some()
        && rates::chance(e, Feature::Paging, 0.3)
    {
        let on = e.rng().chance(0.8);
        switch_paging(e, on);
    }
    if e.iss().mode != Mode::User && mode <= e.iss().mode {
        enter_mode(e, mode);
    }
}

/// Ends the block with an `mret` or `sret` to `mode`, by way of M-mode if need be.
pub fn enter_mode(e: &mut Emitter, mode: Mode) {
    let barred = e.iss().csr(Csr::MSTATUS) & status::TSR != 0;
    if e.iss().mode == Mode::User || mode == Mode::Machine || barred {
        trap::enter_machine_mode(e);
    }
    let next = e.plan_block(0);
    let inst = prepare_return(e, mode, e.code_pc(next.address(), mode));
    e.reserve(4);
    e.end_block_with(inst, next);
}

/// Sets the CSRs for a return to `pc` in `mode`, and gives the instruction that returns.
pub fn prepare_return(e: &mut Emitter, mode: Mode, pc: u64) -> Inst {
    let may_sret = mode != Mode::Machine && e.profile().has_mode(Mode::Supervisor);
    let sret_rate = if e.profile().generator > 1 { 0.4 } else { 0.2 };
    let prefers_sret = e.rng().chance(sret_rate);
    let by_sret = e.iss().mode == Mode::Supervisor || may_sret && prefers_sret;
    let (from, op, field, value) = match by_sret {
        true => (
            Mode::Supervisor,
            Op::Sret,
            status::SPP,
            mode as u64 * status::SPP,
        ),
        false => (
            Mode::Machine,
            Op::Mret,
            status::MPP,
            (mode as u64) << status::MPP_SHIFT,
        ),
    };
    let csrs = TrapCsrs::of(from);
    csr::set_field(e, csrs.status, field, value);
    csr::update(e, Op::Csrrw, csrs.epc, pc);
    Inst::new(op)
}

/// Points a mode's trap vector at its firmware, direct or vectored.
pub fn set_trap_vector(e: &mut Emitter, mode: Mode) {
    let map = e.map();
    let address = if mode == Mode::Machine {
        map.machine_vector
    } else {
        map.supervisor_vector
    };
    let choices = &e.profile().choices;
    let vectored = !choices.direct || choices.vectored && e.layout_rng().chance(0.5);
    let (csr, base) = (TrapCsrs::of(mode).vector, e.code_pc(address, mode));
    if e.profile().is_unknown(UnstatedKey::Direct) {
        // A core may ignore a write to `xtvec` whose MODE it does not support, and the profile does
        // not say which it supports. So write the base as vectored here, and again below.
        let link = e.reserved().link;
        constant::load_address(e, link, base | 1);
        e.emit_unsimulated(Inst::csr(Op::Csrrw, Reg::ZERO, csr, link));
    }
    csr::update(e, Op::Csrrw, csr, base | u64::from(vectored));
}

/// Makes an access from M-mode with the translation and protection of a lower mode.
pub fn access_with_mprv(e: &mut Emitter, mode: Mode, op: Op, address: u64) {
    let inst = memory::prepare_access(e, op, address);
    with_mprv(e, mode, |e, restore| {
        attempt::retire_or_trap_then(e, inst, restore);
    });
}

/// Sets `MPRV` with `mode` in `MPP`, and calls `access` to emit an access. `access` is passed a
/// function that clears `MPRV`, and must call it right after the accessing instruction.
pub fn with_mprv(
    e: &mut Emitter,
    mode: Mode,
    access: impl FnOnce(&mut Emitter, &dyn Fn(&mut Emitter)),
) {
    e.blocks_mut().allow_halts(false);
    csr::set_field(
        e,
        Csr::MSTATUS,
        status::MPP,
        (mode as u64) << status::MPP_SHIFT,
    );
    csr::update(e, Op::Csrrs, Csr::MSTATUS, status::MPRV);
    access(e, &|e| {
        csr::update(e, Op::Csrrc, Csr::MSTATUS, status::MPRV)
    });
    e.blocks_mut().allow_halts(true);
}

/// The program's page tables. Panics on a core without paging.
pub fn page_tables<'e>(e: &'e Emitter) -> &'e PageTables {
    e.page_tables()
        .expect("paging code is drawn only for a core that has it")
}

/// Whether the selected hart's loads and stores are translated.
pub fn is_translated(e: &Emitter) -> bool {
    e.iss().mode != Mode::Machine && e.iss().csr(Csr::SATP) != 0
}

/// The selected hart's ASID. It is fixed, so an `sfence.vma` for that ASID alone is enough.
pub fn asid(e: &Emitter) -> u64 {
    (e.hart_id() as u64 + 1) & ((1 << e.profile().choices.asid_bits) - 1)
}

/// Sets `satp`. The hart must be in M-mode.
pub fn switch_paging(e: &mut Emitter, on: bool) {
    let satp = if on { page_tables(e).satp(asid(e)) } else { 0 };
    if e.iss().csr(Csr::SATP) != satp {
        csr::update(e, Op::Csrrw, Csr::SATP, satp);
        e.emit(Inst::new(Op::SfenceVma));
        set_trap_vector(e, Mode::Supervisor);
    }
}

/// Turns paging on and enters S-mode or U-mode, unless the hart's accesses are translated already.
pub fn enter_translated_mode(e: &mut Emitter) {
    let mode = e.rng().pick(&[Mode::Supervisor, Mode::User]);
    if e.page_tables().is_some() && !is_translated(e) {
        trap::enter_machine_mode(e);
        switch_paging(e, true);
        enter_mode(e, mode);
    }
}
