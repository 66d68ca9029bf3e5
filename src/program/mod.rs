//! A self-contained test case: the image that a target runs, and the results to expect.

mod bus_trace;
mod check;
pub mod coverage;
pub mod device;
pub mod elf;
mod filter;
mod image;
mod interrupt_window;
pub mod layout;
pub mod listing;
mod observation;
mod origin;
mod section;
mod state;
mod stats;
mod test_case;
mod translation;
mod validate;
mod workload;

pub use bus_trace::{BusHistory, BusTrace, Stall, StallReason, Transfer};
pub use check::{
    Check, Expectation, InterruptSource, Invariant, Landing, PreciseState, Quantity, Slot,
    UNWRITTEN,
};
pub use filter::{LogSubject, RerunFilter};
pub use image::{Image, Segment};
pub use interrupt_window::{InterruptWindow, Violation};
pub use observation::{Assertion, Ending, Observation, Snapshot};
pub use origin::{KeptFragments, Origin, RateFactors};
pub use section::{Action, Comparand, Half, Section, SharedWord, Step, StepSet};
pub use state::{Block, Expected, Register};
pub use stats::ProgramStats;
pub use test_case::{HartPlan, Place, Program, Role, Routine};
pub use translation::{EntryChange, TableEntry, Translation};
pub use workload::{Activity, Algorithm, CodeRange, Participant, Variable, Workload};
