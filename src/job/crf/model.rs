//! A trained CRF: its files, its scores on labelled data, and its weights.

use std::path::PathBuf;

use super::held_out::HeldOut;
use super::table::weights_table;
use crate::crf::{Field, Scheme, StoredField};
use crate::error::Result;
use crate::job::model_file::{self, Stored};
use crate::job::progress::{Progress, report_chains};
use crate::job::results::Weight;
use crate::job::settings::Inference;
use crate::report::LabelScores;

/// A chain CRF, a graph CRF or a logistic model, with the recipe by which it reads its input.
#[derive(Clone, Debug)]
pub struct Crf(pub(super) Box<Field>);

impl Crf {
    pub(crate) fn restore(stored: StoredField, name: &str) -> Result<Self> {
        stored.restore().map(|field| Self(Box::new(field))).ok_or_else(|| model_file::damaged(name))
    }

    /// The bytes of its model file. A [scheme](Self::with_scheme) is no part of that.
    pub fn to_bytes(&self) -> Vec<u8> {
        model_file::encode(&Stored::Crf(Box::new(StoredField::new(&self.0))))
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
        weights_table(&self.0, &[("weight", &self.0.weights)]).concat()
    }

    pub(in crate::job) fn implied_features(&self) -> Option<String> {
        self.0.recipe.implied_features()
    }

    /// Its labels.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.0.vocabulary.labels.iter()
    }

    /// With every labelling that breaks a scheme forbidden, in predictions, in their probabilities
    /// and in scores. It must be a chain whose labels are that scheme's.
    pub fn with_scheme(mut self, scheme: Scheme) -> Result<Self> {
        self.0.obey(scheme)?;
        Ok(self)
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
        let scores =
            HeldOut::read(&self.0, inputs, inference, progress)?.score(&self.0, &self.0.weights)?;
        report_chains(scores.sampling, progress);
        Ok(scores)
    }

    /// Its `count` weights of the largest size, largest first.
    pub fn strongest(&self, count: usize) -> Vec<Weight> {
        self.0.strongest(count, 0).into_iter().map(Weight::plain).collect()
    }
}
