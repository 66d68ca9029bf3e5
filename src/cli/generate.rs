//! `hartfuzz gen`.

use std::path::PathBuf;

use super::{
    failure::{Failure, Outcome},
    output::{create_output_folder, print},
    program_args::ProgramArgs,
};
use crate::{bench::generation_rate, generate::Generator, report::write_programs};

/// Write the programs that `fuzz --no-feedback` would run, as ELF, assembly and JSON
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hartfuzz gen --seed 1 --programs 10 --out programs")]
pub struct Args {
    #[command(flatten)]
    source: ProgramArgs,
    /// How many programs to write
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    programs: u64,
    /// The folder to write them to
    #[arg(long, value_name = "DIR", default_value = "hartfuzz-out")]
    out: PathBuf,
    /// Write nothing, and print how fast the programs were made
    #[arg(long, conflicts_with = "out")]
    dry_run: bool,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let profile = args.source.profile()?;
    let generator = Generator::new(&profile).map_err(Failure::input)?;
    let seed = args.source.seed_or_random();
    if args.dry_run {
        let (instructions, rate) = generation_rate(&generator, seed, args.programs);
        print(&format!(
            "{instructions} test instructions, {rate:.0} a second\n"
        ))?;
        return Ok(Outcome::Clean);
    }
    create_output_folder(&args.out)?;
    let instructions = write_programs(&generator, seed, args.programs, &args.out)?;
    print(&format!(
        "wrote {} programs for {} to {}: seed {seed}, {instructions} test instructions\n",
        args.programs,
        profile.name,
        args.out.display()
    ))?;
    Ok(Outcome::Clean)
}
