//! Litmus tests of the model: what RVWMO allows must occur, and what it forbids must not.

use std::collections::BTreeSet;

use super::*;
use crate::backend::Snapshots;
use crate::isa::{Csr, Symbols, assemble};
use crate::profile::{MemoryModel, Profile};
use crate::program::layout::{EXIT_OFFSET, IMAGE_OFFSET};
use crate::program::{Ending, Image, Segment};

/// The address of the shared data that the tests' harts access.
const DATA: u64 = 0x8000_8000;

/// The profile `rocket4`, with this number of harts.
fn profile(harts: usize) -> Profile {
    Profile {
        harts,
        ..Profile::load("rocket4").unwrap()
    }
}

/// An image in which hart `n` runs the assembly `texts[n]`. At the start `s0`, `s1` and `s2` point
/// to the zeroed words x, y and z, and `s3` to the CLINT. `t1` is 1, `t2` is 2, and `a0` to `a2`
/// are 0.
fn image(profile: &Profile, texts: &[&str]) -> Image {
    let mut source = format!("j start\n.zero {}\nstart:\n", IMAGE_OFFSET - 4);
    source += "li s0, DATA; addi s1, s0, 64; addi s2, s0, 128; li s3, CLINT; li t1, 1; li t2, 2
               li a0, 0; li a1, 0; li a2, 0; csrr t0, mhartid\n";
    for hart in 0..texts.len() {
        source += &format!("li t3, {hart}; beq t0, t3, hart{hart}\n");
    }
    for (hart, text) in texts.iter().enumerate() {
        source += &format!("hart{hart}: {text}\nli x31, 1; j EXIT\n");
    }
    let base = profile.memory.ram_base;
    let symbols = Symbols::default()
        .with_value("DATA", DATA)
        .with_value("CLINT", profile.memory.clint_base)
        .with_value("EXIT", base + EXIT_OFFSET);
    let bytes = assemble(&(source + ".align 3"), base, profile.xlen(), &symbols)
        .unwrap()
        .bytes;
    let data = Segment {
        address: DATA,
        bytes: vec![0; 0x3000],
    };
    Image {
        results: vec![data.range()],
        segments: vec![
            Segment {
                address: base,
                bytes,
            },
            data,
        ],
        csrs: vec![Csr::MCAUSE],
        length: 100,
        checkpoints: Vec::new(),
    }
}

fn profile_with_small_ram(harts: usize, memory_model: MemoryModel) -> Profile {
    let mut profile = Profile {
        memory_model,
        ..profile(harts)
    };
    profile.memory.ram_size = 64 << 10;
    profile
}

/// For each run, the final values of `names`: `1:a0` for a hart's register, `x`, `y` or `z` for a
/// word.
fn outcomes(
    model: MemoryModel,
    texts: &[&str],
    names: &str,
    runs: u32,
) -> impl Iterator<Item = Vec<u64>> {
    let profile = profile_with_small_ram(texts.len(), model);
    let (image, mut machine) = (image(&profile, texts), Model::new(&profile));
    (0..runs).map(move |seed| {
        let seen = machine.run(&image, seed, Snapshots::End);
        assert_eq!(seen.ending, Ending::Finished, "seed {seed}");
        let value = |name: &str| match name.split_once(":a") {
            Some((hart, n)) => {
                seen.harts[hart.parse::<usize>().unwrap()]
                    .as_ref()
                    .unwrap()
                    .gprs[10 + n.parse::<usize>().unwrap()]
            }
            None => seen
                .read(DATA + 64 * "xyz".find(name).unwrap() as u64, 8)
                .unwrap(),
        };
        names.split(' ').map(value).collect()
    })
}

/// A litmus test with a placeholder `@` for instructions. Its `weak` outcome, the values of
/// `names`, can occur only if those instructions enforce no order.
struct LitmusShape {
    /// The assembly of each hart.
    texts: &'static [&'static str],
    /// The registers and words that make up an outcome, as [`outcomes`] takes them.
    names: &'static str,
    /// The values of `names` that only a reordering can give.
    weak: &'static [u64],
}

impl LitmusShape {
    /// Whether the weak outcome shows in `runs` runs under `model`, with `inserted` for `@`.
    fn shows_under(&self, model: MemoryModel, inserted: &str, runs: u32) -> bool {
        let texts: Vec<_> = self
            .texts
            .iter()
            .map(|text| text.replace('@', inserted))
            .collect();
        let texts: Vec<_> = texts.iter().map(String::as_str).collect();
        outcomes(model, &texts, self.names, runs).any(|outcome| outcome == self.weak)
    }

