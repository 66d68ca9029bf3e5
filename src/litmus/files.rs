//! Finds and reads litmus tests, given as files, folders, or herd's `@` lists of paths.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::error::Malformed;
use super::parse::parse;
use super::test::Test;
use crate::input::{self, InputError};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// The limit on the tests, folders and lists visited, since lists can include each other many times
/// over.
const MAX_PATHS: usize = 100_000;
/// The limit on the nesting of folders and lists. It is below the 40 symbolic links that Linux
/// follows in one path, so that a loop of links is reported as such.
const MAX_DEPTH: usize = 32;

/// A test, folder or `@` list that cannot be read, with its path.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: FileCause,
}

/// Why a test, folder or `@` list cannot be read.
#[derive(Debug, thiserror::Error)]
enum FileCause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is larger than {limit} bytes")]
    TooLarge { limit: u64 },
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("lists or folders include themselves, or are nested over {MAX_DEPTH} deep")]
    TooDeep,
    #[error("there are more than {MAX_PATHS} tests, folders and lists")]
    TooMany,
}

impl From<InputError> for FileCause {
    fn from(error: InputError) -> Self {
        match error {
            InputError::Io(error) => Self::Io(error),
            InputError::TooLarge { limit } => Self::TooLarge { limit },
        }
    }
}

/// A function for `map_err` that turns an error into a `FileError` about `path`.
fn with_path<E: Into<FileCause>>(path: &Path) -> impl Fn(E) -> FileError {
    |cause| FileError {
        path: path.into(),
        cause: cause.into(),
    }
}

pub fn read_test(path: &Path) -> Result<Test, FileError> {
    parse(&read_text(path).map_err(with_path(path))?).map_err(with_path(path))
}

/// Reads a file, or standard input if the path is `-`.
fn read_text(path: &Path) -> Result<String, InputError> {
    if path == Path::new("-") {
        input::read(io::stdin(), MAX_FILE_BYTES)
    } else {
        input::read_file(path, MAX_FILE_BYTES)
    }
}

/// The tests that the arguments name, in order. A folder stands for all `.litmus` files below it,
/// and a file whose name starts with `@` for the paths that it lists.
pub fn find_tests(arguments: &[PathBuf]) -> Result<Vec<PathBuf>, FileError> {
    let mut listing = Listing::default();
    arguments
        .iter()
        .try_for_each(|path| collect(path, 0, &mut listing))?;
    tracing::info!("found {} litmus tests", listing.tests.len());
    Ok(listing.tests)
}

/// The progress of a search for test files through folders and `@` lists.
#[derive(Default)]
struct Listing {
    /// The paths of the tests found so far.
    tests: Vec<PathBuf>,
    /// How many tests, folders and lists have been visited, limited by `MAX_PATHS`.
    visited: usize,
}

/// Adds to `listing` the tests that `path` stands for: itself, a folder's, or an `@` list's.
/// `depth` counts the folders and lists that led to `path`.
fn collect(path: &Path, depth: usize, listing: &mut Listing) -> Result<(), FileError> {
    if depth > MAX_DEPTH {
        return Err(with_path(path)(FileCause::TooDeep));
    }
    listing.visited += 1;
    if listing.visited > MAX_PATHS {
        return Err(with_path(path)(FileCause::TooMany));
    }
    if path.is_dir() {
        let entries =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = entries.map_err(with_path(path))?;
        entries.retain(|entry| {
            entry
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("litmus"))
                || entry.is_dir()
        });
        entries.sort();
        entries
            .iter()
            .try_for_each(|entry| collect(entry, depth + 1, listing))
    } else if path
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
    {
        let list = read_text(path).map_err(with_path(path))?;
        let lines = list.split(['\n', '\r']).map(str::trim);
        let mut listed = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '%']));
        listed.try_for_each(|line| collect(&path.with_file_name(line), depth + 1, listing))
    } else {
        listing.tests.push(path.into());
        Ok(())
    }
}
