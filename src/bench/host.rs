//! The speed of the host's own work, on one core: generating and checking.

use std::time::Instant;

use crate::{
    backend::{Phase, PhaseTimes, Snapshots, model::Model},
    generate::Generator,
    program::RerunFilter,
    runner::RunError,
    verdict::{Judge, Tally},
};

/// Generates the first `programs` programs of `seed`. Returns their number of test instructions,
/// and the test instructions generated per second.
pub fn generation_rate(generator: &Generator, seed: u64, programs: u64) -> (u64, f64) {
    tracing::info!("generating {programs} programs of seed {seed}");
    let start = Instant::now();
    let programs = (0..programs).map(|index| generator.program(seed, index).0);
    let instructions: u64 = programs.map(|program| program.instructions).sum();
    (
        instructions,
        instructions as f64 / start.elapsed().as_secs_f64(),
    )
}

/// Measures how many logged accesses the host decodes and checks per second, given a steady stream
/// of logs as from a board. The model makes the logs, and its outcomes vary more than a real
/// core's.
pub fn checking_rate(generator: &Generator, seed: u64, programs: u64) -> Result<f64, RunError> {
    /// The runs of each program on the model, which make the logs to check.
    const RUNS: u32 = 40;
    let profile = generator.profile();
    let (mut model, mut judge) = (Model::new(profile), Judge::new(profile.memory_model));
    let (mut tally, mut times) = (Tally::default(), PhaseTimes::default());
    for index in 0..programs {
        let program = generator.program(seed, index).0;
        let filter = RerunFilter::new(&program);
        let mut logs = Vec::new();
        for timing_seed in 1..=RUNS {
            let observation = model.run(&program.image, timing_seed, Snapshots::End);
            logs.extend(
                filter
                    .logs
                    .iter()
                    .map(|log| (log, log.gather(&observation))),
            );
        }
        let (start, mut seen) = (&mut Instant::now(), filter.blank_observation(&program));
        for (log, words) in &logs {
            log.scatter(words, &mut seen);
            judge.judge_rerun_log(&program, &seen, &log.subject, &mut tally)?;
        }
        times.add_elapsed(Phase::Check, start);
    }
    Ok(tally.accesses as f64 / times.total_seconds())
}
