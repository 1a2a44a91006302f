//! The Hessian of a log-linear objective: a covariance matrix, summed over independent parts.
//!
//! Each part has a few *statistics* `s`, such as its violated clauses of each class, and its
//! features are `A's` for a sparse `A`. With many weights, `A' Cov(s) A` is never multiplied out.

use std::sync::Arc;

use ndarray::{Array2, ArrayView1, ArrayView2, ShapeBuilder};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cholesky::inverse_diagonal;
use super::linear::{add_scaled, dot};
use super::{Draws, Rows};
use crate::cluster::Cluster;

/// Up to this dimension the sum is kept as one matrix; beyond it, as its parts.
pub(crate) const DENSE_LIMIT: usize = 256;
/// Reweighting is tempered until the log weights of the draws have at most this standard deviation.
const WIDEST_TILT: f64 = 0.8;

/// An approximate solve stops at a turn that gains less than this share of the mean turn.
const LEAST_GAIN: f64 = 0.1;

/// For each statistic, what one unit of it adds to each feature.
pub(crate) type Basis = Arc<Rows<(u32, f64)>>;

/// What a [`Curvature`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// Choosing steps. With many weights, parts may be approximated.
    Steps,
    /// The same, with the draws kept for [`Curvature::remainder`].
    Reweighting,
    /// Inverting it. It is one matrix, whatever its size.
    Errors,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Spread {
    Independent,
    /// `F`, where the covariance is `F'F`.
    Factor(Array2<f64>),
    Draws(Draws),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Part {
    basis: Basis,
    variances: Vec<f64>,
    spread: Spread,
}

impl Part {
    fn fits(&self, dimension: usize) -> bool {
        let statistics = self.variances.len();
        let has_spread = match &self.spread {
            Spread::Independent => true,
            Spread::Factor(factor) => factor.ncols() == statistics,
            Spread::Draws(Draws { count, deviations }) => {
                *count > 0
                    && statistics > 0
                    && count.checked_mul(statistics) == Some(deviations.len())
            }
        };
        has_spread
            && self.basis.is_sound()
            && self.basis.len() == statistics
            && self.basis.items().iter().all(|&(weight, _)| (weight as usize) < dimension)
    }

    /// `A vector`.
    fn project(&self, vector: &[f64]) -> Vec<f64> {
        let entry = |&(weight, factor): &(u32, f64)| factor * vector[weight as usize];
        self.basis.iter().map(|row| row.iter().map(entry).sum()).collect()
    }

    /// This part of [`Curvature::remainder`], with the gradient in terms of the statistics.
    fn remainder(&self, step: &[f64], tilt: Option<f64>) -> (f64, Vec<f64>) {
        let mut step = self.project(step);
        let (cushion, value, mut slopes) = match &self.spread {
            Spread::Independent => (1.0, 0.0, vec![0.0; step.len()]),
            Spread::Factor(factor) => {
                let image = factor.dot(&ArrayView1::from(&step));
                (0.0, image.dot(&image) / 2.0, factor.t().dot(&image).to_vec())
            }
            Spread::Draws(draws) => {
                let (value, factors) = reweighted(draws.scores(&step), tilt);
                // A sample of n draws of p statistics understates some variances by a share of
                // about sqrt(p / n), and a step along those directions would overshoot.
                let cushion = (step.len() as f64 / draws.count as f64).sqrt().min(1.0);
                let cushion = if step.len() > DENSE_LIMIT { cushion } else { 0.0 };
                (cushion, value, draws.sums(&factors))
            }
        };
        for ((slope, entry), variance) in slopes.iter_mut().zip(&mut step).zip(&self.variances) {
            *slope += cushion * variance * *entry;
            *entry *= cushion * variance * *entry / 2.0;
        }
        (value + step.iter().sum::<f64>(), slopes)
    }
}

/// `log mean exp(-tilt * score) / tilt^2`, or with no tilt its limit, half the mean square; and its
/// derivative by each score.
fn reweighted(mut scores: Vec<f32>, tilt: Option<f64>) -> (f64, Vec<f32>) {
    let count = scores.len() as f64;
    let Some(tilt) = tilt else {
        let squares: f64 = scores.iter().map(|&score| f64::from(score).powi(2)).sum();
        scores.iter_mut().for_each(|score| *score /= count as f32);
        return (squares / count / 2.0, scores);
    };
    let lowest = f64::from(scores.iter().copied().fold(0.0, f32::min));
    let masses: Vec<f64> =
        scores.iter().map(|&score| (tilt * (lowest - f64::from(score))).exp()).collect();
    let total: f64 = masses.iter().sum();
    // The deviations add up to zero, so a constant can be taken off, which spares `f32` a cancellation.
    let factors = masses.iter().map(|mass| ((count.recip() - mass / total) / tilt) as f32);
    (((total / count).ln() - tilt * lowest) / (tilt * tilt), factors.collect())
}

/// A positive semidefinite matrix `H`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Curvature {
    dimension: usize,
    purpose: Purpose,
    dense: Option<Array2<f64>>,
    parts: Vec<Part>,
    /// Coordinates whose rows and columns count as zero.
    frozen: Vec<usize>,
    /// What the parts are multiplied by.
    scale: f64,
    /// The ranks whose parts add up to the whole, if any has some.
    #[serde(skip)]
    cluster: Cluster,
}

