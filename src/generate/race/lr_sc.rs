//! LR and SC in a race.
//!
//! An SC outside a retry loop may always fail, so only its success is judged. A constrained loop
//! must end, or the run hangs. An SC with no reservation for its address must fail.

use super::{
    burst::{AccessRequest, Burst},
    shared_words::Pointers,
};
use crate::{
    anchor::dataflow::Race,
    emit::{Emitter, fragment},
    generate::kinds::arithmetic,
    isa::{Inst, Op},
    profile::Feature,
};

/// The NOPs that fit beside LR, SC and branch in a constrained loop's 16 instructions.
const MAX_LOOP_PADDING: usize = 13;

/// Whether the profile's errata rule out any instruction of an LR/SC retry loop that starts with
/// `lr`, whatever `aq` and `rl` the SC gets.
pub fn is_avoided(e: &Emitter, lr: Inst, sc: Op) -> bool {
    let orderings = [(false, false), (false, true), (true, true)];
    orderings
        .into_iter()
        .any(|(aq, rl)| e.avoids_sequence(&[lr, Inst::new(sc).with_ordering(aq, rl), lr]))
}

/// Emits the LR `lr` and an SC: in a retry loop, as a single attempt, or with an SC that must fail.
pub fn write(e: &mut Emitter, burst: &mut Burst, pointers: &Pointers, lr: AccessRequest, sc: Op) {
    if burst.race.is_looping() {
        burst.access(e, pointers, lr);
        let request = burst.random_request(e, sc, lr.address);
        burst.access(e, pointers, request);
        return;
    }
    // Compare reservation sets by the address that the hart uses, which may be the uncached alias.
    let (memory, granule) = (e.profile().memory, e.profile().choices.reservation_bytes);
    let set_of = |address| memory.shared_address(address) / granule;
    let mut addresses = burst.words.iter().map(|word| word.address);
    let elsewhere = addresses
        .find(|&address| pointers.covers(address) && set_of(address) != set_of(lr.address));
    let failing_sc = |e: &mut Emitter, address| {
        let (base, offset) = pointers.base_and_offset(address);
        Race::unreserved_store_conditional(e, sc, base, offset);
    };
    match (e.rng().below(10), elsewhere) {
        (0, Some(elsewhere)) => {
            burst.access(e, pointers, lr);
            failing_sc(e, elsewhere);
        }
        (0..5, _) => constrained_loop(e, burst, pointers, lr, sc),
        _ => single_attempt(e, burst, pointers, lr, sc),
    }
    // Any SC ends the reservation, whatever its address and its outcome, so a second SC must fail.
    if e.rng().chance(0.2) {
        fragment::optional_part(e, Feature::LrSc, |e| {
            if !e.avoids(Inst::new(sc)) {
                failing_sc(e, lr.address);
            }
        });
    }
}

/// Emits an LR and an SC that retry until the SC succeeds, in a loop that the ISA guarantees to
/// end.
fn constrained_loop(
    e: &mut Emitter,
    burst: &mut Burst,
    pointers: &Pointers,
    lr: AccessRequest,
    sc: Op,
) {
    let load = burst.prepare(e, pointers, lr);
    let request = burst.random_request(e, sc, lr.address);
    let store = burst.prepare(e, pointers, request);
    let padding = if e.rng().chance(0.3) {
        e.rng().below(MAX_LOOP_PADDING + 1)
    } else {
        0
    };
    e.reserve(4 * (padding as u64 + 4));
    let retry = e.blocks().next_pc();
    burst.race.access(e, load.inst, lr.address);
    for _ in 0..padding {
        fragment::optional_part(e, Feature::LrSc, |e| e.emit(Inst::NOP));
    }
    burst
        .race
        .retried_store_conditional(e, store.inst, lr.address, retry);
    load.release(e);
    store.release(e);
}

/// Emits an LR and an SC with no retry. Code between them leaves time for another hart's store.
fn single_attempt(
    e: &mut Emitter,
    burst: &mut Burst,
    pointers: &Pointers,
    lr: AccessRequest,
    sc: Op,
) {
    burst.access(e, pointers, lr);
    for _ in 0..e.rng().pick(&[0, 0, 1, 3, 8]) {
        match e.rng().chance(0.3) {
            true => fragment::optional_part(e, Feature::MulDiv, arithmetic::mul_div),
            false => fragment::optional_part(e, Feature::Arithmetic, arithmetic::alu),
        };
    }
    if e.rng().chance(0.15) {
        let request = AccessRequest::new(e.rng().pick(&[Op::Lw, Op::Sw]), lr.address);
        let is_avoided = e.profile().generator > 1
            && e.avoids_sequence(&[request.bare_instruction(), Inst::new(sc)]);
        fragment::optional_part(e, Feature::Races, |e| {
            if !is_avoided {
                burst.access(e, pointers, request);
            }
        });
    }
    let request = burst.random_request(e, sc, lr.address);
    burst.access(e, pointers, request);
}
