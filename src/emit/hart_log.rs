//! The slots of one hart's log, and what the host must find in them.

use std::ops::Range;

use crate::program::{Check, Slot};

/// The bytes of the log that are held back for the code that ends the program.
const SPARE_BYTES: u64 = 1024;

/// Allocates the slots of a hart's log: the private memory in which it stores results for the host.
pub struct HartLog {
    /// The physical addresses that the log may take.
    area: Range<u64>,
    /// The address of the first free byte.
    next: u64,
    /// What the host must find in the slots, in the order in which the hart writes them.
    checks: Vec<Check>,
}

impl HartLog {
    pub(super) fn new(area: Range<u64>) -> Self {
        Self {
            next: area.start,
            area,
            checks: Vec::new(),
        }
    }

    /// How many doublewords test code may still log.
    pub fn free_slots(&self) -> usize {
        ((self.area.end - self.next).saturating_sub(SPARE_BYTES) / 8) as usize
    }

    /// Takes the next `size` bytes of the log, aligned to `size`.
    pub(super) fn allocate(&mut self, size: usize) -> Slot {
        let address = self.next.next_multiple_of(size as u64);
        assert!(
            address < self.area.end,
            "generation stops while the log has room"
        );
        self.next = address + size as u64;
        Slot {
            address,
            size: size as u8,
        }
    }

    /// Makes `address` the first free byte.
    pub(super) fn continue_at(&mut self, address: u64) {
        self.next = address;
    }

    /// What the host must find in the slots so far.
    pub(super) fn checks(&self) -> &[Check] {
        &self.checks
    }

    pub(super) fn add_check(&mut self, check: Check) {
        self.checks.push(check);
    }

    /// The addresses of the slots so far, rounded up to a whole doubleword.
    pub(super) fn used_range(&self) -> Range<u64> {
        self.area.start..self.next.next_multiple_of(8)
    }

    /// Removes and returns all checks, for the finished program.
    pub(super) fn take_checks(&mut self) -> Vec<Check> {
        std::mem::take(&mut self.checks)
    }
}
