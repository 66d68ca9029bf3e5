//! The host's way onto a SoC's bus. A board and the simulator stand behind the same driver.

mod codec;
#[cfg(test)]
mod tests;
mod udp;

use std::{io, net::SocketAddr, time::Duration};

pub use udp::{EtherboneUdp, UdpSettings};

/// How often a write is tried before its read-back counts as an error.
const WRITE_ATTEMPTS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("cannot talk to {peer}: {cause}")]
    Socket { peer: SocketAddr, cause: io::Error },
    #[error("{peer} gave no answer to {attempts} requests in {waited:.1?}")]
    Silent {
        peer: SocketAddr,
        attempts: u32,
        waited: Duration,
    },
    #[error("wrote {written:#010x} to {address:#010x}, but it keeps reading as {read:#010x}")]
    WriteLost {
        address: u32,
        written: u32,
        read: u32,
    },
}

/// A bus of 32-bit words at byte addresses.
pub trait Bus: Send {
    /// Writes to ascending addresses, after all earlier accesses. No link acknowledges a write.
    fn write(
        &mut self,
        address: u32,
        words: &[u32],
    ) -> impl Future<Output = Result<(), LinkError>> + Send;

    /// Gives a word for each address. A link that loses packets may read an address twice.
    fn read(
        &mut self,
        addresses: &[u32],
    ) -> impl Future<Output = Result<Vec<u32>, LinkError>> + Send;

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
            let words = self.read(&ascending(address, length / 4)).await?;
            Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
        }
    }

    /// Writes until the words read back. Only for memory and registers that hold what they get.
    fn store(
        &mut self,
        address: u32,
        words: &[u32],
    ) -> impl Future<Output = Result<(), LinkError>> + Send {
        async move {
            let addresses = ascending(address, words.len());
            let mut missing: Vec<usize> = (0..words.len()).collect();
            let mut attempts = 0;
            while !missing.is_empty() {
                for run in missing.chunk_by(|a, b| a + 1 == *b) {
                    self.write(addresses[run[0]], &words[run[0]..][..run.len()])
                        .await?;
                }
                let unchecked: Vec<u32> = missing.iter().map(|&i| addresses[i]).collect();
                let read = self.read(&unchecked).await?;
                let wrong: Vec<(usize, u32)> = std::iter::zip(missing, read)
                    .filter(|&(i, read)| words[i] != read)
                    .collect();
                attempts += 1;
                if let (WRITE_ATTEMPTS, Some(&(i, read))) = (attempts, wrong.first()) {
                    return Err(LinkError::WriteLost {
                        address: addresses[i],
                        written: words[i],
                        read,
                    });
                }
                missing = wrong.into_iter().map(|(i, _)| i).collect();
            }
            Ok(())
        }
    }

    /// [`Bus::store`] for little-endian memory. The length is a multiple of 4.
    fn store_bytes(
        &mut self,
        address: u32,
        bytes: &[u8],
    ) -> impl Future<Output = Result<(), LinkError>> + Send {
        async move {
            let (words, _) = bytes.as_chunks();
            let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
            self.store(address, &words).await
        }
    }
}

fn ascending(address: u32, words: usize) -> Vec<u32> {
    (address..).step_by(4).take(words).collect()
}
