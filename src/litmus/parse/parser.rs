//! The state of the litmus parser, and the parsing of the registers, variables and values that any
//! part of a test can name.

use std::collections::{BTreeMap, BTreeSet};

use super::scanner::{Scanner, excerpt, is_word_char};
use crate::isa::{Reg, RegFile};
use crate::litmus::error::{Cause, Malformed};
use crate::litmus::test::{Location, Test, Type, Variable, code_address, variable_address};
use crate::litmus::warning::{Warning, WarningKind};

const MAX_VARIABLES: usize = 256;
const MAX_WARNINGS: usize = 20;

/// How the text parsed so far has named variables and registers.
#[derive(Default)]
pub struct Mentions {
    /// The line of the latest mention of each variable.
    pub lines: BTreeMap<usize, usize>,
    /// The variables whose addresses were used as values.
    pub addressed: BTreeSet<usize>,
    /// The value that the initial state explicitly gave each location.
    pub initial_values: BTreeMap<Location, u64>,
}

/// The state of parsing one litmus test.
pub struct Parser<'a> {
    pub scanner: Scanner<'a>,
    /// The test as far as it has been parsed.
    pub test: Test,
    /// Where the text has named variables and registers so far, for warnings about unused ones.
    pub mentions: Mentions,
}

impl Parser<'_> {
    /// Adds a warning on the line of the token that was read last.
    pub fn warn(&mut self, kind: WarningKind) {
        if self.test.warnings.len() < MAX_WARNINGS {
            let line = self.scanner.last_line();
            self.test.warnings.push(Warning { line, kind });
        }
    }

    pub fn warn_if_too_wide(&mut self, ty: Type, value: u64) {
        if !ty.has_room_for(value) {
            let bits = 8 * ty.size();
            self.warn(WarningKind::ValueTooWide { value, bits });
        }
    }

    /// The address of the label `name` in `thread`, if it has one.
    pub fn label(&self, thread: usize, name: &str) -> Option<u64> {
        let (_, statement) = self.test.threads[thread]
            .labels
            .iter()
            .find(|(label, _)| label == name)?;
        Some(code_address(thread, *statement))
    }

    /// Parses the thread number `0:` or `P0:` before a register or a label, if it comes next.
    pub fn thread(&mut self) -> Result<Option<usize>, Malformed> {
        let mut ahead = self.scanner;
        let word = ahead.peek_word();
        ahead.take(word.len());
        let Some(thread) = word
            .strip_prefix(['P', 'p'])
            .unwrap_or(word)
            .parse()
            .ok()
            .filter(|_| ahead.eat(":"))
        else {
            return Ok(None);
        };
        self.scanner = ahead;
        if thread >= self.test.threads.len() {
            return Err(self.scanner.error(Cause::UnknownThread(thread)));
        }
        Ok(Some(thread))
    }

    /// Parses a thread's number and a register, such as `0:x5`, if they come next.
    pub fn register(&mut self) -> Result<Option<(usize, Reg)>, Malformed> {
        let Some(thread) = self.thread()? else {
            return Ok(None);
        };
        let name = self.scanner.word("a register")?;
        let register = Reg::parse(name, RegFile::Int);
        let register =
            register.ok_or_else(|| self.scanner.error(Cause::UnknownRegister(excerpt(name))))?;
        Ok(Some((thread, register)))
    }

    /// Parses a variable's name and returns its index. The first mention creates the variable.
    pub fn variable(&mut self) -> Result<usize, Malformed> {
        if !self
            .scanner
            .rest()
            .starts_with(|c: char| is_word_char(c) && !c.is_ascii_digit())
        {
            return Err(self
                .scanner
                .unexpected("a variable, or a register such as `0:x5`"));
        }
        let name = self.scanner.word("a variable")?;
        let variables = &mut self.test.variables;
        let known = variables.iter().position(|variable| variable.name == name);
        let number = known.unwrap_or(variables.len());
        self.mentions.lines.insert(number, self.scanner.last_line());
        if let Some(known) = known {
            return Ok(known);
        }
        if variables.len() == MAX_VARIABLES {
            return Err(self.scanner.error(Cause::TooManyVariables {
                limit: MAX_VARIABLES,
            }));
        }
        variables.push(Variable {
            name: name.into(),
            ty: Type::Undeclared,
            is_array: false,
            initial: vec![0],
        });
        Ok(number)
    }

    /// Parses an index `[n]` into the array `variable`, if one comes next.
    pub fn element(&mut self, variable: usize) -> Result<Option<usize>, Malformed> {
        if !self.scanner.eat("[") {
            return Ok(None);
        }
        let (element, variable) = (self.scanner.number()?, &self.test.variables[variable]);
        if element >= variable.initial.len() as u64 {
            return Err(self.scanner.error(Cause::UnknownElement {
                variable: variable.name.clone(),
                element,
            }));
        }
        self.scanner.expect("]").map(|()| Some(element as usize))
    }

    /// Parses a number, or the address of a variable or a label.
    pub fn value(&mut self) -> Result<u64, Malformed> {
        if let Some(thread) = self.thread()? {
            let quoted = self.scanner.eat("\"");
            let name = self.scanner.word("a label")?;
            if quoted {
                self.scanner.expect("\"")?;
            }
            return self.label(thread, name).ok_or_else(|| {
                self.scanner.error(Cause::UnknownLabel {
                    thread,
                    label: excerpt(name),
                })
            });
        }
        if self
            .scanner
            .rest()
            .starts_with(|c: char| c == '-' || c.is_ascii_digit())
        {
            return self.scanner.number();
        }
        if !self.scanner.eat("&") && self.scanner.peek_word().is_empty() {
            return Err(self.scanner.unexpected("a value"));
        }
        let variable = self.variable()?;
        self.mentions.addressed.insert(variable);
        let element = self.element(variable)?.unwrap_or(0) as u64;
        let offset = if self.scanner.eat("+") {
            self.scanner.number()?
        } else {
            0
        };
        Ok((variable_address(variable)
            + element * u64::from(self.test.variables[variable].ty.size()))
        .wrapping_add(offset))
    }

    /// Parses one value, or at most `room` of them in braces.
    pub fn values(&mut self, room: usize) -> Result<Vec<u64>, Malformed> {
        let braced = self.scanner.eat("{");
        let mut values = vec![self.value()?];
        while braced && !self.scanner.eat("}") {
            self.scanner.expect(",")?;
            values.push(self.value()?);
            if values.len() > room {
                return Err(self.scanner.error(Cause::TooManyValues { limit: room }));
            }
        }
        Ok(values)
    }
}
