//! Checks that a CPU is wired correctly (memory, reset, debug port, coherence and interrupt lines),
//! each with a program of a few instructions.

use std::ops::ControlFlow;

use super::{
    bring_up_error::BringUpError,
    bring_up_programs::{self, BringUpProgram, LineFault},
};
use crate::{
    backend::{Backend, Job, Snapshots},
    isa::Interrupt,
    profile::Profile,
    program::{Ending, Observation, RerunFilter},
};

/// The number of `a0`, in which each hart of a bring-up program leaves its id plus 1 (its id mark).
const ID_MARK_REGISTER: usize = 10;

/// Runs the wiring checks of `hartfuzz doctor` on one backend.
pub struct BringUp<'a> {
    backend: &'a mut dyn Backend,
    profile: &'a Profile,
}

/// Whether the harts reached the program's end, even if their caches could not be read afterwards.
fn has_finished(observed: &Observation) -> bool {
    matches!(observed.ending, Ending::Finished | Ending::Wedged)
}

/// Fails with `error` unless the condition `holds`.
fn require(holds: bool, error: BringUpError) -> Result<(), BringUpError> {
    holds.then_some(()).ok_or(error)
}

impl<'a> BringUp<'a> {
    pub fn new(backend: &'a mut dyn Backend, profile: &'a Profile) -> Self {
        Self { backend, profile }
    }

    async fn run(&mut self, program: BringUpProgram) -> Result<Observation, BringUpError> {
        let image = bring_up_programs::image(self.profile, program);
        Ok(self.backend.run_image(&image, 0, Snapshots::End).await?)
    }

    /// Whether `hart` has stored its id plus 1 in memory, as each bring-up program makes it do.
    fn has_stored_id_mark(&self, observed: &Observation, hart: usize) -> bool {
        bring_up_programs::stored_id_mark(self.profile, observed, hart) == Some(hart as u64 + 1)
    }

    /// Tests RAM from the host, without the CPU. Each address bit and each data bit is tried as 0
    /// and as 1.
    pub async fn check_memory(&mut self) -> Result<(), BringUpError> {
        let ram = self.profile.memory.ram();
        let bits = 2..self.profile.memory.ram_size.ilog2();
        let addresses = [ram.start].into_iter();
        let addresses = addresses.chain(bits.map(|bit| ram.start + (1 << bit)));
        let patterns = (1..).map(|n: u32| n.wrapping_mul(0x9e37_79b9));
        let mut words: Vec<_> = addresses.zip(patterns).collect();
        for _ in 0..2 {
            words.iter_mut().for_each(|(_, word)| *word = !*word);
            for read in self.backend.write_and_read_ram(&words).await? {
                let mut pairs = words.iter().zip(read);
                if let Some((&(address, written), found)) = pairs.find(|(w, found)| w.1 != *found) {
                    return Err(BringUpError::Memory {
                        address,
                        written,
                        found,
                    });
                }
            }
        }
        Ok(())
    }

    /// Checks that every hart boots after a reset, twice in a row, and returns the last run. The
    /// second run is an on-chip rerun, because a simulator starts each job from power-on, which
    /// would hide a reset that is not wired.
    pub async fn check_reset(&mut self) -> Result<Observation, BringUpError> {
        let image = bring_up_programs::image(self.profile, BringUpProgram::Exit);
        let filter = RerunFilter {
            restore: vec![bring_up_programs::records(self.profile)],
            certain: Vec::new(),
            logs: Vec::new(),
        };
        let filter = self
            .backend
            .capabilities()
            .on_chip_reruns
            .then_some(&filter);
        let job = Job {
            runs: if filter.is_some() { 2 } else { 1 },
            filter,
            ..Job::single(&image, 0, Snapshots::End)
        };
        let no_logs = &mut |_, _: &[u32]| ControlFlow::Continue(());
        let result = self.backend.run_job(&job, None, no_logs).await?;
        let observed = result.last.expect("only a log can stop a job");
        if !has_finished(&observed) {
            require(result.earlier_runs == 0, BringUpError::NoRestart)?;
            return Err(self.diagnose_boot_failure(&observed));
        }
        for hart in 0..self.profile.harts {
            let twice = Some(2 * (hart as u64 + 1));
            let is_kept = result.earlier_runs > 0
                && bring_up_programs::stored_id_mark(self.profile, &observed, hart) == twice;
            require(!is_kept, BringUpError::CacheKept { hart })?;
        }
        Ok(observed)
    }

