//! Tests in which the DMA master and the harts race on the same words.
//!
//! Why they raise no false alarm. The master has one burst under way at a time, so its accesses are
//! ordered as those of a hart with a fence after each. One side writes rising values, first to the
//! data and then to the flag. The other reads the flag and then the data. So neither word goes
//! back, and the data is never behind the flag. The harts' atomics write back what they read, which
//! changes no value unless a write of the master falls between their load and their store. No AMO
//! may allow that, and the manual has an SC fail after a device's write to the bytes of its LR.

use super::{
    bystander::{self, ROUNDS_PER_TRANSFER},
    channel::Route,
    dma_master::Master,
    io_order::order,
    transfer::Transfer,
};
use crate::{
    generate::{
        locks::{Member, Variable, Variables},
        workload::{
            atomics::{self, Operation},
            ordering::{self, Ordering},
            signals,
            writer::Writer,
        },
    },
    isa::{Op, Reg, fence},
    program::{Activity, Invariant, device::DMA_STEP},
};

/// The DMA master writes rising values. This is the increase from one single-beat burst to the
/// next.
const BURST_STEP: u64 = 2 * DMA_STEP as u64;

/// Has the DMA master write rising values, while harts check that they see them in order.
pub fn writes(variables: &mut Variables, members: &mut [Member], routes: &[Route]) {
    let shapes = [(1, 0), (4, 0), (12, 0), (2, 8), (2, 64), (2, 128), (4, 64)];
    let (bursts, stride) = variables.rng().pick(&shapes);
    let mut transfer = Transfer::of_words(variables, "data", (bursts, stride), true);
    let (data, flag) = (transfer.first, transfer.add_last(variables, "flag"));
    // How much greater the flag's value is than the data's when a transfer has ended.
    let lead = (bursts as u64 - 1) * BURST_STEP;
    let upper_word = transfer.fields[0].offset as u64 / 4 * DMA_STEP as u64;
    let [driver, others @ ..] = members else {
        return;
    };

    let master = Master::open(driver.writer(), routes[0], variables, &transfer);
    driver.each_round(
        variables,
        "has the master write rising values",
        |w, _, round| {
            let (value, last) = (w.variable(1), w.variable(1 + lead + upper_word));
            let (flag, seen, address) = (round.bases().at(flag), w.temporary(), w.temporary());
            master.program(w, value);
            master.run(w, fence::R);
            w.set_activity(Activity::Read);
            order(w, fence::I, fence::R);
            w.load(seen, flag);
            w.binary(Op::Xor, seen, seen, last);
            w.immediate(Op::Addi, address, flag.base, flag.offset);
            w.expect_contents(seen, address);
            let step = w.constant(bursts as u64 * BURST_STEP);
            w.binary(Op::Add, value, value, step);
            w.binary(Op::Add, last, last, step);
        },
    );
    master.close(driver.writer());

    for member in others {
        if member.round().member_index() > 1 && member.writer().rng().chance(0.4) {
            bystander::draft(variables, std::slice::from_mut(member), &mut transfer);
        } else {
            let lead = if stride == 0 { 0 } else { lead };
            check_write_order(variables, member, [data, flag], lead);
        }
    }
}

/// Has `member` read the flag and then the data, and check that the data's value is at most `lead`
/// below the flag's.
fn check_write_order(
    variables: &mut Variables,
    member: &mut Member,
    [data, flag]: [Variable; 2],
    lead: u64,
) {
    member.set_rounds(member.round().count() * ROUNDS_PER_TRANSFER);
    let w = member.writer();
    let is_atomic = w.rng().chance(0.5) && atomics::can_update(w, 4);
    if w.rng().chance(0.5) {
        w.prefer_lr_sc();
    }
    let role = match is_atomic {
        true => "atomically rewrites the flag, and then reads the data",
        false => "reads the flag and then the data",
    };
    member.each_round(variables, role, |w, _, round| {
        let (data, flag) = (round.bases().at(data), round.bases().at(flag));
        let (seen_flag, seen_data) = (w.temporary(), w.temporary());
        w.set_activity(Activity::Read);
        if is_atomic {
            let operation = w
                .rng()
                .pick(&[Operation::Or, Operation::Add, Operation::Xor]);
            atomics::update(w, operation, seen_flag, flag, Reg::ZERO, Ordering::RELAXED);
        } else {
            w.load(seen_flag, flag);
        }
        ordering::order_loads(w, &[seen_flag], fence::R, &[data.base]);
        w.load(seen_data, data);
        let lead = w.constant(lead);
        w.binary(Op::Add, seen_data, seen_data, lead);
        w.binary(Op::Sltu, seen_data, seen_data, seen_flag);
        w.expect_zero(Invariant::Message, seen_data);
        expect_rising(w, seen_flag);
    });
}

/// Has a hart write rising values to a data word and a flag, while the DMA master reads both. The
/// master reports only a checksum, three times the flag plus the data. The flag's count is in its
/// upper half, so that both values can be recovered from that checksum.
pub fn reads(variables: &mut Variables, members: &mut [Member], routes: &[Route]) {
    let stride = variables.rng().pick(&[8, 64, 64, 128]);
    let mut transfer = Transfer::of_words(variables, "flag", (2, stride), false);
    let (flag, data) = (transfer.first, transfer.add_last(variables, "data"));
    let [driver, writer, others @ ..] = members else {
        return;
    };

    let master = Master::open(driver.writer(), routes[0], variables, &transfer);
    driver.each_round(
        variables,
        "has the master read the flag and then the data",
        |w, _, _| {
            let [digest, data, other] = [(); 3].map(|()| w.temporary());
            master.program(w, Reg::ZERO);
            master.run(w, 0);
            master.read_digest(w, digest);
            w.difference(data, digest, Reg::ZERO, 2);
            w.immediate(Op::Slli, other, data, 1);
            w.binary(Op::Add, data, data, other);
            w.immediate(Op::Srli, other, digest, 16);
            w.binary(Op::Sltu, other, data, other);
            w.expect_zero(Invariant::Message, other);
            expect_rising(w, digest);
        },
    );
    master.close(driver.writer());

    writer.set_rounds(writer.round().count() * ROUNDS_PER_TRANSFER);
    writer.each_round(
        variables,
        "writes rising data and then the flag",
        |w, _, round| {
            let (count, shifted) = (w.variable(0), w.temporary());
            w.set_activity(Activity::Write);
            w.immediate(Op::Addi, count, count, 1);
            w.immediate(Op::Slli, shifted, count, 16);
            w.store(round.bases().at(data), count);
            signals::store_release(w, round.bases().at(flag), shifted, fence::W);
        },
    );
    bystander::draft(variables, others, &mut transfer);
}

/// Checks that `value` is no less than it was in the previous iteration.
fn expect_rising(w: &mut Writer, value: Reg) {
    w.scope(|w| {
        let (previous, has_fallen) = (w.variable(0), w.temporary());
        w.binary(Op::Sltu, has_fallen, value, previous);
        w.expect_zero(Invariant::Monotonic, has_fallen);
        w.copy(previous, value);
    });
}
