//! A small assembler for the firmware, which is assembled anew for each program.
//!
//! It reads GNU syntax: named and numeric labels, `#`, `//` and `/* */` comments, `;` between
//! statements, and `.byte`, `.half`, `.word`, `.dword`, `.zero`, `.align`, `.balign`, `.equ`, `.set`,
//! `.if`, `.else`, `.rept` and `.irp`. `lx` and `sx` load and store a whole register, `XLEN` is its
//! width in bits and `XBYTES` in bytes. Operators bind as in C. Nothing is compressed.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Class, Inst, Reg, Xlen, encode, expression::is_name_char, parse::Reader};

/// Limits both the bytes made and the repeats of a block.
const LARGEST: i64 = 1 << 24;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct AsmError {
    pub line: usize,
    pub cause: String,
}

/// The names that a caller gives to a source.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    values: FxHashMap<Cow<'static, str>, u64>,
    registers: FxHashMap<Cow<'static, str>, Reg>,
}

impl Symbols {
    pub fn value(mut self, name: impl Into<Cow<'static, str>>, value: u64) -> Symbols {
        self.values.insert(name.into(), value);
        self
    }

    /// Another name for an integer register. It hides an ABI name.
    pub fn register(mut self, name: impl Into<Cow<'static, str>>, register: Reg) -> Symbols {
        self.registers.insert(name.into(), register);
        self
    }
}

#[derive(Clone, Debug, Default)]
pub struct Assembled {
    pub bytes: Vec<u8>,
    /// The address of each named label.
    pub labels: FxHashMap<String, u64>,
}

/// Assembles `source` for the address `origin`.
pub fn assemble(
    source: &str,
    origin: u64,
    xlen: Xlen,
    symbols: &Symbols,
) -> Result<Assembled, AsmError> {
    let mut assembler = Assembler {
        origin,
        xlen,
        symbols,
        output: Assembled::default(),
        numbered: Vec::new(),
        variables: Vec::new(),
        deferred: Vec::new(),
    };
    assembler.block(&statements(source))?;
    assembler.resolve_deferred()?;
    Ok(assembler.output)
}

#[derive(Clone, Copy)]
struct Statement<'a> {
    line: usize,
    text: &'a str,
}

impl<'a> Statement<'a> {
    fn split(self) -> (&'a str, &'a str) {
        let (head, rest) = self.text.split_once([' ', '\t']).unwrap_or((self.text, ""));
        (head, rest.trim())
    }

    fn error(self, cause: String) -> AsmError {
        AsmError {
            line: self.line,
            cause,
        }
    }
}

/// Drops the comments, and makes each label a statement of its own.
fn statements(source: &str) -> Vec<Statement<'_>> {
    let mut statements = Vec::new();
    let (mut rest, mut line) = (source, 1);
    while !rest.is_empty() {
        let bytes = rest.as_bytes();
        let ends = |&i: &usize| match bytes[i] {
            b'\n' | b';' | b'#' | b':' => true,
            b'/' => matches!(bytes.get(i + 1), Some(b'/' | b'*')),
            _ => false,
        };
        let end = (0..bytes.len()).find(ends).unwrap_or(bytes.len());
        let (text, after) = rest.split_at(end + usize::from(bytes.get(end) == Some(&b':')));
        if !text.trim().is_empty() {
            statements.push(Statement {
                line,
                text: text.trim(),
            });
        }
        let skipped = match after.as_bytes() {
            [b'/', b'*', ..] => after.find("*/").map_or(after.len(), |end| end + 2),
            [b'#', ..] | [b'/', b'/', ..] => after.find('\n').unwrap_or(after.len()),
            [b'\n' | b';', ..] => 1,
            _ => 0,
        };
        line += after[..skipped].bytes().filter(|&c| c == b'\n').count();
        rest = &after[skipped..];
    }
    statements
}

/// The positions of the `.else`, if any, and of the end of the block that opens `statements`.
fn block_bounds(statements: &[Statement]) -> Result<(Option<usize>, usize), AsmError> {
    let (mut depth, mut middle) = (0, None);
    for (index, statement) in statements
        .iter()
        .enumerate()
        .filter(|(_, s)| s.text.starts_with('.'))
    {
        match statement.split().0 {
            ".if" | ".rept" | ".irp" => depth += 1,
            ".else" if depth == 1 => middle = Some(index),
            ".endif" | ".endr" if depth == 1 => return Ok((middle, index)),
            ".endif" | ".endr" => depth -= 1,
            _ => {}
        }
    }
    Err(statements[0].error("this block is never closed".into()))
}

