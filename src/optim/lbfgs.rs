//! L-BFGS (Nocedal, 1980) and, when there is an L1 penalty, OWL-QN (Andrew and Gao, 2007).

use std::collections::VecDeque;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::history::{BLOCK, Block, History, Point};
use super::line_search::{DECREASE, MOST_TRIALS, Trial, strong_wolfe};
use super::objective::{Iteration, Objective, Penalty, StopReason};
use super::preconditioner::Preconditioner;
use crate::cluster::{Cluster, Parts, to_bytes};
use crate::math::lanes::vectorized;
use crate::math::linear::{dot, largest_magnitude};

/// Progress is judged over this many iterations.
const SPAN: usize = 10;

/// When to stop.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tolerance {
    /// At a gradient of this norm.
    pub gradient: f64,
    /// When ten iterations lower the objective by less than this share of it.
    pub progress: f64,
}

/// Its vectors are this rank's part of the whole.
#[derive(Serialize, Deserialize)]
pub(crate) struct Lbfgs {
    penalty: Penalty,
    tolerance: Tolerance,
    point: Point,
    #[serde(skip)]
    trial: Point,
    history: History,
    #[serde(skip)]
    direction: Vec<f64>,
    /// Where the ranks' parts are put together for the objective.
    #[serde(skip)]
    whole: Point,
    recent_values: VecDeque<f64>,
    iteration: Iteration,
    stopped: Option<StopReason>,
}

impl Lbfgs {
    /// Features whose counts differ by orders of magnitude need the `preconditioner`.
    pub fn new(
        objective: &mut (impl Objective + ?Sized),
        weights: Vec<f64>,
        preconditioner: Preconditioner,
        penalty: Penalty,
        tolerance: Tolerance,
        cluster: &Cluster,
    ) -> Self {
        let (parts, mut loss_gradient) =
            (Parts::new(cluster, weights.len(), BLOCK), vec![0.0; weights.len()]);
        let value = objective.evaluate(&weights, &mut loss_gradient) + penalty.value(&weights);
        let point = Point { weights, loss_gradient, value }.cut(&parts);
        let mut optimizer = Self {
            history: History::new(&point, preconditioner, penalty, parts),
            trial: point.clone(),
            direction: vec![0.0; point.weights.len()],
            whole: Point::default(),
            iteration: Iteration { number: 0, objective: None, gradient_norm: None, step: 0.0 },
            recent_values: VecDeque::new(),
            stopped: None,
            penalty,
            tolerance,
            point,
        };
        optimizer.arrive();
        optimizer
    }

    /// For a checkpoint: the optimiser with its whole point, and what this rank has besides.
    pub fn saved(&mut self) -> (Vec<u8>, Vec<u8>) {
        let (parts, Point { weights, loss_gradient, value }) = (&self.history.parts, &self.point);
        let whole = Point {
            weights: parts.joined(weights),
            loss_gradient: parts.joined(loss_gradient),
            value: *value,
        };
        let own = std::mem::replace(&mut self.point, whole);
        let shared = to_bytes(self);
        self.point = own;
        (shared, to_bytes(&self.history.blocks))
    }

    /// Whether one that was read from a checkpoint, with each rank's blocks, is of this many weights.
    pub fn fits(&self, blocks: &[Vec<Block>], dimension: usize) -> bool {
        [self.point.weights.len(), self.point.loss_gradient.len()] == [dimension; 2]
            && self.history.fits(blocks.iter().flatten(), dimension)
    }

    /// Completes one that was read from a checkpoint, given all the blocks in order.
    pub fn rejoin(&mut self, cluster: &Cluster, blocks: Vec<Block>) {
        let parts = Parts::new(cluster, self.point.weights.len(), BLOCK);
        self.point = std::mem::take(&mut self.point).cut(&parts);
        (self.trial, self.direction) = (self.point.clone(), vec![0.0; self.point.weights.len()]);
        self.history.rejoin(parts, blocks, &self.point);
    }

    /// Replaces the preconditioner.
    pub fn precondition(&mut self, preconditioner: Preconditioner) {
        self.history.precondition(preconditioner);
    }

    /// All of them. Every rank must ask.
    pub fn weights(&self) -> Vec<f64> {
        self.history.parts.joined(&self.point.weights)
    }

    pub fn iteration(&self) -> Iteration {
        self.iteration
    }

    pub fn stopped(&self) -> Option<StopReason> {
        self.stopped
    }

    pub fn step(&mut self, objective: &mut (impl Objective + ?Sized)) {
        self.iteration.number += 1;
        loop {
            let slope = self.history.direction(&self.point.weights, &mut self.direction);
            if slope < 0.0 && self.search(objective, slope) {
                self.iteration.step = self.history.advance(&self.point, &self.trial);
                std::mem::swap(&mut self.point, &mut self.trial);
                return self.arrive();
            }
            // Rounding in the objective hides any gain much smaller than this.
            let hidden = slope.abs() <= objective.resolution() * self.point.value.abs().max(1.0);
            if self.history.is_empty() {
                let stalled = self.recent_values.iter().rev().nth(1).is_some_and(|before| {
                    before - self.point.value <= objective.resolution() * self.point.value.abs()
                });
                self.stopped = Some(if hidden || stalled {
                    StopReason::NoMoreProgress
                } else {
                    StopReason::NoStepFound
                });
                self.iteration.step = 0.0;
                return;
            }
            self.history.forget();
        }
    }

