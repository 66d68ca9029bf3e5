//! Runs one fixed set of programs on several targets, in turns, so that a busy machine slows all
//! alike.

use std::time::Instant;

use crate::{
    backend::{Phase, PhaseTimes, PreparedTarget, Snapshots, later_seed},
    generate::Generator,
    program::{Program, RerunFilter},
    runner::{RunError, RunPlan, RunStats, Runner},
    verdict::{Outcomes, RacingRead},
};

/// The reruns of each program on a backend that does not pick a number itself.
const DEFAULT_RERUNS: u32 = 4;

/// The part that a target plays in comparisons and projections.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TargetRole {
    /// The RTL simulator. Projections start from its cycles, and the baseline is compared with it.
    Simulator,
    /// LiteX's own simulation flow, which is started anew for each program and does no reruns.
    Baseline,
    /// Any other target, such as the model or a board. It is only measured.
    Other,
}

/// The work done in some runs, and the time that it took.
#[derive(Clone, Default)]
pub struct Measurement {
    pub stats: RunStats,
    /// The test instructions that ran.
    pub instructions: u64,
    /// The accesses to memory that harts share.
    pub shared_accesses: u64,
    /// The number of outcomes of racing code that this target had not shown before.
    pub outcomes: u64,
    pub findings: u64,
    /// The bytes that the harts logged. A board must send those that are new to the host.
    pub log_bytes: u64,
}

/// A value that a load returned on one target and on no other.
pub struct UniqueRead {
    /// The index of the program that holds the load.
    pub program: u64,
    pub pc: u64,
    /// Which racing load it is, and the value that it returned.
    pub read: RacingRead,
}

/// All that was measured on one target.
pub struct TargetSpeed {
    /// The target as `--target` names it, or `baseline`.
    pub name: String,
    pub role: TargetRole,
    /// The first run of each program, with its generation and upload.
    pub first_runs: Vec<Measurement>,
    /// The further runs of each program.
    pub reruns: Vec<Measurement>,
    /// The values that loads returned on this target and on no other.
    pub unique_reads: Vec<UniqueRead>,
}

impl Measurement {
    pub fn sum(parts: &[Self]) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.stats.add(&part.stats);
            sum.instructions += part.instructions;
            sum.shared_accesses += part.shared_accesses;
            sum.outcomes += part.outcomes;
            sum.log_bytes += part.log_bytes;
            sum.findings += part.findings;
        }
        sum
    }

    /// Runs `plan` and measures it. `times` is the time that was spent before the run, such as in
    /// generating the program.
    async fn take(
        runner: &mut Runner,
        plan: &RunPlan,
        times: PhaseTimes,
    ) -> Result<Self, RunError> {
        let outcomes = |runner: &mut Runner| {
            runner
                .outcomes_mut()
                .as_ref()
                .map_or(0, |o| o.sections.len())
        };
        let outcomes_before = outcomes(runner);
        let mut stats = RunStats {
            times,
            ..RunStats::default()
        };
        let finding = runner.run(plan, None, &mut stats).await?;
        let program = plan.program();
        let log_bytes: usize = RerunFilter::new(program)
            .logs
            .iter()
            .map(|log| log.bytes())
            .sum();
        Ok(Self {
            instructions: stats.finished_runs * program.instructions,
            shared_accesses: stats.finished_runs * program.shared_accesses(),
            outcomes: (outcomes(runner) - outcomes_before) as u64,
            findings: finding.is_some().into(),
            log_bytes: stats.runs * log_bytes as u64,
            stats,
        })
    }
}

/// A target under measurement.
pub struct MeasuredTarget {
    target: PreparedTarget,
    runner: Runner,
    /// The measurements made so far.
    pub speed: TargetSpeed,
}

impl MeasuredTarget {
    /// Starts the target's backend, with nothing measured yet.
    pub async fn start(target: PreparedTarget, role: TargetRole) -> Result<Self, RunError> {
        let name = match role {
            TargetRole::Baseline => "baseline".to_owned(),
            _ => target.setup.target.clone(),
        };
        Ok(Self {
            runner: Runner::start(&target).await?,
            target,
            speed: TargetSpeed {
                name,
                role,
                first_runs: Vec::new(),
                reruns: Vec::new(),
                unique_reads: Vec::new(),
            },
        })
    }

    /// Measures one program, and gives the outcomes that it showed. The baseline gives none.
    async fn measure(
        &mut self,
        program: &Program,
        timing_seed: u32,
        reruns: Option<u32>,
        mut times: PhaseTimes,
    ) -> Result<Option<Outcomes>, RunError> {
        let (runner, is_baseline) = (&mut self.runner, self.speed.role == TargetRole::Baseline);
        if is_baseline {
            let start = &mut Instant::now();
            *runner = Runner::start(&self.target).await?;
            times.add_elapsed(Phase::Upload, start);
        }
        *runner.outcomes_mut() = Some(Outcomes::default());
        let plan = runner.plan(program.clone(), timing_seed, Snapshots::End, Some(1));
        let first_run = Measurement::take(runner, &plan, times).await?;
        self.speed.first_runs.push(first_run);
        if !is_baseline && reruns != Some(0) {
            let runs = reruns.or((!runner.capabilities().slow_upload).then_some(DEFAULT_RERUNS));
            let plan = runner.plan(
                program.clone(),
                later_seed(timing_seed, 1),
                Snapshots::End,
                runs,
            );
            let reruns = Measurement::take(runner, &plan, PhaseTimes::default()).await?;
            self.speed.reruns.push(reruns);
        }
        Ok(runner.outcomes_mut().take().filter(|_| !is_baseline))
    }
}

/// Generates one program and measures it on each target. If `reruns` is `None`, each target picks
/// its own number.
pub async fn measure_program(
    targets: &mut [MeasuredTarget],
    generator: &Generator,
    seed: u64,
    index: u64,
    reruns: Option<u32>,
) -> Result<(), RunError> {
    let (mut times, mut start) = (PhaseTimes::default(), Instant::now());
    let (program, _) = generator.program(seed, index);
    let timing_seed = generator.timing_seed(seed, index);
    times.add_elapsed(Phase::Generate, &mut start);
    let mut outcomes = Vec::new();
    for target in targets.iter_mut() {
        tracing::info!("measuring program {index} on {}", target.speed.name);
        outcomes.push(target.measure(&program, timing_seed, reruns, times).await?);
    }
    for (own, target) in targets.iter_mut().enumerate() {
        let unique = unique_reads(&program, &outcomes, own);
        target.speed.unique_reads.extend(unique);
    }
    Ok(())
}

/// The reads in `outcomes[own]` that no other target showed. Empty if there is no other target.
fn unique_reads(program: &Program, outcomes: &[Option<Outcomes>], own: usize) -> Vec<UniqueRead> {
    let others = outcomes
        .iter()
        .enumerate()
        .filter(|&(index, _)| index != own);
    let others: Vec<_> = others.flat_map(|(_, outcomes)| outcomes).collect();
    let reads = outcomes[own].iter().flat_map(|outcomes| &outcomes.reads);
    let is_unique =
        |read: &&RacingRead| !others.is_empty() && others.iter().all(|o| !o.reads.contains(read));
    let mut reads: Vec<_> = reads.filter(is_unique).copied().collect();
    reads.sort();
    let locate = |read: RacingRead| UniqueRead {
        program: program.index,
        pc: program.sections[read.section].steps[read.hart][read.step].pc,
        read,
    };
    reads.into_iter().map(locate).collect()
}
