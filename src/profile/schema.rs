//! The tables and keys of a profile's TOML file.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::choices::Choices;
use super::errata::{Avoid, Erratum};
use super::key::UnstatedKey;
use super::litex::Litex;
use super::memory_map::MemoryMap;
use super::number;
use super::weights::{Feature, Weights};
use crate::isa::{Inst, Isa, Mode, Op, Xlen};

/// A core and its platform, as a TOML file describes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The version of the profile format.
    pub version: u32,
    pub name: String,
    /// The revision of the generator, which decides the program that a seed gives. A stored finding
    /// or campaign keeps its own, so that later releases generate the same programs. A stored
    /// profile without this key is revision 1.
    #[serde(default = "first_generator")]
    pub generator: u32,
    pub isa: Isa,
    /// The number of harts.
    pub harts: usize,
    /// The privilege modes that the core has.
    #[serde(default)]
    pub modes: Modes,
    /// The core's scheme of address translation, if any.
    #[serde(default)]
    pub paging: Paging,
    /// The memory model that the core promises.
    #[serde(default)]
    pub memory_model: MemoryModel,
    /// The physical addresses of RAM and of the CLINT.
    pub memory: MemoryMap,
    /// The geometry of the data caches.
    #[serde(default)]
    pub cache: Cache,
    /// The number and the granularity of the PMP regions.
    #[serde(default)]
    pub pmp: Pmp,
    /// What the core does where the ISA manual leaves it a choice.
    #[serde(default)]
    pub choices: Choices,
    /// How to build a LiteX SoC round the CPU. `None` if the file has no `[litex]` table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub litex: Option<Litex>,
    /// How to run an external simulator. `None` if the file has no `[exec]` table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exec: Option<Exec>,
    /// The core's known bugs: code to avoid, and findings to waive.
    #[serde(default)]
    pub errata: Vec<Erratum>,
    /// The factors on how often the generator uses each feature.
    #[serde(default)]
    pub weights: Weights,
    /// The keys that the TOML file left out, and for which no value is safe on every core.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unknown: BTreeSet<UnstatedKey>,
}

/// The revision of the generator for a stored profile that names none.
fn first_generator() -> u32 {
    1
}

impl Profile {
    /// The revision of the generator for a TOML file that names none.
    pub const LATEST_GENERATOR: u32 = 2;

    pub fn xlen(&self) -> Xlen {
        self.isa.xlen
    }

    pub fn has_mode(&self, mode: Mode) -> bool {
        self.modes.has(mode)
    }

    /// Whether the core has the privileged architecture: CSRs, exceptions and interrupts.
    pub fn has_traps(&self) -> bool {
        self.modes != Modes::None
    }

    /// Whether the core's value for `key` is unknown: the file left the key out, and it still has
    /// its default value.
    pub fn is_unknown(&self, key: UnstatedKey) -> bool {
        let is_default = match key {
            UnstatedKey::Modes => self.modes == Modes::default(),
            UnstatedKey::Paging => self.paging == Paging::default(),
            UnstatedKey::PmpRegions => self.pmp.regions == Pmp::default().regions,
            UnstatedKey::PmpGranularity => self.pmp.granularity == Pmp::default().granularity,
            UnstatedKey::Mideleg => self.choices.mideleg == 0,
            UnstatedKey::Direct => self.choices.direct && !self.choices.vectored,
        };
        is_default && self.unknown.contains(&key)
    }

    /// Whether an erratum keeps `inst` out of the set-up code, the trap handlers and the firmware.
    /// In revision 1 of the generator, errata apply only to random code.
    pub fn firmware_avoids(&self, inst: Inst) -> bool {
        let mut patterns = (self.errata.iter()).filter_map(|erratum| erratum.pattern().ok()?);
        self.generator > 1 && patterns.any(|pattern| pattern.excludes_from_firmware(inst))
    }

    /// Whether a hart that has nothing to do waits in `wfi`.
    pub fn firmware_sleeps(&self) -> bool {
        let has_wfi = self.has_traps() || self.generator == 1;
        has_wfi && !self.firmware_avoids(Inst::new(Op::Wfi))
    }

    /// Whether programs use the gateware's device or its DMA master.
    pub(crate) fn uses_agents(&self) -> bool {
        self.weight(Feature::DeviceAccesses) + self.weight(Feature::Dma) > 0.0
    }

