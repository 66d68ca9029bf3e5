//! Safe calls into the C Etherbone codec, which the simulator links too.

#[allow(non_camel_case_types)]
mod c {
    include!(concat!(env!("OUT_DIR"), "/etherbone.rs"));
}

/// The most words that one Etherbone packet reads or writes.
pub const MAX_WORDS: usize = c::EB_MAX_WORDS as usize;
/// The size of the longest encoded Etherbone packet.
pub const MAX_BYTES: usize = c::EB_MAX_BYTES as usize;

/// An Etherbone packet. Reads and writes carry 1 to [`MAX_WORDS`] words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packet {
    /// Asks the peer whether it is there.
    Probe,
    ProbeReply,
    /// A write, or the reply to a read, which has the read's tag as `base`.
    Write {
        base: u32,
        words: Vec<u32>,
    },
    /// A request to read a list of addresses.
    Read {
        tag: u32,
        addresses: Vec<u32>,
    },
}

/// Why some bytes are not a valid Etherbone packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malformed {
    /// The packet's length does not fit its header.
    Length,
    /// The packet does not start with Etherbone's magic number.
    Magic,
    /// The packet uses a feature of Etherbone that the codec does not implement.
    Unsupported,
}

/// A zeroed packet struct of the C codec, to be filled in.
fn empty_packet() -> c::eb_packet {
    c::eb_packet {
        kind: c::EB_PROBE,
        base: 0,
        count: 0,
        words: [0; MAX_WORDS],
    }
}

impl Packet {
    pub fn encode(&self) -> Vec<u8> {
        let mut raw = empty_packet();
        let words: &[u32];
        (raw.kind, raw.base, words) = match self {
            Packet::Probe => (c::EB_PROBE, 0, &[][..]),
            Packet::ProbeReply => (c::EB_PROBE_REPLY, 0, &[][..]),
            Packet::Write { base, words } => (c::EB_WRITE, *base, &words[..]),
            Packet::Read { tag, addresses } => (c::EB_READ, *tag, &addresses[..]),
        };
        raw.words[..words.len()].copy_from_slice(words);
        raw.count = words.len() as u8;
        let mut bytes = vec![0; MAX_BYTES];
        // SAFETY: `raw` is initialised, and `bytes` has the EB_MAX_BYTES that the codec may write.
        let length = unsafe { c::eb_encode(&raw, bytes.as_mut_ptr()) };
        bytes.truncate(length);
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Packet, Malformed> {
        let mut raw = empty_packet();
        // SAFETY: the codec reads at most `bytes.len()` bytes, and writes only to `raw`.
        match unsafe { c::eb_decode(bytes.as_ptr(), bytes.len(), &mut raw) } {
            c::EB_OK => {}
            c::EB_BAD_LENGTH => return Err(Malformed::Length),
            c::EB_BAD_MAGIC => return Err(Malformed::Magic),
            c::EB_UNSUPPORTED.. => return Err(Malformed::Unsupported),
        }
        let (base, words) = (raw.base, raw.words[..usize::from(raw.count)].to_vec());
        Ok(match raw.kind {
            c::EB_PROBE => Packet::Probe,
            c::EB_PROBE_REPLY => Packet::ProbeReply,
            c::EB_WRITE => Packet::Write { base, words },
            c::EB_READ.. => Packet::Read {
                tag: base,
                addresses: words,
            },
        })
    }
}
