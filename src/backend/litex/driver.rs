//! One program, from upload to read-back, over any link.

use std::{ops::Range, time::Instant};

use super::{
    Job, LitexError, LogSink, Outcome,
    firmware::Firmware,
    progress::{Clock, Progress},
    script::{self, Bank, Script},
    upload::Upload,
};
use crate::{
    backend::{Phase, Snapshots, Spent},
    debug::{Debugger, unless_wedged},
    link::{Bus, Gate, Link, LinkError},
    profile::Profile,
    program::{Ending, Filter, Image, Observation, Segment, Snapshot, layout},
    soc::{DebugKind, Description, registers::*},
};

/// On a board a wait holds up the link, so it is kept short.
const BOARD_WAIT: u32 = 1000;
/// The cycles between two looks for a hart at a checkpoint.
const CHECKPOINT_WAIT: u32 = 40;
/// The runs of a program take this many times as long as its upload.
const RUNS_TO_UPLOAD: f64 = 16.0;
const CYCLES_AN_INSTRUCTION: f64 = 10.0;
const MOST_SUGGESTED_RUNS: f64 = 4096.0;

/// A program on its way into a bank.
struct Staged {
    /// What it was made from.
    made_of: (Image, Option<Filter>, Snapshots),
    upload: Upload,
    /// What the script leaves to the host.
    monitor: Vec<u32>,
    debugger: Debugger,
}

pub struct Driver {
    gate: Gate,
    soc: Description,
    profile: Profile,
    clock: Clock,
    /// The link's speed.
    cycles_a_byte: f64,
    /// The bank of the latest run.
    bank: Bank,
    next: Option<Staged>,
    spent: Spent,
    lap_start: Instant,
}

impl Driver {
    /// `flawless` is for the simulator's own link.
    pub async fn connect(
        link: Link,
        soc: &Description,
        profile: &Profile,
        flawless: bool,
    ) -> Result<Self, LitexError> {
        const SAMPLE_BYTES: usize = 2048;
        let mut gate = Gate::connect(link, soc.origin, flawless).await?;
        let found = gate.read_word(IDENTITY).await?;
        if found != soc.identity {
            let expected = soc.identity;
            return Err(LitexError::WrongBitstream { found, expected });
        }
        // An earlier host may have left a script running.
        gate.write_each(&[(SCRIPT, 0), (HOLD, HOLD_HARTS | HOLD_DEBUG)])
            .await?;
        let mut clock = Clock::new(Progress::after(&mut gate, 0).await?);
        gate.read_bytes(MONITOR, SAMPLE_BYTES).await?;
        clock.advance(Progress::after(&mut gate, 0).await?);
        gate.bytes = 0;
        Ok(Self {
            cycles_a_byte: clock.take().cycles as f64 / SAMPLE_BYTES as f64,
            gate,
            soc: soc.clone(),
            profile: profile.clone(),
            clock,
            bank: Bank::new(soc, 0),
            next: None,
            spent: Spent::default(),
            lap_start: Instant::now(),
        })
    }

    pub fn takes_block_snapshots(&self) -> bool {
        self.soc.debug != DebugKind::None
    }

    /// Enough runs that the upload costs little beside them, whether the harts or the logs set the pace.
    pub fn suggest_runs(&self, image: &Image, filter: &Filter) -> u32 {
        let image_bytes: usize = image.segments.iter().map(|s| s.bytes.len()).sum();
        let log_bytes: usize = filter.logs.iter().map(|log| log.bytes()).sum();
        let running = image.length as f64 * CYCLES_AN_INSTRUCTION;
        let run = running.max(log_bytes as f64 * self.cycles_a_byte).max(1.0);
        let runs = RUNS_TO_UPLOAD * image_bytes as f64 * self.cycles_a_byte / run;
        runs.clamp(1.0, MOST_SUGGESTED_RUNS) as u32
    }

