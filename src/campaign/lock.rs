//! Keeps a second writer out of a campaign's folder.
//!
//! An unsharded campaign locks the folder exclusively. Shards share that lock, and each has one of
//! its own. The system releases a lock when its process ends in any way, so none is ever stale.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

use super::{error::CampaignError, shard::Shard};
use crate::finding::StoreError;

/// Holds the locks until it is dropped. Their files stay: removing one could let two writers in.
pub struct FolderLock {
    /// The open lock files. Closing them releases the locks.
    _files: Vec<File>,
}

/// A way to lock a file without waiting: exclusive or shared.
type TryLock = fn(&File) -> Result<(), TryLockError>;

impl FolderLock {
    /// Locks an output folder for one shard. Other shards may use it too, but an unsharded campaign
    /// needs it alone.
    pub fn take(folder: &Path, shard: Shard) -> Result<Self, CampaignError> {
        let lock = |name: &str, try_lock| lock_file(folder, name, try_lock);
        let files = match shard {
            Shard::WHOLE => vec![lock(".lock", File::try_lock)?],
            Shard { number, count } => vec![
                lock(".lock", File::try_lock_shared)?,
                lock(&format!(".lock-{number}-of-{count}"), File::try_lock)?,
            ],
        };
        Ok(Self { _files: files })
    }
}

fn lock_file(folder: &Path, name: &str, try_lock: TryLock) -> Result<File, CampaignError> {
    let path = folder.join(name);
    // NFS needs a readable file for a shared lock, and a writable one for an exclusive lock.
    let opened = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path);
    let file = opened.map_err(|cause| StoreError::Write { path, cause })?;
    match try_lock(&file) {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Err(CampaignError::InUse(folder.to_owned())),
        // Go on without the lock, because some file systems of clusters have no locks.
        Err(TryLockError::Error(cause)) => tracing::info!("cannot lock {name}: {cause}"),
    }
    Ok(file)
}
