//! The target `exec:COMMAND`: a simulator outside LiteX, started once a run on a self-contained ELF.

mod command;
mod process;
mod scratch;
#[cfg(test)]
mod tests;

use std::{io, process::ExitStatus, time::Duration};

#[cfg(any(test, fuzzing))]
pub use scratch::parse_signature;

use super::Snapshots;
use crate::{
    profile::Profile,
    program::{
        Ending, Image, Observation, Segment,
        elf::{ExportError, Standalone},
        layout,
    },
};
use command::Template;
use scratch::Scratch;

/// An RTL simulator of a large core runs some thousand instructions a second.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error("exec: {0}")]
    Usage(String),
    #[error("cannot run `{program}`: {cause}")]
    Start { program: String, cause: io::Error },
    #[error("`{command}` failed ({status}){output}")]
    Failed {
        command: String,
        status: ExitStatus,
        output: String,
    },
    #[error("`{command}` gave no result: {cause}{output}")]
    NoResult {
        command: String,
        cause: String,
        output: String,
    },
    #[error("cannot use a temporary file: {0}")]
    Scratch(#[from] io::Error),
    #[error(transparent)]
    Export(#[from] ExportError),
}

impl ExecError {
    /// Whether the command line or the profile is at fault, rather than the simulator.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Usage(_) | Self::Export(_))
    }
}

pub struct Exec {
    template: Template,
    profile: Profile,
    timeout: Duration,
    /// Whether any run has finished, which shows that the command and the profile go together.
    proven: bool,
}

impl Exec {
    pub fn new(command: &str, profile: &Profile) -> Result<Exec, ExecError> {
        let seconds = profile.exec.as_ref().and_then(|exec| exec.timeout_seconds);
        Ok(Exec {
            template: Template::new(command, profile)?,
            profile: profile.clone(),
            timeout: seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs),
            proven: false,
        })
    }

    /// Nothing halts the harts of an outside simulator, so there are never block snapshots.
    pub async fn run(
        &mut self,
        image: &Image,
        timing_seed: u32,
        _: Snapshots,
    ) -> Result<Observation, ExecError> {
        let run = self.simulate(image, timing_seed).await?;
        // A wrong command, too few harts or an overloaded machine would look like the CPU's fault.
        let doubtful = match run.observation.ending {
            Ending::Finished => false,
            Ending::StrayTrap { .. } => !self.proven,
            Ending::Watchdog | Ending::Wedged => true,
        };
        if doubtful {
            self.prove(image).await?;
        }
        self.proven = true;
        Ok(run.observation)
    }

    /// Fails unless the simulator finishes a program in which every hart leaves at once.
    async fn prove(&self, like: &Image) -> Result<(), ExecError> {
        let run = self.simulate(&empty_image(like, &self.profile), 0).await?;
        if run.observation.ending == Ending::Finished {
            return Ok(());
        }
        Err(ExecError::NoResult {
            command: run.command,
            cause: format!(
                "it does not end even an empty program in {} s. Does it have the {} harts, the \
                 ISA and the memory map of the profile {}, and does it watch `tohost`?",
                self.timeout.as_secs(),
                self.profile.harts,
                self.profile.name
            ),
            output: run.output,
        })
    }

    async fn simulate(&self, image: &Image, timing_seed: u32) -> Result<Run, ExecError> {
        let standalone = Standalone::new(image, &self.profile, timing_seed)?;
        let scratch = Scratch::new(&standalone.to_elf()?, self.profile.memory.ram_base)?;
        let words = self.template.fill(&self.profile, &scratch, timing_seed);
        let status = process::run(self.template.program(), &words, &scratch, self.timeout).await?;

        let (command, output) = (self.template.show(&words), scratch.last_output());
        let signature = &standalone.signature;
        let bytes = match self.template.maps_memory() {
            true => scratch.read_memory(signature.range()),
            false => scratch.read_signature(signature.range()),
        };
        let observation = match status {
            Some(status) if !status.success() => {
                return Err(ExecError::Failed {
                    command,
                    status,
                    output,
                });
            }
            Some(_) => bytes.and_then(|bytes| {
                let unfinished = "it stopped before the program's end";
                signature.read(&bytes).ok_or_else(|| unfinished.to_owned())
            }),
            None => {
                let bytes = bytes.unwrap_or_default();
                match signature.read(&bytes) {
                    Some(_) => Err("the program ended, but the simulator went on".to_owned()),
                    None => Ok(Observation {
                        memory: results_in_memory(image, &scratch).unwrap_or_default(),
                        ..signature.read_unfinished(&bytes)
                    }),
                }
            }
        };
        match observation {
            Ok(observation) => Ok(Run {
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

struct Run {
    observation: Observation,
    command: String,
    output: String,
}

/// The results as a hang left them, if the simulator keeps its RAM in a file.
fn results_in_memory(image: &Image, scratch: &Scratch) -> Option<Vec<Segment>> {
    let read = |range: &std::ops::Range<u64>| {
        let bytes = scratch.read_memory(range.clone()).ok()?;
        Some(Segment {
            address: range.start,
            bytes,
        })
    };
    image.results.iter().map(read).collect()
}

/// It dumps the same CSRs as `like`, since a missing one would keep every hart from leaving.
fn empty_image(like: &Image, profile: &Profile) -> Image {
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
        csrs: like.csrs.clone(),
        length: 3,
        checkpoints: vec![Vec::new(); profile.harts],
    }
}
