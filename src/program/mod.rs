//! A self-contained test case: the image that a target runs, and what must come of it.

mod image;
pub mod layout;
mod observation;

pub use image::{Image, Segment};
pub use observation::{Ending, Observation, Snapshot};
pub mod elf;
