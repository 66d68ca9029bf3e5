//! The assembly with which a reproducer checks whether a round has failed as its finding did.

use super::{slice::ReducedProgram, text::Statement, trace::words};
use crate::{
    finding::{Criterion, MemoryCondition},
    isa::{Extension, Reg, RegFile, Xlen},
    program::{Expected, Register},
};

/// The label to which a check jumps when it finds a wrong result.
pub const FAIL_LABEL: &str = "wrong_result";

/// The assembler macros that [`check_memory`] uses. They load single words, since a PMP region may
/// be only one word long.
pub const MACROS: [(&str, &str); 2] = [
    (
        "unless_equal",
        ".macro unless_equal address, mask, value, label; li t0, \\address; lw t0, 0(t0); li t1, \\value\n  xor t0, t0, t1; li t1, \\mask; and t0, t0, t1; beqz t0, 9f; j \\label; 9:; .endm",
    ),
    (
        "if_equal",
        ".macro if_equal address, mask, value, label; li t0, \\address; lw t0, 0(t0); li t1, \\value\n  xor t0, t0, t1; li t1, \\mask; and t0, t0, t1; bnez t0, 9f; j \\label; 9:; .endm",
    ),
];

/// The hart that checks the results in memory, by running the code of [`check_memory`].
pub fn judging_hart(subject: &ReducedProgram) -> Option<usize> {
    match subject.criterion {
        Criterion::Required { hart, .. } => Some(*hart),
        Criterion::Forbidden(_) => subject.traces.keys().next().copied(),
        _ => None,
    }
}

/// Code that checks memory once all harts have finished. It falls through if the round has passed.
pub fn check_memory(subject: &ReducedProgram) -> Vec<Statement> {
    let mut code = Vec::new();
    match subject.criterion {
        Criterion::Forbidden(readings) => {
            for reading in readings {
                let address = subject.profile.memory.sync_address(reading.slot.address);
                code.extend(jump_unless(reading, address, "legal", "forbidden:"));
            }
            code.push(Statement::plain(format!("j {FAIL_LABEL}")));
        }
        Criterion::Required { alternatives, .. } if alternatives.len() == 1 => {
            let test = |reading: &MemoryCondition| {
                jump_unless(reading, reading.slot.address, FAIL_LABEL, "required:")
            };
            return alternatives[0].iter().flat_map(test).collect();
        }
        Criterion::Required { alternatives, .. } => {
            let is_common = |reading: &&MemoryCondition| {
                alternatives
                    .iter()
                    .all(|readings| readings.contains(reading))
            };
            for reading in alternatives.iter().take(1).flatten().filter(is_common) {
                code.extend(jump_unless(
                    reading,
                    reading.slot.address,
                    FAIL_LABEL,
                    "required:",
                ));
            }
            for readings in alternatives {
                let own = readings.iter().filter(|reading| !is_common(reading));
                let tests =
                    own.flat_map(|reading| jump_unless(reading, reading.slot.address, "1f", ""));
                code.extend(tests.map(|test| Statement::plain(test.text)));
                code.push(Statement::plain("j legal; 1:"));
            }
            code.push(Statement::plain(format!("j {FAIL_LABEL}")));
        }
        _ => return code,
    }
    code.push(Statement::plain("legal:"));
    code
}

/// Code that jumps to `label` unless the memory at `address` matches `reading`.
fn jump_unless(
    reading: &MemoryCondition,
    address: u64,
    label: &str,
    consequence: &str,
) -> Vec<Statement> {
    let mask = reading.mask & u64::MAX >> (64 - 8 * u32::from(reading.slot.size));
    let tests = words(address, reading.slot.size.into()).filter_map(|(word, _)| {
        let in_word = |bits: u64| match word.checked_sub(address) {
            Some(above) => (bits >> (8 * above)) as u32,
            None => (bits << (8 * (address - word))) as u32,
        };
        let (mask, value) = (in_word(mask), in_word(reading.value & mask));
        let name = if reading.is_equal {
            "unless_equal"
        } else {
            "if_equal"
        };
        (mask != 0).then(|| format!("{name} {word:#x}, {mask:#x}, {value:#x}, {label}"))
    });
    // A "not equal" reading always means that an SC has failed. Its failure code is in the low
    // word, so test that word alone.
    let tests = tests.take(if reading.is_equal { usize::MAX } else { 1 });
    let mut comment = format!("{consequence} {}", reading.meaning);
    tests
        .map(|text| Statement::prominent(text, std::mem::take(&mut comment)))
        .collect()
}

/// Code that checks the final registers of `hart`. It may overwrite only x30 and x31.
pub fn check_registers(subject: &ReducedProgram, hart: usize) -> Vec<Statement> {
    let Criterion::Registers {
        hart: judged,
        values,
    } = subject.criterion
    else {
        return Vec::new();
    };
    let xlen = subject.profile.xlen();
    let test = |&Expected {
                    register,
                    value,
                    mask,
                }: &Expected| {
        let is_wide = subject.profile.isa.has(Extension::D) && xlen == Xlen::Rv64;
        let (read, width) = match register {
            Register::X(reg) => (format!("mv t5, {reg}"), xlen.mask()),
            Register::Csr(csr) => (format!("csrr t5, {csr}"), xlen.mask()),
            Register::F(number) if is_wide => (
                format!("fmv.x.d t5, {}", Reg(number).name(RegFile::Float)),
                u64::MAX,
            ),
            Register::F(number) => (
                format!("fmv.x.w t5, {}", Reg(number).name(RegFile::Float)),
                u32::MAX.into(),
            ),
        };
        let (mask, value) = (mask & width, value & mask & width);
        let text = format!(
            "{read}; li t6, {mask:#x}; and t5, t5, t6; li t6, {value:#x}; beq t5, t6, 1f; j {FAIL_LABEL}; 1:"
        );
        Statement::prominent(text, format!("required: {register} is {value:#x}"))
    };
    values
        .iter()
        .filter(|_| *judged == hart)
        .map(test)
        .collect()
}
