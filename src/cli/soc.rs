//! `hartfuzz soc`.

use std::{
    ffi::OsString,
    net::Ipv4Addr,
    path::{self, PathBuf},
};

use anyhow::anyhow;

use super::{
    failure::{Failure, Outcome},
    output::{create_output_folder, print},
    program_args::load_profile,
    values::{parse_frequency, parse_key_value},
};
use crate::{
    backend::all_faults,
    report::{note, with_build_progress},
    soc::{self, BoardOptions, BuildOptions, Cache, Instruments, Python, UserModules},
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
        /// The modules to print. With none, the names of all modules are listed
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
    #[arg(long, value_name = "KEY=VALUE", requires = "board", value_parser = parse_key_value)]
    board_option: Vec<(String, String)>,
    /// Such as 40MHz [default: one that the core meets]
    #[arg(long, value_name = "FREQUENCY", requires = "board", value_parser = parse_frequency)]
    clock: Option<u64>,
    /// UARTBone's rate: the highest that the ULX3S, the Arty or the ECPIX-5 can do, or else [default: 1000000]
    #[arg(long, requires = "board", value_parser = clap::value_parser!(u32).range(1200..))]
    baud: Option<u32>,
    /// Add Etherbone, with this as the board's address
    #[arg(long, value_name = "ADDRESS", requires = "board")]
    ip: Option<Ipv4Addr>,
    /// Program the board with openFPGALoader
    #[arg(long, requires = "board")]
    load: bool,
    /// openFPGALoader's name for the board, such as ecpix5_r03 [default: from litex-boards]
    #[arg(long, value_name = "NAME", requires = "load")]
    load_board: Option<String>,
    /// openFPGALoader's name for the cable, such as ft2232 [default: the board's own]
    #[arg(long, value_name = "NAME", requires = "load")]
    load_cable: Option<String>,
    /// Put the harts' RAM in the board's SDR SDRAM, behind LiteDRAM
    #[arg(long, requires = "board")]
    dram: bool,
    /// The folder for the bitstream and csr.json [default: build/SOC-BOARD]
    #[arg(long, value_name = "DIR", requires = "board")]
    out: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    match args.command {
        Command::Build(args) => build(*args)?,
        Command::Faults => {
            tracing::info!("listing the faults of every target");
            for fault in all_faults() {
                let (cpu, name, area) = (fault.cpu, fault.name, fault.area);
                print(&format!("{cpu:9}{name:24}{area:21}{}\n", fault.description))?;
            }
        }
        Command::Verilog { soc, modules } => {
            let profile = load_profile(&soc)?;
            let text = with_build_progress(|progress| soc::verilog(&profile, &modules, progress))?;
            print(&text)?;
        }
        Command::Python { arguments } => {
            let python =
                with_build_progress(|progress| Python::prepare(&Cache::locate()?, progress))?;
            tracing::info!("running Python with {arguments:?}");
            let status = python.run_for_user(&arguments)?;
            if !status.success() {
                return Err(Failure::environment(anyhow!("Python failed ({status})")));
            }
        }
    }
    Ok(Outcome::Clean)
}

/// Runs `soc build`: builds a simulator, or with `--board` a bitstream.
fn build(args: BuildArgs) -> Result<(), Failure> {
    let profile = load_profile(&args.soc)?;
    let options = BuildOptions {
        rtl: args.rtl,
        with_faults: args.with_faults,
        instruments: Instruments {
            assertions: args.assertions,
            ..Instruments::default()
        },
        ..BuildOptions::default()
    };
    let Some(name) = args.board else {
        let built = with_build_progress(|progress| soc::build(&profile, &options, progress))?;
        built.user_modules.report().for_each(|line| note!("{line}"));
        note!(
            "{} is built; RTL hash {}",
            args.soc,
            built.description.rtl_hash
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
        load_board: args.load_board,
        load_cable: args.load_cable,
        dram: args.dram,
    };
    if args.with_faults && !board.is_simulated() {
        return Err(Failure::input(anyhow!(
            "faults are planted only in simulation"
        )));
    }
    let default_out = || PathBuf::from(format!("build/{}-{}", profile.name, board.name));
    let out = path::absolute(args.out.unwrap_or_else(default_out)).map_err(Failure::input)?;
    create_output_folder(&out)?;
    let lines = with_build_progress(|progress| {
        soc::build_board(&profile, &options, &board, &out, progress)
    })?;
    if !options.rtl.is_empty() {
        UserModules::load(&out)?
            .report()
            .for_each(|line| note!("{line}"));
    }
    print(&(lines.join("\n") + "\n"))
}
