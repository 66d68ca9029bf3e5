//! Writes a command's output: to stdout, to the `--out` folder and to the `--junit` file.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::Context;

use super::failure::Failure;
use crate::report::{error_junit, write_file};

/// Writes to stdout. A reader that has gone away is no error.
pub fn print(text: &str) -> Result<(), Failure> {
    print_to(io::stdout(), text)
}

/// Writes to stdout, and keeps the colours of `text` only on a terminal without `NO_COLOR`.
pub fn print_styled(text: &str) -> Result<(), Failure> {
    print_to(anstream::stdout(), text)
}

fn print_to(mut stdout: impl Write, text: &str) -> Result<(), Failure> {
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error)
            .context("cannot write to stdout")
            .map_err(Failure::Environment),
        _ => Ok(()),
    }
}

/// Writes a placeholder to the JUnit file at `path`, which says that the command has not ended.
/// Otherwise a command that is killed, or fails early, would leave an earlier command's passing
/// result there.
pub fn begin_junit(path: Option<&Path>) -> Result<(), Failure> {
    // Write the placeholder only to a regular file: a pipe or a device cannot be overwritten with
    // the real result.
    let is_replaceable = |path: &&Path| !path.symlink_metadata().is_ok_and(|file| !file.is_file());
    write_junit(path.filter(is_replaceable), || {
        error_junit("the command has not ended")
    })
}

/// Writes the text of `xml` to `path`. Does nothing if there is no path.
pub fn write_junit(path: Option<&Path>, xml: impl FnOnce() -> String) -> Result<(), Failure> {
    path.map_or(Ok(()), |path| Ok(write_file(path, xml())?))
}

/// Writes `failure` to the JUnit file at `path`, and returns it. This is for a command that fails
/// before it has a result.
pub fn record_in_junit(path: Option<&Path>, failure: impl Into<Failure>) -> Failure {
    let failure = failure.into();
    // Ignore an error in writing the file: `failure` came first, and is the one to report.
    let _ = write_junit(path, || error_junit(&failure.to_string()));
    failure
}

/// Creates the folder that `--out` names, and checks that it is writable before any work is done.
pub fn create_output_folder(folder: &Path) -> Result<(), Failure> {
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder).map(drop))
        .with_context(|| format!("cannot write to the folder {}", folder.display()))
        .map_err(Failure::Input)
}
