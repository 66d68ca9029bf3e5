//! One interface over the three unreliable transports.

use super::{
    address::Address, error::LinkError, serial::UartBone, tcp::LitexServer, udp::EtherboneUdp,
};
use crate::soc::Description;

/// The baud rate to use if neither `--target` nor the SoC's description states one.
const DEFAULT_BAUD: u32 = 1_000_000;

/// A connection to a SoC. It may lose, double, delay or garble accesses.
pub enum Link {
    Udp(EtherboneUdp),
    Tcp(LitexServer),
    Serial(UartBone),
}

impl Link {
    pub async fn open(address: &Address, soc: &Description) -> Result<Self, LinkError> {
        let queue = soc.etherbone;
        tracing::info!("connecting to {address}");
        Ok(match address {
            Address::Udp { host, port } => {
                Self::Udp(EtherboneUdp::to_board(host, *port, queue).await?)
            }
            Address::Tcp { host, port } => {
                Self::Tcp(LitexServer::connect(host, *port, queue.depth).await?)
            }
            Address::Serial { device, baud } => {
                let baud = baud.or(soc.baud).unwrap_or(DEFAULT_BAUD);
                Self::Serial(UartBone::open(device, baud, soc.uart_queue).await?)
            }
        })
    }

    /// The most words in one request. The SoC does a request's accesses with no other in between.
    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Udp(link) => link.depth(),
            Self::Tcp(link) => link.depth(),
            Self::Serial(link) => link.depth(),
        }
    }

    /// Writes `words` to consecutive word addresses. No transport acknowledges a write.
    pub(super) async fn write(&mut self, address: u32, words: &[u32]) -> Result<(), LinkError> {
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

    /// Reads a word from each address. The words may be garbled.
    pub(super) async fn read(&mut self, addresses: &[u32]) -> Result<Vec<u32>, LinkError> {
        match self {
            Self::Udp(link) => link.read(addresses).await,
            Self::Tcp(link) => link.read(addresses).await,
            Self::Serial(link) => link.read(addresses).await,
        }
    }

    /// Resynchronises the byte stream after garbled replies. Only a serial line needs this.
    pub(super) async fn resynchronise(&mut self) -> Result<(), LinkError> {
        match self {
            Self::Serial(link) => link.drain().await,
            Self::Udp(_) | Self::Tcp(_) => Ok(()),
        }
    }
}
