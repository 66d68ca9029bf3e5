//! The arguments with which `init` names a CPU that has no profile yet.

use std::path::{Path, PathBuf};

use super::values::parse_key_value;
use crate::profile::{CpuOption, Litex, PortSetting, parse_number};

#[derive(clap::Args)]
#[command(next_help_heading = "Attaching a CPU")]
pub struct CpuArgs {
    /// A CPU class of LiteX, as its --cpu-type names it. HARTFUZZ_PYTHON selects your own LiteX
    #[arg(long, value_name = "NAME", group = "subject")]
    cpu: Option<String>,
    /// The class's variant [default: standard]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["soc", "top"])]
    variant: Option<String>,
    /// The top module of the Verilog that --rtl gives, in files, .f lists or folders
    #[arg(long, value_name = "MODULE", group = "subject", requires = "rtl")]
    top: Option<String>,
    /// A single core is copied this many times [default: 2 for --cpu, and what --top holds]
    #[arg(long, value_name = "N", conflicts_with = "soc", value_parser = clap::value_parser!(u8).range(1..=16))]
    harts: Option<u8>,
    /// Tie an input to a number or an output, or say what a port is, as in rstb=reset_n (repeatable)
    #[arg(long, value_name = "PORT=VALUE", conflicts_with = "soc", value_parser = parse_key_value)]
    port: Vec<(String, String)>,
    /// A parameter of the Verilog top (repeatable)
    #[arg(long, value_name = "NAME=VALUE", conflicts_with = "soc", value_parser = parse_key_value)]
    parameter: Vec<(String, String)>,
    /// A Verilog macro (repeatable)
    #[arg(long, value_name = "NAME[=VALUE]", conflicts_with = "soc")]
    define: Vec<String>,
    /// Where the CPU has 128 KiB of uncached addresses [default: found by trial]
    #[arg(long, value_name = "ADDRESS", conflicts_with = "soc", value_parser = parse_address)]
    boot_address: Option<u64>,
    /// The least number of cycles for which the CPU's reset must be held [default: 16]
    #[arg(long, value_name = "N", conflicts_with = "soc")]
    reset_cycles: Option<u32>,
    /// LiteX's own flags for the class
    #[arg(last = true, value_name = "FLAGS", conflicts_with_all = ["soc", "top"])]
    flags: Vec<String>,
}

fn parse_address(text: &str) -> Result<u64, &'static str> {
    let address = parse_number(text).filter(|&address| address >> 32 == 0);
    address.ok_or("it must be a 32-bit number, such as 0x9000_0000")
}

fn parse_integer(text: &str) -> Option<i64> {
    let unsigned = || i64::try_from(parse_number(text)?).ok();
    text.parse().ok().or_else(unsigned)
}

impl CpuArgs {
    /// The CPU's name, from `--cpu` or `--top`.
    pub fn name(&self) -> &str {
        self.cpu.as_ref().or(self.top.as_ref()).map_or("", |n| n)
    }

    pub fn harts(&self) -> Option<usize> {
        self.harts.map(usize::from)
    }

    /// The profile's `[litex]` table that these arguments describe, with absolute paths.
    pub fn table(&self, sources: &[PathBuf]) -> Litex {
        let parameter = |(name, text): &(String, String)| {
            let value = parse_integer(text).map(CpuOption::Number);
            (name.clone(), value.unwrap_or(CpuOption::Text(text.clone())))
        };
        let port = |(name, text): &(String, String)| {
            let tie = parse_integer(text).map(PortSetting::Tie);
            (name.clone(), tie.unwrap_or(PortSetting::Name(text.clone())))
        };
        // LiteX also takes a class from NAME/core.py in the working folder.
        let is_local = |cpu: &String| Path::new(cpu).join("core.py").is_file();
        let mut litex = Litex {
            cpu: self.cpu.clone().unwrap_or_default(),
            variant: self.variant.clone().unwrap_or_default(),
            cpu_folder: self.cpu.iter().any(is_local).then(|| ".".into()),
            flags: self.flags.clone(),
            top: self.top.clone(),
            sources: sources.to_vec(),
            defines: self.define.clone(),
            parameters: self.parameter.iter().map(parameter).collect(),
            ports: self.port.iter().map(port).collect(),
            reset_cycles: self.reset_cycles,
            boot_address: self.boot_address,
            ..Litex::default()
        };
        litex.resolve_paths(Path::new("."));
        litex
    }
}
