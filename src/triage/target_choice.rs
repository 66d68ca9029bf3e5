//! Chooses the target and the core on which a stored finding runs again.

use crate::{
    backend::{BackendError, BuildProgress, CoreOptions, LinkOptions, PreparedTarget, TargetName},
    finding::TargetSetup,
    profile::Litex,
    soc::Instruments,
};

#[derive(Debug, thiserror::Error)]
pub enum TargetChoiceError {
    #[error("this was found on `{found_on}`; pass --target to say what to run it on")]
    NeedsTarget { found_on: String },
    /// The finding's SoC is built by a Python script, which is not run unless the user passes
    /// `--target`.
    #[error(
        "its SoC is built by a Python script that the finding names. If you trust that, pass --target"
    )]
    RunsScript,
    #[error(transparent)]
    Backend(#[from] BackendError),
}

impl TargetChoiceError {
    /// Whether the user's options or the stored finding are at fault, rather than the core or the
    /// host.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::NeedsTarget { .. } | Self::RunsScript => true,
            Self::Backend(error) => error.is_bad_input(),
        }
    }
}

/// What the user has said about where findings run. The rest comes from each finding.
pub struct TargetChoice {
    /// The target that `--target` names. With `None`, each finding's own is used if that is safe.
    pub target: Option<TargetName>,
    /// The changes to the core under test, such as the user's RTL and planted faults.
    pub core: CoreOptions,
    /// How to reach and describe a board.
    pub link: LinkOptions,
    /// Leaves out the RTL and the faults that the finding was made with.
    pub stock_core: bool,
    /// Whether to check the RTL's assertions, even if the finding was made without them.
    pub assertions: bool,
    /// Whether to build a simulator that can record waveforms.
    pub trace: bool,
}

impl TargetChoice {
    /// Builds the core that a finding was made on, unless another is named. The returned flag is
    /// set if the finding's RTL files have changed since.
    pub fn prepare(
        &self,
        found_on: &TargetSetup,
        progress: BuildProgress,
    ) -> Result<(PreparedTarget, bool), TargetChoiceError> {
        let original = found_on.target.parse::<TargetName>().ok();
        let target = self.target_for(original.as_ref(), found_on)?;
        let capabilities = target.capabilities();
        // RTL files and RTL faults carry over only to a target that builds RTL, and the model's
        // faults only to the model.
        let core_carries_over = match original.is_none_or(|t| t.capabilities().real_core) {
            true => capabilities.builds_rtl,
            false => !capabilities.real_core,
        };
        let as_found = core_carries_over && !self.stock_core && !self.core.is_modified();
        let mut core = match as_found {
            true => CoreOptions::from_setup(found_on),
            false => self.core.clone(),
        };
        core.instruments = Instruments {
            assertions: self.assertions || capabilities.builds_rtl && found_on.assertions,
            trace: self.trace,
            coverage: false,
        };
        let prepared = PreparedTarget::new(&target, &found_on.soc, &core, &self.link, progress)?;
        let rtl_has_changed =
            as_found && found_on.rtl_hash.is_some() && prepared.setup.rtl_hash != found_on.rtl_hash;
        Ok((prepared, rtl_has_changed))
    }

    /// The target to replay on. A finding may come from someone else, so the command, script or
    /// board address in it is used only if the user passes `--target`.
    fn target_for(
        &self,
        original: Option<&TargetName>,
        found_on: &TargetSetup,
    ) -> Result<TargetName, TargetChoiceError> {
        let runs_script = (found_on.soc.litex.as_ref()).is_some_and(Litex::runs_own_python);
        let original = match (&self.target, original) {
            (Some(chosen), _) => return Ok(chosen.clone()),
            (None, _) if runs_script => return Err(TargetChoiceError::RunsScript),
            (None, Some(original)) => original,
            (None, None) => return Ok(TargetName::default()),
        };
        let capabilities = original.capabilities();
        if capabilities.safe_from_untrusted_file
            && (capabilities.builds_rtl || self.core.rtl.is_empty())
        {
            Ok(original.clone())
        } else if capabilities.replays_in_simulator {
            Ok(TargetName::default())
        } else {
            let found_on = found_on.target.clone();
            Err(TargetChoiceError::NeedsTarget { found_on })
        }
    }
}
