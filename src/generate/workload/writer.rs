//! Drafts one hart's code for a lock, queue, stream or device test, with the checks of its
//! invariants.

use super::{
    results::{PreparedCode, Violations},
    sizes::{load_op, store_op},
};
use crate::{
    emit::{
        Emitter,
        supported::Supported,
        unsimulated::{Context, Draft, Label},
    },
    isa::{Csr, Inst, Mode, Op, Reg, Xlen, status},
    profile::Profile,
    program::{Activity, Invariant, Slot},
    random::Rng,
};

/// The base register, offset and size in bytes of a memory access.
#[derive(Clone, Copy)]
pub struct Location {
    pub base: Reg,
    pub offset: i32,
    pub size: usize,
}

/// An assembler with labels and virtual registers, for one hart's code that the ISS does not run.
pub struct Writer<'a> {
    /// The instructions and labels written so far.
    draft: Draft,
    rng: Rng,
    /// The profile, with the instructions that its programs may use.
    supported: &'a Supported,
    /// Each constant in use, with the register that holds it.
    constants: Vec<(u64, Reg)>,
    /// Every virtual register made for short-lived values, kept for reuse.
    temporaries: Vec<Reg>,
    /// How many of `temporaries`, from the first on, are taken now.
    temporaries_in_use: usize,
    /// The number of iterations of the main loop.
    rounds: u64,
    /// The register that counts the main loop's iterations down.
    rounds_left: Reg,
    /// For each invariant checked so far, the registers that collect its violations.
    violations: Vec<Violations>,
    /// Whether the code that follows may use LR/SC loops.
    may_use_lr_sc: bool,
    /// Whether atomic updates use LR/SC instead of AMOs wherever they may.
    prefers_lr_sc: bool,
    /// Whether the hart may run `wrs.nto`, which stalls with no time limit.
    may_stall: bool,
    /// The privilege mode in which the code runs.
    mode: Mode,
}

