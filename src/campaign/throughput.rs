//! One frozen set of programs on several targets, in turns, so that a busy machine slows all alike.

use std::time::Instant;

use super::{
    CampaignError,
    trial::{Case, Effort, Trial},
};
use crate::{
    backend::{Launcher, Phase, Snapshots, Spent, Target, later_seed, model::Model},
    generate::Generator,
    program::{Filter, Program},
    verdict::{Judge, Outcomes, Read, Tally},
};

pub struct Contender {
    pub name: String,
    pub launcher: Launcher,
    /// It is started anew for each program, and does no reruns.
    pub is_baseline: bool,
}

#[derive(Clone, Default)]
pub struct Pass {
    pub effort: Effort,
    pub instructions: u64,
    pub shared_accesses: u64,
    /// Outcomes of sections that this target had not shown before.
    pub outcomes: u64,
    pub findings: u64,
    /// What the harts logged, of which a board sends all that is new.
    pub log_bytes: u64,
}

#[derive(Default)]
pub struct Measured {
    pub name: String,
    /// For each program.
    pub first_runs: Vec<Pass>,
    pub reruns: Vec<Pass>,
    /// What no other target showed: the program, the instruction's pc and what it read.
    pub unique: Vec<(u64, u64, Read)>,
}

impl Pass {
    pub fn sum(passes: &[Self]) -> Self {
        let mut sum = Self::default();
        for pass in passes {
            sum.effort.add(&pass.effort);
            sum.instructions += pass.instructions;
            sum.shared_accesses += pass.shared_accesses;
            sum.outcomes += pass.outcomes;
            sum.log_bytes += pass.log_bytes;
            sum.findings += pass.findings;
        }
        sum
    }

    async fn run(
        target: &mut Target,
        judge: &mut Judge,
        case: &Case,
        spent: Spent,
    ) -> Result<Self, CampaignError> {
        let known = |judge: &Judge| judge.outcomes.as_ref().map_or(0, |o| o.sections.len());
        let (mut effort, before) = (
            Effort {
                spent,
                ..Effort::default()
            },
            known(judge),
        );
        let mut trial = Trial {
            judge,
            effort: &mut effort,
        };
        let finding = trial.run(target, case, None).await?;
        let log_bytes: usize = Filter::new(&case.program)
            .logs
            .iter()
            .map(|log| log.bytes())
            .sum();
        Ok(Self {
            instructions: effort.whole_runs * case.program.instructions,
            shared_accesses: effort.whole_runs * case.program.shared_accesses(),
            outcomes: (known(judge) - before) as u64,
            findings: finding.is_some().into(),
            log_bytes: effort.runs * log_bytes as u64,
            effort,
        })
    }
}

/// With no number of `reruns`, a board's link decides, and other targets do a few.
pub async fn measure(
    generator: &Generator,
    contenders: &[Contender],
    (seed, programs, reruns): (u64, u64, Option<u32>),
    on_program: &mut dyn FnMut(u64),
) -> Result<Vec<Measured>, CampaignError> {
    const FEW: u32 = 4;
    let profile = generator.profile();
    let mut entries = Vec::new();
    for contender in contenders {
        let measured = Measured {
            name: contender.name.clone(),
            ..Measured::default()
        };
        entries.push((
            contender,
            contender.launcher.start(profile).await?,
            measured,
        ));
    }
    for index in 0..programs {
        on_program(index);
        let mut generating = Spent::default();
        let start = &mut Instant::now();
        let (program, timing_seed) = (
            generator.program(seed, index).0,
            generator.timing_seed(seed, index),
        );
        generating.lap(Phase::Generate, start);
        let mut shown = Vec::new();
        for (contender, target, measured) in &mut entries {
            let (mut judge, mut spent) = (Judge::new(profile.memory_model), generating);
            judge.outcomes = Some(Outcomes::default());
            if contender.is_baseline {
                let start = &mut Instant::now();
                *target = contender.launcher.start(profile).await?;
                spent.lap(Phase::Upload, start);
            }
            let case = |seed, runs, target: &Target| {
                Case::new(program.clone(), seed, Snapshots::End, runs, target)
            };
            let first = case(timing_seed, Some(1), target);
            measured
                .first_runs
                .push(Pass::run(target, &mut judge, &first, spent).await?);
            if !contender.is_baseline && reruns != Some(0) {
                let runs = reruns.or((!target.is_board()).then_some(FEW));
                let again = case(later_seed(timing_seed, 1), runs, target);
                measured
                    .reruns
                    .push(Pass::run(target, &mut judge, &again, Spent::default()).await?);
            }
            shown.push(judge.outcomes.filter(|_| !contender.is_baseline));
        }
        for (own, (.., measured)) in entries.iter_mut().enumerate() {
            measured.unique.extend(unique(&program, &shown, own));
        }
    }
    Ok(entries.into_iter().map(|(.., measured)| measured).collect())
}

fn unique(program: &Program, shown: &[Option<Outcomes>], own: usize) -> Vec<(u64, u64, Read)> {
    let others = shown.iter().enumerate().filter(|&(index, _)| index != own);
    let others: Vec<_> = others.flat_map(|(_, outcomes)| outcomes).collect();
    let reads = shown[own].iter().flat_map(|outcomes| &outcomes.reads);
    let is_unique =
        |read: &&Read| !others.is_empty() && others.iter().all(|o| !o.reads.contains(read));
    let mut reads: Vec<_> = reads.filter(is_unique).copied().collect();
    reads.sort();
    let pc = |read: Read| program.sections[read.section].steps[read.hart][read.step].pc;
    reads
        .into_iter()
        .map(|read| (program.index, pc(read), read))
        .collect()
}

/// The logged accesses that one core decodes and checks in a second, while logs keep coming, as they do
/// from a board. They are the model's, whose outcomes vary more than a real core's.
pub fn checking_rate(
    generator: &Generator,
    seed: u64,
    programs: u64,
) -> Result<f64, CampaignError> {
    const RUNS: u32 = 40;
    let profile = generator.profile();
    let (mut model, mut judge) = (Model::new(profile), Judge::new(profile.memory_model));
    let (mut tally, mut spent) = (Tally::default(), Spent::default());
    for index in 0..programs {
        let program = generator.program(seed, index).0;
        let filter = Filter::new(&program);
        let mut sent = Vec::new();
        for timing_seed in 1..=RUNS {
            let observation = model.run(&program.image, timing_seed, Snapshots::End);
            sent.extend(
                filter
                    .logs
                    .iter()
                    .map(|log| (log, log.gather(&observation))),
            );
        }
        let (start, mut seen) = (&mut Instant::now(), filter.blank_observation(&program));
        for (log, words) in &sent {
            log.scatter(words, &mut seen);
            judge.judge_part(&program, &seen, &log.subject, &mut tally)?;
        }
        spent.lap(Phase::Check, start);
    }
    Ok(tally.accesses as f64 / spent.all_seconds())
}
