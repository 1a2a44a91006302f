//! What a CRF holds, for [`inspect`](crate::inspect).

use super::model::Crf;
use crate::crf::{Kind, NODES};
use crate::job::inspection::{Contents, LabelWeights};
use crate::job::results::Weight;

impl Crf {
    pub(in crate::job) fn kind(&self) -> Kind {
        self.0.recipe.kind()
    }

    pub(in crate::job) fn weight_values(&self) -> &[f64] {
        &self.0.weights
    }

    /// With at most this many transitions, and this many weights for each label.
    pub(in crate::job) fn contents(
        &self,
        most_transitions: usize,
        most_by_label: usize,
    ) -> Contents {
        let (field, names) = (&self.0, &self.0.vocabulary.features);
        let weight = |(feature, weight)| Weight::plain((names[NODES].name(feature), weight));
        let named = |(label, strongest): (&str, Vec<_>)| LabelWeights {
            label: label.into(),
            strongest: strongest.into_iter().map(weight).collect(),
        };
        let mut labels =
            Vec::from_iter(self.labels().zip(field.strongest_by_label(most_by_label)).map(named));
        labels.sort_by(|left, right| left.label.cmp(&right.label));
        let transitions =
            field.strongest(most_transitions, 2).into_iter().filter(|(_, weight)| *weight != 0.0);
        Contents::Crf {
            input: field.recipe.settings(),
            features: names.iter().map(|names| names.len()).sum(),
            labels,
            transitions: transitions.map(Weight::plain).collect(),
        }
    }
}
