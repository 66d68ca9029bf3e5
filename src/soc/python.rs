//! Runs the embedded Python, in an environment of its own with pinned packages.

use std::{
    env,
    ffi::{OsStr, OsString},
    io::{self, BufRead, BufReader},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
};

use super::{
    Cache, SocError, Tool,
    cache::{self, Key},
    sources,
};

/// How much of a failed command's output is shown.
const SHOWN_LINES: usize = 20;
/// The exit status of `hartfuzz_soc.errors.InputError`.
const BAD_INPUT: i32 = 2;

/// The Python of the user's own LiteX installation, if they have named one.
pub fn users_own() -> Option<OsString> {
    env::var_os("HARTFUZZ_PYTHON").filter(|path| !path.is_empty())
}

pub struct Python {
    sources: PathBuf,
    interpreter: PathBuf,
}

/// How a command ended.
struct Report {
    status: ExitStatus,
    last_step: String,
    output: String,
    /// What it has to tell the user.
    results: Vec<String>,
}

impl Report {
    fn or_advise(self, advice: &'static str) -> Result<Vec<String>, SocError> {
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
    pub fn prepare(cache: &Cache, progress: &mut dyn FnMut(&str)) -> Result<Python, SocError> {
        let sources = cache.entry("sources", Key::default().with(sources::digest()));
        cache::fill_once(&sources, progress, |_| {
            sources::extract(&sources).map_err(SocError::cache(&sources))
        })?;
        if let Some(own) = users_own() {
            let unfound =
                |cause| SocError::Input(format!("HARTFUZZ_PYTHON: {}: {cause}", own.display()));
            let interpreter = which::which(&own).map_err(unfound)?;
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

    fn install(&self, environment: &Path, progress: &mut dyn FnMut(&str)) -> Result<(), SocError> {
        let create = (Tool::PYTHON.name.as_ref(), &["venv"][..], environment);
        self.run("creating a Python environment", create, progress)?
            .or_advise("On Debian or Ubuntu: sudo apt-get install python3-venv")?;

        let pip = ["pip", "install", "--quiet", "--no-deps", "--requirement"];
        let requirements = self.sources.join("requirements.txt");
        let install = (self.interpreter.as_ref(), &pip[..], &*requirements);
        self.run("installing LiteX and the cores with pip", install, progress)?
            .or_advise("Check that pip reaches PyPI and that the cache has 1 GB of room")
            .map(drop)
    }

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
        let report = self.run("starting LiteX", build, progress)?;
        if report.status.code() == Some(BAD_INPUT) {
            return Err(SocError::Input(report.output));
        }
        report.or_advise(advice)
    }

    /// Runs Python where it can import LiteX and hartfuzz's own packages.
    pub fn run_for_user(&self, arguments: &[OsString]) -> Result<ExitStatus, SocError> {
        let mut path = self.sources.clone().into_os_string();
        if let Some(own) = env::var_os("PYTHONPATH") {
            path.extend([":".into(), own]);
        }
        let mut command = Command::new(&self.interpreter);
        let status = command.args(arguments).env("PYTHONPATH", path).status();
        status.map_err(|error| cannot_run("starting Python", self.interpreter.as_ref(), error))
    }

    /// Runs `INTERPRETER -m MODULE_AND_OPTIONS PATH` under the supervisor, which ends it and its
    /// children when this process dies.
    fn run(
        &self,
        step: &str,
        (interpreter, module, path): (&OsStr, &[&str], &Path),
        progress: &mut dyn FnMut(&str),
    ) -> Result<Report, SocError> {
        progress(step);
        let mut command = Command::new(interpreter);
        command
            .args(["-m", "hartfuzz_soc.supervise"])
            .arg(interpreter)
            .arg("-m")
            .args(module)
            .arg(path)
            .current_dir(&self.sources)
            .env("PYTHONPATH", &self.sources)
            .env("PYTHONHASHSEED", "0")
            // An outer make's job server is out of the build's reach.
            .env_remove("MAKEFLAGS")
            // Ctrl-C must not end the supervisor before it has tidied up.
            .process_group(0);
        follow(command, step, progress).map_err(|error| cannot_run(step, interpreter, error))
    }
}

fn cannot_run(step: &str, interpreter: &OsStr, error: io::Error) -> SocError {
    SocError::Build {
        step: step.into(),
        output: format!("cannot run {}: {error}", interpreter.display()),
        advice: "Delete the cache's `python` folder to have it made again",
    }
}

fn follow(mut command: Command, step: &str, progress: &mut dyn FnMut(&str)) -> io::Result<Report> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::piped());
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // It holds the pipe's writing ends, which would keep the reader from its end.
    drop(command);
    // `wait` would close it, and so tell the supervisor to stop.
    let _lifeline = child.stdin.take();

    let (mut last_step, mut lines, mut results) = (step.to_owned(), Vec::new(), Vec::new());
    for line in BufReader::new(reader).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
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
    Ok(Report {
        status: child.wait()?,
        last_step,
        results,
        output: lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"),
    })
}
