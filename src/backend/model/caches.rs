//! An instruction cache that keeps stale lines for as long as the ISA manual allows.

use super::tlb::Tlb;
use crate::isa;
use crate::iss::{Exception, Hart, Memory};

/// The number of lines in the direct-mapped instruction cache.
const LINES: usize = 64;
const LINE_BYTES: usize = 64;

pub struct InstructionCache {
    /// The physical address of each line.
    tags: [Option<u64>; LINES],
    lines: [[u8; LINE_BYTES]; LINES],
    /// The virtual address and the index of the line that was last fetched from. `None` unless PMP
    /// allows a fetch of the whole line.
    current: Option<(u64, usize)>,
}

impl InstructionCache {
    pub fn new() -> InstructionCache {
        InstructionCache {
            tags: [None; LINES],
            lines: [[0; LINE_BYTES]; LINES],
            current: None,
        }
    }

    /// Empties the cache, for `fence.i`.
    pub fn flush(&mut self) {
        self.tags.fill(None);
    }

    /// Makes the next fetch translate and check its address again, as it must after a trap or a
    /// system instruction.
    pub fn forget_current_line(&mut self) {
        self.current = None;
    }

    /// Fetches the instruction at `pc` through the cache. A compressed one is in the low 16 bits.
    #[inline]
    pub fn fetch(
        &mut self,
        pc: u64,
        hart: &Hart,
        tlb: &mut Tlb,
        memory: &mut Memory,
    ) -> Result<u32, Exception> {
        if let Some((start, index)) = self.current
            && let Some(rest) = self.lines[index].get(pc.wrapping_sub(start) as usize..)
            && let Some(&word) = rest.first_chunk()
        {
            return Ok(u32::from_le_bytes(word));
        }
        let low = self.fetch_halfword(pc, hart, tlb, memory)?;
        if isa::length(low) == 2 {
            return Ok(low);
        }
        Ok(low | self.fetch_halfword(hart.address(pc, 2), hart, tlb, memory)? << 16)
    }

    /// Fetches the 16 bits at the virtual `address`, and fills their line on a miss.
    fn fetch_halfword(
        &mut self,
        address: u64,
        hart: &Hart,
        tlb: &mut Tlb,
        memory: &mut Memory,
    ) -> Result<u32, Exception> {
        let mut location = hart.locate_fetch(memory, address, &mut |address| {
            tlb.walk(hart, memory, address)
        })?;
        if !location.is_single_access() {
            // Set the A bit in the page table entry in memory, never in a stale copy.
            tlb.forget(address);
            location =
                hart.locate_fetch(memory, address, &mut |address| hart.walk(memory, address))?;
            location.set_accessed_dirty(memory);
        }
        let offset = location.address as usize % LINE_BYTES;
        let start = location.address - offset as u64;
        let index = start as usize / LINE_BYTES % LINES;
        if self.tags[index].replace(start) != Some(start) {
            self.lines[index].copy_from_slice(memory.bytes(start, LINE_BYTES));
        }
        let whole = hart.pmp_allows_fetch(start, LINE_BYTES);
        self.current = whole.then_some((address - offset as u64, index));
        let line = &self.lines[index];
        Ok(u16::from_le_bytes([line[offset], line[offset | 1]]).into())
    }
}
