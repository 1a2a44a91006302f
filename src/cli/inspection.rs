//! What a model holds, as text.

use markov_trainer::{Contents, InputSettings, Inspection, LabelWeights, TableColumns, Weight};
use serde_json::Value;

use super::printable;
use super::tables::{self, fields, grouped, outcome};

/// The settings of a run that are shown. `job.toml` and `--json` have them all.
const SETTINGS: [&str; 8] = [
    "data.train",
    "data.validation",
    "data.test",
    "train.objective",
    "train.l1",
    "train.l2",
    "train.init",
    "seed",
];
/// A list of columns is cut short after this many.
const MOST_COLUMNS: usize = 16;

pub fn table(inspection: &Inspection) -> String {
    let Inspection { kind, weights, nonzero_weights, strongest, contents, job, summary, .. } =
        inspection;
    let count = match weights - nonzero_weights {
        0 => grouped(*weights),
        zeros => format!("{}, of which {} zero", grouped(*weights), grouped(zeros)),
    };
    let mut model = vec![("kind", kind.to_string()), ("weights", count)];
    let mut sections = Vec::new();
    match contents {
        Contents::MarkovLogic { predicates, hard_rules, targets, semantics, tables, .. } => {
            model.extend([("semantics", semantics.clone()), ("targets", targets.to_string())]);
            let roles =
                predicates.iter().map(|row| (row.role.unwrap_or("-"), row.predicate.clone()));
            sections.push(("Predicates", fields(&Vec::from_iter(roles))));
            sections.push(("Tables", fields(&Vec::from_iter(tables.iter().map(mapping)))));
            let hard = hard_rules.iter().map(|rule| printable::name(rule) + ".\n");
            sections.push(("Hard rules", hard.collect()));
            sections.push(("Strongest weights", lines(strongest)));
        }
        Contents::Crf { input, features, labels, transitions, .. } => {
            model.extend([("features", grouped(*features)), ("labels", grouped(labels.len()))]);
            sections.push(("Input", fields(&reading(input))));
            sections.push(("Strongest weights", lines(strongest)));
            sections.push(("Strongest transitions", lines(transitions)));
            sections.push(("By label", by_label(labels)));
        }
    }
    let mut run = Vec::from_iter(job.iter().flat_map(settings));
    run.extend(summary.iter().flat_map(outcome));
    run.extend(
        summary.iter().flat_map(|summary| &summary.warnings).map(|text| ("warning", text.clone())),
    );
    sections.push(("Run", fields(&run)));

    let mut text = fields(&model);
    for (title, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
        text += &format!("\n{title}\n");
        text.extend(body.lines().map(|line| format!("  {}\n", line.trim_end())));
    }
    text
}

fn lines(weights: &[Weight]) -> String {
    weights
        .iter()
        .map(|row| format!("{:>8}  {}\n", tables::weight(row.weight), printable::name(&row.name)))
        .collect()
}

/// Each label stands before the first of its weights.
fn by_label(labels: &[LabelWeights]) -> String {
    let mut rows = Vec::new();
    for LabelWeights { label, strongest, .. } in labels {
        let weights = lines(strongest);
        let mut weights = weights.lines().map(String::from);
        rows.push((label.as_str(), weights.next().unwrap_or_default()));
        rows.extend(weights.map(|line| ("", line)));
    }
    fields(&rows)
}

fn mapping(
    TableColumns { table, predicate, arguments, truth, .. }: &TableColumns,
) -> (&str, String) {
    let truth = truth.as_ref().map(|column| format!(" if {column}")).unwrap_or_default();
    (table, format!("{predicate}({}){truth}", arguments.join(", ")))
}

fn reading(input: &InputSettings) -> Vec<(&str, String)> {
    let list = |names: &[String]| match names.len() {
        0 => None,
        1..=MOST_COLUMNS => Some(names.join(", ")),
        all => Some(format!(
            "{} and {} more",
            names[..MOST_COLUMNS].join(", "),
            grouped(all - MOST_COLUMNS)
        )),
    };
    let rows = [
        ("format", Some(input.format.into())),
        ("template", input.template.map(String::from)),
        ("input columns", input.input_columns.map(grouped)),
        ("label", input.label.clone()),
        ("sequence", input.sequence.clone()),
        ("numeric", list(&input.numeric)),
        ("categorical", list(&input.categorical)),
    ];
    rows.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn settings(job: &Value) -> impl Iterator<Item = (&'static str, String)> {
    let value = move |key: &str| key.split('.').fold(job, |table, name| &table[name]);
    SETTINGS
        .into_iter()
        .map(move |key| (key, plain(value(key))))
        .filter(|(_, text)| !text.is_empty())
}

/// Without quotes or brackets.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(", "),
        other => other.to_string(),
    }
}
