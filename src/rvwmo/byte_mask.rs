//! Byte masks: sets of the bytes of a doubleword, with bit `i` for the byte at offset `i`.

/// The bytes of its doubleword that an aligned access of `size` bytes at `address` touches, a bit
/// each.
pub fn byte_mask(address: u64, size: u8) -> u8 {
    (((1u32 << size) - 1) << (address % 8)) as u8
}

/// The mask of the cell (adjacent bytes that no access splits) that starts at `byte_index`.
/// `cell_starts` marks the first byte of each cell.
pub fn cell_mask(cell_starts: u8, byte_index: usize) -> u8 {
    let length = ((u32::from(cell_starts) | 1 << 8) >> (byte_index + 1)).trailing_zeros() + 1;
    byte_mask(byte_index as u64, length as u8)
}

/// Shifts a value at `address` to where its bytes lie in their doubleword.
pub fn shift_into_doubleword(address: u64, value: u64) -> u64 {
    value << (8 * (address % 8))
}

/// Widens each bit of a byte mask to eight bits.
pub fn expand_to_bits(byte_mask: u8) -> u64 {
    /// For each byte mask, the 64-bit mask that has 0xff in each selected byte.
    const BITS: [u64; 256] = {
        let mut table = [0; 256];
        let mut byte_mask = 1;
        while byte_mask < 256 {
            table[byte_mask] =
                table[byte_mask >> 1] << 8 | if byte_mask & 1 == 1 { 0xff } else { 0 };
            byte_mask += 1;
        }
        table
    };
    BITS[usize::from(byte_mask)]
}

/// The offsets of the bytes in a mask, ascending.
pub fn byte_indices(mut byte_mask: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let byte_index = (byte_mask != 0).then(|| byte_mask.trailing_zeros() as usize)?;
        byte_mask &= byte_mask - 1;
        Some(byte_index)
    })
}
