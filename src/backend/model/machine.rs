//! The whole machine: loads an image, resets the harts, runs them in turn and reads the results.

use super::cpu::Cpu;
use super::device::Device;
use super::faults::FaultSet;
use super::system::{Observer, System};
use super::timing::{SharingPredictor, Timing};
use crate::backend::executable::{ExecutableJob, ExecutableRun, TohostMonitor};
use crate::backend::job::Snapshots;
use crate::isa::{Csr, Extension, status};
use crate::iss::{Hart, Memory};
use crate::profile::Profile;
use crate::program::layout::{self, ENTRY_OFFSET, EXIT_FINISHED, LINES_OFFSET, TIMING_SEED_OFFSET};
use crate::program::{Ending, Image, Observation, Segment, Snapshot, device};

/// The fixed part of the watchdog's limit, in ticks.
const WATCHDOG_TICKS: u64 = 200_000;
/// The ticks that each instruction of each hart adds to the watchdog's limit.
const WATCHDOG_TICKS_PER_INSTRUCTION: u64 = 200;
/// The default time limit of an ELF in ticks, unless the ELF or the user states one.
const EXECUTABLE_TICKS: u64 = 20_000_000;

/// The offset of the memory-mapped test device from the CLINT's base, in a range that the CLINT
/// does not use.
const DEVICE_OFFSET_IN_CLINT: u64 = 0x2000;

/// The byte that fills RAM outside the image.
const UNWRITTEN_BYTE: u8 = 0xa5;

/// A multi-hart machine that runs images without any RTL.
pub struct Model {
    profile: Profile,
    /// Each hart's state after reset, before its undefined values are made random.
    reset_harts: Vec<Hart>,
    /// The CSRs whose value after reset is unspecified.
    undefined_csrs: Vec<Csr>,
    memory: Memory,
    /// The bugs that are planted in the model.
    faults: FaultSet,
}

impl Model {
    pub fn new(profile: &Profile) -> Model {
        let reset_harts: Vec<_> = (0..profile.harts)
            .map(|id| Hart::new(profile, id))
            .collect();
        let mut undefined_csrs = reset_harts[0].csrs();
        undefined_csrs.retain(|csr| !csr.is_read_only() && csr.pmpcfg_number().is_none());
        let (mut memory, map) = (Memory::new(profile), profile.memory);
        let device_page =
            (map.clint_base + DEVICE_OFFSET_IN_CLINT) / device::PAGE_BYTES * device::PAGE_BYTES;
        memory.device_page = map.boot_is_io.then_some(device_page);
        Model {
            profile: profile.clone(),
            reset_harts,
            undefined_csrs,
            memory,
            faults: FaultSet::default(),
        }
    }

    pub fn with_faults(self, faults: FaultSet) -> Model {
        Model { faults, ..self }
    }

    /// Runs the image from reset. The result depends on nothing but the arguments.
    pub fn run(&mut self, image: &Image, timing_seed: u32, snapshots: Snapshots) -> Observation {
        self.run_with(image, timing_seed, snapshots, None)
    }

    /// Runs the image, and calls `observer` before each instruction of each hart.
    pub fn trace(&mut self, image: &Image, timing_seed: u32, observer: Observer) -> Observation {
        self.run_with(image, timing_seed, Snapshots::End, Some(observer))
    }

    /// Runs an ELF until it writes to `tohost` or its time is up. A tick stands for a cycle.
    pub fn run_to_tohost(&mut self, job: &ExecutableJob) -> ExecutableRun {
        let (executable, mut timing) = (job.executable, Timing::new(job.timing_seed));
        self.load(&executable.segments, &mut timing);
        if executable.has_header {
            self.fill_header(job.timing_seed);
        }
        let mut cpus = Vec::new();
        for id in 0..self.profile.harts {
            let mut hart = self.power_up(id, &mut timing);
            hart.pc = executable.entry;
            cpus.push(Cpu::new(
                id,
                hart,
                &self.profile,
                self.faults,
                &[],
                &mut timing,
            ));
            cpus[id].ignore_exit();
        }
        let mut monitor =
            TohostMonitor::new(job, EXECUTABLE_TICKS, |length| self.watchdog_limit(length));
        let mut system = new_system(&mut self.memory, timing, None);
        run_to_end(&mut cpus, &mut system, |now, memory| {
            monitor.is_over(now, |address, size| memory.read(address, size))
        });
        monitor.run
    }

