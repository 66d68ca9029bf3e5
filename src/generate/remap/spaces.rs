//! The two address spaces that a hart switches between.
//!
//! The first is the one that all other code runs in: the first root table, with the hart's own
//! ASID. The second has the second root, and an ASID that is flushed when the hart first switches
//! to it. From then on a switch needs no fence, unless both spaces have the same ASID.

use super::target;
use crate::{
    emit::{Emitter, constant, csr, paging_scheme::Scheme, trap},
    generate::kinds::privilege,
    isa::{Csr, Inst, Mode, Op, status},
};

/// An address space: the physical address of its root page table, and its ASID.
#[derive(Clone, Copy)]
pub struct Space {
    pub root: u64,
    pub asid: u64,
}

/// The address space that a hart has in `satp`, and the one that it can switch to.
pub struct Spaces {
    /// The address space that is in `satp`.
    current: Space,
    /// The address space that the next switch puts in `satp`.
    other: Space,
    /// Whether the TLB may hold entries of the other space that the hart will still use.
    is_other_live: bool,
}

impl Spaces {
    /// Turns paging on for the selected hart, in its first space.
    pub fn begin(e: &mut Emitter) -> Self {
        let ([first, second], asid) = (target::tables(e).roots(), privilege::asid(e));
        let bits = e.profile().choices.asid_bits as usize;
        // The two ASIDs differ in one bit, to catch a TLB that compares too few ASID bits.
        let flipped = 1 << e.rng().below(bits.max(1));
        let is_recycled = e.rng().chance(0.2) || bits == 0;
        turn_paging_on(e);
        Self {
            current: Space { root: first, asid },
            other: Space {
                root: second,
                asid: if is_recycled { asid } else { asid ^ flipped },
            },
            is_other_live: false,
        }
    }

    /// The address space that is in `satp`.
    pub fn current(&self) -> Space {
        self.current
    }

    /// The address space that the next switch puts in `satp`.
    pub fn other(&self) -> Space {
        self.other
    }

    /// The address spaces whose TLB entries the hart may still use, so that a change to them needs
    /// a fence.
    pub fn live(&self) -> impl Iterator<Item = Space> {
        std::iter::once(self.current).chain(self.is_other_live.then_some(self.other))
    }

    /// Writes the other address space to `satp`, and flushes the TLB if it may be stale for that
    /// space.
    pub fn switch(&mut self, e: &mut Emitter) {
        allow_fences(e);
        std::mem::swap(&mut self.current, &mut self.other);
        let Space { root, asid } = self.current;
        let satp = Scheme::of(e.profile()).satp(root, asid);
        csr::update(e, Op::Csrrw, Csr::SATP, satp);
        let is_by_asid = e.rng().chance(0.8);
        if !self.is_other_live {
            let mut fence = Inst::new(Op::SfenceVma);
            if is_by_asid {
                fence.rs2 = e.reserved().link;
                constant::load_immediate(e, fence.rs2, asid);
            }
            e.emit(fence);
        }
        self.is_other_live = self.current.asid != self.other.asid;
    }

    /// Switches back to the address space in which all other code runs.
    pub fn end(mut self, e: &mut Emitter) {
        if self.current.root != target::tables(e).roots()[0] {
            self.switch(e);
        }
    }
}

/// Turns paging on in the hart's usual address space, if `satp` is Bare.
pub fn turn_paging_on(e: &mut Emitter) {
    if e.iss().csr(Csr::SATP) == 0 {
        trap::enter_machine_mode(e);
        privilege::switch_paging(e, true);
    }
}

/// Whether the selected hart may run `sfence.vma` and write `satp`.
pub fn may_fence(e: &Emitter) -> bool {
    match e.iss().mode {
        Mode::Machine => true,
        Mode::Supervisor => e.iss().csr(Csr::MSTATUS) & status::TVM == 0,
        Mode::User => false,
    }
}

/// Enters M-mode unless the hart [`may_fence`]. In M-mode, clears `TVM` so that S-mode may fence
/// too.
pub fn allow_fences(e: &mut Emitter) {
    if !may_fence(e) {
        trap::enter_machine_mode(e);
    }
    if e.iss().mode == Mode::Machine {
        csr::set_field(e, Csr::MSTATUS, status::TVM, 0);
    }
}

/// Brings the selected hart to the privilege `mode`, unless it is there already.
pub fn enter_mode(e: &mut Emitter, mode: Mode) {
    match mode {
        _ if e.iss().mode == mode => {}
        Mode::Machine => trap::enter_machine_mode(e),
        _ => privilege::enter_mode(e, mode),
    }
}
