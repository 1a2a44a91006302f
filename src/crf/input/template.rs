//! CRF++ templates, with Wapiti's extensions. A line's whole expansion is the feature's name.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::builder::Builder;
use super::pattern::Pattern;
use crate::crf::corpus::{NODES, PAIRS};
use crate::error::{Error, Result};
use crate::source::{Source, line_breaks};

const MACROS: &str = "write %x[row,column], %t[row,column,\"pattern\"] or %m[row,column,\"pattern\"], as in %x[-1,0], with rows up to 32767";
const PATTERNS: &str = r"use characters, `.`, \a \d \w \l \u \p \s, `?`, `*`, `^` and `$`; a backslash makes any other sign literal";

/// A sentence's cells, token after token.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub cells: &'a [&'a str],
    pub width: usize,
}

impl<'a> Tokens<'a> {
    pub fn len(&self) -> usize {
        self.cells.len() / self.width
    }

    /// Nothing outside the sentence.
    pub fn cell(&self, token: isize, column: usize) -> Option<&'a str> {
        self.cells.get(usize::try_from(token).ok()? * self.width + column).copied()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Template {
    nodes: Vec<Vec<Part>>,
    pairs: Vec<Vec<Part>>,
    pub has_transitions: bool,
    /// Each macro's column, with its `file:line`.
    columns: Vec<(usize, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Part {
    Text(String),
    Macro { row: Row, column: usize, action: Action, lower_case: bool },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Row {
    Relative(i16),
    /// 1 is the first token and -1 the last.
    Absolute(i16),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Action {
    Copy,
    Test(Pattern),
    Match(Pattern),
}

#[derive(Default)]
pub(super) struct Scratch {
    name: String,
    outside: String,
    tried: Vec<bool>,
}

impl Template {
    pub fn new(source: &Source) -> Result<Self> {
        let (mut template, mut offset) = (Self::default(), 0);
        let (mut counted, mut line_number) = (0, 1);
        for whole in source.text().split_inclusive(['\n', '\r']) {
            let (line, start) = (whole.trim(), offset + whole.len() - whole.trim_start().len());
            offset += whole.len();
            let (on_nodes, on_pairs) = match line.chars().next() {
                None | Some('#') => continue,
                Some('U' | 'u') => (true, false),
                Some('B' | 'b') => (false, true),
                Some('*') => (true, true),
                Some(_) => {
                    return Err(source.place(start).error(
                        "a template line must start with U, B or *",
                        "write U for a feature of a label, as in U00:%x[0,0], or B for one of a pair",
                    ));
                }
            };
            let parts = parts(source, line, start)?;
            line_number += line_breaks(&source.text().as_bytes()[counted..start]);
            counted = start;
            for part in &parts {
                if let Part::Macro { column, .. } = part {
                    template.columns.push((*column, format!("{}:{line_number}", source.name())));
                }
            }
            if on_pairs && parts.iter().all(|part| matches!(part, Part::Text(_))) {
                template.has_transitions = true;
            } else if on_pairs {
                template.pairs.push(parts.clone());
            }
            if on_nodes {
                template.nodes.push(parts);
            }
        }
        if template.nodes.is_empty() && template.pairs.is_empty() && !template.has_transitions {
            let remedy =
                "add a line such as U00:%x[0,0], or leave `template` out for the built-in one";
            return Err(Error::input("the template is empty", remedy).at(source.name()));
        }
        Ok(template)
    }

    /// Refuses a macro that reads the label, or beyond the data's `width` columns.
    pub fn check_columns(&self, width: usize, label: usize) -> Result<()> {
        let fault = self.columns.iter().find(|(column, _)| *column >= width || *column == label);
        let Some((column, place)) = fault else { return Ok(()) };
        let cause = if *column == label {
            format!("column {column} is the label, which a feature cannot read")
        } else {
            format!("there is no column {column}: the data has {width}")
        };
        Err(Error::input(cause, "count columns from 0, and leave out the label's").at(place))
    }

    pub fn reads_pairs(&self) -> bool {
        !self.pairs.is_empty()
    }

    /// Adds one token's features in [`NODES`] or [`PAIRS`].
    pub fn expand(
        &self,
        layer: usize,
        tokens: Tokens,
        token: usize,
        scratch: &mut Scratch,
        builder: &mut Builder,
    ) {
        let lines = if layer == PAIRS { &self.pairs } else { &self.nodes };
        debug_assert!(layer == NODES || layer == PAIRS);
        for parts in lines {
            scratch.name.clear();
            parts.iter().for_each(|part| part.append(tokens, token, scratch));
            builder.feature(layer, &scratch.name, 1.0);
        }
    }
}

impl Part {
    fn append(&self, tokens: Tokens, token: usize, Scratch { name, outside, tried }: &mut Scratch) {
        let (row, column, action, lower_case) = match self {
            Self::Text(text) => return name.push_str(text),
            Self::Macro { row, column, action, lower_case } => (*row, *column, action, *lower_case),
        };
        let position = match row {
            Row::Relative(offset) => token as isize + isize::from(offset),
            Row::Absolute(place @ ..0) => tokens.len() as isize + isize::from(place),
            Row::Absolute(place) => isize::from(place) - 1,
        };
        let cell = tokens.cell(position, column).unwrap_or_else(|| {
            let beyond = if position < 0 { position } else { position + 1 - tokens.len() as isize };
            outside.clear();
            _ = write!(outside, "_B{beyond:+}");
            outside
        });
        let text = match action {
            Action::Copy => cell,
            Action::Test(pattern) => pattern.find(cell, tried).map_or("false", |_| "true"),
            Action::Match(pattern) => pattern.find(cell, tried).unwrap_or_default(),
        };
        if lower_case { push_lower_case(name, text) } else { name.push_str(text) }
    }
}

pub(super) fn push_lower_case(target: &mut String, text: &str) {
    if text.is_ascii() {
        let start = target.len();
        target.push_str(text);
        target[start..].make_ascii_lowercase();
    } else {
        target.extend(text.chars().flat_map(char::to_lowercase));
    }
}

/// Those of a line, which starts at this offset in its source.
fn parts(source: &Source, line: &str, start: usize) -> Result<Vec<Part>> {
    let (mut parts, mut rest) = (Vec::new(), line);
    loop {
        let (text, after) = rest.split_at(rest.find('%').unwrap_or(rest.len()));
        // Wapiti starts a comment at any `#`, but CRF++ templates may use one as a separator.
        let comment = text
            .match_indices('#')
            .map(|(at, _)| &text[..at])
            .find(|before| after.is_empty() || before.ends_with(char::is_whitespace));
        parts.push(Part::Text(comment.map_or(text, str::trim_end).into()));
        if comment.is_some() || after.is_empty() {
            parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
            return Ok(parts);
        }
        let place = source.place(start + line.len() - after.len());
        let (letter, row, column, pattern, after) =
            split_macro(after).ok_or_else(|| place.error("this is not a macro", MACROS))?;
        let compile = |text| Pattern::new(text).map_err(|cause| place.error(cause, PATTERNS));
        let action = match (letter.to_ascii_lowercase(), pattern) {
            ('x', None) => Action::Copy,
            ('t', Some(text)) => Action::Test(compile(text)?),
            ('m', Some(text)) => Action::Match(compile(text)?),
            _ => return Err(place.error(format!("there is no such %{letter} macro"), MACROS)),
        };
        parts.push(Part::Macro { row, column, action, lower_case: letter.is_uppercase() });
        rest = after;
    }
}

/// The letter, row, column and pattern of the macro that starts the text, and the text after it.
fn split_macro(text: &str) -> Option<(char, Row, usize, Option<&str>, &str)> {
    let mut characters = text.strip_prefix('%')?.chars();
    let letter = characters.next()?;
    let (row, rest) = characters.as_str().strip_prefix('[')?.split_once(',')?;
    let row = match row.trim().strip_prefix('@') {
        Some(place) => Row::Absolute(place.parse().ok().filter(|&place| place != 0)?),
        None => Row::Relative(row.trim().parse().ok()?),
    };
    let (column, rest) = rest.split_at(rest.find([',', ']'])?);
    let column = column.trim().parse().ok()?;
    if let Some(after) = rest.strip_prefix(']') {
        return Some((letter, row, column, None, after));
    }
    let quoted = rest[1..].trim_start().strip_prefix('"')?;
    let mut escaped = false;
    let end = quoted.find(|character| {
        let closes = character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        closes
    })?;
    let after = quoted[end + 1..].trim_start().strip_prefix(']')?;
    Some((letter, row, column, Some(&quoted[..end]), after))
}

#[cfg(test)]
mod tests {
    use crate::crf::input::testing::*;

    #[test]
    fn macros_expand_as_in_crfpp_and_wapiti() {
        let template = "# words\nU0:%x[-2,0]/%x[1,1]\n\nu1:%M[0,0,\"^.?.?\"] # prefix\r\nU2:%t[@-1,0,\"\\d\"]#%X[@1,0]\nB\nB3:%x[0,1]\n";
        let recipe = templated(Format::Columns, template).unwrap();
        assert!(recipe.has_transitions());
        assert_eq!(
            read(recipe, "Élm N A\n12\tD  B\n"),
            ["A: U0:_B-2/D u1:él U2:true#élm; B: U0:_B-1/_B+1 u1:12 U2:true#élm / 2[] / 2[] B3:D"]
        );
    }

    #[test]
    fn a_star_line_has_both_kinds_of_weight() {
        let recipe = templated(Format::Columns, "*:%x[0,0]").unwrap();
        assert!(!recipe.has_transitions());
        assert_eq!(read(recipe, "a A\nb B\n"), ["A: *:a; B: *:b / 2[] / 2[] *:b"]);
    }

    #[test]
    fn faults_point_into_the_template() {
        for line in
            ["X:a", "U:%x[0]", "U:%y[0,0]", "U:%x[@0,0]", "U:%t[0,0]", "U:%m[0,0,\"[a]\"]", "U:%"]
        {
            let error = templated(Format::Columns, &format!("B\n{line}")).unwrap_err();
            assert!(error.to_string().starts_with("template:2:"), "{error}");
        }
        for (line, cause) in [("U:%x[0,1]", "is the label"), ("U:%x[0,2]", "no column 2")] {
            refused(templated(Format::Columns, line).unwrap(), "a A\n", &["template:1:", cause]);
        }
    }
}
