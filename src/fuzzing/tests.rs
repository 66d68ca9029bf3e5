//! A short, seeded round of each fuzz target, which needs no cargo-fuzz.

use std::{fs, panic::catch_unwind, path::Path};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

/// The contents of each file in `folder`, which is relative to the repository's root.
fn files_in(folder: &str) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let mut files = Vec::from_iter(
        entries
            .unwrap()
            .map(|e| fs::read(e.unwrap().path()).unwrap()),
    );
    files.sort();
    files
}

/// `bytes` after one to three random overwrites or insertions.
fn mutated(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..rng.random_range(1..4) {
        let [from, to] = [(); 2].map(|()| rng.random_range(0..bytes.len()));
        match rng.random_range(0..4) {
            0 => bytes[to] = rng.random(),
            1 => bytes[to] = bytes[from],
            2 => bytes.insert(to, rng.random_range(b'0'..=b'9')),
            _ => {
                let part =
                    Vec::from_iter(bytes[from..].iter().copied().take(rng.random_range(1..20)));
                bytes.splice(to..to, part);
            }
        }
    }
    bytes
}

/// Runs `target` on `seeds` and on `rounds` mutations of them, or on random bytes if `seeds` is
/// empty.
fn assert_never_panics(target: fn(&[u8]), seeds: &[Vec<u8>], rounds: usize) {
    let rng = &mut Rng::seed_from_u64(1);
    let mut inputs = seeds.to_vec();
    inputs.extend((0..rounds).map(|round| match seeds {
        [] => Vec::from_iter((0..rng.random_range(2..16 << (round % 6))).map(|_| rng.random())),
        _ => mutated(rng, seeds[round % seeds.len()].clone()),
    }));
    inputs.retain(|input| catch_unwind(|| target(input)).is_err());
    assert_eq!(
        inputs.first().map(hex::encode),
        None,
        "the target panicked on this input"
    );
}

#[test]
#[should_panic(expected = "the target panicked on this input")]
fn a_panic_on_a_mutated_input_is_reported() {
    assert_never_panics(|bytes| assert_eq!(bytes, b"seed"), &[b"seed".into()], 10);
}

#[test]
fn litmus() {
    assert_never_panics(super::litmus, &files_in("tests/fixtures/litmus"), 3000);
}

#[test]
fn trace() {
    assert_never_panics(super::trace, &files_in("tests/fixtures/trace"), 3000);
}

#[test]
fn csr() {
    assert_never_panics(super::csr, &files_in("tests/fixtures/csr"), 3000);
}

#[test]
fn profile() {
    assert_never_panics(super::profile, &files_in("profiles"), 300);
}

#[test]
fn stored() {
    assert_never_panics(super::stored, &[], 300);
}

#[test]
fn link() {
    assert_never_panics(super::link, &[], 300);
}

#[test]
fn cpu() {
    assert_never_panics(super::cpu, &[], 300);
}
