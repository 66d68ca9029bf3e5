use std::collections::BTreeSet;

use super::{
    race::{
        burst::Burst,
        cycle::{self, CycleSegment, Edge},
        shared_words::RaceWord,
    },
    *,
};
use crate::{
    anchor::sync,
    backend::{Snapshots, model::Model},
    isa::{Cause, Class, Compressed, Interrupt, Mode, Op},
    profile::{MemoryModel, Profile},
    program::{Action, Ending, Observation, Program, ProgramStats, RateFactors, Segment, Slot},
    random::Rng,
    recording::Pass,
    rvwmo::{self, Checker, Rule},
    verdict::{self, Judge, Tally},
};

/// Parses a profile from the TOML `text`, which needs no `version` or `name`.
pub(super) fn profile(text: &str) -> Profile {
    Profile::parse(&format!("version = 1\nname = \"test\"\n{text}"), "test").unwrap()
}

/// Runs programs on the model, which shows every behaviour that the ISA allows, and expects no
/// finding.
pub(super) fn run_on_model(
    profile: &Profile,
    programs: u64,
    snapshots: Snapshots,
) -> (ProgramStats, Tally) {
    let generator = Generator::new(profile).unwrap();
    let (mut model, mut judge) = (Model::new(profile), Judge::new(profile.memory_model));
    let (mut reach, mut tally) = (ProgramStats::default(), Tally::default());
    for index in 0..programs {
        let (program, reached) = generator.program(7, index);
        program.validate(profile).unwrap();
        let observation = model.run(&program.image, timing_seed(7, index, 0), snapshots);
        let verdict = judge.judge(&program, &observation).unwrap();
        assert_eq!(verdict.diagnosis, None, "program {index} of {profile:?}");
        assert_eq!(verdict.tally.undecided, 0);
        assert_eq!(verdict.tally.sections, program.sections.len() as u64);
        if snapshots == Snapshots::Block {
            let taken: Vec<_> = observation.blocks.iter().map(Vec::len).collect();
            assert_eq!(
                taken,
                program
                    .image
                    .checkpoints
                    .iter()
                    .map(Vec::len)
                    .collect::<Vec<_>>()
            );
        }
        reach.add(&reached);
        tally.add(&verdict.tally);
    }
    (reach, tally)
}

#[test]
fn a_seed_and_an_index_decide_a_program() {
    let profile = Profile::load("rocket2").unwrap();
    let program = |seed, index| {
        Generator::new(&profile)
            .unwrap()
            .program(seed, index)
            .0
            .image
    };
    assert_eq!(program(1, 2), program(1, 2));
    assert_ne!(program(1, 2), program(2, 1));
    assert_ne!(program(1, 2), program(1, 3));
}

#[test]
fn programs_are_long_and_mix_races_with_ipis() {
    let generator = Generator::new(&Profile::load("rocket2").unwrap()).unwrap();
    let programs: Vec<_> = (0..20).map(|index| generator.program(1, index).0).collect();
    let mean = |count: fn(&Program) -> u64| programs.iter().map(count).sum::<u64>() / 20;
    assert!(mean(|program| program.instructions) >= 2000);
    assert!(mean(Program::shared_accesses) >= 200 && mean(Program::ipis) >= 10);
}

#[test]
fn costly_kinds_are_in_half_of_the_programs_unless_the_profile_names_them() {
    let programs_with_locks_or_windows = |keys: &str| {
        let text = format!("base = 'rocket2'\nmemory.ram_size = '256K'\n{keys}");
        let generator = Generator::new(&profile(&text)).unwrap();
        let has_them = |program: &Program| {
            program.sections.iter().any(|s| !s.workloads.is_empty())
                || program
                    .harts
                    .iter()
                    .any(|hart| !hart.interrupt_windows.is_empty())
        };
        let programs = (0..16).map(|index| generator.program(1, index).0);
        programs.filter(has_them).count()
    };
    assert!((4..=12).contains(&programs_with_locks_or_windows("")));
    assert_eq!(programs_with_locks_or_windows("weights.locks = 8"), 16);
    assert_eq!(programs_with_locks_or_windows("generator = 1"), 0);
}

