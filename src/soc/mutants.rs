//! Mechanical mutants of the core's Verilog, which `hartfuzz_soc/mutants/` makes.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

use super::error::SocError;

/// Which mutants a simulator is to have.
#[derive(Clone, Debug, Serialize)]
pub struct Mutation {
    pub count: u32,
    pub seed: u64,
    /// Names of modules, with a shell's wildcards. With none: those of `--rtl`, or else all.
    pub modules: Vec<String>,
}

/// One small change to the source, which holds in every instance of its module.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Mutant {
    /// Counts from 1. The simulator's `+mutant=N` switches the change on.
    pub number: u32,
    pub file: String,
    pub line: u32,
    pub module: String,
    /// The text of the lines that change, joined into one.
    pub before: String,
    pub after: String,
}

/// The mutants of the build in `folder`, by file and line.
pub(super) fn read_list(folder: &Path) -> Result<Vec<Mutant>, SocError> {
    let path = folder.join("mutants.json");
    let list = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    list.map_err(SocError::cache(&path))
}
