//! Chooses the destination and source registers of random instructions.
//!
//! In a reduced program, each remaining fragment gets, where possible, the registers and values
//! that it had in the original program, so that it still meets the same hazards and operands.

use super::{
    constant,
    emitter::Emitter,
    register_set::{bit, members},
    signature,
};
use crate::{
    isa::{Extension, Inst, Op, Reg, RegFile, Xlen},
    random::Rng,
    recording::{InitialRegister, Operand},
};

/// Chooses a register to overwrite. Its old value is first hashed into the signature, which may
/// clobber the link register, so choose destinations before sources.
pub fn destination(e: &mut Emitter, file: RegFile) -> Reg {
    let replayed = e.recorder.replay_destination(file);
    let is_usable =
        |&reg: &Reg| e.registers().is_free(file, reg) && e.guarded_registers(file) & bit(reg) == 0;
    let replayed = replayed.filter(is_usable);
    let reg = replayed.unwrap_or_else(|| draw_destination(e, file));
    e.recorder.record_destination(file, reg);
    signature::fold(e, file, reg);
    reg
}

/// Picks a random free register of the selected hart. It emits no code.
fn draw_destination(e: &mut Emitter, file: RegFile) -> Reg {
    let (id, guarded) = (e.hart_id(), e.guarded_registers(file));
    let hart = &e.harts[id];
    hart.registers
        .draw_destination(file, &hart.taint, guarded, &mut e.layout_rng)
}

/// Chooses and reserves a register, which no other code reads or writes until the caller releases
/// it.
pub fn claim(e: &mut Emitter, file: RegFile) -> Reg {
    let reg = destination(e, file);
    mark_claimed(e, file, reg);
    reg
}

/// Reserves a register and loads `address` into it. The value is not hashed into the signature,
/// because a wrong address shows in the access anyway.
pub fn claim_pointer(e: &mut Emitter, address: u64) -> Reg {
    let unused = e.registers().free_and_unused(RegFile::Int);
    let reg = unused.unwrap_or_else(|| draw_destination(e, RegFile::Int));
    signature::fold(e, RegFile::Int, reg);
    mark_claimed(e, RegFile::Int, reg);
    constant::load_address(e, reg, address);
    e.taint_mut().skip_fold(RegFile::Int, reg);
    reg
}

/// Claims an even register and the next, if two such are free.
pub fn claim_pair(e: &mut Emitter) -> Option<[Reg; 2]> {
    /// The set of the even-numbered registers, as a bit mask.
    const EVEN: u32 = 0x5555_5555;
    let free = e.registers().free(RegFile::Int);
    let firsts = Some(free & free >> 1 & EVEN).filter(|&firsts| firsts != 0)?;
    let first = e.layout_rng().pick_set_bit(firsts);
    Some([first, first + 1].map(Reg).map(|reg| {
        signature::fold(e, RegFile::Int, reg);
        mark_claimed(e, RegFile::Int, reg);
        reg
    }))
}

/// Reserves `reg`, which must be free, until the caller releases it.
pub fn claim_register(e: &mut Emitter, file: RegFile, reg: Reg) {
    debug_assert!(e.registers().is_free(file, reg));
    signature::fold(e, file, reg);
    mark_claimed(e, file, reg);
}

/// Reserves `reg`, and taints it so that random code does not read it.
fn mark_claimed(e: &mut Emitter, file: RegFile, reg: Reg) {
    e.registers_mut().claim(file, reg);
    e.taint_mut().set_known(file, reg, false);
}

/// Whether random code may read a register now.
pub fn is_readable(e: &Emitter, file: RegFile, reg: Reg) -> bool {
    e.registers().readable(file, e.taint()) & bit(reg) != 0
}

