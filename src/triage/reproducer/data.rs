//! The memory that a reproducer loads, and the part of it that each round has to restore.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    slice::{ReducedProgram, Slice},
    text::{Piece, Statement},
    trace::{in_ram, words},
};
use crate::{
    finding::Criterion,
    program::{Role, TableEntry, Translation, layout},
    triage::reference::PAGE,
};

/// The most values in one data directive.
const VALUES_PER_STATEMENT: usize = 4;

/// The memory that a reproducer must initialise, and restore between rounds.
pub struct Data {
    /// Every word whose initial value matters, by its address, with that value.
    pub words: BTreeMap<u64, u32>,
    /// For each hart, the words that it restores between rounds, with their initial values. They
    /// are keyed by the address that the hart uses, which may be an uncached alias.
    pub restored: BTreeMap<usize, BTreeMap<u64, u32>>,
    /// The offsets of the words of `firmware/layout.h` that the test reads.
    pub header_words: BTreeSet<u64>,
}

impl Data {
    pub fn new(subject: &ReducedProgram, slice: &Slice) -> Self {
        let (program, profile) = (subject.program, subject.profile);
        let base = profile.memory.ram_base;
        let mut data = Self {
            words: BTreeMap::new(),
            restored: BTreeMap::new(),
            header_words: BTreeSet::new(),
        };
        let visits = || {
            subject
                .traces
                .values()
                .flat_map(|trace| trace.visits.values())
        };
        let written = |is_setup| -> BTreeSet<_> {
            let writes = visits()
                .filter(|visit| visit.is_setup == is_setup)
                .flat_map(|visit| &visit.writes);
            writes.map(|&word| in_ram(profile, word)).collect()
        };
        // The only memory that the set-up writes is the state of the random delays. That state must
        // not be restored between rounds.
        let (random_state, written) = (written(true), written(false));
        let shared_words = program.sections.iter().flat_map(|section| &section.words);
        let shared_words: BTreeSet<_> = shared_words.map(|word| word.address).collect();
        let mut restored_once = BTreeSet::new();
        for &hart in slice.harts.keys() {
            for (used, is_restored) in words_of_hart(subject, slice, hart) {
                let word = in_ram(profile, used);
                let mut instructions = slice.instructions.range(..word + 4).rev();
                let is_code = instructions
                    .next()
                    .is_some_and(|(address, last)| address + last.length() > word);
                if word < base + layout::EXIT_OFFSET {
                    data.header_words.insert(word - base);
                    continue;
                } else if is_code
                    || shared_words.contains(&(word / 8 * 8))
                    || subject.is_in_log(word)
                {
                    continue;
                }
                let value = value_at_start(subject, word);
                data.words.insert(word, value);
                let may_change = written.contains(&word)
                    || program.written.iter().any(|range| range.contains(&word));
                // Without coherent caches, every hart has a copy of its own to restore.
                if is_restored
                    && may_change
                    && !random_state.contains(&word)
                    && (restored_once.insert(word) || profile.memory.uncached_base.is_some())
                {
                    data.restored.entry(hart).or_default().insert(used, value);
                }
            }
        }
        // Each round stores the same first value to a racing word. If the last round's value
        // stayed there, the loss of that store could not show.
        if let Some(&hart) = slice.harts.keys().next() {
            for word in shared_words.iter().flat_map(|&word| [word, word + 4]) {
                let (used, value) = (
                    profile.memory.shared_address(word),
                    value_at_start(subject, word),
                );
                data.words.insert(word, value);
                data.restored.entry(hart).or_default().insert(used, value);
            }
        }
        data
    }

    /// The words that are not zero, as directives.
    pub fn pieces(&self, base: u64) -> Vec<Piece> {
        let is_needed = |word: u64| self.words.get(&word).is_some_and(|&value| value != 0);
        let doublewords: BTreeSet<_> = self
            .words
            .keys()
            .filter(|&&word| is_needed(word))
            .map(|word| word / 8 * 8)
            .collect();
        let mut values = Vec::new();
        for address in doublewords {
            match [address, address + 4].map(|word| self.words.get(&word).copied().map(u64::from)) {
                [Some(low), Some(high)] => values.push((address, 8, high << 32 | low)),
                [Some(low), None] => values.push((address, 4, low)),
                [None, high] => values.push((address + 4, 4, high.unwrap_or(0))),
            }
        }
        let statement = |same: &[(u64, u64, u64)]| {
            let directive = if same[0].1 == 8 { ".dword" } else { ".word" };
            let numbers = Vec::from_iter(same.iter().map(|(.., value)| format!("{value:#x}")));
            Statement::plain(format!("{directive} {}", numbers.join(", ")))
        };
        let piece = |run: &[(u64, u64, u64)]| Piece {
            offset: run[0].0 - base,
            statements: run
                .chunk_by(|a, b| a.1 == b.1)
                .flat_map(|same| same.chunks(VALUES_PER_STATEMENT))
                .map(statement)
                .collect(),
        };
        values
            .chunk_by(|a, b| a.0 + a.1 == b.0)
            .map(piece)
            .collect()
    }
}

