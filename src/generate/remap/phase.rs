//! The part of a section in which page tables and small PMP regions change.

use super::{accessed_dirty, local, remote};
use crate::{
    emit::{Emitter, fragment},
    generate::{harts, kinds::pmp, rates},
    profile::Feature,
    recording::FragmentKind,
};

/// The feature whose weight scales all the code of this file.
const FEATURE: Feature = Feature::PageTableUpdates;

/// Writes the page-table and PMP changes of a section. At a weight of zero, the program is
/// unaffected.
pub fn write(e: &mut Emitter) {
    if e.profile().weight(FEATURE) > 0.0 {
        fragment::write(e, FragmentKind::Group, write_fragments);
    }
}

/// Writes a section's PMP and page-table tests: those of single harts, then those of pairs.
fn write_fragments(e: &mut Emitter) {
    let has_paging = e.page_tables().is_some_and(|t| t.remap().is_some());
    let pmp_rate = 0.04 * e.profile().weight(Feature::Pmp).min(10.0);
    harts::for_each(e, |e| {
        for _ in 0..rates::count(e, FEATURE, pmp_rate) {
            fragment::code(e, FEATURE, pmp::access_around_region);
        }
        for _ in 0..rates::count(e, FEATURE, if has_paging { 0.35 } else { 0.0 }) {
            fragment::code(e, FEATURE, local::write);
        }
    });
    let pairs = (e.profile().harts / 2) as f64 * f64::from(u8::from(has_paging));
    let shootdowns = e.profile().weight(Feature::Shootdowns).min(10.0);
    between_two_harts(e, 0.15 * pairs * shootdowns, remote::write);
    if accessed_dirty::is_updated_by_hardware(e) {
        between_two_harts(e, 0.15 * pairs, accessed_dirty::race);
    }
}

/// Calls `write(e, other, owner)` for random pairs of harts, `usual` times on average at a weight
/// of one.
fn between_two_harts(e: &mut Emitter, usual: f64, write: fn(&mut Emitter, usize, usize)) {
    let count = e.profile().harts;
    for _ in 0..rates::count(e, FEATURE, usual) {
        let owner = e.rng().below(count);
        let other = (owner + 1 + e.rng().below(count - 1)) % count;
        e.select(owner);
        fragment::code(e, FEATURE, |e| {
            if harts::all_have_room(e) {
                write(e, other, owner);
            }
        });
    }
}
