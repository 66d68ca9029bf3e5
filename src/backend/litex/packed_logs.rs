//! Decompresses the logs of reruns. `gateware/log_packer.py` compresses them, and describes the
//! format: each word of each log has a history, a list of its most recent distinct values.

use super::error::Inconsistency;
use crate::soc::registers::{LABEL_BITS, PACK_LENGTH_BITS, PACK_OFFSET_BITS, PACK_WAY_BITS};

/// The most values in the history of one log word.
const MAX_WAYS: usize = 1 << PACK_WAY_BITS;

/// The layout of the compressor's histories, which hold the last `ways` distinct values of each
/// word of each log.
#[derive(Clone)]
pub struct Packing {
    /// For each log: the total words of the logs before it, and its own length in words.
    logs: Vec<(usize, usize)>,
    /// The number of values in each history.
    ways: usize,
}

impl Packing {
    /// Fits the compressor's table and histories (each log word's recent values) into `room` words.
    /// `lengths` has each log's length in words. `None` if not even one value per log word fits.
    pub fn new(lengths: &[usize], room: usize) -> Option<Self> {
        let total: usize = lengths.iter().sum();
        let ways = (room.checked_sub(lengths.len())?.checked_div(total)?).min(MAX_WAYS);
        let place = |before: &mut usize, &length: &usize| {
            Some((std::mem::replace(before, *before + length), length))
        };
        let logs = lengths.iter().scan(0, place).collect();
        let fits = lengths.iter().all(|length| length >> PACK_LENGTH_BITS == 0);
        (ways > 0 && fits).then_some(Self { logs, ways })
    }

    /// The size of all the histories together, in words.
    pub fn history_words(&self) -> usize {
        self.ways * self.logs.iter().map(|(_, length)| length).sum::<usize>()
    }

    /// The table that tells the gateware where each log's histories are and how large. The
    /// histories begin `start` words into the script area.
    pub fn table(&self, start: usize) -> Vec<u32> {
        let entry = |&(before, length): &(usize, usize)| {
            let shape = (self.ways - 1) << PACK_LENGTH_BITS | length;
            (shape << PACK_OFFSET_BITS | (start + before * self.ways)) as u32
        };
        self.logs.iter().map(entry).collect()
    }
}

/// Decompresses the packed stream into the original logs. The stream may arrive in pieces of any
/// size.
pub struct Unpacker {
    /// How the SoC compresses the logs of reruns.
    packing: Packing,
    /// The host's copy of the compressor's recent values for each word of each log.
    histories: Vec<u32>,
    /// The run number of the latest log.
    run: u32,
    stream: BitReader,
}

/// How the packed stream encodes one word of a log.
enum PackedWord {
    /// A recent value, given by its index in the word's history.
    Known(usize),
    /// A value that is not in the word's history, given in full.
    New(u32),
}

/// Reads the packed stream bit by bit.
#[derive(Default)]
struct BitReader {
    words: Vec<u32>,
    /// The index in `words` of the next bit to read, counted in bits.
    next: usize,
}

impl BitReader {
    /// Reads the next `count` bits, at most 32. `None` if they have not all arrived.
    fn take(&mut self, count: u32) -> Option<u32> {
        let (index, end) = (self.next / 32, self.next + count as usize);
        if end > 32 * self.words.len() {
            return None;
        }
        let word = |index| u64::from(self.words.get(index).copied().unwrap_or(0));
        let bits = (word(index + 1) << 32 | word(index)) >> (self.next % 32);
        self.next = end;
        Some((bits & ((1 << count) - 1)) as u32)
    }

    /// Reads the code of one log word, whose history has `ways` values. `None` if the code has not
    /// fully arrived.
    fn take_packed_word(&mut self, ways: usize) -> Option<PackedWord> {
        for way in 0..ways {
            if self.take(1)? == 0 {
                return Some(PackedWord::Known(way));
            }
        }
        self.take(32).map(PackedWord::New)
    }
}

impl Unpacker {
    pub fn new(packing: Packing) -> Self {
        Self {
            histories: vec![0; packing.history_words()],
            packing,
            run: 0,
            stream: BitReader::default(),
        }
    }

