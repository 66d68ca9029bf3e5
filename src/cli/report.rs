//! `hartfuzz report`.

use std::path::PathBuf;

use super::{
    failure::{Failure, Outcome},
    output::{print, print_styled},
};
use crate::report::{Merged, campaign_junit, merged_json, note, page, summary_text, write_file};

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

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let merged = Merged::load(&args.paths)?;
    let out = match args.out {
        Some(folder) if folder.is_dir() => folder.join("report.html"),
        given => given.unwrap_or_else(|| merged.parts[0].file.with_file_name("report.html")),
    };
    write_file(&out, page(&merged))?;
    if let Some(path) = &args.junit {
        write_file(path, campaign_junit(&merged.whole, None))?;
    }
    for warning in merged.warnings() {
        note!("note: {warning}");
    }
    if args.json {
        print(&merged_json(&merged, &out))?;
    } else {
        print_styled(&summary_text(&merged.whole))?;
        print(&format!("The report is {}\n", out.display()))?;
    }
    Ok(Outcome::Clean)
}
