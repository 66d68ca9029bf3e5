//! Writes a profile as TOML, with further errata.

use serde::Serialize;
use serde_json::Value as Json;
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Value};

use super::{errata::Erratum, schema::Profile};

/// Numbers from this one up are addresses or masks, and read better in hexadecimal.
const LEAST_HEXADECIMAL: u64 = 256;

impl Profile {
    /// The TOML text of this profile with the errata in `more` added. If the profile equals a
    /// built-in one apart from its errata, the text names that one as `base`. Otherwise it states
    /// every key.
    pub fn toml_with_errata(&self, more: &[Erratum]) -> String {
        let without_errata = |profile: &Profile| Profile {
            errata: Vec::new(),
            ..profile.clone()
        };
        let is_built_in = Profile::built_in_names().contains(&&*self.name)
            && Profile::load(&self.name).is_ok_and(|p| without_errata(&p) == without_errata(self));
        let mut document = DocumentMut::new();
        if is_built_in {
            document["version"] = i64::from(self.version).into();
            document["base"] = self.name.as_str().into();
        } else {
            for (key, value) in table_of(self) {
                document[&*key] = match value {
                    Value::InlineTable(table) => Item::Table(table.into_table()),
                    value => Item::Value(value),
                };
            }
        }
        let errata = self.errata.iter().chain(more).map(|erratum| {
            let mut table = table_of(erratum).into_table();
            table.sort_values_by(|a, _, b, _| (a.get() == "avoid").cmp(&(b.get() == "avoid")));
            table
        });
        document.remove("errata");
        document["errata"] = match ArrayOfTables::from_iter(errata) {
            none if none.is_empty() => toml_edit::Array::new().into(),
            errata => errata.into(),
        };
        document.to_string()
    }
}

impl Erratum {
    /// The erratum's `avoid` and `waive` keys in TOML syntax, on one line.
    pub fn action(&self) -> String {
        let table = table_of(self);
        let line = |key| Some(format!("{key} = {}", table.get(key)?.to_string().trim()));
        Vec::from_iter(["avoid", "waive"].into_iter().filter_map(line)).join(", ")
    }
}

/// Serializes `fields` as a TOML table. It goes through JSON, because the `toml` crate refuses
/// numbers above `i64::MAX`, such as 64-bit masks.
fn table_of(fields: &impl Serialize) -> InlineTable {
    match serde_json::to_value(fields).ok().and_then(to_toml) {
        Some(Value::InlineTable(table)) => table,
        _ => InlineTable::new(),
    }
}

/// Converts a JSON value to TOML, with large numbers in hexadecimal. `None` for null.
fn to_toml(json: Json) -> Option<Value> {
    Some(match json {
        Json::Null => return None,
        Json::Bool(flag) => flag.into(),
        Json::String(text) => text.into(),
        Json::Number(number) => match number.as_u64() {
            Some(large @ LEAST_HEXADECIMAL..) => {
                let text = format!("{large:#x}");
                text.parse().unwrap_or_else(|_| text.as_str().into())
            }
            _ => (number.as_i64().map(Value::from)).or(number.as_f64().map(Value::from))?,
        },
        Json::Array(items) => items.into_iter().filter_map(to_toml).collect(),
        Json::Object(fields) => {
            let fields = fields.into_iter();
            (fields.filter_map(|(key, value)| Some((key, to_toml(value)?)))).collect()
        }
    })
}
