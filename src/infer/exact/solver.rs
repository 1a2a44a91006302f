//! Either exact method, as the engine sees it.

use super::enumerator::Enumerator;
use super::tree::ClauseTree;
use crate::math::Curvature;
use crate::math::random::Key;

pub(in crate::infer) enum Solver {
    Enumerator(Enumerator),
    Tree(Box<ClauseTree>),
}

impl Solver {
    pub fn atom_count(&self) -> usize {
        match self {
            Self::Enumerator(enumerator) => enumerator.atom_count(),
            Self::Tree(tree) => tree.atom_count(),
        }
    }

    /// Gets ready for many calls of [`Self::moments`].
    pub fn begin_training(&mut self) {
        if let Self::Enumerator(enumerator) = self {
            enumerator.tabulate();
        }
    }

    /// Adds the expected features of `copies` such components, and if asked their covariance.
    /// Returns their log partition function.
    pub fn moments(
        &self,
        weights: &[f64],
        copies: f64,
        violations: &mut [f64],
        curvature: Option<&mut Curvature>,
    ) -> f64 {
        match self {
            Self::Enumerator(enumerator) => {
                enumerator.moments(weights, copies, violations, curvature)
            }
            Self::Tree(tree) => tree.moments(weights, copies, violations, curvature),
        }
    }

    pub fn marginals(&self, weights: &[f64]) -> Vec<f64> {
        match self {
            Self::Enumerator(enumerator) => enumerator.marginals(weights),
            Self::Tree(tree) => tree.marginals(weights),
        }
    }

    /// A world of the least cost.
    pub fn most_probable(&self, weights: &[f64]) -> Vec<bool> {
        match self {
            Self::Enumerator(enumerator) => self.bits(enumerator.most_probable(weights)).collect(),
            Self::Tree(tree) => tree.most_probable(weights),
        }
    }

    /// The atoms' values in an enumerated world.
    fn bits(&self, world: u64) -> impl Iterator<Item = bool> {
        (0..self.atom_count()).map(move |bit| world >> bit & 1 == 1)
    }

    /// Independent worlds, end to end.
    pub fn draw(&self, weights: &[f64], count: usize, key: Key) -> Vec<bool> {
        match self {
            Self::Enumerator(enumerator) => {
                let bits = |world| self.bits(world);
                enumerator.draw(weights, count, key).into_iter().flat_map(bits).collect()
            }
            Self::Tree(tree) => tree.draw(weights, count, key),
        }
    }
}
