//! One hart of the ISS with a bug: a function that tampers with the result of each step.

use async_trait::async_trait;

use super::{FixedCore, MEMORY};
use crate::{
    backend::{Backend, BackendError, BackendLauncher, Capabilities, Snapshots},
    isa::{self, Cause, Csr, Inst, Op},
    iss::{self, Hart, Memory},
    profile::Profile,
    program::{Ending, Image, Observation, Segment, Snapshot, layout},
};

/// A run counts as hung after this many steps plus ten times the image's length.
const WATCHDOG: u64 = 2000;

/// An instruction or an interrupt that the ISS has just run or taken correctly.
pub struct Step {
    /// The hart's state before the step.
    pub before: Hart,
    /// The instruction's encoding, or 1 if none was fetched.
    pub bits: u32,
    /// The decoded instruction. `None` for an interrupt, a failed fetch or an unknown encoding.
    pub inst: Option<Inst>,
    /// The instruction of the step before, if it had one.
    pub previous: Option<Inst>,
    /// The exception that the instruction raised, if any.
    pub cause: Option<Cause>,
    pub is_interrupt: bool,
}

impl Step {
    /// Whether the step's instruction is `op`.
    pub fn is(&self, op: Op) -> bool {
        self.inst.is_some_and(|inst| inst.op == op)
    }

    pub fn accesses(&self, csr: Csr) -> bool {
        self.inst.and_then(Inst::accessed_csr) == Some(csr)
    }

    pub fn writes(&self, csr: Csr) -> bool {
        self.accesses(csr) && self.inst.is_some_and(Inst::writes_csr)
    }
}

/// A planted bug: it is called after each step, and may corrupt the hart or its memory.
pub type Quirk = fn(&Step, &mut Hart, &mut Memory);

/// If `when` holds and the step trapped, undoes the trap and skips the instruction.
pub fn ignore_trap(step: &Step, hart: &mut Hart, when: bool) {
    if when && step.cause.is_some() {
        *hart = step.before.clone();
        hart.pc += isa::length(step.bits) as u64;
    }
}

/// Launches a core with the bug `quirk`. Its profile is Spike's with no floating point, plus
/// `keys`.
pub fn quirky(keys: &str, quirk: Quirk) -> impl BackendLauncher + use<> {
    let isa = if keys.starts_with("isa") {
        ""
    } else {
        "isa = 'rv64imac_zifencei'"
    };
    let text = format!("version = 1\nbase = 'spike'\nharts = 1\n{isa}\n{keys}\n{MEMORY}");
    let profile = Profile::parse(&text, "quirky").unwrap();
    FixedCore(move || Box::new(QuirkyCore(profile.clone(), quirk)) as Box<dyn Backend>)
}

/// A backend of one hart: the ISS under this profile, with a planted bug applied after each step.
struct QuirkyCore(Profile, Quirk);

impl QuirkyCore {
    /// Runs one instruction or takes an interrupt, and applies the planted bug. Returns the
    /// instruction, if any.
    fn step(&self, hart: &mut Hart, memory: &mut Memory, previous: Option<Inst>) -> Option<Inst> {
        memory.mtime += 1;
        hart.sample_clint(memory);
        let (before, interrupt) = (hart.clone(), hart.pending_interrupt());
        let bits = hart
            .fetch(memory)
            .ok()
            .filter(|_| interrupt.is_none())
            .map(|(bits, _)| bits);
        let mut cause = None;
        if let Some(interrupt) = interrupt {
            hart.take_interrupt(interrupt);
        } else if let iss::Step::Trapped(exception) = hart.step(memory) {
            cause = Some(exception.cause);
        }
        let step = Step {
            before,
            bits: bits.unwrap_or(1),
            inst: bits.and_then(|bits| isa::decode(bits, hart.xlen())),
            previous,
            cause,
            is_interrupt: interrupt.is_some(),
        };
        self.1(&step, hart, memory);
        hart.x[0] = 0;
        step.inst
    }
}

#[async_trait(?Send)]
impl Backend for QuirkyCore {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn run_image(
        &mut self,
        image: &Image,
        _: u32,
        _: Snapshots,
    ) -> Result<Observation, BackendError> {
        let (mut hart, mut memory) = (Hart::new(&self.0, 0), Memory::new(&self.0));
        for Segment { address, bytes } in &image.segments {
            memory
                .bytes_mut(*address, bytes.len())
                .copy_from_slice(bytes);
        }
        let (exit, mut previous) = (self.0.memory.ram_base + layout::EXIT_OFFSET, None);
        let mut steps = 0..WATCHDOG + 10 * image.length;
        while hart.pc != exit && steps.next().is_some() {
            // A quirk crashes the simulator by jumping here.
            if hart.pc == u64::MAX {
                return Err(BackendError::failed("the simulator crashed"));
            }
            previous = self.step(&mut hart, &mut memory, previous);
        }
        let read = |range: &std::ops::Range<u64>| Segment {
            address: range.start,
            bytes: memory
                .bytes(range.start, (range.end - range.start) as usize)
                .to_vec(),
        };
        Ok(Observation {
            ending: match (hart.pc == exit, hart.x[31]) {
                (false, _) => Ending::Watchdog,
                (true, layout::EXIT_FINISHED) => Ending::Finished,
                (true, _) => Ending::StrayTrap { hart: 0 },
            },
            harts: vec![Some(Snapshot {
                pc: hart.pc,
                gprs: hart.x,
                fprs: Vec::new(),
                csrs: image.csrs.iter().map(|&csr| (csr, hart.csr(csr))).collect(),
            })],
            memory: image.results.iter().map(read).collect(),
            blocks: Vec::new(),
            test_cycles: 0,
            assertion: None,
            bus_trace: None,
        })
    }
}
