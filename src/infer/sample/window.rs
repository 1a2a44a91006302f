//! What chains did over a run of sweeps: sums for each half of it, and estimates from those.

use rayon::prelude::*;

use super::counter::Record;
use super::gibbs::Beliefs;
use crate::infer::diagnostics::{Diagnostics, Spread, drift_limit};
use crate::infer::estimate::Estimate;
use crate::math::Draws;
use crate::math::lanes::{LANES, QUARTER, vectorized};

/// One statistic in one word's chains. It is summed about its first value, so squares do not cancel.
#[derive(Clone, Copy)]
struct Sums {
    origin: f64,
    halves: [[f64; LANES]; 2],
    squares: [f64; LANES],
}

/// One word's part of a window.
#[derive(Default)]
pub(super) struct Trace {
    sums: Vec<Sums>,
    /// The records in each half.
    counts: [usize; 2],
    /// Each record less the origins, if draws were asked for.
    records: Vec<Vec<[f32; LANES]>>,
    /// For each atom, over 16 groups of chains: the sum of their mean beliefs, the sum of the squares
    /// of those, and the same for the halves of the run.
    beliefs: Vec<[f64; 3]>,
}

impl Trace {
    pub fn add(&mut self, record: &Record, is_late: bool, keep: bool) {
        if self.sums.is_empty() {
            let zeros = [0.0; LANES];
            let start = |values: &[[f64; 8]; 8]| Sums {
                origin: values[0][0],
                halves: [zeros; 2],
                squares: zeros,
            };
            self.sums = record.iter().map(start).collect();
        }
        self.counts[usize::from(is_late)] += 1;
        let mut kept = Vec::with_capacity(if keep { record.len() } else { 0 });
        vectorized!(_simd => for (sums, values) in self.sums.iter_mut().zip(record) {
            let mut deviations = [0.0; LANES];
            for (lane, value) in values.as_flattened().iter().enumerate() {
                let deviation = value - sums.origin;
                sums.halves[usize::from(is_late)][lane] += deviation;
                sums.squares[lane] += deviation * deviation;
                deviations[lane] = deviation as f32;
            }
            kept.extend(keep.then_some(deviations));
        });
        self.records.extend(keep.then_some(kept));
    }

    /// Takes the sums of beliefs over each half of the run, and the sweeps in each.
    pub fn set_beliefs(&mut self, halves: &[Vec<Beliefs>; 2], sweeps: [usize; 2]) {
        let draws = sweeps.map(|sweeps| (sweeps * LANES / QUARTER) as f64);
        let summarize = |(early, late): (&Beliefs, &Beliefs)| {
            let groups = early.as_flattened().iter().zip(late.as_flattened());
            groups.fold([0.0; 3], |[sum, squares, half_squares], (early, late)| {
                let mean = (early + late) / (draws[0] + draws[1]);
                let halves = early * early / draws[0].max(1.0) + late * late / draws[1];
                [sum + mean, squares + mean * mean, half_squares + halves / (draws[0] + draws[1])]
            })
        };
        self.beliefs = halves[0].iter().zip(&halves[1]).map(summarize).collect();
    }
}

/// One statistic over a window.
pub(super) struct Summary {
    /// Its mean in each lane, over words and time. Lanes are independent of each other.
    pub lane_means: [f64; LANES],
    mean: f64,
    pub spread: Spread,
    /// The mean change from the first half to the second, and its standard error.
    drift: (f64, f64),
}

/// One atom over a window.
#[derive(Clone, Copy)]
pub(super) struct Belief {
    pub estimate: Estimate,
    spread: Spread,
}

pub(super) struct Window {
    traces: Vec<Trace>,
    /// For each statistic, if any were recorded.
    pub summaries: Vec<Summary>,
    /// For each atom, if beliefs were watched.
    pub beliefs: Vec<Belief>,
    sweeps: usize,
}

impl Window {
    pub fn new(traces: Vec<Trace>, sweeps: usize) -> Self {
        let statistics = (0..traces[0].sums.len()).into_par_iter().with_min_len(256);
        let summaries = statistics.map(|statistic| summary(&traces, statistic)).collect();
        let atoms = (0..traces[0].beliefs.len()).into_par_iter().with_min_len(4096);
        let beliefs = atoms.map(|atom| belief(&traces, atom, sweeps)).collect();
        Self { traces, summaries, beliefs, sweeps }
    }

