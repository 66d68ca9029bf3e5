mod binutils;

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

const XLENS: [Xlen; 2] = [Xlen::Rv32, Xlen::Rv64];

/// The extensions beyond GC that binutils 2.40 knows.
const KNOWN_TO_BINUTILS: &str = "b_zicbom_zicbop_zicboz_zawrs_svinval";
/// The tested extensions that binutils 2.40 does not know.
const UNKNOWN_TO_BINUTILS: &str = "_zicond_zabha_zacas_zalasr_zcb";

/// An ISA with every instruction of the table.
fn whole_isa(xlen: Xlen) -> Isa {
    format!(
        "rv{}gc{KNOWN_TO_BINUTILS}{UNKNOWN_TO_BINUTILS}",
        xlen.bits()
    )
    .parse()
    .unwrap()
}

/// `op` with random operands, biased toward the ends of the immediate's range.
fn random_inst(op: Op, xlen: Xlen, rng: &mut impl Rng) -> Inst {
    let mut register = |used: bool| Reg(if used { rng.random_range(0..32) } else { 0 });
    let mut inst = Inst {
        rd: register(op.rd().is_some()),
        rs1: register(op.rs1().is_some() || op.format() == Format::CsrImmediate),
        rs2: register(op.rs2().is_some()),
        rs3: register(op.rs3().is_some()),
        ..Inst::new(op)
    };
    let range = op.immediates(xlen);
    inst.imm = match rng.random_range(0..8) {
        0 => *range.start(),
        1 => *range.end(),
        _ => rng.random_range(range),
    };
    match op.format() {
        Format::Branch | Format::Jump => inst.imm &= !1,
        Format::Reserve | Format::Atomic => inst = inst.with_ordering(rng.random(), rng.random()),
        Format::Acquire => inst = inst.with_ordering(true, rng.random()),
        Format::Release => inst = inst.with_ordering(rng.random(), true),
        Format::Prefetch => inst.imm &= !31,
        // Keep `rd` from being zero, because such an `ori` may decode as a prefetch.
        _ if op == Op::Ori => inst.rd.0 |= 1,
        _ if op.has_rounding_mode() => inst.rm = [0, 1, 2, 3, 4, 7][rng.random_range(0..6)],
        _ => {}
    }
    if op.uses_register_pairs(xlen) {
        (inst.rd.0, inst.rs2.0) = (inst.rd.0 & !1, inst.rs2.0 & !1);
    }
    if op.class() == Class::Cas {
        inst.rs3 = inst.rd;
    }
    inst
}

/// `each` random instances of every instruction that exists at `xlen`.
fn samples(xlen: Xlen, each: usize) -> Vec<Inst> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let ops = whole_isa(xlen)
        .ops()
        .flat_map(|op| std::iter::repeat_n(op, each));
    ops.map(|op| random_inst(op, xlen, &mut rng)).collect()
}

/// Assembles `source`, and returns its 32-bit words.
fn words(source: &str, xlen: Xlen) -> Vec<u32> {
    let symbols = Symbols::default()
        .with_value("SIZE", 24)
        .with_register("base", Reg(9));
    let bytes = assemble(source, 0x1000, xlen, &symbols).unwrap().bytes;
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect()
}

