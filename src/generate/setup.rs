//! The start and the end of each hart's code.

use super::{
    envcfg, harts,
    kinds::{paging, pmp, privilege},
    reset_state, values,
};
use crate::{
    anchor::clint,
    emit::{
        Emitter, constant, csr, fragment, operand,
        ram_map::{
            CONSTANTS_OFFSET, CONSTANTS_PER_KIND, FRAME_TAG_OFFSET, SCRATCH_OFFSET,
            SKEW_STATE_OFFSET,
        },
        signature,
        supported::scratch_bits,
        trap,
    },
    isa::{Csr, Extension, Inst, Interrupt, Mode, Op, Reg, RegFile, status},
    profile::UnstatedKey,
    program::layout,
    recording::{FragmentKind, StartState},
};

/// Fills the harts' data, and writes the code that gives their registers and CSRs known values.
pub fn write(e: &mut Emitter) {
    for &frame in &e.map().shared_frames {
        let tag = e.rng().bits();
        e.memory_mut()
            .preset(frame + FRAME_TAG_OFFSET, &tag.to_le_bytes());
    }
    harts::for_each(e, |e| {
        preset_data(e);
        paging::preset_test_pages(e);
    });
    harts::for_each(e, |e| {
        fragment::write(e, FragmentKind::Setup, set_up_hart);
    });
}

/// Writes the code that gives the selected hart's registers and CSRs their initial values.
fn set_up_hart(e: &mut Emitter) {
    initialise_int_registers(e);
    if e.profile().has_traps() {
        initialise_csrs(e);
        envcfg::initialise(e);
    }
    if e.profile().isa.has(Extension::F) {
        operand::initialise_registers(e, RegFile::Float, |rng| {
            rng.pick(&[values::single, values::double])(rng)
        });
    }
    seed_skew(e);
    if let Some(start) = e.recorder().start_state(e.hart_id()) {
        restore(e, &start);
    }
}

/// In a reduced program, brings the selected hart to the state in which its first kept code began.
fn restore(e: &mut Emitter, start: &StartState) {
    for segment in &start.memory {
        e.memory_mut().preset(segment.address, &segment.bytes);
    }
    for &(csr, value) in &start.csrs {
        let write = Inst::csr(Op::Csrrw, Reg::ZERO, csr, e.reserved().link);
        if e.iss().csr(csr) != value && !e.supported().avoids(write) {
            csr::write_legal(e, csr, value);
        }
    }
    if e.page_tables().is_some() {
        e.emit(Inst::new(Op::SfenceVma));
    }
    if start.mode != Mode::Machine {
        privilege::enter_mode(e, start.mode);
    }
}

/// Fills the selected hart's private data and its table of constants in the program image.
fn preset_data(e: &mut Emitter) {
    let hart = e.hart_id();
    let data_area = e.map().data_areas[hart].start;
    for address in e
        .map()
        .private(hart)
        .chain(e.map().fault_area(hart))
        .step_by(8)
    {
        let value = values::integer(e.rng());
        e.memory_mut().preset(address, &value.to_le_bytes());
    }
    let kinds = [values::integer, values::single, values::double];
    for index in 0..3 * CONSTANTS_PER_KIND {
        let value = kinds[(index / CONSTANTS_PER_KIND) as usize](e.rng());
        e.memory_mut().preset(
            data_area + CONSTANTS_OFFSET + 8 * index,
            &value.to_le_bytes(),
        );
    }
    for offset in [SKEW_STATE_OFFSET, SCRATCH_OFFSET] {
        let value = e.rng().bits();
        e.memory_mut()
            .preset(data_area + offset as u64, &value.to_le_bytes());
    }
}

fn initialise_int_registers(e: &mut Emitter) {
    let (reserved, hart) = (e.reserved(), e.hart_id());
    constant::load_address(e, reserved.data, e.map().data_areas[hart].start);
    constant::load_address(e, reserved.log, e.map().logs[hart].start);
    constant::load_immediate(e, reserved.resume, 0);
    e.emit(Inst::i(
        Op::load_xlen(e.xlen()),
        reserved.signature,
        reserved.data,
        SCRATCH_OFFSET,
    ));
    operand::initialise_registers(e, RegFile::Int, values::integer);
}

