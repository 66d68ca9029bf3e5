//! The host's access to a SoC's bus, on a board or in the simulator alike.
//!
//! A [`Link`] carries accesses, and may lose, double, delay or garble them. The [`LinkGuard`] on
//! top of it makes them reliable, and is the [`Bus`] that drivers use.

mod address;
mod advice;
mod bus;
mod codec;
mod error;
mod guard;
mod serial;
mod tcp;
#[cfg(test)]
mod tests;
mod transport;
mod udp;
mod wire_log;

pub use address::Address;
pub use advice::what_to_try;
pub use bus::Bus;
#[cfg(any(test, fuzzing))]
pub use codec::Packet;
pub use error::LinkError;
pub use guard::LinkGuard;
pub use transport::Link;
pub use udp::{EtherboneUdp, UdpSettings};
