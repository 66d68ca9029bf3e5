//! The table of edge-case operands in each hart's data area.

use crate::emit::{
    Emitter,
    ram_map::{CONSTANTS_OFFSET, CONSTANTS_PER_KIND},
};

/// The kinds of operand in a hart's table of constants, in their order there.
#[derive(Clone, Copy)]
pub enum ConstantKind {
    Integer,
    /// A single-precision floating-point value.
    Single,
    /// A double-precision floating-point value.
    Double,
}

/// The offset from the data register of a random constant of this kind.
pub fn random_offset(e: &mut Emitter, kind: ConstantKind) -> i32 {
    let index = kind as u64 * CONSTANTS_PER_KIND + e.rng().multiple_below(1, CONSTANTS_PER_KIND);
    (CONSTANTS_OFFSET + 8 * index) as i32
}
