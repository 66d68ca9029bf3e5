//! The object that `fuzz --json` prints. Users rely on its fields: add, never rename or remove.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::Serialize;

use super::{format::to_json, reached::Reached};
use crate::{
    campaign::{Account, Shard, Verdict},
    finding::{BoardCheck, Kind},
    profile::{Erratum, MemoryModel},
    program::{RateFactors, coverage::Area},
    triage::{Example, Group, bugs::Bug},
    verdict::Reordering,
};

#[derive(Serialize)]
struct SummaryJson<'a> {
    verdict: Verdict,
    errors: &'a [String],
    /// Includes the errors too, so that an empty list means that nothing needs attention.
    warnings: Vec<&'a str>,
    untested_extensions: &'a BTreeSet<String>,
    soc: &'a str,
    target: &'a str,
    fault: Option<&'a str>,
    seed: u64,
    shard: Shard,
    programs: u64,
    runs: u64,
    waived_runs: u64,
    instructions: u64,
    /// The accesses to memory that harts share.
    shared_ops: u64,
    interrupts: u64,
    ipis: u64,
    /// The interrupts that could land before any instruction of the test code.
    interrupts_anywhere: u64,
    sections: u64,
    /// The sections on which the memory-model checker ran out of budget.
    undecided: u64,
    /// The SCs outside a retry loop that hold a reservation, and so may either fail or succeed.
    lone_scs: u64,
    lone_scs_succeeded: u64,
    seconds: f64,
    cycles: u64,
    test_cycles: u64,
    /// The logs that a SoC sent from its on-chip reruns.
    rerun_logs: u64,
    link_bytes: u64,
    lost_boards: &'a [String],
    interrupted: bool,
    /// The instructions, traps and ordering rules that the campaign exercised.
    reached: Reached,
    coverage: BTreeMap<Area, u64>,
    /// The factor on the rate of each kind of code, as feedback last set it.
    mix: &'a RateFactors,
    rtl_coverage: Option<RtlCoverageJson>,
    errata: Vec<ErratumJson<'a>>,
    findings: Vec<GroupJson<'a>>,
    errata_profile: Option<String>,
    strongest_model: Option<MemoryModel>,
    weak_outcomes: &'a BTreeSet<Reordering>,
}

#[derive(Serialize)]
struct RtlCoverageJson {
    hit: usize,
    points: usize,
}

#[derive(Serialize)]
struct ErratumJson<'a> {
    name: &'a str,
    note: &'a str,
    waived: u64,
}

#[derive(Serialize)]
struct GroupJson<'a> {
    #[serde(flatten)]
    first: ExampleJson<'a>,
    cause: String,
    title: String,
    isolated: bool,
    errata: Vec<Erratum>,
    count: u64,
    /// The group's stored findings after the first.
    others: Vec<ExampleJson<'a>>,
}

#[derive(Serialize)]
struct ExampleJson<'a> {
    kind: Kind,
    summary: &'a str,
    symptom: &'a str,
    path: Cow<'a, str>,
    board_check: Option<BoardCheck>,
}

/// The object that `report --json` prints.
#[derive(Serialize)]
struct MergedJson<'a> {
    #[serde(flatten)]
    summary: SummaryJson<'a>,
    campaigns: usize,
    report: Cow<'a, str>,
}

/// The JSON of `fuzz`, or that of `report` if `page` names the HTML page that it has written.
pub fn summary_json(account: &Account, page: Option<&Path>) -> String {
    let summary = SummaryJson::new(account);
    match page {
        None => to_json(&summary),
        Some(page) => to_json(&MergedJson {
            summary,
            campaigns: account.parts.len(),
            report: page.to_string_lossy(),
        }),
    }
}

impl<'a> SummaryJson<'a> {
    fn new(account: &'a Account) -> Self {
        let campaign = &account.whole;
        let warnings = account.warnings.iter().map(|warning| &warning.sentence);
        let (summary, setup) = (&campaign.summary, &campaign.setup);
        let (stats, tally) = (&summary.stats, &summary.stats.tally);
        let errata = setup.soc.errata.iter().map(|erratum| ErratumJson {
            name: &erratum.name,
            note: &erratum.note,
            waived: summary.waived.get(&erratum.name).copied().unwrap_or(0),
        });
        let rtl_coverage = stats.rtl_coverage.hit_and_total();
        Self {
            verdict: account.verdict,
            errors: &account.errors,
            warnings: account
                .errors
                .iter()
                .chain(warnings)
                .map(String::as_str)
                .collect(),
            untested_extensions: &campaign.untested_extensions,
            soc: &setup.soc.name,
            target: &setup.target,
            fault: setup.fault.as_deref(),
            seed: campaign.settings.seed,
            shard: campaign.settings.shard,
            programs: summary.programs,
            runs: stats.runs,
            waived_runs: summary.waived_runs(),
            instructions: summary.instructions,
            shared_ops: summary.shared_accesses,
            interrupts: summary.interrupts,
            ipis: summary.ipis,
            interrupts_anywhere: tally.interrupts_anywhere,
            sections: tally.sections,
            undecided: tally.undecided,
            lone_scs: tally.lone_scs,
            lone_scs_succeeded: tally.lone_scs_succeeded,
            seconds: summary.elapsed.as_secs_f64(),
            cycles: stats.cycles,
            test_cycles: stats.test_cycles,
            rerun_logs: stats.logs,
            link_bytes: stats.link_bytes,
            lost_boards: &summary.lost_boards,
            interrupted: summary.interrupted,
            reached: Reached::new(summary, &setup.soc),
            coverage: summary.coverage(),
            mix: &summary.mix,
            rtl_coverage: rtl_coverage.map(|(hit, points)| RtlCoverageJson { hit, points }),
            errata: errata.collect(),
            errata_profile: account.errata_profile().map(|(name, _)| name),
            strongest_model: account.strongest_model(),
            weak_outcomes: &tally.weak.reorderings,
            findings: summary
                .groups
                .as_slice()
                .iter()
                .map(GroupJson::new)
                .collect(),
        }
    }
}

impl<'a> GroupJson<'a> {
    fn new(group: &'a Group) -> Self {
        Self {
            first: ExampleJson::new(&group.examples[0]),
            cause: group.cause.to_string(),
            title: group.title(),
            isolated: group.bug.is_some(),
            errata: group.bug.iter().flat_map(Bug::errata).collect(),
            count: group.count,
            others: group.examples[1..].iter().map(ExampleJson::new).collect(),
        }
    }
}

impl<'a> ExampleJson<'a> {
    fn new(example: &'a Example) -> Self {
        Self {
            kind: example.kind,
            summary: &example.summary,
            symptom: &example.symptom,
            path: example.path.to_string_lossy(),
            board_check: example.board_check,
        }
    }
}
