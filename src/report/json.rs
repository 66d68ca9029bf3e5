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

/// The object that `fuzz --json` prints.
#[derive(Serialize)]
struct SummaryJson<'a> {
    verdict: Verdict,
    errors: &'a [String],
    /// Includes the errors too, so that an empty list means that nothing needs attention.
    warnings: Vec<&'a str>,
    untested_extensions: &'a BTreeSet<String>,
    /// The name of the SoC's profile.
    soc: &'a str,
    target: &'a str,
    /// The names of the planted faults, if any, with commas between them.
    fault: Option<&'a str>,
    seed: u64,
    /// The share of the seed's programs that this campaign runs.
    shard: Shard,
    programs: u64,
    runs: u64,
    /// The runs whose check ended at a failure that an erratum waives.
    waived_runs: u64,
    /// The test instructions that ran and were checked.
    instructions: u64,
    /// The accesses to memory that harts share.
    shared_ops: u64,
    interrupts: u64,
    ipis: u64,
    /// The number of interrupts that were free to arrive before any instruction of the test code,
    /// rather than only in a wait loop.
    interrupts_anywhere: u64,
    /// The sections (code between two barriers) that went to the memory-model checker.
    sections: u64,
    /// The sections on which the memory-model checker ran out of budget.
    undecided: u64,
    /// The SCs outside a retry loop that hold a reservation, and so may either fail or succeed.
    lone_scs: u64,
    /// How many of the SCs in `lone_scs` succeeded.
    lone_scs_succeeded: u64,
    /// The campaign's wall-clock time.
    seconds: f64,
    /// The SoC's cycles over all runs.
    cycles: u64,
    /// The cycles in which harts ran.
    test_cycles: u64,
    /// The number of logs that the SoC sent to the host while it reran programs on its own.
    rerun_logs: u64,
    /// The payload bytes that crossed the link to the SoC, in both directions.
    link_bytes: u64,
    /// The address of each board that stopped answering, with the cause.
    lost_boards: &'a [String],
    interrupted: bool,
    /// The instructions, traps and ordering rules that the campaign exercised.
    reached: Reached,
    /// How many coverage points were hit in each area.
    coverage: BTreeMap<Area, u64>,
    /// The factor on the rate of each kind of code, as feedback last set it.
    mix: &'a RateFactors,
    rtl_coverage: Option<RtlCoverageJson>,
    errata: Vec<ErratumJson<'a>>,
    /// One entry for each group of findings.
    findings: Vec<GroupJson<'a>>,
    /// The name of the profile file that has the isolated bugs' errata, if there are any.
    errata_profile: Option<String>,
    /// The strongest memory model that allows all that the core did, if that is known.
    strongest_model: Option<MemoryModel>,
    /// The legal reorderings of memory accesses that the core showed.
    weak_outcomes: &'a BTreeSet<Reordering>,
}

#[derive(Serialize)]
struct RtlCoverageJson {
    /// The number of the RTL's coverage points that were hit.
    hit: usize,
    /// The number of coverage points that the RTL has.
    points: usize,
}

#[derive(Serialize)]
struct ErratumJson<'a> {
    name: &'a str,
    note: &'a str,
    /// The number of findings that the erratum waived.
    waived: u64,
}

/// A group of findings that are taken for one bug or one cause.
#[derive(Serialize)]
struct GroupJson<'a> {
    /// The group's first stored finding.
    #[serde(flatten)]
    first: ExampleJson<'a>,
    /// The part of the core that a program must exercise for these findings to occur.
    cause: String,
    title: String,
    /// Whether a reduction has identified the group's bug.
    isolated: bool,
    /// The errata that avoid or waive the group's bug.
    errata: Vec<Erratum>,
    /// The number of findings in the group, stored or not.
    count: u64,
    /// The group's stored findings after the first.
    others: Vec<ExampleJson<'a>>,
}

/// One stored finding of a group.
#[derive(Serialize)]
struct ExampleJson<'a> {
    kind: Kind,
    summary: &'a str,
    /// How the failure showed. A group stores the first finding of each symptom.
    symptom: &'a str,
    /// The finding's folder.
    path: Cow<'a, str>,
    /// The result of the reruns that tell a bug from marginal hardware, if they were made.
    board_check: Option<BoardCheck>,
}

/// The object that `report --json` prints.
#[derive(Serialize)]
struct MergedJson<'a> {
    #[serde(flatten)]
    summary: SummaryJson<'a>,
    /// The number of campaigns or shards that were merged.
    campaigns: usize,
    /// The path of the HTML page.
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
