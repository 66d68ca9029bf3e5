//! Where the gateware's registers and windows are, as LiteX's `csr.json` tells.

use std::{collections::HashMap, fs, path::Path};

use serde::Deserialize;

use super::SocError;

/// `INTERFACE_VERSION` of `gateware/harness.py`.
const INTERFACE_VERSION: u32 = 1;

/// A range of the host's bus.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Window {
    pub base: u32,
    pub size: u32,
}

/// Registers are given by their addresses on the host's bus.
#[derive(Clone, Debug)]
pub struct Description {
    pub harts: usize,
    pub line_size: u32,
    /// The harts' address of `ram`.
    pub ram_base: u32,
    /// The harts' address of `monitor`, where they boot.
    pub boot_address: u32,
    pub ram: Window,
    pub monitor: Window,
    pub dmi: Window,
    pub wait: Window,
    pub hold: u32,
    pub seed: u32,
    pub limit: u32,
    pub cycles: u32,
    pub uptime: u32,
    pub sweep_start: u32,
    pub sweep_lines: u32,
    /// In a simulator, a write here replaces the SoC with a new one.
    pub power_cycle: Option<u32>,
}

#[derive(Deserialize)]
struct CsrJson {
    csr_registers: HashMap<String, Register>,
    constants: HashMap<String, serde_json::Value>,
    memories: HashMap<String, Window>,
}

#[derive(Deserialize)]
struct Register {
    addr: u32,
}

impl Description {
    pub fn load(path: &Path) -> Result<Description, SocError> {
        fs::read_to_string(path)
            .map_err(|error| error.to_string())
            .and_then(|text| Description::parse(&text))
            .map_err(|cause| SocError::Description {
                path: path.to_owned(),
                cause,
            })
    }

    pub(super) fn parse(text: &str) -> Result<Description, String> {
        let json: CsrJson = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let missing = |name: &str| format!("it lacks `{name}`");
        let register = |name| match json.csr_registers.get(name) {
            Some(register) => Ok(register.addr),
            None => Err(missing(name)),
        };
        let window = |name| {
            json.memories
                .get(name)
                .copied()
                .ok_or_else(|| missing(name))
        };
        let constant = |name| {
            let value = json.constants.get(name).and_then(|value| value.as_u64());
            let value = value.and_then(|value| u32::try_from(value).ok());
            value.ok_or_else(|| missing(name))
        };
        let version = constant("hartfuzz_version")?;
        if version != INTERFACE_VERSION {
            return Err(format!(
                "its gateware has version {version}, not {INTERFACE_VERSION}"
            ));
        }
        Ok(Description {
            harts: constant("hartfuzz_harts")? as usize,
            line_size: constant("hartfuzz_line_size")?,
            ram_base: constant("hartfuzz_ram_base")?,
            boot_address: constant("hartfuzz_boot_address")?,
            ram: window("hartfuzz_ram")?,
            monitor: window("hartfuzz_monitor")?,
            dmi: window("hartfuzz_dmi")?,
            wait: window("hartfuzz_wait")?,
            hold: register("run_hold")?,
            seed: register("run_seed")?,
            limit: register("run_limit")?,
            cycles: register("run_cycles")?,
            uptime: register("run_uptime")?,
            sweep_start: register("sweep_start")?,
            sweep_lines: register("sweep_lines")?,
            power_cycle: constant("hartfuzz_power_cycle").ok(),
        })
    }
}
