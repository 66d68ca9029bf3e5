//! Writes the kept instructions as assembly that gives the same bits at the same addresses.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    data::Data,
    slice::{Instruction, ReducedProgram, Slice},
    text::{Part, Piece, Statement},
};
use crate::{
    isa::{self, Class, Csr, Extension, Inst, Op, Reg, RegFile},
    program::{Role, elf, layout, listing},
};

/// The label at which the harness goes on after the test code of `hart`.
pub fn done_label(hart: usize) -> String {
    format!("hart{hart}_done")
}
/// The label to which an unplanned trap leads.
pub const UNPLANNED_TRAP_LABEL: &str = "unplanned_trap";

/// The zeros that the harness leaves after the code. A hart that leaves its path traps there.
pub const FREE_BYTES_AFTER_CODE: u64 = 64;

/// What the reproducer has in the place of one instruction of the program.
#[derive(Clone, Copy)]
enum Item {
    /// The program's own instruction.
    Original,
    /// A `nop` in the place of a dropped instruction.
    Nop,
    /// A jump that passes over dropped instructions, or over other jumps.
    Jump(u64),
}

/// The instructions of a reproducer's test, by their addresses.
pub struct Code<'a> {
    /// The reduced program that the reproducer is made from.
    subject: &'a ReducedProgram<'a>,
    /// Which of the program's instructions are kept, and which are dropped.
    slice: &'a Slice,
    /// What is written at each physical address of the test code.
    items: BTreeMap<u64, Item>,
    /// The addresses that get a label: the harts' entries and the targets of jumps and branches.
    labels: BTreeSet<u64>,
    /// The branches whose target is written as a distance.
    relative: BTreeSet<u64>,
}

impl<'a> Code<'a> {
    pub fn new(subject: &'a ReducedProgram<'a>, slice: &'a Slice, data: &Data) -> Self {
        let mut code = Self {
            subject,
            slice,
            items: BTreeMap::new(),
            labels: BTreeSet::new(),
            relative: BTreeSet::new(),
        };
        let mut pending = Vec::new();
        for (hart, own) in &slice.harts {
            pending.push(code.skip_from(own.entry));
            // The targets of indirect jumps and traps must stay at their addresses.
            for (address, visit) in subject.traces[hart]
                .visits
                .iter()
                .filter(|(at, _)| own.kept.contains(at))
            {
                let is_direct = slice
                    .instructions
                    .get(address)
                    .is_some_and(|i| i.falls_through() && !is_jalr(i) || i.is_plain_jump());
                pending.extend(visit.next.iter().filter(|_| !is_direct).chain(&visit.traps));
            }
            let is_root = |at: &&u64| {
                slice
                    .instructions
                    .get(at)
                    .is_some_and(|i| i.is_test || i.owner.is_none())
            };
            pending.extend(own.kept.iter().filter(is_root));
        }

        while let Some(address) = pending.pop() {
            code.add(address, &mut pending);
        }
        code.find_relative_branches(data);
        code
    }

    /// Finds the branches to write as `.+offset`. In its first pass, GNU `as` takes a branch to a
    /// later label for a far one, of twice the size, and fails if the code then runs into the next
    /// `.org`.
    fn find_relative_branches(&mut self, data: &Data) {
        for stretch in layout::merged(self.ranges().collect(), 0) {
            let is_forward_branch = |&(&address, item): &(&u64, &Item)| {
                let instruction = &self.slice.instructions[&address];
                let is_branch = instruction
                    .inst
                    .is_some_and(|inst| inst.op.class() == Class::Branch);
                matches!(item, Item::Original)
                    && is_branch
                    && instruction.target(address) > Some(address)
            };
            let branches = Vec::from_iter(
                self.items
                    .range(stretch.clone())
                    .filter(is_forward_branch)
                    .map(|(&address, _)| address),
            );
            let grown = stretch.end..stretch.end + 4 * branches.len() as u64;
            let mut routines = self.subject.program.firmware.iter();
            let is_split = routines
                .any(|routine| (stretch.start + 1..stretch.end).contains(&routine.range.start));
            let is_taken = self.items.range(grown.clone()).next().is_some()
                || data.words.range(grown.clone()).next().is_some();
            if is_split || is_taken || grown.end - grown.start > FREE_BYTES_AFTER_CODE {
                self.relative.extend(branches);
            }
        }
        let entries = self
            .slice
            .harts
            .values()
            .map(|hart| self.skip_from(hart.entry));
        let targets = self
            .items
            .iter()
            .filter(|(address, _)| !self.relative.contains(address))
            .filter_map(|(&address, item)| match item {
                Item::Original => self.slice.instructions[&address].target(address),
                Item::Nop => None,
                Item::Jump(target) => Some(*target),
            });
        self.labels = targets.chain(entries).collect();
    }