#[test]
fn every_instruction_trap_and_rule_is_reached_with_no_false_alarm() {
    let mut causes = BTreeSet::new();
    for isa in ["rv64gc", "rv32gc", "rv32g"] {
        let base = if isa.starts_with("rv32") {
            "spike32"
        } else {
            "spike"
        };
        let profile = profile(&format!("base = \"{base}\"\nisa = \"{isa}\""));
        let (reach, tally) = run_on_model(&profile, 12, Snapshots::End);
        let missed: Vec<_> = profile.isa.ops().filter(|&op| reach.of(op) == 0).collect();
        assert_eq!(missed, [], "{isa}");
        if isa.ends_with('c') {
            let missed =
                Compressed::of(profile.isa).find(|form| !reach.compressed.contains_key(form));
            assert_eq!(missed.map(Compressed::name), None, "{isa}");
        }
        for interrupt in [Interrupt::MachineSoftware, Interrupt::MachineTimer] {
            for mode in [Mode::Machine, Mode::Supervisor, Mode::User] {
                assert!(
                    reach.interrupts.contains_key(&(interrupt, mode)),
                    "{interrupt} in {mode:?}"
                );
            }
        }
        assert_eq!(tally.rules, Rule::ALL.into());
        assert!(0 < tally.lone_scs_succeeded && tally.lone_scs_succeeded < tally.lone_scs);
        causes.extend(reach.exceptions.into_keys());
    }
    assert_eq!(causes, Cause::all().collect());
}

#[test]
fn block_snapshots_agree_at_every_checkpoint() {
    for name in ["rocket2", "spike", "spike32"] {
        run_on_model(&Profile::load(name).unwrap(), 3, Snapshots::Block);
    }
}

/// The TOML text of a profile for a random core.
fn random_profile(rng: &mut Rng) -> String {
    let width = rng.pick(&[32, 64]);
    let extensions = rng.pick(&[
        "i",
        "im",
        "ic",
        "ia",
        "imac_zifencei",
        "imf",
        "g",
        "gc",
        "i_zmmul_zalrsc",
        "i_zabha_zacas_zalasr_zawrs_zicboz_zcb",
        "gb_zca_zicbom_zicbop_zicboz_zicond_zacas_zalasr_zawrs_sstc_svinval",
    ]);
    let modes = rng.pick(&["m", "mu", "msu", "msu"]);
    let paged = modes == "msu" && rng.chance(0.7);
    let mut text = format!(
        "isa = \"rv{width}{extensions}\"\nharts = {}\nmodes = \"{modes}\"\npaging = \"{}\"\nmemory_model = \"{}\"\n",
        rng.pick(&[1, 2, 2, 3, 4, 5, 8, 16]),
        if !paged {
            "none"
        } else if width == 32 {
            "sv32"
        } else {
            "sv39"
        },
        rng.pick(&["rvwmo", "rvwmo", "tso", "sc"]),
    );
    // Some profiles get no `base`, and so leave open every choice that the ISA manual gives a core.
    if rng.chance(0.6) && modes == "msu" {
        text += if width == 32 {
            "base = \"spike32\"\n"
        } else {
            "base = \"spike\"\n"
        };
    }
    text += &format!(
        "[memory]\nram_base = {}\nram_size = \"{}\"\nclint_base = {}\n[pmp]\nregions = {}\ngranularity = {}\n",
        rng.pick(&[
            "0",
            "0x1000_0000",
            "0x403f_0000",
            "0x8000_0000",
            "0xffc0_0000"
        ]),
        rng.pick(&["64K", "128K", "512K", "2M"]),
        rng.pick(&["0x0200_0000", "0xf001_0000"]),
        rng.pick(&[0, 1, 4, 16]),
        rng.pick(&[4, 64, 4096, 65536]),
    );
    text += &format!(
        "[cache]\nline_bytes = 64\nway_bytes = {}\nways = {}\n[weights]\n",
        rng.pick(&[512, 4096, 65536]),
        rng.pick(&[1, 8])
    );
    text += &format!("length = {}\n", rng.pick(&[0.0, 0.3, 0.3, 100.0]));
    let features = "arithmetic mul_div float compressed private_memory misaligned branches loops csrs counters \
        exceptions privilege pmp paging shootdowns code_patching races mixed_sizes doublewords timing_noise amos lr_sc fences \
        dependencies cycles ipis timers pending_interrupts locks footprint page_table_updates misaligned_races interrupts_anywhere external_interrupts";
    for feature in features.split_whitespace() {
        if rng.chance(0.2) {
            text += &format!("{feature} = {}\n", rng.pick(&[0, 0, 5, 100]));
        }
    }
    text
}

