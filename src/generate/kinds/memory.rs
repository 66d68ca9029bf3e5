//! Accesses to memory that no other hart touches.

use crate::{
    emit::{
        Emitter, constant, fragment, operand,
        ram_map::{FAULT_AREA_BYTES, PRIVATE_BYTES},
    },
    generate::{attempt, cas_operands, kind::Kind, rates},
    isa::{self, Class, Inst, Op, Reg, RegFile},
    profile::Feature,
};

/// The kinds of private memory access that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[
    Kind::new(Feature::PrivateMemory, 10.0, private_access),
    Kind::new(Feature::PrivateMemory, 2.0, back_to_back_accesses),
    Kind::new(Feature::Misaligned, 0.3, misaligned_access),
];

/// Draws a load or store, or less often an atomic.
pub fn draw_op(e: &mut Emitter) -> Op {
    let supported = e.supported();
    if !supported.amos.is_empty() && rates::chance(e, Feature::Amos, 0.1) {
        e.rng().pick(&supported.amos)
    } else if !supported.lr_sc_pairs.is_empty() && rates::chance(e, Feature::LrSc, 0.03) {
        let (lr, sc) = e.rng().pick(&supported.lr_sc_pairs);
        e.rng().pick(&[lr, sc])
    } else if e.rng().chance(0.5) {
        e.rng().pick(&supported.loads)
    } else {
        e.rng().pick(&supported.stores)
    }
}

/// Draws a load, store or atomic, or now and then an instruction of Zalasr, Zacas or the
/// cache-block extensions, whose operands only [`prepare_access`] sets up. `cbo.zero` clears a
/// whole cache block, so the block accessed must be the hart's own.
pub fn draw_any_op(e: &mut Emitter) -> Op {
    let supported = e.supported();
    for (ops, feature, rate) in [
        (&supported.acquires, Feature::PrivateMemory, 0.05),
        (&supported.releases, Feature::PrivateMemory, 0.05),
        (&supported.compare_swaps, Feature::Amos, 0.08),
        (&supported.block_operations, Feature::CacheBlocks, 0.08),
    ] {
        if !ops.is_empty() && rates::chance(e, feature, rate) {
            // `cbo.inval` may discard earlier stores, so only `cache_block.rs` emits it, with
            // precautions.
            if let Some(op) = Some(e.rng().pick(ops)).filter(|&op| op != Op::CboInval) {
                return op;
            }
        }
    }
    draw_op(e)
}

/// The alignment that `op` needs, in bytes. It is 1 for cache-block operations, which take any
/// address.
pub fn alignment(op: Op) -> u64 {
    op.size().max(1) as u64
}

/// Emits an aligned private access that does not trap, so that it can also go between racing
/// accesses.
pub fn private_access(e: &mut Emitter) {
    let op = draw_any_op(e);
    if op.class() == Class::Block && e.iss().decode(isa::encode(Inst::new(op))).is_err() {
        return;
    }
    // Half of the accesses fall within 16 bytes, where stores are forwarded to loads.
    let span = e.rng().pick(&[16, PRIVATE_BYTES]);
    let offset = e.rng().multiple_below(alignment(op), span);
    access(e, op, e.map().private(e.hart_id()).start + offset);
}

/// Emits back-to-back loads and stores within two doublewords, so that stores fill the store buffer
/// and loads are forwarded from it.
pub fn back_to_back_accesses(e: &mut Emitter) {
    let supported = e.supported();
    let first = e.rng().multiple_below(16, PRIVATE_BYTES);
    let mut accesses = Vec::new();
    for _ in 0..e.rng().within(2..=6) {
        accesses.extend(fragment::optional_part(e, Feature::PrivateMemory, |e| {
            let ops = e.rng().pick(&[&supported.loads, &supported.stores]);
            let op = e.rng().pick(ops);
            let span = e.rng().pick(&[8, 8, 16]);
            let offset = first + e.rng().multiple_below(op.size() as u64, span);
            let rd = op.rd().map_or(Reg::ZERO, |file| operand::claim(e, file));
            Inst::i(op, rd, e.reserved().data, offset as i32)
        }));
    }
    emit_back_to_back(e, accesses);
}

