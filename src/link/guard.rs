//! The host's side of the link guard, which makes an unreliable link safe with checksums and
//! sequence numbers. `gateware/link_guard.py` says why no fault of the link gets through.
//!
//! A write is not acknowledged, so it costs no round trip. Instead each burst of reads also reads
//! the SoC's count of writes, and is accepted only if the count shows that all earlier writes had
//! arrived.

use super::{bus::Bus, error::LinkError, transport::Link};
use crate::soc::registers::{self, DIGEST_START, READ_DIGEST, SEQUENCE, WRITE_ADDRESS};

/// How many attempts in a row may fail before the link is given up.
const MAX_ATTEMPTS: u32 = 24;
/// How many keyed writes are sent before the SoC's sequence number is read back. A keyed write
/// carries a checksum of its address, data and sequence number.
const MAX_UNCONFIRMED: usize = 16;
/// The extra words that are read with each burst of reads: the digest and the sequence number
/// before it, and the digest after it.
const FRAME_WORDS: usize = 3;

/// A reliable [`Bus`] over a [`Link`]. Addresses are offsets from `window_base`, the base of the
/// gateware's window.
pub struct LinkGuard {
    link: Link,
    window_base: u32,
    /// Whether this is the simulator's direct link, which never loses or corrupts data, and reaches
    /// memory without passing the gateware's link guard.
    lossless: bool,
    /// How many keyed (checksummed) writes the SoC is known to have carried out.
    confirmed: u32,
    /// The keyed writes, as offset and word, that have been sent but not confirmed yet.
    unconfirmed: Vec<(u32, u32)>,
    /// The payload bytes that have crossed the link, in both directions.
    pub bytes: u64,
    /// How often the host has waited for the answer to its reads.
    pub round_trips: u64,
    /// Whether any transfer has had to be repeated.
    has_failed: bool,
}

/// The reply to a burst of reads that passed its checksum.
struct Burst {
    /// The SoC's count of keyed writes at the time of the reads.
    sequence: u32,
    words: Vec<u32>,
}

impl LinkGuard {
    pub async fn connect(link: Link, window_base: u32, lossless: bool) -> Result<Self, LinkError> {
        let mut guard = Self {
            link,
            window_base,
            lossless,
            confirmed: 0,
            unconfirmed: Vec::new(),
            bytes: 0,
            round_trips: 0,
            has_failed: false,
        };
        guard.confirmed = guard.read_sequence().await?;
        Ok(guard)
    }

    pub fn is_lossless(&self) -> bool {
        self.lossless
    }

    /// Whether each word of a reply is sent as soon as it is read, so that slow reads do not add up
    /// to a timeout.
    pub fn streams_replies(&self) -> bool {
        matches!(self.link, Link::Serial(_))
    }

    /// Whether any transfer has had to be repeated.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Records that the caller found one of its unchecked writes ([`Self::write_plain`]) corrupted.
    pub fn note_failure(&mut self) {
        self.has_failed = true;
    }

    /// The number of keyed (checksummed) writes so far. It only grows while the SoC is on, so it
    /// can serve as a unique tag.
    pub fn sequence(&self) -> u32 {
        self.confirmed.wrapping_add(self.unconfirmed.len() as u32)
    }

    /// Makes a simulator replace its SoC with a freshly powered one.
    pub async fn power_cycle(&mut self, address: u32, seed: u32) -> Result<(), LinkError> {
        self.link.write(address, &[seed]).await?;
        self.confirmed = self.read_sequence().await?;
        Ok(())
    }

    /// Makes a simulator write its instruments' results to their files.
    pub async fn request_instrument_dump(&mut self, address: u32) -> Result<(), LinkError> {
        self.link.read(&[address]).await.map(drop)
    }

    /// Writes without a checksum, to a bank of RAM that `OPEN_BANKS` has made writable. The caller
    /// must compare the bank's checksums afterwards.
    pub async fn write_plain(&mut self, offset: u32, words: &[u32]) -> Result<(), LinkError> {
        self.bytes += 4 * words.len() as u64;
        self.link.write(self.window_base + offset, words).await
    }

    /// Checks that all writes have happened, and that the SoC has seen no other host and no reset.
    pub async fn confirm(&mut self) -> Result<(), LinkError> {
        self.read_bursts(&[&[]]).await.map(drop)
    }

    /// Reads several lists of offsets in one round trip. A list that fits in one request is read in
    /// order, with no other access in between.
    pub async fn read_lists(&mut self, lists: &[&[u32]]) -> Result<Vec<u32>, LinkError> {
        if self.lossless {
            return self.read_plain(lists.concat()).await;
        }
        let burst = self.link.depth() - FRAME_WORDS;
        let bursts: Vec<_> = lists.iter().flat_map(|list| list.chunks(burst)).collect();
        self.read_bursts(&bursts).await
    }