#[test]
fn any_core_and_any_weights_give_sound_programs() {
    let cases = std::env::var("HARTFUZZ_CASES").map_or(80, |cases| cases.parse().unwrap());
    let mut fitted = 0;
    for case in 0..cases {
        let text = random_profile(&mut Rng::new(&[case]));
        println!("case {case}:\n{text}");
        let profile = profile(&text);
        match Generator::new(&profile) {
            Ok(_) => fitted += run_on_model(&profile, 1, Snapshots::End).1.sections.min(1),
            Err(error) => assert!(error.to_string().starts_with("memory.ram_size"), "{error}"),
        }
    }
    assert!(fitted > cases / 2);
}

#[test]
fn a_weight_of_zero_switches_a_feature_off() {
    let off = "amos = 0\nlr_sc = 0\nmul_div = 0\ncompressed = 0\nipis = 0\nshootdowns = 0\ntimers = 0\npending_interrupts = 0";
    let (reach, _) = run_on_model(
        &profile(&format!("base = \"rocket2\"\n[weights]\n{off}")),
        4,
        Snapshots::End,
    );
    let is_off = |op: &&Op| {
        matches!(
            op.class(),
            Class::Amo | Class::Lr | Class::Sc | Class::MulDiv
        )
    };
    assert_eq!(
        Op::ALL
            .iter()
            .filter(is_off)
            .map(|&op| reach.of(op))
            .sum::<u64>(),
        0
    );
    assert!(reach.compressed.is_empty() && reach.interrupts.is_empty());
    assert!(reach.of(Op::Sra) > 0);
}

#[test]
fn programs_avoid_what_errata_rule_out() {
    let errata = r#"
        [[errata]]
        name = "instructions"
        avoid = { instructions = ["mulh", "rem", "amoswap.w", "fence.tso", "sc.d", "wfi", "sraiw"] }
        [[errata]]
        name = "cause"
        avoid = { cause = 4 }"#;
    let (reach, _) = run_on_model(
        &profile(&format!("base = \"rocket2\"\n{errata}")),
        10,
        Snapshots::End,
    );
    for op in [
        Op::Mulh,
        Op::Rem,
        Op::AmoswapW,
        Op::FenceTso,
        Op::ScD,
        Op::Wfi,
        Op::Sraiw,
    ] {
        assert_eq!(reach.of(op), 0, "{op}");
    }
    assert!(reach.of(Op::Mulhu) > 0 && reach.exceptions.contains_key(&Cause::StoreMisaligned));
    assert!(!reach.exceptions.contains_key(&Cause::LoadMisaligned));
}

/// A program with one litmus-style cycle: the ordering under test on hart 0, and a fence on hart 1.
fn program_with_cycle(generator: &Generator, seed: u64, segment: CycleSegment) -> Program {
    let mix = RateFactors::default();
    let mut e = Generator::begin(
        &generator.supported,
        Rng::new(&[seed]),
        &mix,
        Pass::Generate,
    );
    let frame = e.map().shared_frames[0];
    let addresses = [frame, frame + 64, frame + 128];
    let words = addresses.map(|address| RaceWord {
        address,
        uniform: None,
        owner: None,
    });
    let race = sync::next_section(&mut e, &addresses);
    let mut burst = Burst::draw(&mut e, race, words.into());
    let fenced = CycleSegment {
        hart: 1,
        edge: Edge::Fence,
        first_writes: !segment.second_writes,
        second_writes: true,
        ordered: true,
    };
    cycle::write(&mut e, &mut burst, &[segment, fenced], &words, None);
    Generator::end(e, seed, 0).program
}

