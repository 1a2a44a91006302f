//! What chains did over a run of sweeps: estimates, their errors, and whether to trust them.
//!
//! Chains are independent, so the spread between their averages gives a standard error that holds
//! however slowly each one moves. Comparing that spread with the variance of a single draw gives
//! the number of effective draws in each chain.

use ndarray::Array2;

use super::gibbs::Beliefs;
use crate::math::lanes::{LANES, QUARTER};

/// A window is long enough once each chain has this many effective draws in it.
const LEAST_DRAWS: f64 = 3.0;
/// Quantities that vary less than this show too few events to be judged, and matter too little.
const LEAST_VARIANCE: f64 = 0.01;

/// For each feature, its value in each of a word's chains.
pub(super) type Features = Vec<[[f64; 8]; 8]>;

/// One word's part of a window.
pub(super) struct Trace {
    records: Vec<Features>,
    /// For each atom, the sum and the sum of squares of its 16 groups' mean beliefs.
    beliefs: Vec<[f64; 2]>,
}

impl Trace {
    pub fn new(records: Vec<Features>, beliefs: &[Beliefs], sweeps: usize) -> Self {
        let draws = (sweeps * LANES / QUARTER) as f64;
        let summarize = |groups: &Beliefs| {
            let means = groups.as_flattened().iter().map(|sum| sum / draws);
            means.fold([0.0; 2], |[sum, squares], mean| [sum + mean, squares + mean * mean])
        };
        Self { records, beliefs: beliefs.iter().map(summarize).collect() }
    }
}

pub(super) struct Window {
    pub traces: Vec<Trace>,
}

impl Window {
    fn record_count(&self) -> usize {
        self.traces[0].records.len()
    }

    /// The records of one feature: by word, then by time.
    fn rows(&self, feature: usize) -> impl Iterator<Item = &[f64]> + Clone {
        self.traces
            .iter()
            .flat_map(|trace| &trace.records)
            .map(move |record| record[feature].as_flattened())
    }

    /// A feature's mean in each lane, over words and time. Lanes are independent of each other.
    pub fn lane_means(&self, feature: usize) -> [f64; LANES] {
        let mut sums = [0.0; LANES];
        for row in self.rows(feature) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        sums.map(|sum| sum / (self.traces.len() * self.record_count()) as f64)
    }

    /// An `F` for which `F'F` is the sample covariance of the first `features` features.
    pub fn covariance_factor(&self, features: usize) -> Array2<f64> {
        let draws = self.traces.len() * self.record_count() * LANES;
        let scale = (draws as f64 - 1.0).sqrt().recip();
        let mut factor = Array2::zeros((draws, features));
        for (feature, mut column) in factor.columns_mut().into_iter().enumerate() {
            let mean = mean(self.lane_means(feature).into_iter());
            for (entry, value) in column.iter_mut().zip(self.rows(feature).flatten()) {
                *entry = (value - mean) * scale;
            }
        }
        factor
    }

    /// Whether every recorded feature has stopped drifting, and has enough effective draws.
    pub fn features_have_settled(&self) -> bool {
        let (records, half) = (self.record_count(), self.record_count() / 2);
        let features = self.traces[0].records[0].len();
        // Chance alone takes one of the features past this in about one window in a thousand.
        let drift_limit = (2.0 * (400.0 * features as f64).ln()).sqrt();
        (0..features).all(|feature| {
            let spread = variance(self.rows(feature).flatten().copied());
            if spread < LEAST_VARIANCE {
                return true;
            }
            let mut halves = vec![[0.0; 2]; self.traces.len() * LANES];
            for (index, row) in self.rows(feature).enumerate() {
                let (word, late) = (index / records, usize::from(index % records >= half));
                for (sums, value) in halves[word * LANES..].iter_mut().zip(row) {
                    sums[late] += value / half as f64;
                }
            }
            let drifts = halves.iter().map(|[early, late]| late - early);
            let drift_error = (variance(drifts.clone()) / halves.len() as f64).sqrt();
            let between_chains = variance(halves.iter().map(|[early, late]| (early + late) / 2.0));
            mean(drifts).abs() <= drift_limit * drift_error
                && spread >= LEAST_DRAWS * between_chains
        })
    }

    /// Each atom's probability and its standard error.
    pub fn beliefs(&self) -> impl Iterator<Item = (f64, f64)> {
        let groups = (self.traces.len() * QUARTER) as f64;
        (0..self.traces[0].beliefs.len()).map(move |atom| {
            let total =
                |at: usize| self.traces.iter().map(|trace| trace.beliefs[atom][at]).sum::<f64>();
            let mean = total(0) / groups;
            (mean, ((total(1) / groups - mean * mean).max(0.0) / (groups - 1.0)).sqrt())
        })
    }

    /// The atoms with too few effective draws, in ascending order.
    pub fn slow_atoms(&self) -> Vec<usize> {
        let chains = (self.traces.len() * LANES) as f64;
        let is_slow = |&(_, (chance, error)): &(usize, (f64, f64))| {
            let spread = chance * (1.0 - chance);
            spread >= LEAST_VARIANCE && spread < LEAST_DRAWS * chains * error * error
        };
        self.beliefs().enumerate().filter(is_slow).map(|(atom, _)| atom).collect()
    }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

fn variance(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let centre = mean(values.clone());
    mean(values.map(|value| (value - centre).powi(2)))
}
