//! Tests that locks are explored quickly, and that skipping idle loop iterations loses no state.

use super::*;

/// A test in which each thread runs `code`, with `;` between instructions. `a0` and `a1` point to a
/// lock's words, `a2` to a counter, and `t0` is 1.
fn on_each_thread(threads: usize, code: &str, ending: &str) -> String {
    let row = |cell: &dyn Fn(usize) -> String| Vec::from_iter((0..threads).map(cell));
    let state = row(&|n| format!("{n}:a0=lock; {n}:a1=next; {n}:a2=count; {n}:t0=1;")).concat();
    let rows = code
        .split(';')
        .map(|line| row(&|_| line.into()).join("|") + ";\n");
    let headings = row(&|n| format!("P{n}")).join("|");
    format!(
        "RISCV T\n{{{state}}}\n{headings};\n{}{ending}",
        String::from_iter(rows)
    )
}

/// The body of the critical section: a plain increment of the counter at `a2`.
const INCREMENT: &str = "lw t2,(a2); addi t2,t2,1; sw t2,(a2)";
/// The acquire and the release of each lock.
const LOCKS: [(&str, &str); 6] = [
    (
        "L: amoswap.w.aq t1,t0,(a0); bnez t1,L",
        "amoswap.w.rl x0,x0,(a0)",
    ),
    (
        "L: amoor.w t0,t0,(a0); bnez t0,L; fence r,rw",
        "fence rw,w; sw x0,(a0)",
    ),
    (
        "L: lw t1,(a0); bnez t1,L; amoswap.w.aq t1,t0,(a0); bnez t1,L",
        "sw.rl x0,(a0)",
    ),
    (
        "L: lr.w.aq t1,(a0); bnez t1,L; sc.w t1,t0,(a0); bnez t1,L",
        "sw.rl x0,(a0)",
    ),
    (
        "L: li t1,0; amocas.w.aq t1,t0,(a0); beqz t1,in; j L; in:",
        "sw.rl x0,(a0)",
    ),
    (
        "amoadd.w t3,t0,(a1); L: lw.aq t1,(a0); bne t1,t3,L",
        "addi t1,t1,1; sw.rl t1,(a0)",
    ),
];

#[test]
fn locks_of_four_threads_are_explored_in_a_tenth_of_the_budget() {
    let options = Options {
        max_steps: Options::DEFAULT.max_steps / 10,
        ..Options::DEFAULT
    };
    for (acquire, release) in LOCKS {
        let code = format!("{acquire};{INCREMENT};{release}");
        let test = parse(&on_each_thread(4, &code, "forall count=4")).unwrap();
        let allowed = explore(&test, &options, &mut Checker::default()).expect(acquire);
        assert_eq!(Vec::from_iter(&allowed.states), [&[4]], "{acquire}");
        assert!(
            allowed.has_endless_loop() && !allowed.hit_unroll_limit,
            "{acquire}"
        );
    }
    let unordered = format!("L: amoswap.w t1,t0,(a0); bnez t1,L;{INCREMENT};sw x0,(a0)");
    assert_eq!(
        states(&on_each_thread(3, &unordered, "forall count=3")).len(),
        3
    );
}

#[test]
fn skipping_idle_loop_iterations_loses_no_state() {
    let instructions = [
        "lw t1,(a0)",
        "lw.aq t1,(a1)",
        "lw t2,(a1)",
        "sw t0,(a0)",
        "sw t1,(a1)",
        "sw.rl x0,(a0)",
        "amoswap.w t1,t0,(a0)",
        "amoswap.w t0,t0,(a0)",
        "amoor.w.aq t1,x0,(a1)",
        "amoswap.w x0,t2,(a1)",
        "amocas.w t1,t0,(a0)",
        "lr.w t1,(a0)",
        "sc.w t1,t0,(a0)",
        "addi t2,t2,1",
        "mv t2,t1",
        "li t1,0",
        "fence rw,rw",
        "nop",
    ];
    let mut spinning = 0;
    for seed in 0..400 {
        let rng = &mut Rng::seed_from_u64(seed);
        let mut column = || {
            let [a, b, c, d] = [(); 4].map(|()| *instructions.choose(rng).unwrap());
            let branch = ["bnez t1,L", "beqz t1,L", "bne t1,t2,L", "nop"]
                .choose(rng)
                .unwrap();
            [a, "L:", b, c, branch, d]
        };
        let rows = std::iter::zip(column(), column()).map(|(a, b)| format!("{a}|{b};\n"));
        let source = format!(
            "RISCV T\n{{0:a0=x;0:a1=y;0:t0=1;1:a0=x;1:a1=y;1:t0=1}}\nP0|P1;\n{}locations [x;y;0:t2;1:t1]",
            String::from_iter(rows)
        );
        let list = |test| explore(&test, &Options::DEFAULT, &mut Checker::default()).unwrap();
        let pruned = list(parse(&source).unwrap());
        // The explorer tries no values for the read of a swap into `x0`. Give the swaps a real
        // destination here, so that the unpruned reference search tries them all.
        let mut plain = parse(&source.replace("amoswap.w x0", "amoswap.w t6")).unwrap();
        for statement in plain.threads.iter_mut().flat_map(|thread| &mut thread.code) {
            statement.live_at_loop_start = None;
        }
        let plain = list(plain);
        assert_eq!(pruned.states, plain.states, "{source}");
        spinning += usize::from(plain.hit_unroll_limit && !pruned.hit_unroll_limit);
    }
    assert!(spinning > 20, "{spinning}");
}
