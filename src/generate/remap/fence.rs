//! The narrowest `sfence.vma`s that the ISA manual requires after a change to a page-table entry.
//!
//! - A fence with an address covers only the leaf of that address. So it is enough if the entry
//!   points to no table before or after, with one fence for each page or superpage that the entry
//!   maps. Any address in a valid superpage stands for all of it.
//! - A fence with an ASID covers no global mapping and no other address space. So it is enough for
//!   entries that are never global, with one fence for each ASID under which a walk reads the
//!   entry.

use super::{change::Change, spaces::Spaces};
use crate::{
    emit::{
        Emitter, operand, paging_scheme::Scheme, ram_map::PAGE, remap_tables::OwnedIndices,
        translation,
    },
    isa::{Extension, Inst, Op, Reg, RegFile, pte},
    program::TableEntry,
};

/// If a change needs more fences than this, one `sfence.vma x0, x0` replaces them.
const MAX_FENCES: usize = 4;

/// The operands of an `sfence.vma`. `None` stands for `x0`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fence {
    /// The virtual address to flush. `None` flushes all addresses.
    address: Option<u64>,
    /// The address space to flush. `None` flushes all of them.
    asid: Option<u64>,
}

/// The fences that cover `change`, to an entry of the selected hart. Call this before the entry is
/// written.
pub fn needed(
    e: &mut Emitter,
    owned: &OwnedIndices,
    spaces: &Spaces,
    change: Change,
) -> Vec<Fence> {
    let (scheme, level) = (Scheme::of(e.profile()), change.old.level);
    let by_address = e.rng().chance(0.8) && is_address_fence_enough(e, change);
    let by_asid = e.rng().chance(0.5) && !owned.is_global();
    let bytes = scheme.leaf_bytes(level);
    let offsets = [
        change.page % bytes,
        change.page % bytes + e.rng().multiple_below(1, PAGE),
        e.rng().multiple_below(1, bytes),
    ];
    let offset = e.rng().pick(&offsets);
    let mut fences = Vec::new();
    for space in spaces.live() {
        for page in owned.pages(scheme, level) {
            let walk = translation::walk(e, space.root, page);
            if walk.iter().any(|entry| change.writes(entry.address)) {
                fences.push(Fence {
                    address: by_address.then_some(page + offset),
                    asid: by_asid.then_some(space.asid),
                });
            }
        }
    }
    fences
}

/// Whether an `sfence.vma` with an address is enough for `change`.
fn is_address_fence_enough(e: &Emitter, change: Change) -> bool {
    let Change { old, new, .. } = change;
    if old.is_pointer() || new.is_pointer() {
        return false;
    }
    // An invalid superpage needs a full fence: a core may cache its fault page by page.
    let is_valid_superpage = |entry: TableEntry| {
        let bytes = Scheme::of(e.profile()).leaf_bytes(entry.level);
        entry.is_leaf()
            && entry.value & (pte::R | pte::W) != pte::W
            && entry.target().is_multiple_of(bytes)
    };
    old.level == 0 || is_valid_superpage(old)
}

/// Fences whose operands are already loaded, so that they can directly follow the write of an
/// entry.
pub struct PreparedFences(Vec<Inst>);

impl PreparedFences {
    /// Loads the operands of `fences`, which one full flush may replace. At times uses Svinval.
    pub fn new(e: &mut Emitter, mut fences: Vec<Fence>) -> Self {
        fences.sort();
        fences.dedup();
        if fences.len() > MAX_FENCES || fences.contains(&Fence::default()) {
            fences = vec![Fence::default()];
        }
        let is_split = e.rng().chance(0.5) && has_svinval(e) && !fences.is_empty();
        let op = if is_split {
            Op::SinvalVma
        } else {
            Op::SfenceVma
        };
        let mut load = |value: Option<u64>| match value {
            Some(value) => operand::claim_pointer(e, value),
            None => Reg::ZERO,
        };
        let prepare = |fence: Fence| Inst::r(op, Reg::ZERO, load(fence.address), load(fence.asid));
        let mut code: Vec<_> = fences.into_iter().map(prepare).collect();
        if is_split {
            code.insert(0, Inst::new(Op::SfenceWInval));
            code.push(Inst::new(Op::SfenceInvalIr));
        }
        Self(code)
    }

    /// Emits the fences, and returns their pcs. The hart must be in a mode that may run them.
    pub fn emit(self, e: &mut Emitter) -> Vec<u64> {
        let emit = |inst: Inst| {
            let encoding = e.encode(inst);
            let pc = e.emit_encoded(inst, encoding).pc;
            for reg in [inst.rs1, inst.rs2] {
                e.registers_mut().release(RegFile::Int, reg);
            }
            pc
        };
        self.0.into_iter().map(emit).collect()
    }
}

/// Whether the core has Svinval, and no erratum rules out any of its instructions.
fn has_svinval(e: &Emitter) -> bool {
    let ops = [Op::SinvalVma, Op::SfenceWInval, Op::SfenceInvalIr];
    let is_avoided = |op| e.supported().avoids(Inst::new(op));
    e.profile().isa.has(Extension::Svinval) && !ops.into_iter().any(is_avoided)
}
