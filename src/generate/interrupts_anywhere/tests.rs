//! Interrupts that may land anywhere raise no false alarm on the model, and reach every kind of
//! instruction. Their checks fire when the handler is sabotaged.

use std::collections::BTreeSet;

use crate::{
    backend::{Snapshots, model::Model},
    finding::{Diagnosis, Kind},
    generate::{Generator, timing_seed},
    isa::{self, Class, Csr, Inst, Interrupt, Mode, Op, Reg},
    profile::{Feature, Profile},
    program::{Expectation, Observation, Program, ProgramStats, RerunFilter, Role, Segment},
    random::Rng,
    verdict::Judge,
};

/// The built-in profile `base`, with `weight` as the weight of `interrupts_anywhere`.
fn profile(base: &str, weight: f64) -> Profile {
    let text = format!(
        "version = 1\nname = \"test\"\nbase = \"{base}\"\n\
         [weights]\ninterrupts_anywhere = {weight}\nexternal_interrupts = 1\nlength = 0.4"
    );
    Profile::parse(&text, "test").unwrap()
}

/// Runs `program` on the model under the timing seed of its run number `run`, and judges it.
fn run(profile: &Profile, program: &Program, run: u32) -> (Observation, Option<Diagnosis>) {
    let seed = timing_seed(program.seed, program.index, run);
    let observation = Model::new(profile).run(&program.image, seed, Snapshots::End);
    let verdict = Judge::new(profile.memory_model).judge(program, &observation);
    (observation, verdict.unwrap().diagnosis)
}

fn first_program(profile: &Profile) -> Program {
    Generator::new(profile).unwrap().program(1, 0).0
}

/// Finds the interrupt handler's first instruction that satisfies `wanted`, and replaces it with
/// what `new` returns for it.
fn patch_handler(program: &mut Program, wanted: impl Fn(Inst) -> bool, new: impl Fn(Inst) -> Inst) {
    let mut routines = program.firmware.iter();
    let handler = routines.find(|r| r.role == Role::InterruptHandler).unwrap();
    let decoded = |pc| Some((pc, isa::decode(program.code_at(pc)?, program.xlen)?));
    let mut code = handler.range.clone().step_by(4).filter_map(decoded);
    let (pc, old) = code.find(|&(_, inst)| wanted(inst)).unwrap();
    let encoding = isa::encode(new(old)).to_le_bytes();
    overwrite(&mut program.image.segments, pc, &encoding);
}

/// Replaces the bytes at `address` in a program image's `segments`.
fn overwrite(segments: &mut [Segment], address: u64, bytes: &[u8]) {
    let mut segments = segments.iter_mut();
    let segment = segments.find(|s| s.range().contains(&address)).unwrap();
    segment.bytes[(address - segment.address) as usize..][..bytes.len()].copy_from_slice(bytes);
}

#[test]
fn interrupts_land_before_every_kind_of_instruction_with_no_false_alarm() {
    let (mut classes, mut reach) = (Vec::new(), ProgramStats::default());
    for base in ["rocket2", "vexriscv2", "spike", "spike32"] {
        let profile = profile(base, 3.0);
        let generator = Generator::new(&profile).unwrap();
        for index in 0..16 {
            let (program, reached) = generator.program(1, index);
            program.validate(&profile).unwrap();
            let (observation, diagnosis) = run(&profile, &program, 0);
            assert_eq!(diagnosis, None, "program {index} of {base}");
            let windows = program.harts.iter().flat_map(|h| &h.interrupt_windows);
            let epcs = windows.flat_map(|window| window.epcs(&observation));
            let decode = |epc: u32| isa::decode(program.code_at(epc.into())?, program.xlen);
            classes.extend(epcs.filter_map(decode).map(|inst| inst.op.class()));
            reach.add(&reached);
        }
    }
    use Class::*;
    for class in [
        Load, Store, Amo, Lr, Sc, Csr, System, Fence, Branch, Jump, MulDiv, Float,
    ] {
        assert!(classes.contains(&class), "{class:?}");
    }
    for mode in [Mode::Machine, Mode::Supervisor, Mode::User] {
        let external = (Interrupt::SupervisorExternal, mode);
        assert!(reach.interrupts.contains_key(&external), "{mode:?}");
    }
}

