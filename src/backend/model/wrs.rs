//! How long a hart stalls in `wrs.nto` or `wrs.sto`.

use super::faults::{Fault, FaultSet};
use super::timing::Timing;
use crate::isa::Op;
use crate::iss::Hart;

/// The state of a hart's stall in a `wrs` instruction.
#[derive(Default)]
pub struct ReservationWait {
    /// The pc of the stalled `wrs`, and the tick at which it times out.
    stall: Option<(u64, u64)>,
}

impl ReservationWait {
    /// Whether the `wrs` at the hart's pc still stalls. Three in four `wrs.nto` get no timeout.
    pub fn stalls(
        &mut self,
        op: Op,
        hart: &Hart,
        is_reserved: bool,
        now: u64,
        faults: FaultSet,
        timing: &mut Timing,
    ) -> bool {
        let earlier = self.stall.take().filter(|&(pc, _)| pc == hart.pc);
        let has_missed_store = faults.has(Fault::WrsMissesStore) && earlier.is_some();
        let (pc, until) = earlier.unwrap_or_else(|| match op == Op::WrsSto || timing.one_in(4) {
            true => (hart.pc, now + timing.log_uniform(8)),
            false => (hart.pc, u64::MAX),
        });
        if (is_reserved || has_missed_store) && !hart.wakes_from_wfi() && now < until {
            self.stall = Some((pc, until));
        }
        self.stall.is_some()
    }
}
