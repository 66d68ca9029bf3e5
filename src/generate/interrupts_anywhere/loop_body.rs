//! The instructions that are hardest to interrupt precisely, in forms that a counted loop can
//! repeat.
//!
//! Each changes some state in a way that shows if the instruction runs twice, or not at all.

use crate::{
    emit::{
        Emitter, constant, counted_loop::MAX_LOOP_BYTES, interrupt_handler, operand, signature,
        trap,
    },
    generate::{
        attempt,
        kinds::{arithmetic, fence, float, memory},
    },
    isa::{self, Csr, Inst, Interrupt, Mode, Op, Reg, RegFile, status},
    iss::Prediction,
    profile::Feature,
};

/// Parts are added to a loop's body only while it is at most this long. That leaves room for one
/// more part, the signature updates and the closing branch.
pub const MAX_BYTES_BEFORE_PART: u64 = MAX_LOOP_BYTES - 280;

/// Adds one short instruction sequence to a loop's body.
pub type Part = fn(&Body, &mut Emitter);

/// The instruction sequences that neither trap nor change the interrupt enables, with their rates.
const PLAIN_PARTS: [(f64, Feature, Part); 10] = [
    (6.0, Feature::Amos, Body::amo),
    (1.5, Feature::LrSc, Body::lr_sc),
    (1.5, Feature::PrivateMemory, Body::increment_in_memory),
    (1.0, Feature::PrivateMemory, |_, e| {
        memory::back_to_back_accesses(e)
    }),
    (1.0, Feature::Races, Body::take_neighbours_line),
    (2.0, Feature::Csrs, Body::swap_with_scratch),
    (1.5, Feature::Branches, Body::branch),
    (1.0, Feature::MulDiv, |_, e| arithmetic::mul_div(e)),
    (1.0, Feature::Float, |_, e| float::compute(e)),
    (0.7, Feature::Fences, Body::fence),
];
/// The instruction sequences that may trap or change the interrupt enables, with their rates.
const TRAP_AND_ENABLE_PARTS: [(f64, Feature, Part); 2] = [
    (4.0, Feature::Csrs, Body::toggle_csr_bits),
    (3.0, Feature::Exceptions, Body::exception),
];

/// The registers that the body of an interrupted loop uses.
pub struct Body {
    /// A value that changes in each iteration, used as the operand of stores, AMOs and CSR writes.
    token: Reg,
    /// Points at a doubleword in the first line of the hart's private memory.
    word: Reg,
    /// Points at the first line of the next hart's private memory.
    neighbour: Reg,
}

impl Body {
    /// Claims and loads the registers of a loop's body on the selected hart.
    pub fn claim(e: &mut Emitter) -> Self {
        let (hart, harts) = (e.hart_id(), e.profile().harts);
        let token = operand::claim(e, RegFile::Int);
        let first = e.rng().within(1..=2047);
        constant::load_immediate(e, token, first as u64);
        let word = e.map().private(hart).start + e.rng().multiple_below(8, 32);
        Self {
            token,
            word: operand::claim_pointer(e, word),
            neighbour: operand::claim_pointer(e, e.map().private((hart + 1) % harts).start),
        }
    }

    /// Frees the registers of the loop's body for other code.
    pub fn release(self, e: &mut Emitter) {
        for reg in [self.token, self.word, self.neighbour] {
            e.registers_mut().release(RegFile::Int, reg);
        }
    }

    /// Draws a function that adds one kind of instruction sequence to the loop being written.
    pub fn draw_part(e: &mut Emitter) -> Option<Part> {
        Self::draw_one_of(e, &[&PLAIN_PARTS[..], &TRAP_AND_ENABLE_PARTS].concat())
    }

    /// Draws one of `parts` by its rate and its feature's weight. `None` if all are switched off.
    fn draw_one_of(e: &mut Emitter, parts: &[(f64, Feature, Part)]) -> Option<Part> {
        let weighted = |&(rate, feature, part): &(f64, Feature, Part)| {
            let lacks_it = feature == Feature::Float && e.supported().float.is_empty();
            (
                f64::from(!lacks_it) * rate * e.profile().weight(feature),
                part,
            )
        };
        let rates: Vec<_> = parts.iter().map(weighted).collect();
        e.rng().weighted(&rates)
    }

    /// Adds a small odd number to `token`, the register whose value the loop stores.
    fn advance_token(&self, e: &mut Emitter) {
        let step = 2 * e.rng().within(-16..=15) + 1;
        e.emit(Inst::i(Op::Addi, self.token, self.token, step));
    }

