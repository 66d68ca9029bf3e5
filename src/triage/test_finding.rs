//! A made-up finding, for tests of what is decided from findings.

use crate::{
    backend::{Snapshots, model::Model},
    finding::{Diagnosis, Finding, Kind},
    profile::Profile,
    program::Program,
};

/// A run of `program` on the fault-free model, labelled as a finding of `kind`.
pub fn made_up_finding(profile: &Profile, program: Program, kind: Kind) -> Finding {
    Finding {
        observation: Model::new(profile).run(&program.image, 1, Snapshots::End),
        program,
        timing_seed: 1,
        earlier_runs: 0,
        diagnosis: Diagnosis::new(kind, "any", String::new(), String::new()),
        board_check: None,
        reduction: None,
    }
}
