//! Device accesses around an exception: right before the trapping instruction, right after it
//! (where they must not run), and after the handler.
//!
//! Why they raise no false alarm. An exception is precise: all that precedes it is done once, and
//! nothing that follows it in its block is done. No other hart uses the channel, and the accesses
//! commute. So the final state is known. A branch skips each access that retires if the target has
//! no device.

use std::ops::Range;

use super::{access::Access, channel::Route};
use crate::{
    emit::{Emitter, constant, fragment, operand, ram_map::PRIVATE_BYTES, trap, unsimulated},
    generate::{
        attempt,
        kinds::{memory, privilege},
        workload::results,
    },
    isa::{self, Cause, Inst, Op, Reg, RegFile, fence},
    iss::Prediction,
    profile::Feature,
    program::{
        Activity, Algorithm, CodeRange, Invariant, Participant, Workload,
        device::{ChannelState, STATE},
        layout,
    },
};

/// The selected hart's channel of the test device: the registers that access it, and its expected
/// state.
struct Channel {
    /// Holds the address of the device's page, or zero if the target has no device.
    page: Reg,
    /// Points at the channel.
    base: Reg,
    /// Holds the value that stores write.
    data: Reg,
    /// The destination of loads.
    seen: Reg,
    /// The state that the device's channel must have after the accesses emitted so far.
    state: ChannelState,
    /// The stretches of code written so far, each with a description for reports.
    code: Vec<Participant>,
}

/// Has the selected hart access the device around a few exceptions, and check the device's final
/// state.
pub fn write(e: &mut Emitter) {
    let full_fence = Inst::fence(fence::IORW, fence::IORW);
    let plain = [Op::Beq, Op::Add, Op::Xor, Op::Lw, Op::Sw].map(Inst::new);
    let avoids = |&inst: &Inst| e.supported().avoids(inst);
    if !e.profile().has_traps() || plain.iter().chain([&full_fence]).any(avoids) {
        return;
    }
    let (route, data) = (Route::open(e), e.rng().bits() as i32 as u64);
    let [page, base, data_reg, seen] = [(); 4].map(|()| operand::claim(e, RegFile::Int));
    let mut channel = Channel {
        page,
        base,
        data: data_reg,
        seen,
        state: ChannelState(data as u32),
        code: Vec::new(),
    };
    constant::load_immediate(e, data_reg, data);
    constant::load_immediate(e, base, route.base(e.hart_id() as u64) & e.xlen().mask());
    constant::load_address(e, page, e.map().base + layout::DEVICE_OFFSET);
    e.emit_racing(Inst::i(Op::load_xlen(e.xlen()), page, page, 0));
    if let Route::Physical = route {
        e.emit(Inst::r(Op::Add, base, base, page));
    }
    let set_state = Inst::s(Op::Sw, base, data_reg, STATE);
    let pcs = unsimulated::write(e, &channel.guarded(&[full_fence, set_state, full_fence]));
    channel.record_code(e, "sets the state of its channel".to_owned(), pcs);

    for _ in 0..e.rng().within(1..=3) {
        fragment::optional_part(e, Feature::DeviceAccesses, |e| {
            if !e.is_nearly_full() {
                channel.trap(e, data);
            }
        });
    }
    channel.check(e, full_fence);
    for reg in [page, base, data_reg, seen] {
        e.registers_mut().release(RegFile::Int, reg);
    }
    results::workloads(e).push(Workload {
        algorithm: Algorithm::DeviceAccesses,
        variables: Vec::new(),
        participants: channel.code,
    });
}

impl Channel {
    /// Returns `code`, preceded by a branch that skips it on a target with no device.
    fn guarded(&self, code: &[Inst]) -> Vec<Inst> {
        let skip = Inst::b(Op::Beq, self.page, Reg::ZERO, 4 + 4 * code.len() as i32);
        [skip].iter().chain(code).copied().collect()
    }

