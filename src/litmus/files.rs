//! Finds and reads tests: files, folders, and herd's `@` lists.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::parse::parse;
use super::{Malformed, Test};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// Tests, folders and lists together, since those can name each other many times over.
const MAX_PATHS: usize = 100_000;
/// Below the 40 links that Linux follows in one path, so that a loop of them shows.
const MAX_DEPTH: usize = 32;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("the file is larger than {MAX_FILE_BYTES} bytes")]
    TooLarge,
    #[error("line 1: the file is UTF-16: save it as UTF-8")]
    Utf16,
    #[error("lists or folders include themselves, or are nested over {MAX_DEPTH} deep")]
    TooDeep,
    #[error("there are more than {MAX_PATHS} tests, folders and lists")]
    TooMany,
}

fn at<E: Into<Cause>>(path: &Path) -> impl Fn(E) -> FileError {
    |cause| FileError {
        path: path.into(),
        cause: cause.into(),
    }
}

pub fn read_test(path: &Path) -> Result<Test, FileError> {
    parse(&read_text(path).map_err(at(path))?).map_err(at(path))
}

fn read_text(path: &Path) -> Result<String, Cause> {
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::with_capacity(4096);
    input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    match bytes[..] {
        _ if bytes.len() as u64 > MAX_FILE_BYTES => Err(Cause::TooLarge),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(Cause::Utf16),
        _ => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

/// The tests that the arguments name, in order. A folder stands for all `.litmus` files below it,
/// and a file whose name starts with `@` for the paths that it lists.
pub fn find_tests(arguments: &[PathBuf]) -> Result<Vec<PathBuf>, FileError> {
    let mut found = Found::default();
    arguments
        .iter()
        .try_for_each(|path| collect(path, 0, &mut found))?;
    Ok(found.tests)
}

#[derive(Default)]
struct Found {
    tests: Vec<PathBuf>,
    visited: usize,
}

fn collect(path: &Path, depth: usize, found: &mut Found) -> Result<(), FileError> {
    if depth > MAX_DEPTH {
        return Err(at(path)(Cause::TooDeep));
    }
    found.visited += 1;
    if found.visited > MAX_PATHS {
        return Err(at(path)(Cause::TooMany));
    }
    if path.is_dir() {
        let entries =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = entries.map_err(at(path))?;
        entries.retain(|entry| {
            entry
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("litmus"))
                || entry.is_dir()
        });
        entries.sort();
        entries
            .iter()
            .try_for_each(|entry| collect(entry, depth + 1, found))
    } else if path
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
    {
        let list = read_text(path).map_err(at(path))?;
        let lines = list
            .trim_start_matches('\u{feff}')
            .split(['\n', '\r'])
            .map(str::trim);
        let mut listed = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '%']));
        listed.try_for_each(|line| collect(&path.with_file_name(line), depth + 1, found))
    } else {
        found.tests.push(path.into());
        Ok(())
    }
}
