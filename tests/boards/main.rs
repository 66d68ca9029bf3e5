//! Tests of the board's gateware in Verilator, reached through its UART and Ethernet pins.
//!
//! `HARTFUZZ_LINK_PROGRAMS` sets how many programs go over each faulty link.

#[path = "../common/mod.rs"]
mod common;
mod proxy;

use std::{
    fs,
    io::{BufRead, BufReader, Lines},
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    sync::atomic::Ordering::SeqCst,
};

use common::*;
use serde_json::Value;

/// A child process that is killed when this is dropped, so that it cannot outlive its test.
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A running simulated board.
struct Board {
    /// The `--target` of the board's Ethernet link.
    udp: String,
    /// The `--target` of the board's serial link.
    serial: String,
    /// What the board prints on stdout after its two targets.
    output: Lines<BufReader<ChildStdout>>,
    /// The simulator's process, which ends when its stdin closes.
    process: KillOnDrop,
}

impl Board {
    /// Starts the simulated board that was built in `folder`, with `fault` switched on if given.
    fn start(folder: &Path, fault: Option<&str>) -> Board {
        Self::start_with(folder, fault, &[])
    }

    /// Starts the simulated board in `folder` with further command-line `options`, and with `fault`
    /// switched on if given.
    fn start_with(folder: &Path, fault: Option<&str>, options: &[&str]) -> Board {
        let mut command = Command::new(folder.join("board"));
        command
            .arg("--until-eof")
            .args(options)
            .args(fault.into_iter().flat_map(|name| ["--fault", name]));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let [udp, serial] = [(); 2].map(|()| lines.next().unwrap().unwrap());
        Board {
            udp,
            serial,
            output: lines,
            process: KillOnDrop(child),
        }
    }

    /// Ends a board started with `--unkind`, and returns its counts of serial round trips and of
    /// damaged or foreign Ethernet frames.
    fn counts(mut self) -> [u64; 2] {
        drop(self.process.0.stdin.take());
        [(); 2].map(|()| {
            let line = self.output.next().unwrap().unwrap();
            line.split(' ').next().unwrap().parse().unwrap()
        })
    }
}

/// A folder with a simulated board built in it, and a profile of short programs that multiply often.
struct BoardBuild(Workdir);

impl BoardBuild {
    fn new() -> BoardBuild {
        Self::with("")
    }

    /// Builds the simulated board with further `options` for `soc build`.
    fn with(options: &str) -> BoardBuild {
        let dir = Workdir::new();
        dir.profile("vexriscv2", "[weights]\nlength = 0\nmul_div = 4");
        dir.expect(
            &format!("soc build --soc core.toml --board sim --with-faults --out build {options}"),
            0,
            &[],
        );
        BoardBuild(dir)
    }

    /// Starts the board that was built here, with `fault` switched on if given.
    fn board(&self, fault: Option<&str>) -> Board {
        Board::start(&self.0.path("build"), fault)
    }

    /// A board whose serial port has an FTDI chip's latency, and whose network damages frames.
    fn board_with_bad_links(&self) -> Board {
        Board::start_with(&self.0.path("build"), None, &["--unkind"])
    }

    /// The `fuzz` command line for the board at `target`.
    fn line(target: &str, options: &str) -> String {
        format!("fuzz --soc core.toml --csr build/csr.csv --seed 1 --target {target} {options}")
    }

    /// Fuzzes the board at `target`, checks the exit status, and returns the JSON summary.
    #[track_caller]
    fn fuzz(&self, target: &str, options: &str, status: i32) -> Value {
        self.0.json(&Self::line(target, options), status)
    }

    /// Fuzzes a new board over Ethernet with packed logs, and then another with whole logs.
    fn fuzz_packed_and_whole(&self, fault: Option<&str>, options: &str, status: i32) -> [Value; 2] {
        let csv = self.0.read("build/csr.csv");
        let summaries = ["1", "0"].map(|packs| {
            let line = format!("hartfuzz_packed_logs,{packs}");
            let changed = csv.replace("hartfuzz_packed_logs,1", &line);
            self.0.write("build/csr.csv", &changed);
            let (board, options) = (self.board(fault), format!("{options} --out packs{packs}"));
            self.fuzz(&board.udp, &options, status)
        });
        self.0.write("build/csr.csv", &csv);
        summaries
    }

