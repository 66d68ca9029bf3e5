//! Each detector fires: a healthy run on the model is corrupted in one way, before or after it
//! runs.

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

struct Case {
    profile: Profile,
    program: Program,
    observation: Observation,
}

impl Case {
    fn new() -> Self {
        let mut profile = Profile::load("rocket2").unwrap();
        profile.errata.clear();
        // The first generator's programs never change, and this one has every kind of check.
        profile.generator = 1;
        let (program, _) = Generator::new(&profile).unwrap().program(3, 0);
        let observation = Model::new(&profile).run(&program.image, 1, Snapshots::End);
        let case = Self {
            profile,
            program,
            observation,
        };
        assert_eq!(case.judge().unwrap().diagnosis, None);
        case
    }

    fn judge(&self) -> Result<Verdict, Incomplete> {
        Judge::new(MemoryModel::Rvwmo).judge(&self.program, &self.observation)
    }

    #[track_caller]
    fn assert_finding(&self, kind: Kind, words: &str) -> Diagnosis {
        let diagnosis = self.judge().unwrap().diagnosis.expect("no finding");
        assert!(
            diagnosis.kind == kind && diagnosis.summary.contains(words),
            "{diagnosis:#?}"
        );
        diagnosis
    }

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

    fn value(&self, wanted: impl Fn(&Quantity) -> bool) -> Check {
        self.check(|e| matches!(e, Expectation::Value { of, .. } if wanted(of)))
            .1
    }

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

    fn first(&self, hart: usize, op: Op) -> (usize, u64, Inst) {
        self.instructions(hart)
            .into_iter()
            .find(|(_, _, inst)| inst.op == op)
            .unwrap()
    }
}

fn write(segments: &mut [Segment], address: u64, bytes: &[u8]) {
    let segment = segments
        .iter_mut()
        .find(|segment| segment.range().contains(&address))
        .unwrap();
    segment.bytes[(address - segment.address) as usize..][..bytes.len()].copy_from_slice(bytes);
}

#[test]
fn a_wrong_signature_names_its_section_and_the_blocks_to_look_at() {
    let mut case = Case::new();
    let check = case.program.harts[1]
        .checks
        .iter()
        .filter(|check| check.signature().is_some())
        .nth(3)
        .unwrap()
        .clone();
    case.corrupt(check.slot, |value| value ^ 1 << 40);
    let suspect = case
        .assert_finding(Kind::State, "hart 1: a wrong result in section 2")
        .suspect
        .unwrap();
    assert!(suspect.hart == 1 && suspect.blocks.start > 0 && suspect.blocks.contains(&check.block));
}

#[test]
fn block_snapshots_name_the_first_wrong_block_and_only_the_wrong_register() {
    let mut case = Case::new();
    case.observation = Model::new(&case.profile).run(&case.program.image, 1, Snapshots::Block);
    let block = &case.program.harts[0].blocks[30];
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
    for snapshot in case.observation.blocks[0]
        .iter_mut()
        .skip_while(|snapshot| snapshot.pc != pc)
    {
        snapshot.gprs[reg.index()] ^= 4;
    }
    let diagnosis =
        case.assert_finding(Kind::State, &format!("hart 0: wrong {reg} after block 29"));
    assert!(diagnosis.details.contains("\n> "), "{}", diagnosis.details);
}

#[test]
fn a_wrong_result_cannot_just_be_overwritten() {
    let mut case = Case::new();
    let candidates = case
        .instructions(0)
        .into_iter()
        .filter(|(_, _, inst)| matches!(inst.op, Op::Mulhu | Op::Sraw | Op::Ori));
    let candidates: Vec<_> = candidates
        .filter(|(_, _, inst)| inst.rd != Reg::ZERO)
        .take(20)
        .collect();
    let mut found = 0;
    for &(_, address, inst) in &candidates {
        case.run_with(address, Inst::u(Op::Lui, inst.rd, 0x5a5a5), Snapshots::End);
        found += usize::from(case.judge().unwrap().diagnosis.is_some());
    }
    // An instruction in a landing zone may not run, or its result may be overwritten before the
    // interrupt.
    assert!(candidates.len() == 20 && found >= 16, "{found}");
}

#[test]
fn the_end_state_is_compared() {
    let mut case = Case::new();
    let snapshot = case.observation.harts[1].as_mut().unwrap();
    snapshot.gprs[10] ^= 1;
    *snapshot.csrs.get_mut(&Csr::MSCRATCH).unwrap() ^= 1;
    case.assert_finding(Kind::State, "hart 1: wrong a0, mscratch at the end");

    let mut case = Case::new();
    let address = case.program.harts[0].private[0].address + 16;
    case.corrupt(Slot { address, size: 1 }, |byte| !byte);
    case.assert_finding(
        Kind::State,
        &format!("wrong private memory at {address:#x}"),
    );
}

