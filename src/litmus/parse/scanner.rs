//! Reads the tokens of a litmus file.

use crate::litmus::error::{Cause, Malformed};

/// Returns the file with its header and comments blanked out, and the test's name.
pub fn strip_header_and_comments(source: &str) -> Result<(String, String), Malformed> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let error = |at: usize, cause: Cause| Scanner::new(&source).error_at(at, cause);
    let mut at = 0;
    let mut name = None;
    while !source[at..].starts_with('{') {
        let rest = &source[at..];
        let line = || rest.lines().next().unwrap_or("");
        at += match rest.chars().next() {
            None if name.is_none() => {
                return Err(error(
                    at,
                    Cause::UnexpectedEnd {
                        wanted: "`RISCV` and the test's name".into(),
                    },
                ));
            }
            None => {
                return Err(error(
                    at,
                    Cause::UnexpectedEnd {
                        wanted: "`{` and the initial state".into(),
                    },
                ));
            }
            Some(space) if space.is_whitespace() => space.len_utf8(),
            // A comment in the header that is never closed ends where the initial state starts,
            // because herd accepts such tests.
            _ if rest.starts_with("(*") => {
                comment_length(rest).unwrap_or_else(|| length_before_brace(rest))
            }
            _ if name.is_none() => {
                let line = line();
                let mut words = line.split_whitespace();
                let architecture = words.next().unwrap_or("");
                if !architecture.eq_ignore_ascii_case("RISCV") {
                    return Err(error(
                        at,
                        Cause::Unexpected {
                            wanted: "`RISCV`".into(),
                            found: excerpt(architecture),
                        },
                    ));
                }
                let word = words.next().ok_or_else(|| error(at, Cause::NoName))?;
                name = Some(word.to_string());
                architecture.len() + line[architecture.len()..].find(word).unwrap_or(0) + word.len()
            }
            Some('"') => rest[1..]
                .find('"')
                .map_or_else(|| length_before_brace(rest), |end| end + 2),
            // Skip any other header text. A `{` starts the initial state, unless it is in a
            // `Key=value` line.
            _ => {
                let line = line();
                let is_setting = line
                    .split_once('=')
                    .is_some_and(|(key, _)| key.trim_end().chars().all(is_word_char));
                let brace = line.find('{').filter(|_| !is_setting);
                line[..brace.unwrap_or(line.len())]
                    .find("(*")
                    .or(brace)
                    .unwrap_or(line.len())
            }
        };
    }
    let name = name.ok_or_else(|| error(at, Cause::NoHeader))?;
    let blank = |text: &str| "\n".repeat(text.matches('\n').count()) + " ";
    let mut text = blank(&source[..at]);
    while let Some(start) = source[at..].find("(*").map(|start| at + start) {
        let length =
            comment_length(&source[start..]).ok_or_else(|| error(start, Cause::UnclosedComment))?;
        text += &source[at..start];
        text += &blank(&source[start..start + length]);
        at = start + length;
    }
    Ok((text + &source[at..], name))
}

