//! The target `sim`: the SoC's RTL in Verilator.
//!
//! The runs of a program are a pure function of the image, the first timing seed and the planted
//! faults: they start from a new Verilator model, the clock moves only during the host's accesses,
//! and what the host does next depends only on what it has read.

use std::{fmt, fs, io, path::Path, sync::Arc};

use async_trait::async_trait;
use tempfile::TempDir;

use crate::{
    backend::{
        capabilities::Capabilities,
        error::{BackendError, BoxError},
        executable::{ExecutableJob, ExecutableRun},
        instruments::{InstrumentReport, TraceRequest},
        interface::{Backend, BackendLauncher, run_image_as_job},
        job::{Job, JobResult, LogSink, Snapshots},
        litex::{driver::Driver, error::LitexError, process::SimProcess, tuning::TunedBuild},
        target::{BuildProgress, CoreOptions, LinkOptions, PlantedFault, Target},
    },
    link::Link,
    profile::Profile,
    program::{Image, Observation},
    soc::{self, BuildOptions, BuiltSoc, Cache, Mutant, PinnedTool, Tool},
};

/// The form of `--target` that names the Verilator simulator.
pub const SYNTAXES: &[&str] = &["sim"];

/// The constructor for `--target sim`.
pub fn target(_: &str) -> Result<Box<dyn Target>, BoxError> {
    Ok(Box::new(SimTarget))
}

/// `--target sim`: the core's RTL in a LiteX SoC, simulated by Verilator.
struct SimTarget;

impl fmt::Display for SimTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sim")
    }
}

impl Target for SimTarget {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            real_core: true,
            builds_rtl: true,
            plants_faults: true,
            has_wiring_to_check: true,
            has_gateware: true,
            safe_from_untrusted_file: true,
            replays_in_simulator: true,
            block_snapshots: true,
            on_chip_reruns: true,
            reruns_depend_on_earlier_runs: true,
            ..Capabilities::default()
        }
    }

    fn faults(&self, profile: Option<&Profile>) -> Vec<PlantedFault> {
        let faults = soc::faults().iter().map(|fault| PlantedFault {
            name: fault.name,
            cpu: &fault.cpu,
            area: &fault.area,
            rare: fault.rare,
            description: &fault.description,
        });
        let has_cpu = |profile: &Profile, cpu| profile.litex.as_ref().is_some_and(|l| l.cpu == cpu);
        faults
            .filter(|fault| profile.is_none_or(|profile| has_cpu(profile, fault.cpu)))
            .collect()
    }

    fn prepare(
        &self,
        profile: &Profile,
        core: &CoreOptions,
        link: &LinkOptions,
        progress: BuildProgress,
    ) -> Result<Box<dyn BackendLauncher>, BackendError> {
        let options = BuildOptions {
            rtl: core.rtl.clone(),
            with_faults: !core.faults.is_empty(),
            mutation: core.mutation.clone(),
            instruments: core.instruments,
            baseline: core.baseline,
            quick_first: !core.tuned_only,
            ..BuildOptions::default()
        };
        let mut launcher = launcher(soc::build(profile, &options, progress)?, core, link);
        let tuned_build = |path| Arc::new(TunedBuild::new(path, profile, &options));
        launcher.tuned_build = launcher.soc.tuned.clone().map(tuned_build);
        Ok(Box::new(launcher))
    }

    fn check_tools(&self) -> Vec<(&'static str, Result<String, BoxError>)> {
        let venv = soc::check_venv().map(|()| "Python can make one".into());
        let cache = Cache::locate().and_then(|cache| {
            cache.check_writable()?;
            Ok(cache.root.display().to_string())
        });
        let tools = Tool::ALL.iter().map(|tool| (tool.name, tool.status()));
        let checks = tools.chain([("venv", venv), ("cache", cache)]);
        checks
            .map(|(name, result)| (name, result.map_err(Into::into)))
            .collect()
    }

    fn prepare_for_doctor(
        &self,
        profile: &Profile,
        core: &CoreOptions,
        link: &LinkOptions,
    ) -> Result<Option<Box<dyn BackendLauncher>>, BackendError> {
        let options = BuildOptions {
            rtl: core.rtl.clone(),
            ..BuildOptions::default()
        };
        Ok(soc::find(profile, &options)?.map(|soc| Box::new(launcher(soc, core, link)) as _))
    }
}

