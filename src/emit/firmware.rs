//! Code outside the harts' blocks: links the routines of firmware/ into a program, and calls them.

use super::{
    constant,
    emitter::Emitter,
    ram_map::{PATCH_BYTES, SKEW_STATE_OFFSET},
};
use crate::{
    isa::{self, Assembled, Inst, Mode, Op, Reg, RegFile, Symbols, Xlen},
    profile::Feature,
    program::{Role, layout},
};

/// The source of the start-up code, which sends each hart to its first block.
const START: &str = include_str!("../../firmware/start.s");
/// The source of the trap vector, for M-mode and for S-mode.
const VECTOR: &str = include_str!("../../firmware/vector.s");
/// The source of the routine in which a hart waits for all others.
const BARRIER: &str = include_str!("../../firmware/barrier.s");

/// The trap vector has an entry for each standard interrupt.
const VECTOR_ENTRIES: u64 = 12;
/// The register in which the exit routine expects the hart's status.
const EXIT_STATUS: Reg = Reg(31);

/// Puts the firmware into memory, and opens each hart's first block.
pub fn link(e: &mut Emitter) {
    let (map, symbols) = (e.map(), symbols(e));
    let start = assemble(e, Role::Start, START, map.start_routine, &symbols);
    assemble(e, Role::Barrier, BARRIER, map.barrier_routine, &symbols);
    let symbols = symbols.with_value("SUPERVISOR", 0);
    assemble(e, Role::MachineVector, VECTOR, map.machine_vector, &symbols);
    if e.profile().has_mode(Mode::Supervisor) {
        let symbols = symbols.with_value("SUPERVISOR", 1);
        assemble(
            e,
            Role::SupervisorVector,
            VECTOR,
            map.supervisor_vector,
            &symbols,
        );
    }
    let exit = map.base + layout::EXIT_OFFSET..map.base + layout::IMAGE_OFFSET;
    e.memory.add_routine(Role::Exit, exit);

    preset_jump(e, map.base + layout::ENTRY_OFFSET, map.start_routine);
    for hart in 0..e.profile().harts {
        e.select(hart);
        let first = e.plan_block(0);
        preset_jump(
            e,
            start.labels["first_blocks"] + 4 * hart as u64,
            first.address(),
        );
        e.hart_mut().iss.pc = first.address();
        e.begin_block(first);
        if !e.recorder.has_test_code(hart) {
            // A hart with no test code counts as having arrived at every barrier, so that no other
            // hart waits for it.
            e.memory
                .preset(map.barrier_count(hart), &i32::MAX.to_le_bytes());
        }
    }
}

/// The constants and register names that the firmware's assembly sources use.
pub(super) fn symbols(e: &Emitter) -> Symbols {
    let (profile, map, reserved) = (e.profile(), e.map(), e.reserved());
    // The shifts of a full-period xorshift generator.
    let (right, left) = match e.xlen() {
        Xlen::Rv32 => (17, 5),
        Xlen::Rv64 => (7, 17),
    };
    let has_skew = profile.weight(Feature::TimingNoise) > 0.0;
    Symbols::default()
        .with_register("a", reserved.firmware[0])
        .with_register("b", reserved.firmware[1])
        .with_register("c", reserved.firmware[2])
        .with_register("data", reserved.data)
        .with_register("link", reserved.link)
        .with_register("resume", reserved.resume)
        .with_value("HARTS", profile.harts as u64)
        .with_value(
            "ARRIVALS",
            profile.memory.sync_address(map.barrier_count(0)),
        )
        .with_value("NOISE", SKEW_STATE_OFFSET as u64)
        .with_value("SHIFT_RIGHT", right)
        .with_value("SHIFT_LEFT", left)
        .with_value("SKEW", if has_skew { layout::MAX_SKEW } else { 0 })
        .with_value("SLEEPS", profile.firmware_sleeps().into())
        .with_value("ENTRIES", VECTOR_ENTRIES)
        .with_value("EXIT", map.base + layout::EXIT_OFFSET)
        .with_value("EXIT_STRAY_TRAP", layout::EXIT_STRAY_TRAP)
}

