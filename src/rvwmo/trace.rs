//! Reads memory traces in the text format of Axe (Naylor, Moore and Mujumdar).

use std::io::{self, BufRead};

use rustc_hash::FxHashMap;

use super::execution::{Access, Bytes, Dependency, Event, Execution, Fence, Kind, Through};

const MAX_LINE_BYTES: usize = 1 << 16;
const MAX_HARTS: u64 = 1024;
const MAX_OPERATIONS: usize = 4_000_000;
/// How many earlier loads one operation's timestamp may have to be compared with.
const MAX_OVERLAPPING_LOADS: usize = 1024;
/// The pairs that timestamps order directly, in a whole trace.
const MAX_TIES: usize = 16_000_000;

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("line {line}: {cause}")]
    Malformed { line: u64, cause: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A trace. The word `M[n]` is the doubleword at address `8 * n`, for `n` below 2^60.
#[derive(Default)]
pub struct Trace {
    pub execution: Execution,
    /// For each event, its line in the input.
    pub lines: Vec<Vec<u64>>,
    /// For each hart, its loads that have an end time.
    timed_loads: Vec<Vec<TimedLoad>>,
    /// Words too high to have their own address, and the stand-ins given to them.
    renamed: FxHashMap<u64, u64>,
    operations: usize,
    ties: usize,
}

struct TimedLoad {
    index: u32,
    begin: Option<u64>,
    end: u64,
    /// The latest end of this load and all before it.
    latest_end: u64,
}

pub struct TraceReader<R> {
    input: R,
    line: u64,
    /// The start of a line that the input's buffer did not hold whole.
    partial: Vec<u8>,
    trace: Trace,
}

impl<R: BufRead> TraceReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            line: 0,
            partial: Vec::new(),
            trace: Trace::default(),
        }
    }

    /// The next trace: up to `check`, or to the end of the input.
    pub fn next_trace(&mut self) -> Result<Option<&Trace>, TraceError> {
        self.trace.clear();
        loop {
            let buffer = match self.input.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                other => other?,
            };
            let at_end = buffer.is_empty();
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let mut text = &buffer[..end.unwrap_or(buffer.len())];
            let used = end.map_or(buffer.len(), |end| end + 1);
            let line = self.line + 1;
            let malformed = |cause| TraceError::Malformed { line, cause };
            if self.partial.len() + text.len() > MAX_LINE_BYTES {
                return Err(malformed(format!(
                    "the line is longer than {MAX_LINE_BYTES} bytes"
                )));
            }
            if end.is_none() || !self.partial.is_empty() {
                self.partial.extend_from_slice(text);
                text = &self.partial;
            }
            let mut checked = false;
            if end.is_some() || at_end {
                self.line += u64::from(end.is_some_and(|end| buffer[end] == b'\n'));
                checked = self.trace.add_line(text, line).map_err(malformed)?;
                self.partial.clear();
            }
            self.input.consume(used);
            if checked || at_end {
                return Ok((checked || self.trace.operations > 0).then_some(&self.trace));
            }
        }
    }
}

impl Trace {
    fn clear(&mut self) {
        self.execution.harts.iter_mut().for_each(Vec::clear);
        self.execution.last.clear();
        self.lines.iter_mut().for_each(Vec::clear);
        self.timed_loads.iter_mut().for_each(Vec::clear);
        self.renamed.clear();
        (self.operations, self.ties) = (0, 0);
    }

