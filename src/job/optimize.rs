//! The training loop: steps an optimiser until it stops, and keeps its history.

use std::time::Instant;

use super::progress::{Event, Progress};
use super::results::{Scores, Seconds, Weight};
use super::settings::{Job, Optimizer};
use crate::error::Result;
use crate::infer::{Diagnostics, Layout};
use crate::math::Curvature;
use crate::math::linear::{add_scaled, dot, largest_magnitude};
use crate::math::random::Key;
use crate::optim::{
    Descent, Iteration, Lbfgs, Newton, Objective, Penalty, SecondOrder, Stochastic, StopReason,
    Tolerance,
};

/// A stochastic optimiser stops after this many passes without progress...
const PATIENCE: usize = 10;
/// ...but, since its early passes are noisy, not by the objective before this many.
const LEAST_PASSES: usize = 30;

/// What training a model of either family comes to.
pub(super) struct Trained<M> {
    pub model: M,
    /// The run folder's files that belong to this family, with the model file first.
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// Those to show, and how many there are: in all, and other than zero.
    pub weights: Vec<Weight>,
    pub weight_counts: [usize; 2],
    pub stop_reason: StopReason,
    /// The names of the weights that have no finite optimum, where they are known.
    pub unbounded: Vec<String>,
    pub objective: Option<f64>,
    pub optimizer: Optimizer,
    pub method: &'static str,
    pub network: Option<Layout>,
    pub sampling: Option<Diagnostics>,
    /// On the validation data and on the test data.
    pub scores: [Option<Result<Scores>>; 2],
}

/// Times a run's stages, and records its iterations.
pub(super) struct Log<'a> {
    progress: Progress<'a>,
    lap_started: Instant,
    pub seconds: Seconds,
    /// Each iteration, with the seconds since optimising began.
    pub history: Vec<(Iteration, f64)>,
}

impl<'a> Log<'a> {
    pub fn new(progress: Progress<'a>) -> Self {
        Self {
            progress,
            lap_started: Instant::now(),
            seconds: Seconds::default(),
            history: Vec::new(),
        }
    }

    /// The seconds since the last lap, which also count toward the total.
    pub fn lap(&mut self) -> f64 {
        let seconds =
            std::mem::replace(&mut self.lap_started, Instant::now()).elapsed().as_secs_f64();
        self.seconds.total += seconds;
        seconds
    }

    /// Records an iteration, and says whether it is the last.
    fn record(
        &mut self,
        iteration: Iteration,
        stopped: Option<StopReason>,
        limit: usize,
    ) -> Option<StopReason> {
        (self.progress)(Event::Iteration(iteration));
        self.history.push((iteration, self.lap_started.elapsed().as_secs_f64()));
        stopped.or((iteration.number >= limit).then_some(StopReason::IterationLimit))
    }
}

pub(super) struct Minimum {
    pub weights: Vec<f64>,
    pub stop_reason: StopReason,
    /// The penalised objective and the loss's Hessian there, if the optimiser had them.
    pub objective: Option<f64>,
    pub curvature: Option<Curvature>,
}

/// `diagonal` estimates the Hessian's diagonal. It is asked again now and then, and may decline.
pub(super) fn by_lbfgs<L: Objective + ?Sized>(
    loss: &mut L,
    start: Vec<f64>,
    (penalty, tolerance, limit): (Penalty, Tolerance, usize),
    mut diagonal: impl FnMut(&mut L, &[f64]) -> Option<Vec<f64>>,
    log: &mut Log,
) -> Minimum {
    let first = diagonal(loss, &start).unwrap_or_else(|| vec![1.0; start.len()]);
    let mut lbfgs = Lbfgs::new(loss, start, &first, penalty, tolerance);
    drop(first);
    loop {
        let iteration = lbfgs.iteration();
        if let Some(stop_reason) = log.record(iteration, lbfgs.stopped(), limit) {
            return Minimum {
                weights: lbfgs.into_weights(),
                stop_reason,
                objective: iteration.objective,
                curvature: None,
            };
        }
        if iteration.number >= 8
            && iteration.number.is_power_of_two()
            && let Some(diagonal) = diagonal(loss, lbfgs.weights())
        {
            lbfgs.precondition(&diagonal);
        }
        lbfgs.step(loss);
    }
}

