//! The boards' default clocks, from `litex-soc/boards.toml`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use crate::profile::Profile;

/// The typical compression ratio of a rerun's logs on the link, once the gateware has dropped
/// repeated logs and packed the rest.
pub const LOG_PACKING_RATIO: f64 = 12.0;

/// The kinds of FPGA that differ in their default clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fpga {
    /// The fastest speed grade of the ECP5, as on the ECPIX-5.
    FastEcp5,
    /// The other speed grades of the ECP5, as on the ULX3S.
    SlowEcp5,
    /// Any other family, such as the Arty's Artix-7.
    Other,
}

/// The contents of `boards.toml`: the default clock frequencies.
#[derive(Debug, Deserialize)]
pub struct Boards {
    clocks: Clocks,
    ecp5_hz_by_cpu: BTreeMap<String, u64>,
}

/// The default clock frequencies of a SoC, by the kind of FPGA.
#[derive(Debug, Deserialize)]
struct Clocks {
    /// The clock on an FPGA that is not an ECP5.
    default_hz: u64,
    ecp5_hz: u64,
    /// The clock of the slower ECP5 speed grades, as a percentage of the fastest grade's.
    slow_ecp5_percent: u64,
}

impl Boards {
    /// The clock that the profile's SoC gets on `fpga` when the user names none.
    pub fn default_clock_hz(&self, fpga: Fpga, profile: &Profile) -> u64 {
        let litex = profile.litex.as_ref();
        let for_cpu = litex.and_then(|litex| self.ecp5_hz_by_cpu.get(&litex.cpu));
        let ecp5_hz = for_cpu.copied().unwrap_or(self.clocks.ecp5_hz);
        match fpga {
            Fpga::FastEcp5 => ecp5_hz,
            Fpga::SlowEcp5 => ecp5_hz * self.clocks.slow_ecp5_percent / 100,
            Fpga::Other => self.clocks.default_hz,
        }
    }
}

/// The parsed `boards.toml` that is built into hartfuzz.
pub fn boards() -> &'static Boards {
    static BOARDS: LazyLock<Boards> = LazyLock::new(|| {
        toml::from_str(include_str!("../../litex-soc/boards.toml")).expect("boards.toml is valid")
    });
    &BOARDS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_clock_depends_on_the_fpga_and_the_cpu() {
        let clocks = |name| {
            let profile = Profile::load(name).unwrap();
            [Fpga::FastEcp5, Fpga::SlowEcp5, Fpga::Other]
                .map(|fpga| boards().default_clock_hz(fpga, &profile))
        };
        assert_eq!(clocks("rocket2"), [16_000_000, 12_800_000, 50_000_000]);
        assert_eq!(clocks("vexriscv2"), [40_000_000, 32_000_000, 50_000_000]);
    }
}
