//! A parsed `--target`, and the options that go with it.

use std::{fmt, path::PathBuf, time::Duration};

use super::{
    capabilities::Capabilities,
    error::{BackendError, BoxError},
    interface::BackendLauncher,
};
use crate::{
    finding::TargetSetup,
    profile::Profile,
    soc::{Instruments, Mutation},
};

/// Receives the name of each step of a build as it starts.
pub type BuildProgress<'a> = &'a mut dyn FnMut(&str);

/// What `--target` names, before anything is built. Its `Display` text is a valid `--target`.
pub trait Target: fmt::Display + Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// The faults that can be planted in the core of `profile`, or with `None` in any core.
    fn faults(&self, _profile: Option<&Profile>) -> Vec<PlantedFault> {
        Vec::new()
    }

    /// Builds what the target needs. The options have been checked against its capabilities.
    fn prepare(
        &self,
        profile: &Profile,
        core: &CoreOptions,
        link: &LinkOptions,
        progress: BuildProgress,
    ) -> Result<Box<dyn BackendLauncher>, BackendError>;

    /// Checks each tool that `prepare` needs on this machine. Returns its name, with what was found
    /// (such as its version) or an error.
    fn check_tools(&self) -> Vec<(&'static str, Result<String, BoxError>)> {
        Vec::new()
    }

    /// Prepares the target for the short programs of `doctor`. `None` if that would take a build.
    fn prepare_for_doctor(
        &self,
        profile: &Profile,
        core: &CoreOptions,
        link: &LinkOptions,
    ) -> Result<Option<Box<dyn BackendLauncher>>, BackendError> {
        self.prepare(profile, core, link, &mut |_| {}).map(Some)
    }
}

/// A known bug that `--fault` switches on.
#[derive(Clone, Copy, Debug)]
pub struct PlantedFault {
    pub name: &'static str,
    /// The `litex.cpu` that the fault fits, or `model`.
    pub cpu: &'static str,
    /// The part of the core that the fault is in.
    pub area: &'static str,
    /// Whether the fault needs a certain set, size or value, or a coincidence of events.
    pub rare: bool,
    pub description: &'static str,
}

/// How the core under test differs from the packaged one.
#[derive(Clone, Debug, Default)]
pub struct CoreOptions {
    /// Files whose modules replace the core's own.
    pub rtl: Vec<PathBuf>,
    /// The names of the faults to plant.
    pub faults: Vec<String>,
    /// Which mutants to compile into the simulator. `BackendLauncher::mutants` then lists them.
    pub mutation: Option<Mutation>,
    /// The simulator's optional assertions, waveform and coverage.
    pub instruments: Instruments,
    /// Builds with LiteX's own simulation flow, which `bench` compares against.
    pub baseline: bool,
    /// Waits for the tuned simulator and never runs on the quick one, as a measurement must.
    pub tuned_only: bool,
}

impl CoreOptions {
    /// The RTL and the faults that a stored finding or campaign ran with.
    pub fn from_setup(setup: &TargetSetup) -> Self {
        let faults = setup.fault.iter().flat_map(|names| names.split(','));
        Self {
            rtl: setup.rtl.clone(),
            faults: faults.map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Whether the core has replaced RTL or a planted fault.
    pub fn is_modified(&self) -> bool {
        !self.rtl.is_empty() || !self.faults.is_empty()
    }
}

/// How to reach a board.
#[derive(Clone, Debug)]
pub struct LinkOptions {
    /// The csr.json or csr.csv of the board's bitstream.
    pub csr: Option<PathBuf>,
    /// How long to wait for a board whose link is lost.
    pub reconnect_timeout: Duration,
    /// A command that reloads or power-cycles a board that stays lost.
    pub recovery_command: Option<String>,
    /// Tells the user that a board is lost or back.
    pub notify: fn(&str),
}

impl Default for LinkOptions {
    fn default() -> Self {
        Self {
            csr: None,
            reconnect_timeout: Duration::ZERO,
            recovery_command: None,
            notify: |_| {},
        }
    }
}
