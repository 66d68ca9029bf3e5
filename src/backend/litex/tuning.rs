//! Builds the tuned simulator in the background, while programs run on the quick one.

use std::{
    path::{Path, PathBuf},
    sync::Once,
    thread,
    time::{Duration, Instant},
};

use crate::{
    profile::Profile,
    soc::{self, BuildOptions},
};

/// How long a command runs on the quick simulator before the tuned build starts. A command that
/// ends sooner would only be slowed by that build.
const DELAY: Duration = Duration::from_secs(3);

/// The tuned build of a simulator, which all workers of a command share.
pub struct TunedBuild {
    /// Where the build puts the executable. The name is a digest of the quick simulator's sources,
    /// so if the user edits the RTL meanwhile, this file never appears.
    simulator: PathBuf,
    profile: Profile,
    options: BuildOptions,
    start_at: Instant,
    started: Once,
}

impl TunedBuild {
    /// `options` are those of the quick build.
    pub fn new(simulator: PathBuf, profile: &Profile, options: &BuildOptions) -> Self {
        Self {
            simulator,
            profile: profile.clone(),
            options: BuildOptions {
                quick_first: false,
                ..options.clone()
            },
            start_at: Instant::now() + DELAY,
            started: Once::new(),
        }
    }

    /// The tuned simulator's executable, once it is there. Starts its build when that is due.
    pub fn poll(&self) -> Option<&Path> {
        if self.simulator.is_file() {
            return Some(&self.simulator);
        }
        if Instant::now() >= self.start_at {
            self.started.call_once(|| self.start());
        }
        None
    }

    /// Nothing waits for the thread. The build's processes end when hartfuzz does.
    fn start(&self) {
        let (profile, options) = (self.profile.clone(), self.options.clone());
        thread::spawn(move || {
            let progress = |step: &str| tracing::info!("tuned build: {step}");
            if let Err(error) = soc::build(&profile, &options, progress) {
                tracing::info!("the tuned build failed, so the quick simulator stays: {error}");
            }
        });
    }
}
