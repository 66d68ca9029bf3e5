//! Builds a SoC's simulator, once, and describes it to the host.
//!
//! The building itself is done by the Python in `litex-soc/`, which this binary carries.

mod boards;
mod cache;
mod description;
mod faults;
mod file_list;
mod python;
// The gateware alone uses some of them.
#[allow(dead_code)]
pub mod registers;
mod rtl;
mod sources;
#[cfg(test)]
mod tests;
mod tools;

use std::{
    collections::BTreeMap,
    fs, io,
    net::Ipv4Addr,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use boards::{Fpga, boards};
pub use cache::Cache;
pub use description::{DebugKind, Description, Queue};
pub use faults::faults;
pub use python::Python;
pub use tools::{Tool, check_venv};

use crate::profile::Profile;
use cache::Key;
use rtl::UserRtl;

#[derive(Debug, thiserror::Error)]
pub enum SocError {
    /// The profile, `--rtl` or `--fault` asks for something impossible.
    #[error("{0}")]
    Input(String),
    #[error("`{name}` {problem}. On Debian or Ubuntu: sudo apt-get install {package}")]
    Tool {
        name: &'static str,
        problem: String,
        package: &'static str,
    },
    #[error("{step} failed:\n{output}\n{advice}")]
    Build {
        step: String,
        output: String,
        advice: &'static str,
    },
    #[error("cannot use {path}: {cause}. Set HARTFUZZ_CACHE to a folder with 1 GB of room")]
    Cache { path: PathBuf, cause: io::Error },
    #[error("{path} does not describe a SoC for this hartfuzz: {cause}")]
    Description { path: PathBuf, cause: String },
}

impl SocError {
    /// Whether the user's input is at fault, and not a tool.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, SocError::Input(_) | SocError::Description { .. })
    }

    fn cache(path: &Path) -> impl FnOnce(io::Error) -> SocError {
        let path = path.to_owned();
        |cause| SocError::Cache { path, cause }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// Verilog, SystemVerilog and `.f` lists. Their modules replace the core's of the same name.
    pub rtl: Vec<PathBuf>,
    /// Plants all the core's [`faults`], dormant until a simulator is started with one.
    pub with_faults: bool,
    pub instruments: Instruments,
    /// Leaves it to LiteX's own simulation flow, to compare with.
    pub baseline: bool,
}

/// What a simulator can do beside running. Each makes it slower, and is a build of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Instruments {
    /// The RTL's own assertions, and a random start state.
    pub assertions: bool,
    pub trace: bool,
    pub coverage: bool,
}

impl Instruments {
    pub fn any(self) -> bool {
        self != Self::default()
    }
}

#[derive(Clone, Debug)]
pub struct BuiltSoc {
    pub simulator: PathBuf,
    pub description: Description,
    pub instruments: Instruments,
    /// LiteX's own simulator has no way into memory but the bus.
    pub is_baseline: bool,
}

/// A board to build for. See `BoardRequest` in `hartfuzz_soc/request.py`.
#[derive(Clone, Debug, Serialize)]
pub struct BoardOptions {
    pub name: String,
    pub options: BTreeMap<String, String>,
    pub clock: Option<u64>,
    pub baud: Option<u32>,
    pub ip: Option<Ipv4Addr>,
    pub load: bool,
}

/// `build.json`, as the Python leaves it.
#[derive(Deserialize)]
struct Record {
    simulator: String,
}

/// Finds the simulator in the cache, or builds it and tells `progress` each step.
pub fn build(
    profile: &Profile,
    options: &BuildOptions,
    mut progress: impl FnMut(&str),
) -> Result<BuiltSoc, SocError> {
    let plan = Plan::new(profile, options)?;
    // Only its Python knows what is in a user's own LiteX. That compiles nothing twice.
    let cached = || {
        plan.find()
            .map(|built| built.filter(|_| python::users_own().is_none()))
    };
    if let Some(built) = cached()? {
        return Ok(built);
    }
    let _lock = cache::lock(&plan.folder, &mut progress)?;
    if let Some(built) = cached()? {
        return Ok(built);
    }
    plan.carry_out(&plan.folder, &mut progress)?;
    let vanished = || SocError::cache(&plan.folder)(io::ErrorKind::NotFound.into());
    plan.find()?.ok_or_else(vanished)
}

