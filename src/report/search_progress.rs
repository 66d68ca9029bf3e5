//! Progress of the searches of `check` and `litmus`, as lines on stderr.

use std::{
    sync::{
        Arc, Mutex,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use super::stderr::note;
use crate::rvwmo::Meter;

/// The time before a search's first progress line. Later intervals double, up to a limit.
const FIRST_LINE_DELAY: Duration = Duration::from_secs(2);
/// The most time between two progress lines.
const MAX_LINE_INTERVAL: Duration = Duration::from_secs(10);
/// How often the printing thread checks whether a line is due.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A running search, such as the memory-model checker's, for which progress lines are printed.
struct Search {
    /// What the search does, in words, such as `checking trace 1`.
    subject: String,
    /// Whether progress lines say how much of the limit on steps is used.
    shows_meter: bool,
    start: Instant,
    /// The time after `start` at which the next progress line is due.
    next_line: Duration,
}

impl Search {
    /// The progress line to print after `elapsed`, if one is due.
    fn line(&mut self, elapsed: Duration, percent: u64) -> Option<String> {
        if elapsed < self.next_line {
            return None;
        }
        self.next_line = elapsed + elapsed.min(MAX_LINE_INTERVAL);
        let line = format!("{} s: {}", elapsed.as_secs(), self.subject);
        Some(match self.shows_meter {
            true => format!("{line}, at {percent}% of the limit on steps"),
            false => line,
        })
    }
}

/// Prints the progress of searches from a thread of its own, since they cannot print themselves.
/// The thread ends when this is dropped.
pub struct SearchProgress {
    /// Shows how much of its limit on steps the running search has used.
    meter: Meter,
    /// The search that is running, if any.
    current: Arc<Mutex<Option<Search>>>,
    /// Dropping this sender ends the thread that prints.
    _alive: mpsc::Sender<()>,
}

impl SearchProgress {
    pub fn start() -> Self {
        let (alive, dropped) = mpsc::channel();
        let progress = Self {
            meter: Meter::default(),
            current: Arc::default(),
            _alive: alive,
        };
        let (meter, current) = (progress.meter(), progress.current.clone());
        let due_line = move || {
            let mut current = current.lock().ok()?;
            let search = current.as_mut()?;
            search.line(search.start.elapsed(), meter.percent_used())
        };
        // Ignore a failure to spawn the thread, since only the progress lines would be lost.
        let _ = thread::Builder::new().spawn(move || {
            while dropped.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                due_line().inspect(|line| note!("{line}"));
            }
        });
        progress
    }

    /// The meter to give to a checker, so that progress lines show its share of the limit on steps.
    pub fn meter(&self) -> Meter {
        self.meter.clone()
    }

    /// Runs a search whose steps show on [`Self::meter`].
    pub fn metered<T>(&self, subject: String, search: impl FnOnce() -> T) -> T {
        self.watch(subject, true, search)
    }

    /// Runs a search that counts no steps, so that its progress lines show only the time.
    pub fn unmetered<T>(&self, subject: String, search: impl FnOnce() -> T) -> T {
        self.watch(subject, false, search)
    }

    /// Runs `search`, with progress lines about `subject` for as long as it takes.
    fn watch<T>(&self, subject: String, shows_meter: bool, search: impl FnOnce() -> T) -> T {
        let set = |search| *self.current.lock().expect("nothing panics under this lock") = search;
        set(Some(Search {
            subject,
            shows_meter,
            start: Instant::now(),
            next_line: FIRST_LINE_DELAY,
        }));
        let result = search();
        set(None);
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rvwmo::Checker;

    #[test]
    fn a_long_search_gets_lines_ever_further_apart() {
        let meter = Meter::default();
        let mut budget = Checker::with_meter(meter.clone()).budget(1_000_000_000);
        let mut search = Search {
            subject: "checking trace 1".into(),
            shows_meter: true,
            start: Instant::now(),
            next_line: FIRST_LINE_DELAY,
        };
        let lines = Vec::from_iter((1..30).filter_map(|seconds| {
            budget.charge(20_000_000).unwrap();
            search.line(Duration::from_secs(seconds), meter.percent_used())
        }));
        let line = |s| {
            format!(
                "{s} s: checking trace 1, at {}% of the limit on steps",
                2 * s
            )
        };
        assert_eq!(lines, [2, 4, 8, 16, 26].map(line));
    }
}
