//! Running one instruction, or foreseeing what it would do.

use super::csr::{INHIBIT_CYCLE, INHIBIT_INSTRET};
use super::float::float;
use super::{Exception, Hart, Location, Memory, alu, amo, branch_taken, extend_load};
use crate::isa::{self, Cause, Class, Csr, Extension, Inst, Mode, Op, rounding, status};
use crate::profile::Paging;

/// What an instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Retired,
    Trapped(Exception),
}

/// What an instruction would do on every core that fits the profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// Even so, an SC may fail, `wfi` may wait, and a CSR read has only its known bits.
    Retires,
    Traps(Exception),
    /// Cores may differ, so a test must not hold this instruction here.
    Open,
}

/// The effect of an instruction on the registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Computed {
    /// For `rd`, if there is one.
    pub value: u64,
    pub next_pc: u64,
    pub fflags: u8,
}

impl Hart {
    /// Fetches and runs one instruction, or takes its trap. It takes no interrupt.
    #[inline]
    pub fn step(&mut self, memory: &mut Memory) -> Step {
        match self.fetch(memory) {
            Ok((bits, location)) => {
                location.mark_pages(memory);
                self.execute(memory, bits)
            }
            Err(exception) => self.trap(exception),
        }
    }

    /// Runs these bits as if they had been fetched at `pc`.
    pub fn execute(&mut self, memory: &mut Memory, bits: u32) -> Step {
        let result = self.admit(bits).and_then(|inst| {
            let length = isa::length(bits);
            let sources = self.sources(inst);
            let computed = match inst.op.class() {
                Class::Load | Class::Store | Class::Amo | Class::Lr | Class::Sc => {
                    let location = self.locate_now(memory, inst)?;
                    let value = self.access(memory, inst.op, &location, sources[1]);
                    Computed {
                        value,
                        next_pc: self.address(self.pc, length as i32),
                        fflags: 0,
                    }
                }
                Class::Csr | Class::System => {
                    self.sample_clint(memory);
                    self.execute_system(inst, length);
                    return Ok(());
                }
                _ => self.compute(inst, self.pc, length, sources)?,
            };
            self.retire(inst, computed);
            Ok(())
        });
        result.map_or_else(|exception| self.trap(exception), |()| Step::Retired)
    }

    /// What these bits would do at `pc`, their fetch aside. It changes nothing.
    pub fn outlook(&self, memory: &Memory, bits: u32) -> Outlook {
        let settled = self.admit(bits).and_then(|inst| match inst.op.class() {
            Class::Load | Class::Store | Class::Amo | Class::Lr => {
                self.locate_now(memory, inst).map(|_| true)
            }
            // An SC that fails may or may not mark its page dirty.
            Class::Sc => self
                .locate_now(memory, inst)
                .map(|location| location.is_plain()),
            Class::Branch | Class::Jump => self
                .compute(inst, self.pc, isa::length(bits), self.sources(inst))
                .map(|_| true),
            Class::Csr | Class::System => Ok(self.is_settled(inst)),
            _ => Ok(true),
        });
        match settled {
            Ok(true) => Outlook::Retires,
            Err(exception) if exception.certain => Outlook::Traps(exception),
            _ => Outlook::Open,
        }
    }

    /// Decodes, and raises every exception that does not depend on a register's value.
    #[inline]
    pub fn admit(&self, bits: u32) -> Result<Inst, Exception> {
        let present = isa::length(bits) == 4 || self.isa.has(Extension::C);
        let decoded = isa::decode(bits, self.xlen())
            .filter(|inst| present && self.isa.has(inst.op.extension()));
        // Only these two patterns are illegal for good. The rest is reserved, and need not trap.
        let inst = decoded.ok_or_else(|| {
            self.illegal(
                bits,
                bits == u32::MAX || bits == 0 || present && bits as u16 == 0,
            )
        })?;
        match inst.op.extension() {
            Extension::F | Extension::D if self.status & status::FS == 0 => {
                Err(self.illegal(bits, true))
            }
            Extension::F | Extension::D if self.rounding_mode(inst) > rounding::NEAREST_AWAY => {
                Err(self.illegal(bits, false))
            }
            _ if matches!(inst.op.class(), Class::Csr | Class::System) => {
                self.admit_system(inst, bits).map(|()| inst)
            }
            _ => Ok(inst),
        }
    }

