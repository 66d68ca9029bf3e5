//! One section of a program, the code between two barriers: a sequence of phases that all harts
//! run.
//!
//! A phase is a race, locks, streams, I/O, private code or interrupts. Phases are written in one
//! global order, and no hart ever waits for a later one, so no program can deadlock.

use super::{
    agents, footprint, harts, interrupt_phase, interrupts_anywhere,
    kind::Writer,
    kinds::{loops, privilege},
    locks,
    private_code::PrivateCode,
    race::{
        burst::Burst,
        cycle, extension_words, random_accesses,
        shared_words::{self, RaceWord},
    },
    rates, remap,
};
use crate::{
    anchor::sync,
    emit::{Emitter, fragment},
    profile::Feature,
    random::Rng,
    recording::FragmentKind,
};

/// The accesses, fences and branches that each hart runs in a racing loop, if the section has room.
const RACE_LOOP_STEPS: usize = 112;
/// How many instructions each hart runs in its loop of single-hart code, in each section.
const PRIVATE_LOOP_INSTRUCTIONS: f64 = 80.0;

/// Writes one section for all harts. An `opening` takes the place of a random lock, device test or
/// stream.
pub fn write(e: &mut Emitter, private_code: &PrivateCode, opening: Option<Writer>) {
    // The number of random draws that choosing words takes depends on earlier sections, which the
    // reducer may drop. So the choice gets its own random stream.
    let word_rng = Rng::new(&[e.rng().bits()]);
    let section_rng = std::mem::replace(e.rng(), word_rng);
    let mut words = shared_words::choose(e);
    let extension_words = extension_words::choose(e);
    for &address in &extension_words.in_block {
        words.push(RaceWord {
            address,
            ..words[0]
        });
    }
    *e.rng() = section_rng;
    let mut addresses: Vec<_> = words.iter().map(|word| word.address).collect();
    addresses.extend(&extension_words.of_pair);
    // Open interrupt windows before the barrier: after it, they would delay the harts unevenly just
    // before their race.
    interrupts_anywhere::perhaps_open_windows(e, 0.25);
    let race = sync::next_section(e, &addresses);
    let mut burst = Burst::draw(e, race, words);
    burst.extension_words = extension_words;

    // Races come where the harts run close together in time: after the barrier, and after their
    // IPIs.
    race_phase(e, &mut burst);
    // Locks, device and DMA tests, and memory streams use the same RAM, so a section has only one
    // of them.
    if let Some(write) = opening {
        fragment::write(e, FragmentKind::Group, write);
    } else if !locks::phase(e) && !agents::shared_phase(e) {
        footprint::phase(e, |e| race_phase(e, &mut burst));
    }
    private_phase(e, private_code);
    agents::private_phase(e);
    remap::phase::write(e);
    fragment::write(e, FragmentKind::Group, interrupt_phase::write);
    interrupts_anywhere::perhaps_open_windows(e, 0.1);
    let again = if e.profile().generator > 1 { 1.0 } else { 0.6 };
    if !race_loop_phase(e, &mut burst) && e.rng().chance(again) {
        race_phase(e, &mut burst);
    }
    interrupts_anywhere::close_windows(e);
    harts::for_each(e, |e| {
        if rates::chance(e, Feature::Privilege, 0.4) {
            fragment::code(e, Feature::Privilege, privilege::lower_mode);
        }
    });
}

/// Writes the section's racing accesses outside loops: at times ordering cycles, then random ones.
fn race_phase(e: &mut Emitter, burst: &mut Burst) {
    fragment::write(e, FragmentKind::Group, |e| {
        if !rates::chance(e, Feature::Races, 1.0) {
            return;
        }
        if rates::chance(e, Feature::Cycles, 0.4) {
            for _ in 0..=e.rng().below(3) {
                fragment::write(e, FragmentKind::Group, |e| cycle::plant(e, burst, None));
            }
        }
        race_on_all_harts(e, burst, None);
    });
}

/// With some probability, writes races in loops. Returns true if they fill the section's limit of
/// racing accesses.
fn race_loop_phase(e: &mut Emitter, burst: &mut Burst) -> bool {
    if e.profile().weight(Feature::Loops) == 0.0 || !rates::chance(e, Feature::Races, 1.0) {
        return false;
    }
    // With many harts the loops are shorter, so that the stored values stay unique.
    let steps = RACE_LOOP_STEPS * 4 / e.profile().harts.max(4);
    if rates::chance(e, Feature::Cycles, 0.35) {
        fragment::write(e, FragmentKind::Group, |e| {
            cycle::plant(e, burst, Some(steps / 4))
        });
    }
    let usual = if e.profile().generator > 1 { 0.4 } else { 0.1 };
    let is_looping = rates::chance(e, Feature::Loops, usual);
    if is_looping {
        race_on_all_harts(e, burst, Some(steps));
    }
    is_looping
}

/// Gives every hart random racing accesses, in a loop of about `loop_steps` steps if that is given.
fn race_on_all_harts(e: &mut Emitter, burst: &mut Burst, loop_steps: Option<usize>) {
    harts::for_each(e, |e| {
        fragment::code(e, Feature::Races, |e| {
            random_accesses::write(e, burst, loop_steps)
        });
    });
}

/// Gives every hart code that concerns no other hart: a loop, and then random fragments.
fn private_phase(e: &mut Emitter, private_code: &PrivateCode) {
    let fragments = e.rng().within(12..=72);
    let looped = PRIVATE_LOOP_INSTRUCTIONS * e.profile().weight(Feature::Loops).min(10.0);
    harts::for_each(e, |e| {
        if looped > 0.0 {
            fragment::code(e, Feature::Loops, |e| {
                loops::private_loop(e, looped as usize)
            });
        }
        fragment::write(e, FragmentKind::Group, |e| private_code.write(e, fragments));
    });
}