    /// The ticks after which a run counts as hung, if each hart runs `length` instructions.
    fn watchdog_limit(&self, length: u64) -> u64 {
        let instructions = length.saturating_mul(self.profile.harts as u64);
        instructions
            .saturating_mul(WATCHDOG_TICKS_PER_INSTRUCTION)
            .saturating_add(WATCHDOG_TICKS)
    }

    /// Runs the image from reset, and calls `observer`, if any, before each instruction.
    fn run_with(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
        observer: Option<Observer>,
    ) -> Observation {
        let mut timing = Timing::new(timing_seed);
        self.load(&image.segments, &mut timing);
        self.fill_header(timing_seed);
        let mut cpus: Vec<Cpu> = (0..self.profile.harts)
            .map(|id| {
                let checkpoints = image
                    .checkpoints
                    .get(id)
                    .filter(|_| snapshots == Snapshots::Block);
                let hart = self.power_up(id, &mut timing);
                Cpu::new(
                    id,
                    hart,
                    &self.profile,
                    self.faults,
                    checkpoints.map_or(&[], Vec::as_slice),
                    &mut timing,
                )
            })
            .collect();
        let limit = self.watchdog_limit(image.length);
        let mut system = new_system(
            &mut self.memory,
            timing,
            observer.map(|observer| observer as Observer),
        );
        let ending = run_to_end(&mut cpus, &mut system, |now, _| now >= limit);
        for cpu in &mut cpus {
            cpu.flush_stores(&mut system);
        }

        let snapshot = |hart: &Hart| Snapshot {
            pc: hart.pc,
            gprs: hart.x,
            fprs: if self.profile.isa.has(Extension::F) {
                hart.f.to_vec()
            } else {
                Vec::new()
            },
            csrs: image.csrs.iter().map(|&csr| (csr, hart.csr(csr))).collect(),
        };
        let blocks = cpus.iter().filter(|_| snapshots == Snapshots::Block);
        Observation {
            ending,
            harts: cpus.iter().map(|cpu| Some(snapshot(&cpu.hart))).collect(),
            memory: image
                .results
                .iter()
                .filter_map(|range| self.read_back(range))
                .collect(),
            blocks: blocks
                .map(|cpu| cpu.at_checkpoints.iter().map(snapshot).collect())
                .collect(),
            test_cycles: 0,
            assertion: None,
            bus_trace: None,
        }
    }

    /// Writes the header words at the start of RAM that every target must provide: see
    /// `firmware/layout.h`.
    fn fill_header(&mut self, timing_seed: u32) {
        let (memory, map) = (&mut self.memory, self.profile.memory);
        memory.write(map.ram_base + TIMING_SEED_OFFSET, 4, timing_seed.into());
        // The model times its external interrupt lines by `mtime`, so it offers them only if the
        // core has a timer.
        if self.profile.choices.timer {
            let word = layout::lines_word(memory.lines_register(), 0, false);
            memory.write(map.ram_base + LINES_OFFSET, 4, word.into());
        }
        if let Some(page) = memory.device_page {
            memory.write(map.ram_base + layout::DEVICE_OFFSET, 8, page);
            memory.write(
                map.ram_base + layout::DMA_OFFSET,
                8,
                page * u64::from(map.has_dma()),
            );
        }
    }

