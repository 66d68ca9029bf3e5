//! The script that `gateware/rerun.py` follows for one program.

use std::ops::Range;

use super::{Job, firmware::Firmware};
use crate::{
    backend::Snapshots,
    program::{Filter, Image, layout},
    soc::{
        Description,
        registers::{self, *},
    },
};

/// For the boot, and the waits of a program too short to pay for them.
const WATCHDOG_BASE: u64 = 50_000;
const MOST_WORDS: usize = (1 << COUNT_BITS) - 1;

/// A copy of RAM, by its place in the window.
#[derive(Clone, Copy)]
pub struct Bank {
    pub number: u32,
    ram_base: u64,
    size: u32,
}

impl Bank {
    pub fn new(soc: &Description, number: u32) -> Self {
        Self {
            number,
            ram_base: soc.ram_base.into(),
            size: soc.ram_size,
        }
    }

    /// The offset of the byte at the harts' `address`.
    pub fn offset(self, address: u64) -> u32 {
        BANKS + self.number * self.size + (address - self.ram_base) as u32
    }

    /// The harts' addresses of the part that they cannot write.
    pub fn script_area(self) -> Range<u64> {
        let end = self.ram_base + u64::from(self.size);
        end - layout::reserved_bytes(self.size.into())..end
    }
}

/// Programs average about 11 cycles an instruction on Rocket, whose slowest takes under 70.
/// More harts contend for memory, and wait longer for each other.
pub fn watchdog_limit(soc: &Description, image: &Image) -> u32 {
    let cycles_an_instruction = (64 + 8 * soc.harts as u64) * u64::from(soc.slowdown);
    let cycles = image.length.saturating_mul(cycles_an_instruction);
    cycles.saturating_add(WATCHDOG_BASE).min(1 << 31) as u32
}

/// The register writes that have the sweep copy each run of lines that `ranges` touch.
pub fn sweeps(soc: &Description, ranges: &[Range<u64>]) -> Vec<[(u32, u32); 2]> {
    if soc.line_size == 0 {
        return Vec::new();
    }
    let line = u64::from(soc.line_size);
    let whole = |r: &Range<u64>| r.start / line * line..r.end.next_multiple_of(line);
    let used = ranges.iter().filter(|range| !range.is_empty());
    let writes = |run: Range<u64>| {
        let lines = (run.end - run.start) / line;
        [(SWEEP_START, run.start as u32), (SWEEP_LINES, lines as u32)]
    };
    let runs = layout::merged(used.map(whole).collect(), 0);
    runs.into_iter().map(writes).collect()
}

pub struct Script {
    pub words: Vec<u32>,
    bank: Bank,
}

impl Script {
    /// `salt` keeps the logs of this script apart from those that the SoC has seen before. It copies
    /// `monitor` to its place, which the simulator's host can do at no cost.
    pub fn new(
        soc: &Description,
        bank: Bank,
        job: &Job,
        firmware: &Firmware,
        monitor: &[u32],
        salt: u32,
    ) -> Self {
        let mut script = Self {
            words: Vec::new(),
            bank,
        };
        let limit = match job.snapshots {
            Snapshots::End => watchdog_limit(soc, job.image),
            // The host's pace counts then, so it keeps the time itself.
            Snapshots::Block => 0,
        };
        script.set(HOLD, HOLD_HARTS | HOLD_DEBUG);
        script.set(BANK, bank.number);
        script.set(LIMIT, limit);
        script.set(LOG_TAIL, 0);
        script.copy(MONITOR, monitor);

        let again = script.here();
        for &mark in &firmware.dump_marks {
            script.set(mark, 0);
        }
        let seed = bank.offset(bank.ram_base + layout::TIMING_SEED_OFFSET);
        script.command(OP_SEED, 1, seed);
        if job.snapshots == Snapshots::End {
            script.set(HOLD, 0);
            script.command(OP_WAIT, 0, 0);
            if let Some(filter) = job.filter {
                script.command(OP_END_IF_LAST, 0, 0);
                script.judge(soc, job.image, filter, salt);
                script.restore(filter);
                script.command(OP_AGAIN, 0, again);
            }
        }
        script.command(OP_END, 0, 0);
        script
    }

    fn here(&self) -> u32 {
        self.bank.offset(self.bank.script_area().start) + 4 * self.words.len() as u32
    }

    fn command(&mut self, operation: u32, count: usize, operand: u32) {
        self.words
            .extend([operation | (count as u32) << 4, operand]);
    }

    fn set(&mut self, offset: u32, word: u32) {
        self.copy(offset, &[word]);
    }

    fn copy(&mut self, offset: u32, words: &[u32]) {
        for (offset, words) in (offset..)
            .step_by(4 * MOST_WORDS)
            .zip(words.chunks(MOST_WORDS))
        {
            let is_fill = words.iter().all(|&word| word == words[0]);
            self.command(if is_fill { OP_FILL } else { OP_COPY }, words.len(), offset);
            self.words.extend(if is_fill { &words[..1] } else { words });
        }
    }

    fn gather(&mut self, operation: u32, range: &Range<u64>) {
        for start in range.clone().step_by(4 * MOST_WORDS) {
            let count = MOST_WORDS.min((range.end - start) as usize / 4);
            self.command(operation, count, self.bank.offset(start));
        }
    }

    fn judge(&mut self, soc: &Description, image: &Image, filter: &Filter, salt: u32) {
        for writes in sweeps(soc, &image.results) {
            for (register, value) in writes {
                self.set(register, value);
            }
            self.command(OP_WAIT, 0, 0);
        }
        for segment in &filter.certain {
            self.gather(OP_SUM, &segment.range());
        }
        let expected = filter.certain.iter().flat_map(|s| words(&s.bytes));
        self.command(OP_CHECK, 0, registers::digest(expected));
        for (label, log) in (0..).zip(&filter.logs) {
            self.command(OP_OPEN, 0, salt << LABEL_BITS | label);
            for range in &log.ranges {
                self.gather(OP_APPEND, range);
            }
            self.command(OP_CLOSE, 0, 0);
        }
    }

    fn restore(&mut self, filter: &Filter) {
        // First, so that no write-back of the last run lands on what is restored.
        self.set(HOLD, HOLD_HARTS | HOLD_DEBUG);
        for segment in &filter.restore {
            let words: Vec<_> = words(&segment.bytes).collect();
            self.copy(self.bank.offset(segment.address), &words);
        }
    }
}
