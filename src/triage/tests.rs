//! Tests the details that further runs add to a finding, on a core with no debug module.

use super::follow_up::explain_further;
use crate::{
    backend::{
        Backend, Snapshots,
        model::{FaultSet, Model, PatchedModel},
    },
    finding::Finding,
    generate::Generator,
    isa::{self, Inst, Op},
    profile::Profile,
    program::{Place, Program},
    runner::{RunStats, Runner},
};

/// A profile of Rocket with short programs. `weights` holds further lines of its `[weights]` table.
fn short_profile(weights: &str) -> Profile {
    let text = format!(
        "version = 1\nbase = 'rocket2'\n[weights]\nlength = 0.05\ncompressed = 0\nloops = 0\n{weights}"
    );
    Profile::parse(&text, "test").unwrap()
}

/// Runs `program` once, and gives its finding with the details that further runs add. `None` if it
/// passes.
async fn explained_finding(
    backend: impl Backend + 'static,
    profile: &Profile,
    program: &Program,
) -> Option<Finding> {
    let mut runner = Runner::new(Box::new(backend), profile);
    let plan = runner.plan(program.clone(), 1, Snapshots::End, Some(1));
    let mut finding = runner
        .run(&plan, None, &mut RunStats::default())
        .await
        .unwrap()?;
    explain_further(&mut runner, &mut finding).await.unwrap();
    Some(finding)
}

/// Breaks up to five high multiplications of hart 1, one at a time. Returns how many of them gave a
/// wrong signature, each of which must be traced to that instruction.
async fn traced_multiplications(profile: &Profile, program: &Program) -> usize {
    let code = program.harts[1].blocks.iter().flat_map(|block| {
        (0..u64::from(block.bytes))
            .step_by(4)
            .map(|offset| (block.address + offset, block.pc + offset))
    });
    let decoded = code.filter_map(|(address, pc)| {
        Some((
            address,
            pc,
            isa::decode(program.code_at(pc)?, program.xlen)?,
        ))
    });
    let mut traced = 0;
    for (address, pc, inst) in decoded
        .filter(|(.., inst)| matches!(inst.op, Op::Mulh | Op::Mulhu | Op::Mulhsu))
        .take(5)
    {
        let patch = move |at, _, found| {
            ((at, found) == (address, inst)).then_some(Inst {
                op: Op::Xor,
                ..inst
            })
        };
        let finding =
            explained_finding(PatchedModel(Model::new(profile), patch), profile, program).await;
        if let Some(diagnosis) = finding
            .map(|finding| finding.diagnosis)
            .filter(|found| found.is_signature_mismatch)
            // A result that is first used in a later section is traced only to that use.
            .filter(|found| !found.details.contains("no instruction of these blocks"))
        {
            assert_eq!(diagnosis.places, [Place { hart: 1, pc }], "{diagnosis:#?}");
            assert!(
                diagnosis.summary.contains("`mulh") && diagnosis.details.contains("which is right"),
                "{diagnosis:#?}"
            );
            traced += 1;
        }
    }
    traced
}

#[tokio::test]
async fn a_wrong_signature_is_traced_to_its_instruction_with_no_snapshots() {
    let profile = short_profile("mul_div = 3");
    let (generator, mut traced) = (Generator::new(&profile).unwrap(), 0);
    for index in 0..4 {
        traced += traced_multiplications(&profile, &generator.program(1, index).0).await;
    }
    assert!(traced >= 2);
}

#[tokio::test]
async fn a_trap_shows_the_mode_the_translation_and_the_pmp_entry() {
    let profile = short_profile("ipis = 3\nprivilege = 10");
    let generator = Generator::new(&profile).unwrap();
    for index in 0..100 {
        let model = Model::new(&profile).with_faults(FaultSet::named(&["n2".to_owned()]));
        let finding = explained_finding(
            PatchedModel(model, |_, _, _| None),
            &profile,
            &generator.program(1, index).0,
        )
        .await;
        let details = finding
            .map(|finding| finding.diagnosis.details)
            .unwrap_or_default();
        if details.contains("the page tables lead to 0x200000") {
            for words in [
                "-mode, with MPRV ",
                "and satp 0x8",
                "  level 2, at 0x8",
                "PMP entry ",
            ] {
                assert!(details.contains(words), "{details}");
            }
            return;
        }
    }
    panic!("no store to msip was translated");
}
