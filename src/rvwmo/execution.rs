//! The checker's input: each hart's events, with the values that they read and wrote.

use smallvec::SmallVec;

use super::byte_mask::{byte_mask, expand_to_bits, shift_into_doubleword};

/// The memory events of one run. Whoever builds an execution must keep accesses aligned and
/// dependencies pointing backwards: the checker may panic otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Execution {
    /// Each hart's events, in program order.
    pub harts: Vec<Vec<Event>>,
    /// Memory before the first access. Bytes that are not listed start at zero.
    pub initial: Vec<Bytes>,
    /// Memory after the last access. Bytes that are not listed may end with any value.
    pub final_values: Vec<Bytes>,
}

/// An event, by its hart and its index in that hart's program order.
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

/// An instruction of a hart that matters to memory ordering.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Access(Access),
    Fence(Fence),
    /// A branch or indirect jump that depends on these earlier accesses of the hart, by index.
    /// Every later access has a control dependency on them.
    Branch(SmallVec<[u32; 4]>),
}

/// What a memory access does. The discriminants are part of stored coverage, so they must not
/// change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load = 0,
    Store = 1,
    Amo = 2,
    LoadReserved = 3,
    /// A successful SC, paired with the hart's latest LR. A failed SC is left out of the execution.
    StoreConditional = 4,
}

/// A memory operation of 1, 2, 4 or 8 bytes, naturally aligned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub kind: AccessKind,
    pub address: u64,
    pub size: u8,
    /// The value read. Bits above `size` are ignored, here and in `written`.
    pub read: u64,
    /// Bit `i` is set if byte `i` of `read` was observed. Other bytes may have had any value.
    pub known: u8,
    /// The value written. A load or LR ignores it.
    pub written: u64,
    /// The `aq` bit, as encoded.
    pub acquire: bool,
    /// The `rl` bit, as encoded.
    pub release: bool,
    /// Whether the annotations of a plain load or store are RCsc, as those of Zalasr are.
    pub rcsc: bool,
    /// The earlier accesses of the hart on which this one's address, data or start time depends.
    pub dependencies: SmallVec<[Dependency; 2]>,
}

/// A dependency on an earlier access of the same hart. `on` is that access's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependency {
    /// The index of the earlier access among its hart's events.
    pub on: u32,
    pub kind: DependencyKind,
}

/// How an access depends on an earlier one of its hart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DependencyKind {
    /// The access's address is computed from the earlier one's result.
    Address,
    /// The value that a store, AMO or SC takes from its register is computed from the earlier
    /// access's result.
    Data,
    /// Not a register dependency: timestamps show that the earlier access ended before this one
    /// began.
    Time,
}

/// The pairs of an earlier and a later access that a fence orders. An AMO counts as both a read and
/// a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    /// Whether earlier reads are ordered before later reads.
    pub read_read: bool,
    /// Whether earlier reads are ordered before later writes.
    pub read_write: bool,
    /// Whether earlier writes are ordered before later reads.
    pub write_read: bool,
    /// Whether earlier writes are ordered before later writes.
    pub write_write: bool,
}

impl Fence {
    /// `fence rw,rw`, which orders every pair.
    pub const FULL: Self = Self::from_sets(0b11, 0b11);
    /// `fence.tso`, which orders every pair but a write and a later read.
    pub const TSO: Self = Self {
        write_read: false,
        ..Self::FULL
    };

    /// The fence with these `pred` and `succ` fields, in which bit 1 is R and bit 0 is W.
    pub const fn from_sets(pred: u8, succ: u8) -> Self {
        Self {
            read_read: pred & 2 != 0 && succ & 2 != 0,
            read_write: pred & 2 != 0 && succ & 1 != 0,
            write_read: pred & 1 != 0 && succ & 2 != 0,
            write_write: pred & 1 != 0 && succ & 1 != 0,
        }
    }

    /// Whether the fence keeps an `earlier` access of this kind before a `later` one.
    pub(super) fn orders(self, earlier: AccessKind, later: AccessKind) -> bool {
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

impl AccessKind {
    /// Whether the access reads memory: a load, an AMO or an LR.
    pub fn reads(self) -> bool {
        matches!(self, Self::Load | Self::Amo | Self::LoadReserved)
    }

    /// Whether the access writes memory: a store, an AMO or an SC.
    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Amo | Self::StoreConditional)
    }

