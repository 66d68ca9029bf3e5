//! How `fuzz` and `report` print a campaign's final summary (its `Account`), and derive their exit
//! status from it.

use std::path::Path;

use anyhow::anyhow;

use super::{
    failure::{Failure, Outcome},
    output::{print, print_styled},
};
use crate::{
    campaign::{Account, Verdict},
    report::{note, summary_json, summary_text, write_file},
};

/// Prints a campaign's summary as text or JSON. `page` is the HTML report that was written, if any.
/// With JSON, the warnings also go to stderr.
pub fn print_account(account: &Account, json: bool, page: Option<&Path>) -> Result<(), Failure> {
    if json {
        for warning in &account.warnings {
            note!("warning: {}", warning.sentence);
        }
        return print(&summary_json(account, page));
    }
    let page = page.map(|page| format!("The report is {}\n", page.display()));
    print_styled(&(summary_text(account) + &page.unwrap_or_default()))
}

/// If the campaign has isolated any bugs, writes a copy of the profile with errata for them into
/// `folder`.
pub fn write_errata_profile(account: &Account, folder: &Path) -> Result<(), Failure> {
    if let Some((name, text)) = account.errata_profile() {
        let path = folder.join(name);
        write_file(&path, text)?;
        note!(
            "a profile with errata for the isolated bugs is {}",
            path.display()
        );
    }
    Ok(())
}

/// Maps a campaign's verdict to the command's exit status.
pub fn outcome_of(account: &Account) -> Result<Outcome, Failure> {
    let errors = || anyhow!(account.errors.join("\n"));
    match account.verdict {
        Verdict::Failed | Verdict::NothingChecked => Err(Failure::Environment(errors())),
        Verdict::Incomplete => Err(Failure::Input(errors())),
        Verdict::Found => Ok(Outcome::Found),
        Verdict::Passed => Ok(Outcome::Clean),
    }
}
