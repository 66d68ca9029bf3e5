//! Finds a SoC in the cache, or has the Python in `litex-soc/` build it.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{
    cache::{self, Cache, Key},
    description::Description,
    error::{RtlError, SocError},
    faults::faults,
    mutants::{self, Mutant, Mutation},
    outline::Outline,
    pinned::PinnedTool,
    python::{self, Python},
    request::{BoardOptions, Instruments, Request, SocRequest, SurveyRequest},
    rtl::UserRtl,
    sources,
    tools::{self, Tool},
    training,
    user_modules::UserModules,
};
use crate::profile::{Litex, Profile};

#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// Verilog, SystemVerilog and `.f` lists. Their modules replace the core's of the same name.
    pub rtl: Vec<PathBuf>,
    /// Compiles in all the core's [`faults`]. Each stays off unless the simulator is started with
    /// it.
    pub with_faults: bool,
    /// Which mutants to compile in. Each stays off unless the simulator is started with it.
    pub mutation: Option<Mutation>,
    /// The simulator's optional assertions, waveform and coverage.
    pub instruments: Instruments,
    /// Builds with LiteX's own simulation flow, as a baseline to compare with.
    pub baseline: bool,
    /// Compiles the simulator with little optimisation, as `HARTFUZZ_QUICK_BUILD` does.
    pub quick: bool,
    /// Accepts a quick build while the tuned one is not in the cache. See [`BuiltSoc::tuned`].
    pub quick_first: bool,
}

/// A SoC's compiled simulator in the cache, with what is known about the build.
#[derive(Clone, Debug)]
pub struct BuiltSoc {
    /// The path of the simulator's executable.
    pub simulator: PathBuf,
    /// If `simulator` is a quick build that stands in for the tuned one, the path that the tuned one
    /// will have. A [`build`] without `quick_first` makes it.
    pub tuned: Option<PathBuf>,
    /// The SoC's addresses and features, from its `csr.json`.
    pub description: Description,
    /// Whether the simulator has assertions, line coverage and waveforms.
    pub instruments: Instruments,
    /// Whether LiteX's own flow built the simulator. The host then reaches memory only over the
    /// bus.
    pub is_baseline: bool,
    pub mutants: Vec<Mutant>,
    /// What the build did with each module of `--rtl`.
    pub user_modules: UserModules,
}

/// `build.json`, in which the Python build names the executable that it made.
#[derive(Deserialize)]
struct BuildRecord {
    /// The executable's file name, in the cache's folder of simulators.
    simulator: String,
    /// If that is a quick build, the file name that the tuned build will have.
    tuned: Option<String>,
}

/// Finds the simulator in the cache, or builds it and tells `progress` each step.
pub fn build(
    profile: &Profile,
    options: &BuildOptions,
    mut progress: impl FnMut(&str),
) -> Result<BuiltSoc, SocError> {
    // The cache key cannot cover a user's own LiteX, scripts or folders, so with any of those the
    // Python build runs every time. It still reuses an executable compiled from the same Verilog.
    let has_own_files = profile.litex.as_ref().is_some_and(Litex::has_own_files);
    let may_reuse = python::user_python().is_none() && !has_own_files;
    // Look in the cache before `with_tools` tries to install Verilator, so that an offline machine
    // makes that attempt only for a new build.
    if may_reuse && let Some(built) = look_up(profile, options, BuildPlan::find_final)? {
        return Ok(built);
    }
    let mut plan = BuildPlan::with_tools(SocRequest::new(profile)?, options, &mut progress)?;
    let folder = plan.folder.clone();
    let lock = cache::lock(&folder, &mut progress)?;
    if may_reuse && let Some(built) = plan.find_final()? {
        return Ok(built);
    }
    plan.request.quick_first = options.quick_first;
    plan.request.training_writes = training::writes(profile.xlen(), profile.memory.ram_base);
    plan.execute(&folder, &mut progress)?;
    let missing = || SocError::cache(&folder)(io::ErrorKind::NotFound.into());
    let built = plan.find()?.ok_or_else(missing)?;
    if BuildPlan::new(SocRequest::new(profile)?, read_rtl(options)?, options)?.folder == folder {
        return Ok(built);
    }
    // The RTL was edited during the build, so the cache must not keep it as that of the old files.
    for file in [&folder.join("build.json"), &built.simulator] {
        fs::remove_file(file).map_err(SocError::cache(file))?;
    }
    drop(lock);
    Err(SocError::Rtl(RtlError::EditedDuringBuild))
}

