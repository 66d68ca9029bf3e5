//! The host's way onto a SoC's bus. A board and the simulator stand behind the same driver.
//!
//! A [`Link`] carries accesses, and may lose, double, delay or garble them. The [`Gate`] on top of it
//! makes them reliable, and is the [`Bus`] that all else uses.

mod address;
mod codec;
mod gate;
mod serial;
mod tcp;
#[cfg(test)]
mod tests;
mod udp;

use std::{io, time::Duration};

pub use address::Address;
#[cfg(any(test, fuzzing))]
pub use codec::Packet;
pub use gate::Gate;
use serial::UartBone;
use tcp::LitexServer;
pub use udp::{EtherboneUdp, UdpSettings};

use crate::soc::Queue;

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("no answer to {attempts} requests in {waited:.1?}")]
    Silent { attempts: u32, waited: Duration },
    #[error("{0} attempts in a row failed their checksum")]
    Garbled(u32),
    #[error("the SoC was reset, or another host is driving it")]
    Restarted,
}

pub enum Link {
    Udp(EtherboneUdp),
    Tcp(LitexServer),
    Serial(UartBone),
}

impl Link {
    pub async fn open(address: &Address, queue: Queue) -> Result<Self, LinkError> {
        Ok(match address {
            Address::Udp { host, port } => {
                Self::Udp(EtherboneUdp::to_board(host, *port, queue).await?)
            }
            Address::Tcp { host, port } => {
                Self::Tcp(LitexServer::connect(host, *port, queue.depth).await?)
            }
            Address::Serial { device, baud } => Self::Serial(UartBone::open(device, *baud).await?),
        })
    }

    /// The most words in one request. No other access comes between those of a request.
    fn depth(&self) -> usize {
        match self {
            Self::Udp(link) => link.depth(),
            Self::Tcp(link) => link.depth,
            Self::Serial(link) => link.depth,
        }
    }

    /// Writes to ascending addresses. No link acknowledges that.
    async fn write(&mut self, address: u32, words: &[u32]) -> Result<(), LinkError> {
        let depth = self.depth();
        for (address, words) in (address..).step_by(4 * depth).zip(words.chunks(depth)) {
            match self {
                Self::Udp(link) => link.write(address, words).await?,
                Self::Tcp(link) => link.write(address, words).await?,
                Self::Serial(link) => link.write(address, words).await?,
            }
        }
        Ok(())
    }

    /// Gives a word for each address, though not always the right one.
    async fn read(&mut self, addresses: &[u32]) -> Result<Vec<u32>, LinkError> {
        match self {
            Self::Udp(link) => link.read(addresses).await,
            Self::Tcp(link) => link.read(addresses).await,
            Self::Serial(link) => link.read(addresses).await,
        }
    }

    /// Brings both ends back in step, after answers that were wrong.
    async fn resynchronise(&mut self) -> Result<(), LinkError> {
        match self {
            Self::Serial(link) => link.fall_silent().await,
            Self::Udp(_) | Self::Tcp(_) => Ok(()),
        }
    }
}

/// A reliable bus of 32-bit words at byte addresses.
pub trait Bus: Send {
    /// Writes each word to its address, once and in order.
    fn write_each(
        &mut self,
        writes: &[(u32, u32)],
    ) -> impl Future<Output = Result<(), LinkError>> + Send;

    /// Gives a word for each address. An address may be read more than once.
    fn read(
        &mut self,
        addresses: &[u32],
    ) -> impl Future<Output = Result<Vec<u32>, LinkError>> + Send;

    /// Whether the SoC's clock runs between accesses too.
    fn runs_freely(&self) -> bool {
        false
    }

    /// Writes to ascending addresses.
    fn write(
        &mut self,
        address: u32,
        words: &[u32],
    ) -> impl Future<Output = Result<(), LinkError>> + Send {
        let writes: Vec<_> = (address..).step_by(4).zip(words.iter().copied()).collect();
        async move { self.write_each(&writes).await }
    }

    fn read_word(&mut self, address: u32) -> impl Future<Output = Result<u32, LinkError>> + Send {
        async move { Ok(self.read(&[address]).await?[0]) }
    }

    /// Reads little-endian memory. `length` is a multiple of 4.
    fn read_bytes(
        &mut self,
        address: u32,
        length: usize,
    ) -> impl Future<Output = Result<Vec<u8>, LinkError>> + Send {
        async move {
            let addresses: Vec<_> = (address..).step_by(4).take(length / 4).collect();
            let words = self.read(&addresses).await?;
            Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
        }
    }
}
