//! The `[litex]` table: the CPU that the LiteX SoC is built with. `docs/cores.md` lists its keys.

use std::{
    collections::BTreeMap,
    path::{self, Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::number;

/// The prefix that marks a source as part of a Python package. In `pythondata_cpu_ibex:rtl`, the
/// package's name comes before the colon.
const PACKAGE_PREFIX: &str = "pythondata_";
/// The largest value that `reset_cycles` may have.
const MAX_RESET_CYCLES: u32 = 1_000_000;

/// The `[litex]` table. Exactly one of `cpu`, `top` and `cluster` names the CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Litex {
    /// A CPU class of LiteX, as its `--cpu-type` names it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cpu: String,
    /// The variant of the CPU class.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub variant: String,
    /// The folder that holds `CPU/core.py`, for a CPU class from outside LiteX.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_folder: Option<PathBuf>,
    /// LiteX's own command-line flags for the CPU class.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// Attributes of the CPU class, and parameters of its Verilog.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, CpuOption>,
    /// The name of the CPU's top-level Verilog module.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<String>,
    /// `FILE:NAME`: a function or class in a Python script that makes a `Cluster`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<PathBuf>,
    /// Verilog files, `.f` lists, and folders in which missing modules are looked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<PathBuf>,
    /// Verilog macros, each `NAME` or `NAME=VALUE`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub defines: Vec<String>,
    /// Values for the parameters of the Verilog module.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, CpuOption>,
    /// How to connect ports of the module, by port name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ports: BTreeMap<String, PortSetting>,
    /// The name of the core's port that the CLINT's software interrupt drives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub software_interrupt: Option<String>,
    /// The name of the core's port that the CLINT's timer interrupt drives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timer_interrupt: Option<String>,
    /// Whether `top` is a single core, of which the SoC holds `harts` copies.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub copy_per_hart: bool,
    /// The width in bits of the memory buses, for a CPU class that lets the SoC choose it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_width: Option<u32>,
    /// The address of the harts' first fetch.
    #[serde(
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub reset_vector: Option<u64>,
    /// The least number of cycles for which the reset is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset_cycles: Option<u32>,
    /// The start of 128 KiB of uncached addresses, through which the harts report to the SoC.
    #[serde(
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub boot_address: Option<u64>,
    /// How the host reads the memory that a run leaves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_back: Option<ReadBack>,
    /// `false` leaves the core's debug port unused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debug: Option<bool>,
}

/// The value of a CPU class's attribute or of a Verilog parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a boolean, an integer or a string")]
pub enum CpuOption {
    /// A boolean value.
    Switch(bool),
    Number(i64),
    Text(String),
}

/// How one port of the CPU's Verilog module is connected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "an integer, or the name of a port or a signal")]
pub enum PortSetting {
    /// Ties an input to this value.
    Tie(i64),
    /// Either the name of an output that drives this input, or a name that hartfuzz recognises,
    /// such as `reset_n`, which says what the port is.
    Name(String),
}

/// How the host gets the memory that a run leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReadBack {
    /// The host reads RAM directly, which is right only if no cache holds a dirty line.
    Memory,
    /// The host reads through the CPU's coherent slave port.
    Port,
    /// The harts load the memory through their caches after the run.
    Harts,
}

/// What is wrong with the `[litex]` table of a profile.
#[derive(Debug, thiserror::Error)]
pub enum LitexTableError {
    /// The table has none, or more than one, of `cpu`, `top` and `cluster`.
    #[error("needs exactly one of `cpu`, `top` and `cluster`")]
    NotOneCpu,
    #[error("`{word}` may hold only letters, digits and _+-.{extra}")]
    UnsafeWord { word: String, extra: &'static str },
    /// The table names a `top` module, but no `sources`.
    #[error("`top` needs `sources`")]
    NoSources,
    /// This `memory_width` is not a power of two from 8 to 1024.
    #[error("memory_width is {0}, but must be a power of two from 8 to 1024")]
    MemoryWidth(u32),
    /// This `reset_cycles` is zero or too large.
    #[error("reset_cycles is {0}, but must be from 1 to {MAX_RESET_CYCLES}")]
    ResetCycles(u32),
}

impl Litex {
    /// Whether a source lies in a Python package, and not at a path of its own.
    pub fn is_packaged(source: &Path) -> bool {
        let package = source.to_str().and_then(|text| text.split_once(':'));
        package.is_some_and(|(name, _)| name.starts_with(PACKAGE_PREFIX) && !name.contains('/'))
    }

    /// Whether building the SoC runs a script that this table names.
    pub fn runs_own_python(&self) -> bool {
        self.cluster.is_some() || self.cpu_folder.is_some()
    }

