//! The arguments that say what to run on, shared by the commands that run something.

use std::{
    io::{self, Write},
    path::{self, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow};

use super::{Failure, soc::build_simulator};
use crate::{
    backend::{Launcher, TargetError, TargetName, known_faults, litex::Board, model::Flaws},
    campaign::CampaignError,
    finding::Setup,
    link::Address,
    profile::Profile,
    soc::{BuildOptions, Description, Instruments},
};

/// What stands in for the packaged core in the simulator.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct CoreArgs {
    /// Verilog, SystemVerilog or a .f list that stands in for the core's own (may be repeated)
    #[arg(long, value_name = "FILE")]
    pub rtl: Vec<PathBuf>,
    /// Plant a known fault in the packaged core or the model (may be repeated; a wrong name lists them)
    #[arg(
        long,
        value_name = "NAME",
        conflicts_with = "rtl",
        value_delimiter = ','
    )]
    pub fault: Vec<String>,
    #[arg(skip)]
    pub instruments: Instruments,
}

impl CoreArgs {
    /// The core that something stored ran on.
    pub fn of(setup: &Setup) -> Self {
        let faults = setup.fault.iter().flat_map(|names| names.split(','));
        Self {
            rtl: setup.rtl.clone(),
            fault: faults.map(Into::into).collect(),
            instruments: Instruments::default(),
        }
    }

    pub fn is_changed(&self) -> bool {
        !self.rtl.is_empty() || !self.fault.is_empty()
    }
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

fn check_faults(names: &[String], target: &TargetName, profile: &Profile) -> Result<(), Failure> {
    let known = known_faults(target, profile);
    let Some(name) = names
        .iter()
        .find(|&name| known.iter().all(|f| f.name != name))
    else {
        return Ok(());
    };
    let host = if *target == TargetName::Model {
        "the model"
    } else {
        &profile.name
    };
    let list = known
        .iter()
        .map(|f| format!("\n  {}: {}", f.name, f.description));
    Err(Failure::Input(match target {
        TargetName::Board(_) | TargetName::Exec(_) => {
            anyhow!("--fault needs --target sim or model")
        }
        _ if known.is_empty() => anyhow!("there is no fault to plant in {host}"),
        _ => anyhow!(
            "{host} has no fault `{name}`; it has:{}",
            list.collect::<String>()
        ),
    }))
}

pub fn load_profile(name_or_path: &str) -> Result<Profile, Failure> {
    Profile::load(name_or_path).map_err(Failure::input)
}

impl BoardArgs {
    pub fn none() -> Self {
        Self {
            csr: None,
            patience: Duration::ZERO,
            recover: None,
        }
    }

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
    if *target != TargetName::Sim && (!core.rtl.is_empty() || core.instruments.any()) {
        return Err(Failure::input(anyhow!(
            "--rtl, --assertions, --rtl-coverage and --trace change the simulator, so they need --target sim"
        )));
    }
    check_faults(&core.fault, target, &profile)?;
    if board.csr.is_some() && !matches!(target, TargetName::Board(_)) {
        return Err(Failure::input(anyhow!(
            "--csr describes a board, so it needs a udp:, tcp: or serial: --target"
        )));
    }
    let launcher = match target {
        TargetName::Sim => {
            let faults = core.fault.clone();
            let options = BuildOptions {
                rtl: core.rtl.clone(),
                with_faults: !faults.is_empty(),
                instruments: core.instruments,
                baseline: false,
            };
            let soc = build_simulator(&profile, &options)?;
            Launcher::Sim { soc, faults }
        }
        TargetName::Model => Launcher::Model(Flaws::named(&core.fault)),
        TargetName::Board(address) => Launcher::Board(board.board(address, &profile)?),
        TargetName::Exec(command) => Launcher::Exec(command.clone()),
    };
    let setup = Setup {
        target: target.to_string(),
        fault: (!core.fault.is_empty()).then(|| core.fault.join(",")),
        assertions: core.instruments.assertions,
        rtl: core
            .rtl
            .iter()
            .map(path::absolute)
            .collect::<Result<_, _>>()
            .map_err(Failure::input)?,
        rtl_hash: match &launcher {
            Launcher::Sim { soc, .. } => Some(soc.description.rtl_hash.clone()),
            Launcher::Board(board) => Some(board.description.rtl_hash.clone()),
            Launcher::Model(_) | Launcher::Exec(_) => None,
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
            CampaignError::Foreign(_) => Self::input(error),
            _ => Self::environment(error),
        }
    }
}
