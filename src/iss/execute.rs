//! Executes one instruction on a hart, or predicts what it would do.

use super::access::Location;
use super::alu::{alu, branch_taken, extend_load};
use super::atomics::{amo, compares_equal};
use super::csr_file::{INHIBIT_CYCLE, INHIBIT_INSTRET};
use super::envcfg;
use super::exception::Exception;
use super::float::float;
use super::hart::Hart;
use super::memory::Memory;
use super::system::check_system_instruction;
use super::warl::is_predictable_write;
use crate::isa::{
    self, Cause, Class, Compressed, Csr, Extension, Inst, Mode, Op, Reg, rounding, status,
};

/// What an instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Retired,
    Trapped(Exception),
}

/// What an instruction would do on every core that fits the profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prediction {
    /// The instruction retires. An SC may still fail, `wfi` may wait, and only the known
    /// bits of a CSR read are predictable.
    Retires,
    Traps(Exception),
    /// Cores may differ, so a test must not use this instruction in this state.
    Unspecified,
}

/// The effect of an instruction on the registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InstResult {
    /// The value for `rd`, if the instruction has one.
    pub value: u64,
    pub next_pc: u64,
    /// The floating-point exception flags that the instruction raises.
    pub fflags: u8,
}

impl Hart {
    /// Fetches and executes one instruction, or takes its exception. Interrupts are not taken.
    #[inline]
    pub fn step(&mut self, memory: &mut Memory) -> Step {
        match self.fetch(memory) {
            Ok((bits, location)) => {
                location.set_accessed_dirty(memory);
                self.execute(memory, bits)
            }
            Err(exception) => self.step_into_trap(exception),
        }
    }

    /// Executes the encoding `bits` as if it had been fetched at `pc`.
    pub fn execute(&mut self, memory: &mut Memory, bits: u32) -> Step {
        let outcome = self.decode(bits).and_then(|inst| {
            let length = isa::length(bits);
            let sources = self.sources(inst);
            let result = match inst.op.class() {
                Class::Load
                | Class::Store
                | Class::Amo
                | Class::Lr
                | Class::Sc
                | Class::Cas
                | Class::Block => {
                    let location = self.locate_operand(memory, inst)?;
                    location.set_accessed_dirty(memory);
                    let value = match inst.op.class() {
                        Class::Cas => self.compare_and_swap(memory, inst, location.address),
                        Class::Block => self.operate_on_block(memory, inst.op, location.address),
                        _ => self.access_memory(memory, inst.op, &location, sources[1]),
                    };
                    InstResult {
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
            self.retire(inst, result);
            Ok(())
        });
        outcome.map_or_else(
            |exception| self.step_into_trap(exception),
            |()| Step::Retired,
        )
    }

    /// What the encoding `bits` would do at `pc`, leaving its fetch aside.
    pub fn predict(&self, memory: &Memory, bits: u32) -> Prediction {
        let predictable = self.decode(bits).and_then(|inst| match inst.op.class() {
            Class::Load | Class::Store | Class::Amo | Class::Lr | Class::Block => {
                self.locate_operand(memory, inst).map(|_| true)
            }
            // An SC or `amocas` that fails may or may not mark its page dirty.
            Class::Sc | Class::Cas => self
                .locate_operand(memory, inst)
                .map(|location| location.is_single_access()),
            Class::Branch | Class::Jump => self
                .compute(inst, self.pc, isa::length(bits), self.sources(inst))
                .map(|_| true),
            Class::Csr | Class::System => Ok(self.is_predictable(inst)),
            _ => Ok(true),
        });
        match predictable {
            Ok(true) => Prediction::Retires,
            Err(exception) if exception.certain => Prediction::Traps(exception),
            _ => Prediction::Unspecified,
        }
    }

    /// Decodes `bits`, and returns any exception that does not depend on an operand's value.
    #[inline]
    pub fn decode(&self, bits: u32) -> Result<Inst, Exception> {
        let length_supported = isa::length(bits) == 4 || self.csrs.isa.has(Extension::C);
        let decoded = match isa::length(bits) {
            2 => Compressed::decode(bits as u16, self.xlen())
                .and_then(|(form, inst)| form.is_in(self.csrs.isa).then_some(inst)),
            // Without Zicbop, a prefetch is an `ori` that writes `x0`.
            _ => isa::decode(bits, self.xlen()).filter(|inst| {
                self.csrs.isa.has(inst.op.extension()) || inst.op.class() == Class::Prefetch
            }),
        };
        // Only the all-zeros and all-ones encodings are sure to be illegal. Other undefined
        // encodings are reserved, and need not trap.
        let inst = decoded.ok_or_else(|| {
            Exception::illegal_instruction(
                &self.csrs,
                bits,
                bits == u32::MAX || bits == 0 || length_supported && bits as u16 == 0,
            )
        })?;
        match inst.op.extension() {
            Extension::F | Extension::D if self.csrs.status & status::FS == 0 => {
                Err(Exception::illegal_instruction(&self.csrs, bits, true))
            }
            Extension::F | Extension::D if self.rounding_mode(inst) > rounding::NEAREST_AWAY => {
                Err(Exception::illegal_instruction(&self.csrs, bits, false))
            }
            Extension::Zicbom | Extension::Zicboz => {
                match envcfg::allows_block_operation(&self.csrs, self.mode, inst.op) {
                    Some(true) => Ok(inst),
                    known => Err(Exception::illegal_instruction(
                        &self.csrs,
                        bits,
                        known.is_some(),
                    )),
                }
            }
            _ if matches!(inst.op.class(), Class::Csr | Class::System) => {
                check_system_instruction(&self.csrs, self.mode, self.pc, inst, bits).map(|()| inst)
            }
            _ => Ok(inst),
        }
    }

    /// The result of a decoded instruction that touches neither memory nor a CSR.
    #[inline]
    pub fn compute(
        &self,
        inst: Inst,
        pc: u64,
        length: usize,
        sources: [u64; 3],
    ) -> Result<InstResult, Exception> {
        let (op, xlen, [a, b, _]) = (inst.op, self.xlen(), sources);
        let fall_through = self.address(pc, length as i32);
        let (mut next_pc, mut fflags) = (fall_through, 0);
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
                    _ => fall_through,
                };
                if next_pc & (self.csrs.instruction_alignment() - 1) != 0 {
                    return Err(Exception::at_address(
                        &self.csrs,
                        Cause::FetchMisaligned,
                        next_pc,
                        self.mode,
                    ));
                }
                fall_through
            }
            _ => 0,
        };
        Ok(InstResult {
            value,
            next_pc,
            fflags,
        })
    }

