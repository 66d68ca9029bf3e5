//! The gateware's status registers and cycle counters.

use crate::{
    link::{Bus, LinkError},
    program::Ending,
    soc::registers::*,
};

/// One reading of the gateware's status registers, which show how far a job has come.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The status register, with its `STATUS_*` bits.
    status: u32,
    /// How many words the gateware has put in the log ring since the job started.
    pub log_head: u32,
    /// The number of the latest run, from 0.
    pub run: u32,
    /// The cycles of the latest run.
    pub run_cycles: u32,
    /// The SoC's free-running cycle counter, which wraps.
    pub uptime: u32,
    /// The cycles spent in all runs. The counter wraps.
    pub test_cycles: u32,
}

impl Progress {
    /// Reads the registers after `cycles` have passed, or sooner if the gateware needs the host.
    pub async fn after(bus: &mut impl Bus, cycles: u32) -> Result<Self, LinkError> {
        Ok(Self::from_words(&bus.read(&Self::offsets(cycles)).await?))
    }

    /// The offsets to read, for a wait of at most `cycles`. The status comes first, so that if it
    /// shows that the script has ended, the other registers are final.
    pub fn offsets(cycles: u32) -> [u32; 6] {
        let status = WAIT + 4 * cycles;
        [status, UPTIME, TEST_CYCLES, RUN_CYCLES, RUN, LOG_HEAD]
    }

    /// Builds a reading from `words`, which were read at [`Self::offsets`].
    pub fn from_words(words: &[u32]) -> Self {
        Self {
            status: words[0],
            uptime: words[1],
            test_cycles: words[2],
            run_cycles: words[3],
            run: words[4],
            log_head: words[5],
        }
    }

    /// Whether the `STATUS_*` bit `flag` is set.
    pub fn has(self, flag: u32) -> bool {
        self.status & flag != 0
    }

    /// How the latest run ended. `None` while it is still going.
    pub fn ending(self) -> Option<Ending> {
        let hart = usize::from((self.status >> 8) as u8);
        [
            (STATUS_FINISHED, Ending::Finished),
            (STATUS_ABORTED, Ending::StrayTrap { hart }),
            (STATUS_EXPIRED, Ending::Watchdog),
        ]
        .into_iter()
        .find_map(|(flag, ending)| self.has(flag).then_some(ending))
    }
}

/// Accumulates the gateware's 32-bit cycle counters, which wrap, into 64-bit totals.
#[derive(Clone, Copy)]
pub struct CycleCounter {
    /// The reading up to which cycles have been counted.
    last: Progress,
    /// All of the SoC's cycles.
    pub cycles: u64,
    /// The cycles in which harts ran.
    pub test_cycles: u64,
}

impl CycleCounter {
    pub fn new(start: Progress) -> Self {
        Self {
            last: start,
            cycles: 0,
            test_cycles: 0,
        }
    }

    /// Adds the cycles between the previous reading and `now`.
    pub fn advance(&mut self, now: Progress) {
        self.cycles += u64::from(now.uptime.wrapping_sub(self.last.uptime));
        self.test_cycles += u64::from(now.test_cycles.wrapping_sub(self.last.test_cycles));
        self.last = now;
    }

    /// Returns the cycle totals so far, and resets them to zero.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.last))
    }
}
