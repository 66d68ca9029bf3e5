//! What the checker is asked about: each hart's accesses, with the values that they saw.

use smallvec::SmallVec;

/// One run of a racing section. Its rules (alignment, dependencies that point backwards) are the
/// builder's to keep: the checker may panic on an execution that breaks them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Execution {
    /// Each hart's events, in program order.
    pub harts: Vec<Vec<Event>>,
    /// Memory before the first access. Bytes that are not listed start at zero.
    pub initial: Vec<Bytes>,
    /// Memory after the last access. Bytes that are not listed may end with any value.
    pub last: Vec<Bytes>,
}

/// Names an event of an execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EventId {
    pub hart: usize,
    pub index: usize,
}

/// A little-endian value of 1, 2, 4 or 8 bytes, naturally aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes {
    pub address: u64,
    pub size: u8,
    pub value: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Access(Access),
    Fence(Fence),
    /// A branch or indirect jump that depends on these earlier accesses of the hart, by index.
    /// Every later access has a control dependency on them.
    Branch(SmallVec<[u32; 4]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    Amo,
    LoadReserved,
    /// A successful SC, paired with the hart's latest LR. A failed one is no event at all.
    StoreConditional,
}

/// A memory operation of 1, 2, 4 or 8 bytes, naturally aligned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub kind: Kind,
    pub address: u64,
    pub size: u8,
    /// The value read. Bits above `size` are ignored, here and in `written`.
    pub read: u64,
    /// Bit `i` is set if byte `i` of `read` was observed. The others may have been anything.
    pub known: u8,
    pub written: u64,
    /// The `aq` bit, as encoded.
    pub acquire: bool,
    /// The `rl` bit, as encoded.
    pub release: bool,
    pub dependencies: SmallVec<[Dependency; 2]>,
}

/// A tie to the earlier access of the same hart that has the index `on`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub on: u32,
    pub through: Through,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Through {
    Address,
    /// The value that a store, AMO or SC takes from its register.
    Data,
    /// No register: a clock showed that the earlier access ended before this one began.
    Time,
}

/// The pairs of an earlier and a later access that a fence orders. An AMO is of both sorts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    pub read_read: bool,
    pub read_write: bool,
    pub write_read: bool,
    pub write_write: bool,
}

impl Fence {
    pub const FULL: Self = Self::from_sets(0b11, 0b11);
    pub const TSO: Self = Self {
        write_read: false,
        ..Self::FULL
    };

    /// From the instruction's `pred` and `succ` fields: bit 1 is R and bit 0 is W.
    pub const fn from_sets(pred: u8, succ: u8) -> Self {
        Self {
            read_read: pred & 2 != 0 && succ & 2 != 0,
            read_write: pred & 2 != 0 && succ & 1 != 0,
            write_read: pred & 1 != 0 && succ & 2 != 0,
            write_write: pred & 1 != 0 && succ & 1 != 0,
        }
    }

    pub(super) fn orders(self, earlier: Kind, later: Kind) -> bool {
        (self.read_read && earlier.reads() && later.reads())
            || (self.read_write && earlier.reads() && later.writes())
            || (self.write_read && earlier.writes() && later.reads())
            || (self.write_write && earlier.writes() && later.writes())
    }
}

impl std::fmt::Display for Fence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if *self == Self::TSO {
            return f.write_str("fence.tso");
        }
        let set = |read, write| match (read, write) {
            (true, true) => "rw",
            (true, false) => "r",
            (false, true) => "w",
            (false, false) => "0",
        };
        let pred = set(
            self.read_read || self.read_write,
            self.write_read || self.write_write,
        );
        let succ = set(
            self.read_read || self.write_read,
            self.read_write || self.write_write,
        );
        write!(f, "fence {pred},{succ}")
    }
}

impl Kind {
    pub fn reads(self) -> bool {
        matches!(self, Self::Load | Self::Amo | Self::LoadReserved)
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Amo | Self::StoreConditional)
    }

    pub fn is_atomic(self) -> bool {
        !matches!(self, Self::Load | Self::Store)
    }
}