#[test]
fn loops_of_every_shape_end() {
    let mut profile = profile("rocket2", 50.0);
    profile.weights.switch_off(Feature::Races);
    let generator = Generator::new(&profile).unwrap();
    for index in 0..12 {
        let program = generator.program(3, index).0;
        assert_eq!(run(&profile, &program, 0).1, None, "program {index}");
    }
}

#[test]
fn block_snapshots_agree_in_windows() {
    let profile = profile("rocket2", 4.0);
    let program = first_program(&profile);
    let observation = Model::new(&profile).run(&program.image, 1, Snapshots::Block);
    let verdict = Judge::new(profile.memory_model).judge(&program, &observation);
    assert_eq!(verdict.unwrap().diagnosis, None);
    let taken = observation.blocks.iter().map(Vec::len);
    assert!(taken.eq(program.image.checkpoints.iter().map(Vec::len)));
}

#[test]
fn any_part_of_a_program_with_windows_is_sound() {
    let profile = profile("rocket2", 3.0);
    let generator = Generator::new(&profile).unwrap();
    let (whole, info) = generator.record(&first_program(&profile));
    assert_eq!(whole, first_program(&profile));
    let (recording, mut interrupts) = (&info.recording, 0);
    for case in 0..40 {
        let (mut rng, mut kept) = (Rng::new(&[case]), recording.keep_all());
        let dropped = rng.pick(&[0.1, 0.3, 0.5]);
        for fragment in &recording.fragments()[1..] {
            if rng.chance(dropped) {
                kept[fragment.subtree()].fill(false);
            }
        }
        if recording.has_code(&kept) {
            let (part, _) = generator.reduced(&whole, recording, &kept, case);
            let (observation, diagnosis) = run(&profile, &part, 0);
            assert_eq!(diagnosis, None, "case {case}");
            let windows = part.harts.iter().flat_map(|hart| &hart.interrupt_windows);
            interrupts += windows.map(|w| w.taken(&observation)).sum::<u64>();
        }
    }
    assert!(interrupts > 200, "{interrupts}");
}

#[test]
fn a_rerun_restores_all_that_the_handler_writes() {
    let profile = profile("rocket2", 3.0);
    let mut program = first_program(&profile);
    let restored = RerunFilter::new(&program).restore;
    program.image.results = program.image.segments.iter().map(|s| s.range()).collect();
    let after = Model::new(&profile).run(&program.image, 0, Snapshots::End);
    let header_end = profile.memory.ram_base + crate::program::layout::DMA_OFFSET + 8;
    for segment in &program.image.segments {
        let is_past_header = |&(address, _): &(u64, &u8)| address >= header_end;
        for (address, &byte) in segment.range().zip(&segment.bytes).filter(is_past_header) {
            let is_restored = || restored.iter().any(|s| s.range().contains(&address));
            let is_same = after.read(address, 1) == Some(byte.into());
            assert!(is_same || is_restored(), "{address:#x}");
        }
    }
}

