//! Chooses a new value for a page-table entry on a page's walk, so that accesses to the page behave
//! differently.

use super::target::{self, Target};
use crate::{
    emit::{
        Emitter, constant, operand,
        paging_scheme::{ALL_ACCESS, Scheme, entry},
        ram_map::PAGE,
        translation,
    },
    isa::{Inst, Op, Reg, RegFile, Xlen, pte},
    profile::AccessedDirty,
    program::{EntryChange, TableEntry},
};

/// What the leaf page-table entries must allow for the planned accesses to succeed.
#[derive(Clone, Copy)]
pub struct Permissions {
    /// The R, W and X bits that must be set.
    pub needed: u64,
    /// The value that the U bit must have. `None` if it does not matter.
    pub user: Option<bool>,
    /// Whether the entries give the same mapping in both address spaces, and so may have G set.
    pub is_global: bool,
}

/// A planned write to a page-table entry.
#[derive(Clone, Copy)]
pub struct Change {
    /// The page-table entry before the write.
    pub old: TableEntry,
    /// The page-table entry after the write.
    pub new: TableEntry,
    /// The virtual page for which the entry was chosen.
    pub page: u64,
    /// For a global entry in a root table, the address of its copy in the other root, which must
    /// match.
    copy: Option<u64>,
}

impl Change {
    /// A write of `value` to the entry `old`, which is on the walk of the virtual `page`.
    pub fn new(e: &Emitter, old: TableEntry, value: u64, page: u64, is_global: bool) -> Self {
        let [first, second] = target::tables(e).roots();
        let table = old.address / PAGE * PAGE;
        let is_in_root = old.level == Scheme::of(e.profile()).top_level();
        Self {
            old,
            new: TableEntry { value, ..old },
            page,
            copy: (is_global && is_in_root).then(|| first + second - table + old.address % PAGE),
        }
    }

    /// The change that fixes the first entry on the walk that makes accesses to `target` fail.
    /// `None` if they already succeed.
    pub fn repair(e: &mut Emitter, root: u64, target: Target, wanted: Permissions) -> Option<Self> {
        let (roots, side) = (target::tables(e).roots(), e.rng().below(2));
        let (pointer, leaf) = (pointer_flags(e, wanted), leaf_flags(e, wanted));
        let is_broken = |old: &TableEntry| match old.level > target.level {
            true => !old.is_pointer() || !roots.contains(&old.target()),
            false => !allows_accesses(e, *old, wanted),
        };
        let walk = translation::walk(e, root, target.page).into_iter();
        let old = walk
            .filter(|old| old.level >= target.level)
            .find(is_broken)?;
        let value = match old.level > target.level {
            true => entry(roots[side], pointer),
            // Even pages map the first frame and odd pages the second, so that an access across two
            // pages touches both frames.
            false => {
                let frame = target::frames(e).both()[(target.page / PAGE % 2) as usize];
                Scheme::of(e.profile()).leaf(frame, old.level, leaf)
            }
        };
        Some(Self::new(e, old, value, target.page, wanted.is_global))
    }

    /// Draws a change: one that makes accesses to `target` succeed if they now fail, and otherwise
    /// one that redirects them or makes them fault.
    pub fn draw(e: &mut Emitter, root: u64, target: Target, wanted: Permissions) -> Self {
        if let Some(repair) = Self::repair(e, root, target, wanted) {
            return repair;
        }
        let mut walk = translation::walk(e, root, target.page);
        walk.retain(|entry| entry.level >= target.level);
        let above = e.rng().below(walk.len());
        let old = walk[e.rng().pick(&[walk.len() - 1, above])];
        let choices = match old.level > target.level {
            true => pointer_changes(e, old, wanted),
            false => leaf_changes(e, old, wanted),
        };
        let value = e.rng().weighted(&choices).unwrap_or(0);
        Self::new(e, old, value, target.page, wanted.is_global)
    }

    /// Whether the entry at `address` is one that this change writes.
    pub fn writes(self, address: u64) -> bool {
        address == self.old.address || Some(address) == self.copy
    }

    /// Has the selected hart write the entry. The write is the last instruction emitted.
    pub fn write(self, e: &mut Emitter) -> EntryChange {
        let (op, source) = (self.draw_op(e), operand::destination(e, RegFile::Int));
        constant::load_immediate(e, source, self.new.value);
        e.taint_mut().skip_fold(RegFile::Int, source);
        let (link, mut pc) = (e.reserved().link, 0);
        for address in self.copy.into_iter().chain([self.old.address]) {
            constant::load_address(e, link, address);
            let inst = Inst::r(op, Reg::ZERO, link, source);
            let encoding = e.encode(inst);
            pc = e.emit_encoded(inst, encoding).pc;
        }
        EntryChange {
            hart: e.hart_id(),
            pc,
            old: self.old,
            new: self.new.value,
            fences: Vec::new(),
        }
    }

