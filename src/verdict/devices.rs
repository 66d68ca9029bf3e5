//! Explains a failed check of a workload that uses the gateware's I/O device or its DMA master.

use super::view::RunView;
use crate::program::{
    Algorithm, Invariant,
    device::{ChannelState, DMA_REFUSED},
};

/// Describes a broken invariant: the symptom, what was seen, and why no legal run shows that.
/// `seen` is what the hart logged. `None` unless the invariant is specific to the device or DMA.
pub fn explain(
    run: RunView,
    algorithm: Algorithm,
    invariant: Invariant,
    seen: u64,
) -> Option<(&'static str, String, &'static str)> {
    use {Algorithm::*, Invariant::*};
    let bits = format!("in bits {seen:#x}");
    Some(match (algorithm, invariant) {
        (_, DeviceState { expected }) => {
            wrong_state(ChannelState(expected.0 ^ seen as u32), expected)
        }
        (_, DeviceReads) => (
            "wrong value read",
            format!("the results of the fenced reads add up wrongly, {bits}"),
            "The device counted and hashed the right accesses in the right order. So a load returned \
             other bytes than the device gave it, or extended them wrongly.",
        ),
        (IoMessages, Message) => (
            "wrong message",
            format!("the data differed from what was sent before its flag, {bits}"),
            "Fences order the data before the flag on both harts, and the reply before the next \
             data. So one of them did not order the sets that it names. Words that the table lacks \
             are the device's.",
        ),
        (_, StoreSeen) => (
            "neither store seen",
            "both harts read the old value of the other's word".to_owned(),
            "On each hart a fence orders the store before the load, so the later load must see the \
             earlier store. Words that the table lacks are the device's.",
        ),
        (_, DmaStatus) if seen & u64::from(DMA_REFUSED) != 0 => (
            "transfer refused",
            "the coherent port answered a burst with an error".to_owned(),
            "The burst lies in RAM, and within one page.",
        ),
        (_, DmaStatus) => (
            "register written while busy",
            "a register of the master was written while it had bursts left".to_owned(),
            "Fences order the registers' stores before the doorbell, and the last poll before the \
             next ones. So a store to the device was doubled, or passed a fence.",
        ),
        (_, DmaDigest) => (
            "wrong data read",
            format!("the master's digest of the buffer is wrong, {bits}"),
            "Fences order the owner's stores before the doorbell, and its next ones after the end. \
             So the master missed a dirty line or a buffered store, or a store came too early.",
        ),
        (DmaWrite | RacingDmaWrites, Contents { element }) => {
            let place = run.logged(element).map(|at| format!(" at {at:#x}"));
            let place = place.unwrap_or_default();
            (
                "wrong contents",
                format!("the bytes{place} differed from what the master wrote, {bits}"),
                "The port had answered the write, and a fence orders the load after the status that \
                 said so. So a cache kept a stale copy, the load ran early, or a write-back or an \
                 atomic undid the write.",
            )
        }
        (RacingDmaWrites | RacingDmaReads, Message) => (
            "data behind its flag",
            "the data was older than the flag that was read before it".to_owned(),
            "The data is written before the flag, and read after it. The master starts a burst only \
             when the port has answered the one before. So a copy was stale, or an answer came early.",
        ),
        (RacingDmaWrites | RacingDmaReads, Monotonic) => (
            "value went back",
            "a word was older than it had been in the read before".to_owned(),
            "Its writer stores only rising values, and atomics write back what they read. So a read \
             was stale, or an atomic undid a write of the master.",
        ),
        (DmaWrite | DmaRead | RacingDmaWrites | RacingDmaReads, OwnBits) => (
            "own bits changed",
            format!("bytes that only this hart writes did not hold what it had left, {bits}"),
            "The master and other harts use only the bytes next to them. So a dirty line was lost, or \
             a write went beyond its strobes.",
        ),
        _ => return None,
    })
}

/// Describes how the I/O device's counts or hash of its accesses are wrong: the symptom, what was
/// seen, and why no legal run shows that.
fn wrong_state(seen: ChannelState, expected: ChannelState) -> (&'static str, String, &'static str) {
    /// The explanation for a device that saw more accesses than the program made.
    const TOO_MANY: &str = "An I/O access happens once, and only if its instruction retires. So one \
        was replayed, or was made behind a branch or a trap. If the boot address is not I/O to this \
        core, set `memory.boot_is_io` to false.";
    /// The explanation for a device that saw fewer accesses than the program made.
    const TOO_FEW: &str = "Each I/O access reaches the device as it is. So one was dropped, merged \
        with another, served from a buffer, or passed by the read of the state. If the boot address \
        is not I/O to this core, set `memory.boot_is_io` to false.";
    let count = |excess: i8, noun: &str| {
        let (number, side) = (
            excess.unsigned_abs(),
            if excess > 0 { "many" } else { "few" },
        );
        let plural = if number == 1 { "" } else { "s" };
        format!("the device saw {number} {noun}{plural} too {side}")
    };
    // The device's read and write counts have eight bits and wrap, so take their differences modulo
    // 256.
    let reads = seen.reads().wrapping_sub(expected.reads()) as i8;
    let writes = seen.writes().wrapping_sub(expected.writes()) as i8;
    match (reads, writes) {
        (1.., _) => ("extra read", count(reads, "read"), TOO_MANY),
        (..0, _) => ("missing read", count(reads, "read"), TOO_FEW),
        (0, 1..) => ("extra write", count(writes, "written word"), TOO_MANY),
        (0, ..0) => ("missing write", count(writes, "written word"), TOO_FEW),
        (0, 0) => (
            "wrong order or data",
            format!(
                "the device's hash of the accesses is {:#06x}, expected {:#06x}",
                seen.hash(),
                expected.hash()
            ),
            "The device counted as many reads and writes as were made. So an access passed a fence, \
             or a store had the wrong data, size or place.",
        ),
    }
}
