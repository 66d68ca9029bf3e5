//! Chooses the instructions of a program that a reproducer keeps.
//!
//! An instruction of the set-up or of an anchor (code that keeps results predictable) is dropped if
//! it only computes a register that no kept instruction may read, or logs a value that is not
//! judged. That is decided over every path of the code, whether or not the traces took it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::trace::{HartTrace, InstructionTrace, words};
use crate::{
    finding::Criterion,
    isa::{self, Class, Csr, Inst, Op, Reg, RegFile, Xlen},
    profile::Profile,
    program::{Expectation, Program, Register, Role, Slot, layout},
    recording::DebugInfo,
};

/// A bit for each integer register, and above those one for each floating-point register.
pub type Registers = u64;

/// The size of a trap vector's table: 12 entries of 4 bytes.
const VECTOR_BYTES: u64 = 48;

/// The bit of `reg` in a set of registers. Zero for `x0`.
pub fn register_bit(file: RegFile, reg: Reg) -> Registers {
    (1 << (reg.index() + 32 * file as usize)) & !1
}

/// An instruction of a hart's blocks, or of the firmware.
#[derive(Clone, Copy)]
pub struct Instruction {
    /// The encoding. A compressed one is in the low 16 bits.
    pub bits: u32,
    /// `None` if the encoding does not decode.
    pub inst: Option<Inst>,
    /// The hart whose blocks hold the instruction, and the instruction's pc. `None` for firmware.
    pub owner: Option<(usize, u64)>,
    /// Whether it is a test instruction, rather than set-up or bookkeeping.
    pub is_test: bool,
    /// Whether the instruction is the first of a block or of a firmware routine.
    pub starts_block: bool,
}

impl Instruction {
    /// The instruction's size in bytes.
    pub fn length(&self) -> u64 {
        isa::length(self.bits) as u64
    }

    /// Where a branch or `jal` at `address` leads.
    pub fn target(&self, address: u64) -> Option<u64> {
        let inst = self
            .inst
            .filter(|inst| inst.op == Op::Jal || inst.op.class() == Class::Branch)?;
        Some(address.wrapping_add_signed(inst.imm.into()))
    }

    /// Whether the instruction is a `jal` that writes no return address.
    pub fn is_plain_jump(&self) -> bool {
        self.inst
            .is_some_and(|inst| inst.op == Op::Jal && inst.rd == Reg::ZERO)
    }

    /// Whether the next instruction in memory may run after this one, if only after a call returns.
    pub fn falls_through(&self) -> bool {
        self.inst.is_none_or(|inst| match inst.op {
            Op::Jal | Op::Jalr => inst.rd != Reg::ZERO,
            op => !matches!(op, Op::Mret | Op::Sret),
        })
    }
}

/// Which parts of a program a reproducer may leave out.
#[derive(Clone, Copy)]
pub struct Omissions {
    /// Whether the set-up is replaced by one that loads only the state which the test needs.
    pub setup: bool,
    /// Whether instructions outside the test proper are dropped if nothing reads their results.
    pub unused_results: bool,
}

/// The part of one hart's code that a reproducer keeps.
pub struct HartSlice {
    /// The physical address of the hart's first instruction.
    pub entry: u64,
    /// The registers that the hart may read before it writes them.
    pub inputs: Registers,
    /// The addresses of the kept instructions that the hart may run.
    pub kept: BTreeSet<u64>,
}

/// The instructions of a program, divided into those that a reproducer keeps and those that it
/// drops.
pub struct Slice {
    /// The blocks of the harts that have test code, and the firmware. Other code counts as data.
    pub instructions: BTreeMap<u64, Instruction>,
    /// The kept code of each hart that has test code, by hart number.
    pub harts: BTreeMap<usize, HartSlice>,
    /// The addresses of the instructions that lie on a hart's path but are not kept.
    pub dropped: BTreeSet<u64>,
}

/// All that is known of the program from which a reproducer is made.
pub struct ReducedProgram<'a> {
    pub program: &'a Program,
    pub profile: &'a Profile,
    /// Where each instruction came from, and whether it belongs to the test proper.
    pub info: &'a DebugInfo,
    /// The condition by which the reproducer tells that the failure has occurred.
    pub criterion: &'a Criterion,
    /// What each hart with test code did on the fault-free model, by hart number.
    pub traces: BTreeMap<usize, HartTrace>,
}

