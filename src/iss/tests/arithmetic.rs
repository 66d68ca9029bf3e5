use super::*;
use crate::isa::{Op::*, Xlen::*};

#[test]
fn integer_edge_cases() {
    /// The most negative 64-bit integer.
    const MIN: u64 = 1 << 63;
    const ONES: u64 = u64::MAX;
    let cases = [
        (Div, MIN, ONES, Rv64, MIN),
        (Rem, MIN, ONES, Rv64, 0),
        (Div, 1 << 31, 0xffff_ffff, Rv32, 1 << 31),
        (Divu, 7, 0, Rv32, 0xffff_ffff),
        (Rem, -7i64 as u64, 2, Rv64, ONES),
        (Divuw, 7, 1 << 32, Rv64, ONES),
        (Remuw, 1 << 31, 0, Rv64, ONES << 31),
        (Mulh, ONES, ONES, Rv64, 0),
        (Mulhsu, ONES, ONES, Rv64, ONES),
        (Mulhu, ONES, ONES, Rv64, ONES - 1),
        (Mulhsu, 1 << 31, 0xffff_ffff, Rv32, 1 << 31),
        (Sra, 1 << 31, 63, Rv32, 0xffff_ffff),
        (Srlw, ONES, 32, Rv64, ONES),
        (Sraiw, 1 << 31, 4, Rv64, ONES << 27),
        (Sltiu, 5, ONES, Rv32, 1),
        (Slt, 1 << 31, 0, Rv32, 1),
        (Slt, 1 << 31, 0, Rv64, 0),
    ];
    for (op, a, b, xlen, expected) in cases {
        assert_eq!(alu(op, a, b, xlen), expected, "{op} {a:#x}, {b:#x}");
    }
    assert!(branch_taken(Blt, 1 << 31, 0, Rv32) && branch_taken(Bgeu, 1 << 31, 0, Rv32));
    assert_eq!(amo(AmominW, 1 << 31, 1 << 32), 1 << 31);
    assert_eq!(amo(AmominuW, 1 << 31, 1 << 32), 0);
    assert_eq!(amo(AmoaddW, 0xffff_ffff, 2), 1);
}

#[test]
fn loads_extend_and_atomics_return_the_old_value() {
    for (mut fixture, mask) in [(Fixture::new(""), u64::MAX), (Fixture::rv32(), 0xffff_ffff)] {
        fixture.run("li s0, 0x80002000; li t0, 0x8081fe7f; sw t0, (s0)");
        assert_eq!(fixture.run("lb a0, 1(s0)"), -2i64 as u64 & mask);
        assert_eq!(fixture.run("lhu a0, 2(s0)"), 0x8081);
        assert_eq!(
            fixture.run("li a0, 1; amoadd.w a0, a0, (s0)"),
            0xffff_ffff_8081_fe7f & mask
        );
        assert_eq!(fixture.run("lr.w t0, (s0); sc.w a0, x0, (s0)"), 0);
        assert_eq!(fixture.run("sc.w a0, t0, (s0)"), 1);
        assert_eq!(fixture.run("lw a0, (s0)"), 0);
    }
}

#[test]
fn step_runs_a_loop_of_compressed_and_full_instructions() {
    let Fixture {
        mut hart,
        mut memory,
    } = Fixture::new("");
    // The halfwords encode: c.li a1, 5; add a0, a0, a1; c.addi a1, -1; c.bnez a1, .-6
    for (index, half) in [0x4595, 0x0533, 0x00b5, 0x15fd, 0xfded]
        .into_iter()
        .enumerate()
    {
        memory.write(RAM + 2 * index as u64, 2, half);
    }
    while hart.step(&mut memory) == Step::Retired {}
    assert_eq!((hart.x[10], hart.csr(Csr::MINSTRET)), (15, 16));
    assert_eq!(
        (hart.pc, hart.csr(Csr::MEPC), hart.csr(Csr::MCAUSE)),
        (HANDLER, RAM + 10, 2)
    );
}