    /// Whether any hart keeps the instruction at `address`.
    fn is_kept(&self, address: u64) -> bool {
        self.slice
            .harts
            .values()
            .any(|hart| hart.kept.contains(&address))
    }

    /// The first instruction from `address` on that is neither dropped nor a jump to the next
    /// block.
    fn skip_from(&self, mut address: u64) -> u64 {
        while let Some(instruction) = self.slice.instructions.get(&address) {
            let starts_block = |target: &u64| {
                self.slice
                    .instructions
                    .get(target)
                    .is_some_and(|i| i.starts_block && i.owner.is_some())
            };
            let is_link =
                instruction.owner.is_some() && !instruction.is_test && instruction.is_plain_jump();
            // Follow only jumps to another block or to the exit. Blocks form a chain, so these
            // jumps cannot loop, whereas a jump to the start of its own block can.
            let next_block = instruction.target(address).filter(|&target| {
                is_link
                    && (target == self.subject.exit()
                        || starts_block(&target) && !self.is_same_block(target, address))
            });
            address = match next_block {
                Some(target) => target,
                None if self.slice.dropped.contains(&address) => address + instruction.length(),
                None => break,
            };
        }
        address
    }

    /// Whether `address` lies in the block that begins at `start`.
    fn is_same_block(&self, start: u64, address: u64) -> bool {
        let mut before = self.slice.instructions.range(..=address).rev();
        before
            .find(|(_, instruction)| instruction.starts_block)
            .is_some_and(|(&first, _)| first == start)
    }

    /// Decides what is written at `address`, and pushes onto `pending` the addresses that can run
    /// next.
    fn add(&mut self, address: u64, pending: &mut Vec<u64>) {
        let is_reached = self.is_kept(address) || self.slice.dropped.contains(&address);
        let Some(instruction) = self
            .slice
            .instructions
            .get(&address)
            .filter(|_| is_reached && !self.items.contains_key(&address))
        else {
            return;
        };
        let (after, next) = (address + instruction.length(), self.skip_from(address));
        let is_in_line = next == address
            || self.is_same_block_as(address, next)
                && next - address < 16
                && self.are_all_dropped(address, next);
        let item = match self.is_kept(address) {
            _ if instruction.length() == 4 && !is_in_line => Item::Jump(next),
            true => Item::Original,
            false => Item::Nop,
        };
        self.items.insert(address, item);
        let target = match item {
            Item::Original => instruction.target(address),
            Item::Nop => None,
            Item::Jump(target) => Some(target),
        };

        pending.extend(target);
        if !matches!(item, Item::Jump(_)) && instruction.falls_through() {
            pending.push(after);
        }
    }

    /// Whether `later` comes after `address` with no start of a block in between.
    fn is_same_block_as(&self, address: u64, later: u64) -> bool {
        later > address
            && self
                .slice
                .instructions
                .range(address + 1..=later)
                .all(|(_, i)| !i.starts_block)
    }

    /// Whether every instruction in `from..to` is dropped.
    fn are_all_dropped(&self, from: u64, to: u64) -> bool {
        self.slice
            .instructions
            .range(from..to)
            .all(|(address, _)| self.slice.dropped.contains(address))
    }

    /// The bytes that the code takes up.
    pub fn ranges(&self) -> impl Iterator<Item = std::ops::Range<u64>> {
        self.items
            .keys()
            .map(|&address| address..address + self.slice.instructions[&address].length())
    }

    /// The label of a hart's first instruction.
    pub fn entry(&self, hart: usize) -> String {
        self.name(self.skip_from(self.slice.harts[&hart].entry), Some(hart))
    }

    /// The offset of `address` from the start of RAM.
    fn offset(&self, address: u64) -> u64 {
        address - self.subject.profile.memory.ram_base
    }

