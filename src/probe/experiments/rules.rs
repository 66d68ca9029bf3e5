//! Tests of the ISA manual's rules that cores are known to break. Interrupts and faulting accesses
//! are tested in files of their own.

use super::rule::{
    Expectation::{Raises, Zero},
    Rule, lacks_erratum,
};
use crate::{
    isa::{
        Cause::{
            Breakpoint, IllegalInstruction, LoadPageFault, MachineEcall, StoreAccessFault,
            UserEcall,
        },
        Csr, Extension, Mode, Xlen,
    },
    probe::prober::Prober,
    profile::{Feature, Paging},
};

/// Whether the probe has found that exceptions reach a handler.
fn has_traps(p: &Prober) -> bool {
    p.known().has_traps()
}

/// Whether the probe has found that the core has `extension`.
fn has(p: &Prober, extension: Extension) -> bool {
    p.known().isa.has(extension)
}

fn has_supervisor(p: &Prober) -> bool {
    p.known().has_mode(Mode::Supervisor)
}

/// Whether U-mode's `ecall` can go to a handler in S-mode that is aligned to 256 bytes.
fn delegates_ecall(p: &Prober) -> bool {
    let choices = &p.known().choices;
    let is_delegable = choices.medeleg >> UserEcall as u8 & 1 == 1;
    has_supervisor(p) && is_delegable && choices.tvec_alignment <= 256
}

fn has_paging(p: &Prober) -> bool {
    p.known().paging != Paging::None
}

/// Whether the core has `minstret`, and has not been seen to miscount in it.
fn has_working_minstret(p: &Prober) -> bool {
    p.known().choices.counters.contains(&Csr::MINSTRET) && lacks_erratum(p, "minstret-miscounts")
}

/// Whether `minstret` has kept a written value. Ask only after [`RULES`] have been checked.
pub fn has_writable_minstret(p: &Prober) -> bool {
    has_working_minstret(p) && lacks_erratum(p, "minstret-write-differs")
}

/// Whether programs move PMP regions, and the core has at least `regions` with a granularity of 4.
fn has_fine_pmp(p: &Prober, regions: usize) -> bool {
    let known = p.known();
    let is_used = known.has_mode(Mode::User) && known.weight(Feature::Pmp) > 0.0;
    is_used && known.pmp.regions >= regions && known.pmp.granularity == 4
}

/// Code that runs an instruction and, if it traps, leaves in a1 how many more instructions
/// `minstret` counted than retired.
macro_rules! counted_trap {
    ($instruction:literal) => {
        concat!(
            "li t0, DATA; la s1, 1f; csrr a2, minstret; @",
            $instruction,
            "; j 2f; 1: csrr a1, minstret; sub a1, a1, a2; addi a1, a1, -1 - TRAP_LENGTH; 2:"
        )
    };
}

/// Code that divides -7 by 3 with `$op` after each kind of division of t0 by t1, and leaves the
/// wrong bits in a1. `$dividend` is t0 again, or its copy in t5.
macro_rules! after_each_division {
    (div, $dividend:ident) => {
        after_each_division!(div, $dividend, "-2")
    };
    (rem, $dividend:ident) => {
        after_each_division!(rem, $dividend, "-1")
    };
    (divu, $dividend:ident) => {
        after_each_division!(divu, $dividend, "(0x5555555555555555 >> (64 - XLEN)) - 2")
    };
    (remu, $dividend:ident) => {
        after_each_division!(remu, $dividend, "0")
    };
    ($op:ident, $dividend:ident, $result:literal) => {
        concat!(
            "li t0, -7; mv t5, t0; li t1, 3; li t2, ",
            $result,
            "\n.irp first, div, divu, rem, remu; \\first t3, t0, t1; ",
            stringify!($op),
            " t4, ",
            stringify!($dividend),
            ", t1; xor t4, t4, t2; or a1, a1, t4; .endr"
        )
    };
}

/// Code that links `LEAVES` in as the page table of the lowest virtual pages, and puts its address
/// in t0.
macro_rules! link_leaf_table {
    () => {
        "
         .equ LEAVES, TABLES + 0x2000; li t0, TABLES
         .if XLEN == 64; li t1, (TABLES + 0x1000) >> 2 | 1; sx t1, 0(t0); li t0, TABLES + 0x1000; .endif
         li t1, LEAVES >> 2 | 1; sx t1, 0(t0); li t0, LEAVES
        "
    };
}

