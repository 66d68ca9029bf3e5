//! Reads `.f` lists, in the dialect that Verilator and the commercial simulators share.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    error::RtlError,
    list_words::{expand, split},
};
use crate::input::{self, InputError};

/// How deep `.f` lists may include each other.
const MAX_NESTING: usize = 32;
/// The most words that are read from all lists. It bounds the work when lists include each other
/// many times over.
const MAX_WORDS: usize = 100_000;
/// The size limit of one Verilog file.
const MAX_SOURCE_MIB: u64 = 512;
/// The size limit of one `.f` list.
const MAX_LIST_MIB: u64 = 4;
/// Options of other simulators that ask for what the build does anyway.
const IGNORED_OPTIONS: [&str; 5] = ["-sv", "-sverilog", "--sv", "+v2k", "-full64"];

/// The sources and options gathered from `.f` lists. Paths are absolute, and in the order given.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct FileList {
    pub files: Vec<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    pub defines: Vec<String>,
    /// The file extensions that `+libext+` has named. Files in a `-y` folder are sources if they
    /// have one of these, or `v` or `sv`.
    library_extensions: BTreeSet<String>,
    /// How many words have been read from all lists, towards [`MAX_WORDS`].
    words_read: usize,
}

fn unreadable(path: &Path, cause: impl Into<InputError>) -> RtlError {
    RtlError::Unreadable {
        path: path.to_owned(),
        cause: cause.into(),
    }
}

/// Fails unless `path` is a regular file of at most `max_mib` MiB. Pipes and devices are refused
/// because the build reads each source again.
fn check_regular_file(path: &Path, max_mib: u64) -> Result<(), RtlError> {
    let metadata = fs::metadata(path).map_err(|cause| unreadable(path, cause))?;
    if !metadata.is_file() || metadata.len() > max_mib << 20 {
        return Err(RtlError::NotAFileOrTooLarge {
            path: path.to_owned(),
            max_mib,
        });
    }
    Ok(())
}

/// Reads a Verilog file as raw bytes. They are not decoded, because they only go into the RTL
/// digest that findings store.
pub fn read_source(path: &Path) -> Result<Vec<u8>, RtlError> {
    check_regular_file(path, MAX_SOURCE_MIB)?;
    fs::read(path).map_err(|cause| unreadable(path, cause))
}

/// The files directly in `folder`, sorted.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries.map(|e| e.path()).filter(|p| p.is_file()).collect();
    files.sort();
    files
}

fn has_extension(path: &Path, extensions: impl IntoIterator<Item: AsRef<str>>) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions
        .into_iter()
        .any(|e| extension.eq_ignore_ascii_case(e.as_ref()))
}

fn absolute_existing(path: &Path) -> Result<PathBuf, RtlError> {
    fs::metadata(path)
        .and_then(|_| std::path::absolute(path))
        .map_err(|cause| unreadable(path, cause))
}

impl FileList {
    /// Adds a source file, or everything that a `.f` list names.
    pub fn add(&mut self, path: &Path) -> Result<(), RtlError> {
        self.add_at_depth(absolute_existing(path)?, 0)
    }

    /// Adds a source file or a `.f` list. `depth` is the number of nested lists that led to `path`.
    fn add_at_depth(&mut self, path: PathBuf, depth: usize) -> Result<(), RtlError> {
        if has_extension(&path, ["f", "flist", "vc"]) {
            return self.add_list(&path, depth);
        }
        self.add_source(path);
        Ok(())
    }

    /// Adds a source file, unless it is already listed.
    fn add_source(&mut self, path: PathBuf) {
        let identity = fs::canonicalize(&path).ok();
        let same = |file: &PathBuf| {
            file.file_name() == path.file_name() && fs::canonicalize(file).ok() == identity
        };
        if !self.files.iter().any(same) {
            self.files.push(path);
        }
    }

