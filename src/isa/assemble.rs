//! A small assembler for the firmware, which is assembled anew for each program.
//!
//! It reads GNU syntax: named and numeric labels, `#`, `//` and `/* */` comments, `;` between
//! statements, and `.byte`, `.half`, `.word`, `.dword`, `.zero`, `.align`, `.balign`, `.equ`,
//! `.set`, `.org`, `.if`, `.else`, `.rept`, `.irp` and `.macro`. `lx` and `sx` load and store a
//! whole register, `XLEN` is its width in bits and `XBYTES` in bytes. Operators bind as in C.
//! Nothing is compressed. There is one section, in which `.org` may also move backwards, as GNU's
//! does between subsections.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::encoding::encode;
use super::error::{AsmError, SyntaxError};
use super::expression::is_name_char;
use super::inst::Inst;
use super::macros::Macro;
use super::parse::InstParser;
use super::register::Reg;
use super::statement::{Statement, block_bounds, split_statements};
use super::xlen::Xlen;

/// The limit on the output in bytes, and on the count of a `.rept`.
const MAX_SIZE: i64 = 1 << 24;
/// The most bytes of text that blocks and macros may expand to.
const MAX_EXPANSION: usize = 1 << 28;
/// The deepest nesting of blocks and macros.
const MAX_NESTING: usize = 64;

/// The constants and register names that the caller defines for the assembly source.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// The value of each constant, by name.
    values: FxHashMap<Cow<'static, str>, u64>,
    /// The integer register that each extra name stands for.
    registers: FxHashMap<Cow<'static, str>, Reg>,
}

impl Symbols {
    /// Defines a constant for the source to use.
    pub fn with_value(mut self, name: impl Into<Cow<'static, str>>, value: u64) -> Symbols {
        self.values.insert(name.into(), value);
        self
    }

    /// Defines another name for an integer register. It takes precedence over an ABI name.
    pub fn with_register(mut self, name: impl Into<Cow<'static, str>>, register: Reg) -> Symbols {
        self.registers.insert(name.into(), register);
        self
    }
}

/// The machine code of a source, and its labels.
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
        numeric_labels: Vec::new(),
        variables: Vec::new(),
        deferred: Vec::new(),
        macros: Vec::new(),
        position: 0,
        expanded: 0,
        nesting: 0,
    };
    assembler.block(&split_statements(source))?;
    assembler.resolve_deferred()?;
    Ok(assembler.output)
}

/// A statement that refers to a later label, with the state needed to assemble it at the end.
struct Deferred {
    /// The number of the statement's line in the source.
    line: usize,
    /// The statement's source text.
    text: String,
    /// Where the statement's bytes go in the output.
    offset: usize,
    /// How many numeric labels precede the statement, which decides what `1b` and `1f` mean.
    labels_before: usize,
    /// The symbols of `.equ` and `.set`, as they stood at the statement.
    variables: Vec<(String, i64)>,
}

/// The state of the assembler while it goes through one source.
struct Assembler<'a> {
    /// The address of the output's first byte.
    origin: u64,
    xlen: Xlen,
    /// The constants and register names that the caller has defined.
    symbols: &'a Symbols,
    /// The machine code and the named labels so far.
    output: Assembled,
    /// Numeric labels and their addresses, in order.
    numeric_labels: Vec<(u32, u64)>,
    /// The symbols that `.equ` and `.set` have defined.
    variables: Vec<(String, i64)>,
    /// The statements that refer to a later label, and so are assembled at the end.
    deferred: Vec<Deferred>,
    /// The macros that `.macro` has defined so far.
    macros: Vec<Macro>,
    /// The offset in the output of the next byte.
    position: usize,
    /// The bytes of text processed so far, with blocks and macros expanded.
    expanded: usize,
    /// The current depth of blocks and macros.
    nesting: usize,
}

/// The machine code or data of one statement.
type Bytes = smallvec::SmallVec<[u8; 32]>;

/// The bytes of each value of a data directive such as `.word`. `None` for any other name.
fn data_size(directive: &str) -> Option<usize> {
    let sizes = [(".byte", 1), (".half", 2), (".word", 4), (".dword", 8)];
    sizes
        .into_iter()
        .find(|(name, _)| *name == directive)
        .map(|(_, size)| size)
}

