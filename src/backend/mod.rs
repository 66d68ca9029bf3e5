//! Where an image runs.

pub mod exec;
mod faults;
pub mod litex;
pub mod model;
mod spent;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    link::Address,
    profile::Profile,
    program::{Image, Observation},
    soc::{BuiltSoc, registers::SEED_STEP},
};
use exec::{Exec, ExecError};
pub use faults::{KnownFault, all_faults, known_faults};
use litex::{Board, LitexError, LitexTarget};
use model::{Flaws, Model};
pub use spent::{Phase, Spent};

/// When a target takes snapshots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Snapshots {
    /// At the end of each program
    #[default]
    End,
    /// At each block too: slow, and it disturbs races
    Block,
}

/// The timing seed of the run that comes `runs` after the one with `seed`, as the gateware counts.
pub fn later_seed(seed: u32, runs: u32) -> u32 {
    seed.wrapping_add(runs.wrapping_mul(SEED_STEP))
}

/// A target as the user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetName {
    Sim,
    Model,
    Board(Address),
    Exec(String),
}

impl FromStr for TargetName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            None if text.eq_ignore_ascii_case("sim") => Ok(Self::Sim),
            None if text.eq_ignore_ascii_case("model") => Ok(Self::Model),
            Some(("exec", command)) => Ok(Self::Exec(command.to_owned())),
            _ => text.parse().map(Self::Board),
        }
    }
}

impl fmt::Display for TargetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sim => f.write_str("sim"),
            Self::Model => f.write_str("model"),
            Self::Board(address) => address.fmt(f),
            Self::Exec(command) => write!(f, "exec:{command}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error(transparent)]
    Litex(#[from] LitexError),
    #[error(transparent)]
    Exec(#[from] ExecError),
}

impl TargetError {
    /// Whether the user's input is at fault, and no tool.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Exec(error) if error.is_bad_input())
    }

    /// Whether one board is out of reach, which says nothing of others.
    pub fn is_lost_board(&self) -> bool {
        matches!(self, Self::Litex(LitexError::Board { .. }))
    }
}

/// A target with all that it needs built, from which any number can be started.
pub enum Launcher {
    Sim { soc: BuiltSoc, faults: Vec<String> },
    Model(Flaws),
    Board(Board),
    Exec(String),
}

impl Launcher {
    pub async fn start(&self, profile: &Profile) -> Result<Target, TargetError> {
        Ok(match self {
            Self::Sim { soc, faults } => Target::Litex(Box::new(
                LitexTarget::start_sim(soc, profile, faults).await?,
            )),
            Self::Board(board) => {
                Target::Litex(Box::new(LitexTarget::attach(board, profile).await?))
            }
            Self::Model(flaws) => Target::Model(Box::new(Model::new(profile).with(*flaws))),
            Self::Exec(command) => Target::Exec(Box::new(Exec::new(command, profile)?)),
        })
    }
}

pub enum Target {
    Litex(Box<LitexTarget>),
    Model(Box<Model>),
    Exec(Box<Exec>),
}

impl Target {
    pub async fn run(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, TargetError> {
        Ok(match self {
            Self::Litex(soc) => soc.run(image, timing_seed, snapshots).await?,
            Self::Model(model) => model.run(image, timing_seed, snapshots),
            Self::Exec(exec) => exec.run(image, timing_seed, snapshots).await?,
        })
    }

    /// Whether it can halt a hart at each block.
    pub fn takes_block_snapshots(&self) -> bool {
        match self {
            Self::Litex(soc) => soc.takes_block_snapshots(),
            Self::Model(_) => true,
            Self::Exec(_) => false,
        }
    }

    pub fn is_board(&self) -> bool {
        matches!(self, Self::Litex(soc) if soc.is_board())
    }
}
