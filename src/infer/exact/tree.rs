//! Exact inference on one component, by the clique tree.
//!
//! An atom is a variable whose state 1 is true. A clause is an indicator of the one way to violate
//! it, with its cost taken from the score.

use ndarray::Array2;
use rayon::prelude::*;

use crate::infer::graph::{CliqueTree, FactorGraph};
use crate::infer::network::{Class, Literal, Network};
use crate::math::Curvature;
use crate::math::linear::{add_scaled, cholesky};
use crate::math::random::Key;

/// The most cells that a component's tree may have. A pass holds about 20 bytes for each.
pub(crate) const CELL_LIMIT: usize = 1 << 24;
/// A variance is rounding error if its terms cancel to less than this share of their size.
const CANCELLED: f64 = 1e-12;

/// Roughly the nanoseconds that one pass takes apart from its cells, and so the least it can take.
pub(in crate::infer) fn least_tree_cost(atom_count: usize, clause_count: usize) -> u64 {
    100 * atom_count as u64 + 20 * clause_count as u64
}

pub(in crate::infer) struct ClauseTree {
    tree: CliqueTree,
    network: Network,
}

impl ClauseTree {
    /// None if the component is too wide.
    pub fn new(network: Network) -> Option<Self> {
        let mut graph =
            FactorGraph { variables: network.atom_count, states: 2, ..FactorGraph::default() };
        let broken = |literal: &Literal| (literal.atom() as u32, u32::from(!literal.is_positive()));
        network.clauses.iter().for_each(|clause| graph.indicators.push(clause.iter().map(broken)));
        Some(Self { tree: CliqueTree::new(&graph, CELL_LIMIT)?, network })
    }

    pub fn atom_count(&self) -> usize {
        self.network.atom_count
    }

    /// Roughly the nanoseconds that one pass takes.
    pub fn cost(&self) -> u64 {
        least_tree_cost(self.atom_count(), self.network.clauses.len()) + 2 * self.tree.cell_visits()
    }

    /// In the tree's layout: zero for each state of each atom, then each clause's class's value.
    fn by_class(&self, value: impl Fn(&Class) -> f64) -> Vec<f64> {
        let values: Vec<f64> = self.network.classes.iter().map(value).collect();
        let clauses = self.network.clause_classes.iter().map(|&class| values[class as usize]);
        std::iter::repeat_n(0.0, 2 * self.atom_count()).chain(clauses).collect()
    }

    fn scores(&self, weights: &[f64]) -> Vec<f64> {
        self.by_class(|class| -class.cost(weights))
    }

    /// The features of `entries[c]` violations of each clause `c`, given in the tree's layout.
    fn features(&self, entries: &[f64]) -> Vec<f64> {
        let mut features = vec![0.0; self.network.weight_count];
        for ((_, class), &count) in self.network.iter().zip(&entries[2 * self.atom_count()..]) {
            class.charge(count, &mut features);
        }
        features
    }

    /// Adds the expected features of `copies` such components, and if asked their covariance,
    /// which takes a further pass for each weight in use. Returns their log partition function.
    pub fn moments(
        &self,
        weights: &[f64],
        copies: f64,
        violations: &mut [f64],
        curvature: Option<&mut Curvature>,
    ) -> f64 {
        let scores = self.scores(weights);
        let (distribution, mut marginals) = (self.tree.distribution(&scores), scores);
        if let Some(curvature) = curvature {
            let (used, along) =
                (self.network.weights_used(), distribution.covariances(&mut marginals));
            let covariance = self.covariance(&used, &marginals, along) * copies;
            curvature.add_factor(&used, cholesky(&covariance).view());
        } else {
            distribution.marginals(&mut marginals);
        }
        add_scaled(violations, copies, &self.features(&marginals));
        copies * distribution.log_partition
    }

    /// The covariance of the features of the weights in `used`.
    fn covariance(
        &self,
        used: &[u32],
        marginals: &[f64],
        along: impl Fn(&[f64]) -> Vec<f64> + Sync,
    ) -> Array2<f64> {
        // A feature that is constant has no row: the factorisation would divide noise by noise.
        let row = |&weight: &u32| {
            let counts = self.by_class(|class| {
                let term = class.terms().iter().find(|term| term.weight == weight);
                term.map_or(0.0, |term| term.multiplicity as f64)
            });
            let size: f64 = counts.iter().zip(marginals).map(|(n, mass)| n * n * mass).sum();
            let row = self.features(&along(&counts));
            (row[weight as usize] > CANCELLED * size).then_some(row)
        };
        let rows: Vec<Option<Vec<f64>>> = used.par_iter().map(row).collect();
        Array2::from_shape_fn((used.len(), used.len()), |(i, j)| match (&rows[i], &rows[j]) {
            (Some(row), Some(_)) => row[used[j] as usize],
            _ => 0.0,
        })
    }

    pub fn marginals(&self, weights: &[f64]) -> Vec<f64> {
        let scores = self.scores(weights);
        let mut marginals = vec![0.0; scores.len()];
        self.tree.marginals(&scores, &mut marginals);
        // Dividing by the sum keeps a certain atom at exactly one.
        let atoms = marginals.chunks_exact(2).take(self.atom_count());
        atoms.map(|states| states[1] / (states[0] + states[1])).collect()
    }

    /// Independent worlds, end to end.
    pub fn draw(&self, weights: &[f64], count: usize, key: Key) -> Vec<bool> {
        let distribution = self.tree.distribution(&self.scores(weights));
        let mut generator = key.generator();
        (0..count).flat_map(|_| distribution.draw(&mut generator)).map(|state| state == 1).collect()
    }
}
