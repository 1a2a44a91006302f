//! Tells an optimum from a slope that merely became too gentle to follow.
//!
//! Without a penalty, a log-linear loss can fall for ever along a ray. An optimiser then stops far
//! out on it, where the Hessian along the ray has all but vanished. So we project the weights onto
//! the directions with next to no curvature, and test the result on the loss itself.

use super::objective::Objective;
use crate::math::Curvature;
use crate::math::linear::{add_scaled, largest_magnitude};

/// Each pass keeps a share `FLAT / (FLAT + curvature)` of every eigenvector.
const FLAT: f64 = 0.05;
const PASSES: usize = 4;
/// How far along the ray to look: far enough that a loss with a minimum must have risen.
const REACH: f64 = 20.0;
/// A change in the loss that counts.
const NOTICEABLE: f64 = 1e-3;
/// The size of the weights at which slopes are probed, and the least slope that is not rounding.
const PROBE: f64 = 0.01;
const LEAST_SLOPE: f64 = 1e-9;

/// A weight that has moved this far along a flat direction did not get there by chance.
const FAR: f64 = 4.0;

/// The part of a vector that lies along directions with next to no curvature.
fn flat_part(vector: &[f64], curvature: &Curvature) -> Vec<f64> {
    (0..PASSES).fold(vector.to_vec(), |vector, _| {
        curvature.solve(FLAT, &vector, |_| true).iter().map(|entry| entry * FLAT).collect()
    })
}

/// Where no loss can be evaluated: the weights that have moved far from `start` along a flat ray.
pub(crate) fn runaway_weights(start: &[f64], weights: &[f64], curvature: &Curvature) -> Vec<usize> {
    let mut moved = weights.to_vec();
    add_scaled(&mut moved, -1.0, start);
    let ray = flat_part(&moved, curvature);
    (0..ray.len()).filter(|&index| ray[index].abs() > FAR).collect()
}

/// The weights that grow without bound, if any do.
///
/// `curvature` is the Hessian at `weights`. `loss` must fall for ever wherever the loss that was
/// minimised does; it may be that loss.
pub(crate) fn unbounded_weights(
    loss: &mut dyn Objective,
    weights: &[f64],
    curvature: &Curvature,
) -> Vec<usize> {
    let mut ray = flat_part(weights, curvature);
    let mut gradient = vec![0.0; weights.len()];
    // A weight that no clause uses is flat too. It differs in having no slope anywhere, so two
    // points with nothing special about them show which those are.
    let mut is_used = vec![false; weights.len()];
    for scale in [-PROBE, PROBE] {
        let point =
            Vec::from_iter((0..weights.len()).map(|index| scale * (1.0 + index as f64).sin()));
        loss.evaluate(&point, &mut gradient);
        is_used
            .iter_mut()
            .zip(&gradient)
            .for_each(|(used, slope)| *used |= slope.abs() > LEAST_SLOPE);
    }
    let least = 0.01 * largest_magnitude(&ray);
    for ((entry, weight), is_used) in ray.iter_mut().zip(weights).zip(is_used) {
        *entry = if is_used && entry.abs() > least.max(0.01 * weight.abs()) { *entry } else { 0.0 };
    }

    let here = loss.evaluate(weights, &mut gradient);
    let mut rise = |scale: f64, direction: &[f64]| {
        let mut moved = weights.to_vec();
        add_scaled(&mut moved, scale, direction);
        loss.evaluate(&moved, &mut gradient) - here
    };
    let length = largest_magnitude(&ray);
    let falls_for_ever =
        length > 0.0 && rise(REACH / length, &ray) < NOTICEABLE && rise(-1.0, &ray) > NOTICEABLE;
    (0..ray.len()).filter(|&index| falls_for_ever && ray[index] != 0.0).collect()
}
