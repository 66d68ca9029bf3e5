//! The files of a stored finding that are meant for people.

use std::path::{Path, PathBuf};

use super::{
    files,
    layout::{CYCLE_FILE, EXPLANATION_FILE, REDUCED_SUFFIX, TEST_FILE},
};

/// The readable files of one finding. A missing file is `None`, since users move and delete
/// findings.
pub struct Evidence {
    /// The folder from which the files were read.
    pub folder: PathBuf,
    /// The text of `explanation.txt`.
    pub explanation: Option<String>,
    /// The listing of a reduced program.
    pub test: Option<String>,
    /// The text of `cycle.svg`, which only a memory-order violation has.
    pub cycle_svg: Option<String>,
}

impl Evidence {
    /// Reads the files in `folder`, or those of the reduced finding if `reduce` has left one beside
    /// it.
    pub fn read(folder: &Path) -> Self {
        let mut reduced = folder.as_os_str().to_owned();
        reduced.push(REDUCED_SUFFIX);
        let folder = Some(PathBuf::from(reduced))
            .filter(|f| f.is_dir())
            .unwrap_or(folder.to_owned());
        let text = |name| files::read_text(&folder.join(name)).ok();
        Self {
            explanation: text(EXPLANATION_FILE),
            test: text(TEST_FILE),
            cycle_svg: text(CYCLE_FILE),
            folder,
        }
    }
}
