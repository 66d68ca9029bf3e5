//! Tests that each detector fires. Each takes a healthy run on the model, and corrupts either its
//! program or its observation in one way.

use super::{Incomplete, Judge, judge::Verdict};
use crate::{
    backend::{Snapshots, model::Model},
    finding::{Diagnosis, Kind},
    generate::Generator,
    isa::{self, Csr, Inst, Interrupt, Op, Reg, Xlen},
    profile::{MemoryModel, Profile},
    program::{
        Action, Assertion, Check, Ending, Expectation, InterruptSource, Landing, Observation,
        Program, Quantity, Register, Segment, Slot,
    },
};

/// A program and its run on the model, which a test then corrupts.
struct TestRun {
    profile: Profile,
    program: Program,
    /// What a run left behind: how it ended, the harts' registers and the logged results.
    observation: Observation,
}

impl TestRun {
    fn new() -> Self {
        let mut profile = Profile::load("rocket2").unwrap();
        profile.errata.clear();
        // Pin generator version 1: its programs never change, and this program has every kind of
        // check.
        profile.generator = 1;
        let (program, _) = Generator::new(&profile).unwrap().program(3, 0);
        let observation = Model::new(&profile).run(&program.image, 1, Snapshots::End);
        let run = Self {
            profile,
            program,
            observation,
        };
        assert_eq!(run.judge().unwrap().diagnosis, None);
        run
    }

    fn judge(&self) -> Result<Verdict, Incomplete> {
        Judge::new(MemoryModel::Rvwmo).judge(&self.program, &self.observation)
    }

    /// Asserts that the run is judged a failure of this `kind`, with `words` in its summary.
    #[track_caller]
    fn assert_finding(&self, kind: Kind, words: &str) -> Diagnosis {
        let diagnosis = self.judge().unwrap().diagnosis.expect("no finding");
        assert!(
            diagnosis.kind == kind && diagnosis.summary.contains(words),
            "{diagnosis:#?}"
        );
        diagnosis
    }

    /// The program's first check whose expectation is `wanted`, with its hart.
    fn check(&self, wanted: impl Fn(&Expectation) -> bool) -> (usize, Check) {
        let mut checks = self
            .program
            .harts
            .iter()
            .enumerate()
            .flat_map(|(hart, plan)| plan.checks.iter().map(move |check| (hart, check.clone())));
        checks
            .find(|(_, check)| wanted(&check.expectation))
            .expect("the program has no such check")
    }

    /// The program's first check of a logged value whose quantity is `wanted`.
    fn value_check(&self, wanted: impl Fn(&Quantity) -> bool) -> Check {
        self.check(|e| matches!(e, Expectation::Value { of, .. } if wanted(of)))
            .1
    }

    /// The program's first planned interrupt that is `wanted`: its hart, the log slot of its cause,
    /// and where it may land.
    fn landing(&self, wanted: impl Fn(&Landing) -> bool) -> (usize, Slot, Landing) {
        match self.check(|e| matches!(e, Expectation::Interrupt(landing) if wanted(landing))) {
            (
                hart,
                Check {
                    slot,
                    expectation: Expectation::Interrupt(landing),
                    ..
                },
            ) => (hart, slot, *landing),
            _ => unreachable!(),
        }
    }

    /// Replaces the value that the run logged in `slot` with `change` of it.
    fn corrupt(&mut self, slot: Slot, change: impl Fn(u64) -> u64) {
        let value = change(slot.read(&self.observation).unwrap());
        write(
            &mut self.observation.memory,
            slot.address,
            &value.to_le_bytes()[..slot.size.into()],
        );
    }

    /// Runs with another instruction in place of the one at a physical address.
    fn run_with(&mut self, address: u64, inst: Inst, snapshots: Snapshots) {
        let mut image = self.program.image.clone();
        write(
            &mut image.segments,
            address,
            &isa::encode(inst).to_le_bytes(),
        );
        self.observation = Model::new(&self.profile).run(&image, 1, snapshots);
    }

