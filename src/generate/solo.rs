//! Code that concerns one hart alone.

use super::Draft;
use crate::{
    isa::{self, Cause, Class, Inst},
    iss::Outlook,
    profile::Feature,
};

type Piece = for<'a, 'b> fn(&'a mut Draft<'b>);

/// Each kind of code with its default rate. One that the core lacks writes nothing.
const PIECES: [(Feature, f64, Piece); 21] = [
    (Feature::Arithmetic, 16.0, |g| g.arithmetic()),
    (Feature::Arithmetic, 3.0, |g| g.edge_value()),
    (Feature::MulDiv, 8.0, |g| g.mul_div()),
    (Feature::MulDiv, 0.5, |g| g.overwritten_result()),
    (Feature::Float, 18.0, |g| g.float()),
    (Feature::Compressed, 6.0, |g| g.compressed()),
    (Feature::PrivateMemory, 10.0, |g| g.private_access()),
    (Feature::PrivateMemory, 2.0, |g| g.crowded_accesses()),
    (Feature::Misaligned, 0.3, |g| g.misaligned_access()),
    (Feature::Branches, 2.0, |g| g.branch_not_taken()),
    (Feature::Branches, 3.0, |g| g.leave_block()),
    (Feature::Loops, 0.1, |g| g.short_loop()),
    (Feature::Csrs, 2.0, |g| g.csr_accesses()),
    (Feature::Counters, 0.2, |g| g.count_retired()),
    (Feature::Exceptions, 0.7, |g| g.exception()),
    (Feature::Privilege, 0.6, |g| g.descend()),
    (Feature::Pmp, 0.3, |g| g.pmp()),
    (Feature::Paging, 0.6, |g| g.paging()),
    (Feature::CodePatching, 0.1, |g| g.patch_own_code()),
    (Feature::PendingInterrupts, 0.1, |g| g.software_interrupt()),
    (Feature::Fences, 0.3, |g| g.idle_fence()),
];

/// The mix of one program. Programs differ in it, since a bug may need much of one thing.
pub struct Solo {
    rates: Vec<(f64, (Feature, Piece))>,
    /// How many more pieces there are than by default.
    factor: f64,
}

impl Solo {
    /// However high the weights, races keep a share of each section.
    const LARGEST_FACTOR: f64 = 4.0;

    pub(super) fn draw(g: &mut Draft) -> Self {
        let rate = |&(feature, rate, piece): &(Feature, f64, Piece)| {
            let taste = g.b.dice.pick(&[0.25, 1.0, 1.0, 2.0]);
            (rate * g.rate(feature) * taste, (feature, piece))
        };
        let rates: Vec<_> = PIECES.iter().map(rate).collect();
        let usual: f64 = PIECES.iter().map(|(_, rate, _)| rate).sum();
        let factor = rates.iter().map(|(rate, _)| rate).sum::<f64>() / usual;
        Self {
            rates,
            factor: factor.min(Self::LARGEST_FACTOR),
        }
    }

    /// Adds to the selected hart what would be `usual` pieces with the default weights.
    pub(super) fn write(&self, g: &mut Draft, usual: i32) {
        for _ in 0..(f64::from(usual) * self.factor).ceil() as usize {
            let Some((feature, piece)) = g.b.dice.weighted(&self.rates) else {
                return;
            };
            if feature == Feature::Paging {
                // A reduction can then start the hart there.
                g.code(feature, Draft::become_translated);
            }
            g.code(feature, piece);
        }
    }
}

impl Draft<'_> {
    /// Emits an instruction that cannot trap, unless an erratum steers round it.
    pub(super) fn emit_drawn(&mut self, inst: Inst) {
        if !self.b.avoids(inst, None) {
            self.b.emit(inst);
        }
    }

    /// Emits an instruction that may trap, unless cores may differ on it. Says whether it retired.
    pub(super) fn attempt(&mut self, inst: Inst) -> bool {
        self.attempt_then(inst, |_| {})
    }

    /// As [`Self::attempt`], with `restore` straight after it, in the trap handler if it traps.
    pub(super) fn attempt_then(&mut self, inst: Inst, restore: impl FnOnce(&mut Self)) -> bool {
        let encoding = self.b.encode(inst);
        let (mut retired, mut raised_at) = (false, None);
        match self.b.outlook(encoding) {
            // An SC that does not trap may fail, so only races have those.
            Outlook::Retires if inst.op.class() != Class::Sc && !self.b.avoids(inst, None) => {
                self.b.emit_encoded(inst, encoding);
                retired = true;
            }
            Outlook::Traps(exception) if self.may_raise(encoding, exception.cause) => {
                raised_at = Some(self.b.raise(encoding, exception.cause));
            }
            _ => {}
        }
        restore(self);
        if let Some(pc) = raised_at {
            self.b.check_exception(pc);
        }
        retired
    }

    pub(super) fn may_raise(&self, encoding: u32, cause: Cause) -> bool {
        let avoided = |inst| self.b.avoids(inst, Some(cause));
        self.weight(Feature::Exceptions) > 0.0
            && !self.b.profile.avoids_encoding(encoding)
            && !isa::decode(encoding, self.b.xlen).is_some_and(avoided)
    }
}
