//! Generated programs on external simulators, which `tests/oracles/install` provides.
//!
//! `HARTFUZZ_ORACLE_PERCENT=100` runs the full counts of `docs/exec.md`. The default is a sample.

mod common;

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

/// The percentage of each test's programs that runs if `HARTFUZZ_ORACLE_PERCENT` is not set.
const SAMPLE_PERCENT: u64 = 2;

/// How many of a test's full count of `programs` to run, by `HARTFUZZ_ORACLE_PERCENT`.
fn sample_size(programs: u64) -> u64 {
    let given = std::env::var("HARTFUZZ_ORACLE_PERCENT");
    let percent = given.map_or(SAMPLE_PERCENT, |text| text.parse().unwrap());
    (programs * percent).div_ceil(100)
}

/// The path of the file `name` in `tests/oracles`.
fn oracle_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/oracles")
        .join(name)
}

/// A temporary folder that holds a profile, `core.toml`, and the output of one hartfuzz command.
struct ProfileDir(TempDir);

impl ProfileDir {
    /// Creates a temporary folder whose `core.toml` has the text `profile`.
    fn new(profile: &str) -> ProfileDir {
        let folder = TempDir::with_prefix("oracle, with 'odd' name").unwrap();
        fs::write(folder.path().join("core.toml"), profile).unwrap();
        ProfileDir(folder)
    }

    /// Creates a folder whose profile is the built-in `base`, with the TOML in `keys` on top.
    fn based_on(base: &str, keys: &str) -> ProfileDir {
        ProfileDir::new(&format!("version = 1\nbase = '{base}'\n{keys}"))
    }

    /// The folder that the command gets as `--out`.
    fn out(&self) -> PathBuf {
        self.0.path().join("out")
    }

    /// The hartfuzz command that runs `subcommand` on this profile, for `programs` programs.
    fn command(&self, subcommand: &str, seed: u64, programs: u64) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hartfuzz"));
        command.current_dir(&self.0).env("TMPDIR", self.0.path());
        command.args([subcommand, "--soc", "core.toml", "--out", "out"]);
        command.args([
            "--seed",
            &seed.to_string(),
            "--programs",
            &programs.to_string(),
        ]);
        command
    }

    /// The `fuzz --json` command that runs this profile's programs on an outside `simulator`.
    fn fuzz(&self, simulator: &str, seed: u64, programs: u64) -> Command {
        let mut command = self.command("fuzz", seed, programs);
        command.args([
            "--jobs",
            "1",
            "--json",
            "--target",
            &format!("exec:{simulator}"),
        ]);
        command
    }
}

/// Runs `command`, and returns its exit status and the JSON on its standard output.
fn run_json(command: &mut Command) -> (i32, Value) {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{errors}"));
    (output.status.code().unwrap(), json)
}

/// Runs campaigns on an outside simulator that must find nothing, and adds up their coverage.
#[derive(Default)]
struct OracleCampaigns {
    /// How many campaigns have been run. Each takes its own number as its seed.
    campaigns: u64,
    /// The sum over all campaigns of each counter in the summary, such as `instructions`.
    totals: BTreeMap<&'static str, u64>,
    /// How often the campaigns reached each instruction, exception and interrupt, by its name.
    reached: BTreeMap<String, u64>,
}

impl OracleCampaigns {
    /// Fuzzes `simulator` with a sample of `programs`, and checks that nothing is found. The
    /// profile is the built-in `base`, with the TOML in `keys` on top.
    fn run(&mut self, simulator: &str, base: &str, keys: &str, programs: u64) {
        self.campaigns += 1;
        let (dir, programs) = (ProfileDir::based_on(base, keys), sample_size(programs));
        let (status, json) = run_json(&mut dir.fuzz(simulator, self.campaigns, programs));
        let what = format!("{base}, {keys:?}, seed {}", self.campaigns);
        assert_eq!(
            status,
            0,
            "{what}: {} in {:?}",
            json["findings"],
            dir.0.keep()
        );
        assert_eq!(json["programs"], programs, "{what}");
        for key in [
            "programs",
            "instructions",
            "shared_ops",
            "interrupts",
            "undecided",
        ] {
            *self.totals.entry(key).or_default() += json[key].as_u64().unwrap();
        }
        for table in ["instructions", "exceptions", "interrupts"] {
            for (name, count) in json["reached"][table].as_object().unwrap() {
                *self.reached.entry(name.clone()).or_default() += count.as_u64().unwrap();
            }
        }
        println!("{what}: {programs} programs agree");
    }

