//! The target `model`, behind the backend traits.

use std::fmt;

use async_trait::async_trait;

use crate::backend::{
    capabilities::Capabilities,
    error::{BackendError, BoxError},
    executable::{ExecutableJob, ExecutableRun},
    interface::{Backend, BackendLauncher},
    job::Snapshots,
    model::{FAULTS, FaultSet, Model},
    target::{BuildProgress, CoreOptions, LinkOptions, PlantedFault, Target},
};
use crate::{
    profile::Profile,
    program::{Image, Observation},
};

/// The form of `--target` that names the built-in model.
pub const SYNTAXES: &[&str] = &["model"];

/// The constructor for `--target model`.
pub fn target(_: &str) -> Result<Box<dyn Target>, BoxError> {
    Ok(Box::new(ModelTarget))
}

/// `--target model`: the built-in machine that reorders accesses, with no RTL.
struct ModelTarget;

impl fmt::Display for ModelTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("model")
    }
}

impl Target for ModelTarget {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            plants_faults: true,
            safe_from_untrusted_file: true,
            replays_in_simulator: true,
            block_snapshots: true,
            ..Capabilities::default()
        }
    }

    fn faults(&self, profile: Option<&Profile>) -> Vec<PlantedFault> {
        let fitting = FAULTS
            .iter()
            .filter(|(fault, ..)| profile.is_none_or(|p| fault.fits(p)));
        let faults = fitting.map(|&(fault, name, description)| {
            let breaks_rule = fault.breaks_ppo_rule();
            PlantedFault {
                name,
                cpu: "model",
                area: fault.area(),
                rare: !breaks_rule && fault.extension().is_none(),
                description,
            }
        });
        faults.collect()
    }

    fn prepare(
        &self,
        _: &Profile,
        core: &CoreOptions,
        _: &LinkOptions,
        _: BuildProgress,
    ) -> Result<Box<dyn BackendLauncher>, BackendError> {
        Ok(Box::new(ModelLauncher(FaultSet::named(&core.faults))))
    }
}

/// Starts models that have these faults planted.
struct ModelLauncher(FaultSet);

#[async_trait(?Send)]
impl BackendLauncher for ModelLauncher {
    async fn start(&self, profile: &Profile) -> Result<Box<dyn Backend>, BackendError> {
        Ok(Box::new(Model::new(profile).with_faults(self.0)))
    }
}

#[async_trait(?Send)]
impl Backend for Model {
    fn capabilities(&self) -> Capabilities {
        ModelTarget.capabilities()
    }

    async fn run_image(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, BackendError> {
        Ok(self.run(image, timing_seed, snapshots))
    }

    async fn run_executable(
        &mut self,
        job: &ExecutableJob<'_>,
    ) -> Result<ExecutableRun, BackendError> {
        Ok(self.run_to_tohost(job))
    }
}
