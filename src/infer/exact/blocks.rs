//! A component's worlds, 64 at a time, reduced to how many clauses of each class they violate.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::infer::network::Class;
use crate::infer::worlds::{Batches, Worlds};
use crate::math::lanes::{LANES, vectorized};
use crate::math::real::exp_f64;

/// The atoms whose values spell the lane's number.
pub(super) const LANE_ATOMS: usize = 6;
/// For each of them, the lanes in which it is true.
pub(super) const LANE_PATTERNS: [u64; LANE_ATOMS] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];
/// Fewer blocks than this are not worth a task.
pub(super) const LEAST_BLOCKS: usize = 256;
/// The most cells that a histogram's table may have.
const HISTOGRAM_CELLS: usize = 1 << 20;

/// An `f64` for each lane, as eight vectors.
pub(super) type Row = [[f64; 8]; 8];

/// A component's clauses, in the form in which their violations are counted.
pub(super) struct Component {
    pub atom_count: usize,
    pub batches: Batches,
    pub classes: Vec<Class>,
}

impl Component {
    pub fn block_count(&self) -> usize {
        1 << self.atom_count.saturating_sub(LANE_ATOMS)
    }
}

pub(super) struct Block {
    /// For each class, the clauses violated.
    pub counts: Vec<Row>,
    /// How many worlds a lane stands for: none if it breaks a hard clause.
    copies: Row,
}

impl Block {
    fn empty(class_count: usize) -> Self {
        Self { counts: vec![Row::default(); class_count], copies: Row::default() }
    }

    /// Each lane's log weight, or the lowest finite number if it has no copies.
    #[inline(always)]
    pub fn scores<S: Simd>(&self, simd: S, costs: &[f64]) -> [f64x8<S>; 8] {
        let mut scores = [f64x8::splat(simd, 0.0); 8];
        for (counts, &cost) in self.counts.iter().zip(costs) {
            for (score, &counts) in scores.iter_mut().zip(counts) {
                *score = f64x8::load_array(simd, counts).mul_add(-cost, *score);
            }
        }
        for (score, &copies) in scores.iter_mut().zip(&self.copies) {
            let present = f64x8::load_array(simd, copies).simd_gt(0.0);
            *score = present.select(*score, f64x8::splat(simd, f64::MIN));
        }
        scores
    }

    /// `copies * exp(score - shift)`.
    #[inline(always)]
    pub fn masses<S: Simd>(&self, simd: S, mut scores: [f64x8<S>; 8], shift: f64) -> [f64x8<S>; 8] {
        for (score, &copies) in scores.iter_mut().zip(&self.copies) {
            *score = exp_f64(*score - shift) * f64x8::load_array(simd, copies);
        }
        scores
    }
}

/// Computes any block of a component on demand.
pub(super) struct Cursor<'a> {
    component: &'a Component,
    worlds: Worlds,
    index: usize,
    /// One in the lanes that are worlds, which below six atoms is not all of them.
    in_use: Row,
    block: Block,
}

impl<'a> Cursor<'a> {
    pub fn new(component: &'a Component) -> Self {
        let pattern = |atom| LANE_PATTERNS.get(atom).copied().unwrap_or(0);
        let mut in_use = Row::default();
        in_use.as_flattened_mut()[..1 << component.atom_count.min(LANE_ATOMS)].fill(1.0);
        let (worlds, block) =
            (Worlds::new(component.atom_count, pattern), Block::empty(component.classes.len()));
        Self { component, worlds, index: 0, in_use, block }
    }

    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, index: usize) -> &Block {
        let worlds = self.worlds.view();
        let mut changed = std::mem::replace(&mut self.index, index) ^ index;
        while changed != 0 {
            let atom = LANE_ATOMS + changed.trailing_zeros() as usize;
            worlds.set(atom, !worlds.truth(atom));
            changed &= changed - 1;
        }
        self.block.copies = self.in_use;
        let mut previous = usize::MAX;
        for batch in 0..self.component.batches.len() {
            let (class, tally) = self.component.batches.violated(simd, batch, worlds);
            let counts = tally.to_lanes().to_f64();
            if self.component.classes[class].is_hard() {
                for (copies, count) in self.block.copies.iter_mut().zip(counts) {
                    *copies = *(f64x8::load_array(simd, *copies) - count).max(0.0);
                }
            } else if class == previous {
                for (total, count) in self.block.counts[class].iter_mut().zip(counts) {
                    *total = *(f64x8::load_array(simd, *total) + count);
                }
            } else {
                for (total, count) in self.block.counts[class].iter_mut().zip(counts) {
                    *total = *count;
                }
            }
            previous = class;
        }
        &self.block
    }
}

/// The distinct vectors of class counts and how many worlds have each, packed into blocks, if a
/// table of all possible vectors is small, and much smaller than the set of worlds.
pub(super) fn histogram(component: &Component) -> Option<Vec<Block>> {
    // A vector's cell is its value as a number whose digit `k` has radix `radices[k]`.
    let mut radices = vec![1; component.classes.len()];
    for (class, clauses) in component.batches.sizes() {
        radices[class] += if component.classes[class].is_hard() { 0 } else { clauses };
    }
    let (mut negated_strides, mut cells) = (Vec::new(), 1usize);
    for &radix in &radices {
        negated_strides.push(-(cells as f64));
        cells = cells.checked_mul(radix)?;
    }
    if cells > HISTOGRAM_CELLS
        || cells > component.block_count() * LANES / 4
        || component.block_count() == 1
    {
        return None;
    }

    // The counts are integers, so the order in which threads add them does not matter.
    let (count, tasks) = (component.block_count(), rayon::current_num_threads());
    let length = count.div_ceil(tasks).max(LEAST_BLOCKS);
    let tabulate = |task: usize| {
        let (mut table, mut cursor) = (vec![0.0; cells], Cursor::new(component));
        vectorized!(simd => for index in task * length..count.min((task + 1) * length) {
            let block = cursor.load(simd, index);
            for (cells, copies) in block.scores(simd, &negated_strides).iter().zip(&block.copies) {
                for (&cell, copies) in cells.iter().zip(copies) {
                    table[cell as u32 as usize] += copies;
                }
            }
        });
        table
    };
    let table = (0..count.div_ceil(length)).into_par_iter().map(tabulate).reduce_with(
        |mut sum, table| {
            sum.iter_mut().zip(table).for_each(|(sum, copies)| *sum += copies);
            sum
        },
    )?;

    let filled: Vec<(usize, f64)> =
        table.into_iter().enumerate().filter(|cell| cell.1 > 0.0).collect();
    let pack = |cells: &[(usize, f64)]| {
        let mut block = Block::empty(radices.len());
        for (lane, &(mut cell, copies)) in cells.iter().enumerate() {
            block.copies.as_flattened_mut()[lane] = copies;
            for (counts, radix) in block.counts.iter_mut().zip(&radices) {
                counts.as_flattened_mut()[lane] = (cell % radix) as f64;
                cell /= radix;
            }
        }
        block
    };
    Some(filled.chunks(LANES).map(pack).collect())
}
