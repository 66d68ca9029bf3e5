//! Reading and writing what is stored.

use std::{
    fs::{File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};

/// A program that fills the largest arena takes about 20 MiB.
const MAX_FILE_BYTES: u64 = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write to {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: String },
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

#[derive(Clone, Copy)]
pub enum Replace {
    Always,
    Never,
}

/// The file appears whole or not at all, also after a power cut.
pub fn write_whole(path: &Path, bytes: &[u8], replace: Replace) -> io::Result<()> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new()
        .prefix(".partial-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    match replace {
        Replace::Always => draft.persist(path)?,
        Replace::Never => draft.persist_noclobber(path)?,
    };
    File::open(folder)?.sync_all()
}

/// Without a byte-order mark.
pub fn read(path: &Path) -> Result<Vec<u8>, StoreError> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    let unreadable = |cause| StoreError::Read {
        path: path.to_owned(),
        cause,
    };
    let metadata = path.metadata().map_err(unreadable)?;
    // A pipe would block, and a device has no end.
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        let cause = format!("it is no plain file of up to {} MiB", MAX_FILE_BYTES >> 20);
        return Err(StoreError::Damaged {
            path: path.to_owned(),
            cause,
        });
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if bytes.starts_with(BOM) {
        bytes.drain(..BOM.len());
    }
    Ok(bytes)
}

fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T, StoreError> {
    serde_json::from_slice(bytes).map_err(|error| StoreError::Damaged {
        path: path.to_owned(),
        cause: error.to_string(),
    })
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, StoreError> {
    parse(path, &read(path)?)
}

/// Refuses a file whose `version` is above the `known` one, whatever else it holds.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, known: u32) -> Result<T, StoreError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let bytes = read(path)?;
    match parse::<Versioned>(path, &bytes)?.version {
        found if found > known => Err(StoreError::TooNew {
            path: path.to_owned(),
            found,
            known,
        }),
        _ => parse(path, &bytes),
    }
}
