//! Physical memory protection.

use std::ops::Range;

use super::access::Access;
use crate::isa::{Mode, pmp::*};
use crate::profile::Profile;

/// The byte range of a PMP entry that is on and not empty.
#[derive(Clone, Copy, Debug)]
struct Region {
    /// The number of the PMP entry.
    index: usize,
    /// The physical address of the region's first byte.
    start: u64,
    /// The physical address just past the region.
    end: u64,
    /// The entry's byte of `pmpcfg`.
    config: u8,
}

/// The PMP registers of a hart, and the regions that they describe.
#[derive(Clone, Debug)]
pub(super) struct Pmp {
    /// Each entry's byte of `pmpcfg`.
    configs: Vec<u8>,
    /// Each entry's `pmpaddr`, before the granularity is applied.
    addresses: Vec<u64>,
    /// The granularity, in the units of `pmpaddr`.
    grain: u64,
    /// The bits of a `pmpaddr` that the core is known to hold.
    address_mask: u64,
    /// The active regions, highest priority first, as derived from `configs` and `addresses`.
    regions: Vec<Region>,
}

impl Pmp {
    pub fn new(profile: &Profile) -> Pmp {
        Pmp {
            configs: vec![0; profile.pmp.regions],
            addresses: vec![0; profile.pmp.regions],
            grain: profile.pmp.granularity / 4,
            address_mask: (1 << (profile.choices.physical_address_bits - 2)) - 1,
            regions: Vec::new(),
        }
    }

    /// The `pmpcfg` byte of entry `index`. Zero for an entry that the core lacks.
    pub fn config(&self, index: usize) -> u8 {
        self.configs.get(index).copied().unwrap_or(0)
    }

    /// What `pmpaddr<index>` reads as, given the granularity.
    pub fn address(&self, index: usize) -> u64 {
        let stored = self.addresses.get(index).copied().unwrap_or(0);
        match self.config(index) & MATCHING {
            NAPOT => stored | (self.grain - 1) >> 1,
            _ => stored & !(self.grain - 1),
        }
    }

    /// The configuration byte nearest to `raw` that every core must keep as written.
    pub fn legal_config(&self, index: usize, raw: u8) -> u8 {
        let mut config = raw & (R | W | X | MATCHING | LOCKED);
        if config & R == 0 {
            config &= !W;
        }
        if config & MATCHING == NA4 && self.grain > 1 {
            config |= NAPOT;
        }
        if index < self.configs.len() {
            config
        } else {
            0
        }
    }

    /// `raw` without the bits that a `pmpaddr` is not known to hold.
    pub fn legal_address(&self, raw: u64) -> u64 {
        raw & self.address_mask
    }

    /// Writes the `pmpcfg` bytes of the entries from number `first` on, except those that are
    /// locked.
    pub fn set_configs(&mut self, first: usize, configs: &[u8]) {
        for (index, &raw) in (first..self.configs.len()).zip(configs) {
            if self.configs[index] & LOCKED == 0 {
                self.configs[index] = self.legal_config(index, raw);
            }
        }
        self.rebuild_regions();
    }

    /// Writes `pmpaddr<index>`, unless a lock protects it.
    pub fn set_address(&mut self, index: usize, raw: u64) {
        let locked = self.config(index) & LOCKED != 0
            || self.config(index + 1) & (LOCKED | MATCHING) == LOCKED | TOR;
        if !locked && index < self.addresses.len() {
            self.addresses[index] = self.legal_address(raw);
            self.rebuild_regions();
        }
    }

    /// Derives the active regions anew from the PMP registers.
    fn rebuild_regions(&mut self) {
        self.regions.clear();
        for (index, &config) in self.configs.iter().enumerate() {
            let address = self.address(index);
            let (start, end) = match config & MATCHING {
                TOR => (
                    index
                        .checked_sub(1)
                        .map_or(0, |below| self.addresses[below] & !(self.grain - 1)),
                    address,
                ),
                NA4 => (address, address + 1),
                NAPOT => (address & (address + 1), (address | (address + 1)) + 1),
                _ => continue,
            };
            if start < end {
                self.regions.push(Region {
                    index,
                    start: start << 2,
                    end: end << 2,
                    config,
                });
            }
        }
    }

    /// The first entry that matches any of these bytes: its index, its range and its configuration.
    pub fn matching(&self, address: u64, size: usize) -> Option<(usize, Range<u64>, u8)> {
        let end = address.saturating_add(size as u64);
        let region = self
            .regions
            .iter()
            .find(|r| address < r.end && r.start < end)?;
        Some((region.index, region.start..region.end, region.config))
    }

    /// Whether PMP lets `mode` make this access to `size` bytes at the physical `address`.
    #[inline]
    pub fn allows(&self, address: u64, size: usize, access: Access, mode: Mode) -> bool {
        let end = address.saturating_add(size as u64);
        let Some(region) = self
            .regions
            .iter()
            .find(|r| address < r.end && r.start < end)
        else {
            return mode == Mode::Machine || self.configs.is_empty();
        };
        let permission = match access {
            Access::Fetch => X,
            Access::Load => R,
            Access::Store => W,
        };
        let exempt = mode == Mode::Machine && region.config & LOCKED == 0;
        region.start <= address && end <= region.end && (exempt || region.config & permission != 0)
    }
}