    /// Whether the SoC depends on files that the user may edit.
    pub fn has_own_files(&self) -> bool {
        self.runs_own_python() || !self.sources.iter().all(|path| Self::is_packaged(path))
    }

    /// The paths of the user's own files: all but those in Python packages.
    pub fn user_paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let sources = self.sources.iter_mut();
        let own = sources.filter(|path| !Self::is_packaged(path));
        own.chain(&mut self.cpu_folder).chain(&mut self.cluster)
    }

    /// Makes the paths, which are relative to `folder`, absolute.
    pub fn resolve_paths(&mut self, folder: &Path) {
        for path in self.user_paths_mut() {
            let joined = folder.join(&path);
            *path = path::absolute(&joined).unwrap_or(joined);
        }
    }

    pub fn validate(&self) -> Result<(), LitexTableError> {
        let named = [
            !self.cpu.is_empty(),
            self.top.is_some(),
            self.cluster.is_some(),
        ];
        if named.iter().filter(|&&is_named| is_named).count() != 1 {
            return Err(LitexTableError::NotOneCpu);
        }
        if self.top.is_some() && self.sources.is_empty() {
            return Err(LitexTableError::NoSources);
        }
        let is_width = |bits: &u32| bits.is_power_of_two() && (8..=1024).contains(bits);
        if let Some(bits) = self.memory_width.filter(|bits| !is_width(bits)) {
            return Err(LitexTableError::MemoryWidth(bits));
        }
        if let Some(cycles) = self.reset_cycles
            && !(1..=MAX_RESET_CYCLES).contains(&cycles)
        {
            return Err(LitexTableError::ResetCycles(cycles));
        }
        self.validate_words()
    }

    /// Names and values become Verilog or a generator's command line, and a profile may come with
    /// someone else's finding, so only plain words are allowed.
    fn validate_words(&self) -> Result<(), LitexTableError> {
        let settings = self.options.iter().chain(&self.parameters);
        let settings = settings.flat_map(|(name, value)| match value {
            CpuOption::Text(text) => vec![name, text],
            _ => vec![name],
        });
        let names = [&self.top, &self.software_interrupt, &self.timer_interrupt];
        let aliases = self.ports.values().filter_map(|setting| match setting {
            PortSetting::Name(name) => Some(name),
            PortSetting::Tie(_) => None,
        });
        let mut words = settings.chain(names.into_iter().flatten()).chain(aliases);
        words.try_for_each(|word| require_plain_word(word, ""))?;
        self.ports
            .keys()
            .try_for_each(|port| require_plain_word(port, "[]"))?;
        self.flags
            .iter()
            .try_for_each(|flag| require_plain_word(flag, "=,:/"))?;
        let mut defines = self.defines.iter();
        defines.try_for_each(|define| require_plain_word(define.trim_start_matches('_'), "='"))
    }
}

/// Checks that `word` has only letters, digits, `_+-.` and `extra`, and no leading underscore.
fn require_plain_word(word: &str, extra: &'static str) -> Result<(), LitexTableError> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_+-.".contains(c) || extra.contains(c);
    match word.chars().all(is_allowed) && !word.starts_with('_') {
        true => Ok(()),
        false => Err(LitexTableError::UnsafeWord {
            word: word.to_owned(),
            extra,
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads and validates the TOML text of a `[litex]` table.
    fn parse(text: &str) -> Result<Litex, LitexTableError> {
        let litex: Litex = toml::from_str(text).unwrap();
        litex.validate().map(|()| litex)
    }

    #[test]
    fn paths_start_at_the_profile_unless_they_are_in_a_package() {
        let text = "top = 'a'\nsources = ['a.v', '/b.v', 'pythondata_cpu_ibex:rtl']";
        let mut litex = parse(text).unwrap();
        litex.resolve_paths(Path::new("/cores"));
        let expected = ["/cores/a.v", "/b.v", "pythondata_cpu_ibex:rtl"];
        assert_eq!(litex.sources, expected.map(PathBuf::from));
        assert!(litex.has_own_files() && !litex.runs_own_python());
    }

    #[test]
    fn a_table_that_names_no_cpu_or_holds_code_is_refused() {
        for (text, cause) in [
            ("variant = 'a'", "exactly one"),
            ("cpu = 'a'\ntop = 'b'", "exactly one"),
            ("top = 'b'", "needs `sources`"),
            ("cpu = 'a'\nflags = ['--x', '1;ls']", "`1;ls`"),
            ("cpu = 'a'\ndefines = ['A=$system']", "`A=$system`"),
            ("cpu = 'a'\nparameters = { A = '\")' }", "may hold only"),
            ("cpu = 'a'\nports = { 'a)' = 1 }", "`a)`"),
            ("cpu = 'a'\nmemory_width = 48", "power of two"),
            ("cpu = 'a'\nreset_cycles = 0", "from 1 to"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