    /// The factor on a feature's default rate. It is zero if an erratum avoids the feature, or if
    /// the feature needs traps, a software interrupt, I/O or DMA and the core has none.
    pub fn weight(&self, feature: Feature) -> f64 {
        let is_avoided = self.avoid_tables().any(|avoid| {
            avoid.feature == Some(feature) || avoid.interrupted && feature.interrupts_any_code()
        });
        let needs_msip = matches!(feature, Feature::Ipis | Feature::Shootdowns);
        let is_impossible = feature.needs_traps() && !self.has_traps()
            || needs_msip && !self.choices.software_interrupt
            || feature == Feature::DeviceAccesses && !self.memory.boot_is_io
            || feature == Feature::Dma && !self.memory.has_dma();
        match is_avoided || is_impossible {
            true => 0.0,
            false => self.weights.of(feature, self.generator),
        }
    }

    /// Whether an erratum keeps this illegal encoding out of programs.
    pub fn avoids_encoding(&self, encoding: u32) -> bool {
        self.avoid_tables()
            .any(|avoid| avoid.encodings.contains(&encoding))
    }

    /// The bytes at the end of each page that errata keep free of code.
    pub fn avoided_page_tail(&self) -> u64 {
        let tails = self.avoid_tables().filter_map(|avoid| avoid.page_tail);
        u64::from(tails.max().unwrap_or(0)).next_multiple_of(4)
    }

    /// The `avoid` tables of all errata.
    fn avoid_tables(&self) -> impl Iterator<Item = &Avoid> {
        self.errata
            .iter()
            .filter_map(|erratum| erratum.avoid.as_ref())
    }
}

/// The privilege modes of a core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Modes {
    /// No privileged architecture at all.
    None,
    /// M-mode only.
    #[default]
    M,
    /// M-mode and U-mode.
    Mu,
    /// M-mode, S-mode and U-mode.
    #[serde(alias = "mus")]
    Msu,
}

impl Modes {
    /// The core's modes, from the most privileged down.
    pub fn all(self) -> &'static [Mode] {
        match self {
            Modes::None | Modes::M => &[Mode::Machine],
            Modes::Mu => &[Mode::Machine, Mode::User],
            Modes::Msu => &[Mode::Machine, Mode::Supervisor, Mode::User],
        }
    }

    pub fn has(self, mode: Mode) -> bool {
        self.all().contains(&mode)
    }
}

/// The scheme of address translation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Paging {
    /// The core has no address translation.
    #[default]
    #[serde(alias = "bare")]
    None,
    Sv32,
    Sv39,
    Sv48,
}

impl Paging {
    /// How many levels its page tables have.
    pub fn levels(self) -> usize {
        match self {
            Self::None => 0,
            Self::Sv32 => 2,
            Self::Sv39 => 3,
            Self::Sv48 => 4,
        }
    }
}

/// The memory model that a core promises. A stronger one is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoryModel {
    #[default]
    Rvwmo,
    Tso,
    /// Sequential consistency.
    Sc,
}

/// The `[cache]` table: the data caches' geometry. It only guides where shared words go, and how
/// much memory streaming tests cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cache {
    /// The size of a line of the first-level data cache.
    #[serde(deserialize_with = "number::read")]
    pub line_bytes: u64,
    /// The size of one way. Addresses this far apart fall in the same set.
    #[serde(deserialize_with = "number::read")]
    pub way_bytes: u64,
    /// The associativity of the first-level data cache.
    pub ways: usize,
    /// The size of the largest cache. The other keys describe the first level.
    #[serde(
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub last_level_bytes: Option<u64>,
}

impl Default for Cache {
    fn default() -> Self {
        Cache {
            line_bytes: 64,
            way_bytes: 4096,
            ways: 1,
            last_level_bytes: None,
        }
    }
}

/// The `[pmp]` table: physical memory protection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pmp {
    /// The number of PMP entries that each hart has.
    pub regions: usize,
    /// The smallest region, in bytes.
    #[serde(deserialize_with = "number::read")]
    pub granularity: u64,
}

impl Pmp {
    /// How many PMP regions programs configure, starting with region 0.
    pub fn regions_used(self) -> usize {
        self.regions.min(8)
    }
}

impl Default for Pmp {
    fn default() -> Self {
        Pmp {
            regions: 0,
            granularity: 4096,
        }
    }
}

/// The `[exec]` table: how an external simulator is run. See `docs/exec.md`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Exec {
    /// The simulator's command line, with placeholders such as `{elf}`.
    pub arguments: String,
    /// The wall time after which a run counts as a hang. `None` for the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// The bytes that may be added to `{ram_size}`, to hold the results of several runs.
    #[serde(
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub spare_bytes: Option<u64>,
}
