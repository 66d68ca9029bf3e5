use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::isa::{Cause::*, Inst, Interrupt, Mode::*, Op, Reg, encode, pte::*, status::*};

/// The physical address of the root page table.
const ROOT: u64 = RAM + 0x4000;
/// The physical page that the tests map.
const FRAME: u64 = RAM + 0x8000;

impl Fixture {
    /// Turns paging on, maps the page at 0x1000 to `FRAME`, and gives the address of its entry.
    fn map(&mut self, bits: u64) -> u64 {
        let size = self.hart.xlen().bytes();
        let (mut table, levels) = (ROOT, if size == 8 { 3 } else { 2 });
        for _ in 1..levels {
            self.memory.write(table, size, (table + 0x1000) >> 2 | V);
            table += 0x1000;
        }
        self.memory
            .write(table + size as u64, size, FRAME >> 2 | bits);
        self.hart
            .set_csr(Csr::SATP, 1 << (8 * size - 1) | ROOT >> 12);
        table + size as u64
    }

    /// The physical address of an access, or the cause of its exception, which must be certain.
    fn translate(&self, address: u64, size: usize, access: Access) -> Result<u64, Cause> {
        let result = self.hart.translate(&self.memory, address, size, access);
        result
            .inspect_err(|exception| assert!(exception.certain))
            .map_err(|exception| exception.cause)
    }

    /// Executes the first instruction of `source`, which may trap.
    fn execute_first(&mut self, source: &str) -> Step {
        let bits = self.words(source)[0];
        self.hart.execute(&mut self.memory, bits)
    }
}

#[test]
fn a_trap_follows_delegation_and_xret_returns_from_it() {
    let mut fixture = Fixture::new("");
    fixture.run("li t0, 0x80002000; csrw stvec, t0; li t0, 0x108; csrw medeleg, t0");
    let start = fixture.hart.pc;
    fixture.in_mode(User, SIE).execute_first("ecall");
    let hart = &fixture.hart;
    assert_eq!((hart.mode, hart.pc), (Supervisor, RAM + 0x2000));
    assert_eq!((hart.csr(Csr::SCAUSE), hart.csr(Csr::SEPC)), (8, start));
    assert_eq!(hart.csr(Csr::SSTATUS) & !UXL, SPIE);

    fixture.execute_first("mret");
    let hart = &fixture.hart;
    assert_eq!(
        (hart.mode, hart.pc, hart.csr(Csr::MTVAL)),
        (Machine, HANDLER, 0x3020_0073)
    );
    assert_eq!(hart.handler_mode(Breakpoint), Machine);
    fixture.run("li t0, 1 << 17; csrs mstatus, t0; mret; sret");
    assert_eq!((fixture.hart.mode, fixture.hart.pc), (User, start));
    assert_eq!(
        fixture.hart.csr(Csr::MSTATUS) as u32 as u64,
        SIE | SPIE | MPIE
    );
}

#[test]
fn privileged_instructions_obey_mode_and_trap_bits() {
    let mut fixture = Fixture::new("choices.wfi_traps = true");
    for (source, bit) in [
        ("sret", TSR),
        ("wfi", TW),
        ("sfence.vma", TVM),
        ("csrr a0, satp", TVM),
    ] {
        assert_eq!(fixture.in_mode(Machine, bit).cause(source), None);
        assert_eq!(fixture.in_mode(Supervisor, 0).cause(source), None);
        assert_eq!(
            fixture.in_mode(Supervisor, bit).cause(source),
            Some(IllegalInstruction)
        );
        assert_eq!(
            fixture.in_mode(User, 0).cause(source),
            Some(IllegalInstruction)
        );
    }
    for source in [
        "csrw cycle, x0",
        "csrrs a0, mhartid, a0",
        "csrr a0, time",
        ".word 0",
        ".word -1",
    ] {
        assert_eq!(
            fixture.in_mode(Machine, 0).cause(source),
            Some(IllegalInstruction)
        );
    }
    fixture.run("csrwi mcounteren, 5; csrwi scounteren, 1");
    assert_eq!(
        fixture.in_mode(Supervisor, 0).cause("csrr a0, instret"),
        None
    );
    assert_eq!(
        fixture.in_mode(User, 0).cause("csrr a0, instret"),
        Some(IllegalInstruction)
    );
    assert_eq!(fixture.cause("csrr a0, cycle"), None);
    assert_eq!(Fixture::rv32().cause("j .+2"), Some(FetchMisaligned));
}

