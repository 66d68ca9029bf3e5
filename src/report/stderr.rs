//! Lines for the user on stderr.

/// Like `eprintln!`, but it does not panic on a full or closed stderr, which must not end a
/// command.
macro_rules! note {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        let line = format!($($argument)*) + "\n";
        let _ = std::io::stderr().write_all(line.as_bytes());
    }};
}

pub(crate) use note;
