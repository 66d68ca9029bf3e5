//! Tests the reducer and the programs that it makes, on the model.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use super::{candidate::Candidates, reducer::SMALL_ENOUGH_INSTRUCTIONS, *};
use crate::{
    backend::{
        Snapshots,
        model::{FaultSet, Model},
    },
    finding::{Cause, Finding, Kind},
    generate::Generator,
    isa::{self, Op},
    profile::Profile,
    program::{Program, RateFactors},
    random::Rng,
    recording::{DebugInfo, reduced_listing},
    verdict::Judge,
};

/// Searches for failures on the model, which may have a planted fault.
struct ModelSearch {
    model: Model,
    /// Compares each run with what the program expects.
    judge: Judge,
    /// The timing seed of the latest run.
    seed: u32,
    /// An instruction that is run as `add`, to stand for a broken multiplier.
    broken: Option<Op>,
}

impl ModelSearch {
    /// `flaw` names a fault of the model or the mnemonic of an instruction to break. It is empty
    /// for a correct core.
    fn new(profile: &Profile, flaw: &str) -> Self {
        Self {
            model: Model::new(profile).with_faults(FaultSet::named(&[flaw.to_owned()])),
            judge: Judge::new(profile.memory_model),
            seed: 0,
            broken: Op::from_mnemonic(flaw),
        }
    }

    /// Runs `program` once under a new timing seed, and gives its failure, if any.
    fn run(&mut self, program: &Program, snapshots: Snapshots) -> Option<Finding> {
        let mut image = program.image.clone();
        for block in program.harts.iter().flat_map(|hart| &hart.blocks) {
            let mut address = block.address;
            while address < block.address + u64::from(block.bytes) {
                let bits = program.code_at(address).unwrap();
                let inst = isa::decode(bits, program.xlen);
                if let Some(inst) = inst.filter(|inst| Some(inst.op) == self.broken) {
                    let mut segments = image.segments.iter_mut();
                    let code = segments.find(|s| s.range().contains(&address)).unwrap();
                    let add = isa::encode(isa::Inst {
                        op: Op::Add,
                        ..inst
                    });
                    code.bytes[(address - code.address) as usize..][..4]
                        .copy_from_slice(&add.to_le_bytes());
                }
                address += isa::length(bits) as u64;
            }
        }
        self.seed += 1;
        let observation = self.model.run(&image, self.seed, snapshots);
        let diagnosis = self.judge.judge(program, &observation).unwrap().diagnosis?;
        Some(Finding {
            program: program.clone(),
            timing_seed: self.seed,
            earlier_runs: 0,
            observation,
            diagnosis,
            board_check: None,
            reduction: None,
        })
    }

    /// The failure of the first generated program that fails.
    fn first_finding(&mut self, generator: &Generator) -> Finding {
        let mut programs = (0..2000).map(|index| generator.program(1, index).0);
        programs.find_map(|p| self.run(&p, Snapshots::End)).unwrap()
    }
}

impl FailureSearch for ModelSearch {
    type Error = Infallible;

    async fn search(&mut self, program: &Program, runs: u32) -> Result<SearchResult, Infallible> {
        let found = (1..=runs).find_map(|run| Some((run, self.run(program, Snapshots::End)?)));
        Ok(SearchResult {
            runs: found.as_ref().map_or(runs, |(run, _)| *run),
            finding: found.map(|(_, finding)| finding),
        })
    }
}

/// A generator for the built-in profile `name`.
fn generator(name: &str) -> Generator {
    Generator::new(&Profile::load(name).unwrap()).unwrap()
}

/// Reduces `finding` as far as it goes, and gives the smallest failing program.
async fn reduce(
    generator: &Generator,
    finding: &Finding,
    searcher: &mut ModelSearch,
) -> (Finding, DebugInfo) {
    let deadline = Instant::now() + Duration::from_secs(3600);
    let on_progress = &mut |_: &Program| {};
    let mut reducer = Reducer::new(generator, finding, deadline, on_progress).unwrap();
    reducer.run(searcher).await.unwrap();
    reducer.best().cloned().unwrap()
}

