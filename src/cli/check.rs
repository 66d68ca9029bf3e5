//! `hartfuzz check`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use super::{
    failure::{Failure, Outcome},
    output::{create_output_folder, print},
    values::model_parser,
};
use crate::litmus;
use crate::profile::MemoryModel;
use crate::report::{SearchProgress, note, write_explanation};
use crate::rvwmo::{self, Checker, Trace, TraceReader, Verdict};

/// Check memory traces in Axe's text format, and print OK or NO for each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hartfuzz check --model tso --explain trace.axe")]
pub struct Args {
    /// The traces, or - for standard input
    file: PathBuf,
    /// The memory model
    #[arg(long, default_value = "rvwmo", ignore_case = true, value_parser = model_parser())]
    model: MemoryModel,
    /// Say on stderr why each NO is forbidden
    #[arg(long)]
    explain: bool,
    /// Save each explanation in this folder, as text, SVG and a litmus test
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let (name, input): (_, Box<dyn Read>) = if args.file == Path::new("-") {
        ("standard input".into(), Box::new(io::stdin()))
    } else {
        let name = args.file.display().to_string();
        let file = File::open(&args.file).with_context(|| format!("cannot open {name}"));
        (name, Box::new(file.map_err(Failure::input)?))
    };
    args.out.as_deref().map(create_output_folder).transpose()?;
    let mut reader = TraceReader::new(BufReader::with_capacity(1 << 16, input));
    tracing::info!("checking the traces in {name}");
    let progress = SearchProgress::start();
    let mut checker = Checker::with_meter(progress.meter());
    let (mut traces, mut forbidden, mut undecided) = (0, 0, 0);
    while let Some(trace) = reader
        .next_trace()
        .with_context(|| name.clone())
        .map_err(Failure::input)?
    {
        traces += 1;
        let subject = format!("checking trace {traces}");
        let verdict = progress.metered(subject, || trace.check(&mut checker, args.model));
        tracing::info!("trace {traces}: {verdict:?}");
        forbidden += u64::from(verdict == Verdict::Forbidden);
        undecided += u64::from(verdict == Verdict::Undecided);
        let answer = match verdict {
            Verdict::Allowed => "OK\n",
            Verdict::Forbidden => "NO\n",
            Verdict::Undecided => "UNDECIDED\n",
        };
        print(answer)?;
        if verdict == Verdict::Forbidden && (args.explain || args.out.is_some()) {
            let subject = format!("explaining trace {traces}");
            progress.unmetered(subject, || explain(trace, traces, &args))?;
        }
    }
    match (traces, forbidden, undecided) {
        (0, ..) => Err(Failure::input(anyhow!("{name} holds no trace"))),
        (_, 0, 0) => Ok(Outcome::Clean),
        (_, 0, _) => Err(Failure::environment(anyhow!(
            "the search ran out of steps on {undecided} of {traces} traces"
        ))),
        _ => Ok(Outcome::Found),
    }
}

/// Prints or saves the reason why the trace with this `number` is forbidden.
fn explain(trace: &Trace, number: u64, args: &Args) -> Result<(), Failure> {
    let Some(explanation) = rvwmo::explain(&trace.execution, args.model) else {
        note!("note: the search for an explanation of trace {number} ran out of steps");
        return Ok(());
    };
    let label = &|event| trace.origin(event);
    if args.explain {
        note!("Trace {number}: {}", explanation.text(label));
    }
    let Some(folder) = &args.out else {
        return Ok(());
    };
    let name = format!("trace-{number}");
    let (text, svg) = (explanation.text(label), explanation.svg(label));
    let test = litmus::export(&explanation, &name);
    write_explanation(folder, &name, &text, &svg, test.as_deref().ok())?;
    if let Err(error) = test {
        note!("note: trace {number} has no litmus test: {error}");
    }
    Ok(())
}