    pub async fn run(
        &mut self,
        job: &Job<'_>,
        next: Option<&Job<'_>>,
        sink: LogSink<'_>,
    ) -> Result<Outcome, LitexError> {
        self.lap_start = Instant::now();
        if let Some(address) = self.soc.power_cycle.filter(|_| self.gate.is_flawless()) {
            self.gate.power_cycle(address, job.timing_seed).await?;
            self.clock = Clock::new(Progress::after(&mut self.gate, 0).await?);
            self.bank = Bank::new(&self.soc, 0);
        }
        let is_this = |staged: &Staged| {
            let (image, filter, snapshots) = &staged.made_of;
            (image, filter.as_ref(), *snapshots) == (job.image, job.filter, job.snapshots)
        };
        let mut staged = match self.next.take().filter(is_this) {
            Some(staged) => staged,
            None => self.stage(job)?,
        };
        staged.upload.finish(&mut self.gate).await?;
        self.gate.write_plain(MONITOR, &staged.monitor).await?;
        self.bank = staged.upload.bank;
        let script = self.bank.offset(self.bank.script_area().start);
        let start = [
            (SEED, job.timing_seed),
            (LAST_RUN, job.runs - 1),
            (SCRIPT, script),
        ];
        self.gate.write_each(&start).await?;
        self.next = next.map(|job| self.stage(job)).transpose()?;

        self.lap(Phase::Upload);

        let mut outcome = Outcome::default();
        if let Some(progress) = self.follow(job, sink, &mut outcome).await? {
            outcome.last = Some(self.audit(job, progress, &mut staged.debugger).await?);
            outcome.mismatch = progress.has(STATUS_MISMATCH);
        }
        if !self.gate.is_flawless() {
            self.gate.confirm().await?;
        }
        self.poll(0).await?;
        let clock = self.clock.take();
        (outcome.cycles, outcome.test_cycles) = (clock.cycles, clock.test_cycles);
        outcome.link_bytes = std::mem::take(&mut self.gate.bytes);
        self.lap(Phase::ReadBack);
        outcome.spent = std::mem::take(&mut self.spent);
        Ok(outcome)
    }

    fn lap(&mut self, phase: Phase) {
        self.spent.lap(phase, &mut self.lap_start);
    }

    pub async fn order_notes(&mut self) -> Result<(), LitexError> {
        let address = self.soc.power_cycle.ok_or(LinkError::Restarted)?;
        Ok(self.gate.order_notes(address).await?)
    }

    /// Lays a program out for the bank that is not in use.
    fn stage(&self, job: &Job) -> Result<Staged, LitexError> {
        let bank = Bank::new(&self.soc, self.bank.number ^ 1);
        let firmware = Firmware::new(&self.soc, &self.profile, &job.image.csrs)?;
        let mut monitor: Vec<_> = words(&firmware.monitor).collect();
        let copied = if self.gate.is_flawless() {
            Vec::new()
        } else {
            std::mem::take(&mut monitor)
        };
        let script = Script::new(
            &self.soc,
            bank,
            job,
            &firmware,
            &copied,
            self.gate.sequence(),
        );
        self.check(job, bank.script_area(), &script)?;
        let ram = u64::from(self.soc.ram_base);
        let segments = job.image.segments.iter().map(|s| (s.address, &s.bytes));
        let parts = segments
            .chain([(ram + layout::EXIT_OFFSET, &firmware.exit)])
            .map(|(address, bytes)| (address, words(bytes).collect()))
            .chain([(bank.script_area().start, script.words)]);
        Ok(Staged {
            made_of: (job.image.clone(), job.filter.cloned(), job.snapshots),
            upload: Upload::new(bank, self.soc.slowdown > 1, parts),
            monitor,
            debugger: firmware.debugger,
        })
    }