    /// Returns whether the line ends the trace.
    fn add_line(&mut self, text: &[u8], line: u64) -> Result<bool, String> {
        let mut cursor = Cursor(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
        let mut checked = false;
        if cursor.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            self.add_operation(&mut cursor, line)?;
        } else if cursor.eat("final") {
            let word = cursor.word()?;
            cursor.expect("==")?;
            let bytes = Bytes {
                address: self.address(word),
                size: 8,
                value: cursor.number("a value")?,
            };
            self.execution.last.push(bytes);
            self.operations += 1;
        } else if cursor.eat("check") {
            checked = true;
        } else if text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff") {
            return Err("the file is UTF-16: save it as UTF-8".into());
        } else if !cursor.at_end() {
            return Err(cursor.unexpected("a hart's number, `final` or `check`"));
        }
        if self.operations > MAX_OPERATIONS {
            return Err(format!(
                "the trace has more than {MAX_OPERATIONS} operations"
            ));
        }
        if cursor.at_end() {
            Ok(checked)
        } else {
            Err(cursor.unexpected("the end of the line"))
        }
    }

    fn add_operation(&mut self, cursor: &mut Cursor, line: u64) -> Result<(), String> {
        let hart = cursor.number("a hart's number")?;
        if hart >= MAX_HARTS {
            return Err(format!(
                "hart {hart} is past the limit of {}",
                MAX_HARTS - 1
            ));
        }
        let hart = hart as usize;
        if hart >= self.lines.len() {
            self.execution.harts.resize(hart + 1, Vec::new());
            self.lines.resize(hart + 1, Vec::new());
            self.timed_loads.resize_with(hart + 1, Vec::new);
        }
        cursor.expect(":")?;
        self.add_event(cursor, hart)?;
        if cursor.eat("@") {
            let begin = cursor.optional_number("a time")?;
            let end = if cursor.eat(":") {
                cursor.optional_number("a time")?
            } else {
                None
            };
            match (begin, end) {
                (None, None) => return Err(cursor.unexpected("a time")),
                (Some(begin), Some(end)) if end < begin => {
                    return Err(format!(
                        "the operation ends at {end}, before it begins at {begin}"
                    ));
                }
                _ => self.add_times(hart, begin, end)?,
            }
        }

        self.lines[hart].push(line);
        self.operations += 1;
        Ok(())
    }

    fn add_event(&mut self, cursor: &mut Cursor, hart: usize) -> Result<(), String> {
        let (kind, word, read, written) = match cursor.peek() {
            Some(b's' | b'S') if cursor.eat("sync") => {
                self.execution.harts[hart].push(Event::Fence(Fence::FULL));
                return Ok(());
            }
            Some(open @ (b'<' | b'{')) => {
                cursor.0 = &cursor.0[1..];
                let (word, read, written) = cursor.atomic()?;
                cursor.expect(if open == b'<' { ">" } else { "}" })?;
                (Kind::Amo, word, read, written)
            }
            _ => {
                let word = cursor.word()?;
                cursor.peek();
                let [sign @ (b':' | b'='), b'=', rest @ ..] = cursor.0 else {
                    return Err(cursor.unexpected("`:=` or `==`"));
                };
                cursor.0 = rest;
                let value = cursor.number("a value")?;
                (
                    if *sign == b':' {
                        Kind::Store
                    } else {
                        Kind::Load
                    },
                    word,
                    value,
                    value,
                )
            }
        };
        let address = self.address(word);
        // Unlike `push`, this builds the event in place, which saves a tenth of all time.
        let event =
            std::iter::once_with(|| Event::Access(Access::new(kind, address, 8, read, written)));
        self.execution.harts[hart].extend(event);
        Ok(())
    }

    fn address(&mut self, word: u64) -> u64 {
        const RENAMED_FROM: u64 = 1 << 60;
        let count = self.renamed.len() as u64;
        8 * if word < RENAMED_FROM {
            word
        } else {
            *self.renamed.entry(word).or_insert(RENAMED_FROM + count)
        }
    }

    /// Ties the hart's newest access to the earlier loads that ended before it began, bar those that are tied to
    /// it through another one.
    fn add_times(
        &mut self,
        hart: usize,
        begin: Option<u64>,
        end: Option<u64>,
    ) -> Result<(), String> {
        let index = self.execution.harts[hart].len() - 1;
        let Event::Access(access) = &mut self.execution.harts[hart][index] else {
            return Ok(());
        };
        let loads = &mut self.timed_loads[hart];
        let mut covered_before = 0;
        for (count, load) in loads.iter().rev().enumerate() {
            let Some(begin) = begin.filter(|_| load.latest_end >= covered_before) else {
                break;
            };
            if count == MAX_OVERLAPPING_LOADS {
                return Err(format!(
                    "more than {MAX_OVERLAPPING_LOADS} loads of hart {hart} overlap in time"
                ));
            }
            if load.end < begin {
                if load.end >= covered_before {
                    access.dependencies.push(Dependency {
                        on: load.index,
                        through: Through::Time,
                    });
                }
                covered_before = covered_before.max(load.begin.unwrap_or(0));
            }
        }
        self.ties += access.dependencies.len();
        if self.ties > MAX_TIES {
            return Err(format!("the timestamps order more than {MAX_TIES} pairs"));
        }
        if let Some(end) = end.filter(|_| access.kind.reads()) {
            let latest_end = loads.last().map_or(end, |last| last.latest_end.max(end));
            loads.push(TimedLoad {
                index: index as u32,
                begin,
                end,
                latest_end,
            });
        }
        Ok(())
    }
}

/// The rest of a line. Every method skips the spaces before what it reads.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\t', rest @ ..] = self.0 {
            self.0 = rest;
        }
        self.0.first().copied()
    }

    fn at_end(&mut self) -> bool {
        matches!(self.peek(), None | Some(b'#'))
    }

    #[inline(always)]
    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        let found = self
            .0
            .split_at_checked(token.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(token.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    #[inline(always)]
    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{token}`")))
        }
    }

    /// `M[n]`, or Axe's other spelling `vn`.
    #[inline(always)]
    fn word(&mut self) -> Result<u64, String> {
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

    fn optional_number(&mut self, what: &str) -> Result<Option<u64>, String> {
        self.peek()
            .filter(u8::is_ascii_digit)
            .map(|_| self.number(what))
            .transpose()
    }

    /// What stands between an atomic's brackets: the word, the value read and the value written.
    fn atomic(&mut self) -> Result<(u64, u64, u64), String> {
        let word = self.word()?;
        self.expect("==")?;
        let read = self.number("a value")?;
        self.expect(";")?;
        let other = self.word()?;
        if other != word {
            return Err(format!("the atomic reads M[{word}] but writes M[{other}]"));
        }
        self.expect(":=")?;
        Ok((word, read, self.number("a value")?))
    }

    /// Short decimal numbers are nearly all of a trace, so they get a path with no checks.
    #[inline(always)]
    fn number(&mut self, what: &str) -> Result<u64, String> {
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

    fn any_number(&mut self, what: &str) -> Result<u64, String> {
        let radix = if self.eat("0x") { 16 } else { 10 };
        let mut value = None;
        while let [byte, rest @ ..] = self.0 {
            if let Some(digit) = char::from(*byte).to_digit(radix) {
                let next = value
                    .unwrap_or(0u64)
                    .checked_mul(radix.into())
                    .and_then(|value| value.checked_add(digit.into()));
                value = Some(next.ok_or_else(|| format!("{what} does not fit in 64 bits"))?);
            } else if *byte != b'_' || value.is_none() {
                break;
            }
            self.0 = rest;
        }
        value.ok_or_else(|| self.unexpected(what))
    }

    #[cold]
    fn unexpected(&self, wanted: &str) -> String {
        match String::from_utf8_lossy(&self.0[..self.0.len().min(24)]).trim() {
            "" => format!("expected {wanted}, but the line ends"),
            found => format!("expected {wanted}, found `{}`", found.escape_debug()),
        }
    }
}
