//! Dense vectors and small symmetric matrices.

use ndarray::{Array2, ArrayView1, s};

/// Folds into sixteen running values, which the compiler can keep in vector registers.
#[inline(always)]
fn fold_lanes(left: &[f64], right: &[f64], step: impl Fn(f64, f64, f64) -> f64) -> [f64; 16] {
    let (mut lanes, (left, left_rest), (right, right_rest)) =
        ([0.0; 16], left.as_chunks::<16>(), right.as_chunks::<16>());
    for (left, right) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] = step(lanes[lane], left[lane], right[lane]);
        }
    }
    for ((lane, &left), &right) in lanes.iter_mut().zip(left_rest).zip(right_rest) {
        *lane = step(*lane, left, right);
    }
    lanes
}

/// The inner product of two slices of one length.
#[inline(always)]
pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    fold_lanes(left, right, |sum, left, right| sum + left * right).iter().sum()
}

/// `target += scale * source`.
pub(crate) fn add_scaled(target: &mut [f64], scale: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += scale * source;
    }
}

#[inline(always)]
pub(crate) fn largest_magnitude(values: &[f64]) -> f64 {
    fold_lanes(values, values, |largest, value, _| value.abs().max(largest))
        .into_iter()
        .fold(0.0, f64::max)
}

/// The upper triangular `U` with `U'U = matrix`, for a positive semidefinite matrix. A row that
/// depends on the rows above it, to within rounding, is left zero.
pub(crate) fn cholesky(matrix: &Array2<f64>) -> Array2<f64> {
    let size = matrix.nrows();
    let mut lower = Array2::<f64>::zeros((size, size));
    for column in 0..size {
        for row in column..size {
            let known = lower.slice(s![row, ..column]).dot(&lower.slice(s![column, ..column]));
            let rest = matrix[[row, column]] - known;
            if row > column {
                lower[[row, column]] = rest / lower[[column, column]];
            } else if rest > 1e-13 * matrix[[row, row]].abs() {
                lower[[row, row]] = rest.sqrt();
            } else {
                break;
            }
        }
    }
    lower.reversed_axes()
}

/// The diagonal of a positive definite matrix's inverse. Entries are not finite if it is singular.
pub(crate) fn inverse_diagonal(matrix: &Array2<f64>) -> Vec<f64> {
    let lower = cholesky(matrix).reversed_axes();
    let size = lower.nrows();
    // Entry i is |y|^2 where L y = e_i, and y is zero above row i.
    let entry = |first: usize| {
        let mut solution = Vec::with_capacity(size - first);
        for row in first..size {
            let known = lower.slice(s![row, first..row]).dot(&ArrayView1::from(&solution));
            solution.push((f64::from(row == first) - known) / lower[[row, row]]);
        }
        dot(&solution, &solution)
    };
    (0..size).map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    #[test]
    fn a_singular_matrix_is_rebuilt_from_its_factor() {
        let matrix = array![[1.0, 2.0, 1.0], [2.0, 4.0, 2.0], [1.0, 2.0, 10.0]];
        let upper = cholesky(&matrix);
        assert_eq!(upper.t().dot(&upper), matrix);
    }

    #[test]
    fn the_inverse_diagonal_matches_the_cofactors() {
        let matrix = array![[2.0, -1.0, 0.0], [-1.0, 2.0, -1.0], [0.0, -1.0, 2.0]];
        for (found, expected) in inverse_diagonal(&matrix).iter().zip([0.75, 1.0, 0.75]) {
            assert!((found - expected).abs() < 1e-14);
        }
    }
}
