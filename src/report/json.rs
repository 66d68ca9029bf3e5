//! The object that `fuzz --json` prints. Its fields are a promise: add, never rename or remove.

use serde_json::{Value, json};

use super::reached::Reached;
use crate::campaign::{Checkpoint, Example};

pub fn summary_json(campaign: &Checkpoint) -> Value {
    let Checkpoint {
        summary,
        setup,
        settings,
        ..
    } = campaign;
    let example = |example: &Example| {
        json!({
            "kind": example.kind,
            "summary": example.summary,
            "path": example.path.to_string_lossy(),
            "board_check": example.board_check,
        })
    };
    let findings = summary.groups.0.iter().map(|group| {
        let mut first = example(&group.examples[0]);
        first["cause"] = group.cause.to_string().into();
        first["count"] = group.count.into();
        first["others"] = group.examples[1..].iter().map(example).collect();
        first
    });
    let rtl_coverage = summary.effort.rtl_coverage.share();
    let errata = setup.soc.errata.iter().map(|erratum| {
        json!({
            "name": erratum.name,
            "note": erratum.note,
            "waived": summary.waived.get(&erratum.name).unwrap_or(&0),
        })
    });
    json!({
        "soc": setup.soc.name,
        "target": setup.target,
        "fault": setup.fault,
        "seed": settings.seed,
        "shard": settings.shard,
        "programs": summary.programs,
        "runs": summary.effort.runs,
        "instructions": summary.instructions,
        "shared_ops": summary.shared_accesses,
        "interrupts": summary.interrupts,
        "ipis": summary.ipis,
        "sections": summary.effort.tally.sections,
        "undecided": summary.effort.tally.undecided,
        "lone_scs": summary.effort.tally.lone_scs,
        "lone_scs_succeeded": summary.effort.tally.lone_scs_succeeded,
        "seconds": summary.elapsed.as_secs_f64(),
        "cycles": summary.effort.cycles,
        "test_cycles": summary.effort.test_cycles,
        "rerun_logs": summary.effort.logs,
        "link_bytes": summary.effort.link_bytes,
        "lost_boards": summary.lost_boards,
        "interrupted": summary.interrupted,
        "reached": Reached::new(summary, &setup.soc),
        "coverage": summary.coverage(),
        "mix": summary.mix,
        "rtl_coverage": rtl_coverage.map(|(hit, points)| json!({"hit": hit, "points": points})),
        "errata": errata.collect::<Vec<_>>(),
        "findings": findings.collect::<Vec<_>>(),
    })
}