    /// Takes the next words of the stream, and gives the logs that are now whole, with their
    /// headers.
    pub fn unpack(&mut self, words: &[u32]) -> Result<Vec<u32>, Inconsistency> {
        self.stream.words.extend(words);
        let mut logs = Vec::new();
        let start = loop {
            let start = self.stream.next;
            match self.next_log(&mut logs) {
                Some(result) => result?,
                None => break start,
            }
        };
        self.stream.words.drain(..start / 32);
        self.stream.next = start % 32;
        Ok(logs)
    }

    /// Checks that the stream has not ended in the middle of a log.
    pub fn finish(&self) -> Result<(), Inconsistency> {
        match self.stream.words.is_empty() {
            true => Ok(()),
            false => Err(Inconsistency::BrokenLog),
        }
    }

    /// Decodes one log into `logs`, or skips one bit of padding. Returns `None`, and changes no
    /// history, if the log has not fully arrived.
    fn next_log(&mut self, logs: &mut Vec<u32>) -> Option<Result<(), Inconsistency>> {
        let (stream, ways) = (&mut self.stream, self.packing.ways);
        if stream.take(1)? == 0 {
            return Some(Ok(()));
        }
        let label = stream.take(LABEL_BITS)?;
        let Some(&(before, length)) = self.packing.logs.get(label as usize) else {
            return Some(Err(Inconsistency::BrokenLog));
        };
        let run = match stream.take(1)? {
            0 => self.run,
            _ => stream.take(32 - LABEL_BITS)?,
        };
        let codes: Option<Vec<_>> = (0..length).map(|_| stream.take_packed_word(ways)).collect();
        let histories = self.histories[before * ways..].chunks_mut(ways);
        let update = |(code, history): (PackedWord, &mut [u32])| {
            let (way, word) = match code {
                PackedWord::Known(way) => (way, history[way]),
                PackedWord::New(word) => (ways - 1, word),
            };
            history.copy_within(..way, 1);
            history[0] = word;
            word
        };
        let words = std::iter::zip(codes?, histories).map(update);
        logs.push(run << LABEL_BITS | label);
        logs.extend(words);
        self.run = run;
        Some(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    /// A test vector. tests/python/test_log_packer.py checks that the gateware packs `logs` into
    /// `stream`.
    #[derive(Deserialize)]
    struct Sample {
        lengths: Vec<usize>,
        ways: usize,
        history_start: usize,
        table: Vec<u32>,
        logs: Vec<Vec<u32>>,
        stream: Vec<u32>,
    }

    /// The test vector of `packed_logs.json`, with the layout of its histories.
    fn sample() -> (Sample, Packing) {
        let text = include_str!("../../../tests/python/packed_logs.json");
        let sample: Sample = serde_json::from_str(text).unwrap();
        let room = sample.lengths.len() + sample.ways * sample.lengths.iter().sum::<usize>();
        let packing = Packing::new(&sample.lengths, room).unwrap();
        (sample, packing)
    }

    #[test]
    fn the_gatewares_stream_unpacks_in_chunks_of_any_size() {
        let (sample, packing) = sample();
        assert_eq!(packing.table(sample.history_start), sample.table);
        for size in 1..=sample.stream.len() {
            let mut unpacker = Unpacker::new(packing.clone());
            let pieces = sample.stream.chunks(size);
            let logs = Vec::from_iter(pieces.flat_map(|piece| unpacker.unpack(piece).unwrap()));
            assert_eq!(logs, sample.logs.concat());
            unpacker.finish().unwrap();
        }
    }

    #[test]
    fn a_stream_that_is_cut_short_or_names_no_log_is_refused() {
        let (sample, packing) = sample();
        let mut unpacker = Unpacker::new(packing.clone());
        unpacker.unpack(&sample.stream[..1]).unwrap();
        assert!(unpacker.finish().is_err());
        assert!(Unpacker::new(packing).unpack(&[!0]).is_err());
    }

    #[test]
    fn histories_are_as_long_as_the_room_allows() {
        let ways = |room| Packing::new(&[6, 0, 4], room).map(|packing| packing.ways);
        let expected = [None, None, Some(1), Some(3), Some(MAX_WAYS)];
        assert_eq!([2, 12, 13, 42, 9000].map(ways), expected);
    }
}
