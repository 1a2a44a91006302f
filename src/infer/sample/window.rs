//! What chains did over a run of sweeps: estimates, their errors, and whether to trust them.
//!
//! Chains are independent, so the spread between their averages gives a standard error that holds
//! however slowly each one moves. Comparing that spread with the variance of a single draw gives
//! the number of effective draws in each chain.

use rayon::prelude::*;

use super::counter::Record;
use super::gibbs::Beliefs;
use crate::math::Draws;
use crate::math::lanes::{LANES, QUARTER, vectorized};

/// A window is long enough once each chain has this many effective draws in it.
const LEAST_DRAWS: f64 = 3.0;
/// Quantities that vary less than this show too few events to be judged, and matter too little.
const LEAST_VARIANCE: f64 = 0.01;

/// One statistic over a window.
pub(super) struct Summary {
    /// Its mean in each lane, over words and time. Lanes are independent of each other.
    pub lane_means: [f64; LANES],
    pub mean: f64,
    pub variance: f64,
    /// The variance of the chains' averages.
    between_chains: f64,
    /// The mean change from the first half to the second, and its standard error.
    drift: (f64, f64),
}

/// Whether every statistic has stopped drifting, and has enough effective draws.
pub(super) fn have_settled(summaries: &[Summary]) -> bool {
    // Chance alone takes one of them past this in about one window in a thousand.
    let limit = (2.0 * (400.0 * summaries.len() as f64).ln()).sqrt();
    summaries.iter().all(|&Summary { variance, between_chains, drift: (drift, error), .. }| {
        variance < LEAST_VARIANCE
            || (drift.abs() <= limit * error && variance >= LEAST_DRAWS * between_chains)
    })
}

/// One word's part of a window.
pub(super) struct Trace {
    records: Vec<Record>,
    /// For each atom, the sum and the sum of squares of its 16 groups' mean beliefs.
    beliefs: Vec<[f64; 2]>,
}

impl Trace {
    pub fn new(records: Vec<Record>, beliefs: &[Beliefs], sweeps: usize) -> Self {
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

    /// Every recorded statistic's summary. There must be a record.
    pub fn summaries(&self) -> Vec<Summary> {
        let statistics = (0..self.traces[0].records[0].len()).into_par_iter().with_min_len(16);
        statistics.map(|statistic| vectorized!(_simd => self.summary(statistic))).collect()
    }

    #[inline(always)]
    fn summary(&self, statistic: usize) -> Summary {
        // Sums of squares are taken about one of the values, so that they do not cancel.
        let origin = self.traces[0].records[0][statistic][0][0];
        let (records, words) = (self.record_count(), self.traces.len() as f64);
        let (early, late) = ((records / 2).max(1) as f64, (records - records / 2) as f64);
        let [mut means, mut squares, mut mean_squares, mut drifts, mut drift_squares] =
            [[0.0; LANES]; 5];
        for trace in &self.traces {
            let mut halves = [[0.0; LANES]; 2];
            for (time, record) in trace.records.iter().enumerate() {
                let (sums, values) =
                    (&mut halves[usize::from(time >= records / 2)], &record[statistic]);
                for ((sum, square), value) in
                    sums.iter_mut().zip(&mut squares).zip(values.as_flattened())
                {
                    *sum += value - origin;
                    *square += (value - origin) * (value - origin);
                }
            }
            for lane in 0..LANES {
                let mean = (halves[0][lane] + halves[1][lane]) / records as f64;
                let drift = halves[1][lane] / late - halves[0][lane] / early;
                means[lane] += mean;
                mean_squares[lane] += mean * mean;
                drifts[lane] += drift;
                drift_squares[lane] += drift * drift;
            }
        }
        let chains = words * LANES as f64;
        let average = |sums: [f64; LANES]| sums.iter().sum::<f64>() / chains;
        let (mean, drift) = (average(means), average(drifts));
        Summary {
            lane_means: means.map(|sum| origin + sum / words),
            mean: origin + mean,
            variance: (average(squares) / records as f64 - mean * mean).max(0.0),
            between_chains: average(mean_squares) - mean * mean,
            drift: (drift, ((average(drift_squares) - drift * drift).max(0.0) / chains).sqrt()),
        }
    }

    /// The records of the first statistics, which have these summaries.
    pub fn draws(&self, summaries: &[Summary]) -> Draws {
        let count = self.traces.len() * self.record_count() * LANES;
        let mut deviations = vec![0.0; summaries.len() * count];
        let rows = deviations.par_chunks_mut(count).zip(summaries).enumerate().with_min_len(16);
        rows.for_each(|(statistic, (row, summary))| {
            let records = self.traces.iter().flat_map(|trace| &trace.records);
            for (entries, record) in row.chunks_exact_mut(LANES).zip(records) {
                for (entry, value) in entries.iter_mut().zip(record[statistic].as_flattened()) {
                    *entry = (value - summary.mean) as f32;
                }
            }
        });
        Draws { count, deviations }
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