/// Writes every CSR that the program reads later, since reset defines only a few.
fn initialise_csrs(e: &mut Emitter) {
    csr::update(e, Op::Csrrw, Csr::MIE, 0);
    privilege::set_trap_vector(e, Mode::Machine);
    // A PMP change needs an `sfence.vma`. If it is unknown whether the core has one, only
    // `reset_state::clear` can try it safely, so PMP must be set up before that call.
    let sets_pmp_first = e.profile().is_unknown(UnstatedKey::Paging);
    reset_state::allow_traps(e);
    if sets_pmp_first {
        pmp::initialise(e);
    }
    reset_state::clear(e);
    csr::write_legal(e, Csr::MSTATUS, status::FS | status::SUM);
    let zeroed = [
        Csr::MIP,
        Csr::MSCRATCH,
        Csr::MEPC,
        Csr::MCAUSE,
        Csr::MTVAL,
        Csr::MCOUNTINHIBIT,
        Csr::SSCRATCH,
        Csr::SEPC,
        Csr::SCAUSE,
        Csr::STVAL,
        Csr::SATP,
        Csr::FCSR,
    ];
    for csr in zeroed {
        initialise_csr(e, csr, 0);
    }
    for csr in [Csr::MEDELEG, Csr::MIDELEG, Csr::MCOUNTEREN, Csr::SCOUNTEREN] {
        let value = e.rng().bits() & scratch_bits(csr);
        initialise_csr(e, csr, value);
    }
    if !sets_pmp_first {
        pmp::initialise(e);
    }
    if e.profile().has_mode(Mode::Supervisor) {
        privilege::set_trap_vector(e, Mode::Supervisor);
    }
    if e.profile().choices.timer {
        clint::stop_timer_after_reset(e);
    }
    if e.profile().choices.software_interrupt {
        csr::update(e, Op::Csrrs, Csr::MIE, Interrupt::MachineSoftware.bit());
    }
}

/// Writes a CSR's initial value. If an erratum rules out the write and the value affects no
/// behaviour, the CSR is left as it is, and is not compared until a trap writes it.
fn initialise_csr(e: &mut Emitter, csr: Csr, value: u64) {
    let write = Inst::csr(Op::Csrrw, Reg::ZERO, csr, e.reserved().link);
    let steers = match csr {
        Csr::MCOUNTINHIBIT | Csr::MEDELEG | Csr::MIDELEG | Csr::SATP | Csr::FCSR => true,
        Csr::MIP => e.profile().has_mode(Mode::Supervisor),
        Csr::MCOUNTEREN | Csr::SCOUNTEREN => e.profile().choices.counteren != 0,
        _ => false,
    };
    match !steers && e.profile().firmware_avoids(write) {
        true => e.taint_mut().set_csr_tainted(csr, true),
        false => csr::write_legal(e, csr, value),
    }
}

/// Mixes the run's timing seed into the random state for the hart's delay after each barrier.
fn seed_skew(e: &mut Emitter) {
    let (state, link, data) = (
        e.reserved().firmware[0],
        e.reserved().link,
        e.reserved().data,
    );
    constant::load_address(e, link, e.map().base + layout::TIMING_SEED_OFFSET);
    e.emit_unsimulated(Inst::i(Op::Lw, link, link, 0));
    e.emit_unsimulated(Inst::i(
        Op::load_xlen(e.xlen()),
        state,
        data,
        SKEW_STATE_OFFSET,
    ));
    e.emit_unsimulated(Inst::r(Op::Xor, state, state, link));
    e.emit_unsimulated(Inst::i(Op::Ori, state, state, 1));
    e.emit_unsimulated(Inst::s(
        Op::store_xlen(e.xlen()),
        data,
        state,
        SKEW_STATE_OFFSET,
    ));
}

/// Brings the selected hart to M-mode with interrupts off, and logs its final signature.
pub fn prepare_exit(e: &mut Emitter) {
    if !e.recorder().has_test_code(e.hart_id()) {
        return;
    }
    fragment::bookkeeping(e, |e| {
        if e.profile().has_traps() {
            trap::enter_machine_mode(e);
            csr::update(e, Op::Csrrc, Csr::MSTATUS, status::MIE);
        }
        signature::check(e);
    });
}