    /// Records that the code at `pcs` accesses the device, with `role` to describe it in reports.
    fn record_code(&mut self, e: &Emitter, role: String, pcs: Range<u64>) {
        self.code.push(Participant {
            hart: e.hart_id(),
            role,
            rounds: 1,
            rounds_left: Reg::ZERO,
            code: vec![CodeRange {
                pcs,
                activity: Activity::AccessDevice,
                is_constrained: false,
            }],
        });
    }

    /// Emits an exception with one device access before it, two after it that must not run, and one
    /// after its handler.
    fn trap(&mut self, e: &mut Emitter, data: u64) {
        let (profile, mode) = (e.profile(), e.iss().mode);
        let accesses = [(); 4].map(|()| Access::draw(e.rng(), profile, true));
        let [before, first, second, after] = accesses.map(|access| {
            let reg = if access.writes() {
                self.data
            } else {
                self.seen
            };
            access.instruction(self.base, reg)
        });
        let avoids = |inst| e.supported().avoids(inst);
        if [before, first, second, after].into_iter().any(avoids) {
            return;
        }
        let Some((encoding, cause)) = draw_exception(e) else {
            return;
        };
        let before = self.guarded(&[before]);
        let pc = trap::raise_between(e, &before, (encoding, cause), &[first, second]);
        let end =
            pc + isa::length(encoding).max(e.supported().instruction_alignment as usize) as u64;
        let role = format!("accesses it before the {cause} at {pc:#x}, and must not behind that");
        self.record_code(e, role, pc - 4 * before.len() as u64..end + 8);
        trap::check_exception(e, pc);
        // Return to the mode before the trap, since `base` may be a virtual address that is valid
        // only there.
        if e.iss().mode != mode {
            privilege::enter_mode(e, mode);
        }
        let pcs = unsimulated::write(e, &self.guarded(&[after]));
        self.record_code(e, "accesses it after the handler".to_owned(), pcs);
        for access in [accesses[0], accesses[3]] {
            access.perform(&mut self.state, data, e.xlen());
        }
    }

    /// Logs the bits in which the device's state differs from the expected one.
    fn check(&mut self, e: &mut Emitter, full_fence: Inst) {
        let (expected, link) = (self.state, e.reserved().link);
        constant::load_immediate(e, link, expected.0 as i32 as u64);
        let code = [
            full_fence,
            Inst::i(Op::Lw, self.seen, self.base, STATE),
            Inst::r(Op::Xor, self.page, self.seen, link),
        ];
        let pcs = unsimulated::write(e, &self.guarded(&code));
        let invariant = Invariant::DeviceState { expected };
        results::log_check(e, invariant, pcs.end - 8, self.page, 0);
        self.record_code(e, "reads the state".to_owned(), pcs);
    }
}

/// Draws an instruction that traps, early in a pipeline or late, and sets up its registers. Returns
/// its encoding and the cause.
fn draw_exception(e: &mut Emitter) -> Option<(u32, Cause)> {
    let (choice, op) = (e.rng().below(8), memory::draw_op(e));
    let offset = 1 + e.rng().multiple_below(8, PRIVATE_BYTES - 8);
    let misaligned = e.map().private(e.hart_id()).start + offset;
    let unmapped = match privilege::is_translated(e) {
        true => Some(privilege::page_tables(e).unmapped_page()),
        false => e.profile().memory.hole,
    };
    let inst = match choice {
        0 => Inst::new(Op::Ecall),
        1 => Inst::new(Op::Ebreak),
        2 => return raised_by(e, u32::MAX),
        3 | 4 => memory::prepare_access(e, op, misaligned),
        _ => memory::prepare_access(e, op, unmapped.unwrap_or(misaligned)),
    };
    let encoding = e.encode(inst);
    raised_by(e, encoding)
}

/// `encoding` with the cause of its exception, if it traps and the profile allows that trap.
fn raised_by(e: &Emitter, encoding: u32) -> Option<(u32, Cause)> {
    let Prediction::Traps(exception) = e.predict(encoding) else {
        return None;
    };
    attempt::may_raise(e, encoding, exception.cause).then_some((encoding, exception.cause))
}
