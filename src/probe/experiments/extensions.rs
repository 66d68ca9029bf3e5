//! Learns the ISA by trying instructions, since `misa` may be wrong and names few extensions.

use crate::{
    isa::{Extension, Isa, Mode},
    probe::{answer::Snippet, document::size, error::Result, prober::Prober},
};

/// Tests an instruction that has no result. It may retire only because the core ignores some bits
/// of its encoding, so the code leaves 1 in a1 only if a reserved encoding next to it traps.
macro_rules! resultless_instruction_test {
    ($code:literal, $reserved:literal) => {
        concat!(
            $code,
            "; la s1, 1f; .word ",
            $reserved,
            "; j 2f; 1: li a1, 1; 2:"
        )
    };
}

/// An extension's name, code that uses it, and what that leaves in a1. The result counts as well as
/// the lack of a trap, since a core may decode a reserved encoding as another instruction.
///
/// The code starts with 6 in t0, 7 in t1, and in a4 the address of a word that holds 6.
#[rustfmt::skip]
const EXTENSIONS: &[(&str, &str, u64)] = &[
    ("zmmul", "mul a1, t0, t1; mulhu t2, t0, t1; add a1, a1, t2", 42),
    ("m", "li a1, 45; div t2, a1, t0; remu a1, a1, t1; mul a1, a1, t2", 21),
    ("zaamo", "amoadd.w t2, t1, (a4); amomaxu.w a1, t0, (a4); amoxor.w t3, t1, (a4); add a1, a1, t2", 19),
    ("zalrsc", "li t3, 50; 1: lr.w a1, (a4); sc.w t2, t1, (a4); beqz t2, 2f; addi t3, t3, -1; bnez t3, 1b
                2: lw t2, 0(a4); add a1, a1, t2", 13),
    ("f", "fcvt.s.w f1, t0, rne; fsw f1, 0(a4); flw f2, 0(a4); fadd.s f1, f1, f2, rne; fcvt.w.s a1, f1, rtz", 12),
    ("d", "fcvt.d.w f1, t0; fsd f1, 0(a4); fld f2, 0(a4); fadd.d f1, f1, f2, rne; fcvt.w.d a1, f1, rtz
           lw t2, 4(a4); srli t2, t2, 16; add a1, a1, t2", 12 + 0x4018),
    // c.addi a1, 1; c.addi a1, 2
    ("zca", ".half 0x0585, 0x0589", 3),
    // c.flw f8, 0(a4); c.nop
    ("zcf", ".if XLEN == 32; fmv.w.x f8, zero; .half 0x6300, 0x0001; fmv.x.w a1, f8; .endif", 6),
    // c.fld f8, 0(a4); c.nop
    ("zcd", "fmv.w.x f8, zero; .half 0x2300, 0x0001; fsd f8, 8(a4); lw a1, 8(a4)", 6),
    // c.lbu a1, 0(a4); c.not a1
    ("zcb", ".half 0x830c, 0x9df5; not a1, a1", 6),
    ("zba", "sh2add a1, t0, t1; sh3add a1, a1, t0", 254),
    ("zbb", "andn t2, t1, t0; cpop a1, t1; max t3, t0, t1; rol a1, a1, t2; add a1, a1, t3", 13),
    ("zbs", "bset a1, t1, t0; binvi a1, a1, 0; bext t2, a1, t0; add a1, a1, t2", 71),
    ("zicond", "czero.eqz a1, t0, t1; czero.nez t2, t1, zero; czero.nez t3, t0, t1; add a1, a1, t2; add a1, a1, t3", 13),
    ("zabha", "li t2, 251; amoadd.b t2, t2, (a4); lw a1, 0(a4); add a1, a1, t2", 7),
    ("zacas", "mv t2, t0; amocas.w t2, t1, (a4); amocas.w t0, zero, (a4); lw a1, 0(a4); add a1, a1, t2", 13),
    ("zalasr", "sw.rl t1, (a4); lw.aq a1, (a4); lw t2, 0(a4); add a1, a1, t2", 14),
    ("zicboz", "cbo.zero (a4); lw a1, 0(a4); addi a1, a1, 1", 1),
    ("sstc", "li t2, 1 << (XLEN - 1); .equ ENVCFG, 0x30a + 16 * (XLEN == 32); csrs ENVCFG, t2; csrrc t3, ENVCFG, t2
              csrw stimecmp, t0; csrr a1, stimecmp; slt t3, t3, zero; add a1, a1, t3", 7),
    // Zicbop is only hints, which no program can tell from `nop`. It comes with Zicbom in practice.
    ("zicbom_zicbop", resultless_instruction_test!("cbo.clean (a4); cbo.flush (a4)", "0x7f07200f"), 1),
    ("zawrs", resultless_instruction_test!("wrs.sto", "0x02d00073"), 1),
    ("svinval", resultless_instruction_test!("sfence.w.inval; sinval.vma zero, zero; sfence.inval.ir", "0x18f00073"), 1),
    // Runs `addi a1, a1, 1`, overwrites it with `addi a1, a1, 2`, and runs that after a `fence.i`.
    ("zifencei", "la t2, 1f; li t3, 0x00258593; li t4, 2
                  1: addi a1, a1, 1; sw t3, 0(t2); fence; fence.i; addi t4, t4, -1; bnez t4, 1b", 3),
];

/// Assembly that sets up the registers and the word with which each extension's code starts.
const OPERANDS: &str = "li t0, 6; li t1, 7; li a4, DATA; sw t0, 0(a4); sw zero, 4(a4)";

/// Learns the ISA string, by running an instruction of each extension and checking its result.
pub async fn isa(p: &mut Prober<'_>) -> Result {
    let snippet = |(_, code, _): &(_, &str, _)| format!("{OPERANDS}\n{code}");
    let answers = p.ask_each(EXTENSIONS.iter().map(snippet)).await?;
    let results = EXTENSIONS.iter().zip(answers);
    let working = results.filter(|((_, _, expected), answer)| answer.value() == Some(*expected));
    // No experiment can disprove Zicbop or Ztso, so they are taken from the user's profile.
    let promised = [(Extension::Zicbop, "zicbop"), (Extension::Ztso, "ztso")];
    let promised = promised
        .into_iter()
        .filter(|&(extension, _)| p.stated().isa.has(extension));
    let (mut isa, mut names) = (p.known().isa, p.known().isa.to_string());
    for name in working
        .map(|(row, _)| row.0)
        .chain(promised.map(|row| row.1))
    {
        let more = format!("{names}_{name}");
        if let Ok(larger) = more.parse::<Isa>()
            && p.facts.accepts("isa", &more)
        {
            (isa, names) = (larger, more);
        }
    }
    let text = match p.known().has_traps() {
        true => isa.to_string(),
        false => isa.to_string().replace("_zicsr", ""),
    };
    p.facts.learn("isa", text);
    Ok(())
}

/// Learns the size of the block that `cbo.zero` clears, and the values that the `CBIE` fields hold.
pub async fn cache_blocks(p: &mut Prober<'_>) -> Result {
    if p.known().isa.has(Extension::Zicboz) {
        let code = "li a4, DATA; li t2, 4096; li t1, 8
             1: add t0, a4, t1; sw t1, 0(t0); slli t1, t1, 1; bgeu t2, t1, 1b
             cbo.zero (a4); li a1, 4
             2: slli a1, a1, 1; add t0, a4, a1; lw t0, 0(t0); bgeu a1, t2, 3f; beqz t0, 2b
             3:";
        if let Some(bytes) = p.ask(Snippet::looping(code, 100)).await?.value() {
            p.facts.learn("choices.cache_block_bytes", size(bytes));
        }
    }
    if p.known().isa.has(Extension::Zicbom) && p.known().has_mode(Mode::User) {
        let has_supervisor = p.known().has_mode(Mode::Supervisor);
        let csrs = &["menvcfg", "senvcfg"][..1 + usize::from(has_supervisor)];
        let mut held = Vec::new();
        for value in [1, 3] {
            let holds = |csr| {
                format!(
                    "li t0, {value} << 4; csrw {csr}, t0; csrr a1, {csr}; xor a1, a1, t0; andi a1, a1, 0x30"
                )
            };
            let answers = p.ask_each(csrs.iter().map(holds)).await?;
            held.extend(
                answers
                    .iter()
                    .all(|a| a.value() == Some(0))
                    .then_some(value),
            );
        }
        p.facts
            .learn("choices.cbie", toml_edit::Value::from_iter(held));
    }
    Ok(())
}
