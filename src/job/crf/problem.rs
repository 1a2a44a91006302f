//! A CRF job's inputs, read and checked.

use std::path::PathBuf;

use super::held_out::{HeldOut, plain_label};
use super::init::read_init;
use crate::crf::{
    Corpus, Field, Instance, Kind, NamedWeight, Pixels, Recipe, Selection, Training, Vocabulary,
};
use crate::error::{Error, Result};
use crate::infer::Method;
use crate::job::progress::{Event, Progress};
use crate::job::settings::{FieldSettings, Job};
use crate::math::random::Key;
use crate::optim::Penalty;
use crate::report::doubt_about_chunks;
use crate::source::{Source, folded};

/// What people and spreadsheets write for a label that is missing, in lower case.
const MISSING: [&str; 5] = ["?", "n/a", "#n/a", "nan", "null"];

pub(super) struct Problem {
    pub field: Field,
    pub training: Training,
    pub penalty: Penalty,
}

/// What a model is made from, besides its instances.
pub(super) struct Inputs {
    recipe: Recipe,
    selection: Selection,
    given: Vec<NamedWeight>,
}

impl Inputs {
    /// `instances` take the place of the job's training files.
    pub fn read(
        job: &Job,
        settings: &FieldSettings,
        instances: Option<&[Instance]>,
        progress: Progress,
    ) -> Result<(Self, Corpus, Vocabulary)> {
        progress(Event::Stage("reading"));
        let FieldSettings {
            kind,
            format,
            template,
            label,
            sequence,
            categorical,
            ignore,
            selection,
            ..
        } = settings.clone();
        let template = template.map(Source::read).transpose()?;
        let mut recipe = Recipe::new(kind, format, template.as_ref(), label, sequence, categorical)
            .and_then(|recipe| recipe.ignoring(ignore))
            .map_err(|error| error.or_at(job.file.display()))?;
        let (corpus, vocabulary) = match instances {
            Some(instances) => recipe.gather(instances, None),
            None => recipe.read_training(&job.train.concat()),
        }?;
        let mut given = Vec::new();
        job.init.iter().try_for_each(|path| read_init(path, &mut given))?;
        Ok((Self { recipe, selection, given }, corpus, vocabulary))
    }
}

impl Problem {
    pub fn read(
        job: &Job,
        settings: &FieldSettings,
        method: Method,
        progress: Progress,
    ) -> Result<Self> {
        let (inputs, corpus, vocabulary) = Inputs::read(job, settings, None, progress)?;
        Self::new(job, &inputs, (corpus, vocabulary), method, progress)
    }

    pub fn new(
        job: &Job,
        Inputs { recipe, selection, given }: &Inputs,
        (mut corpus, vocabulary): (Corpus, Vocabulary),
        method: Method,
        progress: Progress,
    ) -> Result<Self> {
        let located = |error: Error| error.or_at(job.train[0][0].display());
        let field = Field::new(recipe.clone(), &mut corpus, vocabulary, *selection, given)
            .map_err(located)?;
        let doubts = [
            doubt_about_labels(&field, corpus.labels.len()),
            recipe.doubt_about(&field.vocabulary),
        ];
        doubts.iter().flatten().for_each(|doubt| progress(Event::Warning(doubt)));
        let training =
            Training::new(&field, corpus, method, Key::new(job.inference.seed)).map_err(located)?;
        Ok(Self { penalty: job.penalty.exempting(field.unpenalised()), field, training })
    }

    pub fn pixels(&self, job: &Job, settings: &FieldSettings) -> Result<Option<Pixels>> {
        let pixels = settings.image.as_ref().map(|image| Pixels::new(&self.field, image));
        pixels.transpose().map_err(|error| error.at(job.file.display()))
    }

    pub fn held_out(&self, job: &Job, progress: Progress) -> Result<[Option<HeldOut>; 2]> {
        let read = |paths: Vec<PathBuf>| {
            (!paths.is_empty())
                .then(|| HeldOut::read(&self.field, &paths, &job.inference, progress))
                .transpose()
        };
        Ok([read(job.validation.concat())?, read(job.test.concat())?])
    }

    pub fn method(&self) -> &'static str {
        self.method_with(self.training.sampled())
    }

    /// What inference is called when this many of the instances are sampled.
    pub fn method_with(&self, sampled: usize) -> &'static str {
        match (self.field.recipe.kind(), sampled) {
            (Kind::Chain, _) => "forward-backward",
            (Kind::Logistic, _) => "softmax",
            (Kind::Graph, 0) => "clique-tree",
            (Kind::Graph, sampled) if sampled == self.training.corpus.len() => "gibbs",
            (Kind::Graph, _) => "clique-tree and gibbs",
        }
    }
}

/// What is suspicious about a model's labels, given the number of tokens in its data.
fn doubt_about_labels(field: &Field, tokens: usize) -> Option<String> {
    const CHECK: &str = "check which column is the label";
    let labels = &field.vocabulary.labels;
    if labels.len() == 1 {
        return Some(format!(
            "the training data has only one label, so there is nothing to learn; {CHECK}"
        ));
    } else if labels.len() > 30.max(tokens / 3) {
        return Some(format!(
            "there are {} labels, such as `{}`, on only {tokens} tokens; {CHECK}",
            labels.len(),
            labels.name(0)
        ));
    }
    if let Some(label) = labels.iter().find(|label| MISSING.contains(&&*folded(label))) {
        return Some(format!(
            "`{label}` is learned as a label of its own; if it means unknown, leave the label empty in csv, or null in jsonl"
        ));
    }
    let mut seen = foldhash::HashMap::default();
    let alike =
        labels.iter().find_map(|label| Some((seen.insert(plain_label(label), label)?, label)));
    let Some((first, second)) = alike else { return doubt_about_chunks(labels.iter()) };
    Some(format!(
        "`{first}` and `{second}` are learned as different labels; if they are one, spell them alike"
    ))
}
