//! Writes a program one instruction at a time, while the reference simulator runs it.
//!
//! So the writer knows every deterministic value, can aim addresses and branches with them, and
//! needs no second pass. Harts are written in turns, in an order in which they could really run.

mod blocks;
mod code;
mod cover;

mod firmware;
mod instruction;
mod log;
pub mod map;
pub mod pages;
mod pieces;
mod recall;
mod registers;
mod repeat;
mod taint;
pub mod tape;
mod trap;

use std::{ops::Range, sync::Arc};

use crate::random::Rng;
pub use code::Lane;
pub use instruction::Placed;

pub use map::Map;
pub use pages::PageTables;
pub use pieces::Session;
pub use repeat::{LOOP_BYTES, Loop};
pub use taint::Roles;
pub use tape::{Label, Notes};
pub use trap::TrapCsrs;

use crate::program::{
    Block, Check, Expected, HartPlan, Image, Origin, Program, Reach, Register, Role, Routine,
    Section, Segment, UNWRITTEN,
    layout::{self, merged},
};
use crate::{
    isa::{Csr, Extension, File, Mode, Reg, Xlen},
    iss::{Hart, Memory},
    profile::{Paging, Pattern, Profile},
};
use code::Lanes;
use pieces::Frame;
use taint::Taint;

pub struct Builder<'a> {
    pub profile: &'a Profile,
    pub map: &'a Map,
    pub xlen: Xlen,
    /// The choices of the open piece. How many it draws must not depend on the harts' state.
    pub dice: Rng,
    /// All other choices: registers, addresses of blocks, encodings.
    pub luck: Rng,
    pub roles: Roles,
    pub pages: Option<PageTables>,
    pub sections: Vec<Section>,
    pub reach: Reach,
    /// How likely an instruction that can be compressed is.
    pub compression: f64,
    errata: &'a [Pattern],
    /// As the reference simulator has left it, and as a run starts with it.
    memory: Memory,
    image: Vec<u8>,
    lanes: Lanes,
    harts: Vec<HartDraft>,
    current: usize,
    firmware: Vec<Routine>,
    flags_used: u64,
    session: Session<'a>,
    frame: Frame,
    notes: Notes,
}

struct HartDraft {
    iss: Hart,
    taint: Taint,
    /// CSRs that hold a value of the run's own.
    tainted_csrs: Vec<Csr>,
    /// The last is being written, in `lane`.
    blocks: Vec<Block>,
    lane: Option<Lane>,
    /// Whether new blocks may be checkpoints.
    may_halt: bool,
    checks: Vec<Check>,
    log_end: u64,
    /// Test instructions, and those with the scaffolding.
    instructions: u64,
    executed: u64,
    repeats: u64,
    past: cover::Past,
    last_start: Option<Arc<tape::Start>>,
}

impl<'a> Builder<'a> {
    /// Lays out the firmware and the page tables, and opens each hart's first block.
    pub fn new(
        profile: &'a Profile,
        map: &'a Map,
        errata: &'a [Pattern],
        mut dice: Rng,
        session: Session<'a>,
    ) -> Self {
        let mut luck = match (session, dice.bits()) {
            (Session::Cutting { layout, .. }, seed) => Rng::new(&[seed, layout]),
            (_, seed) => Rng::new(&[seed]),
        };
        let roles = Roles::draw(&mut dice);
        let pageable = profile.paging != Paging::None && PageTables::can_map(profile);
        let hart = |id| HartDraft {
            iss: Hart::new(profile, id),
            taint: Taint::new(&roles, profile.isa.has(Extension::F)),
            tainted_csrs: Vec::new(),
            blocks: Vec::new(),
            lane: None,
            may_halt: true,
            checks: Vec::new(),
            log_end: map.logs[id].start,
            instructions: 0,
            executed: 0,
            repeats: 0,
            past: cover::Past::default(),
            last_start: None,
        };
        let mut builder = Self {
            profile,
            map,
            xlen: profile.xlen(),
            roles,
            pages: pageable.then(|| PageTables::new(profile, map, &mut dice)),
            sections: Vec::new(),
            reach: Reach::default(),
            compression: 0.0,
            errata,
            memory: Memory::new(profile),
            image: vec![0; (map.code.end - map.base) as usize],
            lanes: Lanes::new(map.code.clone(), profile.avoided_page_tail(), &mut luck),
            harts: (0..profile.harts).map(hart).collect(),
            current: 0,
            firmware: Vec::new(),
            flags_used: 0,
            session,
            frame: Frame::root(dice.bits()),
            notes: Notes::default(),
            dice,
            luck,
        };
        builder.begin_session();
        let entries = builder
            .pages
            .as_mut()
            .map(|pages| std::mem::take(&mut pages.entries));
        for (address, entry) in entries.into_iter().flatten() {
            builder.preset_word(address, entry);
        }
        builder.link_firmware();
        builder
    }

