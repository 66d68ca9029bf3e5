//! Why a core could not be probed. A bug that the probe finds is an erratum, not an error.

use crate::{
    backend::BackendError, emit::ram_map::RamTooSmall, isa::AsmError, profile::ProfileError,
    runner::RunError,
};

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Profile(#[from] ProfileError),
    /// The profile's TOML cannot be parsed for editing.
    #[error("the profile cannot be edited: {0}")]
    Document(#[from] toml_edit::TomlError),
    #[error(transparent)]
    RamTooSmall(#[from] RamTooSmall),
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(
        "the core's harts ({harts}) do not all run a few instructions and report back, as RV64 or \
         as RV32. Check harts and [memory]; `hartfuzz doctor` tries each hook"
    )]
    DoesNotBoot { harts: usize },
    #[error(
        "a hart never sees another's store to {address:#x}. Caches that are not coherent need \
         memory.uncached_base, a second address of RAM that no cache holds"
    )]
    NothingShared { address: u64 },
    /// An experiment's code cannot be assembled for this memory map.
    #[error("an experiment cannot be assembled for this memory map: {0}")]
    Assembly(#[from] AsmError),
}

impl ProbeError {
    /// Whether the user's profile or options are at fault, rather than the core or the host.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Backend(error) => error.is_bad_input(),
            Self::Run(error) => error.is_bad_input(),
            Self::DoesNotBoot { .. } => false,
            _ => true,
        }
    }
}

pub type Result<T = (), E = ProbeError> = std::result::Result<T, E>;
