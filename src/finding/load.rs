//! Finds and reads stored findings.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    files::{StoreError, read_json, read_versioned},
    layout::{PROGRAM_FILE, RECORD_FILE, VERSION},
    record::FindingRecord,
};
use crate::program::Program;

/// How many levels of folders below a given one are searched for findings.
const MAX_DEPTH: usize = 4;

/// The part of a stored finding that is needed to run it again.
#[derive(Clone, Debug)]
pub struct StoredFinding {
    /// The contents of `finding.json`.
    pub record: FindingRecord,
    pub program: Program,
}

impl StoredFinding {
    pub fn load(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(RECORD_FILE);
        let record: FindingRecord = read_versioned(&path, VERSION)?;
        if let Err(error) = record.setup.soc.validate() {
            return Err(StoreError::Damaged {
                path,
                cause: error.into(),
            });
        }

        let path = folder.join(PROGRAM_FILE);
        let program: Program = read_json(&path)?;
        match program.validate(&record.setup.soc) {
            Ok(()) => Ok(Self { record, program }),
            Err(error) => Err(StoreError::Damaged {
                path,
                cause: error.into(),
            }),
        }
    }
}

/// The finding folders that `path` refers to, sorted by name: `path` itself, those below it, or the
/// one that contains the file `path`. A folder that is damaged or cannot be listed is included, so
/// that loading it reports the error.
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

/// Adds `folder` to `found` if it is a finding, or else the findings up to `depth` levels below it.
fn collect_folders(
    folder: &Path,
    depth: usize,
    found: &mut Vec<PathBuf>,
) -> Result<(), StoreError> {
    if [RECORD_FILE, PROGRAM_FILE]
        .iter()
        .any(|name| folder.join(name).exists())
    {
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
        let is_searched = depth > 0 && !hidden && entry.path().is_dir();
        if is_searched && collect_folders(&entry.path(), depth - 1, found).is_err() {
            found.push(entry.path());
        }
    }
    Ok(())
}
