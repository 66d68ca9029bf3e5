//! What can go wrong with a LiteX SoC.

use std::{io, ops::Range, path::PathBuf, process::ExitStatus};

use crate::{
    backend::error::{BackendError, WrongBitstream},
    isa::AsmError,
    link::LinkError,
};

/// Why a LiteX SoC, simulated or on a board, could not run a job.
#[derive(Debug, thiserror::Error)]
pub enum LitexError {
    #[error("cannot start the simulator {path}: {cause}. Delete it to have it built again")]
    Start { path: PathBuf, cause: io::Error },
    /// The simulator's process ended unexpectedly.
    #[error(
        "the simulator died ({status}){output}\nIf nothing killed it, look for the cause in the \
         RTL, or delete {path} to have it built again"
    )]
    Died {
        path: PathBuf,
        status: ExitStatus,
        /// The last lines on the simulator's stderr, each after a line break.
        output: String,
    },
    /// The files for the simulator's assertions, coverage or waveform could not be used.
    #[error("cannot use {path} for what the simulator has seen: {cause}")]
    InstrumentFiles { path: PathBuf, cause: io::Error },
    #[error("the link failed: {0}")]
    Link(LinkError),
    #[error(transparent)]
    WrongBitstream(WrongBitstream),
    /// The gateware gave an answer that contradicts its other answers.
    #[error("the gateware contradicts itself: {0}")]
    Inconsistent(Inconsistency),
    /// A generated program does not fit the SoC.
    #[error("the program does not fit this SoC: {0}")]
    DoesNotFit(FitError),
    /// The user's ELF does not fit the SoC.
    #[error("it does not fit this SoC, which keeps the end of RAM for itself: {0}")]
    FileDoesNotFit(FitError),
    /// The CPU cannot be halted at each block of the program to read its registers.
    #[error("{}", BackendError::NoBlockSnapshots)]
    NoBlockSnapshots,
}

/// An answer that working gateware on a working link cannot give.
#[derive(Debug, thiserror::Error)]
pub enum Inconsistency {
    /// More log words are queued than the ring buffer holds.
    #[error("its log buffer overflowed")]
    LogOverflow,
    /// The log stream cannot be decoded into whole logs.
    #[error("it sent a broken log")]
    BrokenLog,
    /// The status names a hart that the SoC does not have.
    #[error("it blames a hart that it lacks")]
    UnknownHart,
}

/// Why a SoC cannot run a job.
#[derive(Debug, thiserror::Error)]
pub enum FitError {
    #[error("it asks for {asked} CSRs, and a snapshot holds {limit}")]
    TooManyCsrs { asked: usize, limit: usize },
    /// The boot or exit code does not assemble for this SoC.
    #[error("its firmware fails at {0}")]
    Firmware(AsmError),
    #[error("{range:#x?} is not an aligned part of the RAM at {ram:#x?}")]
    OutsideRam { range: Range<u64>, ram: Range<u64> },
    /// The program's logs, or the script that reruns it on chip, exceed the gateware's limits.
    #[error("it is too long for reruns: lower weights.length, or use --runs 1")]
    TooLongForReruns,
    /// An ELF has so many separate ranges of zeros that the script to clear them does not fit.
    #[error("its data lies in too many separate parts")]
    TooScattered,
    /// Block snapshots were asked for, and the SoC has no debug bus.
    #[error("block snapshots need a debug bus")]
    NoDebugBus,
}

impl From<LinkError> for LitexError {
    fn from(error: LinkError) -> Self {
        Self::Link(error)
    }
}

impl From<Inconsistency> for LitexError {
    fn from(error: Inconsistency) -> Self {
        Self::Inconsistent(error)
    }
}

impl From<LitexError> for BackendError {
    fn from(error: LitexError) -> Self {
        match error {
            LitexError::NoBlockSnapshots => Self::NoBlockSnapshots,
            error @ LitexError::FileDoesNotFit(_) => Self::input(error),
            error => Self::failed(error),
        }
    }
}
