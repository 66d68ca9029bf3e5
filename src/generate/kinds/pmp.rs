//! Physical memory protection.
//!
//! The last region in use allows everything. The regions before it, called small regions here, only
//! ever lie in the fault page. That page holds neither the harts' blocks nor logs, so the program
//! keeps running whatever they deny. Only [`with_region`] puts a region elsewhere, and then removes
//! it.

use std::ops::Range;

use super::{branch, memory, privilege};
use crate::{
    emit::{
        Emitter, csr, fragment,
        ram_map::{FAULT_AREA_BYTES, PAGE},
        trap,
    },
    generate::{kind::Kind, rates},
    isa::{Csr, Inst, Mode, Op, pmp},
    profile::{Feature, Paging, UnstatedKey},
};

/// The kinds of PMP code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Pmp, 0.3, move_region)];

/// The registers of one PMP entry.
#[derive(Clone, Copy, Default)]
pub struct PmpEntry {
    /// The value for `pmpaddr`. `None` leaves that CSR as it is.
    pub address: Option<u64>,
    /// The entry's byte of `pmpcfg`.
    pub config: u8,
}

/// The entry for a range whose size is a power of two, and which is aligned to it.
pub fn aligned_region(range: &Range<u64>, rights: u8) -> Vec<PmpEntry> {
    let (address, matching) = match range.end - range.start {
        4 => (range.start, pmp::NA4),
        bytes => (range.start + bytes / 2 - 1, pmp::NAPOT),
    };
    vec![PmpEntry {
        address: Some(address >> 2),
        config: matching | rights,
    }]
}

/// The two entries of a TOR region: its lower bound, and then the region itself.
pub fn bounded_region(range: &Range<u64>, rights: u8) -> Vec<PmpEntry> {
    let entry = |bound: u64, config| PmpEntry {
        address: Some(bound >> 2),
        config,
    };
    vec![entry(range.start, 0), entry(range.end, pmp::TOR | rights)]
}

/// How many of the core's PMP regions programs use.
fn regions_used(e: &Emitter) -> usize {
    e.profile().pmp.regions_used()
}

/// Emits the PMP set-up: every region off, except the last, which allows everything.
pub fn initialise(e: &mut Emitter) {
    let Some(last) = regions_used(e).checked_sub(1) else {
        return;
    };
    for region in 0..last {
        csr::write_legal(e, Csr::pmpaddr(region), e.map().fault_page.start >> 2);
    }
    csr::write_legal(e, Csr::pmpaddr(last), u64::MAX);
    for first in (0..=last).step_by(e.xlen().bytes()) {
        csr::update(e, Op::Csrrw, Csr::pmpcfg(first / 4), 0);
    }
    configure_region(e, last, pmp::NAPOT | pmp::R | pmp::W | pmp::X);
}

/// Writes the one or two `entries` of a region, of which the last becomes entry `region`.
pub fn load_region(e: &mut Emitter, region: usize, entries: &[PmpEntry]) {
    for (index, entry) in (region + 1 - entries.len()..).zip(entries) {
        if let Some(address) = entry.address {
            csr::write_legal(e, Csr::pmpaddr(index), address);
        }
    }
    configure_region(e, region, entries[entries.len() - 1].config);
}

/// Writes a PMP region's byte of `pmpcfg`, and flushes the TLB if the core has paging.
pub fn configure_region(e: &mut Emitter, region: usize, config: u8) {
    let (csr, shift) = config_place(e, region);
    let others = e.iss().csr(csr) & !(0xff << shift);
    let legal = e
        .iss()
        .legal_write(csr, others | u64::from(config) << shift);
    // `legal_write` never sets an L bit.
    let lock = u64::from(config & pmp::LOCKED) << shift;
    if e.iss().has_csr(csr) {
        csr::update(e, Op::Csrrw, csr, legal | lock);
    }
    flush_permissions(e);
}

/// On a core with paging, flushes the TLB, which may have cached the old PMP permissions.
pub fn flush_permissions(e: &mut Emitter) {
    if e.profile().paging != Paging::None {
        e.emit(Inst::new(Op::SfenceVma));
    }
}

/// Whether the core and its profile let a test change the bounds of PMP regions. It no longer may
/// once the selected hart has locked an entry.
pub fn can_move_regions(e: &Emitter) -> bool {
    let profile = e.profile();
    // After a PMP change, a core with paging needs an `sfence.vma`, and a core without paging may
    // trap on that instruction. So the profile must say whether the core has paging.
    let is_unknown =
        profile.is_unknown(UnstatedKey::PmpGranularity) || profile.is_unknown(UnstatedKey::Paging);
    regions_used(e) >= 2
        && profile.pmp.granularity <= PAGE
        && profile.has_mode(Mode::User)
        && !is_unknown
        && !any_small_region_has(e, pmp::LOCKED)
}

/// The `pmpcfg` CSR that holds a region's configuration byte, and the bit position of that byte.
pub fn config_place(e: &Emitter, region: usize) -> (Csr, usize) {
    let place = region % e.xlen().bytes();
    (Csr::pmpcfg((region - place) / 4), 8 * place)
}

