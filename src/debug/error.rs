//! How a debug access fails.

use crate::link::LinkError;

#[derive(Debug, thiserror::Error)]
pub enum DebugError {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("the debug module or the hart does not answer")]
    Unresponsive,
    #[error("the debug module refused a command with cmderr {0}")]
    Refused(u32),
}

/// Turns a CPU that does not answer into `None`, since that is an observation. A failing link stays
/// an error.
pub fn unless_unresponsive<T>(result: Result<T, DebugError>) -> Result<Option<T>, LinkError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(DebugError::Link(error)) => Err(error),
        Err(DebugError::Unresponsive | DebugError::Refused(_)) => Ok(None),
    }
}
