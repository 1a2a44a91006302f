//! Scoring a CRF on labelled data.

use std::path::{Path, PathBuf};

use crate::crf::{Corpus, Field, Predictions, Request, Solver};
use crate::error::{Error, Result};
use crate::infer::Diagnostics;
use crate::job::progress::{Event, Progress};
use crate::job::settings::Inference;
use crate::math::random::Key;
use crate::names::Names;
use crate::report::{LabelScores, doubt_about_chunks};
use crate::source::folded;

pub(super) fn solvers(
    field: &Field,
    corpus: &Corpus,
    inference: &Inference,
) -> Result<Vec<Solver>> {
    field.solvers(corpus, |_| inference.method, Key::new(inference.seed))
}

/// Equal for labels that are probably one. Single letters are often labels in both cases.
pub(super) fn plain_label(label: &str) -> String {
    let label = label.trim();
    match label.parse::<f64>() {
        Ok(number) => number.to_string(),
        Err(_) if label.chars().count() == 1 => label.into(),
        Err(_) => folded(
            label
                .strip_suffix('.')
                .filter(|rest| rest.ends_with(char::is_alphabetic))
                .unwrap_or(label),
        ),
    }
}

/// Labelled data, numbered as a model numbers its features.
pub(super) struct HeldOut {
    pub corpus: Corpus,
    /// The model's labels, and then any that it lacks.
    pub labels: Names,
    /// A graph that the method cannot take is an error only when it is scored.
    solvers: Result<Vec<Solver>>,
    samples: u64,
}

impl HeldOut {
    pub fn read(
        field: &Field,
        paths: &[PathBuf],
        inference: &Inference,
        progress: Progress,
    ) -> Result<Self> {
        let (corpus, labels) = field.recipe.read_labelled(paths, &field.vocabulary)?;
        let data = Self::new(field, corpus, labels, inference);
        if data.corpus.labels.items().is_empty() {
            let error = Error::input(
                "no label is known here, so there is nothing to score",
                "give labelled data, or use `trainer predict`",
            );
            return Err(error.at(paths.first().map_or(Path::new(""), PathBuf::as_path).display()));
        }
        if let Some((label, near)) = data.near_miss(field) {
            progress(Event::Warning(&format!(
                "the held-out label `{label}` is not the model's `{near}`, so it is scored as wrong; if they are one, spell them alike"
            )));
        } else if data.labels.len() > field.shape.labels
            && let Some(doubt) = doubt_about_chunks(data.labels.iter())
        {
            progress(Event::Warning(&doubt));
        }
        data.corpus.doubt.iter().for_each(|doubt| progress(Event::Warning(doubt)));
        Ok(data)
    }

    /// A label that the model lacks, and the one of its own that is spelt almost alike.
    fn near_miss<'a>(&'a self, field: &'a Field) -> Option<(&'a str, &'a str)> {
        let own = foldhash::HashMap::from_iter(
            field.vocabulary.labels.iter().map(|label| (plain_label(label), label)),
        );
        self.labels
            .iter()
            .skip(field.shape.labels)
            .find_map(|label| Some((label, *own.get(&plain_label(label))?)))
    }

    pub fn new(field: &Field, mut corpus: Corpus, labels: Names, inference: &Inference) -> Self {
        let labels = corpus.forget_placeholders(labels, field.shape.labels);
        let solvers = solvers(field, &corpus, inference);
        Self { corpus, labels, solvers, samples: inference.samples }
    }

    pub fn score(&self, field: &Field, weights: &[f64]) -> Result<LabelScores> {
        Ok(self.scores_of(&self.predict(field, weights)?))
    }

    pub fn predict(&self, field: &Field, weights: &[f64]) -> Result<Predictions> {
        let request = Request { marginals: false, ranked: 0, samples: self.samples };
        let solvers = self.solvers.as_ref().map_err(Error::clone)?;
        field.predict(weights, &self.corpus, solvers, request)
    }

    pub fn scores_of(&self, found: &Predictions) -> LabelScores {
        let tokens = |instance| {
            self.corpus
                .nodes(instance)
                .map(|node| (&self.corpus.labels[node], found.labels[node]))
                .collect()
        };
        let scores = LabelScores::new(
            &self.labels.iter().collect::<Vec<_>>(),
            (0..self.corpus.len()).map(tokens),
        );
        LabelScores {
            sampling: found.sampling.iter().copied().reduce(Diagnostics::worst),
            ..scores
        }
    }
}
