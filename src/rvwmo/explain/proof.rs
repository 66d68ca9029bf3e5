//! The forms that a proof of a forbidden execution can take.

use super::order::Step;

/// Why an execution is forbidden. Accesses are numbered in the order of `Execution::accesses`.
pub enum Proof {
    /// Nothing could supply this byte of a read, or of final memory.
    NoSource {
        reader: Option<usize>,
        address: u64,
    },
    Cycle(Vec<Step>),
    /// One of the assumptions must hold, and each is refuted.
    Cases(Vec<(Assumption, Proof)>),
    /// Only the checker's full search shows it: no short proof was found.
    Search,
}

/// One case of a proof by cases: a choice of co or of rf.
#[derive(Clone, Copy)]
pub enum Assumption {
    Before(usize, usize),
    Reads(RfEdge),
}

/// An rf edge for some bytes of a doubleword. No `reader` means final memory, and no `source` the
/// initial state.
#[derive(Clone, Copy)]
pub struct RfEdge {
    pub reader: Option<usize>,
    pub source: Option<usize>,
    pub doubleword: u64,
    pub byte_mask: u8,
}
