//! Adding instructions to the selected hart's code.

use super::Builder;
use crate::{
    isa::{self, Cause, Class, Compressed, Csr, Extension, File, Inst, Op, Reg},
    iss::{Outlook, Step},
};

/// An instruction in the code.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub pc: u64,
    pub encoding: u32,
}

impl Builder<'_> {
    /// Adds a test instruction that retires, and runs it.
    pub fn emit(&mut self, inst: Inst) {
        let encoding = self.encode(inst);
        self.emit_encoded(inst, encoding);
    }

    pub fn emit_encoded(&mut self, inst: Inst, encoding: u32) -> Placed {
        self.reserve(4);
        let determined = inst
            .accessed_csr()
            .is_none_or(|csr| self.known_bits(csr) == self.xlen.mask());
        let placed = self.place_encoded(encoding);
        self.note_operands(inst);
        let step = self.execute(encoding);
        assert_eq!(
            step,
            Step::Retired,
            "`{}` at {:#x}",
            inst.at(placed.pc, self.xlen),
            placed.pc
        );
        self.retired(inst, determined);
        placed
    }

    /// Adds a test instruction whose result the run decides.
    pub fn emit_racing(&mut self, inst: Inst) -> Placed {
        let encoding = self.encode(inst);
        let placed = self.emit_encoded(inst, encoding);
        self.hart_mut().taint.track(inst, false);
        placed
    }

    /// Adds an instruction that is no test instruction and is not simulated: it waits, or talks to
    /// the CLINT. Its result is tainted, and the hart goes on after it.
    pub fn emit_waiting(&mut self, inst: Inst) -> Placed {
        self.reserve(4);
        let placed = self.place(inst);
        self.resume_here();
        self.hart_mut().taint.track(inst, false);
        placed
    }

    /// Writes an instruction without running it. The caller has reserved its room.
    pub fn place(&mut self, inst: Inst) -> Placed {
        self.reach.count(inst.op);
        self.note_registers(inst);
        let encoding = self.encode(inst);
        self.place_encoded(encoding)
    }

    /// Compresses as often as the program likes to.
    pub fn encode(&mut self, inst: Inst) -> u32 {
        let compress = self.compression > 0.0 && self.luck.chance(self.compression);
        let half = compress.then(|| isa::compress(inst, self.xlen)).flatten();
        half.map_or_else(|| isa::encode(inst), u32::from)
    }

    pub(super) fn place_encoded(&mut self, encoding: u32) -> Placed {
        let length = isa::length(encoding).max(self.instruction_alignment() as usize);
        let pc = self.here();
        if length == 2
            && let Some((form, _)) = Compressed::decode(encoding as u16, self.xlen)
        {
            *self.reach.compressed.entry(form).or_default() += 1;
        }
        self.note_code(pc);
        let address = self.advance(length as u64);
        self.preset(address, &encoding.to_le_bytes()[..length]);
        Placed { pc, encoding }
    }

    pub(super) fn execute(&mut self, encoding: u32) -> Step {
        let iss = &mut self.harts[self.current].iss;
        debug_assert_eq!(iss.fetch(&self.memory).map(|(bits, _)| bits), Ok(encoding));
        debug_assert_ne!(
            iss.outlook(&self.memory, encoding),
            Outlook::Open,
            "{encoding:#x}"
        );
        iss.execute(&mut self.memory, encoding)
    }

    pub(super) fn retired(&mut self, inst: Inst, determined: bool) {
        self.hart_mut().taint.track(inst, determined);
        if matches!(inst.op, Op::Csrrw | Op::Csrrwi) {
            self.set_tainted(Csr(inst.imm as u16), false);
        }
        self.ran(inst, None);
    }

    /// Counts a test instruction that retired or trapped.
    pub(super) fn ran(&mut self, inst: Inst, raised: Option<Cause>) {
        self.reach.count(inst.op);
        self.count_instruction();
        self.note_registers(inst);
        self.cover_instruction(inst, raised);
        for pattern in self.errata {
            if let Some(csr) = pattern.spoils.filter(|_| pattern.matches(inst, raised)) {
                self.set_tainted(csr, true);
            }
        }
    }

    pub(super) fn count_instruction(&mut self) {
        let is_test = !self.frame.is_scaffolding;
        let hart = self.hart_mut();
        hart.instructions += u64::from(is_test);
        hart.executed += 1;
    }

    /// Whether an erratum steers round `inst`, where it raises `raises`.
    pub fn avoids(&self, inst: Inst, raises: Option<Cause>) -> bool {
        self.errata
            .iter()
            .any(|pattern| pattern.steers() && pattern.matches(inst, raises))
    }

    /// What an instruction would do next.
    pub fn outlook(&self, encoding: u32) -> Outlook {
        self.iss().outlook(&self.memory, encoding)
    }

    /// Runs the instruction at the hart's pc, which is in the code already. It is not counted.
    pub fn step(&mut self) {
        let step = self.harts[self.current].iss.step(&mut self.memory);
        assert_eq!(step, Step::Retired);
    }

    /// Runs test code that is there already, up to the end of the code. Its inputs are all known.
    pub fn run_to_here(&mut self) {
        while self.iss().pc != self.here() {
            let fetched = self.iss().fetch(&self.memory).ok();
            let inst = fetched.and_then(|(bits, _)| isa::decode(bits, self.xlen));
            let inst = inst.expect("the builder wrote this code");
            self.note_operands(inst);
            self.step();
            self.retired(inst, true);
        }
    }

    /// Skips code whose effects are all tainted.
    pub fn resume_here(&mut self) {
        self.hart_mut().iss.pc = self.here();
    }

    pub fn load_immediate(&mut self, rd: Reg, value: u64) {
        if self.give(File::Int, rd, value & self.xlen.mask()) {
            return;
        }
        for inst in isa::load_immediate(rd, value, self.xlen) {
            self.emit(inst);
        }
    }

    /// Two instructions at most for any address that the tests use.
    pub fn load_address(&mut self, rd: Reg, address: u64) {
        if self.give(File::Int, rd, address & self.xlen.mask()) {
            return;
        }
        self.reserve(8);
        let distance = self.xlen.signed(address.wrapping_sub(self.here()));
        let low = isa::sign_extend(distance as u64, 12);
        match i32::try_from(distance.wrapping_sub(low)) {
            Ok(high)
                if i32::try_from(self.xlen.signed(address)).is_err() || self.luck.below(2) == 0 =>
            {
                self.emit(Inst::u(Op::Auipc, rd, high >> 12));
                self.emit(Inst::i(Op::Addi, rd, rd, low as i32));
            }
            _ => self.load_immediate(rd, address),
        }
    }

    /// Writes, sets or clears bits of a CSR. It may clobber `link`.
    pub fn update_csr(&mut self, op: Op, csr: Csr, value: u64) {
        debug_assert_eq!(op.class(), Class::Csr);
        let inst = match (op, u8::try_from(value)) {
            (Op::Csrrw, Ok(small @ ..32)) => Inst::csr(Op::Csrrwi, Reg::ZERO, csr, Reg(small)),
            (Op::Csrrs, Ok(small @ ..32)) => Inst::csr(Op::Csrrsi, Reg::ZERO, csr, Reg(small)),
            (Op::Csrrc, Ok(small @ ..32)) => Inst::csr(Op::Csrrci, Reg::ZERO, csr, Reg(small)),
            _ => {
                self.load_address(self.roles.link, value);
                Inst::csr(op, Reg::ZERO, csr, self.roles.link)
            }
        };
        self.emit(inst);
    }

    /// Makes the bits of `field` in a CSR those of `value`, if they are not yet.
    pub fn set_csr_field(&mut self, csr: Csr, field: u64, value: u64) {
        let old = self.csr(csr);
        let (raise, lower) = (field & value & !old, field & !value & old);
        // Setting first never passes through the reserved value of `MPP`.
        for (op, bits) in [(Op::Csrrs, raise), (Op::Csrrc, lower)] {
            if bits != 0 {
                self.update_csr(op, csr, bits);
            }
        }
    }

    /// The spacing of instructions.
    pub fn instruction_alignment(&self) -> u64 {
        if self.profile.isa.has(Extension::C) {
            2
        } else {
            4
        }
    }
}
