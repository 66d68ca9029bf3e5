//! The arguments that name stored findings, and say what to run them on.

use std::path::PathBuf;

use anyhow::anyhow;

use super::{
    Failure,
    target_args::{BoardArgs, CoreArgs, prepare},
};
use crate::{
    backend::{Launcher, TargetName},
    finding::{Setup, Stored, find_folders},
    soc::Instruments,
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
    pub fn folders(&self) -> Result<Vec<PathBuf>, Failure> {
        find_folders(&self.path).map_err(Failure::input)
    }

    /// Builds what a finding is to run on: the core that it was found on, unless another is named.
    pub fn prepare(&self, stored: &Stored, trace: bool) -> Result<(Launcher, Setup), Failure> {
        let found_on = &stored.record.setup;
        let target = self.target_for(found_on)?;
        let is_sim = target == TargetName::Sim;
        let on_model = [&target.to_string(), &found_on.target].map(|name| name == "model");
        let is_alike = on_model == [true; 2] || is_sim && !on_model[1];
        let as_found = is_alike && !self.stock && !self.core.is_changed();
        let mut core = if as_found {
            CoreArgs::of(found_on)
        } else {
            self.core.clone()
        };
        core.instruments = Instruments {
            assertions: self.assertions || is_sim && found_on.assertions,
            trace,
            coverage: false,
        };
        let (launcher, setup) = prepare(found_on.soc.clone(), &target, &core, &self.board)?;
        if as_found && found_on.rtl_hash.is_some() && setup.rtl_hash != found_on.rtl_hash {
            eprintln!("note: the RTL has changed since this was found");
        }
        Ok((launcher, setup))
    }

    /// A finding may be someone else's, so neither its command nor its board's address is used unasked.
    fn target_for(&self, found_on: &Setup) -> Result<TargetName, Failure> {
        match (&self.target, found_on.target.parse()) {
            (Some(target), _) => Ok(target.clone()),
            (None, Ok(TargetName::Model)) if self.core.rtl.is_empty() => Ok(TargetName::Model),
            (None, Ok(TargetName::Exec(_))) => Err(Failure::input(anyhow!(
                "this was found on `{}`; pass --target to say what to run it on",
                found_on.target
            ))),
            (None, _) => Ok(TargetName::Sim),
        }
    }
}
