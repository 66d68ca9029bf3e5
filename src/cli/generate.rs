//! `hartfuzz gen`.

use std::{fs, path::PathBuf};

use anyhow::Context;

use super::{Failure, Outcome, create_out, print, program_args::ProgramArgs};
use crate::{
    generate::{Generator, timing_seed},
    program::{elf, listing},
};

/// Write the programs that `fuzz` would run, as ELF, assembly and JSON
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
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let profile = args.source.profile()?;
    let generator = Generator::new(&profile).map_err(Failure::input)?;
    let seed = args.source.seed();
    create_out(&args.out)?;
    let mut instructions = 0;
    for index in 0..args.programs {
        let (program, _) = generator.program(seed, index);
        let elf = elf::export(&program.image, &profile, timing_seed(seed, index, 0))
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
