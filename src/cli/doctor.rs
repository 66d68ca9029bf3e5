//! `hartfuzz doctor`.

use std::path::PathBuf;

use super::{
    failure::{Failure, Outcome},
    output::print,
    program_args::load_profile,
    runtime::block_on,
    target_args::BoardArgs,
};
use crate::{
    backend::TargetName,
    runner::doctor::{CheckResult, examine},
};

/// Say what is missing on this machine, and check the link, memory, reset, harts and interrupts
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz doctor\n  hartfuzz doctor --soc vexriscv4 --target serial:/dev/ttyUSB0 --csr build/csr.json\n  hartfuzz doctor --soc spike --target exec:spike"
)]
pub struct Args {
    /// A built-in SoC, or the path of a profile
    #[arg(long, default_value = "rocket2")]
    soc: String,
    /// Tries the simulator that was built with this RTL (repeatable)
    #[arg(long, value_name = "FILE", conflicts_with = "target")]
    rtl: Vec<PathBuf>,
    /// Tries this board or exec:COMMAND in place of the tools and the simulator; `sim` is the default
    #[arg(long)]
    target: Option<TargetName>,
    #[command(flatten)]
    board: BoardArgs,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let profile = load_profile(&args.soc)?;
    let (target, link) = (args.target.unwrap_or_default(), args.board.options());
    let mut print_check = |subject: &str, result| {
        let (mark, detail) = match result {
            CheckResult::Passed(detail) => ("ok", detail),
            CheckResult::Failed(cause) => {
                ("FAIL", format!("{:#}", anyhow::Error::from_boxed(cause)))
            }
            CheckResult::NotBuilt => {
                let advice = "is not built yet; `hartfuzz soc build` takes a few minutes";
                ("note", format!("{} {advice}", args.soc))
            }
        };
        // Ignore a failure to print: the exit status still tells the result.
        let _ = print(&format!("{mark:6}{subject:10} {detail}\n"));
    };
    block_on(examine(
        &target,
        &profile,
        args.rtl,
        &link,
        &mut print_check,
    ))?;
    Ok(Outcome::Clean)
}
