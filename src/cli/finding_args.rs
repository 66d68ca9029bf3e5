//! The command-line arguments that select stored findings, and the target to run them on.

use std::path::PathBuf;

use super::{
    failure::Failure,
    target_args::{BoardArgs, CoreArgs},
};
use crate::{
    backend::{PreparedTarget, TargetName},
    finding::StoredFinding,
    report::{note, with_build_progress},
    runner::RunError,
    stop::Stop,
    triage::TargetChoice,
};

#[derive(clap::Args)]
pub struct FindingArgs {
    /// A finding's folder, or a folder of findings
    pub path: PathBuf,
    /// Where they run, as for `fuzz` [default: model if found there, or else sim]
    #[arg(long)]
    target: Option<TargetName>,
    #[command(flatten)]
    core: CoreArgs,
    #[command(flatten)]
    board: BoardArgs,
    /// Run on the packaged core as it is, or on the model with no fault
    #[arg(long, conflicts_with_all = ["rtl", "fault"])]
    stock: bool,
    /// Use the checked simulator, also for a finding that was made without it
    #[arg(long)]
    assertions: bool,
}

impl FindingArgs {
    /// Builds the target on which a finding is to run.
    pub fn prepare(
        &self,
        stored: &StoredFinding,
        trace: bool,
        stop: &Stop,
    ) -> Result<PreparedTarget, Failure> {
        let choice = TargetChoice {
            target: self.target.clone(),
            core: self.core.options(),
            link: self.board.options(),
            stock_core: self.stock,
            assertions: self.assertions,
            trace,
        };
        let setup = stored.record.setup.clone();
        let built = with_build_progress(|progress| {
            stop.run_blocking(progress, move |progress| choice.prepare(&setup, progress))
        });
        let (target, rtl_has_changed) = built.ok_or(RunError::Stopped)??;
        if rtl_has_changed {
            note!("note: the RTL has changed since this was found");
        }
        Ok(target)
    }
}
