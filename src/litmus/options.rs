//! The settings under which a litmus test is explored.

use super::test::VARIABLE_SPACING;
use crate::isa::{Extension, Xlen};
use crate::profile::{MemoryModel, Profile};

/// The settings under which a litmus test's allowed final states are listed.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub model: MemoryModel,
    /// The size in bytes of the aligned block around an LR's address in which an SC may succeed. It
    /// may always succeed within the bytes that the LR read.
    pub reservation: u64,
    /// How many times a thread may jump back to each label.
    pub unroll: u32,
    /// Split every load and store into parts as small as the test's smallest access, as herd7's
    /// mixed-size mode does. The manual allows that only if the access is misaligned.
    pub split_accesses: bool,
    /// Whether loads and stores that Zalasr can encode count as Zalasr instructions, which are
    /// RCsc.
    pub has_zalasr: bool,
    pub xlen: Xlen,
    /// The work budget for listing the allowed states, in search steps, including the checker's.
    pub max_steps: u64,
}

impl Options {
    pub const DEFAULT: Self = Self {
        model: MemoryModel::Rvwmo,
        reservation: 1,
        unroll: 2,
        split_accesses: false,
        has_zalasr: false,
        xlen: Xlen::Rv64,
        max_steps: 1_000_000_000,
    };

    /// The options under which every legal behaviour of this core is allowed. The harness gives
    /// each variable its own cache lines, so an SC can succeed on another variable only if a
    /// reservation is larger than a line.
    pub fn for_core(profile: &Profile) -> Self {
        let within_line = profile.choices.reservation_bytes <= profile.cache.line_bytes;
        Self {
            model: profile.memory_model,
            reservation: if within_line {
                VARIABLE_SPACING
            } else {
                u64::MAX
            },
            has_zalasr: profile.isa.has(Extension::Zalasr),
            xlen: profile.xlen(),
            ..Self::DEFAULT
        }
    }

    /// Whether an LR of `size` bytes at `reserved` lets an SC to `address` succeed.
    pub(super) fn reserves(&self, reserved: u64, size: u8, address: u64) -> bool {
        let block = self.reservation.max(size.into());
        reserved / block == address / block
    }
}
