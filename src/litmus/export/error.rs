//! Why an execution cannot be written as a litmus test.

/// Why an execution cannot be written as a litmus test.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExportError {
    #[error("it needs more registers or values than a litmus test has")]
    TooLarge,
    #[error("it rests on timestamps, which no instruction expresses")]
    Timestamps,
    #[error("it has an LR or SC of fewer than 4 bytes")]
    NarrowAtomic,
}
