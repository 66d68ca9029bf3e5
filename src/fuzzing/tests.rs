//! A short, seeded round of each fuzz target, which needs no cargo-fuzz.

use std::{fs, panic::catch_unwind, path::Path};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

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

/// With no `seeds`, the input is random.
fn survives(target: fn(&[u8]), seeds: &[Vec<u8>], rounds: usize) {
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
        "it panicked on this input"
    );
}

#[test]
fn litmus() {
    survives(super::litmus, &files_in("tests/fixtures/litmus"), 3000);
}

#[test]
fn trace() {
    survives(super::trace, &files_in("tests/fixtures/trace"), 3000);
}

#[test]
fn csr() {
    survives(super::csr, &files_in("tests/fixtures/csr"), 3000);
}

#[test]
fn profile() {
    survives(super::profile, &files_in("profiles"), 300);
}

#[test]
fn stored() {
    survives(super::stored, &[], 300);
}

#[test]
fn link() {
    survives(super::link, &[], 300);
}

#[test]
fn cpu() {
    survives(super::cpu, &[], 300);
}
