//! What happens to a finding once it is found: grouping, further runs, replay, reduction, waveforms.

pub mod bugs;
mod follow_up;
mod groups;
pub mod reduce;
mod reduction;
mod replay;
mod search;
mod target_choice;
mod waveform;

pub use follow_up::{find_first_wrong_block, gather_evidence, isolate_cause};
pub use groups::{Entry, Example, Group, Groups};
pub use reduction::{
    ReduceError, ReduceLimits, ReduceResult, default_output_folder, reduce_finding,
};
pub use replay::{MAX_REPLAY_RUNS, Replay, ReplayRuns, replay};
pub use target_choice::{TargetChoice, TargetChoiceError};
pub use waveform::{Waveform, replay_finding};
