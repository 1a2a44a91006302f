//! Damped Newton steps that need no values of the objective, and so work with sampled gradients.
//!
//! A step minimises the quadratic model inside a trust region. The gradients at its two ends give
//! the change in the loss by the trapezoid rule, which decides whether it stands. The run is over
//! when the model promises no more than it would if the gradient were pure noise.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::lbfgs::{Lbfgs, Tolerance};
use super::objective::{Expansion, Iteration, Objective, Penalty, SecondOrder, StopReason};
use crate::cluster::Cluster;
use crate::math::linear::{add_scaled, dot, largest_magnitude};

/// The least damping, which keeps the model bounded along directions with no curvature.
const LEAST_DAMPING: f64 = 1e-9;
/// At the optimum, a step promises twice the noise on average: the noise in this gradient, and
/// that in the last one, which the weights were fitted to.
const NOISE_MULTIPLE: f64 = 4.0;
/// A step that promises this little is a hundredth of a standard error long, whatever the noise.
const NEGLIGIBLE_PROMISE: f64 = 5e-5;
/// The noise vectors solved for, which give its size to within about a third.
const NOISE_PROBES: usize = 16;
/// Long ones average themselves, so they stop at about this many entries in all.
const NOISE_ENTRIES: usize = 4096;
const SMALLEST_RADIUS: f64 = 1e-9;
/// Steps in a row on chains that have not settled, after which more will not help; and
/// the work, about in nanoseconds, after which a few are enough.
const MOST_UNTRUSTED: usize = 12;
const FEW_UNTRUSTED: usize = 3;
const UNTRUSTED_WORK: f64 = 1e9;

#[derive(Serialize, Deserialize)]
pub(crate) struct Newton {
    penalty: Penalty,
    tolerance: f64,
    weights: Vec<f64>,
    #[serde(skip)]
    here: Expansion,
    /// The most that a step may change any weight.
    radius: f64,
    /// What the last step that reached the radius needed.
    damping: f64,
    untrusted_steps: usize,
    iteration: Iteration,
    stopped: Option<StopReason>,
}

impl Newton {
    /// `tolerance` bounds the gradient's norm, where that is exact.
    pub fn new(
        objective: &mut dyn SecondOrder,
        weights: Vec<f64>,
        penalty: Penalty,
        tolerance: f64,
    ) -> Self {
        let here = objective.expand(&weights);
        objective.conclude(true);
        let iteration = Iteration { number: 0, objective: None, gradient_norm: None, step: 0.0 };
        let mut optimizer = Self {
            penalty,
            tolerance,
            weights,
            here,
            radius: 1.0,
            damping: 0.0,
            untrusted_steps: 0,
            iteration,
            stopped: None,
        };
        optimizer.arrive();
        optimizer
    }

    /// What a checkpoint must hold of this rank, besides the optimiser itself.
    pub fn expansion(&self) -> &Expansion {
        &self.here
    }

    /// Completes one that was read from a checkpoint. Without this rank's expansion, it makes another.
    pub fn rejoin(
        &mut self,
        objective: &mut dyn SecondOrder,
        cluster: &Cluster,
        here: Option<Expansion>,
    ) {
        self.here = here.unwrap_or_else(|| objective.expand(&self.weights));
        self.here.curvature.rejoin(cluster);
        objective.conclude(true);
    }

    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub fn iteration(&self) -> Iteration {
        self.iteration
    }

    pub fn stopped(&self) -> Option<StopReason> {
        self.stopped
    }

    /// The loss's derivatives, at or within noise of the present weights.
    pub fn into_expansion(self) -> Expansion {
        self.here
    }

