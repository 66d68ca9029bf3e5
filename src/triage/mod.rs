//! What happens to a finding once it is found: grouping, further runs, replay, reduction,
//! waveforms.

pub mod bugs;
mod culprit;
mod follow_up;
mod group;
#[cfg(test)]
mod group_tests;
mod groups;
pub mod reduce;
mod reduction;
mod reference;
mod replay;
mod reproducer;
mod search;
mod target_choice;
#[cfg(test)]
pub mod test_finding;
#[cfg(test)]
mod tests;
mod trap_state;
mod waveform;

pub use follow_up::{explain_further, gather_evidence, isolate_cause};
pub use group::{Example, Group, GroupEntry};
pub use groups::Groups;
pub use reduction::{
    ReduceError, ReduceLimits, ReduceResult, default_output_folder, reduce_finding,
};
pub use replay::{MAX_REPLAY_RUNS, Replay, ReplayRuns, replay};
pub use reproducer::Reproducer;
pub use target_choice::{TargetChoice, TargetChoiceError};
pub use waveform::{Waveform, replay_finding};
