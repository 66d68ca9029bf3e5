//! One of the harts that run a lock, queue or DMA test together, while its code is drafted.

use super::{
    other_work::{Bases, OtherWork, Work},
    variables::Variables,
};
use crate::{
    emit::{Emitter, fragment},
    generate::workload::{results::PreparedCode, writer::Writer},
    profile::Feature,
};

/// Each kind of work that a hart may do beside its algorithm, with the share of the harts that do
/// it.
const OTHER_WORK: [(Work, f64); 4] = [
    (Work::Delay, 0.5),
    (Work::Evictions, 0.2),
    (Work::OwnCounter, 0.2),
    (Work::SharedCounter, 0.2),
];

/// One of the harts that run a lock, queue or DMA test together, with its code so far.
pub struct Member<'a> {
    /// Holds the hart's code while it is drafted.
    writer: Writer<'a>,
    /// What the code of one iteration of the main loop needs to know of this hart.
    round: RoundContext,
    /// What the hart does, in the words of a report. `None` until it has code.
    role: Option<&'static str>,
}

/// What the code of a round (one iteration of a hart's main loop) needs to know of that hart.
#[derive(Clone)]
pub struct RoundContext {
    hart: usize,
    /// The hart's index among those that take part in the test.
    member_index: usize,
    /// How many rounds the hart does.
    count: u64,
    /// The hart's base registers for the shared variables.
    bases: Bases,
    /// The work unrelated to the algorithm that the hart does in every round.
    other_work: Vec<OtherWork>,
}

impl RoundContext {
    /// The hart's index among those that take part. It stays the same when the reducer drops
    /// others.
    pub fn member_index(&self) -> usize {
        self.member_index
    }

    /// How many rounds the hart does.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The hart's base registers for the shared variables.
    pub fn bases(&self) -> Bases {
        self.bases
    }

    /// Drafts the unrelated work that goes in the middle of the algorithm. Call this once per
    /// round.
    pub fn work_inside(&self, w: &mut Writer, variables: &mut Variables) {
        self.draft_other_work(w, variables, true);
    }

    /// Drafts the unrelated work that goes inside the critical section if `is_inside`, or else the
    /// work that goes after it.
    fn draft_other_work(&self, w: &mut Writer, variables: &mut Variables, is_inside: bool) {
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
    /// Makes the selected hart a member with about `rounds` loop iterations. The reducer can halve
    /// that number three times, and drop each kind of unrelated work.
    pub fn draw(
        e: &mut Emitter<'a>,
        variables: &Variables,
        member_index: usize,
        rounds: u64,
    ) -> Self {
        let seed = e.rng().bits();
        let mut writer = Writer::new(e, seed);
        let mut count = rounds + e.rng().below(rounds as usize / 2) as u64;
        for _ in 0..3 {
            if fragment::optional_part(e, Feature::Locks, |_| ()).is_none() {
                count = count.div_ceil(2);
            }
        }
        let mut other_work = Vec::new();
        for (work, rate) in OTHER_WORK {
            if e.rng().chance(rate) {
                other_work.extend(fragment::optional_part(e, Feature::Locks, |e| OtherWork {
                    work,
                    is_inside: e.rng().chance(0.5),
                    seed: e.rng().bits(),
                }));
            }
        }
        let round = RoundContext {
            hart: e.hart_id(),
            member_index,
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

    /// What the code of one iteration of the main loop needs to know of this hart.
    pub fn round(&self) -> &RoundContext {
        &self.round
    }

    /// Sets how many iterations the hart's main loop runs.
    pub fn set_rounds(&mut self, count: u64) {
        self.round.count = count;
    }

    /// The assembler that holds the hart's drafted code.
    pub fn writer(&mut self) -> &mut Writer<'a> {
        &mut self.writer
    }

    /// Drafts the hart's loop, with `body` as one round. A hart with no rounds takes no part.
    pub fn each_round(
        &mut self,
        variables: &mut Variables,
        role: &'static str,
        body: impl FnOnce(&mut Writer<'a>, &mut Variables, &RoundContext),
    ) {
        let round = &self.round;
        if round.count == 0 {
            return;
        }
        self.role = Some(role);
        self.writer.repeat(round.count, |w| {
            w.scope(|w| body(w, variables, round));
            w.allow_lr_sc(true);
            round.draft_other_work(w, variables, false);
        });
    }

    /// Whether the hart has been given a role in the test, and its loop has been drafted.
    pub fn has_code(&self) -> bool {
        self.role.is_some()
    }

    /// Whether the hart's code fits in a block and in the registers, and no erratum rules it out.
    pub fn is_usable(&self) -> bool {
        self.writer.is_usable()
    }

    /// The time that the hart's code takes without waiting, counted in plain instructions.
    pub fn cost(&self) -> u64 {
        self.writer.cost()
    }

    /// Selects the hart and loads the registers that its code needs. Returns the code and its role.
    pub fn prepare(self, e: &mut Emitter) -> (PreparedCode, &'static str) {
        e.select(self.round.hart);
        (self.writer.prepare(e), self.role.unwrap_or_default())
    }
}
