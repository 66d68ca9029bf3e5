//! How a link fails.

use std::{io, time::Duration};

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The SoC did not answer.
    #[error("no answer to {attempts} requests in {waited:.1?}")]
    Silent { attempts: u32, waited: Duration },
    /// This many attempts in a row failed their checksum.
    #[error("{0} attempts in a row failed their checksum")]
    Garbled(u32),
    /// The SoC was reset, or another host is driving it.
    #[error("the SoC was reset, or another host is driving it")]
    Restarted,
}
