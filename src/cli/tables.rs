//! Results as text for people, or as JSON for programs.

use std::path::Path;

use markov_trainer::{
    AtomScores, Check, Gradient, PredicateRole, RuleCount, Run, Scores, Sizes, Summary, Weight,
};
use serde::Serialize;

use super::printable;

/// The closing summary lists at most this many rules.
const MOST_RULES: usize = 20;

pub fn json(value: &impl Serialize) -> String {
    printable::json(&serde_json::to_string_pretty(value).expect("results have only text keys"))
        + "\n"
}

/// Lines of a label and a value.
pub fn fields(rows: &[(&str, String)]) -> String {
    let rows = Vec::from_iter(
        rows.iter().map(|(label, value)| (printable::name(label), printable::name(value))),
    );
    let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    rows.iter().map(|(label, value)| format!("{label:width$}  {value}\n")).collect()
}

/// As in `1,234,567`.
pub fn grouped(count: usize) -> String {
    indicatif::HumanCount(count as u64).to_string()
}

/// To four decimals, unless those would hide it: a feature with large values has a small weight.
pub fn weight(value: f64) -> String {
    if value != 0.0 && value.abs() < 1e-3 { format!("{value:.1e}") } else { format!("{value:.4}") }
}

fn area(scores: &AtomScores) -> String {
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
    let mut text = format!("{:>10}{}  for\n", "weight", column("std. error".into()));
    for row in &shown {
        let error = row.standard_error.map_or("-".into(), weight);
        text += &format!(
            "{:>10}{}  {}\n",
            weight(row.weight),
            column(error),
            printable::name(&row.name)
        );
    }
    if shown.len() < summary.weights {
        text += &format!(
            "{:>10}  and {} smaller, in weights.csv\n",
            "...",
            grouped(summary.weights - shown.len())
        );
    }

    let mut rows = outcome(summary);
    rows.push(("results", format!("{}, after {:.2} s", folder.display(), summary.seconds.total)));
    let trials = summary.sweep.as_ref().map(super::sweep::table).unwrap_or_default();
    trials + &text + "\n" + &fields(&rows)
}

/// How a run ended, and its scores.
pub fn outcome(summary: &Summary) -> Vec<(&'static str, String)> {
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
    rows.extend(summary.sampling.map(|found| ("chains", found.to_string())));
    rows.extend(summary.objective.map(|objective| ("objective", format!("{objective:.6}"))));
    for (name, scores) in [("validation", &summary.validation), ("test", &summary.test)] {
        rows.extend(scores.as_ref().map(|scores| (name, in_brief(scores))));
    }
    rows
}

fn in_brief(scores: &Scores) -> String {
    let (text, sampling) = match scores {
        Scores::Atoms(scores) => {
            let (cll, area, atoms) = (scores.cll, area(scores), grouped(scores.atoms));
            (format!("cll {cll:.4}, AUC-PR {area}, on {atoms} atoms"), scores.sampling)
        }
        Scores::Labels(scores) => {
            let chunks = scores.f1.map(|f1| format!(", chunk F1 {f1:.4}")).unwrap_or_default();
            let (accuracy, labels) = (scores.accuracy, grouped(scores.tokens));
            (format!("accuracy {accuracy:.4}{chunks}, on {labels} labels"), scores.sampling)
        }
    };
    let is_stuck = sampling.is_some_and(|found| !found.converged);
    text + if is_stuck { "; chains not converged" } else { "" }
}

