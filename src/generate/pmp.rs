//! Physical memory protection.
//!
//! The last region in use allows everything. The ones before it only ever lie in the guarded page,
//! which holds neither code nor logs, so the program runs on whatever they say.

use super::Draft;
use crate::{
    emit::map::{GUARDED_BYTES, PAGE},
    isa::{Csr, Inst, Mode, Op, pmp},
    profile::{Feature, Paging},
};

/// The most regions that a program uses.
pub const REGIONS: usize = 8;

impl Draft<'_> {
    fn pmp_regions(&self) -> usize {
        self.b.profile.pmp.regions.min(REGIONS)
    }

    pub(super) fn define_pmp(&mut self) {
        let Some(last) = self.pmp_regions().checked_sub(1) else {
            return;
        };
        for region in 0..last {
            self.write_legal(Csr::pmpaddr(region), self.b.map.guarded.start >> 2);
        }
        self.write_legal(Csr::pmpaddr(last), u64::MAX);
        for first in (0..=last).step_by(self.b.xlen.bytes()) {
            self.b.update_csr(Op::Csrrw, Csr::pmpcfg(first / 4), 0);
        }
        self.configure_region(last, pmp::NAPOT | pmp::R | pmp::W | pmp::X);
    }

    fn configure_region(&mut self, region: usize, config: u8) {
        let place = region % self.b.xlen.bytes();
        let csr = Csr::pmpcfg((region - place) / 4);
        self.write_legal(
            csr,
            self.b.csr(csr) & !(0xff << (8 * place)) | u64::from(config) << (8 * place),
        );
        // Translations may have the old permissions cached.
        if self.b.profile.paging != Paging::None {
            self.b.emit(Inst::new(Op::SfenceVma));
        }
    }

    /// Moves a region, and tries what it covers from a mode that it binds.
    pub(super) fn pmp(&mut self) {
        let profile = self.b.profile;
        if self.pmp_regions() < 2 || profile.pmp.granularity > PAGE || !profile.has_mode(Mode::User)
        {
            return;
        }
        self.b.climb_to_machine_mode();
        let region = self.b.dice.below(self.pmp_regions() - 1);
        let address = self.b.map.guarded_part(self.b.hart_id()).start
            + self.b.dice.multiple_below(4, GUARDED_BYTES);
        // The first region would reach down to address zero.
        let matchings = &[0, pmp::NA4, pmp::NAPOT, pmp::NAPOT, pmp::TOR, pmp::TOR]
            [..if region == 0 { 4 } else { 6 }];
        let permissions = self.b.dice.bits() as u8 & (pmp::R | pmp::W | pmp::X);
        let matching = self.b.dice.pick(matchings);
        let bound = self.b.iss().legal_write(Csr::pmpaddr(region), address >> 2);
        let is_bound = |other: usize| self.b.csr(Csr::pmpaddr(other)) == bound;
        let may_be_empty = is_bound(region + 1) || matching == pmp::TOR && is_bound(region - 1);
        if may_be_empty && !self.wants(Feature::EmptyPmpRanges, 1.0) {
            return;
        }
        self.write_legal(Csr::pmpaddr(region), bound);
        self.configure_region(region, matching | permissions);

        let mode = self.b.dice.pick(&profile.modes.all()[1..]);
        let op = self.memory_op();
        let near = address & !(op.size() as u64 - 1);
        if self.b.dice.chance(0.3) {
            return self.access_as(mode, op, near);
        }
        self.enter_mode(mode);
        match self.b.dice.below(4) {
            0 => self.jump_into_fault(self.b.code_pc(address, mode)),
            1 => self.guarded_access(self.b.map.guarded.start),
            _ => self.access(op, near),
        }
    }
}
