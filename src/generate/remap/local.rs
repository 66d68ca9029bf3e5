//! A hart changes its own mappings, and repeats its accesses after each change.

use super::{
    accessed_dirty,
    change::Change,
    probe::{self, AccessMode},
    protection,
    remapping::{Plan, Remapping},
    spaces, target,
};
use crate::{
    emit::{
        Emitter, constant, csr, fragment, paging_scheme::entry,
        remap_frames::REMAPPING_ROUTINE_BYTES, translation,
    },
    generate::kinds::pmp,
    isa::{Csr, Inst, Mode, Op, pte, status},
    iss::Access,
    profile::Feature,
    program::EntryChange,
};

/// One action between two sets of accesses, such as a change to a page-table entry.
type RemapAction = fn(&mut Emitter, &mut Remapping);

/// Has the selected hart change its own mappings several times, and access the pages after each
/// change.
pub fn write(e: &mut Emitter) {
    let plan = Plan::draw(e);
    let mut remapping = Remapping::begin(e, plan);
    // At times switch the small PMP regions off, since a core may split a superpage that contains
    // one.
    if e.rng().chance(0.3) {
        fragment::optional_part(e, Feature::PageTableUpdates, pmp::switch_small_regions_off);
    }
    if e.rng().chance(0.8) {
        fragment::optional_part(e, Feature::PageTableUpdates, |e| remapping.repair(e));
    }
    remapping.access_all(e);

    let switches = e.rng().pick(&[0.0, 0.0, 10.0]);
    let steps: [(f64, RemapAction); 9] = [
        (10.0, change_one_entry),
        (1.5, change_two_entries),
        (1.5, access_before_fence),
        (2.0, remap_running_code),
        (switches, |e, remapping| remapping.switch_space(e)),
        (0.3 * switches, change_other_space),
        (0.7, flip_mxr),
        (0.4, |e, remapping| remapping.access_non_canonical(e)),
        (
            0.8 * e.profile().weight(Feature::Pmp).min(10.0),
            protection::write,
        ),
    ];
    for _ in 0..e.rng().within(3..=7) {
        fragment::optional_part(e, Feature::PageTableUpdates, |e| {
            if let Some(step) = e.rng().weighted(&steps).filter(|_| !e.is_nearly_full()) {
                fragment::optional_part(e, Feature::PageTableUpdates, |e| step(e, &mut remapping));
                remapping.access_all(e);
                accessed_dirty::perhaps_check_leaf(e, &remapping);
            }
        });
    }
    remapping.end(e);
}

/// Changes one page-table entry of the current address space, and fences.
fn change_one_entry(e: &mut Emitter, remapping: &mut Remapping) {
    let change = remapping.draw_change(e, remapping.root());
    remapping.apply(e, change, Vec::new());
}

/// Changes an entry of the address space that is not in `satp`, so that the fence names another
/// ASID than the current one, and then switches to that space.
fn change_other_space(e: &mut Emitter, remapping: &mut Remapping) {
    let change = remapping.draw_change(e, remapping.spaces().other().root);
    remapping.apply(e, change, Vec::new());
    remapping.switch_space(e);
}

/// Changes two page-table entries, and only then runs the fences for both.
fn change_two_entries(e: &mut Emitter, remapping: &mut Remapping) {
    let first = remapping.draw_change(e, remapping.root());
    let fences = remapping.fences_for(e, first);
    first.write(e);
    let second = remapping.draw_change(e, remapping.root());
    remapping.apply(e, second, fences);
}

/// Accesses a page between the change of its entry and the fence, when a TLB may hold both
/// mappings.
fn access_before_fence(e: &mut Emitter, remapping: &mut Remapping) {
    spaces::enter_mode(e, remapping.plan().access_mode.mode());
    let change = remapping.draw_change(e, remapping.root());
    let fences = remapping.fences_for(e, change);
    let was_readable = remapping.reads_common_word(e, change);
    let written = change.write(e);
    if was_readable && remapping.reads_common_word(e, change) {
        remapping.load_common_word(e, change, 1);
    }
    remapping.fence(e, fences, written);
}

/// Flips `MXR`, which must take effect with no fence.
fn flip_mxr(e: &mut Emitter, _: &mut Remapping) {
    spaces::allow_fences(e);
    let flipped = !e.iss().csr(Csr::SSTATUS);
    csr::set_field(e, Csr::SSTATUS, status::MXR, flipped);
}

/// Calls a routine that maps its own page to the other frame, and fences. Up to the fence both
/// frames hold the same instructions. The instruction after the fence must come from the new frame.
fn remap_running_code(e: &mut Emitter, remapping: &mut Remapping) {
    let (plan, root, frames) = (remapping.plan(), remapping.root(), target::frames(e));
    let (page, is_global) = (plan.targets[0].page, plan.owned.is_global());
    let (by_address, by_asid) = (e.rng().chance(0.7), e.rng().chance(0.5) && !is_global);
    let offset = frames.remapping_routine(by_address, by_asid);
    let is_supervisor = matches!(plan.access_mode, AccessMode::In(Mode::Supervisor));
    let leaf = translation::walk(e, root, page).pop();
    let runnable = pte::V | pte::R | pte::X | pte::A;
    let leaf = leaf.filter(|leaf| {
        leaf.level == 0
            && plan.targets[0].level == 0
            && leaf.value & (runnable | pte::U) == runnable
            && frames.both().contains(&leaf.target())
    });
    let is_wanted = is_supervisor && e.profile().weight(Feature::RemapsOfRunningCode) > 0.0;
    let Some(old) = leaf.filter(|_| is_wanted) else {
        return change_one_entry(e, remapping);
    };
    spaces::allow_fences(e);
    spaces::enter_mode(e, Mode::Supervisor);
    let may_run = |frame| {
        let bytes = REMAPPING_ROUTINE_BYTES as usize;
        e.iss().pmp_allows_fetch(frame + offset, bytes)
    };
    if !frames.both().into_iter().all(may_run) {
        return;
    }
    debug_assert!(translation::physical(e, page + offset, 2, Access::Fetch).is_ok());

    let new = entry(frames.other_than(old.target()), old.value & pte::FLAGS);
    let change = Change::new(e, old, new, page, is_global);
    let fences = remapping.fences_for(e, change);
    let link = e.reserved().link;
    let [value, entry_address, asid] = e.reserved().firmware;
    constant::load_immediate(e, value, new);
    constant::load_address(e, entry_address, old.address);
    constant::load_immediate(e, asid, remapping.spaces().current().asid);
    constant::load_address(e, link, page + offset);
    let call = Inst::i(Op::Jalr, link, link, 0);
    let encoding = e.encode(call);
    e.reserve(4);
    let written = EntryChange {
        hart: e.hart_id(),
        pc: e.blocks().next_pc(),
        old,
        new,
        fences: Vec::new(),
    };
    translation::record_walk_of(e, root, page + offset, Some(&written), |e| {
        let pc = e.emit_encoded(call, encoding).pc;
        e.catch_up();
        probe::check_result(e, pc);
    });
    // The routine has fenced only its own page, but the entry may also map others, in either
    // address space.
    remapping.fence(e, fences, written);
}