    /// The assembly expression for `address` in the code of `hart`, or in the firmware if `hart` is
    /// `None`: a label, or an offset from the start of RAM.
    fn name(&self, address: u64, hart: Option<usize>) -> String {
        let mut routines = self.subject.program.firmware.iter();
        let base = self.subject.profile.memory.ram_base;
        match routines
            .find(|routine| routine.range.start == address)
            .map(|routine| routine.role)
        {
            Some(Role::Exit) => hart.map_or(UNPLANNED_TRAP_LABEL.to_owned(), done_label),
            _ if !self.items.contains_key(&address) || !self.labels.contains(&address) => {
                match address.checked_sub(base) {
                    Some(offset) => format!("ram+{offset:#x}"),
                    None => format!("ram-{:#x}", base - address),
                }
            }
            Some(Role::Barrier) => "barrier".to_owned(),
            _ => format!("L{:x}", self.offset(address)),
        }
    }

    /// The blocks of a hart, in the order of execution.
    pub fn of_hart(&self, hart: usize) -> Vec<Piece> {
        let notes = listing::notes(self.subject.program, hart);
        let blocks = self.subject.program.harts[hart].blocks.iter();
        let note = |instruction: &Instruction| notes.get(&instruction.owner?.1).cloned();
        blocks
            .flat_map(|block| {
                self.pieces(block.address..block.address + u64::from(block.bytes), &note)
            })
            .collect()
    }

    /// The firmware routines that the test uses, such as the barrier and the trap vectors.
    pub fn firmware(&self) -> Vec<Part> {
        let part = |routine: &crate::program::Routine| {
            let title = match routine.role {
                Role::Barrier => "The barrier of the test, with a random delay after it.",
                Role::MachineVector => {
                    "The M-mode trap vector: a planned trap goes on where a register says."
                }
                Role::SupervisorVector => "The same for S-mode.",
                Role::InterruptHandler => {
                    "The handler of interrupts that may land anywhere, and the code that starts and stops them."
                }
                Role::InterruptWait => "The code that waits for the last of those interrupts.",
                _ => return None,
            };
            Some(Part {
                title: title.to_owned(),
                pieces: self.pieces(routine.range.clone(), &|_| None),
            })
        };
        self.subject
            .program
            .firmware
            .iter()
            .filter_map(part)
            .collect()
    }

    /// The kept instructions in `range` as statements, in pieces of consecutive addresses.
    fn pieces(
        &self,
        range: std::ops::Range<u64>,
        note: &dyn Fn(&Instruction) -> Option<String>,
    ) -> Vec<Piece> {
        let (mut pieces, mut end) = (Vec::<Piece>::new(), 0);
        for (&address, &item) in self.items.range(range) {
            if address < end {
                continue;
            } else if address > end {
                pieces.push(Piece {
                    offset: self.offset(address),
                    statements: Vec::new(),
                });
            }
            let instruction = &self.slice.instructions[&address];
            let hart = instruction.owner.map(|(hart, _)| hart);
            let (text, bytes) = match item {
                Item::Nop if instruction.length() == 2 => (".half 1".to_owned(), 2),
                Item::Nop => ("nop".to_owned(), 4),
                Item::Jump(target) => (format!("j {}", self.name(target, hart)), 4),
                Item::Original => self
                    .address_load(address)
                    .unwrap_or_else(|| (self.text(address, instruction), instruction.length())),
            };
            end = address + bytes;
            let statement = Statement {
                label: self
                    .labels
                    .contains(&address)
                    .then(|| self.name(address, hart)),
                comment: note(instruction),
                is_prominent: instruction.is_test,
                text,
            };
            pieces
                .last_mut()
                .expect("the first address opens a piece")
                .statements
                .push(statement);
        }
        pieces
    }

