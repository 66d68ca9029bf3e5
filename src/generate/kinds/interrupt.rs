//! How a hart enables an interrupt and waits for it.

use super::{arithmetic, privilege, wrs};
use crate::{
    anchor::{
        control::{self, LandingZone, NOP_SLED, Trigger},
        transparent,
    },
    emit::{Emitter, constant, csr, firmware, fragment, operand, trap},
    generate::{
        constants::{self, ConstantKind},
        kind::Kind,
        rates,
    },
    isa::{self, Class, Csr, Inst, Interrupt, Mode, Op, Reg, RegFile, status},
    iss::Prediction,
    profile::{Feature, Profile},
};

/// The kinds of interrupt code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(
    Feature::PendingInterrupts,
    0.1,
    supervisor_interrupt,
)];

/// Whether an interrupt is enabled before it is raised, or after.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// The interrupt is enabled first, and then lands somewhere in a waiting loop.
    InZone,
    /// The interrupt is pending first, and must be taken as soon as it is enabled.
    Pending,
}

/// Whether the profile lets the interrupt of `trigger` be pending before it is enabled. Revision 1
/// of the generator always does, since its programs must not change.
pub fn may_be_pending(profile: &Profile, trigger: Trigger) -> bool {
    matches!(trigger, Trigger::SelfIpi { .. } | Trigger::Software(_))
        || profile.generator == 1
        || profile.weight(Feature::AsynchronousPendingInterrupts) > 0.0
}

/// Makes a supervisor interrupt pending by writing `mip`, and takes it, in S-mode if it is
/// delegated.
pub fn supervisor_interrupt(e: &mut Emitter) {
    let interrupt = e
        .rng()
        .pick(&[Interrupt::SupervisorSoftware, Interrupt::SupervisorTimer]);
    if e.iss().legal_write(Csr::MIP, interrupt.bit()) != 0 {
        take(e, Trigger::Software(interrupt), Arrival::Pending);
    }
}

/// Has the selected hart enable the interrupt of `trigger` and take it, in the order that `arrival`
/// says.
pub fn take(e: &mut Emitter, trigger: Trigger, arrival: Arrival) {
    if trigger.is_machine_level() {
        transparent::close(e);
    }
    match arrival {
        Arrival::InZone => {
            enable(e, trigger.interrupt());
            wait_in_zone(e, trigger);
        }
        Arrival::Pending => enable_pending(e, trigger),
    }
}

/// Takes an interrupt that the selected hart has enabled, somewhere in a random loop.
pub fn wait_in_zone(e: &mut Emitter, trigger: Trigger) {
    let (mut zone, operands) = draw_zone(e);
    // The handler of Sstc's timer interrupt may have to trap to M-mode, so it cannot return to the
    // loop.
    zone.resumed &= trigger.interrupt() != Interrupt::SupervisorTimer;
    control::take_in_zone(e, trigger, &zone);
    for reg in operands {
        e.registers_mut().release(RegFile::Int, reg);
    }
}

/// Enables a machine interrupt, and sometimes moves to a lower mode to take it there.
fn enable(e: &mut Emitter, interrupt: Interrupt) {
    if e.iss().csr(Csr::MIE) & interrupt.bit() == 0 {
        trap::enter_machine_mode(e);
        csr::update(e, Op::Csrrs, Csr::MIE, interrupt.bit());
    }
    if rates::chance(e, Feature::Privilege, 0.4) {
        fragment::optional_part(e, Feature::Privilege, |e| {
            if e.iss().mode == Mode::Machine {
                privilege::lower_mode(e);
            }
        });
    }
    if e.iss().mode == Mode::Machine {
        csr::set_field(e, Csr::MSTATUS, status::MIE, status::MIE);
    }
}

/// Draws a loop in which to wait for an interrupt. Also returns the registers that the loop reads,
/// which the caller releases.
fn draw_zone(e: &mut Emitter) -> (LandingZone, Vec<Reg>) {
    let wfi = Inst::new(Op::Wfi);
    let may_sleep = e.predict(isa::encode(wfi)) == Prediction::Retires && !e.avoids_in_zone(wfi);
    match e.rng().below(8) {
        0 => (LandingZone::default(), Vec::new()),
        1 | 2 if may_sleep => (
            LandingZone {
                body: vec![wrs::in_place_of_wfi(e).unwrap_or(wfi)],
                ..LandingZone::default()
            },
            Vec::new(),
        ),
        _ => draw_idempotent_loop(e),
    }
}

