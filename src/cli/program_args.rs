//! The arguments that decide which programs are generated.

use super::{Failure, target_args::load_profile};
use crate::profile::{Profile, parse_number};

#[derive(clap::Args)]
pub struct ProgramArgs {
    /// A built-in SoC (rocket2, rocket4, vexriscv2, vexriscv4, spike, spike32, qemu, qemu32) or the path of a profile [default: rocket2]
    #[arg(long, value_name = "SOC")]
    pub soc: Option<String>,
    /// The same seed gives the same programs [default: drawn and printed]
    #[arg(long, value_parser = parse_seed)]
    pub seed: Option<u64>,
    /// Ignore the profile's errata, and so hunt them
    #[arg(long)]
    no_errata: bool,
}

pub fn parse_seed(text: &str) -> Result<u64, String> {
    parse_number(text).ok_or_else(|| "a seed is a decimal or 0x number of up to 64 bits".to_owned())
}

/// A drawn seed has 32 bits: it is short to type, and exact in any JSON reader.
pub fn given_or_drawn(seed: Option<u64>) -> u64 {
    seed.unwrap_or_else(|| rand::random::<u32>().into())
}

impl ProgramArgs {
    pub fn profile(&self) -> Result<Profile, Failure> {
        let profile = load_profile(self.soc.as_deref().unwrap_or("rocket2"))?;
        Ok(self.with_errata(profile))
    }

    pub fn with_errata(&self, mut profile: Profile) -> Profile {
        if self.no_errata {
            profile.errata.clear();
        }
        profile
    }

    pub fn seed(&self) -> u64 {
        given_or_drawn(self.seed)
    }
}
