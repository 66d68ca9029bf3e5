//! The board's gateware in Verilator, through the pins of its real links.
//!
//! `HARTFUZZ_LINK_PROGRAMS` sets how many programs go over each faulty link.

#[path = "../common/mod.rs"]
mod common;
mod proxy;

use std::{
    fs,
    io::{BufRead, BufReader},
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    sync::atomic::Ordering::SeqCst,
};

use common::*;
use serde_json::Value;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

struct Board {
    udp: String,
    serial: String,
    _process: Running,
}

impl Board {
    fn start(folder: &Path, fault: Option<&str>) -> Board {
        let mut command = Command::new(folder.join("board"));
        command
            .arg("--until-eof")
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
            _process: Running(child),
        }
    }
}

/// A desk with a built board, and a profile of short programs that multiply often.
struct Bench(Desk);

impl Bench {
    fn new() -> Bench {
        let desk = Desk::new();
        desk.profile("vexriscv2", "[weights]\nlength = 0\nmul_div = 4");
        desk.expect(
            "soc build --soc core.toml --board sim --with-faults --out build",
            0,
            &[],
        );
        Bench(desk)
    }

    fn board(&self, fault: Option<&str>) -> Board {
        Board::start(&self.0.path("build"), fault)
    }

    fn line(target: &str, options: &str) -> String {
        format!("fuzz --soc core.toml --csr build/csr.csv --seed 1 --target {target} {options}")
    }

    #[track_caller]
    fn fuzz(&self, target: &str, options: &str, status: i32) -> Value {
        self.0.json(&Self::line(target, options), status)
    }

    /// A campaign passes on a sound board, and finds the fault of another.
    fn passes_and_finds(&self, attach: impl Fn(&Board) -> (String, Option<Running>)) {
        let board = self.board(None);
        let (target, _server) = attach(&board);
        let summary = self.fuzz(&target, "--programs 2 --runs 3", 0);
        assert!(number(&summary, "runs") == 6 && number(&summary, "rerun_logs") > 0);

        let board = self.board(Some("bus-deadlock"));
        let (target, _server) = attach(&board);
        let summary = self.fuzz(&target, "--programs 40 --runs 2 --stop-on-finding", 1);
        assert_eq!(kinds(&summary), ["hang"]);
        assert_eq!(summary["findings"][0]["board_check"]["failed_again"], 3);
    }
}

/// What must not depend on the link.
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

