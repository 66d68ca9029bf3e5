//! Waits for a debug register to reach a state.

use super::error::DebugError;
use crate::link::Bus;

/// The most polls before a debug register counts as unresponsive. Counting polls, not seconds,
/// keeps the host's load from changing a simulated result. On Rocket a read takes about 20 cycles,
/// and the longest command about 3,000.
const MAX_POLLS: usize = 400;

/// The most polls on a board or over JTAG. Fewer suffice there, because each takes hundreds of
/// cycles.
const MAX_SLOW_POLLS: usize = 48;

/// How often one poll of a directly wired register reads it, all in one round trip.
const READS_PER_POLL: usize = 4;

/// How the gateware reaches the debug registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    /// The registers are wired straight to the SoC's bus.
    Parallel,
    /// The registers are behind a JTAG debug transport module.
    Jtag,
}

/// Reads a register until `done` accepts its value.
pub async fn poll(
    bus: &mut impl Bus,
    transport: Transport,
    address: u32,
    done: impl Fn(u32) -> bool + Send,
) -> Result<u32, DebugError> {
    let (polls, reads) = match transport {
        Transport::Jtag => (MAX_SLOW_POLLS, 1),
        Transport::Parallel if bus.has_free_running_clock() => (MAX_SLOW_POLLS, READS_PER_POLL),
        Transport::Parallel => (MAX_POLLS, READS_PER_POLL),
    };
    for _ in 0..polls {
        let values = bus.read(&[address; READS_PER_POLL][..reads]).await?;
        if let Some(&value) = values.iter().find(|&&value| done(value)) {
            return Ok(value);
        }
    }
    tracing::debug!("gave up polling the debug register at {address:#x}");
    Err(DebugError::Unresponsive)
}