    /// The effect of an admitted instruction that touches neither memory nor a CSR.
    #[inline]
    pub fn compute(
        &self,
        inst: Inst,
        pc: u64,
        length: usize,
        sources: [u64; 3],
    ) -> Result<Computed, Exception> {
        let (op, xlen, [a, b, _]) = (inst.op, self.xlen(), sources);
        let following = self.address(pc, length as i32);
        let (mut next_pc, mut fflags) = (following, 0);
        let value = match op.class() {
            Class::Alu | Class::MulDiv => alu(
                op,
                a,
                if op.rs2().is_some() {
                    b
                } else {
                    inst.imm as u64
                },
                xlen,
            ),
            Class::Upper => self.address(if op == Op::Auipc { pc } else { 0 }, inst.imm << 12),
            Class::Float => {
                let (value, flags) = float(op, sources, self.rounding_mode(inst), xlen);
                fflags = flags;
                value
            }
            Class::Branch | Class::Jump => {
                next_pc = match op {
                    Op::Jalr => self.address(a, inst.imm) & !1,
                    _ if op == Op::Jal || branch_taken(op, a, b, xlen) => {
                        self.address(pc, inst.imm)
                    }
                    _ => following,
                };
                if next_pc & (self.instruction_alignment() - 1) != 0 {
                    return Err(self.address_exception(Cause::FetchMisaligned, next_pc, self.mode));
                }
                following
            }
            _ => 0,
        };
        Ok(Computed {
            value,
            next_pc,
            fflags,
        })
    }

    /// Makes an instruction's effect part of the state.
    #[inline]
    pub fn retire(&mut self, inst: Inst, computed: Computed) {
        self.write_result(inst, computed.value);
        if computed.fflags != 0 {
            self.fflags |= computed.fflags;
            self.status |= status::FS;
        }
        self.pc = computed.next_pc;
        self.cycle = self
            .cycle
            .wrapping_add((self.countinhibit & INHIBIT_CYCLE == 0).into());
        self.instret = self
            .instret
            .wrapping_add((self.countinhibit & INHIBIT_INSTRET == 0).into());
    }

    /// Runs and retires an admitted instruction of class `Csr` or `System`.
    pub fn execute_system(&mut self, inst: Inst, length: usize) {
        let next_pc = match inst.op {
            Op::Mret => self.leave(Mode::Machine),
            Op::Sret => self.leave(Mode::Supervisor),
            _ => self.address(self.pc, length as i32),
        };
        let csr = inst.accessed_csr();
        let write = csr.and_then(|csr| Some((csr, self.value_to_write(inst, csr)?)));
        let instret = self.instret;
        self.retire(
            inst,
            Computed {
                value: csr.map_or(0, |csr| self.csr(csr)),
                next_pc,
                fflags: 0,
            },
        );
        if let Some((csr, value)) = write {
            // A write to the counter takes the place of its increment.
            if matches!(csr, Csr::MINSTRET | Csr::MINSTRETH) {
                self.instret = instret;
            }
            self.set_csr(csr, value);
        }
    }

    /// `base + offset`, as wide as a register.
    #[inline]
    pub fn address(&self, base: u64, offset: i32) -> u64 {
        base.wrapping_add_signed(offset.into()) & self.xlen().mask()
    }

    #[cold]
    fn trap(&mut self, exception: Exception) -> Step {
        self.take_exception(exception);
        Step::Trapped(exception)
    }

