//! How far some estimates of a gradient are from a reference.

use super::Trial;
use super::results::Accuracy;
use crate::math::linear::{add_scaled, dot};

/// A 95% interval reaches this many standard errors to each side.
const INTERVAL: f64 = 1.96;
/// An entry whose relative error never exceeds this is exact or constant, and only rounded.
const ROUNDING: f64 = 1e-8;

/// What estimates are judged against.
pub(super) enum Reference<'a> {
    Truth(&'a [f64]),
    /// The mean of independent estimates, by the methods that are named.
    Pool(String, Vec<&'a Trial>),
    /// For each estimate, the mean of the others.
    OtherRepeats,
}

/// The mean of independent estimates, and its variance by their stated errors.
fn pooled(trials: &[&Trial]) -> [Vec<f64>; 2] {
    let (share, count) = ((trials.len() as f64).recip(), trials[0].gradient.len());
    let (mut mean, mut variance) = (vec![0.0; count], vec![0.0; count]);
    for trial in trials {
        add_scaled(&mut mean, share, &trial.gradient);
        let errors = variance.iter_mut().zip(&trial.standard_errors);
        errors.for_each(|(sum, error)| *sum += (share * error).powi(2));
    }
    [mean, variance]
}

fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) =
        values.into_iter().fold((0.0, 0), |(sum, count), value| (sum + value, count + 1usize));
    (count > 0).then(|| sum / count as f64)
}

fn root_mean_square(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    mean(values.into_iter().map(|value| value * value)).map(f64::sqrt)
}

/// There must be a trial, and two for [`Reference::OtherRepeats`].
pub(super) fn accuracy(trials: &[Trial], reference: &Reference) -> Accuracy {
    let (repeats, entries) = (trials.len() as f64, 0..trials[0].gradient.len());
    let [average, variance] = pooled(&Vec::from_iter(trials));
    let (against, [centre, doubt]) = match reference {
        Reference::Truth(truth) => ("exact", [truth.to_vec(), vec![0.0; truth.len()]]),
        Reference::Pool(names, pool) => (names.as_str(), pooled(pool)),
        Reference::OtherRepeats => ("other repeats", [average.clone(), variance.clone()]),
    };
    let is_independent = !matches!(reference, Reference::OtherRepeats);
    // The reference for one entry of a trial, and its variance. A trial is left out of its own.
    let target = |trial: &Trial, at: usize| {
        if is_independent {
            return (centre[at], doubt[at]);
        }
        let others = repeats.powi(2) * doubt[at] - trial.standard_errors[at].powi(2);
        (
            (repeats * centre[at] - trial.gradient[at]) / (repeats - 1.0),
            others.max(0.0) / (repeats - 1.0).powi(2),
        )
    };
    let error = |trial: &Trial, at: usize| trial.gradient[at] - target(trial, at).0;
    let errors = || trials.iter().flat_map(|trial| entries.clone().map(|at| error(trial, at)));
    let varying = Vec::from_iter(entries.clone().filter(|&at| {
        trials.iter().any(|trial| error(trial, at).abs() > ROUNDING * (1.0 + centre[at].abs()))
    }));
    let covers = |trial: &Trial, at: usize| {
        let spread = (trial.standard_errors[at].powi(2) + target(trial, at).1).sqrt();
        f64::from(error(trial, at).abs() <= INTERVAL * spread)
    };
    let cosine = |trial: &Trial| {
        let wanted = Vec::from_iter(entries.clone().map(|at| target(trial, at).0));
        let lengths = [&wanted, &trial.gradient].map(|vector| dot(vector, vector).sqrt());
        (lengths[0].min(lengths[1]) > ROUNDING)
            .then(|| (dot(&wanted, &trial.gradient) / (lengths[0] * lengths[1])).clamp(-1.0, 1.0))
    };

    let is_sampled = trials[0].samples.is_some();
    let has_bias = is_sampled && is_independent;
    let offset = |at: usize| average[at] - centre[at];
    // With no bias, an offset's expected square is the variance of the average plus the reference's.
    let noise = |at: usize| {
        let squares = trials.iter().map(|trial| (trial.gradient[at] - average[at]).powi(2));
        (squares.sum::<f64>() / (repeats * (repeats - 1.0)) + doubt[at]).sqrt()
    };
    let stated = varying.iter().map(|&at| (offset(at), (variance[at] + doubt[at]).sqrt()));
    let scores = stated.filter(|(_, spread)| *spread > 0.0).map(|(offset, spread)| offset / spread);
    let outcomes = trials.iter().flat_map(|trial| varying.iter().map(|&at| covers(trial, at)));
    Accuracy {
        against: against.into(),
        rms_error: root_mean_square(errors()).unwrap_or(0.0),
        largest_error: errors().map(f64::abs).fold(0.0, f64::max),
        bias: root_mean_square(entries.clone().map(offset)).filter(|_| has_bias),
        bias_from_noise: root_mean_square(entries.clone().map(noise))
            .filter(|_| has_bias && trials.len() > 1),
        disagreement: root_mean_square(scores).filter(|_| has_bias),
        cosine: mean(trials.iter().filter_map(cosine)),
        coverage: mean(outcomes).filter(|_| is_sampled),
    }
}
