//! The register dump: an area of uncached memory to which a hart stores its registers for the host
//! to read, one value every 8 bytes.

use crate::{
    isa::{Csr, Extension, Isa, Symbols, Xlen, status},
    link::{Bus, LinkError},
    program::Snapshot,
};

/// The 8-byte slot of the pc in a register dump, in place of x0. Slots 1 to 31 hold x1 to x31.
const PC_SLOT: usize = 0;
/// The 8-byte slot of `f0` in a register dump. The other FPRs follow.
const FPR_SLOT: usize = 34;
/// The 8-byte slot of the first CSR in a register dump. The other CSRs follow.
const CSR_SLOT: usize = 66;
/// The number of the register `s0`, which the debug drivers use as a scratch register.
pub(super) const S0: usize = 8;

pub(super) fn is_float_csr(csr: Csr) -> bool {
    [Csr::FFLAGS, Csr::FRM, Csr::FCSR].contains(&csr)
}

/// Where the dump area is, and which registers go into it.
#[derive(Clone, Debug)]
pub struct DumpArea {
    pub isa: Isa,
    pub csrs: Vec<Csr>,
    /// The area's address as the harts see it.
    pub address: u64,
    /// The area's offset in the gateware's address window, through which the host reads it.
    pub window: u32,
}

impl DumpArea {
    /// The size of one hart's area.
    pub const BYTES: u32 = 1024;
    /// The most CSRs in one dump. The area's last slot stays free, because the last 8 bytes of the
    /// monitor memory are the exit register.
    pub const MAX_CSRS: usize = Self::BYTES as usize / 8 - 1 - CSR_SLOT;

    /// The constants that the dumping firmware is assembled with.
    pub fn symbols(&self) -> Symbols {
        Symbols::default()
            .with_value("DUMP", self.address)
            .with_value("PC", 8 * PC_SLOT as u64)
            .with_value("HAS_F", self.isa.has(Extension::F).into())
            .with_value("STATUS_FS", status::FS)
    }

    /// Replaces the `SAVE_*` lines of `source` with code that stores the FPRs and CSRs relative to
    /// the register `base`. That code clobbers x1.
    pub fn expand_save_macros(&self, source: &str, base: &str) -> String {
        let save = |floating: bool| -> String {
            let slots = self.csrs.iter().zip(CSR_SLOT..);
            slots
                .filter(|&(&csr, _)| is_float_csr(csr) == floating)
                .map(|(csr, slot)| format!("csrr x1, {:#x}; sx x1, {}({base}); ", csr.0, 8 * slot))
                .collect()
        };
        let store = if self.isa.has(Extension::D) {
            "fsd"
        } else {
            "fsw"
        };
        let fprs = (0..32).map(|n| format!("{store} f{n}, {}({base}); ", 8 * (FPR_SLOT + n)));
        source
            .replace("SAVE_FPRS", &fprs.collect::<String>())
            .replace("SAVE_FLOAT_CSRS", &save(true))
            .replace("SAVE_OTHER_CSRS", &save(false))
    }

    /// The dump area of the hart `n` places later. The harts' areas are consecutive in memory.
    pub(super) fn nth(&self, n: usize) -> Self {
        let offset = Self::BYTES * n as u32;
        Self {
            address: self.address + u64::from(offset),
            window: self.window + offset,
            ..self.clone()
        }
    }

    /// The address at which a hart stores `f0`.
    pub(super) fn fpr_address(&self) -> u64 {
        self.address + 8 * FPR_SLOT as u64
    }

    /// An FPR as a snapshot holds it: NaN-boxed if it has only 32 bits.
    pub(super) fn nan_boxed(&self, value: u64) -> u64 {
        match self.isa.has(Extension::D) {
            true => value,
            false => value | !Xlen::Rv32.mask(),
        }
    }

    /// Zeroes the pc's slot in the dump, so that a later non-zero pc shows that a hart has written
    /// it.
    pub(super) async fn clear_pc(&self, bus: &mut impl Bus) -> Result<(), LinkError> {
        bus.write(self.window + 8 * PC_SLOT as u32, &[0; 2]).await
    }

    /// Reads the registers that were dumped here.
    pub(super) async fn read_snapshot(
        &self,
        bus: &mut impl Bus,
        with_csrs: bool,
    ) -> Result<Snapshot, LinkError> {
        let fprs = if self.isa.has(Extension::F) { 32 } else { 0 };
        let csrs = if with_csrs { self.csrs.len() } else { 0 };
        let slots = (0..32)
            .chain(FPR_SLOT..FPR_SLOT + fprs)
            .chain(CSR_SLOT..CSR_SLOT + csrs);
        let start = self.window;
        let addresses = slots.flat_map(|slot| [0, 4].map(|half| start + 8 * slot as u32 + half));
        let words = bus.read(&addresses.collect::<Vec<_>>()).await?;
        let values = words.as_chunks().0.iter();
        let values: Vec<_> = values
            .map(|&[low, high]| u64::from(high) << 32 | u64::from(low))
            .collect();
        let register = |value: &u64| value & self.isa.xlen.mask();
        let float = |&value: &u64| self.nan_boxed(value);
        let csr_values = values[32 + fprs..].iter().map(register);
        Ok(Snapshot {
            pc: register(&values[PC_SLOT]),
            gprs: std::array::from_fn(|n| if n == 0 { 0 } else { register(&values[n]) }),
            fprs: values[32..32 + fprs].iter().map(float).collect(),
            csrs: self.csrs.iter().copied().zip(csr_values).collect(),
        })
    }

    /// Reads the state that `firmware/litex_exit.s` dumped. `None` if the dump is incomplete: the
    /// pc's slot is zeroed before a run and stored last.
    pub(super) async fn read_exit_dump(
        &self,
        bus: &mut impl Bus,
    ) -> Result<Option<Snapshot>, LinkError> {
        let snapshot = self.read_snapshot(bus, true).await?;
        Ok((snapshot.pc != 0).then_some(snapshot))
    }
}
