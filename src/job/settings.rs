//! A job: the checked settings of a job file.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::control::Control;
use super::entries::Origin;
use super::file_names;
use super::grid::Grid;
use super::trials::Sweep;
use crate::cluster::{Cluster, Transport};
use crate::crf::{Categorical, Format, Image, Kind, Selection};
use crate::error::{Error, Result};
use crate::infer::Method;
use crate::mln::{Mapping, Semantics, Targets};
use crate::optim::{Pace, Penalty, Schedule};

pub(super) const KINDS: [(&str, Option<Kind>); 4] = [
    ("mln", None),
    ("chain-crf", Some(Kind::Chain)),
    ("graph-crf", Some(Kind::Graph)),
    ("logistic", Some(Kind::Logistic)),
];
pub(super) const SCHEDULES: [(&str, Option<Schedule>); 4] = [
    ("auto", None),
    ("constant", Some(Schedule::Constant)),
    ("inverse", Some(Schedule::Inverse)),
    ("inverse-sqrt", Some(Schedule::InverseSquareRoot)),
];
pub(super) const METHODS: [(&str, Method); 6] = [
    ("auto", Method::Auto),
    ("enumerate", Method::Enumerate),
    ("clique-tree", Method::CliqueTree),
    ("gibbs", Method::Gibbs),
    ("mc-sat", Method::McSat),
    ("sample", Method::Sample),
];
pub(super) const ORDERS: [(&str, bool); 2] = [("rows", false), ("columns", true)];
pub(super) const OBJECTIVES: [(&str, Loss); 2] =
    [("likelihood", Loss::Likelihood), ("pseudo-likelihood", Loss::PseudoLikelihood)];
pub(super) const OPTIMIZERS: [(&str, Option<Optimizer>); 5] = [
    ("auto", None),
    ("lbfgs", Some(Optimizer::Lbfgs)),
    ("newton", Some(Optimizer::Newton)),
    ("sgd", Some(Optimizer::Sgd)),
    ("adagrad", Some(Optimizer::Adagrad)),
];

pub(super) fn name_of<T: PartialEq>(choices: &[(&'static str, T)], wanted: T) -> &'static str {
    choices.iter().find(|(_, choice)| *choice == wanted).map_or("", |(name, _)| name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loss {
    Likelihood,
    PseudoLikelihood,
}

impl Loss {
    pub fn name(self) -> &'static str {
        name_of(&OBJECTIVES, self)
    }
}

/// How the objective is minimised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimizer {
    /// L-BFGS, or OWL-QN under an `l1` penalty.
    Lbfgs,
    /// Newton's steps in a trust region, for Markov logic.
    Newton,
    /// Stochastic gradient descent on mini-batches.
    Sgd,
    /// The same, with a rate for each weight.
    Adagrad,
}

impl Optimizer {
    pub(super) fn name(self) -> &'static str {
        name_of(&OPTIMIZERS, Some(self))
    }
}

/// Reads a method by its name in a job file.
impl FromStr for Method {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let found = METHODS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found
            .map(|&(_, method)| method)
            .ok_or_else(|| format!("the methods are {}", METHODS.map(|(name, _)| name).join(", ")))
    }
}

/// How to find probabilities and expectations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inference {
    /// Exact or sampled, and by which sampler.
    pub method: Method,
    /// Draws behind a sampled estimate, over all chains, after burn-in. It is rounded up to a whole
    /// sweep of every chain.
    pub samples: u64,
    /// The same seed gives the same results at any thread count.
    pub seed: u64,
}

impl Default for Inference {
    fn default() -> Self {
        Self { method: Method::Auto, samples: 10_000, seed: 0 }
    }
}

/// The settings of one kind of model.
#[derive(Clone, Debug)]
pub(super) enum Family {
    MarkovLogic(RuleSettings),
    Crf(FieldSettings),
}

