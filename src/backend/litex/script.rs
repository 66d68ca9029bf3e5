//! Builds a script: the list of commands with which the gateware's sequencer (`gateware/rerun.py`)
//! starts, checks and reruns one program.

use std::ops::Range;

use super::{firmware::Firmware, packed_logs::Packing, watchdog};
use crate::{
    backend::job::{Job, Snapshots},
    program::{Image, RerunFilter, layout},
    soc::{
        Description,
        registers::{self, *},
    },
};

/// The most words of memory that one script command can act on.
const MAX_COMMAND_WORDS: usize = (1 << COUNT_BITS) - 1;

/// One of the SoC's two copies of RAM. The harts run in one while the host fills the other.
#[derive(Clone, Copy)]
pub struct Bank {
    /// Which copy of RAM this is: 0 or 1.
    pub number: u32,
    ram_base: u64,
    /// The size of the bank in bytes.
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

    /// The offset in the host's window of the byte that the harts see at `address`.
    pub fn offset(self, address: u64) -> u32 {
        BANKS + self.number * self.size + (address - self.ram_base) as u32
    }

    /// The addresses, as the harts see them, of the area at the end of RAM that holds the
    /// sequencer's script. The harts cannot write it.
    pub fn script_area(self) -> Range<u64> {
        let end = self.ram_base + u64::from(self.size);
        end - layout::reserved_bytes(self.size.into())..end
    }

    /// The addresses of the ring buffer in which the gateware queues compressed logs. It takes the
    /// last part of the script area.
    pub fn packed_ring(self) -> Range<u64> {
        let Range { start, end } = self.script_area();
        end - (end - start) / u64::from(PACKED_SHARE)..end
    }
}

/// The register writes that make the gateware copy the cache lines of `ranges` to RAM through the
/// CPU's coherent port: one pair for each stretch of adjacent lines.
pub fn line_copy_writes(soc: &Description, ranges: &[Range<u64>]) -> Vec<[(u32, u32); 2]> {
    if soc.line_size == 0 {
        return Vec::new();
    }
    let line = u64::from(soc.line_size);
    let whole_lines = |r: &Range<u64>| r.start / line * line..r.end.next_multiple_of(line);
    let used = ranges.iter().filter(|range| !range.is_empty());
    let writes = |run: Range<u64>| {
        let lines = (run.end - run.start) / line;
        [
            (READBACK_START, run.start as u32),
            (READBACK_LINES, lines as u32),
        ]
    };
    let runs = layout::merged(used.map(whole_lines).collect(), 0);
    runs.into_iter().map(writes).collect()
}

/// The encoded commands that the gateware's sequencer follows for one job.
pub struct Script {
    pub words: Vec<u32>,
    /// Which of the SoC's two copies of RAM the script's job runs in.
    bank: Bank,
    /// The layout for compressing the job's logs. `None` if they are sent uncompressed.
    pub packing: Option<Packing>,
}

