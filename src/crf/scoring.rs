//! From weights to scores: each site's row is the sum of its features' weights.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::corpus::Layer;
use super::shape::{Cell, Table, WORD};
use crate::math::real::Real;
use crate::math::vectors::{in_blocks, load, splat, store_block};

/// Overwrites a padded row of `rows` for each site. The padding is left zero.
#[inline(always)]
pub(super) fn score_sites<F: Real, S: Simd>(
    simd: S,
    table: &Table,
    layer: &Layer,
    sites: Range<usize>,
    weights: &[F],
    rows: &mut [F],
) {
    let lanes = F::Vector::<S>::LEN;
    let stride = table.width.next_multiple_of(lanes.max(4));
    in_blocks!(stride, lanes, |first, N| {
        let (cells, skipped) = (table.cells.get(first / WORD..).unwrap_or_default(), first % WORD);
        for (number, site) in sites.clone().enumerate() {
            let mut sums = [splat(simd, F::ZERO); N];
            let features = &layer.features[site];
            if layer.values.is_empty() {
                for &feature in features {
                    add_cell(
                        simd,
                        &mut sums,
                        cells[feature as usize * table.words],
                        skipped,
                        weights,
                        F::ONE,
                    );
                }
            } else {
                for (&feature, &value) in
                    features.iter().zip(&layer.values[layer.features.span(site)])
                {
                    add_cell(
                        simd,
                        &mut sums,
                        cells[feature as usize * table.words],
                        skipped,
                        weights,
                        F::from_f64(value),
                    );
                }
            }
            store_block::<F, S, N>(sums, &mut rows[number * stride + first..]);
        }
    });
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
