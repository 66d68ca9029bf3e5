//! Turns a stream of text into one execution for each trace.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;
use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::error::{Cause, TraceError};
use crate::input;
use crate::profile::MemoryModel;
use crate::rvwmo::checker::Checker;
use crate::rvwmo::execution::{
    Access, AccessKind, Bytes, Dependency, DependencyKind, Event, EventId, Execution, Fence,
};
use crate::rvwmo::explain::Origin;
use crate::rvwmo::verdict::Verdict;

const MAX_LINE_BYTES: usize = 1 << 16;
const MAX_HARTS: u64 = 1024;
/// The most accesses, fences and final values that one trace may have.
const MAX_OPERATIONS: usize = 4_000_000;
/// The limit on the earlier loads with which one operation's timestamp is compared.
const MAX_OVERLAPPING_LOADS: usize = 1024;
/// The limit on the dependencies that timestamps add to one trace.
const MAX_TIMESTAMP_EDGES: usize = 16_000_000;

/// One parsed trace. Its word `M[n]` is the doubleword at address `8 * n`, for `n` below 2^60.
#[derive(Default)]
pub struct Trace {
    /// The harts' memory accesses, fences and dependencies that the checker judges.
    pub execution: Execution,
    /// For each event, its line in the input.
    lines: Vec<Vec<u64>>,
    /// For each hart, its loads that have an end time.
    timed_loads: Vec<Vec<TimedLoad>>,
    /// The words from 2^60 up, whose addresses would overflow, and the word that replaces each.
    remapped_words: FxHashMap<u64, u64>,
    /// How many accesses, fences and final values the trace has so far.
    operations: usize,
    /// How many dependencies the timestamps have added so far.
    timestamp_edges: usize,
}

/// A load or AMO for which the trace gives an end time.
struct TimedLoad {
    /// The load's index among its hart's events.
    index: u32,
    /// The time at which the load began, if the trace gives it.
    begin: Option<u64>,
    /// The time at which the load ended.
    end: u64,
    /// The latest end time among this load and all earlier loads of its hart.
    latest_end: u64,
}

/// Reads memory traces in Axe's text format from a stream, one after another.
pub struct TraceReader<R> {
    /// The stream, decoded to UTF-8.
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    /// How many lines have been read so far.
    line: u64,
    /// The start of a line that the input's buffer did not hold whole.
    partial: Vec<u8>,
    /// The trace being read. Its buffers are reused for the next one.
    trace: Trace,
}

impl<R: Read> TraceReader<R> {
    pub fn new(source: R) -> Self {
        Self {
            input: BufReader::new(input::decode(source)),
            line: 0,
            partial: Vec::new(),
            trace: Trace::default(),
        }
    }

    /// Reads the next trace, which ends at a `check` line or at the end of the input.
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
            let malformed = |cause: Box<Cause>| TraceError::Malformed {
                line,
                cause: *cause,
            };
            if self.partial.len() + text.len() > MAX_LINE_BYTES {
                return Err(malformed(Box::new(Cause::LineTooLong {
                    limit: MAX_LINE_BYTES,
                })));
            }
            if end.is_none() || !self.partial.is_empty() {
                self.partial.extend_from_slice(text);
                text = &self.partial;
            }
            let mut ends_trace = false;
            if end.is_some() || at_end {
                self.line += u64::from(end.is_some_and(|end| buffer[end] == b'\n'));
                ends_trace = self.trace.add_line(text, line).map_err(malformed)?;
                self.partial.clear();
            }
            self.input.consume(used);
            if ends_trace || at_end {
                return Ok((ends_trace || self.trace.operations > 0).then_some(&self.trace));
            }
        }
    }
}

impl Trace {
    /// The line of the input that `event` comes from.
    pub fn origin(&self, event: EventId) -> Origin {
        Origin::Line(self.lines[event.hart][event.index])
    }

    /// Decides whether `model` allows the trace.
    pub fn check(&self, checker: &mut Checker, model: MemoryModel) -> Verdict {
        checker.check_with_lines(&self.execution, self.interleaved_lines(), model)
    }

    /// The events' line numbers, as a hint of their order in time. `None` if the trace lists one
    /// hart after another.
    fn interleaved_lines(&self) -> Option<&[Vec<u64>]> {
        let span = |lines: &Vec<u64>| Some((*lines.first()?, *lines.last()?));
        let mut spans: Vec<_> = self.lines.iter().filter_map(span).collect();
        spans.sort_unstable();
        let overlap = spans.windows(2).any(|pair| pair[1].0 < pair[0].1);
        overlap.then_some(&self.lines)
    }

