//! Sampled numbers, and the errors in them.

/// A probability, with the standard error that sampling left in it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The probability that the atom is true.
    pub probability: f64,
    /// Zero where inference was exact.
    pub standard_error: f64,
}

/// The standard error of each of `count` means, from vectors that are distributed like their errors.
pub(crate) fn standard_errors(noise: &[Vec<f64>], count: usize) -> Vec<f64> {
    let squares = |index: usize| noise.iter().fold(0.0, |sum, errors| sum + errors[index].powi(2));
    (0..count).map(|index| (squares(index) / noise.len().max(1) as f64).sqrt()).collect()
}
