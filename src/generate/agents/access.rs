//! One load or store of a channel, and what it does there.

use crate::{
    generate::workload::sizes,
    isa::{Inst, Op, Reg, Xlen, fence},
    iss,
    profile::Profile,
    program::device::{self, ChannelState, HASH, SECOND_HASH, STATE, SUM},
    random::Rng,
};

#[derive(Clone, Copy)]
pub struct Access {
    op: Op,
    register: i32,
    /// The offset of the first byte in the register.
    offset: i32,
}

impl Access {
    /// An access that has the same effect on a bus of any width. Only a write of `SUM` goes beyond
    /// the first word. With `commutes`, its effect does not depend on its place among others such.
    pub fn draw(rng: &mut Rng, profile: &Profile, commutes: bool) -> Self {
        let (writes, is_unsigned) = (rng.chance(0.5), rng.chance(0.5));
        let register = match (commutes, rng.pick(&[HASH, HASH, SECOND_HASH, STATE])) {
            (true, _) => SUM,
            (false, STATE) if writes => HASH,
            (false, register) => register,
        };
        let span = if writes && commutes { 8 } else { 4 };
        let size = sizes::draw_size(rng, profile);
        let size = if writes { size.min(span) } else { size };
        let op = match size {
            _ if writes => sizes::store_op(size),
            1 if is_unsigned => Op::Lbu,
            2 if is_unsigned => Op::Lhu,
            4 if is_unsigned && profile.xlen() == Xlen::Rv64 => Op::Lwu,
            _ => sizes::load_op(size),
        };
        let offset = rng.multiple_below(size as u64, span.max(size) as u64) as i32;
        Self {
            op,
            register,
            offset,
        }
    }

    /// The same access to the bytes next to these, which a store buffer might merge with it.
    pub fn beside(self) -> Self {
        let size = self.op.size() as i32;
        let span = if self.writes() && self.commutes() {
            8
        } else {
            4
        };
        let offset = (self.offset ^ size) % span.max(size);
        Self { offset, ..self }
    }

    pub fn writes(self) -> bool {
        self.op.rs2().is_some()
    }

    pub fn commutes(self) -> bool {
        self.register == SUM
    }

    /// The set that a fence names it by.
    pub fn fence_set(self) -> u8 {
        if self.writes() { fence::O } else { fence::I }
    }

    /// `base` points at the channel. `reg` is the source of a store, or the destination of a load.
    pub fn instruction(self, base: Reg, reg: Reg) -> Inst {
        match self.writes() {
            true => Inst::s(self.op, base, reg, self.register + self.offset),
            false => Inst::i(self.op, reg, base, self.register + self.offset),
        }
    }

    /// Changes `state` as the access does. A store writes `data`, and a load gives its result.
    pub fn perform(self, state: &mut ChannelState, data: u64, xlen: Xlen) -> u64 {
        let (size, shift) = (self.op.size(), 8 * self.offset);
        let lanes = device::lanes(self.offset, size);
        if self.writes() {
            *state = state.after_write(self.register, lanes, data << shift);
            return 0;
        }
        let seen = device::selected_bytes(state.0.into(), lanes) >> shift;
        *state = state.after_read(self.register);
        iss::extend_load(self.op, seen, xlen)
    }
}
