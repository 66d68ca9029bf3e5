//! The ways in which building a SoC, or reading its description, can fail.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::ExitStatus,
};

use crate::input::InputError;

/// Why a SoC could not be built, or its description read.
#[derive(Debug, thiserror::Error)]
pub enum SocError {
    /// The profile has no `[litex]` table, so there is no SoC to build.
    #[error("this profile has no [litex] table, so there is no SoC to build")]
    NoLitexTable,
    /// Something is wrong with the files of `--rtl`.
    #[error("--rtl: {0}")]
    Rtl(RtlError),
    /// Something is wrong with the files of the profile's `litex.sources`.
    #[error("litex.sources: {0}")]
    Sources(RtlError),
    /// The program that the user has named in an environment variable does not exist.
    #[error("{variable}: {}: {cause}", name.display())]
    UserTool {
        variable: &'static str,
        name: OsString,
        cause: which::Error,
    },
    /// The Python build found that the profile, `--rtl` or `--fault` asks for something impossible.
    #[error("{output}")]
    Refused { output: String },
    /// An outside program that the build needs cannot be used.
    #[error("`{name}` {problem}. On Debian or Ubuntu: sudo apt-get install {package}")]
    Tool {
        name: &'static str,
        problem: ToolProblem,
        package: &'static str,
    },
    /// A step of the build failed.
    #[error("{step} failed:\n{output}\n{advice}")]
    Build {
        step: String,
        output: String,
        advice: &'static str,
    },
    #[error("cannot use {path}: {cause}. Set HARTFUZZ_CACHE to a folder with 1 GB of room")]
    Cache { path: PathBuf, cause: io::Error },
    /// The `csr.json` or `csr.csv` at `path` cannot be used.
    #[error("{path} does not describe a SoC for this hartfuzz: {cause}")]
    Description {
        path: PathBuf,
        cause: DescriptionError,
    },
}

impl SocError {
    /// Whether the user's input is at fault, and not a tool.
    pub fn is_bad_input(&self) -> bool {
        !matches!(
            self,
            SocError::Tool { .. } | SocError::Build { .. } | SocError::Cache { .. }
        )
    }

    /// For `map_err`: reports an I/O error on `path` as a problem with the cache.
    pub(super) fn cache(path: &Path) -> impl FnOnce(io::Error) -> SocError {
        let path = path.to_owned();
        |cause| SocError::Cache { path, cause }
    }
}

/// Why an outside program cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ToolProblem {
    #[error("is not on PATH")]
    NotFound,
    #[error("does not start: {0}")]
    CannotStart(io::Error),
    #[error("fails ({status}): {message}")]
    Failed { status: ExitStatus, message: String },
    #[error("is too old: {version}")]
    TooOld { version: String },
    /// Python cannot make a virtual environment.
    #[error("cannot make a virtual environment")]
    NoVenv,
}

/// What is wrong with the Verilog files and `.f` lists of `--rtl`.
#[derive(Debug, thiserror::Error)]
pub enum RtlError {
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: InputError },
    #[error("{path} is not a file of at most {max_mib} MiB")]
    NotAFileOrTooLarge { path: PathBuf, max_mib: u64 },
    #[error("lists nest more than {max} deep; does one name itself?")]
    NestedTooDeep { max: usize },
    #[error("the lists hold more than {max} words")]
    TooManyWords { max: usize },
    #[error("`{option}` needs an operand")]
    MissingOperand { option: String },
    #[error(
        "`{option}` is not supported; use files, +incdir+, +define+, -I, -D, -f, -F, -v and -y"
    )]
    UnsupportedOption { option: String },
    #[error("the environment variable `{name}` is not set")]
    UnsetVariable { name: String },
    #[error("this `/*` is never closed")]
    UnclosedComment,
    #[error("a `\"` is not closed on its line")]
    UnclosedQuote,
    /// A `${` or `$(` in a `.f` list is never closed.
    #[error("a `${{` or `$(` is never closed")]
    UnclosedVariable,
    #[error("the lists name no Verilog file")]
    NoVerilog,
    #[error("path contains invalid UTF-8 characters")]
    PathNotUtf8,
    #[error("the RTL was edited while it was being built; run the command again")]
    EditedDuringBuild,
    /// `cause` arose at this line of a `.f` list.
    #[error("{list}:{line}: {cause}")]
    InList {
        list: PathBuf,
        line: usize,
        cause: Box<RtlError>,
    },
}

impl RtlError {
    /// Wraps the error with the `.f` list and line that led to it. If a list includes itself, that
    /// place is shown only once.
    pub(super) fn in_list(self, list: &Path, line: usize) -> RtlError {
        RtlError::InList {
            list: list.to_owned(),
            line,
            cause: Box::new(self.without_place((list, line))),
        }
    }

    /// This error without the `InList` wrapper for `place`, which is a list and a line of it.
    fn without_place(self, place: (&Path, usize)) -> RtlError {
        match self {
            RtlError::InList { list, line, cause } if (list.as_path(), line) == place => *cause,
            RtlError::InList { list, line, cause } => RtlError::InList {
                list,
                line,
                cause: Box::new(cause.without_place(place)),
            },
            other => other,
        }
    }
}

/// What is wrong with a `csr.json` or `csr.csv`. Each `name` is a constant's, without its prefix.
#[derive(Debug, thiserror::Error)]
pub enum DescriptionError {
    #[error(transparent)]
    Unreadable(#[from] InputError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The SoC has no memory region named `hartfuzz`.
    #[error("it lacks the memory region `hartfuzz`")]
    MissingRegion,
    #[error("it lacks the constant `hartfuzz_{name}`, which add_hartfuzz leaves")]
    MissingConstant { name: &'static str },
    #[error("`hartfuzz_{name}` is `{text}`, not from {min} to {max}")]
    OutOfRange {
        name: &'static str,
        text: String,
        min: u32,
        max: u32,
    },
    #[error("`hartfuzz_{name}` is {size}, not a power of two")]
    NotPowerOfTwo { name: &'static str, size: u32 },
    #[error("it gives `hartfuzz_{name}` two values, as if it described two SoCs")]
    TwoValues { name: String },
    #[error("its gateware has version {found}, not {expected}")]
    Version { found: u32, expected: u32 },
    #[error("there is no driver for the debug bus `{kind}`")]
    UnknownDebugBus { kind: String },
}

/// Why the programs of a profile cannot run on a SoC.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProfileMismatch {
    /// The SoC was built from a profile with another value of `key`.
    #[error("its {key} is `{found}`, and {profile}'s is `{expected}`")]
    Key {
        profile: String,
        key: &'static str,
        found: String,
        expected: String,
    },
    /// The SoC and the profile differ in their number of harts.
    #[error("it has {found} harts, and {profile} has {expected}")]
    Harts {
        profile: String,
        found: usize,
        expected: usize,
    },
    /// The SoC and the profile differ in the address of RAM.
    #[error("its RAM is at {found:#x}, and {profile}'s at {expected:#x}")]
    RamBase {
        profile: String,
        found: u32,
        expected: u64,
    },
    /// The SoC has less RAM than the profile needs.
    #[error("it has {found} bytes of RAM, and {profile} needs {needed}")]
    RamSize {
        profile: String,
        found: u32,
        needed: u64,
    },
}
