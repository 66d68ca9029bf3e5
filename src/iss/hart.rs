//! The architectural state of a hart: its registers, and methods for its CSRs, MMU and traps.

use super::access::{Access, Location};
use super::cache_block::locate_block;
use super::csr_access::write_csr;
use super::csr_file::CsrFile;
use super::envcfg;
use super::exception::Exception;
use super::float::NAN_BOX;
use super::memory::Memory;
use super::mmu::Mmu;
use super::paging::{self, Walk};
use super::trap::{self, Trap};
use super::warl;
use crate::isa::{
    Cause, Class, Csr, Extension, Inst, Interrupt, Mode, Op, Reg, RegFile, Xlen, status,
};
use crate::profile::Profile;

/// One simulated hart of the reference simulator (ISS).
#[derive(Clone, Debug)]
pub struct Hart {
    pub pc: u64,
    pub mode: Mode,
    /// The integer registers, zero-extended on RV32. `x[0]` must stay zero.
    pub x: [u64; 32],
    /// The floating-point registers, zero-extended on a core with F and no D.
    pub f: [u64; 32],
    /// The physical address that the last LR reserved. An SC clears it; other harts' stores do not.
    pub reservation: Option<u64>,
    pub(super) csrs: CsrFile,
}

impl Hart {
    /// A hart in M-mode at the start of RAM, with all other state zero. On a real core most of that
    /// state is undefined after reset.
    pub fn new(profile: &Profile, id: usize) -> Hart {
        Hart {
            pc: profile.memory.ram_base,
            mode: Mode::Machine,
            x: [0; 32],
            f: [0; 32],
            reservation: None,
            csrs: CsrFile::new(profile, id),
        }
    }

    #[inline]
    pub fn xlen(&self) -> Xlen {
        self.csrs.isa.xlen
    }

    /// The ones that NaN-box a 32-bit register's value to 64 bits, on a core without D. Zero on a
    /// core with D.
    #[inline]
    fn float_padding(&self) -> u64 {
        if self.csrs.isa.has(Extension::D) {
            0
        } else {
            NAN_BOX
        }
    }

    /// A register's value. A floating-point value is NaN-boxed to 64 bits.
    #[inline]
    pub fn register(&self, file: Option<RegFile>, reg: Reg) -> u64 {
        match file {
            Some(RegFile::Float) => self.f[reg.index()] | self.float_padding(),
            _ => self.x[reg.index()],
        }
    }

    /// The values of `rs1`, `rs2` and `rs3`.
    #[inline]
    pub fn sources(&self, inst: Inst) -> [u64; 3] {
        let op = inst.op;
        [
            self.register(op.rs1(), inst.rs1),
            self.register(op.rs2(), inst.rs2),
            self.register(op.rs3(), inst.rs3),
        ]
    }

    /// Writes `value` to the destination of `inst`, if it has one. A floating-point write sets
    /// `mstatus.FS` to dirty.
    #[inline]
    pub(super) fn write_result(&mut self, inst: Inst, value: u64) {
        match inst.op.rd() {
            Some(RegFile::Int) if inst.rd != Reg::ZERO => self.x[inst.rd.index()] = value,
            Some(RegFile::Float) => {
                self.f[inst.rd.index()] = value & !self.float_padding();
                self.csrs.status |= status::FS;
            }
            _ => {}
        }
    }

    /// The modelled CSRs that the profile says exist, in ascending order.
    pub fn csrs(&self) -> Vec<Csr> {
        self.csrs.implemented()
    }

    pub fn has_csr(&self, csr: Csr) -> bool {
        self.csrs.has(csr)
    }

    /// A CSR's value, with no check of privilege.
    #[inline]
    pub fn csr(&self, csr: Csr) -> u64 {
        self.csrs.read(csr)
    }

    /// Writes a CSR as an instruction would, with no check of privilege.
    pub fn set_csr(&mut self, csr: Csr, value: u64) {
        write_csr(&mut self.csrs, csr, value);
    }

    /// The bits of `csr` that a core must read as this hart does. See [`warl::known_bits`].
    pub fn known_bits(&self, csr: Csr) -> u64 {
        warl::known_bits(&self.csrs, csr)
    }

    /// A value near `raw` that is safe to write to `csr`. See [`warl::legal_write`].
    pub fn legal_write(&self, csr: Csr, raw: u64) -> u64 {
        warl::legal_write(&self.csrs, csr, raw)
    }

    /// The ASID field of `satp`.
    #[inline]
    pub fn asid(&self) -> u64 {
        self.csrs.asid()
    }

    /// Walks the page tables that `satp` points to, for the virtual `address`.
    #[inline]
    pub fn walk(&self, memory: &Memory, address: u64) -> Walk {
        paging::walk(&self.csrs, memory, address)
    }

    /// A page-table walk in which `cached` may replace each entry read. See [`paging::walk_with`].
    pub fn walk_with(
        &self,
        memory: &Memory,
        address: u64,
        cached: impl FnMut(u32, u64) -> u64,
    ) -> Walk {
        paging::walk_with(&self.csrs, memory, address, cached)
    }