    fn add_list(&mut self, list: &Path, depth: usize) -> Result<(), RtlError> {
        if depth == MAX_NESTING {
            return Err(RtlError::NestedTooDeep { max: MAX_NESTING });
        }
        check_regular_file(list, MAX_LIST_MIB)?;
        let text =
            input::read_file(list, MAX_LIST_MIB << 20).map_err(|cause| unreadable(list, cause))?;
        let words = split(&text).map_err(|(line, cause)| cause.in_list(list, line))?;
        // Collect the `+libext+` options first, because one usually follows the `-y` that it
        // applies to.
        let lists = words
            .iter()
            .filter_map(|(_, word)| word.strip_prefix("+libext+"));
        for extension in lists.flat_map(|list| list.split_terminator('+')) {
            self.library_extensions
                .insert(extension.trim_start_matches('.').to_owned());
        }
        let mut words = words.into_iter();
        while let Some((line, word)) = words.next() {
            let mut operand = || words.next().map(|(_, word)| word);
            self.add_word(&word, &mut operand, list, depth)
                .map_err(|cause| cause.in_list(list, line))?;
        }
        Ok(())
    }

    /// Adds the sources in a `-y` library folder, and makes it an include folder.
    fn add_library(&mut self, folder: PathBuf) {
        let mut sources = files_in(&folder);
        sources.retain(|file| {
            has_extension(file, ["v", "sv"]) || has_extension(file, &self.library_extensions)
        });
        for file in sources {
            self.add_source(file);
        }
        self.include_folders.push(folder);
    }

    /// Acts on one word of the `.f` file `list`: a path or an option. `next` gives an option's
    /// operand.
    fn add_word(
        &mut self,
        word: &str,
        next: &mut dyn FnMut() -> Option<String>,
        list: &Path,
        depth: usize,
    ) -> Result<(), RtlError> {
        self.words_read += 1;
        if self.words_read > MAX_WORDS {
            return Err(RtlError::TooManyWords { max: MAX_WORDS });
        }
        let mut operand = || {
            next().ok_or_else(|| RtlError::MissingOperand {
                option: word.to_owned(),
            })
        };
        // Tools differ on what a relative path starts from, so try the list's folder, and then the
        // working folder.
        let locate = |name: &str| {
            let name = PathBuf::from(expand(name)?);
            absolute_existing(&list.with_file_name(&name))
                .or_else(|error| absolute_existing(&name).or(Err(error)))
        };
        let locate_folder = |name: &str| {
            let path = locate(name)?;
            fs::read_dir(&path).map_err(|cause| unreadable(&path, cause))?;
            Ok::<_, RtlError>(path)
        };
        if let Some(folders) = word.strip_prefix("+incdir+") {
            for folder in folders.split_terminator('+') {
                self.include_folders.push(locate_folder(folder)?);
            }
        } else if let Some(defines) = word.strip_prefix("+define+") {
            for define in defines.split_terminator('+') {
                self.defines.push(expand(define)?);
            }
        } else if word == "-I" || word == "-incdir" {
            self.include_folders.push(locate_folder(&operand()?)?);
        } else if let Some(folder) = word.strip_prefix("-I") {
            self.include_folders.push(locate_folder(folder)?);
        } else if word == "-D" || word == "-define" {
            self.defines.push(expand(&operand()?)?);
        } else if let Some(define) = word.strip_prefix("-D") {
            self.defines.push(expand(define)?);
        } else if word == "-f" || word == "-F" {
            self.add_list(&locate(&operand()?)?, depth + 1)?;
        } else if word == "-v" {
            self.add_at_depth(locate(&operand()?)?, depth + 1)?;
        } else if word == "-y" {
            self.add_library(locate_folder(&operand()?)?);
        } else if IGNORED_OPTIONS.contains(&word)
            || word.starts_with("+libext+")
            || word.starts_with("-timescale=")
        {
        } else if word.starts_with(['-', '+']) {
            return Err(RtlError::UnsupportedOption {
                option: word.to_owned(),
            });
        } else {
            self.add_at_depth(locate(word)?, depth + 1)?;
        }
        Ok(())
    }
}
