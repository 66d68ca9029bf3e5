//! Fuzzes the host's side of the link to a board. A finding is replayed on a mock SoC on loopback.
//! The mock keeps correct sequence numbers and digests, but its registers, logs and corrupt packets
//! come from the input.

use std::{collections::HashMap, io, net::Ipv4Addr, sync::LazyLock, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, UdpSocket},
    runtime::{Builder, Runtime},
};

use super::fuzz_input::FuzzInput;
use crate::{
    backend::{BackendLauncher, targets::board::Board},
    finding::StoredFinding,
    link::{Address, Packet},
    runner::Runner,
    soc::{DebugKind, Description, registers::*},
    triage::{ReplayRuns, replay},
};

/// The single-threaded Tokio runtime that all fuzz inputs share.
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
/// The stored finding that every fuzz input replays on the mock SoC.
static FINDING: LazyLock<StoredFinding> = LazyLock::new(|| {
    StoredFinding::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/finding-v1").as_ref())
        .unwrap()
});
/// The description of the mock SoC, from a LiteX `csr.csv` fixture.
static SOC: LazyLock<Description> =
    LazyLock::new(|| Description::parse(include_str!("../../tests/fixtures/csr/csr.csv")).unwrap());

/// The fuzz target for the link to a board. Decodes `bytes` as a packet, and then uses them as a
/// mock board's answers, until the host gives up or the bytes run out.
pub fn link(bytes: &[u8]) {
    if let Ok(packet) = Packet::decode(bytes) {
        assert_eq!(Packet::decode(&packet.encode()), Ok(packet));
    }
    RUNTIME
        .block_on(replay_against_mock(FuzzInput::new(bytes)))
        .unwrap();
}

/// Replays `FINDING` on a mock board on loopback, whose settings and answers come from `input`.
async fn replay_against_mock(mut input: FuzzInput<'_>) -> io::Result<()> {
    let (mut stored, mut description) = (FINDING.clone(), SOC.clone());
    stored.record.earlier_runs = input.below(3) as u32;
    stored.record.block_snapshots = input.below(4) == 0;
    description.debug = [DebugKind::None, DebugKind::Riscv, DebugKind::VexRiscv][input.below(3)];
    description.line_size = 64 * input.below(2) as u32;
    let (host, any_port) = (Ipv4Addr::LOCALHOST.to_string(), (Ipv4Addr::LOCALHOST, 0));
    let run = async |address| {
        let launcher = Board {
            address,
            description,
            patience: Duration::ZERO,
            recovery: Vec::new(),
            notify: |_| {},
        };
        let profile = &stored.record.setup.soc;
        if let Ok(backend) = launcher.start(profile).await {
            let _ = replay(
                &stored,
                &mut Runner::new(backend, profile),
                ReplayRuns::Exactly(1),
            )
            .await;
        }
        Ok(())
    };
    if input.below(8) == 7 {
        let listener = TcpListener::bind(any_port).await?;
        let port = listener.local_addr()?.port();
        tokio::select! {
            ended = run(Address::Tcp { host, port }) => ended,
            ended = send_raw_bytes(listener, input.remaining()) => ended,
        }
    } else {
        let socket = UdpSocket::bind(any_port).await?;
        let port = socket.local_addr()?.port();
        tokio::select! {
            ended = run(Address::Udp { host, port }) => ended,
            ended = MockSoc::new(input).serve(socket) => ended,
        }
    }
}

/// Plays a `litex_server` that answers with `bytes`, whatever the host asks.
async fn send_raw_bytes(listener: TcpListener, bytes: &[u8]) -> io::Result<()> {
    let (mut stream, _) = listener.accept().await?;
    drop(listener);
    // Close with a reset, or connections in TIME_WAIT would use up the ports.
    stream.set_zero_linger()?;
    // Ignore errors, because the host may hang up at any time.
    let _ = stream.write_all(bytes).await;
    let _ = stream.shutdown().await;
    let _ = stream.read_to_end(&mut Vec::new()).await;
    Ok(())
}

/// A stand-in for a board, which answers the host's packets with values from the fuzzer's input.
struct MockSoc<'a> {
    input: FuzzInput<'a>,
    /// The last word that was written to or read from each offset of the SoC's window.
    words: HashMap<u32, u32>,
    /// The value of the `SEQUENCE` register: how many writes to `WRITE_ADDRESS` have come.
    sequence: u32,
    /// The running hash of the words that the host has read since it last read `READ_DIGEST`.
    digest: u32,
}

impl<'a> MockSoc<'a> {
    fn new(input: FuzzInput<'a>) -> Self {
        Self {
            input,
            words: HashMap::new(),
            sequence: 0,
            digest: DIGEST_START,
        }
    }

    /// Answers the host's packets until the input runs out. Before some replies, it also sends a
    /// garbled copy of the reply.
    async fn serve(mut self, socket: UdpSocket) -> io::Result<()> {
        let mut request = [0; 2048];
        while !self.input.is_empty() {
            let (length, host) = socket.recv_from(&mut request).await?;
            let request = Packet::decode(&request[..length]).expect("the host sends valid packets");
            let before = self.input.remaining().len();
            let Some(reply) = self.answer(request).map(|reply| reply.encode()) else {
                continue;
            };
            if self.input.remaining().len() < before && self.input.below(16) == 15 {
                let mut garbled = reply.clone();
                *self.input.pick(&mut garbled).unwrap() ^= self.input.number(1) as u8;
                garbled.truncate(reply.len() - self.input.below(8));
                socket.send_to(&garbled, host).await?;
            }
            socket.send_to(&reply, host).await?;
        }
        Ok(())
    }

    /// Carries out a request and returns the reply. `None` for a write, which gets no reply.
    fn answer(&mut self, request: Packet) -> Option<Packet> {
        match request {
            Packet::Read { tag, addresses } => {
                let read = |address| self.read(address - SOC.window_base);
                let words = addresses.into_iter().map(read).collect();
                return Some(Packet::Write { base: tag, words });
            }
            Packet::Write { base, words } => match base - SOC.window_base {
                WRITE_ADDRESS => self.sequence += 1,
                offset => self.words.extend((offset..).step_by(4).zip(words)),
            },
            _ => return Some(Packet::ProbeReply),
        }
        None
    }

    /// The word that the host reads at byte `offset` of the SoC's register window.
    fn read(&mut self, offset: u32) -> u32 {
        let held = |offset| self.words.get(&offset).copied().unwrap_or(0);
        let word = match offset {
            READ_DIGEST => return std::mem::replace(&mut self.digest, DIGEST_START),
            SEQUENCE => self.sequence,
            IDENTITY => SOC.identity,
            CHECKSUMS..BANKS => {
                let block = BANKS + (offset - CHECKSUMS) / 4 * BLOCK_BYTES;
                digest((block..block + BLOCK_BYTES).step_by(4).map(held))
            }
            MONITOR..LOG | BANKS.. => held(offset),
            _ => {
                let last = self.words.entry(offset).or_default();
                if self.input.below(2) == 1 {
                    *last = self.input.mutate((*last).into()) as u32;
                }
                *last
            }
        };
        self.digest = fold(self.digest, word) ^ (offset / 4);
        word
    }
}
