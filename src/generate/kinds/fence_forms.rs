//! Remaps one page four times in a row, once with each form of `sfence.vma`.
//!
//! The page leads to frames whose tags differ, so each load shows which entry it used. No trap is
//! needed, which makes this much shorter than a test of permissions.

use super::{memory, paging, privilege};
use crate::{
    emit::{
        Emitter, fragment, page_tables::TEST_PAGES, paging_scheme::entry, ram_map::FRAME_TAG_OFFSET,
    },
    generate::kind::Kind,
    isa::{Op, pte},
    profile::Feature,
};

/// The kinds of `sfence.vma` code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] =
    &[Kind::new(Feature::Paging, 0.12, write).after(privilege::enter_translated_mode)];

/// Maps one of the hart's test pages to one shared frame after another, and reads each frame's tag.
fn write(e: &mut Emitter) {
    if e.page_tables().is_none() {
        return;
    }
    let number = e.rng().multiple_below(1, TEST_PAGES);
    let page = privilege::page_tables(e).test_page(e.hart_id(), number);
    let mut forms = [(false, false), (false, true), (true, false), (true, true)];
    e.rng().shuffle(&mut forms);
    // The first change only puts the page in the TLB.
    let frames = e.map().shared_frames.iter().cycle();
    for (&(by_address, by_asid), &frame) in forms[3..].iter().chain(&forms).zip(frames) {
        fragment::optional_part(e, Feature::Paging, |e| {
            if e.is_nearly_full() {
                return;
            }
            paging::write_entry(e, page, entry(frame, pte::V | pte::R | pte::U | pte::A));
            paging::flush_with(e, by_address.then_some(page), by_asid);
            privilege::enter_translated_mode(e);
            memory::access(e, Op::load_xlen(e.xlen()), page + FRAME_TAG_OFFSET);
        });
    }
    // Other code reads anywhere in a test page, so it must not keep a frame in which harts race.
    let usual = paging::random_entry(e);
    paging::write_entry(e, page, usual);
    paging::flush_with(e, None, false);
}
