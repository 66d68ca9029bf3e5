//! Sets of the registers of one file, as bit masks.

use crate::isa::Reg;

/// A set of the registers of one file, in which bit `n` stands for register `n`.
pub type RegisterSet = u32;

/// The set that holds only `reg`.
pub fn bit(reg: Reg) -> RegisterSet {
    1 << reg.index()
}

/// The registers in `set`, in ascending order.
pub fn members(mut set: RegisterSet) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let reg = (set != 0).then(|| Reg(set.trailing_zeros() as u8))?;
        set &= set - 1;
        Some(reg)
    })
}
