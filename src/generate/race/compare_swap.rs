//! `amocas` in a race. Most compare with what the hart has just read, and so succeed unless another
//! hart has written since. `anchor/compare_swap.rs` explains how the log shows which ones
//! succeeded.

use super::{
    burst::{AccessRequest, Burst},
    extension_words,
    shared_words::Pointers,
};
use crate::{
    anchor::compare_swap::CompareValue,
    emit::{Emitter, operand},
    generate::kinds::memory,
    isa::{Inst, Op, Reg, RegFile},
};

/// Draws the value that an `amocas` compares with the `size` bytes at `address`. May emit a load of
/// them.
fn draw_expected(
    e: &mut Emitter,
    burst: &mut Burst,
    pointers: &Pointers,
    address: u64,
    size: usize,
) -> CompareValue {
    let is_guess = e.rng().chance(0.25) && !burst.race.is_looping();
    let reads_again = e.rng().chance(0.5);
    // XOR with -256 changes every byte but the lowest, so a one-byte `amocas` must still succeed.
    let flipped = e.rng().pick(&[0, 0, 0, 0, 0, 0, 1, -256]);
    if is_guess {
        // Guess the value now in the ISS's memory. The ISS runs the harts one after the other, so
        // this is one of the values that the word holds in the race.
        return CompareValue::Constant(e.memory_mut().current(address, size));
    }
    let earlier = burst.race.latest_read(e, address, size);
    let read = earlier.filter(|_| !reads_again).or_else(|| {
        let load = [Op::Lb, Op::Lh, Op::Lw, Op::Ld][size.ilog2() as usize];
        burst.access(e, pointers, AccessRequest::new(load, address))
    });
    // `read` is `None` if an erratum rules out the load.
    read.map_or(CompareValue::Constant(0), |read| {
        CompareValue::Read(read, flipped)
    })
}

/// Emits an `amocas` of at most XLEN bits, on one of the section's shared words.
pub fn single(e: &mut Emitter, burst: &mut Burst, pointers: &Pointers, op: Op, address: u64) {
    let request = burst.random_request(e, op, address);
    let expected = draw_expected(e, burst, pointers, address, op.size());
    let prepared = burst.prepare(e, pointers, request);
    let inst = Inst {
        rs3: prepared.inst.rd,
        ..prepared.inst
    };
    burst.race.compare_swap(e, inst, address, &[expected]);
    prepared.release(e);
}

/// Emits an `amocas` on a register pair, if the reducer has kept its shared words and registers are
/// free.
pub fn pair(e: &mut Emitter, burst: &mut Burst) {
    let words = &burst.extension_words.of_pair;
    let is_kept = words.iter().all(|&word| burst.race.has_word(word));
    let (address, size) = (words[0], e.xlen().bytes());
    let usable = |&op: &Op| is_kept && !e.supported().avoids(Inst::new(op));
    let Some(op) = extension_words::pair_op(e).filter(usable) else {
        return;
    };
    let Some([compared, swapped]) = claim_two_pairs(e) else {
        return;
    };
    let (aq, rl) = memory::draw_aq_rl(e, op, burst.rates.annotation);
    let pointers = Pointers::load(e, &burst.race, [address]);
    let halves = [address, address + size as u64];
    let expected = halves.map(|half| draw_expected(e, burst, &pointers, half, size));
    for (reg, half) in swapped.into_iter().zip(halves) {
        let value = burst.race.unique_value(e, half, size);
        e.emit(Inst::i(Op::Addi, reg, value, 0));
        // Keep `reg` out of the signature, where it could cancel an error. A wrong value shows in
        // the race.
        e.taint_mut().set_known(RegFile::Int, reg, false);
    }
    let (link, (base, offset)) = (e.reserved().link, pointers.base_and_offset(address));
    e.emit(Inst::i(Op::Addi, link, base, offset));
    let inst = Inst::cas(op, compared[0], link, swapped[0]).with_ordering(aq, rl);
    burst.race.compare_swap(e, inst, address, &expected);
    release(e, swapped);
    pointers.release(e);
}

/// Claims two register pairs for an `amocas`. `None`, with nothing claimed, if too few are free.
fn claim_two_pairs(e: &mut Emitter) -> Option<[[Reg; 2]; 2]> {
    let first = operand::claim_pair(e)?;
    let second = operand::claim_pair(e);
    if second.is_none() {
        release(e, first);
    }
    Some([first, second?])
}

/// Frees a claimed pair of integer registers.
fn release(e: &mut Emitter, pair: [Reg; 2]) {
    for reg in pair {
        e.registers_mut().release(RegFile::Int, reg);
    }
}
