//! Runs the embedded Python, in an environment of its own with pinned packages.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    thread,
};

use tempfile::TempDir;

use super::{
    cache::{self, Cache, Key},
    error::SocError,
    pinned::PinnedTool,
    sources,
    tools::Tool,
};
use crate::process::{self, ProcessGroup};

/// How many lines of a failed command's output are shown.
const SHOWN_LINES: usize = 20;
/// The exit status with which the Python build reports bad input
/// (`hartfuzz_soc.errors.InputError`).
const BAD_INPUT_STATUS: i32 = 2;
/// The PyPI package that installs conda packages. `requirements-dev.txt` names it too, for mypy.
const CONDA_CLIENT: &str = "py-rattler==0.30.0";

/// The Python of the user's own LiteX installation, if they have named one.
pub fn user_python() -> Option<OsString> {
    env::var_os("HARTFUZZ_PYTHON").filter(|path| !path.is_empty())
}

/// An interpreter that has LiteX, and the folder that holds hartfuzz's unpacked Python.
pub struct Python {
    /// The folder that holds hartfuzz's unpacked Python packages.
    sources: PathBuf,
    interpreter: PathBuf,
}

/// The exit status and output of a Python command.
struct CommandOutcome {
    status: ExitStatus,
    /// The name of the last build step that the command announced.
    last_step: String,
    output: String,
    /// The lines that the command reported for the user.
    results: Vec<String>,
}

impl CommandOutcome {
    /// The command's results, or its failure with `advice` for the user.
    fn into_result(self, advice: &'static str) -> Result<Vec<String>, SocError> {
        if self.status.success() {
            return Ok(self.results);
        }
        Err(SocError::Build {
            step: self.last_step,
            output: match self.output.is_empty() {
                true => self.status.to_string(),
                false => self.output,
            },
            advice,
        })
    }
}

impl Python {
    /// Unpacks hartfuzz's Python, and finds an interpreter with LiteX: the user's, or else one that
    /// it installs in the cache.
    pub fn prepare(cache: &Cache, progress: &mut dyn FnMut(&str)) -> Result<Python, SocError> {
        let sources = unpack_sources(cache, progress)?;
        if let Some(name) = user_python() {
            let interpreter = which::which(&name).map_err(|cause| SocError::UserTool {
                variable: "HARTFUZZ_PYTHON",
                name,
                cause,
            })?;
            return Ok(Python {
                sources,
                interpreter,
            });
        }
        let key = Key::default()
            .with(sources::REQUIREMENTS)
            .with(Tool::PYTHON.version()?);
        let environment = cache.entry("python", key);
        let python = Python {
            sources,
            interpreter: environment.join("bin/python"),
        };
        cache::fill_once(&environment, progress, |progress| {
            python.install(&environment, progress)
        })?;
        Ok(python)
    }

    /// Makes an empty virtual environment in the folder `environment`.
    fn create_environment(
        &self,
        environment: &Path,
        progress: &mut dyn FnMut(&str),
    ) -> Result<(), SocError> {
        let create = (Tool::PYTHON.name.as_ref(), &["venv"][..], environment);
        self.run("creating a Python environment", create, progress)?
            .into_result("On Debian or Ubuntu: sudo apt-get install python3-venv")
            .map(drop)
    }

    /// Makes a virtual environment in the folder `environment`, and installs LiteX and the cores.
    fn install(&self, environment: &Path, progress: &mut dyn FnMut(&str)) -> Result<(), SocError> {
        self.create_environment(environment, progress)?;
        let pip = ["pip", "install", "--quiet", "--no-deps", "--requirement"];
        let requirements = self.sources.join("requirements.txt");
        let install = (self.interpreter.as_ref(), &pip[..], &*requirements);
        self.run("installing LiteX and the cores with pip", install, progress)?
            .into_result("Check that pip reaches PyPI and that the cache has 1 GB of room")
            .map(drop)
    }

    /// Runs the build that the JSON file `request` describes, and returns the lines that it
    /// reports. `advice` is shown to the user if the build fails.
    pub fn build(
        &self,
        request: &Path,
        advice: &'static str,
        progress: &mut dyn FnMut(&str),
    ) -> Result<Vec<String>, SocError> {
        let build = (
            self.interpreter.as_ref(),
            &["hartfuzz_soc.build"][..],
            request,
        );
        let outcome = self.run("starting LiteX", build, progress)?;
        if outcome.status.code() == Some(BAD_INPUT_STATUS) {
            return Err(SocError::Refused {
                output: outcome.output,
            });
        }
        outcome.into_result(advice)
    }

    /// Runs Python where it can import LiteX and hartfuzz's own packages.
    pub fn run_for_user(&self, arguments: &[OsString]) -> Result<ExitStatus, SocError> {
        let mut command = Command::new(&self.interpreter);
        command.env("PYTHONPATH", self.combined_python_path());
        let status = process::run_in_foreground(command.args(arguments));
        status.map_err(|error| cannot_run("starting Python", self.interpreter.as_ref(), error))
    }

    /// A `PYTHONPATH` with hartfuzz's packages first, followed by the user's own `PYTHONPATH`.
    fn combined_python_path(&self) -> OsString {
        let mut path = self.sources.clone().into_os_string();
        for folder in env::split_paths(&env::var_os("PYTHONPATH").unwrap_or_default()) {
            // Make each entry absolute, because the build runs in another folder.
            if let Ok(folder) = std::path::absolute(folder) {
                path.extend([":".into(), folder.into_os_string()]);
            }
        }
        path
    }

