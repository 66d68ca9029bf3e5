//! Branches and jumps whose outcome the ISS knows.

use crate::{
    anchor::dataflow::BRANCH_OPS,
    emit::{Emitter, constant, operand, signature, trap},
    generate::{attempt, kind::Kind},
    isa::{Cause, Inst, Op, Reg, RegFile},
    iss,
    profile::Feature,
};

/// The kinds of branch and jump code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[
    Kind::new(Feature::Branches, 2.0, not_taken),
    Kind::new(Feature::Branches, 3.0, leave_block),
];

/// Draws a branch on earlier results whose outcome is `taken`. The caller sets its offset.
fn draw_branch(e: &mut Emitter, taken: bool) -> Inst {
    let index = e.rng().below(BRANCH_OPS.len());
    // Some branches compare with x0, since only then do `beq` and `bne` have compressed forms.
    let against_zero = e.rng().chance(0.3);
    let rs1 = operand::source(e, RegFile::Int);
    let rs2 = if against_zero {
        Reg::ZERO
    } else {
        operand::source(e, RegFile::Int)
    };
    let is_taken = iss::branch_taken(BRANCH_OPS[index], e.value(rs1), e.value(rs2), e.xlen());
    Inst::b(
        BRANCH_OPS[index ^ usize::from(is_taken != taken)],
        rs1,
        rs2,
        0,
    )
}

/// A branch that must fall through. If it is taken, it lands on an illegal instruction.
pub fn not_taken(e: &mut Emitter) {
    e.reserve(4);
    let imm = e.blocks().offset_to_pc(e.blocks().guard_pc());
    let inst = Inst {
        imm,
        ..draw_branch(e, false)
    };
    attempt::unless_avoided(e, inst);
}

/// Ends the block with a taken branch, a `jal` or a `jalr`.
pub fn leave_block(e: &mut Emitter) {
    let rd = link_register(e);
    e.reserve(32);
    let reach = e.rng().pick(&[250, 2000, 4000]);
    let near = e
        .rng()
        .chance(0.7)
        .then(|| e.plan_near_block(reach))
        .flatten();
    let is_near = near.is_some();
    let next = near.unwrap_or_else(|| e.plan_block(0));
    let target = e.code_pc(next.address(), e.iss().mode);
    let drawn = match e.rng().below(4) {
        0..=2 if is_near => Inst {
            imm: e.blocks().offset_to_pc(target),
            ..draw_branch(e, true)
        },
        0 | 1 => {
            let (base, offset) = (
                operand::destination(e, RegFile::Int),
                e.rng().pick(&[0, 0, 1, -4, 2047, -2048]),
            );
            // Some targets are odd, to test that `jalr` clears the lowest bit of its sum.
            let odd = u64::from(e.rng().chance(0.2));
            constant::load_address(
                e,
                base,
                (target + odd).wrapping_sub(offset as u64) & e.xlen().mask(),
            );
            e.taint_mut().skip_fold(RegFile::Int, base);
            Inst::i(Op::Jalr, rd, base, offset)
        }
        _ => Inst::jal(rd, e.blocks().offset_to_pc(target)),
    };
    if e.avoids(drawn) {
        e.jump_to(next);
    } else {
        e.end_block_with(drawn, next);
    }
}

/// The destination of a jump. Sometimes it is x1, which drives the return-address stack.
fn link_register(e: &mut Emitter) -> Reg {
    match e.rng().below(3) {
        0 => operand::destination(e, RegFile::Int),
        1 if e.registers().is_free(RegFile::Int, Reg::RA) => {
            signature::fold(e, RegFile::Int, Reg::RA);
            Reg::RA
        }
        _ => Reg::ZERO,
    }
}

/// Jumps to `target` if the jump or the fetch there must trap. Otherwise emits nothing.
pub fn jump_into_fault(e: &mut Emitter, target: u64) {
    let cause = match trap::fetch_fault(e, target) {
        _ if !target.is_multiple_of(e.supported().instruction_alignment) => Cause::FetchMisaligned,
        Some(fault) => fault.cause,
        None => return,
    };
    let (rd, base) = (link_register(e), operand::destination(e, RegFile::Int));
    let encoding = e.encode(Inst::i(Op::Jalr, rd, base, 0));
    if attempt::may_raise(e, encoding, cause) {
        constant::load_address(e, base, target);
        let pc = trap::raise(e, encoding, cause);
        trap::check_exception(e, pc);
    }
}
