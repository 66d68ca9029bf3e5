//! Stdout, and the folder that `--out` names.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::Context;

use super::failure::Failure;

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

/// Makes the folder that `--out` names, and proves it writable before any work is done.
pub fn create_output_folder(folder: &Path) -> Result<(), Failure> {
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder).map(drop))
        .with_context(|| format!("cannot write to the folder {}", folder.display()))
        .map_err(Failure::Input)
}