#[test]
fn any_subset_of_fragments_gives_a_sound_program() {
    let cases = std::env::var("HARTFUZZ_CASES").map_or(80, |cases| cases.parse().unwrap());
    for name in [
        "rocket2",
        "rocket4",
        "spike32",
        "vexriscv2",
        "spike-ext",
        "spike32-ext",
    ] {
        let generator = generator(name);
        let mut model = ModelSearch::new(generator.profile(), "");
        for index in 0..cases / 20 {
            let (whole, _) = generator.program_with_rates(5, index, &RateFactors::default());
            let (recorded, DebugInfo { recording, .. }) = generator.record(&whole);
            assert_eq!(recorded, whole);
            for layout_seed in 0..20 {
                let mut rng = Rng::new(&[index, layout_seed]);
                let (mut kept, share) = (recording.keep_all(), rng.pick(&[0.02, 0.2, 0.5, 0.7]));
                for (number, fragment) in recording.fragments().iter().enumerate().skip(1) {
                    kept[number] &= kept[fragment.parent()] && !rng.chance(share);
                }
                if !recording.has_code(&kept) {
                    continue;
                }
                let (cut, _) = generator.reduced(&whole, &recording, &kept, layout_seed);
                cut.validate(generator.profile()).unwrap();
                let snapshots = rng.pick(&[Snapshots::End, Snapshots::Block]);
                let diagnosis = model.run(&cut, snapshots).map(|finding| finding.diagnosis);
                assert_eq!(
                    diagnosis, None,
                    "{name}, program {index}, cut {layout_seed}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_wrong_result_is_cut_to_its_instruction_with_its_operands_given() {
    let generator = generator("rocket2");
    let mut searcher = ModelSearch::new(generator.profile(), "mulhsu");
    let mut isolated = Vec::new();
    for index in 0..12 {
        let program = generator.program(1, index).0;
        let Some(finding) = searcher.run(&program, Snapshots::End) else {
            continue;
        };
        let Ok(cause) = isolate(&generator, &finding, &mut searcher).await;
        // `isolate` may give up, but it must never blame other code.
        assert!(matches!(cause, Cause::MulDiv | Cause::NotIsolated));
        isolated.extend((cause == Cause::MulDiv).then_some(finding));
    }
    assert!(isolated.len() >= 4);
    let mut results = Vec::new();
    for finding in &isolated[..4] {
        results.push(reduce(&generator, finding, &mut searcher).await);
    }
    results.sort_by_key(|(reduced, _)| reduced.program.listed_instructions());
    assert!(results[3].0.program.listed_instructions() <= SMALL_ENOUGH_INSTRUCTIONS);
    let (reduced, debug_info) = results.swap_remove(0);
    let test = reduced_listing(&reduced.program, &debug_info);
    assert!(
        reduced.program.listed_instructions() <= 8 && test.contains("mulhsu"),
        "{test}"
    );
    assert_eq!(test.matches("starts in").count(), 1, "one hart is left");

    let (again, _) = reduce(&generator, &reduced, &mut searcher).await;
    assert!(again.program.listed_instructions() <= 8);
}

#[tokio::test]
async fn a_race_is_cut_to_its_cycle_and_passes_without_the_flaw() {
    // Turn locks off: one may notice the fault first, and a lock cannot be reduced to a cycle.
    let mut profile = Profile::load("rocket2").unwrap();
    profile.weights.switch_off(crate::profile::Feature::Locks);
    let generator = Generator::new(&profile).unwrap();
    for (flaw, kind) in [
        ("rule4", Kind::MemoryOrder),
        ("rule2", Kind::MemoryOrder),
        ("n2", Kind::Trap),
    ] {
        let mut searcher = ModelSearch::new(generator.profile(), flaw);
        // A stream or a device may notice the fault first too, and gives no cycle either.
        let programs = (0..2000).map(|index| generator.program(1, index).0);
        let finding = programs
            .filter_map(|program| searcher.run(&program, Snapshots::End))
            .find(|found| kind == Kind::Trap || found.diagnosis.cycle.is_some())
            .unwrap();
        let (reduced, debug_info) = reduce(&generator, &finding, &mut searcher).await;
        let test = reduced_listing(&reduced.program, &debug_info);
        assert!(
            reduced.program.listed_instructions() <= SMALL_ENOUGH_INSTRUCTIONS,
            "{flaw}: {test}"
        );
        assert_eq!(reduced.diagnosis.kind, kind);
        let mut sound = ModelSearch::new(generator.profile(), "");
        let search = sound.search(&reduced.program, 1000).await.unwrap();
        if let Some(alarm) = search.finding {
            let diagnosis = alarm.diagnosis;
            panic!(
                "{flaw}: {}\n{}\n{test}",
                diagnosis.summary, diagnosis.details
            );
        }
    }
}

#[tokio::test]
async fn a_failure_that_does_not_come_back_is_not_isolated_and_a_foreign_program_is_refused() {
    let generator = generator("rocket2");
    let mut finding = ModelSearch::new(generator.profile(), "mulhsu").first_finding(&generator);
    let mut sound = ModelSearch::new(generator.profile(), "");
    assert_eq!(
        isolate(&generator, &finding, &mut sound).await,
        Ok(Cause::NotIsolated)
    );
    finding.program.seed += 1;
    assert!(Candidates::new(&generator, &finding).is_err());
}
