//! Loads all PMP entries in a random layout, so that every entry is tested in every matching mode.
//!
//! One region is under test. The others allow all that the program needs, which is all memory
//! outside the fault page. The table is removed before any other code runs.

use std::ops::Range;

use super::{
    branch, csr_access, memory,
    pmp::{self, PmpEntry, aligned_region, bounded_region},
    privilege,
};
use crate::{
    emit::{
        Emitter, csr, fragment,
        ram_map::{FAULT_AREA_BYTES, PAGE},
        trap,
    },
    generate::{attempt, kind::Kind, rates},
    isa::{self, Csr, Inst, Mode, Op, Reg, pmp as config},
    iss::Prediction,
    profile::Feature,
};

/// The kinds of PMP table code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Pmp, 0.25, access_under_random_table)];

/// The R, W and X bits of a PMP entry's configuration.
const ALL_RIGHTS: u8 = config::R | config::W | config::X;

/// Loads a random PMP table, makes accesses around one of its regions, and restores the usual
/// table.
fn access_under_random_table(e: &mut Emitter) {
    if !pmp::can_move_regions(e) {
        return;
    }
    let (range, tested) = draw_tested_region(e);
    let Some(table) = draw_table(e, tested) else {
        return;
    };
    let wants_paging = rates::chance(e, Feature::Paging, 0.6);
    let modes = e.profile().modes.all();
    let lower_mode = e.rng().pick(&modes[1..]);

    trap::enter_machine_mode(e);
    if wants_paging && e.page_tables().is_some() {
        privilege::switch_paging(e, true);
    }
    let usual = usual_table(e, &table);
    load_table(e, &table);
    // M-mode ignores the rights of an entry that is not locked.
    fragment::optional_part(e, Feature::Pmp, |e| access_near(e, &range));
    for _ in 0..e.rng().within(4..=7) {
        fragment::optional_part(e, Feature::Pmp, |e| {
            if e.is_nearly_full() {
                return;
            }
            if e.iss().mode == Mode::Machine {
                privilege::enter_mode(e, lower_mode);
            }
            access_near(e, &range);
        });
    }
    trap::enter_machine_mode(e);
    fragment::optional_part(e, Feature::Pmp, |e| {
        csr_access::read_and_check(e, Csr::pmpcfg(0))
    });
    load_table(e, &usual);
}

/// Draws a region in the fault page, or one that denies unused addresses above RAM.
pub fn draw_tested_region(e: &mut Emitter) -> (Range<u64>, Vec<PmpEntry>) {
    let (profile, page) = (e.profile(), e.map().fault_page.start);
    let granularity = profile.pmp.granularity;
    let own = e.map().fault_area(e.hart_id()).start;
    let [first, second] = [(); 2]
        .map(|()| (own + e.rng().multiple_below(4, FAULT_AREA_BYTES)) / granularity * granularity);
    let (read, write, execute) = (config::R, config::R | config::W, config::X);
    let rights = e
        .rng()
        .pick(&[0, 0, read, write, write, execute, ALL_RIGHTS]);

    let large = e.rng().pick(&[PAGE, 2 << 20, 4 << 20]);
    let above_ram = profile.memory.ram().end.next_multiple_of(large);
    let is_addressable = (above_ram + large) >> profile.choices.physical_address_bits == 0;
    match e.rng().below(10) {
        0 | 1 if is_addressable => {
            let range = above_ram..above_ram + large;
            (range.clone(), aligned_region(&range, 0))
        }
        2..=5 => {
            // At times put a bound at the edge of the page. Only the other bound then splits the
            // page, so a TLB must notice that one.
            let start = e.rng().pick(&[page, first.min(second), first.min(second)]);
            let inner_end = first.max(second) + granularity;
            let range = start..e.rng().pick(&[page + PAGE, inner_end, inner_end]);
            (range.clone(), bounded_region(&range, rights))
        }
        _ => {
            let bytes = e.rng().pick(&[4, 4, 8, 16, 64, 512, PAGE]).max(granularity);
            let start = first / bytes * bytes;
            let range = start..start + bytes;
            (range.clone(), aligned_region(&range, rights))
        }
    }
}

