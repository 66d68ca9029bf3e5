//! An erratum removes from programs exactly what it describes, and leaves similar code in.

use crate::{
    generate::Generator,
    isa::{self, Class, Csr, Inst, Op, Reg, fence},
    profile::Profile,
    program::{Block, Expectation, InterruptSource, Program, Register, Step, elf},
};

/// The `rocket2` profile with the extra TOML `keys`, and one erratum if its `avoid` rule is given.
fn profile(keys: &str, avoid: Option<&str>) -> Profile {
    let erratum = avoid.map_or(String::new(), |avoid| {
        format!("{{ name = 'e', avoid = {avoid} }}")
    });
    let text = format!("version = 1\nbase = 'rocket2'\nerrata = [{erratum}]\n{keys}");
    Profile::parse(&text, "test").unwrap()
}

/// Checks that `count` finds something in programs generated without the erratum `avoid`, and
/// nothing in those generated with it. Returns the latter.
#[track_caller]
fn assert_avoided(keys: &str, avoid: &str, count: impl Fn(&Program) -> usize) -> Vec<Program> {
    let [plain, steered] = [None, Some(avoid)].map(|avoid| {
        let generator = Generator::new(&profile(keys, avoid)).unwrap();
        (0..6)
            .map(|index| generator.program(3, index).0)
            .collect::<Vec<_>>()
    });
    assert!(
        plain.iter().map(&count).sum::<usize>() > 0,
        "nothing to avoid"
    );
    assert_eq!(steered.iter().map(&count).sum::<usize>(), 0);
    steered
}

/// The instructions of each block, with their pcs.
fn blocks(program: &Program) -> Vec<Vec<(u64, Inst)>> {
    let blocks = program.harts.iter().flat_map(|hart| &hart.blocks);
    let code = blocks.map(|block| {
        let (mut pc, mut code) = (block.pc, Vec::new());
        while pc < block.pc + u64::from(block.bytes) {
            let bits = program.code_at(pc).unwrap();
            code.extend(isa::decode(bits, program.xlen).map(|inst| (pc, inst)));
            pc += isa::length(bits) as u64;
        }
        code
    });
    code.collect()
}

/// How many of the program's instructions satisfy `holds`.
fn count(program: &Program, holds: impl Fn(Inst) -> bool) -> usize {
    let code = blocks(program).concat();
    code.into_iter().filter(|&(_, inst)| holds(inst)).count()
}

/// Counts the pairs of instructions at most `within` apart in a block that satisfy `is_pair`, also
/// across the back edge of a loop.
fn count_pairs(program: &Program, within: usize, is_pair: impl Fn(Inst, Inst) -> bool) -> usize {
    let mut pairs = 0;
    for block in blocks(program) {
        let mut trace = Vec::new();
        for (index, &(pc, inst)) in block.iter().enumerate() {
            trace.push(inst);
            if inst.op == Op::Bne && inst.imm < 0 {
                let target = pc.wrapping_add_signed(inst.imm.into());
                let start = block.iter().position(|&(pc, _)| pc == target);
                let body = &block[start.unwrap_or(index + 1).min(index + 1)..=index];
                trace.extend(body.iter().map(|&(_, inst)| inst));
            }
        }
        for (index, &second) in trace.iter().enumerate() {
            let earlier = &trace[index.saturating_sub(within)..index];
            pairs += earlier
                .iter()
                .filter(|&&first| is_pair(first, second))
                .count();
        }
    }
    pairs
}

/// The racing accesses, fences and branches of all harts in all sections.
fn racing_steps(program: &Program) -> impl Iterator<Item = &Step> {
    (program.sections.iter()).flat_map(|section| section.steps.iter().flatten())
}

#[test]
fn an_instruction_pair_is_avoided_in_private_code_and_loops() {
    let avoid = "{ instructions = ['div', 'rem'], after = ['divu', 'remu'], within = 12 }";
    let is_pair = |first: Inst, second: Inst| {
        matches!(first.op, Op::Divu | Op::Remu) && matches!(second.op, Op::Div | Op::Rem)
    };
    let programs = assert_avoided("weights.mul_div = 5", avoid, |p| {
        count_pairs(p, 12, is_pair)
    });
    assert!(count_pairs(&programs[0], 12, |first, second| is_pair(second, first)) > 0);
}

