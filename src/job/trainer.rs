//! Training on data that a program holds, with no job file and no run folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use toml::Value;

use super::crf::{self, Crf};
use super::entries::Entries;
use super::log::Log;
use super::markov_logic::{self, MarkovLogic};
use super::optimize::Trained;
use super::progress::{Progress, Warnings};
use super::results::Run;
use super::settings::{Family, Inference, Job, KINDS, Loss, METHODS, Optimizer, name_of};
use super::summary::summarise;
use crate::crf::{Instance, Kind};
use crate::error::{Error, Result};
use crate::mln::{Semantics, Targets};
use crate::source::Source;

/// Trains a model on data in memory, and touches no file.
///
/// Each setting is the job file's key of the same name, with the same default. They are checked
/// when training starts, and one that belongs to another kind of model is an error.
///
/// ```
/// use markov_trainer::{Crf, Event, Inference, Instance, Token, Trainer};
///
/// let token = |word: &str| Token::new([format!("word={word}")]);
/// let tagged = |words: &[(&str, &str)]| -> Instance {
///     words.iter().map(|(word, tag)| token(word).with_label(*tag)).collect()
/// };
/// let sentences = [
///     tagged(&[("the", "DET"), ("dog", "NOUN"), ("runs", "VERB")]),
///     tagged(&[("the", "DET"), ("cat", "NOUN"), ("naps", "VERB")]),
/// ];
/// let run = Trainer::default().l2(0.1).chain(&sentences, &|event| {
///     if let Event::Iteration(step) = event {
///         eprintln!("{}: {:?}", step.number, step.objective);
///     }
/// })?;
/// assert!(run.summary.converged);
///
/// let model = Crf::from_bytes(&run.model.to_bytes())?;
/// let new = Instance::from_iter(["the", "newt", "naps"].map(token));
/// assert_eq!(model.label(&[new], &Inference::default())?, [["DET", "NOUN", "VERB"]]);
/// # Ok::<(), markov_trainer::Error>(())
/// ```
///
/// A Markov logic network learns from worlds, each of which is one or more sets of facts:
///
/// ```
/// use markov_trainer::{Facts, Inference, MarkovLogic, Source, Trainer};
///
/// let rules = Source::new("rules", "Smokes(person)\nCancer(person)\nSmokes(x) => Cancer(x)");
/// let mut facts = Facts::default();
/// for (person, is_ill) in [("Anna", true), ("Bob", true), ("Chris", true), ("Dara Ó Sé", false)] {
///     facts.add("Smokes", [person], true).add("Cancer", [person], is_ill);
/// }
/// let run = Trainer::default().l2(0.0).markov_logic(&rules, &["Cancer"], &[vec![facts.into()]], &|_| {})?;
///
/// let model = MarkovLogic::from_bytes(&run.model.to_bytes()?)?;
/// let mut evidence = Facts::default();
/// evidence.add("Smokes", ["Eve"], true);
/// let prediction = model.predict(&[evidence.into()], &Inference::default(), &|_| {})?;
/// let (atom, estimate) = &prediction.atoms[0];
/// assert_eq!(atom, "Cancer(Eve)");
/// assert!((estimate.probability - 0.75).abs() < 1e-5);
/// # Ok::<(), markov_trainer::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Trainer {
    entries: BTreeMap<&'static str, Value>,
    inference: Inference,
    stop: Arc<AtomicBool>,
}

