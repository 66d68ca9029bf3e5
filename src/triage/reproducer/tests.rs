//! Tests that reproducers of every kind of code work on the fault-free model.

use super::{
    harness::WRONG_RESULT,
    search::FORMS,
    slice::ReducedProgram,
    source::{MAX_LINES, Source},
    trace::trace,
};
use crate::{
    backend::model::Model,
    finding::{Criterion, MemoryCondition},
    generate::Generator,
    profile::{Feature, Profile},
    program::{
        Expectation, Image, Program,
        elf::{self, Executable, PASSED},
    },
    recording::{DebugInfo, FragmentKind},
    runner::suite::SuiteOptions,
};

/// A program that has only code of `feature`, from one section.
fn program_with_only(generator: &Generator, feature: Feature, seed: u64) -> (Program, DebugInfo) {
    let cut = |index| {
        let (whole, DebugInfo { recording, .. }) =
            generator.record(&generator.program(seed, index).0);
        let (fragments, mut kept) = (recording.fragments(), recording.keep_all());
        let first = (0..kept.len())
            .find(|&n| kept[n] && fragments[n].kind() == FragmentKind::Code(feature))?;
        for (number, fragment) in fragments.iter().enumerate().skip(1) {
            kept[number] &= kept[fragment.parent()]
                && match fragment.kind() {
                    FragmentKind::Section => fragment.subtree().contains(&first),
                    FragmentKind::Code(own) => own == feature && number < first + 40,
                    _ => true,
                };
        }
        Some(generator.reduced(&whole, &recording, &kept, seed))
    };
    (0..40).find_map(cut).expect("some program has the feature")
}

/// A criterion that requires the last few log entries of the first tested hart to be right. `error`
/// is XORed into the last expected value.
fn criterion(program: &Program, error: u64) -> Criterion {
    let hart = program
        .harts
        .iter()
        .position(|plan| !plan.checks.is_empty())
        .unwrap();
    let checks = program.harts[hart].checks.iter().rev().take(6).rev();
    let mut readings = Vec::from_iter(checks.filter_map(|check| match check.expectation {
        Expectation::Value { value, mask, .. } => Some(MemoryCondition {
            mask,
            ..MemoryCondition::equals(check.slot, value, "it")
        }),
        _ => None,
    }));
    readings.last_mut().unwrap().value ^= error;
    Criterion::Required {
        hart,
        alternatives: vec![readings],
    }
}

/// The built-in profile `base`, changed to give short programs with more of the rare kinds of code.
fn short_profile(base: &str) -> Profile {
    let text = format!(
        "version = 1\nbase = '{base}'\n[weights]\nlength = 0.1\nlocks = 2\nfootprint = 2\npage_table_updates = 2\ninterrupts_anywhere = 2"
    );
    Profile::parse(&text, "test").unwrap()
}

/// Calls `check` for each kind of code, with a subject whose criterion holds and a second criterion
/// that does not.
fn for_each_kind(check: impl for<'a> Fn(Feature, ReducedProgram<'a>, &'a Criterion)) {
    use Feature::*;
    let seeds = std::env::var("HARTFUZZ_CASES").map_or(1, |cases| cases.parse().unwrap());
    let kinds: [(&str, &[Feature]); 3] = [
        (
            "rocket2",
            &[
                Races,
                Ipis,
                Pmp,
                CodePatching,
                InterruptsAnywhere,
                Locks,
                Footprint,
                PageTableUpdates,
                DeviceAccesses,
                Dma,
            ],
        ),
        ("spike32-ext", &[Float, Exceptions, Races]),
        ("vexriscv2", &[Races, Timers]),
    ];
    for (base, features) in kinds {
        let profile = short_profile(base);
        let generator = Generator::new(&profile).unwrap();
        for (&feature, seed) in features
            .iter()
            .flat_map(|feature| (1..=seeds).map(move |seed| (feature, seed)))
        {
            let (program, info) = &program_with_only(&generator, feature, seed);
            let criteria = [0, 1].map(|error| criterion(program, error));
            let traces = trace(program, info, &profile);
            check(
                feature,
                ReducedProgram {
                    program,
                    profile: &profile,
                    info,
                    criterion: &criteria[0],
                    traces,
                },
                &criteria[1],
            );
        }
    }
}

/// The reproducer in `FORMS[form]`. Falls back on form 2, which keeps the program's own set-up,
/// where the short set-up does not suit the core.
fn source(subject: &ReducedProgram, form: usize) -> String {
    let source = |form| Source::new(subject, "a test", FORMS[form]);
    source(form).or_else(|| source(2)).unwrap().text(2)
}

/// Loads a built ELF file. Panics, showing `source`, if the build failed.
fn parse(file: Result<Vec<u8>, elf::BuildError>, profile: &Profile, source: &str) -> Executable {
    Executable::parse(
        file.unwrap_or_else(|error| panic!("{error}\n{source}")),
        profile,
    )
    .unwrap()
}

#[test]
fn every_kind_of_code_passes_in_every_form_and_a_wrong_value_fails() {
    for_each_kind(|feature, mut subject, wrong| {
        let (profile, mut model) = (subject.profile, Model::new(subject.profile));
        for (form, tohost) in [(0, PASSED), (2, PASSED), (4, PASSED), (1, WRONG_RESULT)] {
            if tohost != PASSED {
                subject.criterion = wrong;
            }
            let source = source(&subject, form);
            assert!(source.lines().count() <= MAX_LINES, "{source}");
            let executable = parse(elf::with_own_assembler(&source, profile), profile, &source);
            let run = model.run_to_tohost(&SuiteOptions::DEFAULT.job(&executable, form as u32));
            assert_eq!(
                run.tohost,
                Some(tohost),
                "{}, {feature:?}, form {form}:\n{source}",
                profile.name
            );
        }
    });
}

#[test]
fn racing_words_get_their_image_values_back_after_each_round() {
    let profile = &short_profile("rocket2");
    let (program, info) = &program_with_only(&Generator::new(profile).unwrap(), Feature::Races, 1);
    let subject = ReducedProgram {
        program,
        profile,
        info,
        criterion: &criterion(program, 0),
        traces: trace(program, info, profile),
    };
    let (source, word) = (source(&subject, 0), program.sections[0].words[0].address);
    assert!(source.contains(&format!("put {word:#x}, 0x0")), "{source}");
}

#[test]
#[ignore = "needs riscv64-unknown-elf binutils"]
fn binutils_give_each_test_instruction_its_own_bits_at_its_own_address() {
    for_each_kind(|feature, subject, _| {
        let ReducedProgram {
            profile, program, ..
        } = subject;
        let short = source(&subject, 0);
        parse(elf::build(&short, None, profile), profile, &short);
        let source = source(&subject, 4);
        let executable = parse(elf::build(&source, None, profile), profile, &source);
        let built = Image {
            segments: executable.segments,
            ..program.image.clone()
        };
        let blocks = program
            .harts
            .iter()
            .filter(|plan| !plan.checks.is_empty())
            .flat_map(|plan| &plan.blocks);
        let mut same = 0;
        // Leave out the last instruction of each block: it may be a jump whose target has changed.
        for range in blocks
            .map(|block| block.address..block.address + u64::from(block.bytes).saturating_sub(4))
        {
            let (ours, theirs) = (program.image.at_start(range.clone()), built.at_start(range));
            assert!(
                ours == theirs,
                "{}, {feature:?}: {ours:x?}\n{theirs:x?}\n{source}",
                profile.name
            );
            same += ours.bytes.len();
        }
        assert!(same > 200);
    });
}
