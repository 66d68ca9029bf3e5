//! Bursts of racing accesses.
//!
//! RVWMO allows a stale read until something orders it, so a race tells only as much as its ordering
//! is dense. But order also hides bugs: one fence covers for a broken dependency. So each section
//! draws its own mix, and some have one kind of order alone.

use super::{
    Draft,
    shared::{Pointers, Word},
};
use crate::{
    anchor::dataflow::{Race, Tainted},
    isa::{Class, File, Inst, Op, Reg, fence},
    profile::Feature,
};

/// An access with its fence, its branch and, for LR/SC, its second half.
const STEPS_OF_A_PIECE: usize = 8;
/// The registers that one piece may claim.
const REGISTERS_OF_A_PIECE: u32 = 9;

/// A factor on the writes of a random loop. Each takes a line away, and the harts would mostly wait.
fn calm(is_looping: bool) -> f64 {
    if is_looping { 0.25 } else { 1.0 }
}

/// How likely each thing is, at each access of a section.
struct Style {
    fence: f64,
    dependency: f64,
    control: f64,
    slow: f64,
    amo: f64,
    reservation: f64,
    annotation: f64,
    float: f64,
    same_word: f64,
    filler: f64,
}

/// The races of one section.
pub struct Burst {
    pub race: Race,
    pub words: Vec<Word>,
    style: Style,
}

/// One racing access.
#[derive(Clone, Copy)]
pub struct Request {
    pub op: Op,
    /// Physical.
    pub address: u64,
    pub acquire: bool,
    pub release: bool,
    pub address_from: Option<Tainted>,
    pub data_from: Option<Tainted>,
    /// Whether the dependencies take a division.
    pub slow: bool,
}

impl Request {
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
}

/// An access whose registers are set up, and stay claimed until it is released.
pub struct Prepared {
    pub inst: Inst,
    claimed: Vec<(File, Reg)>,
}

impl Prepared {
    fn claim(&mut self, g: &mut Draft, file: File) -> Reg {
        let reg = g.b.claim(file);
        self.claimed.push((file, reg));
        reg
    }

    pub(super) fn release(self, g: &mut Draft) {
        for (file, reg) in self.claimed {
            g.b.release(file, reg);
        }
    }
}

impl Burst {
    pub(super) fn draw(g: &mut Draft, race: Race, words: Vec<Word>) -> Self {
        let mut rate = |feature, rates: &[f64]| g.b.dice.pick(rates) * g.weight(feature);
        let style = Style {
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
        };
        Self { race, words, style }
    }

    /// A burst on the selected hart, or a short one in a loop of so many steps.
    pub(super) fn random_accesses(&mut self, g: &mut Draft, looped: Option<usize>) {
        let hart = g.b.hart_id();
        let words: Vec<_> = self
            .words
            .iter()
            .filter(|w| w.owner.is_none_or(|owner| owner == hart))
            .copied()
            .collect();
        // Harts that mostly read what others mostly write keep lines shared for longer.
        let calm = calm(looped.is_some());
        let store_rates: Vec<_> = words
            .iter()
            .map(|_| calm * g.b.dice.pick(&[0.05, 0.4, 0.4, 0.8]))
            .collect();
        let pointers = Pointers::load(g, &self.race, words.iter().map(|word| word.address));
        let count =
            g.b.dice
                .within(if looped.is_some() { 4..=12 } else { 16..=40 });
        self.repeat(g, looped, |burst, g, fits| {
            let mut index = 0;
            for _ in 0..count {
                if !burst.make_room(g) || !fits(burst, g) {
                    break;
                }
                if !g.b.dice.chance(burst.style.same_word) {
                    index = g.b.dice.below(words.len());
                }
                burst.order(g);
                burst.random_access(g, &pointers, words[index], store_rates[index]);
                // In a later round it could read what a racing load has written.
                if g.b.dice.chance(burst.style.filler) && looped.is_none() {
                    g.filler();
                }
            }
        });
        self.race.spill(&mut g.b);
        pointers.release(g);
    }

