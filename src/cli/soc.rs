//! `hartfuzz soc`, and the build with progress that other commands start with.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Failure, Outcome};
use crate::{
    profile::Profile,
    soc::{self, BuildOptions, BuiltSoc, SocError},
};

/// Builds SoCs, and lists the faults that can be planted in them
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Builds a SoC's simulator into the cache, and prints its path
    Build {
        /// A built-in SoC, or the path of a profile
        #[arg(long, default_value = "rocket2")]
        soc: String,
        /// Verilog, SystemVerilog or a .f list, whose modules replace the core's (repeatable)
        #[arg(long, value_name = "FILE")]
        rtl: Vec<PathBuf>,
        /// Builds the simulator that --fault uses
        #[arg(long)]
        with_faults: bool,
    },
    /// Lists the faults that --fault plants in Rocket
    Faults,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    match args.command {
        Command::Build {
            soc,
            rtl,
            with_faults,
        } => {
            let profile = Profile::load(&soc).map_err(Failure::input)?;
            let built = build_simulator(&profile, &BuildOptions { rtl, with_faults })?;
            eprintln!("{soc} is built; RTL hash {}", built.rtl_hash);
            println!("{}", built.simulator.display());
        }
        Command::Faults => {
            for fault in soc::faults() {
                println!("{:20} {}", fault.name, fault.description);
            }
        }
    }
    Ok(Outcome::Clean)
}

impl From<SocError> for Failure {
    fn from(error: SocError) -> Self {
        match error.is_bad_input() {
            true => Failure::input(error),
            false => Failure::environment(error),
        }
    }
}

/// Builds behind a spinner, or with a line a step off a terminal. A cached build prints nothing.
pub(super) fn build_simulator(
    profile: &Profile,
    options: &BuildOptions,
) -> Result<BuiltSoc, Failure> {
    let mut spinner = None;
    let built = soc::build(profile, options, |step| {
        if io::stderr().is_terminal() {
            let spinner: &mut ProgressBar = spinner.get_or_insert_with(start_spinner);
            spinner.set_message(step.to_owned());
        } else {
            eprintln!("build: {step}");
        }
    });
    if let Some(spinner) = spinner {
        spinner.finish_and_clear();
    }
    Ok(built?)
}

fn start_spinner() -> ProgressBar {
    let template = "{spinner} [{elapsed_precise}] building, once only: {wide_msg}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}
