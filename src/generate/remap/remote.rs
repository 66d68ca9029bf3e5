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

pub fn write(e: &mut Emitter, writer: usize, owner: usize) {
    e.select(owner);
    let plan = Plan::draw(e);
    let by_ipi = rates::chance(e, Feature::Ipis, 0.3);
    if by_ipi {
        // A window would take the IPI for its own, and closes only while no register is claimed.
        transparent::close(e);
    }
    let mut remapping = Remapping::begin(e, plan);
    fragment::detail(e, Feature::PageTableUpdates, |e| remapping.repair(e));
    remapping.access_all(e);
    let change = remapping.draw_change(e, remapping.root());
    let fences = remapping.fences_for(e, change);
    let written = match by_ipi {
        true => tell_by_ipi(e, writer, change),
        false => tell_by_flag(e, writer, change, &remapping),
    };
    remapping.fence(e, fences, written);
    remapping.access_all(e);
    remapping.end(e);
}

fn tell_by_ipi(e: &mut Emitter, writer: usize, change: Change) -> EntryChange {
    let (owner, mut written) = (e.hart_id(), None);
    e.emit_fence(fence::RW, fence::W);
    e.select(writer);
    let trigger = control::send_ipi(e, owner, |e| {
        written = Some(change.write(e));
        // An IPI alone does not order the store before it.
        e.emit(Inst::fence(fence::W, fence::O));
    });
    e.select(owner);
    interrupt::take(e, trigger, Arrival::InZone);
    e.emit(Inst::fence(fence::I, fence::RW));
    spaces::turn_paging_on(e);
    written.expect("an IPI has its payload before it")
}

/// Where it can, the owner goes on using the page while the entry goes back and forth.
fn tell_by_flag(
    e: &mut Emitter,
    writer: usize,
    change: Change,
    remapping: &Remapping,
) -> EntryChange {
    let (owner, [arrived, ready, done]) = (e.hart_id(), [(); 3].map(|()| Flag::new(e)));
    let (repeats, loads) = (e.rng().below(3), 2 + e.rng().below(4));
    spaces::enter_mode(e, remapping.plan().route.mode());
    let was_readable = remapping.reads_common_word(e, change);
    // The owner waits for the writer too, so that they set out together.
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
        fragment::detail(e, Feature::PageTableUpdates, |e| {
            remapping.load_common_word(e, change, loads)
        });
    }
    done.wait(e);
    e.emit_fence(fence::R, fence::RW);
    written
}
