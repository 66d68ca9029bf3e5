//! What can be wrong in assembly source.

use super::table::Op;

/// An error in assembly source, with its line.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct AsmError {
    /// The number of the line in the source.
    pub line: usize,
    pub cause: SyntaxError,
}

/// Why one instruction, directive or expression does not assemble.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    /// This text is left over after a whole expression.
    #[error("unexpected `{0}`")]
    TrailingText(String),
    #[error("an expression nests more than {limit} deep")]
    NestedTooDeep { limit: usize },
    #[error("`{0}` is not defined")]
    UndefinedSymbol(String),
    #[error("a `)` is missing")]
    UnclosedParenthesis,
    #[error("expected a number, found `{0}`")]
    ExpectedNumber(String),
    #[error("division by zero")]
    DivisionByZero,
    #[error("a shift by {0}")]
    ShiftOutOfRange(i64),
    #[error("`{0}` is not a set of i, o, r and w")]
    BadFenceSet(String),
    #[error("unknown instruction `{name}` with {operands} operands")]
    UnknownInstruction { name: String, operands: usize },
    #[error("`{0}` needs RV64")]
    NeedsRv64(Op),
    #[error("`{op}` does not take {operands} operands")]
    WrongOperandCount { op: Op, operands: usize },
    #[error("`{op}` takes {min} to {max}, not {value}")]
    ImmediateOutOfRange {
        op: Op,
        min: i32,
        max: i32,
        value: i64,
    },
    /// A branch or jump has an odd offset.
    #[error("`{0}` cannot reach an odd address")]
    OddTarget(Op),
    /// An operand that names a register pair is an odd register.
    #[error("`{0}` needs even registers, as each starts a pair")]
    OddRegisterPair(Op),
    #[error("`{0}` takes an offset that is a multiple of 32")]
    UnalignedPrefetch(Op),
    #[error("`{0}` is over 2 GiB away")]
    TargetTooFar(String),
    #[error("`{0}` is not an integer register")]
    NotIntRegister(String),
    #[error("`{0}` is not a floating-point register")]
    NotFloatRegister(String),
    /// The instruction parses, but no machine code can express it.
    #[error("`{0}` has no encoding")]
    NoEncoding(String),
    /// Blocks and macros expand to too much text, or nest too deeply.
    #[error("it expands to too many statements, or nests them too deeply")]
    ExpansionTooLarge,
    /// An `.if`, `.rept`, `.irp` or `.macro` has no end.
    #[error("this block is never closed")]
    UnclosedBlock,
    /// An `.equ` or `.set` lacks its `name, value`.
    #[error("expected `name, value`")]
    ExpectedNameAndValue,
    #[error("the output is over {limit} bytes")]
    OutputTooLarge { limit: i64 },
    #[error("`{0}` is not a label")]
    BadLabel(String),
    #[error("`{0}` is defined twice")]
    DuplicateLabel(String),
    #[error("{count} is not between 0 and {limit}")]
    CountOutOfRange { count: i64, limit: i64 },
}
