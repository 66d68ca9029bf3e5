//! `bench mutants`: runs one short campaign on each mechanical mutant of the core.
//!
//! The campaign first runs with no mutant switched on, and must find nothing. The simulator is
//! deterministic, so whatever then goes wrong in the same campaign follows from the mutant.

use std::path::{Path, PathBuf};

use super::{
    error::BenchError,
    parallel,
    search::{self, Search},
};
use crate::{
    backend::{BuildProgress, CoreOptions, LinkOptions, PreparedTarget, TargetName},
    campaign::{CampaignError, Settings, Summary},
    finding::Kind,
    generate::Generator,
    runner::RunError,
    soc::{Mutant, Mutation},
};

/// The options of the benchmark that counts how many mutants of the RTL a short campaign detects.
pub struct MutantBench {
    pub generator: Generator,
    /// Files whose modules replace the core's own.
    pub rtl: Vec<PathBuf>,
    /// Which mutants are made. The mutation's seed is also the campaign's seed.
    pub mutation: Mutation,
    /// The numbers of the mutants to try. Empty means all.
    pub only: Vec<u32>,
    /// Sets the campaign's length: each mutant gets as many programs as the unchanged core runs in
    /// this many cycles.
    pub cycles: u64,
    /// The number of mutants that are tried at once.
    pub jobs: usize,
}

/// How a campaign noticed a mutant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kill {
    /// The campaign made a finding, after `cycles` cycles of the SoC.
    Finding {
        kind: Kind,
        summary: String,
        /// The cycles that the campaign had run when it made the finding.
        cycles: u64,
    },
    /// The core does not come out of reset, or does not answer.
    BringUp(String),
    /// The campaign ends with another error, such as logic that does not settle.
    Error(String),
}

pub struct MutantResult {
    pub mutant: Mutant,
    /// How the campaign detected the mutant. `None` if the mutant survived.
    pub kill: Option<Kill>,
}

/// Which mutants of the RTL a campaign detected, and how long that campaign was.
pub struct MutantResults {
    /// The name of the SoC's profile.
    pub soc: String,
    pub seed: u64,
    /// The number of programs in the campaign.
    pub programs: u64,
    /// The cycles that those programs took on the unchanged core.
    pub cycles: u64,
    pub mutants: Vec<MutantResult>,
}

/// A [`MutantBench`] whose simulator is built.
pub struct MutantCampaigns {
    /// The benchmark's options.
    bench: MutantBench,
    /// The simulator with no mutant switched on.
    unchanged: PreparedTarget,
    /// Each mutant to try, with the simulator in which it is switched on.
    mutants: Vec<(Mutant, PreparedTarget)>,
}

impl MutantBench {
    /// Builds the simulator, and a target for each mutant to try.
    pub fn prepare(self, progress: BuildProgress) -> Result<MutantCampaigns, BenchError> {
        self.check_numbers(self.mutation.count as usize)?;
        let core = CoreOptions {
            rtl: self.rtl.clone(),
            mutation: Some(self.mutation.clone()),
            tuned_only: true,
            ..CoreOptions::default()
        };
        let (profile, link) = (self.generator.profile(), LinkOptions::default());
        let simulator = TargetName::default();
        let unchanged = PreparedTarget::new(&simulator, profile, &core, &link, progress)?;
        let mut mutants = unchanged.launcher.mutants();
        self.check_numbers(mutants.len())?;
        mutants.retain(|(mutant, _)| self.only.is_empty() || self.only.contains(&mutant.number));
        let mutants = mutants.into_iter().map(|(mutant, launcher)| {
            let target = PreparedTarget {
                launcher,
                capabilities: unchanged.capabilities,
                setup: unchanged.setup.clone(),
            };
            (mutant, target)
        });
        Ok(MutantCampaigns {
            mutants: mutants.collect(),
            unchanged,
            bench: self,
        })
    }

