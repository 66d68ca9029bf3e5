//! Atomic read-modify-writes, as AMOs, LR/SC loops or `amocas` loops, whichever the core has.
//!
//! Every LR/SC loop here is constrained: at most 16 instructions in a row, with only base integer
//! arithmetic and forward branches between LR and SC. So the ISA manual promises that it ends,
//! unless other harts keep writing to its reservation set. Their loads and LRs must not starve it.

use super::{
    ordering::{self, Loaded, Ordering},
    writer::{Location, Writer},
};
use crate::{
    emit::{supported::Supported, unsimulated::Label},
    isa::{Inst, Op, Reg},
    profile::Feature,
};

/// The most instructions in a constrained LR/SC loop.
const CONSTRAINED_INSTRUCTIONS: usize = 16;

/// What a read-modify-write does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Swap,
    Add,
    Xor,
    And,
    Or,
    Min,
    Max,
    MinUnsigned,
    MaxUnsigned,
}

/// The stems of the AMOs' mnemonics, in the order of [`Operation`].
const AMO_STEMS: [&str; 9] = [
    "amoswap", "amoadd", "amoxor", "amoand", "amoor", "amomin", "amomax", "amominu", "amomaxu",
];

/// The instruction with this mnemonic, if programs may use it.
pub fn usable(supported: &Supported, mnemonic: &str, feature: Feature) -> Option<Op> {
    let profile = &supported.profile;
    let op = Op::from_mnemonic(mnemonic).filter(|&op| profile.isa.supports(op))?;
    (profile.weight(feature) > 0.0 && !supported.avoids(Inst::new(op))).then_some(op)
}

/// The letter for `size` bytes in a mnemonic, such as the `w` of `amoadd.w`.
pub(super) fn size_letter(size: usize) -> char {
    ['b', 'h', 'w', 'd'][size.ilog2() as usize]
}

/// The AMO for `size` bytes whose mnemonic starts with `stem`, if programs may use it.
fn amo(supported: &Supported, stem: &str, size: usize) -> Option<Op> {
    usable(
        supported,
        &format!("{stem}.{}", size_letter(size)),
        Feature::Amos,
    )
}

/// The LR and the SC for `size` bytes, if the core has them and no erratum rules them out.
pub(super) fn lr_sc(supported: &Supported, size: usize) -> Option<(Op, Op)> {
    let avoids = |op| supported.avoids(Inst::new(op));
    let mut pairs = supported.lr_sc_pairs.iter().copied();
    pairs.find(|&(lr, sc)| lr.size() == size && !avoids(lr) && !avoids(sc))
}

/// Whether the core can compare and swap `size` bytes.
pub fn has_compare_and_swap(supported: &Supported, size: usize) -> bool {
    lr_sc(supported, size).is_some() || amo(supported, "amocas", size).is_some()
}

/// Whether programs may use the AMO of every [`Operation`] on `size` bytes.
fn has_amos(supported: &Supported, size: usize) -> bool {
    AMO_STEMS
        .iter()
        .all(|stem| amo(supported, stem, size).is_some())
}

/// Whether the core can do every [`Operation`] on `size` bytes.
pub fn has_updates(supported: &Supported, size: usize) -> bool {
    has_compare_and_swap(supported, size) || has_amos(supported, size)
}

/// Whether [`update`] can be used at this point of the code.
pub fn can_update(w: &Writer, size: usize) -> bool {
    reservation(w, size).is_some() || has_amos(w.supported(), size)
}

/// The LR and SC for `size` bytes, if the code may use them at this point.
pub fn reservation(w: &Writer, size: usize) -> Option<(Op, Op)> {
    lr_sc(w.supported(), size).filter(|_| w.may_use_lr_sc())
}

/// A register that holds the address of `at`, since atomics take no offset.
pub fn address(w: &mut Writer, at: Location) -> Reg {
    if at.offset == 0 {
        return at.base;
    }
    let address = w.temporary();
    w.immediate(Op::Addi, address, at.base, at.offset);
    address
}

/// Atomically applies `operation` to `at`, and leaves the old value in `rd`, which may be `x0`.
/// `operand` must differ from `rd`, and be sign-extended for a minimum or maximum.
pub fn update(
    w: &mut Writer,
    operation: Operation,
    rd: Reg,
    at: Location,
    operand: Reg,
    ordering: Ordering,
) -> Loaded {
    let amo_op = amo(w.supported(), AMO_STEMS[operation as usize], at.size);
    let pair = reservation(w, at.size);
    let can_compare = pair.is_some() || amo(w.supported(), "amocas", at.size).is_some();
    let bits @ (aq, rl) = ordering::annotations(w, ordering);
    let choice = w.rng().below(10);
    let takes_amo = choice < 5 && !(w.prefers_lr_sc() && pair.is_some());
    w.scope(|w| {
        let address = address(w, at);
        if let Some(op) = amo_op.filter(|_| takes_amo || !can_compare) {
            return w.emit(Inst::r(op, rd, address, operand).with_ordering(aq, rl));
        }
        let old = if rd == Reg::ZERO { w.temporary() } else { rd };
        let new = w.temporary();
        if let Some(pair) = pair.filter(|_| choice < 8) {
            return lr_sc_loop(w, pair, address, old, bits, |w, _| {
                compute(w, operation, new, old, operand)
            });
        }
        let expected = w.temporary();
        w.load(old, at);
        let retry = w.label_here();
        w.copy(expected, old);
        let new = compute(w, operation, new, expected, operand);
        swap_if_equal(w, old, (address, at.size), [expected, new], bits);
        w.branch(Op::Bne, old, expected, retry);
    });
    Loaded {
        value: rd,
        has_aq: aq,
    }
}

