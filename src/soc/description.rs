//! Reads the description of a SoC from LiteX's `csr.json` or `csr.csv`.

use std::{collections::HashMap, ops::RangeInclusive, path::Path};

use serde_json::Value;

use super::{
    error::{DescriptionError, ProfileMismatch, SocError},
    registers::{INTERFACE_VERSION, TRACE_MAX_BUSES, WINDOW_SIZE},
};
use crate::{
    input,
    profile::{Profile, parse_number},
    program::layout,
};

/// The size limit of a description, far above that of any real SoC.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// The start of the name of each constant that hartfuzz's gateware adds to a SoC.
const PREFIX: &str = "hartfuzz_";

/// The constants that `add_hartfuzz` in `gateware/harness.py` adds to a SoC.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// The base address of the gateware's registers and memories (its window) on the SoC's bus.
    pub window_base: u32,
    /// A digest of the gateware and the core. The gateware's `IDENTITY` register must match it.
    pub identity: u32,
    /// SHA-256, in hex, of the core's Verilog with the user's changes and without planted faults.
    pub rtl_hash: String,
    pub harts: usize,
    pub debug: DebugKind,
    /// The cache line size in bytes, or zero if the CPU has no write-back cache.
    pub line_size: u32,
    /// Where RAM starts in the harts' address space.
    pub ram_base: u32,
    /// The address of the monitor memory, where the harts start after reset.
    pub boot_address: u32,
    /// Where a hart reads its id, or zero if `mhartid` gives it.
    pub hart_id_address: u32,
    /// For a CPU with no coherent port: the address through which harts that have exited copy
    /// cached lines out for the host. Zero if the SoC does not read its caches that way.
    pub hart_readback_address: u32,
    /// The word for the program's header that encodes the addresses of the PLIC and of the register
    /// that drives the external interrupt lines. Zero if the SoC has no such lines.
    pub lines_word: u32,
    /// The address of the memory-mapped test device, or zero if the gateware is too old to have
    /// one.
    pub device_address: u32,
    /// Whether the test device has a DMA master on the CPU's coherent port.
    pub has_dma: bool,
    pub ram_size: u32,
    /// The size in bytes of the monitor memory, the uncached memory at the boot address.
    pub monitor_size: u32,
    /// The size in bytes of the buffer in which the gateware queues the logs of reruns.
    pub log_size: u32,
    /// Whether the gateware can compress the logs of reruns.
    pub packs_logs: bool,
    /// Multiplies the watchdog's limit, for a SoC with slow external memory.
    pub slowdown: u32,
    pub etherbone: EtherboneLimits,
    /// UARTBone's rate, if the SoC states it.
    pub baud: Option<u32>,
    /// The bytes that UARTBone queues while it is busy. LiteX's own has no queue.
    pub uart_queue: u32,
    /// The address at which a write makes a simulator replace its SoC with a freshly powered one.
    /// `None` on a board.
    pub power_cycle: Option<u32>,
    /// The buses whose last transfers the gateware keeps. `None` if it has no bus trace.
    pub traced_buses: Option<Vec<TracedBus>>,
    /// The profile keys from which hartfuzz built the SoC.
    built_for: BuiltFor,
}

/// Some keys of the profile from which hartfuzz built the SoC, to detect a mismatched `--soc`. All
/// are `None` for a SoC that the user built.
#[derive(Clone, Debug, PartialEq, Eq)]
struct BuiltFor {
    /// The CPU's name: the profile's `litex.cpu` or `litex.top`.
    cpu: Option<String>,
    variant: Option<String>,
    clint_base: Option<u32>,
    /// The base of RAM's uncached alias, or zero if it has none.
    uncached_base: Option<u32>,
}

/// A bus of the CPU whose last transfers the gateware records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TracedBus {
    pub name: String,
    /// The hart that owns the bus. `None` if the harts share it.
    pub hart: Option<usize>,
}

impl TracedBus {
    /// Reads a list such as `/ibus.0/dbus.0/memory`.
    fn parse_list(text: &str) -> Vec<Self> {
        let parse = |entry: &str| {
            let (name, hart) = entry.split_once('.').unwrap_or((entry, ""));
            Self {
                name: name.to_owned(),
                hart: hart.parse().ok(),
            }
        };
        let entries = text.split('/').filter(|entry| !entry.is_empty());
        entries.take(TRACE_MAX_BUSES as usize).map(parse).collect()
    }
}

/// The kind of debug hardware through which the host halts and reads a hart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugKind {
    /// A debug module of the RISC-V debug specification, through its DMI.
    Riscv,
    /// A RISC-V debug module, through its JTAG DTM. JTAG is slow, so it is used only for harts that
    /// do not exit and dump their own registers.
    Jtag,
    VexRiscv,
    /// There is no debug bus, so each hart dumps its own state as it exits.
    None,
}

