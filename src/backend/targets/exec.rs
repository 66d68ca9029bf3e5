//! The target `exec:COMMAND`: runs an image in an outside simulator, and distinguishes a failure of
//! the CPU from a wrong command.

use std::{
    fmt,
    process::ExitStatus,
    time::{Duration, Instant},
};

use async_trait::async_trait;

use crate::{
    backend::{
        capabilities::Capabilities,
        error::{BackendError, BoxError},
        exec::{
            command::CommandTemplate,
            error::{ExecError, ResultError},
            packing::Packing,
            process,
            scratch::RunFolder,
        },
        executable::{ExecutableJob, ExecutableRun},
        interface::{Backend, BackendLauncher},
        job::{Job, JobResult, LogSink, Snapshots},
        phases::Phase,
        target::{BuildProgress, CoreOptions, LinkOptions, Target},
    },
    profile::Profile,
    program::{
        Ending, Image, Observation, Segment,
        elf::{self, Standalone},
        layout,
    },
};

/// The time limit of a run. An RTL simulator of a large core runs only some thousand instructions
/// a second.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1800);
/// The time limit for the short programs of `doctor`, unless the profile sets a timeout.
const DOCTOR_TIMEOUT: Duration = Duration::from_secs(120);

/// The form of `--target` that names an outside simulator.
pub const SYNTAXES: &[&str] = &["exec:COMMAND"];

/// Parses `--target exec:COMMAND`.
pub fn target(text: &str) -> Result<Box<dyn Target>, BoxError> {
    let command = text.split_once(':').map_or("", |(_, command)| command);
    Ok(Box::new(ExecTarget(command.to_owned())))
}

fn exec_capabilities() -> Capabilities {
    Capabilities {
        real_core: true,
        has_wiring_to_check: true,
        packs_runs: true,
        reruns_depend_on_earlier_runs: true,
        ..Capabilities::default()
    }
}

/// The command of `exec:COMMAND`, as the user wrote it. There is nothing to build, so this target
/// is also its own launcher.
#[derive(Clone)]
struct ExecTarget(String);

impl fmt::Display for ExecTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exec:{}", self.0)
    }
}

impl Target for ExecTarget {
    fn capabilities(&self) -> Capabilities {
        exec_capabilities()
    }

    fn prepare(
        &self,
        _: &Profile,
        _: &CoreOptions,
        _: &LinkOptions,
        _: BuildProgress,
    ) -> Result<Box<dyn BackendLauncher>, BackendError> {
        Ok(Box::new(self.clone()))
    }

    fn prepare_for_doctor(
        &self,
        _: &Profile,
        _: &CoreOptions,
        _: &LinkOptions,
    ) -> Result<Option<Box<dyn BackendLauncher>>, BackendError> {
        Ok(Some(Box::new(DoctorLauncher(self.0.clone()))))
    }
}

/// Starts the command with the shorter time limit that suits the programs of `doctor`.
struct DoctorLauncher(String);

#[async_trait(?Send)]
impl BackendLauncher for DoctorLauncher {
    async fn start(&self, profile: &Profile) -> Result<Box<dyn Backend>, BackendError> {
        Ok(Box::new(Exec {
            timeout: profile_timeout(profile).unwrap_or(DOCTOR_TIMEOUT),
            ..Exec::new(&self.0, profile)?
        }))
    }
}

/// The profile's `exec.timeout_seconds`, if it sets one.
fn profile_timeout(profile: &Profile) -> Option<Duration> {
    profile
        .exec
        .as_ref()?
        .timeout_seconds
        .map(Duration::from_secs)
}

#[async_trait(?Send)]
impl BackendLauncher for ExecTarget {
    async fn start(&self, profile: &Profile) -> Result<Box<dyn Backend>, BackendError> {
        Ok(Box::new(Exec::new(&self.0, profile)?))
    }
}

#[async_trait(?Send)]
impl Backend for Exec {
    fn capabilities(&self) -> Capabilities {
        exec_capabilities()
    }

    async fn run_image(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, BackendError> {
        Ok(self.run(image, timing_seed, snapshots).await?)
    }

    async fn run_job(
        &mut self,
        job: &Job<'_>,
        _: Option<&Job<'_>>,
        _: LogSink<'_>,
    ) -> Result<JobResult, BackendError> {
        let start = &mut Instant::now();
        let run = self.run_checked(job).await?;
        let mut result = JobResult {
            packed: run.earlier,
            last: Some(run.observation),
            ..JobResult::default()
        };
        result.times.add_elapsed(Phase::Run, start);
        Ok(result)
    }

    async fn run_executable(
        &mut self,
        job: &ExecutableJob<'_>,
    ) -> Result<ExecutableRun, BackendError> {
        Ok(self.run_to_tohost(job).await?)
    }
}

/// The backend that starts an outside simulator for each job.
pub struct Exec {
    template: CommandTemplate,
    profile: Profile,
    /// The time limit of one run.
    timeout: Duration,
    /// Whether any run has finished, which shows that the command and the profile go together.
    is_known_to_work: bool,
    /// Whether test programs have shown that the simulator's exit status reflects `tohost`.
    reports_tohost: bool,
    /// `None` if each run needs a start of its own.
    packing: Option<Packing>,
}

impl Exec {
    pub fn new(command: &str, profile: &Profile) -> Result<Exec, ExecError> {
        let template = CommandTemplate::new(command, profile)?;
        Ok(Exec {
            packing: Packing::new(profile, &template),
            template,
            profile: profile.clone(),
            timeout: profile_timeout(profile).unwrap_or(DEFAULT_TIMEOUT),
            is_known_to_work: false,
            reports_tohost: false,
        })
    }

