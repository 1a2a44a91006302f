//! The training loop of SGD and AdaGrad, and its rules for stopping.

use serde::{Deserialize, Serialize};

use super::log::{Log, own_part};
use super::optimize::Minimum;
use super::settings::{Job, Optimizer};
use crate::cluster::to_bytes;
use crate::error::Result;
use crate::math::linear::{add_scaled, dot, largest_magnitude};
use crate::math::random::Key;
use crate::optim::{Descent, Iteration, Penalty, Stochastic, StopReason};

/// It stops after this many passes without progress...
const PATIENCE: usize = 10;
/// ...but, since its early passes are noisy, not by the objective before this many.
const LEAST_PASSES: usize = 30;
/// With sampled gradients, weights are averaged over windows. The first has this many passes, and
/// each later one adds this share to the passes so far.
const FIRST_WINDOW: usize = 16;
const WINDOW_SHARE: usize = 4;

/// Scores weights on the validation data. Higher is better.
pub(super) type Validator<'a> = &'a dyn Fn(&[f64]) -> Result<f64>;

#[derive(Serialize, Deserialize)]
struct Passes {
    descent: Descent,
    number: usize,
    /// The best validation score and the lowest objective so far, each with its pass.
    best: (f64, usize),
    best_weights: Option<Vec<f64>>,
    lowest: (f64, usize),
    averages: Averages,
}

/// Tells weights that are on their way from weights that wander about the optimum, with no values of
/// the objective. The averages of successive windows move on in the first case, and in the second
/// turn back (Pflug, 1983).
#[derive(Default, Serialize, Deserialize)]
struct Averages {
    sum: Vec<f64>,
    count: usize,
    /// Of the windows that are complete, at most three.
    means: Vec<Vec<f64>>,
    turned_back: usize,
}

impl Averages {
    /// Adds the weights after a pass. Returns their average, once they have turned back twice running.
    fn settled(&mut self, weights: &[f64], number: usize) -> Option<Vec<f64>> {
        self.sum.resize(weights.len(), 0.0);
        add_scaled(&mut self.sum, 1.0, weights);
        self.count += 1;
        if self.count < FIRST_WINDOW.max(number / WINDOW_SHARE) {
            return None;
        }
        let count = std::mem::take(&mut self.count) as f64;
        self.means.push(self.sum.drain(..).map(|sum| sum / count).collect());
        let [first, second, third] = &self.means[..] else { return None };
        let moves = first.iter().zip(second).zip(third);
        let agreement: f64 =
            moves.map(|((first, second), third)| (second - first) * (third - second)).sum();
        self.turned_back = if agreement <= 0.0 { self.turned_back + 1 } else { 0 };
        self.means.remove(0);
        let average = || {
            self.means[0]
                .iter()
                .zip(&self.means[1])
                .map(|(one, other)| (one + other) / 2.0)
                .collect()
        };
        (self.turned_back >= 2).then(average)
    }
}

/// With a validator, it keeps the best pass and stops when that is long past.
pub(super) fn by_descent(
    loss: &mut impl Stochastic,
    start: Vec<f64>,
    (job, optimizer, penalty): (&Job, Optimizer, Penalty),
    validator: Option<Validator>,
    log: &mut Log,
) -> Result<Minimum> {
    let finish = |weights, stop_reason| {
        Ok(Minimum { weights, stop_reason, objective: None, expansion: None })
    };
    if job.max_iterations == 0 {
        return finish(start, StopReason::IterationLimit);
    }
    let cluster = &job.control.cluster;
    let instances = cluster.total(loss.instance_count() as f64) as usize;
    let fit = |passes: &Passes, _: &[Vec<u8>]| {
        let kept = passes.best_weights.iter().chain(&passes.averages.means);
        passes.descent.fits(start.len(), instances, job.pace)
            && kept.map(Vec::len).all(|length| length == start.len())
    };
    let mut passes = match log.resume(fit) {
        Some((mut passes, chains)) => {
            own_part(chains, cluster).inspect(|chains| loss.restore(chains));
            passes.descent.cluster = cluster.clone();
            passes
        }
        None => {
            let key = Key::new(job.inference.seed).child(u64::MAX);
            Passes {
                descent: Descent::new(
                    loss,
                    start,
                    penalty,
                    job.pace,
                    optimizer == Optimizer::Adagrad,
                    (key, cluster),
                ),
                number: 0,
                best: (f64::NEG_INFINITY, 0),
                best_weights: None,
                lowest: (f64::INFINITY, 0),
                averages: Averages::default(),
            }
        }
    };
    while !log.pause(|| (to_bytes(&passes), to_bytes(&loss.saved()))) {
        let Passes { descent, number, best, best_weights, lowest, averages } = &mut passes;
        *number += 1;
        let (number, mut moved) = (*number, descent.weights().to_vec());
        let objective = descent.pass(loss).map(|loss| loss + penalty.value(descent.weights()));
        let weights = descent.weights();
        if !dot(weights, weights).is_finite() || objective.is_some_and(|value| !value.is_finite()) {
            return Err(job.error(
                "the weights grew without bound",
                "lower train.learning_rate, or set it to \"auto\"",
            ));
        }
        add_scaled(&mut moved, -1.0, weights);
        let iteration =
            Iteration { number, objective, gradient_norm: None, step: largest_magnitude(&moved) };

        let (mut stopped, mut average) = (None, None);
        if let Some(value) = objective {
            *lowest =
                if value < lowest.0 * (1.0 - job.tolerance) { (value, number) } else { *lowest };
            stopped = (number >= LEAST_PASSES.max(lowest.1 + PATIENCE))
                .then_some(StopReason::NoMoreProgress);
        } else if let Some(settled) = averages.settled(weights, number) {
            (stopped, average) = (Some(StopReason::WeightsSettled), Some(settled));
        }
        if let Some(validator) = validator {
            // All ranks must stop together, so one scores for all.
            let score = cluster.total(cluster.agree(if cluster.is_first() {
                validator(weights)
            } else {
                Ok(0.0)
            })?);
            // Of equal passes the later is nearer the optimum, but only a gain renews the patience.
            if score >= best.0 {
                (*best, *best_weights) =
                    ((score, if score > best.0 { number } else { best.1 }), Some(weights.to_vec()));
            }
            stopped = stopped
                .or((number >= best.1 + PATIENCE).then_some(StopReason::NoBetterOnValidation));
        }
        if let Some(stop_reason) = log.record(iteration, stopped, job.max_iterations) {
            return finish(
                best_weights.take().or(average).unwrap_or_else(|| weights.to_vec()),
                stop_reason,
            );
        }
    }
    finish(
        passes.best_weights.unwrap_or_else(|| passes.descent.weights().to_vec()),
        StopReason::Interrupted,
    )
}
