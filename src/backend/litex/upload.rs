//! Uploads a job to a bank of RAM, one slice (a few blocks) at a time, so that the host can serve
//! the running job in between.

use std::collections::BTreeMap;

use super::script::Bank;
use crate::{
    link::{Bus, LinkError, LinkGuard},
    soc::registers::{self, BANKS, BLOCK_BYTES, CHECKSUMS, OPEN_BANKS},
};

/// The words in a block, the unit of RAM that has a checksum of its own.
const BLOCK_WORDS: usize = BLOCK_BYTES as usize / 4;
/// The blocks that one call of `Upload::step` sends. They are few enough that the log buffer does
/// not fill meanwhile, and that little must be resent after a lost byte.
const BLOCKS_PER_SLICE: usize = 31;
/// How many blocks are sent in one batch (slice) while a board's link has had no error. Larger
/// batches are faster, because each costs a round trip.
const BLOCKS_PER_LONG_SLICE: usize = 256;
/// The most checksums in one read, if the SoC's memory is slow. Computing this many takes as long
/// as a packet of plain words, and more could outlast the link's timeout.
const SLOW_CHECKSUMS_PER_READ: usize = 8;
/// The upload fails after this many rounds of resending in a row that repair no block.
const MAX_FAILED_ROUNDS: u32 = 16;

/// An upload in progress. Blocks whose checksum is wrong are sent again.
pub struct Upload {
    /// Which of the SoC's two copies of RAM is being filled. The harts may run from the other one
    /// meanwhile.
    pub bank: Bank,
    /// The blocks to upload, by their offsets. Words that the image does not set are zero.
    blocks: BTreeMap<u32, [u32; BLOCK_WORDS]>,
    /// The offsets of the blocks that have yet to be sent, or sent again.
    unsent: Vec<u32>,
    /// The lowest number of bad block checksums in any verification pass so far.
    fewest_wrong: usize,
    /// How many rounds of resending in a row have repaired no block.
    failed_rounds: u32,
    /// Whether the bank accepts writes.
    is_writable: bool,
    checksums_per_read: usize,
}

impl Upload {
    /// Plans the upload of `parts`. Each part is a hart address and the words that start there.
    pub fn new(
        bank: Bank,
        slow_memory: bool,
        parts: impl Iterator<Item = (u64, Vec<u32>)>,
    ) -> Self {
        let mut blocks = BTreeMap::new();
        for (address, words) in parts {
            let (mut offset, mut rest) = (bank.offset(address), &words[..]);
            while !rest.is_empty() {
                let block = blocks.entry(offset / BLOCK_BYTES * BLOCK_BYTES);
                let room =
                    &mut block.or_insert([0; BLOCK_WORDS])[(offset % BLOCK_BYTES) as usize / 4..];
                let (part, after) = rest.split_at(rest.len().min(room.len()));
                room[..part.len()].copy_from_slice(part);
                (offset, rest) = (offset + 4 * part.len() as u32, after);
            }
        }
        Self {
            bank,
            unsent: blocks.keys().copied().collect(),
            fewest_wrong: usize::MAX,
            blocks,
            failed_rounds: 0,
            is_writable: false,
            checksums_per_read: if slow_memory {
                SLOW_CHECKSUMS_PER_READ
            } else {
                usize::MAX
            },
        }
    }

    pub fn is_done(&self) -> bool {
        self.unsent.is_empty() && !self.is_writable
    }

    /// Sends the next slice of blocks. Once all are sent, verifies their checksums.
    pub async fn step(&mut self, link: &mut LinkGuard) -> Result<(), LinkError> {
        if self.unsent.is_empty() {
            return self.close_and_check(link).await;
        }
        if !self.is_writable {
            link.write(OPEN_BANKS, &[1 << self.bank.number]).await?;
            self.is_writable = true;
        }
        let count = self
            .unsent
            .len()
            .min(match link.is_lossless() || link.has_failed() {
                true => BLOCKS_PER_SLICE,
                false => BLOCKS_PER_LONG_SLICE,
            });
        let slice: Vec<_> = self.unsent.drain(..count).collect();
        for run in slice.chunk_by(|a, b| a + BLOCK_BYTES == *b) {
            let words: Vec<_> = run.iter().flat_map(|offset| self.blocks[offset]).collect();
            link.write_plain(run[0], &words).await?;
        }
        Ok(())
    }

    /// Sends all remaining blocks, until every checksum is right.
    pub async fn finish(&mut self, link: &mut LinkGuard) -> Result<(), LinkError> {
        while !self.is_done() {
            self.step(link).await?;
            if link.has_failed() {
                link.confirm().await?;
            }
        }
        Ok(())
    }

    /// Write-protects the bank, and queues each block whose checksum is wrong for resending. Every
    /// block is checked each time, since a garbled address can overwrite a block that was right.
    async fn close_and_check(&mut self, link: &mut LinkGuard) -> Result<(), LinkError> {
        link.write(OPEN_BANKS, &[0]).await?;
        self.is_writable = false;
        if link.is_lossless() {
            return Ok(());
        }
        let checksum = |offset: &u32| CHECKSUMS + (offset - BANKS) / BLOCK_BYTES * 4;
        let addresses: Vec<_> = self.blocks.keys().map(checksum).collect();
        let parts: Vec<_> = addresses.chunks(self.checksums_per_read).collect();
        let mut sums = Vec::new();
        for parts in parts.chunks(if link.streams_replies() {
            usize::MAX
        } else {
            1
        }) {
            sums.extend(link.read_lists(parts).await?);
        }
        let checked = self.blocks.iter().zip(sums);
        self.unsent = checked
            .filter(|((_, words), sum)| registers::digest(**words) != *sum)
            .map(|((offset, _), _)| *offset)
            .collect();
        if !self.unsent.is_empty() {
            link.note_failure();
        }
        self.failed_rounds = match self.unsent.len() < self.fewest_wrong {
            true => 0,
            false => self.failed_rounds + 1,
        };
        self.fewest_wrong = self.fewest_wrong.min(self.unsent.len());
        match self.failed_rounds {
            MAX_FAILED_ROUNDS => Err(LinkError::Garbled(MAX_FAILED_ROUNDS)),
            _ => Ok(()),
        }
    }
}
