//! Sweeps: each setting of a grid is scored on held-out data, and the best is chosen.
//!
//! A *trial* is one setting with all its folds. Trials meet only in their files, so one process may
//! run them all, or many may run one each.

mod plan;
mod run;
mod store;
mod table;

use std::borrow::Cow;

use self::plan::Plan;
use super::progress::{Event, Progress};
use super::settings::Job;
use super::trials::{Sweep, Trial, TrialStatus};
use super::{file_names, folder};
use crate::error::{Error, Result};

/// Runs these trials of a job's sweep, unless they are finished already, and stores each in the run
/// folder. They are numbered from 1 to [`Job::trials`]. Many processes may do this in one folder.
///
/// A trial that fails is stored as failed, the others still run, and the first error is returned.
pub fn run_trials(job: &Job, numbers: &[usize], progress: Progress) -> Result<Vec<Trial>> {
    let plan = Plan::new(job)?;
    let outcomes = run::run(&plan, numbers, &job.beginning_now().control, progress)?;
    outcomes.into_iter().map(|(trial, error)| error.map_or(Ok(trial), Err)).collect()
}

/// Reads the stored trials of a job's sweep, and writes their table, `sweep.csv`. It trains nothing.
/// Once the sweep [is complete](Sweep::is_complete), [`train`](crate::train) trains only the best.
pub fn collect(job: &Job) -> Result<Sweep> {
    let plan = Plan::new(job)?;
    let mut store = store::Store::new(&plan);
    let trials = plan.numbers().map(|number| store.read(number)).collect::<Result<_>>()?;
    conclude(&plan, trials)
}

/// The job to train: the best setting of its sweep, after running the trials that are not finished,
/// or the job itself if it has none.
pub(super) fn choose<'a>(job: &'a Job, progress: Progress) -> Result<Cow<'a, Job>> {
    if job.trials().is_none() {
        return Ok(Cow::Borrowed(job));
    }
    let (cluster, plan) = (&job.control.cluster, Plan::new(job));
    let own = plan.as_ref().map_err(Error::clone).and_then(|plan| {
        plan.find_test_files()?;
        // A run of the order in which trials are taken keeps most paths of penalties whole.
        let order = plan.order(&Vec::from_iter(plan.numbers()))?;
        run::run(plan, &order[cluster.run_of(order.len())], &job.control, progress)
    });
    let (own, plan) = (cluster.agree(own)?, plan?);
    let encoded =
        cluster.gather_bytes(serde_json::to_vec(&own).expect("trials have only text keys"));
    let decode = |bytes: &Vec<u8>| {
        serde_json::from_slice::<Vec<(Trial, Option<Error>)>>(bytes)
            .expect("they were just encoded")
    };
    let mut all = Vec::from_iter(encoded.iter().flat_map(decode));
    all.sort_by_key(|(trial, _)| trial.number);
    let (trials, errors): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let sweep = cluster.agree(if cluster.is_first() {
        conclude(&plan, trials)
    } else {
        table::rank(&plan, trials)
    })?;
    let Some(best) = sweep.best else {
        let unscored = || job.error("no trial has a score", "check the held-out data");
        return Err(errors.into_iter().flatten().next().unwrap_or_else(unscored));
    };
    for trial in &sweep.trials {
        if let TrialStatus::Failed { error } = &trial.status {
            progress(Event::Warning(&format!("{trial} failed, and is left out: {error}")));
        }
    }
    progress(Event::Stage(&format!("training the best, {}", sweep.trials[best - 1])));
    Ok(Cow::Owned(Job {
        chosen_by: Some(sweep),
        control: job.control.clone(),
        ..plan.job(best).clone()
    }))
}

/// Checks what can be checked of every trial without reading its data.
pub(super) fn check(job: &Job) -> Result<()> {
    job.trials().map_or(Ok(()), |_| Plan::new(job).map(drop))
}

fn conclude(plan: &Plan, trials: Vec<Trial>) -> Result<Sweep> {
    let sweep = table::rank(plan, trials)?;
    folder::prepare(plan.output())?;
    folder::write(plan.output(), &[(file_names::SWEEP, table::to_csv(&sweep))])?;
    Ok(sweep)
}
