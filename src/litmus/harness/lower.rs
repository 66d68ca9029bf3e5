//! Turns a thread's statements into instructions that the core can run.

use super::error::HarnessError;
use crate::isa::fence;
use crate::isa::{Class, Inst, Op, Reg};
use crate::litmus::test::Thread;
use crate::profile::Profile;

/// The thread's code as instructions that the core has. If the core cannot encode a load's or
/// store's `aq` or `rl`, the fence that the ISA manual maps it to is added. Such fences give only
/// RCpc order, so with `needs_zalasr` the result is a real Zalasr instruction or an error.
pub fn lower(
    thread: &Thread,
    needs_zalasr: bool,
    profile: &Profile,
) -> Result<Vec<Inst>, HarnessError> {
    let mut code = Vec::new();
    let mut starts = Vec::new();
    let mut jumps = Vec::new();
    for (index, statement) in thread.code.iter().enumerate() {
        starts.push(code.len());
        let line = statement.line;
        for &inst in &statement.expansion {
            let op = inst.op;
            if statement.names_variable
                || matches!(op, Op::Auipc | Op::Jalr)
                || (op == Op::Jal && inst.rd != Reg::ZERO)
            {
                return Err(HarnessError::CodeAddress(line));
            }
            if !profile.isa.supports(op)
                || op.uses_register_pairs(profile.xlen())
                || !op.immediates(profile.xlen()).contains(&inst.imm)
            {
                return Err(HarnessError::Instruction { op, line });
            }
            let real = inst
                .with_zalasr()
                .filter(|real| profile.isa.supports(real.op));
            match op.class() {
                _ if real.is_some() => code.extend(real),
                Class::Load | Class::Store if needs_zalasr && (inst.aq || inst.rl) => {
                    let stronger = inst.with_ordering(true, true).with_zalasr();
                    let op = stronger.map_or(op, |stronger| stronger.op);
                    let stronger = stronger.filter(|_| profile.isa.supports(op));
                    code.push(stronger.ok_or(HarnessError::Instruction { op, line })?);
                }
                Class::Load | Class::Store => {
                    let own = if op.class() == Class::Load {
                        fence::R
                    } else {
                        fence::W
                    };
                    code.extend(inst.rl.then_some(Inst::fence(fence::RW, own)));
                    code.push(inst.with_ordering(false, false));
                    code.extend(inst.aq.then_some(Inst::fence(own, fence::RW)));
                }
                Class::Branch | Class::Jump => {
                    jumps.push((
                        code.len(),
                        index.checked_add_signed(inst.imm as isize / 4),
                        line,
                    ));
                    code.push(inst);
                }
                // Turn the SC's result into 0 or 1: a failed SC may give any code but 0, and tests
                // expect 1.
                Class::Sc => code.extend([inst, Inst::r(Op::Sltu, inst.rd, Reg::ZERO, inst.rd)]),
                _ => code.push(inst),
            }
        }
    }
    starts.push(code.len());
    for (at, target, line) in jumps {
        let inst = &mut code[at];
        let distance = target
            .and_then(|target| starts.get(target))
            .map(|&start| 4 * (start as i32 - at as i32));
        let distance =
            distance.filter(|distance| inst.op.immediates(profile.xlen()).contains(distance));
        inst.imm = distance.ok_or(HarnessError::Instruction { op: inst.op, line })?;
    }
    Ok(code)
}