    /// Draws the instruction that writes the entry: a store, an `amoswap`, or `sb` if only the low
    /// byte changes.
    fn draw_op(self, e: &mut Emitter) -> Op {
        let swap = match e.xlen() {
            Xlen::Rv32 => Op::AmoswapW,
            Xlen::Rv64 => Op::AmoswapD,
        };
        let drawn = match e.rng().below(5) {
            0 if e.supported().amos.contains(&swap) => Some(swap),
            1 if self.old.value ^ self.new.value < 0x100 => Some(Op::Sb),
            _ => None,
        };
        let usable = drawn.filter(|&op| !e.supported().avoids(Inst::new(op)));
        usable.unwrap_or(Op::store_xlen(e.xlen()))
    }

    /// The change that undoes this one.
    pub fn reversed(self) -> Self {
        Self {
            old: self.new,
            new: self.old,
            ..self
        }
    }
}

/// Whether `entry`, at the level of the page's leaf, lets the planned accesses succeed.
fn allows_accesses(e: &Emitter, entry: TableEntry, wanted: Permissions) -> bool {
    if entry.is_pointer() {
        return Some(entry.target()) == target::tables(e).swapping_table();
    }
    let scheme = Scheme::of(e.profile());
    let maps = |frame| scheme.leaf(frame, entry.level, 0) == entry.value & !pte::FLAGS;
    let marks = match e.profile().choices.accessed_dirty {
        AccessedDirty::Update => 0,
        _ if wanted.needed & pte::W != 0 => pte::A | pte::D,
        _ => pte::A,
    };
    let needed = pte::V | pte::R | wanted.needed | marks;
    entry.value & needed == needed
        && wanted.user.is_none_or(|u| u == (entry.value & pte::U != 0))
        && target::frames(e).both().into_iter().any(maps)
}

/// The flags of a non-leaf entry: V, with random RSW bits, and at times G if the entry is global.
fn pointer_flags(e: &mut Emitter, wanted: Permissions) -> u64 {
    let free = pte::RSW | if wanted.is_global { pte::G } else { 0 };
    pte::V | e.rng().bits() & free
}

/// The flags of a leaf entry that allows every kind of access, with U and G random where `wanted`
/// lets them be.
fn leaf_flags(e: &mut Emitter, wanted: Permissions) -> u64 {
    let is_user = e.rng().chance(0.3);
    let is_global = e.rng().chance(0.6) && wanted.is_global;
    let optional = [
        (wanted.user.unwrap_or(is_user), pte::U),
        (is_global, pte::G),
    ];
    let optional = optional.map(|(is_set, bit)| u64::from(is_set) * bit);
    ALL_ACCESS | pointer_flags(e, wanted) | optional[0] | optional[1]
}

/// New values for a non-leaf entry, each with its weight: pointing to the other table, or invalid.
fn pointer_changes(e: &mut Emitter, old: TableEntry, wanted: Permissions) -> Vec<(f64, u64)> {
    let [first, second] = target::tables(e).roots();
    let other = entry(first + second - old.target(), pointer_flags(e, wanted));
    vec![(4.0, other), (1.0, old.value & !pte::V)]
}

/// New values for a leaf entry that now lets the accesses succeed, each with its weight.
fn leaf_changes(e: &mut Emitter, old: TableEntry, wanted: Permissions) -> Vec<(f64, u64)> {
    let (scheme, frames) = (Scheme::of(e.profile()), target::frames(e));
    let (pointer, flags) = (pointer_flags(e, wanted), leaf_flags(e, wanted));
    let mut choices = vec![(0.6, old.value & !pte::V), (0.3, 0)];
    if old.is_pointer() {
        choices.push((6.0, scheme.leaf(frames.both()[0], old.level, flags)));
        return choices;
    }
    let leaf = entry(old.target(), flags);
    if old.level == 0 {
        choices.push((6.0, entry(frames.other_than(old.target()), flags)));
        choices.extend(e.profile().memory.hole.map(|at| (0.3, entry(at, flags))));
    } else {
        let split = target::tables(e).swapping_table();
        choices.extend(split.map(|table| (2.0, entry(table, pointer))));
        let misalignment = scheme.leaf_bytes(e.rng().below(old.level));
        choices.push((0.4, entry(old.target() + misalignment, flags)));
    }
    // Without R and W the page is execute-only, which `MXR` makes readable. W without R is
    // reserved.
    let revoked = [
        (1.0, pte::R, pte::R | pte::W),
        (0.2, pte::R, pte::R),
        (1.5, pte::W, pte::W),
        (1.5, pte::X, pte::X),
    ];
    let revoked = revoked.into_iter().filter(|r| wanted.needed & r.1 != 0);
    choices.extend(revoked.map(|(weight, _, bits)| (weight, leaf & !bits)));
    choices.push((0.6, leaf & !pte::U | !old.value & pte::U));

    // Keep A and D set in a global root entry on a core that updates them: it would update only one
    // of the two copies.
    let has_copy = wanted.is_global && old.level == scheme.top_level();
    let weight = match e.profile().choices.accessed_dirty {
        AccessedDirty::Fault => 0.5,
        AccessedDirty::Update if !has_copy => 1.5,
        _ => 0.0,
    };
    choices.push((weight, leaf & !(pte::A | pte::D)));
    if wanted.needed & pte::W != 0 {
        choices.push((weight, leaf & !pte::D));
    }
    choices
}
