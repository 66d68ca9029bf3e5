//! The racing accesses of one section, and the registers that each needs.
//!
//! RVWMO allows a stale read until something orders it, so a race tells only as much as its ordering
//! is dense. But order also hides bugs: one fence covers for a broken dependency. So each section
//! draws its own mix, and some have one kind of order alone.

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

/// The most steps that one access takes, with its fence, its branch and, after an LR, its SC.
const STEPS_PER_ACCESS: usize = 8;
/// The most registers that one access claims.
const REGISTERS_PER_ACCESS: u32 = 9;
/// A loop's body stops growing here, to leave room for one more access, its logging and the branch.
const MAX_BODY_BYTES: u64 = MAX_LOOP_BYTES - 176;

/// The probability of each choice, at each racing access of a section.
pub struct Rates {
    pub fence: f64,
    /// An address or data dependency on an earlier result.
    pub dependency: f64,
    /// A branch on an earlier result.
    pub control: f64,
    /// A dependency that goes through a division.
    pub slow: f64,
    pub amo: f64,
    /// An LR with its SC.
    pub reservation: f64,
    /// Each of `aq` and `rl` on an atomic.
    pub annotation: f64,
    pub float: f64,
    /// The same word as the access before.
    pub same_word: f64,
    /// Private code after the access.
    pub filler: f64,
    /// A misaligned load or store, where sizes are mixed.
    pub misaligned: f64,
    /// A load-acquire or store-release.
    pub zalasr: f64,
    pub compare_swap: f64,
    /// A clean, flush or prefetch before the access.
    pub block_operation: f64,
}

/// The shared words of one section, with the rates at which harts race on them.
pub struct Burst {
    pub race: Race,
    pub words: Vec<RaceWord>,
    pub extension_words: ExtensionWords,
    pub rates: Rates,
}

/// A racing access that is still to be written.
#[derive(Clone, Copy)]
pub struct AccessRequest {
    pub op: Op,
    /// The physical address.
    pub address: u64,
    pub acquire: bool,
    pub release: bool,
    pub address_from: Option<RacingResult>,
    pub data_from: Option<RacingResult>,
    /// Whether the dependencies take a division.
    pub slow: bool,
}

impl AccessRequest {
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

    /// Whether an erratum bars the access, or the narrow store that would log its result.
    fn is_avoided(self, e: &Emitter) -> bool {
        // An LR and its SC are left out together or not at all, which their caller sees to.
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

/// An access whose registers are set up, and stay claimed until it is released.
pub struct PreparedAccess {
    pub inst: Inst,
    claimed: Vec<(RegFile, Reg)>,
}

impl PreparedAccess {
    fn claim(&mut self, e: &mut Emitter, file: RegFile) -> Reg {
        let reg = operand::claim(e, file);
        self.claimed.push((file, reg));
        reg
    }

    pub fn release(self, e: &mut Emitter) {
        for (file, reg) in self.claimed {
            e.registers_mut().release(file, reg);
        }
    }
}

impl Burst {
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

    /// Logs results if registers are short. Says whether the selected hart can make another access.
    pub fn make_room(&mut self, e: &mut Emitter) -> bool {
        const MAX_UNLOGGED: usize = 16;
        if e.registers().free_count(RegFile::Int) < REGISTERS_PER_ACCESS
            || self.race.waiting().len() >= MAX_UNLOGGED
        {
            self.race.spill(e);
        }
        Race::steps_left(e) >= STEPS_PER_ACCESS && !e.is_nearly_full()
    }

    /// With probability `rate`, a result to depend on. It is mostly the latest.
    pub fn earlier_result(&self, e: &mut Emitter, rate: f64) -> Option<RacingResult> {
        let waiting = self.race.waiting();
        e.rng().chance(rate).then(|| {
            fragment::detail(e, Feature::Dependencies, |e| match e.rng().chance(0.3) {
                true if !waiting.is_empty() => Some(e.rng().pick(waiting)),
                _ => waiting.last().copied(),
            })?
        })?
    }

    /// Writes `body` once, or as a loop of about `loop_steps` steps. `body` gets a function that
    /// says whether it may grow further.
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
            let logging = 4 * burst.race.waiting().len() as u64;
            race_loop.body_bytes(e) + logging <= MAX_BODY_BYTES
        });
        race_loop.end(e, &mut self.race, steps);
    }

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

    pub fn prepare(
        &mut self,
        e: &mut Emitter,
        pointers: &Pointers,
        request: AccessRequest,
    ) -> PreparedAccess {
        let AccessRequest { op, address, .. } = request;
        // An erratum may bar the access only after a division.
        let after_division = [Inst::new(Op::Rem), request.bare_instruction()];
        let slow =
            request.slow && (e.profile().generator == 1 || !e.avoids_sequence(&after_division));
        // A constrained LR/SC loop may hold no fence, and its LR is prepared ahead of the loop.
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
            // The data-flow anchor releases the destination once it has logged the result.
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
        // A claim may overwrite the register of the value, so the value is chosen last.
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

pub fn racing_fence(e: &mut Emitter, inst: Inst) {
    fragment::detail(e, Feature::Races, |e| {
        if !e.avoids(inst) {
            Race::fence(e, inst);
        }
    });
}
