//! Finds out whether a failure comes from a leaf that an `sfence.vma` left in a TLB.
//!
//! An `sfence.vma` with an address orders only leaves, so after a change of a non-leaf entry a
//! program fences all addresses anyway. If the failure goes once every fence has `rs1 = x0`, one
//! with an address most likely missed its leaf.

use super::{
    bug::Bug,
    isolation::BugIsolator,
    pattern::BugPattern,
    reading::code_of,
    reduced_finding::{ReducedFinding, SMALL_INSTRUCTIONS},
    work::SearchAbort,
};
use crate::{
    finding::Finding,
    isa::{self, Inst, Op, Reg},
    program::{Program, Role},
};

/// A longer reduced program may hold an `sfence.vma` that its failure does not need.
const MAX_INSTRUCTIONS_TO_SUSPECT_SFENCE: u64 = 2 * SMALL_INSTRUCTIONS;

impl BugIsolator<'_> {
    /// Whether the reduced program's failure goes once each `sfence.vma` covers all addresses.
    /// `None` if its `suggested` pattern gives no reason to try, or the work runs out.
    pub async fn passes_with_wide_sfences(
        &mut self,
        remains: &ReducedFinding,
        suggested: &BugPattern,
    ) -> Result<Option<bool>, SearchAbort> {
        let is_stale = |pattern: &BugPattern| matches!(pattern, BugPattern::StaleTranslation(_));
        let program = &remains.finding.program;
        let is_at_large =
            |bug: &Bug| is_stale(&bug.pattern) && !bug.is_avoided_by(self.generator.profile());
        // Other fences change the timing, so a rare bug of the caches could seem cured.
        let may_be_of_caches =
            remains.finding.diagnosis.cycle.is_some() && self.known_cache_bug().is_some();
        // Races use pages that are remapped too, and there a stale leaf looks like a lost store.
        let may_be_stale = !suggested.is_evident()
            && !suggested.concerns_interrupts()
            && !may_be_of_caches
            && remains.instructions().any(is_sfence_by_address)
            && (program.listed_instructions() <= MAX_INSTRUCTIONS_TO_SUSPECT_SFENCE
                || self.known.iter().any(is_at_large));
        let runs = match is_stale(suggested) {
            true => 2 * self.runs,
            false if may_be_stale => 4 * self.runs,
            false => return Ok(None),
        };
        let wide = Finding {
            program: with_wide_sfences(program),
            ..remains.finding.clone()
        };
        if wide.program == *program {
            return Ok(Some(false));
        }
        // The timing in which the program failed is the likeliest to show the failure again.
        match self.search.fails_again(&wide, 1).await? {
            true => Ok(Some(false)),
            false => self.passes(&wide.program, runs).await,
        }
    }
}

fn is_sfence_by_address(inst: Inst) -> bool {
    matches!(inst.op, Op::SfenceVma | Op::SinvalVma) && inst.rs1 != Reg::ZERO
}

/// `program` with `x0` for the address of each `sfence.vma` and `sinval.vma`.
fn with_wide_sfences(program: &Program) -> Program {
    let in_blocks = (0..program.harts.len()).flat_map(|hart| code_of(program, hart));
    // A routine that remaps its own page has a fence too, and is never compressed.
    let in_routines = (program.firmware.iter())
        .filter(|routine| routine.role == Role::Remapped)
        .flat_map(|routine| routine.range.clone().step_by(4))
        .filter_map(|pc| Some((pc, isa::decode(program.code_at(pc)?, program.xlen)?)));
    let mut wide = program.clone();
    for (pc, inst) in in_blocks.chain(in_routines) {
        if is_sfence_by_address(inst) {
            let rs1 = Reg::ZERO;
            wide.set_code(pc, isa::encode(Inst { rs1, ..inst }));
        }
    }
    wide
}
