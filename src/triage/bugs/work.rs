//! Measures work in simulated cycles and instructions, so that it does not depend on the host's
//! speed, and searches for a failure within a limit of such work.

use crate::{
    finding::Finding,
    program::Program,
    runner::{RunError, RunStats},
    triage::{
        reduce::{FailureSearch, SearchResult},
        search::SeedSearch,
    },
};

/// The fixed cost of a run, counted in instructions, on top of its test instructions and cycles.
const RUN_OVERHEAD: u64 = 150;
/// An estimate of a run's cycles for each test instruction, including set-up and cold caches.
const CYCLES_PER_INSTRUCTION: u64 = 8;

/// The work of generating a program and running it. A unit is about a cycle of a simulator, or an
/// instruction that the host generates or judges.
pub fn work_of(instructions: u64, runs: &RunStats) -> u64 {
    (runs.runs + 1) * (instructions + RUN_OVERHEAD) / 2 + runs.cycles
}

/// Why a `LimitedSearch` ended without a result.
pub enum SearchAbort {
    /// The search has used up its limit of work.
    OutOfWork,
    /// A run on the backend ended in an error.
    Run(RunError),
}

/// A search for a failing timing seed that gives up at a limit of work.
pub struct LimitedSearch<'a> {
    /// The search that makes the runs, and knows no limit of work.
    pub search: SeedSearch<'a>,
    /// The work done so far, in the units of `work_of`.
    pub spent: u64,
    /// The value of `spent` at which the search gives up.
    pub limit: u64,
    /// Whether a failure is the one that is sought. After any other, the search goes on.
    pub is_sought: &'a dyn Fn(&Finding) -> bool,
}

impl LimitedSearch<'_> {
    /// Whether `finding` comes back within `runs` runs from its own timing seed on, whatever work
    /// is left.
    pub async fn fails_again(&mut self, finding: &Finding, runs: u32) -> Result<bool, SearchAbort> {
        let (program, cycles) = (&finding.program, self.search.stats().cycles);
        let result = self
            .search
            .run_from(program, finding.timing_seed, runs)
            .await;
        let result = result.map_err(SearchAbort::Run)?;
        self.charge(program, result.runs, cycles);
        Ok(result.finding.as_ref().is_some_and(self.is_sought))
    }

    /// Adds to `spent` the work of `runs` runs, before which the search had taken `cycles_before`.
    fn charge(&mut self, program: &Program, runs: u32, cycles_before: u64) {
        let stats = RunStats {
            runs: runs.into(),
            cycles: self.search.stats().cycles - cycles_before,
            ..RunStats::default()
        };
        self.spent += work_of(program.instructions, &stats);
    }

    /// A guess at the work of one run, from the cycles of the runs so far.
    fn likely_work(&self, program: &Program) -> u64 {
        let stats = self.search.stats();
        let cycles = match stats.cycles.checked_div(stats.runs) {
            Some(0) => 0,
            mean => mean
                .unwrap_or(0)
                .max(CYCLES_PER_INSTRUCTION * program.instructions),
        };
        work_of(
            program.instructions,
            &RunStats {
                cycles,
                ..RunStats::default()
            },
        )
    }
}

impl FailureSearch for LimitedSearch<'_> {
    type Error = SearchAbort;

    async fn search(&mut self, program: &Program, runs: u32) -> Result<SearchResult, SearchAbort> {
        let mut done = 0;
        while done < runs {
            if self.spent >= self.limit {
                return Err(SearchAbort::OutOfWork);
            }
            let cycles = self.search.stats().cycles;
            let affordable = (self.limit - self.spent) / self.likely_work(program);
            let batch = affordable.clamp(1, (runs - done).into()) as u32;
            let batch = self.search.run_next(program, batch);
            let SearchResult {
                runs: made,
                finding,
            } = batch.await.map_err(SearchAbort::Run)?;
            self.charge(program, made, cycles);
            done += made.max(1);
            let finding = finding.filter(self.is_sought);
            if finding.is_some() {
                return Ok(SearchResult {
                    runs: done,
                    finding,
                });
            }
        }
        Ok(SearchResult {
            runs: done,
            finding: None,
        })
    }
}