    pub fn step(&mut self, objective: &mut dyn SecondOrder) {
        self.iteration.number += 1;
        self.iteration.step = 0.0;
        let noise = self.noise();
        let mut proposal = self.propose(LEAST_DAMPING);
        let at_optimum = !self.here.noise.is_empty()
            && proposal.promise <= (NOISE_MULTIPLE * noise).max(NEGLIGIBLE_PROMISE);
        let is_damped = proposal.length > self.radius;
        if is_damped {
            // Each try is a solve, so the search starts near where the last one ended.
            self.damping = (self.damping / 8.0).max(self.penalty.l2.max(1e-3));
            proposal = self.propose(self.damping);
            while proposal.length > self.radius && self.damping.is_finite() {
                self.damping *= (1.2 * proposal.length / self.radius).clamp(2.0, 8.0);
                proposal = self.propose(self.damping);
            }
        }
        if at_optimum && self.here.trusted {
            // This last step removes the older noise, and is too small to need checking.
            (self.weights, self.iteration.step) = (proposal.weights, proposal.length);
            self.stopped = Some(StopReason::WithinNoise);
            return;
        }

        let there = objective.expand(&proposal.weights);
        let gain = self.gain(&proposal.weights, &there);
        let kept = gain > -2.0 * noise;
        objective.conclude(kept);
        if !kept
            || (gain < proposal.promise / 4.0
                && !at_optimum
                && proposal.promise > 4.0 * NOISE_MULTIPLE * noise)
        {
            self.radius = proposal.length / 3.0;
        } else if gain > proposal.promise / 2.0 {
            self.radius =
                self.radius.max(2.0 * if is_damped { self.radius } else { proposal.length });
        }
        if kept {
            (self.weights, self.here, self.iteration.step) =
                (proposal.weights, there, proposal.length);
            self.arrive();
        } else if !self.here.noise.is_empty() {
            // The estimate here may be what was wrong, and would otherwise never be replaced.
            self.here = objective.expand(&self.weights);
            objective.conclude(true);
            self.arrive();
        }

        self.untrusted_steps = if self.here.trusted { 0 } else { self.untrusted_steps + 1 };
        let rounding = self.here.loss.map_or(0.0, |loss| 1e-13 * loss.abs().max(1.0));
        let patience =
            ((UNTRUSTED_WORK / self.here.work) as usize).clamp(FEW_UNTRUSTED, MOST_UNTRUSTED);
        self.stopped = self.stopped.or(if self.untrusted_steps >= patience {
            Some(StopReason::ChainsDidNotMix)
        } else if !kept && proposal.promise < rounding {
            Some(StopReason::NoMoreProgress)
        } else {
            (self.radius < SMALLEST_RADIUS).then_some(StopReason::NoStepFound)
        });
    }

    fn arrive(&mut self) {
        let slopes = self.penalty.slopes(&self.weights, &self.here.gradient);
        let norm = dot(&slopes, &slopes).sqrt();
        self.iteration.gradient_norm = Some(norm);
        self.iteration.objective =
            self.here.loss.map(|loss| loss + self.penalty.value(&self.weights));
        if self.here.trusted && norm <= self.tolerance {
            self.stopped = Some(StopReason::SmallGradient);
        }
    }

    /// How much lower the penalised objective is at `weights` than here.
    fn gain(&self, weights: &[f64], there: &Expansion) -> f64 {
        let along = |gradient: &[f64]| dot(gradient, weights) - dot(gradient, &self.weights);
        let rise = match (self.here.loss, there.loss) {
            (Some(before), Some(after)) => after - before,
            _ => (along(&self.here.gradient) + along(&there.gradient)) / 2.0,
        };
        self.penalty.value(&self.weights) - self.penalty.value(weights) - rise
    }

    /// What the model would promise for a gradient of pure noise `e`: the mean of `e' H^-1 e / 2`.
    fn noise(&self) -> f64 {
        let is_free = |index: usize| {
            self.weights[index] != 0.0 || self.penalty.slope(0.0, self.here.gradient[index]) != 0.0
        };
        let promise = |noise: &Vec<f64>| {
            dot(noise, &self.here.curvature.solve(self.penalty.l2 + LEAST_DAMPING, noise, is_free))
                / 2.0
        };
        let probes = (NOISE_ENTRIES / self.weights.len().max(1)).clamp(2, NOISE_PROBES);
        let promises: Vec<f64> = match self.here.curvature.is_spread() {
            true => self.here.noise.iter().take(probes).map(promise).collect(),
            false => self.here.noise.par_iter().take(probes).map(promise).collect(),
        };
        promises.iter().sum::<f64>() / promises.len().max(1) as f64
    }

