//! The commands that use a trained model.

mod predict;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Subcommand;
use clap::error::ErrorKind as Usage;
use markov_trainer::{ExportFormat, Model, Progress, Result, Scores, Source};

use super::arguments::usage;
use super::model::{ModelArguments, SchemeArgument, read_sources};
use super::output::{self, write_all};
use super::progress::Display;
use super::tables;

const PREDICT: &str = "\
Examples:
  trainer predict --model runs/tagger new.txt --marginals --explain
  trainer predict --model runs/chunker partly-labelled.jsonl --keep-labels --scheme bio
  trainer predict --model rules.mln --query Cancer evidence.db --output answers.csv";

const EVALUATE: &str = "\
Examples:
  trainer evaluate --model runs/tagger test.txt
  trainer evaluate --model chunker.crfsuite test.jsonl --scheme bio --json
  trainer evaluate --model runs/network first-world.db second-world.db";

const EXPORT: &str = "\
Examples:
  trainer export --model runs/chunker --format crfsuite --output chunker.crfsuite
  trainer export --model chunker.crfsuite --format csv --output weights.csv
  trainer export --model runs/network --format mln --output -";

const SAMPLE: &str = "\
Examples:
  trainer sample --model runs/network evidence.db --seed 1
  trainer sample --model runs/network evidence.db --count 10 --output worlds";

#[derive(Subcommand)]
pub enum Command {
    /// Print the input with its predicted labels (CRF), or the unknown atoms' probabilities (MLN)
    #[command(after_help = PREDICT)]
    Predict(predict::Arguments),
    /// Score a model on labelled data
    #[command(after_help = EVALUATE)]
    Evaluate {
        #[command(flatten)]
        model: ModelArguments,
        /// Labelled files; for an MLN, each file or folder is a world of its own; - is standard input
        #[arg(value_name = "INPUT", required = true)]
        inputs: Vec<PathBuf>,
        #[command(flatten)]
        scheme: SchemeArgument,
        /// Join the inputs into one world (MLN)
        #[arg(long)]
        join: bool,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Write a model in another tool's format
    #[command(after_help = EXPORT)]
    Export {
        /// A run folder, its model.bin, a weighted .mln file, or a CRFsuite model
        #[arg(long)]
        model: PathBuf,
        /// CRFsuite's binary model (chain or logistic), the table of weights, or weighted rules (MLN)
        #[arg(long, value_name = "crfsuite|csv|mln")]
        format: ExportFormat,
        /// The file to write; - is standard output
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Draw worlds from an MLN, as .db files
    #[command(after_help = SAMPLE)]
    Sample {
        #[command(flatten)]
        model: ModelArguments,
        /// Fact files, tables or folders with the constants and the evidence, which together are one world
        #[arg(value_name = "INPUT")]
        inputs: Vec<PathBuf>,
        /// How many worlds to draw; more than one needs --output
        #[arg(long, value_name = "N", requires = "output")]
        count: Option<NonZeroUsize>,
        /// Write world-1.db and so on in this folder, not to standard output
        #[arg(long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
}

/// Runs a command, and returns what it has for standard output.
pub fn run(command: Command, display: &Display) -> Result<String> {
    let progress: Progress = &|event| display.show(event);
    match command {
        Command::Predict(arguments) => arguments.run(display).map(|()| String::new()),
        Command::Evaluate { model, inputs, scheme, join, json } => {
            let scores = match model.open_under(&scheme)? {
                (Model::Crf(model), inference) => {
                    Scores::Labels(model.evaluate_with_progress(&inputs, &inference, progress)?)
                }
                (Model::MarkovLogic(model), inference) => {
                    let worlds = inputs.chunks(if join { inputs.len() } else { 1 });
                    let worlds = worlds.map(|paths| read_sources(&Source::files_at(paths)?));
                    let worlds = worlds.collect::<Result<Vec<_>>>()?;
                    Scores::Atoms(model.evaluate(&worlds, &inference, progress)?)
                }
            };
            Ok(if json { tables::json(&scores) } else { tables::scores(&scores) })
        }
        Command::Export { model, format, output } => {
            output::protect([output.clone()].into_iter(), Model::files_at(&model).iter());
            write_all(Some(&output), &markov_trainer::export(model, format, progress)?)?;
            Ok(String::new())
        }
        Command::Sample { model, inputs, count, output } => {
            let (Model::MarkovLogic(model), inference) = model.open()? else {
                usage(
                    Usage::InvalidValue,
                    "`sample` draws worlds from a Markov logic network, and this model is a CRF",
                );
            };
            let inputs = Source::files_at(&inputs)?;
            let count = count.map_or(1, NonZeroUsize::get);
            let worlds = model.sample(&read_sources(&inputs)?, count, &inference, progress)?;
            let Some(folder) = output else { return Ok(worlds.collect()) };
            let digits = count.ilog10() as usize + 1;
            let paths =
                (1..=count).map(|number| folder.join(format!("world-{number:0digits$}.db")));
            output::protect(paths.clone(), inputs.iter());
            paths.zip(worlds).try_for_each(|(path, world)| write_all(Some(&path), &world))?;
            Ok(String::new())
        }
    }
}
