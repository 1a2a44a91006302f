//! What an optimiser needs from a model, and what it reports back.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::cluster::Parts;
use crate::math::Curvature;
use crate::math::linear::dot;

/// A loss whose next value may depend on chains that it keeps.
pub(crate) trait Chains {
    /// Their state, for a checkpoint.
    fn saved(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Returns to a saved state. Chains that it does not fit stay as they are.
    fn restore(&mut self, _saved: &[u8]) {}
}

/// A smooth convex loss, without its penalty.
pub(crate) trait Objective {
    /// Returns the loss, and overwrites `gradient` with its gradient.
    fn evaluate(&mut self, weights: &[f64], gradient: &mut [f64]) -> f64;

    /// The same, but only this rank's part of `gradient` need be right.
    fn evaluate_part(&mut self, weights: &[f64], gradient: &mut [f64], _parts: &Parts) -> f64 {
        self.evaluate(weights, gradient)
    }

    /// The share of the loss below which its rounding may hide a change.
    fn resolution(&self) -> f64 {
        1e-10
    }
}

/// A loss that also knows its Hessian, and that may know both only by sampling.
pub(crate) trait SecondOrder: Objective + Chains {
    fn expand(&mut self, weights: &[f64]) -> Expansion;

    /// Says whether the point last expanded was kept. If not, any chains go back to where they
    /// were at the last point that was.
    fn conclude(&mut self, _kept: bool) {}
}

/// A loss near one point, without its penalty.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Expansion {
    /// Unknown when sampled.
    pub loss: Option<f64>,
    pub gradient: Vec<f64>,
    pub curvature: Curvature,
    /// Vectors distributed like the error in `gradient`. None when it is exact.
    pub noise: Vec<Vec<f64>>,
    /// False if the chains behind this had not settled.
    pub trusted: bool,
    /// Roughly the nanoseconds that they ran for.
    pub work: f64,
}

impl Expansion {
    /// Whether one that was read from a checkpoint is of this many weights.
    pub fn fits(&self, dimension: usize) -> bool {
        self.noise.iter().chain([&self.gradient]).all(|vector| vector.len() == dimension)
            && self.curvature.fits(dimension)
    }
}

/// `l1 |w|_1 + l2 / 2 |w|^2`, over all weights but one run of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Penalty {
    pub l1: f64,
    pub l2: f64,
    /// The start and the end of the run that is not penalised.
    exempt: (usize, usize),
}

impl Penalty {
    pub fn new(l1: f64, l2: f64) -> Self {
        Self { l1, l2, exempt: (0, 0) }
    }

    pub fn exempting(self, weights: Range<usize>) -> Self {
        Self { exempt: (weights.start, weights.end), ..self }
    }

    /// For a vector that starts at this weight.
    pub fn starting_at(self, first: usize) -> Self {
        Self {
            exempt: (self.exempt.0.saturating_sub(first), self.exempt.1.saturating_sub(first)),
            ..self
        }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { l1: self.l1 * factor, l2: self.l2 * factor, ..self }
    }

    pub fn is_zero(self) -> bool {
        self.l1 == 0.0 && self.l2 == 0.0
    }

    /// What a preconditioner adds to the loss's curvature. A weight with none here may well have some nearby.
    pub fn least_curvature(self) -> f64 {
        self.l2.max(1e-2)
    }

    pub fn applies_to_all(self) -> bool {
        self.exempt.0 == self.exempt.1
    }

    /// Cuts a range of weights into runs, and visits each with a penalty that has no exceptions.
    #[inline(always)]
    pub fn for_each_run(self, range: Range<usize>, mut visit: impl FnMut(Range<usize>, Self)) {
        let mut first = range.start;
        while first < range.end {
            let (end, penalty) = match self.exempt {
                (start, _) if first < start => (start, Self::new(self.l1, self.l2)),
                (_, end) if first < end => (end, Self::default()),
                _ => (range.end, Self::new(self.l1, self.l2)),
            };
            visit(first..end.min(range.end), penalty);
            first = end;
        }
    }