/// S-mode code that maps its own page to a copy in which `li a1, 1` has become a `nop`.
const REMAP_OWN_PAGE: &str = concat!(
    "la t0, 2f; li t1, DATA; li t3, DATA + 0x1000
     .irp at, 0, 4, 8, 12; lw t2, \\at(t0); sw t2, \\at(t1); sw t2, \\at(t3); .endr; li t2, 0x13; sw t2, 8(t3)",
    link_leaf_table!(),
    "li t1, DATA >> 2 | 0xcf; sx t1, 3 * XBYTES(t0); li t1, LEAVES >> 2 | 0xcf; sx t1, 8 * XBYTES(t0)
     jal start_paging; fence.i; la s1, 1f; li a4, 0x8000; li t1, (DATA + 0x1000) >> 2 | 0xcf; li ra, 0x3000; j to_supervisor
     2: sx t1, 3 * XBYTES(a4); sfence.vma; li a1, 1; ecall
     1:"
);

/// Code that runs a load in U-mode, `$distance` bytes before the end of its code page. The load
/// misses, and its line shares a cache set with the page-table entry of that code.
macro_rules! load_near_page_end {
    ($distance:literal) => {
        concat!(
            ".equ USER_PTE, DATA >> 2 | 0xdf; .equ AT, 0x1000 - ",
            $distance,
            "
             la t0, 2f; li t1, DATA + AT; lw t2, 0(t0); sw t2, 0(t1); lw t2, 4(t0); sw t2, 4(t1)",
            link_leaf_table!(),
            "li t1, USER_PTE; sx t1, 3 * XBYTES(t0); sx t1, 8 * XBYTES(t0); addi t1, t1, 0x400; sx t1, 4 * XBYTES(t0)
             jal start_paging; fence.i; la s1, 1f; li a4, 0x8000; li ra, 0x3000 + AT; j to_user
             2: lw t0, 0(a4); ecall
             1:"
        )
    };
}

