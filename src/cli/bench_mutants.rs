//! `hartfuzz bench mutants`.

use std::path::PathBuf;

use super::{
    failure::{Failure, Outcome},
    output::print,
    program_args::load_profile,
    runtime::jobs_or_cores,
    values::parse_seed,
};
use crate::{
    bench::MutantBench,
    generate::Generator,
    report::{mutant_progress, mutants_json, mutants_text, note, with_build_progress},
    soc::Mutation,
};

/// Count the mechanical mutants of the RTL that a campaign kills, and list those that survive
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz bench mutants --module 'DCache,TLB*' --mutants 200\n  hartfuzz bench mutants --rtl DCache.v --only 7,31 --cycles 50000000"
)]
pub struct Args {
    /// A built-in SoC or the path of a profile
    #[arg(long, default_value = "rocket2")]
    soc: String,
    /// Verilog, SystemVerilog or a .f list that stands in for the core's own (may be repeated)
    #[arg(long, value_name = "FILE")]
    rtl: Vec<PathBuf>,
    /// The modules to mutate; * and ? are wildcards [default: those of --rtl, or else all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    module: Vec<String>,
    /// How many mutants to draw
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    mutants: u32,
    /// The seed of the mutants and of the campaign
    #[arg(long, default_value = "1", value_parser = parse_seed)]
    seed: u64,
    /// The length of each mutant's campaign, rounded up to whole programs
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    cycles: u64,
    /// Try only the mutants with these numbers
    #[arg(long, value_name = "N", value_delimiter = ',')]
    only: Vec<u32>,
    /// Campaigns to run at once [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let profile = load_profile(&args.soc)?;
    let bench = MutantBench {
        generator: Generator::new(&profile).map_err(Failure::input)?,
        rtl: args.rtl,
        mutation: Mutation {
            count: args.mutants,
            seed: args.seed,
            modules: args.module,
        },
        only: args.only,
        cycles: args.cycles,
        jobs: jobs_or_cores(args.jobs),
    };
    let campaigns = with_build_progress(|progress| bench.prepare(progress))?;
    let results = campaigns.run(&|result| note!("{}", mutant_progress(result)))?;
    print(&match args.json {
        true => mutants_json(&results),
        false => mutants_text(&results),
    })?;
    Ok(Outcome::Clean)
}
