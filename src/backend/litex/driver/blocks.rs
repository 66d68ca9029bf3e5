//! Takes a snapshot of each hart at each block, for `--snapshots block`.

use super::Driver;
use crate::{
    backend::litex::{error::LitexError, progress::Progress, watchdog},
    debug::{DebugError, Debugger, unless_unresponsive},
    link::Bus,
    program::{Ending, Image, Snapshot},
    soc::registers::*,
};

/// The cycles between two polls for a hart that has halted at a checkpoint.
const CHECKPOINT_POLL_CYCLES: u32 = 40;

impl Driver {
    /// Runs the image, and halts each hart at the start of each block to read its registers. A
    /// halted hart is read and resumed at once, since the others may be waiting for it in a
    /// barrier.
    pub(super) async fn run_by_blocks(
        &mut self,
        image: &Image,
        debugger: &mut Debugger,
        snapshots: &mut Vec<Vec<Snapshot>>,
    ) -> Result<Progress, LitexError> {
        // Make each hart halt as it leaves reset, so that its first breakpoint can be set.
        self.link.write(HOLD, &[HOLD_HARTS]).await?;
        let harts = Vec::from_iter(0..self.soc.harts);
        unless_unresponsive(debugger.request_halt(&mut self.link, &harts).await)?;
        self.link.write(HOLD, &[0]).await?;

        let limit = watchdog::limit(&self.soc, image);
        snapshots.resize(self.soc.harts, Vec::new());
        // Limit each hart's halts: every halt restarts the time limit, so a faulty hart that keeps
        // halting could otherwise run for ever.
        let mut halts_left = vec![image.length + 1; self.soc.harts];
        let mut last_served = None;
        let end = loop {
            let progress = self.poll(CHECKPOINT_POLL_CYCLES).await?;
            if progress.ending().is_some() {
                break progress;
            }
            let since = *last_served.get_or_insert(progress.run_cycles);
            for hart in debugger.halted(&mut self.link).await? {
                let checkpoints = image.checkpoints.get(hart).map_or(&[][..], Vec::as_slice);
                if halts_left[hart] == 0 || snapshots[hart].len() > checkpoints.len() {
                    continue;
                }
                (halts_left[hart], last_served) = (halts_left[hart] - 1, None);
                let next = checkpoints.get(snapshots[hart].len()).copied();
                let passed = debugger.pass_checkpoint(&mut self.link, hart, next).await;
                if let Err(DebugError::NoTrigger) = passed {
                    return Err(LitexError::NoBlockSnapshots);
                }
                match unless_unresponsive(passed)? {
                    Some(snapshot) => snapshots[hart].extend(snapshot),
                    None => halts_left[hart] = 0,
                }
            }
            if last_served.is_some() && progress.run_cycles.wrapping_sub(since) > limit {
                self.link.write(LIMIT, &[1]).await?;
            }
        };
        if end.ending() == Some(Ending::Finished) && snapshots.iter().all(Vec::is_empty) {
            return Err(LitexError::NoBlockSnapshots);
        }
        for snapshots in snapshots
            .iter_mut()
            .filter(|snapshots| !snapshots.is_empty())
        {
            snapshots.remove(0);
        }
        Ok(end)
    }
}
