//! The `.macro` of GNU syntax, with positional parameters.

use super::statement::Statement;

/// An assembler macro, as `.macro` defines it.
#[derive(Clone)]
pub struct Macro {
    pub name: String,
    /// The names of the parameters, in order.
    parameters: Vec<String>,
    /// The text of each statement between `.macro` and `.endm`.
    body: Vec<String>,
}

/// The non-empty items of a comma-separated list.
fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

impl Macro {
    /// Defines a macro. `header` is what follows `.macro`: the name and the parameters.
    pub fn new(header: &str, body: &[Statement]) -> Self {
        let (name, parameters) = header.split_once([' ', '\t', ',']).unwrap_or((header, ""));
        Self {
            name: name.to_owned(),
            parameters: split_list(parameters)
                .map(|name| format!("\\{name}"))
                .collect(),
            body: body
                .iter()
                .map(|statement| statement.text.to_owned())
                .collect(),
        }
    }

    /// The statements that a call with these arguments stands for.
    pub fn expand(&self, arguments: &str) -> Vec<String> {
        let arguments = split_list(arguments).chain(std::iter::repeat(""));
        let mut pairs = Vec::from_iter(self.parameters.iter().zip(arguments));
        // Replace the longest names first, because one may be a prefix of another.
        pairs.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let fill = |text: &String| {
            pairs.iter().fold(text.clone(), |text, (name, value)| {
                text.replace(*name, value)
            })
        };
        self.body.iter().map(fill).collect()
    }
}
