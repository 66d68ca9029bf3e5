//! Etherbone over UDP.

use std::{
    collections::VecDeque,
    io,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use socket2::{Domain, Socket, Type};
use tokio::{
    net::{UdpSocket, lookup_host},
    time::{Instant, timeout_at},
};

use super::{
    codec::{self, Packet},
    error::LinkError,
    wire_log,
};
use crate::soc::EtherboneLimits;

#[derive(Clone, Copy, Debug)]
pub struct UdpSettings {
    /// The most words in a packet.
    pub depth: u8,
    /// How many read packets, and how many full write packets, may wait in the peer's queue.
    pub window: usize,
    /// The shortest wait for a reply. The wait grows with the measured round trips, and doubles
    /// with each attempt.
    pub timeout: Duration,
    /// How often a request is sent before the peer counts as silent.
    pub attempts: u32,
    /// Whether the peer is LiteEth, which must resolve the host's address by ARP before it can
    /// reply.
    pub is_liteeth: bool,
}

/// The space, in words, that a packet's headers take in the peer's queue.
const HEADER_WORDS: usize = 18;
/// The cap on the exponential back-off of the wait for a reply. A first wait that is already longer
/// is kept.
const MAX_WAIT: Duration = Duration::from_secs(2);
/// The most times that the wait for a reply is doubled.
const MAX_DOUBLINGS: u32 = 10;
/// How long after a reply LiteEth is sure to still know the host's address. It drops the host from
/// its ARP cache after a second.
const ARP_CACHE_TIME: Duration = Duration::from_millis(500);
/// How long to wait for the reply to a probe. LiteEth gives up on an ARP request after 0.8 s.
const ARP_WAIT: Duration = Duration::from_secs(1);
/// How many probes are sent to refresh LiteEth's ARP cache before the board counts as silent.
const ARP_ATTEMPTS: u32 = 8;

/// A link to a SoC in Etherbone packets over UDP, which resends reads that get no reply.
pub struct EtherboneUdp {
    socket: UdpSocket,
    settings: UdpSettings,
    /// A running mean of the peer's time for one word. It keeps a long request from being resent
    /// while a slow peer still works on it.
    time_per_word: Option<Duration>,
    /// How often the wait for a reply has been doubled since a request last succeeded at its first
    /// attempt (Karn's algorithm).
    back_off: u32,
    /// The tag of the latest read request. A reply carries its request's tag.
    last_tag: u32,
    /// How many words have been written since the peer's queue was last known to be empty.
    queued_writes: usize,
    /// When the peer last replied. `None` before its first reply.
    last_reply: Option<Instant>,
}

impl EtherboneUdp {
    /// Connects to a board. LiteEth replies to its own port number whichever port asked, so the
    /// host binds that port too.
    pub(super) async fn to_board(
        host: &str,
        port: u16,
        queue: EtherboneLimits,
    ) -> Result<Self, LinkError> {
        let peer = lookup_host((host, port)).await?.find(SocketAddr::is_ipv4);
        let peer = peer.ok_or_else(|| io::Error::other("Etherbone needs an IPv4 address"))?;
        let local_ip = match peer.ip().is_loopback() {
            true => Ipv4Addr::LOCALHOST.into(),
            false => {
                // Connecting sends nothing, and shows which of this machine's addresses faces the
                // board.
                let route = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
                route.connect(&peer.into())?;
                route
                    .local_addr()?
                    .as_socket()
                    .map_or(peer.ip(), |a| a.ip())
            }
        };
        let local = SocketAddr::new(local_ip, if local_ip == peer.ip() { 0 } else { port });
        let settings = UdpSettings {
            depth: queue.depth,
            window: queue.packets,
            // Wait longer before resending to an Etherbone that has no queue, because a repeated
            // request would overrun it.
            timeout: Duration::from_millis(if queue.packets > 1 { 10 } else { 250 }),
            attempts: 10,
            is_liteeth: true,
        };
        Self::connect(local, peer, settings).await
    }

    /// Binds `local`, and probes `peer` until it answers.
    pub async fn connect(
        local: SocketAddr,
        peer: SocketAddr,
        settings: UdpSettings,
    ) -> Result<Self, LinkError> {
        // Several boards may share one local port, hence the address reuse. The kernel passes each
        // board's packets to the socket that is connected to it.
        let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
        socket.set_reuse_address(local.port() != 0)?;
        socket.set_nonblocking(true)?;
        socket.bind(&local.into()).map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot listen on {local}: {cause}"))
        })?;
        socket.connect(&peer.into())?;
        let mut link = Self {
            socket: UdpSocket::from_std(socket.into())?,
            settings,
            time_per_word: None,
            back_off: 0,
            // Start at a random tag, so that a late reply to an earlier connection matches no
            // request of this one.
            last_tag: rand::random::<u32>() / 2,
            queued_writes: 0,
            last_reply: None,
        };
        link.refresh_arp().await?;
        link.exchange(&[Packet::Probe]).await?;
        tracing::info!("connected to Etherbone at {peer}");
        Ok(link)
    }

    /// The most words in one packet.
    pub(super) fn depth(&self) -> usize {
        usize::from(self.settings.depth).clamp(1, codec::MAX_WORDS)
    }

    async fn send(&self, packet: &Packet) -> Result<(), LinkError> {
        let bytes = packet.encode();
        wire_log::sent("udp", &bytes);
        Ok(self.socket.send(&bytes).await.map(drop)?)
    }

    /// Waits for the next well-formed packet, and drops any other.
    async fn receive(&self) -> Result<Packet, LinkError> {
        let mut bytes = [0; codec::MAX_BYTES + 1];
        loop {
            let length = self.socket.recv(&mut bytes).await?;
            wire_log::received("udp", &bytes[..length]);
            if let Ok(packet) = Packet::decode(&bytes[..length]) {
                return Ok(packet);
            }
        }
    }

    /// Sends one probe alone if LiteEth may have forgotten the host. LiteEth then sends an ARP
    /// request, and the host's ARP reply would be stuck behind any other queued packet, which
    /// itself waits for that reply.
    async fn refresh_arp(&mut self) -> Result<(), LinkError> {
        if !self.settings.is_liteeth
            || self
                .last_reply
                .is_some_and(|at| at.elapsed() < ARP_CACHE_TIME)
        {
            return Ok(());
        }
        let start = Instant::now();
        for attempt in 1..=ARP_ATTEMPTS {
            if attempt > 1 {
                tracing::info!("no reply to a probe: attempt {attempt} of {ARP_ATTEMPTS}");
            }
            self.send(&Packet::Probe).await?;
            let deadline = Instant::now() + ARP_WAIT;
            while let Ok(reply) = timeout_at(deadline, self.receive()).await {
                if reply? == Packet::ProbeReply {
                    self.last_reply = Some(Instant::now());
                    return Ok(());
                }
            }
        }
        Err(LinkError::Silent {
            attempts: ARP_ATTEMPTS,
            waited: start.elapsed(),
        })
    }

    /// Sends the requests, with at most `window` of them in flight, and returns the words of each
    /// one's reply.
    async fn exchange(&mut self, requests: &[Packet]) -> Result<Vec<Vec<u32>>, LinkError> {
        let mut replies = vec![Vec::new(); requests.len()];
        let mut unsent = 0..requests.len();
        let mut in_flight = VecDeque::new();
        loop {
            let room = self.settings.window.max(1) - in_flight.len();
            for index in unsent.by_ref().take(room) {
                self.send(&requests[index]).await?;
                in_flight.push_back(index);
            }
            if in_flight.is_empty() {
                self.queued_writes = 0;
                return Ok(replies);
            }
            let (index, words) = self.next_reply(requests, &in_flight).await?;
            in_flight.retain(|&waiting| waiting != index);
            replies[index] = words;
        }
    }

    /// Waits for a reply to any request in flight, and returns that request's index with the
    /// reply's words. Late and duplicate replies are dropped.
    async fn next_reply(
        &mut self,
        requests: &[Packet],
        in_flight: &VecDeque<usize>,
    ) -> Result<(usize, Vec<u32>), LinkError> {
        let (start, attempts) = (Instant::now(), self.settings.attempts);
        let asked = match &requests[in_flight[0]] {
            Packet::Read { addresses, .. } => addresses.len(),
            _ => 0,
        };
        let words = (self.queued_writes + asked + HEADER_WORDS) as u32;
        let first_wait = self.settings.timeout + 4 * words * self.time_per_word.unwrap_or_default();
        for attempt in 0..attempts {
            if attempt > 0 {
                tracing::info!("no Etherbone reply: attempt {} of {attempts}", attempt + 1);
                // Resend only the oldest request, so that a peer which is merely slow is not
                // flooded.
                self.send(&requests[in_flight[0]]).await?;
            }
            let doublings = (self.back_off + attempt).min(MAX_DOUBLINGS);
            let deadline =
                Instant::now() + (first_wait * (1 << doublings)).min(MAX_WAIT.max(first_wait));
            while let Ok(reply) = timeout_at(deadline, self.receive()).await {
                let reply = reply?;
                if let Some(&index) = in_flight.iter().find(|&&i| answers(&reply, &requests[i])) {
                    // A reply after a resend may belong to either attempt, so it gives no reliable
                    // round trip.
                    if attempt == 0 || self.time_per_word.is_none() {
                        let time_per_word = start.elapsed() / words;
                        self.time_per_word = Some(
                            (7 * self.time_per_word.unwrap_or(time_per_word) + time_per_word) / 8,
                        );
                    }
                    self.last_reply = Some(Instant::now());
                    self.back_off = if attempt == 0 { 0 } else { doublings };
                    return Ok(match reply {
                        Packet::Write { words, .. } => (index, words),
                        _ => (index, Vec::new()),
                    });
                }
            }
        }
        Err(LinkError::Silent {
            attempts,
            waited: start.elapsed(),
        })
    }
}

