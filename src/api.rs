//! The library's public API: generate a program, run it on a target, and check the run.

use std::fmt;

use tokio::runtime::{Builder, Runtime};

use crate::{
    backend::{CoreOptions, LinkOptions, PreparedTarget, Snapshots, TargetName},
    finding::Diagnosis,
    generate::Generator,
    profile::Profile,
    program::{self, Observation, elf, listing},
    runner::Runner,
    verdict::Judge,
};

/// Bad input, or a tool that failed. A bug in the CPU is not an error, but a [`Verdict`].
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<dyn std::error::Error + Send + Sync>);

/// Wraps any error in the API's [`Error`].
fn error(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error(cause.into())
}

/// A multi-hart core, as its profile describes it.
pub struct Core(Generator);

impl Core {
    /// Loads a core by the name of a built-in SoC, such as `rocket2`, or the path of a profile.
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        let profile = Profile::load(name_or_path).map_err(error)?;
        Generator::new(&profile).map(Self).map_err(error)
    }

    /// Generates a program. The same seed and index give the same program on every machine,
    /// within one release.
    pub fn generate(&self, seed: u64, index: u64) -> Program {
        Program {
            code: self.0.program(seed, index).0,
            profile: self.0.profile().clone(),
        }
    }
}

/// A random program, with its expected results.
pub struct Program {
    code: program::Program,
    profile: Profile,
}

impl Program {
    /// The number of test instructions that a run executes.
    pub fn instructions(&self) -> u64 {
        self.code.instructions
    }

    /// The program's disassembly, hart by hart.
    pub fn listing(&self) -> String {
        listing::whole(&self.code)
    }

    /// An ELF that runs the program in any simulator.
    pub fn to_elf(&self, timing_seed: u32) -> Result<Vec<u8>, Error> {
        elf::export(&self.code.image, &self.profile, timing_seed).map_err(error)
    }
}

/// Where programs run. Its methods block, so async code must call them on a thread of its own.
pub struct Target {
    runner: Runner,
    profile: Profile,
    runtime: Runtime,
}

impl Target {
    /// The built-in machine that reorders accesses as far as the memory model allows.
    pub fn model(core: &Core) -> Result<Self, Error> {
        Self::start(core, "model", &CoreOptions::default())
    }

    /// Starts a Verilator simulation of the core. Modules in the `rtl` files replace the core's
    /// own, as with `--rtl`. The first call builds the simulator, which takes some minutes.
    pub fn simulator(core: &Core, rtl: &[&std::path::Path]) -> Result<Self, Error> {
        let options = CoreOptions {
            rtl: rtl.iter().map(|path| path.to_path_buf()).collect(),
            ..CoreOptions::default()
        };
        Self::start(core, "sim", &options)
    }

    /// An outside simulator, as for `--target exec:COMMAND`.
    pub fn command(core: &Core, command: &str) -> Result<Self, Error> {
        Self::start(core, &format!("exec:{command}"), &CoreOptions::default())
    }

    /// Builds and starts the target that `target` names, in the syntax of `--target`.
    fn start(core: &Core, target: &str, options: &CoreOptions) -> Result<Self, Error> {
        let target: TargetName = target.parse().map_err(error)?;
        let (profile, link) = (core.0.profile().clone(), LinkOptions::default());
        let target =
            PreparedTarget::new(&target, &profile, options, &link, &mut |_| {}).map_err(error)?;
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(error)?;
        let runner = runtime.block_on(Runner::start(&target)).map_err(error)?;
        Ok(Self {
            runner,
            profile,
            runtime,
        })
    }

    /// Runs a program that was generated for this target's core. Each `timing_seed` gives the harts
    /// a different relative timing.
    pub fn run<'a>(&mut self, program: &'a Program, timing_seed: u32) -> Result<Run<'a>, Error> {
        if program.profile != self.profile {
            return Err(error("the program was generated for another core"));
        }
        let run = self
            .runner
            .run_image(&program.code.image, timing_seed, Snapshots::End);
        let observation = self.runtime.block_on(run).map_err(error)?;
        Ok(Run {
            program,
            observation,
        })
    }
}

/// One run of a program: the values that the harts logged, and their final state.
pub struct Run<'a> {
    program: &'a Program,
    /// What a run left behind: how it ended, the harts' registers and the logged results.
    observation: Observation,
}

impl Run<'_> {
    /// Judges the run with the reference simulator's results and the memory model.
    pub fn check(&self) -> Result<Verdict, Error> {
        let Program { code, profile } = self.program;
        let mut judge = Judge::new(profile.memory_model);
        judge.errata.clone_from(&profile.errata);
        let verdict = judge.judge(code, &self.observation).map_err(error)?;
        Ok(match verdict.diagnosis {
            Some(diagnosis) if diagnosis.waiver(profile).is_some() => Verdict::Waived,
            Some(diagnosis) => Verdict::Wrong(Finding(Box::new(diagnosis))),
            None if verdict.tally.undecided > 0 => Verdict::Undecided,
            None => Verdict::Allowed,
        })
    }
}

/// The result of checking one run against the ISA and the memory model.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The ISA allows all that the harts did.
    Allowed,
    /// The harts did something that the ISA forbids.
    Wrong(Finding),
    /// The harts did something forbidden, which an erratum of the profile waives.
    Waived,
    /// No violation was found, but the memory-model checker reached its search limit on a part of
    /// the run.
    Undecided,
}

/// What went wrong in a run. It displays as its whole explanation.
#[derive(Debug, PartialEq, Eq)]
pub struct Finding(Box<Diagnosis>);

impl Finding {
    /// Which detector fired, as in the JSON summary:
    /// `state`, `memory-order`, `interrupt`, `trap` or `hang`.
    pub fn kind(&self) -> &str {
        self.0.kind.name()
    }

    /// What went wrong, in one line.
    pub fn summary(&self) -> &str {
        &self.0.summary
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}\n\n{}",
            self.kind(),
            self.summary(),
            self.0.details
        )
    }
}