impl Script {
    /// Builds the script for `job`. `salt` keeps the gateware from dropping a log as a repeat of an
    /// earlier job's. The script copies `monitor` to the boot memory; pass an empty slice if the
    /// host writes that memory itself. With `may_pack`, logs are compressed if there is room.
    pub fn new(
        soc: &Description,
        bank: Bank,
        job: &Job,
        firmware: &Firmware,
        monitor: &[u32],
        salt: u32,
        may_pack: bool,
    ) -> Self {
        let mut script = Self {
            words: Vec::new(),
            bank,
            packing: None,
        };
        let limit = match job.snapshots {
            Snapshots::End => watchdog::limit(soc, job.image),
            // Turn the gateware's cycle limit off: the harts wait for the host at each block, so
            // the host enforces the limit itself.
            Snapshots::Block => 0,
        };
        script.set(HOLD, HOLD_HARTS | HOLD_DEBUG);
        script.set(BANK, bank.number);
        script.set(LIMIT, limit);
        script.set(PATIENCE, watchdog::patience(soc, job));
        script.set(LOG_TAIL, 0);
        script.copy(MONITOR, monitor);
        script.write_device_addresses(soc);

        let packing_set_up = script.words.len();
        let packed = job.filter.filter(|_| may_pack);
        if packed.is_some() {
            // Reserve two commands, as harmless writes. `pack_logs` overwrites them once the
            // script's length is known.
            (0..2).for_each(|_| script.set(LOG_TAIL, 0));
        }

        let loop_start = script.next_offset();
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
                script.check_and_log(soc, job.image, filter, salt);
                script.restore(filter);
                script.command(OP_AGAIN, 0, loop_start);
            }
        }
        script.command(OP_END, 0, 0);
        if let Some(filter) = packed {
            script.pack_logs(filter, packing_set_up);
        }
        script
    }

    /// Turns on log compression, if there is room. Appends the packer's table to the script, and
    /// leaves the memory after it for the packer's histories. Overwrites the two commands at word
    /// index `set_up` with ones that clear the histories and start the packer.
    fn pack_logs(&mut self, filter: &RerunFilter, set_up: usize) {
        let area = self.bank.packed_ring().start - self.bank.script_area().start;
        let room = (area as usize / 4).saturating_sub(self.words.len());
        let lengths: Vec<_> = filter.logs.iter().map(|log| log.bytes() / 4).collect();
        let Some(packing) = Packing::new(&lengths, room) else {
            return;
        };
        let (table, history_start) = (self.next_offset(), self.words.len() + lengths.len());
        self.words.extend(packing.table(history_start));
        let (histories, end) = (self.next_offset(), self.words.len());
        self.copy(histories, &vec![0; packing.history_words()]);
        self.set(PACK_TABLE, table);
        let commands = self.words.split_off(end);
        self.words[set_up..][..commands.len()].copy_from_slice(&commands);
        self.packing = Some(packing);
    }

    /// A script for an ELF: it clears `zeros`, releases the harts, and ends without waiting for
    /// them. No watchdog runs. With `has_header`, it also fills in the header of
    /// `firmware/layout.h`.
    pub fn for_executable(
        soc: &Description,
        bank: Bank,
        monitor: &[u32],
        zeros: &[Range<u64>],
        has_header: bool,
    ) -> Self {
        let mut script = Self {
            words: Vec::new(),
            bank,
            packing: None,
        };
        for (register, value) in [
            (HOLD, HOLD_HARTS | HOLD_DEBUG),
            (BANK, bank.number),
            (LIMIT, 0),
            (LOG_TAIL, 0),
        ] {
            script.set(register, value);
        }
        script.copy(MONITOR, monitor);
        for range in zeros {
            script.copy(
                bank.offset(range.start),
                &vec![0; (range.end - range.start) as usize / 4],
            );
        }
        if has_header {
            script.write_device_addresses(soc);
            script.command(
                OP_SEED,
                1,
                bank.offset(bank.ram_base + layout::TIMING_SEED_OFFSET),
            );
        }
        script.set(HOLD, 0);
        script.command(OP_END, 0, 0);
        script
    }

    /// Writes the header words that tell the harts where the external interrupt lines, the device
    /// with side effects and the DMA master are.
    fn write_device_addresses(&mut self, soc: &Description) {
        let bank = self.bank;
        let dma_address = if soc.has_dma { soc.device_address } else { 0 };
        self.set(
            bank.offset(bank.ram_base + layout::LINES_OFFSET),
            soc.lines_word,
        );
        for (offset, address) in [
            (layout::DEVICE_OFFSET, soc.device_address),
            (layout::DMA_OFFSET, dma_address),
        ] {
            self.copy(bank.offset(bank.ram_base + offset), &[address, 0]);
        }
    }

    /// The offset in the gateware's window at which the next command will lie.
    fn next_offset(&self) -> u32 {
        self.bank.offset(self.bank.script_area().start) + 4 * self.words.len() as u32
    }

    /// Appends one script command, which applies `operation` to `count` words.
    fn command(&mut self, operation: u32, count: usize, operand: u32) {
        self.words
            .extend([operation | (count as u32) << 4, operand]);
    }

    /// Appends a command that writes `word` to `offset` in the gateware's window.
    fn set(&mut self, offset: u32, word: u32) {
        self.copy(offset, &[word]);
    }

    /// Appends commands that write `words` from `offset` on. A run of equal words is stored once.
    fn copy(&mut self, offset: u32, words: &[u32]) {
        for (offset, words) in (offset..)
            .step_by(4 * MAX_COMMAND_WORDS)
            .zip(words.chunks(MAX_COMMAND_WORDS))
        {
            let is_fill = words.iter().all(|&word| word == words[0]);
            self.command(if is_fill { OP_FILL } else { OP_COPY }, words.len(), offset);
            self.words.extend(if is_fill { &words[..1] } else { words });
        }
    }

    /// Appends commands that apply `operation` to each word of `range`, given in hart addresses.
    fn gather(&mut self, operation: u32, range: &Range<u64>) {
        for start in range.clone().step_by(4 * MAX_COMMAND_WORDS) {
            let count = MAX_COMMAND_WORDS.min((range.end - start) as usize / 4);
            self.command(operation, count, self.bank.offset(start));
        }
    }

    /// Appends the commands that follow each run: copy the cached results to RAM, check the digest
    /// of the predicted values, and queue the logs.
    fn check_and_log(&mut self, soc: &Description, image: &Image, filter: &RerunFilter, salt: u32) {
        for writes in line_copy_writes(soc, &image.results) {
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

    /// Appends the commands that undo a run's changes to RAM, for the next run.
    fn restore(&mut self, filter: &RerunFilter) {
        // Hold the harts in reset first, so that no late cache write-back overwrites the restored
        // RAM.
        self.set(HOLD, HOLD_HARTS | HOLD_DEBUG);
        for segment in &filter.restore {
            let words: Vec<_> = words(&segment.bytes).collect();
            self.copy(self.bank.offset(segment.address), &words);
        }
    }
}