    /// Runs `INTERPRETER -m MODULE_AND_OPTIONS PATH` in a scratch folder.
    fn run(
        &self,
        step: &str,
        (interpreter, module, path): (&OsStr, &[&str], &Path),
        progress: &mut dyn FnMut(&str),
    ) -> Result<CommandOutcome, SocError> {
        progress(step);
        let search_path = match user_python() {
            Some(_) => self.combined_python_path(),
            None => self.sources.clone().into_os_string(),
        };
        let mut command = Command::new(interpreter);
        command
            .arg("-m")
            .args(module)
            .arg(path)
            .env("PYTHONPATH", search_path)
            .env("PYTHONHASHSEED", "0")
            // Drop MAKEFLAGS: it may name the job server of an outer make, which this build cannot
            // reach.
            .env_remove("MAKEFLAGS");
        for tool in [PinnedTool::VERILATOR, PinnedTool::YOSYS] {
            command.envs(tool.path()?.map(|path| (tool.variable, path)));
        }
        tracing::info!("{step}: {command:?}");
        run_in_scratch(command, step, progress)
            .map_err(|error| cannot_run(step, interpreter, error))
    }
}

/// Unpacks the embedded Python into the cache, and returns its folder.
fn unpack_sources(cache: &Cache, progress: &mut dyn FnMut(&str)) -> Result<PathBuf, SocError> {
    let sources = cache.entry("sources", Key::default().with(sources::digest()));
    cache::fill_once(&sources, progress, |_| {
        sources::extract(&sources).map_err(SocError::cache(&sources))
    })?;
    Ok(sources)
}

/// Installs `tool` in the cache, unless it is there or the user has named a copy. A failure, as on a
/// machine that is offline, is only reported: the copy on `PATH` then stands in.
pub fn install_pinned(tool: PinnedTool, progress: &mut dyn FnMut(&str)) -> Result<(), SocError> {
    if tool.path()?.is_some() {
        return Ok(());
    }
    let cache = Cache::locate()?;
    let (sources, folder) = (unpack_sources(&cache, progress)?, tool.folder(&cache));
    let installed = cache::fill_once(&folder, progress, |progress| {
        // Run the conda installer in a temporary virtual environment, since a user's own Python may
        // lack the package `CONDA_CLIENT`.
        let environment = tempfile::tempdir_in(&folder).map_err(SocError::cache(&folder))?;
        let interpreter = environment.path().join("bin/python");
        let python = Python {
            sources,
            interpreter,
        };
        python.create_environment(environment.path(), progress)?;
        let step = format!("installing {} {} from conda-forge", tool.name, tool.version);
        let pip = ["pip", "install", "--quiet", "--retries=1"];
        let installer = ["hartfuzz_soc.conda_install", tool.name, tool.version];
        for (module, operand) in [(&pip[..], CONDA_CLIENT.as_ref()), (&installer, &*folder)] {
            python
                .run(
                    &step,
                    (python.interpreter.as_ref(), module, operand),
                    progress,
                )?
                .into_result("Check that PyPI and conda-forge can be reached")?;
        }
        Ok(())
    });
    if let Err(error) = installed {
        tracing::info!("{error}");
        progress(&tool.fallback_warning().unwrap_or_default());
    }
    Ok(())
}

/// The error for a build `step` whose Python `interpreter` does not start.
fn cannot_run(step: &str, interpreter: &OsStr, error: io::Error) -> SocError {
    SocError::Build {
        step: step.into(),
        output: format!("cannot run {}: {error}", interpreter.display()),
        advice: "Delete the cache's `python` folder to have it made again",
    }
}

/// A new temporary folder. It is in `/tmp` if the usual place has a space or another special
/// character in its path, which Verilator's makefiles refuse.
fn scratch_folder() -> io::Result<TempDir> {
    let usual = env::temp_dir();
    let is_plain = |c: char| c.is_alphanumeric() || "_/.-".contains(c);
    let suits_make = usual.is_absolute()
        && usual
            .to_str()
            .is_some_and(|path| path.chars().all(is_plain));
    let create = |parent: &Path| {
        tempfile::Builder::new()
            .prefix("hartfuzz-")
            .tempdir_in(parent)
    };
    match suits_make.then(|| create(&usual)) {
        Some(Ok(folder)) => Ok(folder),
        _ => create(Path::new("/tmp")),
    }
}

/// Runs `command` in an empty folder. Neither the folder nor any of its processes outlives this
/// call.
fn run_in_scratch(
    mut command: Command,
    step: &str,
    progress: &mut dyn FnMut(&str),
) -> io::Result<CommandOutcome> {
    let scratch = scratch_folder()?;
    let group = ProcessGroup::with_scratch(scratch.path())?;
    let work = scratch.path().join("work");
    fs::create_dir(&work)?;
    group.add(&mut command);
    command.current_dir(work).env("TMPDIR", scratch.path());
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null());
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // Drop `command`, because it holds write ends of the pipe, and the reader sees no EOF while one
    // is open.
    drop(command);

    thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            let status = child.wait();
            // Kill any process left in the background, which would keep the pipe open.
            group.kill();
            status
        });
        let (mut last_step, mut lines, mut results) = (step.to_owned(), Vec::new(), Vec::new());
        // `hartfuzz_soc/tools.py` writes the lines that start with `step: ` and `report: `.
        for line in BufReader::new(reader).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            tracing::debug!("python: {line}");
            match line.split_once(": ") {
                Some(("step", step)) => {
                    progress(step);
                    last_step = step.to_owned();
                    lines.clear();
                }
                Some(("report", result)) => results.push(result.to_owned()),
                _ => lines.push(line),
            }
        }
        Ok(CommandOutcome {
            status: waiter.join().expect("waiting does not panic")?,
            last_step,
            results,
            output: lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"),
        })
    })
}
