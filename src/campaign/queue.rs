//! Hands out the positions of a campaign's programs, each with its feedback, and takes back those
//! of a lost board. Further runs for a finding are handed out ahead of programs.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::{
    checkpoint::Checkpoint,
    feedback::{Feedback, FeedbackSchedule},
    pending_finding::ReductionRequest,
    summary::ProgramResult,
};
use crate::stop::Stop;

/// How long an idle worker sleeps before it looks for a task again.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Hands out programs to run, and findings to investigate, to a campaign's workers.
pub struct Queue {
    /// The number of programs after which no more are handed out. `None` for no limit.
    programs: Option<u64>,
    /// The request or deadline that ends the running work.
    stop: Stop,
    /// Whether the campaign has not run before. A new one gets one program, however short its
    /// `--time`.
    is_new: bool,
    state: Mutex<State>,
}

/// The part of the queue that workers change, under its mutex.
struct State {
    /// The position of the first program that has not been handed out.
    next: u64,
    /// The positions of tickets that were dropped before they were done.
    returned: BTreeSet<u64>,
    /// The investigation that waits for a worker, if any.
    investigation: Option<Box<Investigation>>,
    /// The latest feedback, which each new ticket takes along.
    feedback: Arc<FeedbackSchedule>,
}

/// A piece of work that the queue gives to a worker.
pub enum Task<'a> {
    /// Generate and run one program.
    Program(Ticket<'a>),
    /// Make further runs that explain or reduce a finding.
    Investigation(Box<Investigation>),
}

/// A request to make further runs for a finished program's finding, or for an earlier one. The
/// program's result is counted only after those runs.
pub struct Investigation {
    /// The finished program's result, which goes back to the scheduler after the further runs.
    pub result: ProgramResult,
    /// The reduction to make, if any.
    pub reduction: Option<ReductionRequest>,
}

/// The right to run one program. If it is dropped without [`Ticket::done`], the program goes to
/// another worker.
pub struct Ticket<'a> {
    /// The program's position in its shard.
    pub position: u64,
    /// The feedback schedule as it was when the ticket was handed out.
    feedback: Arc<FeedbackSchedule>,
    /// The queue that issued the ticket, and that takes the program back if it is not run.
    queue: &'a Queue,
    /// Whether the program has run. If not, dropping the ticket returns the program to the queue.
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
            investigation: None,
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

    /// The ticket for the next program, without waiting. `None` if the campaign is stopping, has no
    /// program left, or has yet to compute that program's feedback.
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

    /// Queues an investigation for the next free worker.
    pub fn post(&self, investigation: Investigation) {
        self.state().investigation = Some(investigation.into());
    }

    pub fn take_investigation(&self) -> Option<Box<Investigation>> {
        self.state().investigation.take()
    }

    /// The next task, or `None` once the stop is due. Until then it waits, since new feedback, a
    /// returned ticket or an investigation may still bring work.
    pub async fn take(&self) -> Option<Task<'_>> {
        loop {
            let is_last_try = self.stop.is_due();
            let investigation = self.take_investigation().map(Task::Investigation);
            match investigation.or_else(|| self.try_take().map(Task::Program)) {
                None if !is_last_try => tokio::time::sleep(POLL_INTERVAL).await,
                task => return task,
            }
        }
    }
}

impl Ticket<'_> {
    /// The feedback that steers this ticket's program.
    pub fn feedback(&self) -> &Feedback {
        self.feedback
            .at(self.position)
            .expect("a ticket waits for its feedback")
    }

    /// Marks the program as run, so that it is not handed out again.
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
