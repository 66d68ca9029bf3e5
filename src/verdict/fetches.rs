//! Finds in a bus trace how far a hart had fetched, and shows that code.

use std::{collections::HashSet, fmt::Write, ops::Range};

use crate::program::{Block, BusTrace, Program, listing};

/// How much of the last code is shown: enough for a cache line that was fetched ahead.
const SHOWN_READS: usize = 6;
/// What a part of the code that was not read counts against a stretch, where one that was counts 1.
const GAP_PENALTY: i64 = 2;

/// The last code that a hart fetched, in the order of execution. It is never empty.
pub struct LastFetches(Vec<Fetched>);

/// Code within one block.
struct Fetched {
    block: usize,
    pcs: Range<u64>,
}

/// A block's code in the parts that the trace records, each with the address of its read.
fn parts(index: usize, block: &Block) -> impl Iterator<Item = (u64, Fetched)> {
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
    /// A bus does not say whose read is a fetch. But each hart has code of its own, and runs it in
    /// a known order. Cache lines bring in stray parts of it, so this takes the end of the stretch
    /// that was read most completely.
    pub fn find(program: &Program, trace: &BusTrace, hart: usize) -> Option<Self> {
        let reads: HashSet<_> = trace.new_reads.iter().collect();
        let blocks = program.harts.get(hart)?.blocks.iter().enumerate();
        let mut code: Vec<_> = blocks
            .flat_map(|(index, block)| parts(index, block))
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

    fn last(&self) -> &Fetched {
        self.0.last().expect("a stretch has an end")
    }

    /// The index of the last block.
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
