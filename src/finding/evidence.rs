//! The files of a stored finding that are meant for people.

use std::path::{Path, PathBuf};

use super::files;

pub(super) const EXPLANATION_FILE: &str = "explanation.txt";
pub(super) const TEST_FILE: &str = "test.s";
pub(super) const CYCLE_FILE: &str = "cycle.svg";
pub(super) const REDUCED_SUFFIX: &str = "-reduced";

/// A file that is missing is `None`: users move and delete findings.
pub struct Evidence {
    pub folder: PathBuf,
    pub explanation: Option<String>,
    /// The listing of a reduced program.
    pub test: Option<String>,
    pub cycle_svg: Option<String>,
}

impl Evidence {
    /// Of the reduced finding, if `reduce` has left one beside `folder`.
    pub fn read(folder: &Path) -> Self {
        let mut reduced = folder.as_os_str().to_owned();
        reduced.push(REDUCED_SUFFIX);
        let folder = Some(PathBuf::from(reduced))
            .filter(|f| f.is_dir())
            .unwrap_or(folder.to_owned());
        let text = |name| {
            Some(String::from_utf8_lossy(&files::read(&folder.join(name)).ok()?).into_owned())
        };
        Self {
            explanation: text(EXPLANATION_FILE),
            test: text(TEST_FILE),
            cycle_svg: text(CYCLE_FILE),
            folder,
        }
    }
}
