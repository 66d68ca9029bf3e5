//! Parses the command of `--target exec:COMMAND`. It is split into words before its placeholders
//! are filled, and no shell reads it, so a path with spaces or quotes stays one argument.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use super::{
    error::{ExecError, UsageError},
    scratch::RunFolder,
};
use crate::profile::{Modes, Profile};

/// A name in braces in the command, such as `{elf}`, which is replaced for each run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Placeholder {
    /// `{elf}`: the path of the ELF to run.
    Elf,
    /// `{signature}`: the path of the file to which the simulator writes its results.
    Signature,
    /// `{memory}`: the path of the file in which the simulator keeps its RAM.
    Memory,
    /// The run's timing seed.
    Seed,
    /// The number of harts.
    Harts,
    /// The profile's ISA string, without Ztso.
    Isa,
    Xlen,
    /// The privilege modes: `m`, `mu` or `msu`.
    Modes,
    RamBase,
    RamSize,
    /// The number of PMP entries.
    PmpRegions,
    PmpGranularity,
}

/// The spelling of each placeholder.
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

/// A piece of one command-line argument: literal text, or a placeholder.
#[derive(Debug, PartialEq, Eq)]
enum Token {
    Text(String),
    Value(Placeholder),
}

/// One command-line argument, before its placeholders are filled.
type Argument = Vec<Token>;

/// An outside simulator's command line, parsed, with its placeholders still to be filled.
pub struct CommandTemplate {
    /// The program's name, as the user wrote it.
    name: String,
    /// The simulator's executable.
    program: PathBuf,
    arguments: Vec<Argument>,
}

impl CommandTemplate {
    pub fn new(command: &str, profile: &Profile) -> Result<CommandTemplate, ExecError> {
        let (name, arguments) = parse_command(command, profile).map_err(ExecError::Usage)?;
        let program = which::which(&name).map_err(|_| ExecError::Start {
            program: name.clone(),
            cause: io::Error::other("there is no such executable, here or on PATH"),
        })?;
        Ok(CommandTemplate {
            name,
            program,
            arguments,
        })
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Whether the simulator keeps its RAM in a file, in place of writing a signature.
    pub fn maps_memory(&self) -> bool {
        has_placeholder(&self.arguments, Placeholder::Memory)
    }

    /// Whether the command tells the simulator how much RAM to have.
    pub fn sets_ram_size(&self) -> bool {
        has_placeholder(&self.arguments, Placeholder::RamSize)
    }

    /// The arguments for one run, with every placeholder replaced by its value.
    pub fn fill(&self, profile: &Profile, scratch: &RunFolder, timing_seed: u32) -> Vec<OsString> {
        let fill_word = |word: &Argument| {
            let is_list = word
                .iter()
                .any(|p| matches!(p, Token::Text(text) if text.contains(',')));
            let fill_token = |token: &Token| match token {
                Token::Text(text) => text.into(),
                Token::Value(Placeholder::Memory) if is_list => {
                    double_commas(scratch.memory().as_os_str())
                }
                Token::Value(placeholder) => placeholder.value(profile, scratch, timing_seed),
            };
            word.iter().map(fill_token).collect()
        };
        self.arguments.iter().map(fill_word).collect()
    }

    /// The program's name and `arguments`, quoted as for a shell, to show in a message.
    pub fn show(&self, arguments: &[OsString]) -> String {
        let arguments = arguments.iter().map(|word| word.to_string_lossy());
        shell_words::join(std::iter::once(self.name.as_str().into()).chain(arguments))
    }
}

impl Placeholder {
    /// The text that replaces this placeholder in one run.
    fn value(self, profile: &Profile, scratch: &RunFolder, timing_seed: u32) -> OsString {
        match self {
            Self::Elf => scratch.elf().into(),
            Self::Signature => scratch.signature().into(),
            Self::Memory => scratch.memory().into(),
            Self::Seed => timing_seed.to_string().into(),
            Self::Harts => profile.harts.to_string().into(),
            Self::Isa => profile.isa.without_ztso().to_string().into(),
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

/// Doubles each comma, which is how QEMU's comma-separated options escape one.
fn double_commas(text: &OsStr) -> OsString {
    let parts: Vec<_> = text.as_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec(parts.join(&b",,"[..]))
}

fn has_placeholder(words: &[Argument], placeholder: Placeholder) -> bool {
    words
        .iter()
        .flatten()
        .any(|token| *token == Token::Value(placeholder))
}

/// Splits `command` into the program's name and its arguments. If no argument holds `{elf}`, the
/// profile's `exec.arguments` are appended.
fn parse_command(command: &str, profile: &Profile) -> Result<(String, Vec<Argument>), UsageError> {
    let words = split(command)?;
    let (name, rest) = words.split_first().ok_or(UsageError::MissingCommand)?;
    let mut arguments = parse_all(rest)?;
    if let Some(exec) = &profile.exec
        && !has_placeholder(&arguments, Placeholder::Elf)
    {
        let added = split(&exec.arguments).and_then(|words| parse_all(&words));
        arguments.extend(added.map_err(|cause| UsageError::ProfileArguments {
            profile: profile.name.clone(),
            cause: Box::new(cause),
        })?);
    }
    let command = command.to_owned();
    if !has_placeholder(&arguments, Placeholder::Elf) {
        let profile = profile.name.clone();
        return Err(UsageError::NoElf { command, profile });
    }
    if has_placeholder(&arguments, Placeholder::Signature)
        == has_placeholder(&arguments, Placeholder::Memory)
    {
        return Err(UsageError::NoResultFile { command });
    }
    Ok((name.clone(), arguments))
}

/// Splits `text` into words, as a shell does.
fn split(text: &str) -> Result<Vec<String>, UsageError> {
    shell_words::split(&text.replace("\r\n", "\n")).map_err(|cause| UsageError::Quoting {
        text: text.to_owned(),
        cause,
    })
}

/// Splits each of `words` into text and placeholders.
fn parse_all(words: &[String]) -> Result<Vec<Argument>, UsageError> {
    words.iter().map(|word| parse(word)).collect()
}

/// Splits a word into text and placeholders. Braces round anything but a name are text,
/// and so is a shell's `${name}`.
fn parse(mut word: &str) -> Result<Argument, UsageError> {
    let mut tokens = Vec::new();
    while let Some(open) = word.find('{') {
        let (before, rest) = word.split_at(open);
        let is_name = |c: char| c.is_ascii_alphabetic() || c == '_';
        let after = rest[1..].trim_start_matches(is_name);
        let name_length = rest.len() - after.len() - 1;
        if name_length == 0 || !after.starts_with('}') || before.ends_with('$') {
            tokens.push(Token::Text(word[..=open].into()));
            word = &rest[1..];
            continue;
        }
        let written = &rest[..name_length + 2];
        let known = PLACEHOLDERS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(written));
        let &(_, placeholder) = known.ok_or_else(|| UsageError::UnknownPlaceholder {
            written: written.to_owned(),
            known: PLACEHOLDERS.map(|(name, _)| name).into(),
        })?;
        tokens.extend([Token::Text(before.into()), Token::Value(placeholder)]);
        word = &after[1..];
    }
    tokens.push(Token::Text(word.into()));
    Ok(tokens)
}
