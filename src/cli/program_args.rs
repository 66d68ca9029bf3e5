//! The arguments that decide which programs are generated.

use super::{
    failure::Failure,
    values::{parse_seed, random_seed},
};
use crate::{profile::Profile, report::note};

#[derive(clap::Args)]
pub struct ProgramArgs {
    /// A built-in SoC (rocket2, rocket4, vexriscv2, vexriscv4, spike, spike32, spike-ext, spike32-ext, qemu, qemu32) or the path of a profile [default: rocket2]
    #[arg(long, value_name = "SOC")]
    pub soc: Option<String>,
    /// The same seed gives the same programs [default: drawn and printed]
    #[arg(long, value_parser = parse_seed)]
    pub seed: Option<u64>,
    /// Ignore the profile's errata, so that programs can trigger those bugs
    #[arg(long)]
    pub no_errata: bool,
}

pub fn load_profile(name_or_path: &str) -> Result<Profile, Failure> {
    let profile = Profile::load(name_or_path).map_err(Failure::input)?;
    for warning in profile.warnings() {
        note!("warning: profile {name_or_path}: {warning}");
    }
    tracing::info!(
        "profile {}: {} harts, {}",
        profile.name,
        profile.harts,
        profile.isa
    );
    Ok(profile)
}

impl ProgramArgs {
    /// Loads the profile of `--soc`, without its errata if `--no-errata` is given.
    pub fn profile(&self) -> Result<Profile, Failure> {
        let mut profile = load_profile(self.soc.as_deref().unwrap_or("rocket2"))?;
        if self.no_errata {
            profile.errata.clear();
        }
        Ok(profile)
    }

    pub fn seed_or_random(&self) -> u64 {
        self.seed.unwrap_or_else(random_seed)
    }
}
