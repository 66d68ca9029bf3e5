//! Test code for two devices in the gateware, called agents: a test device whose accesses have side
//! effects, and a DMA master.
//!
//! Why this code raises no false alarm. The profile promises two things. `memory.boot_is_io` makes
//! the device's page I/O, where each access happens once, whole, and only if its instruction
//! retires. `memory.coherent_dma` makes the master one more observer of the global memory order,
//! whose accesses are in that order by the time its status shows them done. No order of I/O
//! accesses is assumed beyond what a fence with `i` or `o` gives, not even at one address, and not
//! by a dependency. Each kind of test then has a result that its algorithm fixes; its file says
//! why.
//!
//! A program learns at run time whether its target has an agent, and skips the code if not. Only
//! differences from what is expected are logged, so the log is the same either way. The code sets
//! all state that it relies on, so nothing has to be restored before a rerun.
//!
//! Why the code ends. A hart waits only for the DMA master, which has a bounded number of bursts to
//! make, or for a partner that does as many rounds as itself.

mod access;
mod bystander;
mod channel;
mod device_loop;
mod dma_master;
mod dma_races;
mod handover;
mod handshake;
mod io_order;
#[cfg(test)]
mod tests;
mod transfer;
mod traps;

use self::channel::Route;
use super::{
    harts,
    locks::{self, Member, Variables},
    rates,
};
use crate::{
    emit::{Emitter, fragment},
    profile::Feature,
    program::Algorithm,
};

/// How many loops of device accesses a hart has per section, at a weight of one.
const LOOP_RATE: f64 = 0.25;
/// How many tests of device accesses around exceptions a hart has per section, at a weight of one.
const TRAP_RATE: f64 = 0.04;
/// The share of the sections in which two harts signal through the device, at a weight of one.
const HANDSHAKE_RATE: f64 = 0.03;
/// The share of the sections that use the DMA master, at a weight of one.
const DMA_RATE: f64 = 0.25;

/// A function that drafts the code of the harts in a device or DMA test, given the address at which
/// each hart sees the device. The hart with member index 0 is always present, and comes first.
type Draft = fn(&mut Variables, &mut [Member], &[Route]);

/// The tests in which two harts signal each other through the device, each with its relative rate.
const HANDSHAKES: [(f64, (Algorithm, Draft)); 2] = [
    (2.0, (Algorithm::IoMessages, handshake::messages)),
    (
        1.0,
        (Algorithm::IoStoreBuffering, handshake::store_buffering),
    ),
];
/// The tests of the DMA master, each with its relative rate.
const TRANSFERS: [(f64, (Algorithm, Draft)); 4] = [
    (3.0, (Algorithm::DmaWrite, handover::to_memory)),
    (2.0, (Algorithm::DmaRead, handover::from_memory)),
    (2.0, (Algorithm::RacingDmaWrites, dma_races::writes)),
    (1.0, (Algorithm::RacingDmaReads, dma_races::reads)),
];

/// Has each hart access its own channel (set of registers) of the test device.
pub fn private_phase(e: &mut Emitter) {
    let feature = Feature::DeviceAccesses;
    if e.profile().weight(feature) == 0.0 {
        return;
    }
    harts::for_each(e, |e| {
        for _ in 0..rates::count(e, feature, LOOP_RATE) {
            fragment::code(e, feature, device_loop::write);
        }
        for _ in 0..rates::count(e, feature, TRAP_RATE) {
            fragment::code(e, feature, traps::write);
        }
    });
}

/// With some probability, writes a test in which harts share the device or the DMA master. Returns
/// true if a test was drawn. Such a test uses the RAM set aside for locks, so nothing else in the
/// section may then use that RAM.
pub fn shared_phase(e: &mut Emitter) -> bool {
    let phases = [
        (Feature::DeviceAccesses, HANDSHAKE_RATE, &HANDSHAKES[..]),
        (Feature::Dma, DMA_RATE, &TRANSFERS[..]),
    ];
    // Draw once from the sum of both rates, so that a high weight of one feature cannot crowd out
    // the other.
    let rates = phases.map(|phase| (phase.1 * e.profile().weight(phase.0), phase));
    let total: f64 = rates.iter().map(|(rate, _)| rate).sum();
    if total == 0.0 || e.map().arena.locks.is_empty() || !e.rng().chance(total) {
        return false;
    }
    if let Some((feature, _, drafts)) = e.rng().weighted(&rates) {
        fragment::code(e, feature, |e| write_shared(e, feature, drafts));
    }
    true
}

/// Draws one of `drafts`, the weighted device or DMA tests, and the harts that run it, and writes
/// their code.
fn write_shared(e: &mut Emitter, feature: Feature, drafts: &[(f64, (Algorithm, Draft))]) {
    let drawn = e.rng().weighted(drafts);
    let Some((algorithm, draft)) = drawn.filter(|_| harts::all_have_room(e)) else {
        return;
    };
    let mut member_harts: Vec<_> = (0..e.profile().harts).collect();
    e.rng().shuffle(&mut member_harts);
    // At most `most` harts take part, of which the first `drivers` access the device.
    let (most, drivers) = match feature {
        Feature::Dma => (e.rng().pick(&[1, 2, 2, 3, 4, 16]), 1),
        _ => (2, 2),
    };
    member_harts.truncate(most);
    let rounds = e.rng().pick(&[2, 2, 3, 4, 6, 12]);
    let mut variables = Variables::new(e, member_harts.len());
    let (mut members, mut routes) = (Vec::new(), Vec::new());
    for (member_index, &hart) in member_harts.iter().enumerate() {
        e.select(hart);
        fragment::optional_part(e, feature, |e| {
            members.push(Member::draw(e, &variables, member_index, rounds));
            routes.push(match member_index < drivers {
                true => Route::open(e),
                false => Route::Physical,
            });
        });
    }
    if members
        .first()
        .is_none_or(|first| first.round().member_index() > 0)
    {
        return;
    }
    draft(&mut variables, &mut members, &routes);
    // A target without the device or the DMA master skips the code, so no final value is certain.
    variables.expect_no_final_values();
    if members.iter().all(Member::is_usable) && members[0].has_code() {
        locks::write(e, algorithm, variables, members);
    }
}
