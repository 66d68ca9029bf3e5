//! Transparent interrupts, which may land before any instruction of a stretch of code called a
//! window.
//!
//! The handler (firmware/interrupts.s) saves the registers that it uses, clears the source, and
//! returns to the epc. So on a correct core the interrupted code computes what the ISS does without
//! interrupts, and an instruction that is skipped, run twice or left half done shows in the
//! signature, in memory or to the checker. Nothing else can raise an alarm:
//!
//! - A trap and its `mret` overwrite `mepc`, `mcause`, `mtval`, `MPP` and `MPIE`, and the handler
//!   counts in `minstret`. The emitter takes those as unknown wherever an interrupt can come
//!   (`emit/exposure.rs`), and clears `MIE` before code that relies on them (`emit/csr.rs`).
//! - The handler may end a reservation, but an SC may always fail. It touches no racing word, and
//!   its fences only add order, so the checker need not know of it.
//! - A further interrupt is raised only by the handler, and only while the window's budget lasts.
//!   So interrupts are finite, every LR/SC loop can succeed, and the watchdog's limit allows for
//!   them.
//!
//! The handler itself ends the run if the hart took an interrupt that was disabled, not pending or
//! never raised, or took the wrong entry of the vector. That is sound because a source has one
//! interrupt under way at a time: it is raised again only after the handler has seen its line fall.
//! For IPIs, a mailbox byte ensures this. A hart has one sender, which fills the mailbox if it is
//! empty, fences, and sends only if the receiver still accepts IPIs. To close its window, the
//! receiver stops accepting, fences, and waits until the mailbox is empty and the other sources
//! have fired. So no interrupt outlives its window, a lost one hangs the hart, and no hart ever
//! waits for another's test code.
//!
//! The external line is used only if the target says at run time that it has one
//! (firmware/layout.h). No expected value depends on how many interrupts come, so a program is the
//! same for all targets.

use crate::{
    emit::{
        Emitter, constant, csr, fragment,
        interrupt_handler::{self, Sources},
        trap,
    },
    isa::{Csr, Inst, Op, Reg, status},
    profile::UnstatedKey,
};

/// Opens a window on the selected hart: from here on, interrupts may land before any instruction.
/// Leaves the hart in M-mode with interrupts enabled. No register may be claimed.
pub fn open(e: &mut Emitter, sources: Sources) {
    close(e);
    fragment::bookkeeping(e, |e| {
        trap::enter_machine_mode(e);
        csr::set_field(e, Csr::MSTATUS, status::MIE, 0);
        move_vector(e, e.map().interrupt_handler.start);
        interrupt_handler::open_window(e, sources);
    });
    csr::unmask_interrupts(e);
}

/// Closes the selected hart's interrupt window, if one is open, ending in M-mode with `MIE` clear.
pub fn close(e: &mut Emitter) {
    // Test `mtvec`, not whether a window is open: a reduced program may start with `mtvec` at the
    // window's handler although the reducer has dropped the code that opened the window.
    let handler = &e.map().interrupt_handler;
    if !handler.contains(&e.iss().csr(Csr::MTVEC)) {
        return;
    }
    fragment::bookkeeping(e, |e| {
        trap::enter_machine_mode(e);
        if interrupt_handler::is_open(e) {
            interrupt_handler::close(e);
        }
        move_vector(e, e.map().machine_vector);
    });
}

/// Changes the base in `mtvec`, and keeps its mode.
fn move_vector(e: &mut Emitter, base: u64) {
    if e.profile().is_unknown(UnstatedKey::Direct) {
        // A core may ignore a write to `mtvec` whose MODE it does not support, and the profile does
        // not say which it supports. So write the base as vectored here, and as direct below.
        let link = e.reserved().link;
        constant::load_address(e, link, base | 1);
        e.emit_unsimulated(Inst::csr(Op::Csrrw, Reg::ZERO, Csr::MTVEC, link));
    }
    let vectored = e.iss().csr(Csr::MTVEC) & 1;
    csr::update(e, Op::Csrrw, Csr::MTVEC, base | vectored);
}
