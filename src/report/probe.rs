//! What `init` has learned, as text and as JSON.

use std::{collections::BTreeMap, fmt::Write, path::Path, time::Duration};

use serde::Serialize;

use crate::probe::{Completion, Disagreement, FoundErratum, Trial};

/// The result of `init`, which has written the profile to `path`.
pub struct InitReport<'a> {
    pub path: &'a Path,
    /// The profile as the probe has filled it in.
    pub completion: &'a Completion,
    /// The short campaign that was run with the new profile.
    pub trial: &'a Trial,
    pub probe_time: Duration,
}

/// The object that `init --json` prints.
#[derive(Serialize)]
struct InitJson<'a> {
    /// The path of the profile that was written.
    profile: String,
    isa: String,
    harts: usize,
    /// The keys that the probe added to the profile, with their values.
    learned: BTreeMap<&'a str, toml::Value>,
    disagreements: &'a [Disagreement],
    errata: &'a [FoundErratum],
    /// Remarks for the user that are neither a key nor a bug.
    notes: &'a [String],
    /// The short campaign that was run with the new profile.
    trial: &'a Trial,
    /// Whether the profile is fit to fuzz with: some program of the trial passed.
    fuzzes: bool,
    probe_seconds: f64,
}

impl InitReport<'_> {
    pub fn json(&self) -> String {
        let Completion { profile, added, .. } = self.completion;
        let learned = added
            .iter()
            .filter_map(|(key, value)| Some((*key, value.parse().ok()?)));
        let json = InitJson {
            profile: self.path.display().to_string(),
            isa: profile.isa.to_string(),
            harts: profile.harts,
            learned: learned.collect(),
            disagreements: &self.completion.disagreements,
            errata: &self.completion.errata,
            notes: &self.completion.notes,
            trial: self.trial,
            fuzzes: self.trial.is_fit_to_fuzz(),
            probe_seconds: self.probe_time.as_secs_f64(),
        };
        serde_json::to_string_pretty(&json).expect("every key is a string") + "\n"
    }

    pub fn text(&self) -> String {
        let Completion { profile, added, .. } = self.completion;
        let mut text = String::new();
        let mut line = |label: &str, rest: String| {
            let _ = writeln!(text, "{label:10}{rest}");
        };
        let seconds = self.probe_time.as_secs_f64();
        line(
            "core",
            format!(
                "{} harts of {}, probed in {seconds:.1} s",
                profile.harts, profile.isa
            ),
        );
        line(
            "wrote",
            format!("{}, with {} new keys", self.path.display(), added.len()),
        );
        for Disagreement { key, stated, core } in &self.completion.disagreements {
            line(
                "differs",
                format!("{key} stays {stated}, but the core shows {core}"),
            );
        }
        for erratum in &self.completion.errata {
            line("erratum", format!("{}: {}", erratum.name, erratum.note));
        }
        for note in &self.completion.notes {
            line("note", note.clone());
        }
        let Trial {
            programs,
            instructions,
            findings,
            seed,
        } = self.trial;
        let failed = match findings.len() {
            0 => "no finding".into(),
            count => format!("a finding in {count}"),
        };
        line(
            "trial",
            format!("{programs} programs, {instructions} instructions, {failed}"),
        );
        for finding in findings {
            line(
                "",
                format!(
                    "program {}, {}: {}",
                    finding.program, finding.kind, finding.summary
                ),
            );
        }
        if !findings.is_empty() {
            let flags = format!("--seed {seed} --programs {programs} --no-feedback");
            line(
                "",
                format!("`hartfuzz fuzz` with {flags} stores and explains them"),
            );
        }
        text
    }
}
