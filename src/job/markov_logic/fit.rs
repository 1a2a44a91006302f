//! Where a network's weights start, how they are fitted, and what the answer is worth.

use std::ops::Range;

use super::problem::{Problem, Target};
use crate::error::Result;
use crate::job::optimize::{Log, Minimum, Validator, by_descent, by_lbfgs, by_newton};
use crate::job::settings::Optimizer;
use crate::math::Curvature;
use crate::math::linear::add_scaled;
use crate::mln::{Grounding, PseudoLikelihood};
use crate::optim::{
    Penalty, SecondOrder, Stochastic, StopReason, Tolerance, runaway_weights, unbounded_weights,
};
use crate::source::Source;

/// Standard errors need the Hessian's inverse, which takes about a second at this many weights.
const MOST_STANDARD_ERRORS: usize = 1500;
/// The warm start's least `l2`. Pseudo-likelihood can run off to infinity where likelihood does not.
const WARM_START_L2: f64 = 0.1;
/// With unknown atoms, zero weights can be a saddle point, so they start this far from it.
const NUDGE: f64 = 0.1;

pub(super) struct Fit {
    pub minimum: Minimum,
    /// The weights that have no finite optimum.
    pub unbounded: Vec<usize>,
    pub standard_errors: Vec<Option<f64>>,
}

pub(super) fn fit(
    problem: &Problem,
    grounding: Grounding,
    target: &mut Target,
    optimizer: Optimizer,
    validation: &[Vec<Source>],
    log: &mut Log,
) -> Result<Fit> {
    let job = problem.job;
    let data = grounding.observed_world();
    let is_complete = data.is_some();
    // Pseudo-likelihood is exact and cheap. It gives sampled training its start, and its check.
    let sampled_data = data.filter(|_| target.is_sampled());
    let mut pseudo =
        sampled_data.and_then(|world| PseudoLikelihood::new(&grounding.network, &world).ok());
    let mut start = problem.start.clone();
    if job.init.is_empty() && job.max_iterations > 0 {
        if let Some(pseudo) = &mut pseudo {
            let penalty = Penalty::new(job.penalty.l1, job.penalty.l2.max(WARM_START_L2));
            start = exactly(pseudo, start, penalty, 1e-3, 500, &mut Log::new(&|_| {})).weights;
        } else if !is_complete {
            let used = grounding.network.weights_used();
            used.iter().for_each(|&weight| {
                start[weight as usize] +=
                    if problem.start[weight as usize] == 0.0 { NUDGE } else { 0.0 }
            });
        }
    }
    begin_training(target, &grounding, &start);
    drop(grounding);

    let mut minimum = match optimizer {
        Optimizer::Lbfgs => {
            exactly(target.loss(), start, job.penalty, job.tolerance, job.max_iterations, log)
        }
        Optimizer::Newton => by_newton(target.loss(), start, job, log),
        Optimizer::Sgd | Optimizer::Adagrad => {
            let cll = |weights: &[f64]| {
                Ok(problem.model(weights)?.evaluate(validation, &job.inference, &|_| {})?.cll)
            };
            let validator = (!validation.is_empty()).then_some::<Validator>(&cll);
            let mut minimum = by_descent(
                &mut Worlds::new(problem, &start)?,
                start,
                (job, optimizer, job.penalty),
                validator,
                log,
            )?;
            let expansion = target.loss().expand(&minimum.weights);
            minimum.objective =
                expansion.loss.map(|loss| loss + job.penalty.value(&minimum.weights));
            Minimum { curvature: Some(expansion.curvature), ..minimum }
        }
    };

    // The inverse Hessian gives standard errors only for a smooth likelihood of complete data.
    let weights = &minimum.weights;
    let has_errors = matches!(target, Target::Likelihood(_))
        && is_complete
        && job.penalty.l1 == 0.0
        && weights.len() <= MOST_STANDARD_ERRORS;
    let (mut standard_errors, mut unbounded) = (vec![None; weights.len()], Vec::new());
    if has_errors || job.penalty.is_zero() {
        let curvature =
            minimum.curvature.take().unwrap_or_else(|| target.loss().expand(weights).curvature);
        if job.penalty.is_zero() {
            // Wherever likelihood falls for ever, so does pseudo-likelihood.
            unbounded = match &mut pseudo {
                Some(pseudo) => unbounded_weights(pseudo, weights, &curvature),
                None if target.is_sampled() => runaway_weights(&problem.start, weights, &curvature),
                None => unbounded_weights(target.loss(), weights, &curvature),
            };
        }
        if has_errors {
            standard_errors = errors_from(&curvature, job.penalty.l2);
        }
    }
    for &weight in &unbounded {
        (standard_errors[weight], minimum.stop_reason) = (None, StopReason::NoFiniteOptimum);
    }
    Ok(Fit { minimum, unbounded, standard_errors })
}

