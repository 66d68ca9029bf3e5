//! Builds an ELF from an assembly file: with GNU binutils, or without them with the built-in
//! assembler.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use super::{
    executable::{HEADER_SYMBOL, ROUNDS_SYMBOL},
    file::{self, Section, Symbol},
};
use crate::{
    input,
    isa::{self, Extension, Isa, Symbols, Xlen},
    process,
    profile::Profile,
};

/// The prefixes that distributions give to RISC-V binutils, in the order in which they are tried.
const PREFIXES: [&str; 6] = [
    "riscv64-unknown-elf-",
    "riscv64-linux-gnu-",
    "riscv64-elf-",
    "riscv64-unknown-linux-gnu-",
    "riscv32-unknown-elf-",
    "riscv-none-elf-",
];
/// The longest that one run of GNU `as` or `ld` may take.
const TOOL_TIMEOUT: Duration = Duration::from_secs(60);
/// How many lines of a tool's error output are shown.
const SHOWN_LINES: usize = 10;

/// The extensions that binutils 2.40 know, as `-march` names them.
const GNU_EXTENSIONS: [(Extension, &str); 15] = [
    (Extension::M, "m"),
    (Extension::A, "a"),
    (Extension::F, "f"),
    (Extension::D, "d"),
    (Extension::C, "c"),
    (Extension::Zicbom, "_zicbom"),
    (Extension::Zicbop, "_zicbop"),
    (Extension::Zicboz, "_zicboz"),
    (Extension::Zicsr, "_zicsr"),
    (Extension::Zifencei, "_zifencei"),
    (Extension::Zawrs, "_zawrs"),
    (Extension::Zba, "_zba"),
    (Extension::Zbb, "_zbb"),
    (Extension::Zbs, "_zbs"),
    (Extension::Svinval, "_svinval"),
];

