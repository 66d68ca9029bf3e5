//! Tells running work that it is to end: on request, or at a deadline.
//!
//! A request, such as a signal, abandons the run in progress. A deadline lets that run end.

use std::{
    panic,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

/// How often a waiter checks whether a stop is requested. It must poll, because a signal handler
/// can only set a flag.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A cancellation token with an optional deadline. Clones share the request. The default has no
/// deadline.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    requested: Arc<AtomicBool>,
    /// When the work is to end even without a request.
    deadline: Option<Instant>,
    /// The token of the enclosing work. A stop request on the parent also stops this token's work.
    parent: Option<Arc<Stop>>,
}

impl Stop {
    /// A child token for a part of the work. It is due when `self` is due, when the child itself
    /// gets a stop request, or at `deadline`.
    pub fn child(&self, deadline: Option<Instant>) -> Self {
        Self {
            requested: Arc::default(),
            deadline: self.deadline.into_iter().chain(deadline).min(),
            parent: Some(Arc::new(self.clone())),
        }
    }

    /// A child token that gets one of `parts` equal shares of the time that is left.
    pub fn share(&self, parts: u32) -> Self {
        let now = Instant::now();
        let left = self.deadline.map(|end| end.saturating_duration_since(now));
        self.child(left.map(|left| now + left / parts))
    }

    /// The flag that a signal handler sets to request the stop.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.requested.clone()
    }

    /// Asks the work to stop.
    pub fn request(&self) {
        self.requested.store(true, Ordering::SeqCst);
    }

    pub fn is_requested(&self) -> bool {
        self.requested.load(Ordering::SeqCst)
            || self.parent.as_deref().is_some_and(Self::is_requested)
    }

    /// Whether the work should end: a stop has been requested, or the deadline has passed.
    pub fn is_due(&self) -> bool {
        self.is_requested() || self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    /// Waits until the stop is requested, and then for `grace` more.
    pub async fn requested(&self, grace: Duration) {
        while !self.is_requested() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        tokio::time::sleep(grace).await;
    }

    /// Awaits `work`. Returns `None` if a stop is requested and `work` does not end within `grace`.
    pub async fn unless_requested<T>(
        &self,
        grace: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            result = work => Some(result),
            () = self.requested(grace) => None,
        }
    }

    /// Runs the blocking `work` on a thread, and passes the steps that it reports to `progress`.
    /// Returns `None` on a stop request. `work` is then left running, so the process must end soon.
    pub fn run_blocking<T: Send + 'static>(
        &self,
        progress: &mut dyn FnMut(&str),
        work: impl FnOnce(&mut dyn FnMut(&str)) -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, steps) = mpsc::channel();
        let thread = thread::spawn(move || work(&mut |step| drop(sender.send(step.to_owned()))));
        loop {
            match steps.recv_timeout(POLL_INTERVAL) {
                // Check for a stop first: the signal behind it may also have killed a build tool,
                // and that must not be reported as a failure.
                _ if self.is_requested() => return None,
                Ok(step) => progress(&step),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Some(
                        thread
                            .join()
                            .unwrap_or_else(|cause| panic::resume_unwind(cause)),
                    );
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn a_request_reaches_children_but_not_parents_and_a_deadline_is_no_request() {
        let parent = Stop::default();
        let [first, second] = [None, Some(Instant::now())].map(|end| parent.child(end));
        assert!(!first.is_due() && second.child(None).is_due() && !second.is_requested());
        first.request();
        assert!(first.is_due() && !parent.is_due());
        parent.request();
        let endless = second.unless_requested(Duration::ZERO, pending::<()>());
        assert_eq!(endless.await, None);
    }
}
