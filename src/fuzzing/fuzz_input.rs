//! Turns the fuzzer's bytes into numbers and choices.

/// The unread part of the fuzzer's input. Once it is empty, every number read is zero.
pub struct FuzzInput<'a>(&'a [u8]);

impl<'a> FuzzInput<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The bytes that have not been read yet.
    pub fn remaining(&self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads the next `max_length` bytes, or all that are left if there are fewer.
    pub fn bytes(&mut self, max_length: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(max_length.min(self.0.len()));
        taken
    }

    /// Reads a little-endian number that is `bytes` wide.
    pub fn number(&mut self, bytes: usize) -> u64 {
        let bytes = self.bytes(bytes).iter();
        bytes.rfold(0, |high, &low| high << 8 | u64::from(low))
    }

    /// Reads a number in `0..count`, or 0 if `count` is 0.
    pub fn below(&mut self, count: usize) -> usize {
        self.number(if count > 256 { 2 } else { 1 }) as usize % count.max(1)
    }

    /// Reads an index, and returns that element of `items`. `None` if `items` is empty.
    pub fn pick<'b, T>(&mut self, items: &'b mut [T]) -> Option<&'b mut T> {
        let index = self.below(items.len());
        items.get_mut(index)
    }

    /// Returns a replacement for `old`: a small number, a nearby one, a boundary value, or any value.
    pub fn mutate(&mut self, old: u64) -> u64 {
        match self.below(6) {
            0 => self.number(1),
            1 => old.wrapping_add(self.number(1) as i8 as u64),
            2 => old ^ 1 << self.below(64),
            3 => u64::MAX >> self.below(64),
            4 => u64::MAX - self.number(1),
            _ => self.number(8),
        }
    }
}
