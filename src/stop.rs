//! Tells running work that it is to end: on request, or at a deadline.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
    time::{Duration, Instant},
};

/// A signal handler can only set a flag, so whoever waits for a stop looks at it this often.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Clones share one request.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    requested: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

impl Stop {
    /// The flag that a signal handler sets to request the stop.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.requested.clone()
    }

    pub fn is_requested(&self) -> bool {
        self.requested.load(Ordering::SeqCst)
    }

    pub fn is_due(&self) -> bool {
        self.is_requested() || self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    /// Completes once the stop is due. Each poll looks anew, so a biased `select!` sees a signal
    /// ahead of the errors that the signal causes.
    pub async fn due(&self) {
        let mut ticks = tokio::time::interval(POLL_INTERVAL);
        poll_fn(|context| {
            while ticks.poll_tick(context).is_ready() {}
            match self.is_due() {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        })
        .await;
    }
}
