//! Why a campaign cannot start or go on.

use std::path::PathBuf;

use crate::{backend::BackendError, finding::StoreError, runner::RunError};

#[derive(Debug, thiserror::Error)]
pub enum CampaignError {
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A worker's thread failed, which is a bug in hartfuzz.
    #[error("a worker failed, which is a bug in hartfuzz")]
    Worker(#[from] tokio::task::JoinError),
    /// Another `hartfuzz fuzz` holds the lock on this output folder.
    #[error("another `hartfuzz fuzz` is writing to {}: wait for it to end, or give another --out", .0.display())]
    InUse(PathBuf),
    /// The campaign that is to be resumed cannot be read.
    #[error(transparent)]
    Load(StoreError),
    /// The generator cannot work with the profile.
    #[error(transparent)]
    Profile(Box<dyn std::error::Error + Send + Sync>),
    #[error("that campaign ran on `{target}`; pass --target again")]
    NeedsTarget { target: String },
    /// `--target` was given several times, and not for different boards.
    #[error("--target may be repeated only for different boards; --jobs runs several simulators")]
    RepeatedTarget,
    /// `--snapshots block` was asked of a target that has no debug bus.
    #[error("--snapshots block needs a debug bus, and an exec: target has none")]
    NoBlockSnapshots,
    #[error("{what} differs from that of {}; leave out --resume to start a new campaign", file.display())]
    Changed { what: &'static str, file: PathBuf },
}

impl CampaignError {
    /// Whether the user's options or files are at fault, rather than the core or the host.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Run(error) => error.is_bad_input(),
            Self::Store(_) | Self::Worker(_) => false,
            Self::InUse(_)
            | Self::Load(_)
            | Self::Profile(_)
            | Self::NeedsTarget { .. }
            | Self::RepeatedTarget
            | Self::NoBlockSnapshots
            | Self::Changed { .. } => true,
        }
    }
}

impl From<BackendError> for CampaignError {
    fn from(error: BackendError) -> Self {
        Self::Run(error.into())
    }
}
