//! Exact inference on one component, by the clique tree.
//!
//! An atom is a variable whose state 1 is true. A clause is an indicator of the one way to violate
//! it, with its cost taken from the score. Circuits and long clauses are first lowered to short
//! clauses over further atoms, so that they need no wide clique.

use ndarray::Array2;
use rayon::prelude::*;

use crate::infer::graph::{CliqueTree, FactorGraph};
use crate::infer::literal::Literal;
use crate::infer::network::{Class, Constraint, Network, feature_basis};
use crate::math::cholesky::cholesky;
use crate::math::random::Key;
use crate::math::{Basis, Curvature, Rows};

/// The most cells that a component's tree may have. A pass holds about 20 bytes for each.
pub(crate) const CELL_LIMIT: usize = 1 << 24;
/// A longer clause than this is lowered.
const LONGEST_CLAUSE: usize = 8;
/// A variance is rounding error if its terms cancel to less than this share of their size.
const CANCELLED: f64 = 1e-12;

/// Roughly the nanoseconds that one pass takes apart from its cells, and so the least it can take.
pub(in crate::infer) fn least_tree_cost(atom_count: usize, clause_count: usize) -> u64 {
    100 * atom_count as u64 + 20 * clause_count as u64
}

pub(in crate::infer) struct ClauseTree {
    tree: CliqueTree,
    /// Lowered. Its first `atom_count` atoms are the component's.
    network: Network,
    atom_count: usize,
    basis: Basis,
}

impl ClauseTree {
    /// None if the component is too wide.
    pub fn new(network: Network) -> Option<Self> {
        let (atom_count, network) = (network.atom_count, lowered(network));
        let mut graph =
            FactorGraph { variables: network.atom_count, states: 2, ..FactorGraph::default() };
        let broken = |literal: &Literal| (literal.atom() as u32, u32::from(!literal.is_positive()));
        network.clauses.iter().for_each(|clause| graph.indicators.push(clause.iter().map(broken)));
        Some(Self {
            tree: CliqueTree::new(&graph, CELL_LIMIT)?,
            basis: network.class_basis(),
            network,
            atom_count,
        })
    }

    pub fn atom_count(&self) -> usize {
        self.atom_count
    }

    /// Roughly the nanoseconds that one pass takes.
    pub fn cost(&self) -> u64 {
        least_tree_cost(self.network.atom_count, self.network.clauses.len())
            + 2 * self.tree.cell_visits()
    }

    /// In the tree's layout: zero for each state of each atom, then each clause's class's value.
    fn by_class(&self, value: impl Fn(&Class) -> f64) -> Vec<f64> {
        let values: Vec<f64> = self.network.classes.iter().map(value).collect();
        let clauses = self.network.clause_classes.iter().map(|&class| values[class as usize]);
        std::iter::repeat_n(0.0, 2 * self.network.atom_count).chain(clauses).collect()
    }

    fn scores(&self, weights: &[f64]) -> Vec<f64> {
        self.by_class(|class| -class.cost(weights))
    }

    /// For each class, the sum of `term` over its clauses' entries, given in the tree's layout.
    fn class_sums(&self, entries: &[f64], term: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.network.classes.len()];
        let clauses =
            self.network.clause_classes.iter().zip(&entries[2 * self.network.atom_count..]);
        clauses.for_each(|(&class, &entry)| sums[class as usize] += term(entry));
        sums
    }

    /// Adds the features of `scale * entries[c]` violations of each clause `c`.
    fn charge(&self, entries: &[f64], scale: f64, features: &mut [f64]) {
        let counts = self.class_sums(entries, |count| scale * count);
        self.network
            .classes
            .iter()
            .zip(counts)
            .for_each(|(class, count)| class.charge(count, features));
    }

    /// Adds the expected features of `copies` such components, and if asked their covariance,
    /// which takes a further pass for each weight in use unless it may be approximated. Returns their
    /// log partition function.
    pub fn moments(
        &self,
        weights: &[f64],
        copies: f64,
        violations: &mut [f64],
        mut curvature: Option<&mut Curvature>,
    ) -> f64 {
        let scores = self.scores(weights);
        let (distribution, mut marginals) = (self.tree.distribution(&scores), scores);
        if let Some(curvature) = curvature.take_if(|curvature| curvature.wants_precision()) {
            let (used, along) =
                (self.network.weights_used(), distribution.covariances(&mut marginals));
            let covariance = self.covariance(&used, &marginals, along) * copies;
            curvature.add_factor(&feature_basis(&used), cholesky(covariance));
        } else {
            distribution.marginals(&mut marginals);
        }
        if let Some(curvature) = curvature {
            let variances =
                self.class_sums(&marginals, |chance| copies * chance * (1.0 - chance).max(0.0));
            curvature.add_independent(&self.basis, variances);
        }
        self.charge(&marginals, copies, violations);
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
            let mut row = vec![0.0; self.network.weight_count];
            self.charge(&along(&counts), 1.0, &mut row);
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

    pub fn most_probable(&self, weights: &[f64]) -> Vec<bool> {
        let states = self.tree.most_probable(&self.scores(weights));
        states.into_iter().take(self.atom_count).map(|state| state == 1).collect()
    }

    /// Independent worlds, end to end.
    pub fn draw(&self, weights: &[f64], count: usize, key: Key) -> Vec<bool> {
        let distribution = self.tree.distribution(&self.scores(weights));
        let mut generator = key.generator();
        let draw = |_| distribution.draw(&mut generator).into_iter().take(self.atom_count);
        (0..count).flat_map(draw).map(|state| state == 1).collect()
    }
}

/// The same distribution, with only short clauses.
fn lowered(network: Network) -> Network {
    let is_short = |constraint| matches!(constraint, Constraint::Clause(literals) if literals.len() <= LONGEST_CLAUSE);
    if network.iter().all(|(constraint, _)| is_short(constraint)) {
        return network;
    }
    let (mut clauses, mut clause_classes) = (Rows::default(), Vec::new());
    let (mut atom_count, definition) = (network.atom_count, network.classes.len() as u32);
    for (row, &class) in network.clause_classes.iter().enumerate() {
        let mut emit = |literals: &[Literal], states: bool| {
            // Two parts of a circuit can be literals of one atom.
            let mut literals = literals.to_vec();
            literals.sort_unstable();
            literals.dedup();
            if literals.windows(2).all(|pair| pair[0] != !pair[1]) {
                clauses.push(literals);
                clause_classes.push(if states { class } else { definition });
            }
        };
        match network.constraint(row) {
            constraint if is_short(constraint) => emit(&network.clauses[row], true),
            constraint => constraint.to_circuit().lower(&mut atom_count, &mut emit),
        }
    }
    let classes = network.classes.into_iter().chain([Class::Hard { rule: 0 }]).collect();
    Network { atom_count, clauses, clause_classes, classes, circuits: Vec::new(), ..network }
}
