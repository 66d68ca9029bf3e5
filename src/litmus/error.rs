//! Why a litmus test cannot be parsed or explored.

use crate::isa::Op;

/// What is wrong with a test, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Malformed {
    pub line: usize,
    pub cause: Cause,
}

/// What is wrong with a malformed litmus test.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("expected {wanted}, found `{found}`")]
    Unexpected { wanted: String, found: String },
    #[error("expected {wanted}, but the file ends")]
    UnexpectedEnd { wanted: String },
    #[error("expected `RISCV` and the test's name before `{{`")]
    NoHeader,
    #[error("the test has no name")]
    NoName,
    #[error("this comment is never closed")]
    UnclosedComment,
    #[error("the initial state has no closing `}}`")]
    UnclosedInitialState,
    #[error("the row should have {columns} columns, split by `|` and ended by `;`")]
    BadRow { columns: usize },
    #[error("`{0}` is not a number of 64 bits")]
    BadNumber(String),
    #[error("`{0}` is not a known type")]
    UnknownType(String),
    #[error("`{0}` is not an integer register")]
    UnknownRegister(String),
    #[error("the test has no thread {0}")]
    UnknownThread(usize),
    #[error("P{thread} has no label `{label}`")]
    UnknownLabel { thread: usize, label: String },
    #[error("P{thread} already has a label `{label}`")]
    DuplicateLabel { thread: usize, label: String },
    #[error("`{variable}` has no element {element}")]
    UnknownElement { variable: String, element: u64 },
    #[error("an array must have 1 to {limit} bytes")]
    BadArraySize { limit: u64 },
    #[error("the array needs {needed} values in braces")]
    TooFewValues { needed: usize },
    #[error("there is room for only {limit} values")]
    TooManyValues { limit: usize },
    #[error("P{thread}: {message}")]
    BadInstruction { thread: usize, message: String },
    #[error("P{thread}: `{op}` is not supported: a test may use the I, M and A instructions")]
    UnsupportedInstruction { thread: usize, op: Op },
    #[error("a test may have one `filter`; join the two with `/\\`")]
    SecondFilter,
    #[error("a test may have {limit} threads")]
    TooManyThreads { limit: usize },
    #[error("a test may have {limit} variables")]
    TooManyVariables { limit: usize },
    #[error("a test may observe {limit} places")]
    TooManyLocations { limit: usize },
    #[error("a thread may have {limit} labels")]
    TooManyLabels { limit: usize },
    #[error("a thread may have {limit} instructions")]
    TooManyInstructions { limit: usize },
    #[error("the condition is nested over {limit} deep")]
    NestedTooDeep { limit: usize },
    #[error("a thread may run {limit} instructions")]
    RunsTooLong { limit: usize },
    #[error("a thread may make {limit} accesses")]
    TooManyAccesses { limit: usize },
    #[error("the jump to {target:#x} leaves the thread's code")]
    JumpOutOfCode { target: u64 },
    #[error("`{op}` accesses {address:#x}, which is in no variable")]
    AccessOutsideVariables { op: Op, address: u64 },
    #[error("`{0}` is misaligned")]
    MisalignedAtomic(Op),
}

/// Why the allowed final states of a litmus test cannot be listed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExploreError {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("listing its states takes more than the limit of {limit} steps, which --steps raises")]
    TooManySteps { limit: u64 },
    #[error("it has more than the limit of {limit} final states")]
    TooManyStates { limit: usize },
    #[error("one of its loads can return more than the limit of {limit} values")]
    TooManyValues { limit: usize },
}