#[test]
fn every_instruction_round_trips_through_encoding_and_text() {
    for xlen in XLENS {
        for inst in samples(xlen, 100) {
            assert_eq!(decode(encode(inst), xlen), Some(inst));
            for text in [
                inst.to_string(),
                inst.at(0x8000_0000, xlen)
                    .to_uppercase()
                    .replace("0X", "0x"),
            ] {
                assert_eq!(
                    parse_instruction(&text, 0x8000_0000, xlen, |_| None).unwrap()[..],
                    [inst],
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn the_indexed_decoder_agrees_with_a_search_of_the_table() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    for op in Op::ALL.iter().cycle().take(100_000) {
        let bits = (op.row().bits ^ rng.next_u32() & rng.next_u32() & rng.next_u32()) | 3;
        let searched = Op::ALL
            .iter()
            .copied()
            .find(|op| bits & op.row().mask == op.row().bits)
            .filter(|&op| op.exists(Xlen::Rv64) && (op != Op::AmocasQ || bits & 0x10_0080 == 0));
        assert_eq!(
            decode(bits, Xlen::Rv64).map(|inst| inst.op),
            searched,
            "{bits:#x}"
        );
    }
}

#[test]
fn rv32_lacks_the_rv64_instructions() {
    let wide = [
        Inst::new(Op::Ld),
        Inst::new(Op::FmvXD),
        Inst::i(Op::Slli, Reg(1), Reg(1), 32),
    ];
    for inst in wide {
        assert_eq!(decode(encode(inst), Xlen::Rv32), None);
    }
}

#[test]
fn compression_is_exact_and_misses_no_form() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    for xlen in XLENS {
        for form in Compressed::all(xlen) {
            for _ in 0..200 {
                let (half, inst) = form.random(xlen, || rng.random());
                assert_eq!(Compressed::decode(half, xlen), Some((form, inst)));
                assert_eq!(
                    decode(compress(inst, whole_isa(xlen)).unwrap().into(), xlen),
                    Some(inst)
                );
            }
        }
        for inst in samples(xlen, 100) {
            assert!(
                compress(inst, whole_isa(xlen))
                    .is_none_or(|half| decode(half.into(), xlen) == Some(inst))
            );
        }
        assert_eq!(decode(0, xlen), None);
    }
}

#[test]
fn constants_are_built_exactly() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(4);
    for xlen in XLENS {
        for _ in 0..50_000 {
            let edge = 1u64 << rng.random_range(0..64);
            let value = match rng.random_range(0..3) {
                0 => edge.wrapping_add_signed(rng.random_range(-3000..3000)),
                1 => {
                    (rng.next_u64() as i64 >> rng.random_range(0..64) << rng.random_range(0..64))
                        as u64
                }
                _ => rng.next_u64(),
            };
            let sequence = load_immediate(Reg(5), value, xlen);
            let built = sequence.iter().fold(0xbad, |held: i64, inst| {
                let (held, imm) = (
                    if inst.rs1 == Reg::ZERO { 0 } else { held },
                    i64::from(inst.imm),
                );
                assert_eq!(decode(encode(*inst), xlen), Some(*inst));
                match inst.op {
                    Op::Lui => (inst.imm << 12).into(),
                    Op::Addi => held.wrapping_add(imm),
                    Op::Addiw => (held.wrapping_add(imm) as i32).into(),
                    Op::Slli => held << imm,
                    other => panic!("{other}"),
                }
            });
            assert_eq!(built as u64 & xlen.mask(), value & xlen.mask());
            assert!(sequence.len() <= if xlen == Xlen::Rv32 { 2 } else { 8 });
        }
    }
}

#[test]
fn isa_strings_parse_in_their_common_spellings() {
    let cases = [
        ("rv64gc", "rv64imafdc_zicsr_zifencei"),
        (" RV64IMAC ", "rv64imac_zicsr"),
        ("rv32im_zicsr", "rv32im_zicsr"),
        ("rv32imaczicsr_zifencei", "rv32imac_zicsr_zifencei"),
        ("RV64IMAFDCSU", "rv64imafdc_zicsr"),
        (
            "rv64i2p1_m2p0_a2p1_c2p0_zifencei2p0_zba1p0_xrocket",
            "rv64imac_zicsr_zifencei_zba",
        ),
        (
            "rv64imafdcv_zicntr_sstc_svpbmt_zvl128b",
            "rv64imafdc_zicsr_sstc",
        ),
        ("rv64imacb", "rv64imac_zicsr_zba_zbb_zbs"),
        ("rv32im_zcb", "rv32imc_zicsr_zcb"),
        ("rv32imf_zca", "rv32imf_zicsr_zca"),
        ("rv32im_zcf", "rv32imfc_zicsr"),
        ("rv32imfd_zcf", "rv32imfd_zicsr_zca_zcf"),
        ("rv64im_zcd", "rv64imfdc_zicsr"),
        ("rv64imv", "rv64imfd_zicsr"),
        ("rv32i_zabha", "rv32i_zicsr_zaamo_zabha"),
        ("rv32i_zmmul_zalrsc", "rv32i_zicsr_zmmul_zalrsc"),
        ("rv32i_zaamo_zalrsc", "rv32ia_zicsr"),
    ];
    for (text, canonical) in cases {
        let isa: Isa = text.parse().unwrap();
        assert_eq!(isa.to_string(), canonical);
        assert_eq!(canonical.parse(), Ok(isa));
    }
    let wrong = [
        ("", "rv32 or rv64"),
        ("rv128i", "rv32 or rv64"),
        ("rv32e", "base"),
        ("rv64i_zicsrr", "`zicsrr`"),
        ("rv64ié", "`é`"),
    ];
    for (text, cause) in wrong {
        assert!(
            text.parse::<Isa>().unwrap_err().to_string().contains(cause),
            "{text}"
        );
    }
}

#[test]
fn an_isa_lists_its_untested_extensions_and_those_of_generator_revision_1() {
    let isa: Isa = "rv64imav_zca_zacas_zicntr_zfh1p0_sv39_svpbmt_xvendor"
        .parse()
        .unwrap();
    assert_eq!(
        Vec::from_iter(isa.untested()),
        ["v", "zfh", "svpbmt", "xvendor"]
    );
    assert_eq!(isa.for_generator_revision_1().to_string(), "rv64ima_zicsr");
    assert!(isa.supports(Op::AmocasQ) && !isa.supports(Op::AmocasB));
    let forms = Vec::from_iter(Compressed::of(isa).map(Compressed::name));
    assert!(forms.contains(&"c.ld") && !forms.contains(&"c.fld") && !forms.contains(&"c.lbu"));
}

#[test]
fn csr_names_round_trip() {
    for csr in (0..0x1000).map(Csr) {
        let name = csr.to_string();
        assert!(name.starts_with("0x") || Csr::from_name(&name) == Some(csr));
    }
    assert_eq!(Csr::from_name("PMPADDR63"), Some(Csr(0x3ef)));
    assert_eq!(Csr::from_name("pmpcfg16"), None);
}

#[test]
fn directives_labels_and_aliases_expand() {
    let source = "/* two\r\n lines */ 1: beqz base, 1f # forward\r\n\tj 1b; 1: la a0, end // far
        .set i, 0
        .rept SIZE / 12
          .if i == 0 && XLEN == 32; lx a0, (i + 1) * XBYTES(base); .else; .word end + i; .endif
          .set i, i + 1
        .endr
        .irp n, 1, 2; sx x\\n, -\\n(sp); .endr
        .align 3
        end: ret";
    let plain = "beq s1, x0, .+8; jal x0, .-4; auipc a0, 0; addi a0, a0, 24
        lw a0, 4(s1); .word 0x1021; sw ra, -1(sp); sw sp, -2(sp); jalr x0, 0(ra)";
    assert_eq!(words(source, Xlen::Rv32), words(plain, Xlen::Rv32));
    assert_eq!(
        words(
            ".word 1 + 2 * 3 << 1, ~0 >> 60, -(4 - 1) & 0b111",
            Xlen::Rv64
        ),
        [14, 15, 5]
    );
}

#[test]
fn assembly_errors_name_the_line_and_the_cause() {
    let deep = format!("li a0, {}1", "(".repeat(10_000));
    let cases = [
        ("frob a0", "unknown instruction `frob`"),
        ("addi a0, a0, 2048", "takes -2048 to 2047, not 2048"),
        ("add a0, a1", "does not take 2 operands"),
        ("add a0, a1, x32", "`x32` is not an integer register"),
        ("j nowhere", "`nowhere` is not defined"),
        ("j 1b", "`1b` is not defined"),
        ("j .+1", "odd address"),
        ("ld a0, (a0)", "needs RV64"),
        ("lw.aq a0, 4(a0)", "no encoding"),
        ("lw.rl a0, (a0)", "no encoding"),
        ("amocas.d a1, a2, (a0)", "even registers"),
        ("prefetch.r 8(a0)", "multiple of 32"),
        ("lr.w a0, 4(a0)", "takes 0 to 0"),
        ("a: a:", "defined twice"),
        (".if 1", "never closed"),
        (".word 1 / 0", "division by zero"),
        (".zero -1", "not between"),
        (&deep, "nests more than"),
    ];
    for (source, cause) in cases {
        let error = assemble(
            &format!("nop\n{source}"),
            0,
            Xlen::Rv32,
            &Symbols::default(),
        )
        .unwrap_err();
        assert!(
            error.line == 2 && error.cause.to_string().contains(cause),
            "{error}"
        );
    }
}
