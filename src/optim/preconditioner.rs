//! What L-BFGS assumes of the Hessian before its own steps correct that.
//!
//! Frequent features have the most curvature, and also overlap the most: a part of speech, say, and
//! the pairs that it is in. Dividing each by its own curvature leaves their differences, in which
//! the loss is flat, far too short. So the weights of most curvature form a *core*, which has its
//! whole block of the Hessian.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::math::cholesky::{solve, solve_transposed};

/// A positive definite matrix: diagonal, but for any core. Only its proportions matter.
pub(crate) struct Preconditioner {
    /// Without the penalty. The core's entries are not read.
    pub diagonal: Vec<f64>,
    pub core: Core,
}

impl From<Vec<f64>> for Preconditioner {
    fn from(diagonal: Vec<f64>) -> Self {
        Self { diagonal, core: Core::default() }
    }
}

/// Some weights, and the factor `U` of their block `U'U` of the penalised Hessian.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Core {
    pub(super) weights: Vec<u32>,
    pub(super) factor: Array2<f32>,
}

impl Core {
    /// Whether one that was read from a checkpoint can be among this many weights.
    pub(super) fn fits(&self, dimension: usize) -> bool {
        self.factor.dim() == (self.weights.len(), self.weights.len())
            && self.weights.iter().all(|&weight| (weight as usize) < dimension)
    }

    #[cfg(test)]
    pub fn block(self) -> (Vec<u32>, Array2<f32>) {
        (self.weights, self.factor.t().dot(&self.factor))
    }

    /// Overwrites the core's entries `v` of a gradient with `U'^-1 v`. The plain inner product of
    /// two such vectors is the gradients' under the inverse block.
    pub(super) fn whiten(&self, entries: &mut [f64]) {
        solve_transposed(self.factor.view(), entries);
    }

    /// Overwrites a whitened gradient with the inverse block times that gradient.
    pub(super) fn step_for(&self, whitened: &mut [f64]) {
        solve(self.factor.view(), whitened);
    }
}
