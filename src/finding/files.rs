//! Atomic writes and versioned reads, for the files of findings and campaigns.

use std::{
    error::Error,
    fs::{File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};

use super::layout::STAGING_PREFIX;
use crate::input::{self, InputError};

/// The size limit for reading a stored file. The largest programs take about 20 MiB.
const MAX_FILE_BYTES: u64 = 128 << 20;

/// Why a stored finding or campaign cannot be written or read.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write to {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {cause}", path.display())]
    Damaged {
        path: PathBuf,
        cause: Box<dyn Error + Send + Sync>,
    },
    #[error("{} is damaged: it is no plain file of up to {} MiB", .0.display(), MAX_FILE_BYTES >> 20)]
    NotPlainFile(PathBuf),
    #[error(
        "{} has format version {found}, and this hartfuzz reads up to {known}: install a newer one",
        path.display()
    )]
    TooNew {
        path: PathBuf,
        found: u32,
        known: u32,
    },
    #[error("{} holds no finding: no finding.json in it or below it", .0.display())]
    NoFinding(PathBuf),
}

/// Whether a write may replace a file that exists.
#[derive(Clone, Copy)]
pub enum Replace {
    /// Overwrite an existing file.
    Always,
    /// Fail if the file exists.
    Never,
}

/// Writes a file so that it appears whole or not at all, even after a power cut.
pub fn write_atomically(path: &Path, bytes: &[u8], replace: Replace) -> io::Result<()> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    let mut staged = tempfile::Builder::new()
        .prefix(STAGING_PREFIX)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    staged.write_all(bytes)?;
    staged.as_file().sync_all()?;
    match replace {
        Replace::Always => staged.persist(path)?,
        Replace::Never => staged.persist_noclobber(path)?,
    };
    File::open(folder)?.sync_all()
}

/// Reads a plain file of up to `MAX_FILE_BYTES` as text.
pub(super) fn read_text(path: &Path) -> Result<String, StoreError> {
    let unreadable = |cause| StoreError::Read {
        path: path.to_owned(),
        cause,
    };
    let not_a_plain_file = || StoreError::NotPlainFile(path.to_owned());
    // Refuse anything but a plain file, because opening a named pipe would block.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(not_a_plain_file());
    }
    input::read_file(path, MAX_FILE_BYTES).map_err(|error| match error {
        InputError::Io(cause) => unreadable(cause),
        InputError::TooLarge { .. } => not_a_plain_file(),
    })
}

/// Parses `text` as JSON. `path` only names the file in an error.
fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|error| StoreError::Damaged {
        path: path.to_owned(),
        cause: error.into(),
    })
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, StoreError> {
    parse(path, &read_text(path)?)
}

/// Reads a JSON file. A file whose `version` field is above `known`, the newest supported format,
/// is refused before the rest is parsed.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, known: u32) -> Result<T, StoreError> {
    /// The `version` field alone, which every format version of a stored file has.
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let text = read_text(path)?;
    match parse::<Versioned>(path, &text)?.version {
        found if found > known => Err(StoreError::TooNew {
            path: path.to_owned(),
            found,
            known,
        }),
        _ => parse(path, &text),
    }
}
