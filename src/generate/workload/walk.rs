//! A pointer that goes round a range of memory in equal steps.

use std::ops::Range;

use super::writer::Writer;
use crate::isa::{Op, Reg};

pub struct Walk {
    pointer: Reg,
    step: Reg,
    span: Reg,
    /// From this address on, a step would leave the range.
    limit: Reg,
}

impl Walk {
    /// `first` is in `range`, and `step` is no more than its length.
    pub fn new(w: &mut Writer, range: Range<u64>, first: u64, step: u64) -> Self {
        Self {
            pointer: w.variable(first),
            step: w.constant(step),
            span: w.constant(range.end - range.start),
            limit: w.constant(range.end - step),
        }
    }

    pub fn pointer(&self) -> Reg {
        self.pointer
    }

    pub fn advance(&self, w: &mut Writer) {
        let inside = w.label();
        w.branch(Op::Bltu, self.pointer, self.limit, inside);
        w.sometimes(|w| w.binary(Op::Sub, self.pointer, self.pointer, self.span));
        w.bind(inside);
        w.binary(Op::Add, self.pointer, self.pointer, self.step);
    }
}
