//! Parses `--target`. The part before the colon selects the backend.

use std::{fmt, ops::Deref, str::FromStr, sync::Arc};

use super::{
    error::BoxError,
    target::{PlantedFault, Target},
    targets,
};

/// Why the text of `--target` cannot be parsed.
#[derive(Debug, thiserror::Error)]
pub enum TargetNameError {
    /// The text names no known kind of target.
    #[error("the targets are {}", list_syntaxes())]
    Unknown,
    /// The kind of target is known, but the rest of the text is wrong.
    #[error(transparent)]
    Malformed(BoxError),
}

/// All forms of `--target`, as a phrase for an error message.
fn list_syntaxes() -> String {
    let mut syntaxes: Vec<_> = targets::all().map(|(syntax, _)| syntax).collect();
    let last = syntaxes.pop().unwrap_or_default();
    format!("{} and {last}", syntaxes.join(", "))
}

/// A parsed `--target`. Two are equal if they display as the same text.
#[derive(Clone)]
pub struct TargetName(Arc<dyn Target>);

impl FromStr for TargetName {
    type Err = TargetNameError;

    fn from_str(text: &str) -> Result<Self, TargetNameError> {
        let scheme = text.split_once(':').map_or(text, |(scheme, _)| scheme);
        let row = targets::all().find(|(syntax, _)| match syntax.split_once(':') {
            Some((prefix, _)) => prefix.eq_ignore_ascii_case(scheme),
            None => syntax.eq_ignore_ascii_case(text),
        });
        let (_, construct) = row.ok_or(TargetNameError::Unknown)?;
        let target = construct(text).map_err(TargetNameError::Malformed)?;
        Ok(Self(target.into()))
    }
}

/// The default target is the RTL simulator.
impl Default for TargetName {
    fn default() -> Self {
        let (syntax, _) = targets::all().next().expect("there are targets");
        syntax.parse().expect("the first target takes no argument")
    }
}

impl Deref for TargetName {
    type Target = dyn Target;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl fmt::Display for TargetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl PartialEq for TargetName {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

/// Every fault that can be planted, in any core, on the targets whose `--target` is a plain name
/// (`sim` and `model`).
pub fn all_faults() -> impl Iterator<Item = PlantedFault> {
    let plain = targets::all().filter(|(syntax, _)| !syntax.contains(':'));
    let targets = plain.filter_map(|(syntax, construct)| construct(syntax).ok());
    targets.flat_map(|target| target.faults(None))
}
