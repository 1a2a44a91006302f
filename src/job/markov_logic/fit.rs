//! Where a network's weights start, how they are fitted, and what the answer is worth.

use std::ops::Range;

use rand::RngExt;

use super::problem::Problem;
use super::target::{Target, share};
use crate::cluster::to_bytes;
use crate::error::Result;
use crate::infer::Method;
use crate::job::log::Log;
use crate::job::optimize::{Minimum, Renewal, by_lbfgs, by_newton};
use crate::job::passes::{Validator, by_descent};
use crate::job::settings::Optimizer;
use crate::math::linear::add_scaled;
use crate::math::random::Key;
use crate::math::{Curvature, Purpose};
use crate::mln::{Grounding, PseudoLikelihood};
use crate::optim::{
    Anchor, Chains, Objective, Penalty, SecondOrder, Stochastic, StopReason, Tolerance,
    runaway_weights, unbounded_weights,
};
use crate::source::Source;

/// Standard errors need the Hessian's inverse, which takes about a second at this many weights.
const MOST_STANDARD_ERRORS: usize = 1500;
/// The warm start's least `l2`. Pseudo-likelihood can run off to infinity where likelihood does not.
const WARM_START_L2: f64 = 0.1;
/// With unknown atoms, zero weights can be a saddle point, so they start this far from it: all on one
/// side, and no two alike, since equal weights could stay equal.
const NUDGE: Range<f64> = 0.05..0.15;

pub(super) struct Fit {
    pub minimum: Minimum,
    /// The weights that have no finite optimum.
    pub unbounded: Vec<usize>,
    pub standard_errors: Vec<Option<f64>>,
    /// The loss's, if the optimiser left one. It is zero for a fixed weight.
    pub gradient: Option<Vec<f64>>,
}

/// The optimisers work on offsets from the problem's anchor, and the result has the weights.
pub(super) fn fit(
    problem: &Problem,
    grounding: Grounding,
    target: &mut Target,
    optimizer: Optimizer,
    validation: &[Vec<Source>],
    log: &mut Log,
) -> Result<Fit> {
    let Problem { job, anchor, .. } = problem;
    let is_complete = !job.control.cluster.any(grounding.observed.contains(&None));
    let data = grounding.observed_world().filter(|_| is_complete);
    // Pseudo-likelihood is exact and cheap. It gives sampled training its start, and its check.
    let sampled_data = data.as_ref().filter(|_| target.is_sampled());
    let mut pseudo = sampled_data
        .and_then(|world| PseudoLikelihood::new(&grounding.network, world, |_| 1.0).ok());
    pseudo.iter_mut().for_each(|pseudo| pseudo.share = share(problem));
    let start = starting_offsets(problem, &grounding, pseudo.as_mut(), is_complete);
    begin_training(target, &grounding, &anchor.weights(&start));
    drop(grounding);

    let mut minimum = match optimizer {
        Optimizer::Lbfgs if !target.is_sampled() => exactly(
            &mut anchor.apply(target.loss()),
            start,
            job.penalty,
            job.tolerance,
            job.max_iterations,
            log,
        ),
        Optimizer::Lbfgs | Optimizer::Newton => {
            if let (Optimizer::Lbfgs, Target::Likelihood(likelihood)) = (optimizer, &mut *target) {
                likelihood.purpose = Purpose::Reweighting;
            }
            by_sampling(problem, target, start, data.as_deref(), log)
        }
        Optimizer::Sgd | Optimizer::Adagrad => {
            let cll = |offsets: &[f64]| {
                let model = problem.model(&anchor.weights(offsets))?;
                Ok(model.evaluate(validation, &job.inference, &|_| {})?.cll)
            };
            let validator =
                job.control.cluster.any(!validation.is_empty()).then_some::<Validator>(&cll);
            let mut worlds =
                job.control.cluster.agree(Worlds::new(problem, &anchor.weights(&start)))?;
            let mut minimum =
                by_descent(&mut worlds, start, (job, optimizer, job.penalty), validator, log)?;
            if minimum.stop_reason != StopReason::Interrupted {
                let expansion = anchor.apply(target.loss()).expand(&minimum.weights);
                minimum.objective =
                    expansion.loss.map(|loss| loss + job.penalty.value(&minimum.weights));
                minimum.expansion = Some(expansion);
            }
            minimum
        }
    };

    let offsets = std::mem::take(&mut minimum.weights);
    let (gradient, mut curvature) =
        minimum.expansion.take().map(|last| (last.gradient, last.curvature)).unzip();
    minimum.weights = anchor.weights(&offsets);
    let (mut standard_errors, mut unbounded) = (vec![None; offsets.len()], Vec::new());
    if minimum.stop_reason == StopReason::Interrupted {
        return Ok(Fit { minimum, unbounded, standard_errors, gradient });
    }
    if job.penalty.is_zero() {
        let is_sampled = target.is_sampled();
        let loss = &mut anchor.apply(target.loss());
        let curvature = curvature.get_or_insert_with(|| loss.expand(&offsets).curvature);
        // Wherever likelihood falls for ever, so does pseudo-likelihood.
        unbounded = match &mut pseudo {
            Some(pseudo) => unbounded_weights(&mut anchor.apply(pseudo), &offsets, curvature),
            None if is_sampled => {
                runaway_weights(&anchor.offsets(&problem.start), &offsets, curvature)
            }
            None => unbounded_weights(loss, &offsets, curvature),
        };
    }
    // The inverse Hessian gives standard errors only for a smooth likelihood.
    if let Target::Likelihood(likelihood) = target
        && minimum.stop_reason != StopReason::WithinNoiseNearData
        && job.penalty.l1 == 0.0
        && offsets.len() <= MOST_STANDARD_ERRORS
    {
        let known = curvature.filter(|curvature| is_complete && curvature.is_invertible());
        let mut curvature = known.unwrap_or_else(|| likelihood.information(&minimum.weights));
        curvature.freeze(&anchor.fixed);
        standard_errors = errors_from(&curvature, job.penalty.l2);
    }
    for &weight in anchor.fixed.iter().chain(&unbounded) {
        standard_errors[weight] = None;
    }
    if !unbounded.is_empty() {
        minimum.stop_reason = StopReason::NoFiniteOptimum;
    }
    Ok(Fit { minimum, unbounded, standard_errors, gradient })
}

