//! The forms that a proof of a forbidden execution can take.

use super::order::ProofStep;

/// Why an execution is forbidden. Accesses are numbered in the order of `Execution::accesses`.
pub enum Proof {
    /// Neither a store nor the initial state supplies the byte at `address` that `reader` read. No
    /// `reader` means the final value of memory.
    NoSource { reader: Option<usize>, address: u64 },
    /// Edges that must all hold in the global memory order, but form a cycle.
    Cycle(Vec<ProofStep>),
    /// One of the assumptions must hold, and each is refuted.
    Cases(Vec<(Assumption, Proof)>),
    /// No short proof was found: only the checker's full search shows that the execution is
    /// forbidden.
    Search,
}

/// One case of a proof by cases: an order of two stores, or the source of a read.
#[derive(Clone, Copy)]
pub enum Assumption {
    /// The first store precedes the second in coherence order.
    Before(usize, usize),
    Reads(RfEdge),
}

/// A reads-from edge for some bytes of a doubleword. No `reader` means final memory, and no
/// `source` the initial state.
#[derive(Clone, Copy)]
pub struct RfEdge {
    pub reader: Option<usize>,
    pub source: Option<usize>,
    pub doubleword: u64,
    pub byte_mask: u8,
}
