//! The commands that use a trained model.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Subcommand;
use clap::error::ErrorKind as Usage;
use markov_trainer::{ExportFormat, Inference, Model, Progress, Result, Scores, Source, Tagging};

use super::arguments::usage;
use super::model::{ModelArguments, files};
use super::output::{self, Sink, write_all};
use super::progress::Display;
use super::tables;

#[derive(Subcommand)]
pub enum Command {
    /// Print the input with its predicted labels (CRF), or the unknown atoms' probabilities (MLN)
    Predict {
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
        /// Write to this file, not to standard output
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Score a model on labelled data
    Evaluate {
        #[command(flatten)]
        model: ModelArguments,
        /// Labelled files; for an MLN, each file or folder is a world of its own; - is standard input
        #[arg(value_name = "INPUT", required = true)]
        inputs: Vec<PathBuf>,
        /// Join the inputs into one world (MLN)
        #[arg(long)]
        join: bool,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Write a model in another tool's format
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
        Command::Predict { model, inputs, map, marginals, nbest, output } => {
            let (files, model) = (model.files(), model.open()?);
            let inputs =
                if let Model::Crf(_) = model.0 { inputs } else { Source::files_at(&inputs)? };
            output::protect(output.iter().cloned(), inputs.iter().chain(&files));
            let tagging = Tagging { marginals, nbest: nbest.map_or(0, NonZeroUsize::get) };
            predict(model, &inputs, map, tagging, Sink::new(output.as_deref()), display)?;
            Ok(String::new())
        }
        Command::Evaluate { model, inputs, join, json } => {
            let scores = match model.open()? {
                (Model::Crf(model), inference) => {
                    Scores::Labels(model.evaluate_with_progress(&inputs, &inference, progress)?)
                }
                (Model::MarkovLogic(model), inference) => {
                    let worlds = inputs.chunks(if join { inputs.len() } else { 1 });
                    let worlds = worlds.map(|paths| read(&Source::files_at(paths)?));
                    let worlds = worlds.collect::<Result<Vec<_>>>()?;
                    Scores::Atoms(model.evaluate(&worlds, &inference, progress)?)
                }
            };
            Ok(if json { tables::json(&scores) } else { tables::scores(&scores) })
        }
        Command::Export { model, format, output } => {
            output::protect([output.clone()].into_iter(), files(&model).iter());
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
            let worlds = model.sample(&read(&inputs)?, count, &inference, progress)?;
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

fn predict(
    (model, inference): (Model, Inference),
    inputs: &[PathBuf],
    map: bool,
    tagging: Tagging,
    mut sink: Sink,
    display: &Display,
) -> Result<()> {
    let progress: Progress = &|event| display.show(event);
    let outcome = match model {
        Model::Crf(_) if inputs.is_empty() => {
            usage(Usage::MissingRequiredArgument, "give a file to label, or - for standard input")
        }
        Model::Crf(model) => inputs.iter().try_for_each(|input| {
            model.predict(input, tagging, &inference, &mut |text| sink.write(text), progress)
        }),
        Model::MarkovLogic(_) if tagging.nbest > 0 => usage(
            Usage::ArgumentConflict,
            "--nbest is for CRFs, and this model is a Markov logic network",
        ),
        Model::MarkovLogic(_) if map && tagging.marginals => usage(
            Usage::ArgumentConflict,
            "a Markov logic network gives either its most probable world or probabilities; drop --map or --marginals",
        ),
        Model::MarkovLogic(model) => {
            let evidence = read(inputs)?;
            let table = if map {
                model.most_probable(&evidence, &inference, progress)?.to_csv()
            } else {
                model.predict(&evidence, &inference, progress)?.to_csv()
            };
            display.finish();
            sink.write(&table)
        }
    };
    sink.finish(outcome)
}

fn read(paths: &[PathBuf]) -> Result<Vec<Source>> {
    paths.iter().map(Source::read).collect()
}
