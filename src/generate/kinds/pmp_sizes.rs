//! A PMP region of any size up to a page. A TLB may cache a PMP result only if it holds for the
//! whole page.

use super::{memory, pmp, privilege};
use crate::{
    emit::{Emitter, fragment, ram_map::PAGE},
    generate::kind::Kind,
    isa::{Mode, pmp as config},
    profile::Feature,
};

pub const KINDS: &[Kind] = &[Kind::new(Feature::Pmp, 0.1, region_in_or_beside)];

/// Accesses the hart's data from a lower mode, with a PMP region that covers that data or lies next
/// to it.
fn region_in_or_beside(e: &mut Emitter) {
    if e.page_tables().is_none() {
        return;
    }
    let (page, own) = (e.map().fault_page.start, e.map().fault_area(e.hart_id()));
    let any_size = 8 << e.rng().below(9);
    let bytes = e.rng().pick(&[any_size, any_size, PAGE]);
    // Flipping the address bit of the region's size moves the region from over the hart's data to
    // next to it.
    let beside = e.rng().pick(&[0, 0, bytes % PAGE]);
    let start = (own.start / bytes * bytes) ^ beside;
    let permissions = e.rng().pick(&[0, config::R, config::R | config::W]);
    let mode = e.rng().pick(&[Mode::Supervisor, Mode::User]);
    pmp::with_region(e, start..start + bytes, permissions, |e| {
        for _ in 0..3 {
            fragment::optional_part(e, Feature::Pmp, |e| {
                if e.iss().mode == Mode::Machine {
                    privilege::enter_mode(e, mode);
                }
                memory::fault_page_access(e, page);
            });
        }
    });
}