impl DebugKind {
    /// Whether each hart stores its own registers as it exits.
    pub fn dumps_at_exit(self) -> bool {
        matches!(self, Self::Jtag | Self::None)
    }
}

/// How much traffic a SoC's Etherbone accepts without hanging or losing packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EtherboneLimits {
    /// The most words in a packet. LiteEth hangs on more than its `buffer_depth`.
    pub depth: u8,
    /// The most packets that may be queued at once.
    pub packets: usize,
}

/// The description's `hartfuzz_*` constants, keyed by name without that prefix. The key `origin`
/// holds the base of the memory region `hartfuzz`.
struct Constants(HashMap<String, String>);

impl Constants {
    fn from_json(text: &str) -> Result<Self, DescriptionError> {
        let json: Value = serde_json::from_str(text)?;
        let constants = json["constants"].as_object().into_iter().flatten();
        let origin = ("hartfuzz_origin", &json["memories"]["hartfuzz"]["base"]);
        let pairs = constants.map(|(name, value)| (name.as_str(), value));
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let pairs = pairs.chain([origin]).filter(|(_, value)| !value.is_null());
        Self::new(pairs.map(|(name, value)| (name, text(value))))
    }

    fn from_csv(text: &str) -> Result<Self, DescriptionError> {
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

    fn new<'a>(pairs: impl Iterator<Item = (&'a str, String)>) -> Result<Self, DescriptionError> {
        let own = |(name, value): (&str, String)| {
            let name = name.to_ascii_lowercase().strip_prefix(PREFIX)?.to_owned();
            Some((name, value.to_ascii_lowercase()))
        };
        let mut constants = HashMap::new();
        for (name, value) in pairs.filter_map(own) {
            if *constants.entry(name.clone()).or_insert(value.clone()) != value {
                return Err(DescriptionError::TwoValues { name });
            }
        }
        Ok(Self(constants))
    }

    /// The text of the constant `name`, which must be present.
    fn text(&self, name: &'static str) -> Result<&str, DescriptionError> {
        self.0.get(name).map(String::as_str).ok_or(match name {
            "origin" => DescriptionError::MissingRegion,
            _ => DescriptionError::MissingConstant { name },
        })
    }

    /// The constant `name`, which must be a number in `range`.
    fn within(
        &self,
        name: &'static str,
        range: RangeInclusive<u32>,
    ) -> Result<u32, DescriptionError> {
        let text = self.text(name)?;
        let number = parse_number(text).and_then(|number| u32::try_from(number).ok());
        let (min, max) = (*range.start(), *range.end());
        let number = number.filter(|number| range.contains(number));
        number.ok_or_else(|| DescriptionError::OutOfRange {
            name,
            text: text.to_owned(),
            min,
            max,
        })
    }

    /// The constant `name`, which must be a 32-bit number.
    fn number(&self, name: &'static str) -> Result<u32, DescriptionError> {
        self.within(name, 0..=u32::MAX)
    }

    /// The numeric constant `name`, or `None` if it is missing, as with older gateware or a SoC
    /// that lacks the part.
    fn optional(&self, name: &'static str) -> Result<Option<u32>, DescriptionError> {
        self.0.get(name).map(|_| self.number(name)).transpose()
    }

    /// The constant `name`, which must be in `range`, and a power of two or zero.
    fn size(
        &self,
        name: &'static str,
        range: RangeInclusive<u32>,
    ) -> Result<u32, DescriptionError> {
        match self.within(name, range)? {
            size if size.count_ones() <= 1 => Ok(size),
            size => Err(DescriptionError::NotPowerOfTwo { name, size }),
        }
    }
}

impl Description {
    /// Reads the `csr.json` or `csr.csv` at `path`.
    pub fn load(path: &Path) -> Result<Description, SocError> {
        let read = || Description::parse(&input::read_file(path, MAX_FILE_BYTES)?);
        read().map_err(|cause| SocError::Description {
            path: path.to_owned(),
            cause,
        })
    }

