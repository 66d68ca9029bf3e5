//! The building blocks of workloads (locks, queues, streams and device tests): loops, atomics,
//! ordering and barriers.

pub mod atomics;
pub mod ordering;
pub mod partial_barrier;
pub mod results;
pub mod signals;
pub mod sizes;
pub mod walk;
pub mod writer;
