//! Known bugs of a core, as data: code to avoid generating, or a finding to waive.

use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

use super::{
    number,
    pattern::{AvoidPattern, Direction, Mnemonic, Pair},
    weights::Feature,
};
use crate::isa::{Cause, Csr, Mode};

/// The default of `avoid.within`: the greatest distance, in instructions, at which two instructions
/// can trigger an erratum together.
const PAIR_DISTANCE: u64 = 32;

/// The number of rules of preserved program order in RVWMO.
const PPO_RULES: usize = 13;

/// The kinds of finding, as reports name them.
const FINDING_KINDS: [&str; 6] = [
    "state",
    "memory-order",
    "interrupt",
    "trap",
    "hang",
    "assertion",
];

/// What is wrong with an `[[errata]]` table.
#[derive(Debug, thiserror::Error)]
pub enum ErratumError {
    /// The erratum has neither `avoid` nor `waive`.
    #[error("needs `avoid` or `waive`")]
    NoAction,
    #[error("waive.kind: `{0}` is not one of {kinds}", kinds = FINDING_KINDS.join(", "))]
    UnknownFindingKind(String),
    /// `waive` has no key, and so would match every finding.
    #[error(
        "waive: needs `kind` or `summary_contains`, `symptom` or `rule`, or it would waive all"
    )]
    EmptyWaive,
    /// `waive.rule` is not the number of a rule of preserved program order.
    #[error("waive.rule: is {0}, but the rules of preserved program order are 1 to {PPO_RULES}")]
    UnknownRule(usize),
    /// `avoid` has no key that says what to avoid.
    #[error(
        "avoid: needs a key that says what to avoid, such as `instructions`, `csr` or `feature`"
    )]
    EmptyAvoid,
    /// `avoid.bits` comes without `csr`, or with a further key.
    #[error("avoid.bits: goes with `csr` and no other key")]
    BitsNeedCsrAlone,
    #[error("avoid.{key}: `{name}` is no uncompressed instruction")]
    UnknownInstruction { key: &'static str, name: String },
    /// `within`, `same_sources`, `dependent` or `overwrites` is set without `after`.
    #[error("avoid: `within`, `same_sources`, `dependent` and `overwrites` need `after`")]
    NeedsAfter,
    /// `avoid.size` is not 1, 2, 4 or 8.
    #[error("avoid.size: is {0}, but must be 1, 2, 4 or 8")]
    UnknownSize(usize),
    #[error("avoid.{key}: `{name}` is no known CSR")]
    UnknownCsr { key: &'static str, name: String },
    /// `avoid.cause` is not the code of an exception.
    #[error("avoid.cause: {0} is no exception")]
    UnknownCause(u8),
}

/// One `[[errata]]` table of a profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Erratum {
    pub name: String,
    /// What the core does wrong, for the summary.
    #[serde(default)]
    pub note: String,
    /// The code that the generator must not emit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub avoid: Option<Avoid>,
    /// The findings that are counted but not reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waive: Option<Waive>,
}

/// Instructions that the generator must not emit. An instruction matches when every given key does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Avoid {
    /// The mnemonics of the instructions to avoid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
    /// The CSR that the instruction accesses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub csr: Option<String>,
    /// Whether the instruction reads or writes its CSR or memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Direction>,
    /// The exception that the instruction would raise, as a value of `mcause`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<u8>,
    /// The bytes that the instruction loads or stores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<usize>,
    /// The privilege mode in which the instruction runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<ModeName>,
    /// Matches only a misaligned address. For `jalr`, that is `rs1` plus the offset, before bit 0
    /// is cleared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub misaligned: bool,
    /// Matches only where an interrupt may arrive while the instruction runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// Matches only if one of these mnemonics has run shortly before, on the same hart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// How many instructions earlier, at most, the instruction of `after` has run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<NonZeroU16>,
    /// Matches only if the instruction of `after` had the same `rs1` and `rs2`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub same_sources: bool,
    /// Matches only if the instruction reads the register that the instruction of `after` wrote.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dependent: bool,
    /// Matches only if the instruction writes the register that the instruction of `after` wrote.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overwrites: bool,
    /// Illegal encodings on which the core fails to trap as it must.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub encodings: Vec<u32>,
    /// A whole feature to switch off, as `[weights]` names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feature: Option<Feature>,
    /// The count of bytes at the end of each page that must hold no code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page_tail: Option<u8>,
    /// A CSR whose value is unknown after a matching instruction. With this key, the instructions
    /// are still emitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spoils: Option<String>,
    /// The bits of `csr` that are never compared. With this key, `csr` is still accessed.
    #[serde(
        default,
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub bits: Option<u64>,
}

/// A privilege mode, by its letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModeName {
    #[serde(alias = "M")]
    M,
    #[serde(alias = "S")]
    S,
    #[serde(alias = "U")]
    U,
}

impl ModeName {
    /// The privilege mode that this letter stands for.
    fn mode(self) -> Mode {
        match self {
            ModeName::M => Mode::Machine,
            ModeName::S => Mode::Supervisor,
            ModeName::U => Mode::User,
        }
    }
}

/// Findings that are counted but not reported. A finding matches when every given key does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waive {
    /// The kind of finding, such as `hang` or `memory-order`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Text that the finding's summary must contain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary_contains: Option<String>,
    /// The failure without its addresses and values, as a campaign's JSON gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symptom: Option<String>,
    /// The number of a rule of preserved program order on which a forbidden cycle rests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<usize>,
}

