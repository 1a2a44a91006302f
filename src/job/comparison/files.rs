//! A comparison as a table, as JSON, as plots and as a page.

use std::path::Path;

use super::results::{Accuracy, Comparison, ComparisonRow, Cost, Part};
use crate::job::file_names;
use crate::job::folder;
use crate::job::page;
use crate::job::settings::Job;
use crate::report::{Cell, Line, Plot, Scale, csv};

/// The page of a folder that holds a trained model belongs to that model.
pub(in crate::job) fn file_names(output: &Path) -> [&'static str; 5] {
    let page = if folder::has_results(output) { "comparison.html" } else { file_names::PAGE };
    ["comparison.csv", "error-by-samples.svg", "error-by-seconds.svg", page, "comparison.json"]
}

pub(in crate::job) fn files(job: &Job, comparison: &Comparison) -> Vec<(&'static str, Vec<u8>)> {
    let rows = &comparison.rows;
    let plots = [
        plot(rows, "samples drawn", |cost| cost.samples.map(|samples| samples as f64)),
        plot(rows, "seconds, with burn-in", |cost| Some(cost.seconds)),
    ];
    let contents = [
        table(rows).into(),
        plots[0].to_svg().into(),
        plots[1].to_svg().into(),
        page::comparison(job, comparison, &plots),
        (serde_json::to_string_pretty(comparison).expect("a comparison has only text keys") + "\n")
            .into(),
    ];
    file_names(&job.output).into_iter().zip(contents).collect()
}

fn table(rows: &[ComparisonRow]) -> String {
    fn cells(row: &ComparisonRow) -> [(&'static str, Cell<'_>); 19] {
        let count = |count: Option<usize>| count.map_or(Cell::Number(None), Cell::Count);
        let cost = |of: fn(Cost) -> Option<f64>| Cell::Number(row.cost.and_then(of));
        let accuracy = row.accuracy.as_ref();
        let measure = |of: fn(&Accuracy) -> Option<f64>| Cell::Number(accuracy.and_then(of));
        [
            ("part", Cell::Text(row.part.name())),
            ("method", Cell::Text(row.method)),
            ("budget", count(row.budget.map(|budget| budget as usize))),
            ("samples", count(row.cost.and_then(|cost| Some(cost.samples? as usize)))),
            ("repeats", count(row.cost.map(|cost| cost.repeats))),
            ("converged", count(row.cost.map(|cost| cost.converged))),
            ("seconds", cost(|cost| Some(cost.seconds))),
            ("setup_seconds", cost(|cost| cost.setup_seconds)),
            ("effective_samples", cost(|cost| cost.effective_samples)),
            ("effective_samples_per_second", cost(|cost| cost.effective_samples_per_second)),
            ("against", Cell::Text(accuracy.map_or("", |found| &found.against))),
            ("rms_error", measure(|found| Some(found.rms_error))),
            ("largest_error", measure(|found| Some(found.largest_error))),
            ("bias", measure(|found| found.bias)),
            ("bias_from_noise", measure(|found| found.bias_from_noise)),
            ("disagreement", measure(|found| found.disagreement)),
            ("cosine", measure(|found| found.cosine)),
            ("coverage", measure(|found| found.coverage)),
            ("refusal", Cell::Text(row.refusal.as_deref().unwrap_or_default())),
        ]
    }
    let Some(first) = rows.first() else { return String::new() };
    csv(cells(first).map(|cell| cell.0), rows.iter().map(|row| cells(row).map(|cell| cell.1)))
}

/// A line for each sampler. An exact method has no error to show, so its cost is an upright line.
fn plot<'a>(
    rows: &[ComparisonRow],
    across: &'a str,
    position: fn(Cost) -> Option<f64>,
) -> Plot<'a> {
    let (across, up) = ((across, Scale::Logarithmic), ("RMS error", Scale::Logarithmic));
    let mut plot = Plot { title: "Error of the gradient", across, up, lines: Vec::new() };
    for rows in rows.chunk_by(|one, other| (one.part, one.method) == (other.part, other.method)) {
        let ComparisonRow { part, method, budget, cost, .. } = rows[0];
        let name = match part {
            Part::Whole => method.into(),
            Part::Exact => format!("{method}, exact part"),
            Part::Rest => format!("{method}, the rest"),
        };
        let point =
            |row: &ComparisonRow| Some((position(row.cost?)?, row.accuracy.as_ref()?.rms_error));
        plot.lines.extend(match budget {
            Some(_) => Some((name, Line::Through(rows.iter().filter_map(point).collect()))),
            None => cost.and_then(position).map(|at| (name, Line::Upright(at))),
        });
    }
    // The samplers come first, so that each has one colour in both plots.
    plot.lines.sort_by_key(|(_, line)| matches!(line, Line::Upright(_)));
    plot.lines.push(("slope of 1/sqrt(n)".into(), Line::InverseRoot));
    plot
}