/// Whether any PMP region but the last, which allows everything, has one of these `pmpcfg` bits.
fn any_small_region_has(e: &Emitter, bits: u8) -> bool {
    (0..regions_used(e).saturating_sub(1)).any(|region| {
        let (csr, shift) = config_place(e, region);
        (e.iss().csr(csr) >> shift) as u8 & bits != 0
    })
}

/// Disables every PMP region but the last, which allows everything, unless one is locked. May enter
/// M-mode to do so.
pub fn switch_small_regions_off(e: &mut Emitter) {
    if !any_small_region_has(e, pmp::MATCHING) || any_small_region_has(e, pmp::LOCKED) {
        return;
    }
    trap::enter_machine_mode(e);
    let last = regions_used(e) - 1;
    for first in (0..last).step_by(e.xlen().bytes()) {
        let small = (last - first).min(e.xlen().bytes());
        let bits = u64::MAX >> (64 - 8 * small);
        csr::set_field(e, config_place(e, first).0, bits, 0);
    }
    flush_permissions(e);
}

/// Sets up `range` as the only PMP region besides the one that allows everything, writes the code
/// of `body`, and removes the region. The size of `range` must be a power of two, to which it is
/// aligned. Writes nothing if the core's PMP granularity is larger. The core must have paging.
pub fn with_region(
    e: &mut Emitter,
    range: Range<u64>,
    permissions: u8,
    body: impl FnOnce(&mut Emitter),
) {
    let bytes = range.end - range.start;
    if !can_move_regions(e) || e.profile().pmp.granularity > bytes {
        return;
    }
    trap::enter_machine_mode(e);
    switch_small_regions_off(e);
    let movable = regions_used(e) - 1;
    let region = e.rng().below(movable);
    let entries = match e.rng().chance(0.4) && region > 0 {
        true => bounded_region(&range, permissions),
        false => aligned_region(&range, permissions),
    };
    let before: Vec<_> = (region + 1 - entries.len()..=region)
        .map(|index| (Csr::pmpaddr(index), e.iss().csr(Csr::pmpaddr(index))))
        .collect();
    load_region(e, region, &entries);
    body(e);
    trap::enter_machine_mode(e);
    configure_region(e, region, 0);
    for (csr, value) in before {
        csr::write_legal(e, csr, value);
    }
}

/// Moves a PMP region, and makes several accesses in and around it with no fence between them.
pub fn access_around_region(e: &mut Emitter) {
    if !can_move_regions(e) {
        return;
    }
    fragment::optional_part(e, Feature::Pmp, move_region);
    let lower_modes = &e.profile().modes.all()[1..];
    let mode = e.rng().pick(lower_modes);
    for _ in 0..e.rng().within(3..=6) {
        fragment::optional_part(e, Feature::Pmp, |e| {
            if e.iss().mode == Mode::Machine {
                privilege::enter_mode(e, mode);
            }
            memory::fault_page_access(e, e.map().fault_page.start);
        });
    }
}

/// Gives a region new bounds and permissions, and accesses it from S-mode or U-mode.
pub fn move_region(e: &mut Emitter) {
    let profile = e.profile();
    if !can_move_regions(e) {
        return;
    }
    trap::enter_machine_mode(e);
    let movable = regions_used(e) - 1;
    let region = e.rng().below(movable);
    let address =
        e.map().fault_area(e.hart_id()).start + e.rng().multiple_below(4, FAULT_AREA_BYTES);
    // Region 0 is never TOR, since it would reach down to address zero.
    let matchings = &[0, pmp::NA4, pmp::NAPOT, pmp::NAPOT, pmp::TOR, pmp::TOR]
        [..if region == 0 { 4 } else { 6 }];
    let permissions = e.rng().bits() as u8 & (pmp::R | pmp::W | pmp::X);
    let matching = e.rng().pick(matchings);
    let bound = e.iss().legal_write(Csr::pmpaddr(region), address >> 2);
    let is_bound = |other: usize| e.iss().csr(Csr::pmpaddr(other)) == bound;
    let may_be_empty = is_bound(region + 1) || matching == pmp::TOR && is_bound(region - 1);
    if may_be_empty && !rates::chance(e, Feature::EmptyPmpRanges, 1.0) {
        return;
    }
    csr::write_legal(e, Csr::pmpaddr(region), bound);
    configure_region(e, region, matching | permissions);

    let mode = e.rng().pick(&profile.modes.all()[1..]);
    let op = memory::draw_any_op(e);
    let near = address & !(memory::alignment(op) - 1);
    if e.rng().chance(0.3) {
        return privilege::access_with_mprv(e, mode, op, near);
    }
    privilege::enter_mode(e, mode);
    match e.rng().below(4) {
        0 => branch::jump_into_fault(e, e.code_pc(address, mode)),
        1 => memory::fault_page_access(e, e.map().fault_page.start),
        _ => memory::access(e, op, near),
    }
}
