//! Sets the initial contents of the page-table entries that change at run time, and of the two
//! physical frames between which those entries are switched.

use super::{
    emitter::Emitter,
    paging_scheme::{ALL_ACCESS, Scheme, entry},
    ram_map::PAGE,
    remap_frames::{ROUTINE_BYTES, RemapFrames},
};
use crate::{
    isa::{self, Inst, Op, Reg, pte},
    program::Role,
};

/// Sets the initial contents of the selected hart's changing page-table entries and of its data in
/// the two frames. For hart 0, it also sets what all harts share.
pub fn preset(e: &mut Emitter) {
    let (Some(frames), Some(_)) = (e.map().remap_frames, e.page_tables()) else {
        return;
    };
    if e.hart_id() == 0 {
        preset_constants(e, frames);
    }
    let data = frames.data_ranges(e.hart_id());
    for address in data.into_iter().flatten().step_by(8) {
        preset_random(e, address);
    }
    preset_entries(e, frames);
}

/// Gives the doubleword at `address` a random initial value.
fn preset_random(e: &mut Emitter, address: u64) {
    let value = e.rng().bits();
    e.memory.preset(address, &value.to_le_bytes());
}

/// Sets the initial values of the page-table entries that the selected hart owns. Every page starts
/// mapped, and most pages to a different frame under each of the two root tables.
fn preset_entries(e: &mut Emitter, frames: RemapFrames) {
    let Some(tables) = e.page_tables().and_then(|tables| tables.remap()) else {
        return;
    };
    let (scheme, roots) = (Scheme::of(e.profile()), tables.roots());
    for owned in tables.owned_by(e.hart_id()).clone() {
        let global = if owned.is_global() { pte::G } else { 0 };
        for level in 0..=scheme.top_level() {
            for (number, index) in owned.at(level).iter().enumerate() {
                let is_same_in_both = owned.is_global() && level == scheme.top_level();
                for (side, root) in roots.into_iter().enumerate() {
                    let side = (number + usize::from(!is_same_in_both) * side) % 2;
                    let value = match level {
                        0 => entry(frames.both()[side], ALL_ACCESS | global),
                        _ => entry(roots[side], pte::V),
                    };
                    e.memory
                        .preset_word(root + index * scheme.entry_bytes(), value);
                }
            }
        }
    }
}

/// Writes both frames' routines and common word. A routine returns its frame's number in the first
/// firmware register. One that remaps its page takes the new entry in that register, the entry's
/// address in the second, and the ASID in the third.
fn preset_constants(e: &mut Emitter, frames: RemapFrames) {
    let [result, entry_address, asid] = e.reserved().firmware;
    let back = Inst::i(Op::Jalr, Reg::ZERO, e.reserved().link, 0);
    let common = e.rng().bits();
    for (number, frame) in (1..).zip(frames.both()) {
        let load_number = Inst::i(Op::Addi, result, Reg::ZERO, number);
        for routine in 0..2 {
            let address = frame + frames.routines() + routine * ROUTINE_BYTES;
            preset_routine(e, address, &[load_number, back]);
        }
        for (by_address, by_asid) in [(false, false), (false, true), (true, false), (true, true)] {
            let or_zero = |is_used, reg| if is_used { reg } else { Reg::ZERO };
            let (rs1, rs2) = (or_zero(by_address, result), or_zero(by_asid, asid));
            let code = [
                Inst::s(Op::store_xlen(e.xlen()), entry_address, result, 0),
                Inst::u(Op::Auipc, result, 0),
                Inst::r(Op::SfenceVma, Reg::ZERO, rs1, rs2),
                load_number,
                back,
            ];
            let address = frame + frames.remapping_routine(by_address, by_asid);
            preset_routine(e, address, &code);
        }
        e.memory
            .preset(frame + frames.common_word(), &common.to_le_bytes());
    }

    // One more routine starts in the last halfword of the first frame, and goes on in the second.
    let [end, start] = frames.edges(PAGE);
    preset_random(e, end.start);
    preset_random(e, start.start);
    let load_number = isa::encode(Inst::i(Op::Addi, result, Reg::ZERO, 3)).to_le_bytes();
    e.memory.preset(end.end - 2, &load_number[..2]);
    e.memory.preset(start.start, &load_number[2..]);
    e.memory.preset_code(start.start + 2, &[back]);
}

/// Puts `code` into the initial memory at `address`, and records it as remapped code.
fn preset_routine(e: &mut Emitter, address: u64, code: &[Inst]) {
    e.memory.preset_code(address, code);
    e.memory
        .add_routine(Role::Remapped, address..address + 4 * code.len() as u64);
}
