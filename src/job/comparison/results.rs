//! What a comparison of methods takes and gives.

use serde::Serialize;

use crate::infer::Method;

/// Which methods to [`compare`](crate::compare), and how hard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComparisonPlan {
    /// The methods, in the order of the rows.
    pub methods: Vec<Method>,
    /// The budgets of each method that samples, as in [`Inference::samples`](crate::Inference).
    pub samples: Vec<u64>,
    /// Independent estimates at each budget.
    pub repeats: usize,
}

/// How methods fare on the gradient of a job's negative log-likelihood. The penalty is left out,
/// since it is exact and belongs to no part of the model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What the sizes count: `atoms` or `nodes`.
    pub unit: &'static str,
    /// The unknown atoms, or the nodes, of the whole model.
    pub size: usize,
    /// Those in the components or instances that exact inference can solve.
    pub exact_size: usize,
    /// Their share of the whole.
    pub exact_share: f64,
    /// Reading, grounding and finding the exact gradient, which are done once.
    pub preparation_seconds: f64,
    /// The gradient of the exact part, if there is one, in the order of `weights.csv`.
    pub exact_gradient: Option<Vec<f64>>,
    /// By part, then method, then budget.
    pub rows: Vec<ComparisonRow>,
}

/// The part of a model that a row is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Part {
    /// All of a model that exact inference can solve.
    Whole,
    /// The components or instances that it can solve, of a model that has others.
    Exact,
    /// Those that it cannot. There the samplers are compared with each other.
    Rest,
}

impl Part {
    /// Its name in tables and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Exact => "exact",
            Self::Rest => "rest",
        }
    }
}

/// One method at one budget. A method that samples nothing, or cannot take the part, has one row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ComparisonRow {
    /// The part of the model.
    pub part: Part,
    /// The method's name in a job file.
    pub method: &'static str,
    /// The samples that were asked for. None if nothing was sampled.
    pub budget: Option<u64>,
    /// Why the method cannot take this part, if it cannot.
    pub refusal: Option<String>,
    /// None if it refused.
    pub cost: Option<Cost>,
    /// None if it refused, or if there is nothing to compare its one estimate with.
    pub accuracy: Option<Accuracy>,
    /// The seed of each sampled repeat.
    pub seeds: Vec<u64>,
}

/// The work behind one estimate. Seconds and effective samples are means over the repeats.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The samples really drawn: the budget, rounded up to a whole sweep of every chain.
    pub samples: Option<u64>,
    /// The estimates that were made. An exact method makes one.
    pub repeats: usize,
    /// How many of them were exact, or came from chains that converged.
    pub converged: usize,
    /// The time of one estimate, with its burn-in.
    pub seconds: f64,
    /// The time before that, to plan a clique tree or build a sampler's tables. None for a CRF,
    /// whose `seconds` include it.
    pub setup_seconds: Option<f64>,
    /// As in [`Diagnostics::effective_samples`](crate::Diagnostics).
    pub effective_samples: Option<f64>,
    /// Those, over `seconds`.
    pub effective_samples_per_second: Option<f64>,
}

/// How far the estimates are from a reference. An error is an estimate's entry less the reference's.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The reference: `exact`; the methods whose estimates at the largest budget were pooled; or
    /// `other repeats` of this row. Errors against an estimate include that estimate's own.
    pub against: String,
    /// The root mean square over entries and repeats.
    pub rms_error: f64,
    /// The largest in size, over entries and repeats.
    pub largest_error: f64,
    /// The root mean square, over entries, of the mean error over repeats.
    pub bias: Option<f64>,
    /// What `bias` would be with no bias at all, from the spread of two or more repeats.
    pub bias_from_noise: Option<f64>,
    /// As `bias`, but in stated standard errors and over the entries that vary. About one is sound.
    pub disagreement: Option<f64>,
    /// The mean cosine between an estimate and the reference. None if either is zero.
    pub cosine: Option<f64>,
    /// The share of errors within 1.96 stated standard errors, over the entries that vary.
    pub coverage: Option<f64>,
}