/// Newton's steps. If the chains will not mix and the data is complete, a second attempt restarts
/// them at the data for each step, as contrastive divergence does.
fn by_sampling(
    problem: &Problem,
    target: &mut Target,
    start: Vec<f64>,
    data: Option<&[bool]>,
    log: &mut Log,
) -> Minimum {
    let Problem { job, anchor, .. } = problem;
    // Gibbs sampling alone may not move at all, and would then find any weights right.
    let (Target::Likelihood(likelihood), Some(data), false) =
        (&mut *target, data, job.inference.method == Method::Gibbs)
    else {
        return by_newton(&mut anchor.apply(target.loss()), start, job, log);
    };
    // A run may be resumed in its second attempt.
    if log.record.restarts == 0 {
        let minimum = by_newton(&mut anchor.apply(likelihood.as_mut()), start.clone(), job, log);
        if minimum.stop_reason != StopReason::ChainsDidNotMix {
            return minimum;
        }
        log.restart();
    }
    likelihood.restart_stuck_chains(data);
    let mut minimum = by_newton(&mut anchor.apply(likelihood.as_mut()), start, job, log);
    if minimum.stop_reason.converged() {
        minimum.stop_reason = StopReason::WithinNoiseNearData;
    }
    minimum
}

fn starting_offsets(
    problem: &Problem,
    grounding: &Grounding,
    pseudo: Option<&mut PseudoLikelihood>,
    is_complete: bool,
) -> Vec<f64> {
    let Problem { job, anchor, .. } = problem;
    let mut start = anchor.offsets(&problem.start);
    if problem.has_start || job.max_iterations == 0 {
        return start;
    } else if let Some(pseudo) = pseudo {
        let penalty = Penalty::new(job.penalty.l1, job.penalty.l2.max(WARM_START_L2));
        return exactly(
            &mut anchor.apply(pseudo),
            start,
            penalty,
            1e-3,
            500,
            &mut Log::new(&|_| {}),
        )
        .weights;
    } else if !is_complete {
        let (key, mut uses) =
            (Key::new(job.inference.seed).child(u64::MAX - 1), vec![0.0; start.len()]);
        grounding.network.weights_used().into_iter().for_each(|weight| uses[weight as usize] = 1.0);
        job.control.cluster.sum(&mut uses);
        for weight in
            (0..start.len()).filter(|&weight| uses[weight] > 0.0 && problem.start[weight] == 0.0)
        {
            start[weight] += key.child(weight as u64).generator().random_range(NUDGE);
        }
        anchor.hold(&mut start);
    }
    start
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
    let find = |loss: &mut _, weights: &[f64]| Some(diagonal(loss, weights).into());
    let renewal = Renewal { first: 8, growth: 2, find };
    by_lbfgs(loss, start, (penalty, tolerance, limit), diagonal, renewal, log)
}

