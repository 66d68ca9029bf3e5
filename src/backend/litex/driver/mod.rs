//! Runs one job, from upload to read-back, over any link.

mod blocks;
mod executable;

use std::{
    ops::{Range, RangeInclusive},
    time::{Duration, Instant},
};

use super::{
    error::{Inconsistency, LitexError},
    log_stream::LogStream,
    poll_scheduler::{CYCLES_PER_INSTRUCTION, LinkSpeed, PollScheduler},
    progress::{CycleCounter, Progress},
    script::{self, Bank},
    staging::StagedJob,
    trace,
};
use crate::{
    backend::{
        error::WrongBitstream,
        job::{Job, JobResult, LogSink, MAX_RUNS, Snapshots},
        phases::{Phase, PhaseTimes},
    },
    debug::{self, Debugger},
    link::{Bus, Link, LinkError, LinkGuard},
    profile::Profile,
    program::{Ending, Image, Observation, RerunFilter, Segment},
    soc::{DebugKind, Description, LOG_PACKING_RATIO, registers::*},
    stop::Stop,
};

/// The most cycles that one status poll may block on a board. A blocked poll holds up the link, so
/// this is kept short.
const BOARD_POLL_CYCLES: u32 = 1000;
/// `suggest_runs` picks enough runs of a program that together they take this many times as long as
/// its upload.
const RUN_TO_UPLOAD_RATIO: f64 = 16.0;
/// The most runs of one program that [`Driver::suggest_runs`] suggests.
const MAX_SUGGESTED_RUNS: f64 = 4096.0;

/// The host's driver for hartfuzz's gateware: it uploads jobs, starts them and reads the results.
pub struct Driver {
    /// The link to the SoC, behind the checks that make lost or repeated packets harmless.
    link: LinkGuard,
    /// The SoC's addresses and features, from its `csr.json`.
    soc: Description,
    profile: Profile,
    /// Totals the SoC's cycles since the previous job ended.
    counter: CycleCounter,
    speed: LinkSpeed,
    /// Decides how long the host sleeps between two polls of a board.
    scheduler: PollScheduler,
    /// Which of the SoC's two copies of RAM the latest run used.
    bank: Bank,
    /// The job that is uploaded while the current one runs.
    next: Option<StagedJob>,
    /// The host's time in each phase of the current job.
    times: PhaseTimes,
    /// When the phase that is being timed began.
    phase_start: Instant,
}

impl Driver {
    /// Checks the gateware's identity, holds the harts in reset and measures the link. Set
    /// `lossless_link` for the simulator's own link, which needs no checksums or retries.
    pub async fn connect(
        link: Link,
        soc: &Description,
        profile: &Profile,
        lossless_link: bool,
    ) -> Result<Self, LitexError> {
        let mut link = LinkGuard::connect(link, soc.window_base, lossless_link).await?;
        let found = link.read_word(IDENTITY).await?;
        if found != soc.identity {
            let expected = soc.identity;
            return Err(LitexError::WrongBitstream(WrongBitstream {
                found,
                expected,
            }));
        }
        // Stop the gateware's script and hold the harts: an earlier host may have left them
        // running.
        link.write_each(&[(SCRIPT, 0), (HOLD, HOLD_HARTS | HOLD_DEBUG)])
            .await?;
        let (speed, progress) = LinkSpeed::measure(&mut link).await?;
        (link.bytes, link.round_trips) = (0, 0);
        Ok(Self {
            speed,
            scheduler: PollScheduler::new(speed),
            link,
            soc: soc.clone(),
            profile: profile.clone(),
            counter: CycleCounter::new(progress),
            bank: Bank::new(soc, 0),
            next: None,
            times: PhaseTimes::default(),
            phase_start: Instant::now(),
        })
    }

    pub fn link_speed(&self) -> LinkSpeed {
        self.speed
    }

    pub fn has_debug_bus(&self) -> bool {
        self.soc.debug != DebugKind::None
    }

    pub async fn describe_debug_port(&mut self) -> Result<Option<String>, LitexError> {
        Ok(debug::describe_port(self.soc.debug, &mut self.link).await?)
    }

    /// Writes `words` to both banks of RAM, and reads them back. The second bank gets them
    /// inverted, so that the two banks cannot be mistaken for each other.
    pub async fn write_and_read_ram(
        &mut self,
        words: &[(u64, u32)],
    ) -> Result<Vec<Vec<u32>>, LitexError> {
        let banks = [(0, 0), (1, !0)].map(|(number, flip)| (Bank::new(&self.soc, number), flip));
        for (bank, flip) in banks {
            let writes = words
                .iter()
                .map(|&(at, word)| (bank.offset(at), word ^ flip));
            self.link.write_each(&Vec::from_iter(writes)).await?;
        }
        let mut copies = Vec::new();
        for (bank, flip) in banks {
            let offsets = words.iter().map(|&(at, _)| bank.offset(at));
            let read = self.link.read(&Vec::from_iter(offsets)).await?;
            copies.push(read.iter().map(|word| word ^ flip).collect());
        }
        Ok(copies)
    }

