//! What `hartfuzz bench mutants` prints.

use std::{collections::BTreeMap, fmt::Write};

use serde::Serialize;

use super::format::{counted, to_json};
use crate::{
    bench::{Kill, MutantResult, MutantResults},
    soc::Mutant,
};

/// The object that `bench mutants --json` prints.
#[derive(Serialize)]
struct MutantsJson<'a> {
    soc: &'a str,
    seed: u64,
    /// The number of programs in the campaign that each mutant got.
    programs: u64,
    /// The cycles that the campaign's programs took on the unchanged core.
    cycles: u64,
    /// The number of mutants that were tried.
    mutants: usize,
    /// The number of mutants that the campaign detected.
    killed: usize,
    /// The detected share of the mutants, from 0 to 1.
    share_killed: f64,
    survivors: Vec<&'a Mutant>,
    kills: Vec<KillJson<'a>>,
}

/// A mutant of the RTL that the campaign detected, and how.
#[derive(Serialize)]
struct KillJson<'a> {
    #[serde(flatten)]
    mutant: &'a Mutant,
    /// What detected the mutant: the kind of the finding, or else `bring-up` or `error`.
    by: &'static str,
    summary: &'a str,
    /// The SoC's cycles until the finding. `None` if an error detected the mutant.
    cycles: Option<u64>,
}

/// What detected a mutant: the kind of the finding, or else `bring-up` or `error`.
fn killed_by(kill: &Kill) -> &'static str {
    match kill {
        Kill::Finding { kind, .. } => kind.name(),
        Kill::BringUp(_) => "bring-up",
        Kill::Error(_) => "error",
    }
}

/// The mutants that the campaign did not detect.
fn survivors(results: &MutantResults) -> impl Iterator<Item = &Mutant> {
    let alive = results.mutants.iter().filter(|row| row.kill.is_none());
    alive.map(|row| &row.mutant)
}

/// The progress line that says whether one mutant was detected.
pub fn mutant_progress(MutantResult { mutant, kill }: &MutantResult) -> String {
    let fate = match kill {
        Some(kill) => format!("killed ({})", killed_by(kill)),
        None => "survives".to_owned(),
    };
    format!("mutant {} in {}: {fate}", mutant.number, mutant.module)
}

pub fn mutants_text(results: &MutantResults) -> String {
    let mut text = String::new();
    for mutant in survivors(results) {
        let _ = writeln!(
            text,
            "{}:{}: mutant {} in {} survives\n  - {}\n  + {}\n",
            mutant.file, mutant.line, mutant.number, mutant.module, mutant.before, mutant.after
        );
    }
    let (mut modules, mut kills) = (BTreeMap::new(), BTreeMap::new());
    for MutantResult { mutant, kill } in &results.mutants {
        let (all, killed) = modules.entry(mutant.module.as_str()).or_insert((0, 0));
        *all += 1;
        if let Some(kill) = kill {
            *killed += 1;
            *kills.entry(killed_by(kill)).or_insert(0) += 1;
        }
    }
    let width = modules.keys().map(|name| name.len()).fold(6, usize::max);
    let _ = writeln!(text, "{:width$}  mutants  killed", "module");
    for (name, (all, killed)) in modules {
        let _ = writeln!(text, "{name:width$}  {all:>7}  {killed:>6}");
    }
    let (all, killed) = (results.mutants.len() as u64, kills.values().sum::<u64>());
    let _ = writeln!(
        text,
        "\nA campaign of {} ({}) kills {killed} of {}: {:.1}%.",
        counted(results.programs, "program"),
        counted(results.cycles, "cycle"),
        counted(all, "mutant"),
        100.0 * killed as f64 / all as f64,
    );
    if killed > 0 {
        let kinds: Vec<_> = kills.iter().map(|(by, n)| format!("{by} {n}")).collect();
        let _ = writeln!(text, "Killed by: {}.", kinds.join(", "));
    }
    text
}

pub fn mutants_json(results: &MutantResults) -> String {
    let kills = results.mutants.iter().filter_map(|row| {
        let kill = row.kill.as_ref()?;
        let (summary, cycles) = match kill {
            Kill::Finding {
                summary, cycles, ..
            } => (summary, Some(*cycles)),
            Kill::BringUp(summary) | Kill::Error(summary) => (summary, None),
        };
        Some(KillJson {
            mutant: &row.mutant,
            by: killed_by(kill),
            summary,
            cycles,
        })
    });
    let kills: Vec<_> = kills.collect();
    to_json(&MutantsJson {
        soc: &results.soc,
        seed: results.seed,
        programs: results.programs,
        cycles: results.cycles,
        mutants: results.mutants.len(),
        killed: kills.len(),
        share_killed: kills.len() as f64 / results.mutants.len() as f64,
        survivors: survivors(results).collect(),
        kills,
    })
}