impl ReducedProgram<'_> {
    /// The address to which a hart jumps when its test code ends.
    pub fn exit(&self) -> u64 {
        self.profile.memory.ram_base + layout::EXIT_OFFSET
    }

    /// The places in the harts' logs that the reproducer checks to detect the failure.
    pub fn judged_slots(&self) -> Vec<Slot> {
        let readings: Vec<_> = match self.criterion {
            Criterion::Forbidden(readings) => readings.iter().collect(),
            Criterion::Required { alternatives, .. } => alternatives.iter().flatten().collect(),
            _ => Vec::new(),
        };
        readings.into_iter().map(|reading| reading.slot).collect()
    }

    /// Whether `address` lies in a hart's log, the memory in which it stores results for the host.
    pub fn is_in_log(&self, address: u64) -> bool {
        let mut private = self.program.harts.iter().flat_map(|plan| &plan.private);
        self.program
            .image
            .results
            .iter()
            .any(|range| range.contains(&address))
            && !private.any(|segment| segment.range().contains(&address))
    }

    /// Decodes the blocks of the harts that have test code, and the firmware, by physical address.
    fn instructions(&self) -> BTreeMap<u64, Instruction> {
        let origins = self.info.instructions.iter();
        let origins: FxHashMap<_, _> = origins
            .map(|o| ((o.place.hart, o.place.pc), o.is_bookkeeping))
            .collect();
        let mut all = BTreeMap::new();
        let mut add = |start: u64, bytes: u64, owner: Option<(usize, u64)>| {
            let code = self.program.image.at_start(start..start + bytes + 4).bytes;
            let mut offset = 0;
            while let Some(&word) = code[offset as usize..]
                .first_chunk()
                .filter(|_| offset < bytes)
            {
                let bits = u32::from_le_bytes(word);
                let owner = owner.map(|(hart, pc)| (hart, pc.wrapping_add(offset)));
                let instruction = Instruction {
                    bits: if isa::length(bits) == 2 {
                        bits & 0xffff
                    } else {
                        bits
                    },
                    inst: isa::decode(bits, self.program.xlen),
                    is_test: owner.is_some_and(|place| origins.get(&place) == Some(&false)),
                    starts_block: offset == 0,
                    owner,
                };
                all.entry(start + offset).or_insert(instruction);
                offset += instruction.length();
            }
        };
        for &hart in self.traces.keys() {
            for block in &self.program.harts[hart].blocks {
                add(block.address, block.bytes.into(), Some((hart, block.pc)));
            }
        }
        for routine in &self.program.firmware {
            if !matches!(
                routine.role,
                Role::Start | Role::Exit | Role::Patch | Role::Remapped
            ) {
                add(
                    routine.range.start,
                    routine.range.end - routine.range.start,
                    None,
                );
            }
        }
        all
    }
}

/// Chooses the instructions that a reproducer keeps, by an analysis of live registers.
pub fn slice(subject: &ReducedProgram, cuts: Omissions) -> Slice {
    let instructions = subject.instructions();
    let judged = subject.judged_slots().into_iter();
    let judged =
        judged.flat_map(|slot| words(slot.address, slot.size.into()).map(|(word, _)| word));
    let visits = subject
        .traces
        .values()
        .flat_map(|trace| trace.visits.values());
    let read_words = visits
        .flat_map(|visit| visit.reads.iter().copied())
        .chain(judged)
        .collect();
    let (mut harts, mut dropped) = (BTreeMap::new(), BTreeSet::new());
    for (&hart, trace) in &subject.traces {
        let first_block = subject.program.harts[hart].blocks[0].address;
        let start = trace.start.as_ref().filter(|_| cuts.setup);
        let graph = Graph {
            subject,
            instructions: &instructions,
            hart,
            trace,
            read_words: &read_words,
            cuts,
        };
        let (slice, unused) = graph.slice(start.map_or(first_block, |start| start.address));
        harts.insert(hart, slice);
        dropped.extend(unused);
    }
    Slice {
        instructions,
        harts,
        dropped,
    }
}

/// The control-flow graph of one hart's code.
struct Graph<'a> {
    /// The reduced program that the reproducer is made from.
    subject: &'a ReducedProgram<'a>,
    /// The program's instructions, by physical address.
    instructions: &'a BTreeMap<u64, Instruction>,
    hart: usize,
    trace: &'a HartTrace,
    /// The addresses of the words that any hart reads, or that the check of the result does.
    read_words: &'a BTreeSet<u64>,
    /// Which parts of the program may be left out.
    cuts: Omissions,
}

