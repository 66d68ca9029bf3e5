//! One kind of random code that concerns a single hart.

use crate::{
    emit::Emitter,
    isa::{Extension, Isa},
    profile::Feature,
};

/// Adds code to the selected hart. On a core that lacks what the code needs, it adds nothing.
pub type Writer = fn(&mut Emitter);

/// One kind of single-hart random code: the function that writes it, and how often it is drawn.
#[derive(Clone, Copy)]
pub struct Kind {
    /// The feature whose weight scales this kind's rate.
    pub feature: Feature,
    /// How often this kind is drawn, relative to the other kinds.
    pub rate: f64,
    /// Adds the kind's code to the selected hart.
    pub write: Writer,
    /// Writes code that must run before that of `write`, such as a change of mode.
    pub prepare: Option<Writer>,
    /// The kind is drawn only for a core that has one of these extensions.
    extensions: &'static [Extension],
}

impl Kind {
    pub const fn new(feature: Feature, rate: f64, write: Writer) -> Self {
        Self {
            feature,
            rate,
            write,
            prepare: None,
            extensions: &[Extension::I],
        }
    }

    /// Limits the kind to cores with one of `extensions`, so that adding it does not change the
    /// programs of other cores.
    pub const fn only_with(self, extensions: &'static [Extension]) -> Self {
        Self { extensions, ..self }
    }

    /// Whether a core with `isa` has an extension that this kind of code needs.
    pub fn exists_on(self, isa: Isa) -> bool {
        self.extensions.iter().any(|&extension| isa.has(extension))
    }

    /// Has `prepare` run before the kind's code, as a separate fragment. The reducer can then drop
    /// that fragment, and start the hart directly in the state that it led to.
    pub const fn after(self, prepare: Writer) -> Self {
        Self {
            prepare: Some(prepare),
            ..self
        }
    }
}
