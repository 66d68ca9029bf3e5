//! One kind of random code that concerns a single hart.

use crate::{
    emit::Emitter,
    isa::{Extension, Isa},
    profile::Feature,
};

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
    /// The kind exists only on a core with one of these.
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

    /// Limits the kind to cores with one of `extensions`. It changes no program of another core.
    pub const fn only_with(self, extensions: &'static [Extension]) -> Self {
        Self { extensions, ..self }
    }

    pub fn exists_on(self, isa: Isa) -> bool {
        self.extensions.iter().any(|&extension| isa.has(extension))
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
