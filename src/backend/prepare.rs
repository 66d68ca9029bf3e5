//! Checks a command's options against its target, and builds the target.

use std::path;

use super::{
    capabilities::Capabilities,
    error::BackendError,
    interface::BackendLauncher,
    registry::TargetName,
    target::{BuildProgress, CoreOptions, LinkOptions, PlantedFault},
};
use crate::{finding::TargetSetup, profile::Profile};

/// An option that the target does not take.
#[derive(Debug, thiserror::Error)]
enum OptionError {
    /// An option that changes the Verilator simulator was given for another target.
    #[error(
        "--rtl, --assertions, --rtl-coverage and --trace change the simulator, so they need --target sim"
    )]
    NeedsRtl,
    /// `--fault` was given for a target that cannot plant faults.
    #[error("--fault needs --target sim or model")]
    PlantsNoFaults,
    #[error("there is no fault to plant in {core}")]
    NoFaults { core: String },
    #[error("{core} has no fault `{name}`; it has:{}", list_faults(known))]
    UnknownFault {
        core: String,
        name: String,
        known: Vec<PlantedFault>,
    },
    /// `--csr` was given for a target that is not a board.
    #[error("--csr describes a board, so it needs a udp:, tcp: or serial: --target")]
    NeedsBoard,
}

/// The name and description of each fault, a line each, for an error message.
fn list_faults(faults: &[PlantedFault]) -> String {
    let line = |fault: &PlantedFault| format!("\n  {}: {}", fault.name, fault.description);
    faults.iter().map(line).collect()
}

/// A target that is ready to start.
pub struct PreparedTarget {
    /// Starts one instance of the target, such as a simulator, for each worker.
    pub launcher: Box<dyn BackendLauncher>,
    /// What the target can do, such as rerunning a program on chip.
    pub capabilities: Capabilities,
    /// The description of the target that is stored with each finding.
    pub setup: TargetSetup,
}

impl PreparedTarget {
    /// Checks the options against the target, and builds the target, which may take minutes.
    pub fn new(
        target: &TargetName,
        profile: &Profile,
        core: &CoreOptions,
        link: &LinkOptions,
        progress: BuildProgress,
    ) -> Result<Self, BackendError> {
        check_options(target, profile, core, link).map_err(BackendError::input)?;
        tracing::info!("preparing {} on {target}", profile.name);
        let launcher = target.prepare(profile, core, link, progress)?;
        Ok(Self {
            setup: TargetSetup {
                rtl_hash: launcher.rtl_hash().map(str::to_owned),
                ..Self::setup_before_build(target, profile, core)?
            },
            capabilities: target.capabilities(),
            launcher,
        })
    }

    /// The target's description without the hash of its RTL, which only a build can give.
    pub fn setup_before_build(
        target: &TargetName,
        profile: &Profile,
        core: &CoreOptions,
    ) -> Result<TargetSetup, BackendError> {
        let rtl: Result<_, _> = core.rtl.iter().map(path::absolute).collect();
        Ok(TargetSetup {
            target: target.to_string(),
            fault: (!core.faults.is_empty()).then(|| core.faults.join(",")),
            assertions: core.instruments.assertions,
            rtl: rtl.map_err(BackendError::input)?,
            rtl_hash: None,
            soc: profile.clone(),
        })
    }
}

fn check_options(
    target: &TargetName,
    profile: &Profile,
    core: &CoreOptions,
    link: &LinkOptions,
) -> Result<(), OptionError> {
    let capabilities = target.capabilities();
    if !capabilities.builds_rtl && (!core.rtl.is_empty() || core.instruments.any()) {
        return Err(OptionError::NeedsRtl);
    }
    let known = target.faults(Some(profile));
    let is_unknown = |name: &&String| known.iter().all(|fault| fault.name != *name);
    if let Some(name) = core.faults.iter().find(is_unknown).cloned() {
        let core = match capabilities.real_core {
            true => profile.name.clone(),
            false => format!("the {target}"),
        };
        return Err(if !capabilities.plants_faults {
            OptionError::PlantsNoFaults
        } else if known.is_empty() {
            OptionError::NoFaults { core }
        } else {
            OptionError::UnknownFault { core, name, known }
        });
    }
    if link.csr.is_some() && !capabilities.needs_csr {
        return Err(OptionError::NeedsBoard);
    }
    Ok(())
}
