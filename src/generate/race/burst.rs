//! The racing accesses of one section, and the registers that each needs.
//!
//! RVWMO allows a stale read unless something orders it, so a race detects more the more ordering
//! it has. But ordering also hides bugs: one fence can mask a broken dependency. So each section
//! draws its own mix of fences, dependencies and annotations, and some have only one kind.

use super::{
    extension_words::ExtensionWords,
    misaligned,
    shared_words::{Pointers, RaceWord},
};
use crate::{
    anchor::{
        dataflow::{Race, RacingResult},
        race_loop::RaceLoop,
    },
    emit::{Emitter, counted_loop::MAX_LOOP_BYTES, fragment, operand},
    generate::kinds::{loops, memory},
    isa::{Class, Inst, Op, Reg, RegFile, fence},
    profile::Feature,
};

/// The most steps (accesses, fences and branches recorded for the checker) that one racing access
/// adds, counting its fence, branch and SC.
const STEPS_PER_ACCESS: usize = 8;
/// The most registers that one access claims.
const REGISTERS_PER_ACCESS: u32 = 9;
/// A loop's body stops growing at this size, to leave room for one more access, its logging and the
/// branch.
const MAX_BODY_BYTES: u64 = MAX_LOOP_BYTES - 176;

/// The probability of each choice, at each racing access of a section.
pub struct Rates {
    /// A fence before the access.
    pub fence: f64,
    /// The access has an address or data dependency on an earlier result.
    pub dependency: f64,
    /// A branch on an earlier result precedes the access.
    pub control: f64,
    /// A dependency goes through a division, so that it resolves late.
    pub slow: f64,
    /// The access is an AMO.
    pub amo: f64,
    /// The access is an LR with its SC.
    pub reservation: f64,
    /// An atomic gets `aq`, and independently `rl`.
    pub annotation: f64,
    /// The access is a floating-point load or store.
    pub float: f64,
    /// The access goes to the same word as the one before.
    pub same_word: f64,
    /// An instruction that touches no shared word follows the access.
    pub filler: f64,
    /// The access is misaligned, if its word is accessed with mixed sizes.
    pub misaligned: f64,
    /// The access is a load-acquire or store-release.
    pub zalasr: f64,
    /// The access is an `amocas`.
    pub compare_swap: f64,
    /// A clean, flush or prefetch before the access.
    pub block_operation: f64,
}

/// The racing accesses of one section: the shared words, and the rates at which harts race on them.
pub struct Burst {
    /// Emits the accesses, and records them for the memory-model checker.
    pub race: Race,
    /// The shared doublewords on which the harts race.
    pub words: Vec<RaceWord>,
    /// Further shared words, for `cbo.zero` and for a register-pair `amocas`.
    pub extension_words: ExtensionWords,
    /// The probabilities of fences, dependencies and each kind of access in this section.
    pub rates: Rates,
}

/// A racing access that is still to be written.
#[derive(Clone, Copy)]
pub struct AccessRequest {
    pub op: Op,
    /// The physical address.
    pub address: u64,
    /// Whether the instruction gets the `aq` bit.
    pub acquire: bool,
    /// Whether the instruction gets the `rl` bit.
    pub release: bool,
    /// The earlier result on which the access's address is to depend.
    pub address_from: Option<RacingResult>,
    /// The earlier result on which the stored value is to depend.
    pub data_from: Option<RacingResult>,
    /// Whether the dependencies go through a division, so that they resolve late.
    pub slow: bool,
}

impl AccessRequest {
    /// A request with no `aq` or `rl` bit and no dependency.
    pub fn new(op: Op, address: u64) -> Self {
        Self {
            op,
            address,
            acquire: false,
            release: false,
            address_from: None,
            data_from: None,
            slow: false,
        }
    }

    /// Whether an erratum rules out the access, or the narrow store that would log its result.
    fn is_avoided(self, e: &Emitter) -> bool {
        // An LR and its SC must be left out together, so their caller checks the errata for both.
        if e.profile().generator == 1 || matches!(self.op.class(), Class::Lr | Class::Sc) {
            return false;
        }
        let logging = [Op::Sb, Op::Sh]
            .into_iter()
            .find(|store| store.size() == self.op.size());
        e.avoids(self.bare_instruction())
            || self
                .op
                .rd()
                .and(logging)
                .is_some_and(|store| e.avoids(Inst::new(store)))
    }

    /// The access's instruction, before it has registers.
    pub fn bare_instruction(self) -> Inst {
        Inst::new(self.op).with_ordering(self.acquire, self.release)
    }
}