    #[cold]
    fn illegal(&self, bits: u32, certain: bool) -> Exception {
        let bits = if isa::length(bits) == 2 {
            bits & 0xffff
        } else {
            bits
        };
        // Cores differ on how long an instruction of all ones is.
        let exact = bits != u32::MAX;
        self.exception(Cause::IllegalInstruction, bits.into(), exact)
            .certain_if(certain)
    }

    #[inline]
    fn rounding_mode(&self, inst: Inst) -> u8 {
        if inst.rm == rounding::DYNAMIC {
            self.frm
        } else {
            inst.rm
        }
    }

    #[inline]
    fn locate_now(&self, memory: &Memory, inst: Inst) -> Result<Location, Exception> {
        let address = self.address(self.x[inst.rs1.index()], inst.imm);
        self.locate(memory, inst.op, address, &mut |address| {
            self.walk(memory, address)
        })
    }

    /// Does an allowed access, and gives the value for `rd`. An SC succeeds at its LR's address.
    #[inline]
    fn access(&mut self, memory: &mut Memory, op: Op, location: &Location, data: u64) -> u64 {
        location.mark_pages(memory);
        let (class, size) = (op.class(), op.size());
        if class == Class::Sc && self.reservation.take() != Some(location.address) {
            return 1;
        }
        if matches!(class, Class::Store | Class::Sc) {
            location.write(memory, size, data);
            return 0;
        }
        let old = location.read(memory, size);
        match class {
            Class::Amo => location.write(memory, size, amo(op, old, data)),
            Class::Lr => self.reservation = Some(location.address),
            _ => {}
        }
        extend_load(op, old, self.xlen())
    }

    fn admit_system(&self, inst: Inst, bits: u32) -> Result<(), Exception> {
        let profile = &self.profile;
        let barred = |trap_bit: u64| {
            self.mode == Mode::User || self.mode == Mode::Supervisor && self.status & trap_bit != 0
        };
        let certain = match inst.op {
            Op::Ecall => {
                let cause = match self.mode {
                    Mode::User => Cause::UserEcall,
                    Mode::Supervisor => Cause::SupervisorEcall,
                    Mode::Machine => Cause::MachineEcall,
                };
                return Err(self.exception(cause, 0, true));
            }
            Op::Ebreak => return Err(self.exception(Cause::Breakpoint, self.pc, true)),
            Op::Mret if self.mode != Mode::Machine => true,
            Op::Sret if !profile.has_mode(Mode::Supervisor) => false,
            Op::Sret if barred(status::TSR) => true,
            Op::SfenceVma if profile.paging == Paging::None => false,
            Op::SfenceVma if barred(status::TVM) => true,
            Op::Wfi if self.mode != Mode::Machine && self.status & status::TW != 0 => {
                profile.choices.wfi_traps
            }
            Op::Wfi if self.mode == Mode::User && profile.has_mode(Mode::Supervisor) => {
                profile.choices.wfi_traps
            }
            _ => match inst
                .accessed_csr()
                .map(|csr| self.check_csr_access(csr, inst.writes_csr()))
            {
                Some(Err(refusal)) => refusal.certain,
                _ => return Ok(()),
            },
        };
        Err(self.illegal(bits, certain))
    }

    /// Whether an admitted system instruction has the same effect on every core.
    fn is_settled(&self, inst: Inst) -> bool {
        let mprv_settled = self.status & status::MPRV == 0 || self.profile.choices.xret_clears_mprv;
        match (inst.op, inst.accessed_csr()) {
            (Op::Mret, _) => mprv_settled || self.previous_mode(Mode::Machine) == Mode::Machine,
            (Op::Sret, _) => mprv_settled,
            (_, Some(csr)) => self
                .value_to_write(inst, csr)
                .is_none_or(|value| self.is_settled_write(csr, value)),
            _ => true,
        }
    }
}
