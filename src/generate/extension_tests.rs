//! Programs for cores with the extensions beyond G and C, on the model.

use super::{
    Generator,
    tests::{profile, run_on_model},
};
use crate::{
    backend::{
        Snapshots,
        model::{FAULTS, FaultSet, Model},
    },
    finding::{Diagnosis, Kind},
    isa::{Compressed, Interrupt, Mode},
    litmus,
    profile::{MemoryModel, Profile},
    program::{Action, Half},
    rvwmo::{AccessKind, Checker},
    verdict::{self, Judge},
};

/// The first diagnosis of `profile`'s programs on a model of `model_profile` with `fault` planted.
fn first_diagnosis(profile: &Profile, model_profile: &Profile, fault: &str) -> Diagnosis {
    let generator = Generator::new(profile).unwrap();
    let mut model = Model::new(model_profile).with_faults(FaultSet::named(&[fault.into()]));
    let mut judge = Judge::new(profile.memory_model);
    let found = (0..300).find_map(|index| {
        let (program, _) = generator.program(1, index);
        let observation = model.run(&program.image, index as u32, Snapshots::End);
        judge.judge(&program, &observation).unwrap().diagnosis
    });
    found.unwrap_or_else(|| panic!("{} does not find {fault}", profile.name))
}

#[test]
fn every_extension_instruction_is_reached_with_no_false_alarm() {
    for name in ["spike-ext", "spike32-ext"] {
        let profile = Profile::load(name).unwrap();
        run_on_model(&profile, 2, Snapshots::Block);
        let (reach, _) = run_on_model(&profile, 30, Snapshots::End);
        let missed: Vec<_> = profile.isa.ops().filter(|&op| reach.of(op) == 0).collect();
        assert_eq!(missed, [], "{name}");
        let missed = Compressed::of(profile.isa).find(|form| !reach.compressed.contains_key(form));
        assert_eq!(missed.map(Compressed::name), None, "{name}");
        for mode in [Mode::Machine, Mode::Supervisor] {
            assert!(reach.interrupts[&(Interrupt::SupervisorTimer, mode)] > 10);
        }
    }
}

#[test]
fn extensions_mix_with_locks_and_with_interrupts_anywhere() {
    for base in ["spike-ext", "spike32-ext"] {
        let weights = "weights = { locks = 1, footprint = 1, interrupts_anywhere = 2 }";
        let keys = format!("base = '{base}'\nharts = 2\n{weights}");
        run_on_model(&profile(&keys), 5, Snapshots::End);
    }
}

#[test]
fn a_racing_amocas_both_succeeds_and_fails_in_every_size() {
    let profile = Profile::load("spike-ext").unwrap();
    let (generator, mut model) = (Generator::new(&profile).unwrap(), Model::new(&profile));
    let mut outcomes = std::collections::BTreeSet::new();
    for index in 0..3 {
        let (program, _) = generator.program(2, index);
        let observation = model.run(&program.image, 1, Snapshots::End);
        for section in &program.sections {
            let observed = verdict::execution(section, program.xlen, &observation).unwrap();
            for (id, access) in observed.execution.accesses() {
                if let Action::CompareSwap { half, .. } = observed.origins[id.hart][id.index].action
                {
                    let size = access.size << u8::from(half == Some(Half::High));
                    outcomes.insert((size, access.kind == AccessKind::Amo));
                }
            }
        }
    }
    assert_eq!(outcomes.len(), 2 * [1, 2, 4, 8, 16].len(), "{outcomes:?}");
}

#[test]
fn programs_find_each_fault_in_an_extension() {
    for base in ["spike-ext", "spike32-ext"] {
        // No locks: a lock that such a fault breaks may hang, and the test expects a more exact
        // finding.
        let profile = profile(&format!("base = '{base}'\nharts = 2\nweights.locks = 0"));
        for (_, name, _) in FAULTS
            .iter()
            .filter(|(fault, ..)| fault.extension().is_some())
        {
            let expected: &[_] = match *name {
                "wrs-misses-store" => &[Kind::Hang],
                "amocas-low-half" | "flush-drops-store" | "zero-not-forwarded" => {
                    &[Kind::State, Kind::MemoryOrder]
                }
                _ => &[Kind::MemoryOrder],
            };
            let found = first_diagnosis(&profile, &profile, name);
            assert!(expected.contains(&found.kind), "{name}: {found:?}");
        }
    }
}

#[test]
fn a_torn_read_by_a_register_pair_amocas_is_a_finding() {
    let profile = profile("base = 'spike-ext'\nharts = 2");
    let (program, _) = Generator::new(&profile).unwrap().program(3, 0);
    let mut observation = Model::new(&profile).run(&program.image, 1, Snapshots::End);
    let mut steps = program
        .sections
        .iter()
        .flat_map(|section| section.steps.iter().flatten());
    let high = steps
        .find(|step| step.action.half() == Some(Half::High))
        .unwrap();
    let address = high.action.read_log().unwrap().address;
    let log = observation
        .memory
        .iter_mut()
        .find(|log| log.range().contains(&address))
        .unwrap();
    log.bytes[(address - log.address) as usize] ^= 1;
    let verdict = Judge::new(profile.memory_model).judge(&program, &observation);
    assert!(
        verdict
            .unwrap()
            .diagnosis
            .unwrap()
            .summary
            .contains("never stored together")
    );
}

#[test]
fn a_finding_that_needs_zalasr_exports_as_a_forbidden_test() {
    let profile = profile("base = 'spike-ext'\nharts = 2");
    let found = first_diagnosis(&profile, &profile, "zalasr-rcpc");
    let text = found.cycle.unwrap().litmus.unwrap();
    let is_allowed = |text: &str| {
        let test = litmus::parse(text).unwrap();
        let allowed = litmus::explore(&test, &litmus::Options::DEFAULT, &mut Checker::default());
        allowed
            .unwrap()
            .states
            .iter()
            .any(|state| test.satisfies_condition(state))
    };
    assert!(!is_allowed(&text), "{text}");
    assert!(is_allowed(&text.replace("Extension=Zalasr", "")), "{text}");
}

#[test]
fn ztso_holds_a_core_to_tso() {
    let weak = profile("base = 'spike-ext'\nharts = 2");
    let strong = profile(&format!(
        "base = 'spike-ext'\nharts = 2\nisa = '{}_ztso'",
        weak.isa
    ));
    assert_eq!(strong.memory_model, MemoryModel::Tso);
    run_on_model(&strong, 3, Snapshots::End);
    assert_eq!(first_diagnosis(&strong, &weak, "").kind, Kind::MemoryOrder);
}

#[test]
fn the_first_generator_ignores_the_extensions() {
    let with = |isa| profile(&format!("base = 'spike'\ngenerator = 1\nisa = '{isa}'"));
    assert_eq!(with("rv64gb_zca_zacas_zicboz_sstc_ztso"), with("rv64g"));
}
