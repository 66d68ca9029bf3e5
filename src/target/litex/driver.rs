//! One run, from reset to read-back, over any bus.

use std::ops::Range;

use super::{
    LitexError,
    firmware::Firmware,
    run_control::{self, HOLD_DEBUG, HOLD_HARTS, LONG_WAIT},
};
use crate::{
    debug::{Probe, unless_wedged},
    isa::Isa,
    link::{Bus, LinkError},
    profile::Profile,
    program::{Ending, Image, Observation, Segment, Snapshot, layout},
    soc::Description,
    target::Snapshots,
};

/// For the boot, and the waits of a program too short to pay for them.
const WATCHDOG_BASE: u64 = 50_000;
/// What each checkpoint adds to the watchdog's limit: the snapshot, and a cold cache after it.
const CYCLES_A_CHECKPOINT: u32 = 6_000;
/// The cycles between two looks for a hart at a checkpoint.
const CHECKPOINT_WAIT: u32 = 40;

pub struct Driver<B> {
    bus: B,
    soc: Description,
    isa: Isa,
    clint_base: u64,
}

impl<B: Bus> Driver<B> {
    pub fn new(bus: B, soc: Description, profile: &Profile) -> Self {
        Driver {
            bus,
            soc,
            isa: profile.isa,
            clint_base: profile.memory.clint_base,
        }
    }

