//! What a model holds.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::model::Model;
use super::progress::{Event, Progress};
use super::results::{Summary, Weight};
use super::settings::{KINDS, name_of};
use super::{file_names, model_file};
use crate::crf::InputSettings;
use crate::error::Result;
use crate::math::Strongest;

/// How many weights are listed unless the caller says: in all, and for each label.
const USUAL_TOP: usize = 10;
const USUAL_TOP_BY_LABEL: usize = 3;

/// What a model holds. The fields' names are those of the JSON output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// `mln`, `chain-crf`, `graph-crf` or `logistic`.
    pub kind: &'static str,
    /// How many weights there are.
    pub weights: usize,
    /// How many of them are not zero.
    pub nonzero_weights: usize,
    /// The weights of the largest size, largest first.
    pub strongest: Vec<Weight>,
    /// What only its family of models has.
    #[serde(flatten)]
    pub contents: Contents,
    /// A run folder's `job.toml`: every setting, by section.
    pub job: Option<Value>,
    /// A run folder's `summary.json`: how training went, and the scores.
    pub summary: Option<Summary>,
}

/// The parts of an [`Inspection`] that depend on the family of the model.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Contents {
    /// For a Markov logic network.
    #[non_exhaustive]
    MarkovLogic {
        /// Each predicate and function.
        predicates: Vec<Declaration>,
        /// Rules with no weight, which always hold.
        hard_rules: Vec<String>,
        /// Which query atoms it models: `all` or `listed`.
        targets: &'static str,
        /// `formula` or `alchemy`. Only a run folder records the second; its rules are then clauses,
        /// which mean the same under both.
        semantics: String,
        /// The columns that it reads facts from.
        tables: Vec<TableColumns>,
    },
    /// For a CRF.
    #[non_exhaustive]
    Crf {
        /// How it reads its input.
        input: InputSettings,
        /// Distinct features.
        features: usize,
        /// Each label, with its strongest weights.
        labels: Vec<LabelWeights>,
        /// The strongest weights that join two labels or more.
        transitions: Vec<Weight>,
    },
}

/// A predicate or a function of a network.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Declaration {
    /// As in `Lives(person, city!)`.
    pub predicate: String,
    /// `query`, `hidden`, `closed evidence` or `function`. Unknown for a rule file without a query.
    pub role: Option<&'static str>,
}

/// The columns of a table that state one predicate's atoms.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableColumns {
    /// The table's name.
    pub table: String,
    /// The predicate's name.
    pub predicate: String,
    /// The column of each argument.
    pub arguments: Vec<String>,
    /// The column that says whether the atom is true. Without one, every row's atom is.
    pub truth: Option<String>,
}

/// A label of a CRF, and the features that speak most for or against it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LabelWeights {
    /// Its name.
    pub label: String,
    /// Its weights of the largest size, largest first, each named by its feature.
    pub strongest: Vec<Weight>,
}

/// Describes the model that [`Model::open`] finds at a path. Here a rule file needs no `query`.
///
/// Each list of weights has at most `top` entries: by default ten, and three for each label.
pub fn inspect(
    model: impl AsRef<Path>,
    query: Option<&[String]>,
    top: Option<usize>,
    progress: Progress,
) -> Result<Inspection> {
    let path = model.as_ref();
    let model = Model::open(path, query.or(model_file::is_rule_file(path).then_some(&[])))?;
    let job: Option<Value> = record(path, file_names::JOB, |text| toml::from_str(text), progress);
    let summary = record(path, file_names::SUMMARY, |text| serde_json::from_str(text), progress);
    let (by_label, top) = (top.unwrap_or(USUAL_TOP_BY_LABEL), top.unwrap_or(USUAL_TOP));
    let (kind, values, strongest, contents) = match &model {
        Model::MarkovLogic(model) => {
            let semantics = job.as_ref().and_then(|job| job["model"]["semantics"].as_str());
            let values = Vec::from_iter(model.weights().map(|(_, weight)| weight));
            let strongest = Strongest::among(top, model.weights()).into_iter().map(Weight::plain);
            (None, counts(&values), strongest.collect(), model.contents(semantics))
        }
        Model::Crf(model) => {
            let (values, strongest) = (counts(model.weight_values()), model.strongest(top));
            (Some(model.kind()), values, strongest, model.contents(top, by_label))
        }
    };
    let (kind, (weights, nonzero_weights)) = (name_of(&KINDS, kind), values);
    Ok(Inspection { kind, weights, nonzero_weights, strongest, contents, job, summary })
}

/// How many weights there are, and how many are not zero.
fn counts(weights: &[f64]) -> (usize, usize) {
    (weights.len(), weights.iter().filter(|&&weight| weight != 0.0).count())
}

/// A file of a run folder. The model stands without it, so one that cannot be read is only warned of.
fn record<T, Fault: Display>(
    folder: &Path,
    name: &str,
    parse: impl Fn(&str) -> std::result::Result<T, Fault>,
    progress: Progress,
) -> Option<T> {
    let path = folder.is_dir().then(|| folder.join(name))?;
    let cause = match std::fs::read_to_string(&path).map(|text| parse(&text)) {
        Ok(Ok(value)) => return Some(value),
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) => error.to_string(),
        Ok(Err(fault)) => fault.to_string(),
    };
    progress(Event::Warning(&format!("{} is left out: {}", path.display(), cause.trim_end())));
    None
}
