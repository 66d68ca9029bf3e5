//! Scatters basic blocks over the code area, though their lengths are not known when they start.
//!
//! The area is cut into chunks. A block owns the rest of its chunk until it ends, and then gives
//! back what it did not use. Only a few chunks are in use at a time, so the image stays dense.

use std::ops::Range;

use super::ram_map::{CHUNK_BYTES, PAGE, SPARE_CHUNKS};
use crate::{
    program::{Block, Expected, Register},
    random::Rng,
};

/// Zeros before and after each block: a hart that strays there meets an illegal instruction.
const GUARD_BYTES: u64 = 4;
/// Every block keeps this much free, for the jump that ends it when it is full.
const JUMP_BYTES: u64 = 4;
/// The most bytes of contiguous code that a caller may reserve in one block.
const MAX_CONTIGUOUS_BYTES: u64 = 512;
/// With this many partly filled chunks, new blocks go into those rather than into empty ones.
const CHUNKS_IN_USE: usize = 16;
/// A chunk with fewer bytes left counts as full.
const MIN_USEFUL_BYTES: u64 = 96;

/// The unused remainder of a chunk of the code area. Whoever holds this value owns that space, so
/// no other block can be put there.
#[derive(Debug)]
pub struct CodeChunk {
    /// The physical address of the first free byte.
    next: u64,
    /// The physical address just past the chunk.
    end: u64,
}

impl CodeChunk {
    /// The physical address of the first free byte.
    pub fn address(&self) -> u64 {
        self.next
    }

    /// The bytes of code that the chunk can still take.
    fn room(&self) -> u64 {
        self.end - GUARD_BYTES - self.next
    }

    /// Takes the next `bytes`, and gives their address.
    pub(super) fn advance(&mut self, bytes: u64) -> u64 {
        assert!(
            self.room() >= bytes,
            "code was written without room reserved"
        );
        self.next += bytes;
        self.next - bytes
    }
}

/// Hands out the chunks of the code area, to all harts.
pub struct CodeAllocator {
    /// The start addresses of the chunks that hold no code yet, in random order.
    empty: Vec<u64>,
    /// The partly filled chunks that no block is growing in.
    in_use: Vec<CodeChunk>,
    /// The chunks with too little room left for another block.
    full: Vec<CodeChunk>,
    /// How many empty chunks are held back for the code that ends the program on all harts.
    spare: usize,
    /// The bytes at the end of each page that stay empty, because of an erratum.
    page_tail: u64,
}

impl CodeAllocator {
    /// Cuts `area` into chunks, in random order. The last `page_tail` bytes of each page stay
    /// empty.
    pub(super) fn new(area: Range<u64>, harts: usize, page_tail: u64, rng: &mut Rng) -> Self {
        let count = (area.end - area.start) / CHUNK_BYTES;
        let mut empty: Vec<_> = (0..count).map(|n| area.start + n * CHUNK_BYTES).collect();
        rng.shuffle(&mut empty);
        Self {
            empty,
            in_use: Vec::new(),
            full: Vec::new(),
            spare: SPARE_CHUNKS * harts,
            page_tail,
        }
    }

    /// Whether only the empty chunks that are held back for the program's end are left.
    pub(super) fn is_nearly_full(&self) -> bool {
        self.empty.len() <= self.spare
    }

    /// Allocates the space for a block, with room for at least `bytes` of code.
    pub(super) fn take(&mut self, bytes: u64, rng: &mut Rng) -> CodeChunk {
        let room = bytes.max(32) + JUMP_BYTES;
        debug_assert!(room <= MAX_CONTIGUOUS_BYTES);
        // While there are plenty of empty chunks, prefer one to a partly filled chunk, to scatter
        // the blocks.
        let reuse = self.empty.len() <= 2 * self.spare || self.in_use.len() >= CHUNKS_IN_USE;
        let reused = reuse.then(|| self.take_where(rng, |chunk| chunk.room() >= room));
        reused.flatten().unwrap_or_else(|| self.take_empty())
    }

    /// Allocates the space for a block less than `reach` bytes from `address`, if any is free.
    pub(super) fn take_near(
        &mut self,
        address: u64,
        reach: u64,
        rng: &mut Rng,
    ) -> Option<CodeChunk> {
        self.take_where(rng, |chunk| chunk.next.abs_diff(address) < reach)
    }

    /// Removes and returns a random partly filled chunk that `suits` accepts, if there is one.
    fn take_where(
        &mut self,
        rng: &mut Rng,
        suits: impl Fn(&CodeChunk) -> bool,
    ) -> Option<CodeChunk> {
        let count = self.in_use.len();
        let first = rng.below(count.max(1));
        let index = (first..count)
            .chain(0..first)
            .find(|&index| suits(&self.in_use[index]))?;
        Some(self.in_use.swap_remove(index))
    }