/// An access whose operands are set up. Their registers stay claimed until [`Self::release`].
pub struct PreparedAccess {
    pub inst: Inst,
    /// The registers that hold the access's operands, and must be released after it.
    claimed: Vec<(RegFile, Reg)>,
}

impl PreparedAccess {
    /// Claims a free register, which [`Self::release`] frees again.
    fn claim(&mut self, e: &mut Emitter, file: RegFile) -> Reg {
        let reg = operand::claim(e, file);
        self.claimed.push((file, reg));
        reg
    }

    /// Frees the registers that were claimed for the access's operands.
    pub fn release(self, e: &mut Emitter) {
        for (file, reg) in self.claimed {
            e.registers_mut().release(file, reg);
        }
    }
}

impl Burst {
    /// Draws the rates at which the harts race on `words` in a new section.
    pub fn draw(e: &mut Emitter, race: Race, words: Vec<RaceWord>) -> Self {
        let mut rate = |feature, rates: &[f64]| e.rng().pick(rates) * e.profile().weight(feature);
        let mut rates = Rates {
            fence: rate(Feature::Fences, &[0.0, 0.1, 0.3, 0.3, 0.5]),
            dependency: rate(Feature::Dependencies, &[0.0, 0.15, 0.3, 0.6]),
            control: rate(Feature::Dependencies, &[0.0, 0.0, 0.0, 0.15]),
            slow: rate(Feature::MulDiv, &[0.0, 0.1, 0.5]),
            amo: rate(Feature::Amos, &[0.0, 0.0, 0.1, 0.3]),
            reservation: rate(Feature::LrSc, &[0.0, 0.0, 0.05, 0.2]),
            annotation: rate(Feature::Races, &[0.0, 0.3, 0.7]),
            float: rate(Feature::Float, &[0.0, 0.1, 0.3]),
            same_word: rate(Feature::Races, &[0.0, 0.2, 0.6]),
            filler: rate(Feature::Arithmetic, &[0.0, 0.1, 0.3]),
            misaligned: misaligned::draw_rate(e),
            zalasr: 0.0,
            compare_swap: 0.0,
            block_operation: 0.0,
        };
        let supported = e.supported();
        for (rate, ops, feature, choices) in [
            (
                &mut rates.zalasr,
                &supported.acquires,
                Feature::Races,
                [0.0, 0.1, 0.5],
            ),
            (
                &mut rates.compare_swap,
                &supported.compare_swaps,
                Feature::Amos,
                [0.0, 0.05, 0.25],
            ),
            (
                &mut rates.block_operation,
                &supported.block_operations,
                Feature::CacheBlocks,
                [0.0, 0.05, 0.25],
            ),
        ] {
            if !ops.is_empty() {
                *rate = e.rng().pick(&choices) * e.profile().weight(feature);
            }
        }
        Self {
            race,
            words,
            extension_words: ExtensionWords::default(),
            rates,
        }
    }

    /// Logs results to free registers if few are left. Returns whether the selected hart has room
    /// for another access.
    pub fn make_room(&mut self, e: &mut Emitter) -> bool {
        /// The most results of racing accesses that may wait in registers to be logged.
        const MAX_UNLOGGED: usize = 16;
        if e.registers().free_count(RegFile::Int) < REGISTERS_PER_ACCESS
            || self.race.unlogged().len() >= MAX_UNLOGGED
        {
            self.race.spill(e);
        }
        Race::steps_left(e) >= STEPS_PER_ACCESS && !e.is_nearly_full()
    }

    /// With probability `rate`, picks an earlier result for an access to depend on, mostly the
    /// latest.
    pub fn earlier_result(&self, e: &mut Emitter, rate: f64) -> Option<RacingResult> {
        let unlogged = self.race.unlogged();
        e.rng().chance(rate).then(|| {
            fragment::optional_part(e, Feature::Dependencies, |e| match e.rng().chance(0.3) {
                true if !unlogged.is_empty() => Some(e.rng().pick(unlogged)),
                _ => unlogged.last().copied(),
            })?
        })?
    }

    /// Writes `body` once, or as a loop that runs about `loop_steps` accesses, fences and branches
    /// in all. `body` gets a function that says whether the loop has room for more code.
    pub fn repeat(
        &mut self,
        e: &mut Emitter,
        loop_steps: Option<usize>,
        body: impl FnOnce(&mut Self, &mut Emitter, &dyn Fn(&Self, &Emitter) -> bool),
    ) {
        let Some(steps) = loop_steps.and_then(|steps| loops::reducible_length(e, steps)) else {
            return body(self, e, &|_, _| true);
        };
        let race_loop = RaceLoop::begin(e, &mut self.race);
        body(self, e, &|burst, e| {
            let logging = 4 * burst.race.unlogged().len() as u64;
            race_loop.body_bytes(e) + logging <= MAX_BODY_BYTES
        });
        race_loop.end(e, &mut self.race, steps);
    }