    pub async fn run(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, LitexError> {
        self.check(image)?;
        let firmware = Firmware::new(&self.soc, self.isa, self.clint_base, &image.csrs)?;
        let probe = Probe::new(self.soc.dmi.base, self.soc.harts, &firmware.routine);
        if let Some(address) = self.soc.power_cycle {
            self.bus.write(address, &[1]).await?;
        }
        let start = self.bus.read_word(self.soc.uptime).await?;
        self.load(image, timing_seed, &firmware).await?;

        let (ending, blocks) = match snapshots {
            Snapshots::End => (self.run_freely().await?, Vec::new()),
            Snapshots::Block => self.run_by_blocks(image, &probe).await?,
        };
        let harts = self.snapshot_all(&probe).await?;
        let memory = self.read_back(&image.results).await?;
        let counters = self.bus.read(&[self.soc.cycles, self.soc.uptime]).await?;
        Ok(Observation {
            ending,
            harts,
            memory,
            blocks,
            cycles: counters[1].wrapping_sub(start).into(),
            test_cycles: counters[0].into(),
        })
    }

    /// An image may come from a file, and must not reach the SoC's other windows.
    fn check(&self, image: &Image) -> Result<(), LitexError> {
        let base = u64::from(self.soc.ram_base);
        let end = base + u64::from(self.soc.ram.size);
        let segments = image.segments.iter();
        let misfit = segments
            .map(|s| s.address..s.address.saturating_add(s.bytes.len() as u64))
            .chain(image.results.iter().cloned())
            .find(|r| {
                r.start < base || r.end < r.start || end < r.end || (r.start | r.end) % 8 != 0
            });
        match misfit {
            Some(range) => Err(LitexError::Unfit(format!(
                "{range:#x?} is not an aligned part of the RAM at {base:#x}..{end:#x}"
            ))),
            None => Ok(()),
        }
    }

    /// The host's address of the RAM at the harts' `address`.
    fn window(&self, address: u64) -> u32 {
        self.soc.ram.base + (address - u64::from(self.soc.ram_base)) as u32
    }

    /// Programs average about 11 cycles an instruction on Rocket, whose slowest takes under 70.
    /// More harts contend for memory, and wait longer for each other.
    fn watchdog_limit(&self, image: &Image) -> u32 {
        let cycles_an_instruction = 64 + 8 * self.soc.harts as u64;
        let cycles = image.length.saturating_mul(cycles_an_instruction);
        cycles.saturating_add(WATCHDOG_BASE).min(1 << 31) as u32
    }

    /// Leaves the harts in reset, with all in place for the run.
    async fn load(
        &mut self,
        image: &Image,
        seed: u32,
        firmware: &Firmware,
    ) -> Result<(), LinkError> {
        self.hold(HOLD_HARTS | HOLD_DEBUG).await?;
        for segment in &image.segments {
            let window = self.window(segment.address);
            self.bus.store_bytes(window, &segment.bytes).await?;
        }
        let limit = self.watchdog_limit(image);
        let (bus, soc) = (&mut self.bus, &self.soc);
        let in_ram = |offset| soc.ram.base + offset as u32;
        bus.store(in_ram(layout::TIMING_SEED_OFFSET), &[seed])
            .await?;
        bus.store_bytes(in_ram(layout::EXIT_OFFSET), &firmware.exit)
            .await?;
        bus.store_bytes(soc.monitor.base, &firmware.monitor).await?;
        bus.store(soc.seed, &[seed]).await?;
        bus.store(soc.limit, &[limit]).await
    }

    async fn hold(&mut self, parts: u32) -> Result<(), LinkError> {
        self.bus.store(self.soc.hold, &[parts]).await
    }

    async fn run_freely(&mut self) -> Result<Ending, LinkError> {
        self.hold(0).await?;
        loop {
            let status = run_control::wait(&mut self.bus, &self.soc, LONG_WAIT).await?;
            if let Some(ending) = status.ending() {
                return Ok(ending);
            }
        }
    }

    /// Serves whichever hart has halted, since the others may be waiting for it in a barrier.
    async fn run_by_blocks(
        &mut self,
        image: &Image,
        probe: &Probe<'_>,
    ) -> Result<(Ending, Vec<Vec<Snapshot>>), LinkError> {
        // Each hart halts first as it leaves reset, to have its trigger set.
        self.hold(HOLD_HARTS).await?;
        unless_wedged(probe.request_halt(&mut self.bus).await)?;
        self.hold(0).await?;

        let mut limit = self.watchdog_limit(image);
        let mut stops = vec![Vec::new(); self.soc.harts];
        let mut lost = vec![false; self.soc.harts];
        let ending = loop {
            let status = run_control::wait(&mut self.bus, &self.soc, CHECKPOINT_WAIT).await?;
            if let Some(ending) = status.ending() {
                break ending;
            }
            for hart in probe.halted(&mut self.bus).await? {
                let checkpoints = image.checkpoints.get(hart).map_or(&[][..], Vec::as_slice);
                // A faulty hart that halts for ever more must not keep the watchdog at bay.
                if lost[hart] || stops[hart].len() > checkpoints.len() {
                    continue;
                }
                limit = limit.saturating_add(CYCLES_A_CHECKPOINT);
                self.bus.store(self.soc.limit, &[limit]).await?;
                let next = checkpoints.get(stops[hart].len()).copied();
                match unless_wedged(probe.pass_checkpoint(&mut self.bus, hart, next).await)? {
                    Some(snapshot) => stops[hart].push(snapshot),
                    None => lost[hart] = true,
                }
            }
        };
        let after_boot = |stops: Vec<Snapshot>| stops.into_iter().skip(1).collect();
        Ok((ending, stops.into_iter().map(after_boot).collect()))
    }

    async fn snapshot_all(
        &mut self,
        probe: &Probe<'_>,
    ) -> Result<Vec<Option<Snapshot>>, LinkError> {
        let mut harts = vec![None; self.soc.harts];
        if unless_wedged(probe.request_halt(&mut self.bus).await)?.is_some() {
            for (hart, snapshot) in harts.iter_mut().enumerate() {
                *snapshot = unless_wedged(probe.snapshot(&mut self.bus, hart).await)?;
            }
        }
        Ok(harts)
    }

    async fn read_back(&mut self, ranges: &[Range<u64>]) -> Result<Vec<Segment>, LinkError> {
        let mut memory = Vec::new();
        if run_control::sweep(&mut self.bus, &self.soc, ranges).await? {
            for range in ranges {
                let (address, length) = (range.start, (range.end - range.start) as usize);
                let bytes = self.bus.read_bytes(self.window(address), length).await?;
                memory.push(Segment { address, bytes });
            }
        }
        Ok(memory)
    }
}
