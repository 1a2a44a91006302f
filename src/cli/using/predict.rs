//! The `predict` command.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use clap::error::ErrorKind as Usage;
use markov_trainer::{Annotation, Crf, Inference, MarkovLogic, Model, Progress, Result, Source};

use crate::cli::arguments::usage;
use crate::cli::model::{ModelArguments, SchemeArgument, read_sources};
use crate::cli::output::{self, Sink};
use crate::cli::progress::Display;

const USUAL_REASONS: usize = 5;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// Files to label (CRF), or fact files, tables and folders that together are one world (MLN); - is standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Print the most probable world, with probabilities of 1 and 0 (MLN)
    #[arg(long)]
    map: bool,
    /// Add the probability of each label at each token (CRF)
    #[arg(long)]
    marginals: bool,
    /// Add the K most probable labellings (CRF)
    #[arg(long, value_name = "K")]
    nbest: Option<NonZeroUsize>,
    /// Keep the input's labels, and predict only the unknown ones: ?, _, empty or null (CRF)
    #[arg(long)]
    keep_labels: bool,
    #[command(flatten)]
    scheme: SchemeArgument,
    /// Add the K features that weighed most at each token (CRF; default 5), or the rules for each atom (MLN)
    #[arg(long, value_name = "K", require_equals = true)]
    explain: Option<Option<NonZeroUsize>>,
    /// Write to this file, not to standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Arguments {
    pub fn run(mut self, display: &Display) -> Result<()> {
        let is_count = |input: &&PathBuf| {
            input.to_str().is_some_and(|text| text.parse::<usize>().is_ok()) && !input.exists()
        };
        if let (Some(None), Some(count)) = (self.explain, self.inputs.iter().find(is_count)) {
            let message =
                format!("write the number of reasons as in --explain={}", count.display());
            usage(Usage::InvalidValue, &message);
        }
        let (model, inference) = self.model.open_under(&self.scheme)?;
        if let Model::MarkovLogic(_) = model {
            self.inputs = Source::files_at(&self.inputs)?;
        }
        output::protect(self.output.iter().cloned(), self.inputs.iter().chain(&self.model.files()));
        let progress: Progress = &|event| display.show(event);
        let mut sink = Sink::new(self.output.as_deref());
        let outcome = match &model {
            Model::Crf(model) => self.label(model, &inference, &mut sink, progress),
            Model::MarkovLogic(model) => {
                let table = self.infer(model, &inference, progress)?;
                display.finish();
                sink.write(&table)
            }
        };
        sink.finish(outcome)
    }

    fn label(
        &self,
        model: &Crf,
        inference: &Inference,
        sink: &mut Sink,
        progress: Progress,
    ) -> Result<()> {
        if self.inputs.is_empty() {
            usage(Usage::MissingRequiredArgument, "give a file to label, or - for standard input");
        }
        let mut annotation = Annotation::default();
        annotation.marginals = self.marginals;
        annotation.nbest = self.nbest.map_or(0, NonZeroUsize::get);
        annotation.keep_labels = self.keep_labels;
        annotation.reasons =
            self.explain.map_or(0, |count| count.map_or(USUAL_REASONS, NonZeroUsize::get));
        model.annotate(&self.inputs, annotation, inference, &mut |text| sink.write(text), progress)
    }

    fn infer(
        &self,
        model: &MarkovLogic,
        inference: &Inference,
        progress: Progress,
    ) -> Result<String> {
        let conflicts = [
            (self.nbest.is_some(), "--nbest is for CRFs, and this model is a Markov logic network"),
            (
                self.keep_labels,
                "--keep-labels is for CRFs; a Markov logic network always keeps the facts that it is given",
            ),
            (
                self.explain.flatten().is_some(),
                "a Markov logic network lists three rules for each atom; give --explain no number",
            ),
            (
                self.map && self.marginals,
                "a Markov logic network gives either its most probable world or probabilities; drop --map or --marginals",
            ),
            (
                self.map && self.explain.is_some(),
                "a Markov logic network explains its probabilities, not its most probable world; drop --map or --explain",
            ),
        ];
        if let Some((_, message)) = conflicts.iter().find(|(holds, _)| *holds) {
            usage(Usage::ArgumentConflict, message);
        }
        let evidence = read_sources(&self.inputs)?;
        Ok(if self.map {
            model.most_probable(&evidence, inference, progress)?.to_csv()
        } else if self.explain.is_some() {
            model.explain(&evidence, inference, progress)?.to_csv()
        } else {
            model.predict(&evidence, inference, progress)?.to_csv()
        })
    }
}