/// Patching the handler to read zero from a CSR mimics a core that takes an interrupt which that
/// CSR rules out.
#[test]
fn the_handler_reports_an_interrupt_that_must_not_be_taken() {
    let profile = profile("rocket2", 4.0);
    let reads = |csr| move |inst: Inst| inst.accessed_csr() == Some(csr);
    let gives = |value: i32| move |old: Inst| Inst::i(Op::Addi, old.rd, Reg::ZERO, value);
    let expect = |program: &Program, words: &str| {
        let diagnosis = run(&profile, program, 0).1.expect(words);
        let is_named = diagnosis.kind == Kind::Interrupt && diagnosis.summary.contains(words);
        assert!(is_named, "{diagnosis:#?}");
    };
    for (csr, words) in [
        (Csr::MIE, "while mie disabled it"),
        (Csr::MIP, "that was not pending"),
    ] {
        let mut program = first_program(&profile);
        patch_handler(&mut program, reads(csr), gives(0));
        expect(&program, words);
    }

    let mut program = first_program(&profile);
    let flips_mode = |old: Inst| Inst::i(Op::Addi, old.rd, Reg::ZERO, 1);
    let mut other = program.clone();
    patch_handler(&mut program, reads(Csr::MTVEC), flips_mode);
    patch_handler(&mut other, reads(Csr::MTVEC), gives(0));
    let fails = |program: &&Program| run(&profile, program, 0).1.is_some();
    let failing = [&program, &other].into_iter().find(fails);
    expect(failing.unwrap(), "wrong entry");

    // The handler's first `beq` of two registers is its check for an interrupt in M-mode with
    // `MPIE` clear.
    let mut program = first_program(&profile);
    let is_status_check = |inst: Inst| inst.op == Op::Beq && inst.rs2 != Reg::ZERO;
    patch_handler(&mut program, is_status_check, |old| Inst {
        op: Op::Bne,
        ..old
    });
    expect(&program, "while mstatus.MIE disabled it");

    let mut program = first_program(&profile);
    patch_handler(&mut program, |inst| inst.op == Op::Lbu, gives(0));
    expect(&program, "that no code had raised");

    // With a shift of 0, the handler mistakes any interrupt that is still pending for the external
    // one.
    let mut program = first_program(&profile);
    let finds_external = |inst: Inst| inst.op == Op::Srli && inst.imm == 11;
    patch_handler(&mut program, finds_external, |old| Inst { imm: 0, ..old });
    expect(&program, "machine external interrupt out of turn");
}

#[test]
fn an_ipi_that_never_comes_is_reported_as_lost() {
    let profile = profile("rocket2", 4.0);
    let mut program = first_program(&profile);
    program.image.length = 2000;
    // The store to another hart's `msip` is the first `sw` after the `sb` that fills its mailbox.
    let is_past_mailbox = std::cell::Cell::new(false);
    let sends = |inst: Inst| {
        is_past_mailbox.set(is_past_mailbox.get() || inst.op == Op::Sb && inst.imm == 1);
        is_past_mailbox.get() && inst.op == Op::Sw
    };
    patch_handler(&mut program, sends, |_| Inst::NOP);
    let diagnosis = run(&profile, &program, 0).1.unwrap();
    assert_eq!(diagnosis.symptom, "lost in a window", "{diagnosis:#?}");
}

#[test]
fn an_instruction_that_an_interrupt_skips_is_a_finding_that_lists_the_epcs() {
    let profile = profile("rocket2", 4.0);
    let mut program = first_program(&profile);
    // Without its first `bne`, the handler skips every interrupted instruction, not only a `wfi`.
    patch_handler(&mut program, |inst| inst.op == Op::Bne, |_| Inst::NOP);
    let diagnosis = run(&profile, &program, 0).1.unwrap();
    let is_listed = diagnosis.details.contains("came before these instructions");
    assert!(is_listed, "{diagnosis:#?}");
}

#[test]
fn every_pair_of_interrupts_is_pending_together_and_a_priority_error_is_reported() {
    let mut profile = profile("spike", 12.0);
    profile.harts = 1;
    let generator = Generator::new(&profile).unwrap();
    let (mut pairs, mut example) = (BTreeSet::new(), None);
    for index in 0..12 {
        let program = generator.program(2, index).0;
        for check in &program.harts[0].checks {
            if let Expectation::Interrupt(landing) = &check.expectation {
                let is_pending = |other: &Interrupt| landing.others & other.bit() != 0;
                for other in Interrupt::ALL.into_iter().filter(is_pending) {
                    pairs.insert(1 << (landing.cause % 64) | other.bit());
                    example.get_or_insert_with(|| (program.clone(), check.slot, other));
                }
            }
        }
    }
    assert_eq!(pairs.len(), 10, "{pairs:x?}");

    let (program, slot, other) = example.unwrap();
    let (mut observation, diagnosis) = run(&profile, &program, 0);
    assert_eq!(diagnosis, None);
    let cause = other.cause(program.xlen).to_le_bytes();
    overwrite(&mut observation.memory, slot.address, &cause);
    let verdict = Judge::new(profile.memory_model).judge(&program, &observation);
    assert_eq!(verdict.unwrap().diagnosis.unwrap().symptom, "out of turn");
}
