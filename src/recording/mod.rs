//! The record of the generator's choices, from which the reducer writes a program again with parts
//! left out.
//!
//! A program is a tree of fragments, and each fragment draws from a random stream of its own. A
//! fragment is sound in whatever state it finds the harts, so leaving fragments out keeps every
//! anchor valid. So that the rest still computes the same values, the record also holds the
//! registers that each fragment chose, the values that it read, and the state in which it started.

mod debug_info;
mod fragment;
mod listing;
mod recorder;

pub use debug_info::{DebugInfo, InitialRegister, InstructionOrigin};
pub use fragment::{Fragment, FragmentKind, Operand, Recording, StartState};
pub use listing::reduced_listing;
pub use recorder::{Pass, Recorder};
