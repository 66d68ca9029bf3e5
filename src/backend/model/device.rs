//! A model of the gateware's memory-mapped test device, whose reads and writes have side effects.
//! The side effect happens when the access is performed.

use super::{dma::Dma, event::Bytes};
use crate::program::device::{CHANNEL_BYTES, ChannelState, DMA_CHANNEL, PAGE_BYTES, SUM};

/// The memory-mapped test device: channels with side effects, and the DMA master's registers.
pub struct Device {
    /// The address of the device's page. `None` if the machine has no device.
    page: Option<u64>,
    /// The state of each of the device's channels, except the DMA master's.
    channels: [ChannelState; DMA_CHANNEL as usize],
    pub dma: Dma,
}

impl Device {
    pub fn new(page: Option<u64>) -> Self {
        Self {
            page,
            channels: Default::default(),
            dma: Dma::default(),
        }
    }

    /// Whether `bytes` lie in the device's page.
    #[inline]
    pub fn holds(&self, bytes: Bytes) -> bool {
        self.page == Some(bytes.doubleword / PAGE_BYTES * PAGE_BYTES)
    }

    /// The channel number and the register offset that an access to `bytes` selects. `None` unless
    /// the access lies in the first doubleword of a register.
    fn register(bytes: Bytes) -> Option<(usize, i32)> {
        let offset = bytes.doubleword % PAGE_BYTES;
        let (channel, register) = (offset / CHANNEL_BYTES, (offset % CHANNEL_BYTES) as i32);
        (register % SUM == 0).then_some((channel as usize, register))
    }

    /// The doubleword that a read of `bytes` would see. This has no side effect.
    #[cold]
    pub fn peek(&self, bytes: Bytes) -> u64 {
        Self::register(bytes).map_or(0, |(channel, register)| match self.channels.get(channel) {
            Some(state) => state.0.into(),
            None => self.dma.read(register).into(),
        })
    }

    /// Applies the side effect of a read of `bytes`. [`Self::peek`] gives the value.
    #[cold]
    pub fn read(&mut self, bytes: Bytes) {
        if let Some((channel, register)) = Self::register(bytes).filter(|_| bytes.mask & 0xf != 0)
            && let Some(state) = self.channels.get_mut(channel)
        {
            *state = state.after_read(register);
        }
    }

    /// Applies a store of `value` to the register at `bytes`.
    #[cold]
    pub fn write(&mut self, bytes: Bytes, value: u64) {
        let Some((channel, register)) = Self::register(bytes) else {
            return;
        };
        match self.channels.get_mut(channel) {
            Some(state) => *state = state.after_write(register, bytes.mask, value << bytes.shift()),
            None if bytes.mask & 1 != 0 => self.dma.write(register, value as u32),
            None => {}
        }
    }
}
