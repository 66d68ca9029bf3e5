//! Known bugs of a core, as data: code to avoid generating, or a finding to waive.

use serde::{Deserialize, Serialize};

use super::{number, weights::Feature};
use crate::isa::{Cause, Class, Csr, Inst, Op, Reg};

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
    #[error("needs `avoid` or `waive`")]
    NoAction,
    #[error("waive.kind: `{0}` is not one of {kinds}", kinds = FINDING_KINDS.join(", "))]
    UnknownFindingKind(String),
    #[error("waive: needs `kind` or `summary_contains`, or it would waive all")]
    EmptyWaive,
    #[error("avoid: needs `instructions`, `csr`, `cause`, `encodings`, `feature` or `page_tail`")]
    EmptyAvoid,
    #[error("avoid.bits: goes with `csr` and no other key")]
    BitsNeedCsrAlone,
    #[error("avoid.instructions: `{0}` is no uncompressed instruction")]
    UnknownInstruction(String),
    #[error("avoid.{key}: `{name}` is no known CSR")]
    UnknownCsr { key: &'static str, name: String },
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub avoid: Option<Avoid>,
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

/// What an instruction does to a CSR or to memory. An AMO does both, and so does most of Zicsr.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Read,
    Write,
}

impl Direction {
    fn is_of(self, inst: Inst) -> bool {
        match (self, inst.op.class()) {
            (Direction::Read, Class::Csr) => {
                inst.rd != Reg::ZERO || !matches!(inst.op, Op::Csrrw | Op::Csrrwi)
            }
            (Direction::Write, Class::Csr) => inst.writes_csr(),
            (Direction::Read, class) => matches!(class, Class::Load | Class::Lr | Class::Amo),
            (Direction::Write, class) => matches!(class, Class::Store | Class::Sc | Class::Amo),
        }
    }
}

/// Findings that are counted but not reported. A finding matches when every given key does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waive {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary_contains: Option<String>,
}

/// An [`Avoid`] with its names looked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AvoidPattern {
    ops: Vec<Op>,
    csr: Option<Csr>,
    access: Option<Direction>,
    cause: Option<Cause>,
    pub spoils: Option<Csr>,
    bits: Option<u64>,
}

impl AvoidPattern {
    /// Whether matching instructions are left out of programs altogether.
    pub fn excludes_instructions(&self) -> bool {
        self.spoils.is_none() && self.bits.is_none()
    }

    /// Whether the set-up and the firmware leave `inst` out, where they can do without it. They
    /// skip a CSR only for an erratum that names it.
    pub fn bars_from_firmware(&self, inst: Inst) -> bool {
        let is_named = self.csr.is_some() || inst.accessed_csr().is_none();
        is_named && self.excludes_instructions() && self.matches(inst, None)
    }

    /// The bits of `csr` that the core gets wrong, and that are never compared.
    pub fn wrong_bits(&self, csr: Csr) -> u64 {
        self.bits.filter(|_| self.csr == Some(csr)).unwrap_or(0)
    }

    /// Whether `inst` matches. `raises` is the exception that it would raise, if any.
    pub fn matches(&self, inst: Inst, raises: Option<Cause>) -> bool {
        (self.ops.is_empty() || self.ops.contains(&inst.op))
            && self.csr.is_none_or(|csr| inst.accessed_csr() == Some(csr))
            && self.access.is_none_or(|access| access.is_of(inst))
            && self.cause.is_none_or(|cause| raises == Some(cause))
    }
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
        }) = &self.waive
        else {
            return Ok(());
        };
        if let Some(kind) = kind.as_deref().filter(|kind| !FINDING_KINDS.contains(kind)) {
            return Err(ErratumError::UnknownFindingKind(kind.into()));
        }
        if kind.is_none() && summary_contains.as_deref().is_none_or(str::is_empty) {
            return Err(ErratumError::EmptyWaive);
        }
        Ok(())
    }

    /// The instructions that `avoid` describes, or `None` if it describes no instruction.
    pub fn pattern(&self) -> Result<Option<AvoidPattern>, ErratumError> {
        let Some(avoid) = &self.avoid else {
            return Ok(None);
        };
        if avoid.instructions.is_empty() && avoid.csr.is_none() && avoid.cause.is_none() {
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
        let op = |name: &String| {
            Op::from_mnemonic(&name.trim().to_ascii_lowercase())
                .ok_or_else(|| ErratumError::UnknownInstruction(name.clone()))
        };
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
            ops: avoid
                .instructions
                .iter()
                .map(op)
                .collect::<Result<_, _>>()?,
            csr: csr("csr", &avoid.csr)?,
            access: avoid.access,
            cause: avoid.cause.map(cause).transpose()?,
            spoils: csr("spoils", &avoid.spoils)?,
            bits: avoid.bits,
        }))
    }

    pub fn waives(&self, kind: &str, summary: &str) -> bool {
        self.waive.as_ref().is_some_and(|waive| {
            waive.kind.as_ref().is_none_or(|waived| waived == kind)
                && waive
                    .summary_contains
                    .as_ref()
                    .is_none_or(|part| summary.contains(part))
        })
    }
}
