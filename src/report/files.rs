//! The files that commands write for the user.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    generate::Generator,
    program::{
        elf::{self, ExportError},
        listing,
    },
};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("cannot write {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    /// The profile has no room for a self-contained ELF.
    #[error(transparent)]
    Elf(#[from] ExportError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl WriteError {
    /// Whether the user's profile is at fault, rather than the host.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Elf(_))
    }
}

/// Writes a file, and makes its folder if need be.
pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), WriteError> {
    tracing::info!("writing {}", path.display());
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, contents))
        .map_err(|cause| WriteError::File {
            path: path.to_owned(),
            cause,
        })
}

/// Writes the first `programs` of `seed` as ELF, assembly and JSON, and counts their test
/// instructions.
pub fn write_programs(
    generator: &Generator,
    seed: u64,
    programs: u64,
    out: &Path,
) -> Result<u64, WriteError> {
    let mut instructions = 0;
    for index in 0..programs {
        let (program, _) = generator.program(seed, index);
        let timing_seed = generator.timing_seed(seed, index);
        for (extension, contents) in [
            (
                "elf",
                elf::export(&program.image, generator.profile(), timing_seed)?,
            ),
            ("s", listing::whole(&program).into_bytes()),
            ("json", serde_json::to_vec(&program)?),
        ] {
            write_file(
                &out.join(format!("program-{seed}-{index}.{extension}")),
                contents,
            )?;
        }
        instructions += program.instructions;
    }
    Ok(instructions)
}

/// Writes the explanation of a forbidden trace to files in `out` whose names start with `name`.
pub fn write_explanation(
    out: &Path,
    name: &str,
    text: &str,
    svg: &str,
    litmus_test: Option<&str>,
) -> Result<(), WriteError> {
    let files = [
        ("txt", Some(text)),
        ("svg", Some(svg)),
        ("litmus", litmus_test),
    ];
    for (extension, contents) in files {
        if let Some(contents) = contents {
            write_file(&out.join(name).with_extension(extension), contents)?;
        }
    }
    Ok(())
}
