//! ISA strings, such as `rv64gc`: an XLEN and a set of extensions.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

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

const fn bit_set(extensions: &[Extension]) -> u16 {
    match extensions {
        [] => 0,
        [first, rest @ ..] => 1 << *first as u16 | bit_set(rest),
    }
}

/// Prefixes of standard extensions that a core may have and that are never generated.
const UNTESTED_PREFIXES: &[&str] = &[
    "zab", "zac", "zal", "zam", "zaw", "za64", "za128", "zb", "zfa", "zfb", "zfh", "zic64", "zicb",
    "zicc", "zicf", "zicn", "zico", "zih", "zil", "zim", "zk", "ztso", "zv", "sd", "sh", "sm",
    "ss", "su", "sv", "x",
];

/// The XLEN and the extensions of a core, as its ISA string gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Isa {
    pub xlen: Xlen,
    extensions: u16,
    /// The core has Zca and floating point, but not all of C's floating-point loads and stores.
    lacks_compressed_floats: bool,
}

impl Isa {
    #[inline]
    pub const fn has(self, extension: Extension) -> bool {
        self.extensions >> extension as u16 & 1 != 0
    }

    #[inline]
    pub fn supports(self, op: Op) -> bool {
        self.has(op.extension()) && (self.xlen == Xlen::Rv64 || !op.rv64_only())
    }

    /// Whether the core has the compressed forms of `op`, if there are any.
    #[inline]
    pub fn compresses(self, op: Op) -> bool {
        let is_float = matches!(op.extension(), Extension::F | Extension::D);
        self.has(Extension::C) && !(is_float && self.lacks_compressed_floats)
    }

    /// The instructions of the table that this ISA has.
    pub fn ops(self) -> impl Iterator<Item = Op> {
        Op::ALL.iter().copied().filter(move |&op| self.supports(op))
    }
}

/// The set of extensions that `name` stands for, or `None` if the name is unknown.
fn implied_extensions(name: &str) -> Option<u16> {
    use Extension::*;
    Some(match name {
        "i" | "zicsr" => 0,
        "g" => bit_set(&[M, Zmmul, Zaamo, Zalrsc, F, D, Zifencei]),
        "m" => bit_set(&[M, Zmmul]),
        "a" => bit_set(&[Zaamo, Zalrsc]),
        "f" => bit_set(&[F]),
        "d" => bit_set(&[F, D]),
        // Every Zc extension includes Zca, which is C without its floating-point forms.
        "c" | "zca" | "zcb" | "zcd" | "zce" | "zcf" | "zclsd" | "zcmop" | "zcmp" | "zcmt" => {
            bit_set(&[C])
        }
        "zifencei" => bit_set(&[Zifencei]),
        "zmmul" => bit_set(&[Zmmul]),
        "zaamo" => bit_set(&[Zaamo]),
        "zalrsc" => bit_set(&[Zalrsc]),
        "b" | "h" | "k" | "n" | "p" | "q" | "s" | "u" | "v" => 0,
        _ if UNTESTED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix)) =>
        {
            0
        }
        _ => return None,
    })
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

/// Splits the first extension from a group such as `imac`, and drops its version (`2`, `2p1`).
fn split_extension(group: &str) -> (&str, &str) {
    let names_modes =
        matches!(group, "s" | "su") || group.starts_with("sux") || group.starts_with("suz");
    if group.starts_with(['z', 'x', 's']) && !names_modes {
        let name = group.trim_end_matches(is_digit);
        let major = name
            .strip_suffix('p')
            .filter(|major| major.ends_with(is_digit));
        return (major.unwrap_or(name).trim_end_matches(is_digit), "");
    }
    let (name, version) = group.split_at(group.chars().next().map_or(0, char::len_utf8));
    let rest = version.trim_start_matches(is_digit);
    let minor = rest
        .strip_prefix('p')
        .filter(|minor| rest != version && minor.starts_with(is_digit));
    (name, minor.unwrap_or(rest).trim_start_matches(is_digit))
}

impl FromStr for Isa {
    type Err = IsaError;

    fn from_str(text: &str) -> Result<Isa, IsaError> {
        use Extension::*;
        let lower = text.trim().to_ascii_lowercase();
        let (xlen, names) = match lower.split_at_checked(4) {
            Some(("rv32", names)) => (Xlen::Rv32, names),
            Some(("rv64", names)) => (Xlen::Rv64, names),
            _ => return Err(IsaError::NoXlen { text: text.into() }),
        };
        if !names.starts_with(['i', 'g']) {
            return Err(IsaError::NoBase { text: text.into() });
        }
        let mut isa = Isa {
            xlen,
            extensions: bit_set(&[I, Zicsr, Privileged]),
            lacks_compressed_floats: false,
        };
        let (mut has_zcf, mut has_zcd) = (false, false);
        for mut group in names.split(['_', ' ', ',']) {
            while !group.is_empty() {
                let (name, rest) = split_extension(group);
                isa.extensions |=
                    implied_extensions(name).ok_or_else(|| IsaError::UnknownExtension {
                        name: name.into(),
                        text: text.into(),
                    })?;
                has_zcf |= matches!(name, "c" | "zcf" | "zce");
                has_zcd |= matches!(name, "c" | "zcd");
                group = rest;
            }
        }
        if isa.has(Zaamo) && isa.has(Zalrsc) {
            isa.extensions |= bit_set(&[A]);
        }
        let needs_zcf = isa.has(F) && xlen == Xlen::Rv32;
        isa.lacks_compressed_floats =
            isa.has(C) && (needs_zcf && !has_zcf || isa.has(D) && !has_zcd);
        Ok(isa)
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

/// The canonical string, as GNU `as` takes it in `-march`.
impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Extension::*;
        write!(f, "rv{}i", self.xlen.bits())?;
        let names = [
            (M, "m"),
            (A, "a"),
            (F, "f"),
            (D, "d"),
            (C, "c"),
            (Zicsr, "_zicsr"),
            (Zifencei, "_zifencei"),
            (Zmmul, "_zmmul"),
            (Zaamo, "_zaamo"),
            (Zalrsc, "_zalrsc"),
        ];
        for (extension, name) in names {
            let implied = match extension {
                C => self.lacks_compressed_floats,
                Zmmul => self.has(M),
                Zaamo | Zalrsc => self.has(A),
                _ => false,
            };
            if self.has(extension) && !implied {
                f.write_str(name)?;
            }
        }
        if self.lacks_compressed_floats {
            f.write_str("_zca")?;
        }
        Ok(())
    }
}
