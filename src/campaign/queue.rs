//! Hands out the numbers of a campaign's programs, and takes back those of a board that is lost.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::Settings;

const PAUSE: Duration = Duration::from_millis(20);

pub struct Queue {
    programs: Option<u64>,
    deadline: Option<Instant>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    next: u64,
    returned: BTreeSet<u64>,
    /// Tickets that are out.
    open: usize,
}

/// The right to run one program. Dropped before it is [`Ticket::done`], it goes to another worker.
pub struct Ticket<'a> {
    pub index: u64,
    queue: &'a Queue,
    is_done: bool,
}

impl Queue {
    pub fn new(settings: &Settings, start: Instant) -> Self {
        Self {
            programs: settings.programs,
            deadline: settings.time.and_then(|time| start.checked_add(time)),
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_over(&self) -> bool {
        self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    pub fn try_take(&self) -> Option<Ticket<'_>> {
        let mut state = self.state();
        let index = match state.returned.pop_first() {
            _ if self.is_over() => return None,
            Some(index) => index,
            None if self.programs == Some(state.next) => return None,
            None => {
                state.next += 1;
                state.next - 1
            }
        };
        state.open += 1;
        Some(Ticket {
            index,
            queue: self,
            is_done: false,
        })
    }

    /// Waits while another worker may still give a ticket back.
    pub async fn take(&self) -> Option<Ticket<'_>> {
        loop {
            let is_last_look = self.is_over() || self.state().open == 0;
            match self.try_take() {
                None if !is_last_look => tokio::time::sleep(PAUSE).await,
                ticket => return ticket,
            }
        }
    }
}

impl Ticket<'_> {
    pub fn done(mut self) {
        self.is_done = true;
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.queue.state();
        state.open -= 1;
        state.returned.extend((!self.is_done).then_some(self.index));
    }
}