/// The requirements of the ISA manual that the probe tests, each with the erratum that avoids a
/// breach.
#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        name: "jalr-keeps-bit-0",
        note: "jalr does not clear the lowest bit of its target",
        avoid: r#"instructions = ["jalr"], misaligned = true"#,
        applies: |_| true,
        expects: Zero,
        code: &["la t0, 1f; la t1, 2f; @jalr zero, 1(t0); 1: auipc a1, 0; andi a1, a1, 1; jr t1; 2:"],
    },
    Rule {
        name: "signed-division-after-division",
        note: "div or rem is wrong after another division of the same operands",
        avoid: r#"instructions = ["div", "rem"]"#,
        applies: |p| has(p, Extension::M),
        expects: Zero,
        code: &[after_each_division!(div, t5), after_each_division!(rem, t5)],
    },
    Rule {
        name: "unsigned-division-after-division",
        note: "divu or remu is wrong after another division of the same operands",
        avoid: r#"instructions = ["divu", "remu"]"#,
        // Skip this rule if an erratum already avoids signed divisions, since no program then has
        // one before an unsigned division.
        applies: |p| has(p, Extension::M) && lacks_erratum(p, "signed-division-after-division"),
        expects: Zero,
        code: &[after_each_division!(divu, t5), after_each_division!(remu, t5)],
    },
    Rule {
        name: "division-reuses-result",
        note: "a division is wrong after another one of the same registers",
        avoid: r#"instructions = ["div", "divu", "rem", "remu"], after = ["div", "divu", "rem", "remu"], same_sources = true, within = 1000"#,
        applies: |p| has(p, Extension::M) && lacks_erratum(p, "signed-division-after-division") && lacks_erratum(p, "unsigned-division-after-division"),
        expects: Zero,
        code: &[after_each_division!(div, t0), after_each_division!(rem, t0), after_each_division!(divu, t0), after_each_division!(remu, t0)],
    },
    Rule {
        name: "wrong-ecall",
        note: "ecall does not raise its exception",
        avoid: r#"instructions = ["ecall"]"#,
        applies: has_traps,
        expects: Raises(MachineEcall),
        code: &["@ecall"],
    },
    Rule {
        name: "ebreak-does-nothing",
        note: "ebreak raises no breakpoint exception",
        avoid: r#"instructions = ["ebreak"]"#,
        applies: has_traps,
        expects: Raises(Breakpoint),
        code: &["@ebreak"],
    },
    Rule {
        name: "zero-is-legal",
        note: "the all-zero instruction does not trap",
        avoid: "encodings = [0]",
        applies: has_traps,
        expects: Raises(IllegalInstruction),
        code: &["@.word 0"],
    },
    Rule {
        name: "ones-are-legal",
        note: "the all-ones instruction does not trap at its own address",
        avoid: "encodings = [0xffff_ffff]",
        applies: has_traps,
        expects: Raises(IllegalInstruction),
        code: &["@.word 0xffffffff"],
    },
    Rule {
        name: "wrong-illegal-epc",
        note: "an illegal instruction that waits behind a division leaves another address in mepc",
        avoid: "encodings = [0xffff_ffff]",
        applies: |p| has_traps(p) && has(p, Extension::M) && lacks_erratum(p, "ones-are-legal"),
        expects: Raises(IllegalInstruction),
        code: &["li t0, DATA; .balign 32; div t1, t0, t0; nop; @.word 0xffffffff"],
    },
    Rule {
        name: "read-only-csr-writes",
        note: "a write to a read-only CSR retires",
        avoid: r#"access = "write", cause = 2"#,
        applies: has_traps,
        expects: Raises(IllegalInstruction),
        code: &["@csrw mhartid, zero", "@csrrwi t0, mvendorid, 1", "li t0, 1; @csrrs t0, cycle, t0", "@csrrci t0, mhartid, 1"],
    },
    Rule {
        name: "zero-mask-is-no-write",
        note: "csrrs and csrrc of a read-only CSR do not trap if rs1 is not x0 but holds zero",
        avoid: r#"instructions = ["csrrs", "csrrc"], cause = 2"#,
        applies: |p| has_traps(p) && lacks_erratum(p, "read-only-csr-writes"),
        expects: Raises(IllegalInstruction),
        code: &["@csrrs t0, mhartid, a1", "@csrrc t0, mhartid, a1"],
    },
    Rule {
        name: "odd-mepc",
        note: "mepc keeps bit 0",
        avoid: r#"csr = "mepc", bits = 1"#,
        applies: |p| has_traps(p) && lacks_erratum(p, "mepc-write-fails"),
        expects: Zero,
        code: &["li t0, DATA + 1; csrw mepc, t0; csrr a1, mepc; andi a1, a1, 1"],
    },
    Rule {
        name: "odd-sepc",
        note: "sepc keeps bit 0",
        avoid: r#"csr = "sepc", bits = 1"#,
        applies: |p| has_supervisor(p) && lacks_erratum(p, "sepc-write-fails"),
        expects: Zero,
        code: &["li t0, DATA + 1; csrw sepc, t0; csrr a1, sepc; andi a1, a1, 1"],
    },
    Rule {
        name: "mpp-holds-any-mode",
        note: "mstatus.MPP holds modes that the core lacks",
        avoid: r#"csr = "mstatus", bits = 0x1800"#,
        applies: |p| has_traps(p) && !p.known().has_mode(Mode::User),
        expects: Zero,
        code: &[
            "li t1, MPP; csrc mstatus, t1; csrr a1, mstatus; and a1, a1, t1; xor a1, a1, t1",
            "la t0, 1f; csrw mepc, t0; mret; 1: li t1, MPP; csrr a1, mstatus; and a1, a1, t1; xor a1, a1, t1",
        ],
    },
    Rule {
        name: "mcycle-writes-mstatus",
        note: "an access to mcycle also writes mstatus, whose number has the same low byte",
        avoid: r#"csr = "mcycle""#,
        applies: |p| has_traps(p) && p.known().choices.counters.contains(&Csr::MCYCLE),
        expects: Zero,
        code: &["li t0, 0x80; csrc mstatus, t0; csrw mcycle, t0; csrr a1, mstatus; and a1, a1, t0"],
    },
    Rule {
        name: "mtval-not-cleared",
        note: "ecall or an interrupt does not zero mtval",
        avoid: r#"csr = "mtval", bits = "0xffff_ffff_ffff_ffff""#,
        applies: |p| p.frame.reads_mtval,
        expects: Zero,
        code: &["jal fill_mtval; la s1, 1f; @ecall; 1: mv a1, s4"],
    },
    Rule {
        name: "stval-not-cleared",
        note: "a delegated ecall does not zero stval",
        avoid: r#"csr = "stval", bits = "0xffff_ffff_ffff_ffff""#,
        applies: |p| delegates_ecall(p) && lacks_erratum(p, "no-stval") && lacks_erratum(p, "stval-write-fails"),
        expects: Zero,
        code: &["li t0, DATA; csrw stval, t0; la t0, 1f; csrw stvec, t0; li t0, 1 << 8; csrw medeleg, t0
                 la s1, 2f; jal to_user; @ecall; .balign 256; 1: csrr a1, stval; ecall; 2:"],
    },
    Rule {
        name: "minstret-miscounts",
        note: "minstret does not count each instruction once",
        avoid: r#"csr = "minstret", spoils = "minstret""#,
        applies: has_working_minstret,
        expects: Zero,
        code: &[
            "csrr a2, minstret; csrr a1, minstret; sub a1, a1, a2; addi a1, a1, -1",
            "li t0, DATA; csrr a2, minstret; lw t1, 0(t0); add t1, t1, t1; j 1f; nop; 1: csrr a1, minstret; sub a1, a1, a2; addi a1, a1, -4",
        ],
    },
    Rule {
        name: "minstret-write-differs",
        note: "the instruction after a write of minstret does not read the written value",
        avoid: r#"csr = "minstret", access = "write""#,
        applies: has_working_minstret,
        expects: Zero,
        code: &["li t0, 0x5a5a5a7f; csrw minstret, t0; csrr a1, minstret; xor a1, a1, t0"],
    },
    Rule {
        name: "ecall-retires",
        note: "ecall and ebreak count in minstret",
        avoid: r#"instructions = ["ecall", "ebreak"], spoils = "minstret""#,
        applies: has_working_minstret,
        expects: Zero,
        code: &[counted_trap!("ecall"), counted_trap!("ebreak")],
    },
    Rule {
        name: "illegal-instruction-retires",
        note: "an illegal instruction counts in minstret",
        avoid: r#"cause = 2, spoils = "minstret""#,
        applies: has_working_minstret,
        expects: Zero,
        code: &[counted_trap!("csrrw t1, mhartid, t0")],
    },
    Rule {
        name: "misaligned-load-retires",
        note: "a load that raises an address-misaligned exception counts in minstret",
        avoid: r#"cause = 4, spoils = "minstret""#,
        applies: has_working_minstret,
        expects: Zero,
        code: &[counted_trap!("lw t1, 1(t0)")],
    },
    Rule {
        name: "mret-in-user-mode",
        note: "U-mode can run mret",
        avoid: r#"instructions = ["mret"], cause = 2"#,
        applies: |p| p.known().has_mode(Mode::User),
        expects: Raises(IllegalInstruction),
        code: &["jal to_user; @mret"],
    },
    Rule {
        name: "sret-not-trapped",
        note: "sret does not trap in U-mode, or in S-mode under TSR",
        avoid: r#"instructions = ["sret"], cause = 2"#,
        applies: has_supervisor,
        expects: Raises(IllegalInstruction),
        code: &[
            "la t0, 1f; csrw sepc, t0; jal to_user; @sret; 1: ecall",
            "la t0, 1f; csrw sepc, t0; li t0, TSR; csrs mstatus, t0; jal to_supervisor; @sret; 1: ecall",
        ],
    },
    Rule {
        name: "sfence-not-trapped",
        note: "sfence.vma does not trap in U-mode, or in S-mode under TVM",
        avoid: r#"instructions = ["sfence.vma"], cause = 2"#,
        applies: has_paging,
        expects: Raises(IllegalInstruction),
        code: &["jal to_user; @sfence.vma; ecall", "li t0, TVM; csrs mstatus, t0; jal to_supervisor; @sfence.vma; ecall"],
    },
    Rule {
        name: "satp-not-trapped",
        note: "S-mode can access satp under TVM",
        avoid: r#"csr = "satp", cause = 2"#,
        applies: has_paging,
        expects: Raises(IllegalInstruction),
        code: &["li t0, TVM; csrs mstatus, t0; jal to_supervisor; @csrr t0, satp; ecall"],
    },
    Rule {
        name: "satp-takes-reserved-mode",
        note: "a write to satp with a reserved MODE changes it, or traps",
        avoid: r#"feature = "reserved_satp_modes""#,
        applies: |p| has_paging(p) && p.known().xlen() == Xlen::Rv64,
        expects: Zero,
        code: &[".irp mode, 1, 2, 3, 4, 5, 6, 7; li t0, SATP_ON | TABLES >> 12; csrw satp, t0; li t1, \\mode << 60 | 0x555
                 csrw satp, t1; csrrw t1, satp, zero; xor t1, t1, t0; or a1, a1, t1; .endr"],
    },
    Rule {
        name: "supervisor-runs-user-page",
        note: "S-mode can fetch from a user page",
        avoid: r#"instructions = ["jalr"], cause = 12"#,
        applies: |p| has_paging(p) && lacks_erratum(p, "jump-page-fault"),
        expects: Zero,
        code: &["li t0, 0xdf; jal map_page; li t0, SUM; csrs mstatus, t0; la s1, 1f; jal to_supervisor
                 sw zero, 0(a4); lw t0, 0(a4); @jr a4; 1: addi a1, s2, -12"],
    },
    Rule {
        name: "noncanonical-address",
        note: "a virtual address whose upper bits are no sign extension does not fault",
        avoid: r#"feature = "noncanonical_addresses""#,
        applies: |p| has_paging(p) && p.known().xlen() == Xlen::Rv64 && lacks_erratum(p, "load-page-fault"),
        expects: Raises(LoadPageFault),
        code: &["li t0, 0xcf; jal map_page; li t0, 1 << 62; add a4, a4, t0; jal to_supervisor; @lw t0, 0(a4); ecall"],
    },
    Rule {
        name: "runs-on-after-sfence",
        note: "the instructions after sfence.vma still come from the old frame of their page",
        avoid: r#"feature = "remaps_of_running_code""#,
        applies: |p| has_paging(p) && has(p, Extension::Zifencei),
        expects: Zero,
        code: &[REMAP_OWN_PAGE],
    },
    Rule {
        name: "empty-pmp-range",
        note: "a TOR region with equal bounds denies a doubleword that lies across them",
        avoid: r#"feature = "empty_pmp_ranges""#,
        applies: |p| has_fine_pmp(p, 3),
        expects: Zero,
        code: &["li t0, (DATA + 4) >> 2; csrw pmpaddr0, t0; csrw pmpaddr1, t0; li t0, -1; csrw pmpaddr2, t0
                 li t0, 0x1f0800; csrw pmpcfg0, t0; .if HAS_PAGING; sfence.vma; .endif
                 li a4, DATA; li t0, MPRV; csrw mstatus, t0; @lx t0, 0(a4)"],
    },
    Rule {
        name: "stale-pmp-bound",
        note: "a TOR region keeps its old lower bound when the address before its own moves",
        avoid: r#"feature = "pmp""#,
        applies: |p| has_fine_pmp(p, 6) && p.known().xlen() == Xlen::Rv32,
        expects: Zero,
        code: &["li t0, DATA >> 2; csrw pmpaddr3, t0; addi t1, t0, 16; csrw pmpaddr4, t1; li t1, -1; csrw pmpaddr5, t1
                 li t1, 0x1f08; csrw pmpcfg1, t1; addi t0, t0, 8; csrw pmpaddr3, t0; csrw pmpcfg0, zero
                 .if HAS_PAGING; sfence.vma; .endif; li a4, DATA; li t0, MPRV; csrw mstatus, t0; @lw t0, 0(a4)"],
    },
    Rule {
        name: "failed-sc-checks-one-byte",
        note: "a failing sc.d that lies half inside a PMP region retires in place of faulting",
        avoid: r#"instructions = ["sc.d"], cause = 7"#,
        applies: |p| has_fine_pmp(p, 2) && p.known().xlen() == Xlen::Rv64 && p.known().choices.failed_sc_faults,
        expects: Raises(StoreAccessFault),
        code: &["li a4, DATA; li t0, (DATA + 4) >> 2; li t1, 0x1f10; jal set_pmp; jal to_user; @sc.d t0, zero, (a4); ecall"],
    },
    Rule {
        name: "fetch-livelock",
        note: "under paging, a load or store that misses near the end of a page can be replayed for ever",
        avoid: "page_tail = 64",
        applies: |p| has_paging(p) && has(p, Extension::Zifencei),
        expects: Zero,
        code: &[load_near_page_end!(8)],
    },
];
