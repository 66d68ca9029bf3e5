//! The model's DMA transfers: the DMA master performs the beats of a burst in order, each after a
//! random delay.

use super::{dma::Dma, event::Bytes, system::System};
use crate::program::device::{DMA_REFUSED, DMA_STEP, DmaCommand, selected_bytes};

/// The id under which the sharing predictor records the DMA master's accesses, in place of a hart
/// id.
const DMA_MASTER_ID: u8 = u8::MAX - 1;

impl Dma {
    /// Returns the DMA master's state after its next beat, if that is due at the tick `now`. The
    /// master must be busy.
    pub fn advanced(mut self, now: u64, system: &mut System) -> Self {
        let gap = u64::from(self.command.gap) * u64::from(self.beat == 0);
        let draw = || now + gap / 4 + system.timing.log_uniform(5);
        if *self.due.get_or_insert_with(draw) > now {
            return self;
        }
        self.due = None;
        self.perform_beat(system);
        self.beat = (self.beat + 1) % self.command.beats;
        if self.beat == 0 {
            self.address = self.address.wrapping_add(self.stride);
            self.bursts_left -= 1;
        }
        self
    }

    /// Does one beat of a burst: writes its bytes to RAM, or reads them into the checksum.
    fn perform_beat(&mut self, system: &mut System) {
        let DmaCommand { lanes, size, .. } = self.command;
        let address = u64::from(self.address.wrapping_add(self.beat * size)) & !7;
        if !system.memory.is_ram(address, 8) {
            self.flags |= DMA_REFUSED;
            return;
        }
        system.sharing.looks_private(DMA_MASTER_ID, address);
        let old = selected_bytes(system.memory.read(address, 8), lanes);
        for first in [0, 4] {
            if self.command.writes {
                for lane in (first..first + 4).filter(|lane| lanes >> lane & 1 != 0) {
                    let byte = self.value >> (8 * (lane - first));
                    system.write(Bytes::at(address + lane, 1), byte.into());
                }
                self.value = self.value.wrapping_add(DMA_STEP as u32);
            } else if lanes >> first & 0xf != 0 {
                let word = (old >> (8 * first)) as u32;
                self.value = self.value.wrapping_mul(3).wrapping_add(word);
            }
        }
    }
}
