//! `hartfuzz soc`, and the build with progress that other commands start with.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    net::Ipv4Addr,
    path::{self, PathBuf},
    time::Duration,
};

use anyhow::anyhow;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Failure, Outcome, create_out, print, target_args::load_profile};
use crate::{
    backend::all_faults,
    profile::Profile,
    soc::{self, BoardOptions, BuildOptions, BuiltSoc, Cache, Instruments, Python, SocError},
};

/// Build simulators and bitstreams; show a core's Verilog, and the faults that can be planted
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hartfuzz soc build --soc rocket2")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Build(Box<BuildArgs>),
    /// List the faults that --fault plants
    #[command(after_help = "Example:\n  hartfuzz soc faults")]
    Faults,
    /// Print modules of the packaged core, to edit and give to --rtl
    #[command(after_help = "Example:\n  hartfuzz soc verilog DCache")]
    Verilog {
        /// A built-in SoC, or the path of a profile
        #[arg(long, default_value = "rocket2")]
        soc: String,
        /// With none, it lists their names
        #[arg(value_name = "MODULE")]
        modules: Vec<String>,
    },
    /// Run a SoC script of your own, in a Python that has LiteX and hartfuzz's gateware
    #[command(after_help = "Example:\n  hartfuzz soc python my_soc.py --output build")]
    Python {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

/// Build a SoC's simulator into the cache and print its path, or build for a board
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz soc build --soc rocket2\n  hartfuzz soc build --soc vexriscv4 --board ulx3s --load"
)]
struct BuildArgs {
    /// A built-in SoC, or the path of a profile
    #[arg(long, default_value = "rocket2")]
    soc: String,
    /// Verilog, SystemVerilog or a .f list, whose modules replace the core's (repeatable)
    #[arg(long, value_name = "FILE")]
    rtl: Vec<PathBuf>,
    /// Build a simulator with the faults that --fault switches on
    #[arg(long)]
    with_faults: bool,
    /// Build the checked simulator that `fuzz --assertions` uses
    #[arg(long, conflicts_with = "board")]
    assertions: bool,
    /// arty-a7-35, arty-a7-100, ecpix5, ulx3s, any platform of litex-boards, or sim for a simulated one
    #[arg(long, value_name = "NAME")]
    board: Option<String>,
    /// An argument of the platform, such as device=LFE5U-45F, or nextpnr's seed=2 (repeatable)
    #[arg(long, value_name = "KEY=VALUE", requires = "board", value_parser = parse_option)]
    board_option: Vec<(String, String)>,
    /// Such as 40MHz [default: one that the core meets]
    #[arg(long, value_name = "FREQUENCY", requires = "board", value_parser = parse_frequency)]
    clock: Option<u64>,
    /// UARTBone's rate [default: 1000000]
    #[arg(long, requires = "board", value_parser = clap::value_parser!(u32).range(1200..))]
    baud: Option<u32>,
    /// Add Etherbone, with this as the board's address
    #[arg(long, value_name = "ADDRESS", requires = "board")]
    ip: Option<Ipv4Addr>,
    /// Program the board with openFPGALoader
    #[arg(long, requires = "board")]
    load: bool,
    /// The folder for the bitstream and csr.json [default: build/SOC-BOARD]
    #[arg(long, value_name = "DIR", requires = "board")]
    out: Option<PathBuf>,
}

fn parse_option(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("give it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

pub(super) fn parse_frequency(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_lowercase().replace(['_', ' '], "");
    let text = text.trim_end_matches("hz");
    let (number, unit) = match text.split_at_checked(text.len().saturating_sub(1)) {
        Some((number, "m")) => (number, 1e6),
        Some((number, "k")) => (number, 1e3),
        _ => (text, 1.0),
    };
    match number.parse::<f64>().map(|number| number * unit) {
        Ok(hertz) if (1e4..=1e9).contains(&hertz) => Ok(hertz.round() as u64),
        _ => Err("give one from 10kHz to 1000MHz, such as 40MHz or 40e6"),
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    match args.command {
        Command::Build(args) => build(*args)?,
        Command::Faults => {
            for fault in all_faults() {
                let (host, name, area) = (fault.host, fault.name, fault.area);
                print(&format!(
                    "{host:9}{name:24}{area:21}{}\n",
                    fault.description
                ))?;
            }
        }
        Command::Verilog { soc, modules } => {
            let profile = load_profile(&soc)?;
            let text = with_progress(|progress| soc::verilog(&profile, &modules, progress))?;
            print(&text)?;
        }
        Command::Python { arguments } => {
            let python = with_progress(|progress| Python::prepare(&Cache::locate()?, progress))?;
            let status = python.run_for_user(&arguments)?;
            if !status.success() {
                return Err(Failure::environment(anyhow!("Python failed ({status})")));
            }
        }
    }
    Ok(Outcome::Clean)
}

fn build(args: BuildArgs) -> Result<(), Failure> {
    let profile = load_profile(&args.soc)?;
    let options = BuildOptions {
        rtl: args.rtl,
        with_faults: args.with_faults,
        instruments: Instruments {
            assertions: args.assertions,
            ..Instruments::default()
        },
        baseline: false,
    };
    let Some(name) = args.board else {
        let built = build_simulator(&profile, &options)?;
        eprintln!(
            "{} is built; RTL hash {}",
            args.soc, built.description.rtl_hash
        );
        return print(&format!("{}\n", built.simulator.display()));
    };
    let board = BoardOptions {
        name: name.to_ascii_lowercase(),
        options: args.board_option.into_iter().collect(),
        clock: args.clock,
        baud: args.baud,
        ip: args.ip,
        load: args.load,
    };
    if args.with_faults && board.name != "sim" {
        return Err(Failure::input(anyhow!(
            "faults are planted only in simulation"
        )));
    }
    let usual = || PathBuf::from(format!("build/{}-{}", profile.name, board.name));
    let out = path::absolute(args.out.unwrap_or_else(usual)).map_err(Failure::input)?;
    create_out(&out)?;
    let lines =
        with_progress(|progress| soc::build_board(&profile, &options, &board, &out, progress))?;
    print(&(lines.join("\n") + "\n"))
}

impl From<SocError> for Failure {
    fn from(error: SocError) -> Self {
        match error.is_bad_input() {
            true => Failure::input(error),
            false => Failure::environment(error),
        }
    }
}

pub(super) fn build_simulator(
    profile: &Profile,
    options: &BuildOptions,
) -> Result<BuiltSoc, Failure> {
    with_progress(|progress| soc::build(profile, options, progress))
}

/// Builds behind a spinner, or with a line a step off a terminal. A cached build prints nothing.
fn with_progress<T>(
    build: impl FnOnce(&mut dyn FnMut(&str)) -> Result<T, SocError>,
) -> Result<T, Failure> {
    let mut spinner = None;
    let built = build(&mut |step| {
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
    let template = "{spinner} [{elapsed_precise}] building: {wide_msg}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}
