//! Ends every hart's code, and collects what an emitter holds into a [`Program`].

use std::ops::Range;

use super::{
    emitter::Emitter,
    firmware, fragment,
    ram_map::{FRAME_TAG_OFFSET, PAGE, SAVED_LINK_OFFSET, SKEW_STATE_OFFSET},
    register_set::members,
};
use crate::{
    isa::{Inst, Op, Reg, RegFile},
    program::{
        Expected, HartPlan, Image, Origin, Program, ProgramStats, Register, Role, Segment,
        UNWRITTEN,
        layout::{self, merged},
    },
    recording::DebugInfo,
};

/// A finished program, with its statistics and what the generator recorded about it.
pub struct Emitted {
    /// The image to run, and the results to expect.
    pub program: Program,
    /// The counts of the program's instructions, traps and coverage points.
    pub stats: ProgramStats,
    /// What the generator knows beyond the program itself, such as the reducer's recording.
    pub debug_info: DebugInfo,
}

/// Emits each hart's exit, and builds the program. Every hart must be in M-mode with interrupts
/// off.
pub fn finish(mut e: Emitter, seed: u64, index: u64) -> Emitted {
    let harts: Vec<_> = (0..e.harts.len())
        .map(|hart| finish_hart(&mut e, hart))
        .collect();
    let logs: Vec<_> = e.harts.iter().map(|hart| hart.log.used_range()).collect();
    for log in &logs {
        e.memory
            .preset(log.start, &vec![UNWRITTEN; (log.end - log.start) as usize]);
    }
    let private = harts.iter().flat_map(|hart| &hart.private);
    let results = private.map(Segment::range).chain(logs.iter().cloned());
    let checkpoints = |hart: &HartPlan| {
        let blocks = hart.blocks.iter().filter(|block| block.checkpoint);
        blocks.map(|block| block.pc).collect()
    };
    let counts = || e.harts.iter().map(|hart| hart.counts);
    let generator = e.profile().generator;
    let mut program = Program {
        seed,
        index,
        origin: Origin {
            mix: e.rate_factors().clone(),
            cut: None,
        },
        xlen: e.xlen(),
        written: writable_ranges(&e, &logs),
        image: Image {
            segments: initial_segments(&e, &logs),
            results: merged(results.collect(), 0),
            csrs: e.supported().snapshot_csrs.clone(),
            length: counts().map(|c| c.executed + c.waiting).max().unwrap_or(0),
            checkpoints: harts.iter().map(checkpoints).collect(),
        },
        harts,
        firmware: e.memory.routines().to_vec(),
        supervisor_offset: e
            .page_tables()
            .map_or(0, |tables| tables.supervisor_offset()),
        instructions: counts().map(|counts| counts.test).sum(),
        repeats: counts().map(|counts| counts.repeated).sum(),
        longest_stretch: None,
        sections: e.sections,
    };
    let exposures = e.harts.iter().map(|hart| &hart.exposure);
    let in_handlers = exposures.map(|x| x.handler_instructions).max().unwrap_or(0);
    program.image.length += in_handlers;
    // Count the longest loop twice, since the code after it may have been fetched already.
    let longest = counts().map(|c| c.longest_loop).max().unwrap_or(0);
    program.longest_stretch = (generator > 1).then_some(2 * longest + in_handlers);
    Emitted {
        program,
        stats: e.stats,
        debug_info: e.recorder.into_debug_info(),
    }
}

/// Emits the exit of hart `id`, and collects its blocks, checks and expected final state.
fn finish_hart(e: &mut Emitter, id: usize) -> HartPlan {
    e.select(id);
    let has_test_code = e.recorder.has_test_code(id);
    fragment::bookkeeping(e, |e| {
        if has_test_code {
            overwrite_tainted_registers(e);
        }
        firmware::exit(e);
    });
    let end = if has_test_code {
        final_state(e)
    } else {
        Vec::new()
    };
    let private = e.map().owned_by(id);
    HartPlan {
        blocks: e.blocks_mut().take_blocks(),
        checks: e.hart_mut().log.take_checks(),
        interrupt_windows: std::mem::take(&mut e.hart_mut().exposure.windows),
        end,
        private: private
            .map(|range| e.memory.current_segment(range))
            .collect(),
        translations: std::mem::take(&mut e.hart_mut().translations),
    }
}

