//! One variable's scores and probabilities, state by state.

pub(super) fn largest(values: &[f64]) -> f64 {
    values.iter().fold(f64::NEG_INFINITY, |largest, &value| largest.max(value))
}

/// Scales masses to add up to one, unless all are zero. Returns their sum.
pub(super) fn normalize(masses: &mut [f64]) -> f64 {
    let sum: f64 = masses.iter().sum();
    let scale = if sum > 0.0 { sum.recip() } else { 0.0 };
    masses.iter_mut().for_each(|mass| *mass *= scale);
    sum
}

/// Turns scores into probabilities, or zeros if all are forbidden. Returns the largest score and
/// the sum of `exp(score - largest)`.
pub(super) fn soften(scores: &mut [f64]) -> (f64, f64) {
    let shift = largest(scores).max(f64::MIN);
    scores.iter_mut().for_each(|score| *score = (*score - shift).exp());
    (shift, normalize(scores))
}

/// The state at which the distribution function passes `level`. It never has probability zero,
/// even if rounding leaves the total under the level, unless every state has.
pub(super) fn pick(probabilities: &[f64], mut level: f64) -> u32 {
    let mut picked = 0;
    for (state, &probability) in (0..).zip(probabilities).filter(|(_, mass)| **mass > 0.0) {
        picked = state;
        level -= probability;
        if level < 0.0 {
            break;
        }
    }
    picked
}
