//! Training a CRF, checking its job, and its gradient.

use super::estimate::Estimator;
use super::findings::{Outcome, findings};
use super::fit;
use super::model::Crf;
use super::problem::{Inputs, Problem};
use super::table::weights_table;
use crate::crf::{BYTES_PER_WEIGHT, Field, Instance};
use crate::error::Result;
use crate::infer::{Diagnostics, Method};
use crate::job::file_names;
use crate::job::log::Log;
use crate::job::model_file;
use crate::job::optimize::{Minimum, Trained};
use crate::job::progress::{Event, Progress, report_chains};
use crate::job::results::{Check, Gradient, HELD_OUT, Scores, Sizes};
use crate::job::settings::{FieldSettings, Inference, Job};
use crate::optim::StopReason;

/// The weights that a run's summary shows.
const SHOWN_WEIGHTS: usize = 10;
/// About what it takes to find and keep the core of a preconditioner.
const CORE_BYTES: usize = 35_000_000;

/// `given` instances take the place of the job's files.
pub(in crate::job) fn train(
    job: &Job,
    settings: &FieldSettings,
    given: Option<&[Instance]>,
    log: &mut Log,
    progress: Progress,
) -> Result<Trained<Crf>> {
    let mut prepare = || {
        let (inputs, corpus, vocabulary) = Inputs::read(job, settings, given, progress)?;
        log.seconds.read = log.lap();
        let problem =
            Problem::new(job, &inputs, (corpus, vocabulary), job.inference.method, progress)?;
        let held_out = if job.control.cluster.is_first() {
            problem.held_out(job, progress)?
        } else {
            [None, None]
        };
        let optimizer = job.optimizer(problem.training.sampled() > 0)?;
        let pixels = problem.pixels(job, settings)?;
        log.prepare(Vec::new())?;
        Ok((problem, held_out, optimizer, pixels))
    };
    let (mut problem, held_out, optimizer, pixels) = job.control.cluster.agree(prepare())?;
    let method = problem.method();
    log.seconds.prepare = log.lap();

    let (weight_count, instances) = (problem.field.weights.len(), problem.training.corpus.len());
    progress(Event::Stage(&format!("fitting {weight_count} weights to {instances} instances")));
    let (Minimum { weights, stop_reason, objective, .. }, sampling) =
        fit::fit(&mut problem, job, optimizer, held_out[0].as_ref(), log)?;
    drop(problem.training);
    let field = Field { weights, ..problem.field };
    log.seconds.train = log.lap();

    let paths = [&job.validation, &job.test];
    let outcomes = [0, 1].map(|which| {
        let data = held_out[which].as_ref().filter(|_| stop_reason != StopReason::Interrupted)?;
        Some(Outcome::new(&field, data, HELD_OUT[which], paths[which].concat()))
    });
    let scored = outcomes.iter().flatten().flatten();
    let chains = scored.clone().filter_map(|outcome| outcome.scores.sampling);
    report_chains(chains.chain(sampling).reduce(Diagnostics::worst), progress);
    log.seconds.score = log.lap();

    let nonzero = field.weights.iter().filter(|&&weight| weight != 0.0).count();
    let model = Crf(Box::new(field));
    let (field, weights) = (&model.0, model.strongest(SHOWN_WEIGHTS));
    let written = || {
        let stored = || model.to_bytes();
        let page = || findings(field, &weights, pixels.as_ref(), scored.last());
        let table = || weights_table(field, &[("weight", &field.weights)]);
        let ((stored, page), table) = rayon::join(|| rayon::join(stored, page), table);
        let table = table.into_iter().map(|piece| (file_names::WEIGHTS, piece));
        ([(model_file::FILE_NAME, stored)].into_iter().chain(table).collect(), page)
    };
    let (files, findings) = log.writes().then(written).unwrap_or_default();
    let scores =
        outcomes.map(|outcome| Some(outcome?.map(|outcome| Scores::Labels(outcome.scores))));
    Ok(Trained {
        files,
        findings,
        weights,
        weight_counts: [weight_count, nonzero],
        unbounded: Vec::new(),
        network: None,
        sampling,
        model,
        stop_reason,
        objective,
        optimizer,
        method,
        scores,
    })
}

pub(in crate::job) fn check(
    job: &Job,
    settings: &FieldSettings,
    progress: Progress,
) -> Result<Check> {
    let problem = Problem::read(job, settings, job.inference.method, progress)?;
    problem.held_out(job, progress)?;
    problem.pixels(job, settings)?;
    let (field, corpus) = (&problem.field, &problem.training.corpus);
    let features = field.vocabulary.features.iter().map(|names| names.len()).sum();
    // An occurrence is held once by site and once by feature, with its value if it has one.
    let occurrences: usize = corpus
        .layers
        .iter()
        .map(|layer| 10 * layer.features.items().len() + 12 * layer.values.len())
        .sum();
    Ok(Check {
        weights: field.weights.len(),
        sizes: Sizes::Crf {
            instances: corpus.len(),
            tokens: corpus.labels.len(),
            labels: field.shape.labels,
            features,
        },
        objective: job.loss.name(),
        optimizer: job.optimizer(problem.training.sampled() > 0)?.name(),
        method: problem.method(),
        trials: job.trials(),
        memory_bytes: 8_000_000
            + if problem.training.may_have_core(field) { CORE_BYTES } else { 0 }
            + occurrences
            + 100 * features
            + BYTES_PER_WEIGHT * field.weights.len(),
    })
}

/// With `save`, it also returns `gradient.csv`.
pub(in crate::job) fn gradient(
    job: &Job,
    settings: &FieldSettings,
    save: bool,
    progress: Progress,
) -> Result<(Gradient, Option<Vec<u8>>)> {
    let estimator = Estimator::read(job, settings, progress)?;
    progress(Event::Stage("computing the gradient"));
    // A job that names a method of Markov logic gets the nearest that graphs have.
    let method = match job.inference.method {
        Method::Enumerate => Method::CliqueTree,
        Method::McSat => Method::Sample,
        method => method,
    };
    let everything = Vec::from_iter(0..estimator.node_counts().len());
    let estimate = estimator.gradient(&everything, &Inference { method, ..job.inference })?;
    report_chains(estimate.diagnostics, progress);

    let problem @ Problem { field, penalty, .. } = &estimator.0;
    let weights = &field.weights;
    let gradient = penalty.slopes(weights, &estimate.gradient);
    let table = save
        .then(|| weights_table(field, &[("weight", weights), ("gradient", &gradient)]).concat());
    let found = Gradient {
        objective: estimate.loss.map(|value| value + penalty.value(weights)),
        method: problem.method_with(estimate.sampled),
        standard_error: estimate.standard_errors,
        weights: weights.clone(),
        names: estimator.names(),
        gradient,
        sampling: estimate.diagnostics,
    };
    Ok((found, table))
}