/// Draws a loop in which to wait for an interrupt, whose arithmetic and loads compute the same in
/// every iteration. Also returns the registers that the loop reads, which the caller releases.
fn draw_idempotent_loop(e: &mut Emitter) -> (LandingZone, Vec<Reg>) {
    let supported = e.supported();
    let [first, second, operands @ ..] = [(); 4].map(|()| {
        let (reg, offset) = (
            operand::claim(e, RegFile::Int),
            constants::random_offset(e, ConstantKind::Integer),
        );
        e.emit(Inst::i(
            Op::load_xlen(e.xlen()),
            reg,
            e.reserved().data,
            offset,
        ));
        reg
    });
    let mut readable = operands.to_vec();
    let (mut body, mut written) = (Vec::new(), Vec::new());
    for _ in 0..e.rng().within(3..=12) {
        let rd = e.rng().pick(&[first, second]);
        let inst = match e.rng().below(6) {
            // Loads and divisions finish long after they issue, which makes a precise trap hard.
            0 => Inst::i(
                Op::load_xlen(e.xlen()),
                rd,
                e.reserved().data,
                constants::random_offset(e, ConstantKind::Integer),
            ),
            choice => {
                let slow = choice == 1 && !supported.mul_div.is_empty();
                let op = e.rng().pick(if slow {
                    &supported.mul_div
                } else {
                    &supported.alu
                });
                arithmetic::with_operands(e, op, rd, |e| e.rng().pick(&readable))
            }
        };
        let feature = match inst.op.class() {
            Class::MulDiv => Feature::MulDiv,
            _ => Feature::Arithmetic,
        };
        // Keep `inst` only if this iteration has already written each loop result that it reads.
        // The reducer may have dropped the writer, and a value would then carry over between
        // iterations.
        let reads = [
            inst.op.rs1().map(|_| inst.rs1),
            inst.op.rs2().map(|_| inst.rs2),
        ];
        let is_idempotent = reads
            .into_iter()
            .flatten()
            .all(|reg| ![first, second].contains(&reg) || written.contains(&reg));
        let is_kept = fragment::optional_part(e, feature, |_| ()).is_some();
        if !e.avoids_in_zone(inst) {
            readable.push(rd);
            if is_kept && is_idempotent {
                written.push(rd);
                body.push(inst);
            }
        }
    }
    (
        LandingZone {
            body,
            witnesses: vec![first, second],
            resumed: e.rng().chance(0.4),
        },
        operands.to_vec(),
    )
}

/// Makes an interrupt pending in M-mode, and then enables it by a CSR write or a return.
fn enable_pending(e: &mut Emitter, trigger: Trigger) {
    let bit = trigger.interrupt().bit();
    trap::enter_machine_mode(e);
    let delegated = e.iss().csr(Csr::MIDELEG) & bit != 0;
    let by_mie = e.rng().chance(0.25) && !delegated;
    csr::set_field(e, Csr::MSTATUS, status::MIE, 0);
    csr::set_field(e, Csr::MIE, bit, if by_mie { 0 } else { bit });
    let polling = control::make_pending(e, trigger);

    let set = |csr, bits: u64| Inst::csr(Op::Csrrsi, Reg::ZERO, csr, Reg(bits as u8));
    let enable = if by_mie {
        e.emit(set(Csr::MSTATUS, status::MIE));
        let reg = operand::destination(e, RegFile::Int);
        constant::load_immediate(e, reg, bit);
        Inst::csr(Op::Csrrs, Reg::ZERO, Csr::MIE, reg)
    } else if e.rng().chance(0.6) {
        return_into_interrupt(e, delegated)
    } else if delegated {
        csr::set_field(e, Csr::MSTATUS, status::SIE | status::SPIE, 0);
        privilege::enter_mode(e, Mode::Supervisor);
        set(Csr::SSTATUS, status::SIE)
    } else {
        set(Csr::MSTATUS, status::MIE)
    };
    let handler = if delegated {
        Mode::Supervisor
    } else {
        Mode::Machine
    };
    control::take_when_enabled(e, trigger, polling, handler, enable);
}

/// Sets up and returns an `mret` or `sret` that enables the pending interrupt. At times its target
/// would fault on fetch, and the interrupt must be taken first.
fn return_into_interrupt(e: &mut Emitter, delegated: bool) -> Inst {
    let modes = e.profile().modes.all();
    let stays_in_machine_mode = !delegated && e.profile().weight(Feature::Privilege) == 0.0;
    let mode = if stays_in_machine_mode {
        Mode::Machine
    } else {
        e.rng().pick(&modes[usize::from(delegated)..])
    };
    // Whichever of `mret` and `sret` is drawn, the mode that it leads to has interrupts on.
    let on =
        e.iss().legal_write(Csr::MSTATUS, u64::MAX) & (status::MPIE | status::SIE | status::SPIE);
    csr::set_field(e, Csr::MSTATUS, on, on);
    let unmapped = e
        .page_tables()
        .filter(|_| mode != Mode::Machine && e.iss().csr(Csr::SATP) != 0);
    let faulting = unmapped
        .map(|pages| pages.unmapped_page())
        .or(e.profile().memory.hole);
    let pc = match faulting {
        Some(pc) if rates::chance(e, Feature::Exceptions, 0.4) => pc,
        _ => {
            let sled = firmware::place_outside_blocks(e, &NOP_SLED);
            e.code_pc(sled, mode)
        }
    };
    privilege::prepare_return(e, mode, pc)
}
