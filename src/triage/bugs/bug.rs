//! A bug that a campaign has isolated, and the errata for it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    pattern::{BugPattern, StaleEntry},
    reading,
    reduced_finding::SMALL_INSTRUCTIONS,
};
use crate::{
    finding::{Cause, Diagnosis, Kind},
    isa::{self, Class, Inst, Xlen, status},
    profile::{Avoid, Circumstances, Erratum, Feature, Pair, Profile, Waive},
    rvwmo::Rule,
};

/// A bug of the core that a campaign has identified, with the errata that avoid or waive it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bug {
    /// What the bug's failures need in order to occur. Stored files call it `trigger`.
    #[serde(rename = "trigger")]
    pub pattern: BugPattern,
    /// The number of the program whose reduction showed the bug.
    pub program: u64,
    /// The listing of the reduced program.
    pub listing: String,
    /// The number of test instructions in the reduced program.
    pub instructions: u64,
    /// Whether the reduced program has test code on more than one hart.
    #[serde(default)]
    pub needs_several_harts: bool,
    /// Whether the reduced program was seen to fail with each `sfence.vma` covering all addresses.
    #[serde(default)]
    pub outlives_wide_sfence: bool,
    /// The uncompressed encodings of the reduced program's test instructions, which mean the same
    /// on RV64 as on RV32. Empty if they are many.
    #[serde(default)]
    pub code: Vec<u32>,
    /// What programs must avoid so as not to trigger the bug.
    pub avoids: Vec<Avoid>,
    /// Waivers for the failures that occurred in spite of `avoids`.
    pub waives: Vec<Waive>,
}

impl Bug {
    /// Whether `other` is taken for a consequence of this bug, and so belongs in its group.
    pub fn causes(&self, other: &Self) -> bool {
        use BugPattern::*;
        let is_consequence = match (&self.pattern, &other.pattern) {
            (_, Code(Cause::Dma)) => false,
            (LostStore { has_amo: true }, _)
                if other.lacks(Class::Amo) && other.lacks(Class::Cas) =>
            {
                return false;
            }
            // With incoherent caches, any code that passes data between harts can go wrong.
            (StaleLoad | LostStore { .. }, effect) => {
                let is_of_data = match effect {
                    // Arithmetic that needs a second hart needs its interrupt, and not its data.
                    Instruction { family, .. } => other.may_blame_access(family),
                    // Page tables are data too. Most bugs of the TLB show again on one hart.
                    StaleTranslation(_) => true,
                    // A bug of eviction shows again in the streams of one hart.
                    Stream { is_shared } => *is_shared,
                    // A stale line breaks rule 1 so seldom that fences can seem to cure it.
                    Ordering { rule, .. } => *rule == Rule::OverlappingStore,
                    _ => effect.is_symptom(),
                };
                is_of_data && other.needs_several_harts
            }
            (_, HangOfPair { .. }) => false,
            // A load that passes an `aq` access also passes what stands between the two. A bug of
            // its own shows again in programs that avoid this one.
            (
                Ordering {
                    rule: Rule::Acquire,
                    ..
                },
                Ordering { .. },
            ) => self.is_triggered_by(other),
            // A load that passes a fence can pass its own hart's store too.
            (
                Ordering {
                    rule: Rule::Fence, ..
                },
                Instruction { family, .. },
            ) => {
                other.instructions <= SMALL_INSTRUCTIONS
                    && other.may_blame_access(family)
                    && self.is_triggered_by(other)
            }
            // A stale non-leaf entry gives stale leaves. A leaf that only a fence by address misses
            // is a bug of the TLB.
            (StaleTranslation(StaleEntry::Pointer), StaleTranslation(_)) => {
                other.outlives_wide_sfence
            }
            // A hart that misses a trap does not come to where the others wait for it.
            (Exception(family), Hang(_)) => other
                .decoded()
                .iter()
                .any(|inst| reading::family(inst.op) == *family),
            // A wrong enable bit lets in an interrupt that the hart has raised for itself.
            (Csr { .. }, StrayInterrupt) => self.spoils_enable_bit() && !other.needs_several_harts,
            // A test of a pending interrupt is short, unless an earlier trap must save that bit.
            (Csr { .. }, PendingInterrupt) => {
                let was_reduced = !other.listing.is_empty();
                self.spoils_enable_bit() && was_reduced && other.instructions > SMALL_INSTRUCTIONS
            }
            // One hart can test a pending interrupt alone. If it takes two, another's IPI
            // interfered.
            (StrayInterrupt, PendingInterrupt) => other.needs_several_harts,
            // A wrong result spoils whatever uses it. That takes a longer program, which still
            // holds the instruction at fault. A program with a known pair may be as short, since
            // the wrong one of its accesses is easily mistaken.
            (Instruction { .. }, effect) => {
                let is_pair = matches!(effect, Instruction { .. })
                    && self.avoids.iter().all(|avoid| !avoid.after.is_empty());
                (is_pair || other.instructions > self.instructions)
                    && other.instructions <= SMALL_INSTRUCTIONS
                    && !effect.concerns_interrupts()
                    && *effect != UnreservedSc
                    && (is_pair || !other.needs_several_harts)
                    && self.is_triggered_by(other)
            }
            _ => false,
        };
        is_consequence || self.pattern.includes(&other.pattern)
    }

