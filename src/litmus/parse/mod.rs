//! Reads a litmus test: initial state, a column of code for each thread, and a condition.

mod ending;

use std::cell::Cell;

use super::Malformed;
use super::condition::{Proposition, Quantifier};
use super::scanner::{self, Scanner, excerpt, is_word_char};
use super::test::{
    Place, Statement, Test, Thread, Type, VARIABLE_PITCH, Variable, code_address, variable_address,
};
use crate::isa::{Class, File, Format, Inst, Op, Reg, Xlen, parse_instruction};

const MAX_THREADS: usize = 16;
const MAX_STATEMENTS: usize = 1000;
const MAX_VARIABLES: usize = 256;

pub fn parse(source: &str) -> Result<Test, Malformed> {
    let (text, name) = scanner::strip(source)?;
    let test = Test {
        name,
        variables: Vec::new(),
        threads: Vec::new(),
        places: Vec::new(),
        shown: Vec::new(),
        filter: Proposition::TRUE,
        quantifier: Quantifier::ForAll,
        condition: Proposition::TRUE,
    };
    let mut parser = Parser {
        scanner: Scanner::new(&text),
        test,
    };
    // The initial state names threads and labels, and the code names variables.
    let initial_state = parser.scanner;
    parser.skip_initial_state()?;
    let columns = parser.columns()?;
    let ending = std::mem::replace(&mut parser.scanner, initial_state);
    parser.initial_state()?;
    parser.assemble(&columns)?;
    parser.scanner = ending;
    parser.ending()?;
    Ok(parser.test)
}

/// A thread's instructions as written, each with its line.
type Column<'a> = Vec<(usize, &'a str)>;

struct Parser<'a> {
    scanner: Scanner<'a>,
    test: Test,
}

