//! Etherbone over UDP.

use std::{collections::VecDeque, io, net::SocketAddr, time::Duration};

use tokio::{
    net::UdpSocket,
    time::{Instant, timeout_at},
};

use super::{
    Bus, LinkError,
    codec::{self, Packet},
};

#[derive(Clone, Copy, Debug)]
pub struct UdpSettings {
    /// The most words in a packet. LiteEth wedges on more than its `buffer_depth`.
    pub depth: u8,
    /// The most reads, and the most writes, that may wait in the peer's queue.
    pub window: usize,
    /// The wait for an answer. It doubles with each attempt.
    pub timeout: Duration,
    pub attempts: u32,
}

pub struct EtherboneUdp {
    socket: UdpSocket,
    peer: SocketAddr,
    settings: UdpSettings,
    last_tag: u32,
    /// Write packets sent since the peer was last known to have caught up.
    queued_writes: usize,
}

impl EtherboneUdp {
    /// Binds `local`, and probes `peer` until it answers.
    pub async fn connect(
        local: SocketAddr,
        peer: SocketAddr,
        settings: UdpSettings,
    ) -> Result<Self, LinkError> {
        let failed = |cause| LinkError::Socket { peer, cause };
        let socket = UdpSocket::bind(local).await.map_err(failed)?;
        socket.connect(peer).await.map_err(failed)?;
        let mut link = Self {
            socket,
            peer,
            settings,
            last_tag: 0,
            queued_writes: 0,
        };
        link.exchange(&[Packet::Probe]).await?;
        Ok(link)
    }

    fn depth(&self) -> usize {
        usize::from(self.settings.depth).clamp(1, codec::MAX_WORDS)
    }

    fn failed(&self, cause: io::Error) -> LinkError {
        let peer = self.peer;
        LinkError::Socket { peer, cause }
    }

    async fn send(&self, packet: &Packet) -> Result<(), LinkError> {
        let sent = self.socket.send(&packet.encode()).await;
        sent.map(drop).map_err(|cause| self.failed(cause))
    }

    /// The next well-formed packet.
    async fn receive(&self) -> Result<Packet, LinkError> {
        let mut bytes = [0; codec::MAX_BYTES + 1];
        loop {
            let received = self.socket.recv(&mut bytes).await;
            let length = received.map_err(|cause| self.failed(cause))?;
            if let Ok(packet) = Packet::decode(&bytes[..length]) {
                return Ok(packet);
            }
        }
    }

    /// Sends the requests, a window at a time, and gives the words of each one's reply.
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

    /// Waits for a reply to any request in flight. Late and doubled replies match none.
    async fn next_reply(
        &self,
        requests: &[Packet],
        in_flight: &VecDeque<usize>,
    ) -> Result<(usize, Vec<u32>), LinkError> {
        let (start, attempts) = (Instant::now(), self.settings.attempts);
        for attempt in 0..attempts {
            if attempt > 0 {
                // Only the oldest, so that a peer which is merely slow is not flooded.
                self.send(&requests[in_flight[0]]).await?;
            }
            let deadline = Instant::now() + self.settings.timeout * 2u32.saturating_pow(attempt);
            while let Ok(reply) = timeout_at(deadline, self.receive()).await {
                let reply = reply?;
                if let Some(&index) = in_flight.iter().find(|&&i| answers(&reply, &requests[i])) {
                    return Ok(match reply {
                        Packet::Write { words, .. } => (index, words),
                        _ => (index, Vec::new()),
                    });
                }
            }
        }
        Err(LinkError::Silent {
            peer: self.peer,
            attempts,
            waited: start.elapsed(),
        })
    }
}

fn answers(reply: &Packet, request: &Packet) -> bool {
    match (request, reply) {
        (Packet::Probe, Packet::ProbeReply) => true,
        (Packet::Read { tag, addresses }, Packet::Write { base, words }) => {
            tag == base && addresses.len() == words.len()
        }
        _ => false,
    }
}

impl Bus for EtherboneUdp {
    async fn write(&mut self, address: u32, words: &[u32]) -> Result<(), LinkError> {
        let depth = self.depth();
        for (index, words) in words.chunks(depth).enumerate() {
            if self.queued_writes >= self.settings.window {
                self.exchange(&[Packet::Probe]).await?;
            }
            let (base, words) = (address + (4 * depth * index) as u32, words.to_vec());
            self.send(&Packet::Write { base, words }).await?;
            self.queued_writes += 1;
        }
        Ok(())
    }

    async fn read(&mut self, addresses: &[u32]) -> Result<Vec<u32>, LinkError> {
        let requests: Vec<Packet> = addresses
            .chunks(self.depth())
            .map(|addresses| {
                // Tag 0 is what clients without tags send.
                self.last_tag = self.last_tag.checked_add(1).unwrap_or(1);
                let (tag, addresses) = (self.last_tag, addresses.to_vec());
                Packet::Read { tag, addresses }
            })
            .collect();
        Ok(self.exchange(&requests).await?.concat())
    }
}
