//! The physical memory that the harts share: RAM and a CLINT.

use crate::isa::Interrupt;
use crate::profile::{MemoryMap, Profile};

/// The physical memory that the simulated harts share: RAM and a CLINT.
#[derive(Clone, Debug)]
pub struct Memory {
    /// The physical addresses of RAM and of the CLINT.
    map: MemoryMap,
    /// The bytes of RAM, plus seven spare ones so that every access can move a whole doubleword.
    ram: Vec<u8>,
    /// A bit for each doubleword that [`Memory::write`] has touched.
    written: Vec<u64>,
    /// For each hart, the CLINT's software-interrupt bit.
    pub msip: Vec<bool>,
    /// Whether `msip` raises the harts' software interrupts.
    is_msip_wired: bool,
    /// For each hart, the CLINT's timer compare value.
    pub mtimecmp: Vec<u64>,
    /// The CLINT's timer. Only the caller advances it.
    pub mtime: u64,
    /// For each hart, the value of `mtime` from which its external line is high.
    pub external_due: Vec<u64>,
    /// The address of an I/O page at which loads and stores do not fault. The caller models the
    /// device.
    pub device_page: Option<u64>,
}

/// A register of the CLINT.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ClintRegister {
    /// The `msip` of the hart with this ID.
    Msip(usize),
    /// The `mtimecmp` of the hart with this ID.
    Mtimecmp(usize),
    Mtime,
    /// The register through which harts raise and clear external interrupts: see
    /// `firmware/layout.h`.
    Lines,
}

/// A mask of the low `size` bytes.
#[inline]
fn low_bytes(size: usize) -> u64 {
    u64::MAX >> (64 - 8 * size)
}

impl Memory {
    /// Zeroed RAM, and a CLINT with no interrupt pending.
    pub fn new(profile: &Profile) -> Memory {
        Memory {
            map: profile.memory,
            ram: vec![0; profile.memory.ram_size as usize + 7],
            written: vec![0; profile.memory.ram_size as usize / 512 + 1],
            msip: vec![false; profile.harts],
            is_msip_wired: profile.choices.software_interrupt,
            mtimecmp: vec![u64::MAX; profile.harts],
            mtime: 0,
            external_due: vec![u64::MAX; profile.harts],
            device_page: None,
        }
    }

    /// Whether all `size` bytes at `address` lie in RAM or in its uncached alias.
    #[inline]
    pub fn is_ram(&self, address: u64, size: usize) -> bool {
        self.offset(address, size).is_some()
    }

    /// The index in `ram` of an access through RAM or its uncached alias. `None` if it is outside
    /// both.
    #[inline]
    fn offset(&self, address: u64, size: usize) -> Option<usize> {
        let last = self.map.ram_size.checked_sub(size as u64)?;
        let from = |base: u64| Some(address.wrapping_sub(base)).filter(|&offset| offset <= last);
        let offset = from(self.map.ram_base).or_else(|| from(self.map.uncached_base?))?;
        Some(offset as usize)
    }

    /// The addresses of the doublewords that have been stored to.
    pub fn written(&self) -> impl Iterator<Item = u64> {
        let groups = (0..).zip(&self.written).filter(|(_, bits)| **bits != 0);
        groups.flat_map(move |(group, bits)| {
            let set = (0..64).filter(move |bit| bits >> bit & 1 != 0);
            set.map(move |bit| self.map.ram_base + 512 * group + 8 * bit)
        })
    }

    /// The `length` bytes of RAM at `address`.
    ///
    /// # Panics
    /// If the range is not in RAM.
    pub fn bytes(&self, address: u64, length: usize) -> &[u8] {
        &self.ram[self.offset(address, length).expect("a range in RAM")..][..length]
    }

    /// The `length` bytes of RAM at `address`. Writes to them do not count in [`Self::written`].
    ///
    /// # Panics
    /// If the range is not in RAM.
    pub fn bytes_mut(&mut self, address: u64, length: usize) -> &mut [u8] {
        let offset = self.offset(address, length).expect("a range in RAM");
        &mut self.ram[offset..][..length]
    }

