//! Proposes errata that may keep generated programs from triggering a bug.

use std::collections::BTreeSet;

use super::{
    blame,
    pairs::{InstructionPair, avoid_pair},
    pattern::{BugPattern, Prelude},
    reading::{self, CSR_COUNTERPARTS, family, is_division},
    reduced_finding::{LOAD_AFTER_ATOMIC, MUL_DIV, ReducedFinding},
};
use crate::{
    finding::Cause,
    isa::{self, Class, Csr, Op},
    profile::{Avoid, Direction, Feature, Profile},
    program::{Expectation, Quantity},
    rvwmo::Rule,
};

/// A CSR with more wrong bits than this is taken to be wrong as a whole.
const MAX_WRONG_BITS: u32 = 2;
/// How many instructions apart a result and its user still meet in the pipeline.
const FORWARDING_DISTANCE: u16 = 4;
/// How many instructions later a load may still find a store in a short store buffer.
const STORE_BUFFER_DISTANCE: u16 = 8;
/// How many instructions later a division may still be under way.
const DIVISION_DISTANCE: u16 = 64;
/// How many instructions apart two accesses are assumed to be still open to reordering.
const ORDERING_DISTANCE: u16 = 64;

/// The sets of `Avoid` entries that may avoid a bug, from the narrowest to the widest. `fences`
/// names the fence instructions that fail to order accesses, if any.
pub fn candidates(
    pattern: &BugPattern,
    remains: &ReducedFinding,
    fences: &BTreeSet<String>,
    profile: &Profile,
) -> Vec<Vec<Avoid>> {
    let ops = |is_wanted: &dyn Fn(Op) -> bool| {
        Vec::from_iter(
            profile
                .isa
                .ops()
                .filter(|&op| is_wanted(op))
                .map(|op| op.mnemonic()),
        )
    };
    let relatives = |op: Op| instructions(&ops(&|other| family(other) == family(op)));
    let features = |wanted: &[Feature]| wanted.iter().map(|&f| vec![feature(f)]).collect();
    let mut choices: Vec<Vec<Avoid>> = match pattern {
        BugPattern::Csr { .. } => avoid_csr_bits(remains, profile),
        BugPattern::Counter => Vec::from_iter(avoid_miscount(remains).map(|avoid| vec![avoid])),
        BugPattern::Exception(_) => {
            Vec::from_iter(avoid_exception(remains, relatives).map(|avoid| vec![avoid]))
        }
        BugPattern::UnplannedTrap(_) => {
            let bits = blame::blamed_encoding(&remains.finding);
            let inst = bits.and_then(|bits| isa::decode(bits, profile.xlen()));
            Vec::from_iter(inst.map(|inst| match inst.accessed_csr() {
                Some(csr) => vec![Avoid {
                    csr: Some(csr.to_string()),
                    ..Avoid::default()
                }],
                None => vec![instructions(&[inst.op.mnemonic()])],
            }))
        }
        BugPattern::PendingInterrupt => features(&[Feature::PendingInterrupts]),
        BugPattern::WindowInterrupt => features(&[Feature::InterruptsAnywhere]),
        BugPattern::InterruptPriority => features(&[Feature::InterruptPriority]),
        BugPattern::ImpreciseInterrupt(None) if reading::is_pending_landing(&remains.finding) => {
            features(&[Feature::PendingInterrupts])
        }
        BugPattern::ImpreciseInterrupt(during) => {
            let interrupted = |avoid| {
                vec![Avoid {
                    interrupted: true,
                    ..avoid
                }]
            };
            let slow = match remains.last_of(Class::Amo) {
                Some(_) => instructions(&["amo"]),
                None => instructions(&ops(&|op| op.class() == Class::MulDiv)),
            };
            let narrow = during.as_ref().map(|_| interrupted(slow));
            narrow
                .into_iter()
                .chain([interrupted(Avoid::default())])
                .collect()
        }
        BugPattern::UnreservedSc => vec![
            vec![avoid_pair(&["sc"], &["sc"], ORDERING_DISTANCE)],
            vec![feature(Feature::LrSc)],
        ],
        BugPattern::Atomicity | BugPattern::Starvation => return features(&[Feature::LrSc]),
        BugPattern::Ordering { rule, after } => {
            let divisions = ops(&is_division);
            return Vec::from_iter(
                avoid_ordering(*rule, *after, fences, &divisions).map(|avoid| vec![avoid]),
            );
        }
        BugPattern::LostStore { has_amo: true } => return features(&[Feature::Amos]),
        // Switching LR/SC or AMOs off would hide which of the two is at fault.
        BugPattern::AtomicsOverlap => return Vec::new(),
        BugPattern::StaleLoad | BugPattern::LostStore { .. } => return Vec::new(),
        BugPattern::Stream { .. } => return features(&[Feature::Footprint]),
        BugPattern::Workload => return features(&[Feature::Locks]),
        BugPattern::HangOfPair { .. } => {
            let mut pairs = InstructionPair::all_in(&remains.code_of_harts());
            pairs.retain(|pair| pair.hang() == *pattern);
            return apart(&pairs);
        }
        BugPattern::Instruction { family, .. } if family == LOAD_AFTER_ATOMIC => {
            return apart(remains.load_after_atomic().as_slice());
        }
        BugPattern::Instruction { family, .. } if family == MUL_DIV => {
            let slow = ops(&|op| op.class() == Class::MulDiv);
            let overwrite = Avoid {
                overwrites: true,
                ..avoid_pair(&[], &slow, DIVISION_DISTANCE)
            };
            return vec![vec![overwrite], vec![instructions(&slow)]];
        }
        BugPattern::Instruction { family: name, .. } => {
            let named = remains.instructions().find(|inst| family(inst.op) == *name);
            let Some(op) = named.or(remains.suspect()).map(|inst| inst.op) else {
                return Vec::new();
            };
            let after_store = Avoid {
                size: Some(op.size()),
                ..avoid_pair(&["load"], &["store", "amo", "sc"], STORE_BUFFER_DISTANCE)
            };
            let is_forwarded = op.class() == Class::Load && remains.last_of(Class::Store).is_some();
            let narrow = is_forwarded.then(|| vec![after_store]);
            narrow.into_iter().chain([vec![relatives(op)]]).collect()
        }
        _ => Vec::new(),
    };
    let is_optional = |f| !matches!(f, Feature::Arithmetic | Feature::Races | Feature::Branches);
    let is_needed = |f| remains.is_small() || Cause::tested_by(f) == remains.cause();
    let left = remains
        .features
        .iter()
        .filter(|&&f| is_optional(f) && is_needed(f));
    choices.extend(left.map(|&f| vec![feature(f)]));
    if choices.is_empty() && pattern.concerns_interrupts() {
        let most_specific = remains.features.iter().find(|&&f| is_optional(f));
        choices.extend(most_specific.map(|&f| vec![feature(f)]));
    }
    choices
}

