//! Lines for the user on stderr.

/// As `eprintln!`, which panics on a full or closed stderr. That must end no command.
macro_rules! note {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        let line = format!($($argument)*) + "\n";
        let _ = std::io::stderr().write_all(line.as_bytes());
    }};
}

pub(crate) use note;