    /// Whether the bug can make a long program fail as `other` would. A bug of eviction needs no
    /// stream for that, since a long program's set-up and log also pass over many lines.
    pub(super) fn may_pass_for(&self, other: &BugPattern) -> bool {
        use BugPattern::*;
        // No reduction makes these short.
        let is_always_long = matches!(other, Stream { .. } | Code(Cause::Devices | Cause::Dma));
        matches!(self.pattern, Stream { .. }) && !is_always_long
    }

    /// Whether the bug is a wrong interrupt enable in `mstatus`, or its saved copy.
    fn spoils_enable_bit(&self) -> bool {
        matches!(self.pattern, BugPattern::Csr { csr: isa::Csr::MSTATUS, field }
            if field & (status::MIE | status::SIE) != 0)
    }

    /// The test instructions of the reduced program. Empty if they are many.
    fn decoded(&self) -> Vec<Inst> {
        let decode = |&bits: &u32| isa::decode(bits, Xlen::Rv64);
        self.code.iter().filter_map(decode).collect()
    }

    /// Whether `family` names a memory access of the reduced program, or that is too long to tell.
    fn may_blame_access(&self, family: &str) -> bool {
        let is_it = |inst: &Inst| inst.op.size() > 0 && reading::family(inst.op) == family;
        self.code.is_empty() || self.decoded().iter().any(is_it)
    }

    /// Whether the reduced program is known to have no test instruction of `class`.
    fn lacks(&self, class: Class) -> bool {
        !self.code.is_empty() && self.decoded().iter().all(|inst| inst.op.class() != class)
    }

    /// Whether the reduced program of `other` has an instruction, or a pair, that this bug avoids.
    fn is_triggered_by(&self, other: &Self) -> bool {
        let code = other.decoded();
        let patterns = self
            .avoids
            .iter()
            .filter_map(|a| erratum(a).pattern().ok()?);
        patterns
            .filter(|p| p.excludes_instructions())
            .any(|pattern| {
                code.iter().enumerate().any(|(index, &inst)| {
                    let is_second_of = |pair: &Pair| {
                        let mut earlier = code[..index].iter().rev().take(pair.within as usize);
                        earlier.any(|&first| pair.is_formed_by(first, inst))
                    };
                    pattern.matches(inst, Circumstances::default())
                        && pattern.pair.as_ref().is_none_or(is_second_of)
                })
            })
    }

    /// Whether the bug could be behind a finding that suggested `impression`, though nothing points
    /// to it. Such findings count as this bug's until a reduction shows another.
    pub fn may_explain(&self, impression: &BugPattern) -> bool {
        use BugPattern::*;
        let is_of_data = matches!(
            impression,
            Hang(_) | UnplannedTrap(_) | WrongValue(Cause::NotIsolated)
        );
        match (&self.pattern, impression) {
            (
                StaleLoad | LostStore { .. },
                Cycle { .. } | Atomicity | Stream { is_shared: true },
            ) => true,
            (StaleLoad | LostStore { .. }, _) => is_of_data,
            (Instruction { .. } | Stream { .. }, _) => is_of_data || impression.needs_only_rule_1(),
            // In a window, any instruction may run twice.
            (ImpreciseInterrupt(None), _) => impression.is_vague() || impression.is_symptom(),
            (ImpreciseInterrupt(_), WrongValue(Cause::InterruptPrecision)) => true,
            (ImpreciseInterrupt(_), _) => is_of_data || impression.needs_only_rule_1(),
            (StaleTranslation(_), _) => *impression == WrongValue(Cause::Translation),
            _ => false,
        }
    }

