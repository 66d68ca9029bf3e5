//! A LiteX SoC with hartfuzz's gateware, on a board or in the simulator.
//!
//! In the simulator the runs of a program are a pure function of the image, the first timing seed and
//! the fault: they start from a new model, the clock moves only during the host's accesses, and what
//! the host does next depends only on what it has read.

mod board;
mod driver;
mod firmware;
mod hooks;
mod notes;
mod progress;
mod script;
mod simulator;
#[cfg(test)]
mod tests;
mod upload;

use std::{
    fs, io,
    ops::ControlFlow,
    path::{Path, PathBuf},
    process::ExitStatus,
};

use tempfile::TempDir;

use super::{Snapshots, Spent};
use crate::{
    link::{Link, LinkError},
    profile::Profile,
    program::{Filter, Image, Observation},
    soc::{BuiltSoc, registers::LABEL_BITS},
};
pub use board::Board;
use driver::Driver;
pub use hooks::try_hooks;
pub use notes::{Notes, Probe, RtlCoverage};
use simulator::Simulator;

/// The most runs of one upload.
pub const MOST_RUNS: u32 = 1 << (32 - LABEL_BITS);
/// How often a board may be lost and found again within one program.
const MOST_RECONNECTS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum LitexError {
    #[error("cannot start the simulator {path}: {cause}. Delete it to have it built again")]
    Start { path: PathBuf, cause: io::Error },
    #[error(
        "the simulator died ({status}){output}\nIf nothing killed it, look for the cause in the \
         RTL, or delete {path} to have it built again"
    )]
    Died {
        path: PathBuf,
        status: ExitStatus,
        /// Its last lines, each after a line break.
        output: String,
    },
    #[error("cannot use {path} for what the simulator has seen: {cause}")]
    Notes { path: PathBuf, cause: io::Error },
    #[error("the link failed: {0}")]
    Link(LinkError),
    #[error(
        "the bitstream is not the one described: its identity is {found:#010x}, and the \
         description's is {expected:#010x}. Pass the --csr of the build that is loaded"
    )]
    WrongBitstream { found: u32, expected: u32 },
    #[error("the gateware contradicts itself: {0}")]
    Inconsistent(&'static str),
    #[error("the program does not fit this SoC: {0}")]
    Unfit(String),
    #[error(
        "{target}: {error}\nCheck the board's power, cable and bitstream. `hartfuzz doctor` with \
         the same --target and --csr tries the link"
    )]
    Board { target: String, error: Box<Self> },
}

impl From<LinkError> for LitexError {
    fn from(error: LinkError) -> Self {
        Self::Link(error)
    }
}

/// A program to run, once or again and again.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub image: &'a Image,
    /// Of the first run. [`super::later_seed`] gives the others.
    pub timing_seed: u32,
    pub snapshots: Snapshots,
    /// More than one needs a filter, and snapshots at the end.
    pub runs: u32,
    pub filter: Option<&'a Filter>,
}

/// Hears each log that the SoC has not seen before, by its index in the filter. It can stop the runs.
pub type LogSink<'a> = &'a mut dyn FnMut(usize, &[u32]) -> ControlFlow<()>;

#[derive(Debug, Default)]
pub struct Outcome {
    /// The runs that passed before the last.
    pub earlier_runs: u32,
    /// The last run, unfiltered. `None` if it was one of its logs that stopped the runs.
    pub last: Option<Observation>,
    /// Whether the SoC found a wrong value in the last run.
    pub mismatch: bool,
    pub logs: u64,
    /// All of the SoC's cycles since the last outcome, and those in which harts ran.
    pub cycles: u64,
    pub test_cycles: u64,
    pub link_bytes: u64,
    /// What `sink` takes counts as checking.
    pub spent: Spent,
}

/// Dropping it ends its simulator.
pub struct LitexTarget {
    /// `None` while a board is lost: a serial port can be open only once.
    driver: Option<Driver>,
    host: Host,
    /// Of a simulator with instruments: where it writes what they have seen, and the latest of that.
    notes_folder: Option<TempDir>,
    pub notes: Notes,
    is_checked: bool,
}

enum Host {
    Simulator(Simulator),
    Board(Board, Box<Profile>),
}

impl LitexTarget {
    /// `faults` are among those that the SoC was built with.
    pub async fn start_sim(
        soc: &BuiltSoc,
        profile: &Profile,
        faults: &[String],
    ) -> Result<Self, LitexError> {
        Self::start_probed(soc, profile, faults, &Probe::default()).await
    }

    pub async fn start_probed(
        soc: &BuiltSoc,
        profile: &Profile,
        faults: &[String],
        probe: &Probe,
    ) -> Result<Self, LitexError> {
        let faults = faults.iter().map(|name| format!("+fault:{name};"));
        Self::start_sim_with(
            soc,
            profile,
            faults.chain(probe.arguments()).collect(),
            !soc.is_baseline,
        )
        .await
    }