    #[inline(always)]
    pub fn value(self, weights: &[f64]) -> f64 {
        let mut value = 0.0;
        self.for_each_run(
            0..weights.len(),
            #[inline(always)]
            |run, Self { l1, l2, .. }| {
                let weights = &weights[run];
                value += l2 / 2.0 * dot(weights, weights);
                if l1 > 0.0 {
                    value += l1 * weights.iter().map(|weight| weight.abs()).sum::<f64>();
                }
            },
        );
        value
    }

    /// The slope of the objective along a penalised weight, given that of the loss. At the kink
    /// of `l1` it is the subgradient nearest zero: the pseudo-gradient of Andrew and Gao (2007).
    #[inline(always)]
    pub fn slope(self, weight: f64, loss_slope: f64) -> f64 {
        if weight == 0.0 {
            loss_slope - loss_slope.max(-self.l1).min(self.l1)
        } else {
            loss_slope + self.l2 * weight + self.l1.copysign(weight)
        }
    }

    pub fn slopes(self, weights: &[f64], loss_gradient: &[f64]) -> Vec<f64> {
        let mut slopes = Vec::with_capacity(weights.len());
        self.for_each_run(0..weights.len(), |run, penalty| {
            slopes.extend(run.map(|index| penalty.slope(weights[index], loss_gradient[index])));
        });
        slopes
    }
}

/// The state after one step of an optimiser: a row of `history.csv`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Iteration {
    /// Steps taken so far. Zero is the starting point.
    pub number: usize,
    /// The penalised objective, which is unknown when expectations are sampled.
    pub objective: Option<f64>,
    /// The Euclidean norm of its gradient, which stochastic optimisers do not know.
    pub gradient_norm: Option<f64>,
    /// The largest change in a weight. Zero if the step was tried and rejected.
    pub step: f64,
}

/// Why training stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StopReason {
    /// The gradient's norm fell to the tolerance.
    SmallGradient,
    /// The objective stopped falling, at the limit of the tolerance or of floating point.
    NoMoreProgress,
    /// The sampled gradient could not be told from its own noise.
    WithinNoise,
    /// The same, but chains did not mix, and so were restarted at the data for each step. The weights
    /// are those of contrastive divergence: they fit the likelihood among the worlds near the data.
    WithinNoiseNearData,
    /// Ten passes brought no better score on the validation data. The best pass was kept.
    NoBetterOnValidation,
    /// With sampled gradients, the weights only wandered about one place.
    WeightsSettled,
    /// The objective falls for ever as some weights grow.
    NoFiniteOptimum,
    /// The chains did not mix, so their gradient cannot be trusted.
    ChainsDidNotMix,
    /// No step lowered the objective, although its gradient says that one should.
    NoStepFound,
    /// SGD or AdaGrad stopped improving while still far from the optimum.
    Stalled,
    /// `max_iterations` was reached.
    IterationLimit,
    /// A signal or the time budget stopped it. The same job resumes it.
    Interrupted,
}

impl StopReason {
    pub(crate) const ALL: [Self; 12] = [
        Self::SmallGradient,
        Self::NoMoreProgress,
        Self::WithinNoise,
        Self::WithinNoiseNearData,
        Self::NoBetterOnValidation,
        Self::WeightsSettled,
        Self::NoFiniteOptimum,
        Self::ChainsDidNotMix,
        Self::NoStepFound,
        Self::Stalled,
        Self::IterationLimit,
        Self::Interrupted,
    ];
    /// Whether training finished by its own rule, with weights that can be used as they are.
    pub fn converged(self) -> bool {
        matches!(
            self,
            Self::SmallGradient
                | Self::NoMoreProgress
                | Self::WithinNoise
                | Self::WithinNoiseNearData
                | Self::NoBetterOnValidation
                | Self::WeightsSettled
        )
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::SmallGradient => "gradient below tolerance",
            Self::NoMoreProgress => "objective stopped improving",
            Self::WithinNoise => "gradient within sampling noise",
            Self::WithinNoiseNearData => "gradient within sampling noise near the data",
            Self::NoBetterOnValidation => "validation score stopped improving",
            Self::WeightsSettled => "weights stopped moving",
            Self::NoFiniteOptimum => "no finite optimum",
            Self::ChainsDidNotMix => "chains did not mix",
            Self::NoStepFound => "no step lowered the objective",
            Self::Stalled => "stalled far from the optimum",
            Self::IterationLimit => "reached max_iterations",
            Self::Interrupted => "interrupted",
        })
    }
}
