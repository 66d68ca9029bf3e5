//! Warns of the variables and registers that a litmus test names, but that its code cannot change.
//! They are often typos: herd7 takes a misspelt name for a new location, and answers `Never`.

use std::collections::BTreeSet;

use super::parser::Parser;
use crate::isa::Reg;
use crate::litmus::test::Location;
use crate::litmus::warning::{Warning, WarningKind};

/// Warns of each variable that the test observes or initialises, but that is not in `used`: the
/// variables whose addresses the initial state or the code holds.
pub fn warn_of_variables(parser: &mut Parser, used: &BTreeSet<usize>) {
    let Parser { test, mentions, .. } = parser;
    for (&number, &line) in &mentions.lines {
        let is_own = |location: &Location| matches!(*location, Location::Memory { variable, .. } if variable == number);
        let matters = mentions.addressed.contains(&number)
            || test.locations.iter().any(is_own)
            || test.variables[number]
                .initial
                .iter()
                .any(|&value| value != 0);
        if matters && !used.contains(&number) {
            let name = test.variables[number].name.clone();
            let mut others = used.iter().map(|&other| &test.variables[other].name);
            let similar = others
                .find(|other| other.eq_ignore_ascii_case(&name))
                .cloned();
            let kind = WarningKind::UnusedVariable { name, similar };
            test.warnings.push(Warning { line, kind });
        }
    }
}

/// Warns if `register`, which the test has just named as one to observe, has no initial value and
/// is never written.
pub fn warn_of_register(parser: &mut Parser, thread: usize, register: Reg) {
    let location = Location::Register { thread, register };
    let code = parser.test.threads[thread].code.iter();
    let mut instructions = code.flat_map(|statement| &statement.expansion);
    if register != Reg::ZERO
        && !parser.test.locations.contains(&location)
        && !parser.mentions.initial_values.contains_key(&location)
        && !instructions.any(|inst| inst.rd == register)
    {
        let register = register.index();
        parser.warn(WarningKind::UnwrittenRegister { thread, register });
    }
}
