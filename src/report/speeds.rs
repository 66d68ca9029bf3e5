//! The table of `hartfuzz bench`.

use std::fmt::Write;

use clap::ValueEnum;
use indicatif::HumanCount;
use serde_json::{Map, Value, json};

use super::projection::{Projection, ReadyBoard};
use crate::{
    backend::Phase,
    campaign::{Measured, Pass},
    profile::Profile,
};

/// Of the outcomes that only one target showed.
const MOST_SHOWN: usize = 5;
const MOST_LISTED: usize = 1000;

pub struct Speeds {
    soc: String,
    seed: u64,
    measured: Vec<Measured>,
    /// Logged accesses a second.
    checking_rate: f64,
    projections: Vec<(String, Projection, Pass)>,
}

/// Cycles, checked instructions, shared accesses and distinct outcomes, each in a second.
fn rates(pass: &Pass, seconds: f64) -> [f64; 4] {
    let counts = [
        pass.effort.cycles,
        pass.instructions,
        pass.shared_accesses,
        pass.outcomes,
    ];
    counts.map(|count| ratio(count as f64, seconds))
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

fn seconds(pass: &Pass) -> f64 {
    pass.effort.spent.all_seconds()
}

/// While the harts run, the host does nothing but wait: that is the model's own speed.
fn bare_rate(pass: &Pass) -> f64 {
    ratio(
        pass.effort.test_cycles as f64,
        pass.effort.spent.seconds(Phase::Run),
    )
}

fn passes(measured: &Measured) -> impl Iterator<Item = (&'static str, Pass)> {
    let both = [
        ("first_runs", &measured.first_runs),
        ("reruns", &measured.reruns),
    ];
    let done = both.into_iter().filter(|(_, passes)| !passes.is_empty());
    done.map(|(name, passes)| (name, Pass::sum(passes)))
}

fn rates_json(pass: &Pass, seconds: f64) -> Value {
    let [cycles, instructions, shared, outcomes] = rates(pass, seconds);
    json!({ "cycles": cycles, "instructions": instructions, "shared_ops": shared, "outcomes": outcomes })
}

fn pass_json(pass: &Pass) -> Value {
    let effort = &pass.effort;
    let spent =
        Phase::ALL.map(|(phase, name)| (name.to_owned(), effort.spent.seconds(phase).into()));
    json!({
        "runs": effort.runs,
        "seconds": seconds(pass),
        "cycles": effort.cycles,
        "test_cycles": effort.test_cycles,
        "instructions": pass.instructions,
        "shared_ops": pass.shared_accesses,
        "outcomes": pass.outcomes,
        "findings": pass.findings,
        "undecided": effort.tally.undecided,
        "per_second": rates_json(pass, seconds(pass)),
        "bare_cycles_per_second": bare_rate(pass),
        "seconds_spent": Map::from_iter(spent),
    })
}

impl Speeds {
    pub const BASELINE: &str = "baseline";

    pub fn new(profile: &Profile, seed: u64, measured: Vec<Measured>, checking_rate: f64) -> Self {
        Self {
            soc: profile.name.clone(),
            seed,
            measured,
            checking_rate,
            projections: Vec::new(),
        }
    }

    pub fn project(&mut self, profile: &Profile, board: ReadyBoard, clock: Option<u64>) {
        let sim = self.measured.iter().find(|target| target.name == "sim");
        let reruns = sim.map(|sim| Pass::sum(&sim.reruns)).unwrap_or_default();
        let name = board
            .to_possible_value()
            .map(|value| value.get_name().to_owned());
        let projection = board.project(profile, clock, &reruns, self.checking_rate);
        self.projections
            .push((name.unwrap_or_default(), projection, reruns));
    }

    pub fn findings(&self) -> u64 {
        self.measured
            .iter()
            .flat_map(passes)
            .map(|(_, pass)| pass.findings)
            .sum()
    }

    /// The simulator against the baseline, in bare cycles and in checked instructions a second:
    /// medians over the programs.
    fn speed_ups(&self) -> Option<[f64; 2]> {
        let runs = |name| Some(&self.measured.iter().find(|m| m.name == name)?.first_runs);
        let (sim, baseline) = (runs("sim")?, runs(Self::BASELINE)?);
        let measures: [fn(&Pass) -> f64; 2] = [bare_rate, |pass| rates(pass, seconds(pass))[1]];
        Some(measures.map(|of| {
            let mut ratios: Vec<_> = sim
                .iter()
                .zip(baseline)
                .map(|(a, b)| ratio(of(a), of(b)))
                .collect();
            super::median(&mut ratios)
        }))
    }

    pub fn json(&self) -> Value {
        let targets = self.measured.iter().map(|measured| {
            let unique = measured.unique.iter().take(MOST_LISTED).map(|(program, pc, read)| {
                json!({
                    "program": program, "section": read.section, "hart": read.hart, "step": read.step,
                    "pc": format!("{pc:#x}"), "value": format!("{:#x}", read.value),
                })
            });
            let mut target = json!({
                "target": measured.name,
                "projection": false,
                "only_here": { "count": measured.unique.len(), "reads": Vec::from_iter(unique) },
            });
            for (name, pass) in passes(measured) {
                target[name] = pass_json(&pass);
            }
            target
        });
        let projections = self.projections.iter().map(|(board, projection, pass)| {
            json!({
                "board": board,
                "projection": true,
                "assumes": projection,
                "reruns": { "per_second": rates_json(pass, projection.seconds) },
            })
        });
        let speed_ups = self.speed_ups();
        json!({
            "soc": self.soc,
            "seed": self.seed,
            "programs": self.measured[0].first_runs.len(),
            "targets": Vec::from_iter(targets),
            "checked_accesses_per_second": self.checking_rate,
            "projections": Vec::from_iter(projections),
            "against_baseline": speed_ups.map(|[cycles, instructions]| json!({ "cycles": cycles, "instructions": instructions })),
        })
    }

    pub fn text(&self) -> String {
        let mut rows = Vec::new();
        for measured in &self.measured {
            let name = |pass: &str| format!("{}, {}", measured.name, pass.replace('_', " "));
            rows.extend(passes(measured).map(|(kind, pass)| (name(kind), seconds(&pass), pass)));
        }
        let measured_rows = rows.len();
        for (board, projection, pass) in &self.projections {
            rows.push((
                format!("{board}, projected reruns"),
                projection.seconds,
                pass.clone(),
            ));
        }
        let width = rows
            .iter()
            .map(|row| row.0.chars().count())
            .max()
            .unwrap_or(0)
            .max(16);

        let programs = super::counted(self.measured[0].first_runs.len() as u64, "program");
        let mut text = format!("{}, {programs} of seed {}\n\n", self.soc, self.seed);
        let heads = ["cycles", "instructions", "shared accesses", "outcomes"];
        let _ = writeln!(
            text,
            "{:width$}{}",
            "In a second",
            heads.map(|head| format!("{head:>17}")).concat()
        );
        for (name, seconds, pass) in &rows {
            let cells = rates(pass, *seconds)
                .map(|rate| format!("{:>17}", HumanCount(rate as u64).to_string()));
            let _ = writeln!(text, "{name:width$}{}", cells.concat());
        }
        let heads = Phase::ALL.map(|(_, name)| format!("{:>11}", name.replace('_', " ")));
        let _ = writeln!(text, "\n{:width$}{}", "Of the time", heads.concat());
        for (name, seconds, pass) in &rows[..measured_rows] {
            let share = |(phase, _)| {
                format!(
                    "{:>10.1}%",
                    100.0 * ratio(pass.effort.spent.seconds(phase), *seconds)
                )
            };
            let _ = writeln!(text, "{name:width$}{}", Phase::ALL.map(share).concat());
        }
        text + "\n" + &self.remarks()
    }

    fn remarks(&self) -> String {
        let mut text = String::new();
        let checked = HumanCount(self.checking_rate as u64);
        let _ = writeln!(
            text,
            "The host decodes and checks {checked} logged accesses a second."
        );
        if let Some([cycles, instructions]) = self.speed_ups() {
            let _ = writeln!(
                text,
                "Against the baseline, sim runs {cycles:.1} times the cycles and checks {instructions:.1} times the instructions."
            );
        }
        for (board, projection, _) in &self.projections {
            let Projection {
                clock_hz,
                link,
                limited_by,
                ..
            } = projection;
            let _ = writeln!(
                text,
                "{board} is a projection, not a measurement: {} MHz and {link}, limited by the {limited_by}.",
                clock_hz / 1e6
            );
        }
        for measured in self.measured.iter().filter(|m| !m.unique.is_empty()) {
            let count = HumanCount(measured.unique.len() as u64);
            let _ = writeln!(
                text,
                "Only {} showed {count} outcomes of single accesses, among them:",
                measured.name
            );
            for (program, pc, read) in measured.unique.iter().take(MOST_SHOWN) {
                let _ = writeln!(
                    text,
                    "  program {program}, section {}: hart {} got {:#x} at {pc:#x}",
                    read.section, read.hart, read.value
                );
            }
        }
        if self.findings() > 0 {
            let _ = writeln!(
                text,
                "Some runs failed. `hartfuzz fuzz --no-feedback --seed {}` stores them.",
                self.seed
            );
        }
        text
    }
}
