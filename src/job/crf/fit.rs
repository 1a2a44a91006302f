//! How a CRF's weights are fitted, and whether the answer can be called converged.

use super::held_out::HeldOut;
use super::problem::Problem;
use crate::crf::Centring;
use crate::error::Result;
use crate::infer::Diagnostics;
use crate::job::log::Log;
use crate::job::optimize::{Minimum, Renewal, by_lbfgs};
use crate::job::passes::{Validator, by_descent};
use crate::job::settings::{Job, Optimizer};
use crate::math::linear::dot;
use crate::optim::{Objective, StopReason, Tolerance};

/// Tighter tolerances than this need `f64` throughout.
const SINGLE_PRECISION_TOLERANCE: f64 = 1e-6;
/// A stochastic optimiser has stalled, not converged, if this many iterations of L-BFGS from its
/// answer lower the objective by this share.
const AUDIT_ITERATIONS: usize = 10;
const AUDIT_GAIN: f64 = 0.05;

/// Also says how chains fare at the weights found, if any graph is sampled.
pub(super) fn fit(
    problem: &mut Problem,
    job: &Job,
    optimizer: Optimizer,
    validation: Option<&HeldOut>,
    log: &mut Log,
) -> Result<(Minimum, Option<Diagnostics>)> {
    // A rate that the job sets is for the columns as they are.
    let may_centre =
        job.max_iterations > 0 && (optimizer == Optimizer::Lbfgs || job.pace.rate.is_none());
    let centring = if may_centre {
        Centring::apply(&problem.field, &mut problem.training.corpus)
    } else {
        Centring::default()
    };
    problem.training.share(&problem.field, &job.control.cluster, optimizer != Optimizer::Lbfgs);
    let mut start = centring.centred(std::mem::take(&mut problem.field.weights));
    let problem = &*problem;
    let score = |weights: &[f64]| {
        let weights = centring.restored(weights.to_vec());
        let scores = validation.map(|data| data.score(&problem.field, &weights)).transpose()?;
        Ok(scores.map_or(0.0, |scores| scores.f1.unwrap_or(scores.accuracy)))
    };
    let is_validated = job.control.cluster.any(validation.is_some());
    loop {
        let mut minimum = match optimizer {
            Optimizer::Lbfgs => exactly(problem, start, job.tolerance, job.max_iterations, log),
            _ => stochastically(
                problem,
                start,
                job,
                optimizer,
                is_validated.then_some::<Validator>(&score),
                log,
            )?,
        };
        let review = (minimum.stop_reason != StopReason::Interrupted)
            .then(|| {
                problem.training.review(&problem.field, &minimum.weights, job.inference.samples)
            })
            .flatten();
        match review {
            Some(review) if !review.diagnostics.converged && log.iterations() > 0 => {
                minimum.stop_reason = StopReason::ChainsDidNotMix
            }
            // Weights that came from chains too slow for them are only a start for the tempered ones.
            Some(review) if review.is_newly_tempered && log.iterations() < job.max_iterations => {
                start = minimum.weights;
                log.restart();
                continue;
            }
            Some(review) if review.is_newly_tempered => {
                minimum.stop_reason = StopReason::IterationLimit
            }
            _ => {}
        }
        let weights = centring.restored(minimum.weights);
        return Ok((Minimum { weights, ..minimum }, review.map(|review| review.diagnostics)));
    }
}

fn exactly(
    problem: &Problem,
    start: Vec<f64>,
    tolerance: f64,
    limit: usize,
    log: &mut Log,
) -> Minimum {
    let Problem { field, training, penalty } = problem;
    // With no penalty, weights drift too far apart for `f32`.
    let is_rough = tolerance >= SINGLE_PRECISION_TOLERANCE && !penalty.is_zero();
    let mut loss: Box<dyn Objective> = if is_rough && training.suits_single_precision() {
        Box::new(training.loss::<f32>(field))
    } else {
        Box::new(training.loss::<f64>(field))
    };
    // Ten iterations gain about as much as remains. On small data, further ones cost nothing.
    let progress = tolerance / if training.is_small() { 100.0 } else { 2.0 };
    let stopping = (*penalty, Tolerance { gradient: tolerance, progress }, limit);
    let guess = training.diagonal(field);
    let find =
        |_: &mut _, weights: &[f64]| training.preconditioner(field, weights, &guess, *penalty);
    // Any sooner, and the curvature is not yet like that at the optimum.
    let renewal = Renewal { first: 24, growth: 4, find };
    let mut minimum = by_lbfgs(loss.as_mut(), start, stopping, |_, _| guess.clone(), renewal, log);
    // At a finite optimum, doubling every weight makes things worse.
    if penalty.is_zero()
        && minimum.stop_reason.converged()
        && dot(&minimum.weights, &minimum.weights) > 1.0
    {
        let doubled: Vec<f64> = minimum.weights.iter().map(|weight| 2.0 * weight).collect();
        if Some(loss.evaluate(&doubled, &mut vec![0.0; doubled.len()])) <= minimum.objective {
            minimum.stop_reason = StopReason::NoFiniteOptimum;
        }
    }
    minimum
}

fn stochastically(
    problem: &Problem,
    start: Vec<f64>,
    job: &Job,
    optimizer: Optimizer,
    validator: Option<Validator>,
    log: &mut Log,
) -> Result<Minimum> {
    let Problem { field, training, penalty } = problem;
    let (mut loss, mut gradient) = (training.loss::<f64>(field), vec![0.0; start.len()]);
    let mut minimum = by_descent(&mut loss, start, (job, optimizer, *penalty), validator, log)?;
    if minimum.stop_reason == StopReason::Interrupted {
        return Ok(minimum);
    }
    minimum.objective = loss
        .total(&minimum.weights, &mut gradient)
        .map(|value| value + penalty.value(&minimum.weights));
    let better = |limit| {
        exactly(problem, minimum.weights.clone(), job.tolerance, limit, &mut Log::new(&|_| {}))
            .objective
    };
    // Stopping for the validation score is meant to fall short of the optimum, but not of zero weights.
    let bound = match minimum.stop_reason {
        StopReason::NoMoreProgress => {
            better(AUDIT_ITERATIONS).map(|value| value / (1.0 - AUDIT_GAIN))
        }
        StopReason::NoBetterOnValidation => loss.total(&vec![0.0; gradient.len()], &mut gradient),
        _ => None,
    };
    if bound.is_some() && minimum.objective > bound {
        minimum.stop_reason = StopReason::Stalled;
    }
    Ok(minimum)
}
