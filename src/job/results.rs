//! What jobs report. The fields' names are those of the JSON output.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::model::Model;
use super::trials::Sweep;
use crate::infer::{Diagnostics, Layout};
use crate::optim::StopReason;
use crate::report::{AtomScores, LabelScores};

/// What training produced.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run<M = Model> {
    /// The trained model, as it is stored.
    pub model: M,
    /// A Markov logic network's weights, in order; or a CRF's largest few.
    pub weights: Vec<Weight>,
    /// How it went.
    pub summary: Summary,
}

/// A rule or a feature, and what was learned for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Weight {
    /// A formula as the rule file writes it, or a feature and its labels.
    pub name: String,
    /// Its weight.
    pub weight: f64,
    /// From the inverse Hessian. Given for Markov logic, by likelihood on complete data without `l1`.
    pub standard_error: Option<f64>,
}

impl Weight {
    pub(super) fn plain((name, weight): (impl Into<String>, f64)) -> Self {
        Self { name: name.into(), weight, standard_error: None }
    }
}

/// The scores of either family of model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scores {
    /// A Markov logic network's.
    Atoms(AtomScores),
    /// A CRF's.
    Labels(LabelScores),
}

/// How a run went: the contents of `summary.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// Whether training finished by its own rule.
    pub converged: bool,
    /// Why it stopped.
    #[serde(serialize_with = "as_text", deserialize_with = "from_text")]
    pub stop_reason: StopReason,
    /// The penalised objective at the final weights, which is unknown when expectations are sampled.
    pub objective: Option<f64>,
    /// The optimiser's steps or, for SGD and AdaGrad, its passes over the data.
    pub iterations: usize,
    /// How many weights there are.
    pub weights: usize,
    /// How many of them are not zero.
    pub nonzero_weights: usize,
    /// The optimiser used.
    #[serde(deserialize_with = "name")]
    pub optimizer: Name,
    /// How expectations were found, or `pseudo-likelihood`, which needs none.
    #[serde(deserialize_with = "name")]
    pub method: Name,
    /// The processes that trained together.
    pub ranks: usize,
    /// The threads of the first of them.
    pub threads: usize,
    /// The ground network of the training worlds, for Markov logic by likelihood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Layout>,
    /// How the chains fared in the last step, if expectations were sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampling: Option<Diagnostics>,
    /// Where the time went.
    pub seconds: Seconds,
    /// The scores on `data.validation`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation: Option<Scores>,
    /// The scores on `data.test`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<Scores>,
    /// The sweep that chose these settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    /// Every warning given.
    pub warnings: Vec<String>,
}

/// The names of the data that is scored.
pub(super) const HELD_OUT: [&str; 2] = ["validation", "test"];

impl Summary {
    /// The scores that it has, each after the name of its data.
    pub(super) fn held_out(&self) -> impl Iterator<Item = (&'static str, &Scores)> {
        let named = HELD_OUT.into_iter().zip([&self.validation, &self.test]);
        named.filter_map(|(data, scores)| Some((data, scores.as_ref()?)))
    }
}

fn as_text<S: Serializer>(reason: &StopReason, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(reason)
}

fn from_text<'a, D: Deserializer<'a>>(deserializer: D) -> Result<StopReason, D::Error> {
    let text = String::deserialize(deserializer)?;
    let found = StopReason::ALL.into_iter().find(|reason| reason.to_string() == text);
    found.ok_or_else(|| serde::de::Error::custom("unknown stop reason"))
}

/// An alias, so that serde does not try to borrow it from the input.
type Name = &'static str;

/// Each distinct name is allocated once, however many summaries a program reads.
fn name<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Name, D::Error> {
    static NAMES: Mutex<BTreeSet<Name>> = Mutex::new(BTreeSet::new());
    let text = String::deserialize(deserializer)?;
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let name = names.get(&*text).copied().unwrap_or_else(|| text.leak());
    names.insert(name);
    Ok(name)
}

/// Wall-clock seconds by stage.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seconds {
    /// Reading and checking the inputs.
    pub read: f64,
    /// Grounding rules or choosing weights, and preparing inference.
    pub prepare: f64,
    /// Optimising.
    pub train: f64,
    /// Scoring the held-out data.
    pub score: f64,
    /// All that came before writing the run folder.
    pub total: f64,
}

/// A job's size, and how it would be trained.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// How many weights there are.
    pub weights: usize,
    /// The size of the data.
    #[serde(flatten)]
    pub sizes: Sizes,
    /// `likelihood` or `pseudo-likelihood`.
    pub objective: &'static str,
    /// The optimiser that would be used.
    pub optimizer: &'static str,
    /// How expectations would be found at the starting weights, or `pseudo-likelihood`.
    pub method: &'static str,
    /// An estimate of the most memory that training would use.
    pub memory_bytes: usize,
    /// How many trials the job's sweep has. The other figures are then for the first one's settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trials: Option<usize>,
}

/// The size of a job's training data.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Sizes {
    /// For a Markov logic network.
    #[non_exhaustive]
    MarkovLogic {
        /// The predicates that are modelled. The others are evidence.
        query: Vec<String>,
        /// Rules with no weight, which always hold.
        hard_rules: usize,
        /// Training worlds.
        worlds: usize,
        /// Distinct facts in them.
        facts: usize,
        /// Ground atoms that are not evidence.
        unknown_atoms: usize,
        /// Distinct ground clauses that training needs.
        ground_clauses: usize,
        /// How inference divides them. Pseudo-likelihood needs no inference.
        network: Option<Layout>,
        /// Each predicate and function.
        predicates: Vec<PredicateRole>,
        /// Each rule as it is written.
        rules: Vec<RuleCount>,
    },
    /// For a CRF.
    #[non_exhaustive]
    Crf {
        /// Sequences, graphs or rows.
        instances: usize,
        /// Tokens, nodes or rows.
        tokens: usize,
        /// Distinct labels.
        labels: usize,
        /// Distinct features.
        features: usize,
    },
}

/// What a job does with a predicate.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PredicateRole {
    /// Its declaration.
    pub predicate: String,
    /// `query`, `hidden`, `closed evidence` or `function`.
    pub role: &'static str,
    /// Its facts in the training data.
    pub facts: usize,
}

/// How a rule fares in the training data. A template's copies or a formula's clauses are added up.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleCount {
    /// Its formula.
    pub rule: String,
    /// `soft`, `fixed` or `hard`.
    pub kind: &'static str,
    /// How many weights it has.
    pub weights: usize,
    /// Its groundings, true or false.
    pub groundings: f64,
    /// The share of them that are true. Unknown if there are none, or if unknown atoms have a say.
    pub satisfied: Option<f64>,
}

/// The penalised objective at one point. The lists are in the order of `weights.csv`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gradient {
    /// Unknown when expectations are sampled.
    pub objective: Option<f64>,
    /// How expectations were found, or `pseudo-likelihood`.
    pub method: &'static str,
    /// The soft rules, or the features with their labels.
    pub names: Vec<String>,
    /// Their weights.
    pub weights: Vec<f64>,
    /// The gradient. Under `l1`, a weight of zero gets the subgradient nearest zero.
    pub gradient: Vec<f64>,
    /// The sampling error of each entry. Zero where it is exact.
    pub standard_error: Vec<f64>,
    /// How the chains fared, if there were any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampling: Option<Diagnostics>,
}
