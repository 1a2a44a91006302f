//! The command line: arguments in, the library's results out, and an exit status.

mod arguments;
mod comparison;
mod examples;
mod inspection;
mod launch;
mod mistakes;
mod model;
#[cfg(feature = "mpi")]
mod mpi;
mod output;
mod printable;
mod progress;
mod sweep;
mod tables;
mod using;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::error::ErrorKind as Usage;
use markov_trainer::{ComparisonPlan, ErrorKind, Job, Progress, Result, StopReason};

use self::arguments::{Command, usage};
use self::output::write_all;
use self::progress::Display;

const USUAL_REPEATS: usize = 10;
/// The exit status of a run that stopped early and can resume.
const TRY_AGAIN: u8 = 75;

pub fn main() -> ExitCode {
    let arguments = mistakes::parse();
    let ranks = launch::ranks();
    if ranks > 1 && (arguments.command.is_some() || arguments.trial.is_some() || arguments.collect)
    {
        usage(
            Usage::ArgumentConflict,
            &format!(
                "only a whole job trains on several ranks, and {ranks} were started; start this command alone"
            ),
        );
    }
    let transport = (ranks > 1).then(|| launch::join(ranks));
    launch::start_threads(arguments.threads, transport.as_deref());
    // The ranks agree on every warning and error, so one speaks for all.
    let is_silent = transport.as_ref().is_some_and(|transport| transport.rank() > 0);
    let (display, mut status) = (Display::new(arguments.quiet, is_silent), ExitCode::SUCCESS);
    let outcome = match (arguments.command, arguments.job) {
        (Some(command), None) => run(command, &display),
        (None, Some(job)) => launch::agree(transport.clone(), job.load()).and_then(|mut job| {
            job.set_overwrite(arguments.overwrite);
            job.set_stop_flag(launch::stop_on_signals());
            transport.iter().for_each(|transport| job.set_transport(transport.clone()));
            let (text, is_finished) =
                train(&job, arguments.trial, arguments.collect, &|event| display.show(event))?;
            status = if is_finished { status } else { ExitCode::from(TRY_AGAIN) };
            Ok(if arguments.quiet || is_silent { String::new() } else { text })
        }),
        (Some(_), Some(_)) => {
            usage(Usage::ArgumentConflict, "put --config, --set and --output after the command")
        }
        (None, None) => {
            usage(Usage::MissingRequiredArgument, "give a job file with --config, or a command")
        }
    };
    display.finish();
    match outcome.and_then(|text| write_all(None, &text)) {
        Ok(()) => status,
        Err(error) => {
            display.line(&format!("error: {error}"));
            ExitCode::from(match error.kind() {
                ErrorKind::Runtime => 1,
                ErrorKind::Input => 2,
                ErrorKind::Interrupted => TRY_AGAIN,
            })
        }
    }
}

/// Returns the summary for standard output, and whether the work is finished.
fn train(
    job: &Job,
    trial: Option<usize>,
    collect: bool,
    progress: Progress,
) -> Result<(String, bool)> {
    if let Some(number) = trial {
        return Ok((sweep::trial(job, number, progress)?, true));
    } else if collect {
        sweep::collect(job)?;
    }
    let run = markov_trainer::train(job, progress)?;
    Ok((tables::run(&run, job.output()), run.summary.stop_reason != StopReason::Interrupted))
}

/// Runs a command, and returns what it has for standard output.
fn run(command: Command, display: &Display) -> Result<String> {
    let progress: Progress = &|event| display.show(event);
    match command {
        Command::Check { job, json } => {
            let check = markov_trainer::check(&job.load()?, progress)?;
            Ok(if json { tables::json(&check) } else { tables::check(&check) })
        }
        Command::Gradient { job: mut arguments, model, methods, samples, repeats, json } => {
            if let Some(model) = model {
                arguments.start_from(model);
            }
            let (mut job, save) = (arguments.load()?, arguments.output.is_some());
            let inference = job.inference_mut();
            let methods = if methods.is_empty() { vec![inference.method] } else { methods };
            let mut samples = Vec::from_iter(samples.into_iter().map(u64::from));
            samples.extend(samples.is_empty().then_some(inference.samples));
            if methods.len() > 1 || samples.len() > 1 || repeats.is_some() {
                let repeats = repeats.map_or(USUAL_REPEATS, NonZeroUsize::get);
                let plan = ComparisonPlan { methods, samples, repeats };
                let found = markov_trainer::compare(&job, &plan, save, progress)?;
                return Ok(if json { tables::json(&found) } else { comparison::table(&found) });
            }
            (inference.method, inference.samples) = (methods[0], samples[0]);
            let gradient = markov_trainer::gradient(&job, save, progress)?;
            Ok(if json { tables::json(&gradient) } else { tables::gradient(&gradient) })
        }
        Command::Inspect { model, query, top, json } => {
            let found = markov_trainer::inspect(model, query.as_deref(), top, progress)?;
            Ok(if json { tables::json(&found) } else { inspection::table(&found) })
        }
        Command::Use(command) => using::run(command, display),
        Command::Init { kind, folder } => Ok(examples::init(kind, folder)),
        Command::Completions { shell } => Ok(arguments::completions(shell)),
    }
}
