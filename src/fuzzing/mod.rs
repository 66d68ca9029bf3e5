//! What the targets in `fuzz/` do with their input. Each takes it as far as a command would, and may
//! refuse it, but must not panic, hang or run out of memory.

mod cpu;
mod link;
mod stored;
#[cfg(test)]
mod tests;
mod text;

pub use cpu::cpu;
pub use link::link;
pub use stored::stored;
pub use text::{csr, litmus, profile, trace};

/// The bytes that are left. Past their end, all numbers are zero.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    fn bytes(&mut self, most: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(most.min(self.0.len()));
        taken
    }

    fn number(&mut self, bytes: usize) -> u64 {
        let bytes = self.bytes(bytes).iter();
        bytes.rfold(0, |high, &low| high << 8 | u64::from(low))
    }

    fn below(&mut self, count: usize) -> usize {
        self.number(if count > 256 { 2 } else { 1 }) as usize % count.max(1)
    }

    fn pick<'b, T>(&mut self, items: &'b mut [T]) -> Option<&'b mut T> {
        let index = self.below(items.len());
        items.get_mut(index)
    }

    /// Near `old`, near a limit, or anything.
    fn instead_of(&mut self, old: u64) -> u64 {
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