    /// Resets RAM and the CLINT, and copies `segments` into RAM.
    fn load(&mut self, segments: &[Segment], timing: &mut Timing) {
        let (memory, map) = (&mut self.memory, self.profile.memory);
        memory
            .bytes_mut(map.ram_base, map.ram_size as usize)
            .fill(UNWRITTEN_BYTE);
        for Segment { address, bytes } in segments {
            if memory.is_ram(*address, bytes.len()) {
                memory
                    .bytes_mut(*address, bytes.len())
                    .copy_from_slice(bytes);
            }
        }
        memory.external_due.fill(u64::MAX);
        memory.msip.fill(false);
        memory
            .mtimecmp
            .fill_with(|| timing.random_bits() >> timing.below(64));
        memory.mtime = 0;
    }

    /// A hart with random values wherever the ISA manual defines none after reset.
    fn power_up(&self, id: usize, timing: &mut Timing) -> Hart {
        let mut hart = self.reset_harts[id].clone();
        let float_mask = if self.profile.isa.has(Extension::D) {
            u64::MAX
        } else {
            u32::MAX.into()
        };
        hart.pc = self.profile.memory.ram_base + ENTRY_OFFSET;
        hart.x[1..].fill_with(|| timing.random_bits() & self.profile.xlen().mask());
        hart.x[10] = id as u64;
        hart.f.fill_with(|| timing.random_bits() & float_mask);
        for &csr in &self.undefined_csrs {
            let cleared = if csr == Csr::MSTATUS {
                status::MIE | status::MPRV
            } else {
                0
            };
            hart.set_csr(csr, hart.legal_write(csr, timing.random_bits() & !cleared));
        }
        hart
    }

    /// The bytes of `range`. `None` unless it lies in RAM.
    fn read_back(&self, range: &std::ops::Range<u64>) -> Option<Segment> {
        let (address, length) = (range.start, range.end.checked_sub(range.start)? as usize);
        let bytes = self
            .memory
            .is_ram(address, length)
            .then(|| self.memory.bytes(address, length))?;
        Some(Segment {
            address,
            bytes: bytes.to_vec(),
        })
    }
}

fn new_system<'a>(
    memory: &'a mut Memory,
    timing: Timing,
    observer: Option<Observer<'a>>,
) -> System<'a> {
    System {
        device: Device::new(memory.device_page),
        memory,
        timing,
        sharing: SharingPredictor::new(),
        stores: Vec::new(),
        observer,
    }
}

/// Runs the harts in turn, a short time slice each, until all exit, one traps, or `is_up` says that
/// the time has run out.
fn run_to_end(
    cpus: &mut [Cpu],
    system: &mut System,
    mut is_up: impl FnMut(u64, &Memory) -> bool,
) -> Ending {
    let mtime_shift = system.timing.below(6);
    let mut now = 0;
    while !is_up(now, system.memory) {
        let next = now + system.timing.time_slice();
        let elapsed = (next >> mtime_shift) - (now >> mtime_shift);
        system.memory.mtime = system.memory.mtime.wrapping_add(elapsed);
        now = next;
        for id in 0..cpus.len() {
            cpus[id].run_until(now, system);
            if cpus[id]
                .exit_status
                .is_some_and(|status| status != EXIT_FINISHED)
            {
                return Ending::StrayTrap { hart: id };
            }
            if !system.stores.is_empty() {
                for (_, other) in cpus
                    .iter_mut()
                    .enumerate()
                    .filter(|&(other, _)| other != id)
                {
                    other.window.snoop(&system.stores);
                }
                system.stores.clear();
            }
        }
        if system.device.dma.is_busy() {
            let dma = system.device.dma;
            system.device.dma = dma.advanced(now, system);
            for cpu in cpus.iter_mut() {
                cpu.window.snoop_dma(&system.stores);
            }
            system.stores.clear();
        }
        if cpus.iter().all(|cpu| cpu.exit_status.is_some()) {
            return Ending::Finished;
        }
    }
    Ending::Watchdog
}
