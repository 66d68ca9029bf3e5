//! Reads a litmus test: initial state, a column of code for each thread, and a condition.

mod code;
mod final_condition;
mod initial_state;
mod parser;
mod scanner;
mod unused;

use super::condition::{Proposition, Quantifier};
use super::error::Malformed;
use super::test::Test;
use super::{header, spin_loops};
use code::{assemble_columns, parse_columns};
use final_condition::parse_final_condition;
use initial_state::{parse_initial_state, skip_initial_state};
use parser::Mentions;
use parser::Parser;
use scanner::{Scanner, strip_header_and_comments};

pub fn parse(source: &str) -> Result<Test, Malformed> {
    let (text, name) = strip_header_and_comments(source)?;
    let test = Test {
        name,
        needs_zalasr: header::ZALASR.is_in(source),
        keeps_accesses_whole: header::WHOLE_ACCESSES.is_in(source),
        variables: Vec::new(),
        threads: Vec::new(),
        locations: Vec::new(),
        shown: Vec::new(),
        filter: Proposition::TRUE,
        quantifier: Quantifier::ForAll,
        condition: Proposition::TRUE,
        warnings: Vec::new(),
    };
    let mut parser = Parser {
        scanner: Scanner::new(&text),
        test,
        mentions: Mentions::default(),
    };
    // The initial state names threads and labels, and the code names variables. So the table of
    // code is split first, and assembled only after the initial state is parsed.
    let initial_state = parser.scanner;
    skip_initial_state(&mut parser)?;
    let columns = parse_columns(&mut parser)?;
    let final_condition = std::mem::replace(&mut parser.scanner, initial_state);
    parse_initial_state(&mut parser)?;
    assemble_columns(&mut parser, &columns)?;
    parser.scanner = final_condition;
    let used = std::mem::take(&mut parser.mentions.addressed);
    parse_final_condition(&mut parser)?;
    unused::warn_of_variables(&mut parser, &used);
    spin_loops::mark_loops(&mut parser.test);
    Ok(parser.test)
}