    /// Commits an instruction's result to the registers, `pc` and the counters.
    #[inline]
    pub fn retire(&mut self, inst: Inst, result: InstResult) {
        self.write_result(inst, result.value);
        if result.fflags != 0 {
            self.csrs.fflags |= result.fflags;
            self.csrs.status |= status::FS;
        }
        self.pc = result.next_pc;
        self.csrs.cycle = self
            .csrs
            .cycle
            .wrapping_add((self.csrs.countinhibit & INHIBIT_CYCLE == 0).into());
        self.csrs.instret = self
            .csrs
            .instret
            .wrapping_add((self.csrs.countinhibit & INHIBIT_INSTRET == 0).into());
    }

    /// Executes and retires a decoded instruction of class `Csr` or `System`.
    pub fn execute_system(&mut self, inst: Inst, length: usize) {
        let next_pc = match inst.op {
            Op::Mret => self.return_from_trap(Mode::Machine),
            Op::Sret => self.return_from_trap(Mode::Supervisor),
            _ => self.address(self.pc, length as i32),
        };
        let csr = inst.accessed_csr();
        let write = csr.and_then(|csr| Some((csr, self.csr_write_value(inst, csr)?)));
        let instret = self.csrs.instret;
        self.retire(
            inst,
            InstResult {
                value: csr.map_or(0, |csr| self.csr(csr)),
                next_pc,
                fflags: 0,
            },
        );
        if let Some((csr, value)) = write {
            // A write to `minstret` takes the place of its increment.
            if matches!(csr, Csr::MINSTRET | Csr::MINSTRETH) {
                self.csrs.instret = instret;
            }
            self.set_csr(csr, value);
        }
    }