    /// Reads `offsets` without a checksum.
    async fn read_plain(&mut self, mut offsets: Vec<u32>) -> Result<Vec<u32>, LinkError> {
        offsets.iter_mut().for_each(|at| *at += self.window_base);
        self.bytes += 4 * offsets.len() as u64;
        self.round_trips += 1;
        self.link.read(&offsets).await
    }

    /// Reads the SoC's count of the checksummed writes that it has carried out.
    async fn read_sequence(&mut self) -> Result<u32, LinkError> {
        if self.lossless {
            return Ok(self.read_plain(vec![SEQUENCE]).await?[0]);
        }
        let mut failures = 0;
        loop {
            match self.try_bursts(&[&[]]).await?.pop().flatten() {
                Some(burst) => return Ok(burst.sequence),
                None => self.count_failure(&mut failures).await?,
            }
        }
    }

    /// Reads each burst (list of offsets) once, with no retry. A burst that fails its checksum
    /// gives `None`.
    async fn try_bursts(&mut self, bursts: &[&[u32]]) -> Result<Vec<Option<Burst>>, LinkError> {
        let frame =
            |offsets: &&[u32]| [&[READ_DIGEST, SEQUENCE], *offsets, &[READ_DIGEST]].concat();
        let frames: Vec<_> = bursts.iter().map(frame).collect();
        let answer = self.read_plain(frames.concat()).await?;
        let mut rest = &answer[..];
        let check = |frame: &Vec<u32>| {
            let (digest, words) = rest.split_off(..frame.len())?[1..].split_last()?;
            (read_digest(&frame[1..], words) == *digest).then(|| Burst {
                sequence: words[0],
                words: words[1..].to_vec(),
            })
        };
        Ok(frames.iter().map(check).collect())
    }

    /// Reads the bursts (lists of offsets) reliably. Resends lost writes and rereads, until each
    /// burst has passed its checksum after the last write arrived.
    async fn read_bursts(&mut self, bursts: &[&[u32]]) -> Result<Vec<u32>, LinkError> {
        let mut results = vec![Vec::new(); bursts.len()];
        let (mut pending, mut failures) = (Vec::from_iter(0..bursts.len()), 0);
        while !pending.is_empty() {
            let asked: Vec<_> = pending.iter().map(|&index| bursts[index]).collect();
            let answers = self.try_bursts(&asked).await?;
            let (mut again, mut most_done) = (Vec::new(), 0);
            for (index, answer) in pending.into_iter().zip(answers) {
                let Some(Burst { sequence, words }) = answer else {
                    again.push(index);
                    continue;
                };
                let done = sequence.wrapping_sub(self.confirmed) as usize;
                most_done = most_done.max(done);
                match done == self.unconfirmed.len() {
                    true => results[index] = words,
                    false => again.push(index),
                }
            }
            if most_done > self.unconfirmed.len() {
                return Err(LinkError::Restarted);
            }
            self.unconfirmed.drain(..most_done);
            self.confirmed = self.confirmed.wrapping_add(most_done as u32);
            self.has_failed |= !again.is_empty();
            match most_done > 0 || again.len() < asked.len() {
                true => failures = 0,
                false => self.count_failure(&mut failures).await?,
            }
            for index in 0..self.unconfirmed.len() {
                self.send_keyed(index).await?;
            }
            pending = again;
        }
        Ok(results.concat())
    }

    /// Sends the unconfirmed write with this index.
    async fn send_keyed(&mut self, index: usize) -> Result<(), LinkError> {
        let (offset, word) = self.unconfirmed[index];
        let sequence = self.confirmed.wrapping_add(index as u32);
        let words = registers::keyed_write(sequence, offset, word);
        self.write_plain(WRITE_ADDRESS, &words).await
    }

    /// Counts a failed checksum in `failures`. Resynchronises the link, or gives up after too many.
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
    fn has_free_running_clock(&self) -> bool {
        !self.lossless
    }

    async fn write_each(&mut self, writes: &[(u32, u32)]) -> Result<(), LinkError> {
        for &write in writes {
            if self.unconfirmed.len() == MAX_UNCONFIRMED {
                self.confirm().await?;
            }
            self.unconfirmed.push(write);
            self.send_keyed(self.unconfirmed.len() - 1).await?;
            if self.lossless {
                self.confirmed = self.sequence();
                self.unconfirmed.clear();
            }
        }
        Ok(())
    }

    async fn read(&mut self, offsets: &[u32]) -> Result<Vec<u32>, LinkError> {
        self.read_lists(&[offsets]).await
    }
}