    /// Leaves an acceptable point in `trial`, if it finds one.
    fn search(&mut self, objective: &mut (impl Objective + ?Sized), slope: f64) -> bool {
        let first = if self.history.is_empty() {
            self.history.parts.cluster.largest(largest_magnitude(&self.direction)).recip().min(1.0)
        } else {
            1.0
        };
        let origin = Trial { step: 0.0, value: self.point.value, slope };
        if self.penalty.l1 == 0.0 {
            let probe = |step: f64| {
                let (_, penalty_slope) = self.try_step(objective, step);
                let blocks = self
                    .trial
                    .loss_gradient
                    .par_chunks(BLOCK)
                    .zip(self.direction.par_chunks(BLOCK));
                let slopes: Vec<f64> =
                    blocks.map(|(gradient, direction)| dot(gradient, direction)).collect();
                (self.trial.value, self.history.parts.add_blocks(&slopes, 1)[0] + penalty_slope)
            };
            return strong_wolfe(origin, first, probe).is_some();
        }
        // The projected path has kinks, so only its decrease can be tested.
        (0..MOST_TRIALS as i32).any(|halvings| {
            let (promised, _) = self.try_step(objective, first * 0.5f64.powi(halvings));
            self.trial.value < origin.value
                && self.trial.value <= origin.value + DECREASE * promised
        })
    }

    /// Evaluates a point along the direction. Returns the change that the slope here promises for
    /// it, under L1, and the slope of the L2 penalty there.
    fn try_step(&mut self, objective: &mut (impl Objective + ?Sized), step: f64) -> (f64, f64) {
        let Self { point, trial, direction, history, whole, .. } = self;
        let (penalty, parts) = (history.own_penalty(), &history.parts);
        let projects = penalty.l1 > 0.0;
        let move_block = |(block, moved): (usize, &mut [f64])| {
            vectorized!(_simd => {
                let (mut promised, mut sums) = (0.0, [0.0; 2]);
                penalty.for_each_run(block * BLOCK..block * BLOCK + moved.len(), #[inline(always)] |range, penalty| {
                    let moved = &mut moved[range.start - block * BLOCK..range.end - block * BLOCK];
                    let (weights, direction) = (&point.weights[range.clone()], &direction[range.clone()]);
                    for ((moved, &weight), entry) in moved.iter_mut().zip(weights).zip(direction) {
                        let free = weight + step * entry;
                        // OWL-QN stays in one orthant, where the penalty is linear.
                        *moved = if penalty.l1 > 0.0 && free * weight < 0.0 { 0.0 } else { free };
                    }
                    if projects {
                        promised += dot(&history.slopes()[range.clone()], moved) - dot(&history.slopes()[range], weights);
                    }
                    sums[0] += penalty.value(moved);
                    sums[1] += penalty.l2 * dot(moved, direction);
                });
                [promised, sums[0], sums[1]]
            })
        };
        let blocks: Vec<[f64; 3]> =
            trial.weights.par_chunks_mut(BLOCK).enumerate().map(move_block).collect();
        let sums = parts.add_blocks(blocks.as_flattened(), 3);
        let loss = if parts.cluster.is_alone() {
            objective.evaluate(&trial.weights, &mut trial.loss_gradient)
        } else {
            parts.join(&trial.weights, &mut whole.weights);
            whole.loss_gradient.resize(parts.length, 0.0);
            let loss = objective.evaluate_part(&whole.weights, &mut whole.loss_gradient, parts);
            trial.loss_gradient.copy_from_slice(&whole.loss_gradient[parts.own()]);
            loss
        };
        trial.value = loss + sums[1];
        (sums[0], sums[2])
    }

    /// Describes the point just reached, and decides whether it is the last.
    fn arrive(&mut self) {
        let value = self.point.value;
        self.iteration.objective = Some(value);
        self.iteration.gradient_norm = Some(self.history.gradient_norm());
        self.recent_values.push_back(value);
        let earlier =
            (self.recent_values.len() > SPAN).then(|| self.recent_values.pop_front()).flatten();
        if self.history.gradient_norm() <= self.tolerance.gradient {
            self.stopped = Some(StopReason::SmallGradient);
        } else if earlier
            .is_some_and(|earlier| earlier - value <= self.tolerance.progress * value.abs())
        {
            self.stopped = Some(StopReason::NoMoreProgress);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `sum of c_i (w_i - t_i)^2 / 2`, whose penalised minimum is a soft threshold.
    struct Bowl(Vec<(f64, f64)>);

    impl Objective for Bowl {
        fn evaluate(&mut self, weights: &[f64], gradient: &mut [f64]) -> f64 {
            let terms = self.0.iter().zip(weights).zip(gradient);
            terms.fold(0.0, |sum, ((&(curvature, target), weight), slope)| {
                *slope = curvature * (weight - target);
                sum + *slope * (weight - target) / 2.0
            })
        }
    }

    #[test]
    fn it_reaches_the_closed_form_with_exact_zeros() {
        for penalty in [Penalty::new(0.0, 0.5), Penalty::new(2.0, 0.5)] {
            let mut bowl =
                Bowl((0..30).map(|i| (1.3f64.powi(i), f64::from(i % 5 - 2) * 0.7)).collect());
            let mut optimizer = Lbfgs::new(
                &mut bowl,
                vec![1.0; 30],
                vec![1.0; 30].into(),
                penalty,
                Tolerance { gradient: 1e-7, progress: 0.0 },
                &Cluster::default(),
            );
            while optimizer.stopped().is_none() {
                optimizer.step(&mut bowl);
            }
            assert!(optimizer.stopped().unwrap().converged());
            for (&(curvature, target), weight) in bowl.0.iter().zip(optimizer.weights()) {
                let pull = curvature * target;
                let expected =
                    (pull.abs() - penalty.l1).max(0.0).copysign(pull) / (curvature + penalty.l2);
                assert!((weight - expected).abs() < 1e-5, "{weight} is not {expected}");
                assert!(penalty.l1 == 0.0 || (weight == 0.0) == (expected == 0.0));
            }
        }
    }
}