    /// Checks that a campaign passes on a board with no fault, and finds the fault planted in another.
    /// `attach` returns a board's `--target`, and any server that it started for it.
    fn assert_passes_and_finds_planted_fault(
        &self,
        attach: impl Fn(&Board) -> (String, Option<KillOnDrop>),
    ) {
        let board = self.board(None);
        let (target, _server) = attach(&board);
        let summary = self.fuzz(&target, "--programs 2 --runs 3", 0);
        assert!(number(&summary, "runs") == 6 && number(&summary, "rerun_logs") > 0);

        let board = self.board(Some("bus-deadlock"));
        let (target, _server) = attach(&board);
        let summary = self.fuzz(&target, "--programs 40 --runs 2 --stop-on-finding", 1);
        assert_eq!(finding_kinds(&summary), ["hang"]);
        let board_check = &summary["findings"][0]["board_check"];
        assert_eq!(board_check["failed_again"], 3);
        release::assert_json_fields_kept("board-check", board_check);
    }
}

/// The fields of a campaign's JSON summary that must be the same over any link to the board.
fn verdicts(summary: &Value) -> [Value; 6] {
    [
        "programs",
        "runs",
        "instructions",
        "interrupts",
        "undecided",
        "findings",
    ]
    .map(|field| summary[field].clone())
}

/// How many programs to run over a faulty link.
fn link_programs(default: u64) -> u64 {
    std::env::var("HARTFUZZ_LINK_PROGRAMS").map_or(default, |count| count.parse().unwrap())
}

#[test]
#[ignore = "needs Verilator"]
fn a_board_is_checked_and_fuzzed_over_ethernet() {
    let build = BoardBuild::new();
    build.assert_passes_and_finds_planted_fault(|board| (board.udp.clone(), None));

    let board = build.board(None);
    let doctor = format!(
        "doctor --soc core.toml --target {} --csr build/csr.json",
        board.udp
    );
    build
        .0
        .expect(&doctor, 0, &["ok    reset", "ok    debug", "ok    msip"]);
    let chosen = build.fuzz(&board.udp, "--programs 1", 0);
    assert!(
        number(&chosen, "runs") > 20,
        "the link's speed sets the runs"
    );

    let csv = fs::read_to_string(build.0.path("build/csr.csv")).unwrap();
    let identity = csv
        .lines()
        .find(|line| line.starts_with("constant,hartfuzz_identity"))
        .unwrap();
    build.0.write(
        "build/csr.csv",
        &csv.replace(identity, "constant,hartfuzz_identity,7,,"),
    );
    build.0.expect(
        &BoardBuild::line(&board.udp, ""),
        3,
        &["not the one described"],
    );
}

#[test]
#[ignore = "needs Verilator"]
fn a_board_is_fuzzed_over_its_uart() {
    BoardBuild::new().assert_passes_and_finds_planted_fault(|board| (board.serial.clone(), None));
}

/// Starts LiteX's `litex_server` on the board's serial link. Returns its TCP port and its process.
fn litex_server(board: &Board) -> (u16, KillOnDrop) {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let (device, baud) = board.serial["serial:".len()..].split_once('@').unwrap();
    let mut command = Command::new(repo_path("target/venv/bin/python"));
    command.args([
        "-m",
        "litex.tools.litex_server",
        "--uart",
        "--uart-port",
        device,
    ]);
    command.args([
        "--uart-baudrate",
        baud,
        "--bind-ip",
        "127.0.0.1",
        "--bind-port",
        &port.to_string(),
    ]);
    let server = KillOnDrop(command.stdout(Stdio::null()).spawn().unwrap());
    wait_until("litex_server listens", || {
        TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .is_ok_and(|stream| stream.peek(&mut [0]).is_ok())
    });
    (port, server)
}

#[test]
#[ignore = "needs Verilator, and the Python of `make test`"]
fn a_board_is_fuzzed_through_litex_server_and_litex_client_reads_the_same_counters() {
    let build = BoardBuild::new();
    build.assert_passes_and_finds_planted_fault(|board| {
        let (port, server) = litex_server(board);
        (format!("tcp://127.0.0.1:{port}"), Some(server))
    });

    let board = build.board(None);
    let (port, _server) = litex_server(&board);
    let summary = build.fuzz(
        &format!("tcp://127.0.0.1:{port}"),
        "--programs 1 --runs 3",
        0,
    );
    let script = format!(
        "from litex import RemoteClient
from gateware.registers import HF
bus = RemoteClient(host='127.0.0.1', port={port}, csr_csv='build/csr.csv')
bus.open()
read = lambda offset: bus.read(bus.mems.hartfuzz.base + offset)
assert read(HF.IDENTITY) == bus.regs.hartfuzz_identity.read() == bus.constants.hartfuzz_identity
print(read(HF.RUN) + 1, read(HF.TEST_CYCLES))"
    );
    build.0.write("client.py", &script);
    let read = build.0.expect("soc python client.py", 0, &[]);
    assert_eq!(read.trim(), format!("3 {}", summary["test_cycles"]));
}

