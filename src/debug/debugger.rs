//! One interface over the kinds of debug hardware.

use super::{dump::DumpArea, error::DebugError, riscv::RiscvDebugger, vexriscv::VexRiscvDebugger};
use crate::{
    isa::AsmError,
    link::{Bus, LinkError},
    program::Snapshot,
    soc::DebugKind,
};

/// Debug access to the harts of a SoC, for one run.
pub enum Debugger {
    Riscv(RiscvDebugger),
    VexRiscv(VexRiscvDebugger),
    /// No debug hardware: each hart dumps its own state as it exits.
    None(DumpArea),
}

impl Debugger {
    /// `window` is the bus address of the debug bus, and `code` the harts' address of [`Self::code`].
    pub fn new(
        kind: DebugKind,
        window: u32,
        harts: usize,
        dump: DumpArea,
        code: u64,
    ) -> Result<Self, AsmError> {
        Ok(match kind {
            DebugKind::Riscv => Self::Riscv(RiscvDebugger::new(window, harts, dump, code)?),
            DebugKind::VexRiscv => Self::VexRiscv(VexRiscvDebugger::new(window, harts, dump)?),
            DebugKind::None => Self::None(dump),
        })
    }

    /// The helper code that the caller must load into the harts' memory.
    pub fn code(&self) -> &[u8] {
        match self {
            Self::Riscv(riscv) => &riscv.code,
            Self::VexRiscv(_) | Self::None(_) => &[],
        }
    }

    /// Asks every hart to halt, and does not wait. Harts in reset halt as they leave it.
    pub async fn request_halt(&self, bus: &mut impl Bus) -> Result<(), DebugError> {
        match self {
            Self::Riscv(riscv) => riscv.request_halt(bus).await,
            Self::VexRiscv(plugins) => Ok(plugins.request_halt(bus).await?),
            Self::None(_) => Ok(()),
        }
    }

    /// The harts that are halted now.
    pub async fn halted(&self, bus: &mut impl Bus) -> Result<Vec<usize>, LinkError> {
        match self {
            Self::Riscv(riscv) => riscv.halted(bus).await,
            Self::VexRiscv(plugins) => plugins.halted(bus).await,
            Self::None(_) => Ok(Vec::new()),
        }
    }

    /// Halts `hart` for good and gives its whole state.
    pub async fn snapshot(&self, bus: &mut impl Bus, hart: usize) -> Result<Snapshot, DebugError> {
        match self {
            Self::Riscv(riscv) => riscv.snapshot(bus, hart).await,
            Self::VexRiscv(plugins) => plugins.snapshot(bus, hart).await,
            Self::None(dump) => dump.read_exit_dump(bus, hart).await,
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
            Self::Riscv(riscv) => riscv.pass_checkpoint(bus, hart, next).await.map(Some),
            Self::VexRiscv(plugins) => plugins.pass_checkpoint(bus, hart, next).await,
            Self::None(_) => Err(DebugError::Unresponsive),
        }
    }
}
