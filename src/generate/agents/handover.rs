//! A buffer that a hart and the DMA master use in turns, as with a device driver.
//!
//! Why it raises no false alarm. The hart that owns the buffer touches it only between transfers: a
//! fence with `o` orders its accesses before the doorbell, and one with `i` orders the status read
//! before its next accesses. If the owner is not the hart that drives the master, two flags in RAM
//! extend that order to the owner. So the owner must read what the master wrote, and the master
//! what the owner wrote. Meanwhile the lines are dirty or shared in the caches of the owner and of
//! other harts.

use super::{
    bystander,
    channel::{self, Route},
    dma_master::Master,
    io_order::order,
    transfer::{Field, Transfer},
};
use crate::{
    generate::{
        locks::{Member, Variables},
        workload::{
            ordering, signals, sizes,
            writer::{Location, Writer},
        },
    },
    isa::{Op, Reg, fence},
    program::{Activity, Invariant, device::DMA_STEP, layout},
};

/// What the hart that owns the DMA buffer does with it in each round.
struct BufferOwner<'a> {
    /// The DMA transfer that reads or writes the buffer.
    transfer: &'a Transfer,
    /// The increment between the successive values that are written to the buffer.
    step: u64,
    /// Whether the owner first stores to the bytes that the master overwrites, to make their lines
    /// dirty.
    dirties: bool,
}

/// Has the DMA master fill a buffer, which a hart then checks.
pub fn to_memory(variables: &mut Variables, members: &mut [Member], routes: &[Route]) {
    draft(variables, members, routes[0], true);
}

/// Has a hart fill a buffer, which the DMA master then reads.
pub fn from_memory(variables: &mut Variables, members: &mut [Member], routes: &[Route]) {
    draft(variables, members, routes[0], false);
}

/// Drafts a test in which a hart and the DMA master use a buffer in turns. The master writes the
/// buffer if `writes`, and otherwise reads it.
fn draft(variables: &mut Variables, members: &mut [Member], route: Route, writes: bool) {
    let mut transfer = Transfer::draw(variables, writes);
    let owner = BufferOwner {
        transfer: &transfer,
        step: sizes::draw_increment(variables.rng()),
        dirties: variables.rng().chance(0.5),
    };
    let is_split = variables.rng().chance(0.4);
    let bystanders = match members {
        [driver, partner, rest @ ..] if is_split && partner.round().member_index() == 1 => {
            draft_with_two_harts(variables, [driver, partner], route, &owner);
            rest
        }
        [driver, rest @ ..] => {
            draft_with_one_hart(variables, driver, route, &owner);
            rest
        }
        [] => return,
    };
    bystander::draft(variables, bystanders, &mut transfer);
}

/// Drafts the case in which one hart both drives the DMA master and owns the buffer.
fn draft_with_one_hart(
    variables: &mut Variables,
    driver: &mut Member,
    route: Route,
    owner: &BufferOwner,
) {
    let writes = owner.transfer.command.writes;
    let master = Master::open(driver.writer(), route, variables, owner.transfer);
    let role = match writes {
        true => "has the master fill the buffer, and reads it",
        false => "fills the buffer, and has the master read it",
    };
    driver.each_round(variables, role, |w, _, round| {
        let region_base = round.bases().at(owner.transfer.first).base;
        let (value, digest) = (owner.next_value(w), w.temporary());
        master.program(w, if writes { value } else { Reg::ZERO });
        let touched = owner.prepare(w, region_base, value, digest);
        master.run(w, touched);
        if writes {
            w.set_activity(Activity::Read);
            order(w, fence::I, fence::R | touched);
            owner.check_contents(w, region_base, value);
        } else {
            let seen = w.temporary();
            master.read_digest(w, seen);
            w.expect_equal(Invariant::DmaDigest, seen, digest, 4);
            order(w, fence::I, fence::W);
        }
    });
    master.close(driver.writer());
}

