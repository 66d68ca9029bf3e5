//! Code for the test device and the DMA master raises no false alarm on the weakly ordered model,
//! and its checks fire when it is sabotaged.

use std::collections::BTreeSet;

use crate::{
    finding::{Cause, Diagnosis, Kind},
    generate::{
        Generator,
        workload_tests::{run_on, workloads, workloads_left_by_reductions},
    },
    isa::{self, Class, Inst, Op, Reg, fence},
    profile::Profile,
    program::{Activity, Algorithm, Program, device},
};

/// The profile keys that enable tests of the device and of the DMA master.
const DEVICE_AND_DMA_KEYS: &str = "memory.boot_is_io = true\nmemory.coherent_dma = true";
/// Weights that switch off most code other than the device and DMA tests.
const MINIMAL_WEIGHTS: &str = "races = 0\nloops = 0\nipis = 0\narithmetic = 0\nbranches = 0\ncsrs = 0\n\
    private_memory = 0\nlocks = 0\nfootprint = 0\npage_table_updates = 0\n";

/// The built-in profile `base` with extra TOML lines: top-level `keys`, and `weights`.
fn profile(base: &str, keys: &str, weights: &str) -> Profile {
    let text = format!("version = 1\nbase = '{base}'\n{keys}\n[weights]\n{weights}");
    Profile::parse(&text, "test").unwrap()
}

/// A generator for the profile `base` with the device and DMA tests enabled, plus `keys` and
/// `weights`.
fn generator(base: &str, keys: &str, weights: &str) -> Generator {
    Generator::new(&profile(
        base,
        &format!("{DEVICE_AND_DMA_KEYS}\n{keys}"),
        weights,
    ))
    .unwrap()
}

/// Asserts that `program` gives no finding on a model of `core`.
#[track_caller]
fn assert_passes(core: &Profile, program: &Program) {
    if let Some(Diagnosis {
        summary, details, ..
    }) = run_on(core, program, "")
    {
        panic!("program {}: {summary}\n{details}", program.index);
    }
}

#[test]
fn every_algorithm_is_reached_with_no_false_alarm() {
    let weights =
        format!("{MINIMAL_WEIGHTS}length = 0.15\ndevice_accesses = 10\ndma = 10\nprivilege = 3");
    let mut algorithms = BTreeSet::new();
    for (base, keys) in [
        ("rocket2", ""),
        ("vexriscv2", ""),
        ("spike-ext", "harts = 3"),
        ("spike32", "memory_model = 'tso'\nharts = 2"),
        ("spike32", "isa = 'rv32i_zicsr'\nharts = 1"),
        ("spike", "isa = 'rv64ic_zicsr_zalrsc'\nharts = 8"),
    ] {
        let generator = generator(base, keys, &weights);
        for program in (0..60).map(|index| generator.program(1, index).0) {
            assert_passes(generator.profile(), &program);
            algorithms.extend(workloads(&program).map(|workload| workload.algorithm));
        }
    }
    assert_eq!(algorithms.len(), 7, "{algorithms:?}");
}

#[test]
fn device_and_dma_tests_mix_with_other_code_and_are_skipped_without_the_hardware() {
    let weights = "device_accesses = 8\ndma = 6\nlocks = 1\nfootprint = 2\n\
        interrupts_anywhere = 3\npage_table_updates = 1\nprivilege = 2\npaging = 3\nlength = 0.5";
    let generator = generator("rocket2", "memory.ram_size = '256K'", weights);
    let (mut mapped, mut cores) = (0, [(); 3].map(|()| generator.profile().clone()));
    cores[1].memory.coherent_dma = false;
    cores[2].memory.boot_is_io = false;
    for program in (0..4).map(|index| generator.program(1, index).0) {
        cores.iter().for_each(|core| assert_passes(core, &program));
        let accesses = workloads(&program).filter(|w| w.algorithm == Algorithm::DeviceAccesses);
        let is_virtual = |pc| !cores[0].memory.ram().contains(&pc);
        mapped += accesses
            .filter(|workload| is_virtual(workload.participants[0].code[0].pcs.start))
            .count();
    }
    assert!(mapped > 0);
}

#[test]
fn a_profile_without_io_or_coherent_dma_gets_no_device_code() {
    let weights = format!("{MINIMAL_WEIGHTS}length = 0.1\ndevice_accesses = 10\ndma = 10");
    let generator = Generator::new(&profile("spike", "harts = 2", &weights)).unwrap();
    assert_eq!(workloads(&generator.program(1, 0).0).count(), 0);
}

#[test]
fn whatever_the_reducer_drops_the_rest_is_sound() {
    let weights = "length = 0.1\ndevice_accesses = 10\ndma = 10\nprivilege = 3\npaging = 3";
    let left = workloads_left_by_reductions(&generator("spike", "harts = 3", weights), 10);
    assert!(left > 40, "{left}");
}