/// Shows the user the build's notes and warnings, and returns a launcher for `soc`.
fn launcher(soc: BuiltSoc, core: &CoreOptions, link: &LinkOptions) -> SimLauncher {
    soc.user_modules
        .report()
        .chain(PinnedTool::VERILATOR.fallback_warning())
        .for_each(|line| (link.notify)(&line));
    SimLauncher {
        soc,
        faults: core.faults.clone(),
        tuned_build: None,
    }
}

/// Starts the simulator of a SoC that has been built.
pub struct SimLauncher {
    pub soc: BuiltSoc,
    /// The faults to switch on, among those that the SoC was built with.
    pub faults: Vec<String>,
    /// If `soc` is a quick build, the tuned one that is to take its place.
    pub tuned_build: Option<Arc<TunedBuild>>,
}

#[async_trait(?Send)]
impl BackendLauncher for SimLauncher {
    async fn start(&self, profile: &Profile) -> Result<Box<dyn Backend>, BackendError> {
        self.start_tracing(profile, &TraceRequest::default()).await
    }

    async fn start_tracing(
        &self,
        profile: &Profile,
        request: &TraceRequest,
    ) -> Result<Box<dyn Backend>, BackendError> {
        let faults = self.faults.iter().map(|name| format!("+fault:{name};"));
        let arguments: Vec<_> = faults.chain(request.plusargs()).collect();
        let swap = self.tuned_build.clone().map(|build| PendingSwap {
            build,
            soc: self.soc.clone(),
            profile: profile.clone(),
            arguments: arguments.clone(),
        });
        let sim = SimBackend::start(&self.soc, profile, arguments, !self.soc.is_baseline);
        Ok(Box::new(SimBackend { swap, ..sim.await? }))
    }

    fn mutants(&self) -> Vec<(Mutant, Box<dyn BackendLauncher>)> {
        let soc = Arc::new(self.soc.clone());
        let with_launcher = |mutant: &Mutant| {
            let (soc, number) = (soc.clone(), mutant.number);
            (
                mutant.clone(),
                Box::new(MutantLauncher { soc, number }) as _,
            )
        };
        self.soc.mutants.iter().map(with_launcher).collect()
    }

    fn rtl_hash(&self) -> Option<&str> {
        Some(&self.soc.description.rtl_hash)
    }
}

/// Starts the simulator with the mutant `number` switched on.
struct MutantLauncher {
    soc: Arc<BuiltSoc>,
    number: u32,
}

#[async_trait(?Send)]
impl BackendLauncher for MutantLauncher {
    async fn start(&self, profile: &Profile) -> Result<Box<dyn Backend>, BackendError> {
        let arguments = vec![format!("+mutant={}", self.number)];
        let sim = SimBackend::start(&self.soc, profile, arguments, true);
        Ok(Box::new(sim.await?))
    }
}

/// What it takes to start the tuned simulator in place of a running quick one.
struct PendingSwap {
    build: Arc<TunedBuild>,
    soc: BuiltSoc,
    profile: Profile,
    arguments: Vec<String>,
}

/// A running simulator, which ends when this is dropped.
pub(in crate::backend) struct SimBackend {
    driver: Driver,
    pub(in crate::backend) process: SimProcess,
    /// The folder to which the simulator writes its assertion, coverage and waveform files. `None`
    /// if it was built without these.
    report_folder: Option<TempDir>,
    /// What the simulator's assertions and pc watches recorded in the latest job.
    report: InstrumentReport,
    /// Whether the simulator was built with the RTL's own assertions.
    has_assertions: bool,
    /// `Some` while this is the quick simulator.
    swap: Option<PendingSwap>,
}

