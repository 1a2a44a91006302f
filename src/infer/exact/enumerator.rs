//! Exact inference on one component, by visiting every world.
//!
//! The first six atoms vary across the 64 lanes of a block and the others number the blocks, which
//! threads share out.

use std::ops::Range;

use rand::RngExt;
use rayon::prelude::*;

use super::blocks::{Block, Component, Cursor, LANE_ATOMS, LEAST_BLOCKS, histogram};
use super::sums::{Extra, Sums};
use crate::infer::network::Network;
use crate::infer::worlds::Batches;
use crate::math::cholesky::cholesky;
use crate::math::lanes::{LANES, vectorized};
use crate::math::random::Key;
use crate::math::{Basis, Curvature, block_length};

/// The most atoms that a component may have to be enumerated: minutes of work on one core.
pub(crate) const ENUMERATION_LIMIT: usize = 36;

/// Roughly the nanoseconds that one pass over a component takes, if it is within the limit.
pub(in crate::infer) fn enumeration_cost(atom_count: usize, clause_count: usize) -> Option<u64> {
    let blocks = || 1u64 << atom_count.saturating_sub(LANE_ATOMS);
    (atom_count <= ENUMERATION_LIMIT)
        .then(|| blocks().saturating_mul(100 + 3 * clause_count as u64))
}

pub(in crate::infer) struct Enumerator {
    component: Component,
    basis: Basis,
    /// The distinct vectors of class counts, which stand in for the worlds once tabulated.
    histogram: Option<Vec<Block>>,
}

impl Enumerator {
    pub fn new(network: Network) -> Self {
        let (batches, basis) = (Batches::new(&network), network.class_basis());
        let Network { atom_count, classes, .. } = network;
        Self { component: Component { atom_count, batches, classes }, basis, histogram: None }
    }

    pub fn atom_count(&self) -> usize {
        self.component.atom_count
    }

    /// Spends one pass to make later calls of [`Self::moments`] cheap, where that is possible.
    pub fn tabulate(&mut self) {
        self.histogram = histogram(&self.component);
    }

    /// Hard classes cost nothing here, since the worlds that violate them have no copies.
    fn costs(&self, weights: &[f64]) -> Vec<f64> {
        self.component.classes.iter().map(|class| class.soft_cost(weights)).collect()
    }

    fn sum(&self, costs: &[f64], extra: Extra) -> Sums {
        let histogram = self.histogram.as_ref().filter(|_| extra != Extra::Marginals);
        let run = |range: Range<usize>| {
            let mut sums =
                Sums::new(self.component.atom_count, self.component.classes.len(), extra);
            let mut cursor = Cursor::new(&self.component);
            vectorized!(simd => for index in range {
                let block = match histogram {
                    Some(blocks) => &blocks[index],
                    None => cursor.load(simd, index),
                };
                sums.add(simd, block, index, costs);
            });
            sums
        };
        let count = histogram.map_or(self.component.block_count(), Vec::len);
        let length = block_length(count, LEAST_BLOCKS);
        if count <= length {
            return run(0..count);
        }
        let part = |part: usize| run(part * length..count.min((part + 1) * length));
        let mut parts: Vec<Sums> = (0..count.div_ceil(length)).into_par_iter().map(part).collect();
        let first = parts.remove(0);
        parts.into_iter().fold(first, Sums::merged)
    }

    /// Adds the expected features of `copies` such components, and if asked their covariance.
    /// Returns their log partition function.
    pub fn moments(
        &self,
        weights: &[f64],
        copies: f64,
        violations: &mut [f64],
        curvature: Option<&mut Curvature>,
    ) -> f64 {
        let extra = if curvature.is_some() { Extra::Covariance } else { Extra::Nothing };
        let sums = self.sum(&self.costs(weights), extra);
        for (class, mean) in self.component.classes.iter().zip(sums.class_means()) {
            class.charge(copies * mean, violations);
        }
        if let Some(curvature) = curvature {
            curvature.add_factor(&self.basis, cholesky(sums.class_covariance() * copies));
        }
        copies * sums.log_partition()
    }

    pub fn marginals(&self, weights: &[f64]) -> Vec<f64> {
        self.sum(&self.costs(weights), Extra::Marginals).marginals()
    }

    /// The first world of the least cost, as a number whose bit `a` is atom `a`.
    pub fn most_probable(&self, weights: &[f64]) -> u64 {
        let (costs, count) = (self.costs(weights), self.component.block_count());
        let length = block_length(count, LEAST_BLOCKS);
        let better =
            |best: (f64, usize), next: (f64, usize)| if next.0 > best.0 { next } else { best };
        let part = |part: usize| {
            let (mut cursor, mut best) = (Cursor::new(&self.component), (f64::MIN, 0));
            vectorized!(simd => for index in part * length..count.min((part + 1) * length) {
                let scores = cursor.load(simd, index).scores(simd, &costs).map(|score| *score);
                best = scores.as_flattened().iter().copied().zip(index * LANES..).fold(best, better);
            });
            best
        };
        let parts = (0..count.div_ceil(length)).into_par_iter().map(part);
        parts.reduce(|| (f64::MIN, 0), better).1 as u64
    }

    /// Independent worlds, each as a number whose bit `a` is atom `a`, by inverting the
    /// distribution function in one pass over the worlds.
    pub fn draw(&self, weights: &[f64], count: usize, key: Key) -> Vec<u64> {
        let costs = self.costs(weights);
        let log_partition = self.sum(&costs, Extra::Nothing).log_partition();
        let mut generator = key.generator();
        let mut pending: Vec<(f64, usize)> =
            (0..count).map(|at| (generator.random(), at)).collect();
        pending.sort_by(|left, right| right.0.total_cmp(&left.0));

        let mut worlds = vec![0; count];
        let (mut cursor, mut total, mut last) = (Cursor::new(&self.component), 0.0, 0);
        for index in 0..self.component.block_count() {
            let masses = vectorized!(simd => {
                let block = cursor.load(simd, index);
                block.masses(simd, block.scores(simd, &costs), log_partition).map(|mass| *mass)
            });
            for (lane, &mass) in
                masses.as_flattened().iter().enumerate().filter(|(_, mass)| **mass > 0.0)
            {
                total += mass;
                last = (index * LANES + lane) as u64;
                while let Some((_, at)) = pending.pop_if(|(level, _)| *level < total) {
                    worlds[at] = last;
                }
            }
        }
        // Rounding can leave the total a hair under one.
        pending.into_iter().for_each(|(_, at)| worlds[at] = last);
        worlds
    }
}