/// The ways to keep the instructions of `pairs` apart, from the narrowest to the widest.
fn apart(pairs: &[InstructionPair]) -> Vec<Vec<Avoid>> {
    let errata = InstructionPair::errata(pairs).into_iter();
    errata.map(|avoid| vec![avoid]).collect()
}

/// An `Avoid` entry that keeps the named instructions out of programs.
pub(super) fn instructions(names: &[&str]) -> Avoid {
    Avoid {
        instructions: names.iter().map(|&name| name.into()).collect(),
        ..Avoid::default()
    }
}

/// An `Avoid` entry that switches a whole kind of code off.
pub(super) fn feature(feature: Feature) -> Avoid {
    Avoid {
        feature: Some(feature),
        ..Avoid::default()
    }
}

/// Ways to avoid the wrong bits of a CSR, from the narrowest mask to the widest.
fn avoid_csr_bits(remains: &ReducedFinding, profile: &Profile) -> Vec<Vec<Avoid>> {
    let Some((csr, wrong)) = blame::wrong_csr(&remains.finding) else {
        return Vec::new();
    };
    let mask = |csr: Csr, bits| Avoid {
        csr: Some(csr.to_string()),
        bits: Some(bits),
        ..Avoid::default()
    };
    let all = profile.xlen().mask();
    let machine = reading::machine_counterpart(csr);
    let twins = CSR_COUNTERPARTS.iter().position(|twins| twins.1 == machine);
    let twins = twins.filter(|_| profile.has_mode(isa::Mode::Supervisor));
    let relatives = twins.map_or(vec![csr], |index| vec![machine, CSR_COUNTERPARTS[index].0]);
    // The S-mode CSRs of the first three pairs (`sstatus`, `sie`, `sip`) are views of their M-mode
    // counterparts, so mask the bits in both CSRs of such a pair.
    let masks = |bits| match twins {
        Some(..3) => relatives.iter().map(|&csr| mask(csr, bits)).collect(),
        _ => vec![mask(csr, bits)],
    };
    let patterns = profile.errata.iter().filter_map(|e| e.pattern().ok()?);
    let known = patterns.fold(0, |known, pattern| {
        (relatives.iter()).fold(known, |known, &csr| known | pattern.wrong_bits(csr))
    });
    match csr {
        Csr::MSTATUS | Csr::SSTATUS => vec![masks(reading::status_field(wrong))],
        // Masking `satp` would leave the write that spoils it in the programs.
        Csr::SATP if remains.features.contains(&Feature::ReservedSatpModes) => {
            vec![vec![feature(Feature::ReservedSatpModes)]]
        }
        // Masking the counter would also end the checks of what it counts.
        Csr::MINSTRET => vec![vec![Avoid {
            csr: Some(csr.to_string()),
            access: Some(Direction::Write),
            ..Avoid::default()
        }]],
        // If further bits keep going wrong, the whole register is at fault, and its counterpart
        // too.
        _ if known != 0 && (known | wrong).count_ones() > MAX_WRONG_BITS => {
            vec![relatives.iter().map(|&csr| mask(csr, all)).collect()]
        }
        _ if wrong.count_ones() > MAX_WRONG_BITS => vec![masks(all)],
        _ => vec![masks(wrong), masks(all)],
    }
}

