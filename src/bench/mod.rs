//! Measures hartfuzz itself: its speed on each target, and its time to find planted faults.

mod detection;
mod error;
mod faults;
mod host;
mod projection;
mod speed;
mod throughput;

pub use detection::{Detection, Method};
pub use error::BenchError;
pub use faults::{FaultBench, FaultResult};
pub use host::generation_rate;
pub use projection::{Assumptions, SupportedBoard};
pub use speed::{SpeedBench, Speeds};
pub use throughput::{Measurement, TargetRole, TargetSpeed, UniqueRead};
