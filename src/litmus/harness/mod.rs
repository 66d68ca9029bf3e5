//! Compiles a litmus test into an image that runs it many times, and reads the final states back.

mod error;
mod image;
mod lower;
mod memory_map;

pub use image::Harness;
