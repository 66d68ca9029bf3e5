//! Streams: loops that stride through more memory than the caches hold, between the races of a
//! section.
//!
//! Why they raise no false alarm. The footprint, the RAM set aside for streams, is cut into buffers
//! with no byte in common, though they may share lines. A pass over a buffer is written only if no
//! other hart has written the buffer since the harts last synchronised, and for a pass that writes,
//! none has read it. So nothing races, and each load must return what the last pass stored. The
//! first pass fills the buffer, so nothing is uploaded, and nothing has to be restored before a
//! rerun. Without coherent caches, each hart keeps to lines of its own. The section's barriers
//! separate the streams from all other code that uses this RAM.

mod buffer;
mod pass;

use self::{buffer::Buffer, pass::Wanted};
use super::{harts, rates, workload::partial_barrier};
use crate::{
    emit::{Emitter, fragment, unsimulated},
    profile::Feature,
    recording::FragmentKind,
};

/// The share of the sections in which harts stream through large buffers, at a weight of one.
const USUAL_RATE: f64 = 0.06;
/// A limit on the time that a program's harts may spend waiting, counted in instructions. Beyond it
/// no more streams are written, so that the program's run time stays bounded.
const MAX_WAITING: u64 = 1_000_000;

/// With some probability, writes a few stages, in each of which harts stream through buffers.
/// `race` writes racing accesses, which go between the streams.
pub fn phase(e: &mut Emitter, race: impl FnMut(&mut Emitter)) {
    if e.map().arena.has_footprint() && rates::chance(e, Feature::Footprint, USUAL_RATE) {
        fragment::write(e, FragmentKind::Group, |e| write_stages(e, race));
    }
}

/// Writes [`share_every_set`], if the profile and its RAM allow that.
pub fn sweep_sets(e: &mut Emitter) {
    let arena = &e.map().arena;
    if arena.has_footprint() && arena.is_shared() && rates::chance(e, Feature::Footprint, 1.0) {
        share_every_set(e);
    }
}

/// Has two harts write, read and rewrite each other's lines, one line in each cache set. These fit
/// in the cache, so a stale copy stays to be read, where a long stream would evict it first.
fn share_every_set(e: &mut Emitter) {
    let mut harts: Vec<_> = (0..e.profile().harts).collect();
    e.rng().shuffle(&mut harts);
    harts.truncate(2);
    let mut buffers = Buffer::across_sets(e, &harts);
    let has_time = unsimulated::waiting_allowance(e) < MAX_WAITING;
    for stage in 0..4 {
        if stage > 0 {
            synchronise(e, &harts, &mut buffers);
        }
        let mut longest = 0;
        for (position, &hart) in harts.iter().enumerate() {
            let buffer = &mut buffers[(position + stage) % harts.len()];
            e.select(hart);
            fragment::code(e, Feature::Footprint, |e| {
                if has_time {
                    let wanted = [Wanted::OneWrite, Wanted::OneRead][stage % 2];
                    longest = longest.max(pass::write(e, buffer, wanted));
                }
            });
        }
        unsimulated::allow_waiting(e, longest);
    }
}

/// Writes two to four stages. In each, every chosen hart makes one pass over a buffer.
fn write_stages(e: &mut Emitter, mut race: impl FnMut(&mut Emitter)) {
    let mut harts: Vec<_> = (0..e.profile().harts).collect();
    e.rng().shuffle(&mut harts);
    let some = 1 + e.rng().below(harts.len());
    harts.truncate(e.rng().pick(&[some, harts.len()]));
    let mut buffers = Buffer::draw(e, &harts);
    let is_handed_on = e.rng().chance(0.6) && e.map().arena.is_shared();
    let has_time = unsimulated::waiting_allowance(e) < MAX_WAITING;
    let stages = e.rng().within(2..=4);
    let mut rotation = 0;
    for stage in 0..stages {
        let races = e.rng().chance(0.4);
        if races || is_handed_on && stage > 0 {
            synchronise(e, &harts, &mut buffers);
        }
        let is_last = stage == stages - 1;
        // All harts may read one buffer at once. Its next writer must then invalidate every copy.
        let is_broadcast = is_handed_on && stage > 0 && !is_last && e.rng().chance(0.4);
        if is_handed_on {
            rotation += e.rng().within(1..=harts.len().max(2) as i32 - 1) as usize;
        }
        // The first `early` harts stream while the others race. The others stream afterwards, which
        // evicts the lines that they raced on.
        let early = if races {
            e.rng().below(harts.len() / 2 + 1)
        } else {
            0
        };
        let mut longest = 0;
        for (position, &hart) in harts.iter().enumerate() {
            if races && position == early {
                race(e);
            }
            let index = if is_broadcast {
                0
            } else {
                (position + rotation) % harts.len()
            };
            e.select(hart);
            fragment::code(e, Feature::Footprint, |e| {
                if has_time {
                    let wanted = match is_broadcast || is_last {
                        true => Wanted::Reads,
                        false => Wanted::Anything,
                    };
                    longest = longest.max(pass::write(e, &mut buffers[index], wanted));
                }
            });
        }
        unsimulated::allow_waiting(e, longest);
    }
}

/// Emits a barrier of `harts`, after which each may use buffers that the others have used.
fn synchronise(e: &mut Emitter, harts: &[usize], buffers: &mut [Buffer]) {
    fragment::code(e, Feature::Footprint, |e| {
        if harts::all_have_room(e) {
            partial_barrier::synchronise(e, harts);
            buffers.iter_mut().for_each(Buffer::note_barrier);
        }
    });
}