    /// Minimises the penalised model plus `damping / 2` times the squared step.
    fn propose(&self, damping: f64) -> Proposal {
        let Self { weights: centre, here, penalty, .. } = self;
        let mut model = Model { centre, expansion: here, damping, tilts: None };
        let mut weights = centre.clone();
        if penalty.l1 == 0.0 {
            let slopes = penalty.slopes(centre, &here.gradient);
            add_scaled(
                &mut weights,
                -1.0,
                &here.curvature.solve(penalty.l2 + damping, &slopes, |_| true),
            );
        } else {
            weights = self.minimize(&mut model, weights);
        }
        if here.curvature.can_reweight() {
            model.tilts = Some(here.curvature.tilts(&model.step_to(&weights)));
            weights = self.minimize(&mut model, weights);
        }
        model.damping = 0.0;
        let rise = model.evaluate(&weights, &mut vec![0.0; weights.len()]);
        let promise = self.penalty.value(&self.weights) - self.penalty.value(&weights) - rise;
        Proposal { length: largest_magnitude(&model.step_to(&weights)), weights, promise }
    }

    /// By L-BFGS or OWL-QN. A sampled model is not worth more than a few digits.
    fn minimize(&self, model: &mut Model, start: Vec<f64>) -> Vec<f64> {
        let mut diagonal = self.here.curvature.diagonal();
        diagonal.iter_mut().for_each(|value| *value += model.damping);
        let norm = self.iteration.gradient_norm.unwrap_or(1.0);
        let is_rough = !self.here.noise.is_empty() && !self.here.curvature.wants_precision();
        let tolerance = Tolerance { gradient: 1e-6 * norm.min(1.0), progress: 1e-12 };
        let mut inner =
            Lbfgs::new(model, start, diagonal.into(), self.penalty, tolerance, &Cluster::default());
        let mut gains = Vec::new();
        while inner.stopped().is_none() && gains.len() < 500 {
            inner.step(model);
            let gain =
                self.penalty.value(&self.weights) - inner.iteration().objective.unwrap_or(0.0);
            gains.push(gain);
            if is_rough && gains.len() >= 10 && gains[gains.len() * 2 / 3] >= 0.97 * gain {
                break;
            }
        }
        inner.weights()
    }
}

struct Proposal {
    weights: Vec<f64>,
    /// The largest change in a weight.
    length: f64,
    /// The fall in the objective that the model predicts.
    promise: f64,
}

/// `g.d + d'(H + damping I) d / 2`, for a step `d` from the centre.
struct Model<'a> {
    centre: &'a [f64],
    expansion: &'a Expansion,
    damping: f64,
    /// With these, the reweighted sample takes the place of the quadratic.
    tilts: Option<Vec<f64>>,
}

impl Model<'_> {
    fn step_to(&self, weights: &[f64]) -> Vec<f64> {
        weights.iter().zip(self.centre).map(|(weight, centre)| weight - centre).collect()
    }
}

impl Objective for Model<'_> {
    fn evaluate(&mut self, weights: &[f64], gradient: &mut [f64]) -> f64 {
        let step = self.step_to(weights);
        let mut value = self.expansion.curvature.remainder(&step, self.tilts.as_deref(), gradient);
        add_scaled(gradient, self.damping, &step);
        value += dot(&step, &self.expansion.gradient) + self.damping * dot(&step, &step) / 2.0;
        add_scaled(gradient, 1.0, &self.expansion.gradient);
        value
    }
}
