//! The command of `exec:COMMAND`. It is split into words before its placeholders are filled, and no
//! shell reads it, so a path stays one word whatever it holds.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use super::{ExecError, scratch::Scratch};
use crate::profile::{Modes, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Placeholder {
    Elf,
    Signature,
    Memory,
    Seed,
    Harts,
    Isa,
    Xlen,
    Modes,
    RamBase,
    RamSize,
    PmpRegions,
    PmpGranularity,
}

const PLACEHOLDERS: [(&str, Placeholder); 12] = [
    ("{elf}", Placeholder::Elf),
    ("{signature}", Placeholder::Signature),
    ("{memory}", Placeholder::Memory),
    ("{seed}", Placeholder::Seed),
    ("{harts}", Placeholder::Harts),
    ("{isa}", Placeholder::Isa),
    ("{xlen}", Placeholder::Xlen),
    ("{modes}", Placeholder::Modes),
    ("{ram_base}", Placeholder::RamBase),
    ("{ram_size}", Placeholder::RamSize),
    ("{pmp_regions}", Placeholder::PmpRegions),
    ("{pmp_granularity}", Placeholder::PmpGranularity),
];

#[derive(Debug, PartialEq, Eq)]
enum Piece {
    Text(String),
    Value(Placeholder),
}

type Word = Vec<Piece>;

pub struct Template {
    /// As the user wrote it.
    name: String,
    program: PathBuf,
    arguments: Vec<Word>,
}

impl Template {
    /// A command that names no ELF gets the profile's arguments after its own.
    pub fn new(command: &str, profile: &Profile) -> Result<Template, ExecError> {
        let words = split(command).map_err(ExecError::Usage)?;
        let Some((name, rest)) = words.split_first() else {
            let cause = "the command is missing, as in `--soc spike --target exec:spike`";
            return Err(ExecError::Usage(cause.into()));
        };
        let mut arguments = parse_all(rest).map_err(ExecError::Usage)?;
        if let Some(exec) = profile
            .exec
            .as_ref()
            .filter(|_| !uses(&arguments, Placeholder::Elf))
        {
            let ready = split(&exec.arguments).and_then(|words| parse_all(&words));
            arguments.extend(ready.map_err(|cause| {
                ExecError::Usage(format!("profile {}: exec.arguments: {cause}", profile.name))
            })?);
        }
        if !uses(&arguments, Placeholder::Elf) {
            return Err(ExecError::Usage(format!(
                "`{command}` has no {{elf}}, and the profile {} has no `exec.arguments` to add \
                 one. For Spike or QEMU, give `--soc spike` or `--soc qemu`",
                profile.name
            )));
        }
        if uses(&arguments, Placeholder::Signature) == uses(&arguments, Placeholder::Memory) {
            return Err(ExecError::Usage(format!(
                "`{command}` needs either {{signature}} or {{memory}} to hand back its result, \
                 as in `+signature={{signature}}`"
            )));
        }
        let program = which::which(name).map_err(|_| ExecError::Start {
            program: name.clone(),
            cause: io::Error::other("there is no such executable, here or on PATH"),
        })?;
        Ok(Template {
            name: name.clone(),
            program,
            arguments,
        })
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Whether the simulator keeps its RAM in a file, in place of writing a signature.
    pub fn maps_memory(&self) -> bool {
        uses(&self.arguments, Placeholder::Memory)
    }

    /// The arguments of one run.
    pub fn fill(&self, profile: &Profile, scratch: &Scratch, timing_seed: u32) -> Vec<OsString> {
        let fill_word = |word: &Word| {
            let is_list = word
                .iter()
                .any(|p| matches!(p, Piece::Text(text) if text.contains(',')));
            let fill_piece = |piece: &Piece| match piece {
                Piece::Text(text) => text.into(),
                Piece::Value(Placeholder::Memory) if is_list => {
                    double_commas(scratch.memory().as_os_str())
                }
                Piece::Value(placeholder) => placeholder.value(profile, scratch, timing_seed),
            };
            word.iter().map(fill_piece).collect()
        };
        self.arguments.iter().map(fill_word).collect()
    }

    /// The whole command, for a message.
    pub fn show(&self, arguments: &[OsString]) -> String {
        let arguments = arguments.iter().map(|word| word.to_string_lossy());
        shell_words::join(std::iter::once(self.name.as_str().into()).chain(arguments))
    }
}

impl Placeholder {
    fn value(self, profile: &Profile, scratch: &Scratch, timing_seed: u32) -> OsString {
        match self {
            Self::Elf => scratch.elf().into(),
            Self::Signature => scratch.signature().into(),
            Self::Memory => scratch.memory().into(),
            Self::Seed => timing_seed.to_string().into(),
            Self::Harts => profile.harts.to_string().into(),
            Self::Isa => profile.isa.to_string().into(),
            Self::Xlen => profile.xlen().bits().to_string().into(),
            Self::Modes => match profile.modes {
                Modes::None | Modes::M => "m".into(),
                Modes::Mu => "mu".into(),
                Modes::Msu => "msu".into(),
            },
            Self::RamBase => format!("{:#x}", profile.memory.ram_base).into(),
            Self::RamSize => format!("{:#x}", profile.memory.ram_size).into(),
            Self::PmpRegions => profile.pmp.regions.to_string().into(),
            Self::PmpGranularity => profile.pmp.granularity.to_string().into(),
        }
    }
}

/// How QEMU's lists of options quote a comma.
fn double_commas(text: &OsStr) -> OsString {
    let parts: Vec<_> = text.as_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec(parts.join(&b",,"[..]))
}

fn uses(words: &[Word], placeholder: Placeholder) -> bool {
    words
        .iter()
        .flatten()
        .any(|piece| *piece == Piece::Value(placeholder))
}

fn split(text: &str) -> Result<Vec<String>, String> {
    shell_words::split(&text.replace("\r\n", "\n")).map_err(|cause| format!("{cause} in `{text}`"))
}

fn parse_all(words: &[String]) -> Result<Vec<Word>, String> {
    words.iter().map(|word| parse(word)).collect()
}

/// Braces round anything but a name are text, and so is a shell's `${name}`.
fn parse(mut word: &str) -> Result<Word, String> {
    let mut pieces = Vec::new();
    while let Some(open) = word.find('{') {
        let (before, rest) = word.split_at(open);
        let is_name = |c: char| c.is_ascii_alphabetic() || c == '_';
        let after = rest[1..].trim_start_matches(is_name);
        let name_length = rest.len() - after.len() - 1;
        if name_length == 0 || !after.starts_with('}') || before.ends_with('$') {
            pieces.push(Piece::Text(word[..=open].into()));
            word = &rest[1..];
            continue;
        }
        let written = &rest[..name_length + 2];
        let known = PLACEHOLDERS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(written));
        let &(_, placeholder) = known.ok_or_else(|| {
            let names = PLACEHOLDERS.map(|(name, _)| name).join(" ");
            format!("unknown placeholder {written}; there are {names}")
        })?;
        pieces.extend([Piece::Text(before.into()), Piece::Value(placeholder)]);
        word = &after[1..];
    }
    pieces.push(Piece::Text(word.into()));
    Ok(pieces)
}
