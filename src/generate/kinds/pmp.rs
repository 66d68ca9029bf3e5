//! Physical memory protection.
//!
//! The last region in use allows everything. The ones before it only ever lie in the fault page,
//! which holds neither code nor logs, so the program runs on whatever they say.

use super::{branch, memory, privilege};
use crate::{
    emit::{
        Emitter, csr,
        ram_map::{FAULT_AREA_BYTES, PAGE},
        trap,
    },
    generate::{kind::Kind, rates},
    isa::{Csr, Inst, Mode, Op, pmp},
    profile::{Feature, Paging, Unknown},
};

pub const KINDS: &[Kind] = &[Kind::new(Feature::Pmp, 0.3, move_region)];

fn regions_used(e: &Emitter) -> usize {
    e.profile().pmp.regions_used()
}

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

fn configure_region(e: &mut Emitter, region: usize, config: u8) {
    let place = region % e.xlen().bytes();
    let csr = Csr::pmpcfg((region - place) / 4);
    csr::write_legal(
        e,
        csr,
        e.iss().csr(csr) & !(0xff << (8 * place)) | u64::from(config) << (8 * place),
    );
    // Translations may have the old permissions cached.
    if e.profile().paging != Paging::None {
        e.emit(Inst::new(Op::SfenceVma));
    }
}

/// Gives a region new bounds and permissions, and accesses it from S-mode or U-mode.
pub fn move_region(e: &mut Emitter) {
    let profile = e.profile();
    if regions_used(e) < 2 || profile.pmp.granularity > PAGE || !profile.has_mode(Mode::User) {
        return;
    }
    // A core with paging needs an `sfence.vma` after the move, on which any other may trap.
    if profile.is_unknown(Unknown::PmpGranularity) || profile.is_unknown(Unknown::Paging) {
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
