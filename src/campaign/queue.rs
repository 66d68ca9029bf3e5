//! Hands out the positions of a campaign's programs, each with its guide, and takes back those of a
//! board that is lost.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::{
    Checkpoint,
    feedback::{Guide, Guides},
};

const PAUSE: Duration = Duration::from_millis(2);

pub struct Queue {
    programs: Option<u64>,
    deadline: Option<Instant>,
    state: Mutex<State>,
}

struct State {
    next: u64,
    returned: BTreeSet<u64>,
    /// Tickets that are out.
    open: usize,
    guides: Arc<Guides>,
}

/// The right to run one program. Dropped before it is [`Ticket::done`], it goes to another worker.
pub struct Ticket<'a> {
    /// In its shard.
    pub position: u64,
    guides: Arc<Guides>,
    queue: &'a Queue,
    is_done: bool,
}

impl Queue {
    pub fn new(from: &Checkpoint, start: Instant) -> Self {
        let Checkpoint {
            settings,
            summary,
            guides,
            ..
        } = from;
        let state = State {
            next: summary.programs,
            returned: BTreeSet::new(),
            open: 0,
            guides: guides.clone().into(),
        };
        let left = settings
            .time
            .map(|time| time.saturating_sub(summary.elapsed));
        Self {
            programs: settings
                .programs
                .map(|all| settings.shard.share_of(all).max(summary.programs)),
            deadline: left.and_then(|time| start.checked_add(time)),
            state: Mutex::new(state),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_over(&self) -> bool {
        self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    pub fn follow(&self, guides: &Guides) {
        self.state().guides = guides.clone().into();
    }

    pub fn try_take(&self) -> Option<Ticket<'_>> {
        let mut state = self.state();
        let position = match state.returned.pop_first() {
            _ if self.is_over() => return None,
            Some(position) => position,
            None if self.programs == Some(state.next) || state.guides.at(state.next).is_none() => {
                return None;
            }
            None => {
                state.next += 1;
                state.next - 1
            }
        };
        state.open += 1;
        Some(Ticket {
            position,
            guides: state.guides.clone(),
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
    pub fn guide(&self) -> &Guide {
        self.guides
            .at(self.position)
            .expect("a ticket waits for its guide")
    }

    pub fn done(mut self) {
        self.is_done = true;
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.queue.state();
        state.open -= 1;
        state
            .returned
            .extend((!self.is_done).then_some(self.position));
    }
}