    /// Judged by how much the chains differ.
    pub fn diagnostics(&self) -> Diagnostics {
        let (chains, records) = (self.traces.len() * LANES, self.traces[0].counts.iter().sum());
        let statistics = self.summaries.iter().map(|summary| summary.spread);
        let found =
            Diagnostics::new(self.beliefs.iter().map(|belief| belief.spread), chains, self.sweeps);
        if records == 0 {
            found
        } else {
            found.worst(Diagnostics::new(statistics, chains, records))
        }
    }

    /// Whether the chains together moved a statistic between the halves.
    pub fn has_drifted(&self) -> bool {
        let limit = drift_limit(self.summaries.len());
        let drifts = |summary: &Summary| summary.drift.0.abs() > limit * summary.drift.1;
        self.summaries.iter().any(|summary| summary.spread.is_judged() && drifts(summary))
    }

    /// The atoms with too few effective draws, in ascending order.
    pub fn slow_atoms(&self) -> Vec<usize> {
        (0..self.beliefs.len()).filter(|&atom| self.beliefs[atom].spread.is_slow()).collect()
    }

    /// The kept records of the first statistics.
    pub fn draws(&self, statistics: usize) -> Draws {
        let records = || {
            self.traces
                .iter()
                .flat_map(|trace| trace.records.iter().map(move |record| (trace, record)))
        };
        let count = records().count() * LANES;
        let mut deviations = vec![0.0; statistics * count];
        deviations.par_chunks_mut(count).enumerate().with_min_len(16).for_each(
            |(statistic, row)| {
                for (entries, (trace, record)) in row.chunks_exact_mut(LANES).zip(records()) {
                    let shift =
                        (trace.sums[statistic].origin - self.summaries[statistic].mean) as f32;
                    entries
                        .iter_mut()
                        .zip(&record[statistic])
                        .for_each(|(entry, value)| *entry = value + shift);
                }
            },
        );
        Draws { count, deviations }
    }
}

fn summary(traces: &[Trace], statistic: usize) -> Summary {
    let (origin, [early, late]) =
        (traces[0].sums[statistic].origin, traces[0].counts.map(|count| count as f64));
    let (records, words) = (early + late, traces.len() as f64);
    let (mut lane_means, mut totals) = ([origin; LANES], [0.0; 6]);
    for Sums { origin: own, halves, squares } in traces.iter().map(|trace| &trace.sums[statistic]) {
        let shift = own - origin;
        for lane in 0..LANES {
            let mean = (halves[0][lane] + halves[1][lane]) / records;
            let [first, second] = [halves[0][lane] / early.max(1.0), halves[1][lane] / late];
            let square = |value: f64| (value + shift) * (value + shift);
            let terms = [
                mean + shift,
                squares[lane] / records - mean * mean + square(mean),
                square(mean),
                (early * square(first) + late * square(second)) / records,
                second - first,
                (second - first) * (second - first),
            ];
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
            lane_means[lane] += (mean + shift) / words;
        }
    }
    let chains = words * LANES as f64;
    let [mean, draws, whole, halves, drift, drifts] = totals.map(|total| total / chains);
    let about_mean = |square: f64| (square - mean * mean).max(0.0);
    Summary {
        lane_means,
        mean: origin + mean,
        spread: Spread {
            variance: about_mean(draws),
            between_chains: about_mean(whole),
            between_halves: about_mean(halves),
        },
        drift: (drift, ((drifts - drift * drift).max(0.0) / chains).sqrt()),
    }
}

fn belief(traces: &[Trace], atom: usize, sweeps: usize) -> Belief {
    let groups = (traces.len() * QUARTER) as f64;
    let [mean, whole, halves] = [0, 1, 2]
        .map(|at| traces.iter().map(|trace| trace.beliefs[atom][at]).sum::<f64>() / groups);
    let between_groups = |square: f64| (square - mean * mean).max(0.0) * groups / (groups - 1.0);
    // A group is the average of this many independent chains.
    let size = (LANES / QUARTER) as f64;
    // The first term is widened as Student's t is. The second allows for what is too rare to be seen.
    let unseen = 2.0 * (mean * (1.0 - mean)).sqrt() / (groups * size * sweeps as f64);
    let seen = between_groups(whole) / groups * (groups - 1.0) / (groups - 3.0);
    Belief {
        estimate: Estimate { probability: mean, standard_error: seen.sqrt().hypot(unseen) },
        spread: Spread {
            variance: mean * (1.0 - mean),
            between_chains: size * between_groups(whole),
            between_halves: size * between_groups(halves),
        },
    }
}
