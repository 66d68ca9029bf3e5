//! Splits the text of a `.f` list into words, and expands the environment variables in them.

use std::env;

use super::error::RtlError;

/// A line number, and a word of a `.f` list on that line.
pub type Word = (usize, String);

/// Splits `text` into words, and drops comments. Double quotes keep spaces in a word. An error
/// comes with its line number.
pub fn split(text: &str) -> Result<Vec<Word>, (usize, RtlError)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut words = Vec::new();
    let (mut rest, mut line) = (text.as_str(), 1);
    while let Some(first) = rest.chars().next() {
        let length = if first.is_whitespace() {
            first.len_utf8()
        } else if first == '#' || rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if rest.starts_with("/*") {
            comment_length(rest).ok_or((line, RtlError::UnclosedComment))?
        } else {
            let length = word_length(rest).ok_or((line, RtlError::UnclosedQuote))?;
            // Drop a trailing backslash, which only continues the line.
            match rest[..length].trim_end_matches('\\') {
                "" => {}
                // Keep the quotes in `NAME="text"`: they are part of the Verilog string.
                word if word.contains("=\"") => words.push((line, word.to_owned())),
                word => words.push((line, word.replace('"', ""))),
            }
            length
        };
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    Ok(words)
}

/// The length of the block comment at the start of `text`. `None` if it is never closed, or if
/// another comment opens inside it.
fn comment_length(text: &str) -> Option<usize> {
    let (inside, _) = text["/*".len()..].split_once("*/")?;
    let opens_another = inside.split_whitespace().any(|word| word.starts_with("/*"));
    (!opens_another).then_some(inside.len() + "/**/".len())
}

/// The length of the word at the start of `text`. `None` if the line ends inside quotes.
fn word_length(text: &str) -> Option<usize> {
    let mut quoted = false;
    let end = text.find(|c: char| {
        quoted ^= c == '"';
        c == '\n' || c.is_whitespace() && !quoted
    });
    (!quoted).then_some(end.unwrap_or(text.len()))
}

/// Replaces `$NAME`, `${NAME}` and `$(NAME)` from the environment.
pub fn expand(word: &str) -> Result<String, RtlError> {
    let mut parts = word.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = match part.strip_prefix(['{', '(']) {
            Some(inner) => (inner.split_once(['}', ')'])).ok_or(RtlError::UnclosedVariable)?,
            None => {
                let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                part.split_at(end.unwrap_or(part.len()))
            }
        };
        let unset = |_| RtlError::UnsetVariable {
            name: name.to_owned(),
        };
        expanded += &env::var(name).map_err(unset)?;
        expanded += rest;
    }
    Ok(expanded)
}
