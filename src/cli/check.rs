//! `hartfuzz check`.

use super::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<Outcome, Failure> {
    Err(Failure::environment(anyhow::anyhow!("not built yet")))
}
