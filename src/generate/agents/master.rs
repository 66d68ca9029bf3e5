//! The driver of the DMA master: its registers, its doorbell and the wait for its end.

use super::{
    channel::{self, Route},
    io_order::{order, order_all},
    transfer::Transfer,
};
use crate::{
    emit::unsimulated::Label,
    generate::{locks::Variables, workload::writer::Writer},
    isa::{Inst, Op, Reg, fence},
    program::{
        Activity, Invariant,
        device::{DMA_ADDRESS, DMA_BURSTS_LEFT, DMA_CHANNEL, DMA_COMMAND, DMA_STRIDE, DMA_VALUE},
        layout,
    },
};

pub struct Master {
    base: Reg,
    address: Reg,
    command: Reg,
    cost: u64,
    end: Label,
}

impl Master {
    /// Starts the driver's code, which a target with no master skips.
    pub fn open(w: &mut Writer, route: Route, variables: &Variables, transfer: &Transfer) -> Self {
        let (base, end) = channel::point_at(w, route, layout::DMA_OFFSET, DMA_CHANNEL);
        order_all(w);
        w.scope(|w| {
            let stride = w.temporary();
            w.immediate(Op::Addi, stride, Reg::ZERO, transfer.stride as i32);
            w.emit(Inst::s(Op::Sw, base, stride, DMA_STRIDE));
        });
        Self {
            base,
            address: w.constant(transfer.address(variables) as i32 as u64),
            command: w.constant(transfer.command.encode().into()),
            cost: transfer.cost(),
            end,
        }
    }

    pub fn close(self, w: &mut Writer) {
        order_all(w);
        w.bind(self.end);
    }

    /// Sets the registers for the next transfer, which starts from `value`.
    pub fn program(&self, w: &mut Writer, value: Reg) {
        w.begin(Activity::StartDma);
        order(w, fence::I, fence::O);
        w.emit(Inst::s(Op::Sw, self.base, self.address, DMA_ADDRESS));
        w.emit(Inst::s(Op::Sw, self.base, value, DMA_VALUE));
        order(w, fence::O, fence::O);
    }

    /// Rings the doorbell after the earlier accesses in the set `before`, and waits for the end.
    /// The last poll is still to be ordered before what follows.
    pub fn run(&self, w: &mut Writer, before: u8) {
        w.scope(|w| {
            w.begin(Activity::StartDma);
            if before != 0 {
                order(w, before, fence::O);
            }
            w.emit(Inst::s(Op::Sw, self.base, self.command, DMA_COMMAND));
            order(w, fence::O, fence::I);
            w.begin(Activity::WaitForDma);
            let (status, left, again) = (w.temporary(), w.temporary(), w.here());
            w.immediate(Op::Lw, status, self.base, DMA_COMMAND);
            w.immediate(Op::Andi, left, status, DMA_BURSTS_LEFT as i32);
            w.branch(Op::Bne, left, Reg::ZERO, again);
            w.draft().add_cost(self.cost);
            w.expect_zero(Invariant::DmaStatus, status);
        });
    }

    /// Reads the digest of the transfer that has just ended.
    pub fn read_digest(&self, w: &mut Writer, rd: Reg) {
        w.begin(Activity::CheckDevice);
        order(w, fence::I, fence::I);
        w.immediate(Op::Lw, rd, self.base, DMA_VALUE);
    }
}
