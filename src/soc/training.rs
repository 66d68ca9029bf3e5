//! The training run of a profile-guided build, which shows the C++ compiler a simulator's hot
//! paths.
//!
//! The program resembles a test: straight-line random RV64IMA code with private and shared
//! accesses, branches and traps. Nothing checks its results. If a core lacks an instruction, the
//! trap handler skips it.

use super::registers::{self, BANKS, HOLD, MONITOR, WRITE_ADDRESS};
use crate::{
    isa::{Symbols, Xlen, assemble},
    random::Rng,
};

/// The number of random instructions in the training program of a profile-guided build.
const INSTRUCTIONS: usize = 6000;
/// The offset in RAM of the shared data, which follows the code. Each hart's 2 KiB of private data
/// come after it.
const DATA_OFFSET: u64 = 0x8000;
/// The start of the training program. It points x30 to the shared data and x31 to the hart's own.
/// x1 is reserved for the trap handler, which skips the instruction that trapped.
const PROLOGUE: &str = "
    auipc x30, DATA_PAGE
    csrr x1, mhartid
    addi x1, x1, 1
    slli x1, x1, 11
    add x31, x30, x1
    jal x1, 1f
    csrr x1, mepc
    addi x1, x1, 4
    csrw mepc, x1
    mret
1:  csrw mtvec, x1
";

/// The writes to the gateware's window, as offset and word, that load the training program into a
/// new simulator and release its harts. Only the last needs a key, because a simulator accepts
/// unchecked writes to all its memories.
pub fn writes(xlen: Xlen, ram_base: u64) -> Vec<(u32, u32)> {
    let symbols = Symbols::default()
        .with_value("DATA_PAGE", DATA_OFFSET >> 12)
        .with_value("ENTRY", ram_base & 0xffff_ffff);
    let mut writes = Vec::new();
    for (offset, source, xlen) in [
        (MONITOR, "li x1, ENTRY\njr x1", xlen),
        (BANKS, &program(), Xlen::Rv64),
    ] {
        let code = assemble(source, 0, xlen, &symbols).expect("the training program is valid");
        writes.extend((offset..).step_by(4).zip(registers::words(&code.bytes)));
    }
    writes.extend(
        (WRITE_ADDRESS..)
            .step_by(4)
            .zip(registers::keyed_write(0, HOLD, 0)),
    );
    writes
}

/// The assembly source of the training program: an endless loop that any number of harts can run.
fn program() -> String {
    let mut rng = Rng::new(&[0]);
    let mut source = PROLOGUE.to_owned();
    for index in 0..INSTRUCTIONS {
        source += &format!("at{index}: {}\n", random_instruction(&mut rng, index + 2));
    }
    source
        + &format!(
            "at{INSTRUCTIONS}: fence rw, rw\nat{}: j at0\n",
            INSTRUCTIONS + 1
        )
}

fn random_instruction(rng: &mut Rng, branch_target: usize) -> String {
    let [rd, rs1, rs2] = [(); 3].map(|()| format!("x{}", rng.within(2..=29)));
    let (base, span) = rng.pick(&[("x30", 256), ("x31", 2048), ("x31", 2048)]);
    let address = format!("{}({base})", rng.multiple_below(8, span));
    let registers = format!("{rd}, {rs1}, {rs2}");
    let choices = [
        (30.0, "add sll slt sltu xor srl or and", registers.clone()),
        (
            25.0,
            "addi xori ori",
            format!("{rd}, {rs1}, {}", rng.within(-2048..=2047)),
        ),
        (6.0, "auipc", format!("{rd}, {}", rng.below(1 << 20))),
        (3.0, "mul mulh mulhsu mulhu div divu rem remu", registers),
        (10.0, "lb lh lw ld", format!("{rd}, {address}")),
        (8.0, "sb sh sw sd", format!("{rs2}, {address}")),
        (
            0.5,
            "amoadd.d amoxor.d amoor.d amoand.d",
            format!("{rd}, {rs2}, ({base})"),
        ),
        (
            0.5,
            "amomin.d amomax.d amominu.d amomaxu.d",
            format!("{rd}, {rs2}, ({base})"),
        ),
        (
            6.0,
            "beq bne blt bge",
            format!("{rs1}, {rs2}, at{branch_target}"),
        ),
        (2.0, "csrrw", format!("{rd}, mscratch, {rs1}")),
        (2.0, "fence", "rw, rw".to_owned()),
        (1.0, "ecall", String::new()),
    ];
    let weighted = choices.each_ref().map(|choice| (choice.0, choice));
    let (_, mnemonics, operands) = rng.weighted(&weighted).expect("the weights are positive");
    let mnemonics: Vec<&str> = mnemonics.split(' ').collect();
    format!("{} {operands}", rng.pick(&mnemonics))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_ends_before_its_data_and_the_harts_are_released_last() {
        for xlen in [Xlen::Rv32, Xlen::Rv64] {
            let writes = writes(xlen, 0x8000_0000);
            let code_words = writes.iter().filter(|(offset, _)| *offset >= BANKS).count();
            assert!((INSTRUCTIONS..DATA_OFFSET as usize / 4).contains(&code_words));
            assert_eq!(writes[0].0, MONITOR);
            assert_eq!(writes[writes.len() - 3], (WRITE_ADDRESS, HOLD));
        }
    }
}
