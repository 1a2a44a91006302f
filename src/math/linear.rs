//! Dense vectors.

/// Folds into sixteen running values, which the compiler can keep in vector registers.
#[inline(always)]
fn fold_lanes<F: Copy + Into<f64>>(
    left: &[F],
    right: &[f64],
    step: impl Fn(f64, f64, f64) -> f64,
) -> [f64; 16] {
    let (mut lanes, (left, left_rest), (right, right_rest)) =
        ([0.0; 16], left.as_chunks::<16>(), right.as_chunks::<16>());
    for (left, right) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] = step(lanes[lane], left[lane].into(), right[lane]);
        }
    }
    for ((lane, &left), &right) in lanes.iter_mut().zip(left_rest).zip(right_rest) {
        *lane = step(*lane, left.into(), right);
    }
    lanes
}

/// The inner product of two slices of one length.
#[inline(always)]
pub(crate) fn dot<F: Copy + Into<f64>>(left: &[F], right: &[f64]) -> f64 {
    fold_lanes(left, right, |sum, left, right| sum + left * right).iter().sum()
}

/// `target += scale * source`.
#[inline(always)]
pub(crate) fn add_scaled<F: Copy + Into<f64>>(target: &mut [f64], scale: f64, source: &[F]) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target += scale * source.into();
    }
}

#[inline(always)]
pub(crate) fn largest_magnitude(values: &[f64]) -> f64 {
    fold_lanes(values, values, |largest, value, _| value.abs().max(largest))
        .into_iter()
        .fold(0.0, f64::max)
}
