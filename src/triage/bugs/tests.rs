//! Tests that a bug which needs a pair of instructions is named, and gets an erratum for the pair.

use super::{Bug, first_impression, isolate_bug};
use crate::{
    backend::{
        Snapshots,
        model::{Model, PatchedModel},
    },
    finding::Finding,
    generate::Generator,
    isa::{Class, Inst, Op, Reg, fence},
    profile::Profile,
    runner::{RunStats, Runner},
};

/// Gives what a broken core runs in place of the second of two adjacent instructions, if it
/// differs.
type PairBug = fn(Inst, Inst) -> Option<Inst>;

/// The finding of each failing program among the first `programs`.
async fn findings(runner: &mut Runner, generator: &Generator, programs: u64) -> Vec<Finding> {
    let mut findings = Vec::new();
    for index in 0..programs {
        let plan = runner.plan(generator.program(1, index).0, 1, Snapshots::End, Some(1));
        let stats = &mut RunStats::default();
        findings.extend(runner.run(&plan, None, stats).await.unwrap());
    }
    findings
}

/// Reduces findings until one names a bug, and checks that its errata make failures far rarer.
async fn isolated(pair_bug: PairBug) -> Bug {
    let text = "version = 1\nbase = 'rocket2'\n[weights]\nlength = 0.1\ncompressed = 0\namos = 3\n\
                locks = 0\nfootprint = 0\ndma = 0\ndevice_accesses = 0";
    let mut profile = Profile::parse(text, "test").unwrap();
    let backend = PatchedModel(
        Model::new(&profile),
        move |_, before: Option<Inst>, inst| pair_bug(before?, inst),
    );
    let runner = &mut Runner::new(Box::new(backend), &profile);
    let generator = Generator::new(&profile).unwrap();
    let before = findings(runner, &generator, 60).await;

    let mut found = None;
    for finding in &before {
        let impression = first_impression(finding).unwrap();
        let isolation = isolate_bug(runner, &generator, finding, &impression, &[], 1 << 22);
        found = isolation.await.unwrap().found.map(|(bug, _)| bug);
        if found.as_ref().is_some_and(|bug| !bug.pattern.is_symptom()) {
            break;
        }
    }
    let bug = found.unwrap();

    profile.errata.extend(bug.errata());
    let after = findings(runner, &Generator::new(&profile).unwrap(), 60).await;
    assert!(3 * after.len() < before.len(), "{bug:#?}");
    bug
}

#[tokio::test]
async fn a_hang_of_a_store_after_a_fence_gets_an_erratum_for_the_pair() {
    let bug = isolated(|first, second| {
        let hangs = first == Inst::fence(fence::W, fence::R) && second.op.class() == Class::Store;
        hangs.then_some(Inst::jal(Reg::ZERO, 0))
    })
    .await;
    assert_eq!(bug.pattern.to_string(), "hang at store after fence");
    assert_eq!(bug.avoids[0].instructions, ["store"]);
    assert!(
        bug.avoids[0].after.contains(&"fence w,r".into()),
        "{bug:#?}"
    );
}

#[tokio::test]
async fn a_wrong_load_after_any_amo_is_not_put_down_to_one_amo() {
    let bug = isolated(|first, second| {
        let is_wrong =
            first.op.class() == Class::Amo && first.aq && second.op.class() == Class::Load;
        is_wrong.then_some(Inst::i(Op::Addi, second.rd, Reg::ZERO, 0x5a))
    })
    .await;
    assert_eq!(
        bug.pattern.to_string(),
        "wrong result of a load just after an atomic"
    );
    assert_eq!(bug.avoids[0].after, ["amo", "sc"]);
}
