//! The code around a reproducer's test: the start, the loop over rounds, and the write to `tohost`.
//!
//! After its test each hart waits for the others. Then the results are judged and memory is
//! restored, and the harts meet again before the next round.

use super::{
    code::{UNPLANNED_TRAP_LABEL, done_label},
    data::Data,
    judge::{self, FAIL_LABEL},
    slice::ReducedProgram,
    text::Statement,
};
use crate::{
    isa::{Csr, Extension, status},
    program::{
        elf::{PASSED, ROUNDS_SYMBOL},
        layout,
    },
};

/// What a reproducer writes to `tohost` after a wrong result.
pub const WRONG_RESULT: u64 = 3;
/// What a reproducer writes to `tohost` after an unplanned trap.
pub const UNPLANNED_TRAP: u64 = 5;

/// One cache line for `tohost` and the count of rounds, and one for the harts' barrier counters.
pub const HOST_AREA_BYTES: u64 = 2 * LINE_BYTES;
/// The assumed size of a cache line.
const LINE_BYTES: u64 = 64;
/// The instructions of a round that are not the test's, apart from evictions.
const ROUND_OVERHEAD: u64 = 1000;

/// The name and the definition of an assembler macro that stores a constant word.
pub const PUT_MACRO: (&str, &str) = (
    "put",
    ".macro put address, value; li t0, \\address; li t1, \\value; sw t1, 0(t0); .endm",
);

/// Writes the assembly that starts the harts, repeats the test and reports the result.
pub struct Harness<'a> {
    /// The reduced program that the reproducer is made from.
    pub subject: &'a ReducedProgram<'a>,
    /// The memory that the test needs initialised and restored.
    pub data: &'a Data,
    /// The physical address of `tohost`.
    pub host_area: u64,
    /// Whether each hart empties its data caches after a round, so that every round starts cold.
    pub evicts: bool,
}

/// Turns lines of assembly into statements with no label and no comment.
fn plain(statements: &[&str]) -> Vec<Statement> {
    statements
        .iter()
        .map(|&text| Statement::plain(text))
        .collect()
}

