//! L-BFGS (Nocedal, 1980) and, when there is an L1 penalty, OWL-QN (Andrew and Gao, 2007).

use std::collections::VecDeque;

use super::line_search::{DECREASE, MOST_TRIALS, Trial, strong_wolfe};
use super::objective::{Iteration, Objective, Penalty, StopReason};
use crate::math::linear::{add_scaled, dot, largest_magnitude};

/// The steps remembered, which is also the span over which progress is judged.
const MEMORY: usize = 20;

/// A step `s`, the change `y` that it made in the smooth gradient, and `s.y`.
#[derive(Default)]
struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    product: f64,
}

#[derive(Clone)]
struct Point {
    weights: Vec<f64>,
    loss_gradient: Vec<f64>,
    /// Penalised.
    value: f64,
}

impl Point {
    fn evaluate(&mut self, objective: &mut dyn Objective, penalty: Penalty) {
        self.value = objective.evaluate(&self.weights, &mut self.loss_gradient)
            + penalty.value(&self.weights);
    }
}

pub(crate) struct Lbfgs {
    penalty: Penalty,
    tolerance: f64,
    /// The inverse Hessian's assumed diagonal, up to a common factor.
    scales: Vec<f64>,
    point: Point,
    trial: Point,
    /// The penalised gradient at `point`.
    slopes: Vec<f64>,
    direction: Vec<f64>,
    pairs: VecDeque<Pair>,
    recent_values: VecDeque<f64>,
    iteration: Iteration,
    stopped: Option<StopReason>,
}

impl Lbfgs {
    /// `diagonal` estimates the diagonal of the loss's Hessian. Features whose counts differ by
    /// orders of magnitude need it; only its proportions matter.
    pub fn new(
        objective: &mut dyn Objective,
        weights: Vec<f64>,
        diagonal: &[f64],
        penalty: Penalty,
        tolerance: f64,
    ) -> Self {
        let zeros = vec![0.0; weights.len()];
        let mut point = Point { weights, loss_gradient: zeros.clone(), value: 0.0 };
        point.evaluate(objective, penalty);
        let mut optimizer = Self {
            penalty,
            tolerance,
            scales: Vec::new(),
            trial: point.clone(),
            point,
            slopes: zeros.clone(),
            direction: zeros,
            pairs: VecDeque::new(),
            recent_values: VecDeque::new(),
            iteration: Iteration { number: 0, objective: None, gradient_norm: 0.0, step: 0.0 },
            stopped: None,
        };
        optimizer.precondition(diagonal);
        optimizer.arrive();
        optimizer
    }

    /// Replaces the estimate of the Hessian's diagonal.
    pub fn precondition(&mut self, diagonal: &[f64]) {
        // A weight with no curvature here may well have some nearby.
        let floor = self.penalty.l2.max(1e-2);
        self.scales = diagonal.iter().map(|value| (value + floor).recip()).collect();
    }

    pub fn weights(&self) -> &[f64] {
        &self.point.weights
    }

    pub fn iteration(&self) -> Iteration {
        self.iteration
    }

    pub fn stopped(&self) -> Option<StopReason> {
        self.stopped
    }

    pub fn step(&mut self, objective: &mut dyn Objective) {
        self.iteration.number += 1;
        loop {
            self.choose_direction();
            let slope = dot(&self.direction, &self.slopes);
            if slope < 0.0 && self.search(objective, slope) {
                self.remember();
                return self.arrive();
            }
            if self.pairs.is_empty() {
                // Rounding in the objective hides any gain much smaller than this.
                let hidden = -slope <= 1e-10 * self.point.value.abs().max(1.0);
                self.stopped =
                    Some(if hidden { StopReason::NoMoreProgress } else { StopReason::NoStepFound });
                self.iteration.step = 0.0;
                return;
            }
            self.pairs.clear();
        }
    }

    /// The two-loop recursion. Under L1, weights held at zero are left out of it.
    fn choose_direction(&mut self) {
        let direction = &mut self.direction;
        direction.iter_mut().zip(&self.slopes).for_each(|(entry, slope)| *entry = -slope);
        let mut alphas = [0.0; MEMORY];
        for (pair, alpha) in self.pairs.iter().zip(&mut alphas).rev() {
            *alpha = dot(&pair.step, direction) / pair.product;
            add_scaled(direction, -*alpha, &pair.change);
        }
        let gamma = self.pairs.back().map_or(1.0, |pair| {
            pair.product
                / pair.change.iter().zip(&self.scales).map(|(y, scale)| y * y * scale).sum::<f64>()
        });
        direction.iter_mut().zip(&self.scales).for_each(|(entry, scale)| *entry *= gamma * scale);
        for (pair, alpha) in self.pairs.iter().zip(alphas) {
            let beta = dot(&pair.change, direction) / pair.product;
            add_scaled(direction, alpha - beta, &pair.step);
        }
        if self.penalty.l1 > 0.0 {
            // A weight may leave zero only downhill.
            for ((entry, slope), weight) in
                direction.iter_mut().zip(&self.slopes).zip(&self.point.weights)
            {
                if *weight == 0.0 && *entry * slope >= 0.0 {
                    *entry = 0.0;
                }
            }
        }
    }

