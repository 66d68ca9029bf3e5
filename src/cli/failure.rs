//! How a command ends, and the exit status that follows from the type of its error.

use std::{fmt, process::ExitCode};

use crate::{
    backend::BackendError,
    bench::BenchError,
    campaign::{CampaignError, MergeError, slurm::SlurmError},
    finding::StoreError,
    probe::ProbeError,
    report::WriteError,
    runner::{RunError, doctor::DoctorError, litmus::SuiteError},
    soc::SocError,
    triage::{ReduceError, TargetChoiceError},
};

/// The result of a command that completed, which decides its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Exit status 0: nothing was found.
    Clean,
    /// Exit status 1: a finding or a forbidden trace.
    Found,
}

impl Outcome {
    pub fn found_if(found: bool) -> Self {
        if found { Self::Found } else { Self::Clean }
    }

    pub fn exit_code(self) -> ExitCode {
        match self {
            Self::Clean => ExitCode::SUCCESS,
            Self::Found => ExitCode::from(1),
        }
    }
}

/// Why a command could not do its work.
#[derive(Debug)]
pub enum Failure {
    /// Exit status 2: bad usage or input.
    Input(anyhow::Error),
    /// Exit status 3: the target, link or a build tool failed, or nothing could be checked.
    Environment(anyhow::Error),
}

impl Failure {
    pub fn input(error: impl Into<anyhow::Error>) -> Self {
        Self::Input(error.into())
    }

    pub fn environment(error: impl Into<anyhow::Error>) -> Self {
        Self::Environment(error.into())
    }

    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::Input(_) => ExitCode::from(2),
            Self::Environment(_) => ExitCode::from(3),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Input(error) | Self::Environment(error)) = self;
        write!(f, "{error:#}")
    }
}

/// Implements `From<E> for Failure` for each error type `E` that has an `is_bad_input` method.
macro_rules! from_classified_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                match error.is_bad_input() {
                    true => Self::input(error),
                    false => Self::environment(error),
                }
            }
        }
    )*};
}

from_classified_errors!(
    BackendError,
    BenchError,
    CampaignError,
    DoctorError,
    ProbeError,
    ReduceError,
    RunError,
    SocError,
    SuiteError,
    TargetChoiceError,
    WriteError
);

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Write { .. } => Self::environment(error),
            _ => Self::input(error),
        }
    }
}

impl From<MergeError> for Failure {
    fn from(error: MergeError) -> Self {
        Self::input(error)
    }
}

impl From<SlurmError> for Failure {
    fn from(error: SlurmError) -> Self {
        Self::environment(error)
    }
}
