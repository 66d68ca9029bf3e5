//! Hands out the positions of a campaign's programs, each with its feedback, and takes back those of a
//! board that is lost. A finding that needs further runs goes ahead of them.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::{
    case::Order,
    checkpoint::Checkpoint,
    feedback::{Feedback, FeedbackSchedule},
    summary::ProgramResult,
};
use crate::stop::Stop;

const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub struct Queue {
    programs: Option<u64>,
    stop: Stop,
    /// Whether the campaign has not run before. However short its `--time`, it then gets one program.
    is_new: bool,
    state: Mutex<State>,
}

struct State {
    next: u64,
    /// The positions of tickets that were dropped before they were done.
    returned: BTreeSet<u64>,
    inquiry: Option<Box<Inquiry>>,
    feedback: Arc<FeedbackSchedule>,
}

pub enum Task<'a> {
    Program(Ticket<'a>),
    Inquiry(Box<Inquiry>),
}

/// A finished program whose result enters the campaign's totals only after the reruns that look into
/// its finding, or into that of an earlier program.
pub struct Inquiry {
    pub result: ProgramResult,
    pub order: Option<Order>,
}

/// The right to run one program. Dropped before it is [`Ticket::done`], it goes to another worker.
pub struct Ticket<'a> {
    /// The program's position in its shard.
    pub position: u64,
    feedback: Arc<FeedbackSchedule>,
    queue: &'a Queue,
    is_done: bool,
}

impl Queue {
    pub fn new(from: &Checkpoint, stop: Stop) -> Self {
        let Checkpoint {
            settings,
            summary,
            feedback,
            ..
        } = from;
        let state = State {
            next: summary.programs,
            returned: BTreeSet::new(),
            inquiry: None,
            feedback: feedback.clone().into(),
        };
        Self {
            programs: settings
                .shard_programs()
                .map(|own| own.max(summary.programs)),
            stop,
            is_new: summary.elapsed.is_zero(),
            state: Mutex::new(state),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_feedback(&self, feedback: &FeedbackSchedule) {
        self.state().feedback = feedback.clone().into();
    }

    pub fn try_take(&self) -> Option<Ticket<'_>> {
        let mut state = self.state();
        let is_first = self.is_new && state.next == 0;
        if self.stop.is_requested() || self.stop.is_due() && !is_first {
            return None;
        }
        let position = match state.returned.pop_first() {
            Some(position) => position,
            None if self.programs == Some(state.next)
                || state.feedback.at(state.next).is_none() =>
            {
                return None;
            }
            None => {
                state.next += 1;
                state.next - 1
            }
        };
        Some(Ticket {
            position,
            feedback: state.feedback.clone(),
            queue: self,
            is_done: false,
        })
    }

    pub fn post(&self, inquiry: Inquiry) {
        self.state().inquiry = Some(inquiry.into());
    }

    pub fn take_inquiry(&self) -> Option<Box<Inquiry>> {
        self.state().inquiry.take()
    }

    /// The next task. It waits until the stop is due, since feedback may still be computed, a ticket
    /// given back or an inquiry posted.
    pub async fn take(&self) -> Option<Task<'_>> {
        loop {
            let is_last_try = self.stop.is_due();
            let inquiry = self.take_inquiry().map(Task::Inquiry);
            match inquiry.or_else(|| self.try_take().map(Task::Program)) {
                None if !is_last_try => tokio::time::sleep(POLL_INTERVAL).await,
                task => return task,
            }
        }
    }
}

impl Ticket<'_> {
    pub fn feedback(&self) -> &Feedback {
        self.feedback
            .at(self.position)
            .expect("a ticket waits for its feedback")
    }

    pub fn done(mut self) {
        self.is_done = true;
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.queue.state();
        state
            .returned
            .extend((!self.is_done).then_some(self.position));
    }
}
