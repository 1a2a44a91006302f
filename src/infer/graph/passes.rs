//! Passes over a clique tree.
//!
//! The pass toward the roots leaves in each clique `P(variable | separator)`, and the distribution
//! is the product of those. Marginals, draws and covariances then need only probabilities, which
//! cannot overflow and whose underflow is harmless.

use rand::{Rng, RngExt};

use super::factors::position;
use super::masses::{largest, normalize, pick, soften};
use super::tree::CliqueTree;
use crate::math::linear::dot;

/// Potentials are multiplied directly while the logarithm of any product that is not zero is known
/// to lie within this of zero. An `f64` reaches 708.
const SAFE_SPREAD: f64 = 600.0;

/// The distribution that some scores give.
pub(crate) struct Distribution<'a> {
    tree: &'a CliqueTree,
    /// For each cell, `P(variable | separator)`. A row is zero if it is forbidden throughout.
    conditionals: Vec<f64>,
    /// Minus infinity if every world is forbidden.
    pub log_partition: f64,
}

impl CliqueTree {
    /// Overwrites `marginals`, and returns the logarithm of the partition function.
    pub fn marginals(&self, scores: &[f64], marginals: &mut [f64]) -> f64 {
        let distribution = self.distribution(scores);
        distribution.marginals(marginals);
        distribution.log_partition
    }

    /// A world with the highest total score.
    pub fn most_probable(&self, scores: &[f64]) -> Vec<u32> {
        let (cells, _) = self.ascend_in_logs(scores, |row| largest(row));
        self.trace(&cells, |row| {
            let best = largest(row);
            row.iter().position(|&score| score == best).unwrap_or(0) as u32
        })
    }

    pub fn distribution(&self, scores: &[f64]) -> Distribution<'_> {
        let (conditionals, log_partition) = self.ascend_in_products(scores).unwrap_or_else(|| {
            self.ascend_in_logs(scores, |row| {
                let (shift, sum) = soften(row);
                shift + sum.ln()
            })
        });
        Distribution { tree: self, conditionals, log_partition }
    }

    /// The pass toward the roots with no `exp` or `ln` for a cell, or None if a product might
    /// leave the range of an `f64`. Tables and messages are scaled to a largest entry of one.
    fn ascend_in_products(&self, scores: &[f64]) -> Option<(Vec<f64>, f64)> {
        let (mut cells, mut messages) =
            (vec![1.0; self.cells()], vec![0.0; self.message_entries()]);
        let (mut potentials, mut log_partition) = (vec![0.0; scores.len()], 0.0);
        for clique in 0..self.cliques.len() {
            // The first bounds the products of potentials, and the second those of messages.
            let (mut spread, mut least_product) = (0.0, 1.0);
            let mut exponentiate = |span: std::ops::Range<usize>, shift: f64| {
                let finite = scores[span.clone()].iter().filter(|score| score.is_finite());
                spread += finite.fold(0.0, |widest, score| (score - shift).abs().max(widest));
                span.for_each(|entry| potentials[entry] = (scores[entry] - shift).exp());
                log_partition += shift;
            };
            for table in &self.tables[clique] {
                exponentiate(table.span(), largest(&scores[table.span()]).max(f64::MIN));
            }
            for indicator in &self.indicators[clique] {
                exponentiate(indicator.entry..indicator.entry + 1, 0.0);
            }
            for child in &self.children[clique] {
                let positive = messages[child.span()].iter().filter(|&&entry| entry > 0.0);
                least_product *= positive.fold(1.0, |least, &entry| f64::min(least, entry));
            }
            if spread - least_product.ln() > SAFE_SPREAD {
                return None;
            }

            let cells = &mut cells[self.cell_span(clique)];
            self.gather(clique, (&potentials, &messages), cells, |cell, value| *cell *= value);
            let message = &mut messages[self.message_span(clique)];
            for (entry, row) in message.iter_mut().zip(cells.chunks_exact_mut(self.states)) {
                *entry = normalize(row);
            }
            let peak = largest(message);
            let scale = if peak > 0.0 { peak.recip() } else { 0.0 };
            message.iter_mut().for_each(|entry| *entry *= scale);
            log_partition += peak.ln();
        }
        Some((cells, log_partition))
    }

    /// The pass toward the roots on sums of scores, where `reduce` turns a row into its entry of
    /// the message. Returns the cells as `reduce` left them, and the total over the roots.
    fn ascend_in_logs(
        &self,
        scores: &[f64],
        reduce: impl Fn(&mut [f64]) -> f64,
    ) -> (Vec<f64>, f64) {
        let (mut cells, mut messages) =
            (vec![0.0; self.cells()], vec![0.0; self.message_entries()]);
        let mut total = 0.0;
        for clique in 0..self.cliques.len() {
            let cells = &mut cells[self.cell_span(clique)];
            self.gather(clique, (scores, &messages), cells, |cell, value| *cell += value);
            let message = &mut messages[self.message_span(clique)];
            for (entry, row) in message.iter_mut().zip(cells.chunks_exact_mut(self.states)) {
                *entry = reduce(row);
            }
            // Left to grow along a chain, messages would round small scores away.
            let peak = largest(message);
            message.iter_mut().for_each(|entry| *entry -= peak.max(f64::MIN));
            total += peak;
        }
        (cells, total)
    }

    /// Builds a world from the roots down, choosing each state from the row of its separator.
    fn trace(&self, cells: &[f64], mut choose: impl FnMut(&[f64]) -> u32) -> Vec<u32> {
        let mut world = vec![0; self.cliques.len()];
        for clique in (0..self.cliques.len()).rev() {
            // The clique's own variable is still zero, so this is the first cell of the row.
            let members = &self.cliques[clique];
            let row = self.cell_span(clique).start + position(members, self.states, &world);
            world[members[members.len() - 1] as usize] = choose(&cells[row..][..self.states]);
        }
        world
    }
}

