//! Why a benchmark cannot run.

use std::{io, path::PathBuf};

use crate::{
    backend::BackendError,
    campaign::CampaignError,
    runner::{RunError, litmus::SuiteError},
};

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Campaign(#[from] CampaignError),
    #[error(transparent)]
    Litmus(#[from] SuiteError),
    /// The generator cannot work with the profile.
    #[error(transparent)]
    Profile(Box<dyn std::error::Error + Send + Sync>),
    #[error("there is no fault to plant in {soc} on {target}")]
    NoFaults { soc: String, target: String },
    #[error("there is no mutant {number}: they count from 1 to {count}")]
    NoSuchMutant { number: u32, count: usize },
    #[error(
        "the core fails with no mutant, so a finding would prove nothing: {summary}\n\
         `hartfuzz fuzz` with the same --soc, --rtl and --seed shows it"
    )]
    FailsUnmutated { summary: String },
    #[error("cannot write to the folder {}: {cause}", path.display())]
    OutputFolder { path: PathBuf, cause: io::Error },
    /// The system gave no temporary folder or no async runtime.
    #[error(transparent)]
    System(io::Error),
    /// A thread of the benchmark failed, which is a bug in hartfuzz.
    #[error("a worker failed, which is a bug in hartfuzz")]
    Worker,
}

impl BenchError {
    /// Whether the user's options or files are at fault, rather than the core or the host.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Backend(error) => error.is_bad_input(),
            Self::Run(error) => error.is_bad_input(),
            Self::Campaign(error) => error.is_bad_input(),
            Self::Litmus(error) => error.is_bad_input(),
            Self::Profile(_)
            | Self::NoFaults { .. }
            | Self::NoSuchMutant { .. }
            | Self::OutputFolder { .. } => true,
            Self::FailsUnmutated { .. } | Self::System(_) | Self::Worker => false,
        }
    }
}
