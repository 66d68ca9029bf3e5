//! Random racing accesses, with random fences and dependencies between them.

use super::{
    burst::{self, Burst},
    extensions, lr_sc, misaligned,
    shared_words::{Pointers, RaceWord},
};
use crate::{
    anchor::dataflow::Race,
    emit::{Emitter, fragment},
    generate::kinds::{arithmetic, memory},
    isa::{Class, Inst, Op, RegFile, fence},
    profile::Feature,
};

/// Writes racing accesses on the selected hart: many, or with `loop_steps` a few in a loop.
pub fn write(e: &mut Emitter, burst: &mut Burst, loop_steps: Option<usize>) {
    let hart = e.hart_id();
    let words: Vec<_> = burst
        .words
        .iter()
        .filter(|w| w.owner.is_none_or(|owner| owner == hart))
        .copied()
        .collect();
    // Each hart has its own store rate per word: lines stay shared for longer if some harts mostly
    // read.
    let factor = write_rate_factor(loop_steps.is_some());
    let store_rates: Vec<_> = words
        .iter()
        .map(|_| factor * e.rng().pick(&[0.05, 0.4, 0.4, 0.8]))
        .collect();
    let pointers = Pointers::load(e, &burst.race, words.iter().map(|word| word.address));
    let count = e.rng().within(if loop_steps.is_some() {
        4..=12
    } else {
        16..=40
    });
    burst.repeat(e, loop_steps, |burst, e, fits| {
        let mut index = 0;
        for _ in 0..count {
            if !burst.make_room(e) || !fits(burst, e) {
                break;
            }
            if !e.rng().chance(burst.rates.same_word) {
                index = e.rng().below(words.len());
            }
            random_ordering(e, burst);
            let (word, store_rate) = (words[index], store_rates[index]);
            let rate = burst.rates.misaligned.min(0.8);
            if rate > 0.0 && word.uniform.is_none() && e.rng().chance(rate) {
                misaligned_access(e, burst, &pointers, word, store_rate);
            } else if !extensions::access(e, burst, &pointers, word, store_rate) {
                random_access(e, burst, &pointers, word, store_rate);
            }
            // Loops get no unrelated instructions, which in a later iteration could read a racing
            // load's result.
            if e.rng().chance(burst.rates.filler) && loop_steps.is_none() {
                filler(e);
            }
        }
    });
    burst.race.spill(e);
    pointers.release(e);
}

/// At the section's rates, emits a fence, and a branch on an earlier result.
fn random_ordering(e: &mut Emitter, burst: &mut Burst) {
    if e.rng()
        .chance(write_rate_factor(burst.race.is_looping()).sqrt() * burst.rates.fence)
    {
        let sets = [fence::RW, fence::RW, fence::R, fence::W];
        let inst = match e.rng().below(10) {
            0 => Inst::new(Op::FenceTso),
            1 => Inst::fence(fence::IORW, fence::IORW),
            _ => Inst::fence(e.rng().pick(&sets), e.rng().pick(&sets)),
        };
        burst::racing_fence(e, inst);
    }
    if e.rng().chance(burst.rates.control) {
        fragment::optional_part(e, Feature::Dependencies, |e| {
            if let Some(source) = burst.earlier_result(e, 1.0) {
                Race::branch_on(e, source);
            }
        });
    }
}

/// Emits one racing access of a random kind to `word`. A plain one is a store with probability
/// `store_rate`.
fn random_access(
    e: &mut Emitter,
    burst: &mut Burst,
    pointers: &Pointers,
    word: RaceWord,
    store_rate: f64,
) {
    let (supported, rates) = (e.supported(), &burst.rates);
    // No access is wider than an integer register, since a wider one need not be atomic.
    let widest = e.xlen().bytes();
    let (size, offset) = word.uniform.unwrap_or_else(|| {
        let size = e.rng().pick(&[1, 2, 4, 4, widest]);
        (size, e.rng().multiple_below(size as u64, 8))
    });
    let sized = |e: &mut Emitter, ops: &[Op], file| {
        let fits = |op: &&Op| op.size() == size && op.rs2().or(op.rd()) == Some(file);
        let count = ops.iter().filter(fits).count();
        ops.iter()
            .filter(fits)
            .nth(e.rng().below(count.max(1)))
            .copied()
    };
    let pair = supported
        .lr_sc_pairs
        .iter()
        .find(|(lr, _)| lr.size() == size);
    let pair = pair.filter(|_| {
        e.rng()
            .chance(write_rate_factor(burst.race.is_looping()) * rates.reservation)
    });
    let amo = e
        .rng()
        .chance(write_rate_factor(burst.race.is_looping()) * rates.amo)
        .then(|| sized(e, &supported.amos, RegFile::Int))
        .flatten();
    let plain = if e.rng().chance(store_rate) {
        &supported.stores
    } else {
        &supported.loads
    };
    let float = e
        .rng()
        .chance(rates.float)
        .then(|| sized(e, plain, RegFile::Float))
        .flatten();
    let Some(op) = pair
        .map(|&(lr, _)| lr)
        .or(amo)
        .or(float)
        .or_else(|| sized(e, plain, RegFile::Int))
    else {
        return;
    };

    let feature = match op.class() {
        Class::Lr => Feature::LrSc,
        Class::Amo => Feature::Amos,
        _ => Feature::Races,
    };
    fragment::optional_part(e, feature, |e| {
        let request = burst.random_request(e, op, word.address + offset);
        match pair {
            _ if e.avoids(request.bare_instruction()) || !burst.race.has_word(word.address) => {}
            Some(&(_, sc)) if lr_sc::is_avoided(e, request.bare_instruction(), sc) => {}
            Some(&(_, sc)) => lr_sc::write(e, burst, pointers, request, sc),
            None => drop(burst.access(e, pointers, request)),
        }
    });
}

/// Emits a misaligned racing load or store that starts in `word`. It is a store with probability
/// `store_rate`.
fn misaligned_access(
    e: &mut Emitter,
    burst: &mut Burst,
    pointers: &Pointers,
    word: RaceWord,
    store_rate: f64,
) {
    fragment::optional_part(e, Feature::MisalignedRaces, |e| {
        let next = word.address + 8;
        let has_next = burst.race.has_word(next) && burst.words.iter().any(|w| w.address == next);
        let (size, address) = misaligned::draw_bytes(e, word.address, has_next);
        let plain = match e.rng().chance(store_rate) {
            true => &e.supported().stores,
            false => &e.supported().loads,
        };
        let fitting = plain
            .iter()
            .filter(|op| op.size() == size && op.has_offset());
        let fitting: Vec<_> = fitting.copied().collect();
        let op = e.rng().pick(&fitting);
        let request = burst.random_request(e, op, address);
        burst.access(e, pointers, request);
    });
}

/// Emits unrelated code between racing accesses, which neither traps nor changes the mode.
fn filler(e: &mut Emitter) {
    match e.rng().below(8) {
        0 | 1 if e.profile().weight(Feature::PrivateMemory) > 0.0 => {
            fragment::optional_part(e, Feature::PrivateMemory, memory::private_access)
        }
        2 => fragment::optional_part(e, Feature::MulDiv, arithmetic::mul_div),
        _ => fragment::optional_part(e, Feature::Arithmetic, arithmetic::alu),
    };
}

/// The factor that makes writes rarer in loops: each write invalidates the other harts' copies of
/// the line, so those harts would mostly stall.
fn write_rate_factor(is_looping: bool) -> f64 {
    if is_looping { 0.25 } else { 1.0 }
}