/// A statement that names a label further on, and its surroundings.
struct Deferred {
    line: usize,
    text: String,
    offset: usize,
    labels_before: usize,
    variables: Vec<(String, i64)>,
}

struct Assembler<'a> {
    origin: u64,
    xlen: Xlen,
    symbols: &'a Symbols,
    output: Assembled,
    /// Numeric labels and their addresses, in order.
    numbered: Vec<(u32, u64)>,
    variables: Vec<(String, i64)>,
    deferred: Vec<Deferred>,
}

type Bytes = smallvec::SmallVec<[u8; 32]>;

fn data_size(directive: &str) -> Option<usize> {
    let sizes = [(".byte", 1), (".half", 2), (".word", 4), (".dword", 8)];
    sizes
        .into_iter()
        .find(|(name, _)| *name == directive)
        .map(|(_, size)| size)
}

impl Assembler<'_> {
    fn block(&mut self, mut statements: &[Statement]) -> Result<(), AsmError> {
        while let Some(&statement) = statements.first() {
            let (head, rest) = statement.split();
            if !matches!(head, ".if" | ".rept" | ".irp") {
                self.statement(statement)
                    .map_err(|cause| statement.error(cause))?;
                statements = &statements[1..];
                continue;
            }
            let (middle, end) = block_bounds(statements)?;
            let body = &statements[1..middle.unwrap_or(end)];
            match head {
                ".irp" => self.for_each(rest, body)?,
                ".rept" => {
                    for _ in 0..self.count(rest).map_err(|cause| statement.error(cause))? {
                        self.block(body)?;
                    }
                }
                _ if self.value(rest).map_err(|cause| statement.error(cause))? != 0 => {
                    self.block(body)?
                }
                _ => self.block(&statements[middle.map_or(end, |middle| middle + 1)..end])?,
            }
            statements = &statements[end + 1..];
        }
        Ok(())
    }

    /// `.irp name, a, b`: the body once for each value, which stands for `\name`.
    fn for_each(&mut self, arguments: &str, body: &[Statement]) -> Result<(), AsmError> {
        let mut arguments = arguments.split(',').map(str::trim);
        let name = format!("\\{}", arguments.next().unwrap_or_default());
        for value in arguments {
            let texts: Vec<_> = body.iter().map(|s| s.text.replace(&name, value)).collect();
            let copy = body
                .iter()
                .zip(&texts)
                .map(|(s, text)| Statement { line: s.line, text });
            self.block(&copy.collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: Statement) -> Result<(), String> {
        if let Some(label) = statement.text.strip_suffix(':') {
            return self.label(label);
        }
        match statement.split() {
            (".text" | ".globl" | ".global" | ".option" | ".section", _) => {}
            (".equ" | ".set", arguments) => {
                let (name, value) = arguments.split_once(',').ok_or("expected `name, value`")?;
                let value = self.value(value)?;
                self.variables.retain(|(old, _)| old != name.trim());
                self.variables.push((name.trim().into(), value));
            }
            (".zero" | ".space", count) => {
                let length = self.output.bytes.len() + self.count(count)?;
                self.output.bytes.resize(length, 0);
            }
            (".align" | ".p2align", power) => self.align(1 << self.count(power)?.min(24)),
            (".balign", bytes) => self.align(self.count(bytes)?.max(1) as u64),
            _ => self.emit(statement)?,
        }
        match self.output.bytes.len() as i64 {
            ..=LARGEST => Ok(()),
            _ => Err(format!("the output is over {LARGEST} bytes")),
        }
    }

    fn pc(&self) -> u64 {
        self.origin + self.output.bytes.len() as u64
    }

    fn label(&mut self, name: &str) -> Result<(), String> {
        let pc = self.pc();
        if let Ok(number) = name.parse() {
            self.numbered.push((number, pc));
        } else if name.is_empty() || !name.chars().all(is_name_char) {
            return Err(format!("`{name}` is not a label"));
        } else if self.output.labels.insert(name.into(), pc).is_some() {
            return Err(format!("`{name}` is defined twice"));
        }
        Ok(())
    }

    /// Pads with `nop`, so that code can run through.
    fn align(&mut self, boundary: u64) {
        while !self.pc().is_multiple_of(boundary) {
            let byte = encode(Inst::NOP).to_le_bytes()[self.pc() as usize % 4];
            self.output.bytes.push(byte);
        }
    }

    fn emit(&mut self, statement: Statement) -> Result<(), String> {
        let offset = self.output.bytes.len();
        let mut undefined = false;
        let mut lookup = |name: &str| {
            let value = self.lookup(name, self.numbered.len());
            undefined |= value.is_none();
            value
        };
        let (head, rest) = statement.split();
        match self.bytes(statement, offset, &mut lookup) {
            Ok(bytes) => self.output.bytes.extend_from_slice(&bytes),
            // The length of `li` depends on its value, so it cannot wait.
            Err(_) if undefined && head != "li" => {
                let length = match data_size(head) {
                    Some(size) => size * rest.split(',').count(),
                    None if matches!(head, "la" | "lla" | "call") => 8,
                    None => 4,
                };
                self.output.bytes.resize(offset + length, 0);
                self.deferred.push(Deferred {
                    line: statement.line,
                    text: statement.text.into(),
                    offset,
                    labels_before: self.numbered.len(),
                    variables: self.variables.clone(),
                });
            }
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    fn resolve_deferred(&mut self) -> Result<(), AsmError> {
        for Deferred {
            line,
            text,
            offset,
            labels_before,
            variables,
        } in std::mem::take(&mut self.deferred)
        {
            let statement = Statement { line, text: &text };
            let mut lookup = |name: &str| {
                variable(&variables, name).or_else(|| self.lookup(name, labels_before))
            };
            let bytes = self
                .bytes(statement, offset, &mut lookup)
                .map_err(|cause| statement.error(cause))?;
            self.output.bytes[offset..][..bytes.len()].copy_from_slice(&bytes);
        }
        Ok(())
    }

    /// What an instruction or a data directive assembles to.
    fn bytes(
        &self,
        statement: Statement,
        offset: usize,
        lookup: &mut dyn FnMut(&str) -> Option<i64>,
    ) -> Result<Bytes, String> {
        let alias = |name: &str| self.symbols.registers.get(name).copied();
        let mut reader = Reader {
            pc: self.origin + offset as u64,
            xlen: self.xlen,
            lookup,
            alias: &alias,
        };
        let mut bytes = Bytes::new();
        let (head, rest) = statement.split();
        if let Some(size) = data_size(head) {
            for value in rest.split(',') {
                bytes.extend_from_slice(&reader.value(value)?.to_le_bytes()[..size]);
            }
            return Ok(bytes);
        }
        for inst in reader.instruction(statement.text)? {
            if (inst.aq || inst.rl) && matches!(inst.op.class(), Class::Load | Class::Store) {
                return Err(format!("`{head}` has no encoding"));
            }
            bytes.extend_from_slice(&encode(inst).to_le_bytes());
        }
        Ok(bytes)
    }

    fn lookup(&self, name: &str, labels_before: usize) -> Option<i64> {
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            let (number, direction) = name.split_at(name.len() - 1);
            let number: u32 = number.parse().ok()?;
            let (before, after) = self.numbered.split_at(labels_before);
            let label = match direction {
                "b" => before.iter().rfind(|label| label.0 == number),
                "f" => after.iter().find(|label| label.0 == number),
                _ => None,
            };
            return label.map(|label| label.1 as i64);
        }
        let given = || {
            self.output
                .labels
                .get(name)
                .or_else(|| self.symbols.values.get(name))
        };
        match name {
            "XLEN" => Some(self.xlen.bits().into()),
            "XBYTES" => Some(self.xlen.bytes() as i64),
            _ => variable(&self.variables, name).or_else(|| given().map(|&value| value as i64)),
        }
    }

    fn value(&self, text: &str) -> Result<i64, String> {
        let lookup = &mut |name: &str| self.lookup(name, self.numbered.len());
        Reader {
            pc: self.pc(),
            xlen: self.xlen,
            lookup,
            alias: &|_| None,
        }
        .value(text)
    }

    fn count(&self, text: &str) -> Result<usize, String> {
        match self.value(text)? {
            count @ 0..=LARGEST => Ok(count as usize),
            count => Err(format!("{count} is not between 0 and {LARGEST}")),
        }
    }
}

fn variable(variables: &[(String, i64)], name: &str) -> Option<i64> {
    variables
        .iter()
        .find(|(known, _)| known == name)
        .map(|&(_, value)| value)
}
