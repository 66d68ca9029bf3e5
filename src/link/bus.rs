//! The interface through which drivers reach a SoC's registers and memory.

use super::error::LinkError;

/// A reliable bus of 32-bit words at byte addresses.
pub trait Bus: Send {
    /// Writes each word to its address, once and in order, and before any later read.
    fn write_each(
        &mut self,
        writes: &[(u32, u32)],
    ) -> impl Future<Output = Result<(), LinkError>> + Send;

    /// Reads a word from each address. A retry may read an address more than once.
    fn read(
        &mut self,
        addresses: &[u32],
    ) -> impl Future<Output = Result<Vec<u32>, LinkError>> + Send;

    /// Whether the SoC's clock keeps running between accesses, as on a board.
    fn has_free_running_clock(&self) -> bool {
        false
    }

    /// Writes `words` to consecutive word addresses, starting at `address`.
    fn write(
        &mut self,
        address: u32,
        words: &[u32],
    ) -> impl Future<Output = Result<(), LinkError>> + Send {
        let writes: Vec<_> = (address..).step_by(4).zip(words.iter().copied()).collect();
        async move { self.write_each(&writes).await }
    }

    fn read_word(&mut self, address: u32) -> impl Future<Output = Result<u32, LinkError>> + Send {
        async move { Ok(self.read(&[address]).await?[0]) }
    }

    /// Reads little-endian memory. `length` is a multiple of 4.
    fn read_bytes(
        &mut self,
        address: u32,
        length: usize,
    ) -> impl Future<Output = Result<Vec<u8>, LinkError>> + Send {
        async move {
            let addresses: Vec<_> = (address..).step_by(4).take(length / 4).collect();
            let words = self.read(&addresses).await?;
            Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
        }
    }
}
