//! The values that racing stores write inside a loop, where each iteration needs new ones.

use crate::{
    emit::{Emitter, constant, operand},
    isa::{Inst, Op, Reg, RegFile},
};

/// Adding this changes every byte of a value, and no byte repeats within 254 additions.
const STRIDE: u64 = 0x0101_0101_0101_0101;

/// An arithmetic series of values to store. Each loop of a section continues the previous loop's.
#[derive(Default)]
pub(super) struct ValueSeries {
    /// The last value of the series that the previous loop produced.
    latest: Option<u64>,
    /// Inside a loop: the registers that hold the value and the stride.
    registers: Option<[Reg; 2]>,
}

impl ValueSeries {
    /// Claims and loads the registers for the value and the stride, before a loop's body.
    pub fn enter_loop(&mut self, e: &mut Emitter) {
        let first = self.latest.unwrap_or_else(|| e.layout_rng().bits());
        self.registers = Some([first, STRIDE].map(|value| {
            let reg = operand::claim(e, RegFile::Int);
            constant::load_immediate(e, reg, value & e.xlen().mask());
            e.taint_mut().skip_fold(RegFile::Int, reg);
            reg
        }));
    }

    pub fn is_in_loop(&self) -> bool {
        self.registers.is_some()
    }

    /// Emits the addition that makes the next value, and gives its register. `None` outside a loop.
    pub fn next(&self, e: &mut Emitter) -> Option<Reg> {
        let [value, stride] = self.registers?;
        e.emit(Inst::r(Op::Add, value, value, stride));
        // The signature need not hash this value: a wrong one shows in what is stored.
        e.taint_mut().skip_fold(RegFile::Int, value);
        Some(value)
    }

    /// Remembers the value at which the loop stopped, and releases its two registers.
    pub fn leave_loop(&mut self, e: &mut Emitter) {
        let registers = self.registers.take().expect("a loop is open");
        self.latest = Some(e.value(registers[0]));
        for reg in registers {
            e.registers_mut().release(RegFile::Int, reg);
        }
    }
}