fn link_programs(usual: u64) -> u64 {
    std::env::var("HARTFUZZ_LINK_PROGRAMS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
#[ignore = "needs Verilator"]
fn over_liteeth() {
    let bench = Bench::new();
    bench.passes_and_finds(|board| (board.udp.clone(), None));

    let board = bench.board(None);
    let doctor = format!(
        "doctor --soc core.toml --target {} --csr build/csr.json",
        board.udp
    );
    bench
        .0
        .expect(&doctor, 0, &["ok    reset", "ok    debug", "ok    msip"]);
    let chosen = bench.fuzz(&board.udp, "--programs 1", 0);
    assert!(
        number(&chosen, "runs") > 20,
        "the link's speed sets the runs"
    );

    let csv = fs::read_to_string(bench.0.path("build/csr.csv")).unwrap();
    let identity = csv
        .lines()
        .find(|line| line.starts_with("constant,hartfuzz_identity"))
        .unwrap();
    bench.0.write(
        "build/csr.csv",
        &csv.replace(identity, "constant,hartfuzz_identity,7,,"),
    );
    bench
        .0
        .expect(&Bench::line(&board.udp, ""), 3, &["not the one described"]);
}

#[test]
#[ignore = "needs Verilator"]
fn over_the_uart() {
    Bench::new().passes_and_finds(|board| (board.serial.clone(), None));
}

fn litex_server(board: &Board) -> (u16, Running) {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let (device, baud) = board.serial["serial:".len()..].split_once('@').unwrap();
    let mut command = Command::new(in_checkout("target/venv/bin/python"));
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
    let server = Running(command.stdout(Stdio::null()).spawn().unwrap());
    eventually("litex_server listens", || {
        TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .is_ok_and(|stream| stream.peek(&mut [0]).is_ok())
    });
    (port, server)
}

#[test]
#[ignore = "needs Verilator, and the Python of `make test`"]
fn over_litex_server_whose_own_client_reads_the_same() {
    let bench = Bench::new();
    bench.passes_and_finds(|board| {
        let (port, server) = litex_server(board);
        (format!("tcp://127.0.0.1:{port}"), Some(server))
    });

    let board = bench.board(None);
    let (port, _server) = litex_server(&board);
    let summary = bench.fuzz(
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
    bench.0.write("client.py", &script);
    let read = bench.0.expect("soc python client.py", 0, &[]);
    assert_eq!(read.trim(), format!("3 {}", summary["test_cycles"]));
}

#[test]
#[ignore = "needs Verilator"]
fn lost_doubled_and_late_packets_change_no_verdict() {
    let (bench, options) = (
        Bench::new(),
        format!("--programs {} --runs 2", link_programs(6)),
    );
    let clean = bench
        .0
        .json(&format!("fuzz --soc core.toml --seed 1 {options}"), 0);
    let board = bench.board(None);
    let (target, wire) = proxy::udp(&board.udp, 0.05);
    assert_eq!(
        verdicts(&bench.fuzz(&target, &options, 0)),
        verdicts(&clean)
    );
    println!("{:?} of {:?} packets were harmed", wire.harmed, wire.passed);
    assert!(wire.harmed.load(SeqCst) > 20);
}

#[test]
#[ignore = "needs Verilator"]
fn dropped_and_flipped_bytes_change_no_verdict() {
    let (bench, options) = (
        Bench::new(),
        format!("--programs {} --runs 2", link_programs(3)),
    );
    let clean = bench
        .0
        .json(&format!("fuzz --soc core.toml --seed 1 {options}"), 0);
    let board = bench.board(None);
    let (target, wire) = proxy::serial(&board.serial, 1e-4);
    assert_eq!(
        verdicts(&bench.fuzz(&target, &options, 0)),
        verdicts(&clean)
    );
    println!("{:?} of {:?} bytes were harmed", wire.harmed, wire.passed);
    assert!(wire.harmed.load(SeqCst) > 2);
}

#[test]
#[ignore = "needs Verilator"]
fn a_cut_link_is_resumed_after_the_users_command_and_a_dead_one_is_status_3() {
    let bench = Bench::new();
    let board = bench.board(Some("bus-deadlock"));
    let (target, wire) = proxy::udp(&board.udp, 0.0);
    let options = "--runs 1 --patience 1s --recover 'touch recovered' --out out";
    let host = bench.0.spawn(&Bench::line(&target, options));
    let carries = |packets| {
        let start = wire.passed.load(SeqCst);
        eventually("the link carries", || {
            wire.passed.load(SeqCst) > start + packets
        });
    };
    carries(200);
    wire.is_cut.store(true, SeqCst);
    eventually("the command runs", || bench.0.path("recovered").exists());
    wire.is_cut.store(false, SeqCst);
    carries(200);
    eventually("a finding is stored", || {
        !bench.0.findings("out").is_empty()
    });
    wire.is_cut.store(true, SeqCst);
    let texts = ["it is back", "no answer", "hang: ", "points to a logic bug"];
    expect_output(host.wait_with_output().unwrap(), 3, &texts);
    // In the simulator, by default: a finding's own address is never used.
    bench
        .0
        .expect("replay out --fault bus-deadlock", 1, &["1 of 1 reproduced"]);
}

#[test]
#[ignore = "needs Verilator"]
fn a_campaign_outlives_one_of_its_boards() {
    let bench = Bench::new();
    let boards = [bench.board(None), bench.board(None)];
    let (doomed, wire) = proxy::udp(&boards[0].udp, 0.0);
    let options = format!(
        "--target {} --programs 8 --runs 2 --patience 1s --json",
        boards[1].udp
    );
    let host = bench.0.spawn(&Bench::line(&doomed, &options));
    eventually("the link carries", || wire.passed.load(SeqCst) > 60);
    wire.is_cut.store(true, SeqCst);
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
            .starts_with(&doomed)
    );
}

#[test]
#[ignore = "needs Verilator, and is slow"]
fn the_example_with_litedram_catches_a_coherence_fault() {
    let desk = Desk::new();
    for name in ["rocket_dram.py", "rocket_dram.toml"] {
        fs::copy(
            in_checkout("litex-soc/examples").join(name),
            desk.path(name),
        )
        .unwrap();
    }
    desk.expect(
        "soc python rocket_dram.py build --fault lost-writeback",
        0,
        &[],
    );
    let board = Board::start(&desk.path("build"), Some("lost-writeback"));
    let attach = format!(
        "--soc rocket_dram.toml --csr build/csr.json --target {}",
        board.udp
    );
    desk.expect(&format!("doctor {attach}"), 0, &["ok    memory"]);
    let line = format!("fuzz {attach} --seed 1 --programs 10 --runs 1 --stop-on-finding");
    assert_eq!(kinds(&desk.json(&line, 1)), ["memory-order"]);
}
