//! Jobs on chain CRFs, graph CRFs and logistic models.

mod fit;
mod model;
mod problem;

pub use self::model::{Crf, Tagging};
use self::model::{weight_name, weights_table};
use self::problem::Problem;
use super::folder;
use super::model_file::{self, Stored};
use super::optimize::{Log, Minimum, Trained};
use super::progress::{Event, Progress};
use super::results::{Check, Gradient, Scores, Sizes};
use super::settings::{FieldSettings, Job};
use crate::crf::{BYTES_PER_WEIGHT, Field, Sampling, StoredField};
use crate::error::Result;
use crate::infer::standard_errors;
use crate::math::linear::add_scaled;

/// The weights that a run's summary shows.
const SHOWN_WEIGHTS: usize = 10;
/// A sampled gradient is the mean of this many independent ones, whose spread gives its error.
const REPEATS: u64 = 16;

pub(super) fn train(
    job: &Job,
    settings: &FieldSettings,
    log: &mut Log,
    progress: Progress,
) -> Result<Trained<Crf>> {
    let mut problem = Problem::read(job, settings, log, progress)?;
    let held_out = problem.held_out(job)?;
    let (optimizer, method) = (job.optimizer(problem.training.sampled() > 0)?, problem.method());
    folder::prepare(&job.output)?;
    log.seconds.prepare = log.lap();

    let (weight_count, instances) = (problem.field.weights.len(), problem.training.corpus.len());
    progress(Event::Stage(&format!("fitting {weight_count} weights to {instances} instances")));
    let Minimum { weights, stop_reason, objective, .. } =
        fit::fit(&mut problem, job, optimizer, held_out[0].as_ref(), log)?;
    drop(problem.training);
    let field = Field { weights, ..problem.field };
    log.seconds.train = log.lap();

    let scores = held_out.map(|data| {
        data.map(|data| data.score(&field, &field.weights, &job.inference).map(Scores::Labels))
    });
    log.seconds.score = log.lap();
    let (stored, table) = rayon::join(
        || model_file::encode(&Stored::Crf(Box::new(StoredField::new(&field)))),
        || weights_table(&field, &[("weight", &field.weights)]),
    );
    let nonzero = field.weights.iter().filter(|&&weight| weight != 0.0).count();
    let model = Crf(Box::new(field));
    Ok(Trained {
        files: vec![(model_file::FILE_NAME, stored), ("weights.csv", table)],
        weights: model.strongest(SHOWN_WEIGHTS),
        weight_counts: [weight_count, nonzero],
        unbounded: Vec::new(),
        network: None,
        sampling: None,
        model,
        stop_reason,
        objective,
        optimizer,
        method,
        scores,
    })
}

pub(super) fn check(job: &Job, settings: &FieldSettings, progress: Progress) -> Result<Check> {
    let problem = Problem::read(job, settings, &mut Log::new(progress), progress)?;
    problem.held_out(job)?;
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
        memory_bytes: 8_000_000
            + occurrences
            + 100 * features
            + BYTES_PER_WEIGHT * field.weights.len(),
    })
}

/// Also returns `gradient.csv`.
pub(super) fn gradient(
    job: &Job,
    settings: &FieldSettings,
    progress: Progress,
) -> Result<(Gradient, Vec<u8>)> {
    let problem = Problem::read(job, settings, &mut Log::new(progress), progress)?;
    progress(Event::Stage("computing the gradient"));
    let Problem { field, training, penalty } = &problem;
    let (weights, repeats) = (&field.weights, if training.sampled() > 0 { REPEATS } else { 1 });
    let (mut loss, mut value, mut mean) =
        (training.loss::<f64>(field), None, vec![0.0; weights.len()]);
    let mut estimates = vec![mean.clone(); repeats as usize];
    for (estimate, stream) in estimates.iter_mut().zip(0..) {
        loss.sampling =
            Sampling::Fresh { samples: job.inference.samples.div_ceil(repeats), stream };
        value = loss.total(weights, estimate);
        add_scaled(&mut mean, (repeats as f64).recip(), estimate);
    }
    let scale = (repeats as f64 - 1.0).max(1.0).sqrt().recip();
    estimates.iter_mut().for_each(|estimate| {
        estimate.iter_mut().zip(&mean).for_each(|(entry, mean)| *entry = (*entry - mean) * scale)
    });

    let mut names = Vec::new();
    field.pieces().iter().for_each(|piece| {
        field.list(piece, |_, feature, labels| names.push(weight_name(feature, labels)))
    });
    let gradient = penalty.slopes(weights, &mean);
    let table = weights_table(field, &[("weight", weights), ("gradient", &gradient)]);
    let found = Gradient {
        objective: value.map(|value| value + penalty.value(weights)),
        method: problem.method(),
        standard_error: standard_errors(&estimates, weights.len()),
        weights: weights.clone(),
        names,
        gradient,
        sampling: None,
    };
    Ok((found, table))
}
