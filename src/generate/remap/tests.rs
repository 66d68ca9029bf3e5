//! Programs with changing page tables pass on the model, whose TLB keeps every entry as long as the
//! ISA allows. With their fences weakened, they fail on it.

use std::collections::BTreeSet;

use crate::{
    backend::{
        Snapshots,
        model::{FaultSet, Model},
    },
    finding::{Cause, Diagnosis},
    generate::{Generator, timing_seed},
    isa::{self, Inst, Op, Reg, pte},
    profile::Profile,
    program::{Program, Translation},
    random::Rng,
    verdict::Judge,
};

/// The profile keys of each core that the tests cover: Sv32, Sv39 and Sv48, and one with Svinval.
const CORES: [&str; 6] = [
    "base = \"rocket2\"",
    "base = \"spike\"\nisa = \"rv64gc_svinval\"",
    "base = \"spike\"\npaging = \"sv48\"",
    "base = \"spike32\"",
    "base = \"qemu\"\npaging = \"sv48\"",
    "base = \"qemu32\"",
];

/// A profile with the TOML keys `core`, and weights that favour page-table changes.
fn profile(core: &str) -> Profile {
    profile_with(core, "")
}

/// A profile with the TOML keys `core`, weights that favour page-table changes, and
/// `other_weights`.
fn profile_with(core: &str, other_weights: &str) -> Profile {
    let weights = format!("[weights]\npage_table_updates = 10\nlength = 0.3\n{other_weights}");
    Profile::parse(
        &format!("version = 1\nname = \"test\"\n{core}\n{weights}"),
        "test",
    )
    .unwrap()
}

/// Runs `program` once on the model, and gives its finding, if any.
fn diagnosis(profile: &Profile, program: &Program) -> Option<Diagnosis> {
    let seed = timing_seed(program.seed, program.index, 0);
    let observation = Model::new(profile).run(&program.image, seed, Snapshots::End);
    let verdict = Judge::new(profile.memory_model).judge(program, &observation);
    verdict.unwrap().diagnosis
}

/// The recorded page-table walks of all harts' accesses.
fn translations(program: &Program) -> impl Iterator<Item = &Translation> {
    program.harts.iter().flat_map(|hart| &hart.translations)
}

#[test]
fn entries_change_at_every_page_table_level_with_no_false_alarm() {
    for core in CORES {
        let profile = profile(core);
        let generator = Generator::new(&profile).unwrap();
        let (mut leaves, mut pointers) = (BTreeSet::new(), BTreeSet::new());
        let (mut has_remote, mut has_global) = (false, false);
        for index in 0..6 {
            let (program, _) = generator.program(5, index);
            program.validate(&profile).unwrap();
            assert_eq!(diagnosis(&profile, &program), None, "{core}: {index}");
            for (hart, plan) in program.harts.iter().enumerate() {
                for change in plan.translations.iter().flat_map(|t| &t.change) {
                    leaves.extend(change.old.is_leaf().then_some(change.old.level));
                    pointers.extend(change.old.is_pointer().then_some(change.old.level));
                    has_remote |= change.hart != hart;
                    has_global |= change.new & pte::G != 0;
                }
            }
        }
        let levels = profile.paging.levels();
        assert_eq!(leaves, (0..levels).collect(), "{core}");
        assert_eq!(pointers, (1..levels).collect(), "{core}");
        assert!(has_remote && has_global, "{core}");
    }
}

/// A copy of `program` in which each fence after a page-table change is replaced by the weaker
/// instruction that `narrow` returns for it.
fn with_fences(program: &Program, narrow: fn(Inst) -> Inst) -> Program {
    let mut narrowed = program.clone();
    for (hart, plan) in program.harts.iter().enumerate() {
        let changes = plan.translations.iter().flat_map(|t| &t.change);
        for &pc in changes.flat_map(|change| &change.fences) {
            let block = &plan.blocks[program.block_at(hart, pc).unwrap()];
            let address = block.address + (pc - block.pc);
            let fence = isa::decode(program.code_at(pc).unwrap(), program.xlen).unwrap();
            let mut segments = narrowed.image.segments.iter_mut();
            let segment = segments.find(|s| s.range().contains(&address)).unwrap();
            segment.bytes[(address - segment.address) as usize..][..4]
                .copy_from_slice(&isa::encode(narrow(fence)).to_le_bytes());
        }
    }
    narrowed
}

