//! One hart changes a mapping that another uses, and tells it so by an IPI or a flag.

use super::{
    change::Change,
    remapping::{Plan, Remapping},
    spaces,
};
use crate::{
    anchor::{control, sync::Flag, transparent},
    emit::{Emitter, fragment},
    generate::{
        kinds::interrupt::{self, Arrival},
        rates,
    },
    isa::{Inst, fence},
    profile::Feature,
    program::EntryChange,
};

/// Has `writer` change a mapping that `owner` uses. `owner` then fences and accesses the page
/// again.
pub fn write(e: &mut Emitter, writer: usize, owner: usize) {
    e.select(owner);
    let plan = Plan::draw(e);
    let by_ipi = rates::chance(e, Feature::Ipis, 0.3);
    if by_ipi {
        // Turn off the random interrupts, whose handler would intercept the IPI. That must come
        // before `Remapping::begin`, since it needs all registers unclaimed.
        transparent::close(e);
    }
    let mut remapping = Remapping::begin(e, plan);
    fragment::optional_part(e, Feature::PageTableUpdates, |e| remapping.repair(e));
    remapping.access_all(e);
    let change = remapping.draw_change(e, remapping.root());
    let fences = remapping.fences_for(e, change);
    let written = match by_ipi {
        true => change_and_send_ipi(e, writer, change),
        false => change_and_set_flag(e, writer, change, &remapping),
    };
    remapping.fence(e, fences, written);
    remapping.access_all(e);
    remapping.end(e);
}

/// Has `writer` make the page-table `change` and send an IPI, which the selected hart takes.
fn change_and_send_ipi(e: &mut Emitter, writer: usize, change: Change) -> EntryChange {
    let (owner, mut written) = (e.hart_id(), None);
    e.emit_fence(fence::RW, fence::W);
    e.select(writer);
    let trigger = control::send_ipi(e, owner, |e| {
        written = Some(change.write(e));
        // The IPI is a device write, so only a fence with `o` orders the page-table store before
        // it.
        e.emit(Inst::fence(fence::W, fence::O));
    });
    e.select(owner);
    interrupt::take(e, trigger, Arrival::InZone);
    e.emit(Inst::fence(fence::I, fence::RW));
    spaces::turn_paging_on(e);
    written.expect("an IPI has its payload before it")
}

/// Has `writer` make `change` and signal a flag. Where both mappings give the same result, the
/// selected hart keeps loading from the page while the entry goes back and forth.
fn change_and_set_flag(
    e: &mut Emitter,
    writer: usize,
    change: Change,
    remapping: &Remapping,
) -> EntryChange {
    let (owner, [arrived, ready, done]) = (e.hart_id(), [(); 3].map(|()| Flag::new(e)));
    let (repeats, loads) = (e.rng().below(3), 2 + e.rng().below(4));
    spaces::enter_mode(e, remapping.plan().access_mode.mode());
    let was_readable = remapping.reads_common_word(e, change);
    // The owner first waits for the writer, so that both start at about the same time.
    e.select(writer);
    arrived.signal(e);
    e.select(owner);
    arrived.wait(e);
    e.emit_fence(fence::RW, fence::W);
    ready.signal(e);

    e.select(writer);
    ready.wait(e);
    let mut written = change.write(e);
    e.select(owner);
    let is_racing = was_readable && remapping.reads_common_word(e, change);
    e.select(writer);
    for _ in 0..repeats * usize::from(is_racing) {
        change.reversed().write(e);
        written = change.write(e);
    }
    e.emit_fence(fence::W, fence::W);
    done.signal(e);

    e.select(owner);
    if is_racing {
        fragment::optional_part(e, Feature::PageTableUpdates, |e| {
            remapping.load_common_word(e, change, loads)
        });
    }
    done.wait(e);
    e.emit_fence(fence::R, fence::RW);
    written
}
