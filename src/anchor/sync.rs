//! The synchronisation anchor: barriers that cut a program into sections, and one-way flags.
//!
//! A barrier is a full fence, a store, a loop until every hart's store is seen, and a full fence.
//! So under RVWMO every access before it precedes every access after it in the global memory order,
//! and a section can be checked alone, given its words' first and last values.
//!
//! One barrier per section is enough, because adjacent sections share no word: the words of section
//! `k` are set during section `k - 1`, raced on during `k`, and read back during `k + 1`.

use super::dataflow::Race;
use crate::{
    emit::{Emitter, constant, firmware, fragment, log, operand, signature},
    isa::{Inst, Op, Reg, RegFile},
    program::Section,
    recording::FragmentKind,
};

/// The average time that a hart waits for another, counted in plain instructions.
const WAIT_COST: u64 = 60;

/// Whether neither of the last two sections raced on the word at `address`, so that the next
/// section may.
pub fn is_unused(e: &Emitter, address: u64) -> bool {
    let mut recent = e
        .sections()
        .iter()
        .rev()
        .take(2)
        .flat_map(|section| &section.words);
    recent.all(|word| word.address != address)
}

/// Ends the current section, if any, with a barrier, and starts one that races on the words at
/// `addresses`. [`is_unused`] must hold for each.
pub fn next_section(e: &mut Emitter, addresses: &[u64]) -> Race {
    let (mut race, harts) = (Race::default(), e.profile().harts);
    let mut words = Vec::new();
    for &address in addresses {
        words.extend(fragment::write(e, FragmentKind::SharedWord, |e| {
            let hart = e.rng().below(harts);
            select_hart_with_code(e, hart);
            race.initialise(e, address)
        }));
    }
    fragment::bookkeeping(e, close_section);
    e.sections_mut().push(Section {
        words,
        steps: vec![Vec::new(); harts],
        workloads: Vec::new(),
    });
    race
}

/// Ends the last section.
pub fn end_sections(e: &mut Emitter) {
    fragment::bookkeeping(e, |e| {
        close_section(e);
        log_final_values(e, 1);
    });
}

/// Has each hart with test code check its signature, and wait at the barrier that ends the section.
fn close_section(e: &mut Emitter) {
    log_final_values(e, 2);
    let number = e.sections().len() as u64 + 1;
    for hart in 0..e.profile().harts {
        if e.recorder().has_test_code(hart) {
            e.select(hart);
            if e.recorder().is_reducing() && !e.is_nearly_full() {
                // Start a new block, so that the register snapshot at its start can show which
                // register the reduced test code gets wrong.
                let next = e.plan_block(0);
                e.jump_to(next);
            }
            signature::check(e);
            e.taint_mut().clear_dependencies();
            firmware::call_barrier(e, number);
        }
    }
}

/// Logs the final values of the shared words of the section `back` sections ago (1 is the latest).
fn log_final_values(e: &mut Emitter, back: usize) {
    let Some(section) = e.sections().len().checked_sub(back) else {
        return;
    };
    for word in 0..e.sections()[section].words.len() {
        let harts = e.profile().harts;
        let hart = e.layout_rng().below(harts);
        select_hart_with_code(e, hart);
        let (link, size) = (e.reserved().link, e.xlen().bytes());
        let slot = log::allocate(e, 8);
        for offset in (0..8).step_by(size) {
            let address = e.sections()[section].words[word].address + offset;
            constant::load_address(e, link, e.profile().memory.shared_address(address));
            e.emit_racing(Inst::i(Op::load_xlen(e.xlen()), link, link, 0));
            log::store_at(e, slot.address + offset, RegFile::Int, link, size);
        }
        e.sections_mut()[section].words[word].final_log = slot.address;
    }
}

/// Selects `hart`, or if the reducer has dropped all its test code, the next hart that has some.
fn select_hart_with_code(e: &mut Emitter, hart: usize) {
    let mut harts = (hart..e.profile().harts).chain(0..hart);
    let hart = harts.find(|&hart| e.recorder().has_test_code(hart));
    e.select(hart.expect("the reducer keeps some code"));
}

/// A byte of memory by which one hart lets another go on. It is used once, and orders no accesses.
#[derive(Clone, Copy)]
pub struct Flag(u64);

impl Flag {
    /// Allocates a flag that has not been signalled yet.
    pub fn new(e: &mut Emitter) -> Self {
        Self(e.profile().memory.sync_address(e.memory_mut().new_flag()))
    }

    /// The address of the flag's byte, which holds 1 until the flag is signalled.
    pub fn address(self) -> u64 {
        self.0
    }

    /// Emits code that signals the flag. The store that does so is its last instruction.
    pub fn signal(self, e: &mut Emitter) {
        fragment::bookkeeping(e, |e| constant::load_address(e, e.reserved().link, self.0));
        e.emit_unsimulated(Inst::s(Op::Sb, e.reserved().link, Reg::ZERO, 0));
    }

    /// Has the selected hart spin until the flag is signalled.
    pub fn wait(self, e: &mut Emitter) {
        let seen = operand::destination(e, RegFile::Int);
        fragment::bookkeeping(e, |e| constant::load_address(e, e.reserved().link, self.0));
        e.add_cost(WAIT_COST);
        e.reserve(8);
        let poll = e.emit_unsimulated(Inst::i(Op::Lbu, seen, e.reserved().link, 0));
        e.emit_unsimulated(Inst::b(
            Op::Bne,
            seen,
            Reg::ZERO,
            e.blocks().offset_to_pc(poll.pc),
        ));
    }
}
