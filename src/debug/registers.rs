//! Reads and writes single registers of the selected hart, which is halted.
//!
//! The specification requires abstract commands only for the GPRs. For the other registers a module
//! has either abstract commands too, or a program buffer, which may hold as little as one
//! instruction. Both ways are tried.

use super::{
    dump::{DumpArea, S0, is_float_csr},
    error::{DebugError, unless_refused},
    module::{DebugModule, NOT_SUPPORTED, POSTEXEC, ProgramBuffer, REGNO_F0, REGNO_X0},
};
use crate::{
    isa::{self, Csr, Extension, Inst, Op, Reg, fence, status},
    link::Bus,
    program::Snapshot,
};

pub const DPC: Csr = Csr(0x7b1);
/// `s0`, through which the program buffer passes values and addresses.
const SCRATCH: Reg = Reg(S0 as u8);

/// Reads and writes a halted hart's registers. Accessing any register but a GPR may clobber `s0`
/// and `dpc`.
pub struct RegisterAccess {
    module: DebugModule,
    /// XLEN in bytes.
    bytes: usize,
    pub buffer: ProgramBuffer,
    /// Whether to try abstract commands for CSRs. Cleared once the module reports them unsupported.
    abstract_csrs: bool,
    /// Whether to try abstract commands for `dpc`. Cleared once the module refuses one.
    abstract_dpc: bool,
}

impl RegisterAccess {
    pub fn new(module: DebugModule, bytes: usize, buffer: ProgramBuffer) -> Self {
        Self {
            module,
            bytes,
            buffer,
            abstract_csrs: true,
            abstract_dpc: true,
        }
    }

    /// A GPR's number and size in an abstract command.
    pub fn gpr(&self, number: usize) -> (u32, usize) {
        (REGNO_X0 + number as u32, self.bytes)
    }

    /// A CSR's number and size in an abstract command.
    fn csr(&self, csr: Csr) -> (u32, usize) {
        (csr.0.into(), self.bytes)
    }

    pub async fn write_gpr(
        &self,
        bus: &mut impl Bus,
        number: usize,
        value: u64,
    ) -> Result<(), DebugError> {
        let register = self.gpr(number);
        self.module.write_register(bus, register, value, 0).await
    }

    /// Reads `dpc` before the program buffer can clobber it. `None` if no abstract command reaches
    /// `dpc`; the specification then requires the program buffer to leave it unchanged.
    pub async fn save_dpc(&mut self, bus: &mut impl Bus) -> Result<Option<u64>, DebugError> {
        if !self.abstract_dpc {
            return Ok(None);
        }
        let dpc = unless_refused(self.module.read_register(bus, self.csr(DPC), 0).await)?;
        self.abstract_dpc = dpc.is_some();
        Ok(dpc)
    }

    pub async fn restore_dpc(&self, bus: &mut impl Bus, pc: u64) -> Result<(), DebugError> {
        match self.abstract_dpc {
            true => self.module.write_register(bus, self.csr(DPC), pc, 0).await,
            false => Ok(()),
        }
    }

    /// Maps a refused abstract CSR access to `None`, so that the caller tries the program buffer.
    /// Remembers if such accesses are unsupported.
    fn abstract_result<T>(
        &mut self,
        result: Result<T, DebugError>,
    ) -> Result<Option<T>, DebugError> {
        if matches!(result, Err(DebugError::Refused(NOT_SUPPORTED))) && self.buffer.holds(1) {
            self.abstract_csrs = false;
        }
        unless_refused(result)
    }

    /// Puts `inst` in the program buffer, without running it.
    async fn load_program_buffer(&self, bus: &mut impl Bus, inst: Inst) -> Result<(), DebugError> {
        let program = [isa::encode(inst)];
        self.module.load_program(bus, self.buffer, &program).await
    }

    /// Runs `inst` on the halted hart, through the program buffer.
    async fn execute(&self, bus: &mut impl Bus, inst: Inst) -> Result<(), DebugError> {
        self.load_program_buffer(bus, inst).await?;
        self.module.command(bus, self.bytes, POSTEXEC).await
    }

