//! Chooses which weights a new model has, and refuses one that cannot fit before allocating it.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::corpus::{Corpus, Layer, NODES, PAIRS, Vocabulary};
use super::input::Kind;
use super::shape::{Shape, Table, WORD};
use crate::error::{Error, Result};
use crate::memory;
use crate::names::Names;

/// The most joint labellings of one site, so also the square of the most labels in a chain.
pub(super) const WIDEST_SITE: usize = 1 << 24;
/// What training needs for each weight: seven `f64` vectors, and twenty-two in `f32`.
pub(crate) const BYTES_PER_WEIGHT: usize = 144;

/// A job's settings for a chain. Graphs and logistic models have a weight for every labelling.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Selection {
    pub all_states: bool,
    pub all_transitions: bool,
    pub min_count: u64,
}

/// A weight from elsewhere, by name. A plain transition has no feature, and an indicator no labels.
pub(crate) struct NamedWeight {
    pub feature: String,
    pub labels: Vec<String>,
    pub value: f64,
}

/// The shape of a model of this corpus, and its starting weights: zero but for those `given`, whose
/// labels and features join the vocabulary.
pub(super) fn select(
    (kind, has_transitions): (Kind, bool),
    corpus: &mut Corpus,
    vocabulary: &mut Vocabulary,
    selection: Selection,
    given: &[NamedWeight],
) -> Result<(Shape, Vec<f64>)> {
    corpus
        .layers
        .iter_mut()
        .zip(&mut vocabulary.features)
        .for_each(|(layer, names)| sort_by_frequency(layer, names));
    let placed: Vec<(Option<u32>, Vec<u32>)> =
        given.iter().map(|weight| adopt(weight, corpus, vocabulary)).collect();
    corpus.drop_unweighted(vocabulary);
    let labels = vocabulary.labels.len();
    if labels == 0 {
        return Err(Error::input(
            "no label is known anywhere in the training data",
            "label at least some of it",
        ));
    }
    let width = |layer: usize| {
        labels.checked_pow(layer as u32).filter(|&width| width <= WIDEST_SITE).ok_or_else(|| {
        let cause = format!("{labels} labels on {layer} node(s) are {:.1e} labellings, and the limit is {WIDEST_SITE}", (labels as f64).powi(layer as i32));
        Error::input(cause, "check which column is the label; in a graph, use indicators for wide factors")
    })
    };
    // A layer's features have every labelling, or only those seen.
    let is_full = |layer: usize| match (kind, layer) {
        (Kind::Chain, NODES) => selection.all_states,
        (Kind::Chain, PAIRS) => selection.all_transitions,
        _ => true,
    };
    let counts: Vec<Vec<u64>> = corpus
        .layers
        .iter()
        .zip(&vocabulary.features)
        .map(|(layer, names)| occurrences(layer, names.len()))
        .collect();
    let widths = (0..counts.len())
        .map(|layer| if counts[layer].is_empty() && layer != NODES { Ok(1) } else { width(layer) });
    let widths = widths.collect::<Result<Vec<usize>>>()?;
    let is_kept = |layer: usize, feature: usize| counts[layer][feature] >= selection.min_count;
    let full_weights = |layer: usize| {
        (0..counts[layer].len()).filter(|&feature| is_kept(layer, feature)).count() * widths[layer]
    };
    let masks =
        counts.iter().zip(&widths).map(|(counts, width)| counts.len() * width.div_ceil(WORD)).sum();
    check_size((0..counts.len()).filter(|&layer| is_full(layer)).map(full_weights).sum(), masks)?;

    let mut tables: Vec<Table> =
        counts.iter().zip(widths).map(|(counts, width)| Table::new(counts.len(), width)).collect();
    // Two classes need one weight a feature: the log odds of the one that sorts last.
    let positive = (kind == Kind::Logistic && labels == 2)
        .then(|| usize::from(vocabulary.labels.name(1) > vocabulary.labels.name(0)));
    for (layer, table) in tables.iter_mut().enumerate() {
        if !is_full(layer) {
            allow_seen(table, corpus, layer, labels, selection.min_count);
            continue;
        }
        for feature in (0..counts[layer].len()).filter(|&feature| is_kept(layer, feature)) {
            match positive {
                Some(label) => table.allow(feature, label),
                None => table.allow_all(feature),
            }
        }
    }
    let mut transitions = Table::default();
    if kind == Kind::Chain {
        transitions = Table::new(1, width(PAIRS)?);
        if has_transitions && selection.all_transitions {
            transitions.allow_all(0);
        } else if has_transitions {
            let mut seen = vec![0; transitions.width];
            for_each_seen(corpus, PAIRS, labels, |_, pair| seen[pair] += 1);
            (0..seen.len())
                .filter(|&pair| seen[pair] >= selection.min_count.max(1))
                .for_each(|pair| transitions.allow(0, pair));
        }
    }

    let labelling =
        |numbers: &[u32]| numbers.iter().fold(0, |joint, &label| joint * labels + label as usize);
    for ((feature, numbers), weight) in placed.iter().zip(given) {
        match (feature, kind, numbers.len()) {
            (None, Kind::Chain, PAIRS) => transitions.allow(0, labelling(numbers)),
            (Some(feature), Kind::Graph, layer)
            | (Some(feature), Kind::Chain, layer @ PAIRS)
            | (Some(feature), _, layer @ NODES) => {
                tables[layer].allow(*feature as usize, labelling(numbers));
            }
            _ => {
                let cause = format!(
                    "train.init has the weight `{} [{}]`, which has no place in this kind of model",
                    weight.feature,
                    weight.labels.join(" ")
                );
                return Err(Error::input(
                    cause,
                    "start from a model of the same kind, or remove train.init",
                ));
            }
        }
    }
    let shape = Shape::new(labels, tables, transitions);
    check_size(shape.weight_count, masks)?;
    let mut start = vec![0.0; shape.weight_count];
    for ((feature, numbers), weight) in placed.iter().zip(given) {
        let table =
            if feature.is_some() { &shape.tables[numbers.len()] } else { &shape.transitions };
        if let Some(position) = table.weight(feature.unwrap_or(0) as usize, labelling(numbers)) {
            start[position] = weight.value;
        }
    }
    Ok((shape, start))
}

