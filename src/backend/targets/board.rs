//! The targets `udp:`, `tcp:` and `serial:`: an FPGA board, whose link may be cut and come back.

use std::{
    fmt, io,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use async_trait::async_trait;
use tokio::{
    process::Command,
    time::{Instant, sleep, timeout},
};

use crate::{
    backend::{
        capabilities::Capabilities,
        error::{BackendError, BoxError, NoContact},
        executable::{ExecutableJob, ExecutableRun},
        interface::{Backend, BackendLauncher, run_image_as_job},
        job::{Job, JobResult, LogSink, Snapshots},
        litex::{driver::Driver, error::LitexError},
        target::{BuildProgress, CoreOptions, LinkOptions, Target},
    },
    link::{Address, Link, LinkError, what_to_try},
    profile::Profile,
    program::{Image, Observation, RerunFilter},
    soc::Description,
};

/// The wait between two attempts to reconnect to a lost board.
const RECONNECT_INTERVAL: Duration = Duration::from_millis(500);
/// The time limit of the `--recover` command.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(600);
/// How often the link to a board may be lost and reconnected within one job.
const MAX_RECONNECTS: usize = 8;

/// What is wrong with the options for a board.
#[derive(Debug, thiserror::Error)]
enum BoardOptionError {
    /// `--csr`, the description of the board's bitstream, is missing.
    #[error("a board needs --csr with the csr.json or csr.csv of its bitstream")]
    NoCsr,
    #[error("{} does not fit --soc: {cause}", path.display())]
    WrongSoc { path: PathBuf, cause: BoxError },
    /// The text of `--recover` cannot be split into words.
    #[error("--recover: {0}")]
    RecoveryCommand(shell_words::ParseError),
}

/// How the command of `--recover` went wrong.
#[derive(Debug, thiserror::Error)]
enum RecoveryError {
    /// The command ended with this failing status.
    #[error("failed: {0}")]
    Failed(ExitStatus),
    /// The command could not be started.
    #[error("did not start: {0}")]
    Start(io::Error),
    #[error("did not end within {RECOVERY_TIMEOUT:?}")]
    Timeout,
}

/// The forms of `--target` that name a board.
pub const SYNTAXES: &[&str] = &[
    "udp://HOST[:PORT]",
    "tcp://HOST[:PORT]",
    "serial:DEVICE[@BAUD]",
];

/// Parses a `--target` that is a board's address.
pub fn target(text: &str) -> Result<Box<dyn Target>, BoxError> {
    Ok(Box::new(BoardTarget(Address::parse(text)?)))
}

fn board_capabilities() -> Capabilities {
    Capabilities {
        real_core: true,
        needs_csr: true,
        has_wiring_to_check: true,
        has_gateware: true,
        replays_in_simulator: true,
        single_device: true,
        may_glitch: true,
        block_snapshots: true,
        on_chip_reruns: true,
        reruns_depend_on_earlier_runs: true,
        slow_upload: true,
        preloads: true,
        ..Capabilities::default()
    }
}

struct BoardTarget(Address);

impl fmt::Display for BoardTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Target for BoardTarget {
    fn capabilities(&self) -> Capabilities {
        board_capabilities()
    }

    fn prepare(
        &self,
        profile: &Profile,
        _: &CoreOptions,
        link: &LinkOptions,
        _: BuildProgress,
    ) -> Result<Box<dyn BackendLauncher>, BackendError> {
        let refuse = BackendError::input;
        let path = link.csr.clone();
        let path = path.ok_or_else(|| refuse(BoardOptionError::NoCsr))?;
        let description = Description::load(&path)?;
        if let Err(cause) = description.check(profile) {
            let cause = cause.into();
            return Err(refuse(BoardOptionError::WrongSoc { path, cause }));
        }
        let recovery = shell_words::split(link.recovery_command.as_deref().unwrap_or_default())
            .map_err(|cause| refuse(BoardOptionError::RecoveryCommand(cause)))?;
        Ok(Box::new(Board {
            address: self.0.clone(),
            description,
            patience: link.reconnect_timeout,
            recovery,
            notify: link.notify,
        }))
    }
}

/// The settings for connecting to a board, and for reconnecting after its link is lost.
#[derive(Clone)]
pub struct Board {
    pub address: Address,
    /// The SoC in the board's bitstream, as `--csr` describes it.
    pub description: Description,
    /// `--patience`: how long to wait for a lost link, both before and after `recovery` runs.
    pub patience: Duration,
    /// The program and arguments of a command that reloads or power-cycles the board. `{target}` in
    /// them is replaced by the board's address.
    pub recovery: Vec<String>,
    /// Tells the user that the board is lost or back.
    pub notify: fn(&str),
}

#[async_trait(?Send)]
impl BackendLauncher for Board {
    async fn start(&self, profile: &Profile) -> Result<Box<dyn Backend>, BackendError> {
        tracing::info!("connecting to {}", self.address);
        let driver = self.connect(profile).await.map_err(|error| match error {
            LitexError::WrongBitstream(cause) => self.lost(cause),
            LitexError::Link(cause) => self.lost(NoContact {
                advice: what_to_try(&self.address, &cause, self.description.baud),
                cause: LitexError::Link(cause).into(),
            }),
            error => self.lost(error),
        })?;
        Ok(Box::new(BoardBackend {
            driver: Some(driver),
            board: self.clone(),
            profile: profile.clone(),
        }))
    }

    fn rtl_hash(&self) -> Option<&str> {
        Some(&self.description.rtl_hash)
    }
}

impl Board {
    /// The error that reports this board as out of reach.
    fn lost(&self, cause: impl Into<BoxError>) -> BackendError {
        BackendError::Lost {
            target: self.address.to_string(),
            cause: cause.into(),
        }
    }

    async fn connect(&self, profile: &Profile) -> Result<Driver, LitexError> {
        let link = Link::open(&self.address, &self.description).await?;
        Driver::connect(link, &self.description, profile, false).await
    }

    async fn reconnect(&self, profile: &Profile, cause: &LitexError) -> Result<Driver, LitexError> {
        let notify = |text: &str| (self.notify)(&format!("{}: {text}", self.address));
        notify(&format!("{cause}; waiting for it to come back"));
        let mut result = self.connect_with_retries(profile).await;
        if let (Err(_), [program, arguments @ ..]) = (&result, &self.recovery[..]) {
            notify(&format!("running `{program}`"));
            if let Err(cause) = self.recover(program, arguments).await {
                notify(&format!("`{program}` {cause}"));
            }
            result = self.connect_with_retries(profile).await;
        }
        result.inspect(|_| notify("it is back"))
    }

    async fn connect_with_retries(&self, profile: &Profile) -> Result<Driver, LitexError> {
        let start = Instant::now();
        loop {
            match self.connect(profile).await {
                Err(_) if start.elapsed() < self.patience => sleep(RECONNECT_INTERVAL).await,
                result => return result,
            }
        }
    }

    /// Runs the `--recover` command, which reloads or power-cycles the board.
    async fn recover(&self, program: &str, arguments: &[String]) -> Result<(), RecoveryError> {
        let target = self.address.to_string();
        let fill = |word: &String| word.replace("{target}", &target);
        let mut command = Command::new(program);
        command
            .args(arguments.iter().map(fill))
            .stdin(Stdio::null())
            // Send the command's output to stderr: stdout is reserved for the campaign's summary.
            .stdout(io::stderr())
            .kill_on_drop(true);
        crate::process::terminate_with_parent(command.as_std_mut());
        match timeout(RECOVERY_TIMEOUT, command.status()).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(Ok(status)) => Err(RecoveryError::Failed(status)),
            Ok(Err(error)) => Err(RecoveryError::Start(error)),
            Err(_) => Err(RecoveryError::Timeout),
        }
    }
}

