//! Two SCs back to back. The first ends the reservation, so the second must fail.
//!
//! The first may succeed or fail, but stores what the LR read, so memory is the same either way.

use crate::{
    emit::{Emitter, log, operand, ram_map::PRIVATE_BYTES, unsimulated},
    generate::kind::Kind,
    isa::{Inst, RegFile},
    profile::Feature,
    program::Expectation,
};

/// The kinds of double SC that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::LrSc, 0.2, store_conditional_twice)];

/// Emits an LR and two SCs in private memory, the second to the LR's address or one beside it.
fn store_conditional_twice(e: &mut Emitter) {
    let pairs = &e.supported().lr_sc_pairs;
    if pairs.is_empty() {
        return;
    }
    let (lr, sc) = e.rng().pick(pairs);
    let first = e.map().private(e.hart_id()).start + e.rng().multiple_below(8, PRIVATE_BYTES);
    let second = first ^ e.rng().pick(&[0, 8]);
    let [reserved, other] = [first, second].map(|address| operand::claim_pointer(e, address));
    let (loaded, failed) = (operand::claim(e, RegFile::Int), e.reserved().link);
    let code = [
        Inst::i(lr, loaded, reserved, 0),
        Inst::r(sc, loaded, reserved, loaded),
        Inst::r(sc, failed, other, e.reserved().signature),
    ];
    if !e.avoids_sequence(&code) {
        let pcs = unsimulated::write(e, &code);
        let slot = log::store_register(e, failed);
        log::expect(e, slot, pcs.end - 4, Expectation::StoreConditionalFails);
    }
    for reg in [reserved, other, loaded] {
        e.registers_mut().release(RegFile::Int, reg);
    }
}
