//! Tests of `exec:COMMAND`, with shell scripts in place of simulators that misbehave. The
//! `#[ignore]` tests run real simulators.

use std::{fs, io, ops::ControlFlow};

use super::{
    command::CommandTemplate,
    error::{ExecError, ResultError},
    scratch::{RunFolder, parse_signature},
};
use crate::{
    backend::{Backend, Job, Snapshots, later_seed, targets::exec::Exec},
    isa::Csr,
    profile::Profile,
    program::{Ending, Observation, RerunFilter, elf::tests::image},
};

/// A program in which every hart exits at once.
const FINISH: &str = "li x31, 1; j EXIT";

/// The built-in profile for Spike.
fn spike() -> Profile {
    Profile::load("spike").unwrap()
}

/// Assembles `source`, and runs it once in the outside simulator `command`.
async fn run(command: &str, profile: &Profile, source: &str) -> Result<Observation, ExecError> {
    let mut exec = Exec::new(command, profile)?;
    exec.run(&image(profile, source), 0x1234_5678, Snapshots::End)
        .await
}

/// A command that runs `script` with the ELF in `$1` and the signature in `$2`.
fn shell(script: &str) -> String {
    shell_words::join(["sh", "-c", script, "sh", "{elf}", "{signature}"])
}

fn with_timeout(mut profile: Profile, seconds: u64) -> Profile {
    profile.exec.as_mut().unwrap().timeout_seconds = Some(seconds);
    profile
}

#[test]
fn a_wrong_command_is_refused_with_its_cause() {
    let rocket = Profile::load("rocket2").unwrap();
    for (command, cause) in [
        (" ", "the command is missing"),
        ("sh 'open", "closing quote"),
        ("sh", "--soc spike"),
        ("sh {elf}", "either {signature} or {memory}"),
        (
            "sh {elf} {signature} {memory}",
            "either {signature} or {memory}",
        ),
        ("sh {elf} {signatur}", "unknown placeholder {signatur}"),
    ] {
        let error = Exec::new(command, &rocket).err().unwrap();
        assert!(
            error.is_bad_input() && error.to_string().contains(cause),
            "{error}"
        );
    }
    let error = Exec::new("no-such-simulator", &spike()).err().unwrap();
    assert!(!error.is_bad_input() && error.to_string().contains("no-such-simulator"));
}

#[test]
fn placeholders_are_filled_and_other_braces_stay() {
    let profile = spike();
    let scratch = RunFolder::new(&[], 0).unwrap();
    let fill = |command| {
        CommandTemplate::new(command, &profile)
            .unwrap()
            .fill(&profile, &scratch, 7)
    };

    let words = fill("sh '-p{harts} {SEED}' ${elf} {} {a,b} é{{xlen}} '' {elf} {signature}");
    assert_eq!(words[..6], ["-p4 7", "${elf}", "{}", "{a,b}", "é{64}", ""]);
    assert_eq!(words[6..], [scratch.elf(), scratch.signature()]);

    let words = fill("sh --own");
    assert_eq!(
        words[..2],
        ["--own", "-p4"],
        "the profile's arguments follow"
    );
    assert_eq!(words.last().unwrap(), &scratch.elf());
}

#[test]
fn signatures_of_any_width_read_alike() {
    for text in [
        "0d0c0b0a\n",
        "0B0A\r\n0D0C\r\n\r\n",
        "\u{feff}0x0a\n 0b\n0c\n0d",
    ] {
        let scratch = RunFolder::new(&[], 0).unwrap();
        fs::write(scratch.signature(), text).unwrap();
        let bytes = scratch.read_signature(0..4).unwrap();
        assert_eq!(bytes, [10, 11, 12, 13], "{text:?}");
    }
    for text in ["00\nxxxx\n", "00\n123\n"] {
        assert!(matches!(
            parse_signature(text),
            Err(ResultError::NotHexadecimal { line: 2 })
        ));
    }
}

