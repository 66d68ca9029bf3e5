//! A finding, and how it is written as a folder.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{
    criterion::Criterion,
    diagnosis::Diagnosis,
    files::StoreError,
    layout::{
        CYCLE_FILE, EXPLANATION_FILE, PROGRAM_FILE, RECORD_FILE, REDUCED_SUFFIX, STAGING_PREFIX,
        TEST_FILE, VERSION,
    },
    record::{BoardCheck, FindingRecord, Reduction, TargetSetup},
};
use crate::program::{Observation, Program, elf, listing};

/// A run that went wrong.
#[derive(Clone, Debug)]
pub struct Finding {
    pub program: Program,
    /// The seed of the failing run's random delays.
    pub timing_seed: u32,
    /// How many times the SoC reran the program between its upload and the failing run. Those
    /// reruns affect the failing run's timing.
    pub earlier_runs: u32,
    /// The registers, logs and ending that the target reported for the failing run.
    pub observation: Observation,
    /// What went wrong in the run, with its explanation.
    pub diagnosis: Diagnosis,
    /// For a failure on a board: the result of rerunning it there.
    pub board_check: Option<BoardCheck>,
    /// For a reduced finding: how it was reduced, and the listing for `test.s`.
    pub reduction: Option<(Reduction, String)>,
}

impl Finding {
    /// Writes the finding as a new folder below `out`, and returns its path. The folder appears
    /// whole or not at all, and replaces nothing. An identical folder that exists already is
    /// reused.
    pub fn store(&self, setup: &TargetSetup, out: &Path) -> Result<PathBuf, StoreError> {
        self.store_with(setup, out, Vec::new())
    }