    /// Each full-size instruction of a hart, with its block and its physical address.
    fn instructions(&self, hart: usize) -> Vec<(usize, u64, Inst)> {
        let mut found = Vec::new();
        for (index, block) in self.program.harts[hart].blocks.iter().enumerate() {
            let mut address = block.address;
            while address < block.address + u64::from(block.bytes) {
                let bits = self.program.code_at(address).unwrap();
                let inst = isa::decode(bits, self.program.xlen).filter(|_| isa::length(bits) == 4);
                found.extend(inst.map(|inst| (index, address, inst)));
                address += isa::length(bits) as u64;
            }
        }
        found
    }

    /// The hart's first full-size `op` instruction, with its block and its physical address.
    fn first_instruction(&self, hart: usize, op: Op) -> (usize, u64, Inst) {
        self.instructions(hart)
            .into_iter()
            .find(|(_, _, inst)| inst.op == op)
            .unwrap()
    }
}

/// Overwrites the bytes at `address` in the segment that holds it.
fn write(segments: &mut [Segment], address: u64, bytes: &[u8]) {
    let segment = segments
        .iter_mut()
        .find(|segment| segment.range().contains(&address))
        .unwrap();
    segment.bytes[(address - segment.address) as usize..][..bytes.len()].copy_from_slice(bytes);
}

#[test]
fn a_wrong_signature_names_its_section_and_the_blocks_to_look_at() {
    let mut run = TestRun::new();
    let check = run.program.harts[1]
        .checks
        .iter()
        .filter(|check| check.signature().is_some())
        .nth(3)
        .unwrap()
        .clone();
    run.corrupt(check.slot, |value| value ^ 1 << 40);
    let suspect = run
        .assert_finding(Kind::State, "hart 1: a wrong result in section 2")
        .suspect
        .unwrap();
    assert!(suspect.hart == 1 && suspect.blocks.start > 0 && suspect.blocks.contains(&check.block));
}

#[test]
fn block_snapshots_name_the_first_wrong_block_and_only_the_wrong_register() {
    let mut run = TestRun::new();
    run.observation = Model::new(&run.profile).run(&run.program.image, 1, Snapshots::Block);
    let block = &run.program.harts[0].blocks[30];
    let (change, pc) = (
        block
            .changes
            .iter()
            .find(|change| change.mask != 0)
            .unwrap(),
        block.pc,
    );
    let Register::X(reg) = change.register else {
        unreachable!()
    };
    for snapshot in run.observation.blocks[0]
        .iter_mut()
        .skip_while(|snapshot| snapshot.pc != pc)
    {
        snapshot.gprs[reg.index()] ^= 4;
    }
    let diagnosis = run.assert_finding(Kind::State, &format!("hart 0: wrong {reg} after block 29"));
    assert!(diagnosis.details.contains("\n> "), "{}", diagnosis.details);
}

#[test]
fn a_wrong_intermediate_result_is_detected() {
    let mut run = TestRun::new();
    let candidates = run
        .instructions(0)
        .into_iter()
        .filter(|(_, _, inst)| matches!(inst.op, Op::Mulhu | Op::Sraw | Op::Ori));
    let candidates: Vec<_> = candidates
        .filter(|(_, _, inst)| inst.rd != Reg::ZERO)
        .take(20)
        .collect();
    let mut found = 0;
    for &(_, address, inst) in &candidates {
        run.run_with(address, Inst::u(Op::Lui, inst.rd, 0x5a5a5), Snapshots::End);
        found += usize::from(run.judge().unwrap().diagnosis.is_some());
    }
    // Allow a few misses: an instruction in a loop that waits for an interrupt may not run, or its
    // result may be overwritten before the interrupt.
    assert!(candidates.len() == 20 && found >= 16, "{found}");
}

#[test]
fn the_end_state_is_compared() {
    let mut run = TestRun::new();
    let snapshot = run.observation.harts[1].as_mut().unwrap();
    snapshot.gprs[10] ^= 1;
    *snapshot.csrs.get_mut(&Csr::MSCRATCH).unwrap() ^= 1;
    run.assert_finding(Kind::State, "hart 1: wrong a0, mscratch at the end");

    let mut run = TestRun::new();
    let address = run.program.harts[0].private[0].address + 16;
    run.corrupt(Slot { address, size: 1 }, |byte| !byte);
    run.assert_finding(
        Kind::State,
        &format!("wrong private memory at {address:#x}"),
    );
}