/// An erratum that marks the instruction which `minstret` counted wrongly.
fn avoid_miscount(remains: &ReducedFinding) -> Option<Avoid> {
    match &blame::wrong_check(&remains.finding)?.0.expectation {
        Expectation::Value {
            of: Quantity::Retired(mnemonic),
            ..
        } => Some(Avoid {
            spoils: Some(Csr::MINSTRET.to_string()),
            ..instructions(&[mnemonic])
        }),
        _ => None,
    }
}

/// Avoids the instruction whose exception was missing or wrong. `relatives` avoids an op's family.
fn avoid_exception(remains: &ReducedFinding, relatives: impl Fn(Op) -> Avoid) -> Option<Avoid> {
    let (finding, program) = (&remains.finding, &remains.finding.program);
    let bits = blame::blamed_encoding(finding)?;
    let Some(inst) = isa::decode(bits, program.xlen) else {
        return Some(Avoid {
            encodings: vec![bits],
            ..Avoid::default()
        });
    };
    let place = blame::blamed_place(finding)?;
    let mut checks = program.harts[place.hart].checks.iter();
    let cause = checks.find_map(|check| match check.expectation {
        Expectation::Value {
            of: Quantity::TrapCsr(Csr::MCAUSE | Csr::SCAUSE),
            value,
            ..
        } if check.pc == place.pc => u8::try_from(value).ok(),
        _ => None,
    });
    let narrow = match inst.op.class() {
        Class::Csr if inst.writes_csr() => Avoid {
            access: Some(Direction::Write),
            ..relatives(inst.op)
        },
        Class::Load => instructions(&["load"]),
        Class::Store => instructions(&["store"]),
        _ => relatives(inst.op),
    };
    Some(Avoid { cause, ..narrow })
}

/// Avoids the code that relies on a broken rule of preserved program order.
fn avoid_ordering(
    rule: Rule,
    after: Option<Prelude>,
    fences: &BTreeSet<String>,
    divisions: &[&str],
) -> Option<Avoid> {
    Some(match (rule, after) {
        (_, Some(Prelude::Lr)) => avoid_pair(&["load"], &["lr"], STORE_BUFFER_DISTANCE),
        (_, Some(Prelude::WiderStore)) => feature(Feature::MixedSizes),
        (_, Some(Prelude::Division)) => avoid_pair(&["load"], divisions, FORWARDING_DISTANCE),
        (Rule::ReadsAtomic, _) => avoid_pair(&["load"], &["amo", "sc"], ORDERING_DISTANCE),
        (Rule::Fence, _) if !fences.is_empty() => {
            instructions(&Vec::from_iter(fences.iter().map(String::as_str)))
        }
        (Rule::Acquire, _) => instructions(&["acquire"]),
        (Rule::Release, _) => instructions(&["release"]),
        (Rule::Rcsc, _) => avoid_pair(&["acquire"], &["release"], 4 * ORDERING_DISTANCE),
        (Rule::Paired, _) => feature(Feature::LrSc),
        (
            Rule::Address
            | Rule::Data
            | Rule::Control
            | Rule::ReadsDependentStore
            | Rule::StoreAfterAddress,
            _,
        ) => feature(Feature::Dependencies),
        _ => return None,
    })
}