impl<'a> Parser<'a> {
    fn skip_initial_state(&mut self) -> Result<(), Malformed> {
        let mut depth = 0;
        let end = self.scanner.rest().find(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        });
        let end = end.ok_or_else(|| self.scanner.error("the initial state has no closing `}`"))?;
        self.scanner.take(end + 1);
        self.scanner.eat(";");
        Ok(())
    }

    fn columns(&mut self) -> Result<Vec<Column<'a>>, Malformed> {
        let mut columns: Vec<Column> = Vec::new();
        while columns.is_empty() || self.scanner.eat("|") {
            if !self.scanner.eat_keyword(&format!("P{}", columns.len())) {
                return Err(self
                    .scanner
                    .unexpected(&format!("the heading `P{}`", columns.len())));
            }
            if columns.len() == MAX_THREADS {
                return Err(self
                    .scanner
                    .error(format!("a test may have {MAX_THREADS} threads")));
            }
            columns.push(Vec::new());
            self.test.threads.push(Thread::default());
        }
        self.scanner.expect(";")?;
        while !self.at_ending() {
            let (line, threads) = (self.scanner.line(), columns.len());
            for (thread, column) in columns.iter_mut().enumerate() {
                self.cell(thread, column)?;
                let last = thread + 1 == threads;
                if !self.scanner.eat(if last { ";" } else { "|" }) {
                    let cause = format!(
                        "the row should have {threads} columns, split by `|` and ended by `;`"
                    );
                    return Err(Malformed { line, cause });
                }
            }
        }
        Ok(columns)
    }

    fn at_ending(&mut self) -> bool {
        let mut ahead = self.scanner;
        let keywords = ["exists", "forall", "not", "locations", "filter"];
        let word = ahead.peek_word();
        // `not` is an instruction too.
        let keyword = keywords
            .into_iter()
            .any(|keyword| ahead.eat_keyword(keyword))
            && (!word.eq_ignore_ascii_case("not") || ahead.eat_keyword("exists"));
        keyword || ahead.eat("~") || self.scanner.rest().is_empty()
    }

    fn cell(&mut self, thread: usize, column: &mut Column<'a>) -> Result<(), Malformed> {
        let labels = &mut self.test.threads[thread].labels;
        loop {
            let mut ahead = self.scanner;
            let label = ahead.peek_word();
            ahead.take(label.len());
            if label.is_empty() || !ahead.eat(":") {
                break;
            }
            self.scanner = ahead;
            if labels.iter().any(|(known, _)| known == label) {
                return Err(self.scanner.error(format!(
                    "P{thread} already has a label `{}`",
                    excerpt(label)
                )));
            }
            if labels.len() == MAX_STATEMENTS {
                return Err(self
                    .scanner
                    .error(format!("a thread may have {MAX_STATEMENTS} labels")));
            }
            labels.push((label.into(), column.len()));
        }
        let (line, rest) = (self.scanner.line(), self.scanner.rest());
        let text = self
            .scanner
            .take(rest.find(['|', ';', '\n']).unwrap_or(rest.len()))
            .trim_end();
        if !text.is_empty() {
            if column.len() == MAX_STATEMENTS {
                return Err(self
                    .scanner
                    .error(format!("a thread may have {MAX_STATEMENTS} instructions")));
            }
            column.push((line, text));
        }
        Ok(())
    }

    fn assemble(&mut self, columns: &[Column]) -> Result<(), Malformed> {
        for (thread, column) in columns.iter().enumerate() {
            for (index, &(line, text)) in column.iter().enumerate() {
                let names_variable = Cell::new(false);
                let lookup = |name: &str| {
                    let variable = || {
                        names_variable.set(true);
                        self.test
                            .variables
                            .iter()
                            .position(|variable| variable.name == name)
                    };
                    self.label(thread, name)
                        .or_else(|| variable().map(variable_address))
                        .map(|address| address as i64)
                };
                let expansion = instruction(text, code_address(thread, index), &lookup);
                let malformed = |cause| Malformed {
                    line,
                    cause: format!("P{thread}: {cause}"),
                };
                let expansion = expansion.map_err(malformed)?.into();
                self.test.threads[thread].code.push(Statement {
                    line,
                    expansion,
                    names_variable: names_variable.get(),
                });
            }
        }
        // An undeclared variable is an `int`, unless only doublewords are accessed.
        if self.test.smallest_access() < 8 {
            for variable in self
                .test
                .variables
                .iter_mut()
                .filter(|variable| variable.ty == Type::Undeclared)
            {
                if let Ok(int) = i32::try_from(variable.initial[0] as i64) {
                    variable.initial[0] = u64::from(int as u32);
                }
            }
        }
        Ok(())
    }

    fn label(&self, thread: usize, name: &str) -> Option<u64> {
        let (_, statement) = self.test.threads[thread]
            .labels
            .iter()
            .find(|(label, _)| label == name)?;
        Some(code_address(thread, *statement))
    }

    fn initial_state(&mut self) -> Result<(), Malformed> {
        self.scanner.expect("{")?;
        while !self.scanner.eat("}") {
            if !self.scanner.eat(";") {
                self.declaration()?;
                if !self.scanner.rest().starts_with('}') {
                    self.scanner.expect(";")?;
                }
            }
        }
        Ok(())
    }

    fn declaration(&mut self) -> Result<(), Malformed> {
        let ty = self.declared_type()?;
        if let Some((thread, register)) = self.register()? {
            if let Some(ty) = ty {
                self.test.threads[thread].types[register.index()] = ty;
            }
            if self.scanner.eat("=") {
                let value = self.value()?;
                self.test.threads[thread].registers[register.index()] =
                    if register == Reg::ZERO { 0 } else { value };
            }
            return Ok(());
        }
        let bracketed = self.scanner.eat("[");
        let variable = self.variable()?;
        let mut first = 0;
        if let Some(ty) = ty {
            let is_array = self.scanner.eat("[");
            let length = if is_array { self.scanner.number()? } else { 1 };
            if !(1..VARIABLE_PITCH / u64::from(ty.size())).contains(&length) {
                return Err(self.scanner.error(format!(
                    "an array must have 1 to {} bytes",
                    VARIABLE_PITCH - 1
                )));
            }
            if is_array {
                self.scanner.expect("]")?;
            }
            let variable = &mut self.test.variables[variable];
            variable.initial.resize(length as usize, 0);
            (variable.ty, variable.is_array) = (ty, is_array);
        } else {
            first = self.element(variable)?.unwrap_or(0);
        }
        if bracketed {
            self.scanner.expect("]")?;
        }
        if self.scanner.eat("=") {
            let values = self.values(self.test.variables[variable].initial.len() - first)?;
            self.test.variables[variable].initial[first..first + values.len()]
                .copy_from_slice(&values);
        }
        Ok(())
    }

    fn declared_type(&mut self) -> Result<Option<Type>, Malformed> {
        let (mut size, mut unsigned) = (None, false);
        loop {
            let mut ahead = self.scanner;
            let word = ahead.peek_word();
            ahead.take(word.len());
            if ahead.peek_word().is_empty() && !ahead.rest().starts_with('*') || word.is_empty() {
                break;
            }
            unsigned |= word.starts_with('u');
            size = match word.strip_prefix('u').unwrap_or(word) {
                "volatile" | "const" => size,
                "int" | "signed" | "nsigned" => size.or(Some(4)),
                "char" | "int8_t" => Some(1),
                "short" | "int16_t" => Some(2),
                "int32_t" => Some(4),
                "long" | "int64_t" | "intptr_t" | "void" => Some(8),
                _ => return Err(ahead.error(format!("`{}` is not a known type", excerpt(word)))),
            };
            self.scanner = ahead;
        }
        while self.scanner.eat("*") {
            (size, unsigned) = (Some(8), true);
        }
        Ok(size.map(if unsigned {
            Type::Unsigned
        } else {
            Type::Signed
        }))
    }

    /// The `0:` or `P0:` before a register or a label, if it comes next.
    fn thread(&mut self) -> Result<Option<usize>, Malformed> {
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
            return Err(self
                .scanner
                .error(format!("the test has no thread {thread}")));
        }
        Ok(Some(thread))
    }

    fn register(&mut self) -> Result<Option<(usize, Reg)>, Malformed> {
        let Some(thread) = self.thread()? else {
            return Ok(None);
        };
        let name = self.scanner.word("a register")?;
        let register = Reg::parse(name, File::Int);
        let register = register.ok_or_else(|| {
            self.scanner
                .error(format!("`{}` is not an integer register", excerpt(name)))
        })?;
        Ok(Some((thread, register)))
    }

    /// A variable exists from its first mention.
    fn variable(&mut self) -> Result<usize, Malformed> {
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
        if let Some(known) = variables.iter().position(|variable| variable.name == name) {
            return Ok(known);
        }
        if variables.len() == MAX_VARIABLES {
            return Err(self
                .scanner
                .error(format!("a test may have {MAX_VARIABLES} variables")));
        }
        variables.push(Variable {
            name: name.into(),
            ty: Type::Undeclared,
            is_array: false,
            initial: vec![0],
        });
        Ok(variables.len() - 1)
    }

    fn element(&mut self, variable: usize) -> Result<Option<usize>, Malformed> {
        if !self.scanner.eat("[") {
            return Ok(None);
        }
        let (element, variable) = (self.scanner.number()?, &self.test.variables[variable]);
        if element >= variable.initial.len() as u64 {
            return Err(self
                .scanner
                .error(format!("`{}` has no element {element}", variable.name)));
        }
        self.scanner.expect("]").map(|()| Some(element as usize))
    }

    /// A number, or the address of a variable or a label.
    fn value(&mut self) -> Result<u64, Malformed> {
        if let Some(thread) = self.thread()? {
            let quoted = self.scanner.eat("\"");
            let name = self.scanner.word("a label")?;
            if quoted {
                self.scanner.expect("\"")?;
            }
            return self.label(thread, name).ok_or_else(|| {
                self.scanner
                    .error(format!("P{thread} has no label `{}`", excerpt(name)))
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

    /// One value, or at most `room` of them in braces.
    fn values(&mut self, room: usize) -> Result<Vec<u64>, Malformed> {
        let braced = self.scanner.eat("{");
        let mut values = vec![self.value()?];
        while braced && !self.scanner.eat("}") {
            self.scanner.expect(",")?;
            values.push(self.value()?);
            if values.len() > room {
                return Err(self
                    .scanner
                    .error(format!("there is room for only {room} values")));
            }
        }
        Ok(values)
    }
}

fn instruction(
    text: &str,
    pc: u64,
    lookup: &dyn Fn(&str) -> Option<i64>,
) -> Result<Vec<Inst>, String> {
    let parse = |text: &str| parse_instruction(text, pc, Xlen::Rv64, lookup);
    // herd puts no limit on an immediate, so tests use wider ones than an instruction can hold.
    let widened = || {
        let (start, immediate) = text.rsplit_once(',')?;
        let inst = parse(&format!("{start},0"))
            .ok()?
            .pop()
            .filter(|inst| inst.op.format() == Format::Immediate)?;
        let mut scanner = Scanner::new(immediate);
        let imm = i32::try_from(scanner.number().ok()? as i64).ok()?;
        scanner
            .rest()
            .is_empty()
            .then(|| vec![Inst { imm, ..inst }])
    };
    let expansion = parse(text)
        .map(|expansion| expansion.to_vec())
        .or_else(|cause| widened().ok_or(cause))?;
    let is_supported = |op: Op| {
        !matches!(op.class(), Class::Float | Class::Csr | Class::System)
            && ![op.rd(), op.rs2()].contains(&Some(File::Float))
    };
    match expansion.iter().find(|inst| !is_supported(inst.op)) {
        Some(inst) => Err(format!(
            "`{}` is not supported: a test may use the I, M and A instructions",
            inst.op
        )),
        None => Ok(expansion),
    }
}
