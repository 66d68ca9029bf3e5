//! The coverage that only a run decides: how its races came out, and where its interrupts landed.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Run, Tally};
use crate::{
    isa,
    profile::Feature,
    program::{
        Check, Expectation, InterruptSource,
        coverage::{Area, path_of},
    },
    rvwmo::{Access, EventId, Execution, Witness},
};

/// Words this close share a line on most cores, and those this far apart a set.
const LINE_BYTES: u64 = 64;
const WAY_BYTES: u64 = 4096;

/// How two addresses meet in a cache.
fn closeness(a: &Access, b: &Access) -> u32 {
    let (a, b) = (a.address, b.address);
    let shared = [
        a / 8 == b / 8,
        a / LINE_BYTES == b / LINE_BYTES,
        a % WAY_BYTES / LINE_BYTES == b % WAY_BYTES / LINE_BYTES,
    ];
    shared.into_iter().map(u32::from).sum()
}

fn shape(access: &Access) -> u32 {
    (access.kind as u32) << 4 | u32::from(access.size)
}

impl Tally {
    pub(super) fn cover_races(&mut self, execution: &Execution, witness: &Witness) {
        let access = |id: EventId| execution.harts[id.hart][id.index].access();
        let mut raced = FxHashSet::default();
        for (id, reader) in execution.accesses() {
            let mut writers: SmallVec<[_; 8]> = witness.writers(id).collect();
            writers.dedup();
            let earlier = execution.harts[id.hart][..id.index].iter();
            let before = earlier.rev().find_map(|event| event.access());
            let context = before.map_or(0, |b| (b.kind as u32 + 1) << 2 | closeness(b, reader));
            for &from in writers.iter().filter(|from| from.hart != id.hart) {
                raced.extend([id, from]);
                let writer = access(from).map_or(0, shape);
                let set = (reader.address % WAY_BYTES / LINE_BYTES) as u32;
                let is_pieced = u32::from(writers.len() > 1);
                let shapes: [&[u32]; 2] = [
                    &[writer, shape(reader), is_pieced, context],
                    &[writer >> 4, reader.kind as u32, set],
                ];
                for traits in shapes {
                    self.coverage.hit(Area::ReadsFrom, traits, Feature::Races);
                }
            }
        }
        for (id, b) in execution.accesses() {
            for index in Witness::neighbours(id) {
                let earlier = EventId { index, ..id };
                let is_tested = raced.contains(&id) || raced.contains(&earlier);
                let Some(a) = access(earlier).filter(|_| is_tested) else {
                    continue;
                };
                let rules: SmallVec<[_; 13]> = witness.rules(index, id).collect();
                for &rule in &rules {
                    self.rules.insert(rule);
                    // Where two rules order a pair, a broken one does not show.
                    let alone = u32::from(rules.len() == 1);
                    let traits = [rule as u32, alone, shape(a), b.kind as u32, closeness(a, b)];
                    self.coverage
                        .hit(Area::OrderingRules, &traits, Feature::Races);
                }
            }
        }
    }

    pub(super) fn cover_landing(&mut self, run: Run, check: &Check) {
        let Expectation::Interrupt(landing) = &check.expectation else {
            return;
        };
        let Some(epc) = run.logged(landing.epc) else {
            return;
        };
        let path_at = |pc| {
            let inst = isa::decode(run.program.code_at(pc)?, run.program.xlen)?;
            Some(path_of(inst.op) + 1)
        };
        // The states are listed in the order in which the hart comes to them.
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
        self.coverage.hit(Area::Landings, &traits, feature);
    }
}
