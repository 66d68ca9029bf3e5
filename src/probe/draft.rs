//! The profile as the user wrote it, before the probe fills in its missing keys.

use std::path::PathBuf;

use toml_edit::Array;

use super::{document::Document, error::Result, facts::Facts};
use crate::profile::Profile;

/// The user's profile before probing. It may lack even `isa` and `harts`, but needs `version`,
/// `[memory]`, and the keys with which its target is built or started.
pub struct Draft {
    document: Document,
    /// The keys that the user states, with those of the profile's `base`.
    keys: toml::Table,
    /// Whether the stated `isa` is only a claim, which the probe replaces with what works.
    claims_isa: bool,
}

impl Draft {
    /// Parses a profile's `text`. `origin` is the path of the file that it came from.
    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        Ok(Self {
            keys: Profile::stated_keys(text, origin)?,
            document: Document::parse(text, origin)?,
            claims_isa: false,
        })
    }

    /// Takes `isa` as what the core claims to have. The probe puts what works in its place.
    pub fn with_isa_as_claim(mut self) -> Self {
        self.claims_isa = self.keys.remove("isa").is_some();
        self
    }

    /// Makes the paths in `[litex]` absolute, for a profile that is to be written to another
    /// folder.
    pub fn with_absolute_paths(mut self) -> Result<Self> {
        let Some(litex) = self.provisional_profile()?.litex else {
            return Ok(self);
        };
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        if !litex.sources.is_empty() {
            let sources = Array::from_iter(litex.sources.iter().map(text));
            self.document = self.document.with("litex.sources", sources);
        }
        let scripts = [
            ("litex.cpu_folder", litex.cpu_folder),
            ("litex.cluster", litex.cluster),
        ];
        for (key, path) in scripts {
            if let Some(path) = path {
                self.document = self.document.with(key, text(&path));
            }
        }
        Ok(self)
    }

    /// Whether the stated `isa` is only a claim, which the probe replaces with what works.
    pub(super) fn claims_isa(&self) -> bool {
        self.claims_isa
    }

    /// A profile that is good enough to build the target: missing required keys get stand-in
    /// values.
    pub fn provisional_profile(&self) -> Result<Profile> {
        Ok(self.candidates()?.swap_remove(0))
    }

    pub(super) fn document(&self) -> &Document {
        &self.document
    }

    /// The value that the user states for a dotted key.
    pub(super) fn get(&self, key: &str) -> Option<&toml::Value> {
        let mut names = key.split('.');
        let first = self.keys.get(names.next()?)?;
        names.try_fold(first, |table, name| table.get(name))
    }

    /// The profiles with which the core may boot, the likeliest first. There is at least one.
    pub(super) fn candidates(&self) -> Result<Vec<Profile>> {
        let document = match self.get("harts") {
            Some(_) => self.document.clone(),
            None => self.document.with("harts", 1),
        };
        let has_isa = self.claims_isa || self.get("isa").is_some();
        let stated = has_isa.then(|| document.profile()).transpose()?;
        let [wide, narrow] = ["rv64i", "rv32i"].map(|isa| document.with("isa", isa).profile());
        let plain = match (wide, narrow) {
            (Err(error), Err(_)) if stated.is_none() => return Err(error.into()),
            (wide, narrow) => wide.into_iter().chain(narrow),
        };
        Ok(stated.into_iter().chain(plain).collect())
    }

    /// The facts before any experiment: the memory map, and a core with nothing optional.
    pub(super) fn initial_facts(&self, profile: &Profile) -> Result<Facts> {
        let mut memory = self.keys["memory"].clone();
        if let Some(table) = memory.as_table_mut() {
            table.remove("hole");
        }
        let text = format!(
            "version = 1\nisa = 'rv{}i'\nharts = {}\nmodes = 'none'\nmemory = {memory}",
            profile.xlen().bits(),
            profile.harts,
        );
        Facts::new(Document::parse(&text, &profile.name)?)
    }
}
