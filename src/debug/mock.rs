//! A debug module for tests, with a switch for each feature that the specification leaves optional.

use std::collections::{BTreeMap, HashMap};

use super::{
    module::*,
    registers::DPC,
    trigger::{TDATA1, TDATA2, TSELECT},
};
use crate::{
    isa::{self, Csr, Op, Xlen, status},
    link::{Bus, LinkError},
};

/// The address of the snapshot routine, for the harts and for the host.
pub const CODE: u32 = 0x1000;
/// The address of the area to which a hart dumps its registers.
pub const DUMP: u32 = 0x2000;
/// The address of the program buffer.
const BUFFER: u64 = 4 * PROGBUF0 as u64;

/// What happens when code in the program buffer jumps out of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Jumps {
    /// The jump reaches its target.
    Work,
    /// The jump raises an exception.
    Trap,
    /// The jump has no effect.
    AreIgnored,
}

/// The optional features of the debug specification that the mock module has.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub progbufsize: u32,
    pub impebreak: bool,
    pub jumps: Jumps,
    /// Abstract commands reach every register.
    pub abstract_all: bool,
    /// Abstract commands reach `dpc`, which the program buffer then corrupts.
    pub abstract_dpc: bool,
    /// Whether `haltsum0` is implemented.
    pub haltsum: bool,
    /// The `tdata1.type` of the second trigger, or `None` for no triggers. The first trigger only
    /// counts instructions.
    pub trigger_type: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hart {
    pub gprs: [u64; 32],
    pub fprs: [u64; 32],
    pub csrs: BTreeMap<Csr, u64>,
    pub is_halted: bool,
    pub halt_requested: bool,
    pub ignores_halts: bool,
    /// Whether an abstract command on this hart stays busy for ever.
    pub never_returns: bool,
}

/// A mock debug module with its harts and memory.
pub struct Mock {
    features: Features,
    pub harts: Vec<Hart>,
    /// How many abstract commands have been issued.
    pub commands: usize,
    pub link_is_down: bool,
    /// The hart that `dmcontrol.hartsel` selects.
    selected: usize,
    /// The value of `dmcontrol.dmactive`.
    active: bool,
    /// The `busy` and `cmderr` fields of `abstractcs`.
    status: u32,
    /// The 32-bit words of memory, by byte address.
    memory: HashMap<u64, u32>,
}

impl Mock {
    pub fn new(features: Features, harts: Vec<Hart>, code: &[u8]) -> Self {
        let words = crate::soc::registers::words(code);
        Self {
            features,
            harts,
            commands: 0,
            link_is_down: false,
            selected: 0,
            active: false,
            status: 0,
            memory: (CODE.into()..).step_by(4).zip(words).collect(),
        }
    }

    /// Reads the doubleword at `address`.
    fn load(&self, address: u64) -> u64 {
        let word = |at| u64::from(self.memory.get(&at).copied().unwrap_or(0));
        word(address + 4) << 32 | word(address)
    }

    /// Writes the doubleword at `address`.
    fn store(&mut self, address: u64, value: u64) {
        let halves = [(address, value as u32), (address + 4, (value >> 32) as u32)];
        self.memory.extend(halves);
    }

    /// Handles a write of `value` to `dmcontrol`.
    fn write_dmcontrol(&mut self, value: u32) {
        self.active = value & DMACTIVE != 0;
        self.selected = (value >> HARTSEL_SHIFT & 0x3ff) as usize;
        let hart = &mut self.harts[self.selected];
        hart.halt_requested = value & HALTREQ != 0;
        hart.is_halted |= hart.halt_requested && !hart.ignores_halts;
        hart.is_halted &= value & RESUMEREQ == 0;
        if !self.active {
            self.status = 0;
        }
    }

    /// Replaces a CSR's value with `new(old)`, and returns the old value. An error is a `cmderr`
    /// code.
    fn access_csr(&mut self, csr: Csr, new: impl Fn(u64) -> u64) -> Result<u64, u32> {
        let csrs = &mut self.harts[self.selected].csrs;
        let is_trigger = [TSELECT, TDATA1, TDATA2].contains(&csr);
        let kind = match self.features.trigger_type {
            Some(kind) if csrs[&TSELECT] == 1 => kind,
            None if is_trigger => return Err(EXCEPTION),
            _ => 3,
        };
        if csr == Csr::FCSR && csrs[&Csr::MSTATUS] & status::FS == 0 {
            return Err(EXCEPTION);
        }
        let register = csrs.get_mut(&csr).ok_or(EXCEPTION)?;
        let value = match (csr, new(*register)) {
            (TSELECT, value) => value & 1,
            (TDATA1, value) if value >> 60 != kind => 0,
            (_, value) => value,
        };
        Ok(std::mem::replace(register, value))
    }

