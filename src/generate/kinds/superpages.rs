//! Accesses and fetches through more superpages than a small TLB holds, in a random order.

use super::{memory, paging, pmp, privilege};
use crate::{
    emit::{
        Emitter, constant, fragment, operand, paging_scheme::Scheme, ram_map::PRIVATE_BYTES, trap,
        unsimulated,
    },
    generate::kind::Kind,
    isa::{Inst, Mode, Op, Reg, RegFile},
    profile::Feature,
};

/// The kinds of superpage code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[
    Kind::new(Feature::Paging, 0.1, access_many_superpages).after(let_superpages_be_cached),
    Kind::new(Feature::Paging, 0.05, jump_through_many_superpages).after(let_superpages_be_cached),
];

/// Disables all PMP regions but the one that allows everything, since a TLB might not cache a
/// superpage that a region covers only in part.
fn let_superpages_be_cached(e: &mut Emitter) {
    if e.page_tables().is_some() {
        pmp::switch_small_regions_off(e);
    }
}

/// Whether all of RAM that programs use lies in one superpage of the smallest size. Then each
/// superpage alias of the fault page maps the code and the private data too.
fn aliases_map_everything(e: &Emitter) -> bool {
    let (map, smallest) = (e.map(), Scheme::of(e.profile()).leaf_bytes(1));
    map.base / smallest == (map.code.end - 1) / smallest
}

/// Accesses the hart's own data through many superpages, and through 4 KiB pages between them. Now
/// and then it fences one of the addresses, which must leave all translations right.
fn access_many_superpages(e: &mut Emitter) {
    let Some(tables) = e.page_tables() else {
        return;
    };
    let (hart, fault_page) = (e.hart_id(), e.map().fault_page.start);
    let aliases = tables.fault_page_aliases().to_vec();
    // A walk that faults must leave the TLB's other entries as they are.
    let mut pages = [&aliases[..], &aliases, &[tables.misaligned_superpage()]].concat();
    pages.extend((0..4).map(|number| tables.test_page(hart, number)));
    for _ in 0..aliases.len() * 3 {
        fragment::optional_part(e, Feature::Paging, |e| {
            if e.is_nearly_full() {
                return;
            }
            privilege::enter_translated_mode(e);
            let page = e.rng().pick(&pages);
            if e.rng().chance(0.3) && aliases.contains(&page) && aliases_map_everything(e) {
                let op = memory::draw_op(e);
                let offset = e.rng().multiple_below(memory::alignment(op), PRIVATE_BYTES);
                let physical = e.map().private(hart).start + offset;
                memory::access(e, op, page.wrapping_add(physical).wrapping_sub(fault_page));
            } else {
                memory::fault_page_access(e, page);
            }
            if e.rng().chance(0.1) {
                paging::flush(e, page);
            }
        });
    }
}

/// Emits chains of jumps in U-mode, with a jump to a new block between them. Where RAM is mapped
/// page by page, the TLB then refills a 4 KiB entry amid its superpages.
fn jump_through_many_superpages(e: &mut Emitter) {
    let Some(tables) = e.page_tables() else {
        return;
    };
    let aliases = tables.fault_page_aliases();
    let (highest, count) = (aliases[0], aliases.len());
    let spacing = highest.wrapping_sub(aliases[1]);
    let is_regular = aliases
        .windows(2)
        .all(|pair| pair[0].wrapping_sub(pair[1]) == spacing);
    let jump = Inst::i(Op::Jalr, Reg::ZERO, Reg(1), 0);
    if !aliases_map_everything(e) || !is_regular || e.supported().avoids(jump) {
        return;
    }
    // The aliases are user pages, which S-mode may not run.
    trap::enter_machine_mode(e);
    privilege::switch_paging(e, true);
    privilege::enter_mode(e, Mode::User);
    for _ in 0..3 {
        fragment::optional_part(e, Feature::Paging, |e| {
            let hops: Vec<_> = (0..count + 1).map(|_| e.rng().below(count)).collect();
            if e.iss().mode == Mode::User && !e.is_nearly_full() {
                jump_through(e, highest, spacing, &hops);
                let next = e.plan_block(0);
                e.jump_to(next);
            }
        });
    }
}

/// Emits jumps, each of which fetches the next instructions through another alias of RAM. Alias `n`
/// in `hops` maps the fault page at `highest - n * spacing`, where `spacing` is a power of two.
fn jump_through(e: &mut Emitter, highest: u64, spacing: u64, hops: &[usize]) {
    let [first_alias, target] = [(); 2].map(|()| operand::claim(e, RegFile::Int));
    let distance = highest.wrapping_sub(e.map().fault_page.start);
    constant::load_immediate(e, first_alias, distance & e.xlen().mask());
    let start = e.reserved().link;
    let mut code = vec![
        Inst::u(Op::Auipc, start, 0),
        Inst::r(Op::Add, first_alias, first_alias, start),
    ];
    let jump_to_next =
        |code: &[Inst], base| Inst::i(Op::Jalr, Reg::ZERO, base, 4 * (code.len() as i32 + 1));
    for &alias in hops {
        code.extend([
            Inst::i(Op::Addi, target, Reg::ZERO, alias as i32),
            Inst::i(Op::Slli, target, target, spacing.ilog2() as i32),
            Inst::r(Op::Sub, target, first_alias, target),
        ]);
        code.push(jump_to_next(&code, target));
    }
    code.push(jump_to_next(&code, start));
    unsimulated::write(e, &code);
    for reg in [first_alias, target] {
        e.registers_mut().release(RegFile::Int, reg);
    }
}