    /// The entries of `avoids` that leave out instructions, and keep the code around them.
    pub(super) fn narrow_avoids(&self) -> Vec<Avoid> {
        let narrow = self.avoids.iter().filter(|avoid| avoid.feature.is_none());
        narrow.cloned().collect()
    }

    /// Whether a trial could show that `other`, which was isolated before this bug was known, is
    /// only a symptom of it.
    pub fn may_be_behind(&self, other: &Self) -> bool {
        use BugPattern::*;
        match (&self.pattern, &other.pattern) {
            (
                Ordering { .. } | Instruction { .. },
                Code(Cause::Dma | Cause::Memory) | Stream { .. },
            ) => !self.narrow_avoids().is_empty(),
            (StaleLoad | LostStore { has_amo: false }, LostStore { has_amo: true } | Atomicity)
            | (LostStore { has_amo: true } | Atomicity, StaleLoad | LostStore { has_amo: false }) => {
                true
            }
            _ => false,
        }
    }

    /// Takes over the errata of a bug that this one [causes](Self::causes). A missing exception
    /// needs none, since its own erratum removes the instruction.
    pub fn adopt_errata(&mut self, other: &Self) {
        if !other.pattern.is_symptom() || matches!(self.pattern, BugPattern::Exception(_)) {
            return;
        }
        match self.avoids.is_empty() || self.pattern.shows_in_any_code() {
            false => self.merge(other),
            // Switching off each kind of code in which an unavoidable bug shows would hide that
            // code's own bugs. So only the waivers are kept.
            true => self.merge(&Self {
                avoids: Vec::new(),
                ..other.clone()
            }),
        }
    }

    /// Whether the bug explains a finding that suggested `impression` before any reduction.
    pub fn explains(&self, impression: &BugPattern) -> bool {
        let BugPattern::Cycle {
            rules,
            fences,
            preludes,
        } = impression
        else {
            return self.pattern.includes(impression);
        };
        let is_of_stores = impression.needs_only_rule_1();
        match self.pattern {
            BugPattern::Ordering {
                rule: Rule::Fence, ..
            } => {
                let mut avoided = self.avoids.iter().flat_map(|avoid| &avoid.instructions);
                avoided.any(|fence| fences.contains(fence))
            }
            BugPattern::Ordering {
                rule,
                after: Some(prelude),
            } => rules.contains(&rule) && preludes.first() == Some(&prelude),
            BugPattern::Ordering { after: None, .. } => rules.iter().any(|&rule| {
                self.pattern
                    .includes(&BugPattern::Ordering { rule, after: None })
            }),
            BugPattern::StaleLoad => !is_of_stores,
            BugPattern::LostStore { .. } => is_of_stores,
            _ => false,
        }
    }

    /// Whether a campaign should keep its programs from triggering the bug. False if that takes
    /// turning dependencies off: five ordering rules need them, and one broken rule must not end
    /// the test of the other four.
    pub fn should_be_avoided(&self) -> bool {
        let is_too_wide = |avoid: &Avoid| avoid.feature == Some(Feature::Dependencies);
        !self.avoids.is_empty() && !self.avoids.iter().any(is_too_wide)
    }

    /// Whether a program of `profile` can fail in unforeseen ways through this bug.
    pub fn may_disturb(&self, profile: &Profile) -> bool {
        self.pattern.breaks_coherence() || self.should_be_avoided() && !self.is_avoided_by(profile)
    }

    /// Whether the programs of `profile` should be free of the bug.
    pub fn is_avoided_by(&self, profile: &Profile) -> bool {
        !self.avoids.is_empty() && is_listed(&self.avoids, profile)
    }

    /// Adds to `avoids`. A new entry clears the waivers, since it may prevent their failures too.
    pub fn avoid(&mut self, more: &[Avoid]) {
        for avoid in more {
            if !self.avoids.contains(avoid) {
                self.avoids.push(avoid.clone());
                self.waives.clear();
            }
        }
    }

