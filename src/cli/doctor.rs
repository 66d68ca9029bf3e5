//! `hartfuzz doctor`.

use std::path::PathBuf;

use anyhow::{anyhow, ensure};

use super::{Failure, Outcome, block_on};
use crate::{
    profile::Profile,
    program::Ending,
    soc::{self, BuildOptions, BuiltSoc, Cache, Tool},
    target::litex::{self, LitexTarget},
};

/// Says what is missing on this machine, and tries the simulator if it is built
#[derive(clap::Args)]
pub struct Args {
    /// A built-in SoC, or the path of a profile
    #[arg(long, default_value = "rocket2")]
    soc: String,
    /// Tries the simulator that was built with this RTL (repeatable)
    #[arg(long, value_name = "FILE")]
    rtl: Vec<PathBuf>,
}

#[derive(Default)]
struct Checklist {
    failures: usize,
}

impl Checklist {
    fn report(&mut self, subject: &str, result: Result<String, impl Into<anyhow::Error>>) {
        match result {
            Ok(detail) => println!("ok    {subject:10} {detail}"),
            Err(error) => {
                println!("FAIL  {subject:10} {:#}", error.into());
                self.failures += 1;
            }
        }
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let profile = Profile::load(&args.soc).map_err(Failure::input)?;
    let mut checklist = Checklist::default();
    for tool in Tool::ALL {
        checklist.report(tool.name, tool.version());
    }
    checklist.report(
        "venv",
        soc::check_venv().map(|()| "Python can make one".into()),
    );
    let cache = Cache::locate().and_then(|cache| {
        cache.check_writable()?;
        Ok(cache.root.display().to_string())
    });
    checklist.report("cache", cache);

    if checklist.failures == 0 {
        let options = BuildOptions {
            rtl: args.rtl,
            with_faults: false,
        };
        match soc::find(&profile, &options)? {
            Some(built) => {
                let trial = block_on(async { Ok(try_simulator(&built, &profile).await) })?;
                checklist.report("simulator", trial);
            }
            None => println!(
                "note  simulator  {} is not built yet; `hartfuzz soc build` takes a few minutes",
                args.soc
            ),
        }
    }
    match checklist.failures {
        0 => Ok(Outcome::Clean),
        count => Err(Failure::environment(anyhow!(
            "{count} of the checks failed"
        ))),
    }
}

async fn try_simulator(built: &BuiltSoc, profile: &Profile) -> anyhow::Result<String> {
    let mut target = LitexTarget::start_sim(built, profile, None).await?;
    let image = litex::roll_call(profile);
    let seen = target.run(&image, 0, Default::default()).await?;
    ensure!(
        seen.ending == Ending::Finished,
        "a program of a few instructions ended with {:?}",
        seen.ending
    );
    for (hart, snapshot) in seen.harts.iter().enumerate() {
        let expected = Some(hart as u64 + 1);
        ensure!(
            snapshot.as_ref().map(|snapshot| snapshot.gprs[10]) == expected,
            "the debug module does not show hart {hart}'s registers"
        );
        ensure!(
            seen.read(image.results[0].start + 4 * hart as u64, 4) == expected,
            "the coherent port does not show hart {hart}'s store"
        );
    }
    Ok(format!(
        "{} harts boot, finish, halt and read back in {} cycles",
        seen.harts.len(),
        seen.cycles
    ))
}
