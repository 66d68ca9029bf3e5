//! `hartfuzz init`.

use std::{
    path::{self, Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::anyhow;

use super::{
    cpu_args::CpuArgs,
    failure::{Failure, Outcome},
    output::{create_output_folder, print},
    runtime::block_on,
    target_args::{BoardArgs, CoreArgs},
};
use crate::{
    backend::TargetName,
    probe::{self, Completion, Draft, ProbeError, ProbeTarget},
    profile::{Litex, Profile},
    report::{InitReport, note, with_build_progress, write_file},
    soc,
};

/// Attach a CPU, learn its profile by probing it, and try a few programs
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("subject").required(true),
    after_help = "Examples:\n  hartfuzz init --cpu vexriscv --variant full --harts 4\n  hartfuzz init --top my_cpu --rtl rtl/ --out mine.toml\n  hartfuzz init --soc mine.toml --target exec:spike --out full.toml"
)]
pub struct Args {
    /// A profile whose gaps are to be filled. What it states is kept
    #[arg(long, value_name = "FILE", group = "subject")]
    soc: Option<String>,
    /// Where the core runs, as for `fuzz` [default: sim]
    #[arg(long, conflicts_with_all = ["cpu", "top"])]
    target: Option<TargetName>,
    #[command(flatten)]
    board: BoardArgs,
    #[command(flatten)]
    core: CoreArgs,
    /// Where to write the profile [default: the file of --soc, or NAME.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cpu: CpuArgs,
}

pub fn run(mut args: Args) -> Result<Outcome, Failure> {
    match args.soc.take() {
        Some(soc) => complete_profile(&soc, args),
        None => attach(args),
    }
}

/// Attaches a new CPU: examines its ports and memory map to write a minimal profile, and then
/// completes that profile by probing.
fn attach(args: Args) -> Result<Outcome, Failure> {
    let core = args.core.options();
    if !core.faults.is_empty() || args.board.options().csr.is_some() {
        return Err(Failure::input(anyhow!("--fault and --csr need --soc")));
    }
    let mut litex = args.cpu.table(&core.rtl);
    litex.validate().map_err(Failure::input)?;
    let usual = PathBuf::from(format!("{}.toml", args.cpu.name()));
    if args.out.is_none() && usual.exists() {
        let error = anyhow!(
            "{} exists; name it with --out to replace it",
            usual.display()
        );
        return Err(Failure::input(error));
    }
    let out = args.out.unwrap_or(usual);
    let folder = create_folder_of(&out)?;
    let outline = with_build_progress(|progress| soc::survey(&litex, args.cpu.harts(), progress))?;
    for note in outline.notes() {
        note!("found: {note}");
    }
    let target = ProbeTarget::default();
    let complete = |litex: &Litex| {
        let text = outline
            .bare_profile(litex, &folder)
            .map_err(Failure::input)?;
        let draft = Draft::parse(&text, &out.to_string_lossy())?.with_isa_as_claim();
        complete(&draft, &target)
    };
    let (completion, probe_time) = match complete(&litex)? {
        // Retry without the debug port, whose module may be of a kind that hartfuzz cannot drive.
        Err(error) if outline.has_debug_port() && !error.is_bad_input() => {
            note!("{error}\ntrying again without the debug port");
            litex.debug = Some(false);
            complete(&litex)??
        }
        result => result?,
    };
    write_profile_and_fuzz(&completion, probe_time, &target, &out, args.json)
}

/// Completes the existing profile `soc` by probing the CPU for the keys that it leaves out.
fn complete_profile(soc: &str, args: Args) -> Result<Outcome, Failure> {
    let text = Profile::read_text(soc).map_err(Failure::input)?;
    let is_built_in = Profile::built_in_names().contains(&&*soc.to_ascii_lowercase());
    let out = match args.out {
        Some(out) => out,
        None if is_built_in => {
            let error = anyhow!("{soc} is built in, so --out must name a file");
            return Err(Failure::input(error));
        }
        None => soc.into(),
    };
    let target = ProbeTarget {
        name: args.target.unwrap_or_default(),
        core: args.core.options(),
        link: args.board.options(),
    };
    let mut draft = Draft::parse(&text, soc)?;
    if create_folder_of(&out)? != create_folder_of(Path::new(soc))? {
        draft = draft.with_absolute_paths()?;
    }
    let (completion, probe_time) = complete(&draft, &target)??;
    write_profile_and_fuzz(&completion, probe_time, &target, &out, args.json)
}

/// Creates the folder that is to hold `file`, and returns its absolute path.
fn create_folder_of(file: &Path) -> Result<PathBuf, Failure> {
    let folder = file.parent().filter(|folder| *folder != Path::new(""));
    let folder = folder.unwrap_or(Path::new("."));
    create_output_folder(folder)?;
    path::absolute(folder).map_err(Failure::input)
}

/// Builds the target, and probes the CPU to complete the `draft` profile. The outer `Result` fails
/// if the build does. The inner one holds the probe's result and duration.
fn complete(
    draft: &Draft,
    target: &ProbeTarget,
) -> Result<Result<(Completion, Duration), ProbeError>, Failure> {
    let provisional = draft.provisional_profile()?;
    let prepared = with_build_progress(|progress| target.prepare(&provisional, progress))?;
    note!("probing {} on {}", provisional.name, target.name);
    let start = Instant::now();
    block_on(async {
        let completion = probe::complete(draft, &*prepared.launcher).await;
        Ok::<_, Failure>(completion.map(|completion| (completion, start.elapsed())))
    })
}

/// Writes the profile to `out`, fuzzes the CPU briefly with it, and prints the result.
fn write_profile_and_fuzz(
    completion: &Completion,
    probe_time: Duration,
    target: &ProbeTarget,
    out: &Path,
    json: bool,
) -> Result<Outcome, Failure> {
    write_file(out, &completion.text)?;

    note!("trying {}", out.display());
    let prepared = with_build_progress(|progress| target.prepare(&completion.profile, progress))?;
    let trial = block_on(probe::trial(&prepared))?;
    let report = InitReport {
        path: out,
        completion,
        trial: &trial,
        probe_time,
    };
    print(&if json { report.json() } else { report.text() })?;
    Ok(Outcome::found_if(!trial.is_fit_to_fuzz()))
}
