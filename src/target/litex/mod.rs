//! A LiteX SoC with hartfuzz's gateware.
//!
//! In the simulator a run is a pure function of the image, the timing seed and the fault: each one
//! starts from a new model, the clock moves only during the host's accesses, and what the host does
//! next depends only on what it has read.

mod driver;
mod firmware;
mod run_control;
mod simulator;
#[cfg(test)]
mod tests;

use std::{io, path::PathBuf, process::ExitStatus};

use super::Snapshots;
use crate::{
    link::{EtherboneUdp, LinkError},
    profile::Profile,
    program::{Image, Observation},
    soc::{self, BuiltSoc},
};
use driver::Driver;
pub use firmware::roll_call;
use simulator::Simulator;

#[derive(Debug, thiserror::Error)]
pub enum LitexError {
    #[error("cannot start the simulator {path}: {cause}. Delete it to have it built again")]
    Start { path: PathBuf, cause: io::Error },
    #[error(
        "the simulator died ({status}){output}\nIf nothing killed it, look for the cause in the \
         RTL, or delete {path} to have it built again"
    )]
    Died {
        path: PathBuf,
        status: ExitStatus,
        /// Its last lines, each after a line break.
        output: String,
    },
    #[error("the link to the SoC failed: {0}")]
    Link(#[from] LinkError),
    #[error("this simulator has no fault `{name}`; `--fault` takes {known}")]
    UnknownFault { name: String, known: String },
    #[error("the program does not fit this SoC: {0}")]
    Unfit(String),
}

/// Dropping it ends its simulator.
pub struct LitexTarget {
    driver: Driver<EtherboneUdp>,
    simulator: Simulator,
}

impl LitexTarget {
    /// `fault` needs a SoC that was built with the faults.
    pub async fn start_sim(
        soc: &BuiltSoc,
        profile: &Profile,
        fault: Option<&str>,
    ) -> Result<Self, LitexError> {
        let known: Vec<&str> = soc::faults().iter().map(|fault| fault.name).collect();
        if let Some(name) = fault.filter(|name| !soc.with_faults || !known.contains(name)) {
            let (name, known) = (name.to_owned(), known.join(", "));
            return Err(LitexError::UnknownFault { name, known });
        }
        let argument = fault.map(|name| format!("+fault:{name};"));
        Self::start_sim_with(soc, profile, argument.as_slice()).await
    }

    async fn start_sim_with(
        soc: &BuiltSoc,
        profile: &Profile,
        arguments: &[String],
    ) -> Result<Self, LitexError> {
        let (simulator, link) = Simulator::start(&soc.simulator, arguments).await?;
        let driver = Driver::new(link, soc.description.clone(), profile);
        Ok(Self { driver, simulator })
    }

    /// A CPU that hangs or wedges is an observation, not an error.
    pub async fn run(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, LitexError> {
        let run = self.driver.run(image, timing_seed, snapshots);
        self.simulator.watch(run).await
    }
}
