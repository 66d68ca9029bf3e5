//! Mechanical mutants of the core's Verilog, which `hartfuzz_soc/mutants/` makes.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

use super::error::SocError;

/// Which mutants a simulator is to have.
#[derive(Clone, Debug, Serialize)]
pub struct Mutation {
    /// How many mutants to draw.
    pub count: u32,
    /// The seed from which the mutants are drawn.
    pub seed: u64,
    /// The modules to mutate, as names with shell wildcards. If empty: the modules of `--rtl`, or
    /// else all modules.
    pub modules: Vec<String>,
}

/// One small change to the Verilog, which applies to every instance of its module.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Mutant {
    /// The mutant's number, from 1. The simulator's `+mutant=N` switches the change on.
    pub number: u32,
    pub file: String,
    pub line: u32,
    pub module: String,
    /// The original text of the changed lines, joined into one line.
    pub before: String,
    /// The same text after the change.
    pub after: String,
}

/// The mutants of the build in `folder`, by file and line.
pub(super) fn read_list(folder: &Path) -> Result<Vec<Mutant>, SocError> {
    let path = folder.join("mutants.json");
    let list = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    list.map_err(SocError::cache(&path))
}
