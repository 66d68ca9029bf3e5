//! Probes a core, and merges what it shows into the user's profile.

use serde::Serialize;

use super::{
    boot::boot,
    document::Document,
    draft::Draft,
    error::Result,
    experiments,
    facts::{Fact, Facts, FoundErratum},
};
use crate::{backend::BackendLauncher, profile::Profile};

/// A profile with its gaps filled, and what the probe has to say about it.
pub struct Completion {
    /// The user's text with the new keys and errata.
    pub text: String,
    /// The completed profile, as parsed from `text`.
    pub profile: Profile,
    /// The keys that were added, with their values as TOML.
    pub added: Vec<(&'static str, String)>,
    pub disagreements: Vec<Disagreement>,
    /// Every bug that was seen, whether or not the profile listed it already.
    pub errata: Vec<FoundErratum>,
    /// Remarks for the user that are neither a key nor a bug.
    pub notes: Vec<String>,
}

/// A key whose value in the user's profile, which is kept, differs from what the core showed. Both
/// values are TOML text.
#[derive(Clone, Debug, Serialize)]
pub struct Disagreement {
    pub key: &'static str,
    /// The value in the user's profile.
    pub stated: String,
    /// The value that the core showed.
    pub core: String,
}

/// Fills in what `draft` leaves out, from the core that `launcher` starts.
pub async fn complete(draft: &Draft, launcher: &dyn BackendLauncher) -> Result<Completion> {
    let mut prober = boot(launcher, draft).await?;
    experiments::run_all(&mut prober).await?;
    merge(draft, &prober.facts, prober.stated())
}

/// Adds `facts` to the user's profile `draft`. `booted` is the profile with which the core was
/// started: `draft` with stand-in values for its missing required keys.
fn merge(draft: &Draft, facts: &Facts, booted: &Profile) -> Result<Completion> {
    let mut document = draft.document().clone();
    if draft.get("isa").is_none() {
        document = document.with("isa", booted.isa.to_string());
    }
    if draft.get("harts").is_none() {
        document = document.with("harts", booted.harts as i64);
    }
    let (mut added, mut disagreements, mut notes) =
        (Vec::new(), Vec::new(), facts.notes().to_vec());
    let (claimed, works) = (booted.isa, facts.profile().isa);
    if draft.claims_isa() && !claimed.ops().all(|op| works.supports(op)) {
        notes.push(format!(
            "the core claims {claimed}, but only {works} works, so the rest is not tested"
        ));
    }
    let stated_profile = document.profile()?;
    for fact in facts.learned() {
        let (key, value) = (fact.key, fact.value.to_string());
        if let Some(stated) = draft.get(key) {
            if !fact.stated_value_is_valid
                && lookup(&stated_profile, key) != lookup(facts.profile(), key)
            {
                disagreements.push(Disagreement {
                    key,
                    stated: match stated.as_integer() {
                        Some(number) if value.contains("0x") => format!("{number:#x}"),
                        _ => stated.to_string(),
                    },
                    core: value,
                });
            }
        } else if fact.value.as_str() != Some("unknown") {
            let extended = document.with(key, fact.value.clone());
            match extended.profile() {
                Ok(profile) if denotes_absence(fact) && profile == document.profile()? => {}
                Ok(_) => {
                    document = extended;
                    added.push((key, value));
                }
                Err(error) => notes.push(format!("{key} = {value} is left out: {error}")),
            }
        }
    }
    add_errata(&mut document, &stated_profile, facts)?;
    Ok(Completion {
        text: document.text(),
        profile: document.profile()?,
        added,
        disagreements,
        errata: facts.errata().to_vec(),
        notes,
    })
}

/// Whether the fact's value is `"none"` or `false`: it says that the core lacks something, as a
/// key's default often does too.
fn denotes_absence(fact: &Fact) -> bool {
    fact.value.as_str() == Some("none") || fact.value.as_bool() == Some(false)
}

/// A key's value in a form that does not depend on how it was spelled.
fn lookup(profile: &Profile, key: &str) -> Option<serde_json::Value> {
    let pointer = format!("/{}", key.replace('.', "/"));
    let mut value = serde_json::to_value(profile)
        .ok()?
        .pointer_mut(&pointer)?
        .take();
    if let Some(list) = value.as_array_mut() {
        list.sort_by_key(ToString::to_string);
    }
    Some(value)
}

/// Appends to `document` the errata that the probe found and the profile `stated` lacks.
fn add_errata(document: &mut Document, stated: &Profile, facts: &Facts) -> Result {
    let found = facts.errata().iter().zip(&facts.profile().errata);
    let mut new = found.filter(|(_, found)| {
        let mut listed = stated.errata.iter();
        !listed.any(|listed| listed.name == found.name || listed.avoid == found.avoid)
    });
    let Some(first) = new.next() else {
        return Ok(());
    };
    // A profile's errata replace those of its base, so copy the inherited ones in first.
    if !document.lists_errata() {
        for inherited in &stated.errata {
            let value = toml::Value::try_from(inherited).map_or(String::new(), |v| v.to_string());
            if let toml_edit::Value::InlineTable(table) = value.parse()? {
                document.push_erratum(table.into_table());
            }
        }
    }
    for (erratum, _) in std::iter::once(first).chain(new) {
        document.push_erratum(erratum.to_table());
    }
    Ok(())
}
