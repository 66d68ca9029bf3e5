//! Reads the tokens of one line of a trace.

use super::error::Cause;

/// The rest of a line. Every method skips the spaces before what it reads.
pub struct Cursor<'a>(pub &'a [u8]);

impl Cursor<'_> {
    /// Skips spaces, and returns the next byte without consuming it.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\t', rest @ ..] = self.0 {
            self.0 = rest;
        }
        self.0.first().copied()
    }

    /// Whether only spaces or a `#` comment are left on the line.
    pub fn at_end(&mut self) -> bool {
        matches!(self.peek(), None | Some(b'#'))
    }

    /// Consumes `token` if it comes next, ignoring case. Returns whether it did.
    #[inline(always)]
    pub fn eat(&mut self, token: &str) -> bool {
        self.peek();
        let found = self
            .0
            .split_at_checked(token.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(token.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Consumes `token`, or fails if something else comes next.
    #[inline(always)]
    pub fn expect(&mut self, token: &str) -> Result<(), Box<Cause>> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{token}`")))
        }
    }

    /// Reads a word's number from `M[n]`, or from Axe's other spelling `vn`.
    #[inline(always)]
    pub fn word(&mut self) -> Result<u64, Box<Cause>> {
        if self.eat("M") {
            self.expect("[")?;
            let word = self.number("an address")?;
            self.expect("]").map(|()| word)
        } else if self.eat("v") {
            self.number("an address")
        } else {
            Err(self.unexpected("`M[address]`"))
        }
    }

    /// Reads a number if a digit comes next. `what` describes the number in an error.
    pub fn optional_number(&mut self, what: &'static str) -> Result<Option<u64>, Box<Cause>> {
        self.peek()
            .filter(u8::is_ascii_digit)
            .map(|_| self.number(what))
            .transpose()
    }

    /// Reads the inside of an atomic's brackets: the word, the value read and the value written.
    pub fn atomic(&mut self) -> Result<(u64, u64, u64), Box<Cause>> {
        let word = self.word()?;
        self.expect("==")?;
        let read = self.number("a value")?;
        self.expect(";")?;
        let other = self.word()?;
        if other != word {
            return Err(Box::new(Cause::AtomicAddressesDiffer {
                read: word,
                written: other,
            }));
        }
        self.expect(":=")?;
        Ok((word, read, self.number("a value")?))
    }

    /// Reads a number. Short decimal numbers, by far the most common, take a fast path without
    /// overflow checks.
    #[inline(always)]
    pub fn number(&mut self, what: &'static str) -> Result<u64, Box<Cause>> {
        self.peek();
        let (mut value, mut rest) = (0u64, self.0);
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            (value, rest) = (
                value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')),
                after,
            );
        }
        if !(1..20).contains(&(self.0.len() - rest.len()))
            || matches!(rest, [b'x' | b'X' | b'_', ..])
        {
            return self.any_number(what);
        }
        self.0 = rest;
        Ok(value)
    }

    /// The slow path of `number`, which also takes hexadecimal and underscores.
    fn any_number(&mut self, what: &'static str) -> Result<u64, Box<Cause>> {
        let radix = if self.eat("0x") { 16 } else { 10 };
        let mut value = None;
        while let [byte, rest @ ..] = self.0 {
            if let Some(digit) = char::from(*byte).to_digit(radix) {
                let next = value
                    .unwrap_or(0u64)
                    .checked_mul(radix.into())
                    .and_then(|value| value.checked_add(digit.into()));
                value = Some(next.ok_or_else(|| Box::new(Cause::NumberTooLarge { what }))?);
            } else if *byte != b'_' || value.is_none() {
                break;
            }
            self.0 = rest;
        }
        value.ok_or_else(|| self.unexpected(what))
    }

    /// The error "expected `wanted`", which quotes the text that comes next instead.
    #[cold]
    pub fn unexpected(&self, wanted: &str) -> Box<Cause> {
        let wanted = wanted.to_string();
        match String::from_utf8_lossy(&self.0[..self.0.len().min(24)]).trim() {
            "" => Box::new(Cause::UnexpectedEnd { wanted }),
            found => Box::new(Cause::Unexpected {
                wanted,
                found: found.escape_debug().to_string(),
            }),
        }
    }
}
