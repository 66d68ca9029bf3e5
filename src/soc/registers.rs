//! The gateware's registers, from `gateware/registers.h`, and the digest that guards the link.

include!(concat!(env!("OUT_DIR"), "/registers.rs"));

/// The digest that `gateware/xorshift.py` computes from `words`.
pub fn digest(words: impl IntoIterator<Item = u32>) -> u32 {
    words.into_iter().fold(DIGEST_START, fold)
}

/// The words for `WRITE_ADDRESS`, `WRITE_DATA` and `WRITE_KEY` that write `word` to `offset`, after
/// `sequence` such writes. `gateware/link_guard.py` explains the key.
pub fn keyed_write(sequence: u32, offset: u32, word: u32) -> [u32; 3] {
    [offset, word, digest([offset, word]) ^ sequence]
}

/// Adds one word to a digest.
pub fn fold(state: u32, word: u32) -> u32 {
    let mut state = state ^ word;
    state ^= state << 13;
    state ^= state >> 17;
    state ^ state << 5
}

/// Little-endian memory as words. The length is a multiple of 4.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}
