//! Links that misbehave, between the host and a simulated board. All of them stay on loopback.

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

#[derive(Default)]
pub struct Wire {
    pub is_cut: AtomicBool,
    /// Packets or bytes that came, and those that were harmed.
    pub passed: AtomicU64,
    pub harmed: AtomicU64,
}

impl Wire {
    fn harms(&self, rng: &mut Rng, chance: f64) -> bool {
        let harms = rng.random_bool(chance);
        self.harmed.fetch_add(harms.into(), SeqCst);
        harms
    }
}

/// Gives the proxy's target. With the chance `trouble` each, a packet is lost, doubled, or delayed
/// behind later ones.
pub fn udp(board: &str, trouble: f64) -> (String, Arc<Wire>) {
    let port: u16 = board.rsplit_once(':').unwrap().1.parse().unwrap();
    let at = |host| (Ipv4Addr::new(127, 0, 0, host), port);
    // The board answers to its own port number, so each side needs an address of its own.
    let [front, back] = [3, 4].map(|host| UdpSocket::bind(at(host)).unwrap());
    let wire = Arc::new(Wire::default());
    for (seed, from, to, peer) in [(1, &front, &back, at(2)), (2, &back, &front, at(1))] {
        let (from, to, wire) = (
            from.try_clone().unwrap(),
            to.try_clone().unwrap(),
            wire.clone(),
        );
        from.set_read_timeout(Some(Duration::from_millis(2)))
            .unwrap();
        thread::spawn(move || {
            let (mut rng, mut bytes) = (Rng::seed_from_u64(seed), [0; 2048]);
            let mut queue: Vec<(Instant, Vec<u8>)> = Vec::new();
            while Arc::strong_count(&wire) > 2 {
                if let Ok(length) = from.recv(&mut bytes) {
                    wire.passed.fetch_add(1, SeqCst);
                    let is_lost = wire.is_cut.load(SeqCst) || wire.harms(&mut rng, trouble);
                    let copies = if is_lost {
                        0
                    } else {
                        1 + u8::from(wire.harms(&mut rng, trouble))
                    };
                    for copy in 0..copies {
                        let is_late = copy > 0 || wire.harms(&mut rng, trouble);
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
    (format!("udp://127.0.0.3:{port}"), wire)
}

/// Gives the proxy's target. With the chance `trouble` each, a byte is dropped or has a bit flipped.
pub fn serial(board: &str, trouble: f64) -> (String, Arc<Wire>) {
    let (device, baud) = board
        .strip_prefix("serial:")
        .unwrap()
        .split_once('@')
        .unwrap();
    let mut options = OpenOptions::new();
    let back = options
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY)
        .open(device)
        .unwrap();
    let (mut near, mut far) = (0, 0);
    // SAFETY: both descriptors are written, the optional arguments are null, and `near` is ours alone.
    let front = unsafe {
        let none = std::ptr::null_mut();
        assert_eq!(
            libc::openpty(&mut near, &mut far, none, none.cast(), none.cast()),
            0
        );
        File::from_raw_fd(near)
    };
    let path = std::fs::read_link(format!("/proc/self/fd/{far}")).unwrap();
    let wire = Arc::new(Wire::default());
    for (seed, from, to) in [(1, &front, &back), (2, &back, &front)] {
        let (mut from, mut to, wire) = (
            from.try_clone().unwrap(),
            to.try_clone().unwrap(),
            wire.clone(),
        );
        thread::spawn(move || {
            let (mut rng, mut bytes) = (Rng::seed_from_u64(seed), [0; 256]);
            while let Ok(length @ 1..) = from.read(&mut bytes) {
                wire.passed.fetch_add(length as u64, SeqCst);
                let mut kept = bytes[..length].to_vec();
                kept.retain_mut(|byte| {
                    *byte ^= u8::from(wire.harms(&mut rng, trouble)) << rng.random_range(0..8);
                    !wire.harms(&mut rng, trouble) && !wire.is_cut.load(SeqCst)
                });
                let _ = to.write_all(&kept);
            }
        });
    }
    (format!("serial:{}@{baud}", path.display()), wire)
}