    /// Writes the finding as a new folder below `out`, and returns its path. The folder also gets
    /// `extra_files`, each a name and a text. It appears whole or not at all.
    pub fn store_with(
        &self,
        setup: &TargetSetup,
        out: &Path,
        extra_files: Vec<(&'static str, String)>,
    ) -> Result<PathBuf, StoreError> {
        self.write_folder(setup, out, extra_files)
            .map_err(|cause| StoreError::Write {
                path: out.to_owned(),
                cause,
            })
    }

    /// Writes the finding's files and `extra_files` into a hidden folder, and then renames that to
    /// a free name below `out`. Returns the final path.
    fn write_folder(
        &self,
        setup: &TargetSetup,
        out: &Path,
        extra_files: Vec<(&'static str, String)>,
    ) -> io::Result<PathBuf> {
        let Program { seed, index, .. } = self.program;
        let staging = tempfile::Builder::new()
            .prefix(&format!("{STAGING_PREFIX}{seed}-{index}-"))
            .tempdir_in(out)?;
        // Stage the finding in a subfolder, which gets the user's usual permissions, unlike the
        // private temporary folder.
        let (staged, mut files) = (staging.path().join("finding"), self.files(setup)?);
        files.extend(
            extra_files
                .into_iter()
                .map(|(name, text)| (name, text.into_bytes())),
        );
        fs::create_dir(&staged)?;
        for (name, contents) in files.iter().rev() {
            let mut file = File::create(staged.join(name))?;
            file.write_all(contents)?;
            file.sync_all()?;
        }
        File::open(&staged)?.sync_all()?;

        let reduced = self.reduction.as_ref().map_or("", |_| REDUCED_SUFFIX);
        let name = format!("{}-{seed}-{index}{reduced}", self.diagnosis.kind);
        let is_same = |folder: &Path| {
            let mut files = files.iter();
            files.all(|(name, contents)| {
                fs::read(folder.join(name)).is_ok_and(|own| own == *contents)
            })
        };
        let mut folder = out.join(&name);
        for copy in 2.. {
            match fs::rename(&staged, &folder) {
                Ok(()) => break,
                Err(_) if is_same(&folder) => break,
                Err(_) if folder.exists() => folder = out.join(format!("{name}-{copy}")),
                Err(error) => return Err(error),
            }
        }
        File::open(out)?.sync_all()?;
        tracing::info!("stored a finding in {}", folder.display());
        Ok(folder)
    }

    /// The name and contents of each file in the finding's folder.
    fn files(&self, setup: &TargetSetup) -> io::Result<Vec<(&'static str, Vec<u8>)>> {
        let record = FindingRecord {
            version: VERSION,
            hartfuzz: env!("CARGO_PKG_VERSION").to_owned(),
            kind: self.diagnosis.kind,
            summary: self.diagnosis.summary.clone(),
            timing_seed: self.timing_seed,
            earlier_runs: self.earlier_runs,
            board_check: self.board_check,
            reduction: self.reduction.as_ref().map(|(reduction, _)| *reduction),
            block_snapshots: self
                .observation
                .blocks
                .iter()
                .any(|blocks| !blocks.is_empty()),
            seen_by_soc: self.diagnosis.criterion == Criterion::ChangedResults,
            setup: setup.clone(),
        };
        let elf = elf::export(&self.program.image, &setup.soc, self.timing_seed)
            .map_err(io::Error::other)?;
        let mut files = vec![
            (RECORD_FILE, pretty_json(&record)?),
            (PROGRAM_FILE, serde_json::to_vec(&self.program)?),
            ("observation.json", pretty_json(&self.observation)?),
            (EXPLANATION_FILE, self.explanation(setup).into_bytes()),
            ("program.s", listing::whole(&self.program).into_bytes()),
            ("program.elf", elf),
        ];
        if let Some((_, test)) = &self.reduction {
            files.push((TEST_FILE, test.clone().into_bytes()));
        }
        if let Some(cycle) = &self.diagnosis.cycle {
            files.push((CYCLE_FILE, cycle.svg.clone().into_bytes()));
            files.extend(
                cycle
                    .litmus
                    .clone()
                    .map(|text| ("cycle.litmus", text.into_bytes())),
            );
        }
        Ok(files)
    }

    /// The text of `explanation.txt`: the diagnosis, and the run that it came from.
    fn explanation(&self, setup: &TargetSetup) -> String {
        let Self {
            program,
            diagnosis,
            timing_seed,
            ..
        } = self;
        let planted = setup.fault.as_ref().map_or_else(String::new, |fault| {
            format!("This was planted on purpose: {fault}.\n")
        });
        let board = self
            .board_check
            .map_or_else(String::new, |check| format!("{check}\n"));
        let rerun = match self.earlier_runs {
            0 => String::new(),
            runs => {
                format!("The target had run it {runs} times before, with other timing seeds.\n")
            }
        };
        let reduced = self
            .reduction
            .as_ref()
            .map_or_else(String::new, |(reduction, _)| {
                let measure = match reduction.runs {
                    0 => "was stopped before it ran under new timings".to_owned(),
                    runs => format!("failed in {} of {runs} new timings", reduction.reproduced),
                };
                format!(
                    "It is reduced from {} test instructions to the {} of test.s, and {measure}.\n",
                    reduction.instructions_before,
                    program.listed_instructions()
                )
            });
        format!(
            "{kind}: {summary}\n\n{details}\n\n\
             Program {index} of seed {seed}, timing seed {timing_seed}, on {soc} ({target}).\n\
             {reduced}{rerun}{board}{planted}\
             program.s lists it. `hartfuzz replay` with this folder runs it again.\n",
            kind = diagnosis.kind,
            summary = diagnosis.summary,
            details = diagnosis.details.trim_end(),
            index = program.index,
            seed = program.seed,
            soc = setup.soc.name,
            target = setup.target,
        )
    }
}

fn pretty_json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut text = serde_json::to_vec_pretty(value)?;
    text.push(b'\n');
    Ok(text)
}

/// Removes the half-written finding folders that a crash left in `out`. Only those of programs with
/// this `seed`, and with an index that `is_own` accepts, are removed.
pub fn remove_partial_folders(out: &Path, seed: u64, is_own: impl Fn(u64) -> bool) {
    let prefix = format!("{STAGING_PREFIX}{seed}-");
    for entry in fs::read_dir(out).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let rest = name
            .strip_prefix(&prefix)
            .and_then(|rest| rest.split_once('-'));
        if rest.is_some_and(|(index, _)| index.parse().is_ok_and(&is_own)) {
            // A leftover folder is hidden and harmless, so a failure to remove it is ignored.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
