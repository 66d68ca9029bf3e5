//! Runs a self-checking ELF, in place of a generated image.

use super::Driver;
use crate::{
    backend::{
        executable::{ExecutableJob, ExecutableRun, TohostMonitor},
        litex::{error::LitexError, script::Bank, staging::stage_executable, watchdog},
    },
    link::Bus,
    soc::registers::*,
};

/// The most cycles that a status poll blocks for while an ELF's harts run. The gateware ends no
/// poll early in that state, so this is kept short.
const SHORT_POLL_CYCLES: u32 = 200;
/// The cycle limit of an ELF in the simulator, unless the ELF or the user states one. It amounts to
/// a minute or two.
const SIMULATOR_ELF_CYCLE_LIMIT: u64 = 2_000_000;
/// The cycle limit of an ELF on a board, unless the ELF or the user states one: about ten seconds.
const BOARD_ELF_CYCLE_LIMIT: u64 = 500_000_000;

impl Driver {
    /// Runs an ELF. The gateware knows nothing of `tohost`, so the host reads it as the harts run.
    pub async fn run_executable(
        &mut self,
        job: &ExecutableJob<'_>,
    ) -> Result<ExecutableRun, LitexError> {
        self.power_cycle(job.timing_seed).await?;
        (self.next, self.bank) = (None, Bank::new(&self.soc, self.bank.number ^ 1));
        let upload = stage_executable(job.executable, self.bank, &self.soc, &self.profile);
        upload
            .map_err(LitexError::FileDoesNotFit)?
            .finish(&mut self.link)
            .await?;
        let script = self.bank.offset(self.bank.script_area().start);
        self.link
            .write_each(&[(SEED, job.timing_seed), (LAST_RUN, 0), (SCRIPT, script)])
            .await?;
        while self.poll(SHORT_POLL_CYCLES).await?.has(STATUS_SCRIPT_BUSY) {}
        self.counter.take();

        let usual_limit = if self.link.is_lossless() {
            SIMULATOR_ELF_CYCLE_LIMIT
        } else {
            BOARD_ELF_CYCLE_LIMIT
        };
        let time_of =
            |length| watchdog::worst_case_cycles(&self.soc, length, watchdog::LIMIT_BASE).into();
        let mut monitor = TohostMonitor::new(job, usual_limit, time_of);
        // Without a coherent port, the harts themselves copy cached lines to RAM, and only after
        // they exit. The host then cannot read the ELF's count of test rounds during the run.
        let mut has_port = self.soc.hart_readback_address == 0;
        if !has_port {
            monitor.wait_for_all_rounds();
        }
        let watched = job.executable.watched();
        loop {
            self.poll(self.long_wait()).await?;
            has_port = has_port && self.copy_lines(&watched, SHORT_POLL_CYCLES).await?;
            let memory = self.read_ram(&watched).await?;
            let read = |address, size| {
                let bytes = memory
                    .iter()
                    .find_map(|segment| segment.slice(address, size));
                bytes
                    .unwrap_or_default()
                    .iter()
                    .rfold(0, |high, &low| high << 8 | u64::from(low))
            };
            if monitor.is_over(self.counter.test_cycles, read) {
                break;
            }
        }
        self.link.write(HOLD, &[HOLD_HARTS | HOLD_DEBUG]).await?;
        if !self.link.is_lossless() {
            self.link.confirm().await?;
        }
        self.counter.take();
        Ok(monitor.run)
    }
}
