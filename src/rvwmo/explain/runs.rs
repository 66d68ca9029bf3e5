//! Runs of bytes that no access splits. All bytes of a run come from the same store.

use rustc_hash::FxHashMap;

use crate::rvwmo::Execution;
use crate::rvwmo::execution::{each_lane, in_lanes, lane_bits, lanes, run_from};

/// A run and a value for it, in its lanes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Run {
    pub doubleword: u64,
    pub lanes: u8,
    pub value: u64,
}

pub struct Runs {
    /// For each doubleword, the lanes at which a run starts.
    starts: FxHashMap<u64, u8>,
}

impl Runs {
    pub fn new(execution: &Execution) -> Self {
        let accessed = execution.accesses().flat_map(|(_, access)| {
            [access.lanes(), access.known_lanes()].map(|set| (access.address, set))
        });
        let last = execution
            .last
            .iter()
            .map(|bytes| (bytes.address, lanes(bytes.address, bytes.size)));
        let mut starts = FxHashMap::default();
        for (address, set) in accessed.chain(last) {
            *starts.entry(address / 8).or_default() |= set ^ set << 1;
        }
        Self { starts }
    }

    /// Splits the lanes `set` of a value at `address`, as an access or a final value has them.
    pub fn split(&self, address: u64, set: u8, value: u64) -> impl Iterator<Item = Run> + use<> {
        let doubleword = address / 8;
        let starts = self.starts[&doubleword];
        each_lane(starts & set).map(move |lane| {
            let lanes = run_from(starts, lane);
            Run {
                doubleword,
                lanes,
                value: in_lanes(address, value) & lane_bits(lanes),
            }
        })
    }
}