    fn clear(&mut self) {
        self.execution.harts.iter_mut().for_each(Vec::clear);
        self.execution.final_values.clear();
        self.lines.iter_mut().for_each(Vec::clear);
        self.timed_loads.iter_mut().for_each(Vec::clear);
        self.remapped_words.clear();
        (self.operations, self.timestamp_edges) = (0, 0);
    }

    /// Parses one line into the trace. Returns whether the line ends the trace.
    fn add_line(&mut self, text: &[u8], line: u64) -> Result<bool, Box<Cause>> {
        let mut cursor = Cursor(text);
        // Skip a byte-order mark on any line, since `cat` may have joined several files.
        cursor.eat("\u{feff}");
        let mut ends_trace = false;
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
            self.execution.final_values.push(bytes);
            self.operations += 1;
        } else if cursor.eat("check") {
            ends_trace = true;
        } else if !cursor.at_end() {
            return Err(cursor.unexpected("a hart's number, `final` or `check`"));
        }
        if self.operations > MAX_OPERATIONS {
            return Err(Box::new(Cause::TooManyOperations {
                limit: MAX_OPERATIONS,
            }));
        }
        if cursor.at_end() {
            Ok(ends_trace)
        } else {
            Err(cursor.unexpected("the end of the line"))
        }
    }

    /// Parses a line that starts with a hart's number: its access or fence, and any timestamps.
    fn add_operation(&mut self, cursor: &mut Cursor, line: u64) -> Result<(), Box<Cause>> {
        let hart = cursor.number("a hart's number")?;
        if hart >= MAX_HARTS {
            return Err(Box::new(Cause::HartTooHigh {
                hart,
                limit: MAX_HARTS - 1,
            }));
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
                    return Err(Box::new(Cause::EndsBeforeBegin { begin, end }));
                }
                _ => self.add_times(hart, begin, end)?,
            }
        }

        self.lines[hart].push(line);
        self.operations += 1;
        Ok(())
    }

    /// Parses a load, store, atomic or `sync`, and appends it to the events of `hart`.
    fn add_event(&mut self, cursor: &mut Cursor, hart: usize) -> Result<(), Box<Cause>> {
        let (kind, word, read, written) = match cursor.peek() {
            Some(b's' | b'S') if cursor.eat("sync") => {
                self.execution.harts[hart].push(Event::Fence(Fence::FULL));
                return Ok(());
            }
            Some(open @ (b'<' | b'{')) => {
                cursor.0 = &cursor.0[1..];
                let (word, read, written) = cursor.atomic()?;
                cursor.expect(if open == b'<' { ">" } else { "}" })?;
                (AccessKind::Amo, word, read, written)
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
                        AccessKind::Store
                    } else {
                        AccessKind::Load
                    },
                    word,
                    value,
                    value,
                )
            }
        };
        let address = self.address(word);
        // Unlike `push`, `extend` builds the event in place, which saves a tenth of the run time.
        let event =
            std::iter::once_with(|| Event::Access(Access::new(kind, address, 8, read, written)));
        self.execution.harts[hart].extend(event);
        Ok(())
    }

    /// The byte address that stands for the trace's word `M[word]`.
    fn address(&mut self, word: u64) -> u64 {
        /// The lowest word number that is replaced by another, so that its byte address cannot
        /// overflow.
        const FIRST_REMAPPED_WORD: u64 = 1 << 60;
        let count = self.remapped_words.len() as u64;
        8 * if word < FIRST_REMAPPED_WORD {
            word
        } else {
            *self
                .remapped_words
                .entry(word)
                .or_insert(FIRST_REMAPPED_WORD + count)
        }
    }

    /// Makes the hart's newest access depend on each earlier load that ended before it began,
    /// except where transitivity already orders the two.
    fn add_times(
        &mut self,
        hart: usize,
        begin: Option<u64>,
        end: Option<u64>,
    ) -> Result<(), Box<Cause>> {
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
                return Err(Box::new(Cause::TooManyOverlappingLoads {
                    hart,
                    limit: MAX_OVERLAPPING_LOADS,
                }));
            }
            if load.end < begin {
                if load.end >= covered_before {
                    access.dependencies.push(Dependency {
                        on: load.index,
                        kind: DependencyKind::Time,
                    });
                }
                covered_before = covered_before.max(load.begin.unwrap_or(0));
            }
        }
        self.timestamp_edges += access.dependencies.len();
        if self.timestamp_edges > MAX_TIMESTAMP_EDGES {
            return Err(Box::new(Cause::TooManyTimestampEdges {
                limit: MAX_TIMESTAMP_EDGES,
            }));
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
