//! The fields and types of every `--json` output. The tests in `rtl.rs` and `boards/` check the
//! fields that only a simulator or a board fills in.

use serde_json::json;

use crate::common::{Workdir, release::assert_json_fields_kept};

#[test]
fn fuzz_and_report_keep_their_fields() {
    let dir = Workdir::new();
    let clean = dir.json("fuzz --target model --seed 1 --programs 2 --out clean", 0);
    assert_json_fields_kept("fuzz-clean", &clean);
    let line = "fuzz --target model --fault t1,rule4 --seed 6 --programs 40 --shard 1/2";
    assert_json_fields_kept("fuzz", &dir.json(line, 1));
    assert_json_fields_kept("report", &dir.json("report", 0));
}

#[test]
fn replay_and_reduce_keep_their_fields() {
    let dir = Workdir::new();
    crate::stored::copy_campaign(&dir, "out");
    assert_json_fields_kept("replay", &dir.json("replay out", 1));
    assert_json_fields_kept("replay-fixed", &dir.json("replay out --stock", 0));
    assert_json_fields_kept("reduce-fixed", &dir.json("reduce out --stock", 0));
    let reduced = dir.json("reduce out --runs 5 --out reduced", 1);
    assert_json_fields_kept("reduce", &reduced);
    crate::stored::copy_campaign(&dir, "out/second");
    assert_json_fields_kept("reduce-several", &dir.json("reduce out --stock", 0));
}

#[test]
fn the_benchmarks_keep_their_fields() {
    let dir = Workdir::new();
    let speeds = dir.json("bench --target model --programs 1 --runs 2", 0);
    assert_json_fields_kept("bench", &speeds);
    let line = "bench bugs --target model --seeds 1";
    assert_json_fields_kept("bench-bugs", &dir.json(&format!("{line} --fault rule4"), 0));
    // The method `hartbreaker` uses no atomics, so it can never find the broken acquire of `rule5`.
    let missed = format!("{line} --fault rule5 --method hartbreaker --time 100ms");
    assert_json_fields_kept("bench-bugs-missed", &dir.json(&missed, 0));
}

#[test]
#[should_panic(expected = "rtl-coverage .points integer")]
fn a_field_of_another_type_is_noticed() {
    assert_json_fields_kept("rtl-coverage", &json!({"hit": 1, "points": 2.0}));
}
