//! Locks a PMP entry, and checks that the lock binds M-mode and freezes the right registers.
//!
//! Only a reset removes the lock, so the hart then runs no other PMP test. The locked region lies
//! in the fault page and grants reads of whole doublewords, so the hart can still read back RAM.

use super::{csr_access, pmp, pmp_table};
use crate::{
    emit::{Emitter, csr, fragment, ram_map::FAULT_AREA_BYTES, trap},
    generate::kind::Kind,
    isa::{Csr, pmp as config},
    profile::Feature,
};

/// The kinds of PMP lock code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Pmp, 0.15, lock_entry)];

/// Locks a random entry, tries to change it and its neighbours, and accesses its region.
fn lock_entry(e: &mut Emitter) {
    if !e.profile().choices.pmp_locks || !pmp::can_move_regions(e) {
        return;
    }
    let movable = e.profile().pmp.regions_used() - 1;
    let region = e.rng().below(movable);
    let bytes = e.rng().pick(&[8, 16, 64]).max(e.profile().pmp.granularity);
    let own = e.map().fault_area(e.hart_id()).start;
    let start = (own + e.rng().multiple_below(8, FAULT_AREA_BYTES)) / bytes * bytes;
    let range = start..start + bytes;
    let rights = config::LOCKED | config::R | e.rng().pick(&[0, 0, config::W, config::X]);
    let mut entries = match e.rng().chance(0.4) && region > 0 {
        true => pmp::bounded_region(&range, rights),
        false => pmp::aligned_region(&range, rights),
    };
    // The lock of an entry that is off must hold too.
    if let Some(entry) = entries.last_mut().filter(|_| e.rng().chance(0.2)) {
        entry.config &= !config::MATCHING;
    }
    trap::enter_machine_mode(e);
    pmp::switch_small_regions_off(e);
    pmp::load_region(e, region, &entries);

    // The address below is frozen only if the locked entry is TOR, and the one above never.
    for index in region.saturating_sub(1)..movable.min(region + 2) {
        fragment::optional_part(e, Feature::Pmp, |e| {
            let address = own + e.rng().multiple_below(4, FAULT_AREA_BYTES);
            csr::write_legal(e, Csr::pmpaddr(index), address >> 2);
            csr_access::read_and_check(e, Csr::pmpaddr(index));
        });
    }
    fragment::optional_part(e, Feature::Pmp, |e| {
        let attempted = e.rng().bits() as u8 & !config::LOCKED;
        pmp::configure_region(e, region, attempted);
        csr_access::read_and_check(e, pmp::config_place(e, region).0);
    });
    for _ in 0..4 {
        fragment::optional_part(e, Feature::Pmp, |e| {
            if !e.is_nearly_full() {
                pmp_table::access_near(e, &range);
            }
        });
    }
}
