//! `hartfuzz doctor`.

use std::path::PathBuf;

use anyhow::anyhow;

use super::{
    Failure, Outcome, block_on, print,
    target_args::{BoardArgs, load_profile},
};
use crate::{
    backend::{
        TargetName,
        litex::{self, LitexError, LitexTarget},
    },
    profile::Profile,
    soc::{self, BuildOptions, Cache, Tool},
};

/// Say what is missing on this machine or link, and try each hook of the SoC
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz doctor\n  hartfuzz doctor --soc vexriscv4 --target serial:/dev/ttyUSB0 --csr build/csr.json"
)]
pub struct Args {
    /// A built-in SoC, or the path of a profile
    #[arg(long, default_value = "rocket2")]
    soc: String,
    /// Tries the simulator that was built with this RTL (repeatable)
    #[arg(long, value_name = "FILE", conflicts_with = "target")]
    rtl: Vec<PathBuf>,
    /// Tries this board in place of the tools and the simulator; `sim` is the default
    #[arg(long)]
    target: Option<TargetName>,
    #[command(flatten)]
    board: BoardArgs,
}

#[derive(Default)]
struct Checklist {
    failures: usize,
}

/// The exit status tells the result, whoever still reads.
fn say(mark: &str, subject: &str, detail: &str) {
    let _ = print(&format!("{mark:6}{subject:10} {detail}\n"));
}

impl Checklist {
    fn report(&mut self, subject: &str, result: Result<String, impl Into<anyhow::Error>>) {
        self.failures += usize::from(result.is_err());
        match result {
            Ok(detail) => say("ok", subject, &detail),
            Err(error) => say("FAIL", subject, &format!("{:#}", error.into())),
        }
    }

    fn try_soc(
        &mut self,
        subject: &str,
        profile: &Profile,
        start: impl Future<Output = Result<LitexTarget, LitexError>>,
    ) -> Result<(), Failure> {
        let trial = async { litex::try_hooks(&mut start.await?, profile).await };
        match block_on(async { Ok(trial.await) })? {
            Ok(hooks) => {
                self.report(
                    subject,
                    anyhow::Ok("the gateware is the one described".into()),
                );
                for (name, result) in hooks {
                    self.report(name, result.map_err(anyhow::Error::msg));
                }
            }
            Err(LitexError::Board { error, .. }) => self.report(subject, Err(*error)),
            Err(error) => self.report(subject, Err(error)),
        }
        Ok(())
    }

    fn try_machine(&mut self, args: Args, profile: &Profile) -> Result<(), Failure> {
        for tool in Tool::ALL {
            self.report(tool.name, tool.version());
        }
        self.report(
            "venv",
            soc::check_venv().map(|()| "Python can make one".into()),
        );
        let cache = Cache::locate().and_then(|cache| {
            cache.check_writable()?;
            Ok(cache.root.display().to_string())
        });
        self.report("cache", cache);
        if self.failures > 0 {
            return Ok(());
        }
        let options = BuildOptions {
            rtl: args.rtl,

            ..BuildOptions::default()
        };
        let Some(built) = soc::find(profile, &options)? else {
            let advice = "is not built yet; `hartfuzz soc build` takes a few minutes";
            say("note", "simulator", &format!("{} {advice}", args.soc));
            return Ok(());
        };
        self.try_soc(
            "simulator",
            profile,
            LitexTarget::start_sim(&built, profile, &[]),
        )
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let profile = load_profile(&args.soc)?;
    let mut checklist = Checklist::default();
    match &args.target {
        None | Some(TargetName::Sim) => checklist.try_machine(args, &profile)?,
        Some(TargetName::Board(address)) => {
            let board = args.board.board(address, &profile)?;
            checklist.try_soc("link", &profile, LitexTarget::attach(&board, &profile))?;
        }
        Some(other) => return Err(Failure::input(anyhow!("{other} has no hooks to try"))),
    }
    match checklist.failures {
        0 => Ok(Outcome::Clean),
        count => Err(Failure::environment(anyhow!(
            "{count} of the checks failed"
        ))),
    }
}
