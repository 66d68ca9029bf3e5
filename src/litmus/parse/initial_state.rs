//! Parses the initial state: the declarations between `{` and `}`.

use super::parser::Parser;
use super::scanner::excerpt;
use crate::isa::Reg;
use crate::litmus::error::{Cause, Malformed};
use crate::litmus::test::{Location, Type, VARIABLE_SPACING};
use crate::litmus::warning::WarningKind;

pub fn skip_initial_state(parser: &mut Parser) -> Result<(), Malformed> {
    let mut depth = 0;
    let end = parser.scanner.rest().find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    });
    let end = end.ok_or_else(|| parser.scanner.error(Cause::UnclosedInitialState))?;
    parser.scanner.take(end + 1);
    parser.scanner.eat(";");
    Ok(())
}

pub fn parse_initial_state(parser: &mut Parser) -> Result<(), Malformed> {
    parser.scanner.expect("{")?;
    while !parser.scanner.eat("}") {
        if !parser.scanner.eat(";") {
            parse_declaration(parser)?;
            if !parser.scanner.rest().starts_with('}') {
                parser.scanner.expect(";")?;
            }
        }
    }
    Ok(())
}

/// Parses one entry of the initial state: the type or value of a register or variable.
fn parse_declaration(parser: &mut Parser) -> Result<(), Malformed> {
    let ty = parse_type(parser)?;
    if let Some((thread, register)) = parser.register()? {
        if let Some(ty) = ty {
            parser.test.threads[thread].types[register.index()] = ty;
        }
        if parser.scanner.eat("=") {
            let value = parser.value()?;
            note_initial_value(parser, Location::Register { thread, register }, value);
            if register == Reg::ZERO && value != 0 {
                parser.warn(WarningKind::InitialZeroRegister);
            }
            parser.test.threads[thread].registers[register.index()] =
                if register == Reg::ZERO { 0 } else { value };
        }
        return Ok(());
    }
    let bracketed = parser.scanner.eat("[");
    let variable = parser.variable()?;
    let mut first = 0;
    if let Some(ty) = ty {
        let is_array = parser.scanner.eat("[");
        let length = if is_array {
            parser.scanner.number()?
        } else {
            1
        };
        if !(1..VARIABLE_SPACING / u64::from(ty.size())).contains(&length) {
            return Err(parser.scanner.error(Cause::BadArraySize {
                limit: VARIABLE_SPACING - 1,
            }));
        }
        if is_array {
            parser.scanner.expect("]")?;
        }
        let variable = &mut parser.test.variables[variable];
        variable.initial.resize(length as usize, 0);
        (variable.ty, variable.is_array) = (ty, is_array);
    } else {
        first = parser.element(variable)?.unwrap_or(0);
    }
    if bracketed {
        parser.scanner.expect("]")?;
    }
    if parser.scanner.eat("=") {
        let values = parser.values(parser.test.variables[variable].initial.len() - first)?;
        parser.test.variables[variable].initial[first..first + values.len()]
            .copy_from_slice(&values);
        for (element, value) in (first..).zip(values) {
            note_initial_value(parser, Location::Memory { variable, element }, value);
            parser.warn_if_too_wide(parser.test.variables[variable].ty, value);
        }
    }
    Ok(())
}

/// Records a location's initial value, and warns if the test gave it another one before.
fn note_initial_value(parser: &mut Parser, location: Location, value: u64) {
    let earlier = parser.mentions.initial_values.insert(location, value);
    if earlier.is_some_and(|earlier| earlier != value) {
        parser.warn(WarningKind::SecondInitialValue);
    }
}

/// Parses a C type, such as `uint32_t` or `int *`. `None` if no type comes next.
fn parse_type(parser: &mut Parser) -> Result<Option<Type>, Malformed> {
    let (mut size, mut unsigned) = (None, false);
    loop {
        let mut ahead = parser.scanner;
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
            _ => return Err(ahead.error(Cause::UnknownType(excerpt(word)))),
        };
        parser.scanner = ahead;
    }
    while parser.scanner.eat("*") {
        (size, unsigned) = (Some(8), true);
    }
    Ok(size.map(if unsigned {
        Type::Unsigned
    } else {
        Type::Signed
    }))
}
