//! Where in a section interrupts may land on any instruction. At a weight of zero, nothing here
//! draws a random number, so the rest of the program is unaffected.

use super::{busy_loop, several_pending};
use crate::{
    anchor::transparent,
    emit::{
        Emitter, fragment,
        interrupt_handler::{self, Sources},
    },
    generate::{harts, kinds::privilege, rates},
    isa::Interrupt,
    profile::Feature,
    recording::FragmentKind,
};

/// The feature whose weight scales all the code of this file.
const FEATURE: Feature = Feature::InterruptsAnywhere;

/// With probability `usual` at a weight of one, lets interrupts land anywhere in each hart's code.
/// This window stays open until the hart's next planned machine interrupt, or the section's end.
pub fn perhaps_open_windows(e: &mut Emitter, usual: f64) {
    let usable = interrupt_handler::usable_interrupts(e);
    if usable == 0 || rates::count(e, FEATURE, usual) == 0 {
        return;
    }
    fragment::write(e, FragmentKind::Group, |e| {
        harts::for_each(e, |e| {
            fragment::code(e, FEATURE, |e| open_window(e, usable))
        });
    });
}

/// Lets interrupts from random sources land anywhere in the selected hart's code from here on.
/// `usable` has the `mip` bits of the interrupts that may be used.
fn open_window(e: &mut Emitter, usable: u64) {
    let sources = Sources {
        timer: usable & Interrupt::MachineTimer.bit() != 0,
        external: rates::chance(e, Feature::ExternalInterrupts, 0.4),
        remote_ipis: true,
        dense: e.rng().chance(0.4),
        budget: e.rng().pick(&[8, 12, 24]),
    };
    transparent::open(e, sources);
    if rates::chance(e, Feature::Privilege, 0.5) {
        fragment::optional_part(e, Feature::Privilege, privilege::lower_mode);
    }
}

/// On every hart, ends the stretch of code in which interrupts may land anywhere.
pub fn close_windows(e: &mut Emitter) {
    harts::for_each(e, transparent::close);
}

/// Writes the code that exists only to be interrupted.
pub fn write_interrupt_tests(e: &mut Emitter) {
    if e.profile().weight(FEATURE) == 0.0 {
        return;
    }
    // All harts loop at the same time, so that none waits, and they contend for cache lines.
    for _ in 0..rates::count(e, FEATURE, 0.3) {
        harts::for_each(e, |e| fragment::code(e, FEATURE, busy_loop::write));
    }
    if e.profile().weight(Feature::PendingInterrupts) > 0.0 {
        harts::for_each(e, |e| {
            for _ in 0..rates::count(e, FEATURE, 0.08) {
                fragment::code(e, Feature::PendingInterrupts, several_pending::write);
            }
        });
    }
}