impl Access {
    /// An access with no annotation and no dependency. The value that `kind` lacks is ignored.
    pub fn new(kind: Kind, address: u64, size: u8, read: u64, written: u64) -> Self {
        debug_assert!(matches!(size, 1 | 2 | 4 | 8) && address.is_multiple_of(size.into()));
        Self {
            kind,
            address,
            size,
            read,
            known: u8::MAX,
            written,
            acquire: false,
            release: false,
            dependencies: SmallVec::new(),
        }
    }

    /// Whether it is an AMO that is known to have written what it read.
    pub(super) fn is_silent_amo(&self) -> bool {
        self.kind == Kind::Amo
            && self.known_lanes() == self.lanes()
            && in_lanes(self.address, self.read ^ self.written) & lane_bits(self.lanes()) == 0
    }

    /// Whether the `aq` bit promises anything: on an SC it needs `rl` too.
    pub(super) fn acquires(&self) -> bool {
        self.acquire && (self.kind != Kind::StoreConditional || self.release)
    }

    /// Whether the `rl` bit promises anything: on an LR it needs `aq` too.
    pub(super) fn releases(&self) -> bool {
        self.release && (self.kind != Kind::LoadReserved || self.acquire)
    }

    /// Annotations on atomics are RCsc. Those on plain loads and stores are RCpc.
    pub(super) fn is_rcsc(&self) -> bool {
        self.kind.is_atomic() && (self.acquires() || self.releases())
    }

    /// The bytes of its doubleword that the access touches, a bit each.
    pub(super) fn lanes(&self) -> u8 {
        lanes(self.address, self.size)
    }

    /// The lanes in which it read a known value.
    pub(super) fn known_lanes(&self) -> u8 {
        if self.kind.reads() {
            self.lanes() & (self.known << (self.address % 8))
        } else {
            0
        }
    }

    /// The lanes that both accesses touch.
    pub(super) fn overlap(&self, other: &Self) -> u8 {
        if self.address / 8 == other.address / 8 {
            self.lanes() & other.lanes()
        } else {
            0
        }
    }
}

impl Event {
    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Access(access) => Some(access),
            _ => None,
        }
    }
}

impl Execution {
    /// Every access, hart by hart and in program order.
    pub fn accesses(&self) -> impl Iterator<Item = (EventId, &Access)> {
        self.harts.iter().enumerate().flat_map(|(hart, events)| {
            let numbered = events.iter().enumerate();
            numbered
                .filter_map(move |(index, event)| Some((EventId { hart, index }, event.access()?)))
        })
    }

    pub fn initial_byte(&self, address: u64) -> u8 {
        self.initial
            .iter()
            .rev()
            .find_map(|bytes| bytes.byte(address))
            .unwrap_or(0)
    }
}

impl Bytes {
    /// The byte at `address`, if it is one of these.
    pub fn byte(&self, address: u64) -> Option<u8> {
        let offset = address
            .checked_sub(self.address)
            .filter(|&at| at < self.size.into())?;
        Some((self.value >> (8 * offset)) as u8)
    }
}

pub(super) fn lanes(address: u64, size: u8) -> u8 {
    (((1u32 << size) - 1) << (address % 8)) as u8
}

/// The lanes from `lane` up to the next one in `starts`.
pub(super) fn run_from(starts: u8, lane: usize) -> u8 {
    let length = ((u32::from(starts) | 1 << 8) >> (lane + 1)).trailing_zeros() + 1;
    lanes(lane as u64, length as u8)
}

/// Moves a value to where its bytes lie in their doubleword.
pub(super) fn in_lanes(address: u64, value: u64) -> u64 {
    value << (8 * (address % 8))
}

/// Widens each bit of `lanes` to a byte.
pub fn lane_bits(lanes: u8) -> u64 {
    const BITS: [u64; 256] = {
        let mut table = [0; 256];
        let mut lanes = 1;
        while lanes < 256 {
            table[lanes] = table[lanes >> 1] << 8 | if lanes & 1 == 1 { 0xff } else { 0 };
            lanes += 1;
        }
        table
    };
    BITS[usize::from(lanes)]
}

/// The numbers of the lanes in a set, ascending.
pub(super) fn each_lane(mut lanes: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize)?;
        lanes &= lanes - 1;
        Some(lane)
    })
}
