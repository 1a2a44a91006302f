//! Jobs on Markov logic networks.

mod fit;
mod ids;
mod model;
mod predict;
mod problem;

pub use self::model::MarkovLogic;
use self::predict::judge;
pub use self::predict::{Expectations, Prediction};
use self::problem::{Problem, Target};
use super::folder;
use super::model_file::{self, Stored};
use super::optimize::{Log, Trained};
use super::progress::{Event, Progress};
use super::results::{Check, Gradient, Scores, Sizes, Weight};
use super::settings::{Job, RuleSettings};
use crate::error::Result;
use crate::infer::standard_errors;
use crate::mln::{Role, World};
use crate::optim::Objective;
use crate::report::{Cell, csv};

/// Bytes at the peak of a run, fitted to measurements: the program itself, then for each fact,
/// each atom, each ground clause and each of a clause's literals.
const BYTES: [usize; 5] = [8_000_000, 40, 200, 40, 20];

pub(super) fn train(
    job: &Job,
    settings: &RuleSettings,
    log: &mut Log,
    progress: Progress,
) -> Result<Trained<MarkovLogic>> {
    let problem = Problem::read(job, settings, progress)?;
    let held_out = [problem.read_held_out(&job.validation)?, problem.read_held_out(&job.test)?];
    log.seconds.read = log.lap();
    let (grounding, mut target) = problem.ground(progress)?;
    let optimizer = job.optimizer(target.is_sampled())?;
    folder::prepare(&job.output)?;
    log.seconds.prepare = log.lap();

    let (weight_count, atom_count) = (problem.start.len(), grounding.network.atom_count);
    progress(Event::Stage(&format!("fitting {weight_count} weights to {atom_count} atoms")));
    let fit = fit::fit(&problem, grounding, &mut target, optimizer, &held_out[0], log)?;
    let network = target.layout(&fit.minimum.weights);
    drop(target);
    log.seconds.train = log.lap();

    let model = problem.model(&fit.minimum.weights)?;
    let scores = held_out.map(|worlds| {
        (!worlds.is_empty())
            .then(|| model.evaluate(&worlds, &job.inference, progress).map(Scores::Atoms))
    });
    log.seconds.score = log.lap();

    let rows = problem.rule_names().into_iter().zip(&fit.minimum.weights).zip(fit.standard_errors);
    let weights: Vec<Weight> = rows
        .map(|((name, &weight), standard_error)| Weight { name, weight, standard_error })
        .collect();
    let rows = weights
        .iter()
        .map(|row| [Cell::Text(&row.name), row.weight.into(), Cell::Number(row.standard_error)]);
    let stored = problem.stored(&fit.minimum.weights);
    let rules = stored.rules.clone();
    Ok(Trained {
        files: vec![
            (model_file::FILE_NAME, model_file::encode(&Stored::Network(stored))),
            ("weights.csv", csv(["rule", "weight", "standard_error"], rows).into()),
            ("learned.mln", rules.into()),
        ],
        weight_counts: [weight_count, weights.iter().filter(|row| row.weight != 0.0).count()],
        stop_reason: fit.minimum.stop_reason,
        unbounded: fit.unbounded.iter().map(|&weight| weights[weight].name.clone()).collect(),
        objective: fit.minimum.objective,
        method: network.map_or(job.loss.name(), |layout| layout.method()),
        model,
        weights,
        optimizer,
        network,
        scores,
    })
}

pub(super) fn check(job: &Job, settings: &RuleSettings, progress: Progress) -> Result<Check> {
    let problem = Problem::read(job, settings, progress)?;
    problem.read_held_out(&job.validation)?;
    problem.read_held_out(&job.test)?;
    let (grounding, mut target) = problem.ground(progress)?;
    let (network, layout) = (grounding.network, target.layout(&problem.start));
    let facts = problem.worlds.iter().map(World::fact_count).sum();
    let counts =
        [1, facts, network.atom_count, network.clauses.len(), network.clauses.items().len()];
    Ok(Check {
        weights: problem.start.len(),
        sizes: Sizes::MarkovLogic {
            query: problem.names(Role::Query),
            hard_rules: problem.program.rules.len() - problem.start.len(),
            worlds: problem.worlds.len(),
            facts,
            unknown_atoms: network.atom_count,
            ground_clauses: network.clauses.len(),
            network: layout,
        },
        objective: job.loss.name(),
        optimizer: job.optimizer(target.is_sampled())?.name(),
        method: layout.map_or(job.loss.name(), |layout| layout.method()),
        memory_bytes: counts.iter().zip(BYTES).map(|(count, bytes)| count * bytes).sum(),
    })
}

/// Also returns `gradient.csv`, whose `standard_error` is the gradient's.
pub(super) fn gradient(
    job: &Job,
    settings: &RuleSettings,
    progress: Progress,
) -> Result<(Gradient, Vec<u8>)> {
    let problem = Problem::read(job, settings, progress)?;
    let (_, mut target) = problem.ground(progress)?;
    progress(Event::Stage("computing the gradient"));
    let weights = &problem.start;
    let (loss, gradient, noise) = match &mut target {
        Target::Likelihood(likelihood) => {
            let slope = likelihood.estimate(weights, job.inference.samples);
            judge(slope.mixing, progress)?;
            (slope.loss, slope.gradient, slope.noise)
        }
        Target::Pseudo(pseudo) => {
            let mut gradient = vec![0.0; weights.len()];
            (Some(pseudo.evaluate(weights, &mut gradient)), gradient, Vec::new())
        }
    };
    let found = Gradient {
        objective: loss.map(|loss| loss + job.penalty.value(weights)),
        method: target.layout(weights).map_or(job.loss.name(), |layout| layout.method()),
        names: problem.rule_names(),
        gradient: job.penalty.slopes(weights, &gradient),
        standard_error: standard_errors(&noise, weights.len()),
        weights: weights.clone(),
    };
    let row = |at: usize| {
        [
            Cell::Text(&found.names[at]),
            weights[at].into(),
            found.standard_error[at].into(),
            found.gradient[at].into(),
        ]
    };
    let table = csv(["rule", "weight", "standard_error", "gradient"], (0..weights.len()).map(row));
    Ok((found, table.into()))
}
