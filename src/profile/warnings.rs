//! Warnings about settings that are valid, but probably do not do what their author meant.

use super::schema::Profile;

/// A setting of a profile that is valid, but probably does not do what its author meant.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProfileWarning {
    /// An erratum waives findings by the text of their summary.
    #[error(
        "errata `{erratum}`: waive.summary_contains matches the wording of a message, which may change \
         and may fit other bugs too; prefer `avoid`"
    )]
    MatchesWording { erratum: String },
}

impl Profile {
    /// The settings that are valid, but probably do not do what their author meant.
    pub fn warnings(&self) -> impl Iterator<Item = ProfileWarning> {
        self.errata.iter().filter_map(|erratum| {
            erratum.waive.as_ref()?.summary_contains.as_ref()?;
            let erratum = erratum.name.clone();
            Some(ProfileWarning::MatchesWording { erratum })
        })
    }
}
