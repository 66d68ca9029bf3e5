//! The gateware's DMA master. It performs its beats in order, each after a random delay.

use super::{event::Bytes, system::System};
use crate::program::device::{
    DMA_ADDRESS, DMA_COMMAND, DMA_OVERRUN, DMA_REFUSED, DMA_STEP, DMA_STRIDE, DMA_VALUE,
    DmaCommand, selected_bytes,
};

/// Stands in place of a hart's number where the model notes who uses memory.
const AGENT: u8 = u8::MAX - 1;

#[derive(Clone, Copy, Default)]
pub struct Dma {
    address: u32,
    stride: u32,
    value: u32,
    command: DmaCommand,
    bursts_left: u32,
    flags: u32,
    beat: u32,
    /// The tick of the next beat.
    due: Option<u64>,
}

impl Dma {
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.bursts_left != 0
    }

    pub fn read(&self, register: i32) -> u32 {
        match register {
            DMA_VALUE => self.value,
            DMA_COMMAND => self.bursts_left | self.flags,
            _ => 0,
        }
    }

    pub fn write(&mut self, register: i32, word: u32) {
        match register {
            _ if self.is_busy() => self.flags |= DMA_OVERRUN,
            DMA_ADDRESS => self.address = word,
            DMA_STRIDE => self.stride = word,
            DMA_VALUE => self.value = word,
            _ => {
                self.command = DmaCommand::decode(word);
                self.bursts_left = self.command.bursts;
            }
        }
    }

    /// The master after the beats that are due at the tick `now`. It must be busy.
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

    fn perform_beat(&mut self, system: &mut System) {
        let DmaCommand { lanes, size, .. } = self.command;
        let address = u64::from(self.address.wrapping_add(self.beat * size)) & !7;
        if !system.memory.is_ram(address, 8) {
            self.flags |= DMA_REFUSED;
            return;
        }
        system.sharing.looks_private(AGENT, address);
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