    /// Parses the text of a `csr.json` or `csr.csv`.
    pub fn parse(text: &str) -> Result<Description, DescriptionError> {
        let text = text.trim_start();
        let constants = match text.starts_with('{') {
            true => Constants::from_json(text)?,
            false => Constants::from_csv(text)?,
        };
        let version = constants.number("version")?;
        if version != INTERFACE_VERSION {
            return Err(DescriptionError::Version {
                found: version,
                expected: INTERFACE_VERSION,
            });
        }
        let or_zero = |name| Ok::<_, DescriptionError>(constants.optional(name)?.unwrap_or(0));
        let lines_word = layout::lines_word(
            u64::from(constants.number("boot_address")?) + layout::LINES_REGISTER_OFFSET,
            or_zero("plic_base")?.into(),
            or_zero("plic_contexts")? == 2,
        );
        Ok(Description {
            window_base: constants.within("origin", 0..=u32::MAX - (WINDOW_SIZE - 1))?,
            identity: constants.number("identity")?,
            rtl_hash: constants.text("rtl_hash")?.replace("sha256-", ""),
            harts: constants.within("harts", 1..=16)? as usize,
            debug: match constants.text("debug")? {
                "riscv" => DebugKind::Riscv,
                "jtag" => DebugKind::Jtag,
                "vexriscv" => DebugKind::VexRiscv,
                "none" => DebugKind::None,
                other => {
                    return Err(DescriptionError::UnknownDebugBus {
                        kind: other.to_owned(),
                    });
                }
            },
            line_size: constants.size("line_size", 0..=4096)?,
            ram_base: constants.number("ram_base")?,
            boot_address: constants.number("boot_address")?,
            hart_id_address: constants.number("hart_id_address")?,
            hart_readback_address: or_zero("hart_readback_address")?,
            lines_word: if or_zero("external_lines")? == 1 {
                lines_word
            } else {
                0
            },
            device_address: or_zero("device_address")?,
            has_dma: or_zero("dma")? == 1,
            ram_size: constants.size("ram_size", 1 << 16..=1 << 22)?,
            monitor_size: constants.size("monitor_size", 1 << 12..=1 << 16)?,
            log_size: constants.size("log_size", 1 << 10..=1 << 16)?,
            packs_logs: or_zero("packed_logs")? == 1,
            slowdown: constants.within("slowdown", 1..=1000)?,
            etherbone: EtherboneLimits {
                depth: constants.within("etherbone_depth", 4..=256)?.min(255) as u8,
                packets: constants.within("etherbone_packets", 1..=64)? as usize,
            },
            baud: (constants.optional("baud")?)
                .map(|_| constants.within("baud", 1200..=u32::MAX))
                .transpose()?,
            uart_queue: or_zero("uart_queue")?,
            power_cycle: constants.optional("power_cycle")?,
            traced_buses: constants
                .text("traced_buses")
                .ok()
                .map(TracedBus::parse_list),
            built_for: BuiltFor {
                cpu: constants.0.get("cpu").cloned(),
                variant: constants.0.get("variant").cloned(),
                clint_base: constants.optional("clint_base")?,
                uncached_base: constants.optional("uncached_base")?,
            },
        })
    }

    /// Whether the SoC is a board, whose clock runs freely. A simulator's clock runs only during
    /// the host's accesses.
    pub fn is_board(&self) -> bool {
        self.power_cycle.is_none()
    }

    /// Checks that the programs of `profile` can run on this SoC.
    pub fn check(&self, profile: &Profile) -> Result<(), ProfileMismatch> {
        let (memory, name) = (profile.memory, profile.name.clone());
        if self.harts != profile.harts {
            Err(ProfileMismatch::Harts {
                profile: name,
                found: self.harts,
                expected: profile.harts,
            })
        } else if u64::from(self.ram_base) != memory.ram_base {
            Err(ProfileMismatch::RamBase {
                profile: name,
                found: self.ram_base,
                expected: memory.ram_base,
            })
        } else if u64::from(self.ram_size) < memory.ram_size {
            Err(ProfileMismatch::RamSize {
                profile: name,
                found: self.ram_size,
                needed: memory.ram_size,
            })
        } else {
            self.built_for.check(profile)
        }
    }
}

impl BuiltFor {
    /// Compares the keys that both the SoC and the profile state.
    fn check(&self, profile: &Profile) -> Result<(), ProfileMismatch> {
        let (litex, memory) = (profile.litex.clone().unwrap_or_default(), profile.memory);
        let stated = |text: String| (!text.is_empty()).then(|| text.to_ascii_lowercase());
        let hex = |address: u64| format!("{address:#x}");
        let alias = |base: u64| if base == 0 { "none".into() } else { hex(base) };
        let pairs = [
            (
                "CPU",
                self.cpu.clone(),
                stated(litex.top.unwrap_or(litex.cpu)),
            ),
            ("litex.variant", self.variant.clone(), stated(litex.variant)),
            (
                "memory.clint_base",
                self.clint_base.map(|base| hex(base.into())),
                Some(hex(memory.clint_base)),
            ),
            (
                "memory.uncached_base",
                self.uncached_base.map(|base| alias(base.into())),
                memory.uncached_base.map(alias),
            ),
        ];
        for (key, found, expected) in pairs {
            if let Some((found, expected)) = found.zip(expected).filter(|(a, b)| a != b) {
                let profile = profile.name.clone();
                return Err(ProfileMismatch::Key {
                    profile,
                    key,
                    found,
                    expected,
                });
            }
        }
        Ok(())
    }
}
