//! Using a CRF: labelling files, and scoring labelled ones.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use crate::crf::{Corpus, Field, Names, Piece, Request, StoredField};
use crate::error::{Error, Result};
use crate::job::model_file;
use crate::job::progress::{Event, Progress};
use crate::job::results::Weight;
use crate::job::settings::Inference;
use crate::math::random::Key;
use crate::report::{Cell, LabelScores, Table};

/// The most labellings that can be asked for at once.
const MOST_RANKED: usize = 10_000;

/// A chain CRF, a graph CRF or a logistic model, with the recipe by which it reads its input.
#[derive(Clone, Debug)]
pub struct Crf(pub(super) Box<Field>);

/// What to add to the input besides each instance's most probable labelling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tagging {
    /// The probability of each label at each token.
    pub marginals: bool,
    /// This many of the most probable labellings, with their probabilities. Not for sampled graphs.
    pub nbest: usize,
}

fn request(Tagging { marginals, nbest }: Tagging, inference: &Inference) -> Request {
    Request {
        marginals,
        ranked: nbest,
        method: inference.method,
        samples: inference.samples,
        key: Key::new(inference.seed),
    }
}

/// A weight's name where one string must hold it: `w=the [DET]`, or `[DET NOUN]` for a transition.
pub(super) fn weight_name(feature: &str, labels: &[&str]) -> String {
    match (feature, labels) {
        (_, []) => feature.into(),
        ("", _) => format!("[{}]", labels.join(" ")),
        _ => format!("{feature} [{}]", labels.join(" ")),
    }
}

impl Crf {
    pub(crate) fn restore(stored: StoredField, name: &str) -> Result<Self> {
        stored.restore().map(|field| Self(Box::new(field))).ok_or_else(|| model_file::damaged(name))
    }

    /// Its labels.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.0.vocabulary.labels.iter()
    }

    /// Reads a file, and hands `write` its text with the predictions added, piece by piece and in
    /// order. The file's own labels, if it has any, are not used.
    pub fn predict(
        &self,
        input: impl AsRef<Path>,
        tagging: Tagging,
        inference: &Inference,
        write: &mut (dyn FnMut(&str) -> Result<()> + Send),
        progress: Progress,
    ) -> Result<()> {
        let field = &self.0;
        if tagging.nbest > MOST_RANKED {
            return Err(Error::input(
                format!("at most {MOST_RANKED} labellings can be listed"),
                "lower --nbest",
            ));
        }
        let (seen, recognised) = (AtomicBool::new(false), AtomicBool::new(false));
        let predict = |corpus: &Corpus| {
            seen.store(true, Relaxed);
            recognised.fetch_or(field.recognises(corpus), Relaxed);
            field.predict(&field.weights, corpus, request(tagging, inference))
        };
        field.recipe.annotate(input.as_ref(), &field.vocabulary, &predict, write)?;
        if seen.into_inner() && !recognised.into_inner() {
            let input = input.as_ref().display();
            progress(Event::Warning(&format!(
                "{input} has no feature that this model knows, so its labels are guesses; check its format against the training data"
            )));
        }
        Ok(())
    }

    /// Scores its predictions on labelled files.
    pub fn evaluate(&self, inputs: &[PathBuf], inference: &Inference) -> Result<LabelScores> {
        HeldOut::read(&self.0, inputs)?.score(&self.0, &self.0.weights, inference)
    }

    /// Its `count` weights of the largest size, largest first.
    pub fn strongest(&self, count: usize) -> Vec<Weight> {
        let field = &self.0;
        let mut sizes: Vec<f64> = field.weights.iter().map(|weight| -weight.abs()).collect();
        let Some(last) = count.min(sizes.len()).checked_sub(1) else { return Vec::new() };
        let least = -*sizes.select_nth_unstable_by(last, f64::total_cmp).1;
        let search = |piece: &Piece| {
            let (mut found, mut ties) = (Vec::new(), 0);
            field.list(piece, |position, feature, labels| {
                let weight = field.weights[position];
                ties += usize::from(weight.abs() == least);
                if weight.abs() > least || (weight.abs() == least && ties <= count) {
                    found.push(Weight {
                        name: weight_name(feature, labels),
                        weight,
                        standard_error: None,
                    });
                }
            });
            found
        };
        let mut found: Vec<Weight> = field.pieces().par_iter().flat_map_iter(search).collect();
        found.sort_by(|left, right| right.weight.abs().total_cmp(&left.weight.abs()));
        found.truncate(count);
        found
    }
}

/// `feature,label_1,label_2`, with more labels for wider factors, and then these columns.
pub(super) fn weights_table(field: &Field, columns: &[(&str, &[f64])]) -> Vec<u8> {
    let label_columns: Vec<String> =
        (1..=field.widest_weight().max(2)).map(|number| format!("label_{number}")).collect();
    let mut header = Table::new();
    let names = ["feature"].into_iter().chain(label_columns.iter().map(String::as_str));
    header.row(names.chain(columns.iter().map(|(name, _)| *name)).map(Cell::Text));
    let write = |piece: &Piece| {
        let mut table = Table::new();
        field.list(piece, |position, feature, labels| {
            let labels =
                labels.iter().copied().chain(std::iter::repeat("")).take(label_columns.len());
            let numbers = columns.iter().map(|(_, values)| Cell::from(values[position]));
            table.row([feature].into_iter().chain(labels).map(Cell::Text).chain(numbers));
        });
        table.finish()
    };
    let mut pieces = vec![header.finish()];
    pieces.par_extend(field.pieces().par_iter().map(write));
    pieces.concat()
}

/// Labelled data, numbered as a model numbers its features.
pub(super) struct HeldOut {
    corpus: Corpus,
    /// The model's labels, and then any that it lacks.
    labels: Names,
}

impl HeldOut {
    pub fn read(field: &Field, paths: &[PathBuf]) -> Result<Self> {
        let (corpus, labels) = field.recipe.read_labelled(paths, &field.vocabulary)?;
        if corpus.labels.items().is_empty() {
            let error = Error::input(
                "no label is known here, so there is nothing to score",
                "give labelled data, or use `trainer predict`",
            );
            return Err(error.at(paths.first().map_or(Path::new(""), PathBuf::as_path).display()));
        }
        Ok(Self { corpus, labels })
    }

    pub fn score(
        &self,
        field: &Field,
        weights: &[f64],
        inference: &Inference,
    ) -> Result<LabelScores> {
        let predicted =
            field.predict(weights, &self.corpus, request(Tagging::default(), inference))?.labels;
        let tokens = |instance| {
            self.corpus
                .nodes(instance)
                .map(|node| (&self.corpus.labels[node], predicted[node]))
                .collect()
        };
        Ok(LabelScores::new(
            &self.labels.iter().collect::<Vec<_>>(),
            (0..self.corpus.len()).map(tokens),
        ))
    }
}
