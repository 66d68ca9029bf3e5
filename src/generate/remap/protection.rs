//! A PMP region of a few bytes inside a mapped page, or over an entry of its walk.
//!
//! A TLB that caches one PMP result for a whole page gets either the bytes in the region or those
//! beside it wrong. The region covers only the hart's own data, a routine or the hart's own entry,
//! and is removed before any other code runs. Each write to PMP is followed by a full `sfence.vma`.

use super::{
    probe::{self, Probe},
    remapping::Remapping,
    target,
};
use crate::{
    emit::{Emitter, ram_map::PAGE, remap_frames::ROUTINE_BYTES, translation},
    generate::kinds::pmp,
    isa::{Op, pmp as config},
    iss::Access,
};

/// Puts a small PMP region over an accessed address or its page-table entry, and accesses in and
/// beside it.
pub fn write(e: &mut Emitter, remapping: &mut Remapping) {
    let (probe, root) = (e.rng().pick(remapping.probes()), remapping.root());
    let (address, word) = (probe.address(e), e.xlen().bytes() as u64);
    let mut walk = translation::walk(e, root, address);
    walk.retain(|entry| entry.level >= remapping.plan().targets[0].level);
    let entry = e.rng().pick(&walk);
    let (is_over_entry, permissions) = (e.rng().chance(0.3), e.rng().bits() as u8);
    let data_bytes = e.rng().pick(&[4, 8, ROUTINE_BYTES]);
    let physical = probe::mapped_address(e, root, address);
    let is_in_frames = |at: &u64| target::frames(e).both().contains(&(at / PAGE * PAGE));
    let spans_pages = address % PAGE > PAGE - word;
    let (start, bytes, permissions) = match physical.filter(is_in_frames) {
        _ if spans_pages => return,
        None => return,
        // A PMP region over a page-table entry denies all access. If it allowed reads, the result
        // would depend on whether the core had already set the A bit speculatively.
        Some(_) if is_over_entry => (entry.address, word, 0),
        Some(at) => {
            let bytes = match probe.access() {
                Access::Fetch => ROUTINE_BYTES,
                _ => data_bytes,
            };
            let permissions = permissions & (config::R | config::W | config::X);
            (at - at % bytes, bytes, permissions)
        }
    };
    // Routines and data come in aligned pairs of 16 bytes each, so flipping that address bit finds
    // the neighbour.
    let beside = Probe {
        op: match probe.access() {
            Access::Fetch => Op::Jalr,
            Access::Load => Op::load_xlen(e.xlen()),
            Access::Store => Op::store_xlen(e.xlen()),
        },
        offset: (address ^ ROUTINE_BYTES).wrapping_sub(address) as i32,
        ..probe
    };
    let access_mode = remapping.plan().access_mode;
    pmp::with_region(e, start..start + bytes, permissions, |e| {
        for probe in [beside, probe, beside] {
            remapping.access(e, probe, access_mode);
        }
    });
}