fn begin_training(target: &mut Target, grounding: &Grounding, start: &[f64]) {
    if let Target::Likelihood(likelihood) = target {
        likelihood.begin_training(start, grounding.observed_world().as_deref());
    }
}

/// L-BFGS. Evaluations are cheap and the weights are few, so it goes on until the objective has
/// settled to the square of the tolerance. Where most atoms are false, the curvature at the
/// optimum is nothing like that at zero, so the preconditioner is renewed on the way.
fn exactly(
    loss: &mut dyn SecondOrder,
    start: Vec<f64>,
    penalty: Penalty,
    tolerance: f64,
    limit: usize,
    log: &mut Log,
) -> Minimum {
    let tolerance = Tolerance { gradient: tolerance, progress: tolerance * tolerance };
    by_lbfgs(
        loss,
        start,
        (penalty, tolerance, limit),
        |loss, weights| Some(loss.expand(weights).curvature.diagonal()),
        log,
    )
}

/// A weight that the data does not determine, such as either of two equal rules', has no error.
fn errors_from(curvature: &Curvature, l2: f64) -> Vec<Option<f64>> {
    const RIDGE: f64 = 1e-8;
    let variances = curvature.inverse_diagonal(l2 + RIDGE);
    variances.iter().map(|&variance| (variance < 1e-3 / RIDGE).then(|| variance.sqrt())).collect()
}

/// The training worlds, each grounded by itself, as the instances of a stochastic optimiser.
struct Worlds {
    targets: Vec<Target>,
    weight_count: usize,
}

impl Worlds {
    fn new(problem: &Problem, start: &[f64]) -> Result<Self> {
        let ground = |world: usize| {
            let (grounding, mut target) = problem.ground_worlds(world..world + 1)?;
            begin_training(&mut target, &grounding, start);
            Ok(target)
        };
        Ok(Self {
            targets: (0..problem.worlds.len()).map(ground).collect::<Result<_>>()?,
            weight_count: problem.start.len(),
        })
    }
}

impl Stochastic for Worlds {
    type Batch = Vec<u32>;

    fn instance_count(&self) -> usize {
        self.targets.len()
    }

    fn batch(&self, instances: &[u32]) -> Vec<u32> {
        instances.to_vec()
    }

    fn touched(&self, _: &Vec<u32>) -> impl Iterator<Item = Range<usize>> {
        std::iter::once(0..self.weight_count)
    }

    fn accumulate(
        &mut self,
        batch: &Vec<u32>,
        weights: &[f64],
        gradient: &mut [f64],
    ) -> Option<f64> {
        let (mut total, mut part) = (0.0, vec![0.0; weights.len()]);
        for &world in batch {
            total += self.targets[world as usize].loss().evaluate(weights, &mut part);
            add_scaled(gradient, 1.0, &part);
        }
        (!total.is_nan()).then_some(total)
    }

    /// The Hessian's trace bounds its largest eigenvalue.
    fn safe_rate(&mut self, weights: &[f64]) -> f64 {
        let trace = |target: &mut Target| {
            target.loss().expand(weights).curvature.diagonal().iter().sum::<f64>()
        };
        self.targets.iter_mut().map(trace).fold(0.1, f64::max).recip()
    }
}
