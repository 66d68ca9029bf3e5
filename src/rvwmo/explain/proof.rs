//! The forms that a proof of a forbidden execution can take.

use super::order::ProofStep;

/// Why an execution is forbidden. Accesses are numbered in the order of `Execution::accesses`.
pub enum Proof {
    /// Neither a store nor the initial state supplies the byte at `address` that `reader` read. If
    /// `reader` is `None`, the byte is part of the final value of memory.
    NoSource { reader: Option<usize>, address: u64 },
    /// Edges that must all hold in the global memory order, but form a cycle.
    Cycle(Vec<ProofStep>),
    /// A proof by cases: one of the assumptions must hold, and each comes with a proof that it
    /// cannot.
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
    /// A read takes its value from a certain store.
    Reads(RfEdge),
}

/// A reads-from edge for some bytes of a doubleword: `reader` took those bytes from `source`.
#[derive(Clone, Copy)]
pub struct RfEdge {
    /// The proof's number for the read, or `None` for the final value of memory.
    pub reader: Option<usize>,
    /// The proof's number for the store, or `None` for the initial state.
    pub source: Option<usize>,
    /// The address of the doubleword, divided by 8.
    pub doubleword: u64,
    /// The bytes of the doubleword that the edge is about, a bit each.
    pub byte_mask: u8,
}
