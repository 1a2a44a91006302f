//! How well probabilities match the truth.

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

impl AtomScores {
    /// Scores pairs of a probability and the truth. There must be at least one.
    pub(crate) fn new(mut pairs: Vec<(f64, bool)>) -> Self {
        // `1 - p` cannot resolve anything smaller, and one certain mistake should not hide the rest.
        const FLOOR: f64 = f64::EPSILON;
        let log_chance = |&(chance, truth): &(f64, bool)| {
            if truth { chance } else { 1.0 - chance }.max(FLOOR).ln()
        };
        let cll = pairs.iter().map(log_chance).sum::<f64>() / pairs.len() as f64;

        // Each distinct probability is a threshold: its precision, times the recall that it adds.
        pairs.sort_unstable_by(|left, right| right.0.total_cmp(&left.0));
        let (mut seen, mut true_atoms, mut area) = (0, 0, 0.0);
        for ties in pairs.chunk_by(|left, right| left.0 == right.0) {
            let hits = ties.iter().filter(|(_, truth)| *truth).count();
            (seen, true_atoms) = (seen + ties.len(), true_atoms + hits);
            area += hits as f64 * true_atoms as f64 / seen as f64;
        }
        Self {
            cll,
            auc_pr: (true_atoms > 0).then(|| area / true_atoms as f64),
            atoms: seen,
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
        let scores = AtomScores::new(vec![
            (0.5, true),
            (0.9, true),
            (0.5, false),
            (0.2, true),
            (0.5, false),
        ]);
        assert!((scores.auc_pr.unwrap() - (1.0 + 2.0 / 4.0 + 3.0 / 5.0) / 3.0).abs() < 1e-15);
        assert!((scores.cll - (0.9 * 0.125 * 0.2f64).ln() / 5.0).abs() < 1e-15);
    }
}