    /// The instructions, exceptions and interrupts that no campaign reached.
    fn missed(&self) -> Vec<&str> {
        let missed = self.reached.iter().filter(|&(_, &count)| count == 0);
        missed.map(|(name, _)| name.as_str()).collect()
    }
}

#[test]
#[ignore = "needs Spike"]
fn programs_agree_with_spike() {
    let mut agreement = OracleCampaigns::default();
    for base in ["spike", "spike32"] {
        for harts in 1..=4 {
            agreement.run("spike", base, &format!("harts = {harts}"), 1000);
        }
    }
    for (base, width) in [("spike", 64), ("spike32", 32)] {
        for (extensions, rest) in [
            ("g", ""),
            ("imafc", "modes = 'mu'\npaging = 'none'"),
            ("imac_zifencei", "pmp.granularity = 4096"),
            (
                "i",
                "modes = 'm'\npaging = 'none'\nchoices.mie = 0x888\nchoices.medeleg = 0\nchoices.mideleg = 0",
            ),
        ] {
            let keys = format!("harts = 2\nisa = 'rv{width}{extensions}'\n{rest}");
            agreement.run("spike", base, &keys, 250);
        }
    }
    println!("{:?}\n{:?}", agreement.totals, agreement.reached);
    assert!(agreement.reached.len() > 100);
    assert_eq!(agreement.missed(), [""; 0]);
}

#[test]
#[ignore = "needs Spike"]
fn programs_with_extensions_agree_with_spike() {
    let mut agreement = OracleCampaigns::default();
    for base in ["spike-ext", "spike32-ext"] {
        for harts in [1, 2, 4] {
            agreement.run("spike", base, &format!("harts = {harts}"), 300);
        }
    }
    println!("{:?}", agreement.totals);
    assert!(agreement.reached.contains_key("amocas.q"));
    assert_eq!(agreement.missed(), [""; 0]);
}

/// QEMU fails this file only by chance, so no test asserts that.
#[test]
#[ignore = "needs Spike and RISC-V binutils"]
fn the_reproducer_of_qemus_late_ipi_passes_on_spike() {
    let dir = common::Workdir::new();
    let text = fs::read_to_string(oracle_file("late-ipi.S")).unwrap();
    dir.write("test.S", &text.replace("ROUNDS, 2000000", "ROUNDS, 100"));
    dir.expect("run test.S --soc spike --target exec:spike", 0, &[]);
}

#[test]
#[ignore = "needs QEMU"]
fn programs_agree_with_qemu() {
    let mut agreement = OracleCampaigns::default();
    for (base, width) in [("qemu", 64), ("qemu32", 32)] {
        let qemu = format!("qemu-system-riscv{width}");
        agreement.run(&qemu, base, "harts = 2", 400);
        // With more harts than the host has cores, QEMU waits whole time slices at each barrier,
        // so these programs are short.
        agreement.run(&qemu, base, "harts = 4\nweights.length = 0.25", 100);
    }
    println!("{:?}", agreement.totals);
    assert!(agreement.totals["shared_ops"] > 0 && agreement.totals["interrupts"] > 0);
}

/// Checks the generated programs in the folder `programs` against the Unicorn emulator. Returns the
/// script's exit status and its JSON counts.
fn unicorn(programs: &Path) -> (i32, Value) {
    let mut python = Command::new("python-with-unicorn");
    run_json(python.arg(oracle_file("unicorn_blocks.py")).arg(programs))
}

/// Generates programs from the profile `unicorn-PRECISION.toml`, with `width` (`rv32` or `rv64`) as
/// its base ISA.
fn unicorn_programs(precision: &str, width: &str, seed: u64, programs: u64) -> ProfileDir {
    let profile = fs::read_to_string(oracle_file(&format!("unicorn-{precision}.toml"))).unwrap();
    let dir = ProfileDir::new(&profile.replace("rv64", width));
    let output = dir.command("gen", seed, programs).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    dir
}

#[test]
#[ignore = "needs Unicorn"]
fn blocks_agree_with_unicorn() {
    let cores = ["single", "double"].map(|precision| ["rv64", "rv32"].map(|w| (precision, w)));
    for (&(precision, width), seed) in cores.as_flattened().iter().zip(1..) {
        let dir = unicorn_programs(precision, width, seed, sample_size(250));
        let (status, json) = unicorn(&dir.out());
        assert_eq!(status, 0, "{json} in {:?}", dir.0.keep());
        assert_eq!(json["programs"], sample_size(250));
        assert!(
            json["blocks"].as_u64() > json["programs"].as_u64(),
            "{json}"
        );
        println!("{width}, {precision} precision: {json}");
    }
}

