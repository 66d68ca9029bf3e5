//! The folder that holds Python environments and built SoCs, each under a digest of its inputs.

use std::{
    env,
    fs::{self, File, TryLockError},
    io,
    path::{self, Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::error::SocError;

/// The file that is written last into a folder of the cache.
const COMPLETE_MARKER: &str = "complete";

/// A cache key: the SHA-256 digest of a sequence of byte strings.
#[derive(Clone, Default)]
pub(super) struct Key(Sha256);

impl Key {
    /// Adds `part` to the digest.
    pub fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.update((part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part);
    }

    /// Adds `part` to the digest, for use in a chain of calls.
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Key {
        self.add(part);
        self
    }

    /// The digest as hexadecimal text.
    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

/// The folder in which built simulators and Python environments are kept.
pub struct Cache {
    pub root: PathBuf,
}

impl Cache {
    /// The cache at `$HARTFUZZ_CACHE`, or else `$XDG_CACHE_HOME/hartfuzz` or `~/.cache/hartfuzz`.
    pub fn locate() -> Result<Cache, SocError> {
        let variable = |name| {
            env::var_os(name)
                .filter(|v| !v.is_empty())
                .map(PathBuf::from)
        };
        let root = variable("HARTFUZZ_CACHE")
            .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("hartfuzz")))
            .or_else(|| Some(env::home_dir()?.join(".cache/hartfuzz")))
            .ok_or_else(|| SocError::cache(Path::new("~"))(io::ErrorKind::NotFound.into()))?;
        let root = path::absolute(&root).map_err(SocError::cache(&root))?;
        Ok(Cache { root })
    }

    /// Creates the cache if it is missing, and checks that a file can be written there.
    pub fn check_writable(&self) -> Result<(), SocError> {
        fs::create_dir_all(&self.root)
            .and_then(|()| tempfile::tempfile_in(&self.root).map(drop))
            .map_err(SocError::cache(&self.root))
    }

    /// The folder for `key`, within the cache's subfolder `kind`.
    pub(super) fn entry(&self, kind: &str, key: Key) -> PathBuf {
        self.root.join(kind).join(&key.finish()[..32])
    }

    /// The folder that holds the executables of all builds.
    pub(super) fn simulators(&self) -> PathBuf {
        self.root.join("simulators")
    }
}

/// Locks `entry` against other processes, until the returned file is closed or this process dies.
pub(super) fn lock(entry: &Path, progress: &mut dyn FnMut(&str)) -> Result<File, SocError> {
    let path = entry.with_extension("lock");
    let mut take = || {
        fs::create_dir_all(path.parent().unwrap_or(entry))?;
        let file = File::create(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {
                progress("waiting for another process that builds the same");
                file.lock()?;
            }
        }
        Ok(file)
    };
    take().map_err(SocError::cache(&path))
}

/// Calls `make` to fill the folder `entry`, unless an earlier call completed it.
pub(super) fn fill_once(
    entry: &Path,
    progress: &mut dyn FnMut(&str),
    make: impl FnOnce(&mut dyn FnMut(&str)) -> Result<(), SocError>,
) -> Result<(), SocError> {
    let _lock = lock(entry, progress)?;
    if is_complete(entry) {
        return Ok(());
    }
    if entry.exists() {
        fs::remove_dir_all(entry).map_err(SocError::cache(entry))?;
    }
    fs::create_dir_all(entry).map_err(SocError::cache(entry))?;
    tracing::info!("filling the cache entry {}", entry.display());
    make(progress)?;
    let marker = entry.join(COMPLETE_MARKER);
    fs::write(&marker, "").map_err(SocError::cache(&marker))
}

/// Whether [`fill_once`] has finished filling the folder `entry`.
pub(super) fn is_complete(entry: &Path) -> bool {
    entry.join(COMPLETE_MARKER).exists()
}
