//! What the ordering rules need to know about an instruction.

use crate::isa::{Class, Inst, Op, fence};

/// The class of an instruction, as far as memory ordering is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    Amo,
    Lr,
    Sc,
    /// An SC that was picked to fail, and so is not a memory operation.
    FailingSc,
    /// A conditional branch or a jump.
    Branch,
    /// A `fence`, with its predecessor (`before`) and successor (`after`) sets.
    Fence {
        before: u8,
        after: u8,
    },
    FenceTso,
    /// An instruction that only computes on registers.
    Arithmetic,
}

/// Some bytes of an aligned doubleword of physical memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes {
    /// The address of the doubleword.
    pub doubleword: u64,
    /// Bit `n` is set if byte `n` of the doubleword is included.
    pub mask: u8,
}

impl Bytes {
    /// The bytes that an aligned access touches.
    pub fn at(address: u64, size: usize) -> Bytes {
        Bytes {
            doubleword: address & !7,
            mask: (((1u16 << size) - 1) << (address & 7)) as u8,
        }
    }

    pub fn address(self) -> u64 {
        self.doubleword + u64::from(self.mask.trailing_zeros())
    }

    /// The number of bytes.
    pub fn size(self) -> usize {
        self.mask.count_ones() as usize
    }

    /// The value of these bytes, taken from their doubleword.
    pub fn extract(self, doubleword: u64) -> u64 {
        doubleword >> self.shift() & u64::MAX >> (64 - 8 * self.size())
    }

    /// The bit of the doubleword at which these bytes start.
    pub fn shift(self) -> u32 {
        8 * self.mask.trailing_zeros()
    }
}

/// The ordering state of one instruction in flight.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub kind: Kind,
    pub acquire: bool,
    pub release: bool,
    /// The bytes accessed. `None` until the address is known.
    pub bytes: Option<Bytes>,
    /// Whether the address is a device's.
    pub io: bool,
    /// Whether the access is performed as soon as the ordering rules allow.
    pub has_no_delay: bool,
    /// The value of `rs2`, once it is known.
    pub data: Option<u64>,
    /// Whether the access is performed, the result computed, or the branch resolved.
    pub done: bool,
    /// A mask of the bytes that another hart has written since this load was performed.
    pub overwritten: u8,
    /// Whether a later access has been performed irrevocably, so that this one can no longer be
    /// squashed.
    pub pinned: bool,
    /// The tick at which to perform the access, drawn once nothing holds it back.
    pub due: Option<u64>,
    /// The conditions on which planted faults act.
    pub triggers: FaultTriggers,
}

/// Facts about an instruction that only planted faults depend on.
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultTriggers {
    /// The access is to memory that another hart uses too.
    pub shared: bool,
    /// The access is to the device with side effects.
    pub is_device: bool,
    /// The instruction is an `amoswap` or a branch to the next instruction, so its effect is known
    /// without waiting.
    pub has_known_outcome: bool,
    /// The address's offset in its page, if it is known early: no pending load feeds it, except
    /// through a zero idiom such as `xor t0, a0, a0`.
    pub early_offset: Option<u16>,
    /// The store data, if it is known early: no pending load feeds it, except through a zero idiom
    /// such as `xor t0, a0, a0`.
    pub early_data: Option<u64>,
    /// The address, or for arithmetic the result, had to wait for a division.
    pub waits_on_division: bool,
    /// The load overlapped an earlier doubleword store, wider than itself, that was not performed
    /// yet.
    pub has_size_mismatch: bool,
    /// The value in memory when an `amocas` first became free to be performed, before its random
    /// delay.
    pub early_value: Option<u64>,
    /// The store is a part of a `cbo.zero` of memory that harts share.
    pub zeroes_block: bool,
}

impl Event {
    #[inline]
    pub fn new(inst: Inst) -> Event {
        let kind = match inst.op.class() {
            Class::Load => Kind::Load,
            Class::Store => Kind::Store,
            Class::Amo | Class::Cas => Kind::Amo,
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
            // The ISA guarantees no ordering for `sc.aq` without `rl`, or for `lr.rl` without `aq`.
            acquire: inst.aq && (inst.rl || kind != Kind::Sc),
            release: inst.rl && (inst.aq || kind != Kind::Lr),
            bytes: None,
            io: false,
            has_no_delay: false,
            data: None,
            done: matches!(kind, Kind::Fence { .. } | Kind::FenceTso),
            overwritten: 0,
            pinned: false,
            due: None,
            triggers: FaultTriggers {
                has_known_outcome: matches!(inst.op, Op::AmoswapW | Op::AmoswapD)
                    || inst.op.class() == Class::Branch && inst.imm == 4,
                ..FaultTriggers::default()
            },
        }
    }

    /// A store whose address and data are known. It stands for one part of a wider access, such as
    /// `cbo.zero`.
    pub fn store(bytes: Bytes, data: u64) -> Event {
        Event {
            bytes: Some(bytes),
            data: Some(data),
            ..Event::new(Inst::new(Op::Sd))
        }
    }

    pub fn reads(&self) -> bool {
        matches!(self.kind, Kind::Load | Kind::Amo | Kind::Lr)
    }

    pub fn writes(&self) -> bool {
        matches!(self.kind, Kind::Store | Kind::Amo | Kind::Sc)
    }

    /// Whether the instruction computes a memory address, even if that is not known yet.
    pub fn has_address(&self) -> bool {
        self.reads() || self.writes() || self.kind == Kind::FailingSc
    }

    /// Whether the access can be undone after it is performed.
    pub fn is_revocable(&self) -> bool {
        self.kind == Kind::Load && !self.io
    }

    /// Whether this is, or may turn out to be, an access to RAM.
    pub fn is_memory(&self) -> bool {
        (self.reads() || self.writes()) && !self.io
    }

    /// The fence sets (I, O, R, W) that this access is in, or may turn out to be in.
    pub fn fence_sets(&self) -> u8 {
        let memory = u8::from(self.reads()) * fence::R + u8::from(self.writes()) * fence::W;
        let device = u8::from(self.reads()) * fence::I + u8::from(self.writes()) * fence::O;
        match self.bytes {
            None => memory | device,
            Some(_) if self.io => device,
            Some(_) => memory,
        }
    }

    /// The mask of the bytes that this access has in common with `bytes`. Zero while its address is
    /// unknown.
    pub fn overlap(&self, bytes: Bytes) -> u8 {
        self.bytes
            .filter(|own| own.doubleword == bytes.doubleword)
            .map_or(0, |own| own.mask & bytes.mask)
    }
}
