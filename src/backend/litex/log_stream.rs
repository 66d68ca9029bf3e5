//! Reads from the ring buffer in which a SoC queues the logs (values that the harts recorded) of a
//! job's runs.

use super::{
    error::Inconsistency,
    packed_logs::{Packing, Unpacker},
    progress::Progress,
    script::Bank,
};
use crate::soc::{Description, registers::LOG};

/// The host's read position in the SoC's ring buffer of logs.
pub struct LogStream {
    /// The ring's byte offset in the gateware's address window.
    start: u32,
    /// The ring's size in words.
    pub capacity: u32,
    /// How many words the host has read from the ring.
    pub tail: u32,
    /// How many words of complete logs have been returned, counted after unpacking.
    delivered_words: usize,
    /// Decompresses the ring's words. `None` if the logs are sent uncompressed.
    unpacker: Option<Unpacker>,
}

impl LogStream {
    pub fn new(soc: &Description, bank: Bank, packing: Option<Packing>) -> Self {
        let packed = bank.packed_ring();
        let (start, bytes) = match packing {
            Some(_) => (
                bank.offset(packed.start),
                (packed.end - packed.start) as u32,
            ),
            None => (LOG, soc.log_size),
        };
        Self {
            start,
            capacity: bytes / 4,
            tail: 0,
            delivered_words: 0,
            unpacker: packing.map(Unpacker::new),
        }
    }

    /// How many unread words the ring buffer holds, according to the status reading `progress`.
    pub fn waiting(&self, progress: Progress) -> Result<u32, Inconsistency> {
        let count = progress.log_head.wrapping_sub(self.tail);
        (count <= self.capacity)
            .then_some(count)
            .ok_or(Inconsistency::LogOverflow)
    }

    /// The offsets in the gateware's window of the ring's next `count` words.
    pub fn offsets(&self, count: u32) -> Vec<u32> {
        let offset = |index| self.start + 4 * (self.tail.wrapping_add(index) % self.capacity);
        (0..count).map(offset).collect()
    }

    /// Whether the gateware compresses the logs.
    pub fn is_packed(&self) -> bool {
        self.unpacker.is_some()
    }

    /// Consumes `words`, just read from the ring, and returns the complete logs, each preceded by
    /// its header. Unless the stream is packed, `words` must be all that were queued.
    pub fn accept(&mut self, words: Vec<u32>) -> Result<Vec<u32>, Inconsistency> {
        self.tail = self.tail.wrapping_add(words.len() as u32);
        let logs = match &mut self.unpacker {
            Some(unpacker) => unpacker.unpack(&words)?,
            None => words,
        };
        self.delivered_words += logs.len();
        Ok(logs)
    }

    /// Checks that the stream has not ended in the middle of a log.
    pub fn finish(&self) -> Result<(), Inconsistency> {
        let (whole, sent) = (4 * self.delivered_words, 4 * u64::from(self.tail));
        tracing::debug!("{whole} bytes of logs came as {sent}");
        self.unpacker.as_ref().map_or(Ok(()), Unpacker::finish)
    }
}