/// Spreads `tested` and the regions that the program needs over the entries. `None` if the core has
/// too few.
pub fn draw_table(e: &mut Emitter, tested: Vec<PmpEntry>) -> Option<Vec<PmpEntry>> {
    let (ram, page) = (e.profile().memory.ram(), e.map().fault_page.start);
    let all_but = |gap: Range<u64>| {
        let sides = [0..gap.start, gap.end..u64::MAX].into_iter();
        let sides = sides.filter(|side| !side.is_empty());
        Vec::from_iter(sides.map(|side| bounded_region(&side, ALL_RIGHTS)))
    };
    let everything = vec![vec![PmpEntry {
        address: Some(u64::MAX),
        config: config::NAPOT | ALL_RIGHTS,
    }]];
    let mut layouts = vec![everything.clone(), everything];
    // This layout leaves the fault page uncovered, so that an access to it may match no entry.
    layouts.push(all_but(page..page + PAGE));
    let ram_bytes = ram.end - ram.start;
    if ram_bytes.is_power_of_two() && ram.start.is_multiple_of(ram_bytes) {
        layouts.push([vec![aligned_region(&ram, ALL_RIGHTS)], all_but(ram)].concat());
    }
    let (entries, top) = (
        e.profile().pmp.regions_used(),
        e.iss().legal_write(Csr::pmpaddr(0), u64::MAX),
    );
    // Keep the layouts that fit in the core's entries. One with several regions also needs a
    // `pmpaddr` that can hold a bound above RAM, or its top region would be empty.
    layouts.retain(|regions| {
        let is_in_reach = regions.len() == 1 || e.profile().memory.ram().end >> 2 < top;
        is_in_reach && regions.concat().len() + tested.len() <= entries
    });
    if layouts.is_empty() {
        return None;
    }
    let mut regions = layouts.swap_remove(e.rng().below(layouts.len()));
    let is_carved = regions.len() == 2;
    e.rng().shuffle(&mut regions);
    // The lowest-numbered PMP entry that matches decides an access. So mostly put the tested region
    // first, but now and then let another take priority.
    let anywhere = e.rng().below(regions.len() + 1);
    let comes_first = e.rng().chance(0.9) && !is_carved;
    // Where no other region covers the fault page, the tested one can be the very last entry.
    let comes_last = e.rng().chance(0.5) && is_carved;
    let place = match (comes_first, comes_last) {
        (true, _) => 0,
        (_, true) => regions.len(),
        _ => anywhere,
    };
    regions.insert(place, tested);
    while regions.concat().len() < entries {
        let place = e.rng().below(regions.len() + usize::from(!comes_last));
        regions.insert(place, vec![PmpEntry::default()]);
    }
    Some(regions.concat())
}

/// The PMP table to restore after `changed` has been loaded: the current `pmpaddr` values, with
/// only the last entry enabled.
fn usual_table(e: &Emitter, changed: &[PmpEntry]) -> Vec<PmpEntry> {
    let entry = |(index, changed): (usize, &PmpEntry)| PmpEntry {
        address: changed.address.map(|_| e.iss().csr(Csr::pmpaddr(index))),
        config: 0,
    };
    let mut table: Vec<_> = changed.iter().enumerate().map(entry).collect();
    table[changed.len() - 1].config = config::NAPOT | ALL_RIGHTS;
    table
}

/// Writes `table` from M-mode. Every entry is off while the addresses change.
fn load_table(e: &mut Emitter, table: &[PmpEntry]) {
    let per_csr = e.xlen().bytes();
    let config_csr = |chunk: usize| Csr::pmpcfg(chunk * per_csr / 4);
    for chunk in 0..table.len().div_ceil(per_csr) {
        csr::update(e, Op::Csrrw, config_csr(chunk), 0);
    }
    for (index, entry) in table.iter().enumerate() {
        if let Some(address) = entry.address {
            csr::write_legal(e, Csr::pmpaddr(index), address);
        }
    }
    for (chunk, entries) in table.chunks(per_csr).enumerate() {
        let configs = (entries.iter()).rfold(0, |high, entry| high << 8 | u64::from(entry.config));
        csr::write_legal(e, config_csr(chunk), configs);
    }
    pmp::flush_permissions(e);
}

/// Makes one access or fetch at an edge of `range`, inside it, or one address bit away from it.
pub fn access_near(e: &mut Emitter, range: &Range<u64>) {
    let (own, page) = (e.map().fault_area(e.hart_id()), e.map().fault_page.start);
    let xlen = e.xlen();
    let widest = e.rng().pick(&[Op::load_xlen(xlen), Op::store_xlen(xlen)]);
    let any = memory::draw_any_op(e);
    let op = e.rng().pick(&[any, any, widest]);
    let inside = range.start
        + e.rng()
            .multiple_below(1, (range.end - range.start).min(PAGE));
    let flipped = range.start ^ 4 << e.rng().below(10);
    let anywhere = own.start + e.rng().multiple_below(1, FAULT_AREA_BYTES);
    let (start, end) = (range.start, range.end);
    let places = [start - 1, start, end - 1, end, inside, flipped, anywhere];
    let physical = e.rng().pick(&places) & !(memory::alignment(op) - 1);
    let (is_fetch, alias_index) = (e.rng().chance(0.15), e.rng().bits() as usize);

    // At times access through a superpage alias, to test that the TLB notices a PMP region that
    // covers only a part of the superpage.
    let aliases = e
        .page_tables()
        .map_or(&[][..], |tables| tables.fault_page_aliases());
    let address = match aliases.get(alias_index % (aliases.len() + 2)) {
        Some(alias) if privilege::is_translated(e) => {
            alias.wrapping_add(physical.wrapping_sub(page)) & e.xlen().mask()
        }
        _ => physical,
    };
    if is_fetch {
        return branch::jump_into_fault(e, address & !3);
    }
    if own.contains(&physical) {
        return memory::access(e, op, address);
    }
    let inst = memory::prepare_access(e, op, address);
    // Read other harts' bytes only if caches are coherent. Otherwise this hart would keep a stale
    // copy of the line, which the host would later read.
    let may_read =
        (page..page + PAGE).contains(&physical) && e.profile().memory.uncached_base.is_none();
    if matches!(e.predict(isa::encode(inst)), Prediction::Traps(_)) {
        attempt::retire_or_trap(e, inst);
    } else if may_read {
        // Another hart may write these bytes, so the value is dropped.
        attempt::retire_or_trap(e, Inst::i(Op::Lbu, Reg::ZERO, inst.rs1, inst.imm));
    }
}