/// The outcome that closes the cycle: each hart's last access comes before the other hart's first.
fn cycle_closing_outcome(program: &Program) -> Observation {
    let section = &program.sections[0];
    let base = program.image.segments[0].address;
    let mut bytes = vec![0; 1 << 20];
    let mut log = |slot: Slot, value: u64| {
        let size = usize::from(slot.size);
        bytes[(slot.address - base) as usize..][..size]
            .copy_from_slice(&value.to_le_bytes()[..size]);
    };
    let written = |action| match action {
        Action::Store { value } | Action::Amo { operand: value, .. } => Some(value),
        _ => None,
    };
    let word = |address| {
        section
            .words
            .iter()
            .position(|word| word.address == address)
            .unwrap()
    };
    let initial: Vec<_> = section.words.iter().map(|word| word.initial).collect();
    let mut last = initial.clone();
    let accesses = |hart: usize| section.steps[hart].iter().filter(|step| step.size > 0);
    let set = |memory: &mut [u64], address, value| {
        memory[word(address)] = memory[word(address)] >> 32 << 32 | value
    };

    // Perform each hart's last access first. Every other access then sees those writes, and its own
    // hart's earlier stores.
    let ends = [0, 1].map(|hart| accesses(hart).next_back().unwrap());
    for (hart, end) in ends.iter().enumerate() {
        if let Some(slot) = end.action.read_log() {
            log(slot, initial[word(end.address)]);
        }
        if let Some(value) = written(end.action) {
            set(&mut last, end.address, value);
        }
        assert!(accesses(hart).count() >= 2);
    }
    // Hart 1 goes first, so that its two fenced stores keep their order if the cycle has only one
    // word.
    for hart in [1, 0] {
        for step in accesses(hart).take(accesses(hart).count() - 1) {
            if let Some(slot) = step.action.read_log() {
                log(slot, last[word(step.address)]);
            }
            if let Some(value) = written(step.action).filter(|_| step.address != ends[hart].address)
            {
                set(&mut last, step.address, value);
            }
        }
    }
    for (word, value) in section.words.iter().zip(last) {
        log(
            Slot {
                address: word.final_log,
                size: 8,
            },
            value,
        );
    }
    Observation {
        ending: Ending::Finished,
        harts: Vec::new(),
        memory: vec![Segment {
            address: base,
            bytes,
        }],
        blocks: Vec::new(),
        test_cycles: 0,
        assertion: None,
        bus_trace: None,
    }
}

#[test]
fn each_planted_cycle_is_forbidden_and_becomes_legal_without_its_edge() {
    let with_zalasr = profile("base = 'rocket2'\nisa = 'rv64gc_zalasr'");
    let generator = Generator::new(&with_zalasr).unwrap();
    for (edge, seed) in Edge::ALL
        .into_iter()
        .chain(Edge::OF_LR)
        .chain(Edge::OF_ZALASR)
        .flat_map(|edge| (0..8).map(move |seed| (edge, seed)))
    {
        let (first, second) = edge.required_writes();
        let (first_writes, second_writes) = (
            first.unwrap_or(seed & 1 == 0),
            second.unwrap_or(seed & 2 == 0),
        );
        for (ordered, expected) in [
            (true, rvwmo::Verdict::Forbidden),
            (false, rvwmo::Verdict::Allowed),
        ] {
            let segment = CycleSegment {
                hart: 0,
                edge,
                first_writes,
                second_writes,
                ordered,
            };
            let program = program_with_cycle(&generator, seed, segment);
            let observed = verdict::execution(
                &program.sections[0],
                program.xlen,
                &cycle_closing_outcome(&program),
            )
            .unwrap();
            assert_eq!(
                Checker::default().check(&observed.execution, MemoryModel::Rvwmo),
                expected,
                "{segment:?}"
            );
        }
    }
}

#[test]
fn random_pmp_tables_put_every_entry_in_every_matching_mode() {
    use super::kinds::pmp_table;
    use crate::isa::pmp;

    let generator = Generator::new(&Profile::load("rocket2").unwrap()).unwrap();
    let (factors, rng) = (RateFactors::default(), Rng::new(&[1]));
    let mut e = Generator::begin(&generator.supported, rng, &factors, Pass::Generate);
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..2000 {
        let (_, tested) = pmp_table::draw_tested_region(&mut e);
        let table = pmp_table::draw_table(&mut e, tested).unwrap();
        seen.extend(
            table
                .iter()
                .map(|entry| entry.config & pmp::MATCHING)
                .enumerate(),
        );
    }
    // Entry 0 is never TOR, since each TOR region gets an entry for its lower bound.
    assert_eq!(seen.len(), 8 * 4 - 1, "{seen:?}");
}

#[test]
fn pmp_entries_are_locked_also_on_a_core_without_paging() {
    let core = profile(
        "isa = 'rv32imc'\nharts = 1\nmodes = 'mu'\npmp = { regions = 4, granularity = 4 }\n\
         choices.pmp_locks = true\nweights = { pmp = 10, length = 0.2 }\n\
         [memory]\nram_base = 0x8000_0000\nram_size = '128K'\nclint_base = 0x200_0000",
    );
    let (reach, _) = run_on_model(&core, 10, Snapshots::End);
    assert!(reach.exceptions.contains_key(&Cause::StoreAccessFault));
}
