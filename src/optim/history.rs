//! L-BFGS's memory of recent steps, and the direction that it implies.
//!
//! The two-loop recursion needs only inner products among the steps `s`, the gradient changes `y`
//! and the gradient `g` (Chen, Wang and Zhou, 2014). So an iteration reads the stored vectors
//! twice, on all threads: once for the new products, and once to add up the direction. They are
//! kept in `f32`, block by block, which halves that traffic and only perturbs an approximation.
//! In a cluster, each rank keeps a run of the blocks, of these and of every other vector.
//! Every rank has all of the preconditioner's core, and of those vectors' entries in it.

use std::collections::VecDeque;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::objective::Penalty;
use super::preconditioner::{Core, Preconditioner};
use crate::cluster::Parts;
use crate::math::lanes::{quarters, vectorized};
use crate::math::linear::{add_scaled, dot, largest_magnitude};

/// The weights in one task. Blocks are fixed and summed in order, whatever the thread count.
pub(super) const BLOCK: usize = 2048;
/// Stored vectors are padded with zeros to a multiple of this.
const WIDTH: usize = 16;
/// Steps remembered: more where they cost next to nothing.
const MEMORY: usize = 10;
const SMALL_MEMORY: usize = 20;
const SMALL_DIMENSION: usize = 20_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Point {
    pub weights: Vec<f64>,
    pub loss_gradient: Vec<f64>,
    /// Penalised.
    pub value: f64,
}

impl Point {
    pub fn cut(self, parts: &Parts) -> Self {
        Self {
            weights: parts.cut(self.weights),
            loss_gradient: parts.cut(self.loss_gradient),
            ..self
        }
    }
}

/// One block of every stored vector.
#[derive(Serialize, Deserialize)]
pub(crate) struct Block {
    /// The inverse Hessian's assumed diagonal, up to a common factor. It is zero in the core, whose
    /// inverse block completes the matrix `D`.
    scales: Vec<f32>,
    /// For each slot, `s` and `y`.
    pairs: Vec<[Vec<f32>; 2]>,
}

/// A remembered step's inner products.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Products {
    slot: usize,
    /// `s.g` and `y.Dg`.
    with_gradient: [f64; 2],
    /// For each step up to this one, oldest first: its `s.y` and its `y.Dy` with this one's `y`.
    with_change: VecDeque<[f64; 2]>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct History {
    penalty: Penalty,
    #[serde(skip)]
    pub parts: Parts,
    /// This rank's.
    #[serde(skip)]
    pub blocks: Vec<Block>,
    memory: usize,
    /// Oldest first.
    steps: VecDeque<Products>,
    /// `g`, the penalised gradient at the present point.
    #[serde(skip)]
    slopes: Vec<f64>,
    gradient_norm: f64,
    core: Core,
    /// In the core, and whitened: `g`, and each slot's `y`.
    #[serde(skip)]
    whitened: (Vec<f64>, Vec<Vec<f64>>),
}

impl History {
    pub fn new(
        point: &Point,
        preconditioner: Preconditioner,
        penalty: Penalty,
        parts: Parts,
    ) -> Self {
        let memory = if parts.length <= SMALL_DIMENSION { SMALL_MEMORY } else { MEMORY };
        let block = |_| Block { scales: Vec::new(), pairs: vec![Default::default(); memory] };
        let mut history = Self {
            penalty,
            blocks: parts.blocks().map(block).collect(),
            parts,
            memory,
            steps: VecDeque::new(),
            slopes: Vec::new(),
            gradient_norm: 0.0,
            core: Core::default(),
            whitened: Default::default(),
        };
        history.slopes = history.own_penalty().slopes(&point.weights, &point.loss_gradient);
        let squares = Vec::from_iter(history.slopes.chunks(BLOCK).map(|block| dot(block, block)));
        history.gradient_norm = history.parts.add_blocks(&squares, 1)[0].sqrt();
        history.precondition(preconditioner);
        history
    }

