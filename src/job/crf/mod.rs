//! Jobs on chain CRFs, graph CRFs and logistic models.

mod model;

use std::path::{Path, PathBuf};

pub use self::model::{Crf, Tagging};
use self::model::{HeldOut, weight_name, weights_table};
use super::folder;
use super::model_file::{self, Stored};
use super::optimize::{Log, Minimum, Trained, Validator, by_descent, by_lbfgs};
use super::progress::{Event, Progress};
use super::results::{Check, Gradient, Scores, Sizes};
use super::settings::{FieldSettings, Job, Optimizer};
use crate::crf::{
    BYTES_PER_WEIGHT, Field, Kind, NamedWeight, Recipe, Sampling, StoredField, Training,
};
use crate::error::{Error, Result};
use crate::infer::standard_errors;
use crate::math::linear::{add_scaled, dot};
use crate::math::random::Key;
use crate::optim::{Objective, Penalty, StopReason, Tolerance};
use crate::report::read_weights;
use crate::source::Source;

/// The weights that a run's summary shows.
const SHOWN_WEIGHTS: usize = 10;
/// Tighter tolerances than this need `f64` throughout.
const SINGLE_PRECISION_TOLERANCE: f64 = 1e-6;
/// A sampled gradient is the mean of this many independent ones, whose spread gives its error.
const REPEATS: u64 = 16;

struct Problem {
    field: Field,
    training: Training,
    penalty: Penalty,
}

impl Problem {
    fn read(
        job: &Job,
        settings: &FieldSettings,
        log: &mut Log,
        progress: Progress,
    ) -> Result<Self> {
        progress(Event::Stage("reading"));
        let FieldSettings { kind, format, template, label, sequence, categorical, selection } =
            settings.clone();
        let template = template.map(Source::read).transpose()?;
        let mut recipe = Recipe::new(kind, format, template.as_ref(), label, sequence, categorical)
            .map_err(|error| error.or_at(job.file.display()))?;
        let paths = job.train.concat();
        let (mut corpus, vocabulary) = recipe.read_training(&paths)?;
        let mut given = Vec::new();
        job.init.iter().try_for_each(|path| read_init(path, &mut given))?;
        log.seconds.read = log.lap();

        let located = |error: Error| error.or_at(paths[0].display());
        let field =
            Field::new(recipe, &mut corpus, vocabulary, selection, &given).map_err(located)?;
        if field.shape.labels == 1 {
            progress(Event::Warning(
                "the training data has only one label, so there is nothing to learn; check which column is the label",
            ));
        }
        let training =
            Training::new(&field, corpus, job.inference.method, Key::new(job.inference.seed))
                .map_err(located)?;
        Ok(Self { penalty: job.penalty.exempting(field.unpenalised()), field, training })
    }

    fn held_out(&self, job: &Job) -> Result<[Option<HeldOut>; 2]> {
        let read = |paths: Vec<PathBuf>| {
            (!paths.is_empty()).then(|| HeldOut::read(&self.field, &paths)).transpose()
        };
        Ok([read(job.validation.concat())?, read(job.test.concat())?])
    }

    fn method(&self) -> &'static str {
        match (self.field.recipe.kind(), self.training.sampled()) {
            (Kind::Chain, _) => "forward-backward",
            (Kind::Logistic, _) => "softmax",
            (Kind::Graph, 0) => "clique-tree",
            (Kind::Graph, sampled) if sampled == self.training.corpus.len() => "gibbs",
            (Kind::Graph, _) => "clique-tree and gibbs",
        }
    }

    fn fit(
        &self,
        job: &Job,
        optimizer: Optimizer,
        validation: Option<&HeldOut>,
        log: &mut Log,
    ) -> Result<Minimum> {
        let Self { field, training, penalty } = self;
        if optimizer != Optimizer::Lbfgs {
            let score = |weights: &[f64]| {
                let scores = validation
                    .map(|data| data.score(field, weights, &job.inference))
                    .transpose()?;
                Ok(scores.map_or(0.0, |scores| scores.f1.unwrap_or(scores.accuracy)))
            };
            let (mut loss, validator) =
                (training.loss::<f64>(field), validation.map::<Validator, _>(|_| &score));
            let minimum = by_descent(
                &mut loss,
                field.weights.clone(),
                (job, optimizer, *penalty),
                validator,
                log,
            )?;
            let value = loss.total(&minimum.weights, &mut vec![0.0; field.weights.len()]);
            return Ok(Minimum {
                objective: value.map(|value| value + penalty.value(&minimum.weights)),
                ..minimum
            });
        }
        let mut loss: Box<dyn Objective> =
            if job.tolerance >= SINGLE_PRECISION_TOLERANCE && training.suits_single_precision() {
                Box::new(training.loss::<f32>(field))
            } else {
                Box::new(training.loss::<f64>(field))
            };
        let (tolerance, mut diagonal) = (
            Tolerance { gradient: job.tolerance, progress: job.tolerance / 2.0 },
            Some(training.diagonal(field)),
        );
        let mut minimum = by_lbfgs(
            loss.as_mut(),
            field.weights.clone(),
            (*penalty, tolerance, job.max_iterations),
            |_, _| diagonal.take(),
            log,
        );
        // At a finite optimum, doubling every weight makes things worse.
        if penalty.is_zero()
            && minimum.stop_reason.converged()
            && dot(&minimum.weights, &minimum.weights) > 1.0
        {
            let mut doubled = minimum.weights.clone();
            add_scaled(&mut doubled, 1.0, &minimum.weights);
            if Some(loss.evaluate(&doubled, &mut vec![0.0; doubled.len()])) <= minimum.objective {
                minimum.stop_reason = StopReason::NoFiniteOptimum;
            }
        }
        Ok(minimum)
    }
}

/// Appends the weights of a table or a model.
fn read_init(path: &Path, given: &mut Vec<NamedWeight>) -> Result<()> {
    if model_file::is_table(path) {
        let rows = read_weights(&Source::read(path)?, "feature")?;
        given.extend(rows.into_iter().map(|(feature, labels, value)| NamedWeight {
            feature,
            labels,
            value,
        }));
        return Ok(());
    }
    let (name, bytes) = model_file::read(path)?;
    let Stored::Crf(stored) = model_file::decode(&bytes, &name)? else {
        return Err(Error::input(
            "this model is a Markov logic network",
            "start from a CRF, or remove train.init",
        )
        .at(name));
    };
    let Crf(other) = Crf::restore(*stored, &name)?;
    for piece in other.pieces() {
        other.list(&piece, |position, feature, labels| {
            let labels = labels.iter().map(|&label| label.into()).collect();
            given.push(NamedWeight {
                feature: feature.into(),
                labels,
                value: other.weights[position],
            });
        });
    }
    Ok(())
}

pub(super) fn train(
    job: &Job,
    settings: &FieldSettings,
    log: &mut Log,
    progress: Progress,
) -> Result<Trained<Crf>> {
    let problem = Problem::read(job, settings, log, progress)?;
    let held_out = problem.held_out(job)?;
    let (optimizer, method) = (job.optimizer(problem.training.sampled() > 0)?, problem.method());
    folder::prepare(&job.output)?;
    log.seconds.prepare = log.lap();

    let (weight_count, instances) = (problem.field.weights.len(), problem.training.corpus.len());
    progress(Event::Stage(&format!("fitting {weight_count} weights to {instances} instances")));
    let Minimum { weights, stop_reason, objective, .. } =
        problem.fit(job, optimizer, held_out[0].as_ref(), log)?;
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
    };
    Ok((found, table))
}
