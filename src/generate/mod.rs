//! Random programs. A seed and an index give the same program on every machine.
//!
//! A program is a row of sections, and a section a row of phases that all harts go through together:
//! a race, code of each hart's own, or an interrupt. Phases are written in one global order and a hart
//! only ever waits for an earlier one, so no program can deadlock.

mod arithmetic;
mod compressed;
mod csr;
mod cycle;
mod exception;
mod float;
mod flow;
mod interrupt;
mod loops;
mod memory;
mod menu;
mod paging;
mod patch;
mod pmp;
mod privilege;
mod race;
mod reservation;
mod setup;
mod shared;
mod solo;
#[cfg(test)]
mod tests;
mod values;

use crate::{
    anchor::sync,
    emit::{Builder, Label, Map, Notes, Session, map::RamTooSmall, tape::Tape},
    isa::Extension,
    profile::{Feature, Profile},
    program::{Cut, Mix, Origin, Program, Reach},
    random::Rng,
};
use menu::Menu;
use race::Burst;
use solo::Solo;

/// Instructions a hart, at a `length` of one. Enough to make a snapshot's cost small.
const USUAL_LENGTH: f64 = 14_000.0;
/// The steps of a hart in a racing loop, if the section has room for them.
const WARM_STEPS: usize = 112;
/// What each hart runs in a loop of its own in each section.
const WARM_INSTRUCTIONS: f64 = 80.0;

/// Keeps the streams of programs and of timing seeds apart.
const PROGRAM_STREAM: u64 = 0;
const TIMING_STREAM: u64 = 1;

/// The timing seed of a run of a program.
pub fn timing_seed(seed: u64, index: u64, run: u32) -> u32 {
    Rng::new(&[TIMING_STREAM, seed, index, run.into()]).bits() as u32
}

#[derive(Clone)]
pub struct Generator {
    profile: Profile,
    map: Map,
    menu: Menu,
}

impl Generator {
    pub fn new(profile: &Profile) -> Result<Self, RamTooSmall> {
        Ok(Self {
            profile: profile.clone(),
            map: Map::new(profile)?,
            menu: Menu::new(profile),
        })
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The timing seed of a program's first run. Without noise it is 0, which stalls no memory.
    pub fn timing_seed(&self, seed: u64, index: u64) -> u32 {
        match self.profile.weight(Feature::TimingNoise) > 0.0 {
            true => timing_seed(seed, index, 0),
            false => 0,
        }
    }

    /// A program with no feedback.
    pub fn program(&self, seed: u64, index: u64) -> (Program, Reach) {
        self.steered(seed, index, &Mix::default())
    }

    pub fn steered(&self, seed: u64, index: u64, mix: &Mix) -> (Program, Reach) {
        let (program, reach, _) = self.write(seed, index, mix, Session::Plain);
        (program, reach)
    }

    /// The whole program that `of` is or was cut from, with its tape.
    pub fn record(&self, of: &Program) -> (Program, Notes) {
        let (program, _, notes) = self.write(of.seed, of.index, &of.origin.mix, Session::Recording);
        (program, notes)
    }

    /// The `kept` pieces of the program on `tape`. Some hart must have code left.
    pub fn cut(&self, of: &Program, tape: &Tape, kept: &[bool], layout: u64) -> (Program, Notes) {
        let session = Session::Cutting { tape, kept, layout };
        let (mut program, _, notes) = self.write(of.seed, of.index, &of.origin.mix, session);
        let kept = (0..kept.len()).filter(|&piece| kept[piece]).collect();
        program.origin.cut = Some(Cut { kept, layout });
        (program, notes)
    }

    fn write(&self, seed: u64, index: u64, mix: &Mix, session: Session) -> (Program, Reach, Notes) {
        let mut g = self.start(Rng::new(&[PROGRAM_STREAM, seed, index]), mix, session);
        let solo = Solo::draw(&mut g);
        let length = (USUAL_LENGTH * g.weight(Feature::Length)) as u64;
        loop {
            g.piece(Label::Section, |g| g.section(&solo));
            let mut is_full = !g.has_room();
            g.each_hart(|g| is_full |= g.b.executed() >= length && g.b.has_more_pieces().is_none());
            if is_full || g.b.has_more_pieces() == Some(false) {
                break;
            }
        }
        g.finish(seed, index)
    }

    fn start<'a>(&'a self, dice: Rng, mix: &'a Mix, session: Session<'a>) -> Draft<'a> {
        let b = Builder::new(&self.profile, &self.map, &self.menu.errata, dice, session);
        let mut g = Draft {
            b,
            menu: &self.menu,
            mix,
        };
        if self.profile.isa.has(Extension::C) {
            g.b.compression = g.b.dice.pick(&[0.1, 0.5, 0.9]) * g.weight(Feature::Compressed);
        }
        g.set_up();
        g
    }
}

/// A program while it is written. Each file of this module adds one kind of code to it.
struct Draft<'a> {
    b: Builder<'a>,
    menu: &'a Menu,
    mix: &'a Mix,
}

