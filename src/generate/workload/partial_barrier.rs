//! Barriers for some of the harts, inside a section. The first hart of each list coordinates the
//! others.

use crate::{
    anchor::sync::Flag,
    emit::{Emitter, fragment},
    isa::fence,
};

/// A barrier: orders all that `harts` have done before all that they do next, and releases them
/// together.
pub fn synchronise(e: &mut Emitter, harts: &[usize]) {
    if harts.len() < 2 {
        return;
    }
    wait_for_arrivals(e, harts);
    fragment::bookkeeping(e, |e| {
        let go = Flag::new(e);
        go.signal(e);
        for &hart in &harts[1..] {
            e.select(hart);
            go.wait(e);
            e.emit_fence(fence::R, fence::RW);
        }
    });
}

/// Has the first of `harts` wait for the others, ordering all their accesses before its next ones.
/// Leaves that hart selected.
pub fn wait_for_arrivals(e: &mut Emitter, harts: &[usize]) {
    fragment::bookkeeping(e, |e| {
        for &hart in &harts[1..] {
            let arrived = Flag::new(e);
            e.select(hart);
            e.emit_fence(fence::RW, fence::W);
            arrived.signal(e);
            e.select(harts[0]);
            arrived.wait(e);
        }
        e.select(harts[0]);
        e.emit_fence(fence::RW, fence::RW);
    });
}
