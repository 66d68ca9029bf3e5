//! The public Rust API. A changed signature or a lost trait fails to compile here.

use std::{
    fmt::{Debug, Display},
    path::Path,
    process::ExitCode,
};

use hartfuzz::{Core, Error, Finding, Program, Run, Target, Verdict};

use crate::common::Workdir;

const _: fn() -> ExitCode = hartfuzz::cli::main;
const _: fn(&str) -> Result<Core, Error> = Core::load;
const _: fn(&Core, u64, u64) -> Program = Core::generate;
const _: fn(&Program) -> u64 = Program::instructions;
const _: fn(&Program) -> String = Program::listing;
const _: fn(&Program, u32) -> Result<Vec<u8>, Error> = Program::to_elf;
const _: fn(&Core) -> Result<Target, Error> = Target::model;
const _: fn(&Core, &[&Path]) -> Result<Target, Error> = Target::simulator;
const _: fn(&Core, &str) -> Result<Target, Error> = Target::command;
const _: for<'a> fn(&mut Target, &'a Program, u32) -> Result<Run<'a>, Error> = Target::run;
const _: fn(&Run<'static>) -> Result<Verdict, Error> = Run::check;
const _: fn(&Finding) -> &str = Finding::kind;
const _: fn(&Finding) -> &str = Finding::summary;
const _: fn(Finding) -> Verdict = Verdict::Wrong;
const _: [Verdict; 3] = [Verdict::Allowed, Verdict::Waived, Verdict::Undecided];

/// Compiles only if the type has all the traits.
macro_rules! assert_implements {
    ($type:ty: $($bounds:tt)+) => {
        const _: fn() = || {
            fn check<T: $($bounds)+>() {}
            check::<$type>();
        };
    };
}

assert_implements!(Core: Send + Sync + Unpin + 'static);
assert_implements!(Program: Send + Sync + Unpin + 'static);
assert_implements!(Target: Send + Sync + Unpin + 'static);
assert_implements!(Run<'static>: Send + Sync + Unpin);
assert_implements!(Verdict: Debug + Eq + Send + Sync + Unpin + 'static);
assert_implements!(Finding: Debug + Display + Eq + Send + Sync + Unpin + 'static);
assert_implements!(Error: std::error::Error + Send + Sync + Unpin + 'static);

#[test]
fn a_program_is_generated_exported_run_and_allowed() {
    let core = Core::load("rocket2").unwrap();
    let program = core.generate(1, 0);
    assert!(program.instructions() > 1000 && program.listing().contains("hart1"));
    assert!(program.to_elf(1).unwrap().starts_with(b"\x7fELF"));
    let run = Target::model(&core).unwrap().run(&program, 1).unwrap();
    assert_eq!(run.check().unwrap(), Verdict::Allowed);
}

#[test]
#[ignore = "needs Spike"]
fn a_wrong_result_is_a_finding_unless_an_erratum_waives_it() {
    let dir = Workdir::new();
    // Spike traps on a misaligned access, which this profile says must work.
    let verdicts = |errata: &str| {
        dir.profile(
            "spike",
            &format!("harts = 2\nchoices.misaligned = 'work'\n{errata}"),
        );
        let core = Core::load(dir.path("core.toml").to_str().unwrap()).unwrap();
        let mut target = Target::command(&core, "spike").unwrap();
        (0..20).map(move |index| {
            let program = core.generate(1, index);
            target.run(&program, 1).unwrap().check().unwrap()
        })
    };
    let Some(Verdict::Wrong(finding)) = verdicts("").find(|v| *v != Verdict::Allowed) else {
        panic!("no program gave a finding")
    };
    let (kind, summary) = (finding.kind(), finding.summary());
    assert!(
        finding
            .to_string()
            .starts_with(&format!("{kind}: {summary}\n"))
    );
    let waiver = format!("[[errata]]\nname = 'known'\nwaive.kind = '{kind}'");
    assert!(verdicts(&waiver).any(|verdict| verdict == Verdict::Waived));
}

#[test]
fn bad_input_is_an_error() {
    let unknown = Core::load("rocket9").err().unwrap();
    assert!(unknown.to_string().contains("rocket9"));
    let [rocket, vexriscv] = ["rocket2", "vexriscv2"].map(|name| Core::load(name).unwrap());
    let foreign = vexriscv.generate(1, 0);
    assert!(Target::model(&rocket).unwrap().run(&foreign, 1).is_err());
}