#[test]
fn a_finished_run_with_parts_missing_is_no_pass_and_no_finding() {
    let mut run = TestRun::new();
    run.observation.harts[0] = None;
    assert!(
        run.judge()
            .unwrap_err()
            .to_string()
            .contains("registers of hart 0")
    );
    let mut run = TestRun::new();
    run.observation.memory.pop();
    assert!(run.judge().is_err());
}

#[test]
fn logged_csrs_are_compared() {
    let corrupted = |wanted: fn(&Quantity) -> bool, change: fn(u64) -> u64| {
        let mut run = TestRun::new();
        run.corrupt(run.value_check(wanted).slot, change);
        run
    };
    corrupted(|of| *of == Quantity::TrapCsr(Csr::MCAUSE), |_| 1)
        .assert_finding(Kind::Trap, "fetch access fault in place of");
    corrupted(|of| *of == Quantity::TrapCsr(Csr::MEPC), |pc| pc + 4)
        .assert_finding(Kind::Trap, "mepc is");
    corrupted(|of| *of == Quantity::VectorEntry, |pc| pc + 4)
        .assert_finding(Kind::Trap, "entered the vector");
    corrupted(|of| *of == Quantity::Csr(Csr::MIP), |bits| !bits)
        .assert_finding(Kind::State, "mip reads");
    corrupted(|of| matches!(of, Quantity::Retired(_)), |count| count + 1)
        .assert_finding(Kind::State, "minstret advanced by");
}

#[test]
fn a_misa_that_changes_or_an_mcycle_that_stands_still_is_a_finding() {
    let profile = Profile::load("rocket2").unwrap();
    let generator = Generator::new(&profile).unwrap();
    for (quantity, words) in [
        (
            Quantity::MisaChange,
            "misa's own value changed its bits 0x4",
        ),
        (Quantity::CycleCountError, "mcycle did not count on"),
    ] {
        let is_wanted = |check: &Check| matches!(&check.expectation, Expectation::Value { of, .. } if *of == quantity);
        let has_check = |p: &Program| p.harts.iter().flat_map(|h| &h.checks).any(is_wanted);
        let mut programs = (0..500).map(|index| generator.program(1, index).0);
        let program = programs.find(has_check).unwrap();
        let mut run = TestRun {
            observation: Model::new(&profile).run(&program.image, 1, Snapshots::End),
            profile: profile.clone(),
            program,
        };
        assert_eq!(run.judge().unwrap().diagnosis, None);
        run.corrupt(run.value_check(|of| *of == quantity).slot, |_| 4);
        run.assert_finding(Kind::State, words);
    }
}

#[test]
fn an_sc_that_succeeds_without_a_reservation_is_a_finding() {
    let mut run = TestRun::new();
    run.corrupt(
        run.check(|e| *e == Expectation::StoreConditionalFails)
            .1
            .slot,
        |_| 0,
    );
    run.assert_finding(Kind::MemoryOrder, "no reservation: this SC must fail");

    // The SC stays the cause if its store, of which the checker does not know, is seen.
    let (_, check) = run.check(|e| *e == Expectation::StoreConditionalFails);
    let address = run.program.sections[check.section].words[0].final_log;
    run.corrupt(Slot { address, size: 8 }, |value| !value);
    run.assert_finding(Kind::MemoryOrder, "no reservation: this SC must fail");

    // A rerun's log lacks the SC's outcome.
    run.corrupt(check.slot, |_| 0xa5a5_a5a5_a5a5_a5a5);
    let diagnosis = run.assert_finding(Kind::MemoryOrder, "no store wrote");
    assert!(diagnosis.details.contains("must fail, and this log"));
}

#[test]
fn interrupts_are_checked_against_their_landing_zones() {
    let mut run = TestRun::new();
    let (_, cause, _) = run.landing(|_| true);
    run.corrupt(cause, |cause| cause ^ 8);
    run.assert_finding(Kind::Interrupt, "in place of a");

    let mut run = TestRun::new();
    let (_, cause, landing) = run.landing(|_| true);
    for slot in [cause, landing.epc] {
        run.corrupt(slot, |_| 0xa5a5_a5a5_a5a5_a5a5);
    }
    run.assert_finding(Kind::Interrupt, "the log lacks the");

    let mut run = TestRun::new();
    let (_, _, landing) = run.landing(|landing| !landing.pending);
    run.corrupt(landing.epc, |_| landing.zone.start - 4);
    run.assert_finding(Kind::Interrupt, "not in the landing zone");

    let mut run = TestRun::new();
    let (_, _, landing) = run.landing(|landing| !landing.witnesses.is_empty());
    run.corrupt(landing.witnesses[0], |value| value ^ 0x5a5a);
    run.assert_finding(Kind::Interrupt, "the registers do not fit its epc");

    let mut run = TestRun::new();
    let (_, _, landing) = run.landing(|landing| landing.pending);
    run.corrupt(landing.epc, |epc| epc + 4);
    run.assert_finding(Kind::Interrupt, "was due at");
}

