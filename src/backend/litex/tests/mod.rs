//! Directed programs on the real RTL.

mod errata;
mod faults;
mod hangs;

use std::sync::{Mutex, PoisonError};

use super::{error::LitexError, process::SimProcess};
use crate::backend::targets::sim::{SimBackend, SimLauncher};
use crate::{
    backend::{Backend, BackendError, BackendLauncher, Snapshots},
    isa::{Assembled, Csr, Symbols, assemble, status},
    profile::Profile,
    program::{Ending, Image, Observation, Segment, Snapshot, layout},
    soc::{self, BuildOptions, BuiltSoc},
};

/// The base address of RAM.
const RAM: u64 = 0x8000_0000;
/// The address of the zeroed data that a test's body uses, and that the host reads back.
const DATA: u64 = RAM + 0x8000;
const DATA_BYTES: usize = 0x2000;

/// The code round each test's body, which starts with its hart's id in a0 and `DATA` in s1.
/// A jump to `done` or any trap ends the run.
const FRAME: &str = "
    li s1, DATA
    la t0, stray
    csrw mtvec, t0
    BODY
done:
    li x31, 1
    j EXIT
stray:
    li x31, 2
    j EXIT";

/// Assembles `body` within [`FRAME`] for `rocket2`. Returns the image, and the code with its
/// labels.
fn program(body: &str) -> (Image, Assembled) {
    program_for(&Profile::load("rocket2").unwrap(), body)
}

/// Assembles `body` within [`FRAME`] for `profile`. Returns the image, and the code with its
/// labels.
fn program_for(profile: &Profile, body: &str) -> (Image, Assembled) {
    let ram = profile.memory.ram_base;
    let symbols = Symbols::default()
        .with_value("RAM", ram)
        .with_value("DATA", ram + (DATA - RAM))
        .with_value("EXIT", ram + layout::EXIT_OFFSET)
        .with_value("START", ram + layout::IMAGE_OFFSET)
        .with_value("CLINT", profile.memory.clint_base);
    let at = |source: &str, address| {
        let mut code = assemble(source, address, profile.xlen(), &symbols).unwrap();
        code.bytes.resize(code.bytes.len().next_multiple_of(8), 0);
        let bytes = code.bytes.clone();
        (Segment { address, bytes }, code)
    };
    let (code, labels) = at(&FRAME.replace("BODY", body), ram + layout::IMAGE_OFFSET);
    let data = Segment {
        address: ram + (DATA - RAM),
        bytes: vec![0; DATA_BYTES],
    };
    let image = Image {
        results: vec![data.range()],
        segments: vec![at("j START", ram).0, code, data],
        csrs: vec![
            Csr::MSTATUS,
            Csr::MSCRATCH,
            Csr::MEPC,
            Csr::MCAUSE,
            Csr::MIP,
        ],
        length: 1000,
        checkpoints: Vec::new(),
    };
    (image, labels)
}

fn build_soc(name: &str, with_faults: bool) -> (BuiltSoc, Profile) {
    // Build one SoC at a time: a build uses all of the host's cores, so two at once gain nothing.
    static BUILDING: Mutex<()> = Mutex::new(());
    let _turn = BUILDING.lock().unwrap_or_else(PoisonError::into_inner);
    let profile = Profile::load(name).unwrap();
    let options = BuildOptions {
        with_faults,
        // Optimise only these two SoCs, on which other tests run long campaigns. The others run few
        // cycles, so a quick build is better.
        quick: !["rocket2", "vexriscv2"].contains(&name),
        ..BuildOptions::default()
    };
    let soc = soc::build(&profile, &options, |_| {}).unwrap();
    (soc, profile)
}

/// Builds the simulator of the SoC `name`, without faults, and starts it.
async fn start(name: &str) -> SimBackend {
    let (soc, profile) = build_soc(name, false);
    SimBackend::start(&soc, &profile, Vec::new(), true)
        .await
        .unwrap()
}

async fn run(target: &mut dyn Backend, image: &Image, seed: u32) -> Observation {
    target.run_image(image, seed, Snapshots::End).await.unwrap()
}

/// The [`LitexError`] with which a run has failed. Panics on any other result.
fn litex_error(result: Result<Observation, BackendError>) -> LitexError {
    match result {
        Err(BackendError::Failed(cause)) => *cause.downcast().unwrap(),
        other => panic!("{other:?}"),
    }
}

