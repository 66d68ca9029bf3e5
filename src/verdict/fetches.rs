//! Finds in a bus trace how far a hart had fetched, and shows that code.

use std::{collections::HashSet, fmt::Write, ops::Range};

use crate::program::{Block, BusTrace, Program, listing};

/// How many bus reads' worth of the last fetched code is shown: enough to cover a cache line that
/// was fetched ahead.
const SHOWN_READS: usize = 6;
/// The score lost for each part of a hart's code that the bus trace shows no read of. A part that
/// was read scores 1, and the best-scoring stretch is taken as what the hart fetched.
const GAP_PENALTY: i64 = 2;

/// The last code that a hart fetched, in the order of execution. It is never empty.
pub struct LastFetches(Vec<Fetched>);

/// A range of fetched code that lies within one block.
struct Fetched {
    /// The index of the block among its hart's blocks of code.
    block: usize,
    /// The pcs of the fetched code.
    pcs: Range<u64>,
}

/// Splits a block's code into the units in which the trace records reads, each with its read's
/// address.
fn split_into_reads(index: usize, block: &Block) -> impl Iterator<Item = (u64, Fetched)> {
    /// The size in bytes of the aligned unit in which the bus trace records a read.
    const BYTES: u64 = BusTrace::READ_BYTES;
    let (start, end) = (
        block.address,
        block.address.saturating_add(block.bytes.into()),
    );
    let pc = move |address: u64| block.pc.wrapping_add(address.clamp(start, end) - start);
    (start / BYTES * BYTES..end)
        .step_by(BYTES as usize)
        .map(move |read| {
            let pcs = pc(read)..pc(read.saturating_add(BYTES));
            (read, Fetched { block: index, pcs })
        })
}

impl LastFetches {
    /// Estimates the last code that `hart` fetched. The trace does not say which reads are its
    /// fetches, but each hart runs its own code in a known order. Cache lines bring in stray parts
    /// of that code, so this takes the end of the stretch that was read most completely.
    pub fn find(program: &Program, trace: &BusTrace, hart: usize) -> Option<Self> {
        let reads: HashSet<_> = trace.new_reads.iter().collect();
        let blocks = program.harts.get(hart)?.blocks.iter().enumerate();
        let mut code: Vec<_> = blocks
            .flat_map(|(index, block)| split_into_reads(index, block))
            .collect();
        let (mut score, mut best_score, mut end) = (0, 0, None);
        for (position, (read, _)) in code.iter().enumerate() {
            let gain = if reads.contains(read) {
                1
            } else {
                -GAP_PENALTY
            };
            score = (score + gain).max(0);
            if score > best_score {
                (best_score, end) = (score, Some(position + 1));
            }
        }
        let shown = end?.saturating_sub(SHOWN_READS)..end?;
        let mut stretches: Vec<_> = code.drain(shown).map(|(_, part)| part).collect();
        stretches.dedup_by(|next, last| {
            let joins = next.block == last.block;
            if joins {
                last.pcs.end = next.pcs.end;
            }
            joins
        });
        Some(Self(stretches))
    }

    /// The range of code that the hart fetched last.
    fn last(&self) -> &Fetched {
        self.0.last().expect("a stretch has an end")
    }

    /// The index of the block that the hart fetched from last.
    pub fn block(&self) -> usize {
        self.last().block
    }

    /// The pc of the first byte that was not fetched.
    pub fn end(&self) -> u64 {
        self.last().pcs.end
    }

    /// The listing's lines, with a mark on the code that was fetched last.
    pub fn listing(&self, program: &Program, hart: usize) -> String {
        let mut text = String::new();
        for Fetched { block, pcs } in &self.0 {
            let code = listing::excerpt(
                program,
                hart,
                &program.harts[hart].blocks[*block],
                pcs.clone(),
            );
            let _ = write!(text, "In block {block} of hart {hart}:\n{code}");
        }
        text
    }
}
