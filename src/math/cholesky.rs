//! Cholesky's factorisation, and solving with its factor.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, NdFloat, s};
use rayon::prelude::*;

use super::lanes::vectorized;
use super::linear::{add_scaled, dot};

/// The rows that are finished at once, and the columns of them that one task takes. Both are fixed,
/// so the factor has the same bits at any thread count.
const PANEL: usize = 64;
const TILE: usize = 256;
/// A pivot of at most this many roundings of its diagonal entry counts as zero.
const NEGLIGIBLE_PIVOT: u16 = 500;

/// The upper triangular `U` with `U'U = matrix`, for a positive semidefinite matrix, of which only
/// the upper triangle counts. A row that depends on the rows above it, to within rounding, is left zero.
pub(crate) fn cholesky<F: NdFloat + From<u16>>(mut matrix: Array2<F>) -> Array2<F> {
    let rounding = F::epsilon() * NEGLIGIBLE_PIVOT.into();
    let floors = matrix.diag().mapv(|entry| entry.abs() * rounding);
    for first in (0..matrix.nrows()).step_by(PANEL) {
        let height = PANEL.min(matrix.nrows() - first);
        matrix.slice_mut(s![first..first + height, ..first]).fill(F::zero());
        let (above, panel) =
            matrix.slice_mut(s![..first + height, first..]).split_at(Axis(0), first);
        // What the finished rows account for is one matrix product, which is nearly all the work.
        let remove_above = |tile: &mut ArrayViewMut2<F>, column: usize| {
            let (left, right) = (s![.., ..height], s![.., column..column + tile.ncols()]);
            general_mat_mul(-F::one(), &above.slice(left).t(), &above.slice(right), F::one(), tile);
        };
        let (mut corner, mut rest) = panel.split_at(Axis(1), height);
        remove_above(&mut corner, 0);
        for row in 0..height {
            let column = corner.column(row).to_vec();
            let pivot = column[..row].iter().fold(column[row], |rest, &entry| rest - entry * entry);
            let root = if pivot > floors[first + row] { pivot.sqrt() } else { F::zero() };
            finish_row(corner.slice_mut(s![.., row..]), &column[..row], root);
            corner.slice_mut(s![row, ..row]).fill(F::zero());
        }
        let columns = Vec::from_iter(corner.columns().into_iter().map(|column| column.to_vec()));
        let tiles = Vec::from_iter(rest.axis_chunks_iter_mut(Axis(1), TILE));
        tiles.into_par_iter().enumerate().for_each(|(number, mut tile)| {
            remove_above(&mut tile, height + number * TILE);
            for (row, column) in columns.iter().enumerate() {
                finish_row(tile.view_mut(), &column[..row], column[row]);
            }
        });
    }
    matrix
}

/// Takes from a row of `tile` these multiples of the rows above it, and divides it by `root`.
fn finish_row<F: NdFloat>(tile: ArrayViewMut2<F>, multiples: &[F], root: F) {
    let (above, mut rest) = tile.split_at(Axis(0), multiples.len());
    let mut row = rest.row_mut(0);
    for (other, &multiple) in above.rows().into_iter().zip(multiples) {
        row.scaled_add(-multiple, &other);
    }
    row.mapv_inplace(|entry| if root > F::zero() { entry / root } else { F::zero() });
}

/// A row of a factor: its pivot, and what follows.
#[inline(always)]
fn row_of<'a, F: Copy + Into<f64>>(upper: &'a ArrayView2<F>, row: usize) -> (f64, &'a [F]) {
    let entries = upper.row(row).to_slice().expect("a factor is stored by rows");
    (entries[row].into(), &entries[row + 1..])
}

/// Overwrites `right` with the `x` for which `U'x = right`.
pub(crate) fn solve_transposed<F: Copy + Into<f64>>(upper: ArrayView2<F>, right: &mut [f64]) {
    vectorized!(_simd => for row in 0..right.len() {
        let ((pivot, entries), (solved, rest)) = (row_of(&upper, row), right.split_at_mut(row + 1));
        solved[row] /= pivot;
        add_scaled(rest, -solved[row], entries);
    })
}

/// Overwrites `right` with the `x` for which `Ux = right`.
pub(crate) fn solve<F: Copy + Into<f64>>(upper: ArrayView2<F>, right: &mut [f64]) {
    vectorized!(_simd => for row in (0..right.len()).rev() {
        let (pivot, entries) = row_of(&upper, row);
        right[row] = (right[row] - dot(entries, &right[row + 1..])) / pivot;
    })
}

/// The diagonal of a positive definite matrix's inverse. Entries are not finite if it is singular.
pub(crate) fn inverse_diagonal(matrix: Array2<f64>) -> Vec<f64> {
    let upper = cholesky(matrix);
    // Entry i is |y|^2 where U'y = e_i, and y is zero above row i.
    let entry = |first: usize| {
        let mut solution = vec![0.0; upper.nrows() - first];
        solution[0] = 1.0;
        solve_transposed(upper.slice(s![first.., first..]), &mut solution);
        dot(&solution, &solution)
    };
    (0..upper.nrows()).into_par_iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::{ArrayView1, array};
    use rand::RngExt;

    use super::*;
    use crate::math::random::Key;

    #[test]
    fn a_singular_matrix_is_rebuilt_from_its_factor() {
        let matrix = array![[1.0f64, 2.0, 1.0], [2.0, 4.0, 2.0], [1.0, 2.0, 10.0]];
        let upper = cholesky(matrix.clone());
        assert_eq!(upper.t().dot(&upper), matrix);
    }

    #[test]
    fn a_system_of_several_panels_and_tiles_is_solved() {
        let (size, mut random) = (2 * PANEL + TILE + 5, Key::new(0).generator());
        let rows =
            Array2::from_shape_simple_fn((2 * size, size), || random.random_range(-1.0..1.0));
        let (matrix, expected) =
            (rows.t().dot(&rows), Vec::from_iter((0..size).map(|at| at as f64)));
        let upper = cholesky::<f64>(matrix.as_standard_layout().into_owned());
        assert!((upper.t().dot(&upper) - &matrix).iter().all(|gap| gap.abs() < 1e-9));
        let mut found = matrix.dot(&ArrayView1::from(&expected)).to_vec();
        solve_transposed(upper.view(), &mut found);
        solve(upper.view(), &mut found);
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-8)
        );
    }

    #[test]
    fn the_inverse_diagonal_matches_the_cofactors() {
        let matrix = array![[2.0, -1.0, 0.0], [-1.0, 2.0, -1.0], [0.0, -1.0, 2.0]];
        for (found, expected) in inverse_diagonal(matrix).iter().zip([0.75, 1.0, 0.75]) {
            assert!((found - expected).abs() < 1e-14);
        }
    }
}