impl Distribution<'_> {
    /// Overwrites `marginals` with the probability that each score applies.
    pub fn marginals(&self, marginals: &mut [f64]) {
        self.separators(marginals);
    }

    /// Also returns the separators' marginals, laid out as the messages are.
    fn separators(&self, marginals: &mut [f64]) -> Vec<f64> {
        self.descend(1.0, marginals, |_| 0.0)
    }

    /// The pass from the roots, which hold the mass `root`. A cell's mass is its conditional
    /// probability times the sum of its row's mass and its own `extra`.
    fn descend(&self, root: f64, marginals: &mut [f64], extra: impl Fn(usize) -> f64) -> Vec<f64> {
        let tree = self.tree;
        let (mut separators, mut masses) = (vec![0.0; tree.message_entries()], Vec::new());
        marginals.fill(0.0);
        for clique in (0..tree.cliques.len()).rev() {
            let rows = tree.message_span(clique);
            if tree.cliques[clique].len() == 1 {
                separators[rows.start] = root;
            }
            masses.clear();
            for row in rows {
                let (cells, mass) = (row * tree.states..(row + 1) * tree.states, separators[row]);
                masses.extend(cells.map(|cell| self.conditionals[cell] * (mass + extra(cell))));
            }
            tree.scatter(clique, &masses, (marginals, &mut separators));
        }
        separators
    }

    /// Overwrites `marginals`, and returns a function of some `values`, laid out as the scores are.
    /// With `f` the sum of the values that apply to a world, it gives the covariance of `f` with
    /// each score's applying, which is the derivative of the marginals along `values`.
    pub fn covariances(
        &self,
        marginals: &mut [f64],
    ) -> impl Fn(&[f64]) -> Vec<f64> + Sync + use<'_> {
        let (tree, separators) = (self.tree, self.separators(marginals));
        move |values| {
            // With a = E[the subtree's part of f | cell] and m = E[a | separator], a conditional p
            // has the derivative p (a - m), and so a cell's mass s p has p (s' + s (a - m)).
            let (mut cells, mut means) = (vec![0.0; tree.cells()], vec![0.0; separators.len()]);
            for clique in 0..tree.cliques.len() {
                let own = &mut cells[tree.cell_span(clique)];
                tree.gather(clique, (values, &means), own, |cell, value| *cell += value);
                for (row, cells) in tree.message_span(clique).zip(own.chunks_exact_mut(tree.states))
                {
                    means[row] = dot(cells, &self.conditionals[row * tree.states..][..tree.states]);
                    cells
                        .iter_mut()
                        .for_each(|cell| *cell = separators[row] * (*cell - means[row]));
                }
            }
            let mut covariances = vec![0.0; values.len()];
            self.descend(0.0, &mut covariances, |cell| cells[cell]);
            covariances
        }
    }

    /// An exact draw.
    pub fn draw(&self, generator: &mut impl Rng) -> Vec<u32> {
        self.tree.trace(&self.conditionals, |row| pick(row, generator.random()))
    }
}
