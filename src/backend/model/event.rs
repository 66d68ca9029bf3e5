//! An instruction, as far as the order of memory accesses cares.

use crate::isa::{Class, Inst, Op, fence};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    Amo,
    Lr,
    Sc,
    /// An SC that is bound to fail, and so is no memory operation.
    FailingSc,
    /// A conditional branch or a jump.
    Branch,
    Fence {
        before: u8,
        after: u8,
    },
    FenceTso,
    Arithmetic,
}

/// Some bytes of an aligned doubleword of physical memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes {
    pub doubleword: u64,
    /// A bit for each byte.
    pub mask: u8,
}

impl Bytes {
    /// Those of an aligned access.
    pub fn at(address: u64, size: usize) -> Bytes {
        Bytes {
            doubleword: address & !7,
            mask: (((1u16 << size) - 1) << (address & 7)) as u8,
        }
    }

    pub fn address(self) -> u64 {
        self.doubleword + u64::from(self.mask.trailing_zeros())
    }

    pub fn size(self) -> usize {
        self.mask.count_ones() as usize
    }

    pub fn extract(self, doubleword: u64) -> u64 {
        doubleword >> self.shift() & u64::MAX >> (64 - 8 * self.size())
    }

    /// The bit of the doubleword at which they start.
    pub fn shift(self) -> u32 {
        8 * self.mask.trailing_zeros()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub kind: Kind,
    pub acquire: bool,
    pub release: bool,
    /// `None` until the address is known.
    pub bytes: Option<Bytes>,
    /// Whether the address is a device's.
    pub io: bool,
    /// Whether it will be performed as soon as it may be.
    pub prompt: bool,
    /// `rs2`, once it is known.
    pub data: Option<u64>,
    /// Performed, computed or resolved.
    pub done: bool,
    /// The bytes of a performed load that another hart has written since.
    pub overwritten: u8,
    /// A later access has been performed for good, so this one can no longer be thrown away.
    pub pinned: bool,
    /// The tick at which to perform it, drawn when nothing holds it back any more.
    pub due: Option<u64>,
    pub traits: Traits,
}

/// What only a planted flaw looks at.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// Its bytes are in memory that another hart uses too.
    pub shared: bool,
    /// An `amoswap`, or a branch to the next instruction: the outcome needs no waiting.
    pub foregone: bool,
    /// The offset in the page and the data, where only a zero idiom holds them up.
    pub foreseen_offset: Option<u16>,
    pub foreseen_data: Option<u64>,
    /// Its address waited on a division.
    pub divided: bool,
    /// A load that met a waiting doubleword store, and is narrower.
    pub mismatched: bool,
}

impl Event {
    #[inline]
    pub fn new(inst: Inst) -> Event {
        let kind = match inst.op.class() {
            Class::Load => Kind::Load,
            Class::Store => Kind::Store,
            Class::Amo => Kind::Amo,
            Class::Lr => Kind::Lr,
            Class::Sc => Kind::Sc,
            Class::Branch | Class::Jump => Kind::Branch,
            Class::Fence if inst.op == Op::FenceTso => Kind::FenceTso,
            Class::Fence => {
                let (before, after) = inst.fence_sets();
                Kind::Fence { before, after }
            }
            _ => Kind::Arithmetic,
        };
        Event {
            kind,
            // `sc.aq` and `lr.rl` promise nothing without the other bit.
            acquire: inst.aq && (inst.rl || kind != Kind::Sc),
            release: inst.rl && (inst.aq || kind != Kind::Lr),
            bytes: None,
            io: false,
            prompt: false,
            data: None,
            done: matches!(kind, Kind::Fence { .. } | Kind::FenceTso),
            overwritten: 0,
            pinned: false,
            due: None,
            traits: Traits {
                foregone: matches!(inst.op, Op::AmoswapW | Op::AmoswapD)
                    || inst.op.class() == Class::Branch && inst.imm == 4,
                ..Traits::default()
            },
        }
    }

    pub fn reads(&self) -> bool {
        matches!(self.kind, Kind::Load | Kind::Amo | Kind::Lr)
    }

    pub fn writes(&self) -> bool {
        matches!(self.kind, Kind::Store | Kind::Amo | Kind::Sc)
    }

    pub fn has_address(&self) -> bool {
        self.reads() || self.writes() || self.kind == Kind::FailingSc
    }

    /// Whether it can be undone after it is performed.
    pub fn is_revocable(&self) -> bool {
        self.kind == Kind::Load && !self.io
    }

    /// Whether it is, or may turn out to be, an access to RAM.
    pub fn is_memory(&self) -> bool {
        (self.reads() || self.writes()) && !self.io
    }

    /// The sets of a fence that it is in, or may turn out to be in.
    pub fn fence_sets(&self) -> u8 {
        let memory = u8::from(self.reads()) * fence::R + u8::from(self.writes()) * fence::W;
        let device = u8::from(self.reads()) * fence::I + u8::from(self.writes()) * fence::O;
        match self.bytes {
            None => memory | device,
            Some(_) if self.io => device,
            Some(_) => memory,
        }
    }

    /// Those of `bytes` that it is known to access.
    pub fn overlap(&self, bytes: Bytes) -> u8 {
        self.bytes
            .filter(|own| own.doubleword == bytes.doubleword)
            .map_or(0, |own| own.mask & bytes.mask)
    }
}
