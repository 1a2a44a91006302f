//! `report.html`: what a run or a comparison found, as one page.

mod comparison;
mod labels;
mod rules;
mod sweep;
mod tokens;
mod weights;

use maud::{Markup, html};

pub(super) use self::comparison::comparison;
pub(super) use self::labels::label_scores;
pub(super) use self::rules::{Counts, curves, rules};
pub(super) use self::tokens::{Strip, Token, strips};
pub(super) use self::weights::{field, weight_pictures};
use super::file_names;
use super::results::{Scores, Seconds, Summary};
use super::saved_job;
use super::settings::Job;
use crate::infer::Diagnostics;
use crate::optim::Iteration;
use crate::report::numbers::{brief, grouped, shortened};
use crate::report::page::{document, rest, section, table, tiles};
use crate::report::{Line, Plot, Scale};

const MOST_WARNINGS: usize = 30;
const LONGEST_TEXT: usize = 1500;

/// `findings` are the sections that belong to its kind of model, and `query` what an MLN's came to.
pub(super) fn run(
    job: &Job,
    query: &[&str],
    summary: &Summary,
    history: &[(Iteration, f64)],
    findings: Markup,
) -> Vec<u8> {
    let outcome = if summary.converged { "Converged" } else { "Not converged" };
    let subtitle = format!(
        "{outcome}: {}. A {} trained by {} with {}.",
        summary.stop_reason,
        job.family.description(),
        summary.optimizer,
        summary.method
    );
    let body = html! {
        @for warning in summary.warnings.iter().take(MOST_WARNINGS) { p.warning { (shortened(warning, LONGEST_TEXT)) } }
        (rest(MOST_WARNINGS, summary.warnings.len(), "warnings", file_names::SUMMARY))
        (tiles(headline(summary)))
        @if let Some(sweep) = &summary.sweep { (sweep::sweep(sweep)) }
        (section("Training", "", training(history)))
        (findings)
        (chains(summary))
        (section("Where the time went", &processes(summary), stages(summary.seconds)))
        (settings(job, query))
    };
    document(&title(job), &subtitle, body)
}

fn title(job: &Job) -> String {
    job.file.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// The held-out scores, and then the size of the run.
fn headline(summary: &Summary) -> Vec<(String, String)> {
    let mut figures = Vec::new();
    for (data, scores) in summary.held_out() {
        let named = match scores {
            Scores::Atoms(scores) => vec![("cll", Some(scores.cll)), ("AUC-PR", scores.auc_pr)],
            Scores::Labels(scores) => vec![
                ("accuracy", Some(scores.accuracy)),
                // They are the same where each instance is one row.
                (
                    "all correct",
                    Some(scores.sequence_accuracy).filter(|&share| share != scores.accuracy),
                ),
                ("chunk F1", scores.f1),
            ],
        };
        figures.extend(named.into_iter().filter_map(|(name, score)| {
            Some((format!("{data} {name}"), format!("{:.4}", score?)))
        }));
    }
    let sizes = [
        ("objective", summary.objective.map(|objective| brief(objective, 6))),
        ("iterations", Some(grouped(summary.iterations))),
        ("weights", Some(grouped(summary.weights))),
        (
            "weights not zero",
            (summary.nonzero_weights < summary.weights).then(|| grouped(summary.nonzero_weights)),
        ),
        ("seconds", Some(brief(summary.seconds.total, 3))),
    ];
    figures.extend(sizes.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    figures
}

/// Sampled gradients come with no objective, and stochastic optimisers with no gradient norm.
fn training(history: &[(Iteration, f64)]) -> Markup {
    let series = |title, scale, of: fn(&Iteration) -> Option<f64>| {
        let points = Vec::from_iter(
            history.iter().filter_map(|(step, _)| Some((step.number as f64, of(step)?))),
        );
        let is_known = points.iter().any(|point| point.1 != 0.0);
        let lines = vec![(String::new(), Line::Through(points))];
        is_known.then(|| {
            Plot { title, across: ("iteration", Scale::Count), up: ("", scale), lines }.to_figure()
        })
    };
    let figures = [
        series("Objective", Scale::Fitting, |step| step.objective),
        series("Gradient norm", Scale::Logarithmic, |step| step.gradient_norm),
        series("Largest change in a weight", Scale::Logarithmic, |step| Some(step.step)),
    ];
    html! { div.pair { @for figure in figures.into_iter().flatten().take(2) { (figure) } } }
}

fn chains(summary: &Summary) -> Markup {
    let scored = summary.held_out().map(|(data, scores)| match scores {
        Scores::Atoms(scores) => (data, scores.sampling),
        Scores::Labels(scores) => (data, scores.sampling),
    });
    let row = |(stage, found): (&str, Option<Diagnostics>)| {
        let found = found?;
        let cells = [
            stage.into(),
            if found.converged { "yes" } else { "no" }.into(),
            format!("{:.2}", found.r_hat),
            grouped(found.effective_samples as usize),
            grouped(found.chains),
            grouped(found.burn_in),
            grouped(found.temperatures),
        ];
        Some(cells.map(|cell| html! { (cell) }).into())
    };
    let rows = Vec::from_iter(
        [("training, last step", summary.sampling)].into_iter().chain(scored).filter_map(row),
    );
    let headings =
        ["", "converged", "R-hat", "effective samples", "chains", "burn-in sweeps", "temperatures"];
    let note = "Each figure is the worst over all quantities. The chains are many and short, so an R-hat of up to about 1.5 is sound.";
    html! { @if !rows.is_empty() { (section("Chains", note, table(&headings, rows))) } }
}

fn processes(summary: &Summary) -> String {
    let threads =
        format!("{} thread{}", summary.threads, if summary.threads == 1 { "" } else { "s" });
    match summary.ranks {
        1 => format!("On {threads}."),
        ranks => format!("On the first of {ranks} ranks, with {threads}."),
    }
}

fn stages(Seconds { read, prepare, train, score, total }: Seconds) -> Markup {
    let other = total - (read + prepare + train + score);
    let stages = [
        ("reading", read, "#56b4e9"),
        ("preparing", prepare, "#009e73"),
        ("training", train, "#0072b2"),
        ("scoring", score, "#e69f00"),
        ("any sweep, and the rest", other, "#999"),
    ];
    let stages = stages.iter().filter(|stage| stage.1 > 1e-3 * total);
    html! {
        div.stages { @for (_, seconds, colour) in stages.clone() { span style=(format!("flex:{:.1};background:{colour}", 1e3 * seconds / total)) {} } }
        ul.legend { @for (name, seconds, colour) in stages { li { i style={ "color:" (colour) } {} (name) " " (brief(*seconds, 2)) " s" } } }
    }
}

/// A page is often passed on, so it names files without their folders.
fn settings(job: &Job, query: &[&str]) -> Markup {
    let body = html! {
        div.pair {
            @for (name, entries) in saved_job::sections(job, query, |path| path.file_name().unwrap_or_default().into()) {
                div {
                    h3 { "[" (name) "]" }
                    table.settings { @for (key, value) in entries { tr { td { (key) } td { code { (shortened(&value.to_string(), LONGEST_TEXT)) } } } } }
                }
            }
        }
    };
    section(
        "Settings",
        &format!("With every default filled in. The seed is {}.", job.inference.seed),
        body,
    )
}