    /// The eight bytes at `offset` in RAM, as a little-endian value.
    #[inline]
    fn doubleword(&self, offset: usize) -> u64 {
        u64::from_le_bytes(
            *self.ram[offset..]
                .first_chunk()
                .expect("spare bytes follow RAM"),
        )
    }

    /// Reads 1 to 8 bytes of RAM or the CLINT. Any other address reads as zero.
    #[inline]
    pub fn read(&self, address: u64, size: usize) -> u64 {
        let value = match self.offset(address, size) {
            Some(offset) => self.doubleword(offset),
            None => self
                .clint_register(address)
                .map_or(0, |(register, at)| self.read_clint(register) >> at),
        };
        value & low_bytes(size)
    }

    /// Writes 1 to 8 bytes of RAM or the CLINT. A write to any other address is dropped.
    #[inline]
    pub fn write(&mut self, address: u64, size: usize, value: u64) {
        let mask = low_bytes(size);
        if let Some(offset) = self.offset(address, size) {
            let merged = self.doubleword(offset) & !mask | value & mask;
            self.ram[offset..][..8].copy_from_slice(&merged.to_le_bytes());
            for byte in [offset, offset + size - 1] {
                self.written[byte / 512] |= 1 << (byte / 8 % 64);
            }
        } else if let Some((register, at)) = self.clint_register(address) {
            let merged = self.read_clint(register) & !(mask << at) | (value & mask) << at;
            match register {
                ClintRegister::Msip(hart) => self.msip[hart] = merged & 1 != 0,
                ClintRegister::Mtimecmp(hart) => self.mtimecmp[hart] = merged,
                ClintRegister::Mtime => self.mtime = merged,
                ClintRegister::Lines => self.request_line(merged as u8, merged >> 8),
            }
        }
    }

    /// The address of the register for the external interrupt lines, in an unused part of the
    /// CLINT.
    pub fn lines_register(&self) -> u64 {
        self.map.clint_base + 0x37f8
    }

    /// Schedules the external interrupt of `hart` after a delay of a random number ANDed with
    /// `mask`. A `mask` of zero clears the interrupt instead.
    fn request_line(&mut self, hart: u8, mask: u64) {
        let random = self.mtime.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        if let Some(due) = self.external_due.get_mut(usize::from(hart)) {
            // The delay is in cycles, and one tick of `mtime` stands for about eight.
            *due = match mask {
                0 => u64::MAX,
                _ => self.mtime.wrapping_add((random & mask) / 8),
            };
        }
    }

    /// The bits of `mip` that the CLINT drives.
    #[inline]
    pub fn interrupt_lines(&self, hart: usize) -> u64 {
        let line = |raised: bool, interrupt: Interrupt| u64::from(raised) * interrupt.bit();
        line(
            self.msip[hart] && self.is_msip_wired,
            Interrupt::MachineSoftware,
        ) | line(self.mtime >= self.mtimecmp[hart], Interrupt::MachineTimer)
            | line(
                self.mtime >= self.external_due[hart],
                Interrupt::MachineExternal,
            )
    }

    /// The CLINT register that holds the byte at `address`, and the bit at which that byte starts.
    pub(super) fn clint_register(&self, address: u64) -> Option<(ClintRegister, u64)> {
        (0..self.msip.len()).find_map(|hart| {
            let registers = [
                (ClintRegister::Msip(hart), self.map.msip(hart), 4),
                (ClintRegister::Mtimecmp(hart), self.map.mtimecmp(hart), 8),
                (ClintRegister::Mtime, self.map.mtime(hart), 8),
                (ClintRegister::Lines, self.lines_register(), 4),
            ];
            registers.into_iter().find_map(|(register, start, size)| {
                let offset = address.wrapping_sub(start);
                (offset < size).then(|| (register, 8 * offset))
            })
        })
    }

    fn read_clint(&self, register: ClintRegister) -> u64 {
        match register {
            ClintRegister::Msip(hart) => self.msip[hart].into(),
            ClintRegister::Mtimecmp(hart) => self.mtimecmp[hart],
            ClintRegister::Mtime => self.mtime,
            ClintRegister::Lines => 0,
        }
    }
}
