//! One interface over the kinds of debug hardware.

use super::{
    dump::DumpArea,
    error::{DebugError, unless_unresponsive},
    module::DebugModule,
    poll::Transport,
    riscv::RiscvDebugger,
    vexriscv::VexRiscvDebugger,
};
use crate::{
    isa::AsmError,
    link::{Bus, LinkError},
    program::Snapshot,
    soc::{
        DebugKind,
        registers::{DEBUG, JTAG_DTMCS, JTAG_IDCODE, JTAG_IR_LENGTH},
    },
};

/// Debug access to the harts of a SoC, for one run.
pub struct Debugger {
    /// The number of harts.
    harts: usize,
    /// Hart 0's dump area, which the other harts' areas follow. `None` unless each hart stores its
    /// own registers as it exits.
    exit_dumps: Option<DumpArea>,
    hardware: Hardware,
}

/// The driver for the CPU's kind of debug hardware.
enum Hardware {
    /// A debug module of the RISC-V debug specification.
    Riscv(Box<RiscvDebugger>),
    /// VexRiscv's own debug plugin.
    VexRiscv(VexRiscvDebugger),
    /// The CPU has no debug hardware that the host can reach.
    None,
}

impl Debugger {
    /// `dump` is hart 0's area for register dumps, and `code` is the address at which the harts
    /// will see [`Self::code`]. With `dumps_at_exit`, each hart stores its own registers as it
    /// exits.
    pub fn new(
        kind: DebugKind,
        harts: usize,
        dump: DumpArea,
        code: u64,
        dumps_at_exit: bool,
    ) -> Result<Self, AsmError> {
        let exit_dumps = dumps_at_exit.then(|| dump.clone());
        let riscv = |transport, dump| {
            let window = DEBUG;
            let debugger = RiscvDebugger::new(DebugModule { window, transport }, harts, dump, code);
            debugger.map(Box::new).map(Hardware::Riscv)
        };
        let hardware = match kind {
            DebugKind::Riscv => riscv(Transport::Parallel, dump)?,
            DebugKind::Jtag => riscv(Transport::Jtag, dump.nth(harts))?,
            DebugKind::VexRiscv => Hardware::VexRiscv(VexRiscvDebugger::new(DEBUG, harts, dump)?),
            DebugKind::None => Hardware::None,
        };
        Ok(Self {
            harts,
            exit_dumps,
            hardware,
        })
    }

    /// The helper code that the caller must load into the harts' memory.
    pub fn code(&self) -> &[u8] {
        match &self.hardware {
            Hardware::Riscv(riscv) => &riscv.code,
            Hardware::VexRiscv(_) | Hardware::None => &[],
        }
    }

    /// Asks `harts` to halt, and does not wait. Harts in reset halt as they leave it.
    pub async fn request_halt(
        &mut self,
        bus: &mut impl Bus,
        harts: &[usize],
    ) -> Result<(), DebugError> {
        match &mut self.hardware {
            Hardware::Riscv(riscv) => riscv.request_halt(bus, harts).await,
            Hardware::VexRiscv(plugins) => Ok(plugins.request_halt(bus, harts).await?),
            Hardware::None => Err(DebugError::Unresponsive),
        }
    }

    /// The harts that are halted now.
    pub async fn halted(&mut self, bus: &mut impl Bus) -> Result<Vec<usize>, LinkError> {
        match &mut self.hardware {
            Hardware::Riscv(riscv) => riscv.halted(bus).await,
            Hardware::VexRiscv(plugins) => plugins.halted(bus).await,
            Hardware::None => Ok(Vec::new()),
        }
    }

    /// Reads each hart's registers after a run. A hart that has not dumped them itself is halted,
    /// and stays halted. An entry is `None` if that hart does not answer.
    pub async fn snapshots(
        &mut self,
        bus: &mut impl Bus,
    ) -> Result<Vec<Option<Snapshot>>, LinkError> {
        let mut snapshots = vec![None; self.harts];
        if let Some(dumps) = &self.exit_dumps {
            for (hart, snapshot) in snapshots.iter_mut().enumerate() {
                *snapshot = dumps.nth(hart).read_exit_dump(bus).await?;
            }
        }
        let mut missing = Vec::from_iter(0..self.harts);
        missing.retain(|&hart| snapshots[hart].is_none());
        if missing.is_empty()
            || unless_unresponsive(self.request_halt(bus, &missing).await)?.is_none()
        {
            return Ok(snapshots);
        }
        for hart in missing {
            snapshots[hart] = unless_unresponsive(match &mut self.hardware {
                Hardware::Riscv(riscv) => riscv.snapshot(bus, hart).await,
                Hardware::VexRiscv(plugins) => plugins.snapshot(bus, hart).await,
                Hardware::None => Err(DebugError::Unresponsive),
            })?;
        }
        Ok(snapshots)
    }

    /// Reads the pc and registers of a halted hart, and resumes it with a breakpoint at the pc
    /// `next`. Returns `None` if the hart halted before it reached its current breakpoint, which
    /// then stays set.
    pub async fn pass_checkpoint(
        &mut self,
        bus: &mut impl Bus,
        hart: usize,
        next: Option<u64>,
    ) -> Result<Option<Snapshot>, DebugError> {
        match &mut self.hardware {
            Hardware::Riscv(riscv) => riscv.pass_checkpoint(bus, hart, next).await.map(Some),
            Hardware::VexRiscv(plugins) => plugins.pass_checkpoint(bus, hart, next).await,
            Hardware::None => Err(DebugError::Unresponsive),
        }
    }
}

/// Describes the debug hardware for the user, or gives `None` if there is none. The hardware must
/// be out of reset.
pub async fn describe_port(
    kind: DebugKind,
    bus: &mut impl Bus,
) -> Result<Option<String>, LinkError> {
    Ok(match kind {
        DebugKind::Riscv => Some("the RISC-V debug module".to_owned()),
        DebugKind::VexRiscv => Some("VexRiscv's debug bus".to_owned()),
        DebugKind::Jtag => {
            let words = bus.read(&[JTAG_IDCODE, JTAG_IR_LENGTH, JTAG_DTMCS]).await?;
            Some(format!(
                "JTAG (IDCODE {:#010x}, an IR of {} bits, dtmcs {:#x})",
                words[0], words[1], words[2]
            ))
        }
        DebugKind::None => None,
    })
}
