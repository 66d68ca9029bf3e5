//! Snapshots and checkpoints through a standard RISC-V debug module.
//!
//! Rocket takes 138 cycles for each register that an abstract command reads, and reads no CSR or
//! FPR that way. So one command jumps from the program buffer to `firmware/snapshot.s`, which
//! stores them all in uncached memory. That touches no data cache and no RAM of the test.

use super::{
    dump::{DumpArea, S0, TRIGGER_SLOT},
    error::DebugError,
    module::DebugModule,
};
use crate::{
    isa::{AsmError, Symbols, Xlen, assemble},
    link::{Bus, LinkError},
    program::Snapshot,
    soc::registers::words,
};

const SOURCE: &str = include_str!("../../firmware/snapshot.s");

/// `tdata1` for a trigger that enters debug mode before the instruction at `tdata2`, in any mode.
fn execute_trigger(xlen: Xlen) -> u64 {
    let address_match = 2 << (xlen.bits() - 4);
    let debug_only = 1 << (xlen.bits() - 5);
    let (enter_debug_mode, all_modes, execute) = (1 << 12, 0b1011 << 3, 1 << 2);
    address_match | debug_only | enter_debug_mode | all_modes | execute
}

/// Debug access to the harts of one debug module.
pub struct RiscvDebugger {
    module: DebugModule,
    harts: usize,
    dump: DumpArea,
    /// The assembled snapshot routine. It must be loaded where the harts fetch uncached and
    /// untranslated.
    pub code: Vec<u8>,
    /// Program buffer contents that jump to the routine's two entry points.
    to_snapshot: Vec<u32>,
    to_checkpoint: Vec<u32>,
}

impl RiscvDebugger {
    /// `window` is the bus address of the debug module's registers, and `code` the address at which
    /// the harts see the snapshot routine.
    pub fn new(window: u32, harts: usize, dump: DumpArea, code: u64) -> Result<Self, AsmError> {
        let xlen = dump.isa.xlen;
        let routine = assemble(
            &dump.expand_save_macros(SOURCE, "s0"),
            code,
            xlen,
            &dump.symbols(),
        )?;
        let jump = |label: &str| {
            let target = routine.labels[label];
            let (page, offset) = (target & !0x7ff, target & 0x7ff);
            let text = format!("li s0, {page:#x}; jalr x0, {offset}(s0)");
            Ok(words(&assemble(&text, 0, xlen, &Symbols::default())?.bytes).collect())
        };
        Ok(RiscvDebugger {
            module: DebugModule { window, xlen },
            harts,
            to_snapshot: jump("snapshot")?,
            to_checkpoint: jump("checkpoint")?,
            code: routine.bytes,
            dump,
        })
    }

    /// Asks every hart to halt, and does not wait. Harts in reset halt as they leave it.
    pub async fn request_halt(&self, bus: &mut impl Bus) -> Result<(), DebugError> {
        self.module.activate(bus).await?;
        for hart in 0..self.harts {
            self.module.request_halt(bus, hart).await?;
        }
        Ok(())
    }

    /// The harts that are halted now.
    pub async fn halted(&self, bus: &mut impl Bus) -> Result<Vec<usize>, LinkError> {
        let mask = self.module.halted(bus).await?;
        Ok((0..self.harts)
            .filter(|hart| mask >> hart & 1 != 0)
            .collect())
    }

    /// Halts `hart` for good and gives its whole state.
    pub async fn snapshot(&self, bus: &mut impl Bus, hart: usize) -> Result<Snapshot, DebugError> {
        self.call(bus, hart, &self.to_snapshot, true).await
    }

    /// Gives the pc and registers of a halted hart, and lets it run on, unchanged, up to `next`.
    pub async fn pass_checkpoint(
        &self,
        bus: &mut impl Bus,
        hart: usize,
        next: Option<u64>,
    ) -> Result<Snapshot, DebugError> {
        let trigger = next.map_or([0, 0], |pc| [execute_trigger(self.module.xlen), pc]);
        let trigger: Vec<_> = words(trigger.map(u64::to_le_bytes).as_flattened()).collect();
        bus.write(self.dump.window + 8 * TRIGGER_SLOT as u32, &trigger)
            .await?;
        let snapshot = self.call(bus, hart, &self.to_checkpoint, false).await?;
        self.module.restore_s0(bus).await?;
        self.module.resume(bus, hart).await?;
        Ok(snapshot)
    }

    /// Halts `hart`, runs the routine that `jump` leads to, and reads what it dumped.
    async fn call(
        &self,
        bus: &mut impl Bus,
        hart: usize,
        jump: &[u32],
        with_csrs: bool,
    ) -> Result<Snapshot, DebugError> {
        self.module.halt(bus, hart).await?;
        let result = self.module.execute(bus, jump).await;
        if let Err(DebugError::Unresponsive) = result {
            // A command that stays busy would keep the other harts from being read.
            self.module.restart(bus).await?;
        }
        let s0 = result?;
        let mut snapshot = self.dump.read_snapshot(bus, 0, with_csrs).await?;
        snapshot.gprs[S0] = s0;
        Ok(snapshot)
    }
}
