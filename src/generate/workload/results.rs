//! Writes the code of a workload (a lock, queue, stream or device test) into the program, and logs
//! what the host must check.

use crate::{
    emit::{
        Emitter, log,
        unsimulated::{Allocated, Label},
    },
    isa::Reg,
    program::{Expectation, Invariant, Participant, Quantity, Workload},
};

/// The registers that collect the violations of an invariant.
#[derive(Clone, Copy)]
pub(super) struct Violations {
    /// The property of the algorithm that these registers check.
    pub invariant: Invariant,
    /// The register that becomes nonzero if the invariant is violated.
    pub bits: Reg,
    /// For a check of a buffer's contents, the register with the address of the first wrong
    /// element.
    pub element: Reg,
    /// The first instruction that checks the invariant.
    pub place: Label,
}

/// One hart's drafted code, with real registers allocated and loaded, ready to be written.
pub struct PreparedCode {
    /// The instructions, with real registers in place of virtual ones.
    code: Allocated,
    /// The number of iterations of the main loop.
    rounds: u64,
    /// The virtual register that counts the main loop's iterations down.
    rounds_left: Reg,
    /// For each invariant that the code checks, the registers that collect its violations.
    violations: Vec<Violations>,
}

impl PreparedCode {
    pub(super) fn new(
        code: Allocated,
        rounds: u64,
        rounds_left: Reg,
        violations: Vec<Violations>,
    ) -> Self {
        Self {
            code,
            rounds,
            rounds_left,
            violations,
        }
    }

    /// Adds the code to the selected hart, and logs the registers that collect its violations.
    /// Those checks belong to the workload that the caller appends to [`workloads`] next.
    pub fn write(mut self, e: &mut Emitter, role: String) -> Participant {
        let participant = Participant {
            hart: e.hart_id(),
            role,
            rounds: self.rounds,
            rounds_left: self.code.register(self.rounds_left),
            code: self.code.write(e),
        };
        for mut violations in self.violations {
            if let Invariant::Contents { element } = &mut violations.invariant {
                *element = log::store_register(e, self.code.register(violations.element));
            }
            let (bits, pc) = (
                self.code.register(violations.bits),
                self.code.pc(violations.place),
            );
            log_check(e, violations.invariant, pc, bits, 0);
        }
        self.code.release(e);
        participant
    }
}

/// The workloads (locks, queues, streams and device tests) recorded so far in the current section.
pub fn workloads<'e>(e: &'e mut Emitter) -> &'e mut Vec<Workload> {
    let section = e.sections().len() - 1;
    &mut e.sections_mut()[section].workloads
}

/// Logs `reg`, which must hold `value` if `invariant` holds. The check belongs to the workload that
/// the caller appends to [`workloads`] next.
pub fn log_check(e: &mut Emitter, invariant: Invariant, pc: u64, reg: Reg, value: u64) {
    let workload = workloads(e).len();
    let (slot, mask) = (log::store_register(e, reg), e.xlen().mask());
    let expectation = Expectation::Value {
        of: Quantity::Invariant {
            workload,
            invariant,
        },
        value: value & mask,
        mask,
    };
    log::expect(e, slot, pc, expectation);
}
