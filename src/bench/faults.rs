//! `bench bugs`: searches for each planted fault with several seeds.

use std::{fs, ops::Range, path::PathBuf, time::Duration};

use super::{
    detection::{Detection, FaultSearch, Method},
    error::BenchError,
    parallel,
};
use crate::{
    backend::{BuildProgress, CoreOptions, LinkOptions, PlantedFault, PreparedTarget, TargetName},
    generate::Generator,
    profile::Profile,
    runner::litmus::{SuiteError, find_tests},
};

/// Receives the fault's name, the seed and the result as each search ends.
type SearchSink<'a> = &'a (dyn Fn(&str, u64, Option<Detection>) + Sync);

/// The options of the benchmark that measures how long it takes to find each planted fault.
pub struct FaultBench {
    pub profile: Profile,
    pub target: TargetName,
    /// The names of the faults to search for. Empty means all that fit the core.
    pub faults: Vec<String>,
    /// How the faults are searched for: with the defaults, or with a part of the fuzzer left out.
    pub method: Method,
    /// Tests, folders or lists for [`Method::Litmus`].
    pub litmus: Vec<PathBuf>,
    /// The seeds with which each fault is searched for, one search for each.
    pub seeds: Range<u64>,
    /// The time after which one search gives up.
    pub time_limit: Duration,
    /// The number of searches that run at once.
    pub jobs: usize,
    /// The folder in which findings are kept. With `None` they are discarded.
    pub out: Option<PathBuf>,
}

/// How the searches for one planted fault came out.
pub struct FaultResult {
    pub fault: PlantedFault,
    /// The result of each seed. `None` where the time ran out.
    pub detections: Vec<Option<Detection>>,
}

impl FaultBench {
    /// Builds a target for each fault.
    pub fn prepare(mut self, progress: BuildProgress) -> Result<FaultSearches, BenchError> {
        self.method.restrict(&mut self.profile);
        let litmus_tests = match find_tests(&self.litmus) {
            Err(SuiteError::NoFiles) if self.method != Method::Litmus => Vec::new(),
            found => found?,
        };
        let known = self.target.faults(Some(&self.profile));
        if self.faults.is_empty() {
            self.faults = known.iter().map(|fault| fault.name.to_owned()).collect();
        }
        if self.faults.is_empty() {
            let (soc, target) = (self.profile.name, self.target.to_string());
            return Err(BenchError::NoFaults { soc, target });
        }
        let scratch = tempfile::tempdir().map_err(BenchError::System)?;
        let named = |name: &String| known.iter().copied().find(|fault| fault.name == name);
        let generator = Generator::new(&self.profile);
        let generator = generator.map_err(|cause| BenchError::Profile(cause.into()))?;
        let mut searches = Vec::new();
        for name in &self.faults {
            let core = CoreOptions {
                faults: vec![name.clone()],
                tuned_only: true,
                ..CoreOptions::default()
            };
            let link = LinkOptions::default();
            let target = PreparedTarget::new(&self.target, &self.profile, &core, &link, progress)?;
            let out = self.out.as_deref().unwrap_or(scratch.path()).join(name);
            if let Err(cause) = fs::create_dir_all(&out).and_then(|()| tempfile::tempfile_in(&out))
            {
                return Err(BenchError::OutputFolder { path: out, cause });
            }
            searches.push(FaultSearch {
                method: self.method,
                target,
                generator: generator.clone(),
                litmus_tests: litmus_tests.clone(),
                time_limit: self.time_limit,
                out,
            });
        }
        Ok(FaultSearches {
            faults: self.faults.iter().filter_map(named).collect(),
            searches,
            seeds: self.seeds,
            jobs: self.jobs,
            _scratch: scratch,
        })
    }
}

/// The searches of a [`FaultBench`], ready to run.
pub struct FaultSearches {
    faults: Vec<PlantedFault>,
    /// The search for each of `faults`, in the same order.
    searches: Vec<FaultSearch>,
    /// The seeds with which each search is run.
    seeds: Range<u64>,
    /// The number of searches that run at once.
    jobs: usize,
    /// Holds the findings that are not kept.
    _scratch: tempfile::TempDir,
}

impl FaultSearches {
    /// Searches for each fault with each seed. `on_search` is called as each search ends.
    pub fn run(&self, on_search: SearchSink) -> Result<Vec<FaultResult>, BenchError> {
        let detections = self.run_in_parallel(on_search)?;
        let results = self
            .faults
            .iter()
            .zip(detections.chunks(self.seeds.clone().count()));
        let results = results.map(|(&fault, detections)| FaultResult {
            fault,
            detections: detections.to_vec(),
        });
        Ok(results.collect())
    }

    /// Runs every search with every seed. The results are ordered by search, and then by seed.
    fn run_in_parallel(&self, on_search: SearchSink) -> Result<Vec<Option<Detection>>, BenchError> {
        let tasks = self
            .searches
            .iter()
            .flat_map(|search| self.seeds.clone().map(move |seed| (search, seed)));
        parallel::map(
            &tasks.collect::<Vec<_>>(),
            self.jobs,
            async |&(search, seed)| {
                let fault = search.target.setup.fault.as_deref().unwrap_or_default();
                tracing::info!("searching for {fault} with seed {seed}");
                let detection = search.run(seed).await?;
                on_search(fault, seed, detection);
                Ok(detection)
            },
        )
    }
}