impl Draft<'_> {
    fn weight(&self, feature: Feature) -> f64 {
        self.b.profile.weight(feature)
    }

    /// Whether to use a feature that is used at this rate by default.
    fn wants(&mut self, feature: Feature, rate: f64) -> bool {
        let rate = rate * self.weight(feature);
        self.b.dice.chance(rate)
    }

    /// The factor on the rate of a whole piece of code, with what feedback asks for.
    fn rate(&self, feature: Feature) -> f64 {
        self.weight(feature) * self.mix.factor(feature)
    }

    /// How many pieces of a feature to write, where there are `usual` by default.
    fn how_many(&mut self, feature: Feature, usual: f64) -> usize {
        let expected = usual * self.rate(feature);
        expected as usize + usize::from(self.b.dice.chance(expected.fract()))
    }

    /// Writes a part of the program that a reduction can leave out.
    fn piece<T>(&mut self, label: Label, write: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let outside = self.b.open(label)?;
        let result = write(self);
        self.b.close(outside);
        Some(result)
    }

    /// A piece of test code, if the selected hart has room for it.
    fn code(&mut self, feature: Feature, write: impl FnOnce(&mut Self)) {
        self.piece(Label::Code(feature), |g| {
            if !g.b.is_nearly_full() {
                write(g);
            }
        });
    }

    fn detail<T>(&mut self, feature: Feature, write: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.piece(Label::Detail(feature), write)
    }

    fn each_hart(&mut self, mut write: impl FnMut(&mut Self)) {
        for hart in 0..self.b.profile.harts {
            self.b.select(hart);
            write(self);
        }
    }

    fn has_room(&mut self) -> bool {
        let mut room = true;
        self.each_hart(|g| room &= !g.b.is_nearly_full());
        room
    }

    fn section(&mut self, solo: &Solo) {
        // Its choices depend on the sections before, so they get a stream of their own.
        let dice = Rng::new(&[self.b.dice.bits()]);
        let dice = std::mem::replace(&mut self.b.dice, dice);
        let words = self.choose_words();
        self.b.dice = dice;
        let addresses: Vec<_> = words.iter().map(|word| word.address).collect();
        let race = sync::next_section(&mut self.b, &addresses);
        let mut burst = Burst::draw(self, race, words);

        // The barrier has just brought the harts together, and so does each interrupt between two.
        self.race_phase(&mut burst);
        self.solo_phase(solo);
        self.piece(Label::Group, Self::interrupt_phase);
        if !self.warm_race_phase(&mut burst) && self.b.dice.chance(0.6) {
            self.race_phase(&mut burst);
        }
        self.each_hart(|g| {
            if g.wants(Feature::Privilege, 0.4) {
                g.code(Feature::Privilege, Self::descend);
            }
        });
    }

    fn race_phase(&mut self, burst: &mut Burst) {
        self.piece(Label::Group, |g| {
            if !g.wants(Feature::Races, 1.0) {
                return;
            }
            if g.wants(Feature::Cycles, 0.4) {
                for _ in 0..=g.b.dice.below(3) {
                    g.piece(Label::Group, |g| g.plant_cycle(burst, None));
                }
            }
            g.each_hart(|g| g.code(Feature::Races, |g| burst.random_accesses(g, None)));
        });
    }

    /// Says whether it has taken the section's steps.
    fn warm_race_phase(&mut self, burst: &mut Burst) -> bool {
        if self.weight(Feature::Loops) == 0.0 || !self.wants(Feature::Races, 1.0) {
            return false;
        }
        // With many harts, the stored values would not be unique.
        let steps = WARM_STEPS * 4 / self.b.profile.harts.max(4);
        if self.wants(Feature::Cycles, 0.35) {
            self.piece(Label::Group, |g| g.plant_cycle(burst, Some(steps / 4)));
        }
        let is_looping = self.wants(Feature::Loops, 0.1);
        if is_looping {
            self.each_hart(|g| g.code(Feature::Races, |g| burst.random_accesses(g, Some(steps))));
        }
        is_looping
    }

    fn solo_phase(&mut self, solo: &Solo) {
        let length = self.b.dice.within(12..=72);
        let warm = WARM_INSTRUCTIONS * self.weight(Feature::Loops).min(10.0);
        self.each_hart(|g| {
            if warm > 0.0 {
                g.code(Feature::Loops, |g| g.private_loop(warm as usize));
            }
            g.piece(Label::Group, |g| solo.write(g, length));
        });
    }

    fn finish(mut self, seed: u64, index: u64) -> (Program, Reach, Notes) {
        sync::end_sections(&mut self.b);
        self.each_hart(Self::wind_down);
        let origin = Origin {
            mix: self.mix.clone(),
            cut: None,
        };
        let csrs = self.menu.snapshot_csrs.clone();
        self.b.finish(seed, index, origin, csrs)
    }
}
