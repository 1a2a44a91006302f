//! A sweep's section: the score against each setting, and the table of trials.

use indexmap::IndexMap;
use maud::{Markup, html};

use crate::job::trials::{FoldResult, Spread, Sweep, Trial};
use crate::report::page::{cell, name, rest, section, table};
use crate::report::{Line, Plot, Scale};

const MOST_TRIALS: usize = 200;
const MOST_LINES: usize = 7;
const MOST_PLOTS: usize = 8;

pub(super) fn sweep(sweep: &Sweep) -> Markup {
    let keys = Vec::from_iter(sweep.trials.iter().take(1).flat_map(|trial| trial.settings.keys()));
    let mut shown = Vec::from_iter(&sweep.trials);
    if shown.len() > MOST_TRIALS {
        let mean = |trial: &Trial| {
            trial.scores.get(&sweep.score).map_or(f64::NEG_INFINITY, |spread| spread.mean)
        };
        shown.sort_by(|left, right| mean(right).total_cmp(&mean(left)));
        shown.truncate(MOST_TRIALS);
    }
    let row = |trial: &&Trial| {
        let mut cells = vec![
            html! { (trial.number) @if sweep.best == Some(trial.number) { " " b { "best" } } },
        ];
        cells.extend(trial.values().map(|value| name(&value)));
        cells.extend(sweep.scores.iter().map(|score| cell(trial.scores.get(score).map(spread))));
        cells.push(match trial.folds.len() {
            0 => html! { (trial.status.name()) },
            folds => html! { (trial.converged_folds()) " of " (folds) },
        });
        cells
    };
    let headings =
        ["trial"].into_iter().chain(keys.iter().copied().chain(&sweep.scores).map(String::as_str));
    let body = html! {
        div.pair { @for key in 0..keys.len().min(MOST_PLOTS) { @if let Some(plot) = against(sweep, &keys, key) { (plot) } } }
        (table(&Vec::from_iter(headings.chain(["converged"])), shown.iter().map(row)))
        (rest(shown.len(), sweep.trials.len(), "trials, the best,", "sweep.csv"))
        @if let Some(best) = sweep.best.map(|number| &sweep.trials[number - 1]).filter(|best| best.folds.len() > 1) { (folds(sweep, best)) }
    };
    let note = format!(
        "Means over the folds, give or take one standard deviation. The best by {} was then trained on all the training data, and the rest of this page is about that model.",
        sweep.score
    );
    section("Sweep", &note, body)
}

fn folds(sweep: &Sweep, best: &Trial) -> Markup {
    let row = |(fold, number): (&FoldResult, usize)| {
        let scores = sweep
            .scores
            .iter()
            .map(|name| cell(fold.scores.get(name).map(|score| format!("{score:.4}"))));
        [html! { (number) }]
            .into_iter()
            .chain(scores)
            .chain([html! { (fold.stop_reason) }])
            .collect()
    };
    let headings = ["fold"]
        .into_iter()
        .chain(sweep.scores.iter().map(String::as_str))
        .chain(["stopped since"]);
    html! {
        details open[sweep.trials.len() == 1] {
            summary { "The best trial's folds" }
            (table(&Vec::from_iter(headings), best.folds.iter().zip(1..=MOST_TRIALS).map(row)))
        }
    }
}

fn spread(spread: &Spread) -> String {
    let deviation = spread.standard_deviation.map(|deviation| format!(" ± {deviation:.4}"));
    format!("{:.4}{}", spread.mean, deviation.unwrap_or_default())
}

/// A line for each setting of the other keys: the best few, if they are many.
fn against(sweep: &Sweep, keys: &[&String], key: usize) -> Option<Markup> {
    let mut values = Vec::from_iter(indexmap::IndexSet::<String>::from_iter(
        sweep.trials.iter().filter_map(|trial| trial.values().nth(key)),
    ));
    if values.iter().all(|value| value.parse::<f64>().is_ok()) {
        values.sort_by(|left, right| {
            left.parse::<f64>().unwrap_or(0.0).total_cmp(&right.parse().unwrap_or(0.0))
        });
    }
    let mut groups = IndexMap::<String, Vec<(f64, Spread)>>::new();
    for trial in &sweep.trials {
        let Some(spread) = trial.scores.get(&sweep.score) else { continue };
        let mut settings = Vec::from_iter(keys.iter().zip(trial.values()));
        let (_, own) = settings.remove(key);
        let others = Vec::from_iter(settings.iter().map(|(key, value)| format!("{key} = {value}")));
        let place = values.iter().position(|value| *value == own)?;
        groups.entry(others.join(", ")).or_default().push((place as f64, *spread));
    }
    if groups.len() > MOST_LINES {
        let best = |points: &[(f64, Spread)]| {
            points.iter().map(|point| point.1.mean).fold(f64::NEG_INFINITY, f64::max)
        };
        groups.sort_by(|_, left, _, right| best(right).total_cmp(&best(left)));
        groups.truncate(MOST_LINES);
    }
    let line = |(name, mut points): (String, Vec<(f64, Spread)>)| {
        points.sort_by(|left, right| left.0.total_cmp(&right.0));
        let (points, spreads) = points
            .iter()
            .map(|(place, spread)| {
                ((*place, spread.mean), spread.standard_deviation.unwrap_or(0.0))
            })
            .unzip();
        (name, Line::WithSpread(points, spreads))
    };
    (values.len() > 1).then(|| {
        let title = &format!("{} against {}", sweep.score, keys[key]);
        let lines = groups.into_iter().map(line).collect();
        Plot { title, across: (keys[key], Scale::Named(values)), up: ("", Scale::Linear), lines }
            .to_figure()
    })
}
