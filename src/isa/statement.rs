//! Splits assembly source into statements, and finds where its blocks end.

use super::error::{AsmError, SyntaxError};

/// One label, directive or instruction.
#[derive(Clone, Copy)]
pub struct Statement<'a> {
    /// The number of the statement's line in the source.
    pub line: usize,
    /// The statement's source text, without comments.
    pub text: &'a str,
}

impl<'a> Statement<'a> {
    /// The mnemonic or directive, and its operands.
    pub fn split(self) -> (&'a str, &'a str) {
        let (head, rest) = self.text.split_once([' ', '\t']).unwrap_or((self.text, ""));
        (head, rest.trim())
    }

    /// An error with this `cause` at the statement's line.
    pub fn error(self, cause: SyntaxError) -> AsmError {
        AsmError {
            line: self.line,
            cause,
        }
    }
}

/// Drops the comments, and makes each label a statement of its own.
pub fn split_statements(source: &str) -> Vec<Statement<'_>> {
    let mut statements = Vec::new();
    let (mut rest, mut line) = (source, 1);
    while !rest.is_empty() {
        let bytes = rest.as_bytes();
        let ends = |&i: &usize| match bytes[i] {
            b'\n' | b';' | b'#' | b':' => true,
            b'/' => matches!(bytes.get(i + 1), Some(b'/' | b'*')),
            _ => false,
        };
        let end = (0..bytes.len()).find(ends).unwrap_or(bytes.len());
        let (text, after) = rest.split_at(end + usize::from(bytes.get(end) == Some(&b':')));
        if !text.trim().is_empty() {
            statements.push(Statement {
                line,
                text: text.trim(),
            });
        }
        let skipped = match after.as_bytes() {
            [b'/', b'*', ..] => after.find("*/").map_or(after.len(), |end| end + 2),
            [b'#', ..] | [b'/', b'/', ..] => after.find('\n').unwrap_or(after.len()),
            [b'\n' | b';', ..] => 1,
            _ => 0,
        };
        line += after[..skipped].bytes().filter(|&c| c == b'\n').count();
        rest = &after[skipped..];
    }
    statements
}

/// For the block that starts at `statements[0]`, the index of its `.else`, if any, and the index of
/// the directive that ends it.
pub fn block_bounds(statements: &[Statement]) -> Result<(Option<usize>, usize), AsmError> {
    let (mut depth, mut else_index) = (0, None);
    for (index, statement) in statements
        .iter()
        .enumerate()
        .filter(|(_, s)| s.text.starts_with('.'))
    {
        match statement.split().0 {
            ".if" | ".rept" | ".irp" | ".macro" => depth += 1,
            ".else" if depth == 1 => else_index = Some(index),
            ".endif" | ".endr" | ".endm" if depth == 1 => return Ok((else_index, index)),
            ".endif" | ".endr" | ".endm" => depth -= 1,
            _ => {}
        }
    }
    Err(statements[0].error(SyntaxError::UnclosedBlock))
}