impl Default for Curvature {
    fn default() -> Self {
        Self::zero(0, Purpose::Steps)
    }
}

impl Curvature {
    pub fn zero(dimension: usize, purpose: Purpose) -> Self {
        let is_dense = dimension <= DENSE_LIMIT || purpose == Purpose::Errors;
        let dense = is_dense.then(|| Array2::zeros((dimension, dimension)));
        Self {
            dimension,
            purpose,
            dense,
            parts: Vec::new(),
            frozen: Vec::new(),
            scale: 1.0,
            cluster: Cluster::default(),
        }
    }

    /// Whether one that was read from a checkpoint has this many rows and columns.
    pub fn fits(&self, dimension: usize) -> bool {
        self.dimension == dimension
            && self.dense.as_ref().is_none_or(|dense| dense.dim() == (dimension, dimension))
            && self.frozen.iter().all(|&coordinate| coordinate < dimension)
            && self.parts.iter().all(|part| part.fits(dimension))
    }

    /// If not, a part whose covariance is dear may be added as [independent](Self::add_independent).
    pub fn wants_precision(&self) -> bool {
        self.dense.is_some()
    }

    pub fn can_reweight(&self) -> bool {
        self.purpose == Purpose::Reweighting
    }

    /// Whether it is one matrix and nothing else.
    pub fn is_invertible(&self) -> bool {
        self.dense.is_some() && self.parts.is_empty() && self.cluster.is_alone()
    }

    /// Adds statistics that have these variances and are not correlated.
    pub fn add_independent(&mut self, basis: &Basis, variances: Vec<f64>) {
        let Some(dense) = &mut self.dense else {
            return self.parts.push(Part {
                basis: basis.clone(),
                variances,
                spread: Spread::Independent,
            });
        };
        for (entries, variance) in basis.iter().zip(variances) {
            for &(row, left) in entries {
                for &(column, right) in entries {
                    dense[[row as usize, column as usize]] += variance * left * right;
                }
            }
        }
    }

    /// Adds statistics whose covariance is `F'F`.
    pub fn add_factor(&mut self, basis: &Basis, factor: Array2<f64>) {
        match &mut self.dense {
            Some(dense) => add_product(dense, basis, factor.view()),
            None => {
                // A checkpoint restores arrays by rows, and the order of a product's sums follows
                // the layout.
                let factor = factor.as_standard_layout().into_owned();
                let variances = factor.columns().into_iter().map(|column| column.dot(&column));
                let (basis, variances) = (basis.clone(), variances.collect());
                self.parts.push(Part { basis, variances, spread: Spread::Factor(factor) });
            }
        }
    }

    /// Adds sampled statistics.
    pub fn add_draws(&mut self, basis: &Basis, variances: Vec<f64>, draws: Draws) {
        match &mut self.dense {
            Some(dense) if self.purpose != Purpose::Reweighting => {
                add_product(dense, basis, draws.factor().view());
            }
            _ => self.parts.push(Part {
                basis: basis.clone(),
                variances,
                spread: Spread::Draws(draws),
            }),
        }
    }

    pub fn add(&mut self, other: Self) {
        if let (Some(dense), Some(other)) = (&mut self.dense, &other.dense) {
            *dense += other;
        }
        self.parts.extend(other.parts);
    }

    /// Takes off a smaller matrix. Both must be for [`Purpose::Errors`].
    pub fn subtract(&mut self, other: &Self) {
        if let (Some(dense), Some(other)) = (&mut self.dense, &other.dense) {
            *dense -= other;
        }
    }

    /// Makes it `scale` times the sum over these ranks. Parts stay where they are, so products with
    /// them are then collective calls.
    pub fn spread_over(&mut self, cluster: &Cluster, scale: f64) {
        if let Some(entries) = self.dense.as_mut().and_then(Array2::as_slice_mut) {
            cluster.sum(entries);
            entries.iter_mut().for_each(|entry| *entry *= scale);
        }
        self.scale = scale;
        self.rejoin(cluster);
    }

    /// Finds the other ranks' parts, as after reading it from a checkpoint.
    pub fn rejoin(&mut self, cluster: &Cluster) {
        if cluster.any(!self.parts.is_empty()) {
            self.cluster = cluster.clone();
        }
    }

