//! The exit status of each command: 0 for nothing found, 1 for a finding, 2 for bad usage or input,
//! and 3 for a failed target or tool.

use crate::common::{Workdir, run_to_end};

#[test]
fn every_command_keeps_its_exit_codes() {
    let dir = Workdir::new();
    crate::stored::copy_campaign(&dir, "stored");
    let store_buffering = "0: M[0] := 1\n0: M[1] == 0\n1: M[1] := 1\n1: M[0] == 0\n";
    dir.write("sb.axe", store_buffering);
    let litmus = "RISCV SB\n{0:a0=x; 0:a1=y; 1:a0=y; 1:a1=x;}\nP0|P1;\nli t0,1|li t0,1;\n\
        sw t0,0(a0)|sw t0,0(a0);\nlw t1,0(a1)|lw t1,0(a1);\nexists (0:t1=0 /\\ 1:t1=0)\n";
    dir.write("sb.litmus", litmus);
    dir.write("three.litmus", "RISCV T\n{}\nP0|P1|P2;\nnop|nop|nop;\n");
    dir.write("malformed", "?");
    for (status, line) in [
        (0, "--version"),
        (2, ""),
        (2, "no-such-command"),
        (0, "fuzz --target model --seed 1 --programs 1"),
        (
            1,
            "fuzz --target model --seed 1 --programs 200 --fault rule4 --stop-on-finding",
        ),
        (2, "fuzz --no-such-flag"),
        (2, "fuzz --soc malformed"),
        (3, "fuzz --programs 1"),
        (3, "fuzz --soc spike --target exec:/bin/false --programs 1"),
        (0, "replay stored --stock"),
        (1, "replay stored"),
        (2, "replay absent"),
        (
            3,
            "replay stored --target exec:'/bin/false {elf} {signature}'",
        ),
        (0, "reduce stored --stock"),
        (1, "reduce stored --runs 1 --out reduced"),
        (2, "reduce absent"),
        (0, "report stored"),
        (2, "report absent"),
        (3, "report stored --out malformed/page.html"),
        (0, "gen"),
        (2, "gen --soc absent"),
        (0, "soc faults"),
        (2, "soc build --soc spike"),
        (3, "soc build"),
        (3, "soc verilog"),
        (3, "soc python script.py"),
        (0, "check sb.axe"),
        (1, "check --model sc sb.axe"),
        (2, "check malformed"),
        (0, "litmus sb.litmus"),
        (
            1,
            "litmus sb.litmus --target model --model sc --runs 3000 --seed 1",
        ),
        (2, "litmus malformed"),
        (3, "litmus three.litmus --target model"),
        (0, "bench --target model --programs 1"),
        (2, "bench --soc absent"),
        (3, "bench"),
        (0, "bench bugs --target model --fault rule4 --seeds 1"),
        (2, "bench bugs --target model --fault absent"),
        (
            0,
            "slurm --shards 2 --dry-run -- --target model --programs 2",
        ),
        (2, "slurm"),
        (3, "slurm --shards 2 -- --target model --programs 2"),
        (2, "doctor --soc absent"),
        (3, "doctor"),
        (0, "completions bash"),
        (2, "completions absent"),
    ] {
        // With no tool on PATH and an empty cache, whatever needs a simulator fails with status 3.
        let mut command = dir.command(line);
        command.env("PATH", "").env_remove("HARTFUZZ_PYTHON");
        let (actual, stdout, stderr) = run_to_end(command.env("HARTFUZZ_CACHE", dir.path("cache")));
        assert_eq!(actual, status, "hartfuzz {line}\n{stdout}{stderr}");
    }
}
