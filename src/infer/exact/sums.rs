//! Probability-weighted sums over blocks of worlds, kept finite by a running largest score.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use ndarray::Array2;

use super::blocks::{Block, LANE_ATOMS, LANE_PATTERNS, Row};

/// What to gather besides the partition function and the mean class counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extra {
    Nothing,
    Marginals,
    Covariance,
}

/// The vectors that hold each lane's mass.
const LANE_VECTORS: usize = 8;

pub(super) struct Sums {
    atom_count: usize,
    class_count: usize,
    extra: Extra,
    /// Every sum is relative to `exp(shift)`.
    shift: f64,
    /// The mass of each lane; then of each class count; then of each atom that numbers blocks, or
    /// of each product of two class counts. All but the first are sums of their eight entries.
    vectors: Vec<[f64; 8]>,
}

impl Sums {
    pub fn new(atom_count: usize, class_count: usize, extra: Extra) -> Self {
        let extras = match extra {
            Extra::Nothing => 0,
            Extra::Marginals => atom_count.saturating_sub(LANE_ATOMS),
            Extra::Covariance => class_count * (class_count + 1) / 2,
        };
        let vectors = vec![[0.0; 8]; LANE_VECTORS + class_count + extras];
        Self { atom_count, class_count, extra, shift: f64::MIN, vectors }
    }

    fn raise_shift(&mut self, shift: f64) {
        if shift > self.shift {
            let scale = (self.shift - shift).exp();
            self.vectors.as_flattened_mut().iter_mut().for_each(|sum| *sum *= scale);
            self.shift = shift;
        }
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, block: &Block, index: usize, costs: &[f64]) {
        let scores = block.scores(simd, costs);
        let mut highest = scores[0];
        for score in scores {
            highest = highest.max(score);
        }
        if highest.simd_gt(self.shift).any_true() {
            self.raise_shift(highest.reduce_max());
        }
        let masses = block.masses(simd, scores, self.shift);

        let (lanes, rest) = self.vectors.split_at_mut(LANE_VECTORS);
        let (classes, extras) = rest.split_at_mut(self.class_count);
        let mut total = f64x8::splat(simd, 0.0);
        for (sum, mass) in lanes.iter_mut().zip(masses) {
            accumulate(sum, mass);
            total += mass;
        }
        for (sum, counts) in classes.iter_mut().zip(&block.counts) {
            accumulate(sum, weighted(&masses, counts));
        }
        match self.extra {
            Extra::Nothing => {}
            Extra::Marginals => {
                for (bit, sum) in extras.iter_mut().enumerate() {
                    accumulate(sum, total * (index >> bit & 1) as f64);
                }
            }
            Extra::Covariance => {
                let mut products = extras.iter_mut();
                for (class, counts) in block.counts.iter().enumerate() {
                    let mut scaled = masses;
                    for (scaled, &counts) in scaled.iter_mut().zip(counts) {
                        *scaled *= f64x8::load_array(simd, counts);
                    }
                    for (other, sum) in block.counts[..=class].iter().zip(&mut products) {
                        accumulate(sum, weighted(&scaled, other));
                    }
                }
            }
        }
    }

    pub fn merged(mut self, mut other: Self) -> Self {
        self.raise_shift(other.shift);
        other.raise_shift(self.shift);
        let pairs = self.vectors.as_flattened_mut().iter_mut().zip(other.vectors.as_flattened());
        pairs.for_each(|(sum, other)| *sum += other);
        self
    }

    fn lane_masses(&self) -> &[f64] {
        self.vectors[..LANE_VECTORS].as_flattened()
    }

    fn mass(&self) -> f64 {
        self.lane_masses().iter().sum()
    }

    /// The expectations of everything after the lane masses.
    fn means(&self) -> impl Iterator<Item = f64> {
        let mass = self.mass();
        self.vectors[LANE_VECTORS..].iter().map(move |sums| sums.iter().sum::<f64>() / mass)
    }

    pub fn log_partition(&self) -> f64 {
        self.shift + self.mass().ln()
    }

    pub fn class_means(&self) -> impl Iterator<Item = f64> {
        self.means().take(self.class_count)
    }

    pub fn class_covariance(&self) -> Array2<f64> {
        let all: Vec<f64> = self.means().collect();
        let (means, products) = all.split_at(self.class_count);
        Array2::from_shape_fn((self.class_count, self.class_count), |(row, column)| {
            let (high, low) = (row.max(column), row.min(column));
            products[high * (high + 1) / 2 + low] - means[row] * means[column]
        })
    }

    pub fn marginals(&self) -> Vec<f64> {
        let total = self.mass();
        let in_lanes = LANE_PATTERNS.iter().take(self.atom_count).map(|pattern| {
            let lanes = self.lane_masses().iter().enumerate();
            lanes.map(|(lane, mass)| (pattern >> lane & 1) as f64 * mass).sum::<f64>() / total
        });
        in_lanes.chain(self.means().skip(self.class_count)).map(|mean| mean.min(1.0)).collect()
    }
}

#[inline(always)]
fn accumulate<S: Simd>(sum: &mut [f64; 8], value: f64x8<S>) {
    *sum = *(f64x8::load_array(value.simd, *sum) + value);
}

/// Eight partial sums of `mass * count` over the lanes.
#[inline(always)]
fn weighted<S: Simd>(masses: &[f64x8<S>; 8], counts: &Row) -> f64x8<S> {
    let mut sum = f64x8::splat(masses[0].simd, 0.0);
    for (mass, &counts) in masses.iter().zip(counts) {
        sum = mass.mul_add(f64x8::load_array(mass.simd, counts), sum);
    }
    sum
}
