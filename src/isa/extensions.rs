//! ISA strings: a width and a set of extensions.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Op, Xlen};

/// A set of instructions that a core has or lacks as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Extension {
    I,
    /// Implies `Zmmul`. In the table it marks division.
    M,
    /// Both `Zaamo` and `Zalrsc`.
    A,
    F,
    D,
    C,
    /// Always present: machine mode needs it.
    Zicsr,
    Zifencei,
    Zmmul,
    Zaamo,
    Zalrsc,
    /// `mret`, `sret`, `wfi` and `sfence.vma`. The profile's modes say which of them work.
    Privileged,
}

const fn set(extensions: &[Extension]) -> u16 {
    match extensions {
        [] => 0,
        [first, rest @ ..] => 1 << *first as u16 | set(rest),
    }
}

/// Prefixes of standard extensions that a core may have and that are never generated.
const UNTESTED: &[&str] = &[
    "zab", "zac", "zal", "zam", "zaw", "za64", "za128", "zb", "zcb", "zcd", "zce", "zcf", "zcl",
    "zcm", "zfa", "zfb", "zfh", "zic64", "zicb", "zicc", "zicf", "zicn", "zico", "zih", "zil",
    "zim", "zk", "ztso", "zv", "sd", "sh", "sm", "ss", "su", "sv", "x",
];

/// What an ISA string says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Isa {
    pub xlen: Xlen,
    extensions: u16,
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

    /// The instructions of the table that this ISA has.
    pub fn ops(self) -> impl Iterator<Item = Op> {
        Op::ALL.iter().copied().filter(move |&op| self.supports(op))
    }
}

/// The extensions that one name brings.
fn named(name: &str) -> Result<u16, String> {
    use Extension::*;
    Ok(match name {
        "i" | "zicsr" => 0,
        "g" => set(&[M, Zmmul, Zaamo, Zalrsc, F, D, Zifencei]),
        "m" => set(&[M, Zmmul]),
        "a" => set(&[Zaamo, Zalrsc]),
        "f" => set(&[F]),
        "d" => set(&[F, D]),
        "c" => set(&[C]),
        "zifencei" => set(&[Zifencei]),
        "zmmul" => set(&[Zmmul]),
        "zaamo" => set(&[Zaamo]),
        "zalrsc" => set(&[Zalrsc]),
        "b" | "h" | "k" | "n" | "p" | "q" | "s" | "u" | "v" | "zca" => 0,
        _ if UNTESTED.iter().any(|prefix| name.starts_with(prefix)) => 0,
        _ => return Err(format!("unknown extension `{name}`")),
    })
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

/// Splits the first extension from a run of them, and drops its version (`2`, `2p1`).
fn split_extension(run: &str) -> (&str, &str) {
    let modes = matches!(run, "s" | "su") || run.starts_with("sux") || run.starts_with("suz");
    if run.starts_with(['z', 'x', 's']) && !modes {
        let name = run.trim_end_matches(is_digit);
        let major = name
            .strip_suffix('p')
            .filter(|major| major.ends_with(is_digit));
        return (major.unwrap_or(name).trim_end_matches(is_digit), "");
    }
    let (name, version) = run.split_at(run.chars().next().map_or(0, char::len_utf8));
    let rest = version.trim_start_matches(is_digit);
    let minor = rest
        .strip_prefix('p')
        .filter(|minor| rest != version && minor.starts_with(is_digit));
    (name, minor.unwrap_or(rest).trim_start_matches(is_digit))
}

impl FromStr for Isa {
    type Err = String;

    fn from_str(text: &str) -> Result<Isa, String> {
        use Extension::*;
        let lower = text.trim().to_ascii_lowercase();
        let (xlen, names) = match lower.split_at_checked(4) {
            Some(("rv32", names)) => (Xlen::Rv32, names),
            Some(("rv64", names)) => (Xlen::Rv64, names),
            _ => return Err(format!("`{text}` does not start with rv32 or rv64")),
        };
        if !names.starts_with(['i', 'g']) {
            return Err(format!("`{text}` needs the base i or g after its width"));
        }
        let mut isa = Isa {
            xlen,
            extensions: set(&[I, Zicsr, Privileged]),
        };
        for mut run in names.split(['_', ' ', ',']) {
            while !run.is_empty() {
                let (name, rest) = split_extension(run);
                isa.extensions |= named(name).map_err(|cause| format!("{cause} in `{text}`"))?;
                run = rest;
            }
        }
        if isa.has(Zaamo) && isa.has(Zalrsc) {
            isa.extensions |= set(&[A]);
        }
        Ok(isa)
    }
}

impl TryFrom<String> for Isa {
    type Error = String;

    fn try_from(text: String) -> Result<Isa, String> {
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
                Zmmul => self.has(M),
                Zaamo | Zalrsc => self.has(A),
                _ => false,
            };
            if self.has(extension) && !implied {
                f.write_str(name)?;
            }
        }
        Ok(())
    }
}
