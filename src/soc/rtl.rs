//! The user's own Verilog, and a digest that changes whenever it does.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{
    cache::Key,
    error::RtlError,
    file_list::{self, FileList},
};

/// What the `--rtl` arguments name, with their `.f` lists expanded.
#[derive(Debug, Default, Serialize)]
pub struct UserRtl {
    pub files: Vec<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    pub defines: Vec<String>,
    /// A digest of the defines, the files and their headers, which does not depend on their paths.
    pub digest: String,
}

impl UserRtl {
    pub fn read(arguments: &[PathBuf]) -> Result<UserRtl, RtlError> {
        let mut list = FileList::default();
        for path in arguments {
            list.add(path)?;
        }
        if !arguments.is_empty() && list.files.is_empty() {
            return Err(RtlError::NoVerilog);
        }
        Ok(UserRtl {
            digest: digest(&list)?,
            files: list.files,
            include_folders: list.include_folders,
            defines: list.defines,
        })
    }
}

/// A digest of the defines, the files, and every header that they might include under any `ifdef`.
fn digest(list: &FileList) -> Result<String, RtlError> {
    let mut key = Key::default().with(list.defines.join("\n"));
    let mut folders: Vec<&Path> = list.include_folders.iter().map(PathBuf::as_path).collect();
    folders.extend(list.files.iter().filter_map(|file| file.parent()));
    let mut distinct = HashSet::new();
    folders.retain(|folder| distinct.insert(*folder));

    let mut seen = HashSet::new();
    let mut pending: Vec<PathBuf> = list.files.iter().rev().cloned().collect();
    while let Some(path) = pending.pop() {
        if !seen.insert(fs::canonicalize(&path).unwrap_or_else(|_| path.clone())) {
            continue;
        }
        let text = file_list::read_source(&path)?;
        key.add(&text);
        for include in includes(&text) {
            for folder in path.parent().iter().chain(&folders) {
                match include {
                    Some(name) => pending.extend(Some(folder.join(name)).filter(|p| p.is_file())),
                    None => pending.extend(
                        file_list::files_in(folder)
                            .into_iter()
                            .filter(|p| is_hdl(p)),
                    ),
                }
            }
        }
    }
    Ok(key.finish())
}

fn is_hdl(path: &Path) -> bool {
    let extension = path.extension().and_then(|text| text.to_str());
    matches!(
        extension,
        Some("v" | "sv" | "vh" | "svh" | "svi" | "h" | "inc")
    )
}

/// The file name in each `include` directive of `text`, or `None` where a macro supplies the name.
fn includes(text: &[u8]) -> impl Iterator<Item = Option<&str>> {
    const DIRECTIVE: &[u8] = b"`include";
    memchr::memmem::find_iter(text, DIRECTIVE).map(|at| {
        let name = text[at + DIRECTIVE.len()..].trim_ascii_start();
        let name = name.strip_prefix(b"\"").or(name.strip_prefix(b"<"))?;
        str::from_utf8(&name[..memchr::memchr3(b'"', b'>', b'\n', name)?]).ok()
    })
}