#[test]
#[ignore = "needs Verilator"]
fn lost_doubled_and_late_packets_change_no_verdict() {
    let (build, options) = (
        BoardBuild::new(),
        format!("--programs {} --runs 2", link_programs(6)),
    );
    let clean = build
        .0
        .json(&format!("fuzz --soc core.toml --seed 1 {options}"), 0);
    let board = build.board(None);
    let (target, link) = proxy::udp(&board.udp, 0.05);
    assert_eq!(
        verdicts(&build.fuzz(&target, &options, 0)),
        verdicts(&clean)
    );
    println!(
        "{:?} of {:?} packets had a fault",
        link.faults, link.received
    );
    assert!(link.faults.load(SeqCst) > 20);
}

#[test]
#[ignore = "needs Verilator"]
fn dropped_and_flipped_bytes_change_no_verdict() {
    let (build, options) = (
        BoardBuild::new(),
        format!("--programs {} --runs 2", link_programs(3)),
    );
    let clean = build
        .0
        .json(&format!("fuzz --soc core.toml --seed 1 {options}"), 0);
    let board = build.board(None);
    let (target, link) = proxy::serial(&board.serial, 1e-4);
    assert_eq!(
        verdicts(&build.fuzz(&target, &options, 0)),
        verdicts(&clean)
    );
    println!("{:?} of {:?} bytes had a fault", link.faults, link.received);
    assert!(link.faults.load(SeqCst) > 2);
}

#[test]
#[ignore = "needs Verilator"]
fn link_latency_and_bad_frames_change_no_verdict_and_a_program_takes_few_round_trips() {
    let (build, programs) = (BoardBuild::new(), link_programs(3));
    let options = format!("--programs {programs} --runs 2");
    let kind = build.board(None);
    let expected = verdicts(&build.fuzz(&kind.udp, &options, 0));

    let board = build.board_with_bad_links();
    // Leave the baud rate out of the target, so that it is taken from csr.csv.
    let serial = board.serial.split_once('@').unwrap().0;
    for target in [serial, &board.udp] {
        assert_eq!(verdicts(&build.fuzz(target, &options, 0)), expected);
    }
    let [round_trips, frames] = board.counts();
    println!("{round_trips} round trips, {frames} unkind frames");
    assert!((programs..=20 * programs).contains(&round_trips));
    assert!(frames > 20 * programs);
}

#[test]
#[ignore = "needs Verilator"]
fn packed_logs_give_the_same_results_as_plain_logs_in_fewer_bytes() {
    let build = BoardBuild::new();
    let options = format!("--programs {} --runs 40 --no-feedback", link_programs(1));
    let [packed, whole] = build.fuzz_packed_and_whole(None, &options, 0);
    assert_eq!(verdicts(&packed), verdicts(&whole));
    assert_eq!(packed["coverage"], whole["coverage"]);
    assert!(number(&packed, "rerun_logs") > 20);
    assert!(number(&packed, "link_bytes") < number(&whole, "link_bytes"));
}

#[test]
#[ignore = "needs Verilator, and is slow"]
fn packed_logs_show_a_planted_fault_in_the_same_rerun_as_plain_logs() {
    let dir = Workdir::new();
    dir.profile("rocket2", "[weights]\nlength = 0");
    let line = "soc build --soc core.toml --board sim --with-faults --out build";
    dir.expect(line, 0, &[]);
    let build = BoardBuild(dir);
    let mut in_reruns = 0;
    for fault in ["acquire-ignored", "amo-lost-to-probe", "sc-after-probe"] {
        let options = "--programs 100 --runs 20 --no-feedback --stop-on-finding";
        let [packed, whole] = build.fuzz_packed_and_whole(Some(fault), options, 1);
        for field in ["programs", "runs"] {
            assert_eq!(packed[field], whole[field], "{fault}");
        }
        let summary = |of: &Value| of["findings"][0]["summary"].clone();
        assert_eq!(summary(&packed), summary(&whole), "{fault}");
        let run = number(&packed, "runs") - 20 * (number(&packed, "programs") - 1);
        in_reruns += u32::from((2..20).contains(&run));
        for out in ["packs0", "packs1"] {
            fs::remove_dir_all(build.0.path(out)).unwrap();
        }
    }
    assert!(in_reruns > 0);
}

