//! The host's side of the link guard, which makes an unreliable link safe with checksums and
//! sequence numbers. `gateware/link_guard.py` says why no fault of the link gets through.

use super::{bus::Bus, error::LinkError, transport::Link};
use crate::soc::registers::{self, DIGEST_START, READ_DIGEST, SEQUENCE, WRITE_ADDRESS};

/// How many attempts in a row may fail before the link is given up.
const MAX_ATTEMPTS: u32 = 24;
/// How many keyed writes are sent before the SoC's sequence number is read back. A keyed write
/// carries a checksum of its address, data and sequence number.
const WRITES_PER_BATCH: usize = 16;

/// A reliable [`Bus`] over a [`Link`]. Addresses are offsets from `window_base`, the base of the
/// gateware's window.
pub struct LinkGuard {
    link: Link,
    window_base: u32,
    /// Whether this is the simulator's direct link, which has no faults and reaches memory without
    /// passing the guard.
    lossless: bool,
    /// How many keyed writes the SoC has carried out.
    sequence: u32,
    /// The payload bytes that have crossed the link, in both directions.
    pub bytes: u64,
}

impl LinkGuard {
    pub async fn connect(link: Link, window_base: u32, lossless: bool) -> Result<Self, LinkError> {
        let mut guard = Self {
            link,
            window_base,
            lossless,
            sequence: 0,
            bytes: 0,
        };
        guard.sequence = guard.read_word(SEQUENCE).await?;
        Ok(guard)
    }

    pub fn is_lossless(&self) -> bool {
        self.lossless
    }

    /// The count of keyed writes. It only grows while the SoC is on, so it can serve as a unique
    /// tag.
    pub fn sequence(&self) -> u32 {
        self.sequence
    }

    /// Makes a simulator replace its SoC with a freshly powered one.
    pub async fn power_cycle(&mut self, address: u32, seed: u32) -> Result<(), LinkError> {
        self.link.write(address, &[seed]).await?;
        self.sequence = self.read_word(SEQUENCE).await?;
        Ok(())
    }

    /// Makes a simulator write its instruments' results to their files.
    pub async fn request_instrument_dump(&mut self, address: u32) -> Result<(), LinkError> {
        self.link.read(&[address]).await.map(drop)
    }

    /// Writes to an open memory bank with no check. The caller must compare the bank's checksums
    /// afterwards.
    pub async fn write_plain(&mut self, offset: u32, words: &[u32]) -> Result<(), LinkError> {
        self.bytes += 4 * words.len() as u64;
        self.link.write(self.window_base + offset, words).await
    }

    /// Checks that the link is in step, and that the SoC has seen no other host and no reset.
    pub async fn confirm(&mut self) -> Result<(), LinkError> {
        match self.read_word(SEQUENCE).await? == self.sequence {
            true => Ok(()),
            false => Err(LinkError::Restarted),
        }
    }

    async fn read_plain(
        &mut self,
        offsets: impl Iterator<Item = u32>,
    ) -> Result<Vec<u32>, LinkError> {
        let addresses: Vec<_> = offsets.map(|offset| self.window_base + offset).collect();
        self.bytes += 4 * addresses.len() as u64;
        self.link.read(&addresses).await
    }

    async fn count_failure(&mut self, failures: &mut u32) -> Result<(), LinkError> {
        *failures += 1;
        tracing::info!("a transfer failed its checksum ({failures} of {MAX_ATTEMPTS} attempts)");
        match *failures {
            // A first failure is likely one flipped bit, which needs no resynchronisation.
            1 => Ok(()),
            MAX_ATTEMPTS => Err(LinkError::Garbled(MAX_ATTEMPTS)),
            _ => self.link.resynchronise().await,
        }
    }
}

/// The digest that the gateware computes over a burst of reads.
fn read_digest(offsets: &[u32], words: &[u32]) -> u32 {
    std::iter::zip(offsets, words).fold(DIGEST_START, |state, (offset, &word)| {
        registers::fold(state, word) ^ (offset / 4)
    })
}

impl Bus for LinkGuard {
    fn runs_freely(&self) -> bool {
        !self.lossless
    }

    async fn write_each(&mut self, mut writes: &[(u32, u32)]) -> Result<(), LinkError> {
        let mut failures = 0;
        while !writes.is_empty() {
            let batch = &writes[..writes.len().min(WRITES_PER_BATCH)];
            for (ahead, &(offset, word)) in (0..).zip(batch) {
                let words = registers::keyed_write(self.sequence.wrapping_add(ahead), offset, word);
                self.write_plain(WRITE_ADDRESS, &words).await?;
            }
            let done = match self.lossless {
                true => batch.len() as u32,
                false => self.read_word(SEQUENCE).await?.wrapping_sub(self.sequence),
            };
            if done as usize > batch.len() {
                return Err(LinkError::Restarted);
            }
            self.sequence = self.sequence.wrapping_add(done);
            writes = &writes[done as usize..];
            match done {
                0 => self.count_failure(&mut failures).await?,
                _ => failures = 0,
            }
        }
        Ok(())
    }

    async fn read(&mut self, offsets: &[u32]) -> Result<Vec<u32>, LinkError> {
        if self.lossless {
            return self.read_plain(offsets.iter().copied()).await;
        }
        // With the digest before and after it, each burst is exactly one request.
        let burst = self.link.depth() - 2;
        let mut words = vec![0; offsets.len()];
        let mut pending: Vec<_> = offsets.chunks(burst).zip(words.chunks_mut(burst)).collect();
        let mut failures = 0;
        while !pending.is_empty() {
            let framed = pending.iter().flat_map(|(offsets, _)| {
                let digest = std::iter::once(READ_DIGEST);
                digest.clone().chain(offsets.iter().copied()).chain(digest)
            });
            let framed: Vec<_> = framed.collect();
            let answer = self.read_plain(framed.into_iter()).await?;
            let (mut answers, before) = (answer.chunks(burst + 2), pending.len());
            pending.retain_mut(|(offsets, words)| match answers.next() {
                Some([_, read @ .., digest]) if read_digest(offsets, read) == *digest => {
                    words.copy_from_slice(read);
                    false
                }
                _ => true,
            });
            match pending.len() < before {
                true => failures = 0,
                false => self.count_failure(&mut failures).await?,
            }
        }
        Ok(words)
    }
}
