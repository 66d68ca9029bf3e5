//! Accesses that race with those of other harts.

pub mod burst;
pub mod cycle;
mod lr_sc;
pub mod random_accesses;
pub mod shared_words;
