//! Constant expressions in assembly, with the operators and precedence of C.

use super::error::SyntaxError;

/// The deepest nesting of parentheses and unary operators in an expression.
const MAX_DEPTH: usize = 64;

/// The binary operators and their precedence; a higher number binds tighter. Of two operators with
/// the same start, the longer comes first.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1), ("&&", 2), ("|", 3), ("^", 4), ("&", 5), ("==", 6), ("!=", 6), ("<<", 8), (">>", 8),
    ("<=", 7), (">=", 7), ("<", 7), (">", 7), ("+", 9), ("-", 9), ("*", 10), ("/", 10), ("%", 10),
];

/// Whether `c` may be part of a symbol's or a label's name.
pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// Evaluates `text`, asking `lookup` for every word that is not a number.
pub fn evaluate(
    text: &str,
    lookup: &mut dyn FnMut(&str) -> Option<i64>,
) -> Result<i64, SyntaxError> {
    let mut parser = Parser { rest: text, lookup };
    let value = parser.binary(0, 0)?;
    match parser.rest.trim() {
        "" => Ok(value),
        rest => Err(SyntaxError::TrailingText(rest.into())),
    }
}

/// Evaluates a constant expression while it parses it.
struct Parser<'a> {
    /// The text that is not parsed yet.
    rest: &'a str,
    /// Gives the value of a symbol, or `None` if it is not defined.
    lookup: &'a mut dyn FnMut(&str) -> Option<i64>,
}

impl Parser<'_> {
    /// Consumes `token` if it comes next, and returns whether it did.
    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Evaluates operands joined by operators that bind tighter than `outer_precedence`.
    fn binary(&mut self, outer_precedence: u8, depth: usize) -> Result<i64, SyntaxError> {
        let mut left = self.operand(depth)?;
        while !self.rest.is_empty() {
            let rest = self.rest.trim_start();
            let next = OPERATORS.iter().find(|(token, _)| rest.starts_with(token));
            let Some(&(token, precedence)) =
                next.filter(|(_, precedence)| *precedence > outer_precedence)
            else {
                break;
            };
            self.rest = &rest[token.len()..];
            left = apply(token, left, self.binary(precedence, depth + 1)?)?;
        }
        Ok(left)
    }

    /// Evaluates a number, a symbol, an expression in parentheses, or a unary operator's result.
    fn operand(&mut self, depth: usize) -> Result<i64, SyntaxError> {
        if depth > MAX_DEPTH {
            return Err(SyntaxError::NestedTooDeep { limit: MAX_DEPTH });
        }
        let rest = self.rest.trim_start();
        let (word, after) = rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
        if !word.is_empty() {
            self.rest = after;
            let value = number(word).or_else(|| (self.lookup)(word));
            value.ok_or_else(|| SyntaxError::UndefinedSymbol(word.into()))
        } else if self.eat("(") {
            let value = self.binary(0, depth + 1)?;
            self.eat(")")
                .then_some(value)
                .ok_or(SyntaxError::UnclosedParenthesis)
        } else if self.eat("-") {
            Ok(self.operand(depth + 1)?.wrapping_neg())
        } else if self.eat("+") {
            self.operand(depth + 1)
        } else if self.eat("~") {
            Ok(!self.operand(depth + 1)?)
        } else if self.eat("!") {
            Ok((self.operand(depth + 1)? == 0).into())
        } else {
            Err(SyntaxError::ExpectedNumber(rest.into()))
        }
    }
}

/// Parses a decimal, `0x` or `0b` literal. `None` if `word` is none of these.
fn number(word: &str) -> Option<i64> {
    let value = match word.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2),
        _ => word.parse(),
    };
    value.ok().map(|value| value as i64)
}

/// The result of the binary `operator` on `a` and `b`.
fn apply(operator: &str, a: i64, b: i64) -> Result<i64, SyntaxError> {
    Ok(match operator {
        "/" | "%" if b == 0 => return Err(SyntaxError::DivisionByZero),
        "<<" | ">>" if !(0..64).contains(&b) => return Err(SyntaxError::ShiftOutOfRange(b)),
        "||" => (a != 0 || b != 0).into(),
        "&&" => (a != 0 && b != 0).into(),
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "<=" => (a <= b).into(),
        ">=" => (a >= b).into(),
        "<" => (a < b).into(),
        ">" => (a > b).into(),
        "<<" => a << b,
        ">>" => (a as u64 >> b) as i64,
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => a.wrapping_div(b),
        _ => a.wrapping_rem(b),
    })
}
