//! What a CRF holds, for [`inspect`](crate::inspect).

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::crf::{Format, Kind, Recipe};
use crate::job::crf::model::{Crf, weight_name};
use crate::job::inspection::{Contents, InputSettings, LabelWeights, Strongest};

/// The fields of a [`Recipe`] that are shown, under the names by which it is serialised.
#[derive(Deserialize)]
struct Shown {
    format: Format,
    template: Option<IgnoredAny>,
    schema: ShownColumns,
    inputs: Option<usize>,
}

#[derive(Deserialize)]
struct ShownColumns {
    label: Option<String>,
    sequence: Option<String>,
    /// Each with whether it is categorical.
    features: Option<Vec<(String, bool)>>,
}

fn input_settings(recipe: &Recipe) -> InputSettings {
    let Shown { format, template, schema, inputs } = serde_json::to_value(recipe)
        .and_then(serde_json::from_value)
        .expect("a recipe has these fields");
    let columns = |wanted: bool| {
        let all = schema.features.iter().flatten();
        all.filter(|(_, is_categorical)| *is_categorical == wanted)
            .map(|(name, _)| name.clone())
            .collect()
    };
    let has_words = matches!(format, Format::Columns | Format::Conllu);
    InputSettings {
        format: format.name(),
        template: template.map(|_| "custom").or(has_words.then_some("built-in")),
        input_columns: inputs,
        numeric: columns(false),
        categorical: columns(true),
        label: schema.label,
        sequence: schema.sequence,
    }
}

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
        let field = &self.0;
        let numbers: HashMap<&str, usize> = self.labels().zip(0..).collect();
        let mut by_label = vec![Strongest::new(most_by_label); field.vocabulary.labels.len()];
        let mut transitions = Strongest::new(most_transitions);
        for piece in field.pieces() {
            field.list(&piece, |position, feature, labels| {
                match (labels, field.weights[position]) {
                    ([], _) | (_, 0.0) => {}
                    ([label], weight) => by_label[numbers[label]].offer(weight, || feature.into()),
                    (_, weight) => transitions.offer(weight, || weight_name(feature, labels)),
                }
            });
        }
        let named = |(label, strongest): (&str, Strongest)| LabelWeights {
            label: label.into(),
            strongest: strongest.finish(),
        };
        let mut labels = Vec::from_iter(self.labels().zip(by_label).map(named));
        labels.sort_by(|left, right| left.label.cmp(&right.label));
        Contents::Crf {
            input: input_settings(&field.recipe),
            features: field.vocabulary.features.iter().map(|names| names.len()).sum(),
            labels,
            transitions: transitions.finish(),
        }
    }
}