impl<'a> Writer<'a> {
    /// A writer for the selected hart, which makes its random choices from `seed`.
    pub fn new(e: &Emitter<'a>, seed: u64) -> Self {
        let mode = e.iss().mode;
        Self {
            draft: Draft::new(),
            rng: Rng::new(&[seed]),
            supported: e.supported(),
            constants: vec![(0, Reg::ZERO)],
            temporaries: Vec::new(),
            temporaries_in_use: 0,
            rounds: 0,
            rounds_left: Reg::ZERO,
            violations: Vec::new(),
            may_use_lr_sc: true,
            prefers_lr_sc: false,
            may_stall: mode == Mode::Machine || e.iss().csr(Csr::MSTATUS) & status::TW == 0,
            mode,
        }
    }

    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// The profile, with the instructions that its programs may use.
    pub fn supported(&self) -> &'a Supported {
        self.supported
    }

    pub fn profile(&self) -> &'a Profile {
        &self.supported.profile
    }

    pub fn xlen(&self) -> Xlen {
        self.profile().xlen()
    }

    /// Whether the code that follows may use LR/SC loops, which rely on an SC eventually
    /// succeeding.
    pub fn may_use_lr_sc(&self) -> bool {
        self.may_use_lr_sc
    }

    /// Sets whether the code that follows may use LR/SC loops.
    pub fn allow_lr_sc(&mut self, allowed: bool) {
        self.may_use_lr_sc = allowed;
    }

    /// Makes later atomic updates use LR/SC instead of AMOs wherever they may.
    pub fn prefer_lr_sc(&mut self) {
        self.prefers_lr_sc = true;
    }

    /// Whether atomic updates use LR/SC instead of AMOs wherever they may.
    pub fn prefers_lr_sc(&self) -> bool {
        self.prefers_lr_sc
    }

    /// Whether the hart may run `wrs.nto`, which stalls with no time limit and may trap under
    /// `mstatus.TW`.
    pub fn may_stall(&self) -> bool {
        self.may_stall
    }

    /// The privilege mode in which the code runs.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The instructions and labels written so far.
    pub fn draft(&mut self) -> &mut Draft {
        &mut self.draft
    }

    /// A register that starts with `value`, and that the code may change.
    pub fn variable(&mut self, value: u64) -> Reg {
        self.draft.register(Some(value))
    }

    /// A register that holds `value` throughout.
    pub fn constant(&mut self, value: u64) -> Reg {
        if let Some(&(_, reg)) = self.constants.iter().find(|(held, _)| *held == value) {
            return reg;
        }
        let reg = self.variable(value);
        self.constants.push((value, reg));
        reg
    }

    /// A register to use until the innermost [`Self::scope`] ends.
    pub fn temporary(&mut self) -> Reg {
        if self.temporaries_in_use == self.temporaries.len() {
            self.temporaries.push(self.draft.register(None));
        }
        self.temporaries_in_use += 1;
        self.temporaries[self.temporaries_in_use - 1]
    }

    /// Runs `body`, and then frees the temporary registers that it took, and undoes its changes to
    /// [`Self::context`] (such as the activity label).
    pub fn scope<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let before = (self.temporaries_in_use, *self.context());
        let result = body(self);
        (self.temporaries_in_use, *self.context()) = before;
        result
    }

    /// The annotations that are attached to each instruction drafted from now on, such as its
    /// activity label and how often it runs.
    pub fn context(&mut self) -> &mut Context {
        self.draft.context()
    }

    /// Labels the code that follows with `activity`, so that a report can say what a hart was
    /// doing.
    pub fn set_activity(&mut self, activity: Activity) {
        self.context().activity = activity;
    }

    /// Drafts `body` as code that only some rounds run, so that it does not count towards the time
    /// estimate.
    pub fn conditionally<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.scope(|w| {
            w.context().times = 0;
            body(w)
        })
    }

    /// Appends `inst`, which refers to no label, to the drafted code.
    pub fn emit(&mut self, inst: Inst) {
        self.draft.push(inst, None);
    }

    /// Emits a register-register instruction.
    pub fn binary(&mut self, op: Op, rd: Reg, rs1: Reg, rs2: Reg) {
        self.emit(Inst::r(op, rd, rs1, rs2));
    }

    /// Emits a register-immediate instruction, or a load.
    pub fn immediate(&mut self, op: Op, rd: Reg, rs1: Reg, imm: i32) {
        self.emit(Inst::i(op, rd, rs1, imm));
    }

    /// Emits `mv rd, rs1`.
    pub fn copy(&mut self, rd: Reg, rs1: Reg) {
        self.immediate(Op::Addi, rd, rs1, 0);
    }

    /// Emits a sign-extending load of `at` into `rd`.
    pub fn load(&mut self, rd: Reg, at: Location) {
        self.immediate(load_op(at.size), rd, at.base, at.offset);
    }

    /// Emits a store of the register `value` to `at`.
    pub fn store(&mut self, at: Location, value: Reg) {
        self.emit(Inst::s(store_op(at.size), at.base, value, at.offset));
    }

    /// A new label, which [`Self::bind`] places later.
    pub fn label(&mut self) -> Label {
        self.draft.label()
    }

    /// Places `label` on the next instruction.
    pub fn bind(&mut self, label: Label) {
        self.draft.bind(label);
    }

    /// A label on the next instruction.
    pub fn label_here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    pub fn branch(&mut self, op: Op, rs1: Reg, rs2: Reg, target: Label) {
        self.draft.push(Inst::b(op, rs1, rs2, 0), Some(target));
    }

    pub fn jump(&mut self, target: Label) {
        self.draft.push(Inst::jal(Reg::ZERO, 0), Some(target));
    }

    /// Drafts a loop that runs `body` `count` times. The register `left` must hold `count` at the
    /// start, and counts down to zero.
    pub fn count_down(&mut self, left: Reg, count: u64, body: impl FnOnce(&mut Self)) {
        self.scope(|w| {
            w.context().times *= count;
            let start = w.label_here();
            body(w);
            w.immediate(Op::Addi, left, left, -1);
            w.branch(Op::Bne, left, Reg::ZERO, start);
        });
    }

    /// Drafts the hart's main loop, which runs `body` `rounds` times, at least once.
    pub fn repeat(&mut self, rounds: u64, body: impl FnOnce(&mut Self)) {
        (self.rounds, self.rounds_left) = (rounds, self.variable(rounds));
        self.count_down(self.rounds_left, rounds, |w| {
            body(w);
            w.set_activity(Activity::NextRound);
        });
    }

    /// The register that counts the main loop's iterations down.
    pub fn rounds_left(&self) -> Reg {
        self.rounds_left
    }

    /// Shifts the low `size` bytes of `reg` to its top, discarding the other bytes.
    pub fn align_left(&mut self, reg: Reg, size: usize) {
        let unused = 8 * (self.xlen().bytes() - size) as i32;
        if unused > 0 {
            self.immediate(Op::Slli, reg, reg, unused);
        }
    }

    /// Puts in `rd` the bits in which the low `size` bytes of `a` and `b` differ.
    pub fn difference(&mut self, rd: Reg, a: Reg, b: Reg, size: usize) {
        self.binary(Op::Xor, rd, a, b);
        match 8 * (self.xlen().bytes() - size) as i32 {
            0 => {}
            _ if size == 1 => self.immediate(Op::Andi, rd, rd, 0xff),
            unused => {
                self.align_left(rd, size);
                self.immediate(Op::Srli, rd, rd, unused);
            }
        }
    }

    /// The registers that collect the violations of `invariant`.
    fn violations(&mut self, invariant: Invariant) -> Violations {
        if let Some(known) = self.violations.iter().find(|v| v.invariant == invariant) {
            return *known;
        }
        let has_element = matches!(invariant, Invariant::Contents { .. });
        let violations = Violations {
            invariant,
            bits: self.variable(0),
            element: if has_element {
                self.variable(0)
            } else {
                Reg::ZERO
            },
            place: self.label_here(),
        };
        self.violations.push(violations);
        violations
    }

    /// Records a violation of `invariant` if `reg` is not zero. It uses no branch, which would
    /// order later stores and so could hide a bug.
    pub fn expect_zero(&mut self, invariant: Invariant, reg: Reg) {
        let bits = self.violations(invariant).bits;
        self.binary(Op::Or, bits, bits, reg);
    }

    /// Records a violation of `invariant` if the low `size` bytes of `a` and `b` differ.
    pub fn expect_equal(&mut self, invariant: Invariant, a: Reg, b: Reg, size: usize) {
        self.scope(|w| {
            let difference = w.temporary();
            w.difference(difference, a, b, size);
            w.expect_zero(invariant, difference);
        });
    }

    /// Checks a buffer element: records the first nonzero `difference`, with the address in
    /// `element`.
    pub fn expect_contents(&mut self, difference: Reg, element: Reg) {
        let done = self.label();
        let first = self.violations(Invariant::Contents {
            element: Slot::default(),
        });
        self.branch(Op::Beq, difference, Reg::ZERO, done);
        self.conditionally(|w| {
            w.branch(Op::Bne, first.bits, Reg::ZERO, done);
            w.copy(first.bits, difference);
            w.copy(first.element, element);
        });
        self.bind(done);
    }

    /// Whether the code fits in a block and in the registers, and no erratum rules it out.
    pub fn is_usable(&self) -> bool {
        self.draft.is_usable(self.supported)
    }

    /// The time that the code takes without waiting, counted in plain instructions.
    pub fn cost(&self) -> u64 {
        self.draft.cost()
    }

    /// Allocates and loads the code's registers on the selected hart. They stay claimed until the
    /// code is written.
    pub fn prepare(self, e: &mut Emitter) -> PreparedCode {
        let code = self.draft.allocate(e);
        PreparedCode::new(code, self.rounds, self.rounds_left, self.violations)
    }
}
