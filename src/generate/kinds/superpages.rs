//! Accesses and fetches through more superpages than a small TLB holds, with no fence between them.

use super::{memory, pmp, privilege};
use crate::{
    emit::{Emitter, constant, fragment, operand, paging_scheme::Scheme, trap, unsimulated},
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

/// Accesses the page used for testing faults through many superpages that alias it.
fn access_many_superpages(e: &mut Emitter) {
    let Some(tables) = e.page_tables() else {
        return;
    };
    // A walk that faults must leave the TLB's other entries as they are.
    let pages = [
        tables.fault_page_aliases(),
        tables.fault_page_aliases(),
        &[tables.misaligned_superpage()],
    ]
    .concat();
    for _ in 0..pages.len() + 3 {
        fragment::optional_part(e, Feature::Paging, |e| {
            if e.is_nearly_full() {
                return;
            }
            privilege::enter_translated_mode(e);
            let page = e.rng().pick(&pages);
            memory::fault_page_access(e, page);
        });
    }
}

/// Emits a chain of jumps, each of which fetches the next instructions through a different
/// superpage alias of RAM: through all aliases in order, and then in reverse.
fn jump_through_many_superpages(e: &mut Emitter) {
    let Some(tables) = e.page_tables() else {
        return;
    };
    let (aliases, map) = (tables.fault_page_aliases().to_vec(), e.map());
    let spacing = aliases[0].wrapping_sub(aliases[1]);
    // If the code lies in the same smallest-size superpage as the fault page, then every superpage
    // alias of the fault page maps the code too.
    let smallest = Scheme::of(e.profile()).leaf_bytes(1);
    let holds_code = map.fault_page.start / smallest == (map.code.end - 1) / smallest;
    let is_regular = aliases
        .windows(2)
        .all(|pair| pair[0].wrapping_sub(pair[1]) == spacing);
    if !holds_code
        || !is_regular
        || e.supported()
            .avoids(Inst::i(Op::Jalr, Reg::ZERO, Reg(1), 0))
    {
        return;
    }
    // The aliases are user pages, which S-mode may not run.
    trap::enter_machine_mode(e);
    privilege::switch_paging(e, true);
    privilege::enter_mode(e, Mode::User);

    let [cursor, step] = [(); 2].map(|()| operand::claim(e, RegFile::Int));
    let before_first = aliases[0]
        .wrapping_add(spacing)
        .wrapping_sub(map.fault_page.start);
    constant::load_immediate(e, cursor, before_first & e.xlen().mask());
    constant::load_immediate(e, step, spacing);
    let start = e.reserved().link;
    let mut code = vec![
        Inst::u(Op::Auipc, start, 0),
        Inst::r(Op::Add, cursor, cursor, start),
    ];
    let jump_to_next =
        |code: &[Inst], base| Inst::i(Op::Jalr, Reg::ZERO, base, 4 * (code.len() as i32 + 1));
    for hop in 0..2 * aliases.len() - 1 {
        let op = if hop < aliases.len() {
            Op::Sub
        } else {
            Op::Add
        };
        code.push(Inst::r(op, cursor, cursor, step));
        code.push(jump_to_next(&code, cursor));
    }
    code.push(jump_to_next(&code, start));
    unsimulated::write(e, &code);
    for reg in [cursor, step] {
        e.registers_mut().release(RegFile::Int, reg);
    }
}
