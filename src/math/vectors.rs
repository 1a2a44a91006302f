//! Kernels on rows of floats whose length is a whole number of vectors.

use fearless_simd::prelude::*;

use super::real::Real;

/// Runs `$body` on a row in blocks that fit in registers. `$first` is a block's first lane, and
/// the constant `$count` its number of vectors. No block crosses a multiple of 32 lanes.
macro_rules! in_blocks {
    ($length:expr, $lanes:expr, |$first:ident, $count:ident| $body:expr) => {{
        let mut $first = 0;
        while $first < $length {
            let count = (($length - $first) / $lanes).min(32 / $lanes).min(4);
            match count {
                ..=1 => {
                    const $count: usize = 1;
                    $body
                }
                2 => {
                    const $count: usize = 2;
                    $body
                }
                3 => {
                    const $count: usize = 3;
                    $body
                }
                _ => {
                    const $count: usize = 4;
                    $body
                }
            }
            $first += count.max(1) * $lanes;
        }
    }};
}
pub(crate) use in_blocks;

/// Runs `$body` with `$fixed` equal to `$length`. For rows of up to four vectors it is a constant,
/// so the compiler unrolls every loop over a row and drops its bounds checks.
macro_rules! with_fixed_length {
    ($length:expr, $lanes:expr, |$fixed:ident| $body:expr) => {
        match $length / $lanes {
            1 => {
                let $fixed = $lanes;
                $body
            }
            2 => {
                let $fixed = 2 * $lanes;
                $body
            }
            3 if $lanes < 16 => {
                let $fixed = 3 * $lanes;
                $body
            }
            4 if $lanes < 16 => {
                let $fixed = 4 * $lanes;
                $body
            }
            _ => {
                let $fixed = $length;
                $body
            }
        }
    };
}
pub(crate) use with_fixed_length;

#[inline(always)]
pub(crate) fn row<F>(rows: &[F], number: usize, stride: usize) -> &[F] {
    &rows[number * stride..][..stride]
}

#[inline(always)]
pub(crate) fn row_mut<F>(rows: &mut [F], number: usize, stride: usize) -> &mut [F] {
    &mut rows[number * stride..][..stride]
}

/// The vector at the front of a slice.
#[inline(always)]
pub(crate) fn load<F: Real, S: Simd>(simd: S, values: &[F]) -> F::Vector<S> {
    SimdBase::from_slice(simd, &values[..F::Vector::<S>::LEN])
}

#[inline(always)]
pub(crate) fn splat<F: Real, S: Simd>(simd: S, value: F) -> F::Vector<S> {
    SimdBase::splat(simd, value)
}

#[inline(always)]
pub(crate) fn store_block<F: Real, S: Simd, const N: usize>(
    block: [F::Vector<S>; N],
    row: &mut [F],
) {
    let lanes = F::Vector::<S>::LEN;
    let row = &mut row[..N * lanes];
    for (at, vector) in block.iter().enumerate() {
        vector.store_slice(&mut row[at * lanes..(at + 1) * lanes]);
    }
}

/// `result = sum of coefficient * row`, over `term(0)` to `term(count - 1)`.
#[inline(always)]
pub(crate) fn combine<'a, F: Real, S: Simd>(
    simd: S,
    count: usize,
    term: impl Fn(usize) -> (F, &'a [F]),
    result: &mut [F],
) {
    let lanes = F::Vector::<S>::LEN;
    in_blocks!(result.len(), lanes, |first, N| {
        // Two sets of sums take turns, so that an addition need not wait for the one before it.
        let (mut even, mut odd) = ([splat(simd, F::ZERO); N], [splat(simd, F::ZERO); N]);
        for pair in 0..count / 2 {
            add_term(simd, &mut even, term(2 * pair), first);
            add_term(simd, &mut odd, term(2 * pair + 1), first);
        }
        if count % 2 == 1 {
            add_term(simd, &mut even, term(count - 1), first);
        }
        for at in 0..N {
            even[at] += odd[at];
        }
        store_block::<F, S, N>(even, &mut result[first..]);
    });
}