#[test]
fn each_fault_of_the_model_is_found_and_explained() {
    let weights = format!("{MINIMAL_WEIGHTS}length = 0.1\ndevice_accesses = 3\ndma = 12");
    let generator = generator("rocket2", "", &weights);
    for (fault, causes, text) in [
        ("device-speculated", &[Cause::Devices][..], "too many"),
        ("doorbell-early", &[Cause::Dma, Cause::Devices], "fence"),
        ("dma-keeps-reservation", &[Cause::Dma], "DMA write"),
    ] {
        let mut programs = (0..500).map(|index| generator.program(3, index).0);
        let found = programs.find_map(|program| run_on(generator.profile(), &program, fault));
        let found = found.expect(fault);
        let report = format!("{}\n{}", found.summary, found.details);
        assert!(
            causes.contains(&found.cause) && report.contains(text),
            "{report}"
        );
    }
}

/// Overwrites the instruction at `pc` in the program's image with `inst`.
fn replace(program: &mut Program, pc: u64, inst: Inst) {
    let mut segments = program.image.segments.iter_mut();
    let segment = segments.find(|s| s.range().contains(&pc)).unwrap();
    segment.bytes[(pc - segment.address) as usize..][..4]
        .copy_from_slice(&isa::encode(inst).to_le_bytes());
}

/// Runs programs in which `sabotage` has replaced some instructions, until for each text in
/// `symptoms` some diagnosis has had a symptom that ends with it. Returns the last such diagnosis.
#[track_caller]
fn diagnose_sabotaged(
    weights: &str,
    symptoms: &[&str],
    sabotage: impl Fn(Algorithm, Activity, Inst) -> Option<Inst>,
) -> Diagnosis {
    let plain = "length = 0\ncompressed = 0\nprivilege = 0\npaging = 0\ninterrupts_anywhere = 0";
    let generator = generator(
        "spike",
        "harts = 2",
        &format!("{MINIMAL_WEIGHTS}{plain}\n{weights}"),
    );
    let mut missing = symptoms.to_vec();
    for index in 0..1500 {
        let (mut program, mut changes) = (generator.program(4, index).0, Vec::new());
        for workload in workloads(&program) {
            for range in workload.participants.iter().flat_map(|p| &p.code) {
                changes.extend(range.pcs.clone().step_by(4).filter_map(|pc| {
                    let inst = isa::decode(program.code_at(pc)?, program.xlen)?;
                    Some((pc, sabotage(workload.algorithm, range.activity, inst)?))
                }));
            }
        }
        for &(pc, inst) in &changes {
            replace(&mut program, pc, inst);
        }
        let found = (!changes.is_empty()).then(|| run_on(generator.profile(), &program, ""));
        if let Some(diagnosis) = found.flatten() {
            missing.retain(|symptom| !diagnosis.symptom.ends_with(symptom));
            if missing.is_empty() {
                return diagnosis;
            }
        }
    }
    panic!("not seen: {missing:?}");
}

#[test]
fn accesses_that_are_dropped_added_or_changed_are_told_apart() {
    let weights = "device_accesses = 10\ndma = 0";
    let in_loop =
        |activity, inst: Inst| activity == Activity::AccessDevice && inst.imm >= device::SUM;
    let is_access = |inst: Inst| inst.op.size() > 0;
    diagnose_sabotaged(
        weights,
        &["missing read", "missing write"],
        |_, activity, inst| (in_loop(activity, inst) && is_access(inst)).then_some(Inst::NOP),
    );
    let extra = diagnose_sabotaged(
        weights,
        &["extra read", "extra write"],
        |algorithm, activity, inst| {
            let is_own =
                algorithm == Algorithm::DeviceAccesses && activity == Activity::AccessDevice;
            (is_own && inst.op == Op::Jal).then_some(Inst::NOP)
        },
    );
    assert_eq!((extra.kind, &extra.cause), (Kind::State, &Cause::Devices));
    assert!(extra.details.contains("memory.boot_is_io"));
    diagnose_sabotaged(weights, &["wrong value read"], |_, activity, inst| {
        let op = Op::Lhu;
        (in_loop(activity, inst) && inst.op == Op::Lh).then_some(Inst { op, ..inst })
    });
}

