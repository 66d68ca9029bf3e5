//! Hands out the numbers of a campaign's programs, each with its guide, and takes back those of a
//! board that is lost.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::{
    Settings, Summary,
    feedback::{Guide, next_checkpoint},
};

const PAUSE: Duration = Duration::from_millis(2);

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
    /// For the programs before each of `ends`. The next guide is made when the first end is counted.
    guides: [Arc<Guide>; 2],
    ends: [u64; 2],
}

/// The right to run one program. Dropped before it is [`Ticket::done`], it goes to another worker.
pub struct Ticket<'a> {
    pub index: u64,
    pub guide: Arc<Guide>,
    queue: &'a Queue,
    is_done: bool,
}

impl Queue {
    pub fn new(settings: &Settings, start: Instant) -> Self {
        let first = if settings.feedback {
            next_checkpoint(0)
        } else {
            u64::MAX
        };
        let state = State {
            ends: [first, next_checkpoint(first)],
            ..State::default()
        };
        Self {
            programs: settings.programs,
            deadline: settings.time.and_then(|time| start.checked_add(time)),
            state: Mutex::new(state),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_over(&self) -> bool {
        self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    /// After each program that is counted.
    pub fn counted(&self, summary: &Summary) {
        let [first, second] = self.state().ends;
        if summary.programs == first {
            let guide = Arc::new(Guide::new(summary));
            let mut state = self.state();
            state.guides = [state.guides[1].clone(), guide];
            state.ends = [second, next_checkpoint(second)];
        }
    }

    pub fn try_take(&self) -> Option<Ticket<'_>> {
        let mut state = self.state();
        let index = match state.returned.pop_first() {
            _ if self.is_over() => return None,
            Some(index) => index,
            None if self.programs == Some(state.next) || state.next == state.ends[1] => {
                return None;
            }
            None => {
                state.next += 1;
                state.next - 1
            }
        };
        state.open += 1;
        Some(Ticket {
            index,
            guide: state.guides[usize::from(index >= state.ends[0])].clone(),
            queue: self,
            is_done: false,
        })
    }

    fn is_spent(&self) -> bool {
        let state = self.state();
        state.open == 0 && self.programs == Some(state.next)
    }

    /// Waits for a guide, and while another worker may still give a ticket back.
    pub async fn take(&self) -> Option<Ticket<'_>> {
        loop {
            let is_last_look = self.is_over() || self.is_spent();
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
