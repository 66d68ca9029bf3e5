//! The list of backends, one per file. Each file lists its forms of `--target` in `SYNTAXES`, and
//! has a function `target` that makes a [`Target`] from the option's text.

use super::{error::BoxError, target::Target};

/// Parses the text of `--target` into one backend's [`Target`].
pub type Constructor = fn(&str) -> Result<Box<dyn Target>, BoxError>;

macro_rules! targets {
    ($($file:ident,)*) => {
        $(pub mod $file;)*

        /// Each form of `--target`, with its constructor.
        pub(super) fn all() -> impl Iterator<Item = (&'static str, Constructor)> {
            let files = [$(($file::SYNTAXES, $file::target as Constructor)),*].into_iter();
            files.flat_map(|(syntaxes, construct)| syntaxes.iter().map(move |&s| (s, construct)))
        }
    };
}

// The first entry is the default target.
targets! {
    sim,
    model,
    board,
    exec,
}