/// The properties of a finding against which a [`Waive`] is matched.
pub struct FindingProperties<'a> {
    /// The kind of finding, such as `hang` or `memory-order`.
    pub kind: &'a str,
    /// The finding's description, as its report words it.
    pub summary: &'a str,
    /// The failure without its addresses and values.
    pub symptom: &'a str,
    /// The rules of preserved program order on which the finding's forbidden cycle rests.
    pub rules: &'a [usize],
}

impl Waive {
    /// Whether `finding` agrees with every key that is set, and so is waived.
    pub fn matches(&self, finding: &FindingProperties) -> bool {
        let part = self.summary_contains.as_ref();
        self.kind.as_ref().is_none_or(|kind| kind == finding.kind)
            && part.is_none_or(|part| finding.summary.contains(part))
            && (self.symptom.as_ref()).is_none_or(|symptom| symptom == finding.symptom)
            && self.rule.is_none_or(|rule| finding.rules.contains(&rule))
    }
}

impl Avoid {
    /// Whether any key that selects instructions is set.
    fn describes_instructions(&self) -> bool {
        let whole_program = Avoid {
            encodings: self.encodings.clone(),
            feature: self.feature,
            page_tail: self.page_tail,
            spoils: self.spoils.clone(),
            bits: self.bits,
            ..Avoid::default()
        };
        *self != whole_program
    }

    /// The condition that `after` and its qualifying keys make, if `after` is set.
    fn pair(&self) -> Result<Option<Pair>, ErratumError> {
        if self.after.is_empty() {
            return match self.within.is_some()
                || self.same_sources
                || self.dependent
                || self.overwrites
            {
                true => Err(ErratumError::NeedsAfter),
                false => Ok(None),
            };
        }
        Ok(Some(Pair {
            first_mnemonics: parse_mnemonics("after", &self.after)?,
            same_sources: self.same_sources,
            dependent: self.dependent,
            overwrites: self.overwrites,
            within: self
                .within
                .map_or(PAIR_DISTANCE, |within| within.get().into()),
        }))
    }
}

/// Parses the instruction names that the TOML `key` lists. An error names that key.
fn parse_mnemonics(key: &'static str, names: &[String]) -> Result<Vec<Mnemonic>, ErratumError> {
    let parse = |name: &String| {
        Mnemonic::parse(name).ok_or_else(|| ErratumError::UnknownInstruction {
            key,
            name: name.clone(),
        })
    };
    names.iter().map(parse).collect()
}

impl Erratum {
    /// Checks that the erratum does something, and that its names exist.
    pub fn validate(&self) -> Result<(), ErratumError> {
        if self.avoid.is_none() && self.waive.is_none() {
            return Err(ErratumError::NoAction);
        }
        self.pattern()?;
        let Some(Waive {
            kind,
            summary_contains,
            symptom,
            rule,
        }) = &self.waive
        else {
            return Ok(());
        };
        if let Some(kind) = kind.as_deref().filter(|kind| !FINDING_KINDS.contains(kind)) {
            return Err(ErratumError::UnknownFindingKind(kind.into()));
        }
        if let Some(rule) = rule.filter(|rule| !(1..=PPO_RULES).contains(rule)) {
            return Err(ErratumError::UnknownRule(rule));
        }
        let has_key = kind.is_some() || symptom.is_some() || rule.is_some();
        if !has_key && summary_contains.as_deref().is_none_or(str::is_empty) {
            return Err(ErratumError::EmptyWaive);
        }
        Ok(())
    }

    /// The instructions that `avoid` describes, or `None` if it describes no instruction.
    pub fn pattern(&self) -> Result<Option<AvoidPattern>, ErratumError> {
        let Some(avoid) = &self.avoid else {
            return Ok(None);
        };
        if !avoid.describes_instructions() {
            return match avoid.encodings.is_empty()
                && avoid.feature.is_none()
                && avoid.page_tail.is_none()
            {
                true => Err(ErratumError::EmptyAvoid),
                false => Ok(None),
            };
        }
        let with_csr_alone = avoid.csr.is_some()
            && avoid.instructions.is_empty()
            && (avoid.cause, &avoid.spoils) == (None, &None);
        if avoid.bits.is_some() && !with_csr_alone {
            return Err(ErratumError::BitsNeedCsrAlone);
        }
        if let Some(size) = avoid.size.filter(|size| ![1, 2, 4, 8].contains(size)) {
            return Err(ErratumError::UnknownSize(size));
        }
        let csr = |key: &'static str, name: &Option<String>| {
            let look_up = |name: &String| {
                let address = number::parse(name).filter(|&address| address < 0x1000);
                let by_address = address.map(|address| Csr(address as u16));
                Csr::from_name(name.trim())
                    .or(by_address)
                    .ok_or_else(|| ErratumError::UnknownCsr {
                        key,
                        name: name.clone(),
                    })
            };
            name.as_ref().map(look_up).transpose()
        };
        let cause =
            |code: u8| Cause::from_code(code.into()).ok_or(ErratumError::UnknownCause(code));
        Ok(Some(AvoidPattern {
            mnemonics: parse_mnemonics("instructions", &avoid.instructions)?,
            pair: avoid.pair()?,
            size: avoid.size,
            mode: avoid.mode.map(ModeName::mode),
            misaligned: avoid.misaligned,
            interrupted: avoid.interrupted,
            csr: csr("csr", &avoid.csr)?,
            access: avoid.access,
            cause: avoid.cause.map(cause).transpose()?,
            spoils: csr("spoils", &avoid.spoils)?,
            bits: avoid.bits,
        }))
    }
}
