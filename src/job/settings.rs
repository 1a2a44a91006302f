//! A job: the checked settings of a job file.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use toml::Value;

use super::entries::{Entries, Origin};
use crate::error::{Error, Result};
use crate::infer::Method;
use crate::optim::Penalty;
use crate::source::Source;

const KEYS: [&str; 22] = [
    "output",
    "seed",
    "model.kind",
    "model.rules",
    "model.query",
    "model.hidden",
    "model.targets",
    "model.semantics",
    "model.unit_rules",
    "data.train",
    "data.validation",
    "data.test",
    "data.format",
    "train.objective",
    "train.optimizer",
    "train.l1",
    "train.l2",
    "train.init",
    "train.max_iterations",
    "train.tolerance",
    "inference.method",
    "inference.samples",
];
const METHODS: [(&str, Method); 5] = [
    ("auto", Method::Auto),
    ("enumerate", Method::Enumerate),
    ("clique-tree", Method::CliqueTree),
    ("gibbs", Method::Gibbs),
    ("mc-sat", Method::McSat),
];
const OBJECTIVES: [(&str, Loss); 2] =
    [("likelihood", Loss::Likelihood), ("pseudo-likelihood", Loss::PseudoLikelihood)];
const OPTIMIZERS: [(&str, Option<Optimizer>); 3] =
    [("auto", None), ("lbfgs", Some(Optimizer::Lbfgs)), ("newton", Some(Optimizer::Newton))];

fn name_of<T: PartialEq>(choices: &[(&'static str, T)], wanted: T) -> &'static str {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Optimizer {
    Lbfgs,
    Newton,
}

impl Optimizer {
    pub fn name(self) -> &'static str {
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

/// A training job, checked and with every default filled in.
#[derive(Clone, Debug)]
pub struct Job {
    pub(super) file: PathBuf,
    pub(super) output: PathBuf,
    pub(super) rules: Vec<PathBuf>,
    /// `None` models every predicate.
    pub(super) query: Option<(Vec<String>, Origin)>,
    pub(super) unit_rules: bool,
    /// Worlds, each of one or more files.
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
    pub(super) inference: Inference,
}

impl Job {
    /// Reads a job file. Each override is `section.key=value`, with a TOML value or a bare word.
    /// Paths in the file are relative to it, and paths in overrides to the working directory.
    pub fn load(file: impl AsRef<Path>, overrides: &[String]) -> Result<Self> {
        let file = file.as_ref();
        let entries =
            Entries::read(Source::read(file)?, file.parent().unwrap_or(Path::new("")), overrides)?;
        // The kind comes first, since it decides which keys there are.
        let kind = entries.choice("model.kind", &[("mln", ())])?;
        entries.reject_unknown(&KEYS)?;
        kind.ok_or_else(|| entries.missing("model.kind", "\"mln\""))?;
        entries.choice("model.targets", &[("all", ())])?;
        entries.choice("model.semantics", &[("formula", ())])?;
        entries.choice("data.format", &[("db", ())])?;
        entries.get(
            "model.hidden",
            "[], since this version has no hidden predicates",
            |value| value.as_array()?.is_empty().then_some(()),
        )?;

        let query = entries.names("model.query")?.zip(entries.origin("model.query").cloned());
        if let Some((names, origin)) = &query
            && names.is_empty()
        {
            return Err(origin.error(
                "the query is empty",
                "name a predicate, or leave `query` out to model them all",
            ));
        }
        let defaults = Inference::default();
        let default_output = || Path::new("runs").join(file.file_stem().unwrap_or_default());
        let rules = entries.paths("model.rules")?.filter(|paths| !paths.is_empty());
        let train = entries.path_groups("data.train")?.filter(|worlds| !worlds.is_empty());
        Ok(Self {
            file: file.into(),
            output: entries.path("output")?.unwrap_or_else(default_output),
            rules: rules.ok_or_else(|| entries.missing("model.rules", "\"rules.mln\""))?,
            query,
            unit_rules: entries
                .get("model.unit_rules", "true or false", Value::as_bool)?
                .unwrap_or(false),
            train: train.ok_or_else(|| entries.missing("data.train", "\"train.db\""))?,
            validation: entries.path_groups("data.validation")?.unwrap_or_default(),
            test: entries.path_groups("data.test")?.unwrap_or_default(),
            loss: entries.choice("train.objective", &OBJECTIVES)?.unwrap_or(Loss::Likelihood),
            optimizer: entries.choice("train.optimizer", &OPTIMIZERS)?.flatten(),
            penalty: Penalty {
                l1: entries.non_negative("train.l1")?.unwrap_or(0.0),
                l2: entries.non_negative("train.l2")?.unwrap_or(1.0),
            },
            init: entries.paths("train.init")?.unwrap_or_default(),
            max_iterations: entries.whole("train.max_iterations", 0)?.unwrap_or(1000) as usize,
            tolerance: entries.non_negative("train.tolerance")?.unwrap_or(1e-5),
            inference: Inference {
                method: entries.choice("inference.method", &METHODS)?.unwrap_or(defaults.method),
                samples: entries.whole("inference.samples", 1)?.unwrap_or(defaults.samples),
                seed: entries.whole("seed", 0)?.unwrap_or(defaults.seed),
            },
        })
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

    /// Every file that the job reads.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        let data = [&self.train, &self.validation, &self.test].into_iter().flatten().flatten();
        [&self.file].into_iter().chain(&self.rules).chain(&self.init).chain(data)
    }

    /// An error in how settings combine.
    pub(super) fn error(&self, cause: &str, remedy: &str) -> Error {
        Error::input(cause, remedy).at(self.file.display())
    }

    /// The job as a job file. Its paths are absolute, so that it runs from any folder.
    pub(super) fn to_toml(&self, query: Vec<&str>) -> String {
        let path = |path: &PathBuf| {
            let absolute = path.canonicalize().unwrap_or_else(|_| path.clone());
            Value::from(absolute.to_string_lossy().as_ref())
        };
        let paths = |paths: &Vec<PathBuf>| Value::Array(paths.iter().map(path).collect());
        let worlds = |worlds: &[Vec<PathBuf>]| {
            Value::Array(
                worlds
                    .iter()
                    .map(|files| if let [file] = &files[..] { path(file) } else { paths(files) })
                    .collect(),
            )
        };
        let Self { unit_rules, penalty: Penalty { l1, l2 }, max_iterations, tolerance, .. } = self;
        let Inference { method, samples, seed } = self.inference;
        let (output, rules, query) = (path(&self.output), paths(&self.rules), Value::from(query));
        let (train, validation, test) =
            (worlds(&self.train), worlds(&self.validation), worlds(&self.test));
        let (objective, optimizer) = (self.loss.name(), name_of(&OPTIMIZERS, self.optimizer));
        let (init, method) = (paths(&self.init), name_of(&METHODS, method));
        format!(
            r#"output = {output}
seed = {seed}

[model]
kind = "mln"
rules = {rules}
query = {query}
hidden = []
targets = "all"
semantics = "formula"
unit_rules = {unit_rules}

[data]
train = {train}
validation = {validation}
test = {test}
format = "db"

[train]
objective = "{objective}"
optimizer = "{optimizer}"
l1 = {l1:?}
l2 = {l2:?}
init = {init}
max_iterations = {max_iterations}
tolerance = {tolerance:?}

[inference]
method = "{method}"
samples = {samples}
"#
        )
    }
}
