//! What a sweep reports. The fields' names are those of the JSON output.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};

/// A sweep's trials, and the choice among them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sweep {
    /// The name of the score that decides.
    pub score: String,
    /// The names of all the scores that the trials have, with that one first.
    pub scores: Vec<String>,
    /// The number of the finished trial with the highest mean. Ties go to the stronger penalty.
    pub best: Option<usize>,
    /// Every trial, in order.
    pub trials: Vec<Trial>,
}

impl Sweep {
    /// Whether every trial is finished.
    pub fn is_complete(&self) -> bool {
        self.trials.iter().all(|trial| trial.status == TrialStatus::Finished)
    }

    /// Fails unless it [is complete](Self::is_complete), with an error that names the other trials.
    pub fn require_complete(&self) -> Result<()> {
        const MOST_EXPLAINED: usize = 10;
        let (mut numbers, mut reasons) = (Vec::new(), Vec::new());
        for trial in &self.trials {
            reasons.push(match &trial.status {
                TrialStatus::Finished => continue,
                TrialStatus::Missing => format!("\n  {trial} is missing"),
                TrialStatus::Stale { changes } => {
                    format!("\n  {trial} is stale: {}", changes.join("; "))
                }
                TrialStatus::Failed { error } => {
                    format!("\n  {trial} failed: {}", error.replace('\n', "\n  "))
                }
            });
            numbers.push(trial.number.to_string());
        }
        if numbers.is_empty() {
            return Ok(());
        }
        reasons.truncate(MOST_EXPLAINED);
        let (count, all) = (numbers.len(), self.trials.len());
        Err(Error::runtime(
            format!("{count} of {all} trials are not finished{}", reasons.concat()),
            format!(
                "run each with --trial, as in --array={}, or all of them by leaving --collect out",
                numbers.join(",")
            ),
        ))
    }
}

/// One setting of a sweep, with all its folds. It prints as in `trial 2 (train.l2 = 0.1)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// From 1. The swept keys are taken in alphabetical order, and the last changes fastest.
    pub number: usize,
    /// The swept keys, with their values as the job file has them.
    pub settings: BTreeMap<String, Value>,
    /// Whether it has run.
    #[serde(flatten)]
    pub status: TrialStatus,
    /// Each score by its name, over the folds in which it is defined.
    pub scores: BTreeMap<String, Spread>,
    /// Empty unless it is finished. Scoring on `data.validation` is one fold.
    pub folds: Vec<FoldResult>,
}

/// What the run folder holds of a trial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
#[non_exhaustive]
pub enum TrialStatus {
    /// Every fold was trained and scored.
    Finished,
    /// It ran, and ended in an error.
    Failed {
        /// The error as it is printed.
        error: String,
    },
    /// Nothing.
    Missing,
    /// A result for other settings or other data, which is not used.
    Stale {
        /// What is different now.
        changes: Vec<String>,
    },
}

/// A score over a trial's folds, each of which counts alike.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spread {
    /// The mean.
    pub mean: f64,
    /// The sample standard deviation, which needs two folds.
    pub standard_deviation: Option<f64>,
}

/// One model of a trial, and how it did on the data that was held out from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FoldResult {
    /// The scores that are defined, by the names of their fields in [`Scores`](crate::Scores).
    pub scores: BTreeMap<String, f64>,
    /// Whether training finished by its own rule.
    pub converged: bool,
    /// Why it stopped.
    pub stop_reason: String,
    /// The optimiser's steps or, for SGD and AdaGrad, its passes over the data.
    pub iterations: usize,
}

impl Trial {
    pub(super) fn with(self, status: TrialStatus, folds: Vec<FoldResult>) -> Self {
        let mut values = BTreeMap::<String, Vec<f64>>::new();
        for (name, &value) in folds.iter().flat_map(|fold| &fold.scores) {
            values.entry(name.clone()).or_default().push(value);
        }
        let scores = values.into_iter().map(|(name, values)| (name, Spread::of(&values))).collect();
        Self { status, scores, folds, ..self }
    }

    /// The values of its [`settings`](Self::settings) as text, without quotes around a word.
    pub fn values(&self) -> impl Iterator<Item = String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        self.settings.values().map(text)
    }

    /// How many of its folds converged.
    pub fn converged_folds(&self) -> usize {
        self.folds.iter().filter(|fold| fold.converged).count()
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "trial {}", self.number)?;
        let settings = self.settings.keys().zip(self.values());
        let settings = Vec::from_iter(settings.map(|(key, value)| format!("{key} = {value}")));
        if settings.is_empty() { Ok(()) } else { write!(formatter, " ({})", settings.join(", ")) }
    }
}

impl TrialStatus {
    /// `finished`, `failed`, `missing` or `stale`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Failed { .. } => "failed",
            Self::Missing => "missing",
            Self::Stale { .. } => "stale",
        }
    }
}

impl Spread {
    fn of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self { mean, standard_deviation: (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()) }
    }
}
