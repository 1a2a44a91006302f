//! How probabilities match the truth at each threshold, and in each band.

use super::atoms::{Ranking, Threshold};

/// The steps of recall at which precision is kept, and the bands of probability.
const STEPS: f64 = 200.0;
const BANDS: usize = 10;

pub(crate) struct Curves {
    /// Recall and precision, as the threshold falls.
    pub precision: Vec<(f64, f64)>,
    /// For each band that has atoms: their mean probability, and the share of them that are true.
    pub calibration: Vec<(f64, f64)>,
}

impl Curves {
    pub fn new(ranking: &Ranking) -> Self {
        let true_atoms = ranking.0.last().map_or(0, |last| last.hits);
        let mut precision = Vec::<(f64, f64)>::new();
        let (mut bands, mut before) = ([[0.0; 3]; BANDS], Threshold::default());
        for &threshold in &ranking.0 {
            let recall = threshold.hits as f64 / true_atoms as f64;
            let reached = precision.last().map_or(0.0, |last| last.0);
            // A step, as average precision takes it: ties have no order to interpolate by.
            if (recall * STEPS).floor() > (reached * STEPS).floor() {
                precision.extend([reached, recall].map(|recall| (recall, threshold.precision())));
            }
            let atoms = (threshold.seen - before.seen) as f64;
            let [count, expected, hits] =
                &mut bands[((threshold.probability * BANDS as f64) as usize).min(BANDS - 1)];
            *count += atoms;
            *expected += atoms * threshold.probability;
            *hits += (threshold.hits - before.hits) as f64;
            before = threshold;
        }
        let filled = bands.into_iter().filter(|band| band[0] > 0.0);
        Self {
            precision,
            calibration: filled
                .map(|[count, expected, hits]| (expected / count, hits / count))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curves_step_at_ties_and_pool_bands() {
        let pairs = vec![(0.5, true), (1.0, true), (0.5, false), (0.25, true), (0.5625, false)];
        let curves = Curves::new(&Ranking::new(pairs));
        let (third, two) = (1.0 / 3.0, 2.0 / 3.0);
        let steps = [(0.0, 1.0), (third, 1.0), (third, 0.5), (two, 0.5), (two, 0.6), (1.0, 0.6)];
        assert_eq!(curves.precision, steps);
        assert_eq!(curves.calibration, [(0.25, 1.0), (1.5625 / 3.0, third), (1.0, 1.0)]);
    }
}