    /// Runs an image once. It takes no block snapshots, because nothing can halt the harts of an
    /// outside simulator.
    pub async fn run(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, ExecError> {
        let job = Job::single(image, timing_seed, snapshots);
        Ok(self.run_checked(&job).await?.observation)
    }

    /// Runs a job in one start of the simulator, and rules out that the command is to blame for a
    /// failure.
    async fn run_checked(&mut self, job: &Job<'_>) -> Result<Invocation, ExecError> {
        if job.runs > 1 {
            self.try_packing(job.image).await;
        }
        let start = Instant::now();
        let run = self.simulate(job).await?;
        if let (Some(packing), Ending::Finished) = (&mut self.packing, run.observation.ending) {
            let runs = run.earlier.len() as u64 + 1;
            packing.note_time(runs.saturating_mul(job.image.length), start.elapsed());
        }
        // A wrong command, too few harts or an overloaded machine can cause a hang or a trap that
        // looks like a bug in the CPU. To rule those out, check that an empty program works.
        let may_be_setup_error = match run.observation.ending {
            Ending::Finished => false,
            Ending::StrayTrap { .. } => !self.is_known_to_work,
            Ending::Watchdog | Ending::Wedged => true,
        };
        if may_be_setup_error {
            self.check_with_empty_program(job.image).await?;
        }
        self.is_known_to_work = true;
        Ok(run)
    }

    /// Runs an ELF, and derives its `tohost` value from the exit status. Simulators consume the
    /// value at once, and exit with `tohost >> 1` as their status.
    async fn run_to_tohost(&mut self, job: &ExecutableJob<'_>) -> Result<ExecutableRun, ExecError> {
        if !self.reports_tohost {
            for value in [elf::PASSED, 3] {
                self.check_exit_status(value).await?;
            }
            self.reports_tohost = true;
        }
        let (status, command, output) = self.run_elf(&job.executable.file, job.timing_seed).await?;
        let code = status.map(|status| {
            status.code().ok_or(ExecError::Failed {
                command,
                status,
                output,
            })
        });
        Ok(ExecutableRun {
            tohost: code.transpose()?.map(|code| (code as u64) << 1 | 1),
            ..ExecutableRun::default()
        })
    }

    /// Runs a program that writes `value` to `tohost`, and checks that the simulator exits with
    /// success if and only if `value` means a pass.
    async fn check_exit_status(&self, value: u64) -> Result<(), ExecError> {
        let source = format!(
            "bnez a0, 1f; la t0, tohost; li t1, {value}; sw t1, 0(t0); sw zero, 4(t0); 1: j 1b\n\
  .balign 4096; tohost: .dword 0; fromhost: .dword 0"
        );
        let file = elf::with_own_assembler(&format!("csrr a0, mhartid; {source}"), &self.profile);
        let (status, command, output) =
            self.run_elf(&file.expect("the source is fixed"), 0).await?;
        match status {
            Some(status) if status.success() == (value == elf::PASSED) => Ok(()),
            Some(status) if value == elf::PASSED => Err(ExecError::Failed {
                command,
                status,
                output,
            }),
            _ => Err(ExecError::NoResult {
                command,
                cause: ResultError::IgnoresTohost { value },
                output,
            }),
        }
    }

    /// Runs the simulator on the ELF `file`. Returns its exit status (`None` after a timeout), its
    /// command line, and the end of its output.
    async fn run_elf(
        &self,
        file: &[u8],
        timing_seed: u32,
    ) -> Result<(Option<ExitStatus>, String, String), ExecError> {
        let scratch = RunFolder::new(file, self.profile.memory.ram_base)?;
        let words = self.template.fill(&self.profile, &scratch, timing_seed);
        let command = self.template.show(&words);
        tracing::debug!("running {command}");
        let status = process::run(self.template.program(), &words, &scratch, self.timeout).await?;
        Ok((status, command, scratch.last_output()))
    }

    /// Fails unless the simulator finishes a program in which every hart exits at once.
    async fn check_with_empty_program(&self, original: &Image) -> Result<(), ExecError> {
        let image = empty_image(original, &self.profile);
        let run = self
            .simulate(&Job::single(&image, 0, Snapshots::End))
            .await?;
        if run.observation.ending == Ending::Finished {
            return Ok(());
        }
        Err(ExecError::NoResult {
            command: run.command,
            cause: ResultError::EmptyProgramHangs {
                seconds: self.timeout.as_secs(),
                harts: self.profile.harts,
                profile: self.profile.name.clone(),
            },
            output: run.output,
        })
    }

    /// Runs an empty program twice in one start, unless that has been tried. If it fails, as when the
    /// simulator lacks the RAM, each run gets a start of its own from now on.
    async fn try_packing(&mut self, original: &Image) {
        if self.packing.as_ref().is_none_or(|p| p.is_known_to_work) {
            return;
        }
        let image = empty_image(original, &self.profile);
        let twice = Job {
            runs: 2,
            ..Job::single(&image, 0, Snapshots::End)
        };
        let has_finished = |run: Invocation| run.observation.ending == Ending::Finished;
        let works = self.simulate(&twice).await.is_ok_and(has_finished);
        tracing::info!("several runs in one start of the simulator work: {works}");
        match &mut self.packing {
            Some(packing) if works => packing.is_known_to_work = true,
            packing => *packing = None,
        }
    }

    /// Writes the job's image as an ELF, runs the simulator on it, and reads the results.
    async fn simulate(&self, job: &Job<'_>) -> Result<Invocation, ExecError> {
        let (image, timing_seed) = (job.image, job.timing_seed);
        let packing = self.packing.as_ref();
        let (standalone, profile, timeout) = match packing.and_then(|p| Some((p.pack(job)?, p))) {
            Some((packed, packing)) => {
                let limit = packing.time_limit(packed.runs, image.length, self.timeout);
                (packed, &packing.profile, limit)
            }
            None => {
                let single = Standalone::new(image, &self.profile, timing_seed)?;
                (single, &self.profile, self.timeout)
            }
        };
        let scratch = RunFolder::new(&standalone.to_elf()?, profile.memory.ram_base)?;
        let words = self.template.fill(profile, &scratch, timing_seed);
        let command = self.template.show(&words);
        tracing::debug!("running {command}");
        let status = process::run(self.template.program(), &words, &scratch, timeout).await?;

        let output = scratch.last_output();
        let signature = &standalone.signature;
        let bytes = match self.template.maps_memory() {
            true => scratch.read_memory(signature.range()),
            false => scratch.read_signature(signature.range()),
        };
        let earlier = signature.read_earlier(bytes.as_deref().unwrap_or_default());
        let observation = match status {
            Some(status) if !status.success() => {
                return Err(ExecError::Failed {
                    command,
                    status,
                    output,
                });
            }
            Some(_) => {
                bytes.and_then(|bytes| signature.read(&bytes).ok_or(ResultError::StoppedEarly))
            }
            None => {
                let bytes = bytes.unwrap_or_default();
                match signature.read(&bytes) {
                    Some(_) => Err(ResultError::DidNotExit),
                    None => Ok(Observation {
                        memory: results_in_memory(image, &scratch).unwrap_or_default(),
                        ..signature.read_unfinished(&bytes)
                    }),
                }
            }
        };
        let earlier = earlier.ok_or(ResultError::StoppedEarly);
        match observation.and_then(|last| Ok((earlier?, last))) {
            Ok((earlier, observation)) => Ok(Invocation {
                earlier,
                observation,
                command,
                output,
            }),
            Err(cause) => Err(ExecError::NoResult {
                command,
                cause,
                output,
            }),
        }
    }
}

/// The observations from one start of the simulator, with the command line and output to show in an
/// error.
struct Invocation {
    /// What the runs before the last left behind.
    earlier: Vec<Observation>,
    /// What the last run left behind: how it ended, the harts' registers and the logged results.
    observation: Observation,
    command: String,
    output: String,
}

/// The image's result ranges after a hang. `None` unless the simulator keeps its RAM in a file.
fn results_in_memory(image: &Image, scratch: &RunFolder) -> Option<Vec<Segment>> {
    let read = |range: &std::ops::Range<u64>| {
        let bytes = scratch.read_memory(range.clone()).ok()?;
        Some(Segment {
            address: range.start,
            bytes,
        })
    };
    image.results.iter().map(read).collect()
}

/// An image in which every hart exits at once. It dumps the same CSRs as `original`, so that it
/// too hangs on a simulator that lacks one of them.
fn empty_image(original: &Image, profile: &Profile) -> Image {
    let source = format!(
        "j 1f; .zero 12; 1: li x31, {}; j {:#x}; .balign 8",
        layout::EXIT_FINISHED,
        profile.memory.ram_base + layout::EXIT_OFFSET
    );
    let address = profile.memory.ram_base + layout::ENTRY_OFFSET;
    let code = crate::isa::assemble(&source, address, profile.xlen(), &Default::default());
    let bytes = code
        .expect("the source is fixed but for a near address")
        .bytes;
    Image {
        segments: vec![Segment { address, bytes }],
        results: Vec::new(),
        csrs: original.csrs.clone(),
        length: 3,
        checkpoints: vec![Vec::new(); profile.harts],
    }
}