/// Gives the stores among `accesses` their sources, and emits all with nothing between them. The
/// caller has claimed the loads' destinations, which are released.
pub fn emit_back_to_back(e: &mut Emitter, mut accesses: Vec<Inst>) {
    for inst in &mut accesses {
        if let Some(file) = inst.op.rs2() {
            inst.rs2 = operand::source(e, file);
        }
    }
    for inst in accesses {
        attempt::unless_avoided(e, inst);
        if let Some(file) = inst.op.rd() {
            e.registers_mut().release(file, inst.rd);
        }
    }
}

/// Emits an access at a random byte offset of the hart's private memory, which may trap.
pub fn misaligned_access(e: &mut Emitter) {
    let op = draw_any_op(e);
    let offset = e.rng().multiple_below(1, PRIVATE_BYTES - 8);
    access(e, op, e.map().private(e.hart_id()).start + offset);
}

/// Emits an access to the hart's part of the page used for testing faults, which is mapped at
/// `page`.
pub fn fault_page_access(e: &mut Emitter, page: u64) {
    let op = draw_any_op(e);
    let address = page + fault_page_offset(e, op);
    access(e, op, address);
}

/// A random offset, aligned for `op`, in the selected hart's part of the page used for testing
/// faults.
pub fn fault_page_offset(e: &mut Emitter, op: Op) -> u64 {
    FAULT_AREA_BYTES * e.hart_id() as u64 + e.rng().multiple_below(alignment(op), FAULT_AREA_BYTES)
}

/// Emits `op` on `address`, and the handler of its trap if it traps.
pub fn access(e: &mut Emitter, op: Op, address: u64) {
    let inst = prepare_access(e, op, address);
    attempt::retire_or_trap(e, inst);
}

/// Emits the code that sets up the registers for `op` on `address`, and returns the instruction.
pub fn prepare_access(e: &mut Emitter, op: Op, address: u64) -> Inst {
    if op.class() == Class::Cas {
        let inst = cas_operands::prepare(e, op, address, |e| base_and_offset(e, address, false).0);
        let (aq, rl) = draw_aq_rl(e, op, 0.2);
        return inst.with_ordering(aq, rl);
    }
    let rd = op.rd().map(|file| (file, operand::claim(e, file)));
    let has_offset = op.has_offset();
    let (base, imm) = base_and_offset(e, address, has_offset);
    let mut inst = Inst::i(op, Reg::ZERO, base, imm);
    if let Some((file, rd)) = rd {
        e.registers_mut().release(file, rd);
        inst.rd = rd;
    }
    if let Some(file) = op.rs2() {
        inst.rs2 = operand::source(e, file);
    }
    if !has_offset && op.size() > 0 {
        (inst.aq, inst.rl) = draw_aq_rl(e, op, 0.2);
    }
    inst
}

/// A base register and an offset that add up to `address`. Some bases depend on an earlier result.
pub fn base_and_offset(e: &mut Emitter, address: u64, with_offset: bool) -> (Reg, i32) {
    let data = e.reserved().data;
    let distance = address.wrapping_sub(e.value(data));
    let near = distance < PRIVATE_BYTES;
    if e.rng().chance(0.7) && near && with_offset {
        return (data, distance as i32);
    }
    let base = operand::destination(e, RegFile::Int);
    if near && with_offset {
        let source = operand::source(e, RegFile::Int);
        e.emit(Inst::i(Op::Andi, base, source, 0xff));
        e.emit(Inst::r(Op::Add, base, base, data));
    } else if near {
        e.emit(Inst::i(Op::Addi, base, data, distance as i32));
    } else {
        let offset = if with_offset {
            e.rng().within(-2048..=2047)
        } else {
            0
        };
        constant::load_address(
            e,
            base,
            address.wrapping_sub(offset as u64) & e.xlen().mask(),
        );
    }
    e.taint_mut().skip_fold(RegFile::Int, base);
    (base, address.wrapping_sub(e.value(base)) as i32)
}

/// Draws `aq` and `rl`, each with probability `rate`, but never `rl` alone on an LR or `aq` alone
/// on an SC, which the ISA advises against.
pub fn draw_aq_rl(e: &mut Emitter, op: Op, rate: f64) -> (bool, bool) {
    let (aq, rl) = (e.rng().chance(rate), e.rng().chance(rate));
    match op.class() {
        Class::Lr => (aq, aq && rl),
        Class::Sc => (aq && rl, rl),
        Class::Load if !op.has_offset() => (true, aq && rl),
        Class::Store if !op.has_offset() => (aq && rl, true),
        _ => (aq, rl),
    }
}
