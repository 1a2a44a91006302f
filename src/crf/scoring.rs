//! From weights to scores: each site's row is the sum of its features' weights.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::corpus::Layer;
use super::shape::{Cell, Table, WORD};
use crate::math::real::{Aligned, Real};
use crate::math::vectors::{add_term, in_blocks, load, splat, store_block, with_fixed_length};

/// The unpacked rows may take this many bytes, about half of a core's own cache.
const UNPACKED_BYTES: usize = 1 << 19;

/// A layer's weights, ready for scoring.
#[derive(Clone, Copy)]
pub(super) struct Weights<'a, F> {
    pub packed: &'a [F],
    /// Padded rows for the first features, if any: adding one costs a quarter of expanding one.
    pub unpacked: &'a [F],
}

impl<'a, F> Weights<'a, F> {
    pub fn packed(packed: &'a [F]) -> Self {
        Self { packed, unpacked: &[] }
    }
}

/// Fills `rows` for the commonest features, which are numbered first.
pub(super) fn unpack<F: Real>(table: &Table, packed: &[F], rows: &mut Aligned<F>) {
    let stride = F::padded(table.width);
    rows.resize(table.feature_count().min(UNPACKED_BYTES / size_of::<F>() / stride) * stride);
    rows.fill(F::ZERO);
    for (feature, row) in rows.chunks_exact_mut(stride).enumerate() {
        let mut weights = packed[table.weights_of(feature)].iter();
        table
            .labellings(feature)
            .for_each(|labelling| row[labelling] = weights.next().copied().unwrap_or(F::ZERO));
    }
}

/// Overwrites a padded row of `rows` for each site. The padding is left zero.
#[inline(always)]
pub(super) fn score_sites<F: Real, S: Simd>(
    simd: S,
    table: &Table,
    layer: &Layer,
    sites: Range<usize>,
    weights: Weights<F>,
    rows: &mut [F],
) {
    let lanes = F::Vector::<S>::LEN;
    with_fixed_length!(table.width.next_multiple_of(lanes.max(4)), lanes, |stride| in_blocks!(
        stride,
        lanes,
        |first, N| {
            for (number, site) in sites.clone().enumerate() {
                let mut sums = [splat(simd, F::ZERO); N];
                let features = &layer.features[site];
                if layer.values.is_empty() {
                    for &feature in features {
                        add_feature(
                            simd,
                            &mut sums,
                            table,
                            weights,
                            (feature, F::ONE),
                            stride,
                            first,
                        );
                    }
                } else {
                    for (&feature, &value) in
                        features.iter().zip(&layer.values[layer.features.span(site)])
                    {
                        add_feature(
                            simd,
                            &mut sums,
                            table,
                            weights,
                            (feature, F::from_f64(value)),
                            stride,
                            first,
                        );
                    }
                }
                store_block::<F, S, N>(sums, &mut rows[number * stride + first..]);
            }
        }
    ));
}

/// Adds `value` times a feature's weights, from its labelling `first` on.
#[inline(always)]
fn add_feature<F: Real, S: Simd, const N: usize>(
    simd: S,
    sums: &mut [F::Vector<S>; N],
    table: &Table,
    weights: Weights<F>,
    (feature, value): (u32, F),
    stride: usize,
    first: usize,
) {
    let feature = feature as usize;
    match weights.unpacked.get(feature * stride..(feature + 1) * stride) {
        Some(row) => add_term(simd, sums, (value, row), first),
        None => {
            let cell = table.cells[feature * stride.div_ceil(WORD) + first / WORD];
            add_cell(simd, sums, cell, first % WORD, weights.packed, value);
        }
    }
}

/// Adds `value` times a cell's weights, from its `skipped`th labelling on.
#[inline(always)]
fn add_cell<F: Real, S: Simd, const N: usize>(
    simd: S,
    sums: &mut [F::Vector<S>; N],
    cell: Cell,
    skipped: usize,
    weights: &[F],
    value: F,
) {
    let lanes = F::Vector::<S>::LEN;
    let start = cell.first as usize + (cell.mask & ((1 << skipped) - 1)).count_ones() as usize;
    let tail;
    // Whole vectors are loaded, so the model's last few weights are read from a padded copy.
    let packed = match weights.get(start..start + N * lanes) {
        Some(packed) => packed,
        None => {
            tail = padded_tail(&weights[start..]);
            &tail[..N * lanes]
        }
    };
    let (mut mask, mut taken) = (u64::from(cell.mask >> skipped), 0);
    for (at, sum) in sums.iter_mut().enumerate() {
        let spread =
            load(simd, &packed[taken.min(at * lanes)..]).expand(SimdMask::from_bitmask(simd, mask));
        *sum = spread.mul_add(value, *sum);
        taken += (mask & ((1 << lanes) - 1)).count_ones() as usize;
        mask >>= lanes;
    }
}

#[cold]
fn padded_tail<F: Real>(tail: &[F]) -> [F; WORD] {
    std::array::from_fn(|at| tail.get(at).copied().unwrap_or(F::ZERO))
}
