//! What a graph's chains saw in a stretch of sweeps, and what that says about their mixing.

use crate::infer::diagnostics::{Diagnostics, Spread, drift_limit};
use crate::math::linear::add_scaled;

/// A drift of a probability by less than this is rounding.
const ROUNDING: f64 = 1e-9;

/// One chain's averages.
pub(super) struct Trace {
    /// Over the run, in the layout of the scores: of all entries, or of the unary ones alone.
    pub means: Vec<f64>,
    /// Of the unary entries, over the second half of the run.
    pub later: Vec<f64>,
}

pub(crate) struct Run {
    pub(super) sweeps: usize,
    pub(super) traces: Vec<Trace>,
}

/// The mean of some values, and their sample variance.
fn moments(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0))
}

impl Run {
    /// The marginals according to all the chains.
    pub fn mean(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.traces[0].means.len()];
        self.traces.iter().for_each(|trace| add_scaled(&mut sums, 1.0, &trace.means));
        sums.iter_mut().for_each(|sum| *sum /= self.traces.len() as f64);
        sums
    }

    /// The marginals according to each chain.
    pub fn into_chains(self) -> Vec<Vec<f64>> {
        self.traces.into_iter().map(|trace| trace.means).collect()
    }

    /// Judges whether each variable has each state.
    pub(super) fn diagnostics(&self) -> Diagnostics {
        let (chains, entries) = (self.traces.len(), self.traces[0].later.len());
        let (limit, mut has_drifted) = (drift_limit(entries), false);
        let spread = |entry: usize| {
            let (mean, between_chains) = moments(self.traces.iter().map(|one| one.means[entry]));
            // A chain's halves lie this far to either side of its average.
            let shifts = self.traces.iter().map(|one| one.later[entry] - one.means[entry]);
            let (drift, noise) = moments(shifts);
            let spread = Spread {
                variance: mean * (1.0 - mean),
                between_chains,
                between_halves: between_chains + noise + drift * drift,
            };
            has_drifted |= spread.is_judged()
                && drift.abs() > limit * (noise / chains as f64).sqrt() + ROUNDING;
            spread
        };
        let found = Diagnostics::new((0..entries).map(spread), chains, self.sweeps);
        Diagnostics { converged: found.converged && !has_drifted, ..found }
    }
}