/// Drafts the case in which `partner` owns the buffer, so that the transfers that `driver` starts
/// hit lines in another hart's cache.
fn draft_with_two_harts(
    variables: &mut Variables,
    [driver, partner]: [&mut Member; 2],
    route: Route,
    owner: &BufferOwner,
) {
    let writes = owner.transfer.command.writes;
    let [ready, done, reported] = ["ready", "done", "digest"].map(|name| variables.add(name, 4, 0));
    let rounds = driver.round().count().min(partner.round().count());
    driver.set_rounds(rounds);
    partner.set_rounds(rounds);

    let master = Master::open(driver.writer(), route, variables, owner.transfer);
    driver.each_round(
        variables,
        "runs the master for the buffer's owner",
        |w, _, round| {
            let value = if writes {
                owner.next_value(w)
            } else {
                Reg::ZERO
            };
            master.program(w, value);
            wait_for_round(w, round.bases().at(ready));
            master.run(w, fence::R);
            if writes {
                order(w, fence::I, fence::W);
            } else {
                let digest = w.temporary();
                master.read_digest(w, digest);
                order(w, fence::I, fence::W);
                w.store(round.bases().at(reported), digest);
                ordering::order(w, fence::W, fence::W);
            }
            w.store(round.bases().at(done), w.rounds_left());
        },
    );
    master.close(driver.writer());

    let end = partner.writer().scope(|w| {
        let page = w.temporary();
        channel::skip_if_absent(w, layout::DMA_OFFSET, page)
    });
    let role = match writes {
        true => "owns the buffer, and reads what the master wrote",
        false => "owns the buffer, and fills it for the master",
    };
    partner.each_round(variables, role, |w, _, round| {
        let bases = round.bases();
        let region_base = bases.at(owner.transfer.first).base;
        let (value, digest) = (owner.next_value(w), w.temporary());
        let touched = owner.prepare(w, region_base, value, digest);
        signals::store_release(w, bases.at(ready), w.rounds_left(), touched | fence::R);
        wait_for_round(w, bases.at(done));
        w.set_activity(Activity::Read);
        ordering::order(w, fence::R, fence::RW);
        if writes {
            owner.check_contents(w, region_base, value);
        } else {
            let seen = w.temporary();
            w.load(seen, bases.at(reported));
            w.expect_equal(Invariant::DmaDigest, seen, digest, 4);
        }
    });
    partner.writer().bind(end);
}

/// Waits until the flag at `at` holds the current round's number.
fn wait_for_round(w: &mut Writer, at: Location) {
    w.scope(|w| {
        let seen = w.temporary();
        signals::wait_until(w, seen, at, |w, retry| {
            w.branch(Op::Bne, seen, w.rounds_left(), retry)
        });
    });
}

/// The location of a field in the doubleword that `base` points at.
fn field_at(base: Reg, Field { offset, size }: Field) -> Location {
    Location { base, offset, size }
}

impl BufferOwner<'_> {
    /// Computes the value from which this round's series of buffer values starts, and gives its
    /// register.
    fn next_value(&self, w: &mut Writer) -> Reg {
        let (value, step) = (w.variable(0), w.constant(self.step));
        w.binary(Op::Add, value, value, step);
        value
    }

    /// Readies the buffer for a transfer, and returns the fence set of the accesses that must
    /// precede the transfer. If the master is to read, `digest` gets the digest that it must
    /// compute.
    fn prepare(&self, w: &mut Writer, region_base: Reg, value: Reg, digest: Reg) -> u8 {
        w.set_activity(Activity::Write);
        if !self.transfer.command.writes {
            self.fill(w, region_base, value, digest);
            return fence::W;
        }
        if !self.dirties {
            return fence::R;
        }
        self.transfer
            .for_each_doubleword(w, region_base, |w, pointer| {
                for &field in &self.transfer.fields {
                    w.store(field_at(pointer, field), pointer);
                }
            });
        fence::RW
    }

    /// Fills the buffer with a rising series of values that starts after `value`, and computes
    /// their checksum in `digest`.
    fn fill(&self, w: &mut Writer, region_base: Reg, value: Reg, digest: Reg) {
        let (step, bits) = (w.constant(self.step), 8 * w.xlen().bytes() as i32);
        w.copy(digest, Reg::ZERO);
        self.transfer
            .for_each_doubleword(w, region_base, |w, pointer| {
                let term = w.temporary();
                for &field in &self.transfer.fields {
                    w.binary(Op::Add, value, value, step);
                    w.immediate(Op::Slli, term, digest, 1);
                    w.binary(Op::Add, digest, digest, term);
                    if field.size == 4 {
                        w.binary(Op::Add, digest, digest, value);
                    } else {
                        let unused = bits - 8 * field.size as i32;
                        w.immediate(Op::Slli, term, value, unused);
                        w.immediate(Op::Srli, term, term, unused - 8 * (field.offset % 4));
                        w.binary(Op::Add, digest, digest, term);
                    }
                    // The store comes last, so that the final one is as close to the doorbell write as
                    // possible.
                    w.store(field_at(pointer, field), value);
                }
            });
    }

    /// Checks that the buffer holds the series of values that the DMA master writes when it starts
    /// from `value`.
    fn check_contents(&self, w: &mut Writer, region_base: Reg, value: Reg) {
        w.scope(|w| {
            let [low_word, expected, seen, differences] = [(); 4].map(|()| w.temporary());
            w.copy(low_word, value);
            self.transfer
                .for_each_doubleword(w, region_base, |w, pointer| {
                    w.copy(differences, Reg::ZERO);
                    for &field in &self.transfer.fields {
                        w.load(seen, field_at(pointer, field));
                        w.immediate(Op::Addi, expected, low_word, field.offset / 4 * DMA_STEP);
                        if field.offset % 4 != 0 {
                            w.immediate(Op::Srli, expected, expected, 8 * (field.offset % 4));
                        }
                        w.difference(seen, seen, expected, field.size);
                        w.binary(Op::Or, differences, differences, seen);
                    }
                    w.expect_contents(differences, pointer);
                    w.immediate(Op::Addi, low_word, low_word, 2 * DMA_STEP);
                });
        });
    }
}