    /// Adds a waiver for the failure in `diagnosis`. Does nothing if `profile` lacks some of the
    /// bug's `avoids`, because those might have prevented the failure.
    pub fn note(&mut self, diagnosis: &Diagnosis, profile: &Profile) {
        if !self.avoids.is_empty() && !self.is_avoided_by(profile) {
            return;
        }
        let rules = BTreeSet::from_iter(diagnosis.rules.iter().map(|&(_, rule)| rule));
        let of_kind = Waive {
            kind: Some(diagnosis.kind.name().into()),
            ..Waive::default()
        };
        let waive = match self.pattern {
            BugPattern::Ordering { rule, .. }
                if rules.contains(&rule) && Rule::ALL.contains(&rule) =>
            {
                Waive {
                    rule: Some(rule.number()),
                    ..of_kind
                }
            }
            // These bugs can cause any forbidden cycle, so the whole kind of finding is waived.
            BugPattern::StaleLoad | BugPattern::LostStore { .. }
                if diagnosis.kind == Kind::MemoryOrder =>
            {
                of_kind
            }
            _ => Waive {
                symptom: Some(diagnosis.symptom.clone()),
                ..of_kind
            },
        };
        if !self.waives.contains(&waive) {
            self.waives.push(waive);
        }
    }

    /// Adds what another campaign has learnt of the same bug.
    pub fn merge(&mut self, other: &Self) {
        let mut waives = std::mem::take(&mut self.waives);
        waives.retain(|waive| !other.waives.contains(waive));
        self.avoid(&other.avoids);
        self.waives = [waives, other.waives.clone()].concat();
    }

    /// The bug's `avoids` and `waives` as errata for a profile, named after its pattern.
    pub fn errata(&self) -> Vec<Erratum> {
        let avoids = self.avoids.iter().map(|avoid| (Some(avoid.clone()), None));
        let waives = self.waives.iter().map(|waive| (None, Some(waive.clone())));
        let erratum = |(number, (avoid, waive))| Erratum {
            name: match number {
                1 => self.pattern.slug(),
                _ => format!("{}-{number}", self.pattern.slug()),
            },
            note: self.pattern.to_string(),
            avoid,
            waive,
        };
        (1..).zip(avoids.chain(waives)).map(erratum).collect()
    }
}

/// Whether the errata of `profile` have all of `avoids`.
pub(super) fn is_listed(avoids: &[Avoid], profile: &Profile) -> bool {
    let listed = || profile.errata.iter().flat_map(|erratum| &erratum.avoid);
    avoids
        .iter()
        .all(|avoid| listed().any(|other| other == avoid))
}

