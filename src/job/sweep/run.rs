//! The loop over trials and their folds.

use std::collections::BTreeMap;
use std::time::Instant;

use super::plan::{Plan, Positions};
use super::store::{Partial, Store};
use crate::error::{Error, ErrorKind, Result};
use crate::job::control::Control;
use crate::job::crf::InstanceFolds;
use crate::job::folder;
use crate::job::markov_logic::WorldFolds;
use crate::job::progress::{Event, Progress, Warnings};
use crate::job::results::Scores;
use crate::job::settings::Family;
use crate::job::split::{Fitted, Folds};
use crate::job::trials::{FoldResult, Trial, TrialStatus};

/// Runs those of these trials that are not finished, and stores each as it ends. It returns them
/// all, in the order given, each with its error if it failed.
pub(super) fn run(
    plan: &Plan,
    numbers: &[usize],
    control: &Control,
    progress: Progress,
) -> Result<Vec<(Trial, Option<Error>)>> {
    // The stages within a fold are too brief to show, and every fold tends to give the same warnings.
    let warnings = Warnings::default();
    let within_fold: Progress = &|event| {
        if let Event::Iteration(_) | Event::Warning(_) = event {
            warnings.pass(event, progress);
        }
    };

    let (mut store, mut outcomes, mut pending) = (Store::new(plan), BTreeMap::new(), Vec::new());
    for number in plan.order(numbers)? {
        let trial = store.read(number)?;
        if trial.status == TrialStatus::Finished && !control.overwrite {
            outcomes.insert(number, (trial, None));
        } else {
            pending.push(trial);
        }
    }
    if !outcomes.is_empty() {
        let (finished, all) = (outcomes.len(), outcomes.len() + pending.len());
        progress(Event::Stage(&format!("{finished} of {all} trial(s) are finished already")));
    }
    if !pending.is_empty() {
        folder::prepare(&plan.trials_folder())?;
    }

    let mut runner = Runner {
        plan,
        control,
        progress,
        within_fold,
        store,
        has_advanced: false,
        data: None,
        starts: None,
    };
    for trial in pending {
        if let TrialStatus::Stale { changes } = &trial.status {
            progress(Event::Stage(&format!("{trial} is out of date: {}", changes.join("; "))));
        }
        let mut partial = if control.overwrite {
            Partial::default()
        } else {
            runner.store.read_partial(trial.number)?
        };
        let (status, folds, error) = match runner.finish(&trial, &mut partial) {
            Ok(()) => (TrialStatus::Finished, partial.folds, None),
            Err(error) if error.kind() == ErrorKind::Interrupted => {
                return runner.suspend(&trial, partial).and(Err(error));
            }
            Err(error) => {
                (TrialStatus::Failed { error: error.to_string() }, Vec::new(), Some(error))
            }
        };
        let trial = trial.with(status, folds);
        runner.store.write(&trial)?;
        outcomes.insert(trial.number, (trial, error));
    }
    Ok(numbers.iter().map(|number| outcomes[number].clone()).collect())
}

/// What one trial leaves to the next.
struct Runner<'a> {
    plan: &'a Plan<'a>,
    control: &'a Control,
    progress: Progress<'a>,
    within_fold: Progress<'a>,
    store: Store<'a>,
    /// Whether this start has finished a fold.
    has_advanced: bool,
    data: Option<(Positions<'a>, Result<Box<dyn Folds<'a> + 'a>>)>,
    /// A path of penalties, and where each fold may start on it.
    starts: Option<(Positions<'a>, Vec<Option<Vec<f64>>>)>,
}

impl<'a> Runner<'a> {
    fn read(&self, number: usize) -> Result<Box<dyn Folds<'a> + 'a>> {
        (self.progress)(Event::Stage("reading"));
        let (job, split) = (self.plan.job(number), self.plan.split(number));
        Ok(match &job.family {
            Family::MarkovLogic(settings) => {
                Box::new(WorldFolds::new(job, settings, split, self.within_fold)?)
            }
            Family::Crf(settings) => {
                Box::new(InstanceFolds::new(job, settings, split, self.within_fold)?)
            }
        })
    }

    /// Stores what an interrupted trial has finished. A fold has no checkpoints, so one that
    /// outlasts a start would be requeued for ever. One such start may be chance, as pre-emption
    /// is, and the second in a row is an error.
    fn suspend(&mut self, trial: &Trial, mut partial: Partial) -> Result<()> {
        let was_stalled = std::mem::replace(&mut partial.is_stalled, !self.has_advanced);
        self.store.write_partial(trial.number, &partial)?;
        if was_stalled && partial.is_stalled {
            let fold = partial.folds.len() + 1;
            return Err(Error::runtime(
                format!(
                    "two starts in a row were stopped before they could finish fold {fold} of {trial}, and a fold has no checkpoints"
                ),
                "run the same command with more time (train.max_seconds, or the scheduler's limit) or more threads; the finished folds are saved",
            ));
        }
        Ok(())
    }

    /// Trains and scores the folds that a trial still lacks.
    fn finish(&mut self, trial: &Trial, partial: &mut Partial) -> Result<()> {
        let Self { plan, control, progress, .. } = *self;
        let (job, data, path) =
            (plan.job(trial.number), plan.data(trial.number), plan.path(trial.number));
        let kept = self.data.take().filter(|(other, _)| *other == data);
        let kept = kept.unwrap_or_else(|| (data, self.read(trial.number)));
        let folds = self.data.insert(kept).1.as_mut().map_err(|error| error.clone())?;
        let count = folds.count();
        // Without a penalty there may be many optima, or none, and so the start would matter.
        let kept = self.starts.take().filter(|(other, _)| *other == path && !job.penalty.is_zero());
        let (_, starts) = self.starts.insert(kept.unwrap_or_else(|| (path, vec![None; count])));

        let mut saved = Instant::now();
        for (fold, start) in starts.iter_mut().enumerate().skip(partial.folds.len()) {
            let place =
                if count > 1 { format!(", fold {} of {count}", fold + 1) } else { "".into() };
            progress(Event::Stage(&format!("{trial}{place}")));
            let Fitted { scores, stop_reason, iterations, start: next } =
                folds.fit(fold, job, start.take(), control)?;
            *start = next.filter(|_| stop_reason.converged());
            partial.folds.push(FoldResult {
                scores: by_name(&scores),
                converged: stop_reason.converged(),
                stop_reason: stop_reason.to_string(),
                iterations,
            });
            (self.has_advanced, partial.is_stalled) = (true, false);
            if fold + 1 < count && saved.elapsed().as_secs_f64() >= control.checkpoint_seconds {
                self.store.write_partial(trial.number, partial)?;
                saved = Instant::now();
            }
        }
        Ok(())
    }
}

/// Those that are defined.
fn by_name(scores: &Scores) -> BTreeMap<String, f64> {
    let all = match scores {
        Scores::Atoms(scores) => vec![("cll", Some(scores.cll)), ("auc_pr", scores.auc_pr)],
        Scores::Labels(scores) => vec![
            ("f1", scores.f1),
            ("accuracy", Some(scores.accuracy)),
            ("sequence_accuracy", Some(scores.sequence_accuracy)),
            ("precision", scores.precision),
            ("recall", scores.recall),
        ],
    };
    let defined = |(name, score): (&str, Option<f64>)| {
        Some((name.into(), score.filter(|score| score.is_finite())?))
    };
    all.into_iter().filter_map(defined).collect()
}
