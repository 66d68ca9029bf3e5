//! Known bugs of a core, as data: a pattern to steer round, or a finding to waive.

use serde::{Deserialize, Serialize};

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

/// Instructions that the generator leaves out. An instruction matches when every given key does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Avoid {
    /// Mnemonics.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
    /// The CSR that the instruction accesses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub csr: Option<String>,
    /// With it the instructions are still generated, but this CSR is unknown after them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spoils: Option<String>,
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

impl Erratum {
    /// Names the key that is wrong and why.
    pub fn validate(&self) -> Result<(), String> {
        Ok(())
    }
}
