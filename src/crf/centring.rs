//! Trains a logistic model on centred columns.
//!
//! A column such as a year or a timestamp is nearly a multiple of the bias, which leaves optimisers
//! on a plateau. Since `b + w x = (b + w m) + w (x - m)` and the bias has no penalty, subtracting
//! the column's mean `m` changes neither the objective nor any other weight.

use super::corpus::{Corpus, NODES};
use super::field::Field;

/// For each weight of a centred column: its position, its label's bias's, and the column's mean.
#[derive(Default)]
pub(crate) struct Centring(Vec<(usize, usize, f64)>);

impl Centring {
    /// Centres the features that every row has, once.
    pub fn apply(field: &Field, corpus: &mut Corpus) -> Self {
        let (rows, table, layer) =
            (corpus.len(), &field.shape.tables[NODES], &mut corpus.layers[NODES]);
        let Some(bias) = field.logistic_bias().filter(|_| !layer.values.is_empty()) else {
            return Self::default();
        };
        // A feature's count keeps pace with the rows only for as long as each has it exactly once.
        let mut totals = vec![(0, 0.0); table.feature_count()];
        for row in 0..rows {
            for position in layer.features.span(row) {
                let (count, sum) = &mut totals[layer.features.items()[position] as usize];
                *count = if *count == row { row + 1 } else { usize::MAX };
                *sum += layer.values[position];
            }
        }
        let (mut means, mut shifts) = (vec![0.0; totals.len()], Vec::new());
        for feature in
            (0..totals.len()).filter(|&feature| feature != bias && totals[feature].0 == rows)
        {
            let biases: Option<Vec<usize>> =
                table.labellings(feature).map(|label| table.weight(bias, label)).collect();
            if let Some(biases) = biases {
                means[feature] = totals[feature].1 / rows as f64;
                shifts.extend(
                    table
                        .weights_of(feature)
                        .zip(biases)
                        .map(|(weight, bias)| (weight, bias, means[feature])),
                );
            }
        }
        layer
            .values
            .iter_mut()
            .zip(layer.features.items())
            .for_each(|(value, &feature)| *value -= means[feature as usize]);
        Self(shifts)
    }

    /// Weights for the columns as they were read, turned into weights for the centred ones.
    pub fn centred(&self, weights: Vec<f64>) -> Vec<f64> {
        self.shifted(weights, 1.0)
    }

    /// The reverse.
    pub fn restored(&self, weights: Vec<f64>) -> Vec<f64> {
        self.shifted(weights, -1.0)
    }

    fn shifted(&self, mut weights: Vec<f64>, sign: f64) -> Vec<f64> {
        self.0
            .iter()
            .for_each(|&(weight, bias, mean)| weights[bias] += sign * mean * weights[weight]);
        weights
    }
}
