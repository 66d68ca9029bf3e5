//! What the experiments have shown of the core, whatever its user's profile says.

use serde::Serialize;
use toml_edit::{Table, Value, value};

use super::{
    answer::{Answer, Snippet},
    document::Document,
    error::Result,
};
use crate::profile::Profile;

/// The value of one key of the profile.
pub struct Fact {
    /// The key's dotted path, such as `choices.mie`.
    pub key: &'static str,
    pub value: Value,
    /// Whether the value in the user's profile, if any, is valid too, although it may differ.
    pub stated_value_is_valid: bool,
}

/// A behaviour of the core that the ISA manual forbids, with the erratum that avoids it.
#[derive(Clone, Debug, Serialize)]
pub struct FoundErratum {
    pub name: String,
    /// What the core does wrong, in one line.
    pub note: String,
    /// The erratum's `avoid` table, as inline TOML.
    pub avoid: String,
    /// The snippet that shows the bug.
    pub code: String,
    /// What came of that snippet.
    pub seen: String,
}

impl FoundErratum {
    pub fn new(name: &str, note: &str, avoid: &str, snippet: &Snippet, answer: &Answer) -> Self {
        let statements: Vec<_> = snippet.code.lines().map(str::trim).collect();
        Self {
            name: name.into(),
            note: note.into(),
            avoid: format!("{{ {avoid} }}"),
            code: statements.join("; "),
            seen: answer.describe(),
        }
    }

    /// The erratum as an entry of a profile's `errata`.
    pub fn to_table(&self) -> Table {
        let avoid: Value = self.avoid.parse().expect("experiments write valid TOML");
        let mut table = Table::new();
        table.insert("name", value(&self.name));
        table.insert("note", value(&self.note));
        table.insert("avoid", value(avoid));
        table
    }
}

/// All that the experiments have learnt of the core so far: profile keys, errata and notes.
pub struct Facts {
    /// The TOML text of a profile with all that has been learnt.
    document: Document,
    /// The profile that `document` parses to.
    profile: Profile,
    /// Each key that an experiment has set, with its latest value.
    learned: Vec<Fact>,
    errata: Vec<FoundErratum>,
    /// Remarks for the user that are neither a key nor a bug.
    notes: Vec<String>,
}

impl Facts {
    /// Starts from `document`, which states only what no experiment can find, such as the memory
    /// map.
    pub fn new(document: Document) -> Result<Self> {
        Ok(Self {
            profile: document.profile()?,
            document,
            learned: Vec::new(),
            errata: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// The profile of all that is known so far.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Each key that an experiment has set, with its latest value.
    pub fn learned(&self) -> &[Fact] {
        &self.learned
    }

    pub fn errata(&self) -> &[FoundErratum] {
        &self.errata
    }

    /// Remarks for the user that are neither a key nor a bug.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether the profile learnt so far stays valid if `key` is set to `value`.
    pub fn accepts(&self, key: &str, value: impl Into<Value>) -> bool {
        self.document.with(key, value).profile().is_ok()
    }

    /// Records a value, which replaces any earlier one of its key.
    pub fn learn(&mut self, key: &'static str, value: impl Into<Value>) {
        self.learn_among_valid(key, value, false);
    }

    /// Records the value of a profile key for which several values may be valid.
    /// `stated_value_is_valid` says that the user's value, if any, is one of them.
    pub fn learn_among_valid(
        &mut self,
        key: &'static str,
        value: impl Into<Value>,
        stated_value_is_valid: bool,
    ) {
        let value = value.into();
        tracing::info!("{key} = {value}");
        let document = self.document.with(key, value.clone());
        match document.profile() {
            Ok(profile) => (self.document, self.profile) = (document, profile),
            Err(error) => return self.note(format!("{key} = {value} is left out: {error}")),
        }
        let fact = Fact {
            key,
            value,
            stated_value_is_valid,
        };
        match self.learned.iter_mut().find(|known| known.key == key) {
            Some(known) => *known = fact,
            None => self.learned.push(fact),
        }
    }

    /// Records a bug, unless one of that name is known.
    pub fn add_erratum(&mut self, erratum: FoundErratum) {
        if self.errata.iter().all(|known| known.name != erratum.name) {
            tracing::info!("erratum {}: {}", erratum.name, erratum.seen);
            self.document.push_erratum(erratum.to_table());
            let profile = self.document.profile();
            self.profile = profile.expect("experiments propose valid errata");
            self.errata.push(erratum);
        }
    }

    /// Records something that the user should know, and that is neither a key nor a bug.
    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }
}
