//! A fixed sample of some statistics, and products with it.

use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::lanes::{LANES, vectorized};

/// A task takes at least this many entries.
const TASK_ENTRIES: usize = 1 << 17;
/// The draws whose scores one task adds up: a few cache lines of each statistic.
const STRIPE: usize = 8 * LANES;

/// For each statistic, its distance from its mean in each draw. Draws come in whole words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Draws {
    pub count: usize,
    pub deviations: Vec<f32>,
}

impl Draws {
    /// `values . statistics` in each draw.
    pub fn scores(&self, values: &[f64]) -> Vec<f32> {
        let mut scores = vec![0.0; self.count];
        let least = TASK_ENTRIES / (STRIPE * values.len()).max(1) + 1;
        scores.par_chunks_mut(STRIPE).enumerate().with_min_len(least).for_each(|(stripe, sums)| {
            vectorized!(_simd => for (row, &value) in self.deviations.chunks_exact(self.count).zip(values) {
                let value = value as f32;
                sums.iter_mut().zip(&row[stripe * STRIPE..]).for_each(|(sum, entry)| *sum += value * entry);
            });
        });
        scores
    }

    /// Each statistic's sum over the draws, with these factors.
    pub fn sums(&self, factors: &[f32]) -> Vec<f64> {
        let sum = |row: &[f32]| {
            vectorized!(_simd => {
                let mut lanes = [0.0; LANES];
                for (entries, factors) in row.as_chunks::<LANES>().0.iter().zip(factors.as_chunks::<LANES>().0) {
                    (0..LANES).for_each(|lane| lanes[lane] += entries[lane] * factors[lane]);
                }
                for width in [32, 16, 8, 4, 2, 1] {
                    (0..width).for_each(|lane| lanes[lane] += lanes[lane + width]);
                }
                f64::from(lanes[0])
            })
        };
        let rows = self.deviations.par_chunks_exact(self.count);
        rows.with_min_len(TASK_ENTRIES / self.count + 1).map(sum).collect()
    }

    /// An `F` for which `F'F` is the sample covariance.
    pub fn factor(&self) -> Array2<f64> {
        let scale = (self.count as f64).sqrt().recip();
        let shape = (self.deviations.len() / self.count, self.count);
        let entry = |(row, draw)| f64::from(self.deviations[row * self.count + draw]) * scale;
        Array2::from_shape_fn(shape, entry).reversed_axes()
    }
}