/// Whether `reply` is the reply to `request`.
fn answers(reply: &Packet, request: &Packet) -> bool {
    match (request, reply) {
        (Packet::Probe, Packet::ProbeReply) => true,
        (Packet::Read { tag, addresses }, Packet::Write { base, words }) => {
            tag == base && addresses.len() == words.len()
        }
        _ => false,
    }
}

impl EtherboneUdp {
    /// Sends one write packet, first waiting for the peer if its queue may be full.
    pub(super) async fn write(&mut self, base: u32, words: &[u32]) -> Result<(), LinkError> {
        self.refresh_arp().await?;
        if self.queued_writes + words.len() > self.settings.window * self.depth() {
            self.exchange(&[Packet::Probe]).await?;
        }
        self.queued_writes += match self.settings.window {
            1 => self.depth(),
            _ => words.len() + HEADER_WORDS,
        };
        let words = words.to_vec();
        self.send(&Packet::Write { base, words }).await
    }

    pub(super) async fn read(&mut self, addresses: &[u32]) -> Result<Vec<u32>, LinkError> {
        self.refresh_arp().await?;
        let requests: Vec<Packet> = addresses
            .chunks(self.depth())
            .map(|addresses| {
                // Skip tag 0, which is what clients that use no tags send.
                self.last_tag = self.last_tag.checked_add(1).unwrap_or(1);
                let (tag, addresses) = (self.last_tag, addresses.to_vec());
                Packet::Read { tag, addresses }
            })
            .collect();
        Ok(self.exchange(&requests).await?.concat())
    }
}
