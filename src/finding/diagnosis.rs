//! A detector's account of what went wrong in a run.

use std::collections::BTreeSet;

use super::{cause::Cause, criterion::Criterion, kind::Kind};
use crate::{
    profile::{Erratum, FindingProperties, Profile},
    program::Place,
    rvwmo::Rule,
};

/// A detector's account of what went wrong in a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub kind: Kind,
    /// The failure in one line.
    pub summary: String,
    /// The failure in a few words, without addresses and values. A campaign keeps one example of
    /// each symptom.
    pub symptom: String,
    /// The likely cause. Findings with the same cause form one group.
    pub cause: Cause,
    /// The index of the section (code between two barriers) in which the failure showed.
    pub section: Option<usize>,
    /// The instructions that the failure is about.
    pub places: Vec<Place>,
    /// The evidence, in paragraphs.
    pub details: String,
    /// For a memory-order violation: a picture of the forbidden cycle, and a litmus test.
    pub cycle: Option<CycleFiles>,
    /// The rules of preserved program order that forbid an execution, each with its hart.
    pub rules: BTreeSet<(usize, Rule)>,
    /// How a reproducer tells this failure from a passing run.
    pub criterion: Criterion,
    /// The blocks at which a second run should take snapshots, to find the wrong instruction.
    pub suspect: Option<SuspectBlocks>,
    /// Whether the only evidence is a wrong signature (the hash of a hart's results).
    pub is_signature_mismatch: bool,
}

impl Diagnosis {
    pub fn new(kind: Kind, symptom: impl Into<String>, summary: String, details: String) -> Self {
        Self {
            kind,
            summary,
            symptom: symptom.into(),
            cause: Cause::default_for(kind),
            section: None,
            places: Vec::new(),
            details,
            cycle: None,
            rules: BTreeSet::new(),
            criterion: Criterion::Ending,
            suspect: None,
            is_signature_mismatch: false,
        }
    }

    /// The least specific diagnosis: a hart's signature was wrong at the end of a section.
    pub fn wrong_signature(summary: String, details: String) -> Self {
        Self {
            is_signature_mismatch: true,
            ..Self::new(Kind::State, "signature", summary, details)
        }
    }

    /// The first of the profile's errata that waives (accepts as known) this failure, if any.
    pub fn waiver<'a>(&self, profile: &'a Profile) -> Option<&'a Erratum> {
        let mut errata = profile.errata.iter();
        errata.find(|erratum| self.is_waived_by(erratum))
    }

    pub fn is_waived_by(&self, erratum: &Erratum) -> bool {
        erratum.waive.as_ref().is_some_and(|waive| {
            waive.matches(&FindingProperties {
                kind: self.kind.name(),
                summary: &self.summary,
                symptom: &self.symptom,
                rules: &Vec::from_iter(self.rules.iter().map(|(_, rule)| rule.number())),
            })
        })
    }

    /// Adds an instruction that the failure is about. The earliest `section` given is kept.
    pub fn at(mut self, section: usize, place: Place) -> Self {
        self.section = Some(self.section.map_or(section, |known| known.min(section)));
        self.places.push(place);
        self
    }

    /// Adds the diagnosis of a second run, which took register snapshots at each block. `None`
    /// means that no register differed in that run.
    pub fn add_block_diagnosis(&mut self, block: Option<Self>) {
        let first = self.details.trim_end();
        match block {
            Some(block) => {
                self.details = format!(
                    "{first}\n\nA second run took a snapshot at each block. {}",
                    block.details
                );
                // Replace only a bare signature mismatch: every other summary is more specific than
                // a list of wrong registers.
                if self.is_signature_mismatch {
                    self.summary = block.summary;
                    self.places = block.places;
                }
            }
            None => {
                self.details = format!(
                    "{first}\n\nA second run took a snapshot at each block, and no register differed \
                     there. The cause needs the timing of the first run, or leaves no trace in them."
                );
            }
        }
    }
}

/// A forbidden execution as a drawing, and as a litmus test for herd7.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CycleFiles {
    /// The text of `cycle.svg`, a drawing of the cycle that the memory model forbids.
    pub svg: String,
    /// The litmus test's text. `None` if the minimised execution is still too large for one.
    pub litmus: Option<String>,
}

/// Where to look for a wrong result: the blocks of code that one hart ran between its last right
/// logged value and its first wrong one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SuspectBlocks {
    pub hart: usize,
    /// The suspect blocks of code, as indices into the hart's list of blocks.
    pub blocks: std::ops::Range<usize>,
}
