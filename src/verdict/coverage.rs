//! Records the coverage that varies from run to run: how races came out, and where interrupts
//! landed.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{tally::Tally, view::RunView};
use crate::{
    isa,
    profile::Feature,
    program::{
        Check, Expectation, InterruptSource,
        coverage::{Area, pipeline_path},
    },
    rvwmo::{Access, EventId, Execution, Witness},
};

/// The line size of a typical L1 cache, assumed for coverage.
const LINE_BYTES: u64 = 64;
/// The way size of a typical L1 cache: addresses this far apart share a set.
const WAY_BYTES: u64 = 4096;

/// How close two accesses are, from 0 to 3: a point each for the same doubleword, cache line and
/// cache set.
fn cache_proximity(a: &Access, b: &Access) -> u32 {
    let (a, b) = (a.address, b.address);
    let shared = [
        a / 8 == b / 8,
        a / LINE_BYTES == b / LINE_BYTES,
        a % WAY_BYTES / LINE_BYTES == b % WAY_BYTES / LINE_BYTES,
    ];
    shared.into_iter().map(u32::from).sum()
}

/// The kind and size of an access, packed into one number.
fn shape(access: &Access) -> u32 {
    (access.kind as u32) << 4 | u32::from(access.size)
}

/// Records coverage of the reads-from edges between harts, and of the ppo rules that ordered the
/// racing accesses against their neighbours.
pub fn record_races(tally: &mut Tally, execution: &Execution, witness: &Witness) {
    let access = |id: EventId| execution.harts[id.hart][id.index].access();
    let mut raced = FxHashSet::default();
    for (id, reader) in execution.accesses() {
        let mut writers: SmallVec<[_; 8]> = witness.writers(id).collect();
        writers.dedup();
        let earlier = execution.harts[id.hart][..id.index].iter();
        let before = earlier.rev().find_map(|event| event.access());
        let context = before.map_or(0, |b| (b.kind as u32 + 1) << 2 | cache_proximity(b, reader));
        for &from in writers.iter().filter(|from| from.hart != id.hart) {
            raced.extend([id, from]);
            let writer = access(from).map_or(0, shape);
            let set = (reader.address % WAY_BYTES / LINE_BYTES) as u32;
            let has_several_writers = u32::from(writers.len() > 1);
            let shapes: [&[u32]; 2] = [
                &[writer, shape(reader), has_several_writers, context],
                &[writer >> 4, reader.kind as u32, set],
            ];
            for traits in shapes {
                tally.coverage.hit(Area::ReadsFrom, traits, Feature::Races);
            }
        }
    }
    for (id, b) in execution.accesses() {
        for index in Witness::preceding_events(id) {
            let earlier = EventId { index, ..id };
            let is_tested = raced.contains(&id) || raced.contains(&earlier);
            let Some(a) = access(earlier).filter(|_| is_tested) else {
                continue;
            };
            let rules: SmallVec<[_; 13]> = witness.rules(index, id).collect();
            for &rule in &rules {
                tally.rules.insert(rule);
                // Record whether this rule alone orders the pair: if two rules do, a core can break
                // one of them with no visible effect.
                let alone = u32::from(rules.len() == 1);
                let traits = [
                    rule as u32,
                    alone,
                    shape(a),
                    b.kind as u32,
                    cache_proximity(a, b),
                ];
                tally
                    .coverage
                    .hit(Area::OrderingRules, &traits, Feature::Races);
            }
        }
    }
}

/// Records coverage of where an interrupt landed. Does nothing unless `check` is for an interrupt.
pub fn record_landing(tally: &mut Tally, run: RunView, check: &Check) {
    let Expectation::Interrupt(landing) = &check.expectation else {
        return;
    };
    let Some(epc) = run.logged(landing.epc) else {
        return;
    };
    let path_at = |pc| {
        let inst = isa::decode(run.program.code_at(pc)?, run.program.xlen)?;
        Some(pipeline_path(inst.op) + 1)
    };
    // `landing.precise` lists the legal epcs in program order, so the entry before the logged epc
    // is the last instruction that retired.
    let place = landing.precise.iter().position(|state| state.epc == epc);
    let retired = place.and_then(|place| landing.precise.get(place.checked_sub(1)?));
    let (source, feature) = match landing.source {
        InterruptSource::Ipi { .. } => (0, Feature::Ipis),
        InterruptSource::SelfIpi => (1, Feature::Ipis),
        InterruptSource::Timer => (2, Feature::Timers),
        InterruptSource::CsrWrite => (3, Feature::PendingInterrupts),
    };
    let traits = [
        source,
        u32::from(landing.pending),
        retired.and_then(|state| path_at(state.epc)).unwrap_or(0),
        path_at(epc).unwrap_or(0),
        place.map_or(0, |place| place as u32),
    ];
    tally.coverage.hit(Area::Landings, &traits, feature);
}
