//! The start of RAM, as `firmware/layout.h` fixes it for firmware and host.

mod header {
    include!(concat!(env!("OUT_DIR"), "/layout.rs"));
}

pub const MAX_HARTS: usize = header::HF_MAX_HARTS as usize;
pub const ENTRY_OFFSET: u64 = header::HF_ENTRY_OFFSET as u64;
pub const TIMING_SEED_OFFSET: u64 = header::HF_TIMING_SEED_OFFSET as u64;
pub const EXIT_OFFSET: u64 = header::HF_EXIT_OFFSET as u64;
pub const IMAGE_OFFSET: u64 = header::HF_IMAGE_OFFSET as u64;
pub const EXIT_FINISHED: u64 = header::HF_EXIT_FINISHED as u64;
pub const EXIT_STRAY_TRAP: u64 = header::HF_EXIT_STRAY_TRAP as u64;
