//! Snapshots and checkpoints.
//!
//! Rocket takes 138 cycles for each register that an abstract command reads, and reads no CSR or
//! FPR that way. So one command jumps from the program buffer to `firmware/snapshot.s`, which
//! stores them all in uncached memory. That touches no data cache and no RAM of the test.

use super::{DebugError, module::DebugModule};
use crate::{
    isa::{AsmError, Csr, Extension, Isa, Symbols, Xlen, assemble, status},
    link::{Bus, LinkError},
    program::Snapshot,
};

const SOURCE: &str = include_str!("../../firmware/snapshot.s");

/// The dump area, in slots of 8 bytes. GPRs are in slots 1 to 31.
const PC_SLOT: usize = 0;
const TRIGGER_SLOT: usize = 32;
const FPR_SLOT: usize = 34;
const CSR_SLOT: usize = 66;
const S0: usize = 8;

/// Memory that the harts reach uncached and untranslated, and the host without the harts.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The harts' address of the routine.
    pub code: u64,
    /// The harts' address of the dump area.
    pub dump: u64,
    /// The host's address of the dump area.
    pub dump_window: u32,
}

/// The snapshot firmware for one list of CSRs.
pub struct Routine {
    /// To be uploaded to [`Placement::code`].
    pub code: Vec<u8>,
    isa: Isa,
    csrs: Vec<Csr>,
    dump_window: u32,
    /// Program buffers that jump to the routine's two entries.
    to_snapshot: Vec<u32>,
    to_checkpoint: Vec<u32>,
}

impl Routine {
    pub fn assemble(isa: Isa, csrs: &[Csr], at: Placement) -> Result<Routine, AsmError> {
        let read = |floating: bool| -> String {
            let slots = csrs.iter().zip(CSR_SLOT..);
            slots
                .filter(|(csr, _)| [Csr::FFLAGS, Csr::FRM, Csr::FCSR].contains(csr) == floating)
                .map(|(csr, slot)| format!("csrr x1, {:#x}; sx x1, {}(s0); ", csr.0, 8 * slot))
                .collect()
        };
        let source = SOURCE
            .replace("SAVE_FLOAT_CSRS", &read(true))
            .replace("SAVE_OTHER_CSRS", &read(false));
        let symbols = Symbols::default()
            .value("DUMP", at.dump)
            .value("PC", 8 * PC_SLOT as u64)
            .value("TRIGGER", 8 * TRIGGER_SLOT as u64)
            .value("FPRS", 8 * FPR_SLOT as u64)
            .value("HAS_F", isa.has(Extension::F).into())
            .value("HAS_D", isa.has(Extension::D).into())
            .value("STATUS_FS", status::FS);
        let routine = assemble(&source, at.code, isa.xlen, &symbols)?;
        let jump = |label: &str| {
            let target = routine.labels[label];
            let (page, offset) = (target & !0x7ff, target & 0x7ff);
            let text = format!("li s0, {page:#x}; jalr x0, {offset}(s0)");
            let bytes = assemble(&text, 0, isa.xlen, &Symbols::default())?.bytes;
            let words = bytes.as_chunks().0.iter().copied();
            Ok(words.map(u32::from_le_bytes).collect())
        };
        Ok(Routine {
            to_snapshot: jump("snapshot")?,
            to_checkpoint: jump("checkpoint")?,
            code: routine.bytes,
            isa,
            csrs: csrs.to_vec(),
            dump_window: at.dump_window,
        })
    }

    /// The state in the dump area, with the first `csrs` CSRs.
    async fn collect(
        &self,
        bus: &mut impl Bus,
        s0: u64,
        csrs: usize,
    ) -> Result<Snapshot, LinkError> {
        let bytes = bus
            .read_bytes(self.dump_window, 8 * (CSR_SLOT + csrs))
            .await?;
        let slots = bytes.as_chunks().0;
        let register = |slot: usize| u64::from_le_bytes(slots[slot]) & self.isa.xlen.mask();
        let float = |slot: usize| match self.isa.has(Extension::D) {
            true => u64::from_le_bytes(slots[slot]),
            false => u64::from_le_bytes(slots[slot]) | !Xlen::Rv32.mask(),
        };
        let fprs = if self.isa.has(Extension::F) { 32 } else { 0 };
        let csr_values = (CSR_SLOT..slots.len()).map(register);
        Ok(Snapshot {
            pc: register(PC_SLOT),
            gprs: std::array::from_fn(|number| match number {
                0 => 0,
                S0 => s0,
                _ => register(number),
            }),
            fprs: (FPR_SLOT..FPR_SLOT + fprs).map(float).collect(),
            csrs: self.csrs.iter().copied().zip(csr_values).collect(),
        })
    }
}

/// `tdata1` for a trigger that enters debug mode before the instruction at `tdata2`, in any mode.
fn execute_trigger(xlen: Xlen) -> u64 {
    let address_match = 2 << (xlen.bits() - 4);
    let debug_only = 1 << (xlen.bits() - 5);
    let (enter_debug_mode, all_modes, execute) = (1 << 12, 0b1011 << 3, 1 << 2);
    address_match | debug_only | enter_debug_mode | all_modes | execute
}

/// The harts of one debug module, with the [`Routine`] uploaded.
pub struct Probe<'a> {
    module: DebugModule,
    harts: usize,
    routine: &'a Routine,
}

impl<'a> Probe<'a> {
    /// `window` is the bus address of the debug module's registers.
    pub fn new(window: u32, harts: usize, routine: &'a Routine) -> Self {
        let xlen = routine.isa.xlen;
        Probe {
            module: DebugModule { window, xlen },
            harts,
            routine,
        }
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
        let s0 = self.call(bus, hart, &self.routine.to_snapshot).await?;
        Ok(self
            .routine
            .collect(bus, s0, self.routine.csrs.len())
            .await?)
    }

    /// Gives the pc and registers of a halted hart, and lets it run on, unchanged, up to `next`.
    pub async fn pass_checkpoint(
        &self,
        bus: &mut impl Bus,
        hart: usize,
        next: Option<u64>,
    ) -> Result<Snapshot, DebugError> {
        let trigger = next.map_or([0, 0], |pc| [execute_trigger(self.module.xlen), pc]);
        let slot = self.routine.dump_window + 8 * TRIGGER_SLOT as u32;
        bus.store_bytes(slot, trigger.map(u64::to_le_bytes).as_flattened())
            .await?;
        let s0 = self.call(bus, hart, &self.routine.to_checkpoint).await?;
        let snapshot = self.routine.collect(bus, s0, 0).await?;
        self.module.restore_s0(bus).await?;
        self.module.resume(bus, hart).await?;
        Ok(snapshot)
    }

    async fn call(&self, bus: &mut impl Bus, hart: usize, jump: &[u32]) -> Result<u64, DebugError> {
        self.module.halt(bus, hart).await?;
        let result = self.module.execute(bus, jump).await;
        if let Err(DebugError::Unresponsive) = result {
            // A command that stays busy would keep the other harts from being read.
            self.module.restart(bus).await?;
        }
        result
    }
}
