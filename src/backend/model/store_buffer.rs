//! A hart's stores that have retired but are not performed yet, and the fences among them.

use std::{iter::Rev, ops::Range, slice};

use super::access::{Context, is_due, perform_store};
use super::event::Event;
use super::ordering::{self, Rules};
use super::system::System;

/// The most stores and fences that the buffer holds.
const CAPACITY: usize = 24;

/// A hart's stores that have retired, and that other harts do not see yet.
pub struct StoreBuffer {
    /// The buffered stores and fences, in program order.
    events: Vec<Event>,
}

/// Whether `event` accesses a doubleword that starts in `range`.
fn is_in(event: &Event, range: &Range<u64>) -> bool {
    event
        .bytes
        .is_some_and(|bytes| range.contains(&bytes.doubleword))
}

impl StoreBuffer {
    pub fn new() -> StoreBuffer {
        StoreBuffer {
            events: Vec::with_capacity(CAPACITY),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.events.len() == CAPACITY
    }

    /// How many more entries fit.
    pub fn room(&self) -> usize {
        CAPACITY - self.events.len()
    }

    pub fn has_stores_in(&self, range: &Range<u64>) -> bool {
        self.events.iter().any(|event| is_in(event, range))
    }

    pub fn drop_stores_in(&mut self, range: &Range<u64>) {
        self.events.retain(|event| !is_in(event, range));
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        self.events.push(event);
    }

    #[inline]
    pub fn youngest_first(&self) -> Rev<slice::Iter<'_, Event>> {
        self.events.iter().rev()
    }

    /// Performs the stores that are due, and returns the tick at which the next store is due.
    #[inline]
    pub fn advance(&mut self, rules: Rules, context: &mut Context) -> u64 {
        let mut next_due = u64::MAX;
        for index in 0..self.events.len() {
            let (earlier, rest) = self.events.split_at_mut(index);
            let store = &mut rest[0];
            if !store.done
                && store.due.is_none_or(|due| due <= context.now)
                && ordering::may_perform(store, earlier.iter().rev(), rules)
                && is_due(store, context)
            {
                perform_store(store, context.system);
            }
            if let Some(due) = store.due.filter(|_| !store.done) {
                next_due = next_due.min(due);
            }
        }
        let mut behind_a_store = false;
        self.events.retain(|event| {
            behind_a_store |= !event.done;
            behind_a_store && !(event.done && event.writes())
        });
        next_due
    }

    /// Performs all remaining stores in program order, for the end of a run.
    pub fn flush(&mut self, system: &mut System) {
        for store in self.events.iter_mut().filter(|event| !event.done) {
            perform_store(store, system);
        }
    }
}
