//! Training, checking, the gradient and comparisons of methods, for any kind of model.

use super::checkpoint::State;
use super::comparison::{self, Comparison, ComparisonPlan, Contest};
use super::keeper::{Keeper, Opening};
use super::log::Log;
use super::model::Model;
use super::optimize::Trained;
use super::progress::{Event, Progress, Warnings};
use super::results::{Check, Gradient, Run};
use super::settings::{Family, Job};
use super::summary::summarise;
use super::{crf, file_names, folder, markov_logic, page, saved_job, sweep};
use crate::error::Result;
use crate::optim::StopReason;
use crate::report::{Cell, csv};

const GRADIENT_FILE: &str = "gradient.csv";

/// Trains a job, scores its held-out data and writes its run folder. With a `[sweep]`, it first
/// runs the trials that are not finished, and then trains the best.
///
/// A fault in the job or its inputs is found before anything is written. If scoring fails, the
/// trained model is still saved, and the error is returned after that.
///
/// If the folder has a checkpoint of this job, it goes on from there, and if the job has finished
/// there it returns at once. A run that is [stopped](Job::set_stop_flag) or out of time saves a
/// checkpoint and a model, and has the stop reason [`StopReason::Interrupted`].
pub fn train(job: &Job, progress: Progress) -> Result<Run> {
    let warnings = Warnings::default();
    let progress: Progress = &|event| warnings.pass(event, progress);
    job.control.cluster.agree(folder::protect_inputs(
        &job.output,
        &folder::RUN_FILES,
        job.inputs(),
    ))?;
    let (begun, mut sweeping) = (job.beginning_now(), Log::new(progress));
    let job = &*sweep::choose(&begun, progress)?;
    let mut log = match Keeper::open(job, progress)? {
        Opening::Open(keeper, snapshot) => Log::kept(progress, *keeper, snapshot),
        Opening::Finished(run) => {
            progress(Event::Notice(
                "this job has already finished here; --overwrite trains it again",
            ));
            run.summary.warnings.iter().for_each(|warning| progress(Event::Warning(warning)));
            return Ok(*run);
        }
    };
    log.seconds.total = sweeping.lap();
    match &job.family {
        Family::MarkovLogic(settings) => {
            let trained = markov_logic::tasks::train(job, settings, None, &mut log, progress)?;
            conclude(job, trained, Model::MarkovLogic, log, progress, &warnings)
        }
        Family::Crf(settings) => {
            let trained = crf::tasks::train(job, settings, None, &mut log, progress)?;
            conclude(job, trained, Model::Crf, log, progress, &warnings)
        }
    }
}

/// Sums a run up, and writes its folder.
fn conclude<M>(
    job: &Job,
    trained: Trained<M>,
    wrap: fn(M) -> Model,
    mut log: Log,
    progress: Progress,
    warnings: &Warnings,
) -> Result<Run> {
    log.failure.take().map_or(Ok(()), Err)?;
    let summary = summarise(job, &trained, &mut log, warnings, progress);
    let [validation, test] = trained.scores;
    let history = log.record.history.iter().map(|(iteration, seconds)| {
        [
            Cell::Count(iteration.number),
            Cell::Number(iteration.objective),
            Cell::Number(iteration.gradient_norm),
            iteration.step.into(),
            (*seconds).into(),
        ]
    });
    let model = wrap(trained.model);
    let query = if let Model::MarkovLogic(model) = &model { model.query() } else { Vec::new() };
    let mut files = trained.files;
    files.extend([
        (
            file_names::HISTORY,
            csv(["iteration", "objective", "gradient_norm", "step", "seconds"], history).into(),
        ),
        (file_names::JOB, saved_job::to_toml(job, &query).into()),
        (file_names::PAGE, page::run(job, &query, &summary, &log.record.history, trained.findings)),
        // The summary is last, and so marks whole results.
        (
            file_names::SUMMARY,
            (serde_json::to_string_pretty(&summary).expect("a summary has only text keys") + "\n")
                .into(),
        ),
    ]);
    let has_failed = [&validation, &test].iter().any(|scores| matches!(scores, Some(Err(_))));
    let is_finished = !has_failed && summary.stop_reason != StopReason::Interrupted;
    let state = is_finished.then(|| State::Finished(trained.weights.clone()));
    job.control
        .cluster
        .agree(log.keeper.as_mut().map_or(Ok(()), |keeper| keeper.write(files, state)))?;
    job.control.cluster.agree(validation.transpose().and(test.transpose()))?;
    Ok(Run { model, weights: trained.weights, summary })
}

/// Reads and validates a job, and prepares it for training. It trains nothing and writes nothing.
pub fn check(job: &Job, progress: Progress) -> Result<Check> {
    folder::protect_inputs(&job.output, &folder::RUN_FILES, job.inputs())?;
    sweep::check(job)?;
    match &job.family {
        Family::MarkovLogic(settings) => markov_logic::check(job, settings, progress),
        Family::Crf(settings) => crf::tasks::check(job, settings, progress),
    }
}

/// Computes the objective and its gradient at the job's starting weights. With `save`, it also
/// writes `gradient.csv` in the job's output folder: the columns of `weights.csv`, then `gradient`.
pub fn gradient(job: &Job, save: bool, progress: Progress) -> Result<Gradient> {
    if save {
        folder::protect_inputs(&job.output, &[GRADIENT_FILE], job.inputs())?;
    }
    let (gradient, table) = match &job.family {
        Family::MarkovLogic(settings) => {
            markov_logic::tasks::gradient(job, settings, save, progress)?
        }
        Family::Crf(settings) => crf::tasks::gradient(job, settings, save, progress)?,
    };
    if let Some(table) = table {
        folder::prepare(&job.output)?;
        folder::write(&job.output, &[(GRADIENT_FILE, table)])?;
    }
    Ok(gradient)
}

/// Estimates the gradient at the job's starting weights by several methods and budgets, and measures
/// each one's error and cost. It takes Markov logic networks and graph CRFs.
///
/// Errors are against the exact gradient on the components or instances where that can be found,
/// and against the other samplers on the rest. A method that cannot take the model gets a row that
/// says why. All but the times follow from the job's seed, at any thread count.
///
/// With `save`, it writes `comparison.csv`, `comparison.json`, `error-by-samples.svg`,
/// `error-by-seconds.svg` and `report.html` in the job's output folder.
pub fn compare(
    job: &Job,
    plan: &ComparisonPlan,
    save: bool,
    progress: Progress,
) -> Result<Comparison> {
    let contest = Contest::new(plan, job.inference.seed)?;
    if save {
        folder::protect_inputs(&job.output, &comparison::file_names(&job.output), job.inputs())?;
        folder::prepare(&job.output)?;
    }
    let found = match &job.family {
        Family::MarkovLogic(settings) => markov_logic::compare(job, settings, &contest, progress)?,
        Family::Crf(settings) => crf::compare(job, settings, &contest, progress)?,
    };
    if save {
        folder::write(&job.output, &comparison::files(job, &found))?;
    }
    Ok(found)
}