    /// Asserts that the weak outcome shows under RVWMO with each of `allowed_with` in place of `@`,
    /// and with none of `forbidden_with`.
    #[track_caller]
    fn check(&self, allowed_with: &[&str], forbidden_with: &[&str]) {
        for inserted in allowed_with {
            assert!(
                self.shows_under(MemoryModel::Rvwmo, inserted, 200_000),
                "never seen with `{inserted}`"
            );
        }
        for inserted in forbidden_with {
            assert!(
                !self.shows_under(MemoryModel::Rvwmo, inserted, 4000),
                "seen with `{inserted}`"
            );
        }
    }
}

/// Store buffering.
const SB: LitmusShape = LitmusShape {
    texts: &["sw t1, (s0); @; lw a0, (s1)", "sw t1, (s1); @; lw a0, (s0)"],
    names: "0:a0 1:a0",
    weak: &[0, 0],
};
/// Message passing, with the placeholder in the reader.
const MP_READER: LitmusShape = LitmusShape {
    texts: &[
        "sw t1, (s0); fence w, w; sw t1, (s1)",
        "lw a0, (s1); @; lw a1, (s0)",
    ],
    names: "1:a0 1:a1",
    weak: &[1, 0],
};
/// Message passing, with the placeholder in the writer.
const MP_WRITER: LitmusShape = LitmusShape {
    texts: &[
        "sw t1, (s0); @; sw t1, (s1)",
        "lw a0, (s1); fence r, r; lw a1, (s0)",
    ],
    ..MP_READER
};
/// Load buffering.
const LB: LitmusShape = LitmusShape {
    texts: &["lw a0, (s0); @; sw t1, (s1)", "lw a0, (s1); @; sw t1, (s0)"],
    names: "0:a0 1:a0",
    weak: &[1, 1],
};
/// 2+2W: each hart writes both words, in opposite orders.
const TWO_PLUS_TWO_W: LitmusShape = LitmusShape {
    texts: &["sw t1, (s0); @; sw t2, (s1)", "sw t1, (s1); @; sw t2, (s0)"],
    names: "x y",
    weak: &[1, 1],
};

#[test]
fn store_buffering() {
    SB.check(
        &[
            "",
            "fence.tso",
            "fence w, w",
            "fence r, rw",
            "csrw mscratch, t1",
            "fence o, i",
        ],
        &["fence w, r"],
    );
}

#[test]
fn message_passing() {
    let address = "xor t0, a0, a0; add s0, s0, t0";
    let jump = "xor t0, a0, a0; la t3, 1f; add t3, t3, t0; jr t3; 1:";
    MP_READER.check(
        &["", "fence w, rw", "beqz a0, 1f; nop; 1:", jump],
        &["fence r, r", "fence.tso", address],
    );
    MP_WRITER.check(
        &["", "fence r, rw", "fence o, o"],
        &["fence w, w", "fence.tso", "amoor.w.aqrl x0, x0, (s2)"],
    );
}

#[test]
fn load_buffering() {
    let data = "xor t0, a0, a0; add t1, t1, t0";
    let other_data = "sw a0, (s2)";
    let other_address = "xor t0, a0, a0; add s2, s2, t0; lw x0, (s2)";
    LB.check(
        &["", "fence r, r", other_data],
        &["fence r, w", data, other_address, "beqz a0, 1f; 1:"],
    );
}

#[test]
fn two_plus_two_writes() {
    TWO_PLUS_TWO_W.check(&["", "fence r, rw"], &["fence w, w"]);
}

#[test]
fn stronger_models_keep_more_order() {
    assert!(SB.shows_under(MemoryModel::Tso, "", 4000));
    assert!(!SB.shows_under(MemoryModel::Sc, "", 4000));
    for shape in [MP_READER, MP_WRITER, LB, TWO_PLUS_TWO_W] {
        assert!(!shape.shows_under(MemoryModel::Tso, "", 4000));
    }
}

#[test]
fn annotations_order_one_way() {
    let texts = &["sw t1, (s0); fence w, w; sw t1, (s1)", "@; lw a1, (s0)"];
    let acquire = ["lr.w.aq a0, (s1)", "amoor.w.aq a0, x0, (s1)"];
    LitmusShape { texts, ..MP_READER }
        .check(&["lr.w a0, (s1)", "amoor.w.rl a0, x0, (s1)"], &acquire);
    let texts = &[
        "sw t1, (s0); @ x0, t1, (s1)",
        "lw a0, (s1); fence r, r; lw a1, (s0)",
    ];
    LitmusShape { texts, ..MP_READER }.check(&["amoswap.w.aq"], &["amoswap.w.rl"]);
    let texts = &[
        "amoswap.w.rl x0, t1, (s0); @ a0, (s1)",
        "amoswap.w.rl x0, t1, (s1); @ a0, (s0)",
    ];
    LitmusShape { texts, ..SB }.check(&["lr.w"], &["lr.w.aq"]);
}

