//! Accesses that race with those of other harts.

pub mod burst;
mod cache_block;
mod compare_swap;
pub mod cycle;
pub mod extension_words;
mod extensions;
mod lr_sc;
mod misaligned;
pub mod random_accesses;
pub mod shared_words;
