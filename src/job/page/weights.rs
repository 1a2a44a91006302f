//! A CRF's weights: pairs of labels, each label's strongest features, and weights as pictures.

use maud::{Markup, html};

use crate::crf::{Field, NODES, PairWeight, Pixels};
use crate::job::file_names;
use crate::job::results::Weight;
use crate::report::numbers::brief;
use crate::report::page::{Palette, bar, heat_map, name, picture, rest, section, table};

pub(super) const MOST_LABELS: usize = 48;
const FEATURES_OF_A_LABEL: usize = 8;
const MOST_PAIR_FEATURES: usize = 3;

/// The labels to show, in order of name: all, or those with the most weights.
fn shown_labels(field: &Field, most: usize) -> Vec<usize> {
    let mut labels = Vec::from_iter(0..field.shape.labels);
    if labels.len() > most {
        let mut counts = vec![0usize; labels.len()];
        field.node_weights().for_each(|(_, label, _)| counts[label] += 1);
        labels.sort_by_key(|&label| std::cmp::Reverse(counts[label]));
        labels.truncate(most);
    }
    labels.sort_by_key(|&label| field.vocabulary.labels.name(label));
    labels
}

/// `largest` are its largest weights of any kind.
pub(in crate::job) fn field(field: &Field, largest: &[Weight]) -> Markup {
    let labels = shown_labels(field, MOST_LABELS);
    let size = largest.first().map_or(0.0, |row| row.weight.abs());
    let row = |row: &Weight| {
        vec![name(&row.name), html! { (brief(row.weight, 4)) }, bar(row.weight, None, size)]
    };
    html! {
        (pairs(field, &labels))
        @if size > 0.0 { (features(field, &labels)) (section("Largest weights", "Of any kind, with their labels in brackets.", table(&["", "weight", ""], largest.iter().map(row)))) }
    }
}

fn pairs(field: &Field, labels: &[usize]) -> Markup {
    let names = Vec::from_iter(labels.iter().map(|&label| field.vocabulary.labels.name(label)));
    let map = |(feature, weight): (&str, PairWeight)| {
        let all = labels.iter().flat_map(|&from| labels.iter().map(move |&to| (from, to)));
        let largest = all
            .filter_map(|(from, to)| weight(from, to))
            .map(f64::abs)
            .fold(f64::MIN_POSITIVE, f64::max);
        let cell = |row: usize, column: usize| {
            weight(labels[row], labels[column]).map(|value| {
                (format!("{:.1}", (10.0 * value).round() / 10.0 + 0.0), value / largest)
            })
        };
        html! { @if !feature.is_empty() { h3 { (name(feature)) } } (heat_map("from \\ to", &names, cell)) }
    };
    let maps = Vec::from_iter(field.pair_weights().take(MOST_PAIR_FEATURES).map(map));
    let note = "The weight of a row's label followed by a column's. Blue favours the pair, and an empty cell has no weight. Of the features that are tied to pairs, the commonest are shown.";
    let body = html! { @for map in &maps { (map) } (rest(labels.len(), field.shape.labels, "labels", file_names::WEIGHTS)) };
    html! { @if !maps.is_empty() { (section("Transitions", note, body)) } }
}

fn features(field: &Field, labels: &[usize]) -> Markup {
    let strongest = field.strongest_by_label(FEATURES_OF_A_LABEL);
    let size = strongest.iter().flatten().map(|(_, weight)| weight.abs()).fold(0.0, f64::max);
    let body = html! {
        div.cards {
            @for &label in labels.iter().filter(|&&label| !strongest[label].is_empty()) {
                div {
                    h3 { (name(field.vocabulary.labels.name(label))) }
                    table.figures { @for &(feature, weight) in &strongest[label] {
                        tr { td { (name(field.vocabulary.features[NODES].name(feature))) } td { (brief(weight, 3)) } td { (bar(weight, None, size)) } }
                    } }
                }
            }
        }
        (rest(labels.len(), field.shape.labels, "labels", file_names::WEIGHTS))
    };
    section(
        "Strongest features of each label",
        "By the size of their weights. A negative one speaks against the label.",
        body,
    )
}

/// `most` bounds how many are drawn.
pub(in crate::job) fn weight_pictures(field: &Field, pixels: &Pixels, most: usize) -> Markup {
    let labels = shown_labels(field, MOST_LABELS.min(most));
    let mut pictures =
        Vec::from_iter(labels.iter().map(|&label| (label, pixels.of_weights(field, label))));
    pictures.retain(|(_, values)| values.iter().any(|&value| value != 0.0));
    let largest = pictures
        .iter()
        .flat_map(|(_, values)| values)
        .fold(0.0, |largest, value| value.abs().max(largest));
    let body = html! {
        div.strip.large {
            @for (label, values) in &pictures {
                @let scaled = Vec::from_iter(values.iter().map(|value| value / largest));
                span { (picture(&scaled, pixels.columns, Palette::Signed, "weights")) ins { (name(field.vocabulary.labels.name(*label))) } }
            }
        }
    };
    section(
        "Weights as pictures",
        "Ink on a blue pixel speaks for the label, and on an orange one against it. All share one scale.",
        body,
    )
}
