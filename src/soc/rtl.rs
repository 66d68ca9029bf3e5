//! The user's own Verilog, and a digest that changes whenever it does.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{
    SocError,
    cache::Key,
    file_list::{self, FileList},
};

/// `UserRtl` of `hartfuzz_soc/rtl.py`.
#[derive(Debug, Serialize)]
pub struct UserRtl {
    files: Vec<PathBuf>,
    include_folders: Vec<PathBuf>,
    defines: Vec<String>,
    pub digest: String,
}

impl UserRtl {
    pub fn read(arguments: &[PathBuf]) -> Result<UserRtl, SocError> {
        let bad = |cause| SocError::Input(format!("--rtl: {cause}"));
        let mut list = FileList::default();
        for path in arguments {
            list.add(path).map_err(bad)?;
        }
        if !arguments.is_empty() && list.files.is_empty() {
            return Err(bad("the lists name no Verilog file".into()));
        }
        Ok(UserRtl {
            digest: digest(&list).map_err(bad)?,
            files: list.files,
            include_folders: list.include_folders,
            defines: list.defines,
        })
    }

    pub fn to_json(&self) -> Result<serde_json::Value, SocError> {
        serde_json::to_value(self).map_err(|error| SocError::Input(format!("--rtl: {error}")))
    }
}

/// Covers the defines, the files, and every header that they might include under any condition.
fn digest(list: &FileList) -> Result<String, String> {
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
        let text = file_list::read(&path, file_list::MAX_SOURCE_MIB)?;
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

/// The name in each `include` directive, or `None` where a macro gives it.
fn includes(text: &[u8]) -> impl Iterator<Item = Option<&str>> {
    const DIRECTIVE: &[u8] = b"`include";
    memchr::memmem::find_iter(text, DIRECTIVE).map(|at| {
        let name = text[at + DIRECTIVE.len()..].trim_ascii_start();
        let name = name.strip_prefix(b"\"").or(name.strip_prefix(b"<"))?;
        str::from_utf8(&name[..memchr::memchr3(b'"', b'>', b'\n', name)?]).ok()
    })
}
