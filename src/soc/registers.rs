//! The gateware's registers, from `gateware/registers.h`, and the digest that guards the link.

include!(concat!(env!("OUT_DIR"), "/registers.rs"));

/// The digest that `gateware/xorshift.py` computes from `words`.
pub fn digest(words: impl IntoIterator<Item = u32>) -> u32 {
    words.into_iter().fold(DIGEST_START, fold)
}

/// The values for `WRITE_ADDRESS`, `WRITE_DATA` and `WRITE_KEY` that make the link guard write
/// `word` to `offset`. `sequence` counts the earlier keyed writes. The key is a checksum: see
/// `gateware/link_guard.py`.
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

/// Splits `bytes`, whose length must be a multiple of 4, into little-endian words.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}
