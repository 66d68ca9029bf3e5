//! Locks and memory streams raise no false alarm on the weakly ordered model, and their checks fire
//! when the code is sabotaged.

use std::collections::BTreeSet;

use super::{Generator, timing_seed};
use crate::{
    backend::{
        Snapshots,
        model::{FaultSet, Model},
    },
    finding::{Cause, Diagnosis, Kind},
    isa::{self, Class, Inst, Op, Reg},
    profile::Profile,
    program::{Activity, Algorithm, CodeRange, Program, Workload},
    random::Rng,
    verdict::Judge,
};

/// Weights that switch off nearly everything but locks and memory streams, and keep programs short.
const MINIMAL_WEIGHTS: &str = "races = 0\nloops = 0\nipis = 0\narithmetic = 0\nbranches = 0\ncsrs = 0\n\
    exceptions = 0\nprivate_memory = 0\nlength = 0.1\ndevice_accesses = 0\ndma = 0\n";

/// A generator for the built-in profile `base` with extra TOML lines: top-level `keys`, and
/// `weights`.
fn generator(base: &str, keys: &str, weights: &str) -> Generator {
    let text = format!("version = 1\nbase = '{base}'\n{keys}\n[weights]\n{weights}");
    Generator::new(&Profile::parse(&text, "test").unwrap()).unwrap()
}

/// Runs `program` on a model of the generator's profile, with `fault` planted if that is not empty.
fn run(generator: &Generator, program: &Program, fault: &str) -> Option<Diagnosis> {
    run_on(generator.profile(), program, fault)
}

/// Runs a program on a model of `profile`, with the planted `fault` if that is not empty.
pub(super) fn run_on(profile: &Profile, program: &Program, fault: &str) -> Option<Diagnosis> {
    program.validate(profile).unwrap();
    let mut model = Model::new(profile).with_faults(FaultSet::named(&[fault.to_owned()]));
    let seed = timing_seed(program.seed, program.index, 0);
    let observation = model.run(&program.image, seed, Snapshots::End);
    let verdict = Judge::new(profile.memory_model).judge(program, &observation);
    verdict.unwrap().diagnosis
}

/// The locks, queues, streams and device tests of all the program's sections.
pub(super) fn workloads(program: &Program) -> impl Iterator<Item = &Workload> {
    program.sections.iter().flat_map(|s| &s.workloads)
}

/// Checks that the first `programs` programs give no finding, and returns the algorithms in them.
fn passing_algorithms(generator: &Generator, programs: u64) -> BTreeSet<Algorithm> {
    let mut algorithms = BTreeSet::new();
    for index in 0..programs {
        let program = generator.program(1, index).0;
        if let Some(diagnosis) = run(generator, &program, "") {
            panic!(
                "program {index}: {}\n{}",
                diagnosis.summary, diagnosis.details
            );
        }
        algorithms.extend(workloads(&program).map(|workload| workload.algorithm));
    }
    algorithms
}

#[test]
fn every_algorithm_is_reached_with_no_false_alarm() {
    let weights = format!("{MINIMAL_WEIGHTS}locks = 4\nfootprint = 10");
    let mut algorithms = BTreeSet::new();
    for (base, keys) in [
        ("rocket2", ""),
        ("spike", ""),
        ("spike32", "memory_model = 'tso'"),
        ("spike", "isa = 'rv64i_zicsr_zalrsc'\nharts = 3"),
        ("spike32", "isa = 'rv32ic_zicsr_zaamo'\nharts = 8"),
    ] {
        algorithms.extend(passing_algorithms(&generator(base, keys, &weights), 60));
    }
    assert_eq!(algorithms.len(), 14, "{algorithms:?}");
}

#[test]
fn locks_and_streams_mix_with_races_traps_paging_and_interrupts() {
    let weights = "locks = 4\nfootprint = 8\ninterrupts_anywhere = 3";
    let generator = generator("rocket2", "memory.ram_size = '256K'", weights);
    let algorithms = passing_algorithms(&generator, 6);
    assert!(algorithms.len() > 3 && algorithms.contains(&Algorithm::Stream));
}

