//! The parts of a sweep that a job array runs, and its table as text.

use markov_trainer::{Job, Progress, Result, Sweep, Trial, TrialStatus};

use super::output::write_all;
use super::printable;

/// Each fold gets a column of its own only if there are at most this many.
const MOST_FOLDS: usize = 10;

/// Runs one trial, and returns a line about it.
pub fn trial(job: &Job, number: usize, progress: Progress) -> Result<String> {
    let line = |trial: &Trial| {
        let means = trial.scores.iter().map(|(name, spread)| format!("{name} {:.4}", spread.mean));
        let (converged, folds) = (trial.converged_folds(), trial.folds.len());
        let trial = printable::name(&trial.to_string());
        format!("{trial}: {}; {converged} of {folds} converged\n", Vec::from_iter(means).join(", "))
    };
    Ok(markov_trainer::run_trials(job, &[number], progress)?.iter().map(line).collect())
}

/// Fails, after printing the table, unless every trial is finished.
pub fn collect(job: &Job) -> Result<()> {
    let sweep = markov_trainer::collect(job)?;
    if !sweep.is_complete() {
        write_all(None, &table(&sweep))?;
    }
    sweep.require_complete()
}

pub fn table(Sweep { score, scores, best, trials, .. }: &Sweep) -> String {
    let folds = trials.iter().map(|trial| trial.folds.len()).max().unwrap_or(0);
    let folds = if (2..=MOST_FOLDS).contains(&folds) { folds } else { 0 };
    let mut header = vec!["trial".to_string()];
    header.extend(
        trials
            .iter()
            .take(1)
            .flat_map(|trial| trial.settings.keys())
            .map(|key| printable::name(key)),
    );
    header.extend(scores.iter().cloned().chain(["converged".into()]));
    header.extend((1..=folds).map(|fold| format!("{score} {fold}")));

    let row = |trial: &Trial| {
        let mark = if *best == Some(trial.number) { "* " } else { "" };
        let mut row = vec![format!("{mark}{}", trial.number)];
        row.extend(trial.values().map(|value| printable::name(&value)));
        row.extend(scores.iter().map(|name| {
            trial.scores.get(name).map_or("-".into(), |spread| {
                let deviation = spread.standard_deviation.map(|value| format!(" ± {value:.4}"));
                format!("{:.4}{}", spread.mean, deviation.unwrap_or_default())
            })
        }));
        row.push(match trial.status {
            TrialStatus::Finished => format!("{}/{}", trial.converged_folds(), trial.folds.len()),
            _ => trial.status.name().into(),
        });
        row.extend((0..folds).map(|fold| {
            let value = trial.folds.get(fold).and_then(|fold| fold.scores.get(score));
            value.map_or("-".into(), |value| format!("{value:.4}"))
        }));
        row
    };
    let rows = Vec::from_iter([header].into_iter().chain(trials.iter().map(row)));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..rows[0].len()).filter_map(width));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$}"));
        Vec::from_iter(cells).join("  ") + "\n"
    };
    let legend = best.map(|_| format!("* the best by {score}\n")).unwrap_or_default();
    rows.iter().map(line).collect::<String>() + &legend + "\n"
}
