//! Address translation: page faults, and changes to a hart's own page-table entries.

use super::{branch, memory, privilege};
use crate::{
    emit::{
        Emitter, constant, csr, fragment, operand, page_tables::TEST_PAGES, paging_scheme::entry,
        remap_presets, trap,
    },
    generate::{attempt, kind::Kind},
    isa::{Csr, Inst, Mode, Op, RegFile, Xlen, pte, status},
    profile::{AccessedDirty, Feature},
};

/// The kinds of paging code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] =
    &[Kind::new(Feature::Paging, 0.6, use_test_page).after(privilege::enter_translated_mode)];

/// Puts the initial page-table entries of the selected hart's test pages in the program image.
pub fn preset_test_pages(e: &mut Emitter) {
    if e.page_tables().is_none() {
        return;
    }
    let hart = e.hart_id();
    for number in 0..TEST_PAGES {
        let value = random_entry(e);
        preset_entry(e, privilege::page_tables(e).test_page(hart, number), value);
    }
    let value = shootdown_entry(e);
    preset_entry(e, privilege::page_tables(e).shootdown_page(hart), value);
    remap_presets::preset(e);
}

/// Puts `value` in the program image as the initial page-table entry of the virtual `page`.
fn preset_entry(e: &mut Emitter, page: u64, value: u64) {
    let address = privilege::page_tables(e).entry_address(page);
    e.memory_mut().preset_word(address, value);
}

/// A page-table entry that maps the page used for testing faults, with most permission bits set.
pub fn random_entry(e: &mut Emitter) -> u64 {
    let settled = e.profile().choices.accessed_dirty != AccessedDirty::Unknown;
    let marked = if settled { 0.8 } else { 1.0 };
    let rates = [
        (pte::V, 0.9),
        (pte::R, 0.8),
        (pte::W, 0.7),
        (pte::X, 0.5),
        (pte::U, 0.7),
        (pte::A, marked),
        (pte::D, marked),
    ];
    let flags: u64 = rates
        .into_iter()
        .filter(|&(_, rate)| e.rng().chance(rate))
        .map(|(bit, _)| bit)
        .sum();
    // An entry without R, W and X points to a further table, so its A, D and U are reserved and
    // stay clear.
    let is_leaf = flags & (pte::R | pte::W | pte::X) != 0;
    let flags = if is_leaf { flags } else { flags & pte::V };
    entry(e.map().fault_page.start, flags) | reserved_bit(e)
}

/// Now and then one reserved bit of a page-table entry, on a core where that must fault. Else zero.
fn reserved_bit(e: &mut Emitter) -> u64 {
    let profile = e.profile();
    let faults = profile.choices.reserved_pte_bits_fault && e.xlen() == Xlen::Rv64;
    if profile.generator == 1 || !faults || !e.rng().chance(0.06) {
        return 0;
    }
    let place = e.rng().below(pte::RESERVED.count_ones() as usize);
    1 << pte::RESERVED.trailing_zeros() << place
}

/// A page-table entry that maps a random shared frame for reading, or now and then an invalid one.
pub fn shootdown_entry(e: &mut Emitter) -> u64 {
    let map = e.map();
    let valid = u64::from(e.rng().chance(0.85));
    entry(
        e.rng().pick(&map.shared_frames),
        valid | pte::R | pte::U | pte::A,
    )
}

/// Accesses, jumps to or remaps a page that has random permissions, or accesses one that must
/// fault.
pub fn use_test_page(e: &mut Emitter) {
    if e.page_tables().is_none() {
        return;
    }
    let number = e.rng().multiple_below(1, TEST_PAGES);
    let page = privilege::page_tables(e).test_page(e.hart_id(), number);
    let choice = e.rng().below(10);
    if choice == 0 {
        trap::enter_machine_mode(e);
        privilege::switch_paging(e, true);
        let (mode, op) = (
            e.rng().pick(&[Mode::Supervisor, Mode::User]),
            memory::draw_any_op(e),
        );
        let address = page + memory::fault_page_offset(e, op);
        return privilege::access_with_mprv(e, mode, op, address);
    }
    privilege::enter_translated_mode(e);
    match choice {
        1 => {
            let address = page + memory::fault_page_offset(e, Op::Lw);
            branch::jump_into_fault(e, address);
        }
        2 => {
            let nowhere = [
                privilege::page_tables(e).unmapped_page(),
                privilege::page_tables(e).misaligned_superpage(),
            ];
            let page = e.rng().pick(&nowhere);
            memory::fault_page_access(e, page);
        }
        3 if e.iss().mode == Mode::Supervisor => access_without_sum(e, page),
        4..=6 => change_own_page(e, page),
        _ => memory::fault_page_access(e, page),
    }
}

/// Emits an S-mode access with `SUM` clear. `SUM` is set again at once, since stores to the log
/// need it.
fn access_without_sum(e: &mut Emitter, page: u64) {
    let op = memory::draw_any_op(e);
    let address = page + memory::fault_page_offset(e, op);
    let inst = memory::prepare_access(e, op, address);
    csr::update(e, Op::Csrrc, Csr::SSTATUS, status::SUM);
    attempt::retire_or_trap_then(e, inst, |e| {
        csr::update(e, Op::Csrrs, Csr::SSTATUS, status::SUM)
    });
}

/// Uses a page, so that the TLB has it, then changes its entry and uses it again.
fn change_own_page(e: &mut Emitter, page: u64) {
    fragment::optional_part(e, Feature::Paging, |e| memory::fault_page_access(e, page));
    let value = random_entry(e);
    write_entry(e, page, value);
    flush(e, page);
    privilege::enter_translated_mode(e);
    fragment::optional_part(e, Feature::Paging, |e| memory::fault_page_access(e, page));
}

/// Emits a store of `value` to the page-table entry of the virtual `page`, with no fence.
pub fn write_entry(e: &mut Emitter, page: u64, value: u64) {
    let (source, link) = (operand::destination(e, RegFile::Int), e.reserved().link);
    constant::load_immediate(e, source, value);
    constant::load_address(e, link, privilege::page_tables(e).entry_address(page));
    e.emit(Inst::s(Op::store_xlen(e.xlen()), link, source, 0));
}

/// Flushes `page` with one of the four forms of `sfence.vma`, from a mode that may run it.
pub fn flush(e: &mut Emitter, page: u64) {
    enter_fencing_mode(e);
    let (by_asid, by_address) = (e.rng().chance(0.4), e.rng().chance(0.6));
    flush_with(e, by_address.then_some(page), by_asid);
}

/// Enters M-mode, unless the hart may run `sfence.vma` in its current mode.
fn enter_fencing_mode(e: &mut Emitter) {
    if e.iss().mode == Mode::User || e.iss().csr(Csr::MSTATUS) & status::TVM != 0 {
        trap::enter_machine_mode(e);
    }
}

/// Emits an `sfence.vma` for `page` or all pages, and for the hart's ASID or all.
pub fn flush_with(e: &mut Emitter, page: Option<u64>, by_asid: bool) {
    enter_fencing_mode(e);
    let mut inst = Inst::new(Op::SfenceVma);
    if by_asid {
        inst.rs2 = operand::destination(e, RegFile::Int);
        constant::load_immediate(e, inst.rs2, privilege::asid(e));
    }
    if let Some(page) = page {
        inst.rs1 = e.reserved().link;
        constant::load_address(e, inst.rs1, page);
    }
    e.emit(inst);
}
