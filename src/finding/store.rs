//! A finding as a folder. docs/findings.md describes its files.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{
    Finding, Record, Setup, StoreError, Stored,
    evidence::{CYCLE_FILE, EXPLANATION_FILE, REDUCED_SUFFIX, TEST_FILE},
    files::{read_json, read_versioned},
};
use crate::program::{Program, elf, listing};

const VERSION: u32 = 1;
const STAGING_PREFIX: &str = ".partial-";
const RECORD_FILE: &str = "finding.json";
const PROGRAM_FILE: &str = "program.json";
/// How far below a given folder findings are looked for.
const MAX_DEPTH: usize = 4;

impl Finding {
    /// Writes a new folder below `out`. It appears whole or not at all, and replaces nothing. If the
    /// same finding is there already, that is the answer.
    pub fn store(&self, setup: &Setup, out: &Path) -> Result<PathBuf, StoreError> {
        self.write_folder(setup, out)
            .map_err(|cause| StoreError::Write {
                path: out.to_owned(),
                cause,
            })
    }

    fn write_folder(&self, setup: &Setup, out: &Path) -> io::Result<PathBuf> {
        let Program { seed, index, .. } = self.program;
        let staging = tempfile::Builder::new()
            .prefix(&format!("{STAGING_PREFIX}{seed}-{index}-"))
            .tempdir_in(out)?;
        // A folder inside the private temporary one gets the user's usual permissions.
        let (draft, files) = (staging.path().join("finding"), self.files(setup)?);
        fs::create_dir(&draft)?;
        for (name, contents) in files.iter().rev() {
            let mut file = File::create(draft.join(name))?;
            file.write_all(contents)?;
            file.sync_all()?;
        }
        File::open(&draft)?.sync_all()?;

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
            match fs::rename(&draft, &folder) {
                Ok(()) => break,
                Err(_) if is_same(&folder) => break,
                Err(_) if folder.exists() => folder = out.join(format!("{name}-{copy}")),
                Err(error) => return Err(error),
            }
        }
        File::open(out)?.sync_all()?;
        Ok(folder)
    }

    fn files(&self, setup: &Setup) -> io::Result<Vec<(&'static str, Vec<u8>)>> {
        let record = Record {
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

    fn explanation(&self, setup: &Setup) -> String {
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
            runs => format!("The SoC had run it {runs} times before, with other timing seeds.\n"),
        };
        let reduced = self.reduction.as_ref().map_or_else(String::new, |(reduction, _)| {
            format!(
                "It is reduced from {} test instructions to the {} of test.s, and failed in {} of {} new timings.\n",
                reduction.instructions_before, program.listed_instructions(), reduction.reproduced, reduction.runs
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

impl Stored {
    pub fn load(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(RECORD_FILE);
        let record: Record = read_versioned(&path, VERSION)?;
        if let Err(error) = record.setup.soc.validate() {
            return Err(StoreError::Damaged {
                path,
                cause: error.to_string(),
            });
        }

        let path = folder.join(PROGRAM_FILE);
        let program: Program = read_json(&path)?;
        match program.validate(&record.setup.soc) {
            Ok(()) => Ok(Self { record, program }),
            Err(cause) => Err(StoreError::Damaged { path, cause }),
        }
    }
}

/// The findings that `path` stands for, in order of name: itself, those below it, or the one that
/// it is a file of.
pub fn find_folders(path: &Path) -> Result<Vec<PathBuf>, StoreError> {
    let mut found = Vec::new();
    if !path.is_file() {
        collect_folders(path, MAX_DEPTH, &mut found)?;
    } else if path.with_file_name(RECORD_FILE).is_file() {
        found.push(path.with_file_name("."));
    }
    if found.is_empty() {
        return Err(StoreError::NoFinding(path.to_owned()));
    }
    found.sort();
    Ok(found)
}

fn collect_folders(
    folder: &Path,
    depth: usize,
    found: &mut Vec<PathBuf>,
) -> Result<(), StoreError> {
    if folder.join(RECORD_FILE).is_file() {
        found.push(folder.to_owned());
        return Ok(());
    }
    let unreadable = |cause| StoreError::Read {
        path: folder.to_owned(),
        cause,
    };
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if depth > 0 && !hidden && entry.path().is_dir() {
            collect_folders(&entry.path(), depth - 1, found)?;
        }
    }
    Ok(())
}

/// Removes what a crash has left of the findings of those programs of `seed` for which `is_own` holds.
pub fn remove_drafts(out: &Path, seed: u64, is_own: impl Fn(u64) -> bool) {
    let prefix = format!("{STAGING_PREFIX}{seed}-");
    for entry in fs::read_dir(out).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let rest = name
            .strip_prefix(&prefix)
            .and_then(|rest| rest.split_once('-'));
        if rest.is_some_and(|(index, _)| index.parse().is_ok_and(&is_own)) {
            // They are hidden, and harm nothing if they stay.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
