//! What a campaign tested, skipped, waived and failed to run.
//!
//! The terminal, JSON, JUnit, the HTML page and the exit status only present an [`Account`]. It is
//! made from checkpoints alone, so `fuzz` and a later `report` give the same one.

use std::collections::{BTreeMap, BTreeSet};

use indicatif::HumanCount;

use super::{
    checkpoint::{Checkpoint, Status},
    merged::{Merged, Part, by_series},
    resume::is_same_profile,
    settings::Settings,
};
use crate::{
    finding::Kind,
    profile::{Feature, MemoryModel, Profile},
    program::coverage::Area,
};

/// How a campaign came out. Where several variants apply, the one listed first is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The campaign, or one of its shards, ended in an error.
    Failed,
    /// No run says anything about the core, such as when errata waived a failure in every run.
    NothingChecked,
    /// Some of the campaigns to merge cannot be read.
    Incomplete,
    /// The campaign has findings.
    Found,
    /// Test instructions were checked, and there is no finding.
    Passed,
}

/// A way in which a campaign tested less than its counts suggest.
pub struct Warning {
    /// A fixed label for what was left untested, the same in every campaign, so that CI can name a
    /// test after it.
    pub topic: &'static str,
    /// The warning as the user reads it.
    pub sentence: String,
}

