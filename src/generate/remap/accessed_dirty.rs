//! The A and D bits, on a core that sets them itself.
//!
//! A hardware update of A or D is atomic, and fences order it like the access that causes it. So
//! however it races with another hart's update or AMO, the entry ends with the bits of both. Only
//! the other hart changes the RSW bits, so each of its AMOs must read them as it left them.

use super::{
    change::Change,
    probe::{AccessMode, Probe},
    remapping::{Plan, Remapping},
    spaces,
    target::{self, Target},
};
use crate::{
    anchor::sync::Flag,
    emit::{Emitter, constant, fragment, log, operand, paging_scheme::Scheme, translation},
    isa::{Inst, Mode, Op, Reg, RegFile, Xlen, fence, pte},
    profile::{AccessedDirty, Feature},
    program::{Quantity, TableEntry},
};

/// Whether the core sets A and D in hardware, instead of raising a page fault.
pub fn is_updated_by_hardware(e: &Emitter) -> bool {
    e.profile().choices.accessed_dirty == AccessedDirty::Update
}

/// Now and then reads back and checks the leaf page-table entry of the first page under test.
pub fn perhaps_check_leaf(e: &mut Emitter, remapping: &Remapping) {
    let rate = if is_updated_by_hardware(e) { 0.5 } else { 0.05 };
    if e.rng().chance(rate) {
        fragment::optional_part(e, Feature::PageTableUpdates, |e| check_leaf(e, remapping));
    }
}

/// The entry at which the page-table walk of the first page under test ends.
fn leaf(e: &Emitter, remapping: &Remapping) -> TableEntry {
    let mut walk = translation::walk(e, remapping.root(), remapping.plan().targets[0].page);
    walk.pop().expect("a walk reads the root")
}

/// Loads the leaf page-table entry of the first page under test, and has the host check it. A clear
/// A bit is not compared if hardware may set it.
fn check_leaf(e: &mut Emitter, remapping: &Remapping) {
    let (leaf, result) = (leaf(e, remapping), e.reserved().firmware[0]);
    let unsettled = if is_updated_by_hardware(e) {
        pte::A & !leaf.value
    } else {
        0
    };
    let page = remapping.plan().targets[0].page;
    e.emit_fence(fence::RW, fence::RW);
    constant::load_address(e, result, leaf.address);
    translation::record_walk_of(e, remapping.root(), page, None, |e| {
        let load = e.emit_racing(Inst::i(Op::load_xlen(e.xlen()), result, result, 0));
        log::check(e, result, Quantity::PageTableEntry, load.pc, !unsettled);
    });
}

/// Has `owner` access a page whose A and D are clear, while `rival` accesses it too or changes its
/// entry.
pub fn race(e: &mut Emitter, rival: usize, owner: usize) {
    e.select(owner);
    let plan = draw_plan(e);
    let page = plan.targets[0].page;
    let mut remapping = Remapping::begin(e, plan);
    remapping.repair(e);
    // Look the entry up by level: the walk's leaf may lie in a fixed table below the entry that the
    // hart owns.
    let level = remapping.plan().targets[0].level;
    let walk = translation::walk(e, remapping.root(), page);
    let old = walk.into_iter().find(|entry| entry.level == level);
    let old = old.expect("the walk has been repaired");
    let frame = target::frames(e).both()[1];
    let clean = Scheme::of(e.profile()).leaf(frame, level, pte::V | pte::R | pte::W);
    let change = Change::new(e, old, clean, page, false);
    remapping.apply(e, change, Vec::new());
    spaces::enter_mode(e, Mode::Supervisor);
    let [ready, started, done] = [(); 3].map(|()| Flag::new(e));
    e.emit_fence(fence::RW, fence::W);
    ready.signal(e);

    e.select(rival);
    let xor = match e.xlen() {
        Xlen::Rv32 => Op::AmoxorW,
        Xlen::Rv64 => Op::AmoxorD,
    };
    let has_xor = e.supported().amos.contains(&xor) && !e.supported().avoids(Inst::new(xor));
    ready.wait(e);
    e.emit_fence(fence::R, fence::RW);
    match e.rng().chance(0.6) && has_xor {
        true => flip_software_bits(e, xor, old.address, started),
        false => use_page(e, remapping.root(), page, started),
    }
    e.emit_fence(fence::RW, fence::W);
    done.signal(e);

    e.select(owner);
    started.wait(e);
    for &probe in remapping.probes() {
        fragment::optional_part(e, Feature::PageTableUpdates, |e| {
            remapping.access(e, probe, AccessMode::In(Mode::Supervisor))
        });
    }
    done.wait(e);
    check_leaf(e, &remapping);
    remapping.end(e);
}

/// Plans a load, a store, or a load and then a store, to one page.
fn draw_plan(e: &mut Emitter) -> Plan {
    let owned = target::tables(e).owned_by(e.hart_id())[0].clone();
    let [target, _] = Target::draw_pair(e, &owned);
    let address = target.page + target::frames(e).data(e.hart_id());
    let (load, store) = (Op::load_xlen(e.xlen()), Op::store_xlen(e.xlen()));
    let ops = e
        .rng()
        .pick::<&[Op]>(&[&[load], &[store], &[load, store]])
        .to_vec();
    Plan {
        owned,
        targets: [target; 2],
        access_mode: AccessMode::In(Mode::Supervisor),
        accesses: ops.into_iter().map(|op| (op, address)).collect(),
    }
}

/// Flips the RSW bits of a page-table entry with AMOs, and checks the old value that each returns.
fn flip_software_bits(e: &mut Emitter, xor: Op, entry_address: u64, started: Flag) {
    let pointer = operand::claim_pointer(e, entry_address);
    let [bits, old] = [(); 2].map(|()| operand::claim(e, RegFile::Int));
    started.signal(e);
    for _ in 0..e.rng().within(3..=10) {
        fragment::optional_part(e, Feature::PageTableUpdates, |e| {
            let flipped = e.rng().within(1..=3) << pte::RSW.trailing_zeros();
            e.emit(Inst::i(Op::Addi, bits, Reg::ZERO, flipped));
            e.taint_mut().skip_fold(RegFile::Int, bits);
            let pc = e.emit_racing(Inst::r(xor, old, pointer, bits)).pc;
            log::check(e, old, Quantity::PageTableEntry, pc, !(pte::A | pte::D));
        });
    }
    for reg in [pointer, bits, old] {
        e.registers_mut().release(RegFile::Int, reg);
    }
}

/// Has the selected hart access another hart's `page`. It first flushes its whole TLB, which may
/// hold any stale entry for a page that it does not own.
fn use_page(e: &mut Emitter, root: u64, page: u64, started: Flag) {
    spaces::turn_paging_on(e);
    spaces::allow_fences(e);
    e.emit(Inst::new(Op::SfenceVma));
    spaces::enter_mode(e, Mode::Supervisor);
    let (result, address) = (
        e.reserved().firmware[0],
        page + target::frames(e).data(e.hart_id()),
    );
    operand::claim_register(e, RegFile::Int, result);
    let ops = [Op::load_xlen(e.xlen()), Op::store_xlen(e.xlen())];
    let probe = Probe {
        op: e.rng().pick(&ops),
        pointer: operand::claim_pointer(e, address),
        offset: 0,
    };
    started.signal(e);
    probe.write(e, AccessMode::In(Mode::Supervisor), root, None);
    for reg in [result, probe.pointer] {
        e.registers_mut().release(RegFile::Int, reg);
    }
}
