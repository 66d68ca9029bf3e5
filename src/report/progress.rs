//! Progress on stderr: a bar on a terminal, plain lines elsewhere.

use std::{
    io::IsTerminal,
    time::{Duration, Instant},
};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use tracing::level_filters::LevelFilter;

use super::{format::counted, stderr::note};
use crate::{
    campaign::{Observer, Settings, Summary},
    triage::{Example, bugs::Bug},
};

/// The number of positions between an empty progress bar and a full one.
const BAR_STEPS: u64 = 1000;
/// The least time between two plain progress lines.
const MIN_LINE_INTERVAL: Duration = Duration::from_secs(5);
/// The time between plain progress lines grows up to this, so that a long run's log stays short.
const MAX_LINE_INTERVAL: Duration = Duration::from_secs(300);

/// Whether stderr shows bars and spinners. With `-v` it does not, since they would garble the log.
fn draws_bars() -> bool {
    std::io::stderr().is_terminal() && LevelFilter::current() < LevelFilter::INFO
}

/// Shows a running campaign on stderr: as a bar on a terminal, and else as plain lines.
pub struct CampaignProgress {
    /// `None` if progress is printed as plain lines.
    bar: Option<ProgressBar>,
    /// The number of programs at which the campaign ends, if it has that limit.
    programs: Option<u64>,
    /// The duration after which the campaign ends, if it has that limit.
    time: Option<Duration>,
    /// The campaign's elapsed time at which the next plain progress line is due.
    next_line: Duration,
}

impl CampaignProgress {
    pub fn new(settings: &Settings) -> Self {
        let bounded = settings.programs.is_some() || settings.time.is_some();
        let template = if bounded {
            "{elapsed:>4} [{bar:20}] {wide_msg}"
        } else {
            "{elapsed:>4} {spinner} {wide_msg}"
        };
        let bar = draws_bars().then(|| {
            let style =
                ProgressStyle::with_template(template).expect("the template is well-formed");
            let bar = ProgressBar::new(BAR_STEPS).with_style(style.progress_chars("=> "));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        });
        let bar = bar.filter(|bar| !bar.is_hidden());
        Self {
            bar,
            programs: settings.shard_programs(),
            time: settings.time,
            next_line: Duration::ZERO,
        }
    }

    fn print_line(&self, line: &str) {
        match &self.bar {
            Some(bar) => bar.println(line),
            None => note!("{line}"),
        }
    }
}

impl Observer for CampaignProgress {
    fn progress(&mut self, summary: &Summary) {
        let status = || {
            format!(
                "{}, {} instructions/s, {}",
                counted(summary.programs, "program"),
                HumanCount(summary.instructions_per_second() as u64),
                counted(summary.groups.findings(), "finding")
            )
        };
        if let Some(bar) = &self.bar {
            let by_count = self
                .programs
                .map_or(0.0, |all| summary.programs as f64 / all as f64);
            let by_time = self
                .time
                .map_or(0.0, |all| summary.elapsed.div_duration_f64(all));
            bar.set_position((by_count.max(by_time).min(1.0) * BAR_STEPS as f64) as u64);
            bar.set_message(status());
        } else if summary.elapsed >= self.next_line {
            self.print_line(&format!("{} s: {}", summary.elapsed.as_secs(), status()));
            self.next_line =
                summary.elapsed + (summary.elapsed / 4).clamp(MIN_LINE_INTERVAL, MAX_LINE_INTERVAL);
        }
    }

    fn lost_board(&mut self, cause: &str) {
        self.print_line(&format!("going on without {cause}"));
    }

    fn new_bug(&mut self, bug: &Bug) {
        self.print_line(&format!("isolated: {}", bug.pattern));
    }

    fn new_example(&mut self, example: &Example) {
        self.print_line(&format!(
            "found {}: {}\n  {}",
            example.kind,
            example.summary,
            example.path.display()
        ));
    }
}

impl Drop for CampaignProgress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

/// Shows a program's size as it is reduced: in a spinner, or as a line whenever the size has
/// halved.
pub struct ReduceProgress {
    spinner: Option<ProgressBar>,
    start: Instant,
    /// The number of instructions in the latest plain line.
    last_printed: u64,
}

impl ReduceProgress {
    pub fn new(instructions: u64) -> Self {
        let spinner = draws_bars().then(ProgressBar::new_spinner);
        if let Some(spinner) = &spinner {
            spinner.enable_steady_tick(Duration::from_millis(200));
        }
        Self {
            spinner,
            start: Instant::now(),
            last_printed: instructions,
        }
    }

    /// Reports that the failing program is down to `instructions` test instructions.
    pub fn show(&mut self, instructions: u64) {
        let seconds = self.start.elapsed().as_secs();
        let line = format!("{seconds} s: {instructions} test instructions");
        if let Some(spinner) = &self.spinner {
            spinner.set_message(line);
        } else if 2 * instructions <= self.last_printed {
            self.last_printed = instructions;
            note!("{line}");
        }
    }

    /// Clears the spinner, and gives the time since the start.
    pub fn finish(self) -> Duration {
        if let Some(spinner) = &self.spinner {
            spinner.finish_and_clear();
        }
        self.start.elapsed()
    }
}

/// Shows the steps of `build` in a spinner, or as a line each. A cached build prints nothing.
pub fn with_build_progress<T>(build: impl FnOnce(&mut dyn FnMut(&str)) -> T) -> T {
    let mut spinner = None;
    let built = build(&mut |step| {
        if draws_bars() {
            let spinner: &mut ProgressBar = spinner.get_or_insert_with(build_spinner);
            spinner.set_message(step.to_owned());
        } else {
            note!("build: {step}");
        }
    });
    if let Some(spinner) = spinner {
        spinner.finish_and_clear();
    }
    built
}

/// A spinner that shows the steps of a target's build.
fn build_spinner() -> ProgressBar {
    let template = "{spinner} [{elapsed_precise}] building: {wide_msg}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}
