//! Parses a litmus test's table of code, which has a column for each thread.

use std::cell::Cell;

use super::parser::Parser;
use super::scanner::{Scanner, excerpt};
use crate::isa::{Class, Format, Inst, Op, RegFile, Xlen, parse_instruction};
use crate::litmus::error::{Cause, Malformed};
use crate::litmus::test::{Statement, Thread, Type, code_address, variable_address};

const MAX_THREADS: usize = 16;
/// The most instructions, and the most labels, that one thread may have.
const MAX_STATEMENTS: usize = 1000;

/// A thread's instructions as written, each with its line.
pub type Column<'a> = Vec<(usize, &'a str)>;

/// Splits the table of code into each thread's instructions, still as text, and records labels.
pub fn parse_columns<'a>(parser: &mut Parser<'a>) -> Result<Vec<Column<'a>>, Malformed> {
    let mut columns: Vec<Column> = Vec::new();
    while columns.is_empty() || parser.scanner.eat("|") {
        if !parser.scanner.eat_keyword(&format!("P{}", columns.len())) {
            return Err(parser
                .scanner
                .unexpected(&format!("the heading `P{}`", columns.len())));
        }
        if columns.len() == MAX_THREADS {
            return Err(parser
                .scanner
                .error(Cause::TooManyThreads { limit: MAX_THREADS }));
        }
        columns.push(Vec::new());
        parser.test.threads.push(Thread::default());
    }
    parser.scanner.expect(";")?;
    while !at_final_condition(parser) {
        let (line, threads) = (parser.scanner.line(), columns.len());
        for (thread, column) in columns.iter_mut().enumerate() {
            parse_table_cell(parser, thread, column)?;
            let last = thread + 1 == threads;
            if !parser.scanner.eat(if last { ";" } else { "|" }) {
                let cause = Cause::BadRow { columns: threads };
                return Err(Malformed { line, cause });
            }
        }
    }
    Ok(columns)
}

/// Whether the table of code has ended: the condition, a `locations` list, a filter or the end of
/// the file comes next.
fn at_final_condition(parser: &mut Parser) -> bool {
    let mut ahead = parser.scanner;
    let keywords = ["exists", "forall", "not", "locations", "filter"];
    let word = ahead.peek_word();
    // `not` is also an instruction, so it starts the condition only if `exists` follows.
    let keyword = keywords
        .into_iter()
        .any(|keyword| ahead.eat_keyword(keyword))
        && (!word.eq_ignore_ascii_case("not") || ahead.eat_keyword("exists"));
    keyword || ahead.eat("~") || parser.scanner.rest().is_empty()
}

/// Parses one thread's part of a row of code: any labels, and at most one instruction.
fn parse_table_cell<'a>(
    parser: &mut Parser<'a>,
    thread: usize,
    column: &mut Column<'a>,
) -> Result<(), Malformed> {
    let labels = &mut parser.test.threads[thread].labels;
    loop {
        let mut ahead = parser.scanner;
        let label = ahead.peek_word();
        ahead.take(label.len());
        if label.is_empty() || !ahead.eat(":") {
            break;
        }
        parser.scanner = ahead;
        if labels.iter().any(|(known, _)| known == label) {
            return Err(parser.scanner.error(Cause::DuplicateLabel {
                thread,
                label: excerpt(label),
            }));
        }
        if labels.len() == MAX_STATEMENTS {
            return Err(parser.scanner.error(Cause::TooManyLabels {
                limit: MAX_STATEMENTS,
            }));
        }
        labels.push((label.into(), column.len()));
    }
    let (line, rest) = (parser.scanner.line(), parser.scanner.rest());
    let text = parser
        .scanner
        .take(rest.find(['|', ';', '\n']).unwrap_or(rest.len()))
        .trim_end();
    if !text.is_empty() {
        if column.len() == MAX_STATEMENTS {
            return Err(parser.scanner.error(Cause::TooManyInstructions {
                limit: MAX_STATEMENTS,
            }));
        }
        column.push((line, text));
    }
    Ok(())
}

/// Turns each thread's instruction texts into the `Statement`s of `parser.test`.
pub fn assemble_columns(parser: &mut Parser, columns: &[Column]) -> Result<(), Malformed> {
    for (thread, column) in columns.iter().enumerate() {
        for (index, &(line, text)) in column.iter().enumerate() {
            let named_variable = Cell::new(None);
            let lookup = |name: &str| {
                let variable = || {
                    let mut variables = parser.test.variables.iter();
                    let found = variables.position(|variable| variable.name == name);
                    found.inspect(|_| named_variable.set(found))
                };
                parser
                    .label(thread, name)
                    .or_else(|| variable().map(variable_address))
                    .map(|address| address as i64)
            };
            let expansion = expand_instruction(thread, text, code_address(thread, index), &lookup);
            let malformed = |cause| Malformed { line, cause };
            let expansion = expansion.map_err(malformed)?.into();
            parser.mentions.addressed.extend(named_variable.get());
            parser.test.threads[thread].code.push(Statement {
                line,
                expansion,
                names_variable: named_variable.get().is_some(),
                live_at_loop_start: None,
            });
        }
    }
    // An undeclared variable is an `int`, unless only doublewords are accessed.
    if parser.test.smallest_access() < 8 {
        for variable in parser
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

/// The machine instructions that the instruction or pseudo-instruction `text` stands for. `lookup`
/// gives the address of a label or variable.
fn expand_instruction(
    thread: usize,
    text: &str,
    pc: u64,
    lookup: &dyn Fn(&str) -> Option<i64>,
) -> Result<Vec<Inst>, Cause> {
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
        .map(|expansion| expansion.into_iter().map(Inst::without_zalasr).collect())
        .or_else(|error| {
            widened().ok_or_else(|| Cause::BadInstruction {
                thread,
                message: error.to_string(),
            })
        })?;
    let is_supported = |op: Op| {
        !matches!(
            op.class(),
            Class::Float | Class::Csr | Class::System | Class::Block
        ) && op != Op::AmocasQ
            && ![op.rd(), op.rs2()].contains(&Some(RegFile::Float))
    };
    match expansion.iter().find(|inst| !is_supported(inst.op)) {
        Some(inst) => Err(Cause::UnsupportedInstruction {
            thread,
            op: inst.op,
        }),
        None => Ok(expansion),
    }
}