impl Harness<'_> {
    /// The harts that have test code.
    fn harts(&self) -> impl Iterator<Item = usize> {
        self.subject.traces.keys().copied()
    }

    /// The address of the barrier counter of the hart at `position` among those with test code.
    fn barrier_counter(&self, position: usize) -> u64 {
        self.subject
            .profile
            .memory
            .sync_address(self.host_area + LINE_BYTES + 4 * position as u64)
    }

    /// The end of the RAM that a hart reads to empty its caches.
    fn eviction_end(&self) -> u64 {
        let (cache, map) = (self.subject.profile.cache, self.subject.profile.memory);
        let largest = cache
            .last_level_bytes
            .unwrap_or(cache.way_bytes * cache.ways as u64);
        map.ram_base + (2 * largest).min(map.ram_size)
    }

    /// The data that the host reads: `tohost`, `fromhost` and the count of rounds.
    pub fn host_data(&self) -> Vec<Statement> {
        let profile = self.subject.profile;
        let lines = (self.eviction_end() - profile.memory.ram_base) / profile.cache.line_bytes;
        let restored: usize = self.data.restored.values().map(|words| words.len()).sum();
        let length = self.subject.program.image.length
            + ROUND_OVERHEAD
            + 8 * restored as u64
            + 4 * lines * u64::from(self.evicts);
        plain(&[
            "tohost: .dword 0; fromhost: .dword 0; .size tohost, 8; .size fromhost, 8",
            &format!("{ROUNDS_SYMBOL}: .word 0, ROUNDS, {length}"),
            &format!(".zero {}", HOST_AREA_BYTES - 28),
        ])
    }

    /// The code that all harts share: reset, the barrier, cache eviction and the write to `tohost`.
    pub fn common(&self) -> Vec<Statement> {
        let profile = self.subject.profile;
        let avoided = profile
            .errata
            .iter()
            .filter_map(|erratum| erratum.avoid.as_ref()?.csr.as_deref());
        let has_hart_id = profile.has_traps()
            && avoided
                .filter_map(Csr::from_name)
                .all(|csr| csr != Csr::MHARTID);
        let mut code = plain(&[if has_hart_id {
            "reset: csrr a0, mhartid"
        } else {
            "reset:"
        }]);
        code.extend(self.harts().map(|hart| {
            Statement::plain(format!("li t0, {hart}; bne a0, t0, 1f; j hart{hart}; 1:"))
        }));
        code.push(Statement::plain(if profile.firmware_sleeps() {
            "wfi; j 1b"
        } else {
            "j 1b"
        }));
        let (first, end) = (
            self.barrier_counter(0),
            self.barrier_counter(self.harts().count()),
        );
        let leave_mprv = match profile.has_traps() {
            true => format!("li t0, {:#x}; csrc mstatus, t0; ", status::MPRV),
            false => String::new(),
        };
        let (ram, line) = (profile.memory.ram(), profile.cache.line_bytes);
        let lines = [
            format!(
                "meet: fence; lw t2, 0(a0); addi t2, t2, 1; sw t2, 0(a0); li t0, {first:#x}; li t1, {end:#x}"
            ),
            "1: lw a0, 0(t0); blt a0, t2, 1b; addi t0, t0, 4; bne t0, t1, 1b; fence; ret"
                .to_owned(),
            format!(
                "evict: la t0, ram; 1: lw t1, 0(t0); addi t0, t0, {line}; bltu t0, a1, 1b; ret"
            ),
            format!("{UNPLANNED_TRAP_LABEL}: {leave_mprv}li a0, {UNPLANNED_TRAP}; j end"),
            format!("{FAIL_LABEL}: li a0, {WRONG_RESULT}"),
            // Evict the caches after writing `tohost`, so that the value reaches RAM for a host
            // that cannot see into a write-back cache.
            format!(
                "end: fence; la t0, tohost; sw a0, 0(t0); sw zero, 4(t0); li a1, {:#x}; jal evict; j end",
                ram.end - line
            ),
        ];
        code.extend(lines.map(|line| Statement::prominent(line, "")));
        code
    }

    /// What `hart` does between its test and the next round.
    pub fn after_test(&self, hart: usize) -> Vec<Statement> {
        let (subject, profile) = (self.subject, self.subject.profile);
        let position = self.harts().position(|other| other == hart).unwrap_or(0);
        let meet = Statement::plain(format!(
            "li a0, {:#x}; jal meet",
            self.barrier_counter(position)
        ));
        let mut code = vec![Statement::plain(format!("{}:", done_label(hart)))];
        code.extend(judge::check_registers(subject, hart));
        code.push(meet.clone());
        if judge::judging_hart(subject) == Some(hart) {
            code.extend(judge::check_memory(subject));
        }
        let restored = self.data.restored.get(&hart).into_iter().flatten();
        code.extend(
            restored
                .map(|(address, value)| Statement::plain(format!("put {address:#x}, {value:#x}"))),
        );
        if position == 0 && self.data.header_words.contains(&layout::TIMING_SEED_OFFSET) {
            // Stream workloads derive their values from the seed. Change it, so that stale values
            // from this round are wrong in the next.
            let seed = layout::TIMING_SEED_OFFSET;
            code.push(Statement::plain(format!(
                "la t0, ram; lw t1, {seed}(t0); addi t1, t1, 1234; sw t1, {seed}(t0)"
            )));
        }
        if self.evicts {
            code.push(Statement::plain(format!(
                "li a1, {:#x}; jal evict",
                self.eviction_end()
            )));
        }
        code.push(meet);
        if position == 0 {
            code.extend(plain(&[
                &format!("la t0, {ROUNDS_SYMBOL}; srli t2, t2, 1; sw t2, 0(t0); lw t1, 4(t0)"),
                &format!("li a0, {PASSED}; blt t2, t1, 1f; j end; 1:"),
            ]));
        }
        if profile.isa.has(Extension::Zifencei) {
            code.push(Statement::plain("fence.i"));
        }
        code.push(Statement::plain(format!("j hart{hart}")));
        code
    }
}