    /// A request for `op` on `address`, with random `aq` and `rl` bits and dependencies.
    pub fn random_request(&self, e: &mut Emitter, op: Op, address: u64) -> AccessRequest {
        let is_plain = op.has_offset();
        let (acquire, release) =
            memory::draw_aq_rl(e, op, if is_plain { 0.0 } else { self.rates.annotation });
        let share = if op.rs2().is_some() { 0.5 } else { 1.0 };
        AccessRequest {
            op,
            address,
            acquire,
            release,
            address_from: self.earlier_result(e, share * self.rates.dependency),
            data_from: self.earlier_result(e, (1.0 - share) * self.rates.dependency),
            slow: e.rng().chance(self.rates.slow) && !self.race.is_looping(),
        }
    }

    /// Emits the access, unless an erratum rules it out or its word was dropped. Returns its
    /// result, if any.
    pub fn access(
        &mut self,
        e: &mut Emitter,
        pointers: &Pointers,
        request: AccessRequest,
    ) -> Option<RacingResult> {
        if request.is_avoided(e) || !self.race.has_word(request.address) {
            return None;
        }
        let prepared = self.prepare(e, pointers, request);
        let inst = prepared.inst;
        prepared.release(e);
        self.race.access(e, inst, request.address)
    }

    /// Emits the code that computes the address and the data of the access, but not the access
    /// itself.
    pub fn prepare(
        &mut self,
        e: &mut Emitter,
        pointers: &Pointers,
        request: AccessRequest,
    ) -> PreparedAccess {
        let AccessRequest { op, address, .. } = request;
        // Use no division in the dependency if an erratum rules out this access after a division.
        let after_division = [Inst::new(Op::Rem), request.bare_instruction()];
        let slow =
            request.slow && (e.profile().generator == 1 || !e.avoids_sequence(&after_division));
        // No fence before an SC, since a constrained LR/SC loop may hold none. The LR's fence
        // precedes the loop.
        if e.recorder().is_fenced(e.hart_id())
            && op.class() != Class::Sc
            && Race::steps_left(e) > STEPS_PER_ACCESS
        {
            Race::fence(e, Inst::fence(fence::RW, fence::RW));
        }
        let (base, offset) = pointers.base_and_offset(address);
        let inst =
            Inst::i(op, Reg::ZERO, base, offset).with_ordering(request.acquire, request.release);
        let mut prepared = PreparedAccess {
            inst,
            claimed: Vec::new(),
        };

        if let Some(file) = op.rd() {
            // `Race::spill` releases the destination once it has logged the result.
            prepared.inst.rd = operand::claim(e, file);
        }
        if let Some(source) = request.address_from {
            let rd = prepared.claim(e, RegFile::Int);
            Race::depend(e, rd, base, source, slow);
            prepared.inst.rs1 = rd;
        }
        if offset != 0 && !op.has_offset() {
            let rd = prepared.claim(e, RegFile::Int);
            e.emit(Inst::i(Op::Addi, rd, prepared.inst.rs1, offset));
            e.taint_mut().skip_fold(RegFile::Int, rd);
            (prepared.inst.rs1, prepared.inst.imm) = (rd, 0);
        }
        let Some(file) = op.rs2() else {
            return prepared;
        };
        // Choose the register with the value to store last, since claiming another register could
        // overwrite it.
        let dependent = request
            .data_from
            .map(|source| (prepared.claim(e, RegFile::Int), source));
        let moved = (file == RegFile::Float).then(|| prepared.claim(e, file));
        let mut value = self.race.unique_value(e, address, op.size());
        if let Some((rd, source)) = dependent {
            Race::depend(e, rd, value, source, slow);
            value = rd;
        }
        if let Some(rd) = moved {
            e.emit(Inst::r(
                if op.size() == 4 { Op::FmvWX } else { Op::FmvDX },
                rd,
                value,
                Reg::ZERO,
            ));
            e.taint_mut().skip_fold(file, rd);
            value = rd;
        }
        prepared.inst.rs2 = value;
        prepared
    }
}

/// Emits a fence between racing accesses, and tells the memory-model checker of it.
pub fn racing_fence(e: &mut Emitter, inst: Inst) {
    fragment::optional_part(e, Feature::Races, |e| {
        if !e.avoids(inst) {
            Race::fence(e, inst);
        }
    });
}
