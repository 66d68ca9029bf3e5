//! The host's side of `gateware/run_control.py` and `gateware/sweep.py`.

use std::ops::Range;

use crate::{
    link::{Bus, LinkError},
    program::Ending,
    soc::Description,
};

/// Bits of the `hold` register.
pub const HOLD_HARTS: u32 = 1;
pub const HOLD_DEBUG: u32 = 2;

/// The longest wait that one read can ask for.
pub const LONG_WAIT: u32 = 4095;
/// A healthy Rocket needs about 20.
const SWEEP_CYCLES_A_LINE: u32 = 200;

/// A word of the wait window.
#[derive(Clone, Copy)]
pub struct Status(u32);

impl Status {
    const FINISHED: u32 = 1;
    const GAVE_UP: u32 = 1 << 1;
    const EXPIRED: u32 = 1 << 2;
    const SWEEP_BUSY: u32 = 1 << 3;
    const SWEEP_FAILED: u32 = 1 << 4;

    fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    pub fn ending(self) -> Option<Ending> {
        let hart = usize::from((self.0 >> 8) as u8);
        [
            (Self::FINISHED, Ending::Finished),
            (Self::GAVE_UP, Ending::StrayTrap { hart }),
            (Self::EXPIRED, Ending::Watchdog),
        ]
        .into_iter()
        .find_map(|(flag, ending)| self.has(flag).then_some(ending))
    }
}

/// Lets up to `cycles` pass, or fewer if the run is over and the sweep idle.
pub async fn wait(bus: &mut impl Bus, soc: &Description, cycles: u32) -> Result<Status, LinkError> {
    bus.read_word(soc.wait.base + 4 * cycles).await.map(Status)
}

/// Makes RAM hold what the caches know of `ranges`. False if the CPU's coherent port does not serve.
pub async fn sweep(
    bus: &mut impl Bus,
    soc: &Description,
    ranges: &[Range<u64>],
) -> Result<bool, LinkError> {
    for lines in covering_lines(ranges, soc.line_size.into()) {
        let count = (lines.end - lines.start) as u32;
        let start = lines.start as u32 * soc.line_size;
        bus.store(soc.sweep_start, &[start]).await?;
        bus.store(soc.sweep_lines, &[count]).await?;
        let mut status = wait(bus, soc, LONG_WAIT).await?;
        for _ in 0..(count * SWEEP_CYCLES_A_LINE).div_ceil(LONG_WAIT) {
            if !status.has(Status::SWEEP_BUSY) {
                break;
            }
            status = wait(bus, soc, LONG_WAIT).await?;
        }
        if status.has(Status::SWEEP_BUSY | Status::SWEEP_FAILED) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The numbers of the lines that `ranges` touch, in as few runs as possible.
pub fn covering_lines(ranges: &[Range<u64>], line_size: u64) -> Vec<Range<u64>> {
    let mut runs: Vec<Range<u64>> = ranges
        .iter()
        .filter(|range| !range.is_empty())
        .map(|range| range.start / line_size..range.end.div_ceil(line_size))
        .collect();
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, kept| {
        let joins = next.start <= kept.end;
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });
    runs
}
