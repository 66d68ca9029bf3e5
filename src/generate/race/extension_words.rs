//! The words that `cbo.zero` and an `amocas` on a pair of registers race on.
//!
//! Both instructions cover more than a word, so they get the end of a shared frame, which no other
//! word uses. Three sections have their words in use at a time, so three frames take turns.

use crate::{
    emit::{Emitter, ram_map::PAGE, supported::MAX_BLOCK_BYTES},
    isa::Op,
    profile::MemoryModel,
};

/// The offset in a shared frame of the cache block that `cbo.zero` races on.
const BLOCK_OFFSET: u64 = PAGE - 3 * MAX_BLOCK_BYTES;
/// The offset in a shared frame of the words for a register-pair `amocas`. The constant that
/// identifies the frame comes after them.
const PAIR_OFFSET: u64 = PAGE - 2 * MAX_BLOCK_BYTES;

/// The addresses of a section's shared words for `cbo.zero` and for a register-pair `amocas`.
#[derive(Clone, Default)]
pub struct ExtensionWords {
    /// Words in the cache block that `cbo.zero` may clear. Every kind of access races on them.
    pub in_block: Vec<u64>,
    /// The words that a register-pair `amocas` covers, lowest first. Nothing else writes them.
    pub of_pair: Vec<u64>,
}

/// The `amocas` on a pair of registers, if the core has it.
pub fn pair_op(e: &Emitter) -> Option<Op> {
    let mut ops = e.supported().compare_swaps.iter().copied();
    ops.find(|op| op.uses_register_pairs(e.xlen()))
}

/// Whether `cbo.zero` may be used as a racing access. Not under TSO: the checker would then assume
/// an order among the bytes that it zeroes, which the ISA does not promise.
fn races_with_zeroing(e: &Emitter) -> bool {
    let profile = e.profile();
    e.supported().block_operations.contains(&Op::CboZero)
        && profile.memory_model == MemoryModel::Rvwmo
        && profile.memory.uncached_base.is_none()
}

/// Whether an address in a shared frame is set aside for `cbo.zero` or a register-pair `amocas`.
pub fn is_reserved(e: &Emitter, address: u64) -> bool {
    address % PAGE >= BLOCK_OFFSET && (races_with_zeroing(e) || pair_op(e).is_some())
}

/// Chooses the words of the section that is about to start. Most sections get none.
pub fn choose(e: &mut Emitter) -> ExtensionWords {
    let frame = e.map().shared_frames[e.sections().len() % 3];
    let mut words = ExtensionWords::default();
    if races_with_zeroing(e) && e.rng().chance(0.3) {
        let bytes = e.profile().cache_block_bytes();
        let drawn = [(); 2].map(|()| frame + BLOCK_OFFSET + e.rng().multiple_below(8, bytes));
        words.in_block = drawn.to_vec();
        words.in_block.dedup();
    }
    if let Some(op) = pair_op(e).filter(|_| e.rng().chance(0.3)) {
        let size = op.size() as u64;
        let start = frame + PAIR_OFFSET + e.rng().multiple_below(size, MAX_BLOCK_BYTES);
        words.of_pair = (start..start + size).step_by(8).collect();
    }
    words
}