/// The final registers of `hart`.
fn hart(observation: &Observation, hart: usize) -> &Snapshot {
    observation.harts[hart].as_ref().unwrap()
}

/// Each hart adds 1 to a shared word 60 times, and logs what it saw in its own KiB.
const RACE: &str = "
    addi t0, a0, 1
    slli t0, t0, 10
    add s2, s1, t0
    li t1, 1
    .rept 60
    amoadd.d t2, t1, (s1)
    sd t2, 0(s2)
    addi s2, s2, 8
    .endr";

/// Asserts that a run of [`RACE`] lost no increment, and saw no value twice.
fn assert_increments_are_atomic(observation: &Observation, harts: u64) {
    assert_eq!(observation.ending, Ending::Finished);
    let log = |hart: u64| (0..60).map(move |i| DATA + 1024 * (hart + 1) + 8 * i);
    let addresses = (0..harts).flat_map(log);
    let mut seen: Vec<u64> = addresses.map(|a| observation.read(a, 8).unwrap()).collect();
    seen.sort();
    assert_eq!(seen, Vec::from_iter(0..60 * harts));
    assert_eq!(observation.read(DATA, 8), Some(60 * harts));
}

#[test]
fn ranges_that_touch_are_joined() {
    let ranges = [520..528, 8..64, 64..72, 16..24, 300..300, 448..512];
    assert_eq!(
        layout::merged(ranges.into(), 0),
        [8..72, 300..300, 448..512, 520..528]
    );
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn a_snapshot_holds_every_register() {
    let (image, _) = program(
        "csrw mscratch, s1
        .irp n, 1,2,3,4,5,6,7,8,9,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29
        li x\\n, 0x0101010101010101 * \\n
        add x\\n, x\\n, a0
        .endr",
    );
    let observation = run(&mut start("rocket2").await, &image, 0).await;
    assert_eq!(observation.ending, Ending::Finished);
    for id in 0..2 {
        let snapshot = hart(&observation, id as usize);
        for n in (1..30).filter(|&n| n != 10) {
            assert_eq!(snapshot.gprs[n], 0x0101_0101_0101_0101 * n as u64 + id);
        }
        assert_eq!([snapshot.gprs[10], snapshot.gprs[31]], [id, 1]);
        assert_eq!(snapshot.csrs[&Csr::MSCRATCH], DATA);
        assert_eq!(snapshot.csrs[&Csr::MIP], 0, "the CLINT starts quiet");
        assert!((RAM + layout::EXIT_OFFSET..RAM + layout::IMAGE_OFFSET).contains(&snapshot.pc));
        assert!(snapshot.fprs.is_empty());
    }
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn a_run_depends_on_its_seed_and_on_nothing_before_it() {
    let (race, _) = program(RACE);
    let mut used = start("rocket2").await;
    let mut runs = Vec::new();
    for seed in 0..6 {
        runs.push(run(&mut used, &race, seed).await);
        assert_increments_are_atomic(&runs[seed as usize], 2);
    }
    assert!(runs.iter().any(|other| other.memory != runs[0].memory));
    assert_eq!(run(&mut start("rocket2").await, &race, 5).await, runs[5]);
    assert_eq!(run(&mut used, &race, 0).await, runs[0]);
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn the_seed_reaches_the_program() {
    let (image, _) = program("li t0, START; lwu a1, 8 - 0x800(t0)");
    let observation = run(&mut start("rocket2").await, &image, 0xdead_beef).await;
    assert_eq!(hart(&observation, 1).gprs[11], 0xdead_beef);
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn a_stray_trap_ends_the_run_at_once() {
    let (image, code) = program("spin: beqz a0, spin\n bad: .word 0");
    let observation = run(&mut start("rocket2").await, &image, 0).await;
    assert_eq!(observation.ending, Ending::StrayTrap { hart: 1 });
    assert!(observation.test_cycles < 2000);
    assert_eq!(hart(&observation, 0).pc, code.labels["spin"]);
    assert_eq!(hart(&observation, 1).csrs[&Csr::MEPC], code.labels["bad"]);
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn the_slowest_code_does_not_trip_the_watchdog() {
    let (mut image, _) = program("li t0, -1; li t1, 1; .rept 5000; divu t0, t0, t1; .endr");
    image.length = 5000;
    let observation = run(&mut start("rocket2").await, &image, 0).await;
    assert_eq!(observation.ending, Ending::Finished);
    assert!(observation.test_cycles > 60 * image.length);
}

/// Hart 0 sleeps in machine mode with MPRV set. Hart 1 spins in user mode, at an alias of its code.
const HANG: &str = "
    li t0, (0x80000000 >> 2) | 0xdf
    sd t0, 8(s1)
    li t0, (8 << 60) | (DATA >> 12)
    csrw satp, t0
    sfence.vma
    li t0, (0x80000000 >> 2) | 0x7fff
    csrw pmpaddr0, t0
    li t0, 0x1f
    csrw pmpcfg0, t0
    li t0, 3 << 11
    csrc mstatus, t0
    li s0, 0x1234
    bnez a0, 1f
    li t0, 1 << 17
    csrs mstatus, t0
    wfi
asleep:
    j done
1:  la t0, spin
    li t1, 0x40000000
    sub t0, t0, t1
    csrw mepc, t0
    mret
spin:
    j spin";

#[tokio::test]
#[ignore = "needs Verilator"]
async fn a_hang_reports_the_pc_of_each_hart() {
    let (image, code) = program(HANG);
    let observation = run(&mut start("rocket2").await, &image, 0).await;
    assert_eq!(observation.ending, Ending::Watchdog);
    let (sleeper, spinner) = (hart(&observation, 0), hart(&observation, 1));
    assert_eq!(sleeper.pc, code.labels["asleep"]);
    assert_ne!(sleeper.csrs[&Csr::MSTATUS] & status::MPRV, 0);
    assert_eq!(spinner.pc, code.labels["spin"] - 0x4000_0000);
    assert_eq!([sleeper.gprs[8], spinner.gprs[8]], [0x1234; 2]);
    assert_eq!(observation.read(DATA + 8, 8), Some(RAM >> 2 | 0xdf));
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn a_hart_that_cannot_be_read_does_not_hide_the_other() {
    // Rocket's `cease` stops a hart so that not even the debugger wakes it.
    let (image, _) = program("sd s1, 0(s1); bnez a0, done; .word 0x30500073");
    let observation = run(&mut start("rocket2").await, &image, 0).await;
    assert_eq!(observation.ending, Ending::Watchdog);
    assert_eq!(observation.harts[0], None);
    assert_eq!(hart(&observation, 1).gprs[31], 1);
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn runs_are_clean_without_the_simulators_shortcuts() {
    let (soc, profile) = build_soc("rocket2", false);
    let arguments = vec!["--like-a-board".to_owned()];
    let target = SimBackend::start(&soc, &profile, arguments, false);
    let mut target = target.await.unwrap();
    // This program ends with hart 0 still writing cache lines back, and with an IPI and a timer
    // interrupt pending on both harts.
    let (mut busy, _) = program(
        "li t0, CLINT; li t1, 1; sw t1, 0(t0); sw t1, 4(t0)
        li t0, CLINT + 0x4000; sd x0, 0(t0); sd x0, 8(t0)
        li t0, DATA + 0x1000
        1: sd t0, 0(s1); sd t0, 0(t0); beqz a0, 1b; .word 0",
    );
    busy.results.clear();
    let (race, _) = program(RACE);
    for seed in 0..3 {
        let stopped = run(&mut target, &busy, seed).await;
        assert_eq!(stopped.ending, Ending::StrayTrap { hart: 1 });
        assert_eq!(hart(&stopped, 0).csrs[&Csr::MIP], 0x88);
        let observation = run(&mut target, &race, seed).await;
        assert_increments_are_atomic(&observation, 2);
        assert_eq!(hart(&observation, 0).csrs[&Csr::MIP], 0);
    }
}

/// Three blocks, each of which adds to x1, x2 and s0, with a barrier of `HARTS` harts between them.
const BLOCKS: &str = "
    li x1, 0; li x2, 0; li s0, 0; li x3, 7; li t1, 1
    .irp n, 1,2,3
block\\n:
    addi x1, x1, 1; addi x2, x2, 2; addi s0, s0, 8
    amoadd.w x0, t1, (s1)
    li t3, HARTS * \\n
1:  lw t2, 0(s1)
    blt t2, t3, 1b
    .endr";

/// Runs the assembly `before` and then [`BLOCKS`], and asserts that each hart's snapshot at each
/// block has the right registers.
async fn assert_block_snapshots(
    target: &mut dyn Backend,
    harts: usize,
    before: &str,
) -> Observation {
    let (mut image, code) = program(&format!(".equ HARTS, {harts}\n{before}\n{BLOCKS}"));
    let starts = ["block1", "block2", "block3"].map(|label| code.labels[label]);
    image.checkpoints = vec![starts.to_vec(); harts];
    let observation = target.run_image(&image, 3, Snapshots::Block).await.unwrap();
    assert_eq!(observation.ending, Ending::Finished);
    assert_eq!(observation.blocks.len(), harts);
    for blocks in &observation.blocks {
        let summary = |s: &Snapshot| [s.pc, s.gprs[1], s.gprs[2], s.gprs[8], s.gprs[3]];
        let expected = (0..3).map(|n| [starts[n as usize], n, 2 * n, 8 * n, 7]);
        assert_eq!(
            Vec::from_iter(blocks.iter().map(summary)),
            Vec::from_iter(expected)
        );
    }
    let again = target.run_image(&image, 3, Snapshots::Block).await.unwrap();
    assert_eq!(again, observation);
    observation
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn block_snapshots_stop_each_hart_at_each_checkpoint() {
    assert_block_snapshots(&mut start("rocket2").await, 2, "").await;
}

#[tokio::test]
#[ignore = "needs Verilator, and builds rocket4"]
async fn rocket4_races_and_shows_its_fprs_with_the_unit_off() {
    let mut target = start("rocket4").await;
    assert_increments_are_atomic(&run(&mut target, &program(RACE).0, 0).await, 4);

    let floats = "li t0, 3 << 13; csrs mstatus, t0
        fmv.d.x f0, s1; fmv.d.x f31, a0; csrwi fflags, 5; csrwi frm, 1; csrc mstatus, t0";
    let (mut image, _) = program(floats);
    image.csrs.insert(0, Csr::FCSR);
    let at_end = run(&mut target, &image, 0).await;
    let by_blocks = assert_block_snapshots(&mut target, 4, floats).await;
    for id in 0..4 {
        for snapshot in [hart(&at_end, id), &by_blocks.blocks[id][1]] {
            assert_eq!([snapshot.fprs[0], snapshot.fprs[31]], [DATA, id as u64]);
        }
        assert_eq!(hart(&at_end, id).csrs[&Csr::FCSR], 0x25);
        assert_eq!(hart(&by_blocks, id).csrs[&Csr::MSTATUS] & status::FS, 0);
    }
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn a_dead_simulator_is_reported() {
    let mut target = start("rocket2").await;
    let (image, _) = program("1: j 1b");
    let pid = target.process.child.id().unwrap().to_string();
    let mut kill = tokio::process::Command::new("sh");
    kill.args(["-c", "kill -KILL $0", &pid]);
    let (result, _) = tokio::join!(target.run_image(&image, 0, Snapshots::End), kill.status());
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains("the simulator died (signal: 9"),
        "{message}"
    );
    let again = target.run_image(&image, 0, Snapshots::End).await;
    assert!(matches!(litex_error(again), LitexError::Died { .. }));
}

#[tokio::test]
async fn the_error_for_a_simulator_that_fails_at_start_includes_its_stderr() {
    let arguments = ["-c", "echo no licence >&2; exit 7"].map(String::from);
    let error = SimProcess::start("sh".as_ref(), &arguments).await.err();
    let message = error.unwrap().to_string();
    assert!(
        message.contains("died (exit status: 7)\n  no licence"),
        "{message}"
    );
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn a_segment_outside_ram_or_misaligned_is_refused() {
    let mut target = start("rocket2").await;
    for address in [RAM - 8, RAM + 0x1_8000, DATA + 4, u64::MAX - 7] {
        let (mut image, _) = program("");
        image.segments[2].address = address;
        let result = target.run_image(&image, 0, Snapshots::End).await;
        assert!(
            matches!(litex_error(result), LitexError::DoesNotFit(_)),
            "{address:#x}"
        );
    }
}
