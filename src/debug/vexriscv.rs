//! Drives VexRiscv's DebugPlugin, of which each hart has one. A halted core executes instructions
//! that the host injects, and the plugin returns the last value that the core wrote back.

use super::{
    dump::{DumpArea, S0},
    error::DebugError,
    poll::{Transport, poll},
};
use crate::{
    isa::{self, AsmError, Inst, Op, Reg, Xlen, assemble},
    link::{Bus, LinkError},
    program::Snapshot,
    soc::registers::words,
};

/// The bytes of address space that each hart's plugin takes.
const WINDOW_BYTES: u32 = 256;
/// The offset of the debug plugin's control and status register.
const CONTROL: u32 = 0;
/// The offset of the register that injects an instruction when written, and gives its result when
/// read.
const INSTRUCTION: u32 = 4;
/// The offset of the first hardware breakpoint's register.
const BREAKPOINT: u32 = 0x40;

/// Status bit: the hart is halted.
const HALTED: u32 = 1 << 1;
/// Status bit: the pipeline still holds an instruction.
const BUSY: u32 = 1 << 2;
/// Status bit: a breakpoint or an `ebreak` halted the hart.
const HALTED_BY_BREAK: u32 = 1 << 3;

/// Control bit: run a single instruction.
const STEP: u32 = 1 << 4;
/// Control bit: halt the hart.
const SET_HALT: u32 = 1 << 17;
/// Control bit: resume the hart.
const CLEAR_HALT: u32 = 1 << 25;
/// Control bit: disable hardware breakpoints, and keep `ebreak` from halting the core.
const BREAKS_OFF: u32 = 1 << 18;
/// Control bit: enable hardware breakpoints, and make `ebreak` halt the core.
const BREAKS_ON: u32 = 1 << 26;

/// `s0`, the register that injected code uses for addresses.
const BASE: Reg = Reg(S0 as u8);

/// Debug access to VexRiscv harts, each through its own debug plugin.
pub struct VexRiscvDebugger {
    /// The bus address of hart 0's plugin.
    window: u32,
    /// The memory to which a halted hart stores its registers.
    dump: DumpArea,
    /// Instructions to inject that dump the GPRs. Like `save_csrs`, they store through `s0`, and
    /// end with a load that waits for those stores.
    save_registers: Vec<u32>,
    /// Instructions to inject that dump the CSRs.
    save_csrs: Vec<u32>,
    /// The pc of each hart's hardware breakpoint, if one is set.
    breakpoints: Vec<Option<u64>>,
}

/// The state of a halted hart, before any instruction was injected.
struct HaltState {
    pc: u64,
    s0: u64,
    /// Whether a breakpoint or an `ebreak` halted the hart, and not the host's request.
    by_break: bool,
}

impl VexRiscvDebugger {
    pub(super) fn new(window: u32, harts: usize, dump: DumpArea) -> Result<Self, AsmError> {
        let code = |source: &str| {
            let source = dump.expand_save_macros(&format!("{source}\nlw x0, 0(s0)"), "s0");
            Ok(words(&assemble(&source, 0, Xlen::Rv32, &dump.symbols())?.bytes).collect())
        };
        let stores = (1..32).map(|number| format!("sw x{number}, {}(s0)\n", 8 * number));
        Ok(Self {
            window,
            save_registers: code(&format!("li s0, DUMP\n{}", stores.collect::<String>()))?,
            save_csrs: code("SAVE_OTHER_CSRS")?,
            breakpoints: vec![None; harts],
            dump,
        })
    }

    /// The bus address of a `register` of the plugin of `hart`.
    fn address(&self, hart: usize, register: u32) -> u32 {
        self.window + WINDOW_BYTES * hart as u32 + register
    }

    /// The bus address of each hart's control register.
    fn control_addresses(&self) -> impl Iterator<Item = u32> {
        (0..self.breakpoints.len()).map(|hart| self.address(hart, CONTROL))
    }

    pub(super) async fn request_halt(
        &self,
        bus: &mut impl Bus,
        harts: &[usize],
    ) -> Result<(), LinkError> {
        tracing::debug!("halt harts {harts:?}");
        let halt = |&hart: &usize| (self.address(hart, CONTROL), SET_HALT);
        let writes: Vec<_> = harts.iter().map(halt).collect();
        bus.write_each(&writes).await
    }

    pub(super) async fn halted(&self, bus: &mut impl Bus) -> Result<Vec<usize>, LinkError> {
        let states = bus
            .read(&self.control_addresses().collect::<Vec<_>>())
            .await?;
        let halted = |hart: &usize| states[*hart] & HALTED != 0;
        Ok((0..states.len()).filter(halted).collect())
    }

    /// Waits until `hart` is halted with an empty pipeline, and returns its status bits.
    async fn wait_until_idle(&self, bus: &mut impl Bus, hart: usize) -> Result<u32, DebugError> {
        let is_idle = |state| state & (HALTED | BUSY) == HALTED;
        poll(
            bus,
            Transport::Parallel,
            self.address(hart, CONTROL),
            is_idle,
        )
        .await
    }

