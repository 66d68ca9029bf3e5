//! Which modules of `--rtl` the SoC uses, as `hartfuzz_soc/user_modules.py` found during the build.

use std::{fs, path::Path};

use serde::Deserialize;

use super::error::SocError;

/// The most module names in one message. A library may have thousands of unused modules.
const MAX_NAMES: usize = 20;

/// The names of the modules in `--rtl`, by what the build did with them.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct UserModules {
    /// The modules that replace one of the core's.
    replacing: Vec<String>,
    /// The modules that nothing in the SoC instantiates.
    unused: Vec<String>,
    /// The modules that are defined twice.
    repeated: Vec<String>,
}

impl UserModules {
    /// Reads `user_modules.json` from a build's folder. Without `--rtl`, the file holds `null`.
    pub fn load(folder: &Path) -> Result<Self, SocError> {
        let path = folder.join("user_modules.json");
        let read = || Ok(serde_json::from_slice::<Option<Self>>(&fs::read(&path)?)?);
        Ok(read().map_err(SocError::cache(&path))?.unwrap_or_default())
    }

    /// The notes and warnings for the user: one line for each list that is not empty.
    pub fn report(&self) -> impl Iterator<Item = String> {
        let lists = [
            ("note: --rtl stands in for the core's", &self.replacing),
            (
                "warning: the SoC does not use these modules of --rtl:",
                &self.unused,
            ),
            (
                "warning: --rtl defines these twice, and only the first counts:",
                &self.repeated,
            ),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        lists.map(|(start, names)| match names.split_at_checked(MAX_NAMES) {
            Some((shown, rest @ [_, ..])) => {
                format!("{start} {} and {} more", shown.join(", "), rest.len())
            }
            _ => format!("{start} {}", names.join(", ")),
        })
    }
}
