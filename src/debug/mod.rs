//! Reads the state of harts through their debug module.

mod module;
mod probe;
#[cfg(test)]
mod tests;

pub use probe::{Placement, Probe, Routine};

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

/// Tells a CPU that fails, which is an observation, from a link that fails, which is an error.
pub fn unless_wedged<T>(result: Result<T, DebugError>) -> Result<Option<T>, LinkError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(DebugError::Link(error)) => Err(error),
        Err(DebugError::Unresponsive | DebugError::Refused(_)) => Ok(None),
    }
}