/// Gives every tainted register a known value, so that the final snapshot can check them all.
fn overwrite_tainted_registers(e: &mut Emitter) {
    let signature = e.reserved().signature;
    for reg in members(!e.taint().known(RegFile::Int)) {
        e.emit(Inst::i(Op::Addi, reg, signature, reg.0.into()));
    }
    for reg in members(e.registers().writable(RegFile::Float) & !e.taint().known(RegFile::Float)) {
        e.emit(Inst::r(Op::FmvWX, reg, signature, Reg::ZERO));
    }
}

/// The values that the selected hart's registers and CSRs must have at its exit, where known.
fn final_state(e: &Emitter) -> Vec<Expected> {
    let expected = |file, reg| e.hart().expected(e.profile(), file, reg);
    // The exit routine clobbers x30 and x31.
    let ints = (1..30).map(|number| expected(RegFile::Int, Reg(number)));
    let floats =
        members(e.registers().writable(RegFile::Float)).map(|reg| expected(RegFile::Float, reg));
    let csrs = e.supported().snapshot_csrs.iter().map(|&csr| {
        let mask = e.known_csr_bits(csr);
        Expected {
            register: Register::Csr(csr),
            value: e.iss().csr(csr) & mask,
            mask,
        }
    });
    let all = ints.chain(floats).chain(csrs);
    all.filter(|expected| expected.mask != 0).collect()
}

/// All memory that a run may change: what the ISS wrote, and what is written by code that the ISS
/// does not run.
fn writable_ranges(e: &Emitter, logs: &[Range<u64>]) -> Vec<Range<u64>> {
    let map = e.map();
    let data_areas = map.data_areas.iter();
    let skew_states = data_areas.map(|area| area.start + SKEW_STATE_OFFSET as u64);
    let shared_words = e.sections.iter().flat_map(|section| &section.words);
    let doublewords = (e.memory.simulated().written())
        .chain(skew_states)
        .chain(shared_words.map(|word| word.address));
    let mut ranges: Vec<_> = doublewords.map(|address| address..address + 8).collect();
    ranges.push(map.barrier_count(0)..e.memory.free_flags().start.next_multiple_of(8));
    ranges.extend_from_slice(logs);
    for (frame, area) in map.interrupt_frames.iter().zip(&map.data_areas) {
        let saved_link = area.start + SAVED_LINK_OFFSET as u64;
        ranges.extend([frame.clone(), saved_link..saved_link + 8]);
    }
    merged(ranges, 0)
}

/// The parts of RAM that a run reads, which are all that a target has to load.
fn initial_segments(e: &Emitter, logs: &[Range<u64>]) -> Vec<Segment> {
    let map = e.map();
    let last_from_target = match e.profile().uses_agents() {
        true => layout::DMA_OFFSET,
        false => layout::TIMING_SEED_OFFSET,
    };
    let mut ranges = vec![
        map.base..map.base + last_from_target + 8,
        map.base + layout::IMAGE_OFFSET..map.flags.end,
        map.fault_page.clone(),
    ];
    let per_hart = map
        .data_areas
        .iter()
        .chain(&map.register_tables)
        .chain(logs);
    ranges.extend(per_hart.cloned());
    if let Some(last) = map.interrupt_frames.last() {
        ranges.push(map.interrupt_handler.start..last.end);
    }
    let frames = map.shared_frames.iter();
    ranges.extend(frames.map(|&frame| frame + FRAME_TAG_OFFSET..frame + PAGE));
    ranges.extend(e.page_tables().map(|tables| tables.used_range()));
    if let Some(frames) = map.remap_frames {
        ranges.extend(frames.ranges().into_iter().chain(frames.edges(PAGE)));
    }
    ranges.extend(e.code.used_ranges());
    let patches = e.memory.routines().iter().filter(|r| r.role == Role::Patch);
    ranges.extend(patches.map(|patch| patch.range.clone()));
    let ranges = merged(ranges, 0).into_iter();
    ranges
        .map(|range| e.memory.initial_segment(range))
        .collect()
}