    /// `base + offset`, wrapped to XLEN bits.
    #[inline]
    pub fn address(&self, base: u64, offset: i32) -> u64 {
        base.wrapping_add_signed(offset.into()) & self.xlen().mask()
    }

    /// Takes `exception`, and returns it as the outcome of the current instruction.
    #[cold]
    fn step_into_trap(&mut self, exception: Exception) -> Step {
        self.take_exception(exception);
        Step::Trapped(exception)
    }

    /// The rounding mode that `inst` uses: its own, or that in `frm` if its own is dynamic.
    #[inline]
    fn rounding_mode(&self, inst: Inst) -> u8 {
        if inst.rm == rounding::DYNAMIC {
            self.csrs.frm
        } else {
            inst.rm
        }
    }

    /// Translates and checks the memory address of `inst`.
    #[inline]
    fn locate_operand(&self, memory: &Memory, inst: Inst) -> Result<Location, Exception> {
        let address = self.address(self.x[inst.rs1.index()], inst.imm);
        self.locate(memory, inst.op, address, &mut |address| {
            self.walk(memory, address)
        })
    }

    /// Performs an allowed access, and returns the value for `rd`. An SC succeeds if it has its
    /// LR's address.
    #[inline]
    fn access_memory(
        &mut self,
        memory: &mut Memory,
        op: Op,
        location: &Location,
        data: u64,
    ) -> u64 {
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

    /// Performs an allowed `amocas` at a physical address, and returns the value for `rd`. The
    /// second register of a pair is written here.
    pub fn compare_and_swap(&mut self, memory: &mut Memory, inst: Inst, address: u64) -> u64 {
        let size = inst.op.size().min(self.xlen().bytes());
        let halves = 0..inst.op.size() / size;
        let at = |half: usize| address + (half * size) as u64;
        // Both halves of a pair that starts at `x0` read as zero.
        let operand = |first: Reg, half| self.x[first.index() + half * usize::from(first.0 != 0)];
        let old = [0, 1].map(|half| memory.read(at(half), size));
        let is_equal = |half: usize| compares_equal(old[half], operand(inst.rd, half), size);
        if halves.clone().all(is_equal) {
            for half in halves.clone() {
                memory.write(at(half), size, operand(inst.rs2, half));
            }
        }
        if halves.len() == 1 {
            return extend_load(inst.op, old[0], self.xlen());
        } else if inst.rd != Reg::ZERO {
            self.x[inst.rd.index() + 1] = old[1];
        }
        old[0]
    }

    /// Performs an allowed `cbo` on the block at `start`. The ISS has no cache, so only `cbo.zero`
    /// has an effect. The caller must make sure that `cbo.inval` would discard no store on a real
    /// core.
    fn operate_on_block(&self, memory: &mut Memory, op: Op, start: u64) -> u64 {
        if op == Op::CboZero {
            for offset in (0..self.csrs.profile.cache_block_bytes()).step_by(8) {
                memory.write(start + offset, 8, 0);
            }
        }
        0
    }

    /// What a CSR instruction writes, if it writes.
    fn csr_write_value(&self, inst: Inst, csr: Csr) -> Option<u64> {
        let operand = if inst.op.rs1().is_some() {
            self.x[inst.rs1.index()]
        } else {
            inst.rs1.0.into()
        };
        inst.writes_csr().then(|| match inst.op {
            Op::Csrrw | Op::Csrrwi => operand,
            Op::Csrrs | Op::Csrrsi => self.csr(csr) | operand,
            _ => self.csr(csr) & !operand,
        })
    }

    /// Whether a decoded CSR or system instruction has the same effect on every core.
    fn is_predictable(&self, inst: Inst) -> bool {
        let mprv_predictable =
            self.csrs.status & status::MPRV == 0 || self.csrs.profile.choices.xret_clears_mprv;
        match (inst.op, inst.accessed_csr()) {
            (Op::Mret, _) => {
                mprv_predictable || self.csrs.previous_mode(Mode::Machine) == Mode::Machine
            }
            (Op::Sret, _) => mprv_predictable,
            (_, Some(csr)) => self
                .csr_write_value(inst, csr)
                .is_none_or(|value| is_predictable_write(&self.csrs, csr, value)),
            _ => true,
        }
    }
}
