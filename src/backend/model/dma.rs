//! The registers of the gateware's DMA master.

use crate::program::device::{
    DMA_ADDRESS, DMA_COMMAND, DMA_OVERRUN, DMA_STRIDE, DMA_VALUE, DmaCommand,
};

/// The state of the model's DMA master.
#[derive(Clone, Copy, Default)]
pub struct Dma {
    /// The address at which the current burst starts.
    pub(super) address: u32,
    /// The bytes from the start of one burst to the start of the next.
    pub(super) stride: u32,
    /// The next word to write, or the running checksum of the words that were read.
    pub(super) value: u32,
    pub(super) command: DmaCommand,
    pub(super) bursts_left: u32,
    /// The error bits `DMA_OVERRUN` and `DMA_REFUSED`.
    pub(super) flags: u32,
    /// The index of the next beat within the current burst.
    pub(super) beat: u32,
    /// The tick of the next beat.
    pub(super) due: Option<u64>,
}

impl Dma {
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.bursts_left != 0
    }

    /// Reads the DMA register at the byte offset `register`.
    pub fn read(&self, register: i32) -> u32 {
        match register {
            DMA_VALUE => self.value,
            DMA_COMMAND => self.bursts_left | self.flags,
            _ => 0,
        }
    }

    /// Writes the DMA register at the byte offset `register`.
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
}
