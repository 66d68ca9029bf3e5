//! Each detector fires: a healthy run on the model is spoiled in one way, before or after it runs.

use super::*;
use crate::{
    backend::{Snapshots, model::Model},
    finding::Kind,
    generate::Generator,
    isa::{self, Csr, Inst, Op, Reg},
    profile::Profile,
    program::{
        Action, Check, Ending, Expectation, InterruptSource, Landing, Quantity, Register, Segment,
        Slot,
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
    fn finds(&self, kind: Kind, words: &str) -> Diagnosis {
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

    fn spoil(&mut self, slot: Slot, change: impl Fn(u64) -> u64) {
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
    case.spoil(check.slot, |value| value ^ 1 << 40);
    let suspect = case
        .finds(Kind::State, "hart 1: a wrong result in section 2")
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
    let diagnosis = case.finds(Kind::State, &format!("hart 0: wrong {reg} after block 29"));
    assert!(diagnosis.details.contains("\n> "), "{}", diagnosis.details);
}

#[test]
fn a_wrong_result_cannot_just_be_overwritten() {
    let mut case = Case::new();
    let drawn = case
        .instructions(0)
        .into_iter()
        .filter(|(_, _, inst)| matches!(inst.op, Op::Mulhu | Op::Sraw | Op::Ori));
    let drawn: Vec<_> = drawn
        .filter(|(_, _, inst)| inst.rd != Reg::ZERO)
        .take(20)
        .collect();
    let mut found = 0;
    for &(_, address, inst) in &drawn {
        case.run_with(address, Inst::u(Op::Lui, inst.rd, 0x5a5a5), Snapshots::End);
        found += usize::from(case.judge().unwrap().diagnosis.is_some());
    }
    // Those in a landing zone need not run, or may be overwritten before the interrupt.
    assert!(drawn.len() == 20 && found >= 16, "{found}");
}

#[test]
fn the_end_state_is_compared() {
    let mut case = Case::new();
    let snapshot = case.observation.harts[1].as_mut().unwrap();
    snapshot.gprs[10] ^= 1;
    *snapshot.csrs.get_mut(&Csr::MSCRATCH).unwrap() ^= 1;
    case.finds(Kind::State, "hart 1: wrong a0, mscratch at the end");

    let mut case = Case::new();
    let address = case.program.harts[0].private[0].address + 16;
    case.spoil(Slot { address, size: 1 }, |byte| !byte);
    case.finds(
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
    let spoiled = |wanted: fn(&Quantity) -> bool, change: fn(u64) -> u64| {
        let mut case = Case::new();
        case.spoil(case.value(wanted).slot, change);
        case
    };
    spoiled(|of| *of == Quantity::TrapCsr(Csr::MCAUSE), |_| 1)
        .finds(Kind::Trap, "fetch access fault in place of");
    spoiled(|of| *of == Quantity::TrapCsr(Csr::MEPC), |pc| pc + 4).finds(Kind::Trap, "mepc is");
    spoiled(|of| *of == Quantity::VectorEntry, |pc| pc + 4).finds(Kind::Trap, "entered the vector");
    spoiled(|of| *of == Quantity::Csr(Csr::MIP), |bits| !bits).finds(Kind::State, "mip reads");
    spoiled(|of| matches!(of, Quantity::Retired(_)), |count| count + 1)
        .finds(Kind::State, "minstret advanced by");
}

#[test]
fn an_sc_that_must_fail_is_held_to_it() {
    let mut case = Case::new();
    case.spoil(
        case.check(|e| *e == Expectation::StoreConditionalFails)
            .1
            .slot,
        |_| 0,
    );
    case.finds(Kind::MemoryOrder, "succeeded with no reservation");
}

#[test]
fn interrupts_are_held_to_their_landing_zones() {
    let mut case = Case::new();
    let (_, cause, _) = case.landing(|_| true);
    case.spoil(cause, |cause| cause ^ 8);
    case.finds(Kind::Interrupt, "in place of a");

    let mut case = Case::new();
    let (_, _, landing) = case.landing(|landing| !landing.pending);
    case.spoil(landing.epc, |_| landing.zone.start - 4);
    case.finds(Kind::Interrupt, "not in the landing zone");

    let mut case = Case::new();
    let (_, _, landing) = case.landing(|landing| !landing.witnesses.is_empty());
    case.spoil(landing.witnesses[0], |value| value ^ 0x5a5a);
    case.finds(Kind::Interrupt, "the registers do not fit its epc");

    let mut case = Case::new();
    let (_, _, landing) = case.landing(|landing| landing.pending);
    case.spoil(landing.epc, |epc| epc + 4);
    case.finds(Kind::Interrupt, "was due at");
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
    case.finds(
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
    case.finds(Kind::Trap, "hart 1: an unplanned breakpoint");
    let snapshot = case.observation.harts[1].as_mut().unwrap();
    snapshot
        .csrs
        .insert(Csr::MCAUSE, Interrupt::MachineSoftware.cause(Xlen::Rv64));
    case.finds(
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
    case.finds(Kind::State, "hart 0: left its path");
}

#[test]
fn a_hang_says_where_each_hart_stood() {
    let mut case = Case::new();
    let (block, address, _) = case.first(0, Op::Mulh);
    case.run_with(address, Inst::jal(Reg::ZERO, 0), Snapshots::End);
    let diagnosis = case.finds(Kind::Hang, &format!("in block {block} of"));
    assert!(diagnosis.summary.contains("hart 1 at"));

    case.observation.harts = vec![None, None];
    case.observation.memory.clear();
    case.finds(Kind::Hang, "hart 0 out of reach");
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
    case.spoil(slot, |_| initial);
    let diagnosis = case.finds(Kind::MemoryOrder, &format!("section {section}:"));
    let cycle = diagnosis.cycle.unwrap();
    assert!(cycle.svg.contains("<svg") && cycle.litmus.unwrap().starts_with("RISCV"));

    case.observation.ending = Ending::Watchdog;
    case.finds(Kind::MemoryOrder, &format!("section {section}:"));
}
