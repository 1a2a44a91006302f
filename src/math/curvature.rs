//! The Hessian of a log-linear objective: a covariance matrix, summed over independent parts.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use super::linear::{add_scaled, dot, inverse_diagonal};

/// Up to this dimension the sum is kept as one matrix; beyond it, as its factors.
const DENSE_LIMIT: usize = 256;

/// A positive semidefinite matrix `H = sum of F'F`, where each `F` touches only some columns.
#[derive(Clone, Debug)]
pub(crate) struct Curvature {
    dimension: usize,
    dense: Option<Array2<f64>>,
    factors: Vec<(Vec<u32>, Array2<f64>)>,
}

impl Curvature {
    pub fn zero(dimension: usize) -> Self {
        let dense = (dimension <= DENSE_LIMIT).then(|| Array2::zeros((dimension, dimension)));
        Self { dimension, dense, factors: Vec::new() }
    }

    /// Adds `F'F`, where column `j` of `factor` is column `columns[j]` of `F`.
    pub fn add_factor(&mut self, columns: &[u32], factor: ArrayView2<f64>) {
        match &mut self.dense {
            Some(dense) => add_product(dense, columns, factor),
            None => self.factors.push((columns.to_vec(), factor.to_owned())),
        }
    }

    pub fn add(&mut self, other: Self) {
        if let (Some(dense), Some(other)) = (&mut self.dense, &other.dense) {
            *dense += other;
        }
        self.factors.extend(other.factors);
    }

    /// `product = H vector`.
    pub fn multiply(&self, vector: &[f64], product: &mut [f64]) {
        product.fill(0.0);
        if let Some(dense) = &self.dense {
            for (product, row) in product.iter_mut().zip(dense.rows()) {
                *product = row.dot(&ArrayView1::from(vector));
            }
        }
        for (columns, factor) in &self.factors {
            let local: Array1<f64> =
                columns.iter().map(|&column| vector[column as usize]).collect();
            let mut sum = Array1::zeros(columns.len());
            for row in factor.rows() {
                sum.scaled_add(row.dot(&local), &row);
            }
            for (&column, value) in columns.iter().zip(sum) {
                product[column as usize] += value;
            }
        }
    }

    pub fn diagonal(&self) -> Vec<f64> {
        if let Some(dense) = &self.dense {
            return dense.diag().to_vec();
        }
        let mut diagonal = vec![0.0; self.dimension];
        for (columns, factor) in &self.factors {
            for row in factor.rows() {
                for (&column, value) in columns.iter().zip(row) {
                    diagonal[column as usize] += value * value;
                }
            }
        }
        diagonal
    }

    /// Solves `(H + ridge I) x = right` by conjugate gradients with Jacobi preconditioning, on
    /// the coordinates that are `free`. The others stay zero. `ridge` must be positive.
    pub fn solve(&self, ridge: f64, right: &[f64], free: impl Fn(usize) -> bool) -> Vec<f64> {
        let inverse: Vec<f64> = (self.diagonal().iter().enumerate())
            .map(|(index, value)| if free(index) { (value + ridge).recip() } else { 0.0 })
            .collect();
        let zeros = || vec![0.0; self.dimension];
        let (mut solution, mut direction, mut product) = (zeros(), zeros(), zeros());
        let mut residual = right.to_vec();
        let (mut first, mut previous) = (None, f64::INFINITY);
        for _ in 0..(4 * self.dimension + 10).min(500) {
            let size: f64 = residual.iter().zip(&inverse).map(|(r, m)| r * r * m).sum();
            if size <= 1e-14 * *first.get_or_insert(size) {
                break;
            }
            for ((direction, residual), inverse) in
                direction.iter_mut().zip(&residual).zip(&inverse)
            {
                *direction = residual * inverse + size / previous * *direction;
            }
            self.multiply(&direction, &mut product);
            add_scaled(&mut product, ridge, &direction);
            let step = size / dot(&direction, &product);
            if !(step.is_finite() && step > 0.0) {
                break;
            }
            add_scaled(&mut solution, step, &direction);
            add_scaled(&mut residual, -step, &product);
            previous = size;
        }
        solution
    }

    /// The diagonal of `(H + ridge I)^-1`. It takes cubic time in the dimension.
    pub fn inverse_diagonal(&self, ridge: f64) -> Vec<f64> {
        let size = (self.dimension, self.dimension);
        let mut dense = self.dense.clone().unwrap_or_else(|| Array2::zeros(size));
        for (columns, factor) in &self.factors {
            add_product(&mut dense, columns, factor.view());
        }
        // The relative part keeps the factorisation going past columns that repeat others.
        dense.diag_mut().mapv_inplace(|value| value * (1.0 + 1e-12) + ridge);
        inverse_diagonal(&dense)
    }
}

fn add_product(dense: &mut Array2<f64>, columns: &[u32], factor: ArrayView2<f64>) {
    // A single row is an outer product, too small to be worth packing for a matrix product.
    let product = (factor.nrows() != 1).then(|| factor.t().dot(&factor));
    for (i, &row) in columns.iter().enumerate() {
        for (j, &column) in columns.iter().enumerate() {
            dense[[row as usize, column as usize]] += match &product {
                Some(product) => product[[i, j]],
                None => factor[[0, i]] * factor[[0, j]],
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    #[test]
    fn dense_and_factored_sums_solve_the_same_system() {
        for dimension in [3, DENSE_LIMIT + 1] {
            // On columns 0 and 2, H + I is [[2, 1], [1, 6]], with determinant 11.
            let mut curvature = Curvature::zero(dimension);
            curvature.add_factor(&[0, 2], array![[1.0, 1.0], [0.0, 1.0]].view());
            curvature.add_factor(&[2], array![[3f64.sqrt()]].view());
            let mut right = vec![0.0; dimension];
            right[0] = 11.0;
            let solution = curvature.solve(1.0, &right, |_| true);
            assert!((solution[0] - 6.0).abs() < 1e-9 && (solution[2] + 1.0).abs() < 1e-9);
            assert!((curvature.inverse_diagonal(1.0)[2] - 2.0 / 11.0).abs() < 1e-9);
        }
    }
}
