//! Code that drives the DMA master: sets its registers, rings its doorbell, and waits until it is
//! done.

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

/// The hart registers with which a hart drives the DMA master.
pub struct Master {
    /// Points at the master's registers.
    base: Reg,
    /// Holds the address in RAM at which the transfer starts.
    address: Reg,
    /// Holds the encoded command, whose store starts the transfer.
    command: Reg,
    /// The time of one transfer, counted in plain instructions.
    cost: u64,
    /// The label to which the code jumps if the target has no DMA master.
    end: Label,
}

impl Master {
    /// Starts the code that drives the DMA master. A target with no master skips to
    /// [`Self::close`].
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

    /// Ends the code that drives the DMA master with a full fence. A target with no master skips to
    /// here.
    pub fn close(self, w: &mut Writer) {
        order_all(w);
        w.bind(self.end);
    }

    /// Sets the master's address and data registers for the next transfer, whose data starts at
    /// `value`.
    pub fn program(&self, w: &mut Writer, value: Reg) {
        w.set_activity(Activity::StartDma);
        order(w, fence::I, fence::O);
        w.emit(Inst::s(Op::Sw, self.base, self.address, DMA_ADDRESS));
        w.emit(Inst::s(Op::Sw, self.base, value, DMA_VALUE));
        order(w, fence::O, fence::O);
    }

    /// Starts the transfer after the earlier accesses in the fence set `before`, and polls until it
    /// is done. The caller must order the last poll before whatever follows.
    pub fn run(&self, w: &mut Writer, before: u8) {
        w.scope(|w| {
            w.set_activity(Activity::StartDma);
            if before != 0 {
                order(w, before, fence::O);
            }
            w.emit(Inst::s(Op::Sw, self.base, self.command, DMA_COMMAND));
            order(w, fence::O, fence::I);
            w.set_activity(Activity::WaitForDma);
            let (status, left, again) = (w.temporary(), w.temporary(), w.label_here());
            w.immediate(Op::Lw, status, self.base, DMA_COMMAND);
            w.immediate(Op::Andi, left, status, DMA_BURSTS_LEFT as i32);
            w.branch(Op::Bne, left, Reg::ZERO, again);
            w.draft().add_cost(self.cost);
            w.expect_zero(Invariant::DmaStatus, status);
        });
    }

    /// Reads the digest (checksum) of the data that the master has just read.
    pub fn read_digest(&self, w: &mut Writer, rd: Reg) {
        w.set_activity(Activity::CheckDevice);
        order(w, fence::I, fence::I);
        w.immediate(Op::Lw, rd, self.base, DMA_VALUE);
    }
}
