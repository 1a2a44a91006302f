//! Results as text for people, or as JSON for programs.

use std::path::Path;

use markov_trainer::{Check, Gradient, Run, Scores, Weight};
use serde::Serialize;

/// The closing summary lists at most this many rules.
const MOST_RULES: usize = 20;

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only text keys") + "\n"
}

/// Lines of a label and a value.
fn fields(rows: &[(&str, String)]) -> String {
    let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    rows.iter().map(|(label, value)| format!("{label:width$}  {value}\n")).collect()
}

/// As in `1,234,567`.
fn grouped(count: usize) -> String {
    indicatif::HumanCount(count as u64).to_string()
}

fn area(scores: &Scores) -> String {
    scores.auc_pr.map_or("undefined".into(), |area| format!("{area:.4}"))
}

pub fn run(Run { weights, summary, .. }: &Run, folder: &Path) -> String {
    let mut shown: Vec<&Weight> = weights.iter().collect();
    if shown.len() > MOST_RULES {
        shown.sort_by(|left, right| right.weight.abs().total_cmp(&left.weight.abs()));
        shown.truncate(MOST_RULES);
    }
    let with_errors = shown.iter().any(|row| row.standard_error.is_some());
    let column = |text: String| if with_errors { format!(" {text:>10}") } else { String::new() };
    let mut text = format!("{:>10}{}  rule\n", "weight", column("std. error".into()));
    for row in &shown {
        let error = row.standard_error.map_or("-".into(), |error| format!("{error:.4}"));
        text += &format!("{:>10.4}{}  {}\n", row.weight, column(error), row.rule);
    }
    if shown.len() < weights.len() {
        text += &format!(
            "{:>10}  and {} smaller, in weights.csv\n",
            "...",
            grouped(weights.len() - shown.len())
        );
    }

    let outcome = if summary.converged { "converged" } else { "not converged" };
    let mut rows = vec![
        (outcome, summary.stop_reason.to_string()),
        (
            "training",
            format!(
                "{} iterations of {}, with {}",
                summary.iterations, summary.optimizer, summary.method
            ),
        ),
    ];
    rows.extend(summary.objective.map(|objective| ("objective", format!("{objective:.6}"))));
    for (name, scores) in [("validation", summary.validation), ("test", summary.test)] {
        rows.extend(scores.map(|scores| {
            (
                name,
                format!(
                    "cll {:.4}, AUC-PR {}, on {} atoms",
                    scores.cll,
                    area(&scores),
                    grouped(scores.atoms)
                ),
            )
        }));
    }
    rows.push(("results", format!("{}, after {:.2} s", folder.display(), summary.seconds.total)));
    text + "\n" + &fields(&rows)
}

pub fn check(check: &Check) -> String {
    let mut rows = vec![
        ("query", check.query.join(", ")),
        ("rules", format!("{} soft, {} hard", grouped(check.weights), grouped(check.hard_rules))),
        ("worlds", grouped(check.worlds)),
        ("facts", grouped(check.facts)),
        ("unknown atoms", grouped(check.unknown_atoms)),
        ("ground clauses", grouped(check.ground_clauses)),
    ];
    if let Some(layout) = check.network {
        let (exact, sampled) = (grouped(layout.exact_atoms), grouped(layout.sampled_atoms));
        rows.push((
            "components",
            format!(
                "{}, the largest of {} atoms",
                grouped(layout.components),
                grouped(layout.largest_component)
            ),
        ));
        rows.push(("method", format!("{} ({exact} atoms exact, {sampled} sampled)", check.method)));
    }
    rows.push(("objective", check.objective.into()));
    rows.push(("optimizer", check.optimizer.into()));
    rows.push(("memory", format!("about {} MB", grouped(check.memory_bytes / 1_000_000))));
    fields(&rows)
}

pub fn gradient(gradient: &Gradient) -> String {
    let mut text = format!("{:>10} {:>15} {:>11}  rule\n", "weight", "gradient", "std. error");
    for (at, name) in gradient.names.iter().enumerate() {
        let (weight, slope, error) =
            (gradient.weights[at], gradient.gradient[at], gradient.standard_error[at]);
        text += &format!("{weight:>10.4} {slope:>15.6} {error:>11.6}  {name}\n");
    }
    let objective = gradient
        .objective
        .map_or("not known, since it was sampled".into(), |value| value.to_string());
    text + "\n" + &fields(&[("objective", objective), ("method", gradient.method.into())])
}

pub fn scores(scores: &Scores) -> String {
    let atoms = format!("{}, of which {} true", grouped(scores.atoms), grouped(scores.true_atoms));
    fields(&[("cll", format!("{:.6}", scores.cll)), ("AUC-PR", area(scores)), ("atoms", atoms)])
}