#[test]
fn what_the_profile_omits_is_unspecified() {
    let keys = "[choices]\nmisaligned = \"unknown\"\nfailed_sc_faults = false\nxret_clears_mprv = false\naccessed_dirty = \"unknown\"";
    let mut fixture = Fixture::new(keys);
    fixture.run("li s0, 0x80002000; li s1, 0x08000000; li s2, 0x02000000; li t0, 0x1000");
    let open = [
        "lw a0, 1(s0)",
        "lw a0, (x0)",
        "ld a0, (s2)",
        "amoadd.w a0, a0, (s2)",
        "sc.w a0, a0, (s1)",
        "csrr a0, 0x7c0",
        "csrw mstatus, t0",
        "csrwi mtvec, 4",
        "csrwi pmpcfg0, 2",
        "csrw misa, x0",
        ".word 0x0000000b",
    ];
    for source in open {
        assert_eq!(fixture.predict(source), Prediction::Unspecified, "{source}");
    }
    assert_eq!(fixture.cause("sw a0, (s1)"), Some(StoreAccessFault));
    assert_eq!(
        fixture.in_mode(Machine, MPRV).predict("mret"),
        Prediction::Unspecified
    );
    assert_eq!(
        fixture.in_mode(User, 0).predict("wfi"),
        Prediction::Unspecified
    );
    fixture.map(V | R | U);
    assert_eq!(fixture.predict("lw a0, (t0)"), Prediction::Unspecified);
}

#[test]
fn tval_follows_the_profile() {
    for (choice, value, known) in [
        ("zero", 0, 0xffff),
        ("informative", RAM, 0xffff),
        ("unknown", RAM, 0),
    ] {
        let mut fixture = Fixture::new(&format!("choices.tval.breakpoint = \"{choice}\""));
        fixture.execute_first("ebreak");
        assert_eq!(
            (
                fixture.hart.csr(Csr::MTVAL),
                fixture.hart.known_bits(Csr::MTVAL) as u16
            ),
            (value, known)
        );
    }
    let mut fixture = Fixture::new("");
    fixture.map(V | R | A);
    fixture
        .in_mode(Supervisor, 0)
        .run("li t0, 1 << 39 | 0x1000");
    let Prediction::Traps(fault) = fixture.predict("lw a0, (t0)") else {
        panic!("no sure trap")
    };
    assert_eq!((fault.cause, fault.tval_known), (LoadPageFault, false));
}

#[test]
fn misaligned_accesses_follow_the_profile() {
    let in_hole = |keys: &str| {
        let mut fixture = Fixture::new(keys);
        fixture.run("li s0, 0x08000001");
        match fixture.predict("lw a0, (s0)") {
            Prediction::Traps(exception) => Some(exception.cause),
            _ => None,
        }
    };
    assert_eq!(
        in_hole("choices.misaligned_priority = \"first\""),
        Some(LoadMisaligned)
    );
    assert_eq!(
        in_hole("choices.misaligned_priority = \"last\""),
        Some(LoadAccessFault)
    );
    assert_eq!(in_hole("choices.misaligned_priority = \"unknown\""), None);

    let mut fixture = Fixture::new("choices.misaligned = \"work\"");
    let entry = fixture.map(V | R | W | A | D);
    fixture
        .memory
        .write(entry + 8, 8, (FRAME - 0x1000) >> 2 | V | R | W | A | D);
    fixture.in_mode(Supervisor, 0);
    assert_eq!(
        fixture.run("li s0, 0x1ffd; li t0, 0x11223344; sw t0, (s0); lw a0, (s0)"),
        0x1122_3344
    );
    assert_eq!(fixture.memory.read(FRAME - 0x1000, 4), 0x11);
    assert_eq!(
        fixture.cause("amoadd.w a0, a0, (s0)"),
        Some(StoreMisaligned)
    );
}

