//! Every arithmetic instruction in every rounding mode, on corner-case operands, against Spike.

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::super::float::NAN_BOX;
use super::float::corner_case_float;
use super::*;
use crate::backend::{Snapshots, targets::exec::Exec};
use crate::isa::{Class, Inst, Reg, RegFile};
use crate::program::layout::{EXIT_OFFSET, IMAGE_OFFSET};
use crate::program::{Image, Segment};

/// How many sets of operands each instruction is run on.
const VECTORS: u64 = 600;
/// The address of the test vectors, each of three operands.
const OPERANDS: u64 = RAM + 0x2_0000;
/// The address of the results: a value and its flags for each instruction and vector.
const RESULTS: u64 = RAM + 0x3_0000;

/// The bytes of all test vectors, each of three corner-case operands.
fn operands() -> Vec<u8> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut bytes = Vec::new();
    for vector in 0..VECTORS {
        for _ in 0..3 {
            let value = match vector % 5 {
                0 | 1 => NAN_BOX | corner_case_float(&mut rng, 8, 23),
                2 | 3 => corner_case_float(&mut rng, 11, 52),
                _ => {
                    ((rng.next_u64() as i64 >> rng.random_range(32..64)) << rng.random_range(0..64))
                        as u64
                }
            };
            bytes.extend(value.to_le_bytes());
        }
    }
    bytes
}

/// Every arithmetic instruction of the profile's ISA, once for each rounding mode that it takes.
fn instructions(profile: &Profile) -> Vec<Inst> {
    let ops = profile
        .isa
        .ops()
        .filter(|op| matches!(op.class(), Class::Alu | Class::MulDiv | Class::Float));
    let in_each_mode = |op: crate::isa::Op| {
        let imm = *op.immediates(profile.xlen()).end();
        let inst = Inst {
            rs3: Reg(13),
            imm,
            ..Inst::r(op, Reg(10), Reg(11), Reg(12))
        };
        (0..if op.has_rounding_mode() { 5 } else { 1 }).map(move |rm| Inst { rm, ..inst })
    };
    ops.flat_map(in_each_mode).collect()
}

/// A program that runs each of `insts` on every set of operands, and stores the results and flags.
fn image(profile: &Profile, insts: &[Inst]) -> Image {
    let mut source = format!(
        "j 1f; .zero {}; 1: li t0, 0x6000; csrs mstatus, t0; li s1, {RESULTS}\n",
        IMAGE_OFFSET - 4
    );
    for inst in insts {
        let store = if inst.op.rd() == Some(RegFile::Float) {
            "fsd fa0"
        } else {
            "sx a0"
        };
        source += &format!(
            "li s0, {OPERANDS}; li s2, {VECTORS}
             1: lx a1, (s0); lx a2, 8(s0); fld fa1, (s0); fld fa2, 8(s0); fld fa3, 16(s0); csrwi fflags, 0
             {inst}; {store}, (s1); csrr t0, fflags; sw t0, 8(s1)
             addi s0, s0, 24; addi s1, s1, 16; addi s2, s2, -1; bnez s2, 1b\n"
        );
    }
    source += &format!("li x31, 1; j {}; .align 3", RAM + EXIT_OFFSET);
    let code = assemble(&source, RAM, profile.xlen(), &Symbols::default())
        .unwrap()
        .bytes;
    let runs = insts.len() as u64 * VECTORS;
    let results = Segment {
        address: RESULTS,
        bytes: vec![0; 16 * runs as usize],
    };
    Image {
        results: vec![results.range()],
        segments: vec![
            Segment {
                address: RAM,
                bytes: code,
            },
            Segment {
                address: OPERANDS,
                bytes: operands(),
            },
            results,
        ],
        csrs: Vec::new(),
        length: 16 * runs,
        checkpoints: Vec::new(),
    }
}

#[tokio::test]
#[ignore = "needs Spike"]
async fn arithmetic_agrees_with_spike() {
    for name in ["spike", "spike32"] {
        let mut profile = Profile {
            harts: 1,
            ..Profile::load(name).unwrap()
        };
        profile.isa = format!("{}_zba_zbb_zbs_zicond", profile.isa)
            .parse()
            .unwrap();
        profile.memory.ram_size = 8 << 20;
        let insts = instructions(&profile);
        let image = image(&profile, &insts);
        let seen = Exec::new("spike", &profile)
            .unwrap()
            .run(&image, 0, Snapshots::End)
            .await
            .unwrap();

        let (mut hart, mut memory) = (Hart::new(&profile, 0), Memory::new(&profile));
        for Segment { address, bytes } in &image.segments {
            memory
                .bytes_mut(*address, bytes.len())
                .copy_from_slice(bytes);
        }
        while hart.pc != RAM + EXIT_OFFSET {
            assert_eq!(hart.step(&mut memory), Step::Retired);
        }
        for address in image.results[0].clone().step_by(8) {
            let run = (address - RESULTS) / 16;
            let sources =
                [0, 8, 16].map(|offset| memory.read(OPERANDS + run % VECTORS * 24 + offset, 8));
            let inst = insts[(run / VECTORS) as usize];
            assert_eq!(
                seen.read(address, 8),
                Some(memory.read(address, 8)),
                "{name}: {inst} on {sources:x?}"
            );
        }
    }
}
