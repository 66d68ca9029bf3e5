//! What the gateware's device and DMA master do. `firmware/layout.h` describes their registers.

use serde::{Deserialize, Serialize};

use super::layout::header::*;

/// The size of the I/O page that holds the test device's registers.
pub const PAGE_BYTES: u64 = 4096;
/// The size of one channel of the device: a group of four registers with one state.
pub const CHANNEL_BYTES: u64 = HF_DEVICE_CHANNEL_BYTES as u64;

/// The offset in a channel of the register that reads or sets its state, with no other effect.
pub const STATE: i32 = HF_DEVICE_STATE as i32;
/// The offset of the register whose accesses add to the hash, so that their order does not matter.
pub const SUM: i32 = HF_DEVICE_SUM as i32;
/// The offset of the register whose accesses first rotate the hash, so that their order matters.
pub const HASH: i32 = HF_DEVICE_HASH as i32;
/// The offset of a second register that acts like [`HASH`].
pub const SECOND_HASH: i32 = HASH + HF_DEVICE_REGISTER_BYTES as i32;

/// The number of the channel that holds the DMA master's registers.
pub const DMA_CHANNEL: u64 = HF_DEVICE_DMA_CHANNEL as u64;
/// The offset of the register with the physical address of the next burst.
pub const DMA_ADDRESS: i32 = HF_DMA_ADDRESS as i32;
/// The offset of the register with the distance from one burst to the next.
pub const DMA_STRIDE: i32 = HF_DMA_STRIDE as i32;
/// The offset of the register with the value to write, or with the hash of what was read.
pub const DMA_VALUE: i32 = HF_DMA_VALUE as i32;
/// The offset of the doorbell, which takes a [`DmaCommand`] and reads as the status.
pub const DMA_COMMAND: i32 = HF_DMA_COMMAND as i32;

/// What the DMA master adds to its value from one word that it writes to the next.
pub const DMA_STEP: i32 = HF_DMA_STEP as i32;
/// The field of the status, read at [`DMA_COMMAND`], that counts the unanswered bursts.
pub const DMA_BURSTS_LEFT: u32 = HF_DMA_BURSTS_LEFT;
/// The status flag that says that the coherent port answered with an error.
pub const DMA_REFUSED: u32 = HF_DMA_REFUSED;
/// The status flag that says that a register was written while bursts were left.
pub const DMA_OVERRUN: u32 = HF_DMA_OVERRUN;

/// The bytes of `doubleword` that have a bit in `lanes`.
pub fn selected_bytes(doubleword: u64, lanes: u8) -> u64 {
    let mask = std::array::from_fn(|lane| (lanes >> lane & 1) * 0xff);
    doubleword & u64::from_le_bytes(mask)
}

/// The byte-enable mask for `size` bytes at `offset` in a doubleword.
pub fn lanes(offset: i32, size: usize) -> u8 {
    (((1_u16 << size) - 1) << offset) as u8
}

/// A channel's hash of the accesses that it has seen, and its counts of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelState(pub u32);

impl ChannelState {
    /// The hash of the accesses that the channel has seen.
    pub fn hash(self) -> u16 {
        self.0 as u16
    }

    /// The count of reads.
    pub fn reads(self) -> u8 {
        (self.0 >> 16) as u8
    }

    /// The count of the words written. A doubleword is two.
    pub fn writes(self) -> u8 {
        (self.0 >> 24) as u8
    }

    /// The state after a read of the first word of `register`.
    pub fn after_read(self, register: i32) -> Self {
        match register {
            STATE => self,
            _ => self.after_access(register, HF_DEVICE_READ_TERM as u16, 1, 0),
        }
    }

    /// The state after a write of some `lanes` of the first doubleword of `register`.
    pub fn after_write(self, register: i32, lanes: u8, doubleword: u64) -> Self {
        if register == STATE {
            let is_set = lanes & 1 != 0;
            return if is_set {
                Self(doubleword as u32)
            } else {
                self
            };
        }
        let (mut term, mut words) = (0_u16, 0);
        for (half, shift) in [(lanes & 0x0f, 0), (lanes & 0xf0, 32)] {
            let word = selected_bytes(doubleword, half) >> shift;
            term = term.wrapping_add((word ^ word >> 16) as u16 ^ (u16::from(half) * 0x101));
            words += u8::from(half != 0);
        }
        self.after_access(register, term, 0, words)
    }

    /// The channel's state after an access to `register`: `term` is added to the hash, and `reads`
    /// and `writes` to the two counts.
    fn after_access(self, register: i32, term: u16, reads: u8, writes: u8) -> Self {
        let rotation = u32::from(register >= HASH) * HF_DEVICE_ROTATION;
        let hash = self.hash().rotate_left(rotation).wrapping_add(term);
        let [low, high] = hash.to_le_bytes();
        let reads = self.reads().wrapping_add(reads);
        let writes = self.writes().wrapping_add(writes);
        Self(u32::from_le_bytes([low, high, reads, writes]))
    }
}

/// What a write to the doorbell asks of the DMA master.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DmaCommand {
    /// The bytes of each doubleword that are read or written.
    pub lanes: u8,
    /// The beats of each burst, from 1 to 8.
    pub beats: u32,
    /// The bytes of a beat: 1, 2, 4 or 8.
    pub size: u32,
    /// Whether the master writes memory. Otherwise it reads.
    pub writes: bool,
    /// The number of bursts, from 1 to 256.
    pub bursts: u32,
    /// The idle cycles before each burst.
    pub gap: u8,
}

impl DmaCommand {
    /// The word to write to the DMA master's doorbell register.
    pub fn encode(self) -> u32 {
        u32::from(self.lanes)
            | (self.beats - 1) << HF_DMA_LAST_BEAT_SHIFT
            | self.size.ilog2() << HF_DMA_SIZE_SHIFT
            | u32::from(self.writes) << HF_DMA_WRITES_SHIFT
            | (self.bursts - 1) << HF_DMA_LAST_BURST_SHIFT
            | u32::from(self.gap) << HF_DMA_GAP_SHIFT
    }

    /// The command that a write of `word` to the doorbell register gives.
    pub fn decode(word: u32) -> Self {
        Self {
            lanes: word as u8,
            beats: (word >> HF_DMA_LAST_BEAT_SHIFT & 7) + 1,
            size: 1 << (word >> HF_DMA_SIZE_SHIFT & 3),
            writes: word >> HF_DMA_WRITES_SHIFT & 1 != 0,
            bursts: (word >> HF_DMA_LAST_BURST_SHIFT & 0xff) + 1,
            gap: (word >> HF_DMA_GAP_SHIFT) as u8,
        }
    }
}
