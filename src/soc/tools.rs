//! The outside programs that a build needs.

use std::{
    fs, io,
    path::PathBuf,
    process::{Command, Stdio},
};

use super::{
    cache::Key,
    error::{SocError, ToolProblem},
    pinned::PinnedTool,
};

/// An outside program that a build needs, such as Verilator.
pub struct Tool {
    pub name: &'static str,
    /// The Debian package that provides the tool.
    package: &'static str,
    /// The oldest major and minor version that works.
    min_version: (u32, u32),
    /// The copy that is preferred to the one on `PATH`, if hartfuzz installs one.
    pinned: Option<PinnedTool>,
}

impl Tool {
    pub const VERILATOR: Tool = Tool {
        pinned: Some(PinnedTool::VERILATOR),
        ..Tool::new("verilator", "verilator", (5, 6))
    };
    /// The C++ compiler.
    pub const COMPILER: Tool = Tool::new("g++", "g++", (9, 0));
    pub const MAKE: Tool = Tool::new("make", "make", (4, 0));
    pub const PYTHON: Tool = Tool::new("python3", "python3-venv", (3, 10));
    pub const ALL: [Tool; 4] = [Tool::VERILATOR, Tool::COMPILER, Tool::MAKE, Tool::PYTHON];

    const fn new(name: &'static str, package: &'static str, min_version: (u32, u32)) -> Tool {
        Tool {
            name,
            package,
            min_version,
            pinned: None,
        }
    }

    /// The first line of `--version`, if the tool is present and new enough.
    pub fn version(&self) -> Result<String, SocError> {
        let unusable = |problem| SocError::Tool {
            name: self.name,
            problem,
            package: self.package,
        };
        let preferred = self.pinned.map(PinnedTool::path).transpose()?.flatten();
        let mut command = Command::new(preferred.unwrap_or_else(|| self.name.into()));
        let output = command.arg("--version").stdin(Stdio::null()).output();
        let output = output.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => unusable(ToolProblem::NotFound),
            _ => unusable(ToolProblem::CannotStart(error)),
        })?;
        if !output.status.success() {
            let message = first_line(&output.stderr);
            return Err(unusable(ToolProblem::Failed {
                status: output.status,
                message,
            }));
        }
        let line = first_line(&output.stdout);
        if version_in(&line).is_some_and(|version| version < self.min_version) {
            return Err(unusable(ToolProblem::TooOld { version: line }));
        }
        Ok(line)
    }

    /// The tool's version, as `doctor` shows it. A missing tool is not an error if the first build
    /// will install it.
    pub fn status(&self) -> Result<String, SocError> {
        match self.pinned {
            Some(pinned) if pinned.path()?.is_none() && check_venv().is_ok() => {
                let fallback = self.version().unwrap_or_else(|_| "none".into());
                Ok(format!(
                    "a build installs {}; offline, it uses the one on PATH: {fallback}",
                    pinned.version
                ))
            }
            _ => self.version(),
        }
    }
}

/// Checks that Python can make a virtual environment. Debian's comes without
/// the part of `venv` that installs pip.
pub fn check_venv() -> Result<(), SocError> {
    let mut command = Command::new(Tool::PYTHON.name);
    match command.args(["-c", "import ensurepip, venv"]).output() {
        Ok(output) if output.status.success() => Ok(()),
        _ => Err(SocError::Tool {
            name: Tool::PYTHON.name,
            problem: ToolProblem::NoVenv,
            package: Tool::PYTHON.package,
        }),
    }
}

fn first_line(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    text.lines().next().unwrap_or_default().trim().to_owned()
}

/// The first major and minor version number in `line`.
fn version_in(line: &str) -> Option<(u32, u32)> {
    line.split([' ', '-', '(', ')']).find_map(|word| {
        let mut numbers = word.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    })
}

/// A digest of the compilers' versions and of the host processor's features, for the cache key. A
/// simulator is compiled for the host's processor, and different machines may share a cache.
pub(super) fn fingerprint() -> Result<String, SocError> {
    let processor = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let features = processor
        .lines()
        .find(|line| line.starts_with("flags") || line.starts_with("Features"));
    Ok(Key::default()
        .with(Tool::VERILATOR.version()?)
        .with(Tool::COMPILER.version()?)
        .with(features.unwrap_or_default())
        .finish())
}

/// The path of Clang, which the build prefers to GCC, or an empty path if it is not installed.
pub(super) fn clang_path() -> PathBuf {
    let found = which::which("clang++").ok();
    found
        .and_then(|path| path.canonicalize().ok())
        .unwrap_or_default()
}
