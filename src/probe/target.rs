//! The target (a simulator, a board or the model) whose core the probe examines.

use crate::{
    backend::{BackendError, BuildProgress, CoreOptions, LinkOptions, PreparedTarget, TargetName},
    profile::Profile,
};

/// What `--target` names, with the options that go with it.
#[derive(Default)]
pub struct ProbeTarget {
    pub name: TargetName,
    /// The changes to the core under test, such as the user's RTL and planted faults.
    pub core: CoreOptions,
    /// How to reach and describe a board.
    pub link: LinkOptions,
}

impl ProbeTarget {
    /// Builds the target for `profile`, so that it can be started.
    pub fn prepare(
        &self,
        profile: &Profile,
        progress: BuildProgress,
    ) -> Result<PreparedTarget, BackendError> {
        PreparedTarget::new(&self.name, profile, &self.core, &self.link, progress)
    }
}