    pub async fn read_csr(&mut self, bus: &mut impl Bus, csr: Csr) -> Result<u64, DebugError> {
        if self.abstract_csrs {
            let result = self.module.read_register(bus, self.csr(csr), 0).await;
            if let Some(value) = self.abstract_result(result)? {
                return Ok(value);
            }
        }
        self.execute(bus, Inst::csr(Op::Csrrs, SCRATCH, csr, Reg::ZERO))
            .await?;
        self.module.read_register(bus, self.gpr(S0), 0).await
    }

    pub async fn write_csr(
        &mut self,
        bus: &mut impl Bus,
        csr: Csr,
        value: u64,
    ) -> Result<(), DebugError> {
        let module = self.module;
        if self.abstract_csrs {
            let result = module.write_register(bus, self.csr(csr), value, 0).await;
            if self.abstract_result(result)?.is_some() {
                return Ok(());
            }
        }
        self.load_program_buffer(bus, Inst::csr(Op::Csrrw, Reg::ZERO, csr, SCRATCH))
            .await?;
        module
            .write_register(bus, self.gpr(S0), value, POSTEXEC)
            .await
    }

    /// Reads the registers one by one, and leaves out the CSRs and FPRs that the module refuses.
    /// `dpc` is what [`Self::save_dpc`] gave.
    pub async fn read_all(
        &mut self,
        bus: &mut impl Bus,
        dump: &DumpArea,
        dpc: Option<u64>,
        with_csrs: bool,
    ) -> Result<Snapshot, DebugError> {
        let mut snapshot = Snapshot::default();
        for number in 1..32 {
            snapshot.gprs[number] = self.module.read_register(bus, self.gpr(number), 0).await?;
        }
        snapshot.pc = match dpc {
            Some(pc) => pc,
            None => self.read_csr(bus, DPC).await?,
        };
        let csrs = dump.csrs.iter().filter(|_| with_csrs);
        let (float_csrs, other_csrs): (Vec<_>, Vec<_>) = csrs.partition(|&&csr| is_float_csr(csr));
        self.read_csrs(bus, &other_csrs, &mut snapshot).await?;
        if dump.isa.has(Extension::F)
            && let Some(mstatus) = unless_refused(self.read_csr(bus, Csr::MSTATUS).await)?
        {
            // Turn the FPU on to read its registers: the test may have switched it off.
            self.write_csr(bus, Csr::MSTATUS, mstatus | status::FS)
                .await?;
            snapshot.fprs = unless_refused(self.read_fprs(bus, dump).await)?.unwrap_or_default();
            self.read_csrs(bus, &float_csrs, &mut snapshot).await?;
            self.write_csr(bus, Csr::MSTATUS, mstatus).await?;
        }
        Ok(snapshot)
    }

    async fn read_csrs(
        &mut self,
        bus: &mut impl Bus,
        csrs: &[Csr],
        snapshot: &mut Snapshot,
    ) -> Result<(), DebugError> {
        for &csr in csrs {
            let value = unless_refused(self.read_csr(bus, csr).await)?;
            snapshot.csrs.extend(value.map(|value| (csr, value)));
        }
        Ok(())
    }

    /// Reads the FPRs by abstract commands, or else has the program buffer store them to memory.
    /// They cannot go through a GPR, which may be too narrow.
    async fn read_fprs(&self, bus: &mut impl Bus, dump: &DumpArea) -> Result<Vec<u64>, DebugError> {
        let (store, bytes) = match dump.isa.has(Extension::D) {
            true => (Op::Fsd, 8),
            false => (Op::Fsw, 4),
        };
        let mut fprs = Vec::new();
        for number in REGNO_F0..REGNO_F0 + 32 {
            match unless_refused(self.module.read_register(bus, (number, bytes), 0).await)? {
                Some(value) => fprs.push(dump.nan_boxed(value)),
                None => break,
            }
        }
        if fprs.len() == 32 {
            return Ok(fprs);
        }
        self.write_gpr(bus, S0, dump.fpr_address()).await?;
        for number in 0..32 {
            let inst = Inst::s(store, SCRATCH, Reg(number), 8 * i32::from(number));
            self.execute(bus, inst).await?;
        }
        self.execute(bus, Inst::fence(fence::IORW, fence::IORW))
            .await?;
        Ok(dump.read_snapshot(bus, false).await?.fprs)
    }
}
