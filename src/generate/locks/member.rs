//! One hart of a lock phase, while its code is drafted.

use super::{
    other_work::{Bases, OtherWork, Work},
    variables::Variables,
};
use crate::{
    emit::{Emitter, fragment},
    generate::workload::{results::PreparedCode, writer::Writer},
    profile::Feature,
};

/// Each kind of other work, with the share of the harts that do it.
const OTHER_WORK: [(Work, f64); 4] = [
    (Work::Delay, 0.5),
    (Work::Evictions, 0.2),
    (Work::OwnCounter, 0.2),
    (Work::Tally, 0.2),
];

pub struct Member<'a> {
    writer: Writer<'a>,
    round: Round,
    role: Option<&'static str>,
}

/// What the code of a round needs to know of its hart.
#[derive(Clone)]
pub struct Round {
    hart: usize,
    seat: usize,
    count: u64,
    bases: Bases,
    other_work: Vec<OtherWork>,
}

impl Round {
    /// The hart's number in the phase. It stays the same when the reducer drops other harts.
    pub fn seat(&self) -> usize {
        self.seat
    }

    /// How many rounds the hart does.
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn bases(&self) -> Bases {
        self.bases
    }

    /// Drafts the other work that comes in the middle of the algorithm. Call it once a round.
    pub fn work_inside(&self, w: &mut Writer, variables: &mut Variables) {
        self.work(w, variables, true);
    }

    fn work(&self, w: &mut Writer, variables: &mut Variables, is_inside: bool) {
        for work in self
            .other_work
            .iter()
            .filter(|work| work.is_inside == is_inside)
        {
            work.draft(w, variables, self.bases, self.hart);
        }
    }
}

impl<'a> Member<'a> {
    /// The selected hart, with about `rounds` rounds. The reducer can halve them several times,
    /// and drop each kind of other work.
    pub fn draw(e: &mut Emitter<'a>, variables: &Variables, seat: usize, rounds: u64) -> Self {
        let seed = e.rng().bits();
        let mut writer = Writer::new(e, seed);
        let mut count = rounds + e.rng().below(rounds as usize / 2) as u64;
        for _ in 0..3 {
            if fragment::detail(e, Feature::Locks, |_| ()).is_none() {
                count = count.div_ceil(2);
            }
        }
        let mut other_work = Vec::new();
        for (work, rate) in OTHER_WORK {
            if e.rng().chance(rate) {
                other_work.extend(fragment::detail(e, Feature::Locks, |e| OtherWork {
                    work,
                    is_inside: e.rng().chance(0.5),
                    seed: e.rng().bits(),
                }));
            }
        }
        let round = Round {
            hart: e.hart_id(),
            seat,
            count,
            bases: Bases(variables.bases().map(|base| writer.variable(base))),
            other_work,
        };
        Self {
            writer,
            round,
            role: None,
        }
    }

    pub fn hart(&self) -> usize {
        self.round.hart
    }

    pub fn round(&self) -> &Round {
        &self.round
    }

    pub fn set_rounds(&mut self, count: u64) {
        self.round.count = count;
    }

    pub fn writer(&mut self) -> &mut Writer<'a> {
        &mut self.writer
    }

    /// Drafts the hart's loop, with `body` as one round. A hart with no rounds takes no part.
    pub fn each_round(
        &mut self,
        variables: &mut Variables,
        role: &'static str,
        body: impl FnOnce(&mut Writer<'a>, &mut Variables, &Round),
    ) {
        let round = &self.round;
        if round.count == 0 {
            return;
        }
        self.role = Some(role);
        self.writer.repeat(round.count, |w| {
            w.scope(|w| body(w, variables, round));
            w.allow_reservations(true);
            round.work(w, variables, false);
        });
    }

    pub fn has_code(&self) -> bool {
        self.role.is_some()
    }

    pub fn is_usable(&self) -> bool {
        self.writer.is_usable()
    }

    pub fn cost(&self) -> u64 {
        self.writer.cost()
    }

    /// Selects the hart and loads its registers. Gives its code and its role.
    pub fn prepare(self, e: &mut Emitter) -> (PreparedCode, &'static str) {
        e.select(self.round.hart);
        (self.writer.prepare(e), self.role.unwrap_or_default())
    }
}
