//! Splits values into cells. A cell is a run of adjacent bytes that no access splits, so a read
//! takes all of it from the same store.

use rustc_hash::FxHashMap;

use crate::rvwmo::byte_mask::{
    byte_indices, byte_mask, cell_mask, expand_to_bits, shift_into_doubleword,
};
use crate::rvwmo::execution::Execution;

/// A value of one cell (adjacent bytes that no access splits).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CellValue {
    /// The address of the cell's doubleword, divided by 8.
    pub doubleword: u64,
    /// The bytes of the doubleword that the cell covers, a bit each.
    pub byte_mask: u8,
    /// The value, shifted to the cell's place in its doubleword.
    pub value: u64,
}

/// How an execution's accesses divide each doubleword into cells: adjacent bytes that none splits.
pub struct Cells {
    /// For each doubleword, the mask of the first byte of each cell.
    cell_starts: FxHashMap<u64, u8>,
}

impl Cells {
    pub fn new(execution: &Execution) -> Self {
        let accessed = execution.accesses().flat_map(|(_, access)| {
            [access.byte_mask(), access.known_mask()].map(|set| (access.address, set))
        });
        let last = execution
            .final_values
            .iter()
            .map(|bytes| (bytes.address, byte_mask(bytes.address, bytes.size)));
        let mut cell_starts = FxHashMap::default();
        for (address, set) in accessed.chain(last) {
            *cell_starts.entry(address / 8).or_default() |= set ^ set << 1;
        }
        Self { cell_starts }
    }

    /// Splits `value`, read or written at `address`, into one value per cell (adjacent bytes that
    /// no access splits). Only the cells within the byte mask `set` are returned.
    pub fn split(
        &self,
        address: u64,
        set: u8,
        value: u64,
    ) -> impl Iterator<Item = CellValue> + use<> {
        let doubleword = address / 8;
        let cell_starts = self.cell_starts[&doubleword];
        byte_indices(cell_starts & set).map(move |byte_index| {
            let byte_mask = cell_mask(cell_starts, byte_index);
            CellValue {
                doubleword,
                byte_mask,
                value: shift_into_doubleword(address, value) & expand_to_bits(byte_mask),
            }
        })
    }
}
