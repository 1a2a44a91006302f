//! How well probabilities match the truth.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::infer::Diagnostics;

/// The quality of predictions on labelled worlds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AtomScores {
    /// The mean log probability of the true value, over every query atom.
    pub cll: f64,
    /// Average precision, with ties taken together. Undefined if no atom is true.
    pub auc_pr: Option<f64>,
    /// The query atoms scored.
    pub atoms: usize,
    /// How many of them are true.
    pub true_atoms: usize,
    /// How the chains fared, if any probability was sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampling: Option<Diagnostics>,
}

/// Labelled atoms by falling probability: each distinct probability is a threshold.
pub(crate) struct Ranking(pub(super) Vec<Threshold>);

#[derive(Clone, Copy, Default)]
pub(super) struct Threshold {
    pub probability: f64,
    /// The atoms at or above it, and how many of those are true.
    pub seen: usize,
    pub hits: usize,
}

impl Threshold {
    pub fn precision(self) -> f64 {
        self.hits as f64 / self.seen as f64
    }
}

impl Ranking {
    /// From pairs of a probability and the truth.
    pub fn new(mut pairs: Vec<(f64, bool)>) -> Self {
        pairs.par_sort_unstable_by(|left, right| right.0.total_cmp(&left.0));
        let (mut seen, mut hits) = (0, 0);
        let threshold = |ties: &[(f64, bool)]| {
            seen += ties.len();
            hits += ties.iter().filter(|(_, truth)| *truth).count();
            Threshold { probability: ties[0].0, seen, hits }
        };
        Self(pairs.chunk_by(|left, right| left.0 == right.0).map(threshold).collect())
    }
}

impl AtomScores {
    /// There must be an atom.
    pub(crate) fn new(ranking: &Ranking) -> Self {
        // `1 - p` cannot resolve anything smaller, and one certain mistake should not hide the rest.
        const FLOOR: f64 = f64::EPSILON;
        let (mut before, mut log_chance, mut area) = (Threshold::default(), 0.0, 0.0);
        for &threshold in &ranking.0 {
            let hits = (threshold.hits - before.hits) as f64;
            let misses = (threshold.seen - before.seen) as f64 - hits;
            log_chance += hits * threshold.probability.max(FLOOR).ln()
                + misses * (1.0 - threshold.probability).max(FLOOR).ln();
            // A threshold counts by its precision, times the recall that it adds.
            area += hits * threshold.precision();
            before = threshold;
        }
        let Threshold { seen: atoms, hits: true_atoms, .. } = before;
        Self {
            cll: log_chance / atoms as f64,
            auc_pr: (true_atoms > 0).then(|| area / true_atoms as f64),
            atoms,
            true_atoms,
            sampling: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_share_one_threshold() {
        let scores = AtomScores::new(&Ranking::new(vec![
            (0.5, true),
            (0.9, true),
            (0.5, false),
            (0.2, true),
            (0.5, false),
        ]));
        assert!((scores.auc_pr.unwrap() - (1.0 + 2.0 / 4.0 + 3.0 / 5.0) / 3.0).abs() < 1e-15);
        assert!((scores.cll - (0.9 * 0.125 * 0.2f64).ln() / 5.0).abs() < 1e-15);
    }
}
