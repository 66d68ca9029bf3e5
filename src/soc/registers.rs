//! The gateware's window, from `gateware/registers.h`.

include!(concat!(env!("OUT_DIR"), "/registers.rs"));

/// What `gateware/xorshift.py` makes of a row of words.
pub fn digest(words: impl IntoIterator<Item = u32>) -> u32 {
    words.into_iter().fold(DIGEST_START, fold)
}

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
