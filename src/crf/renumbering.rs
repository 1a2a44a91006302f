//! Numbers a part of a corpus as reading it from a file of its own would.

use super::corpus::{Corpus, Layer, PLACEHOLDERS, Vocabulary};
use crate::math::Rows;
use crate::names::Names;

impl Corpus {
    /// As training data: with a vocabulary of just the names that it uses, by first appearance.
    /// `names` is the one that it has now.
    pub fn for_training(mut self, names: &Vocabulary) -> (Self, Vocabulary) {
        let mut labels = Names::default();
        self.renumber_labels(&names.labels, &mut labels);
        let mut features = vec![Names::default(); self.layers.len()];
        for ((layer, old), new) in self.layers.iter_mut().zip(&names.features).zip(&mut features) {
            let mut number = remembering(old, |name| new.intern(name));
            layer.features.for_each_row_mut(|row| row.iter_mut().for_each(|at| *at = number(*at)));
            let mut number = remembering(&names.labels, |name| labels.intern(name));
            layer.labels.iter_mut().for_each(|label| *label = number(*label));
        }
        (self, Vocabulary { labels, features })
    }

    /// As data to score: with a model's features and no others. The labels are the model's,
    /// followed by any that it lacks.
    pub fn for_scoring(mut self, names: &Vocabulary, known: &Vocabulary) -> (Self, Names) {
        let mut labels = known.labels.clone();
        self.renumber_labels(&names.labels, &mut labels);
        for ((layer, old), new) in self.layers.iter_mut().zip(&names.features).zip(&known.features)
        {
            *layer = layer.keeping(
                remembering(old, |name| new.find(name)),
                remembering(&names.labels, |name| known.labels.find(name)),
            );
        }
        self.layers.truncate(known.features.len());
        self.widen(known.features.len());
        self.drop_unweighted(known);
        (self, labels)
    }

    /// Makes unknown the nodes with a placeholder among their labels, and returns the names that
    /// remain. The first `known` of `names` are a model's, and keep their numbers.
    pub fn forget_placeholders(&mut self, names: Names, known: usize) -> Names {
        let is_label =
            |number: usize| number < known || !PLACEHOLDERS.contains(&names.name(number));
        if (known..names.len()).all(is_label) {
            return names;
        }
        let kept: Names = (0..names.len())
            .filter(|&number| is_label(number))
            .map(|number| names.name(number))
            .collect();
        let mut labels = Rows::default();
        for given in self.labels.iter() {
            let found: Option<Vec<u32>> =
                given.iter().map(|&label| kept.find(names.name(label as usize))).collect();
            labels.push(found.unwrap_or_default());
        }
        self.labels = labels;
        kept
    }

    fn renumber_labels(&mut self, old: &Names, new: &mut Names) {
        let mut number = remembering(old, |name| new.intern(name));
        self.labels.for_each_row_mut(|row| {
            row.iter_mut().for_each(|label| *label = number(*label));
            row.sort_unstable();
        });
    }
}

impl Layer {
    /// Without the features that have no new number, and the indicators of labels that have none.
    fn keeping(
        &self,
        mut feature: impl FnMut(u32) -> Option<u32>,
        mut label: impl FnMut(u32) -> Option<u32>,
    ) -> Self {
        let mut kept = Self::default();
        for instance in 0..self.ends.len() {
            for site in self.sites(instance) {
                if site < self.nodes.len() {
                    let labels = self.labels.get(self.nodes.span(site)).unwrap_or_default();
                    let labels: Option<Vec<u32>> = labels.iter().map(|&old| label(old)).collect();
                    let Some(labels) = labels else { continue };
                    kept.labels.extend(labels);
                    kept.nodes.push(self.nodes[site].iter().copied());
                }
                let Self { features, values, .. } = &mut kept;
                features.push(self.features.span(site).filter_map(|position| {
                    let number = feature(self.features.items()[position])?;
                    values.extend(self.values.get(position));
                    Some(number)
                }));
            }
            kept.ends.push(kept.features.len() as u32);
        }
        kept
    }
}

/// A function of a name as one of its number, which asks about each name once.
fn remembering<T: Copy>(names: &Names, mut of: impl FnMut(&str) -> T) -> impl FnMut(u32) -> T {
    let mut answers = vec![None; names.len()];
    move |number| *answers[number as usize].get_or_insert_with(|| of(names.name(number as usize)))
}