    /// Writes the code of `hart` from now on.
    pub fn select(&mut self, hart: usize) {
        self.current = hart;
    }

    pub fn hart_id(&self) -> usize {
        self.current
    }

    fn hart(&self) -> &HartDraft {
        &self.harts[self.current]
    }

    fn hart_mut(&mut self) -> &mut HartDraft {
        &mut self.harts[self.current]
    }

    /// The selected hart, after all the code that it has so far.
    pub fn iss(&self) -> &Hart {
        &self.hart().iss
    }

    pub fn mode(&self) -> Mode {
        self.iss().mode
    }

    pub fn value(&self, reg: Reg) -> u64 {
        self.iss().x[reg.index()]
    }

    pub fn csr(&self, csr: Csr) -> u64 {
        self.iss().csr(csr)
    }

    /// The bits of a CSR that are the same on every run.
    pub fn known_bits(&self, csr: Csr) -> u64 {
        if self.is_tainted(csr) {
            0
        } else {
            let wrong = self.errata.iter().map(|pattern| pattern.wrong_bits(csr));
            wrong.fold(self.iss().known_bits(csr), |known, wrong| known & !wrong)
        }
    }

    pub fn is_tainted(&self, csr: Csr) -> bool {
        self.hart().tainted_csrs.contains(&csr)
    }

    pub fn set_tainted(&mut self, csr: Csr, tainted: bool) {
        let csrs = &mut self.hart_mut().tainted_csrs;
        csrs.retain(|&other| other != csr);
        csrs.extend(tainted.then_some(csr));
    }

    /// The instructions that the selected hart has run, waiting aside.
    pub fn executed(&self) -> u64 {
        self.hart().executed
    }

    fn section_index(&self) -> usize {
        self.sections.len().saturating_sub(1)
    }

    /// Whether only what it takes to end the program should still be written.
    pub fn is_nearly_full(&self) -> bool {
        let harts = self.harts.len();
        self.lanes.untouched() <= map::SPARE_LANES * harts
            || self.free_log_slots() == 0
            || self.map.flags.end - self.map.flags.start - self.flags_used < 4 * harts as u64
    }

    /// A byte that is not zero when a run starts.
    pub fn new_flag(&mut self) -> u64 {
        let flag = self.map.flags.start + self.flags_used;
        self.flags_used += 1;
        self.preset(flag, &[1]);
        flag
    }

    /// Sets what memory holds when a run starts.
    pub fn preset(&mut self, address: u64, bytes: &[u8]) {
        let start = (address - self.map.base) as usize;
        self.image[start..start + bytes.len()].copy_from_slice(bytes);
        self.memory
            .bytes_mut(address, bytes.len())
            .copy_from_slice(bytes);
    }

    /// Presets a value as wide as a register.
    pub fn preset_word(&mut self, address: u64, value: u64) {
        self.preset(address, &value.to_le_bytes()[..self.xlen.bytes()]);
    }

    /// Ends every hart, which must be in M-mode with interrupts off. `csrs` have all been written.
    pub fn finish(
        mut self,
        seed: u64,
        index: u64,
        origin: Origin,
        csrs: Vec<Csr>,
    ) -> (Program, Reach, Notes) {
        let harts: Vec<_> = (0..self.harts.len())
            .map(|hart| self.finish_hart(hart, &csrs))
            .collect();
        let logs = self.map.logs.iter().zip(&self.harts);
        let logs: Vec<_> = logs
            .map(|(log, hart)| log.start..hart.log_end.next_multiple_of(8))
            .collect();
        for log in &logs {
            self.preset(log.start, &vec![UNWRITTEN; (log.end - log.start) as usize]);
        }
        let private = harts
            .iter()
            .flat_map(|hart| &hart.private)
            .map(Segment::range);
        let checkpoints = |hart: &HartPlan| {
            hart.blocks
                .iter()
                .filter(|b| b.checkpoint)
                .map(|b| b.pc)
                .collect()
        };
        let lengths = self.harts.iter().map(|hart| hart.executed);
        let program = Program {
            seed,
            index,
            origin,
            xlen: self.xlen,
            written: self.written(&logs),
            image: Image {
                segments: self.segments(&logs),
                results: merged(private.chain(logs).collect(), 0),
                csrs,
                length: lengths.max().unwrap_or(0),
                checkpoints: harts.iter().map(checkpoints).collect(),
            },
            harts,
            sections: self.sections,
            firmware: self.firmware,
            supervisor_offset: self.pages.map_or(0, |pages| pages.supervisor_offset),
            instructions: self.harts.iter().map(|hart| hart.instructions).sum(),
            repeats: self.harts.iter().map(|hart| hart.repeats).sum(),
        };
        (program, self.reach, self.notes)
    }

