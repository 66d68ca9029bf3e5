//! Proxies that inject link faults between the host and a simulated board. All of them stay on loopback.

use std::{
    fs::{File, OpenOptions},
    io::{Read, Write},
    net::{Ipv4Addr, UdpSocket},
    os::{fd::FromRawFd, unix::fs::OpenOptionsExt},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

/// What a test shares with the threads of a proxy: a switch that cuts the link, and counters.
#[derive(Default)]
pub struct LinkState {
    /// While true, the proxy drops all traffic.
    pub is_cut: AtomicBool,
    /// How many packets or bytes reached the proxy.
    pub received: AtomicU64,
    /// How many faults the proxy has injected.
    pub faults: AtomicU64,
}

impl LinkState {
    /// Draws whether to inject a fault, with probability `chance`, and counts it if so.
    fn injects_fault(&self, rng: &mut Rng, chance: f64) -> bool {
        let injects_fault = rng.random_bool(chance);
        self.faults.fetch_add(injects_fault.into(), SeqCst);
        injects_fault
    }
}

/// Starts a proxy that loses, duplicates and delays packets, each with probability `fault_rate`.
/// Returns its `--target`.
pub fn udp(board: &str, fault_rate: f64) -> (String, Arc<LinkState>) {
    let port: u16 = board.rsplit_once(':').unwrap().1.parse().unwrap();
    let at = |host| (Ipv4Addr::new(127, 0, 0, host), port);
    // The board sends its replies to its own port number, so each side of the proxy needs an IP
    // address of its own.
    let [host_side, board_side] = [3, 4].map(|host| UdpSocket::bind(at(host)).unwrap());
    let link = Arc::new(LinkState::default());
    for (seed, from, to, peer) in [
        (1, &host_side, &board_side, at(2)),
        (2, &board_side, &host_side, at(1)),
    ] {
        let (from, to, link) = (
            from.try_clone().unwrap(),
            to.try_clone().unwrap(),
            link.clone(),
        );
        from.set_read_timeout(Some(Duration::from_millis(2)))
            .unwrap();
        thread::spawn(move || {
            let (mut rng, mut bytes) = (Rng::seed_from_u64(seed), [0; 2048]);
            let mut queue: Vec<(Instant, Vec<u8>)> = Vec::new();
            while Arc::strong_count(&link) > 2 {
                if let Ok(length) = from.recv(&mut bytes) {
                    link.received.fetch_add(1, SeqCst);
                    let is_lost =
                        link.is_cut.load(SeqCst) || link.injects_fault(&mut rng, fault_rate);
                    let copies = if is_lost {
                        0
                    } else {
                        1 + u8::from(link.injects_fault(&mut rng, fault_rate))
                    };
                    for copy in 0..copies {
                        let is_late = copy > 0 || link.injects_fault(&mut rng, fault_rate);
                        let delay = if is_late { rng.random_range(0..300) } else { 0 };
                        queue.push((
                            Instant::now() + Duration::from_millis(delay),
                            bytes[..length].into(),
                        ));
                    }
                }
                for (_, packet) in queue.extract_if(.., |(due, _)| *due <= Instant::now()) {
                    let _ = to.send_to(&packet, peer);
                }
            }
        });
    }
    (format!("udp://127.0.0.3:{port}"), link)
}

/// Starts a proxy that drops bytes and flips bits in them, each with probability `fault_rate` per
/// byte. Returns its `--target`.
pub fn serial(board: &str, fault_rate: f64) -> (String, Arc<LinkState>) {
    let (device, baud) = board
        .strip_prefix("serial:")
        .unwrap()
        .split_once('@')
        .unwrap();
    let mut options = OpenOptions::new();
    let board_side = options
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY)
        .open(device)
        .unwrap();
    let (mut master, mut slave) = (0, 0);
    // SAFETY: `openpty` gets valid pointers for both descriptors, and null for its optional
    // arguments. Nothing else owns `master`.
    let host_side = unsafe {
        let none = std::ptr::null_mut();
        assert_eq!(
            libc::openpty(&mut master, &mut slave, none, none.cast(), none.cast()),
            0
        );
        File::from_raw_fd(master)
    };
    let path = std::fs::read_link(format!("/proc/self/fd/{slave}")).unwrap();
    let link = Arc::new(LinkState::default());
    for (seed, from, to) in [(1, &host_side, &board_side), (2, &board_side, &host_side)] {
        let (mut from, mut to, link) = (
            from.try_clone().unwrap(),
            to.try_clone().unwrap(),
            link.clone(),
        );
        thread::spawn(move || {
            let (mut rng, mut bytes) = (Rng::seed_from_u64(seed), [0; 256]);
            while let Ok(length @ 1..) = from.read(&mut bytes) {
                link.received.fetch_add(length as u64, SeqCst);
                let mut kept = bytes[..length].to_vec();
                kept.retain_mut(|byte| {
                    *byte ^= u8::from(link.injects_fault(&mut rng, fault_rate))
                        << rng.random_range(0..8);
                    !link.injects_fault(&mut rng, fault_rate) && !link.is_cut.load(SeqCst)
                });
                let _ = to.write_all(&kept);
            }
        });
    }
    (format!("serial:{}@{baud}", path.display()), link)
}