    /// Emits an AMO on the hart's private word, or a plain increment if the core has no AMOs.
    fn amo(&self, e: &mut Emitter) {
        let amos = &e.supported().amos;
        if amos.is_empty() {
            return self.increment_in_memory(e);
        }
        // Half are `amoadd`, since repeating another AMO often leaves memory the same, and goes
        // unseen.
        let any = e.rng().pick(amos);
        let op = e.rng().pick(&[any, Op::AmoaddW]);
        let rd = operand::destination(e, RegFile::Int);
        let rd = e.rng().pick(&[rd, rd, rd, Reg::ZERO]);
        let (aq, rl) = memory::draw_aq_rl(e, op, 0.2);
        let inst = Inst::r(op, rd, self.word, self.token).with_ordering(aq, rl);
        attempt::unless_avoided(e, inst);
        self.advance_token(e);
    }

    /// Emits an LR/SC retry loop that adds to the hart's private word.
    fn lr_sc(&self, e: &mut Emitter) {
        let pairs = &e.supported().lr_sc_pairs;
        if pairs.is_empty() {
            return;
        }
        let (lr, sc) = e.rng().pick(pairs);
        let (value, link) = (operand::destination(e, RegFile::Int), e.reserved().link);
        let load = Inst::r(lr, value, self.word, Reg::ZERO);
        let store = Inst::r(sc, link, self.word, value);
        if e.supported().avoids(load) || e.supported().avoids(store) {
            return;
        }
        let retry = e.blocks().next_pc();
        e.emit(load);
        e.emit(Inst::r(Op::Add, value, value, self.token));
        e.emit(store);
        let back = e.blocks().offset_to_pc(retry);
        e.emit(Inst::b(Op::Bne, link, Reg::ZERO, back));
    }

    /// Emits a plain load, an addition and a store of the hart's private word.
    fn increment_in_memory(&self, e: &mut Emitter) {
        let value = operand::destination(e, RegFile::Int);
        let store = e.rng().pick(&[Op::Sb, Op::Sh, Op::Sw]);
        // Let the load overwrite its own address register, so that running it twice goes wrong.
        e.emit(Inst::i(Op::Addi, value, self.word, 0));
        e.emit(Inst::i(Op::Lw, value, value, 0));
        e.emit(Inst::r(Op::Add, value, value, self.token));
        attempt::unless_avoided(e, Inst::s(store, self.word, value, 0));
    }

    /// Loads from another hart's private cache line, so that the other hart's next write to it
    /// misses. Then runs an AMO on this hart's own word.
    fn take_neighbours_line(&self, e: &mut Emitter) {
        // Load only if caches are coherent. Otherwise this hart would keep a stale copy of the
        // line, and the host would read that copy at the end.
        if e.profile().memory.uncached_base.is_none() {
            e.emit(Inst::i(Op::Lw, Reg::ZERO, self.neighbour, 0));
        }
        self.amo(e);
    }

    /// Emits a `csrrw` that swaps the `token` register with `mscratch` or `sscratch`.
    fn swap_with_scratch(&self, e: &mut Emitter) {
        let csr = match e.rng().chance(0.7) && e.iss().mode == Mode::Machine {
            true => Csr::MSCRATCH,
            false => Csr::SSCRATCH,
        };
        let swap = Inst::csr(Op::Csrrw, self.token, csr, self.token);
        if retires(e, swap) && e.known_csr_bits(csr) == e.xlen().mask() {
            e.emit(swap);
        }
        self.advance_token(e);
    }

    /// A jump, or a branch that is hard to predict, over an instruction that changes the signature.
    fn branch(&self, e: &mut Emitter) {
        let (link, signature) = (e.reserved().link, e.reserved().signature);
        self.advance_token(e);
        e.emit(Inst::i(Op::Andi, link, self.token, 2));
        // `bltu`, `jal link` and `xori` have no compressed forms, so the offset of 8 always holds.
        let skip = e
            .rng()
            .pick(&[Inst::b(Op::Bltu, Reg::ZERO, link, 8), Inst::jal(link, 8)]);
        let change = Inst::i(Op::Xori, signature, signature, e.rng().within(1..=2047));
        e.place(skip);
        e.place(change);
        e.catch_up();
        signature::mix_in(e, link);
    }

    /// Emits a `fence.i`, `sfence.vma`, `fence.tso` or random `fence`.
    fn fence(&self, e: &mut Emitter) {
        let inst = Inst::new(e.rng().pick(&[Op::FenceI, Op::SfenceVma, Op::FenceTso]));
        if e.rng().chance(0.5) && retires(e, inst) {
            e.emit(inst);
        } else {
            fence::random_fence(e);
        }
        self.advance_token(e);
    }

