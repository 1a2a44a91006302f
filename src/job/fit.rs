//! The training loop: runs an optimiser until it stops, and works out what its answer is worth.

use std::time::Instant;

use super::problem::{Problem, Target};
use super::progress::{Event, Progress};
use super::settings::Optimizer;
use crate::infer::Method;
use crate::math::Curvature;
use crate::mln::{Grounding, PseudoLikelihood};
use crate::optim::{
    Iteration, Lbfgs, Newton, Objective, Penalty, SecondOrder, StopReason, unbounded_weights,
};

/// Standard errors need the Hessian's inverse, which takes about a second at this many weights.
const MOST_STANDARD_ERRORS: usize = 1500;
/// The warm start's least `l2`. Pseudo-likelihood can run off to infinity where likelihood does not.
const WARM_START_L2: f64 = 0.1;

pub(super) struct Fit {
    pub weights: Vec<f64>,
    /// Each iteration, with the seconds since training began.
    pub history: Vec<(Iteration, f64)>,
    pub stop_reason: StopReason,
    /// The weights that have no finite optimum.
    pub unbounded: Vec<usize>,
    pub standard_errors: Vec<Option<f64>>,
}

#[derive(Clone, Copy)]
struct Plan {
    optimizer: Optimizer,
    penalty: Penalty,
    tolerance: f64,
    max_iterations: usize,
}

struct Minimum {
    weights: Vec<f64>,
    stop_reason: StopReason,
    /// The Hessian of the loss there, if the optimiser had it.
    curvature: Option<Curvature>,
}

pub(super) fn fit(
    problem: &Problem,
    grounding: Grounding,
    target: &mut Target,
    optimizer: Optimizer,
    progress: Progress,
) -> Fit {
    let job = problem.job;
    let plan = Plan {
        optimizer,
        penalty: job.penalty,
        tolerance: job.tolerance,
        max_iterations: job.max_iterations,
    };
    let (started, mut history) = (Instant::now(), Vec::new());
    let mut record = |iteration| {
        progress(Event::Iteration(iteration));
        history.push((iteration, started.elapsed().as_secs_f64()));
    };
    let unpenalised = plan.penalty == Penalty::default();
    let mut start = problem.start.clone();
    let mut standard_errors = vec![None; start.len()];
    let mut unbounded = Vec::new();

    let Minimum { weights, stop_reason, .. } = match target {
        Target::Pseudo(pseudo) => {
            let mut minimum = minimize(pseudo, start, plan, &mut record);
            if unpenalised {
                let curvature = minimum.take_curvature(pseudo);
                unbounded = unbounded_weights(pseudo, &minimum.weights, &curvature);
            }
            minimum
        }
        Target::Likelihood(likelihood) => {
            let data = grounding.observed_world();
            let sampled_data = data.as_deref().filter(|_| !likelihood.is_exact());
            let mut pseudo = sampled_data
                .and_then(|world| PseudoLikelihood::new(&grounding.network, world).ok());
            if let Some(pseudo) = &mut pseudo
                && job.init.is_empty()
                && plan.max_iterations > 0
            {
                let penalty = Penalty { l2: plan.penalty.l2.max(WARM_START_L2), ..plan.penalty };
                let plan = Plan {
                    optimizer: Optimizer::Lbfgs,
                    penalty,
                    tolerance: 1e-3,
                    max_iterations: 500,
                };
                start = minimize(pseudo, start, plan, &mut |_| {}).weights;
            }
            // Chains that hard rules trap must start apart, or nothing would show that they are stuck.
            let may_be_trapped =
                job.inference.method == Method::Gibbs && grounding.network.has_hard_clauses();
            likelihood.begin_training(data.as_deref().filter(|_| !may_be_trapped));
            drop(grounding);

            let likelihood = likelihood.as_mut();
            let mut minimum = minimize(likelihood, start, plan, &mut record);
            // The inverse Hessian gives standard errors only for a smooth objective and complete data.
            let has_errors = data.is_some()
                && plan.penalty.l1 == 0.0
                && minimum.weights.len() <= MOST_STANDARD_ERRORS;
            if unpenalised || has_errors {
                let curvature = minimum.take_curvature(likelihood);
                // Wherever likelihood falls for ever, so does pseudo-likelihood, whose values are exact.
                unbounded = match &mut pseudo {
                    Some(pseudo) if unpenalised => {
                        unbounded_weights(pseudo, &minimum.weights, &curvature)
                    }
                    None if unpenalised && likelihood.is_exact() => {
                        unbounded_weights(likelihood, &minimum.weights, &curvature)
                    }
                    _ => Vec::new(),
                };
                if has_errors {
                    standard_errors = errors_from(&curvature, plan.penalty.l2);
                }
            }
            minimum
        }
    };
    unbounded.iter().for_each(|&weight| standard_errors[weight] = None);
    let stop_reason = if unbounded.is_empty() { stop_reason } else { StopReason::NoFiniteOptimum };
    Fit { weights, history, stop_reason, unbounded, standard_errors }
}

impl Minimum {
    fn take_curvature(&mut self, objective: &mut dyn SecondOrder) -> Curvature {
        self.curvature.take().unwrap_or_else(|| objective.expand(&self.weights).curvature)
    }
}

/// A weight that the data does not determine, such as either of two equal rules', has no error.
fn errors_from(curvature: &Curvature, l2: f64) -> Vec<Option<f64>> {
    const RIDGE: f64 = 1e-8;
    let variances = curvature.inverse_diagonal(l2 + RIDGE);
    variances.iter().map(|&variance| (variance < 1e-3 / RIDGE).then(|| variance.sqrt())).collect()
}

fn minimize(
    objective: &mut (impl Objective + SecondOrder),
    start: Vec<f64>,
    plan: Plan,
    record: &mut dyn FnMut(Iteration),
) -> Minimum {
    let mut stop = |iteration: Iteration, stopped: Option<StopReason>| {
        record(iteration);
        stopped.or((iteration.number >= plan.max_iterations).then_some(StopReason::IterationLimit))
    };
    match plan.optimizer {
        Optimizer::Lbfgs => {
            let diagonal = objective.expand(&start).curvature.diagonal();
            let mut lbfgs = Lbfgs::new(objective, start, &diagonal, plan.penalty, plan.tolerance);
            loop {
                if let Some(stop_reason) = stop(lbfgs.iteration(), lbfgs.stopped()) {
                    return Minimum {
                        weights: lbfgs.weights().to_vec(),
                        stop_reason,
                        curvature: None,
                    };
                }
                lbfgs.step(objective);
                // Where most atoms are false, the curvature at the optimum is nothing like that at zero.
                if lbfgs.iteration().number >= 8 && lbfgs.iteration().number.is_power_of_two() {
                    lbfgs.precondition(&objective.expand(lbfgs.weights()).curvature.diagonal());
                }
            }
        }
        Optimizer::Newton => {
            let mut newton = Newton::new(objective, start, plan.penalty, plan.tolerance);
            loop {
                if let Some(stop_reason) = stop(newton.iteration(), newton.stopped()) {
                    return Minimum {
                        weights: newton.weights().to_vec(),
                        stop_reason,
                        curvature: Some(newton.into_curvature()),
                    };
                }
                newton.step(objective);
            }
        }
    }
}
