//! ISA strings, such as `rv64gc`: an XLEN and a set of extensions.

use std::{collections::BTreeSet, fmt, str::FromStr, sync::Mutex};

use serde::{Deserialize, Serialize};

use super::isa_names::{NAMES, REVISION_1_NAMES, meaning, split_extension};
use super::{extension::Extension, table::Op, xlen::Xlen};

/// Why a text is not an ISA string.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IsaError {
    #[error("`{text}` does not start with rv32 or rv64")]
    NoXlen { text: String },
    #[error("`{text}` needs the base i or g after its width")]
    NoBase { text: String },
    #[error("unknown extension `{name}` in `{text}`")]
    UnknownExtension { name: String, text: String },
}

/// The set of `extensions` as a mask, with one bit for each.
const fn bit_set(extensions: &[Extension]) -> u32 {
    match extensions {
        [] => 0,
        [first, rest @ ..] => 1 << *first as u32 | bit_set(rest),
    }
}

/// The XLEN and the extensions of a core, as its ISA string gives them.
#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Isa {
    pub xlen: Xlen,
    /// A bit for each [`Extension`] that the core has.
    extensions: u32,
    /// The subset of `extensions` that revision 1 of the program generator recognises in the
    /// string.
    revision_1_extensions: u32,
    /// The extension names that were accepted but that no program tests, with a space after each.
    #[serde(skip)]
    untested: &'static str,
}

/// Two ISAs are equal if they give the same programs, however they were spelled.
impl PartialEq for Isa {
    fn eq(&self, other: &Isa) -> bool {
        (self.xlen, self.extensions) == (other.xlen, other.extensions)
    }
}

impl Isa {
    #[inline]
    pub const fn has(self, extension: Extension) -> bool {
        self.extensions >> extension as u32 & 1 != 0
    }

    /// Whether a core with this ISA has the instruction `op`.
    #[inline]
    pub fn supports(self, op: Op) -> bool {
        self.has(op.extension()) && op.exists(self.xlen)
    }

    /// The instructions of the table that this ISA has.
    pub fn ops(self) -> impl Iterator<Item = Op> {
        Op::ALL.iter().copied().filter(move |&op| self.supports(op))
    }

    /// The extensions in the string that were accepted, but that no program tests.
    pub fn untested(self) -> impl Iterator<Item = &'static str> {
        self.untested.split_whitespace()
    }

    /// Returns this ISA with more extensions listed as untested: each one in the ISA string `text`
    /// for which `is_left_out` is true. A paging scheme such as `sv39` is listed with its digits.
    pub fn with_untested(self, text: &str, is_left_out: impl Fn(&str) -> bool) -> Isa {
        let (lower, mut untested) = (text.trim().to_ascii_lowercase(), self.untested.to_owned());
        for (name, spelling) in names(lower.get("rv64".len()..).unwrap_or_default()) {
            let name = if name == "sv" { spelling } else { name };
            if is_left_out(name) && !untested.split(' ').any(|listed| listed == name) {
                untested.extend([name, " "]);
            }
        }
        let untested = intern(untested);
        Isa { untested, ..self }
    }

    /// Whether this ISA lacks the extension `name`. False unless `name` is `b` or a multi-letter
    /// extension that hartfuzz tests.
    pub fn lacks(self, name: &str) -> bool {
        let own = NAMES
            .iter()
            .find(|(own, _)| *own == name || name == "b" && *own == "zba");
        own.is_some_and(|(_, implies)| !self.has(implies[0]))
    }

    /// This ISA with only the extensions that revision 1 of the program generator recognises.
    pub fn for_generator_revision_1(self) -> Isa {
        Isa {
            extensions: self.revision_1_extensions,
            ..self
        }
    }

    /// This ISA without Ztso, which adds no instruction and which simulators often refuse.
    pub fn without_ztso(self) -> Isa {
        Isa {
            extensions: self.extensions & !bit_set(&[Extension::Ztso]),
            ..self
        }
    }
}

