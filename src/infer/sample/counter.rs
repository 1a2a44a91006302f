//! What chains record for training: statistics of which the features are linear functions.
//!
//! These are the features themselves or, where those are many and the classes not far more, the
//! violated clauses of each class. A page with a weight for each of its words has one class, but a
//! hundred features.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::infer::network::{Network, feature_basis};
use crate::infer::worlds::{Batches, Worlds};
use crate::math::lanes::{TALLY_LIMIT, Tally, vectorized};
use crate::math::{Basis, DENSE_LIMIT, Rows, block_length};

/// Counting fewer literals than this, for each statistic that a task must clear, is not worth a task.
const COUNTING_WORK: usize = 100_000;
const STATISTIC_WORK: usize = 500;

/// For each statistic, its value in each of a word's chains.
pub(super) type Record = Vec<[[f64; 8]; 8]>;

pub(super) struct Counter {
    atom_count: usize,
    batches: Batches,
    /// For each class, what a violated clause adds to each statistic.
    charges: Rows<(u32, f64)>,
    pub basis: Basis,
}

impl Counter {
    pub fn new(network: &Network) -> Self {
        let (weights, classes) = (network.weights_used(), &network.classes);
        let mut charges = Rows::default();
        let basis = if weights.len() > DENSE_LIMIT.max(classes.len() / 2) {
            (0..classes.len() as u32).for_each(|class| charges.push([(class, 1.0)]));
            network.class_basis()
        } else {
            let position = |weight| weights.partition_point(|&other| other < weight) as u32;
            for class in classes {
                charges.push(class.entries().map(|(weight, count)| (position(weight), count)));
            }
            feature_basis(&weights)
        };
        let (atom_count, batches) = (network.atom_count, Batches::new(network));
        Self { atom_count, batches, charges, basis }
    }

    /// Each chain's statistics, followed by its number of true atoms, which diagnostics watch too.
    pub fn record(&self, worlds: &Worlds) -> Record {
        let empty = || vec![[[0.0; 8]; 8]; self.basis.len() + 1];
        let (count, least) =
            (self.batches.len(), COUNTING_WORK + STATISTIC_WORK * self.basis.len());
        let length = block_length(
            count,
            (count * least).div_ceil(self.batches.literal_count().max(1)).max(1),
        );
        let count_block = |block: usize| {
            let mut record = empty();
            vectorized!(simd => for batch in block * length..count.min((block + 1) * length) {
                let (class, tally) = self.batches.violated(simd, batch, worlds.view());
                for &(statistic, scale) in &self.charges[class] {
                    add_tally(&mut record[statistic as usize], tally, scale);
                }
            });
            record
        };
        let mut blocks: Vec<Record> =
            (0..count.div_ceil(length)).into_par_iter().map(count_block).collect();
        let mut record = blocks.pop().unwrap_or_else(empty);
        for block in blocks {
            let sums = record.as_flattened_mut().as_flattened_mut().iter_mut();
            sums.zip(block.as_flattened().as_flattened()).for_each(|(sum, value)| *sum += value);
        }
        vectorized!(simd => for first in (0..self.atom_count).step_by(TALLY_LIMIT) {
            let mut tally = Tally::new(simd);
            for atom in first..self.atom_count.min(first + TALLY_LIMIT) {
                tally.add(worlds.view().truth(atom));
            }
            add_tally(&mut record[self.basis.len()], tally, 1.0);
        });
        record
    }
}

#[inline(always)]
fn add_tally<S: Simd>(sums: &mut [[f64; 8]; 8], tally: Tally<S>, scale: f64) {
    for (sum, counts) in sums.iter_mut().zip(tally.to_lanes().to_f64()) {
        *sum = *counts.mul_add(scale, f64x8::load_array(counts.simd, *sum));
    }
}
