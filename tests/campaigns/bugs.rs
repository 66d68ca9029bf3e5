//! Tests that each of a core's several bugs gets its own group of findings, and errata to avoid it.

use serde_json::{Value, json};

use crate::{common::*, outputs::*};

/// The groups of similar findings in a campaign's JSON summary.
fn groups(summary: &Value) -> &[Value] {
    summary["findings"].as_array().unwrap()
}

#[test]
fn each_bug_gets_a_group_and_errata_with_which_a_second_campaign_is_clean() {
    let dir = Workdir::new();
    dir.profile("rocket2", "weights.length = 0.1\nweights.locks = 0");
    let core = "--target model --fault rule5,t1,n2";
    let line = format!("fuzz --soc core.toml {core} --seed 4 --programs 40");
    let summary = dir.json(&format!("{line} --jobs 1 --out out --junit fuzz.xml"), 1);
    let mut titles = Vec::from_iter(
        groups(&summary)
            .iter()
            .map(|g| g["title"].as_str().unwrap()),
    );
    titles.sort_unstable();
    assert_eq!(
        titles,
        [
            "a pending interrupt is not taken at once",
            "broken rule 5: acquire",
            "unplanned trap of a store"
        ]
    );
    assert_eq!(summary["strongest_model"], Value::Null);
    assert_report_repeats(&dir, "out", &summary, "fuzz.xml", 0);
    assert!(dir.read("out/report.html").contains("avoids it"));
    // Every finding replays, also one whose program was generated to avoid bugs found earlier.
    let replays = dir.json("replay out", 1);
    assert_eq!(replays["reproduced"], replays["runs"]);

    let profile = summary["errata_profile"].as_str().unwrap();
    let second = format!("fuzz --soc out/{profile} {core} --seed 5 --programs 30 --out second");
    assert_eq!(dir.json(&second, 0)["warnings"], json!([]));

    // The results must be the same with more workers, and when the campaign is stopped and resumed.
    dir.json(
        &format!("{} --jobs 3 --out parts", line.replace("40", "9")),
        1,
    );
    let resumed = dir.json("fuzz --resume --programs 40 --jobs 3 --out parts", 1);
    assert_eq!(
        reproducible_fields(resumed),
        reproducible_fields(summary.clone())
    );
    let merged = dir.json("report out parts second", 0);
    assert_eq!(groups(&merged).len(), 3);
    assert_eq!(finding_count(&merged), finding_count(&summary));
    dir.expect(
        "gen --soc out/merged.errata.toml --dry-run --programs 1",
        0,
        &[],
    );
}

#[test]
fn the_summary_names_the_strongest_memory_model_that_the_core_obeyed() {
    let dir = Workdir::new();
    for (model, reorderings) in [
        ("sc", json!([])),
        ("tso", json!(["store-load"])),
        (
            "rvwmo",
            json!(["store-load", "store-store", "load-load", "load-store"]),
        ),
    ] {
        dir.profile(
            "rocket2",
            &format!("weights.length = 0.05\nmemory_model = '{model}'"),
        );
        let line = format!("fuzz {MODEL} --seed 1 --programs 30 --out {model}");
        let summary = dir.json(&line, 0);
        assert_eq!(summary["strongest_model"], model);
        assert_eq!(summary["weak_outcomes"], reorderings);
        let sentence = format!("kept is {}.", model.to_uppercase());
        dir.expect(&format!("report {model}"), 0, &[&sentence]);
    }
}
