//! `hartfuzz litmus`.

use std::path::PathBuf;

use anyhow::anyhow;

use super::check::{model_parser, print};
use super::{Failure, Outcome};
use crate::litmus::{self, ExploreError, Options};
use crate::profile::MemoryModel;
use crate::rvwmo::Checker;

/// List the final states that litmus tests may reach, as herd7 does
#[derive(clap::Args)]
pub struct Args {
    /// Tests, folders of them, or lists whose names start with @
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(long, default_value = "rvwmo", ignore_case = true, value_parser = model_parser())]
    model: MemoryModel,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let mut checker = Checker::default();
    let options = Options {
        model: args.model,
        ..Options::DEFAULT
    };
    for path in litmus::find_tests(&args.files).map_err(Failure::input)? {
        let test = litmus::read_test(&path).map_err(Failure::input)?;
        let allowed =
            litmus::explore(&test, &options, &mut checker).map_err(|error: ExploreError| {
                Failure::input(anyhow!("{}: {error}", path.display()))
            })?;
        print(&litmus::herd_report(&test, &allowed))?;
    }
    Ok(Outcome::Clean)
}
