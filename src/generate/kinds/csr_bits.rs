//! Sets and clears many bits of a CSR at once, since random operands seldom change the upper bits.

use super::csr_access;
use crate::{
    emit::{Emitter, constant, fragment, operand},
    generate::kind::Kind,
    isa::{Csr, Inst, Op, Reg, RegFile},
    profile::Feature,
};

/// The kinds of CSR set-and-clear code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Csrs, 0.5, set_and_clear)];

/// Sets many bits of a random CSR, clears many, and reads the result.
fn set_and_clear(e: &mut Emitter) {
    let level = e.iss().mode as u8;
    // Draw each CSR in proportion to the number of its bits that can be changed.
    let with_rate = |&csr: &Csr| {
        let bits = changeable_bits(e, csr) & e.iss().legal_write(csr, u64::MAX);
        (f64::from(bits.count_ones()), csr)
    };
    let csrs = e.supported().writable_csrs.iter();
    let rates: Vec<_> = csrs.filter(|c| c.level() <= level).map(with_rate).collect();
    let Some(csr) = e.rng().weighted(&rates) else {
        return;
    };
    // Set bits, clear bits, and then read the result with a `csrrs` that changes nothing.
    for (op, writes) in [(Op::Csrrs, true), (Op::Csrrc, true), (Op::Csrrs, false)] {
        fragment::optional_part(e, Feature::Csrs, |e| access(e, op, csr, writes));
    }
}

/// The bits of `csr` that may be set and cleared. Only bits whose value is predictable qualify,
/// since changing others might leave an illegal value.
fn changeable_bits(e: &Emitter, csr: Csr) -> u64 {
    csr_access::modifiable_bits(e, csr) & e.known_csr_bits(csr)
}

/// Emits `op`, a `csrrs` or `csrrc`, and checks what it reads. It changes random bits of `csr` if
/// `writes`, and otherwise none.
fn access(e: &mut Emitter, op: Op, csr: Csr, writes: bool) {
    let random = e.rng().bits();
    let (old, new) = (e.iss().csr(csr), e.iss().legal_write(csr, random));
    let changes = if op == Op::Csrrs {
        new & !old
    } else {
        old & !new
    };
    let mask = changes & changeable_bits(e, csr);
    let rd = operand::claim(e, RegFile::Int);
    let mut source = Reg::ZERO;
    if writes && mask != 0 {
        source = e.reserved().link;
        constant::load_immediate(e, source, mask);
    }
    e.registers_mut().release(RegFile::Int, rd);
    csr_access::access_and_check(e, Inst::csr(op, rd, csr, source), csr);
}