/// A connected board, which is reconnected if its link is lost.
struct BoardBackend {
    /// `None` while the board is lost, because a serial port must be closed before it is opened
    /// again.
    driver: Option<Driver>,
    board: Board,
    profile: Profile,
}

impl BoardBackend {
    /// Runs `action` on the driver without reconnecting. Any error reports the board as lost.
    async fn try_once<T>(
        &mut self,
        action: impl AsyncFnOnce(&mut Driver) -> Result<T, LitexError>,
    ) -> Result<T, BackendError> {
        let result = match &mut self.driver {
            Some(driver) => action(driver).await,
            None => Err(LinkError::Restarted.into()),
        };
        result.map_err(|error| self.board.lost(error))
    }
}

#[async_trait(?Send)]
impl Backend for BoardBackend {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            block_snapshots: self.driver.as_ref().is_some_and(Driver::has_debug_bus),
            ..board_capabilities()
        }
    }

    async fn run_image(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, BackendError> {
        run_image_as_job(self, image, timing_seed, snapshots).await
    }

    async fn run_job(
        &mut self,
        job: &Job<'_>,
        next: Option<&Job<'_>>,
        sink: LogSink<'_>,
    ) -> Result<JobResult, BackendError> {
        let mut reconnects = 0;
        loop {
            let result = match &mut self.driver {
                Some(driver) => driver.run(job, next, sink).await,
                None => Err(LinkError::Restarted.into()),
            };
            let cause = match result {
                Err(cause @ (LitexError::Link(_) | LitexError::Inconsistent(_))) => cause,
                result => return Ok(result?),
            };
            (self.driver, reconnects) = (None, reconnects + 1);
            let driver = match reconnects {
                ..=MAX_RECONNECTS => self.board.reconnect(&self.profile, &cause).await,
                _ => Err(cause),
            };
            self.driver = Some(driver.map_err(|error| self.board.lost(error))?);
        }
    }

    async fn run_executable(
        &mut self,
        job: &ExecutableJob<'_>,
    ) -> Result<ExecutableRun, BackendError> {
        let result = match &mut self.driver {
            Some(driver) => driver.run_executable(job).await,
            None => Err(LinkError::Restarted.into()),
        };
        match result {
            Err(cause @ LitexError::Link(_)) => Err(self.board.lost(cause)),
            result => Ok(result?),
        }
    }

    async fn write_and_read_ram(
        &mut self,
        words: &[(u64, u32)],
    ) -> Result<Vec<Vec<u32>>, BackendError> {
        self.try_once(async |driver| driver.write_and_read_ram(words).await)
            .await
    }

    async fn describe_debug_port(&mut self) -> Result<Option<String>, BackendError> {
        self.try_once(async |driver| driver.describe_debug_port().await)
            .await
    }

    fn describe_link(&self) -> Option<String> {
        /// A longer round trip suggests that an FTDI chip's latency timer is at its default of 16
        /// ms, and not at the 1 ms of its low-latency mode.
        const SLOW_ROUND_TRIP: Duration = Duration::from_millis(8);
        let speed = self.driver.as_ref()?.link_speed();
        Some(match self.board.address {
            Address::Serial { .. } if speed.round_trip > SLOW_ROUND_TRIP => format!(
                "{speed}. If the port is an FTDI chip's, write 1 to its `latency_timer` under \
                 /sys/bus/usb-serial/devices"
            ),
            _ => speed.to_string(),
        })
    }

    fn suggest_runs(&self, image: &Image, filter: &RerunFilter) -> u32 {
        let driver = self.driver.as_ref();
        driver.map_or(1, |driver| driver.suggest_runs(image, filter))
    }
}
