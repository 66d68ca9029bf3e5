//! The temporary files of one run of an outside simulator. Each run gets a new folder, so that it
//! cannot read an earlier run's result.

use std::{
    fs::{self, File},
    io::{self, Read},
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::error::ResultError;
use crate::input;

/// The most bytes of a simulator's output that an error shows.
const SHOWN_OUTPUT_BYTES: u64 = 2000;
/// The most lines of a simulator's output that an error shows.
const SHOWN_OUTPUT_LINES: usize = 10;

/// A temporary folder for one run's ELF, result file and console output.
pub struct RunFolder {
    folder: TempDir,
    /// The address that the first byte of the simulator's memory file stands for.
    ram_base: u64,
}

impl RunFolder {
    pub fn new(elf: &[u8], ram_base: u64) -> io::Result<RunFolder> {
        let folder = TempDir::with_prefix("hartfuzz-exec-")?;
        let scratch = RunFolder { folder, ram_base };
        fs::write(scratch.elf(), elf)?;
        Ok(scratch)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The path of the ELF that the simulator is to run.
    pub fn elf(&self) -> PathBuf {
        self.folder().join("program.elf")
    }

    /// The file to which the simulator writes its results, for `{signature}`.
    pub fn signature(&self) -> PathBuf {
        self.folder().join("signature")
    }

    /// The file in which the simulator keeps its RAM, for `{memory}`.
    pub fn memory(&self) -> PathBuf {
        self.folder().join("memory")
    }

    /// The file that receives the simulator's stdout and stderr.
    pub fn output(&self) -> PathBuf {
        self.folder().join("output")
    }

    /// The last lines that the simulator printed, indented, to append to an error message.
    pub fn last_output(&self) -> String {
        let read = || -> io::Result<Vec<u8>> {
            let file = File::open(self.output())?;
            let length = file.metadata()?.len();
            let mut bytes = vec![0; length.min(SHOWN_OUTPUT_BYTES) as usize];
            file.read_exact_at(&mut bytes, length.saturating_sub(SHOWN_OUTPUT_BYTES))?;
            Ok(bytes)
        };
        let bytes = read().unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        let last = &lines[lines.len().saturating_sub(SHOWN_OUTPUT_LINES)..];
        let printable = |line: &&str| format!("\n  {}", line.replace(char::is_control, " "));
        last.iter().map(printable).collect()
    }

    /// The bytes of `range`, from the file in which the simulator keeps its RAM.
    pub fn read_memory(&self, range: Range<u64>) -> Result<Vec<u8>, ResultError> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        File::open(self.memory())
            .and_then(|file| file.read_exact_at(&mut bytes, range.start - self.ram_base))
            .map_err(|cause| ResultError::MemoryFile {
                address: range.start,
                cause,
            })?;
        Ok(bytes)
    }

    /// The bytes of `range`, from the signature file.
    pub fn read_signature(&self, range: Range<u64>) -> Result<Vec<u8>, ResultError> {
        let needed = range.end - range.start;
        let mut text = String::new();
        // Limit the read to 8 characters for each byte. That covers the longest form: a byte on a
        // line of its own, with `0x` and CRLF.
        File::open(self.signature())
            .and_then(|file| {
                input::decode(file)
                    .take(8 * needed)
                    .read_to_string(&mut text)
            })
            .map_err(ResultError::SignatureFile)?;
        let bytes = parse_signature(&text)?;
        if (bytes.len() as u64) < needed {
            let found = bytes.len();
            return Err(ResultError::ShortSignature { found, needed });
        }
        Ok(bytes)
    }
}

/// Parses lines of hexadecimal numbers, of any width, each little-endian in memory.
pub fn parse_signature(text: &str) -> Result<Vec<u8>, ResultError> {
    let mut bytes = Vec::with_capacity(text.len() / 2);
    for (index, line) in text.lines().enumerate() {
        let digits = line.trim().trim_start_matches("0x");
        let start = bytes.len();
        bytes.resize(start + digits.len() / 2, 0);
        hex::decode_to_slice(digits, &mut bytes[start..])
            .map_err(|_| ResultError::NotHexadecimal { line: index + 1 })?;
        bytes[start..].reverse();
    }
    Ok(bytes)
}