pub fn check(check: &Check) -> String {
    let counts = |counts: &[(&'static str, &usize)]| {
        Vec::from_iter(counts.iter().map(|&(name, &count)| (name, grouped(count))))
    };
    let mut rows = counts(&[("weights", &check.weights)]);
    match &check.sizes {
        Sizes::MarkovLogic {
            query,
            hard_rules,
            worlds,
            facts,
            unknown_atoms,
            ground_clauses,
            network,
            ..
        } => {
            rows.push(("query", query.join(", ")));
            rows.extend(counts(&[
                ("hard rules", hard_rules),
                ("worlds", worlds),
                ("facts", facts),
                ("unknown atoms", unknown_atoms),
                ("ground clauses", ground_clauses),
            ]));
            if let Some(layout) = network {
                rows.extend(counts(&[
                    ("components", &layout.components),
                    ("largest one", &layout.largest_component),
                    ("sampled atoms", &layout.sampled_atoms),
                ]));
            }
        }
        Sizes::Crf { instances, tokens, labels, features, .. } => {
            rows.extend(counts(&[
                ("instances", instances),
                ("tokens", tokens),
                ("labels", labels),
                ("features", features),
            ]));
        }
    }
    rows.extend(check.trials.map(|count| ("trials", count.to_string())));
    rows.push(("method", check.method.into()));
    rows.push(("objective", check.objective.into()));
    rows.push(("optimizer", check.optimizer.into()));
    rows.push(("memory", format!("about {} MB", grouped(check.memory_bytes / 1_000_000))));
    match &check.sizes {
        Sizes::MarkovLogic { predicates, rules, .. } => program(predicates, rules) + &fields(&rows),
        Sizes::Crf { .. } => fields(&rows),
    }
}

fn program(predicates: &[PredicateRole], rules: &[RuleCount]) -> String {
    let mut text = format!("{:<15} {:>11}  predicate\n", "role", "facts");
    for row in predicates {
        text += &format!(
            "{:<15} {:>11}  {}\n",
            row.role,
            grouped(row.facts),
            printable::name(&row.predicate)
        );
    }
    text += &format!(
        "\n{:<5} {:>9} {:>15} {:>10}  rule\n",
        "kind", "weights", "groundings", "satisfied"
    );
    for row in rules {
        let groundings = if row.groundings < 1e12 {
            grouped(row.groundings as usize)
        } else {
            format!("{:.2e}", row.groundings)
        };
        let satisfied = match row.satisfied {
            None => "-".into(),
            Some(share) if share < 1.0 && share > 0.9999 => ">99.99%".into(),
            Some(share) if share > 0.0 && share < 0.0001 => "<0.01%".into(),
            Some(share) => format!("{:.2}%", 100.0 * share),
        };
        text += &format!(
            "{:<5} {:>9} {groundings:>15} {satisfied:>10}  {}\n",
            row.kind,
            grouped(row.weights),
            printable::name(&row.rule)
        );
    }
    text + "\n"
}

pub fn gradient(gradient: &Gradient) -> String {
    let mut text = format!("{:>10} {:>15} {:>11}  for\n", "weight", "gradient", "std. error");
    for (at, name) in gradient.names.iter().enumerate() {
        let (weight, slope, error) =
            (gradient.weights[at], gradient.gradient[at], gradient.standard_error[at]);
        let name = printable::name(name);
        text += &format!("{weight:>10.4} {slope:>15.6} {error:>11.6}  {name}\n");
    }
    let objective = gradient
        .objective
        .map_or("not known, since it was sampled".into(), |value| value.to_string());
    text + "\n" + &fields(&[("objective", objective), ("method", gradient.method.into())])
}

pub fn scores(scores: &Scores) -> String {
    let scores = match scores {
        Scores::Labels(scores) => scores,
        Scores::Atoms(scores) => {
            let atoms =
                format!("{}, of which {} true", grouped(scores.atoms), grouped(scores.true_atoms));
            return fields(&[
                ("cll", format!("{:.6}", scores.cll)),
                ("AUC-PR", area(scores)),
                ("atoms", atoms),
            ]);
        }
    };
    let mut text = String::from("precision  recall      F1   support  label\n");
    for row in &scores.labels {
        text += &format!(
            "{:>9.4} {:>7.4} {:>7.4} {:>9}  {}\n",
            row.precision,
            row.recall,
            row.f1,
            grouped(row.support),
            printable::name(&row.label)
        );
    }
    let shares = [
        ("accuracy", Some(scores.accuracy)),
        ("sequence accuracy", Some(scores.sequence_accuracy)),
        ("chunk precision", scores.precision),
        ("chunk recall", scores.recall),
        ("chunk F1", scores.f1),
    ];
    let rows: Vec<_> =
        shares.iter().filter_map(|&(name, share)| Some((name, format!("{:.4}", share?)))).collect();
    text + "\n" + &fields(&rows)
}