    /// Whether one that was read from a checkpoint, with all these blocks, is of this many weights.
    pub fn fits<'a>(
        &self,
        blocks: impl Iterator<Item = &'a Block> + Clone,
        dimension: usize,
    ) -> bool {
        let lengths = (0..dimension)
            .step_by(BLOCK)
            .map(|first| BLOCK.min(dimension - first).next_multiple_of(WIDTH));
        let is_whole = |Block { scales, pairs }: &Block| {
            let is_filled = |step: &Products| {
                pairs[step.slot].iter().all(|vector| vector.len() == scales.len())
            };
            pairs.len() == self.memory && self.steps.iter().all(is_filled)
        };
        let mut steps = self.steps.iter().zip(1..);
        (self.steps.len().max(1)..=SMALL_MEMORY).contains(&self.memory)
            && steps.all(|(step, count)| step.slot < self.memory && step.with_change.len() == count)
            && blocks.clone().map(|block| block.scales.len()).eq(lengths)
            && blocks.into_iter().all(is_whole)
            && self.core.fits(dimension)
    }

    /// After it was read from a checkpoint, takes this rank's part of all the blocks.
    pub fn rejoin(&mut self, parts: Parts, mut blocks: Vec<Block>, point: &Point) {
        (self.blocks, self.parts) = (blocks.drain(parts.blocks()).collect(), parts);
        self.slopes = self.own_penalty().slopes(&point.weights, &point.loss_gradient);
        self.whiten(&Vec::from_iter(self.steps.iter().map(|step| step.slot)));
    }

    /// The penalty on this rank's part of the weights.
    pub fn own_penalty(&self) -> Penalty {
        self.penalty.starting_at(self.parts.own().start)
    }

    /// The preconditioner is of all the weights.
    pub fn precondition(&mut self, Preconditioner { diagonal, core }: Preconditioner) {
        let (diagonal, floor) = (&diagonal[self.parts.own()], self.penalty.least_curvature());
        self.blocks.par_iter_mut().zip(diagonal.par_chunks(BLOCK)).for_each(|(block, diagonal)| {
            block.scales = diagonal
                .iter()
                .map(|value| ((value + floor).recip() as f32).max(f32::MIN_POSITIVE))
                .collect();
            block.scales.resize(diagonal.len().next_multiple_of(WIDTH), 0.0);
        });
        self.core = core;
        for (_, at) in self.own_core() {
            self.blocks[at / BLOCK].scales[at % BLOCK] = 0.0;
        }
        let slots: Vec<usize> = self.steps.drain(..).map(|step| step.slot).collect();
        self.whiten(&slots);
        for slot in slots {
            let slots = self.slots_and(slot);
            let blocks = self.blocks.par_iter().zip(self.slopes.par_chunks(BLOCK));
            let sums = blocks
                .map(|(block, slopes)| vectorized!(simd => block.products(simd, &slots, slopes)))
                .collect();
            self.push(slot, sums);
        }
    }

    /// This rank's weights in the core: the place of each there, and in this rank's part.
    fn own_core(&self) -> Vec<(usize, usize)> {
        let (own, weights) = (self.parts.own(), self.core.weights.iter());
        let weights = weights.map(|&weight| weight as usize).enumerate();
        let weights = weights.filter(|(_, weight)| own.contains(weight));
        weights.map(|(place, weight)| (place, weight - own.start)).collect()
    }

    /// Whitens the present `g`, and these slots' `y`.
    fn whiten(&mut self, slots: &[usize]) {
        let size = self.core.weights.len();
        if size == 0 {
            self.whitened = (Vec::new(), vec![Vec::new(); self.memory]);
            return;
        }
        self.whitened.1.resize(self.memory, Vec::new());
        let mut vectors = vec![0.0; (1 + slots.len()) * size];
        for (place, at) in self.own_core() {
            vectors[place] = self.slopes[at];
            for (number, &slot) in (1..).zip(slots) {
                vectors[number * size + place] =
                    self.blocks[at / BLOCK].pairs[slot][1][at % BLOCK].into();
            }
        }
        self.parts.cluster.sum(&mut vectors);
        vectors.par_chunks_mut(size).for_each(|vector| self.core.whiten(vector));
        self.whitened.0 = vectors[..size].into();
        for (&slot, vector) in slots.iter().zip(vectors[size..].chunks(size)) {
            self.whitened.1[slot] = vector.into();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn forget(&mut self) {
        self.steps.clear();
    }

    pub fn slopes(&self) -> &[f64] {
        &self.slopes
    }

    pub fn gradient_norm(&self) -> f64 {
        self.gradient_norm
    }

    fn slots_and(&self, newest: usize) -> Vec<usize> {
        self.steps.iter().map(|step| step.slot).chain([newest]).collect()
    }

    /// Remembers the move between two points. Returns the largest change in a weight.
    pub fn advance(&mut self, from: &Point, to: &Point) -> f64 {
        if self.steps.len() == self.memory {
            self.steps.pop_front();
            self.steps.iter_mut().for_each(|step| _ = step.with_change.pop_front());
        }
        let slot = (0..self.memory)
            .find(|&slot| self.steps.iter().all(|step| step.slot != slot))
            .unwrap_or(0);
        let (slots, penalty) = (self.slots_and(slot), self.own_penalty());
        let update = |(index, (block, slopes)): (usize, (&mut Block, &mut [f64]))| {
            vectorized!(simd => {
                let (first, [steps, changes]) = (index * BLOCK, &mut block.pairs[slot]);
                steps.resize(block.scales.len(), 0.0);
                changes.resize(block.scales.len(), 0.0);
                let mut moves = [0.0; BLOCK];
                penalty.for_each_run(first..first + slopes.len(), #[inline(always)] |range, part| {
                    let local = range.start - first..range.end - first;
                    let (old, new) = (&from.weights[range.clone()], &to.weights[range.clone()]);
                    let (before, after) = (&from.loss_gradient[range.clone()], &to.loss_gradient[range]);
                    let (steps, changes) = (&mut steps[local.clone()], &mut changes[local.clone()]);
                    let (slopes, moves) = (&mut slopes[local.clone()], &mut moves[local]);
                    for at in 0..old.len() {
                        moves[at] = new[at] - old[at];
                        steps[at] = moves[at] as f32;
                        // Under L1, a pair should describe the Hessian among the weights free to move.
                        let held = part.l1 > 0.0 && moves[at] == 0.0;
                        changes[at] = if held { 0.0 } else { (after[at] - before[at] + part.l2 * moves[at]) as f32 };
                        slopes[at] = part.slope(new[at], after[at]);
                    }
                });
                (block.products(simd, &slots, slopes), (dot(slopes, slopes), largest_magnitude(&moves[..slopes.len()])))
            })
        };
        let blocks = self.blocks.par_iter_mut().zip(self.slopes.par_chunks_mut(BLOCK)).enumerate();
        let (sums, (squares, sizes)): (_, (Vec<f64>, Vec<f64>)) = blocks.map(update).unzip();
        self.whiten(&[slot]);
        self.push(slot, sums);
        self.gradient_norm = self.parts.add_blocks(&squares, 1)[0].sqrt();
        self.parts.cluster.largest(largest_magnitude(&sizes))
    }

    /// Adds up the blocks' products, and keeps the newest step if it shows positive curvature.
    fn push(&mut self, slot: usize, blocks: Vec<Vec<[f64; 4]>>) {
        let mut sums =
            self.parts.add_blocks(blocks.concat().as_flattened(), 4 * (self.steps.len() + 1));
        let ((sums, _), (slopes, changes)) = (sums.as_chunks_mut::<4>(), &self.whitened);
        for (sums, other) in sums.iter_mut().zip(self.slots_and(slot)) {
            sums[1] += dot(&changes[other], slopes);
            sums[3] += dot(&changes[other], &changes[slot]);
        }
        let with_change: VecDeque<[f64; 2]> = sums.iter().map(|sum| [sum[2], sum[3]]).collect();
        let usable = with_change
            .back()
            .is_some_and(|own| own.iter().all(|&product| product > 0.0 && product.is_finite()));
        self.steps.extend(usable.then(|| Products { slot, with_change, ..Products::default() }));
        self.steps
            .iter_mut()
            .zip(sums)
            .for_each(|(step, sum)| step.with_gradient = [sum[0], sum[1]]);
    }

    /// An entry of the direction. Under L1, a weight may leave zero only downhill.
    #[inline(always)]
    fn allowed(&self, entry: f64, weight: f64, slope: f64) -> f64 {
        if self.penalty.l1 > 0.0 && weight == 0.0 && entry * slope >= 0.0 { 0.0 } else { entry }
    }

    /// Overwrites `direction` with `-H^-1 g`, and returns its inner product with `g`.
    pub fn direction(&self, weights: &[f64], direction: &mut [f64]) -> f64 {
        let (steps, count) = (&self.steps, self.steps.len());
        let products = |i: usize, j: usize| steps[i.max(j)].with_change[i.min(j)];
        let gamma = count
            .checked_sub(1)
            .map_or(1.0, |last| products(last, last)[0] / products(last, last)[1]);
        // H^-1 g = gamma D (g - sum of alpha y) + sum of delta s.
        let (mut alphas, mut deltas) = (vec![0.0; count], vec![0.0; count]);
        for i in (0..count).rev() {
            let removed: f64 = (i + 1..count).map(|j| alphas[j] * products(i, j)[0]).sum();
            alphas[i] = (steps[i].with_gradient[0] - removed) / products(i, i)[0];
        }
        for i in 0..count {
            let removed: f64 = (0..count).map(|j| alphas[j] * products(i, j)[1]).sum();
            let added: f64 = (0..i).map(|j| deltas[j] * products(j, i)[0]).sum();
            deltas[i] = alphas[i]
                - (gamma * (steps[i].with_gradient[1] - removed) + added) / products(i, i)[0];
        }

        let (mut in_core, changes) = (self.whitened.0.clone(), &self.whitened.1);
        for (step, alpha) in steps.iter().zip(&alphas) {
            add_scaled(&mut in_core, -alpha, &changes[step.slot]);
        }
        let fill = |(index, (block, direction)): (usize, (&Block, &mut [f64]))| {
            vectorized!(_simd => {
                let first = index * BLOCK;
                let slopes = &self.slopes[first..first + direction.len()];
                direction.copy_from_slice(slopes);
                for (step, alpha) in steps.iter().zip(&alphas) {
                    add_scaled(direction, -alpha, &block.pairs[step.slot][1]);
                }
                direction.iter_mut().zip(&block.scales).for_each(|(entry, &scale)| *entry *= -gamma * f64::from(scale));
                for (step, delta) in steps.iter().zip(&deltas) {
                    add_scaled(direction, -delta, &block.pairs[step.slot][0]);
                }
                if self.penalty.l1 > 0.0 {
                    // The core's entries are not complete yet.
                    let entries = direction.iter_mut().zip(&block.scales);
                    for ((entry, &scale), (&slope, &weight)) in entries.zip(slopes.iter().zip(&weights[first..])) {
                        *entry = if scale == 0.0 { *entry } else { self.allowed(*entry, weight, slope) };
                    }
                }
                dot(direction, slopes)
            })
        };
        let blocks = self.blocks.par_iter().zip(direction.par_chunks_mut(BLOCK)).enumerate();
        let (mut slopes, ()): (Vec<f64>, ()) =
            rayon::join(|| blocks.map(fill).collect(), || self.core.step_for(&mut in_core));
        for (place, at) in self.own_core() {
            let entry =
                self.allowed(direction[at] - gamma * in_core[place], weights[at], self.slopes[at]);
            slopes[at / BLOCK] += (entry - direction[at]) * self.slopes[at];
            direction[at] = entry;
        }
        self.parts.add_blocks(&slopes, 1)[0]
    }
}

