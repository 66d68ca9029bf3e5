//! Progress on stderr: a bar on a terminal, plain lines elsewhere.

use std::{
    io::{IsTerminal, Write},
    time::Duration,
};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::counted;
use crate::campaign::{Example, Observer, Settings, Summary};

const BAR_STEPS: u64 = 1000;
const FIRST_LINE_GAP: Duration = Duration::from_secs(5);
/// Lines come ever further apart up to this, so that a night's log stays short.
const LAST_LINE_GAP: Duration = Duration::from_secs(300);

pub struct Progress {
    bar: Option<ProgressBar>,
    programs: Option<u64>,
    time: Option<Duration>,
    next_line: Duration,
}

impl Progress {
    pub fn new(settings: &Settings) -> Self {
        let bounded = settings.programs.is_some() || settings.time.is_some();
        let template = if bounded {
            "{elapsed:>4} [{bar:20}] {wide_msg}"
        } else {
            "{elapsed:>4} {spinner} {wide_msg}"
        };
        let bar = std::io::stderr().is_terminal().then(|| {
            let style =
                ProgressStyle::with_template(template).expect("the template is well-formed");
            let bar = ProgressBar::new(BAR_STEPS).with_style(style.progress_chars("=> "));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        });
        let bar = bar.filter(|bar| !bar.is_hidden());
        Self {
            bar,
            programs: settings.programs.map(|all| settings.shard.share_of(all)),
            time: settings.time,
            next_line: Duration::ZERO,
        }
    }

    fn say(&self, line: &str) {
        match &self.bar {
            Some(bar) => bar.println(line),
            // A closed stderr must not end the campaign.
            None => drop(writeln!(std::io::stderr(), "{line}")),
        }
    }
}

impl Observer for Progress {
    fn progress(&mut self, summary: &Summary) {
        let status = || {
            format!(
                "{}, {} instructions/s, {}",
                counted(summary.programs, "program"),
                HumanCount(summary.instructions_a_second() as u64),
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
            self.say(&format!("{} s: {}", summary.elapsed.as_secs(), status()));
            self.next_line =
                summary.elapsed + (summary.elapsed / 4).clamp(FIRST_LINE_GAP, LAST_LINE_GAP);
        }
    }

    fn lost_board(&mut self, cause: &str) {
        self.say(&format!("going on without {cause}"));
    }

    fn new_example(&mut self, example: &Example) {
        self.say(&format!(
            "found {}: {}\n  {}",
            example.kind,
            example.summary,
            example.path.display()
        ));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