/// The outcome of one or more campaigns, from which every report is made.
pub struct Account {
    /// The sum of the merged campaigns or shards, with the setup and the seed of the first.
    pub whole: Checkpoint,
    /// The merged campaigns or shards.
    pub parts: Vec<Part>,
    pub verdict: Verdict,
    /// Why the verdict is neither `Found` nor `Passed`.
    pub errors: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Account {
    /// Works out the verdict, the errors and the warnings of the merged campaigns.
    pub fn new(
        Merged {
            whole,
            parts,
            unreadable,
            needs_all_shards,
        }: Merged,
    ) -> Self {
        let summary = &whole.summary;
        let failure = |part: &Part| match &part.status {
            Status::Failed(cause) if parts.len() == 1 => Some(cause.clone()),
            Status::Failed(cause) => Some(format!("{} failed: {cause}", part.file.display())),
            Status::Running | Status::Ended => None,
        };
        let mut errors = Vec::from_iter(parts.iter().filter_map(failure));
        let verdict = if !errors.is_empty() {
            Verdict::Failed
        } else if summary.checked_nothing() && !parts.iter().all(has_no_programs) {
            errors.push(format!(
                "nothing was checked: {}",
                why_nothing_was_checked(&whole)
            ));
            Verdict::NothingChecked
        } else if !unreadable.is_empty() {
            Verdict::Incomplete
        } else if summary.groups.findings() > 0 {
            Verdict::Found
        } else {
            Verdict::Passed
        };
        errors.extend(unreadable.iter().map(ToString::to_string));

        let mut account = Self {
            whole,
            parts,
            verdict,
            errors,
            warnings: Vec::new(),
        };
        account.warnings = account.find_warnings(needs_all_shards);
        account
    }

    /// Whether there is nothing at all to tell the user, so that the result may be shown in green.
    pub fn is_clean(&self) -> bool {
        self.verdict == Verdict::Passed && self.warnings.is_empty()
    }

    /// The file name and the text of a profile with the errata of the isolated bugs, if there are
    /// any. For a single campaign, the file is named after its checkpoint.
    pub fn errata_profile(&self) -> Option<(String, String)> {
        let Checkpoint { setup, summary, .. } = &self.whole;
        let errata = summary.groups.errata();
        let stem = match &self.parts[..] {
            [part] => part.file.file_stem().unwrap_or_default().to_string_lossy(),
            _ => "merged".into(),
        };
        let header = "# The campaign's profile, with errata for the bugs that it isolated. Give it to --soc.\n";
        (!errata.is_empty()).then(|| {
            let text = setup.soc.toml_with_errata(&errata);
            (format!("{stem}.errata.toml"), format!("{header}{text}"))
        })
    }

    /// The strongest memory model that allows all that the core did. `None` if the core broke the
    /// model of its profile, or if no race was compared with the stronger models.
    pub fn strongest_model(&self) -> Option<MemoryModel> {
        let summary = &self.whole.summary;
        let weak = &summary.stats.tally.weak;
        let mut examples = summary.groups.examples();
        let is_broken = weak.has_forbidden || examples.any(|(_, e)| e.kind == Kind::MemoryOrder);
        weak.kept
            .filter(|_| !is_broken && summary.coverage().contains_key(&Area::ReadsFrom))
    }

    /// Every way in which the campaigns tested less than their counts suggest. Missing shards count
    /// only with `needs_all_shards`.
    fn find_warnings(&self, needs_all_shards: bool) -> Vec<Warning> {
        let lost_boards = self.whole.summary.lost_boards.iter();
        let by_topic: [(_, Vec<String>); 8] = [
            ("waived runs", self.waived_runs().into_iter().collect()),
            (
                "undecided sections",
                self.undecided_sections().into_iter().collect(),
            ),
            ("races", self.no_races_warning().into_iter().collect()),
            (
                "extensions",
                self.untested_extensions_warning().into_iter().collect(),
            ),
            (
                "lost boards",
                lost_boards.map(|cause| format!("lost {cause}")).collect(),
            ),
            (
                "programs not run",
                self.parts
                    .iter()
                    .filter_map(|part| self.shortfall_warning(part))
                    .collect(),
            ),
            (
                "missing shards",
                if needs_all_shards {
                    self.missing_shards()
                } else {
                    Vec::new()
                },
            ),
            ("merged campaigns", self.merge_warnings()),
        ];
        let mut warnings = Vec::new();
        for (topic, sentences) in by_topic {
            warnings.extend(
                sentences
                    .into_iter()
                    .map(|sentence| Warning { topic, sentence }),
            );
        }
        warnings
    }

    /// Warns of runs with a waived failure: the rest of that hart's run is not judged, and the
    /// program gets no more runs.
    fn waived_runs(&self) -> Option<String> {
        let summary = &self.whole.summary;
        let waived = summary.waived_runs();
        let errata = Vec::from_iter(summary.waived.keys().map(|name| format!("`{name}`")));
        (waived > 0).then(|| {
            format!(
                "{} went partly unchecked after a failure that is waived by {}",
                format_share(waived, summary.stats.runs, "runs"),
                errata.join(", ")
            )
        })
    }

    /// A warning if the memory-model checker ran out of budget on some sections of code.
    fn undecided_sections(&self) -> Option<String> {
        let tally = &self.whole.summary.stats.tally;
        (tally.undecided > 0).then(|| {
            let share = format_share(tally.undecided, tally.sections, "sections");
            format!("{share} went unchecked, since the checker's budget ran out on them")
        })
    }

    /// A warning, with the reason, if no race between harts was checked against the memory model.
    fn no_races_warning(&self) -> Option<String> {
        let summary = &self.whole.summary;
        let all_profiles =
            |test: fn(&Profile) -> bool| self.parts.iter().all(|part| test(&part.setup.soc));
        // A failing section adds no coverage. So missing reads-from coverage shows that no race
        // happened only if the campaign has no findings.
        let saw_no_race =
            !summary.coverage().contains_key(&Area::ReadsFrom) && summary.groups.findings() == 0;
        let cause = if summary.checked_nothing() {
            return None;
        } else if all_profiles(|profile| profile.harts == 1) {
            "the profile has one hart"
        } else if all_profiles(|profile| profile.weight(Feature::Races) == 0.0) {
            "the profile switches `races` off"
        } else if saw_no_race {
            "no checked load read another hart's store"
        } else {
            return None;
        };
        Some(format!(
            "no race was tested against the memory model: {cause}"
        ))
    }

    /// A warning if the ISA string has extensions that no program tests.
    fn untested_extensions_warning(&self) -> Option<String> {
        let names = Vec::from_iter(self.whole.untested_extensions.iter().cloned()).join(", ");
        (!names.is_empty())
            .then(|| format!("these extensions of the ISA string are not tested: {names}"))
    }

    /// A warning that a campaign or shard did less than it was asked to, if so.
    fn shortfall_warning(&self, part: &Part) -> Option<String> {
        let is_alone = self.parts.len() == 1;
        let name = match is_alone {
            true => "the campaign".to_owned(),
            false => part.file.display().to_string(),
        };
        let what = match (&part.status, progress_to_limit(part)) {
            (Status::Failed(_), _) => return None,
            (Status::Running, _) => {
                "has not ended: it is still running, or it was killed".to_owned()
            }
            _ if has_no_programs(part) && self.parts.iter().all(has_no_programs) => {
                "has no program to run: --programs is less than the number of shards".to_owned()
            }
            _ if part.checked_nothing && !is_alone && !has_no_programs(part) => {
                "checked nothing".to_owned()
            }
            (_, Some(progress)) if part.stopped_early => {
                format!("was interrupted after {progress}")
            }
            _ => return None,
        };
        Some(format!("{name} {what}"))
    }

    /// A warning for each sharded campaign of which some shards are not among the merged files.
    fn missing_shards(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for series in by_series(&self.parts) {
            let mut arrays: BTreeMap<u32, BTreeSet<u32>> = BTreeMap::new();
            for shard in series.iter().map(|part| part.settings.shard) {
                arrays.entry(shard.count).or_default().insert(shard.number);
            }
            for (count, numbers) in arrays {
                let (present, seed) = (numbers.len(), series[0].settings.seed);
                if present < count as usize {
                    sentences.push(format!(
                        "only {present} of the {count} shards of seed {seed} are here"
                    ));
                }
            }
        }
        sentences
    }

    /// Warnings that the merged totals mislead: programs ran twice, or the RTL or the profiles
    /// differ.
    fn merge_warnings(&self) -> Vec<String> {
        let repeats = self.parts.iter().filter(|part| part.is_repeat);
        let mut sentences = Vec::from_iter(repeats.map(|part| {
            format!(
                "programs of seed {} ran more than once, so the counts of {} are left out, but not its findings",
                part.settings.seed,
                part.file.display()
            )
        }));
        let ran = Vec::from_iter(self.parts.iter().filter(|part| part.programs > 0));
        if ran
            .iter()
            .any(|part| part.setup.rtl_hash != ran[0].setup.rtl_hash)
        {
            sentences.push("the campaigns ran on different RTL".to_owned());
        }
        if ran
            .iter()
            .any(|part| !is_same_profile(&part.setup.soc, &ran[0].setup.soc))
        {
            sentences.push("the campaigns ran with different profiles".to_owned());
        }
        sentences
    }
}

/// Whether a shard's share of `--programs` is zero, so that it had nothing to run.
fn has_no_programs(part: &Part) -> bool {
    part.settings.shard_programs() == Some(0)
}

fn why_nothing_was_checked(campaign: &Checkpoint) -> &'static str {
    let summary = &campaign.summary;
    match summary.stats.runs {
        0 => "no program ran to its end",
        runs if summary.waived_runs() >= runs => "errata waived a failure in every run",
        _ => "no run finished a test instruction",
    }
}

/// How far a campaign got, such as `20 of 200 programs`. `None` if it has no limit.
fn progress_to_limit(part: &Part) -> Option<String> {
    let settings @ Settings { time, .. } = &part.settings;
    let seconds = part.timeline.last().map_or(0.0, |end| end.seconds);
    match (settings.shard_programs(), time) {
        (Some(all), _) => Some(format!(
            "{} of {} programs",
            HumanCount(part.programs),
            HumanCount(all)
        )),
        (None, Some(all)) => Some(format!(
            "{seconds:.0} s of {}",
            humantime::format_duration(*all)
        )),
        (None, None) => None,
    }
}

/// Formats a share, such as `7 of 30 runs (23%)`. The percentage is never rounded to 0 or 100.
fn format_share(part: u64, all: u64, noun: &str) -> String {
    let percent = match 100.0 * part as f64 / all as f64 {
        _ if part >= all => "100".to_owned(),
        ..1.0 => "under 1".to_owned(),
        percent => format!("{:.0}", percent.min(99.0)),
    };
    format!(
        "{} of {} {noun} ({percent}%)",
        HumanCount(part),
        HumanCount(all)
    )
}
