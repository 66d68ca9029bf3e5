//! The architectural state of a hart.

use std::sync::Arc;

use super::{float::BOX, pmp::Pmp};
use crate::isa::{Extension, File, Inst, Isa, Mode, Reg, Xlen, status};
use crate::profile::Profile;

/// The CSRs that M-mode and S-mode each have one of.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TrapRegisters {
    pub tvec: u64,
    pub scratch: u64,
    pub epc: u64,
    pub cause: u64,
    pub tval: u64,
    pub tval_known: bool,
    pub counteren: u64,
}

#[derive(Clone, Debug)]
pub struct Hart {
    pub pc: u64,
    pub mode: Mode,
    /// Zero-extended on RV32. `x[0]` must stay zero.
    pub x: [u64; 32],
    /// Zero-extended on a core with F and no D.
    pub f: [u64; 32],
    /// The physical address of the last LR, until an SC. Other harts' stores do not end it.
    pub reservation: Option<u64>,
    pub(super) id: usize,
    pub(super) isa: Isa,
    pub(super) profile: Arc<Profile>,
    /// Without the fields that are fixed or derived.
    pub(super) status: u64,
    pub(super) machine: TrapRegisters,
    pub(super) supervisor: TrapRegisters,
    pub(super) medeleg: u64,
    pub(super) mideleg: u64,
    pub(super) mie: u64,
    pub(super) mip: u64,
    pub(super) satp: u64,
    pub(super) pmp: Pmp,
    pub(super) fflags: u8,
    pub(super) frm: u8,
    pub(super) cycle: u64,
    pub(super) instret: u64,
    pub(super) time: u64,
    pub(super) countinhibit: u64,
}

impl Hart {
    /// In M-mode at the start of RAM, with all else zero. On a real core most of that is undefined.
    pub fn new(profile: &Profile, id: usize) -> Hart {
        let only_machine = !profile.has_mode(Mode::User);
        Hart {
            pc: profile.memory.ram_base,
            mode: Mode::Machine,
            x: [0; 32],
            f: [0; 32],
            reservation: None,
            id,
            isa: profile.isa,
            profile: Arc::new(profile.clone()),
            status: if only_machine { status::MPP } else { 0 },
            machine: TrapRegisters::default(),
            supervisor: TrapRegisters::default(),
            medeleg: 0,
            mideleg: 0,
            mie: 0,
            mip: 0,
            satp: 0,
            pmp: Pmp::new(profile),
            fflags: 0,
            frm: 0,
            cycle: 0,
            instret: 0,
            time: 0,
            countinhibit: 0,
        }
    }

    #[inline]
    pub fn xlen(&self) -> Xlen {
        self.isa.xlen
    }

    /// The bits of a NaN-boxed value that the registers do not hold.
    #[inline]
    fn float_padding(&self) -> u64 {
        if self.isa.has(Extension::D) { 0 } else { BOX }
    }

    /// A floating-point value comes NaN-boxed to 64 bits.
    #[inline]
    pub fn register(&self, file: Option<File>, reg: Reg) -> u64 {
        match file {
            Some(File::Float) => self.f[reg.index()] | self.float_padding(),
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

    #[inline]
    pub(super) fn write_result(&mut self, inst: Inst, value: u64) {
        match inst.op.rd() {
            Some(File::Int) if inst.rd != Reg::ZERO => self.x[inst.rd.index()] = value,
            Some(File::Float) => {
                self.f[inst.rd.index()] = value & !self.float_padding();
                self.status |= status::FS;
            }
            _ => {}
        }
    }
}
