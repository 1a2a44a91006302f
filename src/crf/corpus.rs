//! Instances with their features as numbers: what every reader produces and every model consumes.
//!
//! A *site* is a place that features attach to: a node, a pair of neighbours in a chain, a factor
//! of a graph, or an indicator. Sites that join the same number of labels form a *layer*, and each
//! layer numbers its features by itself.

use std::ops::Range;

use crate::infer::Diagnostics;
use crate::math::Rows;
use crate::math::real::Real;
use crate::names::Names;

/// The layer of indicators. Layer `k >= 1` holds the sites of `k` nodes.
pub(crate) const INDICATORS: usize = 0;
/// One site for each node.
pub(crate) const NODES: usize = 1;
/// In a chain: no sites if the transitions do not depend on the input, and otherwise one for each
/// token, which joins it to the token before. A sequence's first has no features.
pub(crate) const PAIRS: usize = 2;

/// What stands for an unknown label in any format, unless the model has a label of that name.
pub(super) const PLACEHOLDERS: [&str; 2] = ["?", "_"];

/// The names behind a corpus's numbers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vocabulary {
    pub labels: Names,
    /// By layer, for as many layers as the corpus has. No feature has the empty name.
    pub features: Vec<Names>,
}

/// One layer's sites, instance after instance.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layer {
    /// For each instance, one past its last site.
    pub ends: Vec<u32>,
    /// For each site, its features. One may be there twice, and then counts twice. An indicator
    /// has one feature, its name, or none if the model does not know that name.
    pub features: Rows<u32>,
    /// Parallel to the items of `features`, and finite. Empty when all are one.
    pub values: Vec<f64>,
    /// For each site of a graph, other than in [`NODES`], its distinct nodes, counted from the
    /// instance's first. Empty in a chain.
    pub nodes: Rows<u32>,
    /// In [`INDICATORS`], parallel to the items of `nodes`: the label that each must have.
    pub labels: Vec<u32>,
}

impl Layer {
    #[inline]
    pub fn sites(&self, instance: usize) -> Range<usize> {
        instance.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
            ..self.ends[instance] as usize
    }

    fn copy_site(&mut self, from: &Self, site: usize) {
        self.features.push(from.features[site].iter().copied());
        self.values.extend(from.values.get(from.features.span(site)).unwrap_or_default());
        if site < from.nodes.len() {
            self.nodes.push(from.nodes[site].iter().copied());
            self.labels.extend(from.labels.get(from.nodes.span(site)).unwrap_or_default());
        }
    }
}

/// Sequences, graphs, or rows of one node each. No instance is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Corpus {
    /// What each instance's loss is multiplied by: finite, and zero or more.
    pub weights: Vec<f64>,
    /// For each node, the distinct labels that it may have: one if it is known, none if unknown.
    pub labels: Rows<u32>,
    /// At least three. Every layer has an entry in `ends` for every instance.
    pub layers: Vec<Layer>,
    /// A warning about the first category that a model lacks, but has in another spelling.
    pub doubt: Option<String>,
}

impl Corpus {
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    #[inline]
    pub fn nodes(&self, instance: usize) -> Range<usize> {
        self.layers[NODES].sites(instance)
    }

    /// Adds empty layers until there are this many.
    pub fn widen(&mut self, layers: usize) {
        let empty = || Layer { ends: vec![0; self.weights.len()], ..Layer::default() };
        self.layers.resize_with(layers.max(self.layers.len()), empty);
    }

    /// Whether the data gives each of an instance's nodes exactly one label.
    #[inline]
    pub fn is_labelled(&self, instance: usize) -> bool {
        self.nodes(instance).all(|node| self.labels[node].len() == 1)
    }

    /// These instances, in this order, with every number as it is here.
    pub fn subset(&self, instances: impl Iterator<Item = usize>) -> Corpus {
        let mut part =
            Self { layers: vec![Layer::default(); self.layers.len()], ..Self::default() };
        for instance in instances {
            part.weights.push(self.weights[instance]);
            self.nodes(instance)
                .for_each(|node| part.labels.push(self.labels[node].iter().copied()));
            for (part, whole) in part.layers.iter_mut().zip(&self.layers) {
                whole.sites(instance).for_each(|site| part.copy_site(whole, site));
                part.ends.push(part.features.len() as u32);
            }
        }
        part
    }

    /// Removes the pairs and factors of each width at which a model has no features. They would
    /// score nothing, and the model has no table of their labellings.
    pub(super) fn drop_unweighted(&mut self, model: &Vocabulary) {
        for (layer, names) in self.layers.iter_mut().zip(&model.features).skip(PAIRS) {
            if names.is_empty() && layer.features.len() > 0 {
                *layer = Layer { ends: vec![0; self.weights.len()], ..Layer::default() };
            }
        }
    }

    /// Sets to minus infinity the score of each label that the data rules out. `scores` starts
    /// with a row of length `stride` for each of the instance's nodes.
    pub fn rule_out<F: Real>(&self, instance: usize, scores: &mut [F], stride: usize) {
        for (row, node) in scores.chunks_exact_mut(stride).zip(self.nodes(instance)) {
            let allowed = &self.labels[node];
            if allowed.is_empty() {
                continue;
            }
            for (score, label) in row.iter_mut().zip(0..) {
                if !allowed.contains(&label) {
                    *score = F::from_f64(f64::NEG_INFINITY);
                }
            }
        }
    }
}

/// What a model says about a corpus.
#[derive(Clone, Debug, Default)]
pub(crate) struct Predictions {
    /// For each node, its label in the most probable labelling.
    pub labels: Vec<u32>,
    /// If asked for: node after node, the probability of each of the model's labels.
    pub marginals: Vec<f64>,
    /// If asked for: for each instance, its most probable labellings, best first, each with its
    /// probability. There may be fewer than were asked for.
    pub ranked: Vec<Vec<(f64, Vec<u32>)>>,
    /// For each graph that was sampled, how its chains fared.
    pub sampling: Vec<Diagnostics>,
    /// If asked for, and there is a choice of labels: one for each node.
    pub explanations: Vec<Explanation>,
}

/// Why a node has its label rather than the next best, given the labels of the others.
#[derive(Clone, Debug)]
pub(crate) struct Explanation {
    pub runner_up: u32,
    /// The log odds of the label against the runner-up.
    pub margin: f64,
    /// The largest parts of the margin by size, largest first, under their weights' names.
    pub reasons: Vec<(String, f64)>,
}
