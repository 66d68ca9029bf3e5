//! Fills a bank, a slice at a time, so that the host can attend to a running program in between.

use std::collections::BTreeMap;

use super::script::Bank;
use crate::{
    link::{Bus, Gate, LinkError},
    soc::registers::{self, BANKS, BLOCK_BYTES, CHECKSUMS, OPEN_BANKS},
};

const BLOCK_WORDS: usize = BLOCK_BYTES as usize / 4;
/// Short enough that the log buffer does not fill meanwhile, and that one lost byte costs little.
const BLOCKS_A_SLICE: usize = 31;
/// From slow memory, so many checksums take as long as a packet of words. More could outlast a timeout.
const SLOW_CHECKSUMS: usize = 8;
/// Rounds in a row that may mend no block.
const ROUNDS: u32 = 16;

pub struct Upload {
    pub bank: Bank,
    /// By their offsets. What the image leaves of a block is zero.
    blocks: BTreeMap<u32, [u32; BLOCK_WORDS]>,
    unsent: Vec<u32>,
    /// How many were wrong at the last check.
    wrong: usize,
    futile_rounds: u32,
    is_open: bool,
    checksums_a_read: usize,
}

impl Upload {
    /// `parts` are words at the harts' addresses.
    pub fn new(bank: Bank, is_slow: bool, parts: impl Iterator<Item = (u64, Vec<u32>)>) -> Self {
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
            wrong: usize::MAX,
            blocks,
            futile_rounds: 0,
            is_open: false,
            checksums_a_read: if is_slow { SLOW_CHECKSUMS } else { usize::MAX },
        }
    }

    pub fn is_done(&self) -> bool {
        self.unsent.is_empty() && !self.is_open
    }

    pub async fn step(&mut self, gate: &mut Gate) -> Result<(), LinkError> {
        if self.unsent.is_empty() {
            return self.close_and_check(gate).await;
        }
        if !self.is_open {
            gate.write(OPEN_BANKS, &[1 << self.bank.number]).await?;
            self.is_open = true;
        }
        let count = self.unsent.len().min(BLOCKS_A_SLICE);
        let slice: Vec<_> = self.unsent.drain(..count).collect();
        for run in slice.chunk_by(|a, b| a + BLOCK_BYTES == *b) {
            let words: Vec<_> = run.iter().flat_map(|offset| self.blocks[offset]).collect();
            gate.write_plain(run[0], &words).await?;
        }
        Ok(())
    }

    pub async fn finish(&mut self, gate: &mut Gate) -> Result<(), LinkError> {
        while !self.is_done() {
            self.step(gate).await?;
            if !gate.is_flawless() {
                gate.confirm().await?;
            }
        }
        Ok(())
    }

    /// Every block is checked each time, since a garbled address can spoil one that was right.
    async fn close_and_check(&mut self, gate: &mut Gate) -> Result<(), LinkError> {
        gate.write(OPEN_BANKS, &[0]).await?;
        self.is_open = false;
        if gate.is_flawless() {
            return Ok(());
        }
        let checksum = |offset: &u32| CHECKSUMS + (offset - BANKS) / BLOCK_BYTES * 4;
        let addresses: Vec<_> = self.blocks.keys().map(checksum).collect();
        let mut sums = Vec::new();
        for part in addresses.chunks(self.checksums_a_read) {
            sums.extend(gate.read(part).await?);
        }
        let checked = self.blocks.iter().zip(sums);
        self.unsent = checked
            .filter(|((_, words), sum)| registers::digest(**words) != *sum)
            .map(|((offset, _), _)| *offset)
            .collect();
        self.futile_rounds = match self.unsent.len() < self.wrong {
            true => 0,
            false => self.futile_rounds + 1,
        };
        self.wrong = self.wrong.min(self.unsent.len());
        match self.futile_rounds {
            ROUNDS => Err(LinkError::Garbled(ROUNDS)),
            _ => Ok(()),
        }
    }
}
