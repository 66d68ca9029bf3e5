//! Barriers of some of the harts, inside a section. The first hart of each list leads.

use crate::{
    anchor::sync::Flag,
    emit::{Emitter, fragment},
    isa::fence,
};

/// Orders all that `harts` have done before all that they do next. They go on at about one time.
pub fn meet(e: &mut Emitter, harts: &[usize]) {
    if harts.len() < 2 {
        return;
    }
    gather(e, harts);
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

/// Orders all that `harts` have done before all that the leader does next, and selects the leader.
pub fn gather(e: &mut Emitter, harts: &[usize]) {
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
