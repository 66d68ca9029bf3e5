//! Parses what follows a litmus test's code: the `locations` list, the filter and the final
//! condition.

use super::parser::Parser;
use super::unused;
use crate::litmus::condition::{Proposition, Quantifier};
use crate::litmus::error::{Cause, Malformed};
use crate::litmus::test::Location;
use crate::litmus::warning::WarningKind;

/// The most registers and memory elements that a test may observe.
const MAX_LOCATIONS: usize = 1024;
/// The deepest nesting of brackets, negations and implications in a condition.
const MAX_NESTING: usize = 256;

pub fn parse_final_condition(parser: &mut Parser) -> Result<(), Malformed> {
    let (mut shown, mut has_filter) = (Vec::new(), false);
    loop {
        if parser.scanner.eat_keyword("locations") {
            parser.scanner.expect("[")?;
            while !parser.scanner.eat("]") {
                shown.extend(parse_locations(parser)?);
                parser.scanner.eat("*");
                parser.scanner.eat(";");
            }
        } else if parser.scanner.eat_keyword("filter") {
            if std::mem::replace(&mut has_filter, true) {
                return Err(parser.scanner.error(Cause::SecondFilter));
            }
            parser.test.filter = parse_proposition(parser, 0)?;
        } else if !parser.scanner.eat(";") {
            break;
        }
    }
    if !parser.scanner.rest().is_empty() {
        let negated = parser.scanner.eat("~") || parser.scanner.eat_keyword("not");
        parser.test.quantifier = match (negated, parser.scanner.eat_keyword("exists")) {
            (false, true) => Quantifier::Exists,
            (true, true) => Quantifier::NotExists,
            (false, false) if parser.scanner.eat_keyword("forall") => Quantifier::ForAll,
            _ => return Err(parser.scanner.unexpected("`exists`, `~exists` or `forall`")),
        };
        parser.test.condition = parse_proposition(parser, 0)?;
        parser.scanner.eat(";");
    } else if shown.is_empty() {
        parser.warn(WarningKind::NothingObserved);
    }
    // herd keeps options for its pictures between `<<` and `>>`.
    if !parser.scanner.rest().is_empty() && !parser.scanner.eat("<<") {
        return Err(parser.scanner.unexpected("the end of the test"));
    }
    parser.test.condition.collect_locations(&mut shown);
    shown.sort_unstable();
    shown.dedup();
    shown.sort_by_key(|&location| match parser.test.locations[location] {
        Location::Register { thread, register } => (None, thread, register.index()),
        Location::Memory { variable, element } => {
            (Some(&parser.test.variables[variable].name), 0, element)
        }
    });
    parser.test.shown = shown;
    Ok(())
}

/// Parses a register, a variable, an element or a whole array, into indices of `Test::locations`.
fn parse_locations(parser: &mut Parser) -> Result<Vec<usize>, Malformed> {
    let locations = if let Some((thread, register)) = parser.register()? {
        unused::warn_of_register(parser, thread, register);
        vec![Location::Register { thread, register }]
    } else {
        let bracketed = parser.scanner.eat("[");
        let variable = parser.variable()?;
        let elements = parser
            .element(variable)?
            .map_or(0..parser.test.variables[variable].initial.len(), |one| {
                one..one + 1
            });
        if bracketed {
            parser.scanner.expect("]")?;
        }
        elements
            .map(|element| Location::Memory { variable, element })
            .collect()
    };
    let known = &mut parser.test.locations;
    let number = |location| {
        known
            .iter()
            .position(|&other| other == location)
            .unwrap_or_else(|| {
                known.push(location);
                known.len() - 1
            })
    };
    let numbers = locations.into_iter().map(number).collect();
    if known.len() > MAX_LOCATIONS {
        return Err(parser.scanner.error(Cause::TooManyLocations {
            limit: MAX_LOCATIONS,
        }));
    }
    Ok(numbers)
}

/// Parses terms joined by and, or and `=>`. `depth` is the nesting so far.
fn parse_proposition(parser: &mut Parser, depth: usize) -> Result<Proposition, Malformed> {
    let mut any = Vec::new();
    while any.is_empty() || parser.scanner.eat("\\/") || parser.scanner.eat("||") {
        let mut all = Vec::new();
        while all.is_empty() || parser.scanner.eat("/\\") || parser.scanner.eat("&&") {
            all.push(parse_term(parser, depth)?);
        }
        any.push(if all.len() == 1 {
            all.remove(0)
        } else {
            Proposition::All(all)
        });
    }
    let premise = if any.len() == 1 {
        any.remove(0)
    } else {
        Proposition::Any(any)
    };
    if !parser.scanner.eat("=>") {
        return Ok(premise);
    }
    Ok(Proposition::Any(vec![
        Proposition::Not(premise.into()),
        parse_proposition(parser, depth + 1)?,
    ]))
}

/// Parses a negation, a bracketed proposition, `true`, `false` or a comparison.
fn parse_term(parser: &mut Parser, depth: usize) -> Result<Proposition, Malformed> {
    if depth > MAX_NESTING {
        return Err(parser
            .scanner
            .error(Cause::NestedTooDeep { limit: MAX_NESTING }));
    }
    if parser.scanner.eat("~") || parser.scanner.eat_keyword("not") {
        Ok(Proposition::Not(parse_term(parser, depth + 1)?.into()))
    } else if parser.scanner.eat("(") {
        let inner = parse_proposition(parser, depth + 1)?;
        parser.scanner.expect(")").map(|()| inner)
    } else if parser.scanner.eat_keyword("true") {
        Ok(Proposition::TRUE)
    } else if parser.scanner.eat_keyword("false") {
        Ok(Proposition::FALSE)
    } else {
        parse_comparison(parser)
    }
}

fn parse_comparison(parser: &mut Parser) -> Result<Proposition, Malformed> {
    let locations = parse_locations(parser)?;
    let negated = parser.scanner.eat("!=") || parser.scanner.eat("<>");
    if !negated && !parser.scanner.eat("==") {
        parser.scanner.expect("=")?;
    }
    let start = parser.scanner;
    let against_location = parser.scanner.eat("[") || matches!(parser.register(), Ok(Some(_)));
    parser.scanner = start;
    let mut parts: Vec<_> = if against_location {
        locations
            .iter()
            .zip(parse_locations(parser)?)
            .map(|(&a, b)| Proposition::Same(a, b))
            .collect()
    } else {
        let values = parser.values(locations.len())?;
        for (&location, &value) in locations.iter().zip(&values) {
            let ty = parser.test.type_of(parser.test.locations[location]);
            parser.warn_if_too_wide(ty, value);
        }
        let typed = |location: usize, bits| {
            parser
                .test
                .type_of(parser.test.locations[location])
                .value(bits)
        };
        locations
            .iter()
            .zip(values)
            .map(|(&location, bits)| Proposition::Is(location, typed(location, bits)))
            .collect()
    };
    if parts.len() != locations.len() {
        return Err(parser.scanner.error(Cause::TooFewValues {
            needed: locations.len(),
        }));
    }
    let equal = if parts.len() == 1 {
        parts.remove(0)
    } else {
        Proposition::All(parts)
    };
    Ok(if negated {
        Proposition::Not(equal.into())
    } else {
        equal
    })
}
