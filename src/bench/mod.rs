//! Measures hartfuzz itself: its speed on each target, its time to find planted faults, and the
//! share of mutants that it kills.

mod detection;
mod error;
mod faults;
mod host;
mod mutants;
mod parallel;
mod projection;
mod search;
mod speed;
mod throughput;

pub use detection::{Detection, Method};
pub use error::BenchError;
pub use faults::{FaultBench, FaultResult};
pub use host::generation_rate;
pub use mutants::{Kill, MutantBench, MutantResult, MutantResults};
pub use projection::{Assumptions, SupportedBoard};
pub use speed::{SpeedBench, Speeds};
pub use throughput::{Measurement, TargetRole, TargetSpeed, UniqueRead};