    /// Spills if registers are short. Says whether the selected hart can take another piece.
    pub(super) fn make_room(&mut self, g: &mut Draft) -> bool {
        const MOST_WAITING: usize = 16;
        if g.b.free_registers(File::Int) < REGISTERS_OF_A_PIECE
            || self.race.waiting().len() >= MOST_WAITING
        {
            self.race.spill(&mut g.b);
        }
        Race::steps_left(&mut g.b) >= STEPS_OF_A_PIECE && !g.b.is_nearly_full()
    }

    fn order(&mut self, g: &mut Draft) {
        if g.b
            .dice
            .chance(calm(self.race.is_looping()).sqrt() * self.style.fence)
        {
            let sets = [fence::RW, fence::RW, fence::R, fence::W];
            let inst = match g.b.dice.below(10) {
                0 => Inst::new(Op::FenceTso),
                1 => Inst::fence(fence::IORW, fence::IORW),
                _ => Inst::fence(g.b.dice.pick(&sets), g.b.dice.pick(&sets)),
            };
            g.racing_fence(inst);
        }
        if g.b.dice.chance(self.style.control) {
            g.detail(Feature::Dependencies, |g| {
                if let Some(source) = self.earlier_result(g, 1.0) {
                    Race::branch_on(&mut g.b, source);
                }
            });
        }
    }

    /// At this rate, a result to depend on: mostly the latest.
    fn earlier_result(&self, g: &mut Draft, rate: f64) -> Option<Tainted> {
        let waiting = self.race.waiting();
        g.b.dice.chance(rate).then(|| {
            g.detail(Feature::Dependencies, |g| match g.b.dice.chance(0.3) {
                true if !waiting.is_empty() => Some(g.b.dice.pick(waiting)),
                _ => waiting.last().copied(),
            })?
        })?
    }

    fn random_access(&mut self, g: &mut Draft, pointers: &Pointers, word: Word, store_rate: f64) {
        let (menu, style) = (g.menu, &self.style);
        // Wider than a register, an access need not be atomic.
        let widest = g.b.xlen.bytes();
        let (size, offset) = word.uniform.unwrap_or_else(|| {
            let size = g.b.dice.pick(&[1, 2, 4, 4, widest]);
            (size, g.b.dice.multiple_below(size as u64, 8))
        });
        let sized = |g: &mut Draft, ops: &[Op], file| {
            let fits = |op: &&Op| op.size() == size && op.rs2().or(op.rd()) == Some(file);
            let count = ops.iter().filter(fits).count();
            ops.iter()
                .filter(fits)
                .nth(g.b.dice.below(count.max(1)))
                .copied()
        };
        let pair = menu.reservations.iter().find(|(lr, _)| lr.size() == size);
        let pair = pair.filter(|_| {
            g.b.dice
                .chance(calm(self.race.is_looping()) * style.reservation)
        });
        let amo =
            g.b.dice
                .chance(calm(self.race.is_looping()) * style.amo)
                .then(|| sized(g, &menu.amos, File::Int))
                .flatten();
        let plain = if g.b.dice.chance(store_rate) {
            &menu.stores
        } else {
            &menu.loads
        };
        let float =
            g.b.dice
                .chance(style.float)
                .then(|| sized(g, plain, File::Float))
                .flatten();
        let Some(op) = pair
            .map(|&(lr, _)| lr)
            .or(amo)
            .or(float)
            .or_else(|| sized(g, plain, File::Int))
        else {
            return;
        };

        let feature = match op.class() {
            Class::Lr => Feature::LrSc,
            Class::Amo => Feature::Amos,
            _ => Feature::Races,
        };
        g.detail(feature, |g| {
            let request = self.random_request(g, op, word.address + offset);
            match pair {
                _ if g.b.avoids(Inst::new(op), None) || !self.race.has(word.address) => {}
                Some(&(_, sc)) if g.b.avoids(Inst::new(sc), None) => {}
                Some(&(_, sc)) => self.reserve_and_store(g, pointers, request, sc),
                None => drop(self.access(g, pointers, request)),
            }
        });
    }

