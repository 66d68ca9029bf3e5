//! Runs self-checking ELF or assembly files, which report through `tohost`, as a regression suite.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::run_loop::{RunError, Runner};
use crate::{
    backend::{ExecutableJob, ExecutableRun},
    generate::timing_seed,
    input::{self, InputError},
    profile::Profile,
    program::elf::{self, BuildError, ElfError, Executable, PASSED},
};

/// The runs of each file, unless the user says how many.
pub const DEFAULT_RUNS: u32 = 5;
/// The size limit of a test's ELF or assembly file.
const MAX_FILE_BYTES: u64 = 128 << 20;
/// How many levels of subfolders are searched for test files.
const MAX_DEPTH: usize = 4;
const ELF_MAGIC: &[u8] = b"\x7fELF";

/// Why a file cannot be run. The caller adds its name.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Read(#[from] InputError),
    #[error("it is no plain file")]
    NotAFile,
    /// The folder holds no test file.
    #[error("it is a folder with no .S or .elf file in it")]
    EmptyFolder,
    /// The file is neither an ELF nor text.
    #[error("it is neither an ELF nor text")]
    Binary,
    /// The assembly could not be built into an ELF.
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    Elf(#[from] ElfError),
}

impl From<io::Error> for LoadError {
    fn from(error: io::Error) -> Self {
        Self::Read(error.into())
    }
}

/// The test files that `path` names: the file itself, or the `.S` and `.elf` files in and below a
/// folder.
pub fn find_files(path: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    collect(path, MAX_DEPTH, &mut found);
    found.sort();
    if found.is_empty() {
        found.push(path.to_owned());
    }
    found
}

/// Adds the test files in `folder`, and in `depth` more levels of subfolders, to `found`.
fn collect(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name());
        // Skip hidden files, and a finding's `program.elf`, which does not check its own results.
        if name.as_encoded_bytes().starts_with(b".") || name == "program.elf" {
            continue;
        } else if path.is_dir() && depth > 0 && fs::read_dir(&path).is_ok() {
            collect(&path, depth - 1, found);
        } else if path.is_dir() || path.extension().is_some_and(|e| e == "S" || e == "elf") {
            // List a folder that cannot be searched as if it were a test, so that it gives an error
            // and is not silently skipped.
            found.push(path);
        }
    }
}

/// Reads an ELF, or builds one from assembly.
pub fn load(path: &Path, profile: &Profile) -> Result<Executable, LoadError> {
    match path.metadata()?.file_type() {
        kind if kind.is_dir() => {
            return fs::read_dir(path)
                .map_or_else(|error| Err(error.into()), |_| Err(LoadError::EmptyFolder));
        }
        kind if !kind.is_file() => return Err(LoadError::NotAFile),
        _ => {}
    }
    let (mut bytes, limit) = (Vec::new(), MAX_FILE_BYTES);
    if File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(InputError::TooLarge { limit }.into());
    }
    if !bytes.starts_with(ELF_MAGIC) {
        let source = input::read(&bytes[..], limit)?;
        if source.contains('\0') {
            return Err(LoadError::Binary);
        }
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        bytes = elf::build(&source, Some(folder.unwrap_or(Path::new("."))), profile)?;
    }
    Ok(Executable::parse(bytes, profile)?)
}

/// How often each file runs, and under which timings.
#[derive(Clone, Copy)]
pub struct SuiteOptions {
    pub runs: u32,
    /// The seed from which each run's timing seed is derived.
    pub seed: u64,
    /// The cycles after which a run counts as hung. With `None`, the backend picks them.
    pub cycles: Option<u64>,
}

impl SuiteOptions {
    pub const DEFAULT: Self = Self {
        runs: DEFAULT_RUNS,
        seed: 0,
        cycles: None,
    };

    /// The job for the run with the index `run`, which has a timing seed of its own.
    pub fn job<'a>(&self, executable: &'a Executable, run: u32) -> ExecutableJob<'a> {
        ExecutableJob {
            executable,
            timing_seed: timing_seed(self.seed, 0, run),
            cycles: self.cycles,
        }
    }
}

/// How often one file was run, and how often it failed.
#[derive(Default)]
pub struct FileResult {
    pub runs: u32,
    /// The number of runs that failed.
    pub failed: u32,
    pub first_failure: Option<FailedRun>,
}

pub struct FailedRun {
    /// The number of the run, from 1.
    pub number: u32,
    pub run: ExecutableRun,
}

impl fmt::Display for FailedRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run {} ", self.number)?;
        match (&self.run.assertion, self.run.tohost) {
            (Some(failed), _) => {
                write!(f, "broke the assertion at {}:{}", failed.file, failed.line)?
            }
            (None, None) => f.write_str("wrote nothing to tohost in time")?,
            (None, Some(value)) if value & 1 == 0 || value >> 48 != 0 => write!(
                f,
                "wrote {value:#x} to tohost, a request to the host that is not served"
            )?,
            (None, Some(value)) => write!(f, "wrote {value} to tohost")?,
        }
        match self.run.rounds.filter(|_| self.run.assertion.is_none()) {
            Some(done) => write!(f, ", in round {}", done + 1),
            None => Ok(()),
        }
    }
}

/// Runs a file `options.runs` times, each with another timing seed. It stops after the first hang,
/// because a hang takes long.
pub async fn run_file(
    runner: &mut Runner,
    executable: &Executable,
    options: SuiteOptions,
) -> Result<FileResult, RunError> {
    let mut result = FileResult::default();
    while result.runs < options.runs {
        let run = runner
            .run_executable(&options.job(executable, result.runs))
            .await?;
        result.runs += 1;
        if run.tohost == Some(PASSED) && run.assertion.is_none() {
            continue;
        }
        runner.check_wiring().await?;
        let has_hung = run.tohost.is_none();
        result.failed += 1;
        result.first_failure.get_or_insert(FailedRun {
            number: result.runs,
            run,
        });
        if has_hung {
            break;
        }
    }
    Ok(result)
}
