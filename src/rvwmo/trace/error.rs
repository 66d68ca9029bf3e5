//! Why a trace cannot be read.

use std::io;

/// Why a memory trace cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("line {line}: {cause}")]
    Malformed { line: u64, cause: Cause },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What is wrong with a line. The parser boxes it, so that its results stay small and fast.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("expected {wanted}, found `{found}`")]
    Unexpected { wanted: String, found: String },
    #[error("expected {wanted}, but the line ends")]
    UnexpectedEnd { wanted: String },
    #[error("{what} does not fit in 64 bits")]
    NumberTooLarge { what: &'static str },
    #[error("the atomic reads M[{read}] but writes M[{written}]")]
    AtomicAddressesDiffer { read: u64, written: u64 },
    #[error("the operation ends at {end}, before it begins at {begin}")]
    EndsBeforeBegin { begin: u64, end: u64 },
    #[error("hart {hart} is past the limit of {limit}")]
    HartTooHigh { hart: u64, limit: u64 },
    #[error("the line is longer than {limit} bytes")]
    LineTooLong { limit: usize },
    #[error("the trace has more than {limit} operations")]
    TooManyOperations { limit: usize },
    #[error("more than {limit} loads of hart {hart} overlap in time")]
    TooManyOverlappingLoads { hart: usize, limit: usize },
    #[error("the timestamps order more than {limit} pairs")]
    TooManyTimestampEdges { limit: usize },
}