fn diagonal(loss: &mut (impl SecondOrder + ?Sized), weights: &[f64]) -> Vec<f64> {
    loss.expand(weights).curvature.diagonal()
}

/// A weight that the data does not determine, such as either of two equal rules', has no error.
fn errors_from(curvature: &Curvature, l2: f64) -> Vec<Option<f64>> {
    const RIDGE: f64 = 1e-8;
    let variances = curvature.inverse_diagonal(l2 + RIDGE);
    variances.iter().map(|&variance| (variance < 1e-3 / RIDGE).then(|| variance.sqrt())).collect()
}

/// The training worlds, each grounded by itself, as the instances of a stochastic optimiser.
struct Worlds<'a> {
    targets: Vec<Target>,
    anchor: &'a Anchor,
}

impl<'a> Worlds<'a> {
    fn new(problem: &'a Problem, start: &[f64]) -> Result<Self> {
        let ground = |world: usize| {
            let (grounding, mut target) = Target::on(problem, world..world + 1)?;
            begin_training(&mut target, &grounding, start);
            Ok(target)
        };
        Ok(Self {
            targets: problem
                .job
                .control
                .cluster
                .dealt(problem.worlds.len())
                .map(ground)
                .collect::<Result<_>>()?,
            anchor: &problem.anchor,
        })
    }
}

impl Chains for Worlds<'_> {
    fn saved(&self) -> Vec<u8> {
        to_bytes(&Vec::from_iter(self.targets.iter().map(Target::saved)))
    }

    fn restore(&mut self, saved: &[u8]) {
        let saved: Vec<Vec<u8>> = postcard::from_bytes(saved).unwrap_or_default();
        self.targets
            .iter_mut()
            .zip(saved)
            .for_each(|(target, saved)| target.loss().restore(&saved));
    }
}

impl Stochastic for Worlds<'_> {
    type Batch = Vec<u32>;

    fn instance_count(&self) -> usize {
        self.targets.len()
    }

    fn batch(&self, instances: &[u32]) -> Vec<u32> {
        instances.to_vec()
    }

    fn touched(&self, _: &Vec<u32>) -> impl Iterator<Item = Range<usize>> {
        std::iter::once(0..self.anchor.centre.len())
    }

    fn accumulate(
        &mut self,
        batch: &Vec<u32>,
        weights: &[f64],
        gradient: &mut [f64],
    ) -> Option<f64> {
        let (mut total, mut part) = (0.0, vec![0.0; weights.len()]);
        for &world in batch {
            total +=
                self.anchor.apply(self.targets[world as usize].loss()).evaluate(weights, &mut part);
            add_scaled(gradient, 1.0, &part);
        }
        (!total.is_nan()).then_some(total)
    }

    /// The Hessian's trace bounds its largest eigenvalue.
    fn safe_rate(&mut self, weights: &[f64]) -> f64 {
        let trace = |target: &mut Target| {
            self.anchor
                .apply(target.loss())
                .expand(weights)
                .curvature
                .diagonal()
                .iter()
                .sum::<f64>()
        };
        self.targets.iter_mut().map(trace).fold(0.1, f64::max).recip()
    }
}
