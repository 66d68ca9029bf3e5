//! What a SoC has, as LiteX's `csr.json` or `csr.csv` tells.

use std::{collections::HashMap, fs::File, io::Read, ops::RangeInclusive, path::Path};

use serde_json::Value;

use super::{
    SocError,
    registers::{INTERFACE_VERSION, WINDOW_SIZE},
};
use crate::profile::{Profile, parse_number};

/// Far above the description of any SoC.
const MAX_BYTES: u64 = 16 << 20;
const PREFIX: &str = "hartfuzz_";

/// The constants that `add_hartfuzz` in `gateware/harness.py` leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// Where the gateware's window is on the SoC's bus.
    pub origin: u32,
    /// A digest of the gateware and the core, which the gateware also holds.
    pub identity: u32,
    /// SHA-256, in hex, of the core's Verilog with the user's changes and without planted faults.
    pub rtl_hash: String,
    pub harts: usize,
    pub debug: DebugKind,
    /// Zero where no cache holds dirty lines.
    pub line_size: u32,
    /// The harts' addresses. With `mhartid` there is no `hart_id_address`, and it is zero.
    pub ram_base: u32,
    pub boot_address: u32,
    pub hart_id_address: u32,
    pub ram_size: u32,
    pub monitor_size: u32,
    pub log_size: u32,
    /// A factor on the watchdog's limit.
    pub slowdown: u32,
    pub etherbone: Queue,
    /// In a simulator, a write here replaces the SoC with a new one.
    pub power_cycle: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugKind {
    /// RISC-V External Debug Support 0.13.
    Riscv,
    VexRiscv,
    /// Each hart dumps its own state as it exits.
    None,
}

/// What a SoC's Etherbone takes without harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue {
    /// Words in a packet. LiteEth wedges on more than its `buffer_depth`.
    pub depth: u8,
    /// Packets that wait their turn.
    pub packets: usize,
}

/// hartfuzz's constants without their prefix, and `origin`.
struct Constants(HashMap<String, String>);

impl Constants {
    fn from_json(text: &str) -> Result<Self, String> {
        let json: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let constants = json["constants"].as_object().into_iter().flatten();
        let origin = ("hartfuzz_origin", &json["memories"]["hartfuzz"]["base"]);
        let pairs = constants.map(|(name, value)| (name.as_str(), value));
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let pairs = pairs.chain([origin]).filter(|(_, value)| !value.is_null());
        Ok(Self::new(pairs.map(|(name, value)| (name, text(value)))))
    }

    fn from_csv(text: &str) -> Self {
        Self::new(text.split(['\n', '\r']).filter_map(|line| {
            let mut cells = line
                .split([',', ';', '\t'])
                .map(|c| c.trim().trim_matches('"'));
            let (kind, name, value) = (cells.next()?, cells.next()?, cells.next()?.to_owned());
            match kind.to_ascii_lowercase().as_str() {
                "constant" => Some((name, value)),
                "memory_region" if name.eq_ignore_ascii_case("hartfuzz") => {
                    Some(("hartfuzz_origin", value))
                }
                _ => None,
            }
        }))
    }

    fn new<'a>(pairs: impl Iterator<Item = (&'a str, String)>) -> Self {
        let own = |(name, value): (&str, String)| {
            let name = name.to_ascii_lowercase().strip_prefix(PREFIX)?.to_owned();
            Some((name, value.to_ascii_lowercase()))
        };
        Self(pairs.filter_map(own).collect())
    }

    fn text(&self, name: &str) -> Result<&str, String> {
        self.0
            .get(name)
            .map(String::as_str)
            .ok_or_else(|| match name {
                "origin" => "it lacks the memory region `hartfuzz`".to_owned(),
                _ => format!("it lacks the constant `{PREFIX}{name}`, which add_hartfuzz leaves"),
            })
    }

    fn within(&self, name: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
        let text = self.text(name)?;
        let number = parse_number(text).and_then(|number| u32::try_from(number).ok());
        let (low, high) = (range.start(), range.end());
        let number = number.filter(|number| range.contains(number));
        number.ok_or_else(|| format!("`{PREFIX}{name}` is `{text}`, not from {low} to {high}"))
    }

    fn number(&self, name: &str) -> Result<u32, String> {
        self.within(name, 0..=u32::MAX)
    }

    fn size(&self, name: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
        match self.within(name, range)? {
            size if size.count_ones() <= 1 => Ok(size),
            size => Err(format!("`{PREFIX}{name}` is {size}, not a power of two")),
        }
    }
}

impl Description {
    pub fn load(path: &Path) -> Result<Description, SocError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| error.to_string())
            .and_then(|length| match length as u64 > MAX_BYTES {
                true => Err(format!("it is larger than {} MiB", MAX_BYTES >> 20)),
                false => Description::parse(&String::from_utf8_lossy(&bytes)),
            })
            .map_err(|cause| SocError::Description {
                path: path.to_owned(),
                cause,
            })
    }

    pub fn parse(text: &str) -> Result<Description, String> {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if text.contains('\0') {
            return Err("it is not UTF-8 text".to_owned());
        }
        let c = match text.starts_with('{') {
            true => Constants::from_json(text)?,
            false => Constants::from_csv(text),
        };
        let version = c.number("version")?;
        if version != INTERFACE_VERSION {
            return Err(format!(
                "its gateware has version {version}, not {INTERFACE_VERSION}"
            ));
        }
        Ok(Description {
            origin: c.within("origin", 0..=u32::MAX - (WINDOW_SIZE - 1))?,
            identity: c.number("identity")?,
            rtl_hash: c.text("rtl_hash")?.replace("sha256-", ""),
            harts: c.within("harts", 1..=16)? as usize,
            debug: match c.text("debug")? {
                "riscv" => DebugKind::Riscv,
                "vexriscv" => DebugKind::VexRiscv,
                "none" => DebugKind::None,
                other => return Err(format!("there is no driver for the debug bus `{other}`")),
            },
            line_size: c.size("line_size", 0..=4096)?,
            ram_base: c.number("ram_base")?,
            boot_address: c.number("boot_address")?,
            hart_id_address: c.number("hart_id_address")?,
            ram_size: c.size("ram_size", 1 << 16..=1 << 22)?,
            monitor_size: c.size("monitor_size", 1 << 12..=1 << 16)?,
            log_size: c.size("log_size", 1 << 10..=1 << 16)?,
            slowdown: c.within("slowdown", 1..=1000)?,
            etherbone: Queue {
                depth: c.within("etherbone_depth", 4..=256)?.min(255) as u8,
                packets: c.within("etherbone_packets", 1..=64)? as usize,
            },
            power_cycle: c.number("power_cycle").ok(),
        })
    }

    /// Names what keeps the programs of `profile` from running on this SoC.
    pub fn check(&self, profile: &Profile) -> Result<(), String> {
        let (memory, name) = (profile.memory, &profile.name);
        if self.harts != profile.harts {
            Err(format!(
                "it has {} harts, and {name} has {}",
                self.harts, profile.harts
            ))
        } else if u64::from(self.ram_base) != memory.ram_base {
            Err(format!(
                "its RAM is at {:#x}, and {name}'s at {:#x}",
                self.ram_base, memory.ram_base
            ))
        } else if u64::from(self.ram_size) < memory.ram_size {
            Err(format!(
                "it has {} bytes of RAM, and {name} needs {}",
                self.ram_size, memory.ram_size
            ))
        } else {
            Ok(())
        }
    }
}
