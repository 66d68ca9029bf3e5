//! The traits that a backend implements to run programs.

use std::{ops::ControlFlow, path::Path, time::Instant};

use async_trait::async_trait;

use super::{
    capabilities::Capabilities,
    error::BackendError,
    executable::{ExecutableJob, ExecutableRun},
    instruments::{InstrumentReport, TraceRequest},
    job::{Job, JobResult, LogSink, Snapshots},
    phases::Phase,
};
use crate::{
    profile::Profile,
    program::{Image, Observation, RerunFilter},
    soc::Mutant,
};

/// A running target. Only `capabilities` and `run_image` are required.
#[async_trait(?Send)]
pub trait Backend: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// Runs an image once, from reset. If the CPU hangs, the returned `Observation` says so: that
    /// is not an error.
    async fn run_image(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, BackendError>;

    /// Runs a job, and may upload `next` meanwhile. A job that a link fault cuts short starts
    /// again, so `sink` may receive a log twice.
    ///
    /// The default does a single run. Only a backend with `on_chip_reruns` or `packs_runs` is asked
    /// for more.
    async fn run_job(
        &mut self,
        job: &Job<'_>,
        _next: Option<&Job<'_>>,
        _sink: LogSink<'_>,
    ) -> Result<JobResult, BackendError> {
        let (mut result, mut start) = (JobResult::default(), Instant::now());
        let run = self.run_image(job.image, job.timing_seed, job.snapshots);
        result.last = Some(run.await?);
        result.times.add_elapsed(Phase::Run, &mut start);
        Ok(result)
    }

    /// Runs an ELF from reset, until it writes to `tohost` or its time is up.
    async fn run_executable(
        &mut self,
        _job: &ExecutableJob<'_>,
    ) -> Result<ExecutableRun, BackendError> {
        Err(BackendError::NoExecutables)
    }

    /// How many times to run a program so that its upload takes only a small share of the total
    /// time. Only a backend with `slow_upload` needs to implement this.
    fn suggest_runs(&self, _image: &Image, _filter: &RerunFilter) -> u32 {
        1
    }

    /// Writes each (address, word) while the CPU is in reset, and returns the words that each copy
    /// of RAM then holds at those addresses. Only a backend with `has_gateware` implements this.
    async fn write_and_read_ram(
        &mut self,
        _words: &[(u64, u32)],
    ) -> Result<Vec<Vec<u32>>, BackendError> {
        Ok(Vec::new())
    }

    /// Describes the speed of the link to a board for the user, with advice if it could be faster.
    fn describe_link(&self) -> Option<String> {
        None
    }

    /// Describes the CPU's debug port for the user. `None` if it has none. Call this after a run,
    /// when the port is out of reset.
    async fn describe_debug_port(&mut self) -> Result<Option<String>, BackendError> {
        Ok(None)
    }

    /// What the simulator's assertions and pc watches recorded in the latest job.
    fn instrument_report(&self) -> Option<&InstrumentReport> {
        None
    }

    /// Copies the waveform of the latest job to `file`.
    fn save_waveform(&self, _file: &Path) -> Result<(), BackendError> {
        Err(BackendError::NoWaveform)
    }
}

/// Implements `run_image` for a backend that has a `run_job` of its own.
pub async fn run_image_as_job(
    backend: &mut impl Backend,
    image: &Image,
    timing_seed: u32,
    snapshots: Snapshots,
) -> Result<Observation, BackendError> {
    let job = Job::single(image, timing_seed, snapshots);
    let no_logs = &mut |_, _: &[u32]| ControlFlow::Continue(());
    let result = backend.run_job(&job, None, no_logs).await?;
    Ok(result.last.expect("only a log can stop a job"))
}

/// A target that has been built, and can start any number of backends.
#[async_trait(?Send)]
pub trait BackendLauncher: Send + Sync {
    /// Starts one backend, for one worker to run programs on.
    async fn start(&self, profile: &Profile) -> Result<Box<dyn Backend>, BackendError>;

    /// Starts a backend that watches pcs or records a waveform.
    async fn start_tracing(
        &self,
        _profile: &Profile,
        _request: &TraceRequest,
    ) -> Result<Box<dyn Backend>, BackendError> {
        Err(BackendError::NoWaveform)
    }

    /// Each mutant that was compiled into the simulator, with a launcher that switches it on.
    fn mutants(&self) -> Vec<(Mutant, Box<dyn BackendLauncher>)> {
        Vec::new()
    }

    /// The SHA-256 of the core's Verilog, if the target was built from Verilog.
    fn rtl_hash(&self) -> Option<&str> {
        None
    }
}
