//! `hartfuzz gen`.

use std::{fs, path::PathBuf, time::Instant};

use anyhow::Context;

use super::{Failure, Outcome, create_out, print, program_args::ProgramArgs};
use crate::{
    generate::Generator,
    program::{elf, listing},
};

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
    let seed = args.source.seed();
    if args.dry_run {
        let start = Instant::now();
        let programs = (0..args.programs).map(|index| generator.program(seed, index).0);
        let instructions: u64 = programs.map(|program| program.instructions).sum();
        let rate = instructions as f64 / start.elapsed().as_secs_f64();
        print(&format!(
            "{instructions} test instructions, {rate:.0} a second\n"
        ))?;
        return Ok(Outcome::Clean);
    }
    create_out(&args.out)?;
    let mut instructions = 0;
    for index in 0..args.programs {
        let (program, _) = generator.program(seed, index);
        let elf = elf::export(&program.image, &profile, generator.timing_seed(seed, index))
            .map_err(Failure::input)?;
        let json = serde_json::to_vec(&program).map_err(Failure::environment)?;
        for (extension, contents) in [
            ("elf", elf),
            ("s", listing::whole(&program).into_bytes()),
            ("json", json),
        ] {
            let path = args.out.join(format!("program-{seed}-{index}.{extension}"));
            fs::write(&path, contents)
                .with_context(|| format!("cannot write {}", path.display()))
                .map_err(Failure::environment)?;
        }
        instructions += program.instructions;
    }
    print(&format!(
        "wrote {} programs for {} to {}: seed {seed}, {instructions} test instructions\n",
        args.programs,
        profile.name,
        args.out.display()
    ))?;
    Ok(Outcome::Clean)
}