    /// Copies between `data0` and the register `number`. An error is a `cmderr` code.
    fn transfer(&mut self, number: u32, is_write: bool) -> Result<(), u32> {
        let (data, features) = (self.load(4 * u64::from(DATA0)), self.features);
        let new = |old| if is_write { data } else { old };
        let is_dpc = number == u32::from(DPC.0);
        let hart = &mut self.harts[self.selected];
        let old = match number {
            REGNO_X0..REGNO_F0 => {
                let register = &mut hart.gprs[number as usize % 32];
                std::mem::replace(register, new(*register))
            }
            _ if !(features.abstract_all || is_dpc && features.abstract_dpc) => {
                return Err(NOT_SUPPORTED);
            }
            REGNO_F0.. => hart.fprs[number as usize % 32],
            _ => self.access_csr(Csr(number as u16), new)?,
        };
        self.store(4 * u64::from(DATA0), new(old));
        Ok(())
    }

    /// Runs the program buffer. Only the few instructions that the driver uses are implemented.
    fn execute(&mut self) -> Result<(), u32> {
        let (features, mut pc) = (self.features, BUFFER);
        if features.abstract_dpc {
            self.access_csr(DPC, |_| BUFFER)?;
        }
        loop {
            if pc == BUFFER + 4 * u64::from(features.progbufsize) {
                return features.impebreak.then_some(()).ok_or(EXCEPTION);
            }
            let inst = isa::decode(self.load(pc) as u32, Xlen::Rv64).ok_or(EXCEPTION)?;
            let hart = &self.harts[self.selected];
            let (a, b) = (hart.gprs[inst.rs1.0 as usize], inst.rs2.0 as usize);
            let (offset, fpu_is_on) = (inst.imm as u64, hart.csrs[&Csr::MSTATUS] & status::FS != 0);
            let (address, mut next, mut result) = (a.wrapping_add(offset), pc + 4, None);
            match inst.op {
                Op::Ebreak => return Ok(()),
                Op::Fence => {}
                Op::Lui => result = Some(offset << 12),
                Op::Addi | Op::Addiw => result = Some(address),
                Op::Ld => result = Some(self.load(address)),
                Op::Sd => self.store(address, hart.gprs[b]),
                Op::Fsd if fpu_is_on => self.store(address, hart.fprs[b]),
                Op::Beq if a != hart.gprs[b] => {}
                Op::Beq | Op::Jal => next = pc.wrapping_add(offset),
                Op::Jalr if features.jumps == Jumps::Work => next = address,
                Op::Jalr if features.jumps == Jumps::AreIgnored => {}
                Op::Csrrs | Op::Csrrw => {
                    let new = |old| if inst.op == Op::Csrrs { old | a } else { a };
                    result = Some(self.access_csr(inst.accessed_csr().unwrap(), new)?);
                }
                _ => return Err(EXCEPTION),
            }
            if let Some(value) = result.filter(|_| inst.rd.0 != 0) {
                self.harts[self.selected].gprs[inst.rd.0 as usize] = value;
            }
            pc = next;
        }
    }

    /// Runs an Access Register command. An error is a `cmderr` code.
    fn command(&mut self, command: u32) -> Result<(), u32> {
        let hart = &self.harts[self.selected];
        assert!(hart.is_halted && !hart.halt_requested && self.status == 0);
        self.commands += 1;
        if hart.never_returns {
            self.status = BUSY;
            return Ok(());
        }
        if command & TRANSFER != 0 {
            self.transfer(command & 0xffff, command & WRITE != 0)?;
        }
        match command & POSTEXEC {
            0 => Ok(()),
            _ => self.execute(),
        }
    }
}

impl Bus for Mock {
    async fn write_each(&mut self, writes: &[(u32, u32)]) -> Result<(), LinkError> {
        for &(address, word) in writes {
            match address / 4 {
                DMCONTROL => self.write_dmcontrol(word),
                COMMAND => {
                    let error = self.command(word).err();
                    self.status |= error.unwrap_or(0) << CMDERR_SHIFT;
                }
                ABSTRACTCS => self.status &= !(word & CMDERR),
                index @ PROGBUF0..HALTSUM0 if index - PROGBUF0 >= self.features.progbufsize => {
                    panic!("a write past the program buffer")
                }
                _ => drop(self.memory.insert(address.into(), word)),
            }
        }
        Ok(())
    }

    async fn read(&mut self, addresses: &[u32]) -> Result<Vec<u32>, LinkError> {
        if self.link_is_down {
            return Err(LinkError::Restarted);
        }
        let impebreak = u32::from(self.features.impebreak) * IMPEBREAK;
        let halted = |mask, hart: &Hart| mask << 1 | u32::from(hart.is_halted);
        let read = |&address: &u32| match address / 4 {
            DMCONTROL => self.active.into(),
            DMSTATUS if self.harts[self.selected].is_halted => ALLHALTED | impebreak,
            DMSTATUS => ALLRESUMEACK | impebreak,
            ABSTRACTCS => self.features.progbufsize << PROGBUFSIZE_SHIFT | self.status | 2,
            HALTSUM0 if self.features.haltsum => self.harts.iter().rfold(0, halted),
            _ => self.load(address.into()) as u32,
        };
        Ok(addresses.iter().map(read).collect())
    }
}