/// The word at `address` in the program's image.
fn value_at_start(subject: &ReducedProgram, address: u64) -> u32 {
    let bytes = subject.program.image.at_start(address..address + 4).bytes;
    u32::from_le_bytes(bytes[..].try_into().unwrap_or_default())
}

/// The words whose initial values a hart may read, each with whether a round has to restore it.
fn words_of_hart(subject: &ReducedProgram, slice: &Slice, hart: usize) -> BTreeMap<u64, bool> {
    let (program, mut needed) = (subject.program, BTreeMap::new());
    let visits = subject.traces[&hart].visits.iter();
    // Include dropped instructions: each still takes up its address, so its fetch reads page
    // tables.
    for (address, visit) in
        visits.filter(|(at, _)| slice.harts[&hart].kept.contains(at) || slice.dropped.contains(at))
    {
        let is_dropped_load = slice.dropped.contains(address)
            && visit.instructions.iter().any(|inst| inst.op.size() > 0);
        let is_handler = matches!(
            program.routine_at(*address),
            Some(Role::InterruptHandler | Role::InterruptWait)
        );
        // A load that misses its hart's store reads the value from before, so that matters too.
        let may_be_stale = matches!(subject.criterion, Criterion::Required { .. })
            && program.routine_at(*address).is_none();
        let reads = match may_be_stale {
            true => &visit.reads,
            false => &visit.first_reads,
        };
        for &word in reads.iter().filter(|_| !is_dropped_load) {
            // Keep all of the interrupt handler's state, since the traces may have missed its rare
            // paths. It needs no restoring: the handler leaves it ready for its next use.
            let state = program
                .written
                .iter()
                .find(|range| is_handler && range.contains(&word));
            for word in state.cloned().unwrap_or(word..word + 4).step_by(4) {
                *needed.entry(word).or_default() |= !is_handler;
            }
        }
    }
    for translation in &program.harts[hart].translations {
        let stale = translation
            .change
            .iter()
            .flat_map(|change| stale_path(subject, translation, change.old));
        needed.extend(stale.map(|word| (word, true)));
    }
    if matches!(subject.criterion, Criterion::Required { hart: judged, .. } if *judged == hart) {
        let slots = subject.judged_slots().into_iter();
        needed.extend(
            slots
                .flat_map(|slot| words(slot.address, slot.size.into()))
                .map(|(word, _)| (word, true)),
        );
    }
    needed
}

/// The words that an access would read if the core still translated it through the `old` page-table
/// entry.
fn stale_path(subject: &ReducedProgram, translation: &Translation, old: TableEntry) -> Vec<u64> {
    let (bytes, ram) = (
        subject.program.xlen.bytes() as u64,
        subject.profile.memory.ram(),
    );
    let span = |level: usize| PAGE * (PAGE / bytes).pow(level as u32);
    let (mut entry, mut path) = (old, vec![(old.address, bytes)]);
    while entry.is_pointer() && entry.level > 0 && ram.contains(&entry.target()) {
        let level = entry.level - 1;
        let address = entry.target() + translation.address / span(level) % (PAGE / bytes) * bytes;
        let stored = subject
            .program
            .image
            .at_start(address..address + bytes)
            .bytes;
        let value = stored
            .iter()
            .rfold(0, |high, &low| high << 8 | u64::from(low));
        entry = TableEntry {
            level,
            address,
            value,
        };
        path.push((address, bytes));
    }
    path.extend(
        entry
            .is_leaf()
            .then(|| (entry.target() + translation.address % span(entry.level), 8)),
    );
    let all = path
        .into_iter()
        .filter(|(address, _)| ram.contains(address))
        .flat_map(|(address, size)| words(address, size));
    let is_loaded = |word: &u64| {
        subject
            .program
            .image
            .segments
            .iter()
            .any(|segment| segment.range().contains(word))
    };
    all.map(|(word, _)| word).filter(is_loaded).collect()
}
