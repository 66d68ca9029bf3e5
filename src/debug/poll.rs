//! Waits for a debug register to reach a state.

use super::error::DebugError;
use crate::link::Bus;

/// The timeout is counted in reads, not seconds, so that the host's load cannot change a simulated
/// result. On Rocket a read takes some 20 cycles, and the longest command some 3,000.
const MAX_POLLS: usize = 400;

/// A board needs fewer polls, since its clock runs at least some hundred cycles between two
/// requests.
const MAX_POLLS_ON_BOARD: usize = 48;

const READS_PER_POLL: usize = 4;

/// Reads a register until `done` accepts its value.
pub async fn poll(
    bus: &mut impl Bus,
    address: u32,
    done: impl Fn(u32) -> bool + Send,
) -> Result<u32, DebugError> {
    let polls = if bus.runs_freely() {
        MAX_POLLS_ON_BOARD
    } else {
        MAX_POLLS
    };
    for _ in 0..polls {
        let values = bus.read(&[address; READS_PER_POLL]).await?;
        if let Some(&value) = values.iter().find(|&&value| done(value)) {
            return Ok(value);
        }
    }
    tracing::debug!("gave up polling the debug register at {address:#x}");
    Err(DebugError::Unresponsive)
}
