//! The part of a section in which harts interrupt each other and themselves.

use super::{
    harts, interrupts_anywhere,
    kinds::{
        interrupt::{self, Arrival},
        loops, patch, privilege, wrs,
    },
    rates, shootdown,
};
use crate::{
    anchor::control::{self, Trigger},
    emit::{Emitter, fragment},
    isa::Interrupt,
    profile::Feature,
};

/// How many IPIs a hart raises and clears in [`repeat_own_ipis`].
const REPEATED_IPIS: usize = 64;

/// Writes about one IPI for each hart, and a few interrupts that a hart raises for itself.
pub fn write(e: &mut Emitter) {
    let harts = e.profile().harts;
    // Revision 1 of the generator writes over twice as many sections, so it has fewer IPIs in each.
    let ipis_per_pair = if e.profile().generator > 1 { 3.7 } else { 1.3 };
    for _ in 0..rates::count(e, Feature::Ipis, ipis_per_pair * (harts / 2) as f64) {
        between_two_harts(e, Feature::Ipis, ipi);
    }
    if e.page_tables().is_some() && e.profile().weight(Feature::Paging) > 0.0 {
        for _ in 0..rates::count(e, Feature::Shootdowns, 0.12) {
            between_two_harts(e, Feature::Shootdowns, shootdown::write);
        }
    }
    if patch::is_supported(e) {
        for _ in 0..rates::count(e, Feature::CodePatching, 0.12) {
            between_two_harts(e, Feature::CodePatching, patch::rewrite_remote_code);
        }
    }
    // `wrs::wake_up` runs an LR on a flag. Flags may lie in uncached memory, where an LR need not
    // work.
    if wrs::is_supported(e) && e.profile().memory.uncached_base.is_none() {
        for _ in 0..rates::count(e, Feature::LrSc, 0.4) {
            between_two_harts(e, Feature::LrSc, wrs::wake_up);
        }
    }
    harts::for_each(e, |e| {
        if e.profile().choices.timer {
            for _ in 0..rates::count(e, Feature::Timers, 0.1) {
                let ticks = e.rng().within(0..=2);
                interrupt_own_hart(e, Feature::Timers, Trigger::Timer { ticks });
            }
        }
        for _ in 0..rates::count(e, Feature::Ipis, if harts == 1 { 0.6 } else { 0.08 }) {
            interrupt_own_hart(e, Feature::Ipis, Trigger::SelfIpi { toggles: 0 });
        }
    });
    interrupts_anywhere::write_interrupt_tests(e);
}

/// Has each hart raise and clear its own `msip` many times in a loop, and take the last IPI. So the
/// writes meet each other, and the ticks of `mtime`, in many different cycles.
pub fn repeat_own_ipis(e: &mut Emitter) {
    let is_usable = e.profile().choices.mie & Interrupt::MachineSoftware.bit() != 0
        && e.profile().weight(Feature::PendingInterrupts) > 0.0
        && e.profile().weight(Feature::Loops) > 0.0;
    harts::for_each(e, |e| {
        if is_usable && rates::chance(e, Feature::Ipis, 1.0) {
            fragment::code(e, Feature::Ipis, |e| {
                let toggles = loops::reducible_length(e, REPEATED_IPIS).unwrap_or(0);
                interrupt::take(e, Trigger::SelfIpi { toggles }, Arrival::Pending);
            });
        }
    });
}

/// Has the selected hart raise an interrupt for itself and take it, if the core can enable it.
fn interrupt_own_hart(e: &mut Emitter, feature: Feature, trigger: Trigger) {
    if e.profile().choices.mie & trigger.interrupt().bit() != 0 {
        fragment::code(e, feature, |e| {
            let arrival = choose_arrival(e, trigger);
            interrupt::take(e, trigger, arrival);
        });
    }
}

/// Has `write` add code for two different random harts: the sender, then the receiver.
fn between_two_harts(e: &mut Emitter, feature: Feature, write: fn(&mut Emitter, usize, usize)) {
    let harts = e.profile().harts;
    if harts == 1 {
        return;
    }
    let from = e.rng().below(harts);
    let to = (from + 1 + e.rng().below(harts - 1)) % harts;
    if feature == Feature::Shootdowns {
        e.select(to);
        fragment::code(e, feature, privilege::enter_translated_mode);
    }
    fragment::code(e, feature, |e| {
        if harts::all_have_room(e) {
            write(e, from, to);
        }
    });
}

/// Has `sender` send an IPI, and `receiver` take it.
fn ipi(e: &mut Emitter, sender: usize, receiver: usize) {
    e.select(sender);
    let trigger = control::send_ipi(e, receiver, |_| {});
    e.select(receiver);
    let arrival = choose_arrival(e, trigger);
    interrupt::take(e, trigger, arrival);
}

/// Draws whether the interrupt of `trigger` is enabled before it is raised, or after.
fn choose_arrival(e: &mut Emitter, trigger: Trigger) -> Arrival {
    if rates::chance(e, Feature::PendingInterrupts, 0.25)
        && interrupt::may_be_pending(e.profile(), trigger)
    {
        Arrival::Pending
    } else {
        Arrival::InZone
    }
}