#[test]
fn a_core_without_atomics_or_coherence_gets_plain_locks_and_private_streams() {
    use Algorithm::*;
    let weights = format!("{MINIMAL_WEIGHTS}locks = 4\nfootprint = 10");
    let generator = generator("vexriscv2", "memory.ram_size = '128K'", &weights);
    let plain = [
        PetersonLock,
        OneBitLock,
        TokenRing,
        SequenceLock,
        RingBuffer,
        Relay,
        Stream,
    ];
    assert_eq!(passing_algorithms(&generator, 30), plain.into());

    // No cache line is used by two harts' memory streams, or by a stream and a lock.
    let mut users = std::collections::BTreeMap::new();
    for program in (0..30).map(|index| generator.program(1, index).0) {
        for workload in workloads(&program) {
            let user = (workload.algorithm == Stream).then(|| workload.participants[0].hart);
            for variable in &workload.variables {
                assert_eq!(*users.entry(variable.address / 1024).or_insert(user), user);
            }
        }
    }
}

#[test]
fn streams_overflow_a_large_last_level_cache_without_a_larger_image() {
    let keys = "memory.ram_size = '4M'\ncache.last_level_bytes = '1M'\nharts = 2";
    let generator = generator(
        "spike",
        keys,
        &format!("{MINIMAL_WEIGHTS}footprint = 100\nlocks = 0"),
    );
    let supported = crate::emit::supported::Supported::new(generator.profile()).unwrap();
    let footprint = supported.map.arena.footprint(0);
    assert_eq!(footprint.end - footprint.start, 2 << 20);
    let programs = (0..20).map(|index| generator.program(1, index).0);
    let mut run_count = 0;
    for program in programs {
        let loaded = program.image.segments.iter().map(|segment| segment.range());
        let mut ranges = loaded.chain(program.written.iter().cloned());
        assert!(ranges.all(|range| range.end <= footprint.start));
        if program.image.length < 20_000 && workloads(&program).count() > 0 {
            assert_eq!(run(&generator, &program, ""), None);
            run_count += 1;
        }
    }
    assert!(run_count > 0);

    let text =
        "version = 1\nbase = 'rocket2'\ncache.last_level_bytes = '1M'\nweights.footprint = 1";
    let refused = Generator::new(&Profile::parse(text, "test").unwrap()).err();
    assert!(refused.unwrap().to_string().ends_with("try 4194304"));
}

#[test]
fn whatever_the_reducer_drops_the_rest_is_sound() {
    let generator = generator(
        "spike",
        "harts = 3",
        "length = 0.1\nlocks = 5\nfootprint = 16",
    );
    assert!(workloads_left_by_reductions(&generator, 12) > 20);
}

/// Drops random parts of each program, checks that the rest gives no finding, and counts the
/// workloads (locks, queues, streams) that are left.
pub(super) fn workloads_left_by_reductions(generator: &Generator, programs: u64) -> usize {
    let mut left = 0;
    for index in 0..programs {
        let program = generator.program(2, index).0;
        let (recorded, info) = generator.record(&program);
        assert_eq!(recorded, program);
        let (fragments, mut rng) = (info.recording.fragments(), Rng::new(&[index]));
        for rate in [0.1, 0.3] {
            let mut kept = info.recording.keep_all();
            for (number, fragment) in fragments.iter().enumerate().skip(1) {
                let is_dropped = fragment.kind().feature().is_some() && rng.chance(rate);
                kept[number] &= kept[fragment.parent()] && !is_dropped;
            }
            let reduced = generator.reduced(&program, &info.recording, &kept, 1).0;
            assert_eq!(run(generator, &reduced, ""), None, "program {index}");
            left += workloads(&reduced).count();
        }
    }
    left
}

#[test]
fn locks_alone_notice_a_fence_or_an_annotation_that_orders_nothing() {
    let generator = generator(
        "spike",
        "harts = 2",
        &format!("{MINIMAL_WEIGHTS}locks = 100"),
    );
    for fault in ["rule4", "rule5", "rule6", "rule9"] {
        let mut programs = (0..200).map(|index| generator.program(3, index).0);
        let diagnosis = programs.find_map(|program| run(&generator, &program, fault));
        let diagnosis = diagnosis.expect(fault);
        assert!(diagnosis.details.contains("variable"), "{diagnosis:?}");
    }
}

