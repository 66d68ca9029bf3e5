//! Reads what went wrong from the state in which an interrupt found its waiting loop.

use super::blame::wrong_check;
use crate::{
    finding::Finding,
    isa::{self, Class, Inst},
    program::{Expectation, Landing, PreciseState},
};

/// The interrupt that a finding is about, with the cause and the epc that its handler logged.
fn wrong_landing(finding: &Finding) -> Option<(&Landing, u64, u64)> {
    let (check, cause) = wrong_check(finding)?;
    let Expectation::Interrupt(landing) = &check.expectation else {
        return None;
    };
    Some((landing, cause, landing.epc.read(&finding.observation)?))
}

/// One iteration of the waiting loop, starting at `epc`. `None` if that lies outside the loop.
fn iteration_from(finding: &Finding, landing: &Landing, epc: u64) -> Option<Vec<Inst>> {
    let (program, mut pc) = (&finding.program, landing.zone.start);
    let (mut code, mut start) = (Vec::new(), None);
    while pc < landing.zone.end {
        if pc == epc {
            start = Some(code.len());
        }
        let bits = program.code_at(pc)?;
        code.push(isa::decode(bits, program.xlen)?);
        pc += isa::length(bits) as u64;
    }
    code.rotate_left(start?);
    Some(code)
}

fn is_slow(inst: &Inst) -> bool {
    inst.op.class() == Class::MulDiv
}

/// Whether the log alone shows that an interrupt saved the pc of an instruction that had retired.
/// A register that a multiplication or division writes shows nothing, since late results have bugs
/// of their own.
pub fn has_wrong_epc(finding: &Finding) -> bool {
    let shows = || {
        let (landing, cause, epc) = wrong_landing(finding)?;
        let (program, observation) = (&finding.program, &finding.observation);
        let bits = program.code_at(epc)?;
        let witnesses = landing.witnesses.iter().map(|slot| slot.read(observation));
        let after = PreciseState {
            epc: epc + isa::length(bits) as u64,
            witnesses: witnesses.collect::<Option<_>>()?,
        };
        let inst = isa::decode(bits, program.xlen)?;
        let code = iteration_from(finding, landing, epc).unwrap_or_default();
        let may_be_late = code.into_iter().filter(is_slow).any(|s| inst.overwrites(s));
        Some(cause == landing.cause && !may_be_late && landing.precise.contains(&after))
    };
    shows() == Some(true)
}

/// Whether a multiplication or division can have written its result over that of a later
/// instruction. `None` unless the finding is about an interrupt that landed in its loop.
pub fn may_have_late_result(finding: &Finding) -> Option<bool> {
    let (landing, _, epc) = wrong_landing(finding)?;
    iteration_from(finding, landing, epc).map(|code| ends_with_overwritten_result(&code))
}

/// Whether a quick instruction is the last in `code` to write the register of a slow one. If a
/// slow one is the last, a wrong value there may as well be a result that was dropped.
fn ends_with_overwritten_result(code: &[Inst]) -> bool {
    code.iter().filter(|inst| is_slow(inst)).any(|&slow| {
        let last = code.iter().rfind(|inst| inst.overwrites(slow));
        last.is_some_and(|last| !is_slow(last))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::{Op, Reg};

    #[test]
    fn a_slow_result_is_late_only_if_its_register_was_written_again_before_the_epc() {
        let inst = |op, rd| Inst::r(op, Reg(rd), Reg(1), Reg(2));
        let (div, add, other) = (inst(Op::Div, 5), inst(Op::Add, 5), inst(Op::Add, 6));
        assert!(ends_with_overwritten_result(&[div, add, other]));
        assert!(!ends_with_overwritten_result(&[add, div, other]));
        assert!(!ends_with_overwritten_result(&[add, other]));
    }
}
