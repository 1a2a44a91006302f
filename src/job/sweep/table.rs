//! Which trial is best, and `sweep.csv`.

use super::plan::Plan;
use crate::error::Result;
use crate::job::trials::{Sweep, Trial, TrialStatus};
use crate::report::{Cell, Table};

/// Means this close are tied: the same scores, added in another order, differ by less.
const TIE: f64 = 1e-12;

/// `trials` are all of them, in order.
pub(super) fn rank(plan: &Plan, trials: Vec<Trial>) -> Result<Sweep> {
    let names = plan.scores()?;
    let is_known = |name: &&str| trials.iter().any(|trial| trial.scores.contains_key(*name));
    let mut scores = Vec::from_iter(names.iter().copied().filter(is_known).map(String::from));
    let score = match &plan.grid.score {
        Some((name, origin)) if !scores.is_empty() && !scores.contains(name) => {
            return Err(origin.error(
                format!("`{name}` is not defined on this data: chunk scores need labels such as B-NP, and auc_pr needs true atoms"),
                format!("choose by {}; the trials are kept", scores.join(" or ")),
            ));
        }
        Some((name, _)) => name.clone(),
        None => scores.first().cloned().unwrap_or(names[0].into()),
    };
    scores.sort_by_key(|name| *name != score);

    let means =
        trials.iter().filter_map(|trial| Some((trial.number, trial.scores.get(&score)?.mean)));
    let highest = means.clone().map(|(_, mean)| mean).fold(f64::NEG_INFINITY, f64::max);
    let tied = means.filter(|&(_, mean)| mean >= highest - TIE).map(|(number, _)| number);
    let best = tied.min_by(|&left, &right| plan.by_strength(left, right));
    Ok(Sweep { score, scores, best, trials })
}

pub(super) fn to_csv(Sweep { score, scores, best, trials }: &Sweep) -> Vec<u8> {
    let folds = trials.iter().map(|trial| trial.folds.len()).max().unwrap_or(0);
    let mut header = vec!["trial".to_string()];
    header.extend(trials.iter().take(1).flat_map(|trial| trial.settings.keys().cloned()));
    header.extend(["status", "best", "folds", "converged_folds"].map(String::from));
    header.extend(scores.iter().flat_map(|name| [format!("{name}_mean"), format!("{name}_sd")]));
    header.extend((1..=folds).map(|fold| format!("{score}_fold_{fold}")));
    let mut table = Table::new();
    table.row(header.iter().map(|name| Cell::Text(name)));

    for trial in trials {
        let values = Vec::from_iter(trial.values());
        let count = |count| match trial.status {
            TrialStatus::Finished => Cell::Count(count),
            _ => Cell::Number(None),
        };
        let mut row = vec![Cell::Count(trial.number)];
        row.extend(values.iter().map(|value| Cell::Text(value)));
        row.extend([
            Cell::Text(trial.status.name()),
            Cell::Text(if *best == Some(trial.number) { "true" } else { "false" }),
            count(trial.folds.len()),
            count(trial.converged_folds()),
        ]);
        for spread in scores.iter().map(|name| trial.scores.get(name)) {
            row.push(Cell::Number(spread.map(|spread| spread.mean)));
            row.push(Cell::Number(spread.and_then(|spread| spread.standard_deviation)));
        }
        let of_fold = |fold: usize| trial.folds.get(fold)?.scores.get(score).copied();
        row.extend((0..folds).map(of_fold).map(Cell::Number));
        table.row(row);
    }
    table.finish()
}
