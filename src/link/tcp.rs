//! LiteX's `litex_server`: Etherbone packets back to back on a TCP stream, answered in order.

use std::{io, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use super::{codec::Packet, error::LinkError, wire_log};

/// The most words in one request. It is small because the server may forward requests to a slow
/// UART, whose commands must end within 100 ms.
const MAX_REQUEST_WORDS: u8 = 64;
/// The time limit for connecting, and for each send or receive.
const TIMEOUT: Duration = Duration::from_secs(20);
/// The first four bytes of every Etherbone packet that the server sends.
const MAGIC: [u8; 4] = [0x4e, 0x6f, 0x10, 0x44];
/// The bytes of an Etherbone reply that come before its data words.
const HEADER_BYTES: usize = 16;
/// The most bytes of the server's greeting that are skipped in the search for a reply.
const MAX_BANNER_BYTES: usize = 1024;

/// A link to a SoC through `litex_server`, in Etherbone packets over TCP.
pub struct LitexServer {
    stream: BufReader<TcpStream>,
    /// The most words in one request.
    depth: usize,
}

async fn with_timeout<T>(work: impl Future<Output = io::Result<T>>) -> Result<T, LinkError> {
    let silent = |_| LinkError::Silent {
        attempts: 1,
        waited: TIMEOUT,
    };
    Ok(timeout(TIMEOUT, work).await.map_err(silent)??)
}

impl LitexServer {
    pub async fn connect(host: &str, port: u16, depth: u8) -> Result<Self, LinkError> {
        let stream = with_timeout(TcpStream::connect((host, port))).await?;
        stream.set_nodelay(true)?;
        tracing::info!("connected to litex_server at {host}:{port}");
        Ok(Self {
            stream: BufReader::new(stream),
            depth: depth.min(MAX_REQUEST_WORDS).into(),
        })
    }

    /// The most words in one request.
    pub fn depth(&self) -> usize {
        self.depth
    }

    async fn send(&mut self, packet: Packet) -> Result<(), LinkError> {
        let bytes = packet.encode();
        wire_log::sent("tcp", &bytes);
        with_timeout(self.stream.write_all(&bytes)).await
    }

    pub async fn write(&mut self, base: u32, words: &[u32]) -> Result<(), LinkError> {
        let words = words.to_vec();
        self.send(Packet::Write { base, words }).await
    }

    pub async fn read(&mut self, addresses: &[u32]) -> Result<Vec<u32>, LinkError> {
        let mut words = Vec::with_capacity(addresses.len());
        for addresses in addresses.chunks(self.depth) {
            let (count, addresses) = (addresses.len(), addresses.to_vec());
            self.send(Packet::Read { tag: 0, addresses }).await?;
            words.extend(with_timeout(self.receive(count)).await?);
        }
        Ok(words)
    }

    /// Waits for the reply to a read of `count` words, and returns those words.
    async fn receive(&mut self, count: usize) -> io::Result<Vec<u32>> {
        let not_litex_server = || io::Error::other("what answers is no litex_server");
        // Skip to Etherbone's magic number: the server first sends a banner, which has no
        // terminator.
        let mut skipped = Vec::new();
        while !skipped.ends_with(&MAGIC) {
            if skipped.len() > MAX_BANNER_BYTES {
                return Err(not_litex_server());
            }
            skipped.push(self.stream.read_u8().await?);
        }
        let mut bytes = MAGIC.to_vec();
        bytes.resize(HEADER_BYTES + 4 * count, 0);
        self.stream.read_exact(&mut bytes[MAGIC.len()..]).await?;
        wire_log::received("tcp", &bytes);
        match Packet::decode(&bytes) {
            Ok(Packet::Write { words, .. }) => Ok(words),
            _ => Err(not_litex_server()),
        }
    }
}