/// Assembles `source` into the program's memory at `origin`, and records it as a routine.
fn assemble(
    e: &mut Emitter,
    role: Role,
    source: &str,
    origin: u64,
    symbols: &Symbols,
) -> Assembled {
    let assembled = isa::assemble(source, origin, e.xlen(), symbols);
    let assembled = assembled.expect("the firmware assembles");
    e.memory.preset(origin, &assembled.bytes);
    e.memory
        .add_routine(role, origin..origin + assembled.bytes.len() as u64);
    assembled
}

/// Puts a jump to the address `to` at the address `from` of the initial memory.
fn preset_jump(e: &mut Emitter, from: u64, to: u64) {
    let jump = Inst::jal(Reg::ZERO, to.wrapping_sub(from) as i32);
    e.memory.preset_code(from, &[jump]);
}

/// Writes code into the code area, outside every hart's blocks, and returns its physical address.
pub fn place_outside_blocks(e: &mut Emitter, code: &[Inst]) -> u64 {
    let bytes = 4 * code.len() as u64;
    let mut chunk = e.plan_block(bytes);
    let address = chunk.advance(bytes);
    e.memory.preset_code(address, code);
    e.code.give_back(chunk);
    address
}

/// Writes a routine that the harts will rewrite, and gives its physical address. `None` if the
/// page for such routines is full.
///
/// The place comes from `Emitter::rng`, so that the routine keeps its cache set in a reduced
/// program.
pub fn place_patch(e: &mut Emitter, code: &[Inst]) -> Option<u64> {
    let slots = e.map().patches.clone().step_by(PATCH_BYTES as usize);
    let first = e.rng().below(slots.clone().count());
    place_patch_in(e, slots.clone().skip(first).chain(slots.take(first)), code)
}

/// Puts `code` in the first of `slots` that is free, and gives its address.
pub fn place_patch_in(
    e: &mut Emitter,
    mut slots: impl Iterator<Item = u64>,
    code: &[Inst],
) -> Option<u64> {
    let start = slots.find(|&slot| e.memory.routines().iter().all(|r| r.range.start != slot))?;
    e.memory.preset_code(start, code);
    e.memory
        .add_routine(Role::Patch, start..start + 4 * code.len() as u64);
    Some(start)
}

/// The `jal` that, written next, calls the routine at a physical address.
pub fn call_instruction(e: &mut Emitter, address: u64) -> Inst {
    e.reserve(4);
    Inst::jal(e.reserved().link, e.blocks().offset_to_address(address))
}

/// Emits a call that waits until every hart has reached barrier `number`, counted from 1. The
/// caller must hold no claimed register, because the call clobbers three.
pub fn call_barrier(e: &mut Emitter, number: u64) {
    let clobbered @ [number_reg, count_pointer, _] = e.reserved().firmware;
    constant::load_immediate(e, number_reg, number);
    let count = e.map().barrier_count(e.hart_id());
    constant::load_address(e, count_pointer, e.profile().memory.sync_address(count));
    let call = call_instruction(e, e.map().barrier_routine);
    e.emit_unsimulated(call);
    for reg in clobbered {
        e.taint_mut().set_known(RegFile::Int, reg, false);
    }
}

/// Ends the selected hart's last block with a jump to the exit routine.
pub(super) fn exit(e: &mut Emitter) {
    let status = layout::EXIT_FINISHED as i32;
    e.emit_unsimulated(Inst::i(Op::Addi, EXIT_STATUS, Reg::ZERO, status));
    let routine = e.map().base + layout::EXIT_OFFSET;
    e.place(Inst::jal(Reg::ZERO, e.blocks().offset_to_address(routine)));
    e.close_block();
}
