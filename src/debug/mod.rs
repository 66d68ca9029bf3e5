//! Reads the state of harts, through whichever debug bus they have.

mod dump;
mod module;
mod probe;
#[cfg(test)]
mod tests;
mod vexriscv;

pub use dump::Dump;

use crate::{
    isa::AsmError,
    link::{Bus, LinkError},
    program::Snapshot,
    soc::DebugKind,
};
use probe::Probe;
use vexriscv::DebugPlugins;

/// Patience is counted in reads, not seconds, so that a simulator's load cannot change a result.
/// On Rocket a read takes some 20 cycles, and the longest command some 3,000.
const POLLS: usize = 400;
/// A board's clock runs on between two requests, for some hundred cycles at least.
const POLLS_ON_A_BOARD: usize = 48;
const READS_A_POLL: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum DebugError {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("the debug module or the hart does not answer")]
    Unresponsive,
    #[error("the debug module refused a command with cmderr {0}")]
    Refused(u32),
}

/// Tells a CPU that fails, which is an observation, from a link that fails, which is an error.
pub fn unless_wedged<T>(result: Result<T, DebugError>) -> Result<Option<T>, LinkError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(DebugError::Link(error)) => Err(error),
        Err(DebugError::Unresponsive | DebugError::Refused(_)) => Ok(None),
    }
}

/// Reads a register until it is `done`.
async fn poll(
    bus: &mut impl Bus,
    address: u32,
    done: impl Fn(u32) -> bool + Send,
) -> Result<u32, DebugError> {
    let polls = if bus.runs_freely() {
        POLLS_ON_A_BOARD
    } else {
        POLLS
    };
    for _ in 0..polls {
        let values = bus.read(&[address; READS_A_POLL]).await?;
        if let Some(&value) = values.iter().find(|&&value| done(value)) {
            return Ok(value);
        }
    }
    Err(DebugError::Unresponsive)
}

/// The harts of a SoC, for one run.
pub enum Debugger {
    Riscv(Probe),
    VexRiscv(DebugPlugins),
    None(Dump),
}

impl Debugger {
    /// `window` is the bus address of the debug bus, and `code` the harts' address of [`Self::code`].
    pub fn new(
        kind: DebugKind,
        window: u32,
        harts: usize,
        dump: Dump,
        code: u64,
    ) -> Result<Self, AsmError> {
        Ok(match kind {
            DebugKind::Riscv => Self::Riscv(Probe::new(window, harts, dump, code)?),
            DebugKind::VexRiscv => Self::VexRiscv(DebugPlugins::new(window, harts, dump)?),
            DebugKind::None => Self::None(dump),
        })
    }

    /// What must be in the harts' memory.
    pub fn code(&self) -> &[u8] {
        match self {
            Self::Riscv(probe) => &probe.code,
            Self::VexRiscv(_) | Self::None(_) => &[],
        }
    }

    /// Asks every hart to halt, and does not wait. Harts in reset halt as they leave it.
    pub async fn request_halt(&self, bus: &mut impl Bus) -> Result<(), DebugError> {
        match self {
            Self::Riscv(probe) => probe.request_halt(bus).await,
            Self::VexRiscv(plugins) => Ok(plugins.request_halt(bus).await?),
            Self::None(_) => Ok(()),
        }
    }

    /// The harts that are halted now.
    pub async fn halted(&self, bus: &mut impl Bus) -> Result<Vec<usize>, LinkError> {
        match self {
            Self::Riscv(probe) => probe.halted(bus).await,
            Self::VexRiscv(plugins) => plugins.halted(bus).await,
            Self::None(_) => Ok(Vec::new()),
        }
    }

    /// Halts `hart` for good and gives its whole state.
    pub async fn snapshot(&self, bus: &mut impl Bus, hart: usize) -> Result<Snapshot, DebugError> {
        match self {
            Self::Riscv(probe) => probe.snapshot(bus, hart).await,
            Self::VexRiscv(plugins) => plugins.snapshot(bus, hart).await,
            Self::None(dump) => dump.left_by(bus, hart).await,
        }
    }

    /// Gives the pc and registers of a halted hart, and lets it run on, unchanged, up to `next`.
    /// `None` if it had halted short of its checkpoint, and so runs on to that one.
    pub async fn pass_checkpoint(
        &mut self,
        bus: &mut impl Bus,
        hart: usize,
        next: Option<u64>,
    ) -> Result<Option<Snapshot>, DebugError> {
        match self {
            Self::Riscv(probe) => probe.pass_checkpoint(bus, hart, next).await.map(Some),
            Self::VexRiscv(plugins) => plugins.pass_checkpoint(bus, hart, next).await,
            Self::None(_) => Err(DebugError::Unresponsive),
        }
    }
}
