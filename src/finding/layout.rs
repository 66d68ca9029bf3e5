//! The names of the files in a finding's folder. docs/findings.md describes the files.

/// The format version of the whole folder.
pub const VERSION: u32 = 1;

pub const RECORD_FILE: &str = "finding.json";
pub const PROGRAM_FILE: &str = "program.json";
pub const EXPLANATION_FILE: &str = "explanation.txt";
pub const TEST_FILE: &str = "test.s";
pub const REPRODUCER_FILE: &str = "reproducer.S";
pub const REPORT_FILE: &str = "report.md";
pub const CYCLE_FILE: &str = "cycle.svg";

/// The suffix of the name of a folder that `reduce` wrote.
pub const REDUCED_SUFFIX: &str = "-reduced";
/// The prefix of the name of a file or folder that is still being written.
pub const STAGING_PREFIX: &str = ".partial-";
