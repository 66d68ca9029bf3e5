//! The error for a run that cannot be judged.

/// The target said that the run finished, but did not deliver all the data needed to judge it.
#[derive(Debug, thiserror::Error)]
pub enum Incomplete {
    #[error("{PREFIX} all the logs")]
    Logs,
    #[error("{PREFIX} the log of section {section}")]
    SectionLog { section: usize },
    #[error("{PREFIX} the registers of hart {hart}")]
    Registers { hart: usize },
    #[error("{PREFIX} the memory at {address:#x}")]
    Memory { address: u64 },
    #[error("{PREFIX} the results of {test}")]
    LitmusResults { test: String },
}

/// The words with which every message of `Incomplete` starts.
const PREFIX: &str = "the run finished, but the target did not deliver";
