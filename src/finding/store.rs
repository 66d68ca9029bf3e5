//! A finding as a folder. docs/findings.md describes its files.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Finding, Record, Setup, Stored};
use crate::program::{Program, elf, listing};

const VERSION: u32 = 1;
const RECORD_FILE: &str = "finding.json";
const PROGRAM_FILE: &str = "program.json";
/// A program that fills the largest arena takes about 20 MiB.
const MAX_FILE_BYTES: u64 = 128 << 20;
/// How far below a given folder findings are looked for.
const MAX_DEPTH: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write a finding to {}: {cause}", folder.display())]
    Write { folder: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "{} has format version {found}, and this hartfuzz reads up to {VERSION}: install a newer one",
        path.display()
    )]
    TooNew { path: PathBuf, found: u32 },
    #[error("{} holds no finding: no {RECORD_FILE} in it or below it", .0.display())]
    NoFinding(PathBuf),
}

impl Finding {
    /// Writes a new folder below `out`. It appears whole or not at all, and replaces nothing.
    pub fn store(&self, setup: &Setup, out: &Path) -> Result<PathBuf, StoreError> {
        self.write_folder(setup, out)
            .map_err(|cause| StoreError::Write {
                folder: out.to_owned(),
                cause,
            })
    }

    fn write_folder(&self, setup: &Setup, out: &Path) -> io::Result<PathBuf> {
        let staging = tempfile::Builder::new()
            .prefix(".partial-")
            .tempdir_in(out)?;
        // A folder inside the private temporary one gets the user's usual permissions.
        let draft = staging.path().join("finding");
        fs::create_dir(&draft)?;
        for (name, contents) in self.files(setup)? {
            let mut file = File::create(draft.join(name))?;
            file.write_all(&contents)?;
            file.sync_all()?;
        }

        let Program { seed, index, .. } = self.program;
        let reduced = self.reduction.as_ref().map_or("", |_| "-reduced");
        let name = format!("{}-{seed}-{index}{reduced}", self.diagnosis.kind);
        let mut folder = out.join(&name);
        for copy in 2.. {
            match fs::rename(&draft, &folder) {
                Ok(()) => break,
                Err(_) if folder.exists() => folder = out.join(format!("{name}-{copy}")),
                Err(error) => return Err(error),
            }
        }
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
            ("explanation.txt", self.explanation(setup).into_bytes()),
            ("program.s", listing::whole(&self.program).into_bytes()),
            ("program.elf", elf),
        ];
        if let Some((_, test)) = &self.reduction {
            files.push(("test.s", test.clone().into_bytes()));
        }
        if let Some(cycle) = &self.diagnosis.cycle {
            files.push(("cycle.svg", cycle.svg.clone().into_bytes()));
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
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let path = folder.join(RECORD_FILE);
        let Versioned { version: found } = read_json(&path)?;
        if found > VERSION {
            return Err(StoreError::TooNew { path, found });
        }
        let record: Record = read_json(&path)?;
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

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, StoreError> {
    let damaged = |cause| StoreError::Damaged {
        path: path.to_owned(),
        cause,
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| StoreError::Read {
            path: path.to_owned(),
            cause,
        })?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(damaged(format!(
            "it is larger than {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(text).map_err(|error| damaged(error.to_string()))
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
