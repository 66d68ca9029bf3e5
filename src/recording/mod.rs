//! The record of the generator's choices, from which the reducer writes a program again with parts
//! left out.
//!
//! A program is a tree of fragments (parts that the reducer can leave out), each with its own
//! random stream. A fragment is valid whatever state the harts are in, so the program stays valid
//! when others are left out. The record also holds the registers that each fragment chose, the
//! values that it read and the state in which it started, so that the rest still computes the same
//! values.

mod debug_info;
mod fragment;
mod listing;
mod recorder;

pub use debug_info::{DebugInfo, InitialRegister, InstructionOrigin};
pub use fragment::{Fragment, FragmentKind, Operand, Recording, StartState};
pub use listing::reduced_listing;
pub use recorder::{Pass, Recorder};