/// Why an assembly file cannot be built into an ELF.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("{tool} refuses it:{output}")]
    Refused { tool: String, output: String },
    #[error("{tool} did not end within {TOOL_TIMEOUT:?}")]
    Timeout { tool: String },
    /// A tool of binutils cannot be run.
    #[error("cannot run binutils: {0}")]
    Tool(#[from] io::Error),
    /// The built-in assembler refuses the source.
    #[error("{0}\nThis is the built-in assembler, which reads only plain files. GNU's is used if {first}as is on PATH", first = PREFIXES[0])]
    Syntax(#[from] isa::AsmError),
    /// The ELF file cannot be laid out.
    #[error("cannot lay out the ELF: {0}")]
    File(#[from] object::write::Error),
}

/// Whether GNU `as` takes the instructions of `extension` under the `-march` of [`gnu_commands`].
pub fn gnu_as_supports(extension: Extension, isa: Isa) -> bool {
    let named = match extension {
        Extension::I | Extension::Privileged => return true,
        Extension::Zmmul => Extension::M,
        Extension::Zaamo | Extension::Zalrsc => Extension::A,
        other => other,
    };
    isa.has(named) && GNU_EXTENSIONS.iter().any(|&(known, _)| known == named)
}

/// The binutils commands, as tool and arguments, that build `NAME.elf` from `NAME.S` at the start
/// of RAM.
fn gnu_steps(profile: &Profile, name: &str) -> [(&'static str, String); 2] {
    let extensions = GNU_EXTENSIONS
        .iter()
        .filter(|(extension, _)| profile.isa.has(*extension));
    let extensions: String = extensions.map(|&(_, name)| name).collect();
    let (bits, base) = (profile.xlen().bits(), profile.memory.ram_base);
    let abi = match profile.xlen() {
        Xlen::Rv32 => "ilp32",
        Xlen::Rv64 => "lp64",
    };
    [
        (
            "as",
            format!("-march=rv{bits}i{extensions} -mabi={abi} -o {name}.o {name}.S"),
        ),
        (
            "ld",
            format!("-m elf{bits}lriscv -n --no-relax -Ttext={base:#x} -o {name}.elf {name}.o"),
        ),
    ]
}

/// The shell commands that build `NAME.elf` from `NAME.S`.
pub fn gnu_commands(profile: &Profile, name: &str) -> [String; 2] {
    gnu_steps(profile, name).map(|(tool, arguments)| format!("{}{tool} {arguments}", PREFIXES[0]))
}

/// The ELF of `source`, linked at the start of RAM. Its `.include` looks in `folder`.
pub fn build(
    source: &str,
    folder: Option<&Path>,
    profile: &Profile,
) -> Result<Vec<u8>, BuildError> {
    let has = |prefix: &str, tool| which::which(format!("{prefix}{tool}")).is_ok();
    match PREFIXES
        .into_iter()
        .find(|prefix| has(prefix, "as") && has(prefix, "ld"))
    {
        Some(prefix) => with_binutils(prefix, source, folder, profile),
        None => with_own_assembler(source, profile),
    }
}

/// Builds the ELF with the GNU `as` and `ld` whose names start with `prefix`.
fn with_binutils(
    prefix: &str,
    source: &str,
    folder: Option<&Path>,
    profile: &Profile,
) -> Result<Vec<u8>, BuildError> {
    let scratch = tempfile::TempDir::with_prefix("hartfuzz-as-")?;
    let path = |name: &str| scratch.path().join(name);
    fs::write(path("test.S"), format!("{source}\n"))?;
    let folder = folder.map(std::path::absolute).transpose()?;
    for (tool, arguments) in gnu_steps(profile, "test") {
        let mut command = Command::new(format!("{prefix}{tool}"));
        command
            .args(arguments.split(' '))
            .current_dir(scratch.path());
        if let Some(folder) = folder.as_ref().filter(|_| tool == "as") {
            command.arg("-I").arg(folder);
        }
        run_tool(command, path("output"))?;
    }
    Ok(fs::read(path("test.elf"))?)
}

/// Runs a tool of binutils, with its error output in the file `log`. A failure quotes that file.
fn run_tool(mut command: Command, log: PathBuf) -> Result<(), BuildError> {
    let tool = command.get_program().to_string_lossy().into_owned();
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log)?);
    process::terminate_with_parent(&mut command);
    let (mut child, start) = (command.spawn()?, Instant::now());
    loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(_) => break,
            None if start.elapsed() < TOOL_TIMEOUT => thread::sleep(Duration::from_millis(2)),
            None => {
                child.kill()?;
                child.wait()?;
                return Err(BuildError::Timeout { tool });
            }
        }
    }
    let lines = io::BufRead::lines(io::BufReader::new(input::decode(File::open(log)?)));
    let lines = lines.map_while(Result::ok).take(SHOWN_LINES);
    let show = |line: String| match line.strip_prefix("test.S:") {
        Some(" Assembler messages:") => String::new(),
        Some(rest) => format!("\n  line {rest}"),
        None => format!("\n  {line}"),
    };
    Err(BuildError::Refused {
        tool,
        output: lines.map(show).collect(),
    })
}

/// Builds the ELF with hartfuzz's built-in assembler.
pub fn with_own_assembler(source: &str, profile: &Profile) -> Result<Vec<u8>, BuildError> {
    let base = profile.memory.ram_base;
    let assembled = isa::assemble(source, base, profile.xlen(), &Symbols::default())?;
    let symbol = |name| {
        let address = *assembled.labels.get(name)?;
        Some(Symbol {
            name,
            address,
            size: 8,
        })
    };
    let symbols = ["tohost", "fromhost", HEADER_SYMBOL, ROUNDS_SYMBOL].map(symbol);
    let symbols = Vec::from_iter(symbols.into_iter().flatten());
    let entry = assembled.labels.get("_start").copied().unwrap_or(base);
    let text = Section::code(".text", base, assembled.bytes);
    Ok(file::write(profile.isa, entry, &[text], &symbols)?)
}
