//! Waits for a debug register to reach a state.

use super::error::DebugError;
use crate::link::Bus;

/// The timeout is counted in reads, not seconds, so that the host's load cannot change a simulated
/// result. On Rocket a read takes some 20 cycles, and the longest command some 3,000.
const MAX_POLLS: usize = 400;

/// Fewer polls do where each takes some hundred cycles: on a board, or over JTAG.
const MAX_SLOW_POLLS: usize = 48;

const READS_PER_POLL: usize = 4;

/// How the gateware reaches the debug registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Parallel,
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
        Transport::Parallel if bus.runs_freely() => (MAX_SLOW_POLLS, READS_PER_POLL),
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