#[test]
fn a_device_access_past_an_exception_is_found() {
    let weights = format!("{MINIMAL_WEIGHTS}length = 0\ndevice_accesses = 50\ncompressed = 0");
    let weights = format!("{weights}\nprivilege = 0\npaging = 0\ninterrupts_anywhere = 0");
    let generator = generator("spike", "harts = 1", &weights);
    let round_trap = |program: &Program| {
        let mut all = workloads(program).flat_map(|workload| &workload.participants);
        let found = all.find(|p| p.role.contains("must not behind"));
        found.map(|participant| participant.code[0].pcs.clone())
    };
    let mut programs = (0..20).map(|index| generator.program(1, index).0);
    let (pcs, mut program) = programs.find_map(|p| Some((round_trap(&p)?, p))).unwrap();
    // Overwrite the first instruction, a guarding branch, with the last: the access after the
    // exception, which must never run.
    let behind = isa::decode(program.code_at(pcs.end - 4).unwrap(), program.xlen).unwrap();
    replace(&mut program, pcs.start, behind);
    let found = run_on(generator.profile(), &program, "").unwrap();
    assert!(found.summary.ends_with("too many"), "{}", found.summary);
    assert!(found.details.contains("must not behind"));
}

#[test]
fn fences_cover_every_pair_of_single_sets_that_involves_io() {
    use fence::{I, O, R, W};
    let weights =
        format!("{MINIMAL_WEIGHTS}length = 0.3\ndevice_accesses = 20\ndma = 5\ncompressed = 0");
    let (generator, mut pairs) = (generator("spike", "harts = 2", &weights), BTreeSet::new());
    for program in (0..60).map(|index| generator.program(5, index).0) {
        let participants = workloads(&program).flat_map(|workload| &workload.participants);
        let pcs = participants
            .flat_map(|p| &p.code)
            .flat_map(|range| range.pcs.clone().step_by(4));
        let code = pcs.filter_map(|pc| isa::decode(program.code_at(pc)?, program.xlen));
        pairs.extend(
            code.filter(|inst| inst.op == Op::Fence)
                .map(Inst::fence_sets),
        );
    }
    for pair in [I, O, R, W]
        .into_iter()
        .flat_map(|a| [I, O, R, W].map(|b| (a, b)))
    {
        let has_io = (pair.0 | pair.1) & (I | O) != 0;
        assert!(pairs.contains(&pair) || !has_io, "{pair:?}");
    }
}

#[test]
fn missing_fences_break_the_handshakes_and_the_order_of_accesses() {
    let symptoms = ["wrong message", "neither store seen", "wrong order or data"];
    diagnose_sabotaged(
        "device_accesses = 20\ndma = 0",
        &symptoms,
        |_, activity, inst| {
            (inst.op.class() == Class::Fence && activity != Activity::OtherWork)
                .then_some(Inst::NOP)
        },
    );
}

#[test]
fn a_driver_that_does_not_wait_breaks_the_transfers() {
    let symptoms = ["wrong contents", "wrong data read"];
    let weights = "device_accesses = 0\ndma = 100";
    let found = diagnose_sabotaged(weights, &symptoms, |_, activity, inst| {
        let is_poll = activity == Activity::WaitForDma && inst.op == Op::Lw;
        is_poll.then_some(Inst::i(Op::Addi, inst.rd, Reg::ZERO, 0))
    });
    assert_eq!((found.kind, found.cause), (Kind::MemoryOrder, Cause::Dma));
    assert!(found.details.contains("with strobes 0x"));
}

#[test]
fn wrong_commands_of_the_master_are_told_apart() {
    let weights = "device_accesses = 0\ndma = 100";
    let sets = |activity, inst: Inst, register| {
        activity == Activity::StartDma && inst.op == Op::Sw && inst.imm == register
    };
    diagnose_sabotaged(weights, &["transfer refused"], |_, activity, inst| {
        sets(activity, inst, device::DMA_ADDRESS).then_some(Inst::NOP)
    });
    diagnose_sabotaged(
        weights,
        &["register written while busy"],
        |_, activity, inst| {
            let imm = device::DMA_COMMAND;
            (sets(activity, inst, device::DMA_VALUE) && inst.rs2 == Reg::ZERO)
                .then_some(Inst { imm, ..inst })
        },
    );
    diagnose_sabotaged(
        weights,
        &["value went back", "data behind its flag"],
        |algorithm, activity, inst| {
            let is_racing = matches!(
                algorithm,
                Algorithm::RacingDmaWrites | Algorithm::RacingDmaReads
            );
            let is_data = activity == Activity::Write && inst.op == Op::Addi && inst.imm == 1;
            let falls = Inst::i(Op::Xori, inst.rd, inst.rs1, 1);
            (is_racing && is_data).then_some(falls)
        },
    );
    let hang = diagnose_sabotaged(weights, &["transfer never ends"], |_, activity, inst| {
        let is_poll = activity == Activity::WaitForDma && inst.op == Op::Lw;
        is_poll.then_some(Inst::i(Op::Addi, inst.rd, Reg::ZERO, 1))
    });
    assert_eq!(hang.kind, Kind::Hang);
}