#[test]
fn a_dependent_pair_is_avoided_and_an_independent_one_stays() {
    let avoid = "{ instructions = ['divu'], after = ['mulh'], dependent = true, within = 7 }";
    let is_pair = |a: Inst, b: Inst| (a.op, b.op) == (Op::Mulh, Op::Divu);
    let is_dependent =
        |a: Inst, b: Inst| is_pair(a, b) && [b.rs1, b.rs2].contains(&a.rd) && a.rd != Reg::ZERO;
    let keys = "memory.ram_size = '1M'\nweights = { mul_div = 12, loops = 0, length = 2 }";
    let programs = assert_avoided(keys, avoid, |p| count_pairs(p, 7, is_dependent));
    assert!(programs.iter().any(|p| count_pairs(p, 7, is_pair) > 0));
}

#[test]
fn a_result_is_not_overwritten_soon_and_its_instruction_stays() {
    let avoid = "{ after = ['div', 'divu'], overwrites = true, within = 4 }";
    let is_slow = |inst: Inst| matches!(inst.op, Op::Div | Op::Divu) && inst.rd != Reg::ZERO;
    let is_pair = |a: Inst, b: Inst| is_slow(a) && b.op.rd() == a.op.rd() && b.rd == a.rd;
    let keys = "weights = { mul_div = 8, loops = 0 }";
    let programs = assert_avoided(keys, avoid, |p| count_pairs(p, 4, is_pair));
    assert!(count(&programs[0], is_slow) > 0);
}

#[test]
fn a_pair_of_atomics_or_fences_is_avoided_in_races() {
    let keys = "weights.amos = 4\nweights.lr_sc = 4";
    let is_pair = |a: Inst, b: Inst| a.op.class() == Class::Amo && b.op.class() == Class::Lr;
    let avoid = "{ instructions = ['lr'], after = ['amo'], within = 6 }";
    let programs = assert_avoided(keys, avoid, |p| count_pairs(p, 6, is_pair));
    assert!(count_pairs(&programs[0], 12, |first, second| is_pair(second, first)) > 0);

    let is_pair =
        |a: Inst, b: Inst| a == Inst::fence(fence::RW, fence::R) && b.op.class() == Class::Amo;
    let avoid = "{ instructions = ['amo'], after = ['fence rw,r'], within = 4 }";
    assert_avoided(keys, avoid, |p| count_pairs(p, 4, is_pair));
}

#[test]
fn an_access_size_or_an_ordering_is_avoided_in_races() {
    let is_store = |step: &Step| {
        isa::decode(step.encoding, isa::Xlen::Rv64)
            .unwrap()
            .op
            .class()
            == Class::Store
    };
    let halves = |p: &Program, stores| {
        racing_steps(p)
            .filter(|s| s.size == 2 && is_store(s) == stores)
            .count()
    };
    let programs = assert_avoided("", "{ size = 2, access = 'read' }", |p| halves(p, false));
    assert!(programs.iter().any(|program| halves(program, true) > 0));
    assert_avoided(
        "choices.clint_subword = false",
        "{ size = 2, access = 'write' }",
        |p| count(p, |inst| inst.op == Op::Sh),
    );

    let swaps = |p: &Program, bits| count(p, |i| i.op == Op::AmoswapW && (i.aq, i.rl) == bits);
    let avoid = "{ instructions = ['amoswap.w.aq'] }";
    let programs = assert_avoided("", avoid, |p| swaps(p, (true, false)));
    assert!(
        programs
            .iter()
            .any(|program| swaps(program, (false, true)) > 0)
    );
}

#[test]
fn a_mode_is_avoided_in_programs_and_firmware() {
    let (keys, avoid) = (
        "weights.privilege = 0\nweights.paging = 0",
        "{ instructions = ['wfi'], mode = 'm' }",
    );
    let machine_only = format!("modes = 'm'\npaging = 'none'\n{keys}");
    let programs = assert_avoided(&machine_only, avoid, |p| count(p, |i| i.op == Op::Wfi));
    let wfi = isa::encode(Inst::new(Op::Wfi)).to_le_bytes();
    let sleeps = |avoid| {
        let file = elf::export(&programs[0].image, &profile(&machine_only, avoid), 0).unwrap();
        file.windows(4).any(|word| word == wfi)
    };
    assert!(sleeps(None) && !sleeps(Some(avoid)));

    let generator = Generator::new(&profile("", Some(avoid))).unwrap();
    assert!((0..4).any(|index| generator.program(3, index).1.of(Op::Wfi) > 0));
}

