//! Address translation: page faults, changes to page tables, and remote shoot-downs.

use super::{Draft, interrupt::Wait};
use crate::{
    anchor::control,
    emit::{
        PageTables,
        map::FRAME_TAG_OFFSET,
        pages::{TEST_PAGES, entry},
    },
    isa::{Csr, File, Inst, Mode, Op, fence, pte, status},
    profile::{AccessedDirty, Feature},
};

impl Draft<'_> {
    fn pages(&self) -> &PageTables {
        self.b
            .pages
            .as_ref()
            .expect("paging code is drawn only for a core that has it")
    }

    /// Whether the selected hart's loads and stores are translated.
    pub(super) fn is_translated(&self) -> bool {
        self.b.mode() != Mode::Machine && self.b.csr(Csr::SATP) != 0
    }

    pub(super) fn preset_test_pages(&mut self) {
        if self.b.pages.is_none() {
            return;
        }
        let hart = self.b.hart_id();
        for page in 0..TEST_PAGES {
            let value = self.random_entry();
            self.b.preset_word(
                self.pages()
                    .entry_address(self.pages().test_page(hart, page)),
                value,
            );
        }
        let value = self.moving_entry();
        self.b.preset_word(
            self.pages().entry_address(self.pages().moving_page(hart)),
            value,
        );
    }

    /// Leads to the guarded page, with each permission more likely than not.
    fn random_entry(&mut self) -> u64 {
        let settled = self.b.profile.choices.accessed_dirty != AccessedDirty::Unknown;
        let marked = if settled { 0.8 } else { 1.0 };
        let rates = [
            (pte::V, 0.9),
            (pte::R, 0.8),
            (pte::W, 0.7),
            (pte::X, 0.5),
            (pte::U, 0.7),
            (pte::A, marked),
            (pte::D, marked),
        ];
        let flags: u64 = rates
            .into_iter()
            .filter(|&(_, rate)| self.b.dice.chance(rate))
            .map(|(bit, _)| bit)
            .sum();
        // With no permission at all it would point to a further table, where A, D and U are reserved.
        let is_leaf = flags & (pte::R | pte::W | pte::X) != 0;
        entry(
            self.b.map.guarded.start,
            if is_leaf { flags } else { flags & pte::V },
        )
    }

    /// Leads to some shared frame for reading, or now and then nowhere.
    fn moving_entry(&mut self) -> u64 {
        let valid = u64::from(self.b.dice.chance(0.85));
        entry(
            self.b.dice.pick(&self.b.map.frames),
            valid | pte::R | pte::U | pte::A,
        )
    }

    /// Each hart keeps one ASID, so that a fence for that ASID is enough.
    fn asid(&self) -> u64 {
        (self.b.hart_id() as u64 + 1) & ((1 << self.b.profile.choices.asid_bits) - 1)
    }

    /// From M-mode.
    pub(super) fn switch_paging(&mut self, on: bool) {
        let satp = if on {
            self.pages().satp(self.asid())
        } else {
            0
        };
        if self.b.csr(Csr::SATP) != satp {
            self.b.update_csr(Op::Csrrw, Csr::SATP, satp);
            self.b.emit(Inst::new(Op::SfenceVma));
            self.set_vector(Mode::Supervisor);
        }
    }

    pub(super) fn become_translated(&mut self) {
        let mode = self.b.dice.pick(&[Mode::Supervisor, Mode::User]);
        if self.b.pages.is_some() && !self.is_translated() {
            self.b.climb_to_machine_mode();
            self.switch_paging(true);
            self.enter_mode(mode);
        }
    }

    pub(super) fn paging(&mut self) {
        if self.b.pages.is_none() {
            return;
        }
        let number = self.b.dice.multiple_below(1, TEST_PAGES);
        let page = self.pages().test_page(self.b.hart_id(), number);
        let choice = self.b.dice.below(10);
        if choice == 0 {
            self.b.climb_to_machine_mode();
            self.switch_paging(true);
            let (mode, op) = (
                self.b.dice.pick(&[Mode::Supervisor, Mode::User]),
                self.memory_op(),
            );
            let address = page + self.guarded_offset(op);
            return self.access_as(mode, op, address);
        }
        self.become_translated();
        match choice {
            1 => {
                let address = page + self.guarded_offset(Op::Lw);
                self.jump_into_fault(address);
            }
            2 => {
                let nowhere = [
                    self.pages().unmapped_page(),
                    self.pages().misaligned_superpage,
                ];
                let page = self.b.dice.pick(&nowhere);
                self.guarded_access(page);
            }
            3 if self.b.mode() == Mode::Supervisor => self.access_without_sum(page),
            4..=6 => self.change_own_page(page),
            _ => self.guarded_access(page),
        }
    }

    /// Until `SUM` is back, S-mode cannot reach its own data and log.
    fn access_without_sum(&mut self, page: u64) {
        let op = self.memory_op();
        let address = page + self.guarded_offset(op);
        let inst = self.prepare_access(op, address);
        self.b.update_csr(Op::Csrrc, Csr::SSTATUS, status::SUM);
        self.attempt_then(inst, |g| {
            g.b.update_csr(Op::Csrrs, Csr::SSTATUS, status::SUM)
        });
    }

    /// Uses a page, so that the TLB has it, then changes its entry and uses it again.
    fn change_own_page(&mut self, page: u64) {
        self.detail(Feature::Paging, |g| g.guarded_access(page));
        let value = self.random_entry();
        self.write_entry(page, value);
        self.flush(page);
        self.become_translated();
        self.detail(Feature::Paging, |g| g.guarded_access(page));
    }

    fn write_entry(&mut self, page: u64, value: u64) {
        let (source, link) = (self.b.fresh(File::Int), self.b.roles.link);
        self.b.load_immediate(source, value);
        self.b.load_address(link, self.pages().entry_address(page));
        self.b.emit(Inst::s(self.b.xlen.store(), link, source, 0));
    }

    /// One of the four forms of `sfence.vma`, from a mode that may run it.
    fn flush(&mut self, page: u64) {
        if self.b.mode() == Mode::User || self.b.csr(Csr::MSTATUS) & status::TVM != 0 {
            self.b.climb_to_machine_mode();
        }
        let mut inst = Inst::new(Op::SfenceVma);
        if self.b.dice.chance(0.4) {
            inst.rs2 = self.b.fresh(File::Int);
            self.b.load_immediate(inst.rs2, self.asid());
        }
        if self.b.dice.chance(0.6) {
            inst.rs1 = self.b.roles.link;
            self.b.load_address(inst.rs1, page);
        }
        self.b.emit(inst);
    }

    /// `sender` moves a page that `receiver` has in its TLB, and tells it so by IPI.
    pub(super) fn shoot_down(&mut self, sender: usize, receiver: usize) {
        let page = self.pages().moving_page(receiver);
        self.b.select(receiver);
        self.read_tag(page);
        self.b.emit(Inst::fence(fence::RW, fence::W));

        self.b.select(sender);
        let value = self.moving_entry();
        let (source, base) = (self.b.claim(File::Int), self.b.claim(File::Int));
        self.b.load_immediate(source, value);
        self.b.load_address(base, self.pages().entry_address(page));
        let trigger = control::send_ipi(&mut self.b, receiver, |b| {
            b.emit(Inst::s(b.xlen.store(), base, source, 0));
            // A bare IPI orders no memory.
            b.emit(Inst::fence(fence::W, fence::O));
        });
        for reg in [source, base] {
            self.b.release(File::Int, reg);
        }

        self.b.select(receiver);
        self.take_interrupt(trigger, Wait::InZone);
        self.b.emit(Inst::fence(fence::I, fence::RW));
        self.flush(page);
        self.read_tag(page);
    }

    fn read_tag(&mut self, page: u64) {
        self.become_translated();
        self.access(self.b.xlen.load(), page + FRAME_TAG_OFFSET);
    }
}
