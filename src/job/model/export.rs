//! A model in another tool's format.

use std::path::Path;
use std::str::FromStr;

use super::Opened;
use crate::error::{Error, Result};
use crate::job::progress::{Event, Progress};
use crate::mln::Program;
use crate::report::{Cell, csv};
use crate::source::Source;

/// What [`export`] can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// CRFsuite's binary model, for a chain CRF or a logistic model.
    Crfsuite,
    /// A table of the weights, which `train.init` reads.
    Csv,
    /// A Markov logic network's weighted rules.
    Mln,
}

impl FromStr for ExportFormat {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        match name.to_lowercase().as_str() {
            "crfsuite" => Ok(Self::Crfsuite),
            "csv" => Ok(Self::Csv),
            "mln" => Ok(Self::Mln),
            _ => Err("expected crfsuite, csv or mln".into()),
        }
    }
}

/// The model at a path that [`Model::open`](super::Model::open) takes, as a file of this format.
/// It warns where another tagger would need features that are not written in the input.
pub fn export(
    model: impl AsRef<Path>,
    format: ExportFormat,
    progress: Progress,
) -> Result<Vec<u8>> {
    let path = model.as_ref();
    let refuse = |cause: &str, remedy: &str| Err(Error::input(cause, remedy));
    let exported = match (Opened::read(path)?, format) {
        (Opened::Crf(model), ExportFormat::Crfsuite) => model.to_crfsuite().inspect(|_| {
            if let Some(features) = model.implied_features() {
                progress(Event::Warning(&format!(
                    "a CRFsuite model holds only weights, so its tagger must be given {features}"
                )));
            }
        }),
        (Opened::Crf(model), ExportFormat::Csv) => Ok(model.to_csv()),
        (Opened::Crf(_), ExportFormat::Mln) => {
            refuse("this model is a CRF, which has no rules", "use --format crfsuite or csv")
        }
        (_, ExportFormat::Crfsuite) => {
            refuse("a CRFsuite model cannot hold a Markov logic network", "use --format mln or csv")
        }
        (Opened::Rules(rules), ExportFormat::Csv) => rule_table(rules),
        (Opened::Network(name, stored), ExportFormat::Csv) => {
            rule_table(Source::new(name, stored.rules))
        }
        (Opened::Rules(_), ExportFormat::Mln) => refuse("this is a rule file already", "copy it"),
        (Opened::Network(_, stored), ExportFormat::Mln) if !stored.facts.is_empty() => refuse(
            "these rules include facts, which one rule file cannot hold",
            "copy learned.mln and included.db from the run folder",
        ),
        (Opened::Network(_, stored), ExportFormat::Mln) => Ok(stored.rules.into()),
    };
    exported.map_err(|error| error.or_at(path.display()))
}

fn rule_table(rules: Source) -> Result<Vec<u8>> {
    let program = Program::new(&[rules])?;
    let rows =
        program.soft_rules().map(|rule| [Cell::Text(rule.text()), Cell::Number(rule.weight())]);
    Ok(csv(["rule", "weight"], rows).into())
}