/// Numbers a given weight's feature and labels.
fn adopt(
    weight: &NamedWeight,
    corpus: &mut Corpus,
    vocabulary: &mut Vocabulary,
) -> (Option<u32>, Vec<u32>) {
    let labels: Vec<u32> =
        weight.labels.iter().map(|label| vocabulary.labels.intern(label)).collect();
    corpus.widen(labels.len() + 1);
    vocabulary.features.resize_with(corpus.layers.len(), Default::default);
    (
        (!weight.feature.is_empty())
            .then(|| vocabulary.features[labels.len()].intern(&weight.feature)),
        labels,
    )
}

/// Renumbers a layer's features, commonest first, so that most lookups stay in a small part of
/// memory, and neighbouring features take alike amounts of work.
fn sort_by_frequency(layer: &mut Layer, names: &mut Names) {
    let counts = occurrences(layer, names.len());
    let mut order: Vec<u32> = (0..names.len() as u32).collect();
    order.par_sort_by_key(|&feature| Reverse(counts[feature as usize]));
    let renumber = || {
        let mut numbers = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&feature, number)| numbers[feature as usize] = number);
        // With a site's common features first, the branch between common and rare is easy to predict.
        let may_sort = layer.values.is_empty();
        layer.features.for_each_row_mut(|row| {
            row.iter_mut().for_each(|feature| *feature = numbers[*feature as usize]);
            if may_sort {
                row.sort_unstable();
            }
        });
    };
    (*names, ()) = rayon::join(
        || order.iter().map(|&feature| names.name(feature as usize)).collect(),
        renumber,
    );
}

fn occurrences(layer: &Layer, features: usize) -> Vec<u64> {
    let mut counts = vec![0; features];
    layer.features.items().iter().for_each(|&feature| counts[feature as usize] += 1);
    counts
}

pub(super) fn check_size(weights: usize, masks: usize) -> Result<()> {
    let (bytes, limit) =
        (weights as f64 * BYTES_PER_WEIGHT as f64 + 8.0 * masks as f64, memory::limit() as f64);
    if bytes <= limit && weights < u32::MAX as usize {
        return Ok(());
    }
    Err(Error::input(
        format!(
            "this model would have {:.1e} weights and need {:.0} GB, and there are {:.0} GB",
            weights as f64,
            bytes / 1e9,
            limit / 1e9
        ),
        "raise model.min_count, set model.all_states and model.all_transitions to false, or tie fewer features to pairs of labels",
    ))
}

/// Visits each token of a chain with each label, or pair of labels ending there, that the data allows.
fn for_each_seen(
    corpus: &Corpus,
    layer: usize,
    labels: usize,
    mut visit: impl FnMut((usize, usize), usize),
) {
    for instance in 0..corpus.len() {
        for (token, node) in corpus.nodes(instance).enumerate().skip(layer - NODES) {
            let earlier = if layer == NODES { &[0] } else { &corpus.labels[node - 1] };
            for (&from, &to) in
                earlier.iter().flat_map(|from| corpus.labels[node].iter().map(move |to| (from, to)))
            {
                visit((instance, token), from as usize * labels + to as usize);
            }
        }
    }
}

/// Gives each feature the labellings with which it occurs at least `min_count` times.
fn allow_seen(table: &mut Table, corpus: &Corpus, layer: usize, labels: usize, min_count: u64) {
    let (sites, mut counts) =
        (&corpus.layers[layer], foldhash::HashMap::<(u32, usize), u64>::default());
    for_each_seen(corpus, layer, labels, |(instance, token), labelling| {
        for &feature in
            sites.sites(instance).nth(token).map_or(&[][..], |site| &sites.features[site])
        {
            if min_count <= 1
                || *counts.entry((feature, labelling)).and_modify(|count| *count += 1).or_insert(1)
                    == min_count
            {
                table.allow(feature as usize, labelling);
            }
        }
    });
}
