//! The arguments that say what to run on, shared by the commands that run something.

use std::{
    io::{self, Write},
    path::{self, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow};

use super::{Failure, soc::build_simulator};
use crate::{
    campaign::CampaignError,
    finding::Setup,
    link::Address,
    profile::Profile,
    soc::{self, BuildOptions, Description},
    target::{Launcher, TargetError, TargetName, litex::Board},
};

/// What stands in for the packaged core in the simulator.
#[derive(clap::Args, Clone, Debug, Default, PartialEq, Eq)]
pub struct CoreArgs {
    /// Verilog, SystemVerilog or a .f list that stands in for the core's own (may be repeated)
    #[arg(long, value_name = "FILE")]
    pub rtl: Vec<PathBuf>,
    /// Plant a known fault in the packaged core, to see a detector fire (a wrong name lists them)
    #[arg(long, value_name = "NAME", conflicts_with = "rtl")]
    pub fault: Option<String>,
}

/// How to reach a board.
#[derive(clap::Args, Clone, Debug)]
pub struct BoardArgs {
    /// The csr.json or csr.csv of the board's bitstream
    #[arg(long, value_name = "FILE")]
    pub csr: Option<PathBuf>,
    /// How long to wait for a board whose link is lost
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_time)]
    patience: Duration,
    /// Reloads or power-cycles a board that stays lost; {target} stands for its address
    #[arg(long, value_name = "COMMAND", requires = "csr")]
    recover: Option<String>,
}

/// A bare number is seconds.
pub fn parse_time(text: &str) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())?,
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string())?,
    };
    if time.is_zero() {
        Err("it must be longer than zero".to_owned())
    } else {
        Ok(time)
    }
}

fn check_fault(name: &str, profile: &Profile) -> Result<(), Failure> {
    let cpu = profile.litex.as_ref().map(|litex| &litex.cpu);
    let mut faults = soc::faults().iter().filter(|fault| Some(&fault.cpu) == cpu);
    let list: String = faults
        .clone()
        .map(|fault| format!("\n  {}: {}", fault.name, fault.description))
        .collect();
    match faults.any(|fault| fault.name == name) {
        true => Ok(()),
        false if list.is_empty() => Err(anyhow!("there is no fault to plant in {}", profile.name)),
        false => Err(anyhow!(
            "{} has no fault `{name}`; it has:{list}",
            profile.name
        )),
    }
    .map_err(Failure::Input)
}

pub fn load_profile(name_or_path: &str) -> Result<Profile, Failure> {
    Profile::load(name_or_path).map_err(Failure::input)
}

impl BoardArgs {
    pub fn board(&self, address: &Address, profile: &Profile) -> Result<Board, Failure> {
        let Some(path) = &self.csr else {
            return Err(Failure::input(anyhow!(
                "a board needs --csr with the csr.json or csr.csv of its bitstream"
            )));
        };
        let description = Description::load(path)?;
        description.check(profile).map_err(|cause| {
            Failure::input(anyhow!("{} does not fit --soc: {cause}", path.display()))
        })?;
        let recovery = shell_words::split(self.recover.as_deref().unwrap_or_default());
        Ok(Board {
            address: address.clone(),
            description,
            patience: self.patience,
            recovery: recovery.context("--recover").map_err(Failure::Input)?,
            notify: |line| drop(writeln!(io::stderr(), "{line}")),
        })
    }
}

/// Builds what `target` needs. Call it before taking over Ctrl-C, which ends a build.
pub fn prepare(
    profile: Profile,
    target: &TargetName,
    core: &CoreArgs,
    board: &BoardArgs,
) -> Result<(Launcher, Setup), Failure> {
    if *target != TargetName::Sim && *core != CoreArgs::default() {
        return Err(Failure::input(anyhow!(
            "--rtl and --fault change the simulator, so they need --target sim"
        )));
    }
    if board.csr.is_some() && !matches!(target, TargetName::Board(_)) {
        return Err(Failure::input(anyhow!(
            "--csr describes a board, so it needs a udp:, tcp: or serial: --target"
        )));
    }
    let launcher = match target {
        TargetName::Sim => {
            let fault = core.fault.clone();
            fault
                .iter()
                .try_for_each(|name| check_fault(name, &profile))?;
            let options = BuildOptions {
                rtl: core.rtl.clone(),
                with_faults: fault.is_some(),
            };
            let soc = build_simulator(&profile, &options)?;
            Launcher::Sim { soc, fault }
        }
        TargetName::Model => Launcher::Model,
        TargetName::Board(address) => Launcher::Board(board.board(address, &profile)?),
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
        rtl_hash: match &launcher {
            Launcher::Sim { soc, .. } => Some(soc.description.rtl_hash.clone()),
            Launcher::Board(board) => Some(board.description.rtl_hash.clone()),
            Launcher::Model | Launcher::Exec(_) => None,
        },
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
