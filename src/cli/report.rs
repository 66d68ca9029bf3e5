//! `hartfuzz report`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::anyhow;

use super::{Failure, Outcome, print, print_styled, write_file};
use crate::{
    campaign::Checkpoint,
    report::{Merged, campaign_junit, page, summary_json, summary_text},
};

/// Merge campaigns or shards, and write one HTML page about them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz report hartfuzz-out\n  hartfuzz report shard-* --out night.html --junit night.xml"
)]
pub struct Args {
    /// Folders that `fuzz --out` has written, or single campaign-*.json files in them
    #[arg(value_name = "DIR", default_value = "hartfuzz-out")]
    paths: Vec<PathBuf>,
    /// The page [default: report.html in the first folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write the result there as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the merged summary as one JSON object, with the fields of `fuzz --json`
    #[arg(long)]
    json: bool,
}

fn campaign_files(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Checkpoint::files_in(path).map_err(Failure::input)?;
    files.sort();
    match files.is_empty() {
        true => Err(Failure::Input(anyhow!(
            "{} holds no campaign: `fuzz --out` writes a campaign-*.json there",
            path.display()
        ))),
        false => Ok(files),
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    for path in &args.paths {
        files.extend(campaign_files(path)?);
    }
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    let load = |file: &PathBuf| Checkpoint::load(file).map_err(Failure::input);
    let mut merged = Merged::new(&files[0], load(&files[0])?);
    for file in &files[1..] {
        merged
            .add(file, &load(file)?)
            .map_err(|cause| Failure::Input(anyhow!(cause)))?;
    }

    let out = match args.out {
        Some(folder) if folder.is_dir() => folder.join("report.html"),
        given => given.unwrap_or_else(|| files[0].with_file_name("report.html")),
    };
    write_file(&out, &page(&merged))?;
    if let Some(path) = &args.junit {
        write_file(path, &campaign_junit(&merged.whole, None))?;
    }
    for warning in merged.warnings() {
        eprintln!("note: {warning}");
    }
    if args.json {
        let mut summary = summary_json(&merged.whole);
        summary["campaigns"] = merged.parts.len().into();
        summary["report"] = out.to_string_lossy().into();
        print(&format!("{summary:#}\n"))?;
    } else {
        print_styled(&summary_text(&merged.whole))?;
        print(&format!("The report is {}\n", out.display()))?;
    }
    Ok(Outcome::Clean)
}
