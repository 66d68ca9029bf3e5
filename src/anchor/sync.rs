//! The synchronisation anchor: barriers that cut a program into sections, and one-way flags.
//!
//! A barrier is a full fence, a store, a loop until every hart's store is seen, and a full fence. So
//! under RVWMO every access before it precedes every access after it in the global memory order, and
//! a section can be checked alone, given its words' first and last values.
//!
//! One barrier a section is enough, because neighbours share no word: the words of section `k` are
//! set during section `k - 1`, raced on during `k`, and read back during `k + 1`.

use super::dataflow::Race;
use crate::{
    emit::{Builder, Label},
    isa::{File, Inst, Op, Reg},
    program::Section,
};

/// What waiting for another hart takes on average, in plain instructions.
const WAIT_COST: u64 = 60;

/// Whether the next section may race on the word at `address`.
pub fn is_free(b: &Builder, address: u64) -> bool {
    let mut recent = b
        .sections
        .iter()
        .rev()
        .take(2)
        .flat_map(|section| &section.words);
    recent.all(|word| word.address != address)
}

/// Ends the open section, if any, and starts one that races on the free words at `addresses`.
pub fn next_section(b: &mut Builder, addresses: &[u64]) -> Race {
    let mut race = Race::default();
    let mut words = Vec::new();
    for &address in addresses {
        words.extend(b.piece(Label::Word, |b| {
            let hart = b.dice.below(b.profile.harts);
            select_from(b, hart);
            race.initialise(b, address)
        }));
    }
    b.scaffold(close_section);
    b.sections.push(Section {
        words,
        steps: vec![Vec::new(); b.profile.harts],
    });
    race
}

/// Ends the last section.
pub fn end_sections(b: &mut Builder) {
    b.scaffold(|b| {
        close_section(b);
        log_final_values(b, 1);
    });
}

fn close_section(b: &mut Builder) {
    log_final_values(b, 2);
    let number = b.sections.len() as u64 + 1;
    for hart in 0..b.profile.harts {
        if b.takes_part(hart) {
            b.select(hart);
            b.end_block_of_cut();
            b.check_signature();
            b.forget_sources();
            b.call_barrier(number);
        }
    }
}

/// Logs the words of the section that is `back` from the end of the list.
fn log_final_values(b: &mut Builder, back: usize) {
    let Some(section) = b.sections.len().checked_sub(back) else {
        return;
    };
    for word in 0..b.sections[section].words.len() {
        let hart = b.luck.below(b.profile.harts);
        select_from(b, hart);
        let (link, size) = (b.roles.link, b.xlen.bytes());
        let slot = b.log_slot(8);
        for offset in (0..8).step_by(size) {
            let address = b.sections[section].words[word].address + offset;
            b.load_address(link, b.profile.memory.for_races(address));
            b.emit_racing(Inst::i(b.xlen.load(), link, link, 0));
            b.log_at(slot.address + offset, File::Int, link, size);
        }
        b.sections[section].words[word].final_log = slot.address;
    }
}

/// Selects `hart`, or the next that takes part.
fn select_from(b: &mut Builder, hart: usize) {
    let mut harts = (hart..b.profile.harts).chain(0..hart);
    let hart = harts.find(|&hart| b.takes_part(hart));
    b.select(hart.expect("a cut leaves some code"));
}

/// Lets one hart tell another to go on. It is used once, and orders no memory by itself.
#[derive(Clone, Copy)]
pub struct Flag(u64);

impl Flag {
    pub fn new(b: &mut Builder) -> Self {
        Self(b.profile.memory.for_signals(b.new_flag()))
    }

    /// The last instruction is the one that gives the signal.
    pub fn signal(self, b: &mut Builder) {
        b.scaffold(|b| b.load_address(b.roles.link, self.0));
        b.emit_waiting(Inst::s(Op::Sb, b.roles.link, Reg::ZERO, 0));
    }

    pub fn wait(self, b: &mut Builder) {
        let seen = b.fresh(File::Int);
        b.scaffold(|b| b.load_address(b.roles.link, self.0));
        b.charge(WAIT_COST);
        b.reserve(8);
        let poll = b.emit_waiting(Inst::i(Op::Lbu, seen, b.roles.link, 0));
        b.emit_waiting(Inst::b(Op::Bne, seen, Reg::ZERO, b.offset_to(poll.pc)));
    }
}
