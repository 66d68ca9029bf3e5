//! The state that all harts of the model share.

use super::device::Device;
use super::event::Bytes;
use super::timing::{SharingPredictor, Timing};
use crate::iss::{Hart, Memory};

/// A callback that gets a hart's id, its state and memory whenever the hart's pc has changed,
/// before the instruction there runs.
pub type Observer<'a> = &'a mut dyn FnMut(usize, &Hart, &Memory);

/// A write that other harts must snoop.
#[derive(Clone, Copy)]
pub enum Written {
    /// An aligned store to these bytes.
    Bytes(Bytes),
    /// A misaligned store. Such stores are rare, so the model simply treats one as overlapping
    /// every load and reservation.
    Anywhere,
}

/// The memory, the device and the random generator that all harts of the model share.
pub struct System<'a> {
    pub memory: &'a mut Memory,
    pub device: Device,
    /// The random generator behind every delay.
    pub timing: Timing,
    /// Tracks which memory only one hart uses.
    pub sharing: SharingPredictor,
    /// What the running hart has written in this time slice.
    pub stores: Vec<Written>,
    pub observer: Option<Observer<'a>>,
}

impl System<'_> {
    /// Reads `bytes` from memory, each to its place in the doubleword.
    #[inline]
    pub fn read(&self, bytes: Bytes) -> u64 {
        if self.device.holds(bytes) {
            return self.device.peek(bytes);
        }
        self.memory.read(bytes.address(), bytes.size()) << bytes.shift()
    }

    /// Applies the side effect of a load that has been performed, if the load is from the device.
    #[inline]
    pub fn finish_read(&mut self, bytes: Bytes) {
        if self.device.holds(bytes) {
            self.device.read(bytes);
        }
    }

    #[inline]
    pub fn write(&mut self, bytes: Bytes, value: u64) {
        if self.device.holds(bytes) {
            return self.device.write(bytes, value);
        }
        self.memory.write(bytes.address(), bytes.size(), value);
        self.stores.push(Written::Bytes(bytes));
    }
}