#[test]
#[ignore = "needs Unicorn"]
fn the_unicorn_script_sees_one_wrong_bit_in_one_block() {
    let dir = unicorn_programs("single", "rv64", 1, 1);
    let path = dir.out().join("program-1-0.json");
    let mut program: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let changes = program["harts"][0]["blocks"][5]["changes"]
        .as_array_mut()
        .unwrap();
    let known = |change: &&mut Value| change["register"]["x"].is_u64() && change["mask"] != 0;
    let change = changes.iter_mut().find(known).unwrap();
    change["value"] = (change["value"].as_u64().unwrap() ^ 1 << 40).into();
    fs::write(path, program.to_string()).unwrap();
    let (status, json) = unicorn(&dir.out());
    assert_eq!((status, &json["blocks"]), (1, &5.into()));
}

#[test]
#[ignore = "needs Spike"]
fn a_simulator_that_breaks_its_profile_gives_a_finding_that_replays() {
    let dir = ProfileDir::based_on("spike", "harts = 2\nchoices.misaligned = 'work'");
    let (status, json) = run_json(dir.fuzz("spike", 1, 20).arg("--stop-on-finding"));
    let finding = &json["findings"][0];
    assert_eq!(status, 1);
    assert!(
        finding["summary"].as_str().unwrap().contains("misaligned"),
        "{finding}"
    );

    let mut replay = Command::new(env!("CARGO_BIN_EXE_hartfuzz"));
    replay
        .current_dir(&dir.0)
        .args(["replay", finding["path"].as_str().unwrap()]);
    let output = replay
        .args(["--target", "exec:spike", "--runs", "2"])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("2 of 2 reproduced"));
}

#[test]
fn no_simulator_outlives_an_interrupted_or_killed_campaign() {
    for signal in ["INT", "TERM", "KILL"] {
        let dir = ProfileDir::based_on("spike", "harts = 1\nexec.timeout_seconds = 100");
        let pipe = dir.0.path().join("pipe");
        assert!(
            Command::new("mkfifo")
                .arg(&pipe)
                .status()
                .unwrap()
                .success()
        );
        let simulator = "sh -c '(echo started; sleep 30; echo survived) >pipe & wait'";
        let mut command = dir.fuzz(simulator, 1, 1);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut hartfuzz = command.spawn().unwrap();

        let (mut reader, mut text) = (BufReader::new(fs::File::open(pipe).unwrap()), String::new());
        reader.read_line(&mut text).unwrap();
        let kill = format!("kill -s {signal} {}", hartfuzz.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        reader.read_to_string(&mut text).unwrap();
        hartfuzz.wait().unwrap();
        assert_eq!(text, "started\n", "after SIG{signal}");
    }
}

#[test]
#[ignore = "needs Spike, and riscv64-unknown-elf binutils"]
fn a_reproducer_builds_as_its_first_comment_says_and_passes_on_spike() {
    let dir = common::Workdir::new();
    dir.json(
        "fuzz --target model --fault t1 --seed 1 --jobs 1 --stop-on-finding --out out",
        1,
    );
    let folder = dir.json("reduce out --runs 1", 1)["path"]
        .as_str()
        .unwrap()
        .to_owned();
    let source = dir.read(&format!("{folder}/reproducer.S"));
    for line in source.lines().skip(1).take(2) {
        let mut shell = Command::new("sh");
        common::expect(
            shell
                .args(["-c", &line[1..]])
                .current_dir(dir.path(&folder)),
            0,
            &[],
        );
    }
    dir.write("fail.S", &common::tohost_test("li a1, 7"));
    let on_spike = "--soc spike --target exec:spike --runs 1";
    dir.expect(
        &format!("run {folder}/reproducer.elf --target model --fault t1"),
        1,
        &[],
    );
    dir.expect(&format!("run {folder}/reproducer.elf {on_spike}"), 0, &[]);
    dir.expect(&format!("run fail.S {on_spike}"), 1, &["wrote 7 to tohost"]);
    dir.expect(
        "run fail.S --soc spike --target exec:true",
        3,
        &["does not show"],
    );
}
