//! Reads a profile: a built-in one by name, or a TOML file, which may start from a built-in one.

use std::{io, path::Path};

use toml::{Table, Value};

use super::{left_out, schema::Profile, validate::ValidationError};
use crate::input::{self, InputError};

/// The version of the profile format that this release reads.
const VERSION: i64 = 1;
/// The size of the largest profile file that is read.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The TOML files of the built-in profiles, which are embedded in the binary.
static BUILT_IN: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/profiles");

/// Why a profile cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("`{name}` is neither a file nor a built-in profile ({})", Profile::built_in_names().join(", "))]
    Unknown { name: String },
    #[error("cannot read the profile {path}: {cause}")]
    Unreadable { path: String, cause: io::Error },
    #[error("cannot read the profile {path}: it is over {} MiB", limit >> 20)]
    TooLarge { path: String, limit: u64 },
    #[error("profile {origin}: {cause}")]
    Invalid { origin: String, cause: ParseError },
}

/// What is wrong with a profile's text.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    /// The text is not valid TOML.
    #[error("line {line}, `{text:.60}`: {}", cause.message())]
    Syntax {
        line: usize,
        text: String,
        cause: Box<toml::de::Error>,
    },
    #[error("version: is {0}, but this hartfuzz reads only {VERSION}")]
    UnsupportedVersion(Value),
    #[error("version: is missing; start with `version = {VERSION}`")]
    MissingVersion,
    /// The `base` key has this value, which names no built-in profile.
    #[error("base: {0} is not a built-in profile ({names})", names = Profile::built_in_names().join(", "))]
    UnknownBase(Value),
    /// A key is unknown or missing, or its value has the wrong type.
    #[error("{}", describe_schema_error(.0))]
    Schema(Box<toml::de::Error>),
    /// A key has a value that no core could have, or that hartfuzz cannot test.
    #[error(transparent)]
    Validation(#[from] ValidationError),
}

impl Profile {
    /// Loads the built-in profile of that name, or else the file at that path.
    pub fn load(name_or_path: &str) -> Result<Profile, ProfileError> {
        Profile::parse(&Profile::read_text(name_or_path)?, name_or_path)
    }

    /// Loads a profile as if its `generator` key had that value.
    pub fn load_for_generator(name_or_path: &str, generator: u32) -> Result<Profile, ProfileError> {
        let text = Profile::read_text(name_or_path)?;
        let mut keys = Profile::stated_keys(&text, name_or_path)?;
        keys.insert("generator".into(), generator.into());
        Profile::from_keys(keys, name_or_path)
    }

    /// The TOML text that [`Profile::load`] would parse.
    pub fn read_text(name_or_path: &str) -> Result<String, ProfileError> {
        if let Some(text) = built_in(name_or_path) {
            tracing::info!("using the built-in profile {name_or_path}");
            return Ok(text.into());
        }
        tracing::info!("reading the profile {name_or_path}");
        let text = input::read_file(Path::new(name_or_path), MAX_FILE_BYTES);
        // Some editors end lines with a lone CR, which TOML refuses, so convert those to LF.
        let with_newlines = |text: String| match text.contains('\n') {
            true => text,
            false => text.replace('\r', "\n"),
        };
        text.map(with_newlines).map_err(|error| {
            let path = name_or_path.to_owned();
            match error {
                InputError::Io(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    ProfileError::Unknown { name: path }
                }
                InputError::Io(cause) => ProfileError::Unreadable { path, cause },
                InputError::TooLarge { limit } => ProfileError::TooLarge { path, limit },
            }
        })
    }

    /// The keys of TOML text and of its `base`, with no check that they make a whole profile.
    pub fn stated_keys(text: &str, origin: &str) -> Result<Table, ProfileError> {
        let name = Path::new(origin).file_stem().unwrap_or_default();
        parse_with_base(text, &name.to_string_lossy()).map_err(|cause| ProfileError::Invalid {
            origin: origin.into(),
            cause,
        })
    }

    /// Reads TOML text. `origin` is its path, which also names a profile that has no `name`.
    pub fn parse(text: &str, origin: &str) -> Result<Profile, ProfileError> {
        Profile::from_keys(Profile::stated_keys(text, origin)?, origin)
    }

    /// Builds and validates a profile from its TOML keys. `origin` is its path or name.
    fn from_keys(table: Table, origin: &str) -> Result<Profile, ProfileError> {
        let profile = table
            .clone()
            .try_into()
            .map_err(|error| ParseError::Schema(Box::new(error)));
        let profile = profile.and_then(|mut profile: Profile| {
            profile.apply_isa();
            if profile.generator > 1 {
                left_out::fill_in(&mut profile, &table);
            }
            profile.validate()?;
            profile.list_untested(table["isa"].as_str().unwrap_or_default());
            if let Some(litex) = &mut profile.litex {
                litex.resolve_paths(Path::new(origin).parent().unwrap_or(Path::new("")));
            }
            Ok(profile)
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

/// The TOML text of the built-in profile `name`, in any letter case, if there is one.
fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN
        .get_file(format!("{}.toml", name.to_ascii_lowercase()))?
        .contents_utf8()
}

/// Parses `text`, and merges its keys over those of the built-in profile that its `base` names.
fn parse_with_base(text: &str, default_name: &str) -> Result<Table, ParseError> {
    let mut table: Table = text.parse().map_err(|error| syntax_error(text, error))?;
    match table.get("version") {
        Some(Value::Integer(VERSION)) => {}
        Some(other) => return Err(ParseError::UnsupportedVersion(other.clone())),
        None => return Err(ParseError::MissingVersion),
    }
    table.entry("name").or_insert(default_name.into());
    for (key, value) in &mut table {
        if matches!(
            key.as_str(),
            "modes" | "paging" | "memory_model" | "choices"
        ) {
            make_lower_case(value);
        }
    }
    let Some(base) = table.remove("base") else {
        table
            .entry("generator")
            .or_insert(Profile::LATEST_GENERATOR.into());
        return Ok(table);
    };
    let text = base
        .as_str()
        .and_then(built_in)
        .ok_or(ParseError::UnknownBase(base))?;
    let mut merged = parse_with_base(text, default_name)?;
    merge(&mut merged, table);
    Ok(merged)
}

/// Changes a string, or every string in a table, to lower case.
fn make_lower_case(value: &mut Value) {
    match value {
        Value::String(text) => text.make_ascii_lowercase(),
        Value::Table(table) => table
            .iter_mut()
            .for_each(|(_, value)| make_lower_case(value)),
        _ => {}
    }
}

/// Merges `over` into `base`. Tables merge key by key; any other value, even a list, replaces the
/// base's.
fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// Formats an error as `key: cause`. The `toml` crate gives the key only on the last line of its
/// message.
fn describe_schema_error(error: &toml::de::Error) -> String {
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

/// Adds to a TOML `error` the number and the text of its line in `text`.
fn syntax_error(text: &str, error: toml::de::Error) -> ParseError {
    let start = error.span().map_or(0, |span| span.start);
    let line = 1 + text.bytes().take(start).filter(|&c| c == b'\n').count();
    let source = text.lines().nth(line - 1).unwrap_or_default().trim();
    ParseError::Syntax {
        line,
        text: source.into(),
        cause: Box::new(error),
    }
}
