//! Runs the embedded Python, in an environment of its own with pinned packages.

use std::{
    ffi::OsStr,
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

pub struct Python {
    sources: PathBuf,
    interpreter: PathBuf,
}

/// How a command ended.
struct Report {
    status: ExitStatus,
    last_step: String,
    output: String,
}

impl Report {
    fn or_advise(self, advice: &'static str) -> Result<(), SocError> {
        if self.status.success() {
            return Ok(());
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
        self.run(
            "installing LiteX, Migen and Rocket with pip",
            install,
            progress,
        )?
        .or_advise("Check that pip reaches PyPI and that the cache has 1 GB of room")
    }

    pub fn build_simulator(
        &self,
        request: &Path,
        progress: &mut dyn FnMut(&str),
    ) -> Result<(), SocError> {
        let build = (
            self.interpreter.as_ref(),
            &["hartfuzz_soc.build"][..],
            request,
        );
        let report = self.run("starting LiteX", build, progress)?;
        if report.status.code() == Some(BAD_INPUT) {
            return Err(SocError::Input(report.output));
        }
        report
            .or_advise("Correct the RTL if the error is in it; `hartfuzz doctor` checks the tools")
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
        follow(command, step, progress).map_err(|error| SocError::Build {
            step: step.into(),
            output: format!("cannot run {}: {error}", interpreter.display()),
            advice: "Delete the cache's `python` folder to have it made again",
        })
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

    let (mut last_step, mut lines) = (step.to_owned(), Vec::new());
    for line in BufReader::new(reader).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        match line.strip_prefix("step: ") {
            Some(step) => {
                progress(step);
                last_step = step.to_owned();
                lines.clear();
            }
            None => lines.push(line),
        }
    }
    Ok(Report {
        status: child.wait()?,
        last_step,
        output: lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"),
    })
}
