//! Code that is rewritten while the program runs. A hart must see it after its own `fence.i`.

use crate::{
    anchor::sync::Flag,
    emit::{Emitter, constant, firmware, fragment, operand, ram_map::PATCH_BYTES},
    generate::{kind::Kind, rates},
    isa::{self, Extension, Inst, Op, Reg, RegFile, fence},
    profile::Feature,
    program::coverage::{Area, op_id},
};

/// The kinds of self-modifying code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::CodePatching, 0.1, rewrite_own_code)];

/// How many instructions a rewritable routine has before its return.
const PATCH_INSTRUCTIONS: u64 = 3;

/// Whether programs may rewrite their code: the core has `fence.i`, and no erratum rules it out.
pub fn is_supported(e: &Emitter) -> bool {
    e.profile().isa.has(Extension::Zifencei) && !e.supported().avoids(Inst::new(Op::FenceI))
}

/// Draws an instruction for a rewritable routine. It changes the signature, so running a stale one
/// shows.
fn patch_instruction(e: &mut Emitter) -> Inst {
    let (op, signature) = (e.rng().pick(&[Op::Addi, Op::Xori]), e.reserved().signature);
    Inst::i(op, signature, signature, e.rng().within(-2048..=2047))
}

/// Draws the code of a rewritable routine.
fn patch_code(e: &mut Emitter) -> Vec<Inst> {
    let mut code: Vec<_> = (0..PATCH_INSTRUCTIONS)
        .map(|_| patch_instruction(e))
        .collect();
    code.push(Inst::i(Op::Jalr, Reg::ZERO, e.reserved().link, 0));
    code
}

/// Places a new rewritable routine, and gives its address. `None` if there is no room.
fn new_patch(e: &mut Emitter) -> Option<u64> {
    let code = patch_code(e);
    let (patch, cache) = (firmware::place_patch(e, &code)?, e.profile().cache);
    let set = patch % cache.way_bytes / cache.line_bytes;
    e.cover(Area::InstructionPairs, &[op_id(Op::FenceI), set as u32]);
    Some(patch)
}

/// Places several routines to rewrite, since `fence.i` is slow and one can serve them all.
fn new_patches(e: &mut Emitter) -> Vec<u64> {
    let most = if e.profile().generator > 1 { 16 } else { 6 };
    let count = e.rng().within(2..=most);
    (0..count)
        .filter_map(|_| fragment::optional_part(e, Feature::CodePatching, new_patch)?)
        .collect()
}

/// Calls each of the rewritable routines, whose addresses are `patches`.
fn call_patches(e: &mut Emitter, patches: &[u64]) {
    for &patch in patches {
        let call = firmware::call_instruction(e, patch);
        e.emit(call);
        e.catch_up();
    }
}

/// Stores a new instruction into each of the rewritable routines at `patches`, with no `fence.i`.
fn rewrite_patches(e: &mut Emitter, patches: &[u64]) {
    for &patch in patches {
        let (source, link) = (operand::destination(e, RegFile::Int), e.reserved().link);
        let encoding = isa::encode(patch_instruction(e));
        let index = e.rng().multiple_below(1, PATCH_INSTRUCTIONS);
        constant::load_immediate(e, source, encoding as i32 as u64);
        constant::load_address(e, link, patch);
        e.emit(Inst::s(Op::Sw, link, source, 4 * index as i32));
    }
}

/// Has the selected hart run some routines, rewrite them, run `fence.i`, and run them again.
pub fn rewrite_own_code(e: &mut Emitter) {
    if is_supported(e) {
        let patches = new_patches(e);
        run_rewrite_and_run(e, &patches);
    }
}

/// Has the selected hart run the routines at `patches`, rewrite them, and run them after `fence.i`.
fn run_rewrite_and_run(e: &mut Emitter, patches: &[u64]) {
    call_patches(e, patches);
    rewrite_patches(e, patches);
    e.emit(Inst::new(Op::FenceI));
    call_patches(e, patches);
}

/// Has the harts rewrite a routine in every line of the page for such code, and so in every set of
/// an instruction cache. Each takes a few lines at a time, so that its own code evicts few of them.
pub fn sweep_sets(e: &mut Emitter) {
    /// How many lines a hart rewrites before each `fence.i`.
    const LINES_AT_ONCE: usize = 16;
    if !is_supported(e) || !rates::chance(e, Feature::CodePatching, 1.0) {
        return;
    }
    let (area, line) = (e.map().patches.clone(), e.profile().cache.line_bytes);
    let mut lines = Vec::from_iter(area.clone().step_by(line.max(64) as usize));
    e.rng().shuffle(&mut lines);
    for (turn, lines) in lines.chunks(LINES_AT_ONCE).enumerate() {
        e.select(turn % e.profile().harts);
        fragment::code(e, Feature::CodePatching, |e| {
            let place = |&start: &u64| {
                fragment::optional_part(e, Feature::CodePatching, |e| {
                    let (slots, code) = (
                        (start..area.end).step_by(PATCH_BYTES as usize),
                        patch_code(e),
                    );
                    firmware::place_patch_in(e, slots, &code)
                })?
            };
            let patches = Vec::from_iter(lines.iter().filter_map(place));
            run_rewrite_and_run(e, &patches);
        });
    }
}

/// Hart `runner` runs some routines so that it caches them, and again after `writer` rewrites them.
pub fn rewrite_remote_code(e: &mut Emitter, writer: usize, runner: usize) {
    let (ready, written) = (Flag::new(e), Flag::new(e));
    let patches = new_patches(e);
    e.select(runner);
    call_patches(e, &patches);
    e.emit_fence(fence::RW, fence::W);
    ready.signal(e);

    e.select(writer);
    ready.wait(e);
    rewrite_patches(e, &patches);
    e.emit_fence(fence::W, fence::W);
    written.signal(e);

    e.select(runner);
    written.wait(e);
    e.emit_fence(fence::R, fence::RW);
    e.emit(Inst::new(Op::FenceI));
    call_patches(e, &patches);
}
