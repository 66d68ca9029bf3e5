//! Compares today's behaviour with the lists in `tests/fixtures/release/`, which hold one fact about
//! release 8820027 per line. Later releases may add facts, but must keep all of these.

use std::{collections::BTreeSet, fs, path::PathBuf};

use serde_json::Value;

/// The paths of JSON objects whose keys are data, such as mnemonics. Such keys are listed as `*`.
const MAPS: [&str; 3] = [
    ".reached.instructions",
    ".reached.exceptions",
    ".reached.interrupts",
];

/// The path of the file `name` in `tests/fixtures/release`.
pub fn fixture(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/release")
        .join(name)
}

/// The facts in the fixture `list`. Lines that start with `#` are comments.
pub fn facts(list: &str) -> Vec<String> {
    let text = fs::read_to_string(fixture(list)).expect(list);
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(String::from).collect()
}

/// Checks that `current` has every fact of the fixture `list` that starts with `prefix`.
#[track_caller]
pub fn assert_kept(list: &str, prefix: &str, current: &BTreeSet<String>) {
    let mut released = facts(list);
    released.retain(|fact| fact.starts_with(prefix));
    assert!(!released.is_empty(), "{list} has no `{prefix}` line");
    released.retain(|fact| !current.contains(fact));
    assert!(released.is_empty(), "no longer true: {released:#?}");
}

/// Checks that `output` has each field that `json-fields.txt` lists under `name`, with its type.
#[track_caller]
pub fn assert_json_fields_kept(name: &str, output: &Value) {
    let (prefix, mut fields) = (format!("{name} "), BTreeSet::new());
    collect_fields(&prefix, output, &mut fields);
    assert_kept("json-fields.txt", &prefix, &fields);
}

/// Adds two lines to `fields` for each scalar and each array in the JSON `value`: its path with its
/// type, such as `PATH integer`, and `PATH any`.
fn collect_fields(path: &str, value: &Value, fields: &mut BTreeSet<String>) {
    let type_name = match value {
        Value::Object(members) => {
            let is_map = MAPS.iter().any(|map| path.ends_with(map));
            for (key, member) in members {
                let key = if is_map { "*" } else { key };
                collect_fields(&format!("{path}.{key}"), member, fields);
            }
            return;
        }
        Value::Array(items) => {
            for item in items {
                collect_fields(&format!("{path}[]"), item, fields);
            }
            "array"
        }
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
    };
    fields.extend([type_name, "any"].map(|name| format!("{path} {name}")));
}
