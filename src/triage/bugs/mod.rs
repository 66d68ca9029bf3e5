//! Tells the bugs of a core apart. A finding is reduced, and the code that is left identifies the
//! bug and suggests errata that avoid it.

mod avoidance;
mod blame;
mod bug;
mod fences;
mod isolation;
mod landings;
mod pairs;
mod pattern;
mod races;
mod reading;
mod reduced_finding;
#[cfg(test)]
mod tests;
mod translations;
mod trials;
mod work;

pub use bug::Bug;
pub use isolation::{Isolation, evident_bug, isolate_bug};
pub use pattern::BugPattern;
pub use reading::{first_impression, is_in_window};
pub use work::work_of;