/// An instruction in the control-flow graph, with its successors and its registers.
struct Node {
    /// The addresses that may run next if there is no trap.
    next: Vec<u64>,
    /// The addresses to which a trap may lead from this instruction.
    traps: Vec<u64>,
    reads: Registers,
    writes: Registers,
    /// Whether the instruction matters only through the register that it writes.
    is_optional: bool,
}

impl Graph<'_> {
    /// Finds which instructions the hart needs from `entry` on, by an analysis of live registers.
    /// Also gives the addresses of those on its path that it does not need.
    fn slice(&self, entry: u64) -> (HartSlice, BTreeSet<u64>) {
        let vectors = self.vector_entries();
        let (mut nodes, mut pending) = (
            BTreeMap::new(),
            Vec::from_iter(vectors.iter().copied().chain([entry])),
        );
        while let Some(address) = pending.pop() {
            if let Some(node) = self.node(address).filter(|_| !nodes.contains_key(&address)) {
                pending.extend(node.next.iter().chain(&node.traps));
                nodes.insert(address, node);
            }
        }

        let always = self.always_live();
        let mut live: FxHashMap<u64, Registers> = self.live_in_landing_zones();
        live.insert(self.subject.exit(), self.judged_registers());
        let (mut kept, mut has_changed) = (BTreeSet::new(), true);
        while std::mem::take(&mut has_changed) {
            for (&address, node) in nodes.iter().rev() {
                let union = |addresses: &[u64]| {
                    addresses
                        .iter()
                        .filter_map(|next| live.get(next))
                        .fold(always, |all, set| all | set)
                };
                let after = union(&node.next);
                let mut before = after | union(&node.traps);
                if !node.is_optional || after & node.writes != 0 {
                    before = after & !node.writes | node.reads | union(&node.traps);
                    kept.insert(address);
                }
                let known = live.entry(address).or_default();
                has_changed |= before & !*known != 0;
                *known |= before;
            }
        }
        let dropped = nodes
            .into_keys()
            .filter(|address| !kept.contains(address))
            .collect();
        (
            HartSlice {
                entry,
                inputs: live.get(&entry).copied().unwrap_or(always),
                kept,
            },
            dropped,
        )
    }

    /// The address of every entry of the trap vectors that the hart uses: an unplanned trap may
    /// enter any of them.
    fn vector_entries(&self) -> Vec<u64> {
        let is_used = |routine: &&crate::program::Routine| match routine.role {
            Role::MachineVector => self.subject.profile.has_traps(),
            Role::SupervisorVector => self.trace.uses_lower_modes,
            Role::InterruptHandler => self
                .trace
                .visits
                .range(routine.range.clone())
                .next()
                .is_some(),
            _ => false,
        };
        let starts = self
            .subject
            .program
            .firmware
            .iter()
            .filter(is_used)
            .map(|routine| routine.range.start);
        starts
            .flat_map(|start| (start..start + VECTOR_BYTES).step_by(4))
            .collect()
    }

    /// The register by which the trap vector tells a planned trap from any other. It is live
    /// everywhere, since any instruction may trap.
    fn always_live(&self) -> Registers {
        let mut routines = self.subject.program.firmware.iter();
        let vector = routines.find(|routine| {
            routine.role == Role::MachineVector && self.subject.profile.has_traps()
        });
        let code = vector
            .into_iter()
            .flat_map(|vector| self.instructions.range(vector.range.clone()));
        let mut jumps =
            code.filter_map(|(_, instruction)| instruction.inst.filter(|inst| inst.op == Op::Jalr));
        jumps
            .next()
            .map_or(0, |jump| register_bit(RegFile::Int, jump.rs1))
    }

    /// The live registers in each loop that waits for an interrupt. Every register that the loop
    /// writes is live throughout it, since the handler logs them and may start before any
    /// instruction.
    fn live_in_landing_zones(&self) -> FxHashMap<u64, Registers> {
        let mut live = FxHashMap::default();
        for check in &self.subject.program.harts[self.hart].checks {
            if let Expectation::Interrupt(landing) = &check.expectation {
                let is_in_zone = |(hart, pc)| hart == self.hart && landing.zone.contains(&pc);
                let zone = self
                    .instructions
                    .iter()
                    .filter(|(_, i)| i.owner.is_some_and(is_in_zone));
                let instructions = zone.clone().filter_map(|(_, instruction)| instruction.inst);
                let written = instructions.fold(0, |all, inst| {
                    all | operands(inst, self.subject.program.xlen).1
                });
                live.extend(zone.map(|(&address, _)| (address, written)));
            }
        }
        live
    }

    /// The registers of this hart whose final values the reproducer checks.
    fn judged_registers(&self) -> Registers {
        let bit = |register| match register {
            Register::X(reg) => register_bit(RegFile::Int, reg),
            Register::F(number) => register_bit(RegFile::Float, Reg(number)),
            Register::Csr(_) => 0,
        };
        match self.subject.criterion {
            Criterion::Registers { hart, values } if *hart == self.hart => values
                .iter()
                .fold(0, |all, value| all | bit(value.register)),
            _ => 0,
        }
    }

    /// The graph's node for the instruction at `address`. `None` at the exit, and where the hart
    /// has no code.
    fn node(&self, address: u64) -> Option<Node> {
        let is_own = |i: &&Instruction| i.owner.is_none_or(|(hart, _)| hart == self.hart);
        let (instruction, visit) = (
            self.instructions.get(&address).filter(is_own),
            self.trace.visits.get(&address),
        );
        if address == self.subject.exit() || instruction.is_none() && visit.is_none() {
            return None;
        }
        // The set-up takes traps too. If it is replaced, ignore the edges from the trap vector into
        // it.
        let is_replaced = |next: &&u64| {
            let is_in_block = self
                .instructions
                .get(next)
                .is_some_and(|i| i.owner.is_some());
            self.cuts.setup && is_in_block && self.trace.visits[*next].is_setup
        };
        let followed = |set: &BTreeSet<u64>| {
            Vec::from_iter(set.iter().filter(|next| !is_replaced(next)).copied())
        };
        let mut node = Node {
            next: visit.map(|visit| followed(&visit.next)).unwrap_or_default(),
            traps: visit
                .map(|visit| followed(&visit.traps))
                .unwrap_or_default(),
            reads: 0,
            writes: 0,
            is_optional: false,
        };
        let xlen = self.subject.program.xlen;
        let Some(instruction) = instruction else {
            let versions = visit?.instructions.iter();
            node.reads = versions.fold(0, |all, &inst| all | operands(inst, xlen).0);
            return Some(node);
        };
        let after = address + instruction.length();
        // Keep test code that directly follows a jump: it catches a core that runs it by mistake.
        let has_shadow = self
            .instructions
            .get(&after)
            .is_some_and(|next| next.is_test && !next.starts_block);
        node.next
            .extend((instruction.falls_through() || has_shadow).then_some(after));
        node.next.extend(instruction.target(address));
        if let Some(inst) = instruction.inst {
            (node.reads, node.writes) = operands(inst, xlen);
            let is_in_block = instruction.owner.is_some();
            node.is_optional = self.cuts.unused_results
                && is_in_block
                && !instruction.is_test
                && visit.is_some_and(|visit| {
                    visit.traps.is_empty() && self.has_no_other_effect(inst, visit)
                });
        }
        Some(node)
    }

    /// Whether `inst` does nothing that matters apart from writing its destination register.
    fn has_no_other_effect(&self, inst: Inst, visit: &InstructionTrace) -> bool {
        let is_unread_log =
            |word: &u64| self.subject.is_in_log(*word) && !self.read_words.contains(word);
        match inst.op.class() {
            // Keep a `nop`, which is there to take up room or time.
            Class::Alu | Class::Upper => inst.rd != Reg::ZERO,
            Class::Float => matches!(inst.op, Op::FmvXW | Op::FmvXD | Op::FmvWX | Op::FmvDX),
            Class::Load => !visit.leaves_ram && !inst.aq,
            Class::Store => !visit.leaves_image && visit.writes.iter().all(is_unread_log),
            // Keep reads of `mip` and `sip`, since a fence may order them.
            Class::Csr => {
                !inst.writes_csr() && !matches!(inst.accessed_csr(), Some(Csr::MIP | Csr::SIP))
            }
            _ => false,
        }
    }
}

/// The registers that an instruction reads, and those that it writes.
pub fn operands(inst: Inst, xlen: Xlen) -> (Registers, Registers) {
    let op = inst.op;
    let bit = |file: Option<RegFile>, reg| file.map_or(0, |file| register_bit(file, reg));
    let pair = |set: Registers| {
        if op.uses_register_pairs(xlen) {
            set | set << 1
        } else {
            set
        }
    };
    let reads = bit(op.rs1(), inst.rs1) | pair(bit(op.rs2(), inst.rs2) | bit(op.rs3(), inst.rs3));
    (reads, pair(bit(op.rd(), inst.rd)))
}
