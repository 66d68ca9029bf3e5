//! Reads the last transfers of each bus from the ring buffers of `gateware/bus_trace.py`.

use crate::{
    link::{Bus, LinkError},
    program::{BusHistory, BusTrace, Stall, StallReason, Transfer},
    soc::{Description, TracedBus, registers::*},
};

const _: () = assert!(TRACE_READ_BYTES as u64 == BusTrace::READ_BYTES);
/// The position, in a bus's status word, of the field that says what the bus waits for.
const REASON_SHIFT: u32 = 5;
/// The bit of a bus's status word that is set when nothing has changed for 1,024 cycles.
const UNCHANGED_BIT: u32 = 1 << 8;

/// The indices of a ring's filled slots, oldest first. `head` is the next slot, plus `slots` once
/// the ring has wrapped.
fn filled_slots(head: u32, slots: u32) -> impl Iterator<Item = u32> {
    let next = head % slots;
    let older = if head & slots != 0 { next } else { slots };
    (older..slots).chain(0..next)
}

/// Reads the last bus transfers of the latest run. `None` if the gateware is too old to keep them.
pub async fn read(bus: &mut impl Bus, soc: &Description) -> Result<Option<BusTrace>, LinkError> {
    let Some(traced) = &soc.traced_buses else {
        return Ok(None);
    };
    let heads = bus.read(&[LAST_PROGRESS, TRACE_READ_HEAD]).await?;
    let slots = filled_slots(heads[1], TRACE_READ_SLOTS).map(|slot| TRACE + 4 * slot);
    let reads = bus.read(&slots.collect::<Vec<_>>()).await?;
    let address = |&unit: &u32| u64::from(soc.ram_base) + u64::from(unit) * BusTrace::READ_BYTES;
    let mut buses = Vec::new();
    for (index, traced) in (0..).zip(traced) {
        let status = bus.read_word(TRACE_BUS_STATUS + 4 * index).await?;
        let ring = TRACE_BUS_RINGS + 4 * TRACE_BUS_SLOTS * index;
        let ring = bus.read_bytes(ring, 4 * TRACE_BUS_SLOTS as usize).await?;
        buses.push(history(traced, status, &Vec::from_iter(words(&ring))));
    }
    Ok(Some(BusTrace {
        last_progress: heads[0].into(),
        new_reads: reads.iter().map(address).collect(),
        buses,
    }))
}

/// Decodes one bus's status word and ring of addresses.
fn history(traced: &TracedBus, status: u32, ring: &[u32]) -> BusHistory {
    let transfer = |slot: u32| Transfer {
        address: (ring[slot as usize] & !3).into(),
        is_write: ring[slot as usize] & 1 != 0,
    };
    let next = status % TRACE_BUS_SLOTS;
    let done = filled_slots(status, TRACE_BUS_SLOTS).filter(|&slot| slot != next);
    let transfers: Vec<_> = done.map(transfer).collect();
    let (offered, accepted) = (Some(transfer(next)), transfers.last().copied());
    let stall = |transfer: Option<_>, reason| transfer.map(|transfer| Stall { transfer, reason });
    let is_still = status & UNCHANGED_BIT != 0;
    BusHistory {
        name: traced.name.clone(),
        hart: traced.hart,
        stall: match status >> REASON_SHIFT & 7 {
            _ if !is_still => None,
            WAIT_ACCEPTANCE => stall(offered, StallReason::NotAccepted),
            WAIT_STROBE => stall(offered, StallReason::NoStrobe),
            WAIT_RESPONSE => stall(accepted, StallReason::NoResponse),
            WAIT_WRITE_DATA => stall(accepted, StallReason::NoWriteData),
            WAIT_RESPONSE_REFUSED => stall(accepted, StallReason::ResponseRefused),
            _ => None,
        },
        transfers,
        is_still,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_is_read_from_its_oldest_slot_and_gives_the_transfer_that_waits() {
        let (name, hart) = ("dbus".to_owned(), Some(1));
        let (traced, ring) = (
            TracedBus { name, hart },
            Vec::from_iter((0..16).map(|n| 4 * n + 1)),
        );
        let text = |status| history(&traced, status, &ring).to_string();
        assert_eq!(text(UNCHANGED_BIT), "dbus of hart 1 made no transfer.");
        assert_eq!(
            text(2 | TRACE_BUS_SLOTS | WAIT_ACCEPTANCE << REASON_SHIFT | UNCHANGED_BIT),
            "dbus of hart 1 waits on its write to 0x8: no slave takes it. Its last transfers: \
             write to 0xc..0x3c, write to 0x0..0x4."
        );
        assert!(
            text(2 | WAIT_WRITE_DATA << REASON_SHIFT | UNCHANGED_BIT).contains("its write to 0x4:")
        );
        assert!(text(2 | WAIT_RESPONSE << REASON_SHIFT).contains("is still busy"));
    }
}
