//! A pointer that advances through a range of memory in equal steps, and wraps at its end.

use std::ops::Range;

use super::writer::Writer;
use crate::isa::{Op, Reg};

/// The registers of a pointer that advances through a range of memory, and wraps at its end.
pub struct Walk {
    /// Holds the current address.
    pointer: Reg,
    /// Holds the bytes by which the pointer advances.
    step: Reg,
    /// Holds the length of the range.
    span: Reg,
    /// Holds the lowest address from which a step would leave the range.
    limit: Reg,
}

impl Walk {
    /// Starts the pointer at `first`, which is in `range`. `step` must not exceed the range's
    /// length.
    pub fn new(w: &mut Writer, range: Range<u64>, first: u64, step: u64) -> Self {
        Self {
            pointer: w.variable(first),
            step: w.constant(step),
            span: w.constant(range.end - range.start),
            limit: w.constant(range.end - step),
        }
    }

    /// The register that holds the current address.
    pub fn pointer(&self) -> Reg {
        self.pointer
    }

    /// Drafts one step of the pointer, which wraps at the end of the range.
    pub fn advance(&self, w: &mut Writer) {
        let inside = w.label();
        w.branch(Op::Bltu, self.pointer, self.limit, inside);
        w.conditionally(|w| w.binary(Op::Sub, self.pointer, self.pointer, self.span));
        w.bind(inside);
        w.binary(Op::Add, self.pointer, self.pointer, self.step);
    }
}