    /// An image may come from a file, and must not reach the rest of the window.
    fn check(&self, job: &Job, script_area: Range<u64>, script: &Script) -> Result<(), LitexError> {
        let (base, end) = (u64::from(self.soc.ram_base), script_area.start);
        let segments = job.image.segments.iter();
        let misfit = segments
            .map(|s| s.address..s.address.saturating_add(s.bytes.len() as u64))
            .chain(job.image.results.iter().cloned())
            .find(|r| {
                r.start < base || r.end < r.start || end < r.end || (r.start | r.end) % 8 != 0
            });
        let logs = job.filter.map_or(&[][..], |filter| &filter.logs);
        let too_long = logs.len() > 1 << LABEL_BITS
            || logs
                .iter()
                .any(|log| log.bytes() >= self.soc.log_size as usize)
            || 4 * script.words.len() as u64 > script_area.end - end;
        Err(LitexError::Unfit(match misfit {
            Some(range) => {
                format!("{range:#x?} is not an aligned part of the RAM at {base:#x}..{end:#x}")
            }
            None if too_long => {
                "it is too long for reruns: lower weights.length, or use --runs 1".to_owned()
            }
            None if job.snapshots == Snapshots::Block && !self.takes_block_snapshots() => {
                "block snapshots need a debug bus".to_owned()
            }
            None => return Ok(()),
        }))
    }

    async fn poll(&mut self, cycles: u32) -> Result<Progress, LinkError> {
        let progress = Progress::after(&mut self.gate, cycles).await?;
        self.clock.advance(progress);
        Ok(progress)
    }

    fn long_wait(&self) -> u32 {
        match self.gate.is_flawless() {
            true => LONGEST_WAIT,
            false => BOARD_WAIT,
        }
    }

    /// Takes the logs and uploads the next program until the script ends. `None` if `sink` stopped it.
    async fn follow(
        &mut self,
        job: &Job<'_>,
        sink: LogSink<'_>,
        outcome: &mut Outcome,
    ) -> Result<Option<Progress>, LitexError> {
        let mut tail = 0;
        loop {
            let uploading = self
                .next
                .as_ref()
                .is_some_and(|next| !next.upload.is_done());
            let progress = self
                .poll(if uploading { 0 } else { self.long_wait() })
                .await?;
            self.lap(Phase::Run);
            outcome.earlier_runs = progress.run;
            let (ended, waiting) = (
                !progress.has(STATUS_SCRIPT_BUSY),
                progress.log_head.wrapping_sub(tail),
            );
            if let Some(filter) = job.filter.filter(|_| waiting > 0) {
                let logs = self.read_logs(tail, waiting).await?;
                tail = progress.log_head;
                self.lap(Phase::ReadBack);
                let refused = deliver(&logs, filter, sink, &mut outcome.logs)?;
                self.lap(Phase::Check);
                if let Some(run) = refused {
                    outcome.earlier_runs = run;
                    self.gate
                        .write_each(&[(SCRIPT, 0), (HOLD, HOLD_HARTS | HOLD_DEBUG)])
                        .await?;
                    return Ok(None);
                }
            }
            if ended {
                return Ok(Some(progress));
            }
            if let Some(next) = self.next.as_mut().filter(|_| uploading) {
                next.upload.step(&mut self.gate).await?;
                self.lap(Phase::Upload);
            }
        }
    }

    async fn read_logs(&mut self, tail: u32, count: u32) -> Result<Vec<u32>, LitexError> {
        let size = self.soc.log_size / 4;
        if count > size {
            return Err(LitexError::Inconsistent("its log buffer overflowed"));
        }
        let address = |index| LOG + 4 * (tail.wrapping_add(index) % size);
        let words = self
            .gate
            .read(&(0..count).map(address).collect::<Vec<_>>())
            .await?;
        self.gate
            .write(LOG_TAIL, &[tail.wrapping_add(count)])
            .await?;
        Ok(words)
    }

