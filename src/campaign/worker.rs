//! Generate, run, judge.

use std::{
    collections::HashSet,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use tokio::sync::mpsc::Sender;

use super::{CampaignError, Settings};
use crate::{
    finding::{Finding, Kind},
    generate::{Generator, timing_seed},
    program::{Ending, Image, Reach},
    target::{Snapshots, Target, TargetError},
    verdict::{self, Judge, Tally},
};

/// The ordering rules that were reached are listed for this many programs, since that is slow.
const PROGRAMS_WITH_RULES: u64 = 32;

/// Findings with the same symptom are counted as one.
pub type Symptom = (Kind, String);

/// What came of one program.
pub struct Report {
    pub index: u64,
    /// `None` unless it ran to its end.
    pub work: Option<Work>,
    pub tally: Tally,
    pub cycles: u64,
    pub test_cycles: u64,
    pub finding: Option<(Symptom, Finding)>,
}

/// What a whole run of a program does.
pub struct Work {
    pub instructions: u64,
    pub shared_accesses: u64,
    pub interrupts: u64,
    pub ipis: u64,
    pub reach: Reach,
}

/// What the workers of a campaign have in common.
pub struct Shared {
    generator: Generator,
    settings: Settings,
    pub start: Instant,
    next: AtomicU64,
    /// Symptoms that have a stored finding, and so need no closer look.
    seen: Mutex<HashSet<Symptom>>,
}

impl Shared {
    pub fn new(generator: Generator, settings: Settings) -> Self {
        Self {
            generator,
            settings,
            start: Instant::now(),
            next: AtomicU64::new(0),
            seen: Mutex::default(),
        }
    }

    pub fn mark_seen(&self, symptom: &Symptom) {
        self.seen().insert(symptom.clone());
    }

    fn seen(&self) -> MutexGuard<'_, HashSet<Symptom>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_index(&self) -> Option<u64> {
        if self
            .settings
            .time
            .is_some_and(|time| self.start.elapsed() >= time)
        {
            return None;
        }
        let index = self.next.fetch_add(1, Ordering::Relaxed);
        self.settings
            .programs
            .is_none_or(|programs| index < programs)
            .then_some(index)
    }

    /// Works until the programs run out or nobody takes the reports.
    pub async fn work(&self, mut target: Target, reports: Sender<Result<Report, CampaignError>>) {
        let mut judge = Judge::new(self.generator.profile().memory_model);
        while let Some(index) = self.take_index() {
            let report = tokio::select! {
                biased;
                () = reports.closed() => return,
                report = self.test(index, &mut target, &mut judge) => report,
            };
            let failed = report.is_err();
            if reports.send(report).await.is_err() || failed {
                return;
            }
        }
    }

    async fn test(
        &self,
        index: u64,
        target: &mut Target,
        judge: &mut Judge,
    ) -> Result<Report, CampaignError> {
        let (program, reach) = self.generator.program(self.settings.seed, index);
        let timing_seed = timing_seed(self.settings.seed, index, 0);
        let observation = target
            .run(&program.image, timing_seed, self.settings.snapshots)
            .await?;
        judge.list_rules = index < PROGRAMS_WITH_RULES;
        let verdict = judge.judge(&program, &observation)?;

        let mut report = Report {
            index,
            work: (observation.ending == Ending::Finished).then(|| Work {
                instructions: program.instructions,
                shared_accesses: program.shared_accesses(),
                interrupts: program.interrupts(),
                ipis: program.ipis(),
                reach,
            }),
            tally: verdict.tally,
            cycles: observation.cycles,
            test_cycles: observation.test_cycles,
            finding: None,
        };
        if let Some(diagnosis) = verdict.diagnosis {
            let symptom = (diagnosis.kind, diagnosis.symptom.clone());
            let mut finding = Finding {
                program,
                timing_seed,
                observation,
                diagnosis,
            };
            let is_new = !self.seen().contains(&symptom);
            if is_new && self.settings.snapshots == Snapshots::End {
                narrow_down(&mut finding, target).await?;
            }
            report.finding = Some((symptom, finding));
        }
        Ok(report)
    }
}

/// Runs a state mismatch again with a snapshot at each suspect block, to name the first that differs.
async fn narrow_down(finding: &mut Finding, target: &mut Target) -> Result<(), TargetError> {
    let Finding {
        program,
        timing_seed,
        diagnosis,
        ..
    } = finding;
    let suspect = diagnosis
        .suspect
        .as_ref()
        .filter(|_| target.takes_block_snapshots());
    let Some(suspect) = suspect else {
        return Ok(());
    };
    let mut checkpoints = vec![Vec::new(); program.harts.len()];
    let blocks = &program.harts[suspect.hart].blocks[suspect.blocks.clone()];
    checkpoints[suspect.hart] = blocks
        .iter()
        .filter(|b| b.checkpoint)
        .map(|b| b.pc)
        .collect();
    let image = Image {
        checkpoints,
        ..program.image.clone()
    };
    let observation = target.run(&image, *timing_seed, Snapshots::Block).await?;
    diagnosis.narrow_to(verdict::first_wrong_block(program, &observation));
    Ok(())
}
