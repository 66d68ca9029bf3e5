//! The arguments that say what to run on, shared by the commands that run something.

use std::path::{self, PathBuf};

use anyhow::anyhow;

use super::{Failure, soc::build_simulator};
use crate::{
    campaign::CampaignError,
    finding::Setup,
    profile::Profile,
    soc::{self, BuildOptions},
    target::{Launcher, TargetError, TargetName},
};

/// What stands in for the packaged core in the simulator.
#[derive(clap::Args, Clone, Debug, Default, PartialEq, Eq)]
pub struct CoreArgs {
    /// Verilog, SystemVerilog or a .f list that stands in for the core's own (may be repeated)
    #[arg(long, value_name = "FILE")]
    pub rtl: Vec<PathBuf>,
    /// Plant a known fault in the packaged core, to see a detector fire (a wrong name lists them)
    #[arg(long, value_name = "NAME", conflicts_with = "rtl", value_parser = parse_fault)]
    pub fault: Option<String>,
}

fn parse_fault(name: &str) -> Result<String, String> {
    let faults = soc::faults();
    if faults.iter().any(|fault| fault.name == name) {
        return Ok(name.to_owned());
    }
    let list = faults
        .iter()
        .map(|fault| format!("\n  {}: {}", fault.name, fault.description));
    Err(format!("the faults are:{}", list.collect::<String>()))
}

pub fn load_profile(name_or_path: &str) -> Result<Profile, Failure> {
    Profile::load(name_or_path).map_err(Failure::input)
}

/// Builds what `target` needs. Call it before taking over Ctrl-C, which ends a build.
pub fn prepare(
    profile: Profile,
    target: &TargetName,
    core: &CoreArgs,
) -> Result<(Launcher, Setup), Failure> {
    if *target != TargetName::Sim && *core != CoreArgs::default() {
        return Err(Failure::input(anyhow!(
            "--rtl and --fault change the simulator, so they need --target sim"
        )));
    }
    let mut rtl_hash = None;
    let launcher = match target {
        TargetName::Sim => {
            let fault = core.fault.as_deref().map(parse_fault).transpose();
            let fault = fault.map_err(|known| Failure::input(anyhow!("unknown fault; {known}")))?;
            let options = BuildOptions {
                rtl: core.rtl.clone(),
                with_faults: fault.is_some(),
            };
            let soc = build_simulator(&profile, &options)?;
            rtl_hash = Some(soc.rtl_hash.clone());
            Launcher::Sim { soc, fault }
        }
        TargetName::Model => Launcher::Model,
        TargetName::Exec(command) => Launcher::Exec(command.clone()),
    };
    let setup = Setup {
        target: target.to_string(),
        fault: core.fault.clone(),
        rtl: core
            .rtl
            .iter()
            .map(path::absolute)
            .collect::<Result<_, _>>()
            .map_err(Failure::input)?,
        rtl_hash,
        soc: profile,
    };
    Ok((launcher, setup))
}

impl From<TargetError> for Failure {
    fn from(error: TargetError) -> Self {
        if error.is_bad_input() {
            Self::input(error)
        } else {
            Self::environment(error)
        }
    }
}

impl From<CampaignError> for Failure {
    fn from(error: CampaignError) -> Self {
        match error {
            CampaignError::Target(error) => error.into(),
            _ => Self::environment(error),
        }
    }
}
