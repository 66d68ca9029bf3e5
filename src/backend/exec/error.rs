//! What can go wrong with an outside simulator.

use std::{io, process::ExitStatus};

use crate::{backend::error::BackendError, program::elf::ExportError};

/// Why the outside simulator of `--target exec:COMMAND` could not run a program.
#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    /// The text of the command is wrong.
    #[error("exec: {0}")]
    Usage(UsageError),
    #[error("cannot run `{program}`: {cause}")]
    Start { program: String, cause: io::Error },
    /// The simulator ended with an exit status that means failure.
    #[error("`{command}` failed ({status}){output}")]
    Failed {
        command: String,
        status: ExitStatus,
        output: String,
    },
    /// The simulator ran, but its files hold no usable result.
    #[error("`{command}` gave no result: {cause}{output}")]
    NoResult {
        command: String,
        cause: ResultError,
        output: String,
    },
    /// A temporary file of the run could not be created or written.
    #[error("cannot use a temporary file: {0}")]
    Scratch(#[from] io::Error),
    /// The program could not be turned into an ELF.
    #[error(transparent)]
    Export(#[from] ExportError),
}

impl ExecError {
    /// Whether the command line or the profile is at fault, rather than the simulator.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Usage(_) | Self::Export(_))
    }
}

impl From<ExecError> for BackendError {
    fn from(error: ExecError) -> Self {
        match error.is_bad_input() {
            true => Self::input(error),
            false => Self::failed(error),
        }
    }
}

/// What is wrong with the text of the command.
#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    /// Nothing follows `exec:`.
    #[error("the command is missing, as in `--soc spike --target exec:spike`")]
    MissingCommand,
    /// The command cannot be split into words, as when a quote is not closed.
    #[error("{cause} in `{text}`")]
    Quoting {
        text: String,
        cause: shell_words::ParseError,
    },
    #[error("unknown placeholder {written}; there are {}", known.join(" "))]
    UnknownPlaceholder {
        written: String,
        known: Vec<&'static str>,
    },
    #[error("profile {profile}: exec.arguments: {cause}")]
    ProfileArguments { profile: String, cause: Box<Self> },
    #[error(
        "`{command}` has no {{elf}}, and the profile {profile} has no `exec.arguments` to add \
         one. For Spike or QEMU, give `--soc spike` or `--soc qemu`"
    )]
    NoElf { command: String, profile: String },
    #[error(
        "`{command}` needs either {{signature}} or {{memory}} to hand back its result, \
         as in `+signature={{signature}}`"
    )]
    NoResultFile { command: String },
}

/// Why a simulator's files hold no result.
#[derive(Debug, thiserror::Error)]
pub enum ResultError {
    #[error("cannot read {address:#x} from its memory file: {cause}")]
    MemoryFile { address: u64, cause: io::Error },
    /// The signature file cannot be read.
    #[error("cannot read its signature file: {0}")]
    SignatureFile(io::Error),
    #[error("its signature has {found} of {needed} bytes")]
    ShortSignature { found: usize, needed: u64 },
    #[error("line {line} of its signature is not hexadecimal bytes")]
    NotHexadecimal { line: usize },
    #[error("its exit status does not show that a program wrote {value} to `tohost`")]
    IgnoresTohost { value: u64 },
    /// The simulator exited before the program's end.
    #[error("it stopped before the program's end")]
    StoppedEarly,
    /// The program ended, but the simulator kept running.
    #[error("the program ended, but the simulator went on")]
    DidNotExit,
    /// The simulator does not finish even a program in which every hart exits at once.
    #[error(
        "it does not end even an empty program in {seconds} s. Does it have the {harts} harts, the \
         ISA and the memory map of the profile {profile}, and does it watch `tohost`?"
    )]
    EmptyProgramHangs {
        seconds: u64,
        harts: usize,
        profile: String,
    },
}
