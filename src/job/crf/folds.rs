//! The folds of a CRF job: some instances to train on, and the rest to score.

use super::fit::fit;
use super::held_out::HeldOut;
use super::problem::{Inputs, Problem};
use crate::crf::{Corpus, Field, Vocabulary};
use crate::error::{Error, Result};
use crate::job::control::Control;
use crate::job::log::Log;
use crate::job::progress::{Progress, report_chains};
use crate::job::results::Scores;
use crate::job::settings::{FieldSettings, Job, Optimizer};
use crate::job::split::{Fitted, Folds, Split, others};
use crate::names::Names;
use crate::optim::StopReason;

/// The data is held once. Each fit copies its own instances, and chooses its labels, features and
/// weights from those alone.
pub(in crate::job) struct InstanceFolds<'a> {
    inputs: Inputs,
    corpus: Corpus,
    vocabulary: Vocabulary,
    split: Split,
    progress: Progress<'a>,
    /// For each fold, the instances that it holds out.
    held_out: Vec<Vec<usize>>,
    /// For each fold, `data.validation` as its model numbers it, once that is needed.
    validation: Vec<Option<(Corpus, Names)>>,
}

impl<'a> InstanceFolds<'a> {
    pub fn new(
        job: &Job,
        settings: &FieldSettings,
        split: Split,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let (inputs, corpus, vocabulary) = Inputs::read(job, settings, None, progress)?;
        let held_out = split.of_instances(job, corpus.len())?;
        let validation = vec![None; held_out.len()];
        Ok(Self { inputs, corpus, vocabulary, split, progress, held_out, validation })
    }

    fn validation(&mut self, fold: usize, field: &Field, job: &Job) -> Result<HeldOut> {
        let read = || field.recipe.read_labelled(&job.validation.concat(), &field.vocabulary);
        let data = self.validation[fold].take().map_or_else(read, Ok)?;
        let (corpus, labels) = self.validation[fold].insert(data).clone();
        Ok(HeldOut::new(field, corpus, labels, &job.inference))
    }

    fn scored(&mut self, fold: usize, field: &Field, job: &Job) -> Result<HeldOut> {
        if let Split::Validation = self.split {
            return self.validation(fold, field, job);
        }
        let part = self.corpus.subset(self.held_out[fold].iter().copied());
        if part.labels.items().is_empty() {
            let cause = format!("no label is known in fold {}, so it has no score", fold + 1);
            return Err(job.error(&cause, "lower sweep.folds, or score on data.validation"));
        }
        let (corpus, labels) = part.for_scoring(&self.vocabulary, &field.vocabulary);
        Ok(HeldOut::new(field, corpus, labels, &job.inference))
    }
}

impl<'a> Folds<'a> for InstanceFolds<'a> {
    fn count(&self) -> usize {
        self.held_out.len()
    }

    fn fit(
        &mut self,
        fold: usize,
        job: &'a Job,
        start: Option<Vec<f64>>,
        control: &Control,
    ) -> Result<Fitted> {
        let part = self.corpus.subset(others(&self.held_out[fold], self.corpus.len()));
        let is_convex = (0..part.len()).all(|instance| part.is_labelled(instance));
        let (data, method) = (part.for_training(&self.vocabulary), job.inference.method);
        let mut problem = Problem::new(job, &self.inputs, data, method, self.progress)?;
        if let Some(start) = start {
            problem.field.weights = start;
        }
        let optimizer = job.optimizer(problem.training.sampled() > 0)?;
        let scored = self.scored(fold, &problem.field, job)?;
        // A stochastic optimiser never stops by the data that it is scored on.
        let stops_early = optimizer != Optimizer::Lbfgs
            && matches!(self.split, Split::Folds { .. })
            && !job.validation.is_empty();
        let validation =
            stops_early.then(|| self.validation(fold, &problem.field, job)).transpose()?;

        let mut log = Log::stoppable(self.progress, control);
        let (minimum, _) = fit(&mut problem, job, optimizer, validation.as_ref(), &mut log)?;
        if minimum.stop_reason == StopReason::Interrupted {
            return Err(Error::interrupted());
        }
        let scores = scored.score(&problem.field, &minimum.weights)?;
        report_chains(scores.sampling, self.progress);
        Ok(Fitted {
            scores: Scores::Labels(scores),
            stop_reason: minimum.stop_reason,
            iterations: log.iterations(),
            start: (is_convex && optimizer == Optimizer::Lbfgs).then_some(minimum.weights),
        })
    }
}