/// Builds a board's bitstream and `csr.json` in `out`, and returns the lines of the build's report.
pub fn build_board(
    profile: &Profile,
    options: &BuildOptions,
    board: &BoardOptions,
    out: &Path,
    mut progress: impl FnMut(&str),
) -> Result<Vec<String>, SocError> {
    let mut plan = BuildPlan::with_tools(SocRequest::new(profile)?, options, &mut progress)?;
    if !board.is_simulated() {
        python::install_pinned(PinnedTool::YOSYS, &mut progress)?;
    }
    plan.request.board = Some(board.clone());
    plan.execute(out, &mut progress)
}

/// The Verilog of the core's named modules, as packaged. With no name, a list of all modules.
pub fn verilog(
    profile: &Profile,
    modules: &[String],
    mut progress: impl FnMut(&str),
) -> Result<String, SocError> {
    let mut plan = BuildPlan::with_tools(
        SocRequest::new(profile)?,
        &BuildOptions::default(),
        &mut progress,
    )?;
    plan.request.modules = Some(modules.to_vec());
    let bytes = plan.execute_for_file("modules.txt", &mut progress)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Simulates a few instructions on a CPU that has no profile yet, to learn what a minimal profile
/// must state: its ISA, harts and memory map.
pub fn survey(
    litex: &Litex,
    harts: Option<usize>,
    mut progress: impl FnMut(&str),
) -> Result<Outline, SocError> {
    /// The file in which the build describes the CPU.
    const FILE: &str = "outline.json";
    let mut plan = BuildPlan::with_tools(
        SocRequest::of_cpu(litex, None)?,
        &BuildOptions::default(),
        &mut progress,
    )?;
    plan.request.survey = Some(SurveyRequest { harts });
    let bytes = plan.execute_for_file(FILE, &mut progress)?;
    serde_json::from_slice(&bytes).map_err(|error| SocError::cache(Path::new(FILE))(error.into()))
}

/// Looks the simulator up in the cache, without building it.
pub fn find(profile: &Profile, options: &BuildOptions) -> Result<Option<BuiltSoc>, SocError> {
    look_up(profile, options, BuildPlan::find)
}

/// Plans the build without installing any tool, and has `find` look for its simulator.
fn look_up(
    profile: &Profile,
    options: &BuildOptions,
    find: fn(&BuildPlan) -> Result<Option<BuiltSoc>, SocError>,
) -> Result<Option<BuiltSoc>, SocError> {
    let (soc, rtl) = (SocRequest::new(profile)?, read_rtl(options)?);
    match BuildPlan::new(soc, rtl, options) {
        // With no usable Verilator yet, nothing has been built.
        Err(SocError::Tool { .. }) => Ok(None),
        plan => find(&plan?),
    }
}

/// Expands the `--rtl` arguments into their files, and hashes those.
fn read_rtl(options: &BuildOptions) -> Result<UserRtl, SocError> {
    UserRtl::read(&options.rtl).map_err(SocError::Rtl)
}

/// One build: the request for the Python side, and its cache folder, which is named after a digest
/// of the build's inputs.
struct BuildPlan {
    cache: Cache,
    folder: PathBuf,
    /// What the Python build is asked to make.
    request: Request,
}

impl BuildPlan {
    /// Plans a build. First installs Verilator if need be, since its version is part of the cache
    /// key.
    fn with_tools(
        soc: SocRequest,
        options: &BuildOptions,
        progress: &mut dyn FnMut(&str),
    ) -> Result<BuildPlan, SocError> {
        let rtl = read_rtl(options)?;
        python::install_pinned(PinnedTool::VERILATOR, progress)?;
        Self::new(soc, rtl, options)
    }

    fn new(soc: SocRequest, rtl: UserRtl, options: &BuildOptions) -> Result<BuildPlan, SocError> {
        let planted = faults()
            .iter()
            .filter(|fault| options.with_faults && fault.cpu == soc.cpu);
        let request = Request {
            faults: planted.map(|fault| fault.name).collect(),
            soc,
            mutation: options.mutation.clone(),
            instruments: options.instruments,
            baseline: options.baseline,
            quick: options.quick
                || env::var_os("HARTFUZZ_QUICK_BUILD").is_some_and(|value| !value.is_empty()),
            toolchain: tools::fingerprint()?,
            ..Request::default()
        };
        // The key covers the RTL's content and not its paths, so a copy elsewhere is the same
        // build.
        let mut key = Key::default()
            .with(to_json(&request)?)
            .with(&rtl.digest)
            .with(tools::clang_path().as_os_str().as_encoded_bytes())
            .with(python::user_python().unwrap_or_default().as_encoded_bytes())
            .with(sources::digest());
        // With mutants, add the paths to the key after all, because the cached list of mutants
        // names the files.
        for file in rtl.files.iter().filter(|_| options.mutation.is_some()) {
            key.add(file.as_os_str().as_encoded_bytes());
        }
        let cache = Cache::locate()?;
        Ok(BuildPlan {
            folder: cache.entry("socs", key),
            cache,
            request: Request { rtl, ..request },
        })
    }

    /// What the latest build of this plan recorded, if there was one.
    fn record(&self) -> Option<BuildRecord> {
        let bytes = fs::read(self.folder.join("build.json")).ok()?;
        let record: BuildRecord = serde_json::from_slice(&bytes).ok()?;
        // With `HARTFUZZ_QUICK_BUILD`, no tuned build follows.
        let tuned = record.tuned.filter(|_| !self.request.quick);
        Some(BuildRecord { tuned, ..record })
    }

    /// Like [`Self::find`], but ignores a quick build that stands in for the tuned one. Only the
    /// Python build can tell whether that will still do.
    fn find_final(&self) -> Result<Option<BuiltSoc>, SocError> {
        match self.record() {
            Some(BuildRecord { tuned: None, .. }) => self.find(),
            _ => Ok(None),
        }
    }

    /// The simulator that an earlier build of this plan left in the cache, if any.
    fn find(&self) -> Result<Option<BuiltSoc>, SocError> {
        let Some(record) = self.record() else {
            return Ok(None);
        };
        let simulator = self.cache.simulators().join(record.simulator);
        if !simulator.is_file() {
            return Ok(None);
        }
        tracing::info!("found the simulator {}", simulator.display());
        // A baseline build ignores the user's RTL: LiteX's own flow builds the packaged core.
        let has_user_rtl = !self.request.rtl.files.is_empty() && !self.request.baseline;
        Ok(Some(BuiltSoc {
            simulator,
            tuned: record.tuned.map(|name| self.cache.simulators().join(name)),
            description: Description::load(&self.folder.join("csr.json"))?,
            instruments: self.request.instruments,
            is_baseline: self.request.baseline,
            mutants: match self.request.mutation {
                Some(_) => mutants::read_list(&self.folder)?,
                None => Vec::new(),
            },
            user_modules: match has_user_rtl {
                true => UserModules::load(&self.folder)?,
                false => UserModules::default(),
            },
        }))
    }

    /// Runs the build in a temporary folder, and returns the file `name` that it leaves there.
    fn execute_for_file(
        &mut self,
        name: &str,
        progress: &mut dyn FnMut(&str),
    ) -> Result<Vec<u8>, SocError> {
        let out = tempfile::tempdir().map_err(SocError::cache(&env::temp_dir()))?;
        self.execute(out.path(), progress)?;
        let path = out.path().join(name);
        fs::read(&path).map_err(SocError::cache(&path))
    }

    /// Runs the build. For a simulator, the caller holds the lock of `out`, where `build.json` is
    /// written last.
    fn execute(
        &mut self,
        out: &Path,
        progress: &mut dyn FnMut(&str),
    ) -> Result<Vec<String>, SocError> {
        Tool::MAKE.version()?;
        let python = Python::prepare(&self.cache, progress)?;
        let create = |folder: &Path| {
            fs::create_dir_all(folder).map_err(SocError::cache(folder))?;
            Ok(folder.to_string_lossy().into_owned())
        };
        self.request.output = create(out)?;
        self.request.simulators = create(&self.cache.simulators())?;
        let path = out.join("request.json");
        fs::write(&path, to_json(&self.request)?).map_err(SocError::cache(&path))?;
        let advice = match self.request.board {
            None => "Correct the RTL if the error is in it; `hartfuzz doctor` checks the tools",
            Some(_) => "Any logs of the tools are in the --out folder",
        };
        python.build(&path, advice, progress)
    }
}

/// Serializes the request. That can fail only on a path of the user's RTL that is not UTF-8.
fn to_json(request: &Request) -> Result<String, SocError> {
    serde_json::to_string(request).map_err(|_| SocError::Rtl(RtlError::PathNotUtf8))
}