    /// How many times to run `image` so that its upload takes only a small share of the total time.
    /// A run's time is that of executing it or of sending its logs, whichever is longer.
    pub fn suggest_runs(&self, image: &Image, filter: &RerunFilter) -> u32 {
        let image_bytes: usize = image.segments.iter().map(|s| s.bytes.len()).sum();
        let log_bytes: usize = filter.logs.iter().map(|log| log.bytes()).sum();
        let running = image.length as f64 * CYCLES_PER_INSTRUCTION;
        let ratio = if self.soc.packs_logs {
            LOG_PACKING_RATIO
        } else {
            1.0
        };
        let cycles_per_byte = self.speed.cycles_per_byte;
        let run = running
            .max(log_bytes as f64 / ratio * cycles_per_byte)
            .max(1.0);
        let runs = RUN_TO_UPLOAD_RATIO * image_bytes as f64 * cycles_per_byte / run;
        runs.clamp(1.0, MAX_SUGGESTED_RUNS) as u32
    }

    /// Uploads and runs `job`, and passes each log to `sink`. May upload `next` meanwhile.
    pub async fn run(
        &mut self,
        job: &Job<'_>,
        next: Option<&Job<'_>>,
        sink: LogSink<'_>,
    ) -> Result<JobResult, LitexError> {
        self.phase_start = Instant::now();
        self.power_cycle(job.timing_seed).await?;
        let mut staged = match self.next.take().filter(|staged| staged.matches(job)) {
            Some(staged) => staged,
            None => self.stage(job)?,
        };
        staged.upload.finish(&mut self.link).await?;
        self.link.write_plain(MONITOR, &staged.monitor).await?;
        self.bank = staged.upload.bank;
        let script = self.bank.offset(self.bank.script_area().start);
        let start = [
            (SEED, job.timing_seed),
            (LAST_RUN, job.runs - 1),
            (SCRIPT, script),
        ];
        self.link.write_each(&start).await?;
        tracing::debug!(
            "started {} runs in bank {}, from timing seed {:#x}",
            job.runs,
            self.bank.number,
            job.timing_seed
        );
        self.next = next.map(|job| self.stage(job)).transpose()?;

        self.add_elapsed(Phase::Upload);

        let mut result = JobResult::default();
        let logs = LogStream::new(&self.soc, self.bank, staged.packing);
        let end = self.wait_for_script(job, logs, sink, &mut result).await?;
        self.scheduler.end_job(job, end);
        if let Some(progress) = end {
            result.last = Some(
                self.observe_last_run(job, progress, &mut staged.debugger)
                    .await?,
            );
            result.mismatch = progress.has(STATUS_MISMATCH);
        }
        self.poll(0).await?;
        let counted = self.counter.take();
        (result.cycles, result.test_cycles) = (counted.cycles, counted.test_cycles);
        result.link_bytes = std::mem::take(&mut self.link.bytes);
        let round_trips = std::mem::take(&mut self.link.round_trips);
        tracing::debug!(
            "the job took {} cycles, {} bytes and {round_trips} round trips",
            result.cycles,
            result.link_bytes
        );
        self.add_elapsed(Phase::ReadBack);
        result.times = std::mem::take(&mut self.times);
        Ok(result)
    }

    /// Replaces a simulator's SoC with a freshly powered one. This does nothing on a board.
    async fn power_cycle(&mut self, timing_seed: u32) -> Result<(), LitexError> {
        if let Some(address) = self.soc.power_cycle.filter(|_| self.link.is_lossless()) {
            self.link.power_cycle(address, timing_seed).await?;
            self.counter = CycleCounter::new(Progress::after(&mut self.link, 0).await?);
            self.bank = Bank::new(&self.soc, 0);
        }
        Ok(())
    }

    /// Adds the time since the previous call to `phase`.
    fn add_elapsed(&mut self, phase: Phase) {
        self.times.add_elapsed(phase, &mut self.phase_start);
    }

    /// Has the simulator write its assertion, pc-watch and coverage results to their files.
    pub async fn request_instrument_report(&mut self) -> Result<(), LitexError> {
        let address = self.soc.power_cycle.ok_or(LinkError::Restarted)?;
        Ok(self.link.request_instrument_dump(address).await?)
    }

    /// Prepares the upload of `job` to the bank of RAM that is not in use.
    fn stage(&self, job: &Job) -> Result<StagedJob, LitexError> {
        let bank = Bank::new(&self.soc, self.bank.number ^ 1);
        StagedJob::new(job, bank, &self.soc, &self.profile, &self.link)
            .map_err(LitexError::DoesNotFit)
    }

