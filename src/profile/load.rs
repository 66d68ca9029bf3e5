//! Reads a profile: a built-in one by name, or a TOML file, which may start from a built-in one.

use std::{fs::File, io::Read, path::Path};

use toml::{Table, Value};

use super::Profile;

const VERSION: i64 = 1;
const LARGEST_FILE: u64 = 1 << 20;

static BUILT_IN: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/profiles");

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("`{name}` is neither a file nor a built-in profile ({})", Profile::built_in_names().join(", "))]
    Unknown { name: String },
    #[error("cannot read the profile {path}: {cause}")]
    Unreadable { path: String, cause: std::io::Error },
    #[error("profile {origin}: {cause}")]
    Invalid { origin: String, cause: String },
}

impl Profile {
    /// A built-in profile by its name, or else the file at that path.
    pub fn load(name_or_path: &str) -> Result<Profile, ProfileError> {
        if let Some(text) = built_in(name_or_path) {
            return Profile::parse(text, name_or_path);
        }
        let text = read(name_or_path).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => ProfileError::Unknown {
                name: name_or_path.into(),
            },
            _ => ProfileError::Unreadable {
                path: name_or_path.into(),
                cause,
            },
        })?;
        Profile::parse(&text, name_or_path)
    }

    /// Reads TOML text. `origin` is its path, which also names a profile that has no `name`.
    pub fn parse(text: &str, origin: &str) -> Result<Profile, ProfileError> {
        let name = Path::new(origin)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let profile = resolve(text, &name).and_then(|table| {
            let profile: Profile = table.try_into().map_err(key_and_cause)?;
            profile.validate().map(|()| profile)
        });
        profile.map_err(|cause| ProfileError::Invalid {
            origin: origin.into(),
            cause,
        })
    }

    pub fn built_in_names() -> Vec<&'static str> {
        let mut names: Vec<_> = BUILT_IN
            .files()
            .filter_map(|file| file.path().file_stem()?.to_str())
            .collect();
        names.sort_unstable();
        names
    }
}

fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN
        .get_file(format!("{}.toml", name.to_ascii_lowercase()))?
        .contents_utf8()
}

fn read(path: &str) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(LARGEST_FILE + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(std::io::Error::other("it is over 1 MiB"));
    }
    // Windows PowerShell saves UTF-16. Elsewhere, stray bytes can only be in comments and notes.
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    Ok(match bytes[..] {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(&bytes).into_owned(),
    })
}

/// The keys of `text`, laid over those of its base.
fn resolve(text: &str, default_name: &str) -> Result<Table, String> {
    let text = text.trim_start_matches('\u{feff}');
    let mut table: Table = text.parse().map_err(|error| line_and_cause(text, &error))?;
    match table.get("version") {
        Some(Value::Integer(VERSION)) => {}
        Some(other) => {
            return Err(format!(
                "version: is {other}, but this hartfuzz reads only {VERSION}"
            ));
        }
        None => {
            return Err(format!(
                "version: is missing; start with `version = {VERSION}`"
            ));
        }
    }
    table.entry("name").or_insert(default_name.into());
    for (key, value) in &mut table {
        if matches!(
            key.as_str(),
            "modes" | "paging" | "memory_model" | "choices"
        ) {
            lower_case(value);
        }
    }
    let Some(base) = table.remove("base") else {
        return Ok(table);
    };
    let text = base.as_str().and_then(built_in).ok_or_else(|| {
        format!(
            "base: {base} is not a built-in profile ({})",
            Profile::built_in_names().join(", ")
        )
    })?;
    let mut merged = resolve(text, default_name)?;
    merge(&mut merged, table);
    Ok(merged)
}

fn lower_case(value: &mut Value) {
    match value {
        Value::String(text) => text.make_ascii_lowercase(),
        Value::Table(table) => table.iter_mut().for_each(|(_, value)| lower_case(value)),
        _ => {}
    }
}

/// Tables merge key by key. Anything else, lists included, replaces what the base has.
fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// `toml` gives the key only in its message, on a last line of its own.
fn key_and_cause(error: toml::de::Error) -> String {
    let text = error.to_string();
    let cause = error
        .message()
        .replace("field", "key")
        .replace("unknown variant", "unknown value");
    match text.trim_end().rsplit_once("\nin `") {
        Some((_, key)) => format!("{}: {cause}", key.trim_end_matches('`')),
        None => cause,
    }
}

fn line_and_cause(text: &str, error: &toml::de::Error) -> String {
    let start = error.span().map_or(0, |span| span.start);
    let line = 1 + text.bytes().take(start).filter(|&c| c == b'\n').count();
    let source = text.lines().nth(line - 1).unwrap_or_default().trim();
    format!("line {line}, `{source:.60}`: {}", error.message())
}
