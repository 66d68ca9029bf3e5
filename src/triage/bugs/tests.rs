//! Tests that bugs patched into the model are named, and get the errata that avoid them.

use super::{Bug, BugPattern, first_impression, isolate_bug};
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
async fn an_sfence_that_misses_its_address_is_named_a_stale_leaf() {
    let bugs = stale_translations(|fence| fence.rs1 != Reg::ZERO).await;
    for bug in bugs {
        assert!(
            bug.pattern.to_string().starts_with("stale translation of"),
            "{bug:#?}"
        );
        assert!(!bug.outlives_wide_sfence, "{bug:#?}");
    }
}

#[tokio::test]
async fn an_sfence_that_does_nothing_is_not_mended_by_a_wider_one() {
    let bugs = stale_translations(|_| true).await;
    assert!(bugs.iter().all(|bug| bug.outlives_wide_sfence), "{bugs:#?}");
}

/// The bugs behind the first five stale translations of a core that skips some `sfence.vma`s.
async fn stale_translations(is_skipped: fn(Inst) -> bool) -> Vec<Bug> {
    let text = "version = 1\nbase = 'rocket2'\n[weights]\nlength = 0.2\ncompressed = 0\npaging = 8";
    let profile = Profile::parse(text, "test").unwrap();
    let backend = PatchedModel(Model::new(&profile), move |_, _, inst: Inst| {
        (inst.op == Op::SfenceVma && is_skipped(inst)).then(|| Inst::new(Op::Addi))
    });
    let runner = &mut Runner::new(Box::new(backend), &profile);
    let generator = Generator::new(&profile).unwrap();
    let mut bugs = Vec::new();
    for finding in findings(runner, &generator, 60).await {
        let impression = first_impression(&finding).unwrap();
        if matches!(impression, BugPattern::StaleTranslation(_)) && bugs.len() < 5 {
            let isolation = isolate_bug(runner, &generator, &finding, &impression, &[], 1 << 22);
            bugs.extend(isolation.await.unwrap().found.map(|(bug, _)| bug));
        }
    }
    assert_eq!(bugs.len(), 5);
    bugs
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
