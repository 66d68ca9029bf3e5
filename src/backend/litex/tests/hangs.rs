//! Tests of when the watchdog declares a hang, and of what the host can read after one.

use std::ops::ControlFlow;

use super::*;
use crate::backend::Job;

#[tokio::test]
#[ignore = "needs Verilator"]
async fn a_long_cached_loop_finishes_and_a_stall_trips_the_watchdog_early() {
    let mut target = start("rocket2").await;
    let mut run_with = async |body: &str, warm_instructions| {
        let (mut image, _) = program(body);
        image.length = 5000;
        let job = Job {
            warm_instructions: Some(warm_instructions),
            ..Job::single(&image, 1, Snapshots::End)
        };
        let no_logs = &mut |_, _: &[u32]| ControlFlow::Continue(());
        let result = target.run_job(&job, None, no_logs).await.unwrap();
        result.last.unwrap()
    };
    let divides = "li t0, -1; li t1, 1; .rept 800; divu t0, t0, t1; .endr";
    let looped = "li t0, -1; li t1, 1; li t2, 100
        1: .rept 8; divu t0, t0, t1; .endr; addi t2, t2, -1; bnez t2, 1b";
    for (body, warm_instructions) in [(divides, 0), (looped, 1000)] {
        let seen = run_with(body, warm_instructions).await;
        assert!(seen.ending == Ending::Finished && seen.test_cycles > 50_000);
        assert_eq!(seen.bus_trace, None);
    }

    let stalled = run_with("ld t0, 64(s1); 1: j 1b", 0).await;
    assert!(stalled.ending == Ending::Watchdog && stalled.test_cycles < 20_000);
    let trace = stalled.bus_trace.unwrap();
    assert!(trace.new_reads.contains(&(DATA + 64)), "{trace:x?}");
    let last = trace.buses[0].transfers.iter();
    assert!(
        last.map(|t| t.address).any(|at| at == DATA + 64),
        "{trace:x?}"
    );
    assert!(
        trace
            .buses
            .iter()
            .all(|bus| bus.is_still && bus.stall.is_none())
    );
}

#[tokio::test]
#[ignore = "needs Verilator, and builds a Rocket behind JTAG"]
async fn over_jtag_a_hang_and_each_block_show_their_registers() {
    let profile = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/clusters/jtag.toml"
    );
    let mut target = start(profile).await;
    let (image, code) = program(
        "csrw mscratch, s1
        .irp n, 1,2,3,4,5,6,7,8,11,29
        li x\\n, 0x0101010101010101 * \\n
        .endr
        beqz a0, done
        spin: j spin",
    );
    let seen = run(&mut target, &image, 0).await;
    assert_eq!(seen.ending, Ending::Watchdog);
    assert_eq!(hart(&seen, 0).gprs[31], 1);
    assert_eq!(hart(&seen, 1).pc, code.labels["spin"]);
    for id in 0..2 {
        for n in [1, 2, 3, 8, 29] {
            assert_eq!(hart(&seen, id).gprs[n], 0x0101_0101_0101_0101 * n as u64);
        }
        assert_eq!(hart(&seen, id).csrs[&Csr::MSCRATCH], DATA);
    }

    let (mut image, code) = program(&format!(".equ HARTS, 2\n{BLOCKS}"));
    image.checkpoints = vec![Vec::new(), vec![code.labels["block3"]]];
    let seen = target.run_image(&image, 3, Snapshots::Block).await.unwrap();
    assert_eq!(seen.ending, Ending::Finished);
    let summary = |s: &Snapshot| [s.gprs[1], s.gprs[8], s.gprs[10]];
    assert_eq!(
        Vec::from_iter(seen.blocks[1].iter().map(summary)),
        [[2, 16, 1]]
    );
    assert_eq!(
        [0, 1].map(|id| summary(hart(&seen, id))),
        [[3, 24, 0], [3, 24, 1]]
    );
}