#[test]
fn the_set_up_and_the_handlers_keep_to_errata() {
    let writes_mcause = |inst: Inst| inst.accessed_csr() == Some(Csr::MCAUSE) && inst.writes_csr();
    let avoid = "{ csr = 'mcause', access = 'write' }";
    let programs = assert_avoided("", avoid, |p| count(p, writes_mcause));
    assert!(
        count(&programs[0], |inst| inst.accessed_csr()
            == Some(Csr::MCAUSE))
            > 0
    );

    assert_avoided("", "{ csr = 'mtval' }", |p| {
        count(p, |inst| inst.accessed_csr() == Some(Csr::MTVAL))
            + usize::from(p.image.csrs.contains(&Csr::MTVAL))
    });
}

#[test]
fn an_erratum_on_interrupted_loads_keeps_loads_out_of_waiting_loops() {
    let avoid = "{ instructions = ['load'], interrupted = true }";
    let in_zones = |program: &Program, class| {
        let zones: Vec<_> = (program.harts.iter().flat_map(|hart| &hart.checks))
            .filter_map(|check| match &check.expectation {
                Expectation::Interrupt(landing) if !landing.pending => Some(landing),
                _ => None,
            })
            .collect();
        let in_zone = |pc| zones.iter().any(|landing| landing.zone.contains(&pc));
        let code = blocks(program).concat().into_iter();
        code.filter(|&(pc, inst)| in_zone(pc) && inst.op.class() == class)
            .count()
    };
    let programs = assert_avoided("", avoid, |p| in_zones(p, Class::Load));
    assert!(in_zones(&programs[0], Class::Alu) > 0);
}

#[test]
fn an_erratum_on_misaligned_jalr_removes_only_odd_targets() {
    let avoid = "{ instructions = ['jalr'], misaligned = true }";
    // Counts the `jalr`s with an odd target. The base register's value is taken from the register
    // snapshot at the start of the next block, so a `jalr` that overwrites its base is skipped.
    let odd_jumps = |program: &Program| {
        let blocks_after = program
            .harts
            .iter()
            .flat_map(|hart| hart.blocks.iter().skip(1).map(Some).chain([None]));
        let jumps = blocks(program).into_iter().zip(blocks_after);
        let is_odd = |(code, next): &(Vec<(u64, Inst)>, Option<&Block>)| {
            let jump = code.last().map(|&(_, inst)| inst);
            let jump = jump.filter(|jump| jump.op == Op::Jalr && jump.rd != jump.rs1);
            jump.zip(*next).is_some_and(|(jump, next)| {
                let base = Register::in_file(isa::RegFile::Int, jump.rs1);
                let change = next.changes.iter().find(|change| change.register == base);
                change.is_some_and(|base| (base.value ^ jump.imm as u64) & 1 == 1)
            })
        };
        jumps.filter(is_odd).count()
    };
    let programs = assert_avoided("", avoid, odd_jumps);
    let jumps_back = |inst: Inst| inst.op == Op::Jalr && inst.imm < 0;
    assert!(
        programs
            .iter()
            .any(|program| count(program, jumps_back) > 0)
    );
}

#[test]
fn an_acquire_or_one_kind_of_fence_is_avoided_in_races_and_in_locks() {
    let keys = "weights.locks = 4\nweights.amos = 4";
    let programs = assert_avoided(keys, "{ instructions = ['acquire'] }", |p| {
        count(p, |i| i.aq)
    });
    assert!(programs.iter().any(|p| count(p, |i| i.rl) > 0));
    assert_avoided(keys, "{ instructions = ['fence r,r'] }", |p| {
        count(p, |inst| inst == Inst::fence(fence::R, fence::R))
    });
}

#[test]
fn an_erratum_on_asynchronous_pending_interrupts_keeps_those_that_a_hart_raises_itself() {
    let pending = |program: &Program, is_asynchronous: bool| {
        let checks = program.harts.iter().flat_map(|hart| &hart.checks);
        let sources = checks.filter_map(|check| match &check.expectation {
            Expectation::Interrupt(landing) if landing.pending => Some(landing.source),
            _ => None,
        });
        let is_own =
            |source| matches!(source, InterruptSource::SelfIpi | InterruptSource::CsrWrite);
        sources
            .filter(|&source| is_own(source) != is_asynchronous)
            .count()
    };
    let keys = "weights.interrupts_anywhere = 4\nweights.pending_interrupts = 4";
    let avoid = "{ feature = 'asynchronous_pending_interrupts' }";
    let programs = assert_avoided(keys, avoid, |program| pending(program, true));
    assert!(programs.iter().any(|program| pending(program, false) > 0));
}
