//! One load or store to a channel (set of registers) of the test device, and its effect on that
//! channel's state.

use crate::{
    generate::workload::sizes,
    isa::{Inst, Op, Reg, Xlen, fence},
    iss,
    profile::Profile,
    program::device::{self, ChannelState, HASH, SECOND_HASH, STATE, SUM},
    random::Rng,
};

/// A load or store to one register of the test device.
#[derive(Clone, Copy)]
pub struct Access {
    /// The load or store instruction, which also gives the size.
    op: Op,
    /// The byte offset of the device register in its channel (set of registers).
    register: i32,
    /// The offset, within the device register, of the first byte accessed.
    offset: i32,
}

impl Access {
    /// Draws a device access that has the same effect on a bus of any width: only a write of `SUM`
    /// goes beyond a register's first word. With `commutes` it goes to `SUM`, where the order of
    /// accesses does not matter.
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

    /// The same access to the adjacent bytes, which a store buffer might merge with this one.
    pub fn adjacent(self) -> Self {
        let size = self.op.size() as i32;
        let span = if self.writes() && self.commutes() {
            8
        } else {
            4
        };
        let offset = (self.offset ^ size) % span.max(size);
        Self { offset, ..self }
    }

    /// Whether the access is a store.
    pub fn writes(self) -> bool {
        self.op.rs2().is_some()
    }

    /// Whether the device ends in the same state whatever the order of this and other such
    /// accesses.
    pub fn commutes(self) -> bool {
        self.register == SUM
    }

    /// The bit of a fence's predecessor or successor set that covers this access: `I` or `O`.
    pub fn fence_set(self) -> u8 {
        if self.writes() { fence::O } else { fence::I }
    }

    /// The load or store. `base` points at the channel, and `reg` is the value stored or the
    /// destination.
    pub fn instruction(self, base: Reg, reg: Reg) -> Inst {
        match self.writes() {
            true => Inst::s(self.op, base, reg, self.register + self.offset),
            false => Inst::i(self.op, reg, base, self.register + self.offset),
        }
    }

    /// Applies the access to the device's `state`. A store writes `data`, and a load returns its
    /// result.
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