#[test]
fn page_permissions_follow_the_pte_bits() {
    /// The flags of a valid leaf with every permission, and with A and D set.
    const ALL: u64 = V | R | W | X | A | D;
    // The entry, the mode, `mstatus`, and whether a fetch, a load and a store work.
    let cases = [
        (ALL, Supervisor, 0, [true; 3]),
        (ALL, User, 0, [false; 3]),
        (ALL | U, User, 0, [true; 3]),
        (ALL | U, Supervisor, 0, [false; 3]),
        (ALL | U, Supervisor, SUM, [false, true, true]),
        (V | X | A, Supervisor, 0, [true, false, false]),
        (V | X | A, Supervisor, MXR, [true, true, false]),
        (ALL & !D, Supervisor, 0, [true, true, false]),
        (ALL & !A, Supervisor, 0, [false; 3]),
        (ALL & !V, Supervisor, 0, [false; 3]),
        (ALL & !R, Supervisor, 0, [false; 3]),
        (V, Supervisor, 0, [false; 3]),
    ];
    for mut fixture in [Fixture::new(""), Fixture::rv32()] {
        for (bits, mode, status, works) in cases {
            fixture.in_mode(mode, status).map(bits);
            for (access, works) in [Access::Fetch, Access::Load, Access::Store]
                .into_iter()
                .zip(works)
            {
                let expected = if works {
                    Ok(FRAME + 0x234)
                } else {
                    Err(access.page_fault())
                };
                assert_eq!(
                    fixture.translate(0x1234, 2, access),
                    expected,
                    "{bits:#x} {mode:?}"
                );
            }
        }
        fixture.in_mode(Machine, MPRV).map(ALL | U);
        assert_eq!(fixture.translate(0x1000, 4, Access::Store), Ok(FRAME));
        assert_eq!(fixture.translate(RAM, 2, Access::Fetch), Ok(RAM));
        fixture.memory.write(ROOT, 4, RAM >> 2 | ALL | U);
        assert_eq!(
            fixture.translate(0x1_2344, 4, Access::Load),
            Ok(RAM + 0x1_2344)
        );
        fixture.memory.write(ROOT, 4, FRAME >> 2 | ALL | U);
        assert_eq!(fixture.translate(0, 4, Access::Load), Err(LoadPageFault));
    }
}

#[test]
fn a_core_may_set_a_and_d_itself() {
    let mut fixture = Fixture::new("choices.accessed_dirty = \"update\"");
    let entry = fixture.in_mode(Supervisor, 0).map(V | R | W);
    fixture.run("li s0, 0x1000; lw a0, (s0)");
    assert_eq!(fixture.memory.read(entry, 1), V | R | W | A);
    fixture.run("sw a0, (s0)");
    assert_eq!(fixture.memory.read(entry, 1), V | R | W | A | D);
}

#[test]
fn a_fetch_that_crosses_into_an_unmapped_page_puts_that_page_in_mtval() {
    let mut fixture = Fixture::new("");
    fixture.in_mode(Supervisor, 0).map(V | X | A);
    fixture
        .memory
        .write(FRAME + 0xffe, 4, encode(Inst::NOP).into());
    fixture.hart.pc = 0x1ffe;
    fixture.hart.step(&mut fixture.memory);
    assert_eq!(
        [Csr::MCAUSE, Csr::MEPC, Csr::MTVAL].map(|csr| fixture.hart.csr(csr)),
        [12, 0x1ffe, 0x2000]
    );
}

#[test]
fn the_first_pmp_region_that_matches_decides() {
    let mut fixture = Fixture::new("");
    // Set up three PMP regions: 4 readable bytes, a writable range above them, and 64 locked bytes
    // with no access.
    fixture.run("li t0, 0x80002000 >> 2; csrw pmpaddr0, t0; addi t0, t0, 16; csrw pmpaddr1, t0");
    fixture.run("addi t0, t0, 7; csrw pmpaddr2, t0");
    fixture.hart.set_csr(Csr::pmpcfg(0), 0x1f_98_0b_11);
    let cases = [
        (0, 4, Access::Load, User, true),
        (0, 4, Access::Store, User, false),
        (0, 4, Access::Store, Machine, true),
        (0, 8, Access::Load, Machine, false),
        (4, 4, Access::Store, User, true),
        (62, 2, Access::Fetch, User, false),
        (120, 8, Access::Load, Machine, false),
        (128, 8, Access::Load, User, true),
    ];
    for (offset, size, access, mode, works) in cases {
        let result = fixture
            .in_mode(mode, 0)
            .translate(RAM + 0x2000 + offset, size, access);
        assert_eq!(
            result.err(),
            (!works).then(|| access.access_fault()),
            "{offset}"
        );
    }
    fixture.hart.set_csr(Csr::pmpcfg(0), 0);
    assert_eq!(fixture.hart.csr(Csr::pmpcfg(0)), 0x98 << 16);
    assert_eq!(
        fixture.translate(RAM, 4, Access::Load),
        Err(LoadAccessFault)
    );

    let mut coarse = Fixture::new("pmp.granularity = 64");
    assert_eq!(
        coarse.run("li t0, 0x105; csrw pmpaddr0, t0; csrr a0, pmpaddr0"),
        0x100
    );
    assert_eq!(coarse.run("csrsi pmpcfg0, 0x18; csrr a0, pmpaddr0"), 0x107);
}