/// The diagnoses of programs in whose workloads `sabotage` has replaced some instructions.
fn sabotaged(
    weights: &str,
    sabotage: impl Fn(&CodeRange, Inst) -> Option<Inst>,
) -> impl Iterator<Item = Diagnosis> {
    let weights = format!(
        "{}compressed = 0\nprivilege = 0\npaging = 0\n{weights}",
        MINIMAL_WEIGHTS.replace("0.1", "0")
    );
    let generator = generator("spike", "harts = 2", &weights);
    (0..300).filter_map(move |index| {
        let mut program = generator.program(4, index).0;
        let participants = workloads(&program).flat_map(|workload| &workload.participants);
        let code: Vec<_> = participants.flat_map(|p| p.code.clone()).collect();
        let mut is_changed = false;
        for (range, pc) in code
            .iter()
            .flat_map(|r| r.pcs.clone().step_by(4).map(move |pc| (r, pc)))
        {
            let inst = isa::decode(program.code_at(pc)?, program.xlen)?;
            let Some(new) = sabotage(range, inst) else {
                continue;
            };
            let mut segments = program.image.segments.iter_mut();
            let segment = segments.find(|segment| segment.range().contains(&pc))?;
            segment.bytes[(pc - segment.address) as usize..][..4]
                .copy_from_slice(&isa::encode(new).to_le_bytes());
            is_changed = true;
        }
        is_changed.then(|| run(&generator, &program, ""))?
    })
}

/// Asserts that, for each of `symptoms`, some diagnosis has a symptom that ends with that text.
#[track_caller]
fn assert_symptoms(mut diagnoses: impl Iterator<Item = Diagnosis>, symptoms: &[&str]) {
    let mut missing = symptoms.to_vec();
    diagnoses.any(|diagnosis| {
        missing.retain(|symptom| !diagnosis.symptom.ends_with(symptom));
        missing.is_empty()
    });
    assert_eq!(missing, [""; 0]);
}

#[test]
fn harts_that_do_not_wait_break_the_invariants_of_locks_and_queues() {
    let never_wait = |range: &CodeRange, inst: Inst| {
        let retries = inst.op.class() == Class::Branch && inst.imm < 0;
        (retries && matches!(range.activity, Activity::Wait | Activity::Read)).then_some(Inst::NOP)
    };
    let symptoms = [
        "no exclusion",
        "guarded words differ",
        "wrong final value",
        "torn snapshot",
        "wrong message",
    ];
    assert_symptoms(sabotaged("locks = 100", never_wait), &symptoms);
}

#[test]
fn an_sc_that_stores_nothing_breaks_the_invariants_of_counters() {
    let pretend = |range: &CodeRange, inst: Inst| {
        let succeed = Inst::i(Op::Addi, inst.rd, Reg::ZERO, 0);
        let is_counter = range.activity == Activity::Update && inst.op.class() == Class::Sc;
        is_counter.then_some(succeed)
    };
    let symptoms = ["counter went back", "own bits changed"];
    assert_symptoms(sabotaged("locks = 100", pretend), &symptoms);
}

#[test]
fn an_sc_that_always_fails_is_starvation() {
    let fail = |range: &CodeRange, inst: Inst| {
        let is_counter = range.activity == Activity::Update && inst.op.class() == Class::Sc;
        is_counter.then_some(Inst::i(Op::Addi, inst.rd, Reg::ZERO, 1))
    };
    let diagnosis = sabotaged("locks = 100", fail).next().unwrap();
    assert_eq!(
        (diagnosis.kind, diagnosis.cause),
        (Kind::Hang, Cause::Reservations)
    );
    assert!(
        diagnosis
            .summary
            .contains("starves in the constrained LR/SC loop")
    );
    assert!(diagnosis.details.contains("rounds left"));
}

#[test]
fn a_lock_that_is_never_released_is_named() {
    let keep = |range: &CodeRange, inst: Inst| {
        let releases = range.activity == Activity::Release && inst.op.class() == Class::Store;
        releases.then_some(Inst::NOP)
    };
    let diagnosis = sabotaged("locks = 100", keep).next().unwrap();
    assert_eq!((diagnosis.kind, diagnosis.cause), (Kind::Hang, Cause::Hang));
    assert!(
        diagnosis.summary.contains("waits for ever"),
        "{}",
        diagnosis.summary
    );
}

#[test]
fn a_lost_store_of_a_stream_is_found_with_its_address() {
    let lose = |_: &CodeRange, inst: Inst| (inst.op.class() == Class::Store).then_some(Inst::NOP);
    let diagnosis = sabotaged("footprint = 100", lose).next().unwrap();
    assert_eq!(
        (diagnosis.kind, diagnosis.cause),
        (Kind::State, Cause::Memory)
    );
    assert!(
        diagnosis.summary.contains("the element at 0x800"),
        "{}",
        diagnosis.summary
    );
    assert!(diagnosis.details.contains("wrote last"));
}
