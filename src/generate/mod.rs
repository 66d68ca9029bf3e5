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
    isa::Extension,
    profile::{Feature, Profile},
    program::{
        Program, Reach,
        build::{Builder, Dice, Map, map::RamTooSmall},
    },
};
use menu::Menu;
use race::Burst;
use solo::Solo;

/// Test instructions a hart, at a `length` of one. Enough to make a snapshot's cost small.
const USUAL_LENGTH: f64 = 6000.0;

/// Keeps the streams of programs and of timing seeds apart.
const PROGRAM_STREAM: u64 = 0;
const TIMING_STREAM: u64 = 1;

/// The timing seed of a run of a program.
pub fn timing_seed(seed: u64, index: u64, run: u32) -> u32 {
    Dice::new(&[TIMING_STREAM, seed, index, run.into()]).bits() as u32
}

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

    pub fn program(&self, seed: u64, index: u64) -> (Program, Reach) {
        let mut g = self.start(Dice::new(&[PROGRAM_STREAM, seed, index]));
        let solo = Solo::draw(&mut g);
        let length = (USUAL_LENGTH * g.weight(Feature::Length)) as u64;
        loop {
            g.section(&solo);
            let mut done = false;
            g.each_hart(|g| done |= g.b.instructions() >= length || g.b.is_nearly_full());
            if done {
                break;
            }
        }
        g.finish(seed, index)
    }

    fn start(&self, dice: Dice) -> Draft<'_> {
        let b = Builder::new(&self.profile, &self.map, &self.menu.errata, dice);
        let mut g = Draft {
            b,
            menu: &self.menu,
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
        let words = self.choose_words();
        let addresses: Vec<_> = words.iter().map(|word| word.address).collect();
        let race = sync::next_section(&mut self.b, &addresses);
        let mut burst = Burst::draw(self, race, words);

        // The barrier has just brought the harts together, and so does each interrupt between two.
        self.race_phase(&mut burst);
        self.solo_phase(solo);
        if self.has_room() {
            self.interrupt_phase();
        }
        if self.b.dice.chance(0.6) {
            self.race_phase(&mut burst);
        }
        self.each_hart(|g| {
            if !g.b.is_nearly_full() && g.wants(Feature::Privilege, 0.4) {
                g.descend();
            }
        });
    }

    fn race_phase(&mut self, burst: &mut Burst) {
        if !self.has_room() || !self.wants(Feature::Races, 1.0) {
            return;
        }
        if self.wants(Feature::Cycles, 0.4) {
            for _ in 0..=self.b.dice.below(3) {
                self.plant_cycle(burst);
            }
        }
        self.each_hart(|g| burst.random_accesses(g));
    }

    fn solo_phase(&mut self, solo: &Solo) {
        let length = self.b.dice.within(40..=260) as u64;
        self.each_hart(|g| solo.write(g, length));
    }

    fn finish(mut self, seed: u64, index: u64) -> (Program, Reach) {
        sync::end_sections(&mut self.b);
        self.each_hart(Self::wind_down);
        let csrs = self.menu.snapshot_csrs.clone();
        self.b.finish(seed, index, csrs)
    }
}