/// The length of the comment at the start of `text`, or `None` if it is never closed. Comments
/// nest.
fn comment_length(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        (depth, at) = match text.as_bytes().get(at..at + 2)? {
            b"(*" => (depth + 1, at + 2),
            b"*)" if depth == 1 => return Some(at + 2),
            b"*)" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
}

/// The length in bytes of the lines before the first line that starts with `{`.
fn length_before_brace(text: &str) -> usize {
    text.split_inclusive('\n')
        .take_while(|line| !line.trim_start().starts_with('{'))
        .map(str::len)
        .sum()
}

/// The start of `text`, short and printable enough for an error message.
pub fn excerpt(text: &str) -> String {
    let start: String = text.lines().next().unwrap_or("").chars().take(24).collect();
    start.trim_end().replace(char::is_control, "?")
}

/// Whether `c` can be part of a name or a number.
pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// A position in the text. Every method skips the white space before what it reads.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    /// The whole text, including what has been read.
    text: &'a str,
    /// The byte offset in `text` of the next character to read.
    at: usize,
    /// The number of the line that the scanner is on, from 1.
    line: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            line: 1,
        }
    }

    /// Skips white space, and returns the text that is left.
    pub fn rest(&mut self) -> &'a str {
        let rest = &self.text[self.at..];
        self.take(rest.len() - rest.trim_start().len());
        &self.text[self.at..]
    }

    /// Consumes the next `length` bytes, and returns them.
    pub fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.text[self.at..self.at + length];
        self.at += length;
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count();
        taken
    }

    /// Skips white space, and returns the line number of the next token.
    pub fn line(&mut self) -> usize {
        self.rest();
        self.line
    }

    /// The line that the scanner has come to, without skipping white space.
    pub fn last_line(&self) -> usize {
        let is_at_end = self.at == self.text.len();
        let blank = if is_at_end {
            &self.text[self.text.trim_end().len()..]
        } else {
            ""
        };
        self.line - blank.matches('\n').count()
    }

    /// Consumes `token` if it comes next. Returns whether it did.
    pub fn eat(&mut self, token: &str) -> bool {
        self.rest().starts_with(token) && !self.take(token.len()).is_empty()
    }

    /// Consumes `token`, or fails if something else comes next.
    pub fn expect(&mut self, token: &str) -> Result<(), Malformed> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{token}`")))
        }
    }

    /// The name or number that comes next. Empty if none does.
    pub fn peek_word(&mut self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.find(|c| !is_word_char(c)).unwrap_or(rest.len())]
    }

    /// Consumes the next name or number. `wanted` describes it in the error if there is none.
    pub fn word(&mut self, wanted: &str) -> Result<&'a str, Malformed> {
        match self.peek_word().len() {
            0 => Err(self.unexpected(wanted)),
            length => Ok(self.take(length)),
        }
    }

    /// Consumes the next word if it is `keyword`, ignoring case. Returns whether it did.
    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.peek_word().eq_ignore_ascii_case(keyword) && !self.take(keyword.len()).is_empty()
    }

    /// Consumes a decimal, `0x` or `0b` number. A negative one is returned in two's complement.
    pub fn number(&mut self) -> Result<u64, Malformed> {
        let negative = self.eat("-");
        if !self.rest().starts_with(|c: char| c.is_ascii_digit()) {
            return Err(self.unexpected("a number"));
        }
        let word = self.word("a number")?;
        let digits = word.to_ascii_lowercase().replace('_', "");
        let value = match digits.split_at_checked(2) {
            Some(("0x", digits)) => u64::from_str_radix(digits, 16),
            Some(("0b", digits)) => u64::from_str_radix(digits, 2),
            _ => digits.parse(),
        };
        let value = value.map_err(|_| self.error(Cause::BadNumber(excerpt(word))))?;
        Ok(if negative {
            value.wrapping_neg()
        } else {
            value
        })
    }

    /// An error on the line of the token that was read last.
    pub fn error(&self, cause: Cause) -> Malformed {
        self.error_at(self.at, cause)
    }

    /// An error on the line that holds byte offset `at`.
    fn error_at(&self, at: usize, cause: Cause) -> Malformed {
        let before = if at == self.text.len() {
            self.text.trim_end()
        } else {
            &self.text[..at]
        };
        Malformed {
            line: 1 + before.matches('\n').count(),
            cause,
        }
    }

    /// The error "expected `wanted`", which quotes the text that comes next instead.
    pub fn unexpected(&mut self, wanted: &str) -> Malformed {
        match self.rest() {
            "" => self.error(Cause::UnexpectedEnd {
                wanted: wanted.into(),
            }),
            rest => self.error(Cause::Unexpected {
                wanted: wanted.into(),
                found: excerpt(rest),
            }),
        }
    }
}
