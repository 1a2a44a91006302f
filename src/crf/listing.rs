//! A model's largest weights, and its weights by label, for people to read.

use rayon::prelude::*;

use super::corpus::{NODES, PAIRS};
use super::field::{Field, Piece, weight_name};
use crate::math::Strongest;

/// The weight of one label followed by another, if there is one.
pub(crate) type PairWeight<'a> = Box<dyn Fn(usize, usize) -> Option<f64> + 'a>;

impl Field {
    /// Each weight of a single label, after its feature and that label.
    pub fn node_weights(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let table = &self.shape.tables[NODES];
        (0..table.feature_count()).flat_map(move |feature| {
            let weights = table.labellings(feature).zip(&self.weights[table.weights_of(feature)]);
            weights.map(move |(label, &weight)| (feature, label, weight))
        })
    }

    /// For each label, the features of its `count` largest weights other than zero, largest first.
    pub fn strongest_by_label(&self, count: usize) -> Vec<Vec<(usize, f64)>> {
        let mut all = vec![Strongest::new(count); self.shape.labels];
        let weights = self.node_weights().filter(|weight| weight.2 != 0.0);
        weights.for_each(|(feature, label, weight)| all[label].offer(weight, || feature));
        all.into_iter().map(Strongest::finish).collect()
    }

    /// The names of the `count` largest weights that join at least this many labels, largest first.
    pub fn strongest(&self, count: usize, least_labels: usize) -> Vec<(String, f64)> {
        let search = |piece: &Piece| {
            let mut strongest = Strongest::new(count);
            self.list(piece, |position, feature, labels| {
                if labels.len() >= least_labels {
                    strongest.offer(self.weights[position], || weight_name(feature, labels));
                }
            });
            strongest.finish()
        };
        Strongest::among(count, self.pieces().par_iter().flat_map_iter(search).collect::<Vec<_>>())
    }

    /// The plain transitions, which have no name, and then the features of pairs, commonest first.
    pub fn pair_weights(&self) -> impl Iterator<Item = (&str, PairWeight<'_>)> {
        let plain = (0..self.shape.transitions.feature_count())
            .map(|feature| ("", &self.shape.transitions, feature));
        let named = self.vocabulary.features[PAIRS]
            .iter()
            .enumerate()
            .map(|(feature, name)| (name, &self.shape.tables[PAIRS], feature));
        let weighted =
            plain.chain(named).filter(|(_, table, feature)| !table.weights_of(*feature).is_empty());
        weighted.map(move |(name, table, feature)| {
            let weight = move |from, to| {
                Some(self.weights[table.weight(feature, from * self.shape.labels + to)?])
            };
            (name, Box::new(weight) as PairWeight)
        })
    }
}