    async fn start_sim_with(
        soc: &BuiltSoc,
        profile: &Profile,
        mut arguments: Vec<String>,
        flawless: bool,
    ) -> Result<Self, LitexError> {
        let notes_folder = soc.instruments.any().then(TempDir::new).transpose();
        let notes_folder = notes_folder.map_err(notes_error(&std::env::temp_dir()))?;
        arguments.extend(
            notes_folder
                .iter()
                .map(|f| format!("+notes={}", f.path().display())),
        );
        let (mut simulator, link) = Simulator::start(&soc.simulator, &arguments).await?;
        let connect = Driver::connect(Link::Udp(link), &soc.description, profile, flawless);
        Ok(Self {
            driver: Some(simulator.watch(connect).await?),
            host: Host::Simulator(simulator),
            notes_folder,
            notes: Notes::default(),
            is_checked: soc.instruments.assertions,
        })
    }

    pub async fn attach(board: &Board, profile: &Profile) -> Result<Self, LitexError> {
        let driver = board.connect(profile).await;
        Ok(Self {
            driver: Some(driver.map_err(|error| lost(board, error))?),
            host: Host::Board(board.clone(), Box::new(profile.clone())),
            notes_folder: None,
            notes: Notes::default(),
            is_checked: false,
        })
    }

    /// A checked simulator does not: each of its runs starts from a new random state.
    pub fn reruns_by_itself(&self) -> bool {
        !self.is_checked
    }

    /// Copies the waveform of the latest program to `file`.
    pub fn keep_trace(&self, file: &Path) -> Result<(), LitexError> {
        let folder = self
            .notes_folder
            .as_ref()
            .ok_or(io::ErrorKind::NotFound.into());
        let copied = folder.and_then(|folder| fs::copy(folder.path().join("trace.fst"), file));
        copied.map(drop).map_err(notes_error(file))
    }

    /// Names the board, so that a campaign can go on without it.
    pub fn blame(&self, error: LitexError) -> LitexError {
        match &self.host {
            Host::Board(board, _) => lost(board, error),
            Host::Simulator(_) => error,
        }
    }

    pub fn is_board(&self) -> bool {
        matches!(self.host, Host::Board(..))
    }

    pub fn takes_block_snapshots(&self) -> bool {
        self.driver
            .as_ref()
            .is_some_and(Driver::takes_block_snapshots)
    }

    pub fn suggest_runs(&self, image: &Image, filter: &Filter) -> u32 {
        let on_board = self.driver.as_ref().filter(|_| self.is_board());
        on_board.map_or(1, |driver| driver.suggest_runs(image, filter))
    }

    /// A CPU that hangs or wedges is an observation, not an error. A job that a fault of a board's
    /// link cuts short starts again, so `sink` may hear a log twice. `next` is uploaded meanwhile.
    pub async fn run_job(
        &mut self,
        job: &Job<'_>,
        next: Option<&Job<'_>>,
        sink: LogSink<'_>,
    ) -> Result<Outcome, LitexError> {
        let mut reconnects = 0;
        loop {
            let run = async {
                let driver = self.driver.as_mut().ok_or(LinkError::Restarted)?;
                let mut outcome = driver.run(job, next, sink).await?;
                if let Some(folder) = self.notes_folder.as_ref().map(TempDir::path) {
                    driver.order_notes().await?;
                    self.notes = Notes::read(folder).map_err(notes_error(folder))?;
                }
                if let Some(observation) = &mut outcome.last {
                    observation.assertion.clone_from(&self.notes.assertion);
                }
                Ok(outcome)
            };
            let (board, profile) = match &mut self.host {
                Host::Simulator(simulator) => return simulator.watch(run).await,
                Host::Board(board, profile) => (board, profile),
            };
            let cause = match run.await {
                Err(cause @ (LitexError::Link(_) | LitexError::Inconsistent(_))) => cause,
                result => return result,
            };
            (self.driver, reconnects) = (None, reconnects + 1);
            let again = match reconnects {
                ..=MOST_RECONNECTS => board.reconnect(profile, &cause).await,
                _ => Err(cause),
            };
            self.driver = Some(again.map_err(|error| lost(board, error))?);
        }
    }

    pub async fn run(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, LitexError> {
        let job = Job {
            image,
            timing_seed,
            snapshots,
            runs: 1,
            filter: None,
        };
        let no_logs = &mut |_, _: &[u32]| ControlFlow::Continue(());
        let outcome = self.run_job(&job, None, no_logs).await?;
        Ok(outcome.last.expect("only a log can stop a job"))
    }
}

fn lost(board: &Board, error: LitexError) -> LitexError {
    LitexError::Board {
        target: board.address.to_string(),
        error: Box::new(error),
    }
}

fn notes_error(path: &Path) -> impl FnOnce(io::Error) -> LitexError {
    let path = path.to_owned();
    |cause| LitexError::Notes { path, cause }
}
