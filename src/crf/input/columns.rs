//! CRF++ columns: a token a line, cells between spaces or tabs, the label last.

use super::builder::Builder;
use super::format::Kind;
use super::pieces::{Piece, is_blank};
use super::template::{Scratch, Template, Tokens};
use super::words::Words;
use crate::crf::corpus::{NODES, PAIRS};
use crate::error::Result;

/// Gathers a sentence's tokens, and then gives them their features.
pub(super) struct Sentence<'a> {
    piece: Piece<'a>,
    template: Option<&'a Template>,
    /// Those that features may read, the same number for each token.
    pub cells: Vec<&'a str>,
    /// Each token's line and label.
    pub tokens: Vec<(&'a str, Option<&'a str>)>,
    scratch: Scratch,
    words: Words,
}

impl<'a> Sentence<'a> {
    pub fn new(piece: Piece<'a>, template: Option<&'a Template>) -> Self {
        let (cells, tokens, scratch, words) = Default::default();
        Self { piece, template, cells, tokens, scratch, words }
    }

    pub fn end(&mut self, builder: &mut Builder) -> Result<()> {
        let Some(width) = self.cells.len().checked_div(self.tokens.len()) else { return Ok(()) };
        let tokens = Tokens { cells: &self.cells, width };
        if self.template.is_none() {
            self.words.prepare(tokens);
        }
        let pairs = self.template.filter(|template| {
            template.reads_pairs() && builder.kind == Kind::Chain && builder.admits(PAIRS)
        });
        for (token, &(line, label)) in self.tokens.iter().enumerate() {
            let locate = |error: crate::Error| error.at(self.piece.place(line));
            match self.template {
                Some(template) => template.expand(NODES, tokens, token, &mut self.scratch, builder),
                None => self.words.expand(tokens, token, builder),
            }
            builder.end_node(self.piece.span(line), label).map_err(locate)?;
            if let Some(template) = pairs {
                if token > 0 {
                    template.expand(PAIRS, tokens, token, &mut self.scratch, builder);
                }
                builder.end_site(PAIRS).map_err(locate)?;
            }
        }
        builder.end_instance(1.0);
        self.cells.clear();
        self.tokens.clear();
        Ok(())
    }
}

/// A file's columns.
#[derive(Clone, Copy)]
pub(super) struct Widths {
    inputs: usize,
    has_label: bool,
}

impl Widths {
    /// From a file's first token. `inputs` counts the training data's columns other than the label,
    /// and is set by the first file that has a token.
    pub fn new(head: Piece, inputs: &mut Option<usize>, needs_labels: bool) -> Result<Self> {
        let Some(line) = head.lines().find(|line| !is_blank(line)) else {
            return Ok(Self { inputs: 1, has_label: true });
        };
        let found = line.split_ascii_whitespace().count();
        let inputs = *inputs.get_or_insert(found.max(2) - 1);
        if found == inputs + 1 || (found == inputs && !needs_labels) {
            return Ok(Self { inputs, has_label: found > inputs });
        }
        let label = if needs_labels { "a label" } else { "perhaps a label" };
        Err(head.error(
            line,
            format!("expected {inputs} input column(s) and {label}, but this line has {found} in all"),
            "write one token a line, with the training data's columns between spaces or tabs, and ? for a label that is to be predicted; to train on another format, set `format`",
        ))
    }
}

pub(super) fn parse(
    piece: Piece,
    widths: Widths,
    template: Option<&Template>,
    builder: &mut Builder,
) -> Result<()> {
    let mut sentence = Sentence::new(piece, template);
    let expected = widths.inputs + usize::from(widths.has_label);
    for line in piece.lines() {
        if is_blank(line) {
            sentence.end(builder)?;
            continue;
        }
        let before = sentence.cells.len();
        sentence.cells.extend(line.split_ascii_whitespace());
        let found = sentence.cells.len() - before;
        if found != expected {
            return Err(piece.error(
                line,
                format!("this line has {found} column(s), but the first has {expected}"),
                "give every token the same columns, with no space inside one; if these are lists of features, set `format = \"crfsuite\"`",
            ));
        }
        let label = sentence.cells.pop_if(|_| widths.has_label);
        sentence.tokens.push((line, label));
    }
    sentence.end(builder)
}

#[cfg(test)]
mod tests {
    use crate::crf::input::testing::*;

    #[test]
    fn every_token_has_the_same_columns() {
        let recipe = recipe(Kind::Chain, Format::Columns);
        refused(recipe.clone(), "a N A\n\nNew York N B\n", &["data:3:", "4 column"]);
        refused(recipe, "\nword\n", &["data:2:", "a label"]);
    }
}