    /// Reads the status registers after a wait of at most `cycles`, and updates the cycle counts.
    async fn poll(&mut self, cycles: u32) -> Result<Progress, LinkError> {
        let progress = Progress::after(&mut self.link, cycles).await?;
        self.counter.advance(progress);
        Ok(progress)
    }

    /// The longest wait that one poll may ask for on this link, in cycles.
    fn long_wait(&self) -> u32 {
        match self.link.is_lossless() {
            true => MAX_WAIT,
            false => BOARD_POLL_CYCLES,
        }
    }

    /// Reads logs and uploads the next job until the gateware's script ends. Returns the final
    /// status, or `None` if `sink` stopped the script.
    async fn wait_for_script(
        &mut self,
        job: &Job<'_>,
        mut logs: LogStream,
        sink: LogSink<'_>,
        result: &mut JobResult,
    ) -> Result<Option<Progress>, LitexError> {
        // `later` is a status reading that came with the last logs. Using it saves a poll.
        let (mut later, mut early_end) = (None, None);
        loop {
            let uploading = self
                .next
                .as_ref()
                .is_some_and(|next| !next.upload.is_done());
            let progress = match later.take() {
                Some(progress) => progress,
                None => {
                    let wait = if uploading { 0 } else { self.long_wait() };
                    let progress = self.poll(wait).await?;
                    self.scheduler.observe(progress);
                    progress
                }
            };
            let mut read_at = Instant::now();
            self.add_elapsed(Phase::Run);
            result.earlier_runs = progress.run;
            let has_logs = progress.log_head != logs.tail;
            if let Some(filter) = job.filter.filter(|_| has_logs) {
                let words;
                (words, later) = self.read_logs(&mut logs, progress).await?;
                read_at = Instant::now();
                self.add_elapsed(Phase::ReadBack);
                let stopped_at = deliver_logs(&words, filter, sink, &mut result.logs)?;
                self.add_elapsed(Phase::Check);
                if let Some(run) = stopped_at {
                    result.earlier_runs = run;
                    self.link
                        .write_each(&[(SCRIPT, 0), (HOLD, HOLD_HARTS | HOLD_DEBUG)])
                        .await?;
                    return Ok(None);
                }
            }
            let is_drained = job.filter.is_none() || progress.log_head == logs.tail;
            if !progress.has(STATUS_SCRIPT_BUSY) && is_drained {
                logs.finish()?;
                return Ok(Some(progress));
            }
            if job.runs > 1 && job.stop.is_some_and(Stop::is_due) {
                self.end_early(progress.run, &mut early_end).await?;
            } else if let Some(next) = self.next.as_mut().filter(|_| uploading) {
                next.upload.step(&mut self.link).await?;
                self.add_elapsed(Phase::Upload);
            } else if let Some(pause) = self.pause(job, later.unwrap_or(progress), &logs) {
                tokio::time::sleep_until((read_at + pause).into()).await;
                later = None;
            }
        }
    }

    /// How long the host may sleep while a board runs by itself. `None` for a simulator, whose
    /// clock runs only while it is polled.
    fn pause(&self, job: &Job, progress: Progress, logs: &LogStream) -> Option<Duration> {
        let runs_alone = self.soc.is_board() && progress.has(STATUS_SCRIPT_BUSY);
        let pause = self
            .scheduler
            .pause(job, progress, self.counter.test_cycles, logs);
        pause.filter(|_| runs_alone)
    }

    /// Tells the gateware to stop rerunning after `run`, the run in progress. A board may be past
    /// that run when the write arrives, so each retry names a run twice as far ahead. `earlier`
    /// holds the range of runs that the previous attempt covered.
    async fn end_early(
        &mut self,
        run: u32,
        earlier: &mut Option<RangeInclusive<u32>>,
    ) -> Result<(), LinkError> {
        let ahead = match earlier {
            None => 0,
            Some(attempt) if attempt.contains(&run) => return Ok(()),
            Some(attempt) => (2 * (attempt.end() - attempt.start()) + 1).min(MAX_RUNS),
        };
        let last = (run.saturating_add(ahead)).min(MAX_RUNS - 1);
        *earlier = Some(run.min(last)..=last);
        self.link.write(LAST_RUN, &[last]).await
    }

