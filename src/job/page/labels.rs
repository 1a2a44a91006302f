//! How a CRF's labels fared on held-out data: their scores, and which are taken for which.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::weights::MOST_LABELS;
use crate::job::file_names;
use crate::report::numbers::grouped;
use crate::report::page::{heat_map, name, rest, section, table};
use crate::report::{LabelScore, LabelScores};

/// `pairs` has each scored token's true and predicted label, by its place in `names`.
pub(in crate::job) fn label_scores(
    data: &str,
    scores: &LabelScores,
    names: &[&str],
    pairs: impl Iterator<Item = [usize; 2]>,
) -> Markup {
    let mut by_number = foldhash::HashMap::<[usize; 2], usize>::default();
    pairs.for_each(|pair| *by_number.entry(pair).or_default() += 1);
    let counts = foldhash::HashMap::from_iter(
        by_number.into_iter().map(|(pair, count)| (pair.map(|label| names[label]), count)),
    );
    // A label that is neither present nor predicted has nothing to show.
    let used = foldhash::HashSet::from_iter(counts.keys().flatten().copied());
    let mut shown = Vec::from_iter(scores.labels.iter().filter(|row| used.contains(&*row.label)));
    shown.sort_by_key(|row| Reverse(row.support));
    shown.truncate(MOST_LABELS);
    shown.sort_by_key(|row| &row.label);

    let labels = Vec::from_iter(shown.iter().map(|row| &*row.label));
    let cell = |row: usize, column: usize| {
        let count = *counts.get(&[labels[row], labels[column]])?;
        // The root lets rare mistakes show.
        let strength = (count as f64 / shown[row].support as f64).sqrt();
        Some((count.to_string(), if row == column { strength } else { -strength }))
    };
    let row = |row: &&LabelScore| {
        let shares =
            [row.precision, row.recall, row.f1].map(|share| html! { (format!("{share:.3}")) });
        [name(&row.label)]
            .into_iter()
            .chain(shares)
            .chain([html! { (grouped(row.support)) }])
            .collect()
    };
    let body = html! {
        (heat_map("true \\ given", &labels, cell))
        (rest(shown.len(), used.len(), "labels, the commonest,", file_names::SUMMARY))
        details open[shown.len() <= 12] {
            summary { "Scores by label" }
            (table(&["label", "precision", "recall", "F1", "support"], shown.iter().map(row)))
        }
    };
    let note = format!(
        "On the {data} data: a row for each true label, and a column for each prediction. Colour shows the share of the row."
    );
    section("Confusion matrix", &note, body)
}