    /// Fails if `only` has a mutant number outside `1..=count`.
    fn check_numbers(&self, count: usize) -> Result<(), BenchError> {
        let is_unknown = |&&number: &&u32| !(1..=count).contains(&(number as usize));
        match self.only.iter().find(is_unknown) {
            Some(&number) => Err(BenchError::NoSuchMutant { number, count }),
            None => Ok(()),
        }
    }
}

impl MutantCampaigns {
    /// Runs the campaign on the unchanged core and then on each mutant. `on_result` is called as
    /// each mutant's campaign ends.
    pub fn run(
        &self,
        on_result: &(dyn Fn(&MutantResult) + Sync),
    ) -> Result<MutantResults, BenchError> {
        let runtime = tokio::runtime::Runtime::new().map_err(BenchError::System)?;
        let control = runtime.block_on(self.run_unchanged(self.bench.cycles))?;
        let mutants = parallel::map(&self.mutants, self.bench.jobs, async |(mutant, target)| {
            tracing::info!("trying mutant {}", mutant.number);
            let result = MutantResult {
                mutant: mutant.clone(),
                kill: self.try_mutant(target, control.programs).await?,
            };
            on_result(&result);
            Ok(result)
        })?;
        Ok(MutantResults {
            soc: self.bench.generator.profile().name.clone(),
            seed: self.bench.mutation.seed,
            programs: control.programs,
            cycles: control.stats.cycles,
            mutants,
        })
    }

    /// Fuzzes the core with no mutant for `cycles` cycles. A finding there is an error.
    async fn run_unchanged(&self, cycles: u64) -> Result<Summary, BenchError> {
        let scratch = tempfile::tempdir().map_err(BenchError::System)?;
        let settings = search::settings(self.bench.mutation.seed);
        let search = self.search(&self.unchanged, scratch.path());
        let summary = search.run(settings, Some(cycles)).await?;
        match first_finding(&summary) {
            Some((_, summary)) => Err(BenchError::FailsUnmutated { summary }),
            None => Ok(summary),
        }
    }

    /// Runs `programs` programs on a mutant, and once more if that ends in an error, which may be
    /// the host's. `None` if the mutant survives.
    async fn try_mutant(
        &self,
        target: &PreparedTarget,
        programs: u64,
    ) -> Result<Option<Kill>, BenchError> {
        let kill = self.run_mutant(target, programs).await?;
        if !matches!(kill, Some(Kill::Error(_))) {
            return Ok(kill);
        }
        // The error may be the host's and not the mutant's. So check that the unchanged core still
        // runs, and then try the mutant again.
        self.run_unchanged(1).await?;
        self.run_mutant(target, programs).await
    }

    /// Runs one campaign of `programs` programs on a mutant. `None` if the mutant survives.
    async fn run_mutant(
        &self,
        target: &PreparedTarget,
        programs: u64,
    ) -> Result<Option<Kill>, BenchError> {
        let scratch = tempfile::tempdir().map_err(BenchError::System)?;
        let settings = Settings {
            programs: Some(programs),
            ..search::settings(self.bench.mutation.seed)
        };
        let search = self.search(target, scratch.path());
        match search.run(settings, None).await {
            Ok(ended) => Ok(first_finding(&ended).map(|(kind, summary)| Kill::Finding {
                kind,
                summary,
                cycles: ended.stats.cycles,
            })),
            Err(CampaignError::Run(RunError::BringUp(error))) => {
                Ok(Some(Kill::BringUp(error.to_string())))
            }
            Err(CampaignError::Run(error)) => Ok(Some(Kill::Error(error.to_string()))),
            Err(error) => Err(error.into()),
        }
    }

    /// A campaign on `target` that ends at its first finding, and stores it in `out`.
    fn search<'a>(&'a self, target: &'a PreparedTarget, out: &'a Path) -> Search<'a> {
        Search {
            target,
            generator: &self.bench.generator,
            out,
        }
    }
}

/// The kind and the one-line summary of a campaign's first finding, if it has one.
fn first_finding(summary: &Summary) -> Option<(Kind, String)> {
    let example = summary.groups.as_slice().first()?.examples.first()?;
    Some((example.kind, example.summary.clone()))
}
