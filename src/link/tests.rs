//! Tests of the Etherbone codec, of link addresses, and of UDP against a mock board.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tokio::net::UdpSocket;

use super::{
    codec::{MAX_BYTES, MAX_WORDS, Malformed, Packet},
    *,
};
use crate::soc::EtherboneLimits;

/// The most words in one packet that the mock board accepts.
const DEPTH: u8 = 16;

fn random_packet(rng: &mut Xoshiro256PlusPlus) -> Packet {
    let count = rng.random_range(1..=MAX_WORDS);
    let words = (0..count).map(|_| rng.random()).collect();
    match (rng.random_range(0..10), rng.random()) {
        (0, _) => Packet::Probe,
        (1, _) => Packet::ProbeReply,
        (2..6, base) => Packet::Write { base, words },
        (_, tag) => Packet::Read {
            tag,
            addresses: words,
        },
    }
}

#[test]
fn packets_have_the_bytes_that_liteeth_expects() {
    let wire = |packet: Packet| hex::encode(packet.encode());
    assert_eq!(wire(Packet::Probe), "4e6f11440000000000000000");
    let (base, words) = (0x1234_5678, vec![0xaabb_ccdd, 1]);
    assert_eq!(
        wire(Packet::Write { base, words }),
        "4e6f104400000000000f020012345678aabbccdd00000001"
    );
    let (tag, addresses) = (7, vec![0x4000_0000]);
    assert_eq!(
        wire(Packet::Read { tag, addresses }),
        "4e6f104400000000000f00010000000740000000"
    );
}

#[test]
fn packets_round_trip_through_the_codec() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..2000 {
        let packet = random_packet(&mut rng);
        assert_eq!(Packet::decode(&packet.encode()), Ok(packet));
    }
}

#[test]
fn damaged_packets_are_refused() {
    let (base, words) = (4, vec![1, 2, 3]);
    let good = Packet::Write { base, words }.encode();
    for length in 0..good.len() {
        assert_eq!(Packet::decode(&good[..length]), Err(Malformed::Length));
    }
    assert_eq!(Packet::decode(&good.repeat(2)), Err(Malformed::Length));
    for (offset, byte, error) in [
        (0, 0x4f, Malformed::Magic),
        (2, 0x20, Malformed::Unsupported),
        (3, 0x88, Malformed::Unsupported),
        (9, 0x03, Malformed::Unsupported),
        (10, 0, Malformed::Unsupported),
        (10, 255, Malformed::Length),
        (11, 1, Malformed::Unsupported),
    ] {
        let mut bytes = good.clone();
        bytes[offset] = byte;
        assert_eq!(Packet::decode(&bytes), Err(error), "byte {offset}");
    }
}

/// A board on loopback that answers each read with the complement of its address. Each of these has
/// the probability `fault_rate`: a request is lost, or a reply is lost, doubled, held back behind
/// the next one, or preceded by rubbish.
async fn mock_board(fault_rate: f64) -> SocketAddr {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(async move {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
        let (mut held, mut bytes) = (Vec::new(), [0; MAX_BYTES]);
        while let Ok((length, host)) = socket.recv_from(&mut bytes).await {
            assert!(length <= 16 + 4 * usize::from(DEPTH));
            let reply = match Packet::decode(&bytes[..length]).unwrap() {
                _ if rng.random_bool(fault_rate) => continue,
                Packet::Read { tag, addresses } => Packet::Write {
                    base: tag,
                    words: Vec::from_iter(addresses.iter().map(|a| !a)),
                },
                _ => Packet::ProbeReply,
            };
            let mut out = vec![reply.encode()];
            out.append(&mut held);
            match (0..4).find(|_| rng.random_bool(fault_rate)) {
                Some(0) => out.clear(),
                Some(1) => out.push(reply.encode()),
                Some(2) => held.push(out.remove(0)),
                Some(_) => out.insert(0, b"rubbish".to_vec()),
                None => {}
            }
            for bytes in out {
                socket.send_to(&bytes, host).await.unwrap();
            }
        }
    });
    address
}