    /// The checks of memory accesses, for the hart's current mode and CSRs.
    #[inline]
    fn mmu(&self) -> Mmu<'_> {
        Mmu {
            csrs: &self.csrs,
            mode: self.mode,
        }
    }

    /// The physical address that a fetch, load or store would access now.
    pub fn translate(
        &self,
        memory: &Memory,
        address: u64,
        size: usize,
        access: Access,
    ) -> Result<u64, Exception> {
        let walk = &mut |address| self.walk(memory, address);
        let location = self
            .mmu()
            .locate_bytes(memory, address, size, access, false, walk)?;
        Ok(location.address)
    }

    /// Checks the access of a memory instruction. `walk` looks up the page tables, or a TLB.
    #[inline]
    pub fn locate(
        &self,
        memory: &Memory,
        op: Op,
        address: u64,
        walk: &mut impl FnMut(u64) -> Walk,
    ) -> Result<Location, Exception> {
        match op.class() {
            Class::Block => locate_block(self.mmu(), memory, op, address, walk),
            _ => self.mmu().locate(memory, op, address, walk),
        }
    }

    /// Whether `cbo.inval` would now write its block back first, and so lose no store.
    pub fn invalidation_flushes(&self) -> bool {
        envcfg::invalidation_flushes(&self.csrs, self.mode)
    }

    /// Checks the fetch of the halfword at `address`. `walk` looks up the page tables, or a TLB.
    #[inline]
    pub fn locate_fetch(
        &self,
        memory: &Memory,
        address: u64,
        walk: &mut impl FnMut(u64) -> Walk,
    ) -> Result<Location, Exception> {
        self.mmu().locate_fetch(memory, address, walk)
    }

    /// The first PMP entry that matches these physical bytes: its index, range and configuration.
    pub fn pmp_entry(
        &self,
        address: u64,
        size: usize,
    ) -> Option<(usize, std::ops::Range<u64>, u8)> {
        self.csrs.pmp.matching(address, size)
    }

    /// Whether PMP lets these physical bytes be fetched as one access.
    pub fn pmp_allows_fetch(&self, address: u64, size: usize) -> bool {
        self.mmu().pmp_allows_fetch(address, size)
    }

    /// The encoding of the instruction at `pc`, and where it lies.
    #[inline]
    pub fn fetch(&self, memory: &Memory) -> Result<(u32, Location), Exception> {
        self.mmu().fetch(memory, self.pc)
    }

    /// The mode that would handle this exception now.
    pub fn handler_mode(&self, cause: Cause) -> Mode {
        trap::handler_mode(&self.csrs, self.mode, cause)
    }

    /// Enters the trap handler for an exception at `pc`, and updates the mode and the CSRs.
    pub fn take_exception(&mut self, exception: Exception) {
        let trap = Trap::exception(&self.csrs, self.mode, exception);
        (self.mode, self.pc) = trap.enter(&mut self.csrs, self.mode, self.pc);
    }

    /// Takes the interrupt before the instruction at `pc`, whether or not it is pending.
    pub fn take_interrupt(&mut self, interrupt: Interrupt) {
        let trap = Trap::interrupt(&self.csrs, interrupt);
        (self.mode, self.pc) = trap.enter(&mut self.csrs, self.mode, self.pc);
    }

    /// Changes mode as `mret` (`from` is M) or `sret` (`from` is S) does. Returns the next `pc`.
    pub(super) fn return_from_trap(&mut self, from: Mode) -> u64 {
        let (mode, epc) = trap::xret(&mut self.csrs, from);
        self.mode = mode;
        epc
    }

    /// Copies the CLINT's interrupt lines to `mip`, and `mtime` to `time`. `execute` calls this
    /// before each CSR or system instruction.
    pub fn sample_clint(&mut self, memory: &Memory) {
        self.drive_inputs(memory.interrupt_lines(self.csrs.hart_id), memory.mtime);
    }

    /// Sets the machine interrupts in `mip` from `lines`, and the `time` CSR from `time`.
    #[inline]
    pub fn drive_inputs(&mut self, lines: u64, time: u64) {
        let driven = Interrupt::MachineSoftware.bit()
            | Interrupt::MachineTimer.bit()
            | Interrupt::MachineExternal.bit();
        self.csrs.mip = self.csrs.mip & !driven | lines;
        self.csrs.time = time;
        self.csrs.compare_supervisor_timer();
    }

    /// Whether a `wfi` has to end now.
    #[inline]
    pub fn wakes_from_wfi(&self) -> bool {
        trap::wakes_from_wfi(&self.csrs)
    }

    /// The pending and enabled interrupt with the highest priority.
    #[inline]
    pub fn pending_interrupt(&self) -> Option<Interrupt> {
        trap::pending_interrupt(&self.csrs, self.mode)
    }
}