    /// Boots the harts into a program that exits at once. Unlike [`Self::check_reset`], it does not
    /// reset them for a second run.
    pub async fn boot_once(&mut self) -> Result<Observation, BringUpError> {
        self.run(BringUpProgram::Exit).await
    }

    /// The error that best explains `observed`, a run in which the harts did not finish.
    fn diagnose_boot_failure(&self, observed: &Observation) -> BringUpError {
        let (ran, missing): (Vec<_>, Vec<_>) = (0..self.profile.harts).partition(|&hart| {
            bring_up_programs::stored_id_mark(self.profile, observed, hart).is_some_and(|n| n != 0)
        });
        let buses = observed.bus_trace.iter().flat_map(|trace| &trace.buses);
        let buses: Vec<_> = buses.collect();
        let is_silent = buses.iter().all(|bus| bus.is_unused());
        match missing.first() {
            Some(&hart) if !ran.is_empty() => BringUpError::MissingHart { hart },
            _ if is_silent && !buses.is_empty() => BringUpError::Silent,
            _ => BringUpError::NoBoot {
                buses: buses.iter().map(|bus| format!("\n  {bus}")).collect(),
            },
        }
    }

    /// Fails unless the host could read memory and the registers of `hart` in `observed`, the run
    /// that [`Self::check_reset`] returned.
    pub fn check_readable(&self, observed: &Observation, hart: usize) -> Result<(), BringUpError> {
        require(!observed.memory.is_empty(), BringUpError::NoReadBack)?;
        require(
            observed.harts[hart].is_some(),
            BringUpError::Registers { hart },
        )
    }

    /// Fails unless `observed`, the run that [`Self::check_reset`] returned, shows the expected
    /// store and registers of `hart`.
    pub fn check_hart(&self, observed: &Observation, hart: usize) -> Result<(), BringUpError> {
        self.check_readable(observed, hart)?;
        require(
            self.has_stored_id_mark(observed, hart),
            BringUpError::StoreUnseen,
        )?;
        require(
            self.registers_show_id_mark(observed, hart),
            BringUpError::Registers { hart },
        )
    }

    /// Whether the snapshot of `hart` has the hart's id plus 1 in `a0`, and includes CSRs if and
    /// only if the core supports traps.
    fn registers_show_id_mark(&self, observed: &Observation, hart: usize) -> bool {
        observed.harts[hart].as_ref().is_some_and(|snapshot| {
            snapshot.gprs[ID_MARK_REGISTER] == hart as u64 + 1
                && snapshot.csrs.is_empty() != self.profile.has_traps()
        })
    }

    /// Checks that spinning harts can be halted and read. Returns a description of the debug port,
    /// or `None` if there is none.
    pub async fn check_debug(&mut self) -> Result<Option<String>, BringUpError> {
        let Some(port) = self.backend.describe_debug_port().await? else {
            return Ok(None);
        };
        let observed = self.run(BringUpProgram::Spin).await?;
        let is_read = |&hart: &usize| {
            let gprs = observed.harts[hart].as_ref().map(|snapshot| snapshot.gprs);
            gprs.is_some_and(|gprs| gprs[ID_MARK_REGISTER] == hart as u64 + 1)
        };
        match (0..self.profile.harts).find(|hart| !is_read(hart)) {
            Some(hart) => Err(BringUpError::Debug { hart, port }),
            None => Ok(Some(port)),
        }
    }

    /// Checks that each hart sees every other hart's store.
    pub async fn check_sharing(&mut self) -> Result<(), BringUpError> {
        let observed = self.run(BringUpProgram::WaitForOthers).await?;
        require(has_finished(&observed), BringUpError::Sharing)
    }

    /// Checks that the CLINT raises and clears `line`. It tests one hart at a time, so that swapped
    /// or joined lines are detected.
    pub async fn check_interrupt(&mut self, line: Interrupt) -> Result<(), BringUpError> {
        let mut faults = Vec::new();
        for owner in 0..self.profile.harts {
            let observed = self.run(BringUpProgram::Line(owner, line)).await?;
            require(has_finished(&observed), BringUpError::ClintHangs)?;
            let fault_of = |hart| {
                Some((
                    hart,
                    bring_up_programs::line_fault(self.profile, &observed, hart)?,
                ))
            };
            faults.extend((0..self.profile.harts).filter_map(fault_of));
        }
        // Report `SeenByOther` last, because a line that is stuck high causes it too.
        faults.sort_by_key(|&(_, fault)| fault == LineFault::SeenByOther);
        match faults.first() {
            Some(&(hart, fault)) => Err(BringUpError::Line { hart, line, fault }),
            None => Ok(()),
        }
    }
}
