//! Chooses a new value for an entry on a page's walk, so that an access there gives a new result.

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

/// What the leaves must say for the planned accesses to succeed.
#[derive(Clone, Copy)]
pub struct Permissions {
    /// Some of R, W and X.
    pub needed: u64,
    /// What U must be, if it matters.
    pub user: Option<bool>,
    /// Whether the entries are global ones.
    pub is_global: bool,
}

/// A write to an entry that is still to be made.
#[derive(Clone, Copy)]
pub struct Change {
    pub old: TableEntry,
    pub new: TableEntry,
    /// The virtual page for which the entry was chosen.
    pub page: u64,
    /// The same entry in the other root, which a global one has to match.
    copy: Option<u64>,
}

impl Change {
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

    /// The change that mends the first entry which keeps the accesses from `target`, if one does.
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
            // Even pages get the first frame, so that an access across two pages finds both.
            false => {
                let frame = target::frames(e).both()[(target.page / PAGE % 2) as usize];
                Scheme::of(e.profile()).leaf(frame, old.level, leaf)
            }
        };
        Some(Self::new(e, old, value, target.page, wanted.is_global))
    }

    /// A repair if one is needed. Otherwise a change that sends the accesses elsewhere, or stops them.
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

    /// Has the selected hart write the entry. Its last instruction is the write.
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

    /// A store, a swap, or a byte store where that changes the entry in one step too.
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

/// V, with random bits that change no result: those left to software, and G where it may be set.
fn pointer_flags(e: &mut Emitter, wanted: Permissions) -> u64 {
    let free = pte::RSW | if wanted.is_global { pte::G } else { 0 };
    pte::V | e.rng().bits() & free
}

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

/// New values for an entry that points to one of the two tables, each with its weight.
fn pointer_changes(e: &mut Emitter, old: TableEntry, wanted: Permissions) -> Vec<(f64, u64)> {
    let [first, second] = target::tables(e).roots();
    let other = entry(first + second - old.target(), pointer_flags(e, wanted));
    vec![(4.0, other), (1.0, old.value & !pte::V)]
}

/// New values for an entry that lets the accesses succeed, each with its weight.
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
    // Without R and W the page is execute-only, which `MXR` makes readable. W without R is reserved.
    let revoked = [
        (1.0, pte::R, pte::R | pte::W),
        (0.2, pte::R, pte::R),
        (1.5, pte::W, pte::W),
        (1.5, pte::X, pte::X),
    ];
    let revoked = revoked.into_iter().filter(|r| wanted.needed & r.1 != 0);
    choices.extend(revoked.map(|(weight, _, bits)| (weight, leaf & !bits)));
    choices.push((0.6, leaf & !pte::U | !old.value & pte::U));

    // A core would update only one of the two copies of a global entry in the roots.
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