/// Computes what `operation` stores, and gives its register: `rd` or `operand`.
fn compute(w: &mut Writer, operation: Operation, rd: Reg, old: Reg, operand: Reg) -> Reg {
    use Operation::*;
    let (op, first, second) = match operation {
        Swap => return operand,
        Add => (Op::Add, old, operand),
        Xor => (Op::Xor, old, operand),
        And => (Op::And, old, operand),
        Or => (Op::Or, old, operand),
        Min => (Op::Blt, old, operand),
        Max => (Op::Blt, operand, old),
        MinUnsigned => (Op::Bltu, old, operand),
        MaxUnsigned => (Op::Bltu, operand, old),
    };
    if matches!(op, Op::Blt | Op::Bltu) {
        let keep_old = w.label();
        w.copy(rd, old);
        w.branch(op, first, second, keep_old);
        w.conditionally(|w| w.copy(rd, operand));
        w.bind(keep_old);
    } else {
        w.binary(op, rd, first, second);
    }
    rd
}

/// Drafts a constrained LR/SC loop. `between` writes at most three instructions after the LR, and
/// returns the register for the SC to store. It gets a label to which it may branch to leave the
/// loop.
pub fn lr_sc_loop(
    w: &mut Writer,
    (lr, sc): (Op, Op),
    address: Reg,
    old: Reg,
    (aq, rl): (bool, bool),
    between: impl FnOnce(&mut Writer, Label) -> Reg,
) {
    w.scope(|w| {
        w.context().is_constrained = true;
        let (failed, done, retry) = (w.temporary(), w.label(), w.label_here());
        let start = w.draft().len();
        w.emit(Inst::r(lr, old, address, Reg::ZERO).with_ordering(aq, aq && rl));
        let new = between(w, done);
        let room = CONSTRAINED_INSTRUCTIONS - (w.draft().len() - start) - 2;
        let some = w.rng().below(room);
        // Pad the loop more often where other harts poll the word: a long gap between LR and SC
        // gives them more time to take the cache line away.
        let paddings = [0, 0, 0, 0, 0, some, some, room];
        let paddings = &paddings[if w.prefers_lr_sc() { 4 } else { 0 }..];
        for _ in 0..w.rng().pick(paddings) {
            let op = w.rng().pick(&[Op::Add, Op::Xor, Op::Sll, Op::Sltu]);
            w.binary(op, failed, old, new);
        }
        w.emit(Inst::r(sc, failed, address, new).with_ordering(false, rl));
        w.branch(Op::Bne, failed, Reg::ZERO, retry);
        w.bind(done);
    });
}

/// Drafts a compare-and-swap, as an `amocas` or an LR/SC loop. The value read goes to `old`.
fn swap_if_equal(
    w: &mut Writer,
    old: Reg,
    (address, size): (Reg, usize),
    [expected, new]: [Reg; 2],
    (aq, rl): (bool, bool),
) {
    let (amocas, pair) = (amo(w.supported(), "amocas", size), reservation(w, size));
    match (
        amocas,
        pair.filter(|_| amocas.is_none() || w.rng().chance(0.3)),
    ) {
        (_, Some(pair)) => lr_sc_loop(w, pair, address, old, (aq, rl), |w, done| {
            w.branch(Op::Bne, old, expected, done);
            new
        }),
        (amocas, None) => {
            let op = amocas.expect("callers ask whether the core can compare and swap");
            w.copy(old, expected);
            w.emit(Inst::cas(op, old, address, new).with_ordering(aq, rl));
        }
    }
}

/// Stores `new` if `at` holds `expected`, which must be sign-extended. The old value goes to `rd`.
pub fn compare_and_swap(
    w: &mut Writer,
    rd: Reg,
    at: Location,
    [expected, new]: [Reg; 2],
    ordering: Ordering,
) -> Loaded {
    let bits = ordering::annotations(w, ordering);
    w.scope(|w| {
        let address = address(w, at);
        swap_if_equal(w, rd, (address, at.size), [expected, new], bits);
    });
    Loaded {
        value: rd,
        has_aq: bits.0,
    }
}