/// Adds `coefficient` times a row, from its lane `first` on.
#[inline(always)]
pub(crate) fn add_term<F: Real, S: Simd, const N: usize>(
    simd: S,
    sums: &mut [F::Vector<S>; N],
    (coefficient, row): (F, &[F]),
    first: usize,
) {
    let lanes = F::Vector::<S>::LEN;
    let row = &row[first..first + N * lanes];
    for (at, sum) in sums.iter_mut().enumerate() {
        *sum = load(simd, &row[at * lanes..]).mul_add(coefficient, *sum);
    }
}

/// `result = vector * matrix`, where the matrix has a row as long as `result` for each entry.
#[inline(always)]
pub(crate) fn times_matrix<F: Real, S: Simd>(
    simd: S,
    vector: &[F],
    matrix: &[F],
    result: &mut [F],
) {
    let stride = result.len();
    let matrix = &matrix[..vector.len() * stride];
    combine(
        simd,
        vector.len(),
        #[inline(always)]
        |at| (vector[at], &matrix[at * stride..(at + 1) * stride]),
        result,
    );
}

/// Adds to each row `i` of `result` the sum over `t` of `left[t][i] * right[t]`. All rows are
/// `stride` long, and `result` has a multiple of four. Those four share each load of `right`.
#[inline(always)]
pub(crate) fn add_outer_products<F: Real, S: Simd>(
    simd: S,
    left: &[F],
    right: &[F],
    stride: usize,
    result: &mut [F],
) {
    const ROWS: usize = 4;
    let (lanes, count) = (F::Vector::<S>::LEN, left.len() / stride);
    for (group, result) in result.chunks_exact_mut(ROWS * stride).enumerate() {
        in_blocks!(stride, lanes, |first, N| {
            let mut sums = [[splat(simd, F::ZERO); N]; ROWS];
            for at in 0..count {
                let (left, right) =
                    (&left[at * stride + group * ROWS..][..ROWS], &right[at * stride..][..stride]);
                for (row, sums) in sums.iter_mut().enumerate() {
                    add_term(simd, sums, (left[row], right), first);
                }
            }
            for (row, mut sums) in sums.into_iter().enumerate() {
                add_term(simd, &mut sums, (F::ONE, &result[row * stride..]), first);
                store_block::<F, S, N>(sums, &mut result[row * stride + first..]);
            }
        });
    }
}

/// `result = left * right * scale`, lane by lane. Returns its sum.
#[inline(always)]
pub(crate) fn multiply<F: Real, S: Simd>(
    simd: S,
    left: &[F],
    right: &[F],
    scale: F,
    result: &mut [F],
) -> F {
    let (lanes, mut sum) = (F::Vector::<S>::LEN, splat(simd, F::ZERO));
    for at in (0..result.len() / lanes).map(|vector| vector * lanes) {
        let product = load(simd, &left[at..]) * (load(simd, &right[at..]) * scale);
        product.store_slice(&mut result[at..at + lanes]);
        sum += product;
    }
    sum.reduce_sum()
}

/// `target += scale * source`.
#[inline(always)]
pub(crate) fn accumulate<F: Real, S: Simd>(simd: S, target: &mut [F], scale: F, source: &[F]) {
    let lanes = F::Vector::<S>::LEN;
    for at in (0..target.len() / lanes).map(|vector| vector * lanes) {
        load(simd, &source[at..])
            .mul_add(scale, load(simd, &target[at..]))
            .store_slice(&mut target[at..at + lanes]);
    }
}

/// `result = exp(scores - highest)`. Returns the highest score.
#[inline(always)]
pub(crate) fn exponentiate<F: Real, S: Simd>(simd: S, scores: &[F], result: &mut [F]) -> F {
    let (lanes, mut highest) = (F::Vector::<S>::LEN, load(simd, scores));
    for vector in 1..scores.len() / lanes {
        highest = highest.max(load(simd, &scores[vector * lanes..]));
    }
    let highest = highest.reduce_max();
    for at in (0..scores.len() / lanes).map(|vector| vector * lanes) {
        F::exp::<S>(load(simd, &scores[at..]) - highest).store_slice(&mut result[at..at + lanes]);
    }
    highest
}
