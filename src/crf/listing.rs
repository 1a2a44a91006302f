//! A model's weights by label, for people to read.

use super::corpus::{NODES, PAIRS};
use super::field::Field;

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
        let mut all = vec![Vec::<(usize, f64)>::new(); self.shape.labels];
        let mut floors = vec![0.0; self.shape.labels];
        self.node_weights().for_each(|(feature, label, weight)| {
            if weight.abs() > floors[label] {
                let best = &mut all[label];
                best.insert(
                    best.partition_point(|other| other.1.abs() >= weight.abs()),
                    (feature, weight),
                );
                best.truncate(count);
                floors[label] =
                    best.last().filter(|_| best.len() == count).map_or(0.0, |last| last.1.abs());
            }
        });
        all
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