impl SimBackend {
    /// Starts the simulator and connects to it. With `lossless_link` false, the link uses checksums
    /// and retries, as a board's does.
    pub(in crate::backend) async fn start(
        soc: &BuiltSoc,
        profile: &Profile,
        mut arguments: Vec<String>,
        lossless_link: bool,
    ) -> Result<Self, LitexError> {
        let report_folder = soc.instruments.any().then(TempDir::new).transpose();
        let report_folder = report_folder.map_err(file_error(&std::env::temp_dir()))?;
        if let Some(folder) = &report_folder {
            arguments.push(format!("+notes={}", folder.path().display()));
        }
        let (mut process, link) = SimProcess::start(&soc.simulator, &arguments).await?;
        let connect = Driver::connect(Link::Udp(link), &soc.description, profile, lossless_link);
        Ok(Self {
            driver: process.supervise(connect).await?,
            process,
            report_folder,
            report: InstrumentReport::default(),
            has_assertions: soc.instruments.assertions,
            swap: None,
        })
    }

    /// Moves to the tuned simulator if that has become ready. Every job starts from power-on, so
    /// this changes no result.
    async fn swap_if_tuned(&mut self) -> Result<(), LitexError> {
        if let Some(swap) = &self.swap
            && let Some(simulator) = swap.build.poll()
        {
            tracing::info!("moving to the tuned simulator");
            let soc = BuiltSoc {
                simulator: simulator.to_owned(),
                ..swap.soc.clone()
            };
            *self = Self::start(&soc, &swap.profile, swap.arguments.clone(), true).await?;
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Backend for SimBackend {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            block_snapshots: self.driver.has_debug_bus(),
            // With assertions on, each run must start from a new random state, which an on-chip
            // rerun would not get.
            on_chip_reruns: !self.has_assertions,
            ..SimTarget.capabilities()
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
        self.swap_if_tuned().await?;
        let run = async {
            let mut result = self.driver.run(job, next, sink).await?;
            if let Some(folder) = self.report_folder.as_ref().map(TempDir::path) {
                self.driver.request_instrument_report().await?;
                self.report = InstrumentReport::read(folder).map_err(file_error(folder))?;
                result.rtl_coverage = std::mem::take(&mut self.report.coverage);
            }
            if let Some(observation) = &mut result.last {
                observation.assertion.clone_from(&self.report.assertion);
            }
            Ok(result)
        };
        Ok(self.process.supervise(run).await?)
    }

    async fn run_executable(
        &mut self,
        job: &ExecutableJob<'_>,
    ) -> Result<ExecutableRun, BackendError> {
        self.swap_if_tuned().await?;
        let run = async {
            let mut run = self.driver.run_executable(job).await?;
            if let Some(folder) = self.report_folder.as_ref().map(TempDir::path) {
                self.driver.request_instrument_report().await?;
                run.assertion = InstrumentReport::read(folder)
                    .map_err(file_error(folder))?
                    .assertion;
            }
            Ok(run)
        };
        Ok(self.process.supervise(run).await?)
    }

    async fn write_and_read_ram(
        &mut self,
        words: &[(u64, u32)],
    ) -> Result<Vec<Vec<u32>>, BackendError> {
        Ok(self
            .process
            .supervise(self.driver.write_and_read_ram(words))
            .await?)
    }

    async fn describe_debug_port(&mut self) -> Result<Option<String>, BackendError> {
        Ok(self
            .process
            .supervise(self.driver.describe_debug_port())
            .await?)
    }

    fn instrument_report(&self) -> Option<&InstrumentReport> {
        self.report_folder.as_ref().map(|_| &self.report)
    }

    fn save_waveform(&self, file: &Path) -> Result<(), BackendError> {
        let folder = self.report_folder.as_ref();
        let folder = folder.ok_or(BackendError::NoWaveform)?;
        fs::copy(folder.path().join("trace.fst"), file).map_err(file_error(file))?;
        Ok(())
    }
}

/// For `map_err`: reports an I/O error on an assertion, coverage or waveform file.
fn file_error(path: &Path) -> impl FnOnce(io::Error) -> LitexError {
    let path = path.to_owned();
    |cause| LitexError::InstrumentFiles { path, cause }
}
