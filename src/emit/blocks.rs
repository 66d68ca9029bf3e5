//! Ending a block and starting the next.

use super::{Builder, Lane, code::GUARD_BYTES, map::SPARE_LANES, taint::members};
use crate::{
    isa::{self, Csr, File, Inst, Mode, Reg},
    program::Block,
};

/// Kept free in every block, for the jump that ends it when it is full.
const JUMP_BYTES: u64 = 4;

impl Builder<'_> {
    fn lane(&self) -> &Lane {
        self.hart()
            .lane
            .as_ref()
            .expect("a block is open until the hart exits")
    }

    /// The physical address of the next instruction to be written.
    pub fn next_address(&self) -> u64 {
        self.lane().next
    }

    /// The pc of the next instruction to be written.
    pub fn here(&self) -> u64 {
        let block = &self.hart().blocks[self.hart().blocks.len() - 1];
        block.pc + (self.next_address() - block.address)
    }

    /// The distance from the next instruction to a pc, as a branch or jump takes it.
    pub fn offset_to(&self, pc: u64) -> i32 {
        pc.wrapping_sub(self.here()) as i32
    }

    /// The pc of the zeros before the open block.
    pub fn guard(&self) -> u64 {
        self.hart().blocks[self.hart().blocks.len() - 1].pc - GUARD_BYTES
    }

    /// The pc at which `mode` runs the code at a physical address.
    pub fn code_pc(&self, address: u64, mode: Mode) -> u64 {
        match &self.pages {
            Some(pages) if mode == Mode::Supervisor && self.csr(Csr::SATP) != 0 => {
                address + pages.supervisor_offset
            }
            _ => address,
        }
    }

    pub(super) fn advance(&mut self, bytes: u64) -> u64 {
        assert!(
            self.lane().room() >= bytes,
            "code was written without room reserved"
        );
        let address = self.next_address();
        if let Some(lane) = &mut self.hart_mut().lane {
            lane.next += bytes;
        }
        address
    }

    /// Makes sure that the next `bytes` of code lie in one block.
    pub fn reserve(&mut self, bytes: u64) {
        if self.lane().room() < bytes + JUMP_BYTES {
            let next = self.plan_block(bytes);
            self.jump_to(next, Reg::ZERO);
        }
    }

    /// A place for a block that starts with `bytes` of code.
    pub fn plan_block(&mut self, bytes: u64) -> Lane {
        let plenty = self.lanes.untouched() > 2 * SPARE_LANES * self.harts.len();
        self.lanes
            .take(bytes.max(32) + JUMP_BYTES, plenty, &mut self.luck)
    }

    /// A place for a block, if there is one that a branch with this reach can get to.
    pub fn plan_near_block(&mut self, reach: u64) -> Option<Lane> {
        let from = self.next_address();
        self.lanes
            .take_where(&mut self.luck, |lane| lane.next.abs_diff(from) < reach)
    }

    /// Ends the block with a `jal`.
    pub fn jump_to(&mut self, next: Lane, rd: Reg) {
        let inst = Inst::jal(rd, next.next.wrapping_sub(self.next_address()) as i32);
        self.pass_control(inst, next);
    }

    /// Ends the block with an instruction that takes the hart to `next`.
    pub fn pass_control(&mut self, inst: Inst, next: Lane) {
        let encoding = self.encode(inst);
        self.place_encoded(encoding);
        self.note_operands(inst);
        self.execute(encoding);
        self.retired(inst, true);
        self.enter(next);
    }

    /// Starts a block in `next`, where the reference simulator has come to.
    pub fn enter(&mut self, next: Lane) {
        self.close_block();
        let pc = self.iss().pc;
        assert_eq!(
            pc,
            self.code_pc(next.next, self.mode()),
            "the hart missed its next block"
        );
        let mut changes = Vec::new();
        for file in [File::Int, File::Float] {
            let changed = std::mem::take(&mut self.hart_mut().taint[file].changed);
            changes.extend(members(changed).map(|reg| self.expected(file, reg)));
        }
        let section = self.section_index();
        let hart = self.hart_mut();
        let checkpoint = hart.may_halt && !hart.blocks.is_empty();
        hart.blocks.push(Block {
            address: next.next,
            pc,
            bytes: 0,
            section,
            checkpoint,
            changes,
        });
        hart.lane = Some(next);
    }

    pub(super) fn close_block(&mut self) {
        let hart = &mut self.harts[self.current];
        if let (Some(lane), Some(block)) = (hart.lane.take(), hart.blocks.last_mut()) {
            block.bytes = (lane.next - block.address) as u32;
            self.lanes.give_back(lane);
        }
    }

    /// Whether the blocks that start from now on may be checkpoints.
    pub fn allow_halts(&mut self, allowed: bool) {
        self.hart_mut().may_halt = allowed;
    }

    /// Writes code outside any block, and gives its physical address.
    pub fn stash(&mut self, code: &[Inst]) -> u64 {
        let mut lane = self.plan_block(4 * code.len() as u64);
        let start = lane.next;
        for &inst in code {
            self.preset(lane.next, &isa::encode(inst).to_le_bytes());
            lane.next += 4;
        }
        self.lanes.give_back(lane);
        start
    }
}