    /// An `auipc` and an `addi` that make an address in RAM, as one `la`.
    fn address_load(&self, address: u64) -> Option<(String, u64)> {
        let second = address + 4;
        let is_whole = matches!(self.items.get(&second), Some(Item::Original))
            && !self.labels.contains(&second);
        let inst = |at| {
            self.slice
                .instructions
                .get(&at)
                .filter(|i| i.length() == 4)?
                .inst
        };
        let (high, low) = (inst(address)?, inst(second).filter(|_| is_whole)?);
        let target = address.wrapping_add_signed(i64::from(high.imm << 12) + i64::from(low.imm));
        let is_pair = high.op == Op::Auipc
            && high.rd != Reg::ZERO
            && low == Inst::i(Op::Addi, high.rd, high.rd, low.imm);
        (is_pair && self.subject.profile.memory.ram().contains(&target))
            .then(|| (format!("la {}, ram+{:#x}", high.rd, self.offset(target)), 8))
    }

    /// The assembly of the instruction at `address`: its mnemonic form if GNU `as` gives the same
    /// bits, and else a `.half` or `.word`.
    fn text(&self, address: u64, instruction: &Instruction) -> String {
        let hart = instruction.owner.map(|(hart, _)| hart);
        let target =
            instruction
                .target(address)
                .map(|target| match self.relative.contains(&address) {
                    true => format!(".+{}", target - address),
                    false => self.name(target, hart),
                });
        let text = instruction
            .inst
            .map(|inst| alias(inst, &target.unwrap_or_default()));
        let comment = text
            .as_ref()
            .map_or_else(String::new, |text| format!(" /* {text} */"));
        let is_spelled = |inst| isa::encode(inst) == instruction.bits && self.gnu_can_spell(inst);
        match text {
            _ if instruction.length() == 2 => format!(".half {:#06x}{comment}", instruction.bits),
            Some(text) if instruction.inst.is_some_and(is_spelled) => text,
            _ => format!(".word {:#010x}{comment}", instruction.bits),
        }
    }

    /// Whether GNU `as` has a mnemonic form of `inst`, for this ISA.
    fn gnu_can_spell(&self, inst: Inst) -> bool {
        let (op, isa) = (inst.op, self.subject.profile.isa);
        let has_odd_rounding = op.has_rounding_mode()
            && (matches!(inst.rm, 5 | 6)
                || inst.rm != 0 && matches!(op, Op::FcvtDS | Op::FcvtDW | Op::FcvtDWu));
        let has_empty_set = op == Op::Fence && matches!(inst.fence_sets(), (0, _) | (_, 0));
        let is_known = elf::gnu_as_supports(op.extension(), isa) && op.exists(isa.xlen);
        let needs_float = op.rd() == Some(RegFile::Float) && !isa.has(Extension::F);
        is_known
            && !needs_float
            && !has_odd_rounding
            && !has_empty_set
            && inst.accessed_csr() != Some(Csr::MNSTATUS)
    }
}

fn is_jalr(instruction: &Instruction) -> bool {
    instruction.inst.is_some_and(|inst| inst.op == Op::Jalr)
}

/// The instruction as a programmer would write it.
fn alias(inst: Inst, target: &str) -> String {
    let Inst {
        rd, rs1, rs2, imm, ..
    } = inst;
    let (zero, csr) = (Reg::ZERO, Csr(imm as u16));
    match inst.op {
        _ if inst == Inst::NOP => "nop".to_owned(),
        Op::Addi if rs1 == zero && rd != zero => format!("li {rd}, {imm}"),
        Op::Addi if imm == 0 => format!("mv {rd}, {rs1}"),
        Op::Jal if rd == zero => format!("j {target}"),
        Op::Jalr if rd == zero && imm == 0 => format!("jr {rs1}"),
        Op::Beq if rs2 == zero => format!("beqz {rs1}, {target}"),
        Op::Bne if rs2 == zero => format!("bnez {rs1}, {target}"),
        Op::Csrrs if rs1 == zero => format!("csrr {rd}, {csr}"),
        Op::Bge if rs2 == zero => format!("bgez {rs1}, {target}"),
        Op::Csrrwi if rd == zero => format!("csrwi {csr}, {}", rs1.0),
        Op::Csrrsi if rd == zero => format!("csrsi {csr}, {}", rs1.0),
        Op::Csrrci if rd == zero => format!("csrci {csr}, {}", rs1.0),
        Op::Csrrw if rd == zero => format!("csrw {csr}, {rs1}"),
        Op::Csrrs if rd == zero => format!("csrs {csr}, {rs1}"),
        Op::Csrrc if rd == zero => format!("csrc {csr}, {rs1}"),
        _ => inst.text(target),
    }
}