    /// Whether products with it are collective calls, which threads must not make.
    pub fn is_spread(&self) -> bool {
        !self.cluster.is_alone()
    }

    /// Makes these rows and columns zero.
    pub fn freeze(&mut self, coordinates: &[usize]) {
        self.frozen = coordinates.to_vec();
        if let Some(dense) = &mut self.dense {
            for &coordinate in coordinates {
                dense.row_mut(coordinate).fill(0.0);
                dense.column_mut(coordinate).fill(0.0);
            }
        }
    }

    /// How far the loss at `step` lies above its tangent. It overwrites `gradient` with the gradient
    /// of that. Without `tilts` this is `step' H step / 2`. With them, a sampled part has instead
    /// `log E[exp(-t step.v)] / t^2` over its draws, with `v` centred: at `t = 1`, the likelihood of
    /// the reweighted sample (Geyer and Thompson, 1992), and as `t` falls, the quadratic again.
    pub fn remainder(&self, step: &[f64], tilts: Option<&[f64]>, gradient: &mut [f64]) -> f64 {
        gradient.fill(0.0);
        let mut value = 0.0;
        let solve = |(at, part): (usize, &Part)| part.remainder(step, tilts.map(|tilts| tilts[at]));
        let solved: Vec<_> = self.parts.par_iter().enumerate().map(solve).collect();
        for (part, (share, slopes)) in self.parts.iter().zip(solved) {
            value += self.scale * share;
            for (entries, slope) in part.basis.iter().zip(slopes) {
                entries.iter().for_each(|&(weight, factor)| {
                    gradient[weight as usize] += self.scale * factor * slope
                });
            }
        }
        self.cluster.sum(gradient);
        value = self.cluster.total(value);
        for ((slope, entry), row) in
            gradient.iter_mut().zip(step).zip(self.dense.iter().flat_map(|dense| dense.rows()))
        {
            let product = row.dot(&ArrayView1::from(step));
            *slope += product;
            value += entry * product / 2.0;
        }
        self.frozen.iter().for_each(|&coordinate| gradient[coordinate] = 0.0);
        value
    }

    /// For each part, the largest tilt at which many of its draws still count after such a step.
    pub fn tilts(&self, step: &[f64]) -> Vec<f64> {
        let tilt =
            |part: &Part| (WIDEST_TILT / (2.0 * part.remainder(step, None).0).sqrt()).min(1.0);
        self.parts.iter().map(tilt).collect()
    }

    /// Exact for one matrix. For parts, it is as if their statistics were not correlated.
    pub fn diagonal(&self) -> Vec<f64> {
        let mut diagonal = vec![0.0; self.dimension];
        for part in &self.parts {
            for (entries, variance) in part.basis.iter().zip(&part.variances) {
                for &(weight, factor) in entries {
                    diagonal[weight as usize] += self.scale * variance * factor * factor;
                }
            }
        }
        self.cluster.sum(&mut diagonal);
        diagonal
            .iter_mut()
            .zip(self.dense.iter().flat_map(|dense| dense.diag()))
            .for_each(|(sum, entry)| *sum += entry);
        self.frozen.iter().for_each(|&coordinate| diagonal[coordinate] = 0.0);
        diagonal
    }

    /// Solves `(H + ridge I) x = right` by conjugate gradients with Jacobi preconditioning, on
    /// the coordinates that are `free`. The others stay zero. `ridge` must be positive.
    ///
    /// A step needs no more digits than its Hessian has. So where that is dear and approximate, this
    /// stops once a turn adds little to `x . right` against the mean turn (Nash and Sofer, 1990).
    pub fn solve(&self, ridge: f64, right: &[f64], free: impl Fn(usize) -> bool) -> Vec<f64> {
        let least_gain = if self.dense.is_some() { 0.0 } else { LEAST_GAIN };
        let inverse: Vec<f64> = (self.diagonal().iter().enumerate())
            .map(|(index, value)| if free(index) { (value + ridge).recip() } else { 0.0 })
            .collect();
        let zeros = || vec![0.0; self.dimension];
        let (mut solution, mut direction, mut product) = (zeros(), zeros(), zeros());
        let mut residual = right.to_vec();
        let (mut first, mut previous, mut gains) = (None, f64::INFINITY, [0.0; 3]);
        for turn in 1..=(4 * self.dimension + 10).min(500) {
            let size: f64 = residual.iter().zip(&inverse).map(|(r, m)| r * r * m).sum();
            if size <= 1e-14 * *first.get_or_insert(size) {
                break;
            }
            for ((direction, residual), inverse) in
                direction.iter_mut().zip(&residual).zip(&inverse)
            {
                *direction = residual * inverse + size / previous * *direction;
            }
            self.remainder(&direction, None, &mut product);
            add_scaled(&mut product, ridge, &direction);
            let step = size / dot(&direction, &product);
            if !(step.is_finite() && step > 0.0) {
                break;
            }
            add_scaled(&mut solution, step, &direction);
            add_scaled(&mut residual, -step, &product);
            previous = size;
            gains = [gains[1], gains[2], gains[2] + step * size];
            if turn as f64 * (gains[2] - gains[0]) / 2.0 < least_gain * gains[2] {
                break;
            }
        }
        solution
    }

