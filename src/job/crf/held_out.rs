//! Scoring a CRF on labelled data.

use std::path::{Path, PathBuf};

use crate::crf::{Corpus, Field, Names, Predictions, Request, Solver};
use crate::error::{Error, Result};
use crate::infer::Diagnostics;
use crate::job::settings::Inference;
use crate::math::random::Key;
use crate::report::LabelScores;

pub(super) fn solvers(
    field: &Field,
    corpus: &Corpus,
    inference: &Inference,
) -> Result<Vec<Solver>> {
    field.solvers(corpus, |_| inference.method, Key::new(inference.seed))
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
    pub fn read(field: &Field, paths: &[PathBuf], inference: &Inference) -> Result<Self> {
        let (corpus, labels) = field.recipe.read_labelled(paths, &field.vocabulary)?;
        if corpus.labels.items().is_empty() {
            let error = Error::input(
                "no label is known here, so there is nothing to score",
                "give labelled data, or use `trainer predict`",
            );
            return Err(error.at(paths.first().map_or(Path::new(""), PathBuf::as_path).display()));
        }
        Ok(Self::new(field, corpus, labels, inference))
    }

    pub fn new(field: &Field, corpus: Corpus, labels: Names, inference: &Inference) -> Self {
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
