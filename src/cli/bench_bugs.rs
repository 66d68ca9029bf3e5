//! `hartfuzz bench bugs`.

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
    thread,
    time::Duration,
};

use anyhow::anyhow;

use super::{
    Failure, Outcome, block_on, create_out, jobs_or_cores, print,
    target_args::{BoardArgs, CoreArgs, load_profile, parse_time, prepare},
};
use crate::{
    backend::{Launcher, TargetName, known_faults},
    campaign::{Catch, Hunt, Method},
    finding::Setup,
    generate::Generator,
    litmus,
    report::{BugRow, bugs_json, bugs_text},
};

/// Time the first finding of each planted fault, on one core a campaign
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz bench bugs\n  hartfuzz bench bugs --target model --fault b1,n1 --method no-feedback"
)]
pub struct Args {
    /// A built-in SoC or the path of a profile
    #[arg(long, default_value = "rocket2")]
    soc: String,
    /// sim or model
    #[arg(long, default_value = "sim")]
    target: TargetName,
    /// The faults to hunt, one at a time [default: all that fit]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    fault: Vec<String>,
    /// What hunts them
    #[arg(long, value_enum, default_value_t = Method::Defaults)]
    method: Method,
    /// Tests, folders or lists for --method litmus
    #[arg(long, value_name = "FILE", required_if_eq("method", "litmus"))]
    litmus: Vec<PathBuf>,
    /// Campaigns for each fault
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    seeds: u32,
    /// The first campaign's seed; the others count up
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// Give a campaign up after this long
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_time)]
    time: Duration,
    /// Campaigns to run at once [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Keep the findings there, in a folder for each fault
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let rows = args.hunt_all()?;
    print(&match args.json {
        true => format!("{:#}\n", bugs_json(&rows, args.method, args.time)),
        false => bugs_text(&rows, args.time),
    })?;
    Ok(Outcome::Clean)
}

impl Args {
    fn hunt_all(&self) -> Result<Vec<BugRow>, Failure> {
        let mut profile = load_profile(&self.soc)?;
        self.method.limit(&mut profile);
        let generator = Generator::new(&profile).map_err(Failure::input)?;
        let litmus_tests = litmus::find_tests(&self.litmus).map_err(Failure::input)?;
        if self.method == Method::Litmus && litmus_tests.is_empty() {
            return Err(Failure::input(anyhow!("found no .litmus file")));
        }
        let known = known_faults(&self.target, &profile);
        let names = match &self.fault[..] {
            [] if known.is_empty() => {
                let cause = anyhow!(
                    "there is no fault to plant in {} on {}",
                    profile.name,
                    self.target
                );
                return Err(Failure::input(cause));
            }
            [] => known.iter().map(|fault| fault.name.to_owned()).collect(),
            chosen => chosen.to_vec(),
        };
        let scratch = tempfile::tempdir().map_err(Failure::environment)?;
        let mut quarries: Vec<(Launcher, Setup, PathBuf)> = Vec::new();
        for name in &names {
            let core = CoreArgs {
                fault: vec![name.clone()],
                ..CoreArgs::default()
            };
            let (launcher, setup) =
                prepare(profile.clone(), &self.target, &core, &BoardArgs::none())?;
            let out = self.out.as_deref().unwrap_or(scratch.path()).join(name);
            create_out(&out)?;
            quarries.push((launcher, setup, out));
        }
        let hunts = quarries.iter().map(|(launcher, setup, out)| Hunt {
            method: self.method,
            launcher,
            setup,
            generator: &generator,
            litmus_tests: &litmus_tests,
            time: self.time,
            out,
        });
        let catches = self.in_parallel(&hunts.collect::<Vec<_>>())?;
        let faults = names
            .iter()
            .filter_map(|name| known.iter().find(|f| f.name == name));
        let rows = faults.zip(catches.chunks(self.seeds as usize));
        Ok(rows
            .map(|(&fault, catches)| BugRow {
                fault,
                catches: catches.to_vec(),
            })
            .collect())
    }

    /// The results of all seeds of the first hunt, then those of the second, and so on.
    fn in_parallel(&self, hunts: &[Hunt]) -> Result<Vec<Option<Catch>>, Failure> {
        let seeds = || (0..self.seeds).map(|step| u64::from(self.seed) + u64::from(step));
        let tasks = hunts
            .iter()
            .flat_map(|hunt| seeds().map(move |seed| (hunt, seed)));
        let mut catches = vec![None; tasks.clone().count()];
        let tasks = Mutex::new(tasks.zip(&mut catches));
        let work = || loop {
            let task = tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
            let Some(((hunt, seed), catch)) = task else {
                return Ok::<_, Failure>(());
            };
            *catch = block_on(async { Ok(hunt.run(seed).await?) })?;
            let outcome = catch.map_or("not found".to_owned(), |c| format!("{:.1} s", c.seconds));
            eprintln!(
                "{}, seed {seed}: {outcome}",
                hunt.setup.fault.as_deref().unwrap_or_default()
            );
        };
        let jobs = jobs_or_cores(self.jobs);
        thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            let failed =
                |_| Failure::environment(anyhow!("a worker failed, which is a bug in hartfuzz"));
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().map_err(failed)?)
        })?;
        Ok(catches)
    }
}
