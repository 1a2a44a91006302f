//! Trains Markov logic networks and conditional random fields, and predicts with them.
//!
//! Both are log-linear: a world or a labelling `x` has the probability `exp(sum of w_i n_i(x)) / Z`,
//! where `n_i` counts a formula's true groundings or a feature's occurrences. To train a model,
//! give a [`Trainer`] data in memory, or [`load`](Job::load) a [`Job`] and call [`train`]. To use
//! one, [`open`](Model::open) a [`Model`], or make a network from weighted rules:
//!
//! ```
//! use markov_trainer::{Inference, MarkovLogic, Source};
//!
//! let rules = "Smokes(person)\nCancer(person)\n1.5 Smokes(x) => Cancer(x)";
//! let model = MarkovLogic::from_rules(&Source::new("rules.mln", rules), &["Cancer"])?;
//! let evidence = [Source::new("facts.db", "Smokes(Anna)")];
//! let prediction = model.predict(&evidence, &Inference::default(), &|_| {})?;
//!
//! let (atom, estimate) = &prediction.atoms[0];
//! assert_eq!(atom, "Cancer(Anna)");
//! assert!((estimate.probability - 1.0 / (1.0 + (-1.5f64).exp())).abs() < 1e-12);
//! # Ok::<(), markov_trainer::Error>(())
//! ```
//!
//! Work runs on the current `rayon` thread pool, and its results do not depend on that pool's size.
//! The library never prints or exits: it reports through a [`Progress`] callback and returns errors.

mod cluster;
mod crf;
mod delimited;
mod error;
mod infer;
mod job;
mod math;
mod memory;
mod mln;
mod names;
mod optim;
mod report;
mod source;

pub use cluster::Transport;
pub use crf::{Feature, InputSettings, Instance, Scheme, Token};
pub use error::{Error, ErrorKind, Result};
pub use infer::{Diagnostics, Estimate, Layout, Method};
pub use job::{
    Accuracy, Annotation, Check, Comparison, ComparisonPlan, ComparisonRow, Contents, Contribution,
    Cost, Crf, Declaration, Decoded, Event, Expectations, Explanation, ExportFormat, FoldResult,
    Gradient, Inference, Inspection, Job, LabelWeights, MarkovLogic, Model, MostProbable,
    Optimizer, Part, PredicateRole, Prediction, Progress, RuleCount, Run, Scores, Seconds, Sizes,
    Spread, Summary, Sweep, TableColumns, Tagging, Trainer, Trial, TrialStatus, Weight, check,
    collect, compare, export, gradient, inspect, run_trials, train,
};
pub use mln::{Facts, Semantics, Targets};
pub use optim::{Iteration, StopReason};
pub use report::{AtomScores, LabelScore, LabelScores};
pub use source::Source;