#[test]
fn an_interrupt_at_the_right_epc_does_not_blame_the_epc() {
    let mut run = TestRun::new();
    let (_, cause, _) = run.landing(|landing| landing.pending);
    run.corrupt(cause, |cause| cause ^ 8);
    assert!(
        !run.assert_finding(Kind::Interrupt, "in place of")
            .details
            .contains("epc 0x")
    );

    let mut run = TestRun::new();
    let (_, _, landing) = run.landing(|landing| !landing.witnesses.is_empty());
    run.corrupt(landing.witnesses[0], |value| value ^ 0x5a5a);
    let details = run
        .assert_finding(Kind::Interrupt, "do not fit its epc")
        .details;
    assert!(details.starts_with("The epc is legal"), "{details}");
}

#[test]
fn a_missing_trap_is_reported() {
    let mut run = TestRun::new();
    let (_, address, _) = run.first_instruction(0, Op::Ecall);
    run.run_with(address, Inst::NOP, Snapshots::End);
    run.assert_finding(Kind::Trap, "did not trap");
}

#[test]
fn an_ipi_that_never_comes_is_lost() {
    let mut run = TestRun::new();
    let is_ipi = |landing: &Landing| matches!(landing.source, InterruptSource::Ipi { .. });
    let (receiver, _, landing) = run.landing(is_ipi);
    let InterruptSource::Ipi { sender, .. } = landing.source else {
        unreachable!()
    };
    // Find the store that sends the IPI: the sender's first after its `fence r,o`.
    let to_clint = Inst::fence(isa::fence::R, isa::fence::O);
    let mut code = run
        .instructions(sender)
        .into_iter()
        .skip_while(|(_, _, inst)| *inst != to_clint);
    let (_, address, _) = code
        .find(|(_, _, inst)| inst.op.class() == isa::Class::Store)
        .unwrap();
    run.run_with(address, Inst::NOP, Snapshots::End);
    run.assert_finding(
        Kind::Interrupt,
        &format!("hart {receiver}: a machine software interrupt from hart {sender} was lost"),
    );
}

#[test]
fn an_interrupt_that_is_not_due_is_a_finding() {
    let mut run = TestRun::new();
    let (_, address, _) = run.first_instruction(1, Op::Mulh);
    run.run_with(address, Inst::new(Op::Ebreak), Snapshots::End);
    assert_eq!(run.observation.ending, Ending::StrayTrap { hart: 1 });
    run.assert_finding(Kind::Trap, "hart 1: an unplanned breakpoint");
    let snapshot = run.observation.harts[1].as_mut().unwrap();
    snapshot
        .csrs
        .insert(Csr::MCAUSE, Interrupt::MachineSoftware.cause(Xlen::Rv64));
    run.assert_finding(
        Kind::Interrupt,
        "hart 1: an unplanned machine software interrupt",
    );
}

#[test]
fn a_branch_that_goes_the_wrong_way_stops_the_run() {
    let mut run = TestRun::new();
    let ends_block = |&(block, address, inst): &(usize, u64, Inst)| {
        let block = &run.program.harts[0].blocks[block];
        // Skip short jumps: those close the loops that wait for an interrupt, and may never run.
        inst.op == Op::Jal
            && inst.imm.abs() > 256
            && address + 4 == block.address + u64::from(block.bytes)
    };
    let (_, address, _) = run.instructions(0).into_iter().find(ends_block).unwrap();
    run.run_with(address, Inst::NOP, Snapshots::End);
    run.assert_finding(Kind::State, "hart 0: left its path");
}

