//! Loops of private code. Straight-line code waits for its fetches, so only in a loop do
//! instructions follow each other closely through the pipeline.

use super::{arithmetic, memory};
use crate::{
    emit::{
        Emitter,
        counted_loop::{CountedLoop, MAX_LOOP_BYTES},
        fragment, operand, signature,
    },
    generate::{attempt, kind::Kind, rates},
    isa::{Inst, Op, RegFile},
    profile::Feature,
};

/// The kinds of loop code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Loops, 0.1, short_loop)];

/// A loop's body stops growing at this size, to leave room for one more piece of code, the
/// signature updates and the closing branch.
const PRIVATE_BODY_BYTES: u64 = MAX_LOOP_BYTES - 256;
/// The same limit with the signature updates that are still due. Six loads of doubles and their
/// updates take 144 bytes on RV32, and the branch 12.
const FOLDED_BODY_BYTES: u64 = MAX_LOOP_BYTES - 156;

/// The length of a loop: `whole`, or a quarter of it if the reducer shortens it. `None` if the
/// reducer removes the looping.
pub fn reducible_length(e: &mut Emitter, whole: usize) -> Option<usize> {
    fragment::optional_part(e, Feature::Loops, |e| {
        fragment::optional_part(e, Feature::Loops, |_| whole).unwrap_or(whole / 4)
    })
}

/// Emits a loop of single-hart code that runs about 10 to 60 instructions in all.
pub fn short_loop(e: &mut Emitter) {
    let instructions = e.rng().within(10..=60);
    private_loop(e, instructions as usize);
}

/// Emits a loop of single-hart code that runs about `instructions` instructions in all.
pub fn private_loop(e: &mut Emitter, instructions: usize) {
    let fragments = e.rng().within(3..=18);
    // Most loops have no slow instruction, so that the pipeline stays full.
    let (slow, shortening) = e.rng().pick(&[(0.0, 1), (0.0, 1), (0.0, 1), (0.15, 4)]);
    let memory = e.rng().pick(&[0.0, 0.2, 0.4]);
    let total = reducible_length(e, instructions / shortening);
    let open = total.map(|_| CountedLoop::begin(e));
    for _ in 0..fragments {
        let (feature, write): (_, fn(&mut Emitter)) = match e.rng().below(8) {
            _ if rates::chance(e, Feature::MulDiv, slow) => (Feature::MulDiv, arithmetic::mul_div),
            kind if rates::chance(e, Feature::PrivateMemory, memory) => match kind {
                0 | 1 => (Feature::PrivateMemory, memory::back_to_back_accesses),
                _ => (Feature::PrivateMemory, fixed_access),
            },
            0 => (Feature::Arithmetic, arithmetic::load_edge_value),
            _ => (Feature::Arithmetic, arithmetic::alu),
        };
        let length = open.as_ref().map_or(0, |open| open.body_bytes(e));
        let with_folds = length + signature::pending_bytes(e);
        let fits = e.profile().generator == 1 || open.is_none() || with_folds <= FOLDED_BODY_BYTES;
        fragment::optional_part(e, feature, |e| {
            if length <= PRIVATE_BODY_BYTES && fits {
                write(e);
            }
        });
    }
    if let Some((open, total)) = open.zip(total) {
        signature::fold_all(e);
        let iterations = total / (open.body_instructions(e) as usize + 3);
        open.end(e, iterations, |_, _| {});
    }
}

/// A load or store whose address is the same in every iteration.
fn fixed_access(e: &mut Emitter) {
    let (data, xlen) = (e.reserved().data, e.xlen());
    let offset = e.rng().multiple_below(8, 32) as i32;
    let inst = match e.rng().below(2) {
        0 => Inst::i(
            Op::load_xlen(xlen),
            operand::destination(e, RegFile::Int),
            data,
            offset,
        ),
        _ => Inst::s(
            e.rng().pick(&[Op::Sb, Op::Sh, Op::Sw]),
            data,
            operand::source(e, RegFile::Int),
            offset,
        ),
    };
    attempt::unless_avoided(e, inst);
}
