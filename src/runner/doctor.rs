//! The checks of `hartfuzz doctor`, in the order in which to bring a CPU up. If a check that later
//! ones depend on fails, those are not run.

use std::{error::Error, path::PathBuf};

use super::{bring_up::BringUp, bring_up_error::BringUpError};
use crate::{
    backend::{
        BackendError, BackendLauncher, CoreOptions, LinkOptions, NoContact, TargetName,
        WrongBitstream,
    },
    isa::Interrupt,
    profile::{Feature, Profile},
};

#[derive(Debug, thiserror::Error)]
pub enum DoctorError {
    /// The named target, such as the model, has no wiring to check.
    #[error("{0} has no wiring to check")]
    NoWiringToCheck(String),
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// This many checks failed.
    #[error("{0} of the checks failed")]
    ChecksFailed(usize),
}

impl DoctorError {
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::NoWiringToCheck(_) => true,
            Self::Backend(error) => error.is_bad_input(),
            Self::ChecksFailed(_) => false,
        }
    }
}

/// The target could not be reached, for this cause.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0}\nCheck the board's power and cable, that the bitstream is loaded, and the address or baud \
     rate in --target"
)]
struct NoLink(BoxError);

type BoxError = Box<dyn Error + Send + Sync>;

pub enum CheckResult {
    /// The check passed. The text says what it found.
    Passed(String),
    Failed(BoxError),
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
    if !target.capabilities().has_wiring_to_check {
        return Err(DoctorError::NoWiringToCheck(target.to_string()));
    }
    let mut checklist = Checklist::new(sink);
    for (tool, result) in target.check_tools() {
        checklist.record(tool, result);
    }
    if checklist.failures == 0 {
        let core = CoreOptions {
            rtl,
            ..CoreOptions::default()
        };
        match target.prepare_for_doctor(profile, &core, link)? {
            Some(launcher) => {
                let has_gateware = target.capabilities().has_gateware;
                checklist
                    .check_target(&*launcher, profile, has_gateware)
                    .await?;
            }
            None => (checklist.sink)("simulator", CheckResult::NotBuilt),
        }
    }
    match checklist.failures {
        0 => Ok(()),
        count => Err(DoctorError::ChecksFailed(count)),
    }
}

/// Runs checks, passes each result to a sink, and counts the failures.
pub(super) struct Checklist<'a> {
    sink: CheckSink<'a>,
    /// How many checks have failed.
    failures: usize,
}

impl<'a> Checklist<'a> {
    pub(super) fn new(sink: CheckSink<'a>) -> Self {
        Self { sink, failures: 0 }
    }

    fn pass(&mut self, subject: &str, detail: impl Into<String>) {
        (self.sink)(subject, CheckResult::Passed(detail.into()));
    }

    fn fail(&mut self, subject: &str, cause: impl Into<BoxError>) {
        self.failures += 1;
        (self.sink)(subject, CheckResult::Failed(cause.into()));
    }

    /// Reports the check of `subject` as passed or failed, according to `result`.
    fn record(&mut self, subject: &str, result: Result<String, BoxError>) {
        match result {
            Ok(detail) => self.pass(subject, detail),
            Err(cause) => self.fail(subject, cause),
        }
    }

    /// Reports a check's `result`, and returns its value if it passed. `describe` makes the message
    /// for a pass.
    fn check<T>(
        &mut self,
        subject: &str,
        result: Result<T, BringUpError>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        match result {
            Ok(value) => {
                self.pass(subject, describe(&value));
                return Some(value);
            }
            // Report only the cause: the full message would advise the user to run `doctor`.
            Err(BringUpError::Backend(BackendError::Lost { cause, .. })) => {
                self.fail(subject, NoLink(cause));
            }
            Err(error) => self.fail(subject, error),
        }
        None
    }

    /// Starts a backend, and checks its link, its gateware and its CPU. Only bad input is an error.
    pub(super) async fn check_target(
        &mut self,
        launcher: &dyn BackendLauncher,
        profile: &Profile,
        has_gateware: bool,
    ) -> Result<(), BackendError> {
        /// The message of a link check that passes.
        const ANSWERS: &str = "the gateware answers";
        match launcher.start(profile).await {
            Ok(mut backend) => {
                if has_gateware {
                    let speed = backend.describe_link().map(|speed| format!(": {speed}"));
                    self.pass("link", ANSWERS.to_owned() + &speed.unwrap_or_default());
                    self.pass("identity", "the gateware is the one described");
                }
                let cpu = &mut BringUp::new(&mut *backend, profile);
                self.check_cpu(cpu, profile, has_gateware).await;
            }
            Err(error) if error.is_bad_input() => return Err(error),
            Err(BackendError::Lost { cause, .. }) if cause.is::<WrongBitstream>() => {
                self.pass("link", ANSWERS);
                self.fail("identity", cause);
            }
            Err(BackendError::Lost { cause, .. }) if cause.is::<NoContact>() => {
                self.fail("link", cause);
            }
            Err(BackendError::Lost { cause, .. }) => self.fail("link", NoLink(cause)),
            Err(error) => self.fail(if has_gateware { "link" } else { "command" }, error),
        }
        Ok(())
    }

    /// Runs the checks of the CPU itself. `None` if a failure kept later checks from running.
    async fn check_cpu(
        &mut self,
        cpu: &mut BringUp<'_>,
        profile: &Profile,
        has_gateware: bool,
    ) -> Option<()> {
        let saying = |text: &'static str| move |(): &()| text.to_owned();
        let harts = profile.harts;
        tracing::info!("checking the wiring of {}", profile.name);
        let seen = if has_gateware {
            let works = saying("the host writes and reads each address bit and data bit of RAM");
            self.check("memory", cpu.check_memory().await, works)?;
            self.check("reset", cpu.check_reset().await, |seen| {
                let cycles = seen.test_cycles;
                format!("{harts} harts boot after each reset, and finish in {cycles} cycles")
            })?
        } else {
            self.check("command", cpu.check_reset().await, |_| {
                format!("{harts} harts boot and finish, and the results come back")
            })?
        };
        for hart in 0..harts {
            let works = saying("the host sees its store and its registers");
            self.check(&format!("hart {hart}"), cpu.check_hart(&seen, hart), works);
        }
        if has_gateware {
            self.check("debug", cpu.check_debug().await, |port| match port {
                Some(port) => format!("a hart that hangs is halted and read through {port}"),
                None => "there is no debug port: a hang shows the buses, and no registers".into(),
            });
        }
        let works = saying("each hart sees every other's store");
        self.check("sharing", cpu.check_sharing().await, works)?;

        let uses_timer = profile.choices.timer && profile.weight(Feature::Timers) > 0.0;
        let uses_ipis = profile.weight(Feature::Ipis) > 0.0;
        for (subject, line, is_used) in [
            ("msip", Interrupt::MachineSoftware, uses_ipis),
            ("mtimecmp", Interrupt::MachineTimer, uses_timer),
        ] {
            if is_used {
                let works = saying("the CLINT raises and clears each hart's line, and no other's");
                self.check(subject, cpu.check_interrupt(line).await, works);
            }
        }
        Some(())
    }
}
