//! How a debug access fails.

use crate::link::LinkError;

#[derive(Debug, thiserror::Error)]
pub enum DebugError {
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The debug module or the hart does not answer.
    #[error("the debug module or the hart does not answer")]
    Unresponsive,
    /// An abstract command failed with this `cmderr` value.
    #[error("the debug module refused a command with cmderr {0}")]
    Refused(u32),
    /// The hart has no Sdtrig trigger that can halt it at an address.
    #[error("the hart has no trigger that halts it at an address")]
    NoTrigger,
}

/// Maps a CPU that does not answer to `None`, because that is a result of the test and not a
/// failure of the tool. A link error stays an error.
pub fn unless_unresponsive<T>(result: Result<T, DebugError>) -> Result<Option<T>, LinkError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(DebugError::Link(error)) => Err(error),
        Err(_) => Ok(None),
    }
}

/// Turns a refused command into `None`, for features that are optional.
pub(super) fn unless_refused<T>(result: Result<T, DebugError>) -> Result<Option<T>, DebugError> {
    match result {
        Err(DebugError::Refused(_)) => Ok(None),
        result => result.map(Some),
    }
}