    /// Reads the logs that the status reading `progress` shows as queued. On a board, the same
    /// round trip also returns a new status reading.
    async fn read_logs(
        &mut self,
        logs: &mut LogStream,
        progress: Progress,
    ) -> Result<(Vec<u32>, Option<Progress>), LitexError> {
        // With compressed logs, read at most half of the ring buffer, so that the SoC can fill the
        // other half in the meantime.
        let most = logs.capacity / if logs.is_packed() { 2 } else { 1 };
        let offsets = logs.offsets(logs.waiting(progress)?.min(most));
        let status = Progress::offsets(0);
        let status = if self.soc.is_board() {
            &status[..]
        } else {
            &[]
        };
        let mut words = self.link.read_lists(&[&offsets, status]).await?;
        let status = words.split_off(offsets.len());
        let later = (!status.is_empty()).then(|| Progress::from_words(&status));
        if let Some(later) = later {
            self.counter.advance(later);
            self.scheduler.observe(later);
        }
        let words = logs.accept(words)?;
        self.link.write(LOG_TAIL, &[logs.tail]).await?;
        Ok((words, later))
    }

    /// Reads the registers and the results of the run at which the script ended.
    async fn observe_last_run(
        &mut self,
        job: &Job<'_>,
        progress: Progress,
        debugger: &mut Debugger,
    ) -> Result<Observation, LitexError> {
        let mut blocks = Vec::new();
        let progress = match job.snapshots {
            Snapshots::End => progress,
            Snapshots::Block => self.run_by_blocks(job.image, debugger, &mut blocks).await?,
        };
        let ending = progress.ending().ok_or(LinkError::Restarted)?;
        if matches!(ending, Ending::StrayTrap { hart } if hart >= self.soc.harts) {
            return Err(LitexError::Inconsistent(Inconsistency::UnknownHart));
        }
        let harts = debugger.snapshots(&mut self.link).await?;
        self.add_elapsed(Phase::Snapshot);
        let memory = self.read_back(&job.image.results).await?;
        let is_complete = memory.is_some() && harts.iter().all(Option::is_some);
        let bus_trace = match ending {
            Ending::Watchdog => trace::read(&mut self.link, &self.soc).await?,
            _ => None,
        };
        Ok(Observation {
            ending: match ending {
                Ending::Finished if !is_complete => Ending::Wedged,
                ending => ending,
            },
            harts,
            memory: memory.unwrap_or_default(),
            blocks,
            test_cycles: progress.run_cycles.into(),
            assertion: None,
            bus_trace,
        })
    }

    /// Reads `ranges` as the harts see them. `None` if the CPU's coherent port does not answer.
    async fn read_back(
        &mut self,
        ranges: &[Range<u64>],
    ) -> Result<Option<Vec<Segment>>, LinkError> {
        match self.copy_lines(ranges, self.long_wait()).await? {
            true => self.read_ram(ranges).await.map(Some),
            false => Ok(None),
        }
    }

    /// Copies the cached lines of `ranges` to RAM. False if the CPU's coherent port does not
    /// answer.
    async fn copy_lines(&mut self, ranges: &[Range<u64>], wait: u32) -> Result<bool, LinkError> {
        for writes in script::line_copy_writes(&self.soc, ranges) {
            self.link.write_each(&writes).await?;
            loop {
                let progress = self.poll(wait).await?;
                if progress.has(STATUS_READBACK_FAILED) {
                    return Ok(false);
                } else if !progress.has(STATUS_READBACK_BUSY) {
                    break;
                }
            }
        }
        Ok(true)
    }

    /// Reads `ranges` from the current bank of RAM, with no regard to the CPU's caches.
    async fn read_ram(&mut self, ranges: &[Range<u64>]) -> Result<Vec<Segment>, LinkError> {
        let addresses = ranges.iter().flat_map(|range| range.clone().step_by(4));
        let offsets: Vec<_> = addresses.map(|address| self.bank.offset(address)).collect();
        let words = self.link.read(&offsets).await?;
        let mut bytes = words.into_iter().flat_map(u32::to_le_bytes);
        let segment = |range: &Range<u64>| Segment {
            address: range.start,
            bytes: (bytes.by_ref().take((range.end - range.start) as usize)).collect(),
        };
        Ok(ranges.iter().map(segment).collect())
    }
}

/// Passes each log in `words` to `sink`. If `sink` stops the job, returns the number of the run
/// that the last log came from.
fn deliver_logs(
    mut words: &[u32],
    filter: &RerunFilter,
    sink: LogSink,
    count: &mut u64,
) -> Result<Option<u32>, LitexError> {
    while let [header, rest @ ..] = words {
        let (label, run) = ((header % (1 << LABEL_BITS)) as usize, header >> LABEL_BITS);
        let log = filter.logs.get(label);
        let parts = log.and_then(|log| rest.split_at_checked(log.bytes() / 4));
        let (own, others) = parts.ok_or(LitexError::Inconsistent(Inconsistency::BrokenLog))?;
        *count += 1;
        if sink(label, own).is_break() {
            return Ok(Some(run));
        }
        words = others;
    }
    Ok(None)
}
