//! The command line: arguments in, the library's results out, and an exit status.

mod arguments;
mod output;
mod progress;
mod tables;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind as Usage;
use markov_trainer::{ErrorKind, Progress, Result, Source};

use self::arguments::{Arguments, Command, JobArguments, usage};
use self::output::{print, save};
use self::progress::Display;

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let threads = arguments
        .threads
        .or(std::thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get);
    // The main thread joins the pool, so that one thread means no other and no hand-overs.
    if let Err(error) =
        rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()
    {
        usage(Usage::InvalidValue, &format!("cannot start {threads} threads: {error}"));
    }

    let display = Display::new(arguments.quiet);
    let progress: Progress = &|event| display.show(event);
    let outcome = match (arguments.command, arguments.job) {
        (Some(command), None) => run(command, progress),
        (None, Some(job)) => train(&job, arguments.quiet, progress),
        (Some(_), Some(_)) => {
            usage(Usage::ArgumentConflict, "put --config, --set and --output after the command")
        }
        (None, None) => {
            usage(Usage::MissingRequiredArgument, "give a job file with --config, or a command")
        }
    };
    display.finish();
    match outcome.and_then(|text| print(&text)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            display.line(&format!("error: {error}"));
            ExitCode::from(if error.kind() == ErrorKind::Input { 2 } else { 1 })
        }
    }
}

fn train(arguments: &JobArguments, quiet: bool, progress: Progress) -> Result<String> {
    let job = arguments.load()?;
    let run = markov_trainer::train(&job, progress)?;
    Ok(if quiet { String::new() } else { tables::run(&run, job.output()) })
}

/// Runs a command, and returns what it has for standard output.
fn run(command: Command, progress: Progress) -> Result<String> {
    match command {
        Command::Check { job, json } => {
            let check = markov_trainer::check(&job.load()?, progress)?;
            Ok(if json { tables::json(&check) } else { tables::check(&check) })
        }
        Command::Gradient { job: arguments, methods, samples, json } => {
            let mut job = arguments.load()?;
            let inference = job.inference_mut();
            inference.method = methods.unwrap_or(inference.method);
            inference.samples = samples.map_or(inference.samples, u64::from);
            let gradient = markov_trainer::gradient(&job, progress)?;
            if arguments.output.is_some() {
                gradient.save(&job)?;
            }
            Ok(if json { tables::json(&gradient) } else { tables::gradient(&gradient) })
        }
        Command::Predict { model: arguments, inputs, output } => {
            let output = output.filter(|path| path.as_os_str() != "-");
            output::protect(output.iter().cloned(), inputs.iter().chain([&arguments.model]));
            let (model, inference) = arguments.open()?;
            let table = model.predict(&read(&inputs)?, &inference, progress)?.to_csv();
            let Some(path) = output else { return Ok(table) };
            save(&path, &table)?;
            Ok(String::new())
        }
        Command::Evaluate { model, inputs, join, json } => {
            let (model, inference) = model.open()?;
            let sources = read(&inputs)?;
            let worlds = if join {
                vec![sources]
            } else {
                sources.into_iter().map(|source| vec![source]).collect()
            };
            let scores = model.evaluate(&worlds, &inference, progress)?;
            Ok(if json { tables::json(&scores) } else { tables::scores(&scores) })
        }
        Command::Sample { model, inputs, count, output } => {
            let (model, inference) = model.open()?;
            let count = count.map_or(1, NonZeroUsize::get);
            let worlds = model.sample(&read(&inputs)?, count, &inference, progress)?;
            let Some(folder) = output else { return Ok(worlds.collect()) };
            let digits = count.ilog10() as usize + 1;
            let paths =
                (1..=count).map(|number| folder.join(format!("world-{number:0digits$}.db")));
            output::protect(paths.clone(), inputs.iter());
            paths.zip(worlds).try_for_each(|(path, world)| save(&path, &world))?;
            Ok(String::new())
        }
    }
}

fn read(paths: &[PathBuf]) -> Result<Vec<Source>> {
    paths.iter().map(Source::read).collect()
}
