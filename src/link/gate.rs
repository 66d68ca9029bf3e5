//! The host's side of `gateware/gate.py`, which says why no fault of the link gets through.

use super::{Bus, Link, LinkError};
use crate::soc::registers::{self, DIGEST_START, READ_DIGEST, SEQUENCE, WRITE_ADDRESS};

/// Attempts in a row that may gain nothing.
const ATTEMPTS: u32 = 24;
/// Keyed writes between two looks at how many have happened.
const WRITES_A_ROUND: usize = 16;

/// Its addresses are offsets in the gateware's window.
pub struct Gate {
    link: Link,
    origin: u32,
    /// The simulator's own link, which has no faults and reaches memory behind the gate's back.
    flawless: bool,
    /// The keyed writes that the SoC has carried out.
    sequence: u32,
    /// What has crossed the link, both ways, without its framing.
    pub bytes: u64,
}

impl Gate {
    pub async fn connect(link: Link, origin: u32, flawless: bool) -> Result<Self, LinkError> {
        let mut gate = Self {
            link,
            origin,
            flawless,
            sequence: 0,
            bytes: 0,
        };
        gate.sequence = gate.read_word(SEQUENCE).await?;
        Ok(gate)
    }

    pub fn is_flawless(&self) -> bool {
        self.flawless
    }

    /// A number that this SoC has not had since it was switched on.
    pub fn sequence(&self) -> u32 {
        self.sequence
    }

    /// Has a simulator replace its SoC with a new one.
    pub async fn power_cycle(&mut self, address: u32, seed: u32) -> Result<(), LinkError> {
        self.link.write(address, &[seed]).await?;
        self.sequence = self.read_word(SEQUENCE).await?;
        Ok(())
    }

    /// Has a simulator write down what its instruments have seen.
    pub async fn order_notes(&mut self, address: u32) -> Result<(), LinkError> {
        self.link.read(&[address]).await.map(drop)
    }

    /// Writes to an open bank. Only its checksums show what arrived.
    pub async fn write_plain(&mut self, offset: u32, words: &[u32]) -> Result<(), LinkError> {
        self.bytes += 4 * words.len() as u64;
        self.link.write(self.origin + offset, words).await
    }

    /// Proves that the link is in step, and that the SoC has heard no other host and no reset.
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
        let addresses: Vec<_> = offsets.map(|offset| self.origin + offset).collect();
        self.bytes += 4 * addresses.len() as u64;
        self.link.read(&addresses).await
    }

    async fn note_failure(&mut self, failures: &mut u32) -> Result<(), LinkError> {
        *failures += 1;
        match *failures {
            // One flipped bit leaves the link in step.
            1 => Ok(()),
            ATTEMPTS => Err(LinkError::Garbled(ATTEMPTS)),
            _ => self.link.resynchronise().await,
        }
    }
}

fn read_digest(offsets: &[u32], words: &[u32]) -> u32 {
    std::iter::zip(offsets, words).fold(DIGEST_START, |state, (offset, &word)| {
        registers::fold(state, word) ^ (offset / 4)
    })
}

impl Bus for Gate {
    fn runs_freely(&self) -> bool {
        !self.flawless
    }

    async fn write_each(&mut self, mut writes: &[(u32, u32)]) -> Result<(), LinkError> {
        let mut failures = 0;
        while !writes.is_empty() {
            let round = &writes[..writes.len().min(WRITES_A_ROUND)];
            for (ahead, &(offset, word)) in (0..).zip(round) {
                let key = registers::digest([offset, word]) ^ self.sequence.wrapping_add(ahead);
                self.write_plain(WRITE_ADDRESS, &[offset, word, key])
                    .await?;
            }
            let done = match self.flawless {
                true => round.len() as u32,
                false => self.read_word(SEQUENCE).await?.wrapping_sub(self.sequence),
            };
            if done as usize > round.len() {
                return Err(LinkError::Restarted);
            }
            self.sequence = self.sequence.wrapping_add(done);
            writes = &writes[done as usize..];
            match done {
                0 => self.note_failure(&mut failures).await?,
                _ => failures = 0,
            }
        }
        Ok(())
    }

    async fn read(&mut self, offsets: &[u32]) -> Result<Vec<u32>, LinkError> {
        if self.flawless {
            return self.read_plain(offsets.iter().copied()).await;
        }
        // With the digest before and after it, each burst is exactly one request.
        let burst = self.link.depth() - 2;
        let mut words = vec![0; offsets.len()];
        let mut open: Vec<_> = offsets.chunks(burst).zip(words.chunks_mut(burst)).collect();
        let mut failures = 0;
        while !open.is_empty() {
            let framed = open.iter().flat_map(|(offsets, _)| {
                let digest = std::iter::once(READ_DIGEST);
                digest.clone().chain(offsets.iter().copied()).chain(digest)
            });
            let framed: Vec<_> = framed.collect();
            let answer = self.read_plain(framed.into_iter()).await?;
            let (mut answers, before) = (answer.chunks(burst + 2), open.len());
            open.retain_mut(|(offsets, words)| match answers.next() {
                Some([_, read @ .., digest]) if read_digest(offsets, read) == *digest => {
                    words.copy_from_slice(read);
                    false
                }
                _ => true,
            });
            match open.len() < before {
                true => failures = 0,
                false => self.note_failure(&mut failures).await?,
            }
        }
        Ok(words)
    }
}
