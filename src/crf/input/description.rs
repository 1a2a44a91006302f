//! A recipe, as `inspect` shows it.

use serde::Serialize;

use super::format::Format;
use super::recipe::Recipe;

/// How a CRF turns its input into features.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InputSettings {
    /// The training data's format, as a job file spells it.
    pub format: &'static str,
    /// For columns and CoNLL-U: `built-in`, or `custom` if the job gave one.
    pub template: Option<&'static str>,
    /// In column input, how many columns precede the label.
    pub input_columns: Option<usize>,
    /// The label's column, if the job named it.
    pub label: Option<String>,
    /// The CSV column that names each row's sequence.
    pub sequence: Option<String>,
    /// The CSV columns that hold numbers.
    pub numeric: Vec<String>,
    /// The CSV columns that hold categories.
    pub categorical: Vec<String>,
}

impl Recipe {
    pub fn settings(&self) -> InputSettings {
        let columns = |wanted: bool| {
            let all = self.schema.features.iter().flatten();
            all.filter(|(_, is_categorical)| *is_categorical == wanted)
                .map(|(name, _)| name.clone())
                .collect()
        };
        let has_words = matches!(self.format, Format::Columns | Format::Conllu);
        InputSettings {
            format: self.format.name(),
            template: self.template.as_ref().map(|_| "custom").or(has_words.then_some("built-in")),
            input_columns: self.inputs,
            label: self.schema.label.clone(),
            sequence: self.schema.sequence.clone(),
            numeric: columns(false),
            categorical: columns(true),
        }
    }
}
