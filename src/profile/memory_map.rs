//! The physical addresses of RAM and the CLINT.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::number;

/// The `[memory]` table: the physical memory map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MemoryMap {
    #[serde(deserialize_with = "number::read")]
    pub ram_base: u64,
    /// The size of RAM in bytes.
    #[serde(deserialize_with = "number::read")]
    pub ram_size: u64,
    #[serde(deserialize_with = "number::read")]
    pub clint_base: u64,
    /// The distance between the harts' CLINTs, if each hart has its own. Every hart then uses the
    /// first `msip` and `mtimecmp` of its CLINT.
    #[serde(
        default,
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub clint_stride: Option<u64>,
    /// A 4 KiB page where every access raises an access fault.
    #[serde(
        default,
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub hole: Option<u64>,
    /// The base of an uncached alias of RAM, for a core whose caches are not coherent.
    #[serde(
        default,
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub uncached_base: Option<u64>,
    /// Whether racing accesses use cached addresses even though `uncached_base` is set. Only
    /// barriers and flags then use the uncached alias.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cache_shared_words: bool,
    /// Whether the core treats the 64 KiB at the SoC's boot address as I/O: it makes each access
    /// there exactly once, unchanged, and never speculatively. The gateware's test device lies
    /// there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub boot_is_io: bool,
    /// Whether the CPU's coherent DMA port accesses each word atomically, and answers a write only
    /// when every hart can see it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub coherent_dma: bool,
}

impl MemoryMap {
    /// The size of the address range that one CLINT takes.
    pub const CLINT_BYTES: u64 = 0x1_0000;

    /// The address through which harts access the barrier or flag at the RAM `address`.
    pub fn sync_address(&self, address: u64) -> u64 {
        address - self.ram_base + self.uncached_base.unwrap_or(self.ram_base)
    }

    /// The address through which harts make racing accesses to the RAM `address`.
    pub fn shared_address(&self, address: u64) -> u64 {
        match self.cache_shared_words {
            true => address,
            false => self.sync_address(address),
        }
    }

    /// Whether programs may use the DMA master. Its addresses have 32 bits, and it tests nothing if
    /// racing accesses bypass the caches.
    pub fn has_dma(&self) -> bool {
        let is_cached = self.shared_address(self.ram_base) == self.ram_base;
        self.boot_is_io && self.coherent_dma && is_cached && self.ram().end <= 1 << 32
    }

    /// The physical addresses of RAM.
    pub fn ram(&self) -> Range<u64> {
        self.ram_base..self.ram_base + self.ram_size
    }

    /// The CLINT that serves `hart`.
    pub fn clint(&self, hart: usize) -> Range<u64> {
        let start = self.clint_base + self.clint_stride.unwrap_or(0) * hart as u64;
        start..start + Self::CLINT_BYTES
    }

    /// The base-2 logarithm of the distance from one hart's `msip` to the next's.
    pub fn msip_shift(&self) -> u64 {
        self.clint_stride.unwrap_or(4).trailing_zeros().into()
    }

    /// The base-2 logarithm of the distance from one hart's `mtimecmp` to the next's.
    pub fn mtimecmp_shift(&self) -> u64 {
        self.clint_stride.unwrap_or(8).trailing_zeros().into()
    }

    /// The address of the `msip` of `hart`.
    pub fn msip(&self, hart: usize) -> u64 {
        self.clint_base + ((hart as u64) << self.msip_shift())
    }

    /// The address of the `mtimecmp` of `hart`.
    pub fn mtimecmp(&self, hart: usize) -> u64 {
        self.clint_base + 0x4000 + ((hart as u64) << self.mtimecmp_shift())
    }

    /// The address of the `mtime` that `hart` reads.
    pub fn mtime(&self, hart: usize) -> u64 {
        self.clint(hart).start + 0xbff8
    }
}
