//! The folds of a Markov logic job: some worlds to train on, and the rest to score.

use std::path::PathBuf;

use super::fit::fit;
use super::problem::Problem;
use super::target::{Target, ground_own};
use crate::error::{Error, Result};
use crate::job::control::Control;
use crate::job::log::Log;
use crate::job::progress::{Event, Progress};
use crate::job::results::Scores;
use crate::job::settings::{Job, Optimizer, RuleSettings};
use crate::job::split::{Fitted, Folds, Split, others};
use crate::memory;
use crate::mln::Grounding;
use crate::optim::StopReason;
use crate::source::Source;

/// The share of the memory that folds may keep between trials. Those beyond it are grounded anew.
const KEPT_SHARE: u64 = 4;

pub(in crate::job) struct WorldFolds<'a> {
    settings: &'a RuleSettings,
    split: Split,
    progress: Progress<'a>,
    /// For each fold, the training worlds that it holds out.
    held_out: Vec<Vec<usize>>,
    kept: Vec<Option<Fold<'a>>>,
}

/// Read by itself, since the constants that a `+` stands for are those of its own training worlds.
struct Fold<'a> {
    problem: Problem<'a>,
    grounding: Grounding,
    /// Where a fit starts unless it is given other weights.
    start: Vec<f64>,
    scored: Vec<Vec<Source>>,
    /// What a stochastic optimiser stops by. That is never the data that it is scored on.
    validation: Vec<Vec<Source>>,
}

impl<'a> WorldFolds<'a> {
    pub fn new(
        job: &Job,
        settings: &'a RuleSettings,
        split: Split,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let held_out = split.of_worlds(job)?;
        let kept = held_out.iter().map(|_| None).collect();
        Ok(Self { settings, split, progress, held_out, kept })
    }

    fn ground(&self, fold: usize, job: &'a Job) -> Result<Fold<'a>> {
        let (held_out, files) = (&self.held_out[fold], |world: usize| job.train[world].clone());
        let train: Vec<Vec<PathBuf>> = others(held_out, job.train.len()).map(files).collect();
        // What is true of some of the worlds may not be of the model that is trained on all.
        let progress: Progress = &|event| match event {
            Event::Warning(text) if !held_out.is_empty() => {
                (self.progress)(Event::Warning(&format!("in a fold, {text}")))
            }
            event => (self.progress)(event),
        };
        let problem = Problem::on_worlds(job, self.settings, &train, progress)?;
        let validation = problem.read_held_out(&job.validation)?;
        let (scored, validation) = match self.split {
            Split::Validation => (validation, Vec::new()),
            Split::Folds { .. } => {
                let paths = Vec::from_iter(held_out.iter().copied().map(files));
                (problem.read_held_out(&paths)?, validation)
            }
        };
        let grounding = ground_own(&problem, self.progress)?;
        Ok(Fold { start: problem.start.clone(), problem, grounding, scored, validation })
    }
}

impl<'a> Fold<'a> {
    /// An estimate of its memory.
    fn bytes(&self) -> usize {
        let facts: usize = self.problem.worlds.iter().map(|world| world.fact_count()).sum();
        let clauses = &self.grounding.network.clauses;
        64 * facts + 1000 * self.start.len() + 16 * (clauses.len() + clauses.items().len())
    }

    fn fit(
        &mut self,
        job: &'a Job,
        start: Option<Vec<f64>>,
        mut log: Log,
        progress: Progress,
    ) -> Result<Fitted> {
        let Self { problem, grounding, .. } = self;
        problem.job = job;
        problem.has_start = start.is_some() || !job.init.is_empty();
        problem.start = start.unwrap_or_else(|| self.start.clone());
        // A new target has new chains, so that no fit depends on the draws of those before it.
        let mut target = Target::of(problem, 0..problem.worlds.len(), grounding)?;
        let optimizer = job.optimizer(target.is_sampled())?;
        let validation = &self.validation;
        let minimum =
            fit(problem, grounding.clone(), &mut target, optimizer, validation, &mut log)?.minimum;
        drop(target);
        if minimum.stop_reason == StopReason::Interrupted {
            return Err(Error::interrupted());
        }
        let model = problem.model(&minimum.weights)?;
        let is_start = matches!(optimizer, Optimizer::Lbfgs | Optimizer::Newton)
            && !grounding.observed.contains(&None);
        Ok(Fitted {
            scores: Scores::Atoms(model.evaluate(&self.scored, &job.inference, progress)?),
            stop_reason: minimum.stop_reason,
            iterations: log.iterations(),
            start: is_start.then_some(minimum.weights),
        })
    }
}

impl<'a> Folds<'a> for WorldFolds<'a> {
    fn count(&self) -> usize {
        self.held_out.len()
    }

    fn fit(
        &mut self,
        number: usize,
        job: &'a Job,
        start: Option<Vec<f64>>,
        control: &Control,
    ) -> Result<Fitted> {
        let mut fold = self.kept[number].take().map_or_else(|| self.ground(number, job), Ok)?;
        let fitted = fold.fit(job, start, Log::stoppable(self.progress, control), self.progress);
        let bytes: usize = self.kept.iter().flatten().chain([&fold]).map(Fold::bytes).sum();
        self.kept[number] = (bytes as u64 <= memory::limit() / KEPT_SHARE).then_some(fold);
        fitted
    }
}