#[test]
fn a_finished_run_with_parts_missing_is_no_pass_and_no_finding() {
    let mut case = Case::new();
    case.observation.harts[0] = None;
    assert!(
        case.judge()
            .unwrap_err()
            .to_string()
            .contains("registers of hart 0")
    );
    let mut case = Case::new();
    case.observation.memory.pop();
    assert!(case.judge().is_err());
}

#[test]
fn logged_csrs_are_compared() {
    let corrupted = |wanted: fn(&Quantity) -> bool, change: fn(u64) -> u64| {
        let mut case = Case::new();
        case.corrupt(case.value(wanted).slot, change);
        case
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
fn an_sc_that_succeeds_without_a_reservation_is_a_finding() {
    let mut case = Case::new();
    case.corrupt(
        case.check(|e| *e == Expectation::StoreConditionalFails)
            .1
            .slot,
        |_| 0,
    );
    case.assert_finding(Kind::MemoryOrder, "no reservation: this SC must fail");
}

#[test]
fn interrupts_are_checked_against_their_landing_zones() {
    let mut case = Case::new();
    let (_, cause, _) = case.landing(|_| true);
    case.corrupt(cause, |cause| cause ^ 8);
    case.assert_finding(Kind::Interrupt, "in place of a");

    let mut case = Case::new();
    let (_, _, landing) = case.landing(|landing| !landing.pending);
    case.corrupt(landing.epc, |_| landing.zone.start - 4);
    case.assert_finding(Kind::Interrupt, "not in the landing zone");

    let mut case = Case::new();
    let (_, _, landing) = case.landing(|landing| !landing.witnesses.is_empty());
    case.corrupt(landing.witnesses[0], |value| value ^ 0x5a5a);
    case.assert_finding(Kind::Interrupt, "the registers do not fit its epc");

    let mut case = Case::new();
    let (_, _, landing) = case.landing(|landing| landing.pending);
    case.corrupt(landing.epc, |epc| epc + 4);
    case.assert_finding(Kind::Interrupt, "was due at");
}

#[test]
fn an_interrupt_at_the_right_epc_does_not_blame_the_epc() {
    let mut case = Case::new();
    let (_, cause, _) = case.landing(|landing| landing.pending);
    case.corrupt(cause, |cause| cause ^ 8);
    assert!(
        !case
            .assert_finding(Kind::Interrupt, "in place of")
            .details
            .contains("epc 0x")
    );

    let mut case = Case::new();
    let (_, _, landing) = case.landing(|landing| !landing.witnesses.is_empty());
    case.corrupt(landing.witnesses[0], |value| value ^ 0x5a5a);
    let details = case
        .assert_finding(Kind::Interrupt, "do not fit its epc")
        .details;
    assert!(details.starts_with("The epc is legal"), "{details}");
}

#[test]
fn an_instruction_that_does_not_trap_is_said_not_to() {
    let mut case = Case::new();
    let (_, address, _) = case.first(0, Op::Ecall);
    case.run_with(address, Inst::NOP, Snapshots::End);
    case.assert_finding(Kind::Trap, "did not trap");
}

#[test]
fn an_ipi_that_never_comes_is_lost() {
    let mut case = Case::new();
    let is_ipi = |landing: &Landing| matches!(landing.source, InterruptSource::Ipi { .. });
    let (receiver, _, landing) = case.landing(is_ipi);
    let InterruptSource::Ipi { sender, .. } = landing.source else {
        unreachable!()
    };
    // The sender's first store after a fence from the flag to the CLINT is the IPI.
    let to_clint = Inst::fence(isa::fence::R, isa::fence::O);
    let mut code = case
        .instructions(sender)
        .into_iter()
        .skip_while(|(_, _, inst)| *inst != to_clint);
    let (_, address, _) = code
        .find(|(_, _, inst)| inst.op.class() == isa::Class::Store)
        .unwrap();
    case.run_with(address, Inst::NOP, Snapshots::End);
    case.assert_finding(
        Kind::Interrupt,
        &format!("hart {receiver}: a machine software interrupt from hart {sender} was lost"),
    );
}

#[test]
fn an_interrupt_that_is_not_due_is_a_finding() {
    let mut case = Case::new();
    let (_, address, _) = case.first(1, Op::Mulh);
    case.run_with(address, Inst::new(Op::Ebreak), Snapshots::End);
    assert_eq!(case.observation.ending, Ending::StrayTrap { hart: 1 });
    case.assert_finding(Kind::Trap, "hart 1: an unplanned breakpoint");
    let snapshot = case.observation.harts[1].as_mut().unwrap();
    snapshot
        .csrs
        .insert(Csr::MCAUSE, Interrupt::MachineSoftware.cause(Xlen::Rv64));
    case.assert_finding(
        Kind::Interrupt,
        "hart 1: an unplanned machine software interrupt",
    );
}

#[test]
fn a_branch_that_goes_the_wrong_way_stops_the_run() {
    let mut case = Case::new();
    let ends_block = |&(block, address, inst): &(usize, u64, Inst)| {
        let block = &case.program.harts[0].blocks[block];
        // A landing zone ends in a short jump, which the interrupt may come before.
        inst.op == Op::Jal
            && inst.imm.abs() > 256
            && address + 4 == block.address + u64::from(block.bytes)
    };
    let (_, address, _) = case.instructions(0).into_iter().find(ends_block).unwrap();
    case.run_with(address, Inst::NOP, Snapshots::End);
    case.assert_finding(Kind::State, "hart 0: left its path");
}

#[test]
fn a_hang_says_where_each_hart_stood() {
    let mut case = Case::new();
    let (block, address, _) = case.first(0, Op::Mulh);
    case.run_with(address, Inst::jal(Reg::ZERO, 0), Snapshots::End);
    let diagnosis = case.assert_finding(Kind::Hang, &format!("in block {block} of"));
    assert!(diagnosis.summary.contains("hart 1 at"));

    case.observation.harts = vec![None, None];
    case.observation.memory.clear();
    case.assert_finding(Kind::Hang, "hart 0 out of reach");
}

#[test]
fn a_stale_read_is_forbidden_and_comes_before_what_it_causes() {
    let mut case = Case::new();
    // A load that follows its own hart's store to the same bytes, made to read the first value.
    let stale = case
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
    case.corrupt(slot, |_| initial);
    let diagnosis = case.assert_finding(Kind::MemoryOrder, &format!("section {section}:"));
    let cycle = diagnosis.cycle.unwrap();
    assert!(cycle.svg.contains("<svg") && cycle.litmus.unwrap().starts_with("RISCV"));

    case.observation.ending = Ending::Watchdog;
    case.assert_finding(Kind::MemoryOrder, &format!("section {section}:"));
}

#[test]
fn a_failed_assertion_takes_precedence_over_a_hang() {
    let mut case = Case::new();
    case.observation.ending = Ending::Wedged;
    case.assert_finding(Kind::Hang, "the CPU no longer answered");
    case.observation.assertion = Some(Assertion {
        file: "DCache.v".to_owned(),
        line: 7,
        text: "two owners".to_owned(),
        cycle: 100,
    });
    case.assert_finding(Kind::Assertion, "DCache.v:7: two owners");
}

#[test]
fn a_waived_failure_hides_none_that_cannot_follow_from_it() {
    let mut case = Case::new();
    let judge = |case: &Case, waive: &str| {
        let text =
            format!("version = 1\nbase = 'rocket2'\nerrata = [{{ name = 'e', waive = {waive} }}]");
        let mut judge = Judge::new(MemoryModel::Rvwmo);
        judge.errata = Profile::parse(&text, "test").unwrap().errata;
        let verdict = judge.judge(&case.program, &case.observation).unwrap();
        verdict.diagnosis.unwrap()
    };
    let last_signature = |case: &Case, hart: usize| {
        let mut checks = case.program.harts[hart].checks.iter();
        checks
            .rfind(|check| check.signature().is_some())
            .unwrap()
            .slot
    };
    let healthy = case.observation.clone();

    let address = case.program.sections[0].words[0].final_log;
    case.corrupt(Slot { address, size: 8 }, |value| !value);
    assert_eq!(
        judge(&case, "{ kind = 'memory-order' }").kind,
        Kind::MemoryOrder
    );
    case.corrupt(last_signature(&case, 0), |value| !value);
    assert_eq!(judge(&case, "{ kind = 'hang' }").kind, Kind::MemoryOrder);
    assert_eq!(judge(&case, "{ kind = 'memory-order' }").kind, Kind::State);

    // After a wrong trap, that hart's signature may be its effect, but not the other hart's.
    case.observation = healthy;
    let (hart, trap) = case.check(|e| {
        matches!(
            e,
            Expectation::Value {
                of: Quantity::TrapCsr(_),
                ..
            }
        )
    });
    case.corrupt(trap.slot, |value| value ^ 1);
    case.corrupt(last_signature(&case, hart), |value| !value);
    assert_eq!(judge(&case, "{ kind = 'trap' }").kind, Kind::Trap);
    case.corrupt(last_signature(&case, 1 - hart), |value| !value);
    assert_eq!(judge(&case, "{ kind = 'trap' }").kind, Kind::State);
}
