//! Several interrupts that are pending at once, and are enabled step by step.
//!
//! All are made pending, and seen in `mip`, while the hart is in M-mode with `MIE` clear. Each step
//! is one CSR write or `xRET`, after which the ISA manual has the hart evaluate its interrupts at
//! once, by fixed priorities. So the ISS knows which one is due, at what pc and in which mode, or
//! that none is. The code between two steps only raises the mode, disables interrupts or clears
//! one, so no interrupt can be taken there. A step in a handler nests the next interrupt, or has it
//! taken right after the return.

use std::ops::Range;

use crate::{
    anchor::{
        control::{self, NOP_SLED, Trigger},
        transparent,
    },
    emit::{
        Emitter, constant, csr, firmware, fragment,
        trap::{self, TrapCsrs},
    },
    generate::kinds::{arithmetic, interrupt, privilege},
    isa::{Csr, Inst, Interrupt, Mode, Op, Reg, status},
    profile::Feature,
};

/// The most CSR writes or `xRET`s with which one test tries to let pending interrupts in.
const MAX_STEPS: usize = 7;

/// An interrupt that has been made pending.
struct PendingInterrupt {
    /// What raised the interrupt.
    trigger: Trigger,
    /// The pcs of the loop that waited for the interrupt to show in `mip`.
    polling: Range<u64>,
}

/// Makes a few interrupts pending on the selected hart, and checks the order in which it takes
/// them.
pub fn write(e: &mut Emitter) {
    let triggers = draw_triggers(e);
    let (held_back, delegated) = (e.rng().bits() & e.rng().bits(), e.rng().bits());
    let all = bits_of(triggers.iter().copied());
    if all == 0 {
        return;
    }
    // Stop the randomly timed machine interrupts if this test raises a machine interrupt itself.
    // Otherwise they stay on, and land among the test's supervisor interrupts.
    if triggers.iter().any(|trigger| trigger.is_machine_level()) {
        transparent::close(e);
    }
    trap::enter_machine_mode(e);
    csr::set_field(e, Csr::MSTATUS, status::MIE, 0);
    let delegable = all & delegable_interrupts(e);
    csr::set_field(e, Csr::MIDELEG, delegable, delegated);
    csr::set_field(e, Csr::MIE, all, !held_back);
    let raise = |trigger| PendingInterrupt {
        trigger,
        polling: control::make_pending(e, trigger),
    };
    let mut pending: Vec<_> = triggers.into_iter().map(raise).collect();

    for _ in 0..MAX_STEPS {
        fragment::optional_part(e, Feature::PendingInterrupts, |e| {
            if !pending.is_empty() && !e.is_nearly_full() {
                try_to_enable(e, &mut pending);
            }
        });
    }
    fragment::bookkeeping(e, |e| {
        for left in pending {
            trap::enter_machine_mode(e);
            csr::set_field(e, Csr::MSTATUS, status::MIE, 0);
            control::clear_interrupt(e, left.trigger.interrupt());
        }
    });
}

/// The `mip` bits of the interrupts that `triggers` raise.
fn bits_of(triggers: impl Iterator<Item = Trigger>) -> u64 {
    triggers.map(|trigger| trigger.interrupt().bit()).sum()
}

/// The bits that `mideleg` can hold, or 0 if the core lacks that CSR.
fn delegable_interrupts(e: &Emitter) -> u64 {
    match e.iss().has_csr(Csr::MIDELEG) {
        true => e.profile().choices.mideleg,
        false => 0,
    }
}

/// Two or three of the core's interrupts, in the order in which they are raised.
fn draw_triggers(e: &mut Emitter) -> Vec<Trigger> {
    let profile = e.profile();
    let is_on = |feature| profile.weight(feature) > 0.0;
    let is_usable = |trigger: &Trigger| {
        let bit = trigger.interrupt().bit();
        let is_there = match trigger {
            Trigger::Timer { .. } => profile.choices.timer && is_on(Feature::Timers),
            Trigger::Software(interrupt) => {
                let is_external = *interrupt == Interrupt::SupervisorExternal;
                e.iss().legal_write(Csr::MIP, bit) != 0
                    && (!is_external || is_on(Feature::ExternalInterrupts))
            }
            _ => is_on(Feature::Ipis),
        };
        is_there && profile.choices.mie & bit != 0 && interrupt::may_be_pending(profile, *trigger)
    };
    let all = [
        Trigger::SelfIpi { toggles: 0 },
        Trigger::Timer { ticks: 0 },
        Trigger::Software(Interrupt::SupervisorExternal),
        Trigger::Software(Interrupt::SupervisorSoftware),
        Trigger::Software(Interrupt::SupervisorTimer),
    ];
    let mut triggers: Vec<_> = all.into_iter().filter(is_usable).collect();
    e.rng().shuffle(&mut triggers);
    let count = e.rng().pick(&[2, 3, 3]);
    triggers.truncate(if is_on(Feature::InterruptPriority) {
        count
    } else {
        1
    });
    triggers.retain(|_| fragment::optional_part(e, Feature::PendingInterrupts, |_| ()).is_some());
    triggers
}

