//! Warnings about things that herd7 accepts in a test, but that are probably mistakes.

/// Something that herd7 accepts in a test but that is probably a mistake, with its line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {kind}")]
pub struct Warning {
    pub line: usize,
    pub kind: WarningKind,
}

/// The probable mistakes in a litmus test that get a warning.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WarningKind {
    #[error(
        "the test never uses `{name}`{}",
        similar.as_ref().map_or(String::new(), |name| format!("; did you mean `{name}`?"))
    )]
    UnusedVariable {
        name: String,
        /// A variable whose name differs only in letter case.
        similar: Option<String>,
    },
    #[error("the test never uses `{thread}:x{register}` for a result, so it stays 0")]
    UnwrittenRegister { thread: usize, register: usize },
    #[error("`x0` is always 0, whatever its initial value")]
    InitialZeroRegister,
    #[error("this initial value replaces an earlier one")]
    SecondInitialValue,
    #[error("{value:#x} is cut to the {bits} bits of its type")]
    ValueTooWide { value: u64, bits: u8 },
    #[error("the test has no final condition, so it observes nothing")]
    NothingObserved,
}