/// Opens a link to the mock board at `peer`, which sends each request at most `attempts` times.
async fn connect(peer: SocketAddr, attempts: u32) -> Result<EtherboneUdp, LinkError> {
    let settings = UdpSettings {
        depth: DEPTH,
        window: 4,
        timeout: Duration::from_millis(2),
        attempts,
        is_liteeth: false,
    };
    EtherboneUdp::connect((Ipv4Addr::LOCALHOST, 0).into(), peer, settings).await
}

#[tokio::test]
async fn lost_doubled_and_late_replies_each_find_their_request() {
    let mut link = connect(mock_board(0.05).await, 16).await.unwrap();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    for _ in 0..12 {
        let count = rng.random_range(1..900);
        let addresses: Vec<u32> = (0..count).map(|_| rng.random()).collect();
        let expected: Vec<_> = addresses.iter().map(|address| !address).collect();
        assert_eq!(link.read(&addresses).await.unwrap(), expected);
    }
}

#[test]
fn addresses_are_read_as_people_write_them() {
    for (text, meant) in [
        ("udp://board", "udp://board:1234"),
        ("UDP://10.0.0.7:99/", "udp://10.0.0.7:99"),
        ("tcp:localhost", "tcp://localhost:1234"),
        ("serial:/dev/ttyUSB0", "serial:/dev/ttyUSB0"),
        ("serial:///dev/tty S1@115_200", "serial:/dev/tty S1@115200"),
    ] {
        assert_eq!(Address::parse(text).unwrap().to_string(), meant);
    }
    for (text, cause) in [
        ("udp://", "no default board address"),
        ("tcp://board:70000", "`70000` is no port"),
        ("serial:@9600", "no device"),
        ("serial:/dev/x@fast", "`fast` is no baud rate"),
        ("usb:1", "a link is"),
    ] {
        assert!(
            Address::parse(text)
                .unwrap_err()
                .to_string()
                .contains(cause),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_soc_with_no_link_guard_is_refused() {
    let link = Link::Udp(connect(mock_board(0.0).await, 16).await.unwrap());
    let error = LinkGuard::connect(link, 0x2000_0000, false).await.err();
    assert!(matches!(error, Some(LinkError::Garbled(_))));
}

#[tokio::test]
async fn a_silent_peer_is_an_error() {
    let error = connect(mock_board(1.0).await, 3).await.err();
    assert!(matches!(error, Some(LinkError::Silent { attempts: 3, .. })));
}

#[tokio::test]
async fn after_an_idle_time_liteeth_gets_one_probe_before_any_request() {
    let board = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let port = board.local_addr().unwrap().port();
    let queue = EtherboneLimits {
        depth: DEPTH,
        packets: 8,
    };
    let mut bytes = [0; MAX_BYTES];
    let mut answer_a_lone_probe = async |delay| {
        let (length, host) = board.recv_from(&mut bytes).await.unwrap();
        assert_eq!(Packet::decode(&bytes[..length]), Ok(Packet::Probe));
        if let Some(delay) = delay {
            tokio::time::sleep(delay).await;
            assert!(board.try_recv(&mut bytes).is_err());
        }
        board
            .send_to(&Packet::ProbeReply.encode(), host)
            .await
            .unwrap();
    };
    let arp = Some(Duration::from_millis(50));
    let (link, ()) = tokio::join!(EtherboneUdp::to_board("127.0.0.1", port, queue), async {
        answer_a_lone_probe(arp).await;
        answer_a_lone_probe(None).await;
    });
    tokio::time::sleep(Duration::from_millis(600)).await;
    while board.try_recv(&mut [0; MAX_BYTES]).is_ok() {}
    let mut link = link.unwrap();
    tokio::select! {
        _ = link.read(&[0; 100]) => panic!("nothing has answered the reads"),
        () = answer_a_lone_probe(arp) => {}
    }
}
