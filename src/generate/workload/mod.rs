//! What locks and streams are built from: loops, atomics, ordering, and harts that meet.

pub mod atomics;
pub mod meeting;
pub mod ordering;
pub mod results;
pub mod signals;
pub mod sizes;
pub mod walk;
pub mod writer;
