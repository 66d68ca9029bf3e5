//! Helpers that select each hart in turn. They leave the last hart selected.

use crate::emit::Emitter;

/// Selects each hart in turn, and calls `write` to add its code.
pub fn for_each<'a>(e: &mut Emitter<'a>, mut write: impl FnMut(&mut Emitter<'a>)) {
    for hart in 0..e.profile().harts {
        e.select(hart);
        write(e);
    }
}

/// Whether every hart has room for more test code.
pub fn all_have_room(e: &mut Emitter) -> bool {
    let mut have_room = true;
    for_each(e, |e| have_room &= !e.is_nearly_full());
    have_room
}