    /// Removes and returns a chunk that holds no code yet.
    fn take_empty(&mut self) -> CodeChunk {
        let start = self.empty.pop();
        let start = start.expect("generation stops while spare chunks are left");
        let end = start + CHUNK_BYTES;
        let tail = if end.is_multiple_of(PAGE) {
            self.page_tail
        } else {
            0
        };
        CodeChunk {
            next: start + GUARD_BYTES,
            end: end - tail,
        }
    }

    /// Returns the unused rest of a chunk to the allocator.
    pub(super) fn give_back(&mut self, mut chunk: CodeChunk) {
        chunk.next += GUARD_BYTES;
        if chunk.end - chunk.next < MIN_USEFUL_BYTES {
            self.full.push(chunk);
        } else {
            self.in_use.push(chunk);
        }
    }

    /// The ranges that hold code, once every chunk is given back.
    pub(super) fn used_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let start = |chunk: &CodeChunk| (chunk.end - 1) / CHUNK_BYTES * CHUNK_BYTES;
        let chunks = self.in_use.iter().chain(&self.full);
        chunks.map(move |chunk| start(chunk)..chunk.next.next_multiple_of(8))
    }
}

/// One hart's basic blocks, in the order of execution. The last one is being written.
pub struct Blocks {
    blocks: Vec<Block>,
    /// Where the last block grows. `None` before the first block and after the exit.
    chunk: Option<CodeChunk>,
    /// Whether a debugger may halt the hart at the start of the next blocks.
    halts_allowed: bool,
}

impl Blocks {
    pub(super) fn new() -> Self {
        Self {
            blocks: Vec::new(),
            chunk: None,
            halts_allowed: true,
        }
    }

    /// The free space into which the current block grows.
    fn chunk(&self) -> &CodeChunk {
        let chunk = self.chunk.as_ref();
        chunk.expect("a block is open until the hart exits")
    }

    /// The index of the block that is being written.
    pub(super) fn open_index(&self) -> usize {
        self.blocks.len() - 1
    }

    /// The physical address of the next instruction to be written.
    pub fn next_address(&self) -> u64 {
        self.chunk().next
    }

    /// The pc of the next instruction to be written. Under paging it is a virtual address.
    pub fn next_pc(&self) -> u64 {
        let block = &self.blocks[self.open_index()];
        block.pc + (self.next_address() - block.address)
    }

    /// The offset that a branch or jump, written next, needs to reach `pc`.
    pub fn offset_to_pc(&self, pc: u64) -> i32 {
        pc.wrapping_sub(self.next_pc()) as i32
    }

    /// The offset that a branch or jump, written next, needs to reach a physical address.
    pub fn offset_to_address(&self, address: u64) -> i32 {
        address.wrapping_sub(self.next_address()) as i32
    }

    /// The pc of the zero bytes just before the current block, which trap if they are run.
    pub fn guard_pc(&self) -> u64 {
        self.blocks[self.open_index()].pc - GUARD_BYTES
    }

    /// Says whether a debugger may halt the hart at the blocks that start from now on.
    pub fn allow_halts(&mut self, allowed: bool) {
        self.halts_allowed = allowed;
    }

    /// Whether the current block can take `bytes` more, and then still end with a jump.
    pub(super) fn has_room(&self, bytes: u64) -> bool {
        self.chunk().room() >= bytes + JUMP_BYTES
    }

    /// Takes the next `bytes` of the current block, and returns their physical address.
    pub(super) fn advance(&mut self, bytes: u64) -> u64 {
        let chunk = self.chunk.as_mut();
        chunk
            .expect("a block is open until the hart exits")
            .advance(bytes)
    }

    /// Starts a block in `chunk`. `changes` are the registers written since the last block began.
    pub(super) fn open(
        &mut self,
        chunk: CodeChunk,
        pc: u64,
        section: usize,
        changes: Vec<Expected>,
    ) {
        self.blocks.push(Block {
            address: chunk.next,
            pc,
            bytes: 0,
            section,
            checkpoint: self.halts_allowed && !self.blocks.is_empty(),
            changes,
        });
        self.chunk = Some(chunk);
    }

    /// Ends the current block, and gives the rest of its chunk back to `allocator`.
    pub(super) fn close(&mut self, allocator: &mut CodeAllocator) {
        if let (Some(chunk), Some(block)) = (self.chunk.take(), self.blocks.last_mut()) {
            block.bytes = (chunk.next - block.address) as u32;
            allocator.give_back(chunk);
        }
    }

    /// Sets the expected value of `register` to `value` in all blocks so far. Call it when the
    /// register's initial value is changed after those blocks were emitted.
    pub(super) fn correct_expected(&mut self, register: Register, value: u64) {
        let changes = self.blocks.iter_mut().flat_map(|block| &mut block.changes);
        for change in changes.filter(|change| change.register == register) {
            change.value = value & change.mask;
        }
    }

    /// Removes and returns all blocks, for the finished program.
    pub(super) fn take_blocks(&mut self) -> Vec<Block> {
        std::mem::take(&mut self.blocks)
    }
}