/// Fills `out` with what a board needs, and gives the build's report, a line each.
pub fn build_board(
    profile: &Profile,
    options: &BuildOptions,
    board: &BoardOptions,
    out: &Path,
    mut progress: impl FnMut(&str),
) -> Result<Vec<String>, SocError> {
    let mut plan = Plan::new(profile, options)?;
    plan.request["board"] = json!(board);
    plan.carry_out(out, &mut progress)
}

/// The packaged text of those modules of the core. With none, the names of all.
pub fn verilog(
    profile: &Profile,
    modules: &[String],
    mut progress: impl FnMut(&str),
) -> Result<String, SocError> {
    let mut plan = Plan::new(profile, &BuildOptions::default())?;
    plan.request["modules"] = json!(modules);
    let out = tempfile::tempdir().map_err(SocError::cache(&std::env::temp_dir()))?;
    plan.carry_out(out.path(), &mut progress)?;
    let path = out.path().join("modules.txt");
    let bytes = fs::read(&path).map_err(SocError::cache(&path))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The simulator, if it has been built.
pub fn find(profile: &Profile, options: &BuildOptions) -> Result<Option<BuiltSoc>, SocError> {
    Plan::new(profile, options)?.find()
}

/// One build: all that goes into it, and the folder that those inputs name.
struct Plan {
    cache: Cache,
    folder: PathBuf,
    request: serde_json::Value,
    instruments: Instruments,
}

impl Plan {
    fn new(profile: &Profile, options: &BuildOptions) -> Result<Plan, SocError> {
        let Some(litex) = &profile.litex else {
            return Err(SocError::Input(
                "this profile has no [litex] table, so there is no SoC to build".into(),
            ));
        };
        let rtl = UserRtl::read(&options.rtl)?;
        let planted = faults()
            .iter()
            .filter(|fault| options.with_faults && fault.cpu == litex.cpu);
        let mut request = json!({
            "board": null,
            "modules": null,
            "soc": {
                "cpu": litex.cpu,
                "variant": litex.variant,
                "options": litex.options,
                "software_interrupt": litex.software_interrupt,
                "timer_interrupt": litex.timer_interrupt,
                "uncached_base": profile.memory.uncached_base,
                "clint_base": profile.memory.clint_base,
                "harts": profile.harts,
                "ram_base": profile.memory.ram_base,
                "ram_size": profile.memory.ram_size,
            },
            "faults": planted.map(|fault| fault.name).collect::<Vec<_>>(),
            "instruments": options.instruments,
            "baseline": options.baseline,
            "toolchain": tools::fingerprint()?,
        });
        // The RTL counts by its content: a copy elsewhere is the same build.
        let key = Key::default()
            .with(request.to_string())
            .with(&rtl.digest)
            .with(tools::optional_compiler().as_os_str().as_encoded_bytes())
            .with(python::users_own().unwrap_or_default().as_encoded_bytes())
            .with(sources::digest());
        request["rtl"] = rtl.to_json()?;
        let cache = Cache::locate()?;
        Ok(Plan {
            folder: cache.entry("socs", key),
            cache,
            request,
            instruments: options.instruments,
        })
    }

    fn find(&self) -> Result<Option<BuiltSoc>, SocError> {
        let record = fs::read(self.folder.join("build.json")).ok();
        let Some(record) = record.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok())
        else {
            return Ok(None);
        };
        let simulator = self.cache.simulators().join(record.simulator);
        if !simulator.is_file() {
            return Ok(None);
        }
        Ok(Some(BuiltSoc {
            simulator,
            description: Description::load(&self.folder.join("csr.json"))?,
            instruments: self.instruments,
            is_baseline: self.request["baseline"] == true,
        }))
    }

    /// For a simulator, the caller holds the lock of `out`, where `build.json` is written last.
    fn carry_out(
        &self,
        out: &Path,
        progress: &mut dyn FnMut(&str),
    ) -> Result<Vec<String>, SocError> {
        Tool::MAKE.version()?;
        let python = Python::prepare(&self.cache, progress)?;
        let mut request = self.request.clone();
        for (key, folder) in [
            ("output", out.to_owned()),
            ("simulators", self.cache.simulators()),
        ] {
            fs::create_dir_all(&folder).map_err(SocError::cache(&folder))?;
            request[key] = folder.to_string_lossy().into();
        }
        let path = out.join("request.json");
        fs::write(&path, request.to_string()).map_err(SocError::cache(&path))?;
        let advice = match request["board"].is_null() {
            true => "Correct the RTL if the error is in it; `hartfuzz doctor` checks the tools",
            false => "Any logs of the tools are in the --out folder",
        };
        python.build(&path, advice, progress)
    }
}
