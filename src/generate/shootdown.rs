//! Remote TLB shoot-downs: one hart changes a page-table entry that another has cached.

use super::kinds::{
    interrupt::{self, Arrival},
    memory, paging, privilege,
};
use crate::{
    anchor::control,
    emit::{Emitter, constant, operand, ram_map::FRAME_TAG_OFFSET},
    isa::{Inst, Op, RegFile, fence},
};

/// Has `sender` remap a page that `receiver` has in its TLB, and then notify `receiver` by IPI.
pub fn write(e: &mut Emitter, sender: usize, receiver: usize) {
    let page = privilege::page_tables(e).shootdown_page(receiver);
    e.select(receiver);
    read_frame_tag(e, page);
    e.emit_fence(fence::RW, fence::W);

    e.select(sender);
    let value = paging::shootdown_entry(e);
    let (source, base) = (
        operand::claim(e, RegFile::Int),
        operand::claim(e, RegFile::Int),
    );
    constant::load_immediate(e, source, value);
    constant::load_address(e, base, privilege::page_tables(e).entry_address(page));
    let trigger = control::send_ipi(e, receiver, |e| {
        e.emit(Inst::s(Op::store_xlen(e.xlen()), base, source, 0));
        // The IPI is a device write, so only a fence with `o` orders the page-table store before
        // it.
        e.emit(Inst::fence(fence::W, fence::O));
    });
    for reg in [source, base] {
        e.registers_mut().release(RegFile::Int, reg);
    }

    e.select(receiver);
    interrupt::take(e, trigger, Arrival::InZone);
    e.emit(Inst::fence(fence::I, fence::RW));
    paging::flush(e, page);
    read_frame_tag(e, page);
}

/// Reads the constant that tells which frame `page` is mapped to.
fn read_frame_tag(e: &mut Emitter, page: u64) {
    privilege::enter_translated_mode(e);
    memory::access(e, Op::load_xlen(e.xlen()), page + FRAME_TAG_OFFSET);
}