    /// All that there is to see of the run at which the script ended.
    async fn audit(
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
            return Err(LitexError::Inconsistent("it blames a hart that it lacks"));
        }
        let mut harts = vec![None; self.soc.harts];
        if unless_wedged(debugger.request_halt(&mut self.gate).await)?.is_some() {
            for (hart, snapshot) in harts.iter_mut().enumerate() {
                *snapshot = unless_wedged(debugger.snapshot(&mut self.gate, hart).await)?;
            }
        }
        self.lap(Phase::Snapshot);
        let memory = self.read_back(&job.image.results).await?;
        let is_whole = memory.is_some() && harts.iter().all(Option::is_some);
        Ok(Observation {
            ending: match ending {
                Ending::Finished if !is_whole => Ending::Wedged,
                ending => ending,
            },
            harts,
            memory: memory.unwrap_or_default(),
            blocks,
            test_cycles: progress.run_cycles.into(),
            assertion: None,
        })
    }

    /// Serves whichever hart has halted, since the others may be waiting for it in a barrier.
    async fn run_by_blocks(
        &mut self,
        image: &Image,
        debugger: &mut Debugger,
        stops: &mut Vec<Vec<Snapshot>>,
    ) -> Result<Progress, LinkError> {
        // Each hart halts first as it leaves reset, to have its trigger set.
        self.gate.write(HOLD, &[HOLD_HARTS]).await?;
        unless_wedged(debugger.request_halt(&mut self.gate).await)?;
        self.gate.write(HOLD, &[0]).await?;

        let limit = script::watchdog_limit(&self.soc, image);
        stops.resize(self.soc.harts, Vec::new());
        // A faulty hart that halts for ever more must not keep the watchdog at bay.
        let mut halts_left = vec![image.length + 1; self.soc.harts];
        let mut last_served = None;
        let end = loop {
            let progress = self.poll(CHECKPOINT_WAIT).await?;
            if progress.ending().is_some() {
                break progress;
            }
            let since = *last_served.get_or_insert(progress.run_cycles);
            for hart in debugger.halted(&mut self.gate).await? {
                let checkpoints = image.checkpoints.get(hart).map_or(&[][..], Vec::as_slice);
                if halts_left[hart] == 0 || stops[hart].len() > checkpoints.len() {
                    continue;
                }
                (halts_left[hart], last_served) = (halts_left[hart] - 1, None);
                let next = checkpoints.get(stops[hart].len()).copied();
                match unless_wedged(debugger.pass_checkpoint(&mut self.gate, hart, next).await)? {
                    Some(snapshot) => stops[hart].extend(snapshot),
                    None => halts_left[hart] = 0,
                }
            }
            if last_served.is_some() && progress.run_cycles.wrapping_sub(since) > limit {
                self.gate.write(LIMIT, &[1]).await?;
            }
        };
        for stops in stops.iter_mut().filter(|stops| !stops.is_empty()) {
            stops.remove(0);
        }
        Ok(end)
    }

    /// `None` if the CPU's coherent port does not serve.
    async fn read_back(
        &mut self,
        ranges: &[Range<u64>],
    ) -> Result<Option<Vec<Segment>>, LinkError> {
        for writes in script::sweeps(&self.soc, ranges) {
            self.gate.write_each(&writes).await?;
            loop {
                let progress = self.poll(self.long_wait()).await?;
                if progress.has(STATUS_SWEEP_FAILED) {
                    return Ok(None);
                } else if !progress.has(STATUS_SWEEP_BUSY) {
                    break;
                }
            }
        }
        let mut memory = Vec::new();
        for range in ranges {
            let (address, length) = (range.start, (range.end - range.start) as usize);
            let bytes = self
                .gate
                .read_bytes(self.bank.offset(address), length)
                .await?;
            memory.push(Segment { address, bytes });
        }
        Ok(Some(memory))
    }
}

/// Passes each log to `sink`, and gives the run of the first that it refuses.
fn deliver(
    mut words: &[u32],
    filter: &Filter,
    sink: LogSink,
    count: &mut u64,
) -> Result<Option<u32>, LitexError> {
    while let [header, rest @ ..] = words {
        let (label, run) = ((header % (1 << LABEL_BITS)) as usize, header >> LABEL_BITS);
        let log = filter.logs.get(label);
        let parts = log.and_then(|log| rest.split_at_checked(log.bytes() / 4));
        let (own, others) = parts.ok_or(LitexError::Inconsistent("it sent a broken log"))?;
        *count += 1;
        if sink(label, own).is_break() {
            return Ok(Some(run));
        }
        words = others;
    }
    Ok(None)
}