/// Chooses a source register whose value is the same in every run.
pub fn source(e: &mut Emitter, file: RegFile) -> Reg {
    let replayed = e.recorder.replay_source(file);
    let replayed = replayed.and_then(|operand| register_holding(e, operand));
    let reg = replayed.unwrap_or_else(|| {
        let id = e.hart_id();
        let hart = &e.harts[id];
        hart.registers
            .draw_source(file, &hart.taint, &mut e.layout_rng)
    });
    // Mark the register as used, by making its current value its initial value. Otherwise a later
    // `preload` could change the value after the caller has read it from the ISS.
    constant::preload(e, file, reg, e.hart().value(file, reg));
    record_source(e, file, reg);
    reg
}

/// Records for the reducer that the current fragment reads `reg`. Call it for an untainted register
/// that [`source`] did not choose.
pub fn record_source(e: &mut Emitter, file: RegFile, reg: Reg) {
    let operand = Operand {
        hart: e.hart_id(),
        file,
        reg,
        value: e.hart().value(file, reg),
        writer: e.registers().writer(file, reg),
    };
    e.recorder.record_source(operand);
}

/// A register that holds a recorded operand's value: the recorded register, if possible.
fn register_holding(e: &mut Emitter, operand: Operand) -> Option<Reg> {
    let Operand {
        file, reg, value, ..
    } = operand;
    let holds = |e: &Emitter, reg| is_readable(e, file, reg) && e.hart().value(file, reg) == value;
    if e.registers().is_free(file, reg) && constant::preload(e, file, reg, value) || holds(e, reg) {
        return Some(reg);
    }
    let other = (0..32).map(Reg).find(|&other| holds(e, other));
    other.or_else(|| {
        let unused = e.registers().free_and_unused(file)?;
        constant::preload(e, file, unused, value).then_some(unused)
    })
}

/// In a reduced program, gives the current fragment's source registers their recorded values: as
/// initial values where possible, and otherwise with extra instructions.
pub(super) fn provide_inputs(e: &mut Emitter) {
    for operand in e.recorder.inputs(e.hart_id()) {
        let Operand {
            file, reg, value, ..
        } = operand;
        let is_provided = register_holding(e, operand).is_some();
        if is_provided || !e.registers().is_free(file, reg) || e.is_nearly_full() {
            continue;
        }
        signature::fold(e, file, reg);
        if file == RegFile::Int {
            constant::load_immediate(e, reg, value);
        } else if e.xlen() == Xlen::Rv64 && e.profile().isa.has(Extension::D) {
            let link = e.reserved().link;
            constant::load_immediate(e, link, value);
            e.emit(Inst::r(Op::FmvDX, reg, link, Reg::ZERO));
        }
        e.taint_mut().skip_fold(file, reg);
    }
}

/// Gives every free register of `file` an initial value from `draw`: puts the value in the selected
/// hart's table in memory, and emits a load of it.
pub fn initialise_registers(e: &mut Emitter, file: RegFile, mut draw: impl FnMut(&mut Rng) -> u64) {
    let (hart, map, reserved) = (e.hart_id(), e.map(), e.reserved());
    let table = map.initial_value_address(hart, file, Reg::ZERO);
    let load = match file {
        RegFile::Int => Op::load_xlen(e.xlen()),
        RegFile::Float if e.profile().isa.has(Extension::D) => Op::Fld,
        RegFile::Float => Op::Flw,
    };
    constant::load_address(e, reserved.link, table);
    let free = e.registers().free(file);
    for reg in members(free) {
        let (slot, value) = (map.initial_value_address(hart, file, reg), draw(e.rng()));
        e.memory.preset(slot, &value.to_le_bytes());
        e.emit(Inst::i(load, reg, reserved.link, (slot - table) as i32));
        e.taint_mut().skip_fold(file, reg);
    }
    if !e.recorder.is_reducing() {
        return;
    }
    if file == RegFile::Float {
        return e.registers_mut().set_unused(file, free);
    }
    let clobbered: u32 = reserved.firmware.map(bit).iter().sum();
    e.registers_mut().set_unused(file, free & !clobbered);
    for reg in [reserved.data, reserved.log, reserved.signature] {
        let value = e.value(reg);
        e.recorder.record_initial_register(InitialRegister {
            hart,
            file,
            reg,
            value,
        });
    }
}