    /// Inverts bits of a CSR, and inverts them back. Mostly they are interrupt enables.
    fn toggle_csr_bits(&self, e: &mut Emitter) {
        let choices = [
            (3.0, (Csr::MSTATUS, status::MIE)),
            (2.0, (Csr::MIE, interrupt_handler::usable_interrupts(e))),
            (1.0, (Csr::MIP, Interrupt::SupervisorSoftware.bit())),
            (0.5, (Csr::MSTATUS, status::MXR | status::TW)),
            (0.5, (Csr::MCOUNTEREN, 7)),
            (0.5, (Csr::SSTATUS, status::SIE | status::SPIE)),
            (0.5, (Csr::FFLAGS, 31)),
        ];
        let is_usable = |&(_, (csr, bits)): &(f64, (Csr, u64))| {
            let access = |op| retires(e, Inst::csr(op, self.token, csr, Reg::ZERO));
            bits & e.known_csr_bits(csr) != 0 && access(Op::Csrrs) && access(Op::Csrrc)
        };
        let usable: Vec<_> = choices.into_iter().filter(is_usable).collect();
        let Some((csr, bits)) = e.rng().weighted(&usable) else {
            return self.advance_token(e);
        };
        let bits = bits & e.known_csr_bits(csr) & e.iss().legal_write(csr, u64::MAX);
        let (bits, ops) = match bits & e.iss().csr(csr) {
            0 => (bits, [Op::Csrrs, Op::Csrrc]),
            set => (set, [Op::Csrrc, Op::Csrrs]),
        };
        let mask = operand::claim(e, RegFile::Int);
        constant::load_immediate(e, mask, bits);
        let (link, data) = (e.reserved().link, e.reserved().data);
        // With `MIE` clear, `mepc` must keep a value written to it: a wrongly taken interrupt
        // overwrites it.
        let disables = (csr, bits, ops[0]) == (Csr::MSTATUS, status::MIE, Op::Csrrc);
        let watches_epc = e.rng().chance(0.3) && disables;

        access_and_mix_in(e, Inst::csr(ops[0], link, csr, mask), mask);
        if watches_epc {
            e.emit(Inst::csr(Op::Csrrw, Reg::ZERO, Csr::MEPC, data));
        }
        if e.rng().chance(0.4)
            && let Some(part) = Self::draw_one_of(e, &PLAIN_PARTS[..3])
        {
            part(self, e);
        }
        if watches_epc {
            access_and_mix_in(e, Inst::csr(Op::Csrrs, link, Csr::MEPC, Reg::ZERO), data);
        }
        access_and_mix_in(e, Inst::csr(ops[1], link, csr, mask), mask);
        e.registers_mut().release(RegFile::Int, mask);
    }

    /// Emits an instruction that traps to a handler in M-mode or S-mode, which returns to the next
    /// one.
    fn exception(&self, e: &mut Emitter) {
        let link = e.reserved().link;
        let inst = e.rng().pick(&[
            Inst::new(Op::Ecall),
            Inst::new(Op::Ecall),
            Inst::new(Op::Ebreak),
            Inst::csr(Op::Csrrw, link, Csr::MHARTID, self.token),
            Inst::i(Op::Lw, link, self.word, 1),
            Inst::s(Op::Sw, self.word, self.token, 2),
            Inst::r(Op::AmoaddW, link, link, self.token),
        ]);
        let hole = e.profile().memory.hole;
        if inst.op == Op::AmoaddW {
            match hole.filter(|_| e.supported().amos.contains(&inst.op)) {
                Some(hole) => constant::load_address(e, link, hole),
                None => return,
            }
        }
        let encoding = isa::encode(inst);
        if let Prediction::Traps(exception) = e.predict(encoding)
            && attempt::may_raise(e, encoding, exception.cause)
        {
            trap::raise_and_return(e, inst, exception.cause);
        }
        self.advance_token(e);
    }
}

/// Whether the core has `inst`, no erratum rules it out, and it would not trap now.
fn retires(e: &Emitter, inst: Inst) -> bool {
    e.profile().isa.supports(inst.op)
        && e.predict(isa::encode(inst)) == Prediction::Retires
        && !e.supported().avoids(inst)
}

/// Emits a CSR access, and hashes the bits of its result that `mask` selects into the signature.
fn access_and_mix_in(e: &mut Emitter, access: Inst, mask: Reg) {
    let link = access.rd;
    e.emit(access);
    e.emit(Inst::r(Op::And, link, link, mask));
    e.taint_mut().set_known(RegFile::Int, link, true);
    signature::mix_in(e, link);
}
