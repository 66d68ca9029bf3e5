//! Known bugs of a core, as data: a pattern to steer round, or a finding to waive.

use serde::{Deserialize, Serialize};

use super::{Feature, number};
use crate::isa::{Cause, Csr, Inst, Op};

/// The kinds of finding, as reports name them.
const FINDING_KINDS: [&str; 6] = [
    "state",
    "memory-order",
    "interrupt",
    "trap",
    "hang",
    "assertion",
];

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

/// Instructions that the generator does not draw. An instruction matches when every given key does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Avoid {
    /// Mnemonics.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
    /// The CSR that the instruction accesses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub csr: Option<String>,
    /// The exception that the instruction would raise, as a value of `mcause`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<u8>,
    /// Encodings that are no instruction, and so must trap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub encodings: Vec<u32>,
    /// A whole feature, as `[weights]` names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feature: Option<Feature>,
    /// No code lies in so many bytes at the end of a page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page_tail: Option<u8>,
    /// With it the instructions are still drawn, but this CSR is unknown after them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spoils: Option<String>,
    /// With it `csr` is still accessed, but these bits of it are never compared.
    #[serde(
        default,
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub bits: Option<u64>,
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
pub struct Pattern {
    ops: Vec<Op>,
    csr: Option<Csr>,
    cause: Option<Cause>,
    pub spoils: Option<Csr>,
    bits: Option<u64>,
}

impl Pattern {
    /// Whether the instructions that match are left out.
    pub fn steers(&self) -> bool {
        self.spoils.is_none() && self.bits.is_none()
    }

    pub fn wrong_bits(&self, csr: Csr) -> u64 {
        self.bits.filter(|_| self.csr == Some(csr)).unwrap_or(0)
    }

    /// `raises` is the exception that `inst` raises where it stands.
    pub fn matches(&self, inst: Inst, raises: Option<Cause>) -> bool {
        (self.ops.is_empty() || self.ops.contains(&inst.op))
            && self.csr.is_none_or(|csr| inst.accessed_csr() == Some(csr))
            && self.cause.is_none_or(|cause| raises == Some(cause))
    }
}

impl Erratum {
    /// Names the key that is wrong and why.
    pub fn validate(&self) -> Result<(), String> {
        if self.avoid.is_none() && self.waive.is_none() {
            return Err("needs `avoid` or `waive`".to_owned());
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
            return Err(format!(
                "waive.kind: `{kind}` is not one of {}",
                FINDING_KINDS.join(", ")
            ));
        }
        if kind.is_none() && summary_contains.as_deref().is_none_or(str::is_empty) {
            return Err(
                "waive: needs `kind` or `summary_contains`, or it would waive all".to_owned(),
            );
        }
        Ok(())
    }

    pub fn pattern(&self) -> Result<Option<Pattern>, String> {
        let Some(avoid) = &self.avoid else {
            return Ok(None);
        };
        if avoid.instructions.is_empty() && avoid.csr.is_none() && avoid.cause.is_none() {
            return match avoid.encodings.is_empty() && avoid.feature.is_none() && avoid.page_tail.is_none() {
                true => Err(
                    "avoid: needs `instructions`, `csr`, `cause`, `encodings`, `feature` or `page_tail`"
                        .to_owned(),
                ),
                false => Ok(None),
            };
        }
        let with_csr_alone = avoid.csr.is_some()
            && avoid.instructions.is_empty()
            && (avoid.cause, &avoid.spoils) == (None, &None);
        if avoid.bits.is_some() && !with_csr_alone {
            return Err("avoid.bits: goes with `csr` and no other key".to_owned());
        }
        let op = |name: &String| {
            Op::from_mnemonic(&name.trim().to_ascii_lowercase()).ok_or_else(|| {
                format!("avoid.instructions: `{name}` is no uncompressed instruction")
            })
        };
        let csr = |key: &str, name: &Option<String>| {
            let look_up = |name: &String| {
                Csr::from_name(name.trim())
                    .ok_or_else(|| format!("avoid.{key}: `{name}` is no known CSR"))
            };
            name.as_ref().map(look_up).transpose()
        };
        let cause = |code: u8| {
            Cause::from_code(code.into())
                .ok_or_else(|| format!("avoid.cause: {code} is no exception"))
        };
        Ok(Some(Pattern {
            ops: avoid
                .instructions
                .iter()
                .map(op)
                .collect::<Result<_, _>>()?,
            csr: csr("csr", &avoid.csr)?,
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
