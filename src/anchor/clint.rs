//! Code that raises and clears the CLINT's interrupts.

use crate::{
    emit::{Emitter, constant, operand, unsimulated},
    isa::{Csr, Inst, Interrupt, Op, Reg, RegFile, fence},
};

/// Emits a loop that polls the interrupt's bit in `mip`. `repeat` is the branch that compares the
/// bit with zero to loop again. With `sleep`, a `wfi` precedes each read.
pub fn poll(e: &mut Emitter, interrupt: Interrupt, repeat: Op, sleep: bool) {
    let link = e.reserved().link;
    e.reserve(16);
    let start = e.blocks().next_pc();
    if sleep {
        e.emit_unsimulated(Inst::new(Op::Wfi));
    }
    e.emit_unsimulated(Inst::csr(Op::Csrrs, link, Csr::MIP, Reg::ZERO));
    e.emit_unsimulated(Inst::i(Op::Andi, link, link, interrupt.bit() as i32));
    e.emit_unsimulated(Inst::b(
        repeat,
        link,
        Reg::ZERO,
        e.blocks().offset_to_pc(start),
    ));
}

/// Draws the store with which to write `msip`: `sw`, or at times `sh` or `sb` if the CLINT allows.
pub fn msip_store(e: &mut Emitter) -> Op {
    if !e.profile().choices.clint_subword {
        return Op::Sw;
    }
    let op = e.rng().pick(&[Op::Sw, Op::Sw, Op::Sh, Op::Sb]);
    match e.profile().firmware_avoids(Inst::new(op)) {
        true => Op::Sw,
        false => op,
    }
}

/// Emits a store of 1 to the `msip` of `hart`, which sends it an IPI. Overwrites `scratch`.
pub fn raise_msip(e: &mut Emitter, hart: usize, scratch: Reg) {
    constant::load_immediate(e, scratch, 1);
    constant::load_address(e, e.reserved().link, e.profile().memory.msip(hart));
    let op = msip_store(e);
    e.emit_unsimulated(Inst::s(op, e.reserved().link, scratch, 0));
}

/// Emits a loop in which the selected hart, with the interrupt masked, raises and clears its own
/// `msip` `rounds` times. It waits for `mip` to follow each store, so the stores need no fence.
/// Returns the loop's first pc, and leaves room for `bytes_after` of code in the same block.
pub fn toggle_msip(e: &mut Emitter, rounds: usize, bytes_after: u64) -> u64 {
    /// Bytes of room for the loop.
    const LOOP_BYTES: u64 = 80;
    /// The time of one round, in the watchdog's slowest instructions. Most of a round's are fast.
    const ROUND_COST: u64 = 6;
    let [one, left] = [1, rounds as u64].map(|value| {
        let reg = operand::claim(e, RegFile::Int);
        constant::load_immediate(e, reg, value);
        e.taint_mut().skip_fold(RegFile::Int, reg);
        reg
    });
    let address = operand::claim_pointer(e, e.profile().memory.msip(e.hart_id()));
    unsimulated::allow_waiting(e, ROUND_COST * rounds as u64);
    e.reserve(LOOP_BYTES + bytes_after);
    let start = e.blocks().next_pc();
    for (value, repeat) in [(one, Op::Beq), (Reg::ZERO, Op::Bne)] {
        e.emit_unsimulated(Inst::s(Op::Sw, address, value, 0));
        poll(e, Interrupt::MachineSoftware, repeat, false);
    }
    // A delay that changes from round to round keeps the loop out of step with `mtime`.
    let link = e.reserved().link;
    e.emit_unsimulated(Inst::i(Op::Andi, link, left, 7));
    let delay = e.emit_unsimulated(Inst::i(Op::Addi, link, link, -1));
    let back = e.blocks().offset_to_pc(delay.pc);
    e.emit_unsimulated(Inst::b(Op::Bge, link, Reg::ZERO, back));
    e.emit_unsimulated(Inst::i(Op::Addi, left, left, -1));
    let back = e.blocks().offset_to_pc(start);
    e.emit_unsimulated(Inst::b(Op::Bne, left, Reg::ZERO, back));
    for reg in [one, left, address] {
        e.registers_mut().release(RegFile::Int, reg);
    }
    start
}

/// Sets `mtimecmp` to `ticks` from now.
///
/// The low half is written first, while the high half keeps the timer off. Should the low
/// half wrap meanwhile, the time is in the past, and the interrupt only comes sooner.
pub fn set_timer(e: &mut Emitter, ticks: i32, scratch: Reg) {
    let (link, memory) = (e.reserved().link, e.profile().memory);
    for (half, delay) in [(0, ticks), (4, 0)] {
        constant::load_address(e, link, memory.mtime(e.hart_id()));
        e.emit_unsimulated(Inst::i(Op::Lw, scratch, link, half));
        e.emit_unsimulated(Inst::i(Op::Addi, scratch, scratch, delay));
        constant::load_address(e, link, memory.mtimecmp(e.hart_id()));
        e.emit(Inst::fence(fence::O, fence::O));
        e.emit_unsimulated(Inst::s(Op::Sw, link, scratch, half));
    }
}

/// Sets `mtimecmp` far in the future, and waits for `mip.MTIP` to fall.
pub fn stop_timer(e: &mut Emitter) {
    move_timer_away(e);
    poll(e, Interrupt::MachineTimer, Op::Bne, false);
}

/// Sets `mtimecmp` far in the future when `MTIP` may already be low, so that polling cannot prove
/// the store done. So it adds a fence: until the store is done, `mtime` may still pass the value
/// that `mtimecmp` had after reset, and a later store to the low half could overtake this one.
pub fn stop_timer_after_reset(e: &mut Emitter) {
    move_timer_away(e);
    if e.profile().generator > 1 || !e.map().interrupt_handler.is_empty() {
        e.emit(Inst::fence(fence::O, fence::I | fence::O));
    }
    poll(e, Interrupt::MachineTimer, Op::Bne, false);
}

/// Stores a large value to the high half of the selected hart's `mtimecmp`.
fn move_timer_away(e: &mut Emitter) {
    let link = e.reserved().link;
    constant::load_address(e, link, e.profile().memory.mtimecmp(e.hart_id()));
    // The address itself is stored as the high half: it is large enough, and saves a register.
    e.emit_unsimulated(Inst::s(Op::Sw, link, link, 4));
}