/// Adds the extensions that follow from several others, and drops those that lack their base.
fn resolve_dependencies(set: u32, xlen: Xlen) -> u32 {
    use Extension::*;
    let has = |all: &[Extension]| set & bit_set(all) == bit_set(all);
    let only_if = |holds: bool, extension| u32::from(holds) * bit_set(&[extension]);
    set & !bit_set(&[Zcf, Zcd])
        | bit_set(&[I, Zicsr, Privileged])
        | only_if(has(&[Zaamo, Zalrsc]), A)
        | only_if(has(&[Zabha, Zacas]), NarrowCas)
        | only_if(has(&[Zcf, F]) && xlen == Xlen::Rv32, Zcf)
        | only_if(has(&[Zcd, D]), Zcd)
}

/// Splits the part of an ISA string after `rv32` or `rv64` into extensions. Yields a pair for each:
/// its name without the version, and its full spelling.
fn names(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split(['_', ' ', ',']).flat_map(|mut group| {
        std::iter::from_fn(move || {
            let (name, rest) = split_extension(Some(group).filter(|group| !group.is_empty())?);
            let spelling = &group[..group.len() - rest.len()];
            group = rest;
            Some((name, spelling))
        })
    })
}

/// Leaks one copy of each distinct text, so that an [`Isa`] can refer to it and still be `Copy`.
fn intern(text: String) -> &'static str {
    /// Every text that has been leaked so far.
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().expect("nothing panics under this lock");
    let known = texts.get(text.as_str()).copied();
    let kept = known.unwrap_or_else(|| text.leak());
    texts.insert(kept);
    kept
}

impl FromStr for Isa {
    type Err = IsaError;

    fn from_str(text: &str) -> Result<Isa, IsaError> {
        let lower = text.trim().to_ascii_lowercase();
        let (xlen, rest) = match lower.split_at_checked(4) {
            Some(("rv32", rest)) => (Xlen::Rv32, rest),
            Some(("rv64", rest)) => (Xlen::Rv64, rest),
            _ => return Err(IsaError::NoXlen { text: text.into() }),
        };
        if !rest.starts_with(['i', 'g']) {
            return Err(IsaError::NoBase { text: text.into() });
        }
        let (mut all, mut first, mut untested) = (0, 0, String::new());
        for (name, _) in names(rest) {
            let meaning = meaning(name).ok_or_else(|| IsaError::UnknownExtension {
                name: name.into(),
                text: text.into(),
            })?;
            all |= bit_set(meaning.implies);
            if REVISION_1_NAMES.contains(&name) {
                first |= bit_set(meaning.implies);
            }
            if !meaning.is_tested {
                untested.extend([name, " "]);
            }
        }
        Ok(Isa {
            xlen,
            extensions: resolve_dependencies(all, xlen),
            revision_1_extensions: resolve_dependencies(first, xlen),
            untested: intern(untested),
        })
    }
}

impl TryFrom<String> for Isa {
    type Error = IsaError;

    fn try_from(text: String) -> Result<Isa, IsaError> {
        text.parse()
    }
}

impl From<Isa> for String {
    fn from(isa: Isa) -> String {
        isa.to_string()
    }
}

/// The canonical string of the tested extensions, as GNU `as` takes it in `-march`.
impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Extension::*;
        let with_c = resolve_dependencies(self.extensions | bit_set(&[C, Zcf, Zcd]), self.xlen);
        let has_whole_c = with_c == self.extensions;
        write!(f, "rv{}i", self.xlen.bits())?;
        for (extension, letter) in [(M, "m"), (A, "a"), (F, "f"), (D, "d"), (C, "c")] {
            if self.has(extension) && (extension != C || has_whole_c) {
                f.write_str(letter)?;
            }
        }
        for &(name, implies) in NAMES {
            let has_letter = match implies[0] {
                Zmmul => self.has(M),
                Zaamo | Zalrsc => self.has(A),
                C | Zcf | Zcd => has_whole_c,
                _ => false,
            };
            if self.has(implies[0]) && !has_letter {
                write!(f, "_{name}")?;
            }
        }
        Ok(())
    }
}
