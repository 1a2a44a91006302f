//! Streams files through a model, piece by piece, and writes them in order as one output.

use std::path::Path;

use super::builder::{Builder, Purpose};
use super::format::Kind;
use super::pieces::{Piece, is_blank};
use super::recipe::{Layout, Recipe};
use super::table::Columns;
use super::writers::Annotated;
use crate::crf::corpus::{Corpus, Predictions, Vocabulary};
use crate::crf::scheme::Grammar;
use crate::error::{Error, Result, suggestion};

pub(crate) type Predict<'a> = &'a (dyn Fn(&Corpus) -> Result<Predictions> + Sync);
pub(crate) type Write<'a> = &'a mut (dyn FnMut(&str) -> Result<()> + Send);

pub(crate) struct Annotator<'a> {
    recipe: &'a Recipe,
    known: &'a Vocabulary,
    /// Whether the corpora have the input's labels, which must then fit the model and any grammar.
    pub keeps_labels: bool,
    pub grammar: Option<&'a Grammar>,
    /// How many reasons a table has columns for.
    pub reasons: usize,
    /// Those of the first CSV file with a row, whose header serves all.
    columns: Option<Columns>,
    /// The header of a CSV file without rows, which is written only if no other is.
    bare_header: String,
}

impl<'a> Annotator<'a> {
    pub fn new(recipe: &'a Recipe, known: &'a Vocabulary) -> Self {
        let (keeps_labels, grammar, reasons, columns, bare_header) = Default::default();
        Self { recipe, known, keeps_labels, grammar, reasons, columns, bare_header }
    }

    pub fn annotate(&mut self, path: &Path, predict: Predict, write: Write) -> Result<()> {
        let Self { recipe, known, reasons, .. } = *self;
        let purpose =
            if self.keeps_labels { Purpose::Scoring(known) } else { Purpose::Predicting(known) };
        let (pieces, layout) = recipe.clone().open(path, purpose)?;
        let columns = match &layout {
            Layout::Csv(header) => Columns::new(header, self.columns.as_ref())
                .map_err(|error| error.at(pieces.file()))?,
            _ => Columns::default(),
        };
        let annotate = |piece: Piece| {
            let mut builder = recipe.parse(piece, &layout, purpose)?;
            if self.keeps_labels {
                self.settle_labels(piece, &mut builder)?;
            }
            let Builder { corpus, spans, .. } = &builder;
            let predictions =
                &if spans.is_empty() { Predictions::default() } else { predict(corpus)? };
            let labels = &known.labels;
            let annotated = Annotated { piece, spans, corpus, predictions, labels, reasons };
            let text = match &layout {
                Layout::Columns(_) => annotated.columns(),
                Layout::Crfsuite => annotated.crfsuite(),
                Layout::Conllu { label } => annotated.conllu(*label),
                Layout::Csv(header) => {
                    annotated.csv(header, &columns, piece.is_first && self.columns.is_none())
                }
                Layout::Jsonl => annotated.jsonl(recipe.kind()),
            };
            Ok((text, !spans.is_empty()))
        };
        // These tokens do not depend on their neighbours, so a sentence of any length can be cut.
        let cuts_sentences = recipe.kind() == Kind::Logistic && matches!(layout, Layout::Crfsuite);
        let boundary = |bytes: &[u8]| {
            layout.boundary(bytes).or_else(|| between_tokens(bytes).filter(|_| cuts_sentences))
        };
        let is_table = matches!(layout, Layout::Csv(_));
        let (mut has_rows, mut is_open, mut bare_header) = (false, false, String::new());
        pieces.process(boundary, annotate, |(text, has_nodes)| {
            has_rows |= has_nodes;
            is_open = if has_nodes { !text.ends_with("\n\n") } else { is_open };
            if is_table && !has_rows {
                bare_header += &text;
                return Ok(());
            }
            write(&text)
        })?;
        if is_table && has_rows {
            self.columns.get_or_insert(columns);
        } else if self.bare_header.is_empty() {
            self.bare_header = bare_header;
        }
        // Every sequence ends in a blank line, so that the next file's first is not joined to it.
        let needs_blank = is_open && matches!(layout, Layout::Columns(_) | Layout::Crfsuite);
        if needs_blank { write("\n") } else { Ok(()) }
    }

    pub fn finish(self, write: Write) -> Result<()> {
        let is_due = self.columns.is_none() && !self.bare_header.is_empty();
        if is_due { write(&self.bare_header) } else { Ok(()) }
    }

    /// Makes placeholders unknown, and refuses labels that no prediction could keep.
    fn settle_labels(&self, piece: Piece, builder: &mut Builder) -> Result<()> {
        let Builder { corpus, spans, vocabulary, .. } = builder;
        let known = &self.known.labels;
        let read = corpus.forget_placeholders(std::mem::take(&mut vocabulary.labels), known.len());
        let locate =
            |node: usize, error: Error| error.at(piece.place(&piece.text[spans[node].clone()]));
        // The nodes of one JSON line share its span.
        let describe = |node: usize, labels: &[u32]| {
            let names = Vec::from_iter(labels.iter().map(|&label| read.name(label as usize)));
            let alike =
                spans.iter().take(node).rev().take_while(|&span| *span == spans[node]).count();
            let is_shared = alike > 0 || spans.get(node + 1) == Some(&spans[node]);
            let place = if is_shared { format!(" at labels[{alike}]") } else { String::new() };
            format!("`{}`{place}", names.join("` or `"))
        };
        for (node, given) in corpus.labels.iter().enumerate() {
            if let Some(&label) = given.iter().find(|&&label| label as usize >= known.len()) {
                let cause =
                    format!("{} is not one of this model's labels", describe(node, &[label]));
                let remedy = suggestion(read.name(label as usize), known.iter())
                    .unwrap_or("write ? for a label that is to be predicted".into());
                return Err(locate(node, Error::input(cause, remedy)));
            }
        }
        let conflict = self.grammar.and_then(|grammar| {
            (0..corpus.len()).find_map(|instance| grammar.conflict(corpus, instance))
        });
        conflict.map_or(Ok(()), |(node, fault)| {
            let cause = format!("{} {fault}", describe(node, &corpus.labels[node]));
            Err(locate(
                node,
                Error::input(cause, "correct the labels, or write ? for those in doubt"),
            ))
        })
    }
}

/// The start of the last whole line of CRFsuite text, if it is a token that follows another.
fn between_tokens(bytes: &[u8]) -> Option<usize> {
    let mut lines = bytes.rsplit(|&byte| byte == b'\n');
    let (partial, last, before) = (lines.next()?, lines.next()?, lines.next()?);
    let is_token =
        |line| str::from_utf8(line).is_ok_and(|line| !is_blank(line) && !line.starts_with('@'));
    (is_token(last) && is_token(before)).then(|| bytes.len() - partial.len() - last.len() - 1)
}
