//! A backend's failures, sorted by what the caller should do about them.

use crate::soc::SocError;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a target could not be prepared, or could not run a program. Each backend wraps its own error
/// type in one of these variants.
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

    /// The target runs only generated programs, and not the user's ELF files.
    #[error("this target runs only generated programs")]
    NoExecutables,
    /// The target records no waveform.
    #[error("this target records no waveform")]
    NoWaveform,
    /// The target cannot halt a hart at each block of the program to read its registers.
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
    /// The value of the gateware's `IDENTITY` register.
    pub found: u32,
    /// The identity that the SoC's description states.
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