impl Block {
    /// For each of these slots: `s.g`, `y.Dg`, and `s.y'` and `y.Dy'` with the last slot's `y'`.
    #[inline(always)]
    fn products<S: Simd>(&self, simd: S, slots: &[usize], slopes: &[f64]) -> Vec<[f64; 4]> {
        let newest = &self.pairs[slots[slots.len() - 1]][1];
        let mut narrowed = [0.0; BLOCK];
        narrowed.iter_mut().zip(slopes).for_each(|(narrow, &slope)| *narrow = slope as f32);
        let mut products = Vec::with_capacity(slots.len());
        for &slot in slots {
            let ([steps, changes], mut sums) = (&self.pairs[slot], [f32x16::splat(simd, 0.0); 4]);
            for at in (0..steps.len() / WIDTH).map(|vector| vector * WIDTH) {
                let [step, change, scale, slope, newest] = [
                    &steps[at..],
                    &changes[at..],
                    &self.scales[at..],
                    &narrowed[at..],
                    &newest[at..],
                ];
                let (step, slope, newest) =
                    (vector(simd, step), vector(simd, slope), vector(simd, newest));
                let scaled = vector(simd, change) * vector(simd, scale);
                sums = [
                    step.mul_add(slope, sums[0]),
                    scaled.mul_add(slope, sums[1]),
                    step.mul_add(newest, sums[2]),
                    scaled.mul_add(newest, sums[3]),
                ];
            }
            products.push(quarters!(at => f64::from(sums[at].reduce_sum())));
        }
        products
    }
}

#[inline(always)]
fn vector<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    f32x16::from_slice(simd, &values[..WIDTH])
}