impl Assembler<'_> {
    /// Assembles the statements of one block, within the limits on expansion and nesting.
    fn block(&mut self, statements: &[Statement]) -> Result<(), AsmError> {
        let Some(first) = statements.first() else {
            return Ok(());
        };
        self.expanded += statements.iter().map(|s| s.text.len()).sum::<usize>();
        if self.expanded > MAX_EXPANSION || self.nesting == MAX_NESTING {
            return Err(first.error(SyntaxError::ExpansionTooLarge));
        }
        self.nesting += 1;
        self.statements(statements)?;
        self.nesting -= 1;
        Ok(())
    }

    /// Assembles statements in order, and expands `.if`, `.rept`, `.irp` and macros.
    fn statements(&mut self, mut statements: &[Statement]) -> Result<(), AsmError> {
        while let Some(&statement) = statements.first() {
            let (head, rest) = statement.split();
            if let Some(called) = self.macros.iter().find(|known| known.name == head) {
                let (texts, line) = (called.expand(rest), statement.line);
                self.block(&Vec::from_iter(
                    texts.iter().map(|text| Statement { line, text }),
                ))?;
                statements = &statements[1..];
                continue;
            }
            if !matches!(head, ".if" | ".rept" | ".irp" | ".macro") {
                self.statement(statement)
                    .map_err(|cause| statement.error(cause))?;
                statements = &statements[1..];
                continue;
            }
            let (else_index, end) = block_bounds(statements)?;
            let body = &statements[1..else_index.unwrap_or(end)];
            match head {
                ".irp" => self.expand_irp(rest, body)?,
                ".macro" => self.macros.push(Macro::new(rest, body)),
                ".rept" if body.is_empty() => {}
                ".rept" => {
                    for _ in 0..self.count(rest).map_err(|cause| statement.error(cause))? {
                        self.block(body)?;
                    }
                }
                _ if self.value(rest).map_err(|cause| statement.error(cause))? != 0 => {
                    self.block(body)?
                }
                _ => self
                    .block(&statements[else_index.map_or(end, |else_index| else_index + 1)..end])?,
            }
            statements = &statements[end + 1..];
        }
        Ok(())
    }

    /// Expands `.irp name, a, b`: the body once for each value, which replaces `\name`.
    fn expand_irp(&mut self, arguments: &str, body: &[Statement]) -> Result<(), AsmError> {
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

    /// Assembles one label, instruction or directive that is not a block or a macro call.
    fn statement(&mut self, statement: Statement) -> Result<(), SyntaxError> {
        if let Some(label) = statement.text.strip_suffix(':') {
            return self.label(label);
        }
        match statement.split() {
            (".text" | ".data" | ".globl" | ".global" | ".option" | ".section" | ".size", _) => {}
            (".org", offset) => self.position = self.count(offset)?,
            (".equ" | ".set", arguments) => {
                let (name, value) = arguments
                    .split_once(',')
                    .ok_or(SyntaxError::ExpectedNameAndValue)?;
                let value = self.value(value)?;
                self.variables.retain(|(old, _)| old != name.trim());
                self.variables.push((name.trim().into(), value));
            }
            (".zero" | ".space", count) => self.write(&vec![0; self.count(count)?]),
            (".align" | ".p2align", power) => self.align(1 << self.count(power)?.min(24)),
            (".balign", bytes) => self.align(self.count(bytes)?.max(1) as u64),
            _ => self.emit(statement)?,
        }
        match self.output.bytes.len() as i64 {
            ..=MAX_SIZE => Ok(()),
            _ => Err(SyntaxError::OutputTooLarge { limit: MAX_SIZE }),
        }
    }

    /// The address of the next byte of output.
    fn pc(&self) -> u64 {
        self.origin + self.position as u64
    }

    /// Puts `bytes` into the output at the current position, and moves past them.
    fn write(&mut self, bytes: &[u8]) {
        let (output, end) = (&mut self.output.bytes, self.position + bytes.len());
        output.resize(end.max(output.len()), 0);
        output[self.position..end].copy_from_slice(bytes);
        self.position = end;
    }

    /// Defines a named or numeric label at the current address.
    fn label(&mut self, name: &str) -> Result<(), SyntaxError> {
        let pc = self.pc();
        if let Ok(number) = name.parse() {
            self.numeric_labels.push((number, pc));
        } else if name.is_empty() || !name.chars().all(is_name_char) {
            return Err(SyntaxError::BadLabel(name.into()));
        } else if self.output.labels.insert(name.into(), pc).is_some() {
            return Err(SyntaxError::DuplicateLabel(name.into()));
        }
        Ok(())
    }

    /// Pads the output to a multiple of `boundary` with `nop`s, so that the padding can be
    /// executed.
    fn align(&mut self, boundary: u64) {
        while !self.pc().is_multiple_of(boundary) {
            let byte = encode(Inst::NOP).to_le_bytes()[self.pc() as usize % 4];
            self.write(&[byte]);
        }
    }

    /// Assembles an instruction or data, or defers it if it names a label that is not yet defined.
    fn emit(&mut self, statement: Statement) -> Result<(), SyntaxError> {
        let offset = self.position;
        let mut undefined = false;
        let mut lookup = |name: &str| {
            let value = self.lookup(name, self.numeric_labels.len());
            undefined |= value.is_none();
            value
        };
        let (head, rest) = statement.split();
        match self.encode_statement(statement, offset, &mut lookup) {
            Ok(bytes) => self.write(&bytes),
            // The length of `li` depends on its value, so `li` cannot refer to a later label.
            Err(_) if undefined && head != "li" => {
                let length = match data_size(head) {
                    Some(size) => size * rest.split(',').count(),
                    None if matches!(head, "la" | "lla" | "call") => 8,
                    None => 4,
                };
                self.write(&vec![0; length]);
                self.deferred.push(Deferred {
                    line: statement.line,
                    text: statement.text.into(),
                    offset,
                    labels_before: self.numeric_labels.len(),
                    variables: self.variables.clone(),
                });
            }
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    /// Assembles the statements that referred to later labels, now that all labels are known.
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
                variable_value(&variables, name).or_else(|| self.lookup(name, labels_before))
            };
            let bytes = self
                .encode_statement(statement, offset, &mut lookup)
                .map_err(|cause| statement.error(cause))?;
            self.output.bytes[offset..][..bytes.len()].copy_from_slice(&bytes);
        }
        Ok(())
    }

    /// What an instruction or a data directive assembles to.
    fn encode_statement(
        &self,
        statement: Statement,
        offset: usize,
        lookup: &mut dyn FnMut(&str) -> Option<i64>,
    ) -> Result<Bytes, SyntaxError> {
        let alias = |name: &str| self.symbols.registers.get(name).copied();
        let mut parser = InstParser {
            pc: self.origin + offset as u64,
            xlen: self.xlen,
            lookup,
            alias: &alias,
        };
        let mut bytes = Bytes::new();
        let (head, rest) = statement.split();
        if let Some(size) = data_size(head) {
            for value in rest.split(',') {
                bytes.extend_from_slice(&parser.value(value)?.to_le_bytes()[..size]);
            }
            return Ok(bytes);
        }
        for inst in parser.instruction(statement.text)? {
            if (inst.aq || inst.rl) && inst.op.has_offset() {
                return Err(SyntaxError::NoEncoding(head.into()));
            }
            bytes.extend_from_slice(&encode(inst).to_le_bytes());
        }
        Ok(bytes)
    }

    /// The value of a symbol or label, for a statement that follows `labels_before` numeric labels.
    fn lookup(&self, name: &str, labels_before: usize) -> Option<i64> {
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            let (number, direction) = name.split_at(name.len() - 1);
            let number: u32 = number.parse().ok()?;
            let (before, after) = self.numeric_labels.split_at(labels_before);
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
            _ => {
                variable_value(&self.variables, name).or_else(|| given().map(|&value| value as i64))
            }
        }
    }

    /// Evaluates an expression at the current position.
    fn value(&self, text: &str) -> Result<i64, SyntaxError> {
        let lookup = &mut |name: &str| self.lookup(name, self.numeric_labels.len());
        InstParser {
            pc: self.pc(),
            xlen: self.xlen,
            lookup,
            alias: &|_| None,
        }
        .value(text)
    }

    /// Evaluates an expression that must be a size or a count, from 0 to `MAX_SIZE`.
    fn count(&self, text: &str) -> Result<usize, SyntaxError> {
        match self.value(text)? {
            count @ 0..=MAX_SIZE => Ok(count as usize),
            count => Err(SyntaxError::CountOutOfRange {
                count,
                limit: MAX_SIZE,
            }),
        }
    }
}

/// The value that `.equ` or `.set` gave to `name`, if any.
fn variable_value(variables: &[(String, i64)], name: &str) -> Option<i64> {
    variables
        .iter()
        .find(|(known, _)| known == name)
        .map(|&(_, value)| value)
}