#[test]
fn each_form_of_fence_is_needed_and_its_loss_is_explained() {
    /// A NOP if `is_lost`, and otherwise `fence`.
    fn lose_if(is_lost: bool, fence: Inst) -> Inst {
        if is_lost { Inst::NOP } else { fence }
    }
    /// A fence's operation, whether it names an address, and whether it names an ASID.
    fn form(fence: Inst) -> (Op, bool, bool) {
        (fence.op, fence.rs1 != Reg::ZERO, fence.rs2 != Reg::ZERO)
    }
    let losses: [fn(Inst) -> Inst; 5] = [
        |fence| lose_if(form(fence) == (Op::SfenceVma, false, false), fence),
        |fence| lose_if(form(fence) == (Op::SfenceVma, false, true), fence),
        |fence| lose_if(form(fence) == (Op::SfenceVma, true, false), fence),
        |fence| lose_if(form(fence) == (Op::SfenceVma, true, true), fence),
        |fence| lose_if(fence.op == Op::SinvalVma, fence),
    ];
    let profile = profile(CORES[1]);
    let generator = Generator::new(&profile).unwrap();
    let programs: Vec<_> = (0..4).map(|index| generator.program(5, index).0).collect();
    for (number, lose) in losses.into_iter().enumerate() {
        let found = programs.iter().map(|program| with_fences(program, lose));
        let mut found = found.filter_map(|program| diagnosis(&profile, &program));
        let is_explained = |found: Diagnosis| {
            found.cause == Cause::Translation && found.details.contains("changed the entry at")
        };
        assert!(found.any(is_explained), "loss {number}");
    }
}

#[test]
fn any_part_of_a_program_is_as_sound_as_the_whole() {
    for (seed, core) in (0..).zip(CORES) {
        let profile = profile(core);
        let generator = Generator::new(&profile).unwrap();
        let (whole, info) = generator.record(&generator.program(seed, 0).0);
        let (recording, mut rng, mut checked) = (info.recording, Rng::new(&[seed]), 0);
        for layout_seed in 0..6 {
            let mut kept = recording.keep_all();
            for (number, fragment) in recording.fragments().iter().enumerate().skip(1) {
                kept[number] &= kept[fragment.parent()] && rng.chance(0.8);
            }
            if recording.has_code(&kept) {
                let (part, _) = generator.reduced(&whole, &recording, &kept, layout_seed);
                assert_eq!(diagnosis(&profile, &part), None, "{core}: {layout_seed}");
                checked += translations(&part).count();
            }
        }
        assert!(checked > 0, "{core}");
    }
}

#[test]
fn an_update_of_a_and_d_that_is_not_atomic_is_found() {
    let profile = profile("base = \"qemu\"");
    let generator = Generator::new(&profile).unwrap();
    let mut model =
        Model::new(&profile).with_faults(FaultSet::named(&["stale-pte-written".into()]));
    let found = (0..20).find_map(|index| {
        let (program, _) = generator.program(5, index);
        let observation = model.run(&program.image, 1, Snapshots::End);
        let verdict = Judge::new(profile.memory_model).judge(&program, &observation);
        verdict.unwrap().diagnosis
    });
    assert_eq!(found.unwrap().symptom, "page-table entry");
}

#[test]
fn remaps_mix_with_interrupts_locks_and_misaligned_races() {
    let others = "interrupts_anywhere = 3\nlocks = 0.3\nmisaligned_races = 1";
    for core in [CORES[0], CORES[4]] {
        let profile = profile_with(core, others);
        let generator = Generator::new(&profile).unwrap();
        for index in 0..4 {
            let (program, _) = generator.program(6, index);
            assert!(translations(&program).count() > 0);
            assert_eq!(diagnosis(&profile, &program), None, "{core}: {index}");
        }
    }
}
