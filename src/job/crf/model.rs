//! Using a CRF: labelling files, and scoring labelled ones.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::held_out::{HeldOut, solvers};
use super::table::weights_table;
use crate::crf::{Corpus, Field, Piece, Request, StoredField};
use crate::error::{Error, Result};
use crate::infer::Diagnostics;
use crate::job::model_file;
use crate::job::progress::{Event, Progress, report_chains};
use crate::job::results::Weight;
use crate::job::settings::Inference;
use crate::report::LabelScores;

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

    /// Reads the bytes of a CRFsuite model, which errors call `name`. The chain then reads
    /// CRFsuite's text format, or JSON Lines. [`Model::open`](crate::Model::open) reads a file.
    pub fn from_crfsuite(bytes: &[u8], name: &str) -> Result<Self> {
        let field = Field::from_crfsuite(bytes).map_err(|error| error.at(name))?;
        Ok(Self(Box::new(field)))
    }

    /// The bytes of a CRFsuite model that gives the same predictions from the same features. It
    /// holds no template, and adds no `bias`. A model that the format cannot hold is an error.
    pub fn to_crfsuite(&self) -> Result<Vec<u8>> {
        self.0.to_crfsuite()
    }

    /// Its `weights.csv`.
    pub(in crate::job) fn to_csv(&self) -> Vec<u8> {
        weights_table(&self.0, &[("weight", &self.0.weights)])
    }

    pub(in crate::job) fn implied_features(&self) -> Option<String> {
        self.0.recipe.implied_features()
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
        let request = Request {
            marginals: tagging.marginals,
            ranked: tagging.nbest,
            samples: inference.samples,
        };
        let sampling = Mutex::new(None);
        let predict = |corpus: &Corpus| {
            seen.store(true, Relaxed);
            recognised.fetch_or(field.recognises(corpus), Relaxed);
            let found = field.predict(
                &field.weights,
                corpus,
                &solvers(field, corpus, inference)?,
                request,
            )?;
            if let Ok(mut worst) = sampling.lock() {
                *worst = found.sampling.iter().copied().chain(*worst).reduce(Diagnostics::worst);
            }
            Ok(found)
        };
        field.recipe.annotate(input.as_ref(), &field.vocabulary, &predict, write)?;
        report_chains(sampling.into_inner().unwrap_or_default(), progress);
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
        self.evaluate_with_progress(inputs, inference, &|_| {})
    }

    /// As [`Self::evaluate`], and reports how any chains fared.
    pub fn evaluate_with_progress(
        &self,
        inputs: &[PathBuf],
        inference: &Inference,
        progress: Progress,
    ) -> Result<LabelScores> {
        let scores = HeldOut::read(&self.0, inputs, inference)?.score(&self.0, &self.0.weights)?;
        report_chains(scores.sampling, progress);
        Ok(scores)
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