#[test]
fn a_later_load_of_one_address_never_reads_an_older_store() {
    let texts = &["sw t1, (s0)", "lw a2, (s1); @; lw a0, (s2); lw a1, (s0)"];
    LitmusShape { texts, ..MP_READER }.check(&[], &["mv s2, s0", "xor t0, a2, a2; add s2, s0, t0"]);
}

#[test]
fn loads_that_read_the_same_store_may_swap() {
    let texts = &[
        "sw t1, (s0); fence w, w; sw t1, (s1)",
        "lw a0, (s1); xor t0, a0, a0; add t0, t0, s2; lw x0, (t0); lw a2, (s2); add s0, s0, a2; lw a1, (s0)",
    ];
    LitmusShape { texts, ..MP_READER }.check(&[""], &[]);
}

#[test]
fn a_store_forwards_early_unless_it_is_atomic_or_its_data_is_late() {
    let texts = &[
        "sw t1, (s0); fence w, w; sw t1, (s1)",
        "lw a0, (s1); @; lw a2, (s2); xor t0, a2, a2; add s0, s0, t0; lw a1, (s0)",
    ];
    let behind_branch = "beqz a0, 1f; 1: sw t1, (s2)";
    let same_address = "mv s2, s1; sw t2, (s2)";
    let atomic = "beqz a0, 1f; 1: amoswap.w x0, t1, (s2)";
    let late_address = "xor t0, a0, a0; add t0, t0, s2; sw t1, (t0)";
    LitmusShape { texts, ..MP_READER }.check(
        &[behind_branch, same_address],
        &["sw a0, (s2)", atomic, late_address],
    );
}

#[test]
fn a_load_mixes_forwarded_bytes_with_memory() {
    let texts = ["sb t1, (s0); lh a0, (s0)", "sb t2, 1(s0); lh a0, (s0)"];
    let seen: BTreeSet<_> = outcomes(MemoryModel::Rvwmo, &texts, "0:a0 1:a0", 3000).collect();
    let all = [
        [0x001, 0x200],
        [0x001, 0x201],
        [0x201, 0x200],
        [0x201, 0x201],
    ];
    assert_eq!(seen, all.map(Vec::from).into());
}

#[test]
fn atomic_increments_all_count_though_some_scs_fail() {
    let text = "li t3, 10; 1: lr.w t0, (s0); addi t0, t0, 1; sc.w t0, t0, (s0); bnez t0, 1b
                amoadd.w x0, t1, (s0); addi t3, t3, -1; bnez t3, 1b";
    assert!(outcomes(MemoryModel::Rvwmo, &[text; 4], "x", 300).all(|x| x == [80]));
    let lone = ["lr.w t0, (s0); sc.w a0, t1, (s0); snez a0, a0; sc.w a1, t2, (s0); snez a1, a1"];
    let seen: BTreeSet<_> = outcomes(MemoryModel::Rvwmo, &lone, "0:a0 0:a1 x", 300).collect();
    assert_eq!(seen, [vec![0, 1, 1], vec![1, 1, 0]].into());
}

#[test]
fn an_ipi_orders_memory_only_behind_an_io_fence() {
    let texts = &[
        "sw t1, (s0); @; sw t1, 4(s3)",
        "1: csrr t0, mip; andi t0, t0, 8; beqz t0, 1b; fence i, r; lw a0, (s0)",
    ];
    LitmusShape {
        texts,
        names: "1:a0",
        weak: &[0],
    }
    .check(&["", "fence rw, rw"], &["fence w, o"]);
}

#[test]
fn an_interrupt_is_late_except_after_its_enable() {
    let text = |body: &str| {
        format!(
            "la t0, 2f; csrw mtvec, t0; csrwi mie, 8; {body}; .rept 20; addi a0, a0, 1; .endr; j .; 2:"
        )
    };
    let seen =
        |body| outcomes(MemoryModel::Rvwmo, &[&text(body)], "0:a0", 300).collect::<BTreeSet<_>>();
    assert!(seen("csrsi mstatus, 8; sw t1, (s3)").len() > 15);
    let pending =
        "sw t1, (s3); 1: wfi; csrr t0, mip; andi t0, t0, 8; beqz t0, 1b; csrsi mstatus, 8";
    assert_eq!(seen(pending), [vec![0]].into());
}

#[test]
fn the_timer_interrupts_no_sooner_than_asked() {
    let text =
        "la t0, 2f; csrw mtvec, t0; li t3, CLINT + 0x4000; li t0, -1; sd t0, (t3); fence o, i
                1: csrr t0, mip; andi t0, t0, 0x80; bnez t0, 1b
                li t4, CLINT + 0xbff8; ld a1, (t4); addi a1, a1, 50; sd a1, (t3)
                li t0, 0x80; csrw mie, t0; csrsi mstatus, 8; 1: wfi; j 1b
                2: ld a0, (t4); sltu a0, a0, a1; csrr a1, mcause";
    let seen: BTreeSet<_> = outcomes(MemoryModel::Rvwmo, &[text], "0:a0 0:a1", 200).collect();
    assert_eq!(seen, [vec![0, 1 << 63 | 7]].into());
}

