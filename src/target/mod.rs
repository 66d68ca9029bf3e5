//! Where an image runs.

pub mod exec;
pub mod litex;
pub mod model;

/// When a target takes snapshots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Snapshots {
    #[default]
    End,
    /// At each of the image's checkpoints too.
    Block,
}