    /// Leaves an acceptable point in `trial`, if it finds one.
    fn search(&mut self, objective: &mut dyn Objective, slope: f64) -> bool {
        let Self { point, trial, direction, slopes, penalty, .. } = self;
        let first =
            if self.pairs.is_empty() { largest_magnitude(direction).recip().min(1.0) } else { 1.0 };
        let mut move_to = |step: f64, trial: &mut Point| {
            for ((moved, &weight), entry) in
                trial.weights.iter_mut().zip(&point.weights).zip(&*direction)
            {
                *moved = weight + step * entry;
                // OWL-QN stays in one orthant, where the penalty is linear.
                if penalty.l1 > 0.0 && *moved * weight < 0.0 {
                    *moved = 0.0;
                }
            }
            trial.evaluate(objective, *penalty);
        };
        if penalty.l1 == 0.0 {
            let probe = |step: f64| {
                move_to(step, trial);
                (
                    trial.value,
                    dot(&trial.loss_gradient, direction)
                        + penalty.l2 * dot(&trial.weights, direction),
                )
            };
            return strong_wolfe(Trial { step: 0.0, value: point.value, slope }, first, probe)
                .is_some();
        }
        // The projected path has kinks, so only its decrease can be tested.
        (0..MOST_TRIALS as i32).any(|halvings| {
            move_to(first * 0.5f64.powi(halvings), trial);
            let promised = dot(slopes, &trial.weights) - dot(slopes, &point.weights);
            trial.value < point.value && trial.value <= point.value + DECREASE * promised
        })
    }

    /// Moves to the trial point, and keeps what the move showed of the curvature.
    fn remember(&mut self) {
        let oldest = (self.pairs.len() == MEMORY).then(|| self.pairs.pop_front());
        let mut pair = oldest.flatten().unwrap_or_default();
        pair.step.clone_from(&self.trial.weights);
        add_scaled(&mut pair.step, -1.0, &self.point.weights);
        pair.change.clone_from(&self.trial.loss_gradient);
        add_scaled(&mut pair.change, -1.0, &self.point.loss_gradient);
        add_scaled(&mut pair.change, self.penalty.l2, &pair.step);
        if self.penalty.l1 > 0.0 {
            // The pair should describe the Hessian among the weights that are free to move.
            let held = pair.change.iter_mut().zip(&pair.step).filter(|(_, step)| **step == 0.0);
            held.for_each(|(change, _)| *change = 0.0);
        }
        pair.product = dot(&pair.step, &pair.change);
        self.iteration.step = largest_magnitude(&pair.step);
        if pair.product > 0.0 {
            self.pairs.push_back(pair);
        }
        std::mem::swap(&mut self.point, &mut self.trial);
    }

    /// Describes the point just reached, and decides whether it is the last.
    fn arrive(&mut self) {
        let Point { weights, loss_gradient, value } = &self.point;
        for ((slope, &weight), &loss_slope) in
            self.slopes.iter_mut().zip(weights).zip(loss_gradient)
        {
            *slope = self.penalty.slope(weight, loss_slope);
        }
        self.iteration.objective = Some(*value);
        self.iteration.gradient_norm = dot(&self.slopes, &self.slopes).sqrt();
        self.recent_values.push_back(*value);
        let earlier =
            (self.recent_values.len() > MEMORY).then(|| self.recent_values.pop_front()).flatten();
        if self.iteration.gradient_norm <= self.tolerance {
            self.stopped = Some(StopReason::SmallGradient);
        } else if earlier
            .is_some_and(|earlier| earlier - value <= self.tolerance.powi(2) * value.abs())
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
        for penalty in [Penalty { l1: 0.0, l2: 0.5 }, Penalty { l1: 2.0, l2: 0.5 }] {
            let mut bowl =
                Bowl((0..30).map(|i| (1.3f64.powi(i), f64::from(i % 5 - 2) * 0.7)).collect());
            let mut optimizer = Lbfgs::new(&mut bowl, vec![1.0; 30], &[1.0; 30], penalty, 1e-7);
            while optimizer.stopped().is_none() {
                optimizer.step(&mut bowl);
            }
            assert!(optimizer.stopped().unwrap().converged());
            for (&(curvature, target), &weight) in bowl.0.iter().zip(optimizer.weights()) {
                let pull = curvature * target;
                let expected =
                    (pull.abs() - penalty.l1).max(0.0).copysign(pull) / (curvature + penalty.l2);
                assert!((weight - expected).abs() < 1e-5, "{weight} is not {expected}");
                assert!(penalty.l1 == 0.0 || (weight == 0.0) == (expected == 0.0));
            }
        }
    }
}