#[test]
fn a_load_that_runs_again_repeats_no_later_atomic() {
    let writer = ".rept 30; addi t1, t1, 1; sw t1, (s0); .endr";
    let reader = ".rept 10; lw a0, (s0); lw a1, (s0); amoadd.w x0, t1, (s1); .endr";
    assert!(outcomes(MemoryModel::Rvwmo, &[writer, reader], "y", 2000).all(|y| y == [10]));
}

#[test]
fn code_is_stale_until_fence_i() {
    let texts = &["la t0, 1f; li t3, 0x00100513; sw t3, (t0); fence; @; 1: li a0, 2"];
    LitmusShape {
        texts,
        names: "0:a0",
        weak: &[2],
    }
    .check(&[""], &["fence.i"]);
}

#[test]
fn a_translation_is_stale_until_sfence_vma() {
    // The test maps the first gigabyte of virtual addresses to RAM, loads from it, unmaps it and
    // loads again. MPRV makes these M-mode loads use the page table.
    let texts = &["la t0, 1f; csrw mtvec, t0; li t0, -1; csrw pmpaddr0, t0; csrwi pmpcfg0, 0x1f
                   li t3, DATA + 0x1000; li t0, 0x80000000 >> 2 | 0xc7; sd t0, (t3)
                   li t0, 8 << 60 | (DATA + 0x1000) >> 12; csrw satp, t0; sfence.vma
                   li t4, 1 << 17 | 1 << 11; csrw mstatus, t4; lw x0, (x0); csrw mstatus, x0
                   sd x0, (t3); fence; @; csrw mstatus, t4; lw x0, (x0); li a0, 1; 1: csrw mstatus, x0"];
    LitmusShape {
        texts,
        names: "0:a0",
        weak: &[1],
    }
    .check(&[""], &["sfence.vma"]);
}

#[test]
fn a_run_reports_its_ending_repeats_with_its_seed_and_snapshots_each_block() {
    let profile = profile_with_small_ram(2, MemoryModel::Rvwmo);
    let mut model = Model::new(&profile);
    let mut run = |texts: &[&str]| model.run(&image(&profile, texts), 7, Snapshots::End);
    assert_eq!(run(&["", "j ."]).ending, Ending::Watchdog);
    assert_eq!(
        run(&["j .", "li x31, 2; j EXIT"]).ending,
        Ending::StrayTrap { hart: 1 }
    );
    let texts = [
        "li t0, 0x80000008; lw a0, (t0)",
        "lw a0, (s0); addi a1, a0, 5",
    ];
    let first = run(&texts);
    assert_eq!(first.harts[0].as_ref().unwrap().gprs[10], 7);
    assert_eq!(first, run(&texts));

    let mut image = image(&profile, &texts);
    let start = profile.memory.ram_base + IMAGE_OFFSET;
    image.checkpoints = vec![vec![start, start + 8], vec![]];
    let blocks = model.run(&image, 7, Snapshots::Block).blocks;
    assert_eq!(
        blocks[0]
            .iter()
            .map(|snapshot| snapshot.pc)
            .collect::<Vec<_>>(),
        image.checkpoints[0]
    );
    assert!(blocks[1].is_empty());
}

#[test]
fn generated_programs_find_every_fault() {
    let profile = Profile::load("rocket2").unwrap();
    let generator = crate::generate::Generator::new(&profile).unwrap();
    let mut judge = crate::verdict::Judge::new(profile.memory_model);
    let mut undetected: Vec<_> = FAULTS
        .iter()
        .filter(|(fault, ..)| fault.fits(&profile))
        .map(|(_, name, _)| name.to_string())
        .collect();
    // Skip the device and DMA faults: the tests of `generate::agents` find them in fewer programs.
    let device_faults = [
        "device-speculated",
        "doorbell-early",
        "dma-keeps-reservation",
    ];
    undetected.retain(|name| !device_faults.contains(&name.as_str()));
    for index in 0..3000 {
        let (program, _) = generator.program(1, index);
        undetected.retain(|name| {
            let mut model =
                Model::new(&profile).with_faults(FaultSet::named(std::slice::from_ref(name)));
            let observation = model.run(&program.image, index as u32, Snapshots::End);
            judge
                .judge(&program, &observation)
                .unwrap()
                .diagnosis
                .is_none()
        });
        if undetected.is_empty() {
            return;
        }
    }
    panic!("not found: {undetected:?}");
}
