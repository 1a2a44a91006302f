//! A job: the checked settings of a job file.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use super::control::Control;
use super::entries::{Entries, Origin};
use super::grid::Grid;
use super::mapping;
use super::trials::Sweep;
use crate::crf::{Categorical, Format, Image, Kind, Selection};
use crate::error::{Error, Result};
use crate::infer::Method;
use crate::mln::{Mapping, Semantics, Targets};
use crate::optim::{Pace, Penalty, Schedule};
use crate::source::Source;

/// The keys of every job, then those of each kind of model.
const KEYS: &str = "output seed model.kind data.train data.validation data.test data.format \
    train.objective train.optimizer train.l1 train.l2 train.init train.max_iterations \
    train.tolerance train.batch_size train.shuffle train.learning_rate train.schedule train.decay \
    train.max_seconds train.checkpoint_seconds \
    inference.method inference.samples sweep.folds sweep.score sweep.shuffle";
const RULE_KEYS: &str =
    "model.rules model.query model.hidden model.targets model.semantics model.unit_rules tables.*";
const FIELD_KEYS: &str = "model.min_count data.label data.sequence data.categorical model.template \
    image.rows image.columns image.order image.first";
const CHAIN_KEYS: &str = "model.all_states model.all_transitions";

pub(super) const KINDS: [(&str, Option<Kind>); 4] = [
    ("mln", None),
    ("chain-crf", Some(Kind::Chain)),
    ("graph-crf", Some(Kind::Graph)),
    ("logistic", Some(Kind::Logistic)),
];
const FORMATS: [(&str, Format); 5] = [
    (Format::Columns.name(), Format::Columns),
    (Format::Crfsuite.name(), Format::Crfsuite),
    (Format::Conllu.name(), Format::Conllu),
    (Format::Csv.name(), Format::Csv),
    (Format::Jsonl.name(), Format::Jsonl),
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
const OBJECTIVES: [(&str, Loss); 2] =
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
    pub selection: Selection,
    pub image: Option<Image>,
}

impl RuleSettings {
    fn read(entries: &Entries) -> Result<Self> {
        let semantics = entries.choice("model.semantics", &Semantics::NAMES)?.unwrap_or_default();
        let (mapping, mapping_origins) = mapping::read(entries)?;
        let located = |key| Ok(entries.names(key)?.zip(entries.origin(key).cloned()));
        let (query, hidden) = (located("model.query")?, located("model.hidden")?);
        if let Some((hidden, origin)) = hidden.as_ref().filter(|(names, _)| !names.is_empty()) {
            let mut queried = query.iter().flat_map(|(names, _)| names);
            if let Some(name) = queried.find(|name| hidden.contains(name)) {
                let cause = format!("`{name}` is both queried and hidden");
                return Err(origin.error(cause, "remove it from model.query or from model.hidden"));
            }
            if entries.choice("train.objective", &OBJECTIVES)? == Some(Loss::PseudoLikelihood) {
                return Err(origin.error(
                    "pseudo-likelihood needs every atom's truth, so it cannot train hidden predicates",
                    "set train.objective = \"likelihood\", which sums them out",
                ));
            }
        }
        if let Some((names, origin)) = &query
            && names.is_empty()
        {
            return Err(origin.error(
                "the query is empty",
                "name a predicate, or leave `query` out to model them all",
            ));
        }
        let rules = entries.paths("model.rules")?.filter(|paths| !paths.is_empty());
        Ok(Self {
            rules: rules.ok_or_else(|| entries.missing("model.rules", "\"rules.mln\""))?,
            query,
            hidden,
            mapping,
            mapping_origins,
            targets: entries.choice("model.targets", &Targets::NAMES)?.unwrap_or_default(),
            unit_rules: entries
                .flag("model.unit_rules")?
                .unwrap_or(semantics == Semantics::Alchemy),
            semantics,
        })
    }
}

impl FieldSettings {
    fn read(entries: &Entries, kind: Kind, train: &[Vec<PathBuf>]) -> Result<Self> {
        let by_extension = train.iter().flatten().find_map(|path| Format::of(path));
        let column = |key| {
            entries.get(key, "a column's name in quotes", |value| value.as_str().map(String::from))
        };
        let categorical = match entries.flag("data.categorical") {
            Ok(all) => {
                if all == Some(true) {
                    Categorical::All
                } else {
                    Categorical::None
                }
            }
            Err(_) => Categorical::Columns(entries.names("data.categorical")?.unwrap_or_default()),
        };
        Ok(Self {
            kind,
            format: entries
                .choice("data.format", &FORMATS)?
                .or(by_extension)
                .unwrap_or(Format::Columns),
            template: entries.path("model.template")?,
            label: column("data.label")?,
            sequence: column("data.sequence")?,
            categorical,
            image: read_image(entries)?,
            selection: Selection {
                all_states: entries.flag("model.all_states")?.unwrap_or(false),
                all_transitions: entries.flag("model.all_transitions")?.unwrap_or(true),
                min_count: entries.whole("model.min_count", 0)?.unwrap_or(1),
            },
        })
    }
}