pub(super) fn by_newton(
    loss: &mut dyn SecondOrder,
    start: Vec<f64>,
    job: &Job,
    log: &mut Log,
) -> Minimum {
    let mut newton = Newton::new(loss, start, job.penalty, job.tolerance);
    // A second attempt numbers its steps after those of the first.
    let earlier = log.history.last().map_or(0, |(iteration, _)| iteration.number + 1);
    loop {
        let iteration =
            Iteration { number: earlier + newton.iteration().number, ..newton.iteration() };
        if let Some(stop_reason) = log.record(iteration, newton.stopped(), job.max_iterations) {
            let weights = newton.weights().to_vec();
            return Minimum {
                weights,
                stop_reason,
                objective: iteration.objective,
                curvature: Some(newton.into_curvature()),
            };
        }
        newton.step(loss);
    }
}

/// Scores weights on the validation data. Higher is better.
pub(super) type Validator<'a> = &'a dyn Fn(&[f64]) -> Result<f64>;

/// SGD or AdaGrad. With a validator, it keeps the best pass and stops when that is long past.
pub(super) fn by_descent(
    loss: &mut impl Stochastic,
    start: Vec<f64>,
    (job, optimizer, penalty): (&Job, Optimizer, Penalty),
    validator: Option<Validator>,
    log: &mut Log,
) -> Result<Minimum> {
    let finish = |weights, stop_reason| {
        Ok(Minimum { weights, stop_reason, objective: None, curvature: None })
    };
    if job.max_iterations == 0 {
        return finish(start, StopReason::IterationLimit);
    }
    let (mut previous, mut landmark) = (start.clone(), start.clone());
    let mut descent = Descent::new(
        loss,
        start,
        penalty,
        job.pace,
        optimizer == Optimizer::Adagrad,
        Key::new(job.inference.seed).child(u64::MAX),
    );
    // The best validation score and the lowest objective so far, each with its pass.
    let (mut best, mut best_weights, mut lowest) =
        ((f64::NEG_INFINITY, 0), None, (f64::INFINITY, 0));
    let mut number = 0;
    loop {
        number += 1;
        let objective = descent.pass(loss).map(|loss| loss + penalty.value(descent.weights()));
        let weights = descent.weights();
        let size = dot(weights, weights).sqrt();
        if !size.is_finite() || objective.is_some_and(|value| !value.is_finite()) {
            return Err(job.error(
                "the weights grew without bound",
                "lower train.learning_rate, or set it to \"auto\"",
            ));
        }
        add_scaled(&mut previous, -1.0, weights);
        let iteration = Iteration {
            number,
            objective,
            gradient_norm: None,
            step: largest_magnitude(&previous),
        };
        previous.copy_from_slice(weights);

        let mut stopped = None;
        if let Some(value) = objective {
            lowest =
                if value < lowest.0 * (1.0 - job.tolerance) { (value, number) } else { lowest };
            stopped = (number >= LEAST_PASSES.max(lowest.1 + PATIENCE))
                .then_some(StopReason::NoMoreProgress);
        } else if number.is_multiple_of(PATIENCE) {
            add_scaled(&mut landmark, -1.0, weights);
            stopped = (dot(&landmark, &landmark) <= job.tolerance * size.max(1.0).powi(2))
                .then_some(StopReason::WeightsSettled);
            landmark.copy_from_slice(weights);
        }
        if let Some(validator) = validator {
            let score = validator(weights)?;
            // Of equal passes the later is nearer the optimum, but only a gain renews the patience.
            if score >= best.0 {
                (best, best_weights) =
                    ((score, if score > best.0 { number } else { best.1 }), Some(weights.to_vec()));
            }
            stopped = stopped
                .or((number >= best.1 + PATIENCE).then_some(StopReason::NoBetterOnValidation));
        }
        if let Some(stop_reason) = log.record(iteration, stopped, job.max_iterations) {
            return finish(best_weights.unwrap_or(previous), stop_reason);
        }
    }
}
