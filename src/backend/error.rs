//! A backend's failures, sorted by what the caller should do about them.

use crate::soc::SocError;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Each backend wraps its own error type in one of these variants.
#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    /// The command line or the profile is at fault.
    #[error(transparent)]
    Input(BoxError),
    /// A tool or the target failed.
    #[error(transparent)]
    Failed(BoxError),
    /// One device is out of reach. A campaign can go on with its other devices.
    #[error(
        "{target}: {cause}\nCheck the board's power, cable and bitstream. `hartfuzz doctor` with \
         the same --target and --csr tries the link"
    )]
    Lost { target: String, cause: BoxError },

    #[error("this target runs only generated programs")]
    NoExecutables,
    #[error("this target records no waveform")]
    NoWaveform,
    #[error("block snapshots need a debug module that halts a hart after reset and has a trigger")]
    NoBlockSnapshots,
}

/// The gateware's identity register differs from the identity in the `--csr` file.
#[derive(Debug, thiserror::Error)]
#[error(
    "the bitstream is not the one described: its identity is {found:#010x}, and the description's \
     is {expected:#010x}. Pass the --csr of the build that is loaded"
)]
pub struct WrongBitstream {
    pub found: u32,
    pub expected: u32,
}

/// A board that did not answer at first contact.
#[derive(Debug, thiserror::Error)]
#[error("{cause}\n{advice}")]
pub struct NoContact {
    pub cause: BoxError,
    /// Advice for the user, chosen by the kind of link and the way that it failed.
    pub advice: String,
}

impl BackendError {
    pub fn input(cause: impl Into<BoxError>) -> Self {
        Self::Input(cause.into())
    }

    pub fn failed(cause: impl Into<BoxError>) -> Self {
        Self::Failed(cause.into())
    }

    /// Whether the user's input is at fault, and not a tool.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Input(_))
    }
}

impl From<SocError> for BackendError {
    fn from(error: SocError) -> Self {
        match error.is_bad_input() {
            true => Self::input(error),
            false => Self::failed(error),
        }
    }
}