fn read_image(entries: &Entries) -> Result<Option<Image>> {
    const LONGEST_SIDE: i64 = 512;
    if entries.section("image").next().is_none() {
        return Ok(None);
    }
    let side = |key| {
        let pixels = |value: &toml::Value| {
            value.as_integer().filter(|side| (1..=LONGEST_SIDE).contains(side))
        };
        let side = entries.get(key, &format!("a whole number from 1 to {LONGEST_SIDE}"), pixels)?;
        side.map(|side| side as usize).ok_or_else(|| entries.missing(key, "16"))
    };
    Ok(Some(Image {
        rows: side("image.rows")?,
        columns: side("image.columns")?,
        is_by_columns: entries.choice("image.order", &ORDERS)?.unwrap_or(false),
        first: entries.get("image.first", "a feature's name in quotes", |value| {
            value.as_str().map(String::from)
        })?,
    }))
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
    /// Reads a job file. Each override is `section.key=value`, with a TOML value or a bare word.
    /// Paths in the file are relative to it, and paths in overrides to the working directory.
    pub fn load(file: impl AsRef<Path>, overrides: &[String]) -> Result<Self> {
        let file = file.as_ref();
        let mut entries =
            Entries::read(Source::read(file)?, file.parent().unwrap_or(Path::new("")), overrides)?;
        let Some(grid) = Grid::take(&mut entries)? else { return Self::read(file, &entries) };
        let setting = |setting| {
            grid.entries(setting).for_each(|(key, value, origin)| entries.set(key, value, origin));
            Self::read(file, &entries)
        };
        let jobs: Vec<Self> = (0..grid.len()).map(setting).collect::<Result<_>>()?;
        let first = jobs[0].clone();
        grid.scores(matches!(first.family, Family::Crf(_)))?;
        Ok(Self { sweep: Some(Arc::new((grid, jobs))), ..first })
    }

    pub(super) fn read(file: &Path, entries: &Entries) -> Result<Self> {
        let keys = |lists: &[&'static str]| -> Vec<&str> {
            lists.iter().flat_map(|list| list.split(' ')).collect()
        };
        entries.reject_unknown(&keys(&[KEYS, RULE_KEYS, FIELD_KEYS, CHAIN_KEYS]))?;
        let kind = entries
            .choice("model.kind", &KINDS)?
            .ok_or_else(|| entries.missing("model.kind", "\"mln\""))?;
        let foreign = keys(match kind {
            None => &[FIELD_KEYS, CHAIN_KEYS],
            Some(Kind::Chain) => &[RULE_KEYS],
            Some(Kind::Graph | Kind::Logistic) => &[RULE_KEYS, CHAIN_KEYS],
        });
        let origin = |key: &str| match key.strip_suffix(".*") {
            Some(section) => entries.section(section).next().map(|(_, _, origin)| origin),
            None => entries.origin(key),
        };
        if let Some((key, origin)) = foreign.iter().find_map(|key| Some((key, origin(key)?))) {
            let cause = format!("`{key}` does not apply to the kind `{}`", name_of(&KINDS, kind));
            return Err(origin.error(cause, "remove it, or change model.kind"));
        }

        let data = |key| -> Result<Vec<Vec<PathBuf>>> {
            let groups = entries.path_groups(key)?.unwrap_or_default();
            if kind.is_some() {
                Ok(groups)
            } else {
                groups.iter().map(|group| Source::files_at(group)).collect()
            }
        };
        let train = Some(data("data.train")?).filter(|worlds| !worlds.is_empty());
        let (family, objectives, methods): (_, &[_], &[_]) = match kind {
            None => (Family::MarkovLogic(RuleSettings::read(entries)?), &OBJECTIVES, &METHODS),
            Some(kind) => {
                let settings =
                    FieldSettings::read(entries, kind, train.as_deref().unwrap_or_default())?;
                (
                    Family::Crf(settings),
                    &OBJECTIVES[..1],
                    &[METHODS[0], METHODS[2], METHODS[3], METHODS[5]],
                )
            }
        };
        let loss = entries.choice("train.objective", objectives)?.unwrap_or(Loss::Likelihood);
        // Alchemy's priors have the standard deviations 2 and 100.
        let usual_l2 = match &family {
            Family::MarkovLogic(RuleSettings { semantics: Semantics::Alchemy, .. }) => {
                if loss == Loss::Likelihood { 0.25 } else { 1e-4 }
            }
            _ => 1.0,
        };
        let defaults = Inference::default();
        let default_output = || Path::new("runs").join(file.file_stem().unwrap_or_default());
        Ok(Self {
            file: file.into(),
            control: Control::read(entries)?,
            output: entries.path("output")?.unwrap_or_else(default_output),
            family,
            train: train.ok_or_else(|| entries.missing("data.train", "\"FILE\""))?,
            validation: data("data.validation")?,
            test: data("data.test")?,
            loss,
            optimizer: entries.choice("train.optimizer", &OPTIMIZERS)?.flatten(),
            penalty: Penalty::new(
                entries.non_negative("train.l1")?.unwrap_or(0.0),
                entries.non_negative("train.l2")?.unwrap_or(usual_l2),
            ),
            init: entries.paths("train.init")?.unwrap_or_default(),
            max_iterations: entries.whole("train.max_iterations", 0)?.unwrap_or(1000) as usize,
            tolerance: entries.non_negative("train.tolerance")?.unwrap_or(1e-5),
            pace: Pace {
                batch_size: entries.whole("train.batch_size", 1)?.unwrap_or(32).min(u32::MAX.into())
                    as usize,
                shuffle: entries.flag("train.shuffle")?.unwrap_or(true),
                rate: entries.number_or_auto("train.learning_rate")?,
                schedule: entries.choice("train.schedule", &SCHEDULES)?.flatten(),
                decay: entries.number_or_auto("train.decay")?,
            },
            inference: Inference {
                method: entries.choice("inference.method", methods)?.unwrap_or(defaults.method),
                samples: entries.whole("inference.samples", 1)?.unwrap_or(defaults.samples),
                seed: entries.whole("seed", 0)?.unwrap_or(defaults.seed),
            },
            sweep: None,
            chosen_by: None,
        })
    }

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
        let is_saved = self.file.with_file_name("summary.json").exists();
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
