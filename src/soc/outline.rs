//! What `init` learns from its first simulation of a new CPU (the survey), and the minimal profile
//! that states it.

use std::path::Path;

use serde::Deserialize;

use crate::profile::{Litex, ReadBack};

/// The `memory.ram_size` of a new profile: enough for a program of default length on four harts.
const RAM_SIZE: &str = "128K";

/// The basic facts about a CPU that has no profile yet: its ISA, harts and memory map.
/// `hartfuzz_soc/attach/outline.py` writes them to `outline.json`.
#[derive(Debug, Deserialize)]
pub struct Outline {
    isa: String,
    harts: usize,
    /// Whether the CPU has machine-mode CSRs and can take traps.
    has_traps: bool,
    /// Whether the CPU's software interrupts (IPIs) are wired to the CLINT.
    has_ipis: bool,
    has_debug_port: bool,
    /// Whether the CPU is a single core that the SoC instantiates once for each hart.
    copy_per_hart: bool,
    reset_vector: u64,
    boot_address: u64,
    /// How the host reads results that are still in the CPU's caches.
    read_back: ReadBack,
    ram_base: u64,
    /// The base of RAM's uncached alias, if it has one.
    uncached_base: Option<u64>,
    clint_base: u64,
    /// The distance in bytes between the harts' CLINTs, if each hart has its own.
    clint_stride: Option<u64>,
    /// Lines that tell the user what was detected in the CPU.
    notes: Vec<String>,
}

impl Outline {
    /// Lines that tell the user what was detected in the CPU.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub fn has_debug_port(&self) -> bool {
        self.has_debug_port
    }

    /// The text of a minimal profile, with all that the SoC's build needs, to be saved in `folder`.
    /// Sources under that folder get relative paths, so that the folder can be moved.
    pub fn bare_profile(&self, litex: &Litex, folder: &Path) -> Result<String, toml::ser::Error> {
        let mut litex = Litex {
            copy_per_hart: self.copy_per_hart,
            read_back: Some(self.read_back),
            reset_vector: None,
            boot_address: None,
            ..litex.clone()
        };
        for path in litex.user_paths_mut() {
            if let Ok(inside) = path.strip_prefix(folder) {
                *path = Path::new(".").join(inside);
            }
        }
        let mut text = format!(
            "version = 1\nisa = \"{}\"\nharts = {}\n",
            self.isa, self.harts
        );
        if !self.has_traps {
            text += "modes = \"none\"\n";
        }
        text += "\n[litex]\n";
        for (key, value) in toml::Table::try_from(litex)? {
            text += &format!("{key} = {value}\n");
        }
        text += &address_line("reset_vector", Some(self.reset_vector));
        text += &address_line("boot_address", Some(self.boot_address));
        text += "\n[memory]\n";
        text += &address_line("ram_base", Some(self.ram_base));
        text += &format!("ram_size = \"{RAM_SIZE}\"\n");
        text += &address_line("uncached_base", self.uncached_base);
        text += &address_line("clint_base", Some(self.clint_base));
        text += &address_line("clint_stride", self.clint_stride);
        if self.has_traps && !self.has_ipis {
            text +=
                "\n[choices]\n# No port of the core takes this line.\nsoftware_interrupt = false\n";
        }
        Ok(text)
    }
}

/// A TOML line that sets `key` to the address `value` in hex. Empty for `None`.
fn address_line(key: &str, value: Option<u64>) -> String {
    let line = |value: u64| format!("{key} = 0x{:04x}_{:04x}\n", value >> 16, value & 0xffff);
    value.map(line).unwrap_or_default()
}
