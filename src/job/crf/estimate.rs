//! The gradient of a CRF job's loss at its starting weights, by any method and on any instances.

use super::problem::Problem;
use crate::crf::weight_name;
use crate::crf::{Kind, LossEstimate};
use crate::error::{Error, Result};
use crate::infer::Method;
use crate::job::progress::Progress;
use crate::job::settings::{FieldSettings, Inference, Job};
use crate::math::random::Key;

/// A job's training data and starting weights, read once.
pub(in crate::job) struct Estimator(pub(super) Problem);

impl Estimator {
    pub fn read(job: &Job, settings: &FieldSettings, progress: Progress) -> Result<Self> {
        // Each estimate names its own method, and this one prepares nothing.
        Problem::read(job, settings, Method::Gibbs, progress).map(Self)
    }

    /// The name of each weight.
    pub fn names(&self) -> Vec<String> {
        let (field, mut names) = (&self.0.field, Vec::new());
        field.pieces().iter().for_each(|piece| {
            field.list(piece, |_, feature, labels| names.push(weight_name(feature, labels)))
        });
        names
    }

    /// The number of nodes in each training instance.
    pub fn node_counts(&self) -> Vec<usize> {
        let corpus = &self.0.training.corpus;
        (0..corpus.len()).map(|instance| corpus.nodes(instance).len()).collect()
    }

    /// For each training instance, whether `clique-tree` can take it.
    pub fn exact_instances(&self) -> Vec<bool> {
        self.0.field.exact_instances(&self.0.training.corpus)
    }

    /// The unpenalised loss of these training instances, and its gradient. Chains and logistic
    /// models are exact under every method.
    pub fn gradient(&self, instances: &[usize], inference: &Inference) -> Result<LossEstimate> {
        let Problem { field, training, .. } = &self.0;
        let Inference { method, samples, seed } = *inference;
        if field.recipe.kind() == Kind::Graph && matches!(method, Method::Enumerate | Method::McSat)
        {
            return Err(Error::input(
                "a graph CRF has neither enumeration nor MC-SAT",
                "use `clique-tree`, `gibbs` or `sample`",
            ));
        }
        field.estimate(&training.corpus, instances, method, samples, Key::new(seed))
    }
}
