//! A profile's text, edited so that the user's layout and comments stay.

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike, TomlError, Value};

use crate::profile::{Profile, ProfileError};

/// A profile's TOML text, which can be edited without losing its comments or its layout.
#[derive(Clone)]
pub struct Document {
    toml: DocumentMut,
    /// The file's path, for errors and for the profile's name.
    origin: String,
}

impl Document {
    pub fn parse(text: &str, origin: &str) -> Result<Self, TomlError> {
        let (toml, origin) = (text.parse()?, origin.into());
        Ok(Self { toml, origin })
    }

    pub fn text(&self) -> String {
        self.toml.to_string()
    }

    pub fn profile(&self) -> Result<Profile, ProfileError> {
        Profile::parse(&self.text(), &self.origin)
    }

    /// A copy in which the dotted `key` has `value`.
    pub fn with(&self, key: &str, value: impl Into<Value>) -> Self {
        let mut copy = self.clone();
        let names: Vec<_> = key.split('.').collect();
        set(copy.toml.as_table_mut(), &names, value.into());
        copy
    }

    /// Whether the file has an `errata` key of its own, rather than only those of its base.
    pub fn lists_errata(&self) -> bool {
        self.toml.contains_key("errata")
    }

    /// Appends an erratum, in the style in which the others are written.
    pub fn push_erratum(&mut self, erratum: Table) {
        let none = || Item::ArrayOfTables(ArrayOfTables::new());
        match self.toml.entry("errata").or_insert_with(none) {
            Item::ArrayOfTables(errata) => errata.push(erratum),
            Item::Value(Value::Array(errata)) => errata.push(erratum.into_inline_table()),
            _ => {}
        }
    }
}

/// Sets the key whose dotted path is `names`, and makes the tables on the way.
fn set(table: &mut dyn TableLike, names: &[&str], value: Value) {
    match names {
        [] => {}
        [name] => drop(table.insert(name, Item::Value(value))),
        [name, rest @ ..] => {
            let mut new = Table::new();
            new.set_implicit(true);
            match table.entry(name).or_insert(Item::Table(new)) {
                // An inline table cannot hold a table with a header, so nest inline tables.
                Item::Value(Value::InlineTable(inline)) => {
                    if let [inner, _, ..] = rest {
                        inline.get_or_insert(*inner, toml_edit::InlineTable::new());
                    }
                    set(inline, rest, value);
                }
                Item::Table(inner) => set(inner, rest, value),
                _ => {}
            }
        }
    }
}

/// A mask or an address as a TOML value in hexadecimal. TOML's integers are signed, so the largest
/// numbers become strings.
pub fn hex(number: u64) -> Value {
    let text = format!("{number:#x}");
    text.parse().unwrap_or_else(|_| text.as_str().into())
}

/// A size in bytes, such as `64` or `"4K"`.
pub fn size(bytes: u64) -> Value {
    let units = [(30, 'G'), (20, 'M'), (10, 'K')];
    let whole = |&(shift, _): &(u32, char)| bytes > 0 && bytes.trailing_zeros() >= shift;
    match units.into_iter().find(whole) {
        Some((shift, unit)) => format!("{}{unit}", bytes >> shift).into(),
        None => (bytes as i64).into(),
    }
}