    /// Whether the access is an AMO, an LR or an SC.
    pub fn is_atomic(self) -> bool {
        !matches!(self, Self::Load | Self::Store)
    }
}

impl Access {
    /// An access with no annotation and no dependency. A load ignores `written`, and a store
    /// `read`.
    pub fn new(kind: AccessKind, address: u64, size: u8, read: u64, written: u64) -> Self {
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
            rcsc: false,
            dependencies: SmallVec::new(),
        }
    }

    /// Whether this is an AMO that is known to have written the value that it read.
    pub(super) fn is_silent_amo(&self) -> bool {
        self.kind == AccessKind::Amo
            && self.known_mask() == self.byte_mask()
            && shift_into_doubleword(self.address, self.read ^ self.written)
                & expand_to_bits(self.byte_mask())
                == 0
    }

    /// Whether the access is an acquire. On an SC, `aq` promises nothing without `rl`.
    pub(super) fn acquires(&self) -> bool {
        self.acquire && (self.kind != AccessKind::StoreConditional || self.release)
    }

    /// Whether the access is a release. On an LR, `rl` promises nothing without `aq`.
    pub(super) fn releases(&self) -> bool {
        self.release && (self.kind != AccessKind::LoadReserved || self.acquire)
    }

    /// Whether the access has an RCsc acquire or release annotation. Annotations on atomics are
    /// always RCsc. Those on plain loads and stores are RCsc only if `rcsc` is set.
    pub(super) fn is_rcsc(&self) -> bool {
        (self.kind.is_atomic() || self.rcsc) && (self.acquires() || self.releases())
    }

    /// The bytes of its doubleword that the access touches, a bit each.
    pub(super) fn byte_mask(&self) -> u8 {
        byte_mask(self.address, self.size)
    }

    /// The mask of the bytes that the access read and whose values are known.
    pub(super) fn known_mask(&self) -> u8 {
        if self.kind.reads() {
            self.byte_mask() & (self.known << (self.address % 8))
        } else {
            0
        }
    }

    /// The value read, if all of it is known.
    pub(super) fn known_value(&self) -> Option<u64> {
        (self.known_mask() == self.byte_mask()).then(|| self.read & self.value_bits())
    }

    /// The value written, cut to the access's size.
    pub(super) fn written_value(&self) -> u64 {
        self.written & self.value_bits()
    }

    /// A mask of the low `size` bytes of a value.
    fn value_bits(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.size)
    }

    /// The mask of the bytes that both accesses touch.
    pub(super) fn overlap(&self, other: &Self) -> u8 {
        if self.address / 8 == other.address / 8 {
            self.byte_mask() & other.byte_mask()
        } else {
            0
        }
    }
}

impl Event {
    /// The memory access, or `None` for a fence or a branch.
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

    /// The number of events of all harts together.
    pub fn event_count(&self) -> usize {
        self.harts.iter().map(Vec::len).sum()
    }

    /// Whether all accesses and final values have the same size, so that none overlap in part.
    pub(super) fn has_one_size(&self) -> bool {
        let sizes = self.accesses().map(|(_, access)| access.size);
        let sizes = sizes.chain(self.final_values.iter().map(|bytes| bytes.size));
        sizes.fold(0, |all, size| all | size).count_ones() <= 1
    }

    pub fn initial_value(&self, address: u64, size: u8) -> u64 {
        let byte = |offset: u8| u64::from(self.initial_byte(address + u64::from(offset)));
        (0..size).rfold(0, |value, offset| value << 8 | byte(offset))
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
    /// The byte at `address`, if this value covers it.
    pub fn byte(&self, address: u64) -> Option<u8> {
        let offset = address
            .checked_sub(self.address)
            .filter(|&at| at < self.size.into())?;
        Some((self.value >> (8 * offset)) as u8)
    }
}

/// The number of events from the LR at `events[0]` to its paired SC, if it has one.
pub fn distance_to_sc(events: &[Event]) -> Option<usize> {
    let kinds = events
        .iter()
        .map(|event| event.access().map(|access| access.kind));
    let (distance, kind) = kinds.enumerate().skip(1).find(|(_, kind)| {
        matches!(
            kind,
            Some(AccessKind::LoadReserved | AccessKind::StoreConditional)
        )
    })?;
    (kind == Some(AccessKind::StoreConditional)).then_some(distance)
}