#[test]
fn interrupts_follow_mode_delegation_and_priority() {
    let mut fixture = Fixture::new("");
    fixture.run("li t0, 0xaa; csrw mie, t0; csrwi mideleg, 2; csrsi mtvec, 1; csrwi mip, 2");
    assert_eq!(
        fixture.in_mode(Machine, MIE | SIE).hart.pending_interrupt(),
        None
    );
    assert_eq!(
        fixture.in_mode(Supervisor, MIE).hart.pending_interrupt(),
        None
    );
    assert_eq!(
        fixture.in_mode(User, 0).hart.pending_interrupt(),
        Some(Interrupt::SupervisorSoftware)
    );
    assert_eq!(
        fixture
            .in_mode(Machine, 0)
            .run("li t0, 0x02004000; sd x0, (t0); csrr a0, mip"),
        0x82
    );
    assert_eq!(
        fixture.in_mode(User, 0).hart.pending_interrupt(),
        Some(Interrupt::MachineTimer)
    );
    fixture.run("li t0, 0x02000000; li t1, 3; sb t1, (t0)");
    fixture.hart.sample_clint(&fixture.memory);
    assert_eq!(
        fixture.hart.pending_interrupt(),
        Some(Interrupt::MachineSoftware)
    );
    fixture.hart.take_interrupt(Interrupt::MachineSoftware);
    assert_eq!(
        (fixture.hart.pc, fixture.hart.csr(Csr::MCAUSE)),
        (HANDLER + 12, 1 << 63 | 3)
    );
}

#[test]
fn minstret_counts_what_retires() {
    let mut fixture = Fixture::rv32();
    fixture.run("li t0, -2; csrw minstret, t0");
    fixture.execute_first("ecall");
    assert_eq!(fixture.run("nop; csrr a0, minstret"), 0xffff_ffff);
    assert_eq!(fixture.run("csrr a0, instreth"), 1);
    assert_eq!(
        fixture.run("csrwi mcountinhibit, 4; csrwi minstret, 9; nop; csrr a0, minstret"),
        9
    );
}

#[test]
fn a_legal_write_is_predictable_and_reads_back() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let machine_only =
        Fixture::new("isa = \"rv32i\"\nmodes = \"m\"\npaging = \"none\"\npmp.regions = 0");
    for fixture in [Fixture::new(""), Fixture::rv32(), machine_only] {
        let mut csrs = fixture.hart.csrs();
        assert_eq!(
            csrs,
            (0..0x1000)
                .map(Csr)
                .filter(|&csr| fixture.hart.has_csr(csr))
                .collect::<Vec<_>>()
        );
        csrs.retain(|&csr| !csr.is_read_only() && csr != Csr::MISA);
        for &csr in csrs.iter().cycle().take(30_000) {
            let Fixture { hart, memory } = &fixture;
            let mut hart = hart.clone();
            hart.set_csr(Csr::MIDELEG, rng.next_u64());
            let value = hart.legal_write(
                csr,
                rng.next_u64().rotate_left(1) >> (rng.random_range(0..2) * 40),
            );
            hart.x[5] = value;
            let write = encode(Inst::csr(Op::Csrrw, Reg::ZERO, csr, Reg(5)));
            assert_eq!(
                hart.predict(memory, write),
                Prediction::Retires,
                "{csr} {value:#x}"
            );
            hart.set_csr(csr, value);
            assert_eq!(
                (hart.csr(csr) ^ value) & hart.known_bits(csr),
                0,
                "{csr} {value:#x}"
            );
        }
    }
}

#[test]
fn the_prediction_for_any_encoding_matches_its_execution() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    for mut fixture in [Fixture::new(""), Fixture::rv32()] {
        let Fixture { hart, memory } = &mut fixture;
        let (mut retired, mut trapped) = (0, 0);
        for _ in 0..200_000 {
            let op = Op::ALL[rng.random_range(0..Op::ALL.len())];
            let bits = encode(Inst::new(op))
                ^ rng.next_u32() & rng.next_u32() & [!0x7f, !0][rng.random_range(0..2)];
            hart.x[rng.random_range(1..32)] =
                [RAM + 0x800, rng.next_u64() & hart.xlen().mask()][rng.random_range(0..2)];
            match (hart.predict(memory, bits), hart.execute(memory, bits)) {
                (Prediction::Retires, Step::Retired) => retired += 1,
                (Prediction::Traps(foreseen), Step::Trapped(taken)) if foreseen == taken => {
                    trapped += 1
                }
                (Prediction::Unspecified, _) => {}
                other => panic!("{bits:#x}: {other:?}"),
            }
            assert!(hart.x[0] == 0 && hart.x.iter().all(|&x| x <= hart.xlen().mask()));
        }
        assert!(retired > 10_000 && trapped > 1000, "{retired} {trapped}");
    }
}
