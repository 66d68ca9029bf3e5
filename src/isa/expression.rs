//! Constant expressions in assembly, with the operators and precedence of C.

const DEEPEST: usize = 64;

/// From the loosest binding to the tightest. Of two with the same start, the longer comes first.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1), ("&&", 2), ("|", 3), ("^", 4), ("&", 5), ("==", 6), ("!=", 6), ("<<", 8), (">>", 8),
    ("<=", 7), (">=", 7), ("<", 7), (">", 7), ("+", 9), ("-", 9), ("*", 10), ("/", 10), ("%", 10),
];

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// Evaluates `text`, asking `lookup` for every word that is not a number.
pub fn evaluate(text: &str, lookup: &mut dyn FnMut(&str) -> Option<i64>) -> Result<i64, String> {
    let mut parser = Parser { rest: text, lookup };
    let value = parser.binary(0, 0)?;
    match parser.rest.trim() {
        "" => Ok(value),
        rest => Err(format!("unexpected `{rest}`")),
    }
}

struct Parser<'a> {
    rest: &'a str,
    lookup: &'a mut dyn FnMut(&str) -> Option<i64>,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn binary(&mut self, above: u8, depth: usize) -> Result<i64, String> {
        let mut left = self.operand(depth)?;
        while !self.rest.is_empty() {
            let rest = self.rest.trim_start();
            let next = OPERATORS.iter().find(|(token, _)| rest.starts_with(token));
            let Some(&(token, level)) = next.filter(|(_, level)| *level > above) else {
                break;
            };
            self.rest = &rest[token.len()..];
            left = apply(token, left, self.binary(level, depth + 1)?)?;
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Result<i64, String> {
        if depth > DEEPEST {
            return Err(format!("an expression nests more than {DEEPEST} deep"));
        }
        let rest = self.rest.trim_start();
        let (word, after) = rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
        if !word.is_empty() {
            self.rest = after;
            let value = number(word).or_else(|| (self.lookup)(word));
            value.ok_or_else(|| format!("`{word}` is not defined"))
        } else if self.eat("(") {
            let value = self.binary(0, depth + 1)?;
            self.eat(")")
                .then_some(value)
                .ok_or_else(|| "a `)` is missing".into())
        } else if self.eat("-") {
            Ok(self.operand(depth + 1)?.wrapping_neg())
        } else if self.eat("+") {
            self.operand(depth + 1)
        } else if self.eat("~") {
            Ok(!self.operand(depth + 1)?)
        } else if self.eat("!") {
            Ok((self.operand(depth + 1)? == 0).into())
        } else {
            Err(format!("expected a number, found `{rest}`"))
        }
    }
}

fn number(word: &str) -> Option<i64> {
    let value = match word.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2),
        _ => word.parse(),
    };
    value.ok().map(|value| value as i64)
}

fn apply(operator: &str, a: i64, b: i64) -> Result<i64, String> {
    Ok(match operator {
        "/" | "%" if b == 0 => return Err("division by zero".into()),
        "<<" | ">>" if !(0..64).contains(&b) => return Err(format!("a shift by {b}")),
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