#[test]
fn the_doctor_says_what_to_try_when_a_link_fails() {
    let dir = Workdir::new();
    dir.write("csr.csv", include_str!("../fixtures/csr/csr.csv"));
    let doctor = |target: &str, advice| {
        let line = format!("doctor --soc vexriscv2 --csr csr.csv --target {target}");
        dir.expect(&line, 3, &["FAIL  link", advice]);
    };
    doctor("serial:absent", "Check the cable");
    doctor("serial:csr.csv", "Check that it is a serial port");
}

#[test]
#[ignore = "needs Verilator"]
fn a_cut_link_is_resumed_after_the_users_command_and_a_dead_one_is_status_3() {
    let build = BoardBuild::new();
    let board = build.board(Some("bus-deadlock"));
    let (target, link) = proxy::udp(&board.udp, 0.0);
    let options = "--runs 1 --patience 1s --recover 'touch recovered' --out out";
    let host = build.0.spawn(&BoardBuild::line(&target, options));
    let wait_for_packets = |packets| {
        let start = link.received.load(SeqCst);
        wait_until("packets cross the link", || {
            link.received.load(SeqCst) > start + packets
        });
    };
    wait_for_packets(200);
    link.is_cut.store(true, SeqCst);
    wait_until("the command runs", || build.0.path("recovered").exists());
    link.is_cut.store(false, SeqCst);
    wait_for_packets(200);
    wait_until("a finding is stored", || {
        !build.0.findings("out").is_empty()
    });
    link.is_cut.store(true, SeqCst);
    let texts = ["it is back", "no answer", "hang: ", "points to a logic bug"];
    expect_output(host.wait_with_output().unwrap(), 3, &texts);
    // `replay` defaults to the simulator: it never uses the board address stored in a finding.
    build
        .0
        .expect("replay out --fault bus-deadlock", 1, &["1 of 1 reproduced"]);
}

#[test]
#[ignore = "needs Verilator"]
fn a_campaign_continues_after_losing_one_of_its_boards() {
    let build = BoardBuild::new();
    let boards = [build.board(None), build.board(None)];
    let (cut_target, link) = proxy::udp(&boards[0].udp, 0.0);
    let options = format!(
        "--target {} --programs 8 --runs 2 --patience 1s --json",
        boards[1].udp
    );
    let host = build.0.spawn(&BoardBuild::line(&cut_target, &options));
    wait_until("packets cross the link", || link.received.load(SeqCst) > 60);
    link.is_cut.store(true, SeqCst);
    let stdout = expect_output(host.wait_with_output().unwrap(), 0, &["going on without"]);
    let summary: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(
        [number(&summary, "programs"), number(&summary, "runs")],
        [8, 16]
    );
    assert!(
        summary["lost_boards"][0]
            .as_str()
            .unwrap()
            .starts_with(&cut_target)
    );
}

#[test]
#[ignore = "needs Verilator, and is slow"]
fn the_example_with_litedram_finds_a_coherence_fault() {
    let dir = Workdir::new();
    for name in ["rocket_dram.py", "rocket_dram.toml"] {
        fs::copy(repo_path("litex-soc/examples").join(name), dir.path(name)).unwrap();
    }
    dir.expect(
        "soc python rocket_dram.py build --fault lost-writeback",
        0,
        &[],
    );
    let board = Board::start(&dir.path("build"), Some("lost-writeback"));
    let attach = format!(
        "--soc rocket_dram.toml --csr build/csr.json --target {}",
        board.udp
    );
    dir.expect(&format!("doctor {attach}"), 0, &["ok    memory"]);
    let line = format!("fuzz {attach} --seed 1 --programs 10 --runs 1 --stop-on-finding");
    assert_eq!(finding_kinds(&dir.json(&line, 1)), ["memory-order"]);
}

#[test]
#[ignore = "needs Verilator, and is slow"]
fn a_board_with_sdram_passes_and_finds_a_fault() {
    let build = BoardBuild::with("--dram");
    let board = build.board(None);
    let doctor = "doctor --soc core.toml --csr build/csr.json --target";
    let passed = ["ok    memory", "ok    debug"];
    build
        .0
        .expect(&format!("{doctor} {}", board.udp), 0, &passed);
    let summary = build.fuzz(&board.serial, "--programs 2 --runs 3", 0);
    assert!(number(&summary, "rerun_logs") > 0);

    let board = build.board(Some("wrong-mul"));
    let summary = build.fuzz(&board.udp, "--programs 40 --runs 1 --stop-on-finding", 1);
    assert_eq!(finding_kinds(&summary).len(), 1);
}