    pub(super) fn random_request(&self, g: &mut Draft, op: Op, address: u64) -> Request {
        let is_plain = matches!(op.class(), Class::Load | Class::Store);
        let (acquire, release) =
            g.annotations(op, if is_plain { 0.0 } else { self.style.annotation });
        let share = if op.rs2().is_some() { 0.5 } else { 1.0 };
        Request {
            op,
            address,
            acquire,
            release,
            address_from: self.earlier_result(g, share * self.style.dependency),
            data_from: self.earlier_result(g, (1.0 - share) * self.style.dependency),
            slow: g.b.dice.chance(self.style.slow) && !self.race.is_looping(),
        }
    }

    pub(super) fn access(
        &mut self,
        g: &mut Draft,
        pointers: &Pointers,
        request: Request,
    ) -> Option<Tainted> {
        if !self.race.has(request.address) {
            return None;
        }
        let prepared = self.prepare(g, pointers, request);
        let inst = prepared.inst;
        prepared.release(g);
        self.race.access(&mut g.b, inst, request.address)
    }

    pub(super) fn prepare(
        &mut self,
        g: &mut Draft,
        pointers: &Pointers,
        request: Request,
    ) -> Prepared {
        let Request {
            op, address, slow, ..
        } = request;
        let (base, offset) = pointers.reach(address);
        let inst =
            Inst::i(op, Reg::ZERO, base, offset).with_ordering(request.acquire, request.release);
        let mut prepared = Prepared {
            inst,
            claimed: Vec::new(),
        };

        if let Some(file) = op.rd() {
            // The anchor releases it, once it has spilled the result.
            prepared.inst.rd = g.b.claim(file);
        }
        if let Some(source) = request.address_from {
            let rd = prepared.claim(g, File::Int);
            Race::depend(&mut g.b, rd, base, source, slow);
            prepared.inst.rs1 = rd;
        }
        if offset != 0 && !matches!(op.class(), Class::Load | Class::Store) {
            let rd = prepared.claim(g, File::Int);
            g.b.emit(Inst::i(Op::Addi, rd, prepared.inst.rs1, offset));
            g.b.skip_fold(File::Int, rd);
            (prepared.inst.rs1, prepared.inst.imm) = (rd, 0);
        }
        let Some(file) = op.rs2() else {
            return prepared;
        };
        // A claim may overwrite the register of the value, so the value is chosen last.
        let dependent = request
            .data_from
            .map(|source| (prepared.claim(g, File::Int), source));
        let moved = (file == File::Float).then(|| prepared.claim(g, file));
        let mut value = self.race.unique_value(&mut g.b, address, op.size());
        if let Some((rd, source)) = dependent {
            Race::depend(&mut g.b, rd, value, source, slow);
            value = rd;
        }
        if let Some(rd) = moved {
            g.b.emit(Inst::r(
                if op.size() == 4 { Op::FmvWX } else { Op::FmvDX },
                rd,
                value,
                Reg::ZERO,
            ));
            g.b.skip_fold(file, rd);
            value = rd;
        }
        prepared.inst.rs2 = value;
        prepared
    }
}

impl Draft<'_> {
    pub(super) fn racing_fence(&mut self, inst: Inst) {
        self.detail(Feature::Races, |g| {
            if !g.b.avoids(inst, None) {
                Race::fence(&mut g.b, inst);
            }
        });
    }

    /// Code between racing accesses, which neither traps nor changes the mode.
    fn filler(&mut self) {
        match self.b.dice.below(8) {
            0 | 1 if self.weight(Feature::PrivateMemory) > 0.0 => {
                self.detail(Feature::PrivateMemory, Self::private_access)
            }
            2 => self.detail(Feature::MulDiv, Self::mul_div),
            _ => self.detail(Feature::Arithmetic, Self::arithmetic),
        };
    }
}
