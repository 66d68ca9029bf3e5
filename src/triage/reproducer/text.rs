//! Formats assembly within a limit of lines, by putting several statements on a line where needed.

/// The line widths that are tried in turn, until the text fits its limit of lines.
const WIDTHS: [usize; 9] = [100, 120, 160, 200, 280, 400, 800, 3200, usize::MAX];
/// Up to this line width, a layout that gives each test instruction its own line is tried first.
const MAX_SPACIOUS_WIDTH: usize = 160;
/// The column at which a statement's comment starts.
const COMMENT_COLUMN: usize = 40;

/// One instruction or directive of the assembly file.
#[derive(Clone, Default, PartialEq)]
pub struct Statement {
    pub label: Option<String>,
    pub text: String,
    pub comment: Option<String>,
    /// Whether the statement gets a line of its own, with its comment, if the limit of lines
    /// allows.
    pub is_prominent: bool,
}

impl Statement {
    /// A statement with no comment, which may share its line with others.
    pub fn plain(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// A statement with a comment, which gets a line of its own if there is room.
    pub fn prominent(text: impl Into<String>, comment: impl Into<String>) -> Self {
        Self {
            comment: Some(comment.into()),
            is_prominent: true,
            ..Self::plain(text)
        }
    }

    /// The statement as assembly, with its label and without its comment.
    fn show(&self) -> String {
        match &self.label {
            Some(label) => format!("{label}: {}", self.text).trim_end().to_owned(),
            None => self.text.clone(),
        }
    }
}

/// Statements at consecutive addresses.
pub struct Piece {
    /// The offset in RAM.
    pub offset: u64,
    pub statements: Vec<Statement>,
}

/// A titled part of the assembly file. The title becomes a comment above its pieces.
pub struct Part {
    pub title: String,
    pub pieces: Vec<Piece>,
}

/// Formats the file in the most readable layout that has at most `max_lines` lines.
pub fn lay_out(header: &[String], parts: &[Part], max_lines: usize) -> String {
    let roomy = WIDTHS
        .into_iter()
        .filter(|&width| width <= MAX_SPACIOUS_WIDTH)
        .map(|width| (width, true));
    let mut lines = Vec::new();
    for (width, is_roomy) in roomy.chain(WIDTHS.map(|width| (width, false))) {
        lines = header.to_vec();
        for part in parts.iter().filter(|part| !part.pieces.is_empty()) {
            lines.extend(is_roomy.then(String::new));
            lines.push(format!("# {}", part.title));
            add_part(&mut lines, part, width, is_roomy);
        }
        if lines.len() <= max_lines {
            break;
        }
    }
    lines.join("\n") + "\n"
}

/// Appends the statements of `part` to `lines`, packed to `width` columns. With `is_roomy`, each
/// prominent statement gets a line of its own.
fn add_part(lines: &mut Vec<String>, part: &Part, width: usize, is_roomy: bool) {
    let mut is_open = false;
    let mut add = |text: String, starts_line: bool, ends_line: bool| {
        match lines.last_mut() {
            Some(line) if is_open && !starts_line && line.len() + text.len() + 2 <= width => {
                line.push_str(if line.ends_with(':') { " " } else { "; " });
                line.push_str(&text);
            }
            _ if text.starts_with("at ") => lines.push(text),
            _ => lines.push(format!("  {text}")),
        }
        is_open = !ends_line;
    };
    for piece in &part.pieces {
        let is_data = piece
            .statements
            .iter()
            .all(|statement| statement.text.starts_with('.'));
        add(
            format!("at {:#x}", piece.offset),
            width <= MAX_SPACIOUS_WIDTH && !is_data,
            false,
        );
        for same in piece
            .statements
            .chunk_by(|a, b| b.label.is_none() && a.text == b.text && a.comment == b.comment)
        {
            let (first, alone) = (&same[0], is_roomy && same[0].is_prominent);
            let texts = match same.len() {
                ..=2 => same.iter().map(Statement::show).collect(),
                count => vec![
                    Statement {
                        text: format!(".rept {count}; {}; .endr", first.text),
                        ..first.clone()
                    }
                    .show(),
                ],
            };
            for text in texts {
                match first
                    .comment
                    .as_ref()
                    .filter(|comment| alone && !comment.is_empty())
                {
                    Some(comment) => add(format!("{text:COMMENT_COLUMN$} # {comment}"), true, true),
                    None => add(text, alone, alone),
                }
            }
        }
    }
}