    fn finish_hart(&mut self, hart: usize, csrs: &[Csr]) -> HartPlan {
        self.select(hart);
        let takes_part = self.takes_part(hart);
        self.scaffold(|b| {
            if takes_part {
                b.scrub();
            }
            b.exit();
        });
        let ints = (1..30).map(|number| self.expected(File::Int, Reg(number)));
        let floats = taint::members(self.hart().taint[File::Float].pool)
            .map(|reg| self.expected(File::Float, reg));
        let csrs = csrs.iter().map(|&csr| {
            let mask = self.known_bits(csr);
            Expected {
                register: Register::Csr(csr),
                value: self.csr(csr) & mask,
                mask,
            }
        });
        let end = ints
            .chain(floats)
            .chain(csrs)
            .filter(|expected| takes_part && expected.mask != 0)
            .collect();
        let private = [self.map.private(hart), self.map.guarded_part(hart)].map(|range| Segment {
            address: range.start,
            bytes: self
                .memory
                .bytes(range.start, (range.end - range.start) as usize)
                .to_vec(),
        });
        let draft = self.hart_mut();
        HartPlan {
            blocks: std::mem::take(&mut draft.blocks),
            checks: std::mem::take(&mut draft.checks),
            end,
            private: private.into(),
        }
    }

    fn expected(&self, file: File, reg: Reg) -> Expected {
        let (register, value, mask) = match file {
            File::Int => (Register::X(reg), self.value(reg), self.xlen.mask()),
            File::Float if self.profile.isa.has(Extension::D) => {
                (Register::F(reg.0), self.iss().f[reg.index()], u64::MAX)
            }
            File::Float => (
                Register::F(reg.0),
                self.iss().f[reg.index()],
                u32::MAX.into(),
            ),
        };
        let known = self.hart().taint[file].known & taint::bit(reg) != 0;
        let mask = if known { mask } else { 0 };
        Expected {
            register,
            value: value & mask,
            mask,
        }
    }

    /// What the reference simulator has written, and what it skips or only a real run decides.
    fn written(&self, logs: &[Range<u64>]) -> Vec<Range<u64>> {
        let (map, doubleword) = (self.map, |address: u64| address..address + 8);
        let noise = map
            .own
            .iter()
            .map(|own| own.start + map::NOISE_OFFSET as u64);
        let words = self.sections.iter().flat_map(|section| &section.words);
        let addresses = self.memory.written().chain(noise);
        let mut ranges: Vec<_> = addresses
            .chain(words.map(|word| word.address))
            .map(doubleword)
            .collect();
        ranges.push(map.arrivals.start..(map.flags.start + self.flags_used).next_multiple_of(8));
        ranges.extend_from_slice(logs);
        merged(ranges, 0)
    }

    fn segments(&self, logs: &[Range<u64>]) -> Vec<Segment> {
        let map = self.map;
        let mut ranges = vec![
            map.base..map.base + layout::TIMING_SEED_OFFSET + 8,
            map.base + layout::IMAGE_OFFSET..map.flags.end,
            map.guarded.clone(),
        ];
        let of_harts = map.own.iter().chain(&map.register_tables).chain(logs);
        ranges.extend(of_harts.cloned());
        ranges.extend(
            map.frames
                .iter()
                .map(|&frame| frame + map::FRAME_TAG_OFFSET..frame + map::PAGE),
        );
        ranges.extend(self.pages.as_ref().map(|pages| pages.extent.clone()));
        ranges.extend(self.lanes.used());
        let patches = self.firmware.iter().filter(|r| r.role == Role::Patch);
        ranges.extend(patches.map(|patch| patch.range.clone()));
        let segment = |range: Range<u64>| Segment {
            address: range.start,
            bytes: self.image[(range.start - map.base) as usize..(range.end - map.base) as usize]
                .to_vec(),
        };
        merged(ranges, 0).into_iter().map(segment).collect()
    }
}