    /// Has the halted `hart` execute the instructions of `code`, and waits for their end.
    async fn inject(
        &self,
        bus: &mut impl Bus,
        hart: usize,
        code: &[u32],
    ) -> Result<(), DebugError> {
        tracing::debug!("hart {hart}: inject {code:08x?}");
        let port = self.address(hart, INSTRUCTION);
        let writes: Vec<_> = code.iter().map(|&word| (port, word)).collect();
        bus.write_each(&writes).await?;
        self.wait_until_idle(bus, hart).await.map(drop)
    }

    /// Injects `inst`, if given, and returns the last value that the hart wrote back.
    async fn written_back(
        &self,
        bus: &mut impl Bus,
        hart: usize,
        inst: Option<Inst>,
    ) -> Result<u64, DebugError> {
        if let Some(inst) = inst {
            self.inject(bus, hart, &[isa::encode(inst)]).await?;
        }
        Ok(bus.read_word(self.address(hart, INSTRUCTION)).await?.into())
    }

    /// Waits for `hart` to halt, and reads its pc and `s0` before injected code changes them.
    async fn halt_state(&self, bus: &mut impl Bus, hart: usize) -> Result<HaltState, DebugError> {
        let by_break = self.wait_until_idle(bus, hart).await? & HALTED_BY_BREAK != 0;
        let read_pc = (!by_break).then_some(Inst::u(Op::Auipc, Reg::ZERO, 0));
        let read_s0 = Some(Inst::i(Op::Addi, Reg::ZERO, BASE, 0));
        Ok(HaltState {
            pc: self.written_back(bus, hart, read_pc).await?,
            s0: self.written_back(bus, hart, read_s0).await?,
            by_break,
        })
    }

    /// Has the halted `hart` dump its registers, and reads them. `halt` supplies the pc and `s0`.
    async fn read_state(
        &self,
        bus: &mut impl Bus,
        hart: usize,
        halt: &HaltState,
        with_csrs: bool,
    ) -> Result<Snapshot, DebugError> {
        self.inject(bus, hart, &self.save_registers).await?;
        if with_csrs {
            self.inject(bus, hart, &self.save_csrs).await?;
        }
        let mut snapshot = self.dump.read_snapshot(bus, with_csrs).await?;
        (snapshot.pc, snapshot.gprs[S0]) = (halt.pc, halt.s0);
        Ok(snapshot)
    }

    /// Reads all registers of `hart` once it has halted.
    pub(super) async fn snapshot(
        &self,
        bus: &mut impl Bus,
        hart: usize,
    ) -> Result<Snapshot, DebugError> {
        let halt = self.halt_state(bus, hart).await?;
        self.read_state(bus, hart, &halt, true).await
    }

    /// Reads a halted hart's registers, and resumes it with a breakpoint at the pc `next`. Returns
    /// `None` if the hart halted before it reached its current breakpoint, which then stays set.
    pub(super) async fn pass_checkpoint(
        &mut self,
        bus: &mut impl Bus,
        hart: usize,
        next: Option<u64>,
    ) -> Result<Option<Snapshot>, DebugError> {
        let halt = self.halt_state(bus, hart).await?;
        let is_checkpoint = !halt.by_break || self.breakpoints[hart] == Some(halt.pc);
        let mut snapshot = None;
        if is_checkpoint {
            snapshot = Some(self.read_state(bus, hart, &halt, false).await?);
            self.breakpoints[hart] = next;
            let breakpoint = next.map_or(0, |pc| pc as u32 | 1);
            bus.write(self.address(hart, BREAKPOINT), &[breakpoint])
                .await?;
        }

        // After a breakpoint the fetch pc is past the stopped instruction, so jump back to it.
        let load = |value| isa::load_immediate(BASE, value, Xlen::Rv32);
        let jump = load(halt.pc)
            .into_iter()
            .chain([Inst::i(Op::Jalr, Reg::ZERO, BASE, 0)]);
        if halt.by_break {
            let code: Vec<_> = jump.map(isa::encode).collect();
            self.inject(bus, hart, &code).await?;
        }
        let code: Vec<_> = load(halt.s0).into_iter().map(isa::encode).collect();
        self.inject(bus, hart, &code).await?;

        let control = self.address(hart, CONTROL);
        if !is_checkpoint {
            // The hart halted on the program's own `ebreak`. Step over it with breaks off, so that
            // it traps.
            bus.write(control, &[BREAKS_OFF | STEP | CLEAR_HALT])
                .await?;
            self.wait_until_idle(bus, hart).await?;
        }
        tracing::debug!("hart {hart}: resume at {:#x}", halt.pc);
        bus.write(control, &[BREAKS_ON | CLEAR_HALT]).await?;
        Ok(snapshot)
    }
}
