//! The checks of `hartfuzz doctor`: this machine's tools, the link, and each hook of the SoC.

use std::{error::Error, path::PathBuf};

use super::{hooks::try_hooks, run_loop::Runner};
use crate::{
    backend::{
        BackendError, BackendLauncher, CoreOptions, LinkOptions, PreparedTarget, TargetName,
        targets::sim::SimLauncher,
    },
    profile::Profile,
    soc::{self, BuildOptions, Cache, Tool},
};

#[derive(Debug, thiserror::Error)]
pub enum DoctorError {
    #[error("{0} has no hooks to try")]
    NoHooks(String),
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error("{0} of the checks failed")]
    ChecksFailed(usize),
}

impl DoctorError {
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::NoHooks(_) => true,
            Self::Backend(error) => error.is_bad_input(),
            Self::ChecksFailed(_) => false,
        }
    }
}

pub enum CheckResult {
    /// The check passed, and this is what it saw.
    Passed(String),
    Failed(Box<dyn Error + Send + Sync>),
    /// The simulator cannot be tried, since it has not been built.
    NotBuilt,
}

/// Receives each check's subject and result as soon as they are known.
pub type CheckSink<'a> = &'a mut dyn FnMut(&str, CheckResult);

/// Checks `target`. Nothing is built: a simulator is tried only if it is in the cache.
pub async fn examine(
    target: &TargetName,
    profile: &Profile,
    rtl: Vec<PathBuf>,
    link: &LinkOptions,
    sink: CheckSink<'_>,
) -> Result<(), DoctorError> {
    let capabilities = target.capabilities();
    if !capabilities.has_hooks {
        return Err(DoctorError::NoHooks(target.to_string()));
    }
    let mut checklist = Checklist { sink, failures: 0 };
    if capabilities.builds_rtl {
        checklist.check_tools();
        if checklist.failures == 0 {
            checklist.check_cached_simulator(profile, rtl).await?;
        }
    } else {
        let core = CoreOptions::default();
        let target = PreparedTarget::new(target, profile, &core, link, &mut |_| {})?;
        checklist
            .check_soc("link", &*target.launcher, profile)
            .await;
    }
    match checklist.failures {
        0 => Ok(()),
        count => Err(DoctorError::ChecksFailed(count)),
    }
}

struct Checklist<'a> {
    sink: CheckSink<'a>,
    failures: usize,
}

impl Checklist<'_> {
    fn pass(&mut self, subject: &str, detail: impl Into<String>) {
        (self.sink)(subject, CheckResult::Passed(detail.into()));
    }

    fn fail(&mut self, subject: &str, cause: impl Into<Box<dyn Error + Send + Sync>>) {
        self.failures += 1;
        (self.sink)(subject, CheckResult::Failed(cause.into()));
    }

    fn record(
        &mut self,
        subject: &str,
        result: Result<String, impl Error + Send + Sync + 'static>,
    ) {
        match result {
            Ok(detail) => self.pass(subject, detail),
            Err(cause) => self.fail(subject, cause),
        }
    }

    fn check_tools(&mut self) {
        tracing::info!("checking the build tools and the cache");
        for tool in Tool::ALL {
            self.record(tool.name, tool.version());
        }
        let venv = soc::check_venv().map(|()| "Python can make one".into());
        self.record("venv", venv);
        let cache = Cache::locate().and_then(|cache| {
            cache.check_writable()?;
            Ok(cache.root.display().to_string())
        });
        self.record("cache", cache);
    }

    async fn check_cached_simulator(
        &mut self,
        profile: &Profile,
        rtl: Vec<PathBuf>,
    ) -> Result<(), BackendError> {
        let options = BuildOptions {
            rtl,
            ..BuildOptions::default()
        };
        let Some(soc) = soc::find(profile, &options)? else {
            (self.sink)("simulator", CheckResult::NotBuilt);
            return Ok(());
        };
        let faults = Vec::new();
        let launcher = SimLauncher { soc, faults };
        self.check_soc("simulator", &launcher, profile).await;
        Ok(())
    }

    async fn check_soc(
        &mut self,
        subject: &str,
        launcher: &dyn BackendLauncher,
        profile: &Profile,
    ) {
        let hooks = async {
            let mut runner = Runner::new(launcher.start(profile).await?, profile);
            try_hooks(&mut runner, profile).await
        };
        match hooks.await {
            Ok(hooks) => {
                self.pass(subject, "the gateware is the one described");
                for (name, result) in hooks {
                    self.record(name, result);
                }
            }
            // The whole error would advise the user to run `doctor`.
            Err(BackendError::Lost { cause, .. }) => self.fail(subject, cause),
            Err(error) => self.fail(subject, error),
        }
    }
}
