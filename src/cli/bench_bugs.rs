//! `hartfuzz bench bugs`.

use std::{path::PathBuf, time::Duration};

use super::{
    failure::{Failure, Outcome},
    output::print,
    program_args::load_profile,
    runtime::jobs_or_cores,
    values::parse_time,
};
use crate::{
    backend::TargetName,
    bench::{FaultBench, Method},
    report::{bugs_json, bugs_text, note, with_build_progress},
};

/// Measure how long each planted fault takes to find. Each campaign uses one core of the host
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz bench bugs\n  hartfuzz bench bugs --target model --fault b1,n1 --method no-feedback"
)]
pub struct Args {
    /// A built-in SoC or the path of a profile
    #[arg(long, default_value = "rocket2")]
    soc: String,
    /// sim or model
    #[arg(long, default_value = "sim")]
    target: TargetName,
    /// The faults to search for, one at a time [default: all that fit]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    fault: Vec<String>,
    /// How to search for the faults
    #[arg(long, value_enum, default_value_t = Method::Defaults)]
    method: Method,
    /// Tests, folders or lists for --method litmus
    #[arg(long, value_name = "FILE", required_if_eq("method", "litmus"))]
    litmus: Vec<PathBuf>,
    /// Campaigns for each fault
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    seeds: u32,
    /// The first campaign's seed; the others count up
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// Give a campaign up after this long
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_time)]
    time: Duration,
    /// Campaigns to run at once [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Keep the findings there, in a folder for each fault
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let first_seed = u64::from(args.seed);
    let bench = FaultBench {
        profile: load_profile(&args.soc)?,
        target: args.target,
        faults: args.fault,
        method: args.method,
        litmus: args.litmus,
        seeds: first_seed..first_seed + u64::from(args.seeds),
        time_limit: args.time,
        jobs: jobs_or_cores(args.jobs),
        out: args.out,
    };
    let searches = with_build_progress(|progress| bench.prepare(progress))?;
    let results = searches.run(&|fault, seed, detection| match detection {
        Some(found) => note!("{fault}, seed {seed}: {:.1} s", found.seconds),
        None => note!("{fault}, seed {seed}: not found"),
    })?;
    print(&match args.json {
        true => bugs_json(&results, args.method, args.time),
        false => bugs_text(&results, args.time),
    })?;
    Ok(Outcome::Clean)
}
