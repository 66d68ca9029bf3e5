//! The tools that hartfuzz installs in its cache at a fixed version, and which copy of each it runs.

use std::{env, path::PathBuf};

use super::{
    cache::{self, Cache, Key},
    error::SocError,
};

/// Raise this when `conda_install.py` installs a tool differently, so that caches get the new copy.
const INSTALLATION_REVISION: u32 = 2;

/// A build tool that hartfuzz installs from conda-forge at a fixed version. hartfuzz prefers a copy
/// that the user names, then the copy in its cache, and then the one on `PATH`.
#[derive(Clone, Copy)]
pub struct PinnedTool {
    pub name: &'static str,
    pub version: &'static str,
    /// The environment variable in which users name their own copy. The Python build reads it too.
    pub variable: &'static str,
    /// The drawback of using the tool from `PATH` instead of the pinned version, for a warning.
    fallback_cost: &'static str,
}

impl PinnedTool {
    pub const VERILATOR: Self = Self {
        name: "verilator",
        version: "5.052",
        variable: "HARTFUZZ_VERILATOR",
        fallback_cost: "Debian's 5.006 makes a simulator that is a third slower",
    };
    pub const YOSYS: Self = Self {
        name: "yosys",
        version: "0.69",
        variable: "HARTFUZZ_YOSYS",
        fallback_cost: "With another version the design may not fit, or may miss timing",
    };

    /// The cache's folder for this tool, whether or not it is installed yet.
    pub(super) fn folder(self, cache: &Cache) -> PathBuf {
        let key = Key::default().with(self.name).with(self.version);
        let key = key.with(INSTALLATION_REVISION.to_le_bytes());
        cache.entry("tools", key.with(env::consts::ARCH))
    }

    /// The path of the copy of the tool that the user has named, or else of the one in the cache.
    /// `None` if there is neither, so that the tool must come from `PATH`.
    pub fn path(self) -> Result<Option<PathBuf>, SocError> {
        if let Some(name) = env::var_os(self.variable).filter(|name| !name.is_empty()) {
            let variable = self.variable;
            let found = which::which(&name).map_err(|cause| SocError::UserTool {
                variable,
                name,
                cause,
            });
            return found.map(Some);
        }
        let folder = self.folder(&Cache::locate()?);
        Ok(cache::is_complete(&folder).then(|| folder.join(self.name)))
    }

    /// A warning for the user if the pinned version is missing, so that the tool on `PATH` is used.
    pub fn fallback_warning(self) -> Option<String> {
        let Self {
            name,
            version,
            variable,
            fallback_cost,
        } = self;
        matches!(self.path(), Ok(None)).then(|| {
            format!(
                "{name} {version} could not be installed from conda-forge, so the one on PATH is \
                 used. {fallback_cost}. {variable}={name} accepts that; -v shows the cause of a failed installation"
            )
        })
    }
}