impl Family {
    pub fn description(&self) -> &'static str {
        match self {
            Self::MarkovLogic(_) => "Markov logic network",
            Self::Crf(FieldSettings { kind: Kind::Chain, .. }) => "chain CRF",
            Self::Crf(FieldSettings { kind: Kind::Graph, .. }) => "graph CRF",
            Self::Crf(FieldSettings { kind: Kind::Logistic, .. }) => "logistic model",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct RuleSettings {
    pub rules: Vec<PathBuf>,
    /// `None` queries every predicate that is not hidden.
    pub query: Option<(Vec<String>, Origin)>,
    pub hidden: Option<(Vec<String>, Origin)>,
    pub targets: Targets,
    pub unit_rules: bool,
    pub semantics: Semantics,
    pub mapping: Mapping,
    /// Where each of the mapping's columns was set.
    pub mapping_origins: Vec<Origin>,
}

#[derive(Clone, Debug)]
pub(super) struct FieldSettings {
    pub kind: Kind,
    pub format: Format,
    pub template: Option<PathBuf>,
    pub label: Option<String>,
    pub sequence: Option<String>,
    pub categorical: Categorical,
    pub ignore: Vec<String>,
    pub selection: Selection,
    pub image: Option<Image>,
}

/// A training job, checked and with every default filled in.
#[derive(Clone, Debug)]
pub struct Job {
    pub(super) file: PathBuf,
    pub(super) output: PathBuf,
    pub(super) family: Family,
    /// For a Markov logic network: worlds, each of one or more files.
    pub(super) train: Vec<Vec<PathBuf>>,
    pub(super) validation: Vec<Vec<PathBuf>>,
    pub(super) test: Vec<Vec<PathBuf>>,
    pub(super) loss: Loss,
    /// `None` leaves the choice to the job's size.
    pub(super) optimizer: Option<Optimizer>,
    pub(super) penalty: Penalty,
    pub(super) init: Vec<PathBuf>,
    pub(super) max_iterations: usize,
    pub(super) tolerance: f64,
    pub(super) pace: Pace,
    pub(super) inference: Inference,
    /// The grid, and the job that each of its settings gives. The fields above are the first's.
    pub(super) sweep: Option<Arc<(Grid, Vec<Job>)>>,
    /// The sweep in which this job was the best setting.
    pub(super) chosen_by: Option<Sweep>,
    pub(super) control: Control,
}

impl Job {
    /// How many trials its `[sweep]` has, if it has one. They are numbered from 1.
    pub fn trials(&self) -> Option<usize> {
        self.sweep.as_ref().map(|sweep| sweep.1.len())
    }

    /// Its grid and each setting's job, with any changes made since it was loaded.
    pub(super) fn swept(&self) -> Option<(&Grid, Vec<Self>)> {
        fn changed<T: PartialEq>(now: T, loaded: T, own: T) -> T {
            if now == loaded { own } else { now }
        }
        let (grid, jobs) = self.sweep.as_deref()?;
        let (now, loaded) = (self.inference, jobs[0].inference);
        let updated = |job: &Self| {
            let inference = Inference {
                method: changed(now.method, loaded.method, job.inference.method),
                samples: changed(now.samples, loaded.samples, job.inference.samples),
                seed: changed(now.seed, loaded.seed, job.inference.seed),
            };
            Self { output: self.output.clone(), inference, ..job.clone() }
        };
        Some((grid, jobs.iter().map(updated).collect()))
    }

    /// The run folder.
    pub fn output(&self) -> &Path {
        &self.output
    }

    /// Changes the run folder.
    pub fn set_output(&mut self, folder: impl Into<PathBuf>) {
        self.output = folder.into();
    }

    /// The settings of inference, to read or to change.
    pub fn inference_mut(&mut self) -> &mut Inference {
        &mut self.inference
    }

    /// The same job, with its time budget running.
    pub(super) fn beginning_now(&self) -> Self {
        Self {
            control: Control { began: Some(Instant::now()), ..self.control.clone() },
            ..self.clone()
        }
    }

    /// With `true`, training starts afresh and replaces whatever the run folder holds.
    pub fn set_overwrite(&mut self, overwrite: bool) {
        self.control.overwrite = overwrite;
    }

    /// Once this is true, training saves a checkpoint and returns at the end of its iteration.
    pub fn set_stop_flag(&mut self, stop: Arc<AtomicBool>) {
        self.control.stop = stop;
    }

    /// Makes this process one of several ranks, all of which must then [`train`](super::train) the
    /// same job. Only the first scores held-out data and writes the run folder.
    pub fn set_transport(&mut self, transport: Arc<dyn Transport>) {
        self.control.cluster = Cluster::new(transport);
    }

    /// The predicates that its `model.query` names.
    pub(super) fn named_query(&self) -> Vec<&str> {
        match &self.family {
            Family::MarkovLogic(RuleSettings { query: Some((names, _)), .. }) => {
                names.iter().map(String::as_str).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The rule files, or the template.
    pub(super) fn model_files(&self) -> &[PathBuf] {
        match &self.family {
            Family::MarkovLogic(settings) => &settings.rules,
            Family::Crf(settings) => settings.template.as_slice(),
        }
    }

    /// Every file that the job reads, but for a saved job that is run again in its own run folder.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        let data = [&self.train, &self.validation, &self.test].into_iter().flatten().flatten();
        let model = self.model_files();
        let is_saved = self.file.with_file_name(file_names::SUMMARY).exists();
        (!is_saved).then_some(&self.file).into_iter().chain(model).chain(&self.init).chain(data)
    }

    /// The chosen optimiser, or the usual one for exact or for `sampled` gradients.
    pub(super) fn optimizer(&self, sampled: bool) -> Result<Optimizer> {
        let is_crf = matches!(self.family, Family::Crf(_));
        let remedy = "set train.optimizer = \"auto\"";
        match self.optimizer {
            Some(Optimizer::Lbfgs) if sampled && is_crf => Err(self.error(
                "for a CRF, L-BFGS needs exact gradients, and this job's are sampled",
                remedy,
            )),
            Some(Optimizer::Newton) if is_crf => {
                Err(self.error("Newton's method is for Markov logic networks", remedy))
            }
            Some(optimizer) => Ok(optimizer),
            None if sampled => Ok(if is_crf { Optimizer::Adagrad } else { Optimizer::Newton }),
            None => Ok(Optimizer::Lbfgs),
        }
    }

    /// An error in how settings combine.
    pub(super) fn error(&self, cause: &str, remedy: &str) -> Error {
        Error::input(cause, remedy).at(self.file.display())
    }
}
