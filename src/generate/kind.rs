//! One kind of random code that concerns a single hart.

use crate::{emit::Emitter, profile::Feature};

/// Adds code to the selected hart. On a core that lacks what the code needs, it adds nothing.
pub type Writer = fn(&mut Emitter);

#[derive(Clone, Copy)]
pub struct Kind {
    /// The feature whose weight scales this kind's rate.
    pub feature: Feature,
    /// How often this kind is drawn, relative to the other kinds.
    pub rate: f64,
    pub write: Writer,
    pub prepare: Option<Writer>,
}

impl Kind {
    pub const fn new(feature: Feature, rate: f64, write: Writer) -> Self {
        Self {
            feature,
            rate,
            write,
            prepare: None,
        }
    }

    /// Has `prepare` come first as a fragment of its own. The reducer can then drop it, and start
    /// the hart in the state that it led to.
    pub const fn after(self, prepare: Writer) -> Self {
        Self {
            prepare: Some(prepare),
            ..self
        }
    }
}