/// A nameless erratum that holds only `avoid`.
pub(super) fn erratum(avoid: &Avoid) -> Erratum {
    Erratum {
        name: String::new(),
        note: String::new(),
        avoid: Some(avoid.clone()),
        waive: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        isa::{Op, Reg},
        triage::bugs::pairs::avoid_pair,
    };

    /// A bug whose reduced program has these instructions, on one hart.
    fn bug(pattern: BugPattern, ops: &[Op]) -> Bug {
        let encode = |&op| isa::encode(Inst::r(op, Reg(5), Reg(6), Reg(7)));
        Bug {
            pattern,
            program: 0,
            listing: format!("{ops:?}"),
            instructions: ops.len() as u64,
            needs_several_harts: false,
            outlives_wide_sfence: false,
            code: ops.iter().map(encode).collect(),
            avoids: Vec::new(),
            waives: Vec::new(),
        }
    }

    fn wrong_result(family: &str) -> BugPattern {
        BugPattern::Instruction {
            family: family.into(),
            is_sequence: false,
        }
    }

    #[test]
    fn incoherent_caches_cause_a_hang_of_two_harts_but_not_of_one() {
        let stale = bug(BugPattern::StaleLoad, &[]);
        let mut hang = bug(BugPattern::Hang(None), &[]);
        assert!(!stale.causes(&hang));
        hang.needs_several_harts = true;
        assert!(stale.causes(&hang) && !hang.causes(&stale));
    }

    #[test]
    fn incoherent_caches_cause_a_wrong_load_but_no_wrong_division() {
        let causes = |family| {
            bug(BugPattern::StaleLoad, &[]).causes(&Bug {
                needs_several_harts: true,
                ..bug(wrong_result(family), &[Op::Div, Op::Lw])
            })
        };
        assert!(causes("a 4-byte load") && !causes("a division"));
    }

    #[test]
    fn incoherent_caches_cause_a_wrong_stream_only_if_harts_share_it() {
        let causes = |is_shared| {
            bug(BugPattern::StaleLoad, &[]).causes(&Bug {
                needs_several_harts: is_shared,
                ..bug(BugPattern::Stream { is_shared }, &[])
            })
        };
        assert!(causes(true) && !causes(false));
    }

    #[test]
    fn only_a_bug_of_eviction_can_pass_for_another_in_a_long_program() {
        let stream = bug(BugPattern::Stream { is_shared: false }, &[]);
        let stale = BugPattern::StaleTranslation(StaleEntry::Data);
        assert!(stream.may_pass_for(&stale) && !stream.may_pass_for(&BugPattern::Code(Cause::Dma)));
        assert!(!bug(wrong_result("a division"), &[]).may_pass_for(&stale));
    }

    #[test]
    fn a_lost_amo_causes_no_failure_of_code_without_amos() {
        let lost = bug(BugPattern::LostStore { has_amo: true }, &[]);
        let hang = |op| Bug {
            needs_several_harts: true,
            ..bug(BugPattern::Hang(None), &[op])
        };
        assert!(lost.causes(&hang(Op::AmoaddW)) && !lost.causes(&hang(Op::Add)));
        assert!(lost.causes(&hang(Op::AmocasW)));
    }

    #[test]
    fn a_missing_exception_causes_a_hang_of_code_with_its_instruction() {
        let missing = bug(BugPattern::Exception("a division".into()), &[]);
        let hang = |op| bug(BugPattern::Hang(None), &[op]);
        assert!(missing.causes(&hang(Op::Div)) && !missing.causes(&hang(Op::Add)));
    }

    #[test]
    fn a_wrong_instruction_causes_only_longer_failures_that_hold_it() {
        let mut multiply = bug(wrong_result("a multiplication"), &[Op::Mul]);
        multiply.avoid(&[Avoid {
            instructions: vec!["mul".into()],
            ..Avoid::default()
        }]);
        assert!(multiply.causes(&bug(wrong_result("add"), &[Op::Mul, Op::Add])));
        assert!(!multiply.causes(&bug(wrong_result("add"), &[Op::Sub, Op::Add])));
        for own in [
            BugPattern::ImpreciseInterrupt(None),
            BugPattern::UnreservedSc,
        ] {
            assert!(!multiply.causes(&bug(own, &[Op::Mul, Op::Add])));
        }
    }

    #[test]
    fn a_wrong_pair_causes_a_shorter_failure_that_holds_it() {
        let mut forwarding = bug(wrong_result("a 1-byte load"), &[Op::Add; 6]);
        forwarding.avoid(&[avoid_pair(&["lb"], &["store"], 8)]);
        let amo = |last| bug(wrong_result("amoxor"), &[Op::AmoxorD, Op::Sh, last]);
        assert!(forwarding.causes(&amo(Op::Lb)) && !forwarding.causes(&amo(Op::Lw)));
    }

    #[test]
    fn a_stale_pointer_causes_a_stale_leaf_only_if_no_sfence_mends_that() {
        let pointer = bug(BugPattern::StaleTranslation(StaleEntry::Pointer), &[]);
        let leaf = |outlives_wide_sfence| Bug {
            outlives_wide_sfence,
            ..bug(BugPattern::StaleTranslation(StaleEntry::Data), &[])
        };
        assert!(pointer.causes(&leaf(true)) && !pointer.causes(&leaf(false)));
    }

    #[test]
    fn a_wrong_enable_bit_causes_a_late_interrupt_only_in_a_long_program() {
        let (csr, field) = (isa::Csr::MSTATUS, status::SIE | status::SPIE);
        let enable = bug(BugPattern::Csr { csr, field }, &[]);
        let late = |length| bug(BugPattern::PendingInterrupt, &vec![Op::Add; length]);
        assert!(enable.causes(&late(36)) && !enable.causes(&late(14)));
        let mut too_long_to_store = late(300);
        too_long_to_store.code.clear();
        assert!(enable.causes(&too_long_to_store));
    }
}