/// Emits an instruction that may enable a pending interrupt, and takes the one that is then due, if
/// any.
fn try_to_enable(e: &mut Emitter, pending: &mut Vec<PendingInterrupt>) {
    let all = bits_of(pending.iter().map(|pending| pending.trigger));
    let inst = prepare_step(e, all);
    let mut after = e.iss().clone();
    after.execute_system(inst, 4);
    after.drive_inputs(all, 0);
    let due = after.pending_interrupt();
    let Some(index) = (pending.iter()).position(|p| Some(p.trigger.interrupt()) == due) else {
        return emit_without_interrupt(e, inst, after.mode);
    };
    let PendingInterrupt { trigger, polling } = pending.remove(index);
    let bit = trigger.interrupt().bit();
    after.take_interrupt(trigger.interrupt());
    control::take_before_others(e, trigger, polling, after.mode, inst, all & !bit);
}

/// Returns a CSR write or `xRET` that may enable an interrupt, and emits the code that sets it up.
fn prepare_step(e: &mut Emitter, pending: u64) -> Inst {
    let (choice, enables) = (e.rng().below(8), e.rng().bits() | e.rng().bits());
    let modes = e.profile().modes.all();
    let mode = e.rng().pick(modes);
    let may_return = e.profile().weight(Feature::Privilege) > 0.0;
    let is_sret_barred = e.iss().csr(Csr::MSTATUS) & status::TSR != 0;
    let held_back = pending & !e.iss().csr(Csr::MIE);
    if e.iss().mode == Mode::User || is_sret_barred || held_back == pending || choice == 0 {
        trap::enter_machine_mode(e);
    }
    let from = e.iss().mode;
    let csrs = TrapCsrs::of(from);
    let (enable, previous) = match from {
        Mode::Machine => (status::MIE, status::MPIE | status::SIE | status::SPIE),
        _ => (status::SIE, status::SPIE),
    };
    let is_enabled = e.iss().csr(csrs.status) & enable != 0;
    let delegated = pending & e.iss().csr(Csr::MIDELEG) & delegable_interrupts(e);
    let (op, csr, bits) = match choice {
        _ if from == Mode::Machine && held_back != 0 && (is_enabled || choice < 2) => {
            (Op::Csrrs, Csr::MIE, held_back)
        }
        0..4 if from == Mode::Machine && is_enabled && delegated != 0 => {
            (Op::Csrrc, Csr::MIDELEG, delegated)
        }
        _ if !may_return || choice < 4 && !is_enabled => (Op::Csrrs, csrs.status, enable),
        _ => {
            let previous = previous & e.iss().legal_write(csrs.status, u64::MAX);
            csr::set_field(e, csrs.status, enable, 0);
            csr::set_field(e, csrs.status, previous, enables);
            let (mode, sled) = (mode.min(from), firmware::place_outside_blocks(e, &NOP_SLED));
            return privilege::prepare_return(e, mode, e.code_pc(sled, mode));
        }
    };
    let link = e.reserved().link;
    constant::load_immediate(e, link, bits);
    Inst::csr(op, Reg::ZERO, csr, link)
}

/// Emits `inst`, after which the hart is in `mode` and must take none of the pending interrupts.
fn emit_without_interrupt(e: &mut Emitter, inst: Inst, mode: Mode) {
    match inst.op {
        Op::Mret | Op::Sret => {
            let next = e.plan_block(0);
            let epc = if inst.op == Op::Mret {
                Csr::MEPC
            } else {
                Csr::SEPC
            };
            csr::update(e, Op::Csrrw, epc, e.code_pc(next.address(), mode));
            e.reserve(4);
            e.end_block_with(inst, next);
        }
        _ => e.emit(inst),
    }
    arithmetic::alu(e);
}