fn whole(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn names(names: &[impl AsRef<str>]) -> Vec<&str> {
    names.iter().map(AsRef::as_ref).collect()
}

impl Trainer {
    fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.entries.insert(key, value.into());
        self
    }

    /// The penalty is `l1 * |w|_1 + l2 / 2 * |w|^2`. The default `l1` is 0.
    pub fn l1(self, l1: f64) -> Self {
        self.with("train.l1", l1)
    }

    /// The default is 1.
    pub fn l2(self, l2: f64) -> Self {
        self.with("train.l2", l2)
    }

    /// By default, L-BFGS for exact gradients, and Newton or AdaGrad for sampled ones.
    pub fn optimizer(self, optimizer: Optimizer) -> Self {
        self.with("train.optimizer", optimizer.name())
    }

    /// Steps or, for SGD and AdaGrad, passes over the data. The default is 1000.
    pub fn max_iterations(self, count: usize) -> Self {
        self.with("train.max_iterations", whole(count))
    }

    /// The default is 1e-5.
    pub fn tolerance(self, tolerance: f64) -> Self {
        self.with("train.tolerance", tolerance)
    }

    /// Instances in a step of SGD or AdaGrad. The default is 32.
    pub fn batch_size(self, count: usize) -> Self {
        self.with("train.batch_size", whole(count))
    }

    /// How expectations are found, and the seed of every random choice.
    pub fn inference(self, inference: Inference) -> Self {
        Self { inference, ..self }.with("inference.method", name_of(&METHODS, inference.method))
    }

    /// Once this is true, training returns the model so far at the end of its iteration.
    pub fn stop_flag(self, stop: Arc<AtomicBool>) -> Self {
        Self { stop, ..self }
    }

    /// For a chain: gives every feature a weight with every label, not only those it is seen with.
    pub fn all_states(self, all: bool) -> Self {
        self.with("model.all_states", all)
    }

    /// For a chain: the same for pairs of labels, where the default is true.
    pub fn all_transitions(self, all: bool) -> Self {
        self.with("model.all_transitions", all)
    }

    /// For a CRF: drops weights that are seen fewer times than this.
    pub fn min_count(self, count: usize) -> Self {
        self.with("model.min_count", whole(count))
    }

    /// For a network: fits pseudo-likelihood, which needs no inference, in place of likelihood.
    pub fn pseudo_likelihood(self) -> Self {
        self.with("train.objective", Loss::PseudoLikelihood.name())
    }

    /// For a network: predicates that are never observed, and are summed out.
    pub fn hidden(self, predicates: &[impl AsRef<str>]) -> Self {
        self.with("model.hidden", names(predicates))
    }

    /// For a network: which atoms of the query predicates are modelled.
    pub fn targets(self, targets: Targets) -> Self {
        self.with("model.targets", name_of(&Targets::NAMES, targets))
    }

    /// For a network: whether a weight belongs to a formula or to a clause.
    pub fn semantics(self, semantics: Semantics) -> Self {
        self.with("model.semantics", name_of(&Semantics::NAMES, semantics))
    }

    /// For a network: adds a rule of one atom for each modelled predicate that has none.
    pub fn unit_rules(self, add: bool) -> Self {
        self.with("model.unit_rules", add)
    }

    /// Trains a chain CRF.
    pub fn chain(&self, instances: &[Instance], progress: Progress) -> Result<Run<Crf>> {
        self.field(Kind::Chain, instances, progress)
    }

    /// Trains a graph CRF.
    pub fn graph(&self, instances: &[Instance], progress: Progress) -> Result<Run<Crf>> {
        self.field(Kind::Graph, instances, progress)
    }

    /// Trains a logistic model, for which every token is a row of its own.
    pub fn logistic(&self, instances: &[Instance], progress: Progress) -> Result<Run<Crf>> {
        self.field(Kind::Logistic, instances, progress)
    }

    /// Trains a Markov logic network that predicts the `query` predicates or, if there are none,
    /// all that are not hidden.
    pub fn markov_logic(
        &self,
        rules: &Source,
        query: &[&str],
        worlds: &[Vec<Source>],
        progress: Progress,
    ) -> Result<Run<MarkovLogic>> {
        if worlds.is_empty() || worlds.iter().any(Vec::is_empty) {
            return Err(Error::input(
                "there is no world to learn from, or one is empty",
                "give each world a source of facts",
            ));
        }
        let mut trainer = self.clone().with("model.rules", "rules").with("data.train", "worlds");
        trainer.entries.extend((!query.is_empty()).then(|| ("model.query", query.to_vec().into())));
        trainer.run(None, progress, |job, log, progress| match &job.family {
            Family::MarkovLogic(settings) => {
                markov_logic::tasks::train(job, settings, Some((rules, worlds)), log, progress)
            }
            Family::Crf(_) => unreachable!("the kind was set"),
        })
    }

    fn field(&self, kind: Kind, instances: &[Instance], progress: Progress) -> Result<Run<Crf>> {
        let trainer = self.clone().with("data.format", "jsonl").with("data.train", "instances");
        trainer.run(Some(kind), progress, |job, log, progress| match &job.family {
            Family::Crf(settings) => {
                crf::tasks::train(job, settings, Some(instances), log, progress)
            }
            Family::MarkovLogic(_) => unreachable!("the kind was set"),
        })
    }

    /// The settings are read as a job file is. Its paths only name the data in messages.
    fn run<M>(
        self,
        kind: Option<Kind>,
        progress: Progress,
        train: impl FnOnce(&Job, &mut Log, Progress) -> Result<Trained<M>>,
    ) -> Result<Run<M>> {
        const NAME: &str = "settings";
        let Self { entries, inference, stop } = self.with("model.kind", name_of(&KINDS, kind));
        let text: String =
            entries.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
        let mut job = Job::read(
            Path::new(NAME),
            &Entries::read(Source::new(NAME, text), Path::new(""), &[])?,
        )?;
        job.inference = Inference { samples: inference.samples.max(1), ..inference };
        job.set_stop_flag(stop);

        let warnings = Warnings::default();
        let progress: Progress = &|event| warnings.pass(event, progress);
        let mut log = Log::stoppable(progress, &job.control);
        let trained = train(&job, &mut log, progress)?;
        let summary = summarise(&job, &trained, &mut log, &warnings, progress);
        Ok(Run { model: trained.model, weights: trained.weights, summary })
    }
}
