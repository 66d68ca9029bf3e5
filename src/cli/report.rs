//! `hartfuzz report`.

use std::path::PathBuf;

use super::{
    account::{outcome_of, print_account, write_errata_profile},
    failure::{Failure, Outcome},
    output::{begin_junit, record_in_junit, write_junit},
};
use crate::{
    campaign::{Account, Merged},
    report::{campaign_junit, page, write_file},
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

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let junit = args.junit.as_deref();
    begin_junit(junit)?;
    let merged = Merged::load(&args.paths).map_err(|error| record_in_junit(junit, error))?;
    let account = Account::new(merged);
    let out = match args.out {
        Some(folder) if folder.is_dir() => folder.join("report.html"),
        given => given.unwrap_or_else(|| account.parts[0].file.with_file_name("report.html")),
    };
    write_junit(junit, || campaign_junit(&account))?;
    write_file(&out, page(&account))?;
    if out.is_file() {
        write_errata_profile(&account, &out.with_file_name(""))?;
    }
    print_account(&account, args.json, Some(&out))?;
    // Exit with status 0 even if there are findings: showing them is the purpose of `report`.
    outcome_of(&account).map(|_| Outcome::Clean)
}
