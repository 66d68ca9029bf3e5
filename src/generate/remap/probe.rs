//! One access through changing page-table entries, whose result or trap the host checks.
//!
//! An access is left out if the tables would send it anywhere but to the two test frames, or to the
//! profile's unmapped address. So it never writes, reads or runs memory that has another use.

use super::{spaces, target};
use crate::{
    emit::{
        Emitter, constant, csr, fragment, log, paging_scheme::Scheme, ram_map::PAGE, translation,
        trap,
    },
    generate::{attempt, kinds::privilege},
    isa::{Class, Csr, Inst, Mode, Op, Reg, status},
    iss::Access,
    program::{EntryChange, Quantity},
};

/// The privilege settings under which a load or store is translated.
#[derive(Clone, Copy)]
pub enum AccessMode {
    /// The hart runs in this mode.
    In(Mode),
    /// From M-mode, with `MPRV` set and this mode in `MPP`.
    Mprv(Mode),
    /// In S-mode, with `SUM` clear.
    WithoutSum,
}

impl AccessMode {
    /// The mode whose permissions apply.
    pub fn mode(self) -> Mode {
        match self {
            Self::In(mode) | Self::Mprv(mode) => mode,
            Self::WithoutSum => Mode::Supervisor,
        }
    }
}

/// A load, store, atomic or fetch that tests which translation a virtual address has.
#[derive(Clone, Copy)]
pub struct Probe {
    /// The load, store or atomic, or `jalr` for a fetch.
    pub op: Op,
    /// The base register, which holds the virtual address minus `offset`.
    pub pointer: Reg,
    /// The instruction's immediate, in bytes.
    pub offset: i32,
}

impl Probe {
    /// The virtual address that is accessed.
    pub fn address(self, e: &Emitter) -> u64 {
        e.iss().address(e.value(self.pointer), self.offset)
    }

    /// Whether translation treats the access as a fetch, a load or a store.
    pub fn access(self) -> Access {
        match self.op.class() {
            Class::Jump => Access::Fetch,
            Class::Load | Class::Lr => Access::Load,
            _ => Access::Store,
        }
    }

    /// Emits the access, translated by the root table at `root`. The caller must have claimed
    /// `reserved().firmware[0]`, which takes the result.
    pub fn write(
        self,
        e: &mut Emitter,
        access_mode: AccessMode,
        root: u64,
        change: Option<&EntryChange>,
    ) {
        let (address, is_fetch) = (self.address(e), self.access() == Access::Fetch);
        let data = e.rng().within(-2048..=2047);
        if !self.stays_in_frames(e, root) {
            return;
        }
        spaces::enter_mode(
            e,
            match access_mode {
                AccessMode::Mprv(_) if !is_fetch => Mode::Machine,
                _ => access_mode.mode(),
            },
        );
        translation::record_walk_of(e, root, address, change, |e| match is_fetch {
            true => self.call(e),
            false => self.load_or_store(e, access_mode, root, data),
        });
    }

    /// How many bytes the access reads, writes or has to fetch.
    fn size(self) -> u64 {
        match self.access() {
            Access::Fetch => 4,
            _ => self.op.size() as u64,
        }
    }

    /// Whether the access is unmapped, or reaches only the two test frames or the profile's
    /// `memory.hole`.
    fn stays_in_frames(self, e: &Emitter, root: u64) -> bool {
        let (address, frames) = (self.address(e), target::frames(e).both());
        let frame_of = |address| mapped_address(e, root, address).map(|at| at / PAGE * PAGE);
        let is_in = |address, frames: &[u64]| {
            frame_of(address)
                .is_none_or(|f| frames.contains(&f) || Some(f) == e.profile().memory.hole)
        };
        if address % PAGE + self.size() <= PAGE {
            return is_in(address, &frames);
        }
        is_in(address, &frames[..1]) && is_in(address.next_multiple_of(PAGE), &frames[1..])
    }

    /// Emits a load, a store of `data` or an atomic, and has the host check what it read or wrote.
    fn load_or_store(self, e: &mut Emitter, access_mode: AccessMode, root: u64, data: i32) {
        let (op, result) = (self.op, e.reserved().firmware[0]);
        let mut inst = Inst::i(op, Reg::ZERO, self.pointer, self.offset);
        if op.rd().is_some() {
            inst.rd = result;
        }
        if op.rs2().is_some() {
            e.emit(Inst::i(Op::Addi, result, Reg::ZERO, data));
            inst.rs2 = result;
        }
        let physical = mapped_address(e, root, self.address(e));
        let (mut pc, mut has_retired) = (0, false);
        let mut access = |e: &mut Emitter, restore: &dyn Fn(&mut Emitter)| {
            e.reserve(4);
            pc = e.blocks().next_pc();
            has_retired = attempt::retire_or_trap_then(e, inst, restore);
        };
        match access_mode {
            AccessMode::In(_) => access(e, &|_| {}),
            AccessMode::Mprv(mode) => privilege::with_mprv(e, mode, access),
            AccessMode::WithoutSum => {
                csr::update(e, Op::Csrrc, Csr::SSTATUS, status::SUM);
                access(e, &|e| csr::update(e, Op::Csrrs, Csr::SSTATUS, status::SUM));
            }
        }
        if !has_retired {
            return;
        }
        if op.rd().is_some() {
            check_result(e, pc);
        }
        // Read the stored value back at its physical address, whose mapping never changes.
        if let Some(physical) = physical.filter(|_| op.rs2().is_some()) {
            fragment::bookkeeping(e, |e| {
                constant::load_address(e, result, physical);
                e.emit(Inst::i(Op::load_xlen(e.xlen()), result, result, 0));
            });
            check_result(e, pc);
        }
    }

    /// Calls the routine at the address, or takes the fault of its first instruction.
    fn call(self, e: &mut Emitter) {
        let address = self.address(e);
        let jump = Inst::i(Op::Jalr, e.reserved().link, self.pointer, self.offset);
        let halves = [address, address + 2].into_iter();
        let mut halves = halves.map(|at| translation::physical(e, at, 2, Access::Fetch));
        let (fault, encoding) = (halves.find_map(Result::err), e.encode(jump));
        match fault {
            None if !e.supported().avoids(jump) => {
                let pc = e.emit_encoded(jump, encoding).pc;
                e.catch_up();
                check_result(e, pc);
            }
            Some(fault) if fault.certain && attempt::may_raise(e, encoding, fault.cause) => {
                let pc = trap::raise(e, encoding, fault.cause);
                trap::check_exception(e, pc);
            }
            _ => {}
        }
    }
}

/// Has the host check the result of the access at `pc`.
pub fn check_result(e: &mut Emitter, pc: u64) {
    let result = e.reserved().firmware[0];
    fragment::bookkeeping(e, |e| {
        log::check(e, result, Quantity::Translated, pc, u64::MAX)
    });
}

/// The physical address that the tables give for `address`, whatever its leaf permits.
pub fn mapped_address(e: &Emitter, root: u64, address: u64) -> Option<u64> {
    let leaf = *translation::walk(e, root, address).last()?;
    let bytes = Scheme::of(e.profile()).leaf_bytes(leaf.level);
    let is_mapped = leaf.is_leaf() && leaf.target().is_multiple_of(bytes);
    is_mapped.then(|| leaf.target() + address % bytes)
}