#[test]
fn a_hang_reports_where_each_hart_stopped() {
    let mut run = TestRun::new();
    let (block, address, _) = run.first_instruction(0, Op::Mulh);
    run.run_with(address, Inst::jal(Reg::ZERO, 0), Snapshots::End);
    let diagnosis = run.assert_finding(Kind::Hang, &format!("in block {block} of"));
    assert!(diagnosis.summary.contains("hart 1 at"));

    run.observation.harts = vec![None, None];
    run.observation.memory.clear();
    run.assert_finding(Kind::Hang, "hart 0 out of reach");
}

#[test]
fn a_stale_read_is_forbidden_and_takes_precedence_over_a_hang() {
    let mut run = TestRun::new();
    // Find a load that follows its own hart's store to the same bytes, to make it read the initial
    // value.
    let stale = run
        .program
        .sections
        .iter()
        .enumerate()
        .find_map(|(index, section)| {
            let steps = &section.steps[0];
            let (at, store) = steps
                .iter()
                .enumerate()
                .find(|(_, step)| matches!(step.action, Action::Store { .. }))?;
            let word = section
                .words
                .iter()
                .find(|word| word.address == store.address & !7)?;
            steps[at..].iter().find_map(|step| match step.action {
                Action::Load { log }
                    if (step.address, step.size) == (store.address, store.size) =>
                {
                    Some((index, log, word.initial >> (8 * (store.address % 8))))
                }
                _ => None,
            })
        });
    let (section, slot, initial) = stale.unwrap();
    run.corrupt(slot, |_| initial);
    let diagnosis = run.assert_finding(Kind::MemoryOrder, &format!("section {section}:"));
    let cycle = diagnosis.cycle.unwrap();
    assert!(cycle.svg.contains("<svg") && cycle.litmus.unwrap().starts_with("RISCV"));

    run.observation.ending = Ending::Watchdog;
    run.assert_finding(Kind::MemoryOrder, &format!("section {section}:"));
}

#[test]
fn a_failed_assertion_takes_precedence_over_a_hang() {
    let mut run = TestRun::new();
    run.observation.ending = Ending::Wedged;
    run.assert_finding(Kind::Hang, "the CPU no longer answered");
    run.observation.assertion = Some(Assertion {
        file: "DCache.v".to_owned(),
        line: 7,
        text: "two owners".to_owned(),
        cycle: 100,
    });
    run.assert_finding(Kind::Assertion, "DCache.v:7: two owners");
}

#[test]
fn a_waived_failure_does_not_hide_an_independent_one() {
    let mut run = TestRun::new();
    let judge = |run: &TestRun, waive: &str| {
        let text =
            format!("version = 1\nbase = 'rocket2'\nerrata = [{{ name = 'e', waive = {waive} }}]");
        let mut judge = Judge::new(MemoryModel::Rvwmo);
        judge.errata = Profile::parse(&text, "test").unwrap().errata;
        let verdict = judge.judge(&run.program, &run.observation).unwrap();
        verdict.diagnosis.unwrap()
    };
    let last_signature = |run: &TestRun, hart: usize| {
        let mut checks = run.program.harts[hart].checks.iter();
        checks
            .rfind(|check| check.signature().is_some())
            .unwrap()
            .slot
    };
    let healthy = run.observation.clone();

    let address = run.program.sections[0].words[0].final_log;
    run.corrupt(Slot { address, size: 8 }, |value| !value);
    assert_eq!(
        judge(&run, "{ kind = 'memory-order' }").kind,
        Kind::MemoryOrder
    );
    run.corrupt(last_signature(&run, 0), |value| !value);
    assert_eq!(judge(&run, "{ kind = 'hang' }").kind, Kind::MemoryOrder);
    assert_eq!(judge(&run, "{ kind = 'memory-order' }").kind, Kind::State);

    // A wrong signature may be an effect of a waived wrong trap on the same hart, so it is reported
    // only if it is on another hart.
    run.observation = healthy;
    let (hart, trap) = run.check(|e| {
        matches!(
            e,
            Expectation::Value {
                of: Quantity::TrapCsr(_),
                ..
            }
        )
    });
    run.corrupt(trap.slot, |value| value ^ 1);
    run.corrupt(last_signature(&run, hart), |value| !value);
    assert_eq!(judge(&run, "{ kind = 'trap' }").kind, Kind::Trap);
    run.corrupt(last_signature(&run, 1 - hart), |value| !value);
    assert_eq!(judge(&run, "{ kind = 'trap' }").kind, Kind::State);
}
