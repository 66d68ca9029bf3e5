//! The names of the files in a finding's folder. docs/findings.md describes the files.

/// The format version of all the files in a finding's folder.
pub const VERSION: u32 = 1;

/// The file that holds a `FindingRecord`: the failure's summary, and how to run it again.
pub const RECORD_FILE: &str = "finding.json";
pub const PROGRAM_FILE: &str = "program.json";
/// The file that describes the failure in words.
pub const EXPLANATION_FILE: &str = "explanation.txt";
/// The listing of a reduced program. Only a reduced finding has this file.
pub const TEST_FILE: &str = "test.s";
/// The standalone assembly program that shows the bug without hartfuzz.
pub const REPRODUCER_FILE: &str = "reproducer.S";
/// The bug report, in Markdown.
pub const REPORT_FILE: &str = "report.md";
/// The drawing of the cycle that the memory model forbids.
pub const CYCLE_FILE: &str = "cycle.svg";

/// The suffix of the name of a folder that `reduce` wrote.
pub const REDUCED_SUFFIX: &str = "-reduced";
/// The prefix of the name of a file or folder that is still being written.
pub const STAGING_PREFIX: &str = ".partial-";