    /// The diagonal of `(H + ridge I)^-1`, in cubic time, if it [is one matrix](Self::is_invertible).
    pub fn inverse_diagonal(&self, ridge: f64) -> Vec<f64> {
        let mut dense = self.dense.clone().unwrap_or_default();
        // The relative part keeps the factorisation going past columns that repeat others.
        dense.diag_mut().mapv_inplace(|value| value * (1.0 + 1e-12) + ridge);
        inverse_diagonal(dense)
    }
}

/// `dense += A'F'FA`.
fn add_product(dense: &mut Array2<f64>, basis: &Basis, factor: ArrayView2<f64>) {
    let mut used: Vec<u32> = basis.items().iter().map(|entry| entry.0).collect();
    used.sort_unstable();
    used.dedup();
    let mut image = Array2::zeros((factor.nrows(), used.len()).f());
    for (entries, column) in basis.iter().zip(factor.columns()) {
        for &(weight, scale) in entries {
            image
                .column_mut(used.partition_point(|&other| other < weight))
                .scaled_add(scale, &column);
        }
    }
    // A single row is an outer product, too small to be worth packing for a matrix product.
    let product = (image.nrows() != 1).then(|| image.t().dot(&image));
    for (i, &row) in used.iter().enumerate() {
        for (j, &column) in used.iter().enumerate() {
            dense[[row as usize, column as usize]] += match &product {
                Some(product) => product[[i, j]],
                None => image[[0, i]] * image[[0, j]],
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    fn basis(rows: &[&[(u32, f64)]]) -> Basis {
        let mut basis = Rows::default();
        rows.iter().for_each(|row| basis.push(row.iter().copied()));
        Arc::new(basis)
    }

    #[test]
    fn one_matrix_and_its_parts_solve_the_same_system() {
        for purpose in [Purpose::Steps, Purpose::Errors] {
            // On columns 0 and 2, H + I is [[2, 1], [1, 6]], with determinant 11.
            let mut curvature = Curvature::zero(DENSE_LIMIT + 1, purpose);
            let sum_and_second = basis(&[&[(0, 1.0), (2, 1.0)], &[(2, 0.5)]]);
            curvature.add_factor(&sum_and_second, array![[1.0, 0.0], [0.0, 2.0]]);
            curvature.add_independent(&basis(&[&[(2, 2.0)]]), vec![0.75]);
            let mut right = vec![0.0; DENSE_LIMIT + 1];
            right[0] = 11.0;
            let solution = curvature.solve(1.0, &right, |_| true);
            assert!((solution[0] - 6.0).abs() < 1e-9 && (solution[2] + 1.0).abs() < 1e-9);
            if purpose == Purpose::Errors {
                assert!((curvature.inverse_diagonal(1.0)[2] - 2.0 / 11.0).abs() < 1e-9);
            }
        }
    }

    #[test]
    fn a_reweighted_coin_has_its_log_partition_function() {
        let draws = Draws { count: 64, deviations: [-0.5, 0.5].repeat(32) };
        let mut curvature = Curvature::zero(1, Purpose::Reweighting);
        curvature.add_draws(&basis(&[&[(0, 1.0)]]), vec![0.25], draws);
        let mut slope = [0.0];
        let value = curvature.remainder(&[3.0], Some(&[1.0]), &mut slope);
        assert!((value - 1.5f64.cosh().ln()).abs() < 1e-6);
        assert!((slope[0] - 1.5f64.tanh() / 2.0).abs() < 1e-6);
        assert!((curvature.remainder(&[3.0], None, &mut slope) - 9.0 / 8.0).abs() < 1e-6);
    }

    #[test]
    fn a_part_with_wrong_offsets_or_weights_does_not_fit() {
        let fits = |starts: Vec<u32>, weight: u32| {
            let mut curvature = Curvature::zero(DENSE_LIMIT + 1, Purpose::Steps);
            let basis = Rows::from_parts(starts, vec![(weight, 1.0)]).into();
            curvature.parts.push(Part { basis, variances: vec![1.0], spread: Spread::Independent });
            curvature.fits(DENSE_LIMIT + 1)
        };
        assert_eq!(
            [fits(vec![0, 1], 3), fits(vec![0, 9], 3), fits(vec![2, 1], 3), fits(vec![0, 1], 999)],
            [true, false, false, false]
        );
    }
}
