//! Builds the tuned simulator in the background, while programs run on the quick one.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Once, OnceLock},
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
    /// so a build of edited RTL has another, and is not used.
    simulator: PathBuf,
    /// Set once the build has made `simulator`.
    ready: Arc<OnceLock<()>>,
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
            ready: Arc::default(),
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
        if self.ready.get().is_some() {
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
        let (simulator, ready) = (self.simulator.clone(), self.ready.clone());
        thread::spawn(move || {
            let progress = |step: &str| tracing::info!("tuned build: {step}");
            match soc::build(&profile, &options, progress) {
                Ok(built) if built.simulator == simulator => *ready.get_or_init(|| ()),
                Ok(_) => tracing::info!("the RTL has been edited, so the quick simulator stays"),
                Err(error) => tracing::info!("no tuned build, so the quick one stays: {error}"),
            }
        });
    }
}
