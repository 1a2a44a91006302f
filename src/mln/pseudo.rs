//! Negative log pseudo-likelihood: the sum over atoms of `-log P(atom as observed | all the rest)`.
//!
//! If flipping an atom changes the true groundings by `d`, its term is `log(1 + exp(w.d))`. Atoms
//! with equal `d` are merged, which leaves a small logistic regression.

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use ndarray::{ArrayView1, Axis};
use rayon::prelude::*;

use crate::infer::{Class, Conflict, Network};
use crate::math::linear::add_scaled;
use crate::math::{Curvature, Rows, block_length};
use crate::optim::{Expansion, Objective, SecondOrder};

/// Fewer rows or atoms than this are not worth a task.
const LEAST_ROWS: usize = 4096;

/// Distinct changes in the counts, each with the number of atoms that have it.
type Changes = IndexMap<Vec<(u32, i64)>, f64, FixedState>;

pub(crate) struct PseudoLikelihood {
    /// Each row is a `d`, as weights and changes.
    changes: Rows<(u32, f64)>,
    atoms: Vec<f64>,
}

impl PseudoLikelihood {
    /// The network needs only the clauses that `world` violates, or would after one flip.
    pub fn new(network: &Network, world: &[bool]) -> Result<Self, Conflict> {
        // For each atom: the classes of the clauses that its flip would mend (true) or break.
        let mut effects = Vec::new();
        for (literals, &class) in network.clauses.iter().zip(&network.clause_classes) {
            let mut holding = literals.iter().filter(|literal| literal.holds_in(world));
            match (holding.next(), holding.next(), &network.classes[class as usize]) {
                (None, _, Class::Hard { rule }) => {
                    return Err(Conflict(vec![(*rule, literals.to_vec())]));
                }
                (None, ..) => effects
                    .extend(literals.iter().map(|literal| (literal.atom() as u32, class, true))),
                (Some(only), None, _) => effects.push((only.atom() as u32, class, false)),
                _ => {}
            }
        }
        let effects = effects.iter().map(|&(atom, class, mends)| (atom as usize, (class, mends)));
        let effects = Rows::grouped(network.atom_count, effects);

        let length = block_length(network.atom_count, LEAST_ROWS);
        let merge_block = |block: usize| {
            let atoms = block * length..network.atom_count.min((block + 1) * length);
            merge_changes(network, atoms.map(|atom| &effects[atom]))
        };
        let blocks: Vec<Changes> =
            (0..network.atom_count.div_ceil(length)).into_par_iter().map(merge_block).collect();
        let mut merged = Changes::default();
        for (change, atoms) in blocks.into_iter().flatten() {
            *merged.entry(change).or_default() += atoms;
        }
        let mut changes = Rows::default();
        for change in merged.keys() {
            changes.push(change.iter().map(|&(weight, change)| (weight, change as f64)));
        }
        Ok(Self { changes, atoms: merged.into_values().collect() })
    }

    /// A row's loss, and the probability of the flip.
    fn row(&self, row: usize, weights: &[f64]) -> (f64, f64) {
        let score: f64 = self.changes[row]
            .iter()
            .map(|&(weight, change)| weights[weight as usize] * change)
            .sum();
        let odds = (-score.abs()).exp();
        (score.max(0.0) + odds.ln_1p(), if score > 0.0 { 1.0 } else { odds } / (1.0 + odds))
    }
}

fn merge_changes<'a>(network: &Network, atoms: impl Iterator<Item = &'a [(u32, bool)]>) -> Changes {
    let (mut merged, mut change) = (Changes::default(), Vec::new());
    let (mut totals, mut touched) = (vec![0i64; network.weight_count], Vec::new());
    for effects in atoms {
        // An atom that a hard rule holds in place has probability one, and adds nothing.
        if effects.iter().any(|&(class, _)| network.classes[class as usize].is_hard()) {
            continue;
        }
        for &(class, mends) in effects {
            for term in network.classes[class as usize].terms() {
                let total = &mut totals[term.weight as usize];
                touched.extend((*total == 0).then_some(term.weight));
                *total = if mends {
                    total.saturating_add(term.multiplicity)
                } else {
                    total.saturating_sub(term.multiplicity)
                };
            }
        }
        touched.sort_unstable();
        change.clear();
        let sums =
            touched.drain(..).map(|weight| (weight, std::mem::take(&mut totals[weight as usize])));
        change.extend(sums.filter(|&(_, total)| total != 0));
        match merged.get_mut(&change) {
            Some(atoms) => *atoms += 1.0,
            None => _ = merged.insert(change.clone(), 1.0),
        }
    }
    merged
}

impl Objective for PseudoLikelihood {
    fn evaluate(&mut self, weights: &[f64], gradient: &mut [f64]) -> f64 {
        let length = block_length(self.atoms.len(), LEAST_ROWS);
        let sum_block = |(block, atoms): (usize, &[f64])| {
            let (mut loss, mut gradient) = (0.0, vec![0.0; weights.len()]);
            for (row, atoms) in (block * length..).zip(atoms) {
                let (row_loss, chance) = self.row(row, weights);
                loss += atoms * row_loss;
                for &(weight, change) in &self.changes[row] {
                    gradient[weight as usize] += atoms * chance * change;
                }
            }
            (loss, gradient)
        };
        let blocks: Vec<_> = self.atoms.par_chunks(length).enumerate().map(sum_block).collect();
        gradient.fill(0.0);
        blocks.iter().for_each(|(_, part)| add_scaled(gradient, 1.0, part));
        blocks.iter().fold(0.0, |sum, (loss, _)| sum + loss)
    }
}

impl SecondOrder for PseudoLikelihood {
    fn expand(&mut self, weights: &[f64]) -> Expansion {
        let mut gradient = vec![0.0; weights.len()];
        let loss = Some(self.evaluate(weights, &mut gradient));
        let mut curvature = Curvature::zero(weights.len());
        for (row, atoms) in self.atoms.iter().enumerate() {
            let (_, chance) = self.row(row, weights);
            let scale = (atoms * chance * (1.0 - chance)).sqrt();
            let (columns, factor): (Vec<u32>, Vec<f64>) =
                self.changes[row].iter().map(|&(weight, change)| (weight, scale * change)).unzip();
            curvature.add_factor(&columns, ArrayView1::from(&factor).insert_axis(Axis(0)));
        }
        Expansion { loss, gradient, curvature, noise: Vec::new(), trusted: true }
    }
}
