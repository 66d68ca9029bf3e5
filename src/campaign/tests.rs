//! Tests that files of earlier releases load with no loss, and that overlap of shards is detected.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};

use super::{Checkpoint, Shard};
use crate::{
    finding::{StoredFinding, find_folders},
    profile::Feature,
    program::coverage::{Area, Coverage},
};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// Asserts that `now` holds all that `then` does. Later releases may add fields.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match then {
        Value::Object(fields) => {
            for (name, field) in fields {
                assert_holds(&now[name], field, &format!("{place}.{name}"));
            }
        }
        // Coverage points are a set, so their order does not matter.
        Value::Array(points) if place.ends_with(".points") => {
            let set = |points: &[Value]| BTreeSet::from_iter(points.iter().map(Value::to_string));
            assert_eq!(set(now.as_array().unwrap()), set(points), "{place}");
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{place}");
            for (index, item) in items.iter().enumerate() {
                assert_holds(&now[index], item, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// Parses a JSON file.
fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn stored_findings_lose_no_field() {
    let folders = find_folders(FIXTURES.as_ref()).unwrap();
    assert!(folders.len() >= 2);
    for folder in folders {
        let StoredFinding { record, program } = StoredFinding::load(&folder).unwrap();
        for (name, now) in [
            ("finding.json", json!(record)),
            ("program.json", json!(program)),
        ] {
            let path = folder.join(name);
            assert_holds(&now, &read(&path), &path.to_string_lossy());
        }
    }
}

#[test]
fn a_stored_campaign_loses_no_field() {
    let path = Path::new(FIXTURES).join("campaign-v1/campaign-1.json");
    let out = tempfile::tempdir().unwrap();
    let saved = Checkpoint::load(&path).unwrap().create(out.path()).unwrap();
    assert_holds(&read(&saved), &read(&path), "campaign");
}

#[test]
fn coverage_points_keep_their_stored_digests() {
    let mut coverage = Coverage::default();
    coverage.hit(Area::Landings, &[1, 2, 3], Feature::Ipis);
    assert_eq!(json!(coverage)["points"][0][1], 0x66a30a673a9d4659_u64);
}

#[test]
fn two_shards_overlap_exactly_if_they_ran_a_program_in_common() {
    let shards = (1..=6).flat_map(|count| (0..count).map(move |number| Shard { number, count }));
    let all = Vec::from_iter(shards.flat_map(|shard| [0, 1, 2, 3, 9].map(|ran| (shard, ran))));
    let indices =
        |(shard, ran): (Shard, u64)| BTreeSet::from_iter((0..ran).map(|n| shard.index_at(n)));
    for &one in &all {
        for &other in &all {
            let is_shared = !indices(one).is_disjoint(&indices(other));
            assert_eq!(Shard::overlap(one, other), is_shared, "{one:?} {other:?}");
        }
    }
}