#[tokio::test]
async fn a_simulator_without_a_result_is_an_error() {
    let zeros = r#"yes 00000000 | head -n 1000 >"$2""#;
    for (script, cause) in [
        (
            "echo no licence >&2; exit 4",
            "exit status: 4)\n  no licence",
        ),
        ("kill -s KILL $$", "SIGKILL"),
        ("true", "cannot read its signature file"),
        (r#"echo 00 >"$2""#, "has 1 of"),
        (r#"echo PASS >"$2""#, "line 1"),
        (zeros, "stopped before the program's end"),
        ("sleep 60", "does not end even an empty program"),
    ] {
        let profile = if script == "sleep 60" {
            with_timeout(spike(), 1)
        } else {
            spike()
        };
        let error = run(&shell(script), &profile, FINISH).await.unwrap_err();
        assert!(
            !error.is_bad_input() && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_run_leaves_no_process() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let quoted = shell_words::quote(pipe.to_str().unwrap());
    let command = shell(&format!("(sleep 30; echo survived) >{quoted} & wait"));
    let running = tokio::spawn(async move { run(&command, &spike(), FINISH).await });

    // Opening the FIFO blocks until the grandchild has started, and reading it blocks until the
    // grandchild has ended.
    let reader = fs::File::open(pipe).unwrap();
    running.abort();
    assert_eq!(io::read_to_string(reader).unwrap(), "");
}

/// The commands of Spike and QEMU, each with its RV64 and its RV32 profile.
fn simulators() -> impl Iterator<Item = (&'static str, Profile)> {
    let pairs = [
        ("spike", "spike"),
        ("spike", "spike32"),
        ("qemu-system-riscv64", "qemu"),
        ("qemu-system-riscv32", "qemu32"),
    ];
    let load = |(command, name)| (command, Profile::load(name).unwrap());
    pairs.into_iter().map(load)
}

#[tokio::test]
#[ignore = "needs Spike and QEMU"]
async fn real_simulators_hand_back_state_and_results() {
    let source = "
        csrr a0, mhartid; addi a1, a0, 100; csrw mscratch, a1
        li t0, 0x6000; csrs mstatus, t0; fmv.w.x f31, a1; csrwi fcsr, 5; csrc mstatus, t0
        la t0, SEED; lw a2, 0(t0); la t0, SECOND; sw a2, 12(t0)
        la t0, FIRST; add t0, t0, a0; sb a1, 0(t0)
        li x29, -1; li x31, 1; j EXIT";
    for (command, profile) in simulators() {
        let seen = run(command, &profile, source).await.unwrap();
        assert_eq!(seen.ending, Ending::Finished);
        let base = profile.memory.ram_base;
        assert_eq!(seen.read(base + 0x2000, 8), Some(0x6766_6564));
        assert_eq!(seen.read(base + 0x3008, 8), Some(0x1234_5678 << 32));
        assert_eq!(seen.harts.len(), 4);
        for (snapshot, mark) in seen.harts.iter().zip(100..) {
            let snapshot = snapshot.as_ref().unwrap();
            assert_eq!(snapshot.gprs[11], mark);
            assert_eq!(snapshot.gprs[29], profile.xlen().mask());
            assert_eq!(snapshot.fprs[31], 0xffff_ffff << 32 | mark);
            assert_eq!(snapshot.csrs[&Csr::MSCRATCH], mark);
            assert_eq!(snapshot.csrs[&Csr::FCSR], 5);
            assert_eq!(snapshot.csrs[&Csr::MSTATUS] & 0x6000, 0, "the FPU was off");
            assert_eq!(snapshot.csrs[&Csr::MIP], 0, "no timer interrupt is pending");
        }
    }
}

#[tokio::test]
#[ignore = "needs Spike and QEMU"]
async fn a_stray_trap_ends_the_run_while_other_harts_are_stuck() {
    let source = "csrr a0, mhartid; li a1, 2; 1: bne a0, a1, 1b; li x31, 2; j EXIT";
    for (command, profile) in simulators() {
        let seen = run(command, &profile, source).await.unwrap();
        assert_eq!(seen.ending, Ending::StrayTrap { hart: 2 });
        let dumped: Vec<_> = seen.harts.iter().map(Option::is_some).collect();
        assert_eq!(dumped, [false, false, true, false]);
        assert_eq!(seen.memory.len(), 2);
    }
}

#[tokio::test]
#[ignore = "needs Spike and QEMU"]
async fn a_stuck_hart_is_a_hang_but_a_missing_one_is_an_error() {
    let source = "csrr a0, mhartid; bnez a0, 2f; 1: wfi; j 1b; 2: li x31, 1; j EXIT";
    for (command, profile) in simulators().step_by(2) {
        let seen = run(command, &with_timeout(profile, 3), source)
            .await
            .unwrap();
        assert_eq!(seen.ending, Ending::Watchdog);
        let dumped: Vec<_> = seen.harts.iter().map(Option::is_some).collect();
        assert_eq!(dumped, [false, true, true, true]);
        assert_eq!(seen.memory.is_empty(), command == "spike");
    }
    let command = "spike -p3 +signature={signature} {elf}";
    let error = run(command, &with_timeout(spike(), 1), FINISH)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("the 4 harts"), "{error}");
}

/// Asks for four runs of `source` in one job, from timing seed 0, and gives those that were made.
/// Before each run the first result range is restored.
async fn run_packed(command: &str, profile: &Profile, source: &str) -> Vec<Observation> {
    let image = image(profile, source);
    let filter = RerunFilter {
        restore: vec![image.at_start(image.results[0].clone())],
        certain: Vec::new(),
        logs: Vec::new(),
    };
    let job = Job {
        runs: 4,
        filter: Some(&filter),
        ..Job::single(&image, 0, Snapshots::End)
    };
    let mut exec = Exec::new(command, profile).unwrap();
    let no_logs = &mut |_, _: &[u32]| ControlFlow::Continue(());
    let result = exec.run_job(&job, None, no_logs).await.unwrap();
    result.packed.into_iter().chain(result.last).collect()
}

#[tokio::test]
#[ignore = "needs Spike and QEMU"]
async fn packed_runs_each_have_their_own_seed_registers_and_restored_memory() {
    let source = "
        li t1, 1; la t0, FIRST; amoadd.w zero, t1, (t0); la t0, SECOND; amoadd.w zero, t1, (t0)
        la t0, SEED; lw a2, 0(t0); li x31, 1; j EXIT";
    for (command, profile) in simulators() {
        let (runs, base) = (
            run_packed(command, &profile, source).await,
            profile.memory.ram_base,
        );
        assert_eq!(runs.len(), 4);
        for (run, seen) in (0..).zip(runs) {
            assert_eq!(seen.ending, Ending::Finished);
            assert_eq!(seen.read(base + 0x2000, 4), Some(4));
            assert_eq!(seen.read(base + 0x3000, 4), Some(4 * u64::from(run + 1)));
            let seeds = seen.harts.iter().flatten().map(|hart| hart.gprs[12] as u32);
            assert_eq!(Vec::from_iter(seeds), [later_seed(0, run); 4]);
        }
    }
}

#[tokio::test]
#[ignore = "needs Spike"]
async fn a_stray_trap_a_hang_or_a_pmp_lock_ends_a_series_of_packed_runs() {
    let profile = with_timeout(spike(), 1);
    for (second_run, ending) in [
        ("li x31, 2; j EXIT", Ending::StrayTrap { hart: 1 }),
        ("2: j 2b", Ending::Watchdog),
        ("li t0, 0x80; csrw pmpcfg0, t0", Ending::Finished),
    ] {
        let source = format!(
            "la t0, SEED; lw t0, 0(t0); beqz t0, 1f; li t0, 1; bne a0, t0, 1f; {second_run}; 1: {FINISH}"
        );
        let runs = run_packed("spike", &profile, &source).await;
        let endings = Vec::from_iter(runs.iter().map(|seen| seen.ending));
        assert_eq!(endings, [Ending::Finished, ending]);
    }
}
