//! What an optimiser needs from a model, and what it reports back.

use std::fmt;

use crate::math::Curvature;
use crate::math::linear::dot;

/// A smooth convex loss, without its penalty.
pub(crate) trait Objective {
    /// Returns the loss, and overwrites `gradient` with its gradient.
    fn evaluate(&mut self, weights: &[f64], gradient: &mut [f64]) -> f64;
}

/// A loss that also knows its Hessian, and that may know both only by sampling.
pub(crate) trait SecondOrder {
    fn expand(&mut self, weights: &[f64]) -> Expansion;

    /// Says whether the point last expanded was kept. If not, any chains go back to where they
    /// were at the last point that was.
    fn conclude(&mut self, _kept: bool) {}
}

/// A loss near one point, without its penalty.
pub(crate) struct Expansion {
    /// Unknown when sampled.
    pub loss: Option<f64>,
    pub gradient: Vec<f64>,
    pub curvature: Curvature,
    /// Vectors distributed like the error in `gradient`. None when it is exact.
    pub noise: Vec<Vec<f64>>,
    /// False if the chains behind this had not settled.
    pub trusted: bool,
}

/// `l1 |w|_1 + l2 / 2 |w|^2`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Penalty {
    pub l1: f64,
    pub l2: f64,
}

impl Penalty {
    pub fn value(self, weights: &[f64]) -> f64 {
        let size =
            if self.l1 > 0.0 { weights.iter().map(|weight| weight.abs()).sum() } else { 0.0 };
        self.l1 * size + self.l2 / 2.0 * dot(weights, weights)
    }

    /// The slope of the penalised objective along one weight, given that of the loss. At the kink
    /// of `l1` it is the subgradient nearest zero: the pseudo-gradient of Andrew and Gao (2007).
    #[inline]
    pub fn slope(self, weight: f64, loss_slope: f64) -> f64 {
        if weight == 0.0 {
            loss_slope - loss_slope.clamp(-self.l1, self.l1)
        } else {
            loss_slope + self.l2 * weight + self.l1.copysign(weight)
        }
    }

    pub fn slopes(self, weights: &[f64], loss_gradient: &[f64]) -> Vec<f64> {
        weights
            .iter()
            .zip(loss_gradient)
            .map(|(&weight, &slope)| self.slope(weight, slope))
            .collect()
    }
}

/// The state after one step of an optimiser: a row of `history.csv`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Iteration {
    /// Steps taken so far. Zero is the starting point.
    pub number: usize,
    /// The penalised objective, which is unknown when expectations are sampled.
    pub objective: Option<f64>,
    /// The Euclidean norm of its gradient.
    pub gradient_norm: f64,
    /// The largest change in a weight. Zero if the step was tried and rejected.
    pub step: f64,
}

/// Why training stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// The gradient's norm fell to the tolerance.
    SmallGradient,
    /// The objective stopped falling, at the limit of the tolerance or of floating point.
    NoMoreProgress,
    /// The sampled gradient could not be told from its own noise.
    WithinNoise,
    /// The objective falls for ever as some weights grow.
    NoFiniteOptimum,
    /// The chains did not mix, so their gradient cannot be trusted.
    ChainsDidNotMix,
    /// No step lowered the objective, although its gradient says that one should.
    NoStepFound,
    /// `max_iterations` was reached.
    IterationLimit,
}

impl StopReason {
    /// Whether the weights are at the optimum.
    pub fn converged(self) -> bool {
        matches!(self, Self::SmallGradient | Self::NoMoreProgress | Self::WithinNoise)
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::SmallGradient => "gradient below tolerance",
            Self::NoMoreProgress => "objective stopped improving",
            Self::WithinNoise => "gradient within sampling noise",
            Self::NoFiniteOptimum => "no finite optimum",
            Self::ChainsDidNotMix => "chains did not mix",
            Self::NoStepFound => "no step lowered the objective",
            Self::IterationLimit => "reached max_iterations",
        })
    }
}
