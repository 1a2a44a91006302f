//! Weights measured from where the penalty wants them, with some held there.

use super::objective::{Chains, Expansion, Objective, SecondOrder};
use crate::math::linear::add_scaled;

/// Optimisers see *offsets* from a centre, and penalise those. A fixed weight's offset starts at
/// zero and has no slope, so it stays exactly zero.
#[derive(Clone, Debug)]
pub(crate) struct Anchor {
    pub centre: Vec<f64>,
    pub fixed: Vec<usize>,
}

impl Anchor {
    pub fn weights(&self, offsets: &[f64]) -> Vec<f64> {
        let mut weights = self.centre.clone();
        add_scaled(&mut weights, 1.0, offsets);
        weights
    }

    pub fn offsets(&self, weights: &[f64]) -> Vec<f64> {
        let mut offsets = weights.to_vec();
        add_scaled(&mut offsets, -1.0, &self.centre);
        self.hold(&mut offsets);
        offsets
    }

    /// Makes the fixed weights' entries zero.
    pub fn hold(&self, vector: &mut [f64]) {
        self.fixed.iter().for_each(|&weight| vector[weight] = 0.0);
    }

    /// A loss of the weights as a loss of the offsets.
    pub fn apply<'a>(&'a self, loss: &'a mut dyn SecondOrder) -> Anchored<'a> {
        Anchored { anchor: self, loss }
    }
}

pub(crate) struct Anchored<'a> {
    anchor: &'a Anchor,
    loss: &'a mut dyn SecondOrder,
}

impl Objective for Anchored<'_> {
    fn evaluate(&mut self, offsets: &[f64], gradient: &mut [f64]) -> f64 {
        let loss = self.loss.evaluate(&self.anchor.weights(offsets), gradient);
        self.anchor.hold(gradient);
        loss
    }
}

impl Chains for Anchored<'_> {
    fn saved(&self) -> Vec<u8> {
        self.loss.saved()
    }

    fn restore(&mut self, saved: &[u8]) {
        self.loss.restore(saved);
    }
}

impl SecondOrder for Anchored<'_> {
    fn expand(&mut self, offsets: &[f64]) -> Expansion {
        let mut expansion = self.loss.expand(&self.anchor.weights(offsets));
        let vectors = expansion.noise.iter_mut().chain([&mut expansion.gradient]);
        vectors.for_each(|vector| self.anchor.hold(vector));
        expansion.curvature.freeze(&self.anchor.fixed);
        expansion
    }

    fn conclude(&mut self, kept: bool) {
        self.loss.conclude(kept);
    }
}
