//! Interrupts: who sends what to whom, and how the receiver waits for it.

use super::{Draft, setup::Constant};
use crate::{
    anchor::control::{self, RUNWAY, Trigger, Zone},
    isa::{self, Class, Csr, File, Inst, Interrupt, Mode, Op, Reg, status},
    iss::Outlook,
    profile::Feature,
};

/// How a hart comes to take an interrupt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// It is enabled first, and lands somewhere in a loop.
    InZone,
    /// It is pending first, and due as soon as it is enabled.
    Pending,
}

impl Draft<'_> {
    /// About one IPI for every two harts, and a few interrupts that a hart brings on itself.
    pub(super) fn interrupt_phase(&mut self) {
        let harts = self.b.profile.harts;
        for _ in 0..self.how_many(Feature::Ipis, 1.3 * (harts / 2) as f64) {
            self.between_two_harts(Feature::Ipis, Self::ipi);
        }
        if self.b.pages.is_some() && self.weight(Feature::Paging) > 0.0 {
            for _ in 0..self.how_many(Feature::Shootdowns, 0.12) {
                self.between_two_harts(Feature::Shootdowns, Self::shoot_down);
            }
        }
        if self.can_patch() {
            for _ in 0..self.how_many(Feature::CodePatching, 0.12) {
                self.between_two_harts(Feature::CodePatching, Self::patch_remote_code);
            }
        }
        self.each_hart(|g| {
            if g.b.profile.choices.timer {
                for _ in 0..g.how_many(Feature::Timers, 0.1) {
                    let ticks = g.b.dice.within(0..=2);
                    g.interrupt_oneself(Feature::Timers, Trigger::Timer { ticks });
                }
            }
            for _ in 0..g.how_many(Feature::Ipis, if harts == 1 { 0.6 } else { 0.08 }) {
                g.interrupt_oneself(Feature::Ipis, Trigger::SelfIpi);
            }
        });
    }

    fn interrupt_oneself(&mut self, feature: Feature, trigger: Trigger) {
        if self.b.profile.choices.mie & trigger.interrupt().bit() != 0 {
            self.code(feature, |g| {
                let wait = g.choose_wait();
                g.take_interrupt(trigger, wait);
            });
        }
    }

    fn between_two_harts(&mut self, feature: Feature, write: fn(&mut Self, usize, usize)) {
        let harts = self.b.profile.harts;
        if harts == 1 {
            return;
        }
        let from = self.b.dice.below(harts);
        let to = (from + 1 + self.b.dice.below(harts - 1)) % harts;
        if feature == Feature::Shootdowns {
            self.b.select(to);
            self.code(feature, Self::become_translated);
        }
        self.code(feature, |g| {
            if g.has_room() {
                write(g, from, to);
            }
        });
    }

    fn ipi(&mut self, sender: usize, receiver: usize) {
        self.b.select(sender);
        let trigger = control::send_ipi(&mut self.b, receiver, |_| {});
        self.b.select(receiver);
        let wait = self.choose_wait();
        self.take_interrupt(trigger, wait);
    }

    fn choose_wait(&mut self) -> Wait {
        if self.wants(Feature::PendingInterrupts, 0.25) {
            Wait::Pending
        } else {
            Wait::InZone
        }
    }

    /// A supervisor interrupt, which software makes pending and M-mode may delegate.
    pub(super) fn software_interrupt(&mut self) {
        let interrupt = self
            .b
            .dice
            .pick(&[Interrupt::SupervisorSoftware, Interrupt::SupervisorTimer]);
        if self.b.iss().legal_write(Csr::MIP, interrupt.bit()) != 0 {
            self.take_interrupt(Trigger::Software(interrupt), Wait::Pending);
        }
    }

    pub(super) fn take_interrupt(&mut self, trigger: Trigger, wait: Wait) {
        match wait {
            Wait::InZone => {
                self.enable(trigger.interrupt());
                let (zone, operands) = self.draw_zone();
                control::land(&mut self.b, trigger, &zone);
                for reg in operands {
                    self.b.release(File::Int, reg);
                }
            }
            Wait::Pending => self.enable_pending(trigger),
        }
    }

    /// Lets a machine interrupt in, in whatever mode the hart is or moves to.
    fn enable(&mut self, interrupt: Interrupt) {
        if self.b.csr(Csr::MIE) & interrupt.bit() == 0 {
            self.b.climb_to_machine_mode();
            self.b.update_csr(Op::Csrrs, Csr::MIE, interrupt.bit());
        }
        if self.wants(Feature::Privilege, 0.4) {
            self.detail(Feature::Privilege, |g| {
                if g.b.mode() == Mode::Machine {
                    g.descend();
                }
            });
        }
        if self.b.mode() == Mode::Machine {
            self.b.set_csr_field(Csr::MSTATUS, status::MIE, status::MIE);
        }
    }

    /// A landing zone, and the claimed registers that its loop reads.
    fn draw_zone(&mut self) -> (Zone, Vec<Reg>) {
        let wfi = Inst::new(Op::Wfi);
        let may_sleep =
            self.b.outlook(isa::encode(wfi)) == Outlook::Retires && !self.b.avoids(wfi, None);
        match self.b.dice.below(8) {
            0 => (Zone::default(), Vec::new()),
            1 | 2 if may_sleep => (
                Zone {
                    body: vec![wfi],
                    ..Zone::default()
                },
                Vec::new(),
            ),
            _ => self.draw_idempotent_loop(),
        }
    }

    fn draw_idempotent_loop(&mut self) -> (Zone, Vec<Reg>) {
        let [first, second, operands @ ..] = [(); 4].map(|()| {
            let (reg, offset) = (self.b.claim(File::Int), self.constant(Constant::Integer));
            self.b
                .emit(Inst::i(self.b.xlen.load(), reg, self.b.roles.data, offset));
            reg
        });
        let mut readable = operands.to_vec();
        let (mut body, mut written) = (Vec::new(), Vec::new());
        for _ in 0..self.b.dice.within(3..=12) {
            let rd = self.b.dice.pick(&[first, second]);
            let inst = match self.b.dice.below(6) {
                // These finish long after they are issued, which is when precision is hard.
                0 => Inst::i(
                    self.b.xlen.load(),
                    rd,
                    self.b.roles.data,
                    self.constant(Constant::Integer),
                ),
                choice => {
                    let slow = choice == 1 && !self.menu.mul_div.is_empty();
                    let op = self.b.dice.pick(if slow {
                        &self.menu.mul_div
                    } else {
                        &self.menu.alu
                    });
                    self.with_operands(op, rd, |g| g.b.dice.pick(&readable))
                }
            };
            let feature = match inst.op.class() {
                Class::MulDiv => Feature::MulDiv,
                _ => Feature::Arithmetic,
            };
            // A witness that a cut instruction wrote would carry its value from pass to pass.
            let reads = [
                inst.op.rs1().map(|_| inst.rs1),
                inst.op.rs2().map(|_| inst.rs2),
            ];
            let is_idempotent = reads
                .into_iter()
                .flatten()
                .all(|reg| ![first, second].contains(&reg) || written.contains(&reg));
            let stays = self.detail(feature, |_| ()).is_some();
            if !self.b.avoids(inst, None) {
                readable.push(rd);
                if stays && is_idempotent {
                    written.push(rd);
                    body.push(inst);
                }
            }
        }
        (
            Zone {
                body,
                witnesses: vec![first, second],
                resumed: self.b.dice.chance(0.4),
            },
            operands.to_vec(),
        )
    }

    /// Makes an interrupt pending in M-mode, and then enables it by a CSR write or a return.
    fn enable_pending(&mut self, trigger: Trigger) {
        let bit = trigger.interrupt().bit();
        self.b.climb_to_machine_mode();
        let delegated = self.b.csr(Csr::MIDELEG) & bit != 0;
        let by_mie = self.b.dice.chance(0.25) && !delegated;
        self.b.set_csr_field(Csr::MSTATUS, status::MIE, 0);
        self.b
            .set_csr_field(Csr::MIE, bit, if by_mie { 0 } else { bit });
        let polling = control::make_pending(&mut self.b, trigger);

        let set = |csr, bits: u64| Inst::csr(Op::Csrrsi, Reg::ZERO, csr, Reg(bits as u8));
        let enable = if by_mie {
            self.b.emit(set(Csr::MSTATUS, status::MIE));
            let reg = self.b.fresh(File::Int);
            self.b.load_immediate(reg, bit);
            Inst::csr(Op::Csrrs, Reg::ZERO, Csr::MIE, reg)
        } else if self.b.dice.chance(0.6) {
            self.return_into_interrupt(delegated)
        } else if delegated {
            self.b
                .set_csr_field(Csr::MSTATUS, status::SIE | status::SPIE, 0);
            self.enter_mode(Mode::Supervisor);
            set(Csr::SSTATUS, status::SIE)
        } else {
            set(Csr::MSTATUS, status::MIE)
        };
        let handler = if delegated {
            Mode::Supervisor
        } else {
            Mode::Machine
        };
        control::land_at_once(&mut self.b, trigger, polling, handler, enable);
    }

    /// A return that enables the interrupt. That comes first, even if the next fetch would fault.
    fn return_into_interrupt(&mut self, delegated: bool) -> Inst {
        let modes = self.b.profile.modes.all();
        let stays = !delegated && self.weight(Feature::Privilege) == 0.0;
        let mode = if stays {
            Mode::Machine
        } else {
            self.b.dice.pick(&modes[usize::from(delegated)..])
        };
        // Whichever of `mret` and `sret` is drawn, the mode that it leads to has interrupts on.
        let on = self.b.iss().legal_write(Csr::MSTATUS, u64::MAX)
            & (status::MPIE | status::SIE | status::SPIE);
        self.b.set_csr_field(Csr::MSTATUS, on, on);
        let unmapped = self
            .b
            .pages
            .as_ref()
            .filter(|_| mode != Mode::Machine && self.b.csr(Csr::SATP) != 0);
        let faulting = unmapped
            .map(|pages| pages.unmapped_page())
            .or(self.b.profile.memory.hole);
        let pc = match faulting {
            Some(pc) if self.wants(Feature::Exceptions, 0.4) => pc,
            _ => {
                let runway = self.b.stash(&RUNWAY);
                self.b.code_pc(runway, mode)
            }
        };
        self.prepare_return(mode, pc)
    }
}
