//! Inference on one graph: by clique tree where it fits, and otherwise by Gibbs sampling.

use fearless_simd::Simd;

use super::corpus::{Corpus, INDICATORS, NODES, PAIRS, Predictions};
use super::sampler::{Review, Sampler, Side};
use super::scoring::{Weights, score_sites};
use super::shape::Shape;
use crate::infer::{CliqueTree, Diagnostics, Entries, FactorGraph, Method};
use crate::math::lanes::vectorized;
use crate::math::linear::dot;
use crate::math::random::Key;
use crate::math::real::Real;

/// The most cells that a graph's cliques may have under `auto`, and when the tree is asked for.
const CHEAP_CELLS: usize = 1 << 20;
pub(crate) const MOST_CELLS: usize = 1 << 27;

/// What to predict besides the best labelling, and how.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub marginals: bool,
    pub ranked: usize,
    pub samples: u64,
}

pub(crate) struct Solver {
    pub(super) graph: FactorGraph,
    tree: Option<CliqueTree>,
    pub(super) sampler: Sampler,
}

/// The layers in the order of a [`FactorGraph`]'s scores.
fn layer_order(corpus: &Corpus) -> impl Iterator<Item = usize> + use<> {
    (NODES..corpus.layers.len()).chain([INDICATORS])
}

/// Turns the free marginals into weighted residuals.
fn subtract(free: &mut [f64], held: &[f64], weight: f64) {
    free.iter_mut().zip(held).for_each(|(free, held)| *free = weight * (*free - held));
}

/// Copies one graph's residuals, in the order of its scores, into its padded rows for each layer.
pub(super) fn write_rows<F: Real>(
    shape: &Shape,
    corpus: &Corpus,
    residuals: &[f64],
    rows: &mut [&mut [F]],
) {
    let mut residuals = residuals.iter();
    for layer in layer_order(corpus) {
        let width = shape.tables[layer].width;
        for row in rows[layer].chunks_exact_mut(F::padded(width.max(1))) {
            for (entry, &residual) in row[..width].iter_mut().zip(&mut residuals) {
                *entry = F::from_f64(residual);
            }
        }
    }
}

impl Solver {
    /// `None` if an exact method is asked for and the graph is too wide for it.
    pub fn new(
        corpus: &Corpus,
        instance: usize,
        labels: usize,
        method: Method,
        key: Key,
    ) -> Option<Self> {
        let mut graph = FactorGraph {
            variables: corpus.nodes(instance).len(),
            states: labels,
            ..FactorGraph::default()
        };
        for layer in &corpus.layers[PAIRS..] {
            layer
                .sites(instance)
                .for_each(|site| graph.tables.push(layer.nodes[site].iter().copied()));
        }
        let layer = &corpus.layers[INDICATORS];
        for site in layer.sites(instance) {
            graph.indicators.push(
                layer.nodes[site]
                    .iter()
                    .copied()
                    .zip(layer.labels[layer.nodes.span(site)].iter().copied()),
            );
        }
        let tree = match method {
            Method::Auto => CliqueTree::new(&graph, CHEAP_CELLS.max(16 * graph.score_count())),
            Method::Enumerate | Method::CliqueTree => Some(CliqueTree::new(&graph, MOST_CELLS)?),
            Method::Gibbs | Method::McSat | Method::Sample => None,
        };
        Some(Self { graph, tree, sampler: Sampler::new(method, key) })
    }

    pub fn is_exact(&self) -> bool {
        self.tree.is_some()
    }

    /// The marginals, and `log Z` if they are exact. If not, they are those of a step of training.
    fn marginals(&self, scores: &[f64], side: Side) -> (Vec<f64>, Option<f64>) {
        let Some(tree) = &self.tree else {
            return (self.sampler.step((&self.graph, scores), side), None);
        };
        let mut marginals = vec![0.0; scores.len()];
        let log_partition = tree.marginals(scores, &mut marginals);
        (marginals, Some(log_partition))
    }

    /// One for each score that the data's labelling collects, if it gives every node one label.
    fn observed(&self, corpus: &Corpus, instance: usize) -> Option<Vec<f64>> {
        corpus.is_labelled(instance).then(|| {
            let (first, mut counts) =
                (corpus.nodes(instance).start, vec![0.0; self.graph.score_count()]);
            self.observe(|node| corpus.labels[first + node as usize][0], &mut counts);
            counts
        })
    }

    /// The instance's weighted residuals according to each of the reporting chains.
    pub(super) fn residuals(
        &self,
        model: Scorer<f64>,
        instance: usize,
        samples: u64,
    ) -> (Vec<Vec<f64>>, Diagnostics) {
        let Scorer { shape, corpus, .. } = model;
        let sample = |scores: &[f64], side| {
            self.sampler.sample((&self.graph, scores), side, samples, Entries::All)
        };
        let mut scores = model.scores(instance);
        let (free, mut diagnostics) = sample(&scores, Side::Free);
        let held =
            self.observed(corpus, instance).map(|counts| vec![counts]).unwrap_or_else(|| {
                corpus.rule_out(instance, &mut scores, shape.labels);
                let (held, found) = sample(&scores, Side::Held);
                diagnostics = diagnostics.worst(found);
                held.into_chains()
            });
        let mut residuals = free.into_chains();
        for (free, held) in residuals.iter_mut().zip(held.iter().cycle()) {
            subtract(free, held, corpus.weights[instance]);
        }
        (residuals, diagnostics)
    }

    /// How chains fare on the instance at these weights.
    pub(super) fn review(&self, model: Scorer<f64>, instance: usize, samples: u64) -> Review {
        let mut scores = model.scores(instance);
        let free = self.sampler.review((&self.graph, &scores), Side::Free, samples);
        if model.corpus.is_labelled(instance) {
            return free;
        }
        model.corpus.rule_out(instance, &mut scores, model.shape.labels);
        free.worst(self.sampler.review((&self.graph, &scores), Side::Held, samples))
    }

    /// Returns the instance's weighted loss if it is exact, and overwrites its residuals. `rows`
    /// has this instance's padded rows for each layer.
    pub(super) fn loss<F: Real>(
        &self,
        model: Scorer<F>,
        instance: usize,
        rows: &mut [&mut [F]],
    ) -> Option<f64> {
        let Scorer { shape, corpus, .. } = model;
        let mut scores = model.scores(instance);
        let (mut free, log_partition) = self.marginals(&scores, Side::Free);
        let (held, log_allowed) = if let Some(counts) = self.observed(corpus, instance) {
            let score = scores.iter().zip(&counts).map(|(score, count)| score * count).sum();
            (counts, Some(score))
        } else {
            corpus.rule_out(instance, &mut scores, shape.labels);
            self.marginals(&scores, Side::Held)
        };
        let weight = corpus.weights[instance];
        subtract(&mut free, &held, weight);
        write_rows(shape, corpus, &free, rows);
        Some(weight * (log_partition? - log_allowed?))
    }

    /// Sets to one each score's entry that a labelling collects.
    fn observe(&self, label: impl Fn(u32) -> u32, counts: &mut [f64]) {
        let (states, mut first) = (self.graph.states, 0);
        let nodes: Vec<u32> = (0..self.graph.variables as u32).collect();
        for scope in nodes.chunks(1).chain(self.graph.tables.iter()) {
            counts[first
                + scope.iter().fold(0, |joint, &node| joint * states + label(node) as usize)] = 1.0;
            first += states.pow(scope.len() as u32);
        }
        for (count, conditions) in counts[first..].iter_mut().zip(self.graph.indicators.iter()) {
            *count = f64::from(conditions.iter().all(|&(node, wanted)| label(node) == wanted));
        }
    }

    /// The `count` most probable labellings and their probabilities, by Lawler's method: the rest
    /// of the space around each one found is split into a part for each node at which to first differ.
    fn ranked(
        &self,
        tree: &CliqueTree,
        scores: &[f64],
        log_partition: f64,
        count: usize,
    ) -> Vec<(f64, Vec<u32>)> {
        let (states, unary) = (self.graph.states, self.graph.variables * self.graph.states);
        // No labelling that is found collects an infinite score, but infinity times zero is no number.
        let finite = Vec::from_iter(scores.iter().map(|score| score.max(f64::MIN)));
        // A part is its unary scores, with minus infinity for what it excludes.
        let best_of = |part: Vec<f64>| {
            let (labels, mut counts) =
                (tree.most_probable(&[&part, &scores[unary..]].concat()), vec![0.0; scores.len()]);
            self.observe(|node| labels[node as usize], &mut counts);
            (dot(&finite, &counts), labels, part)
        };
        let (mut parts, mut found) = (vec![best_of(scores[..unary].to_vec())], Vec::new());
        while let Some((score, labels, mut rest)) = parts.pop() {
            found.push(((score - log_partition).exp().min(1.0), labels.clone()));
            for (node, &label) in labels.iter().enumerate().filter(|_| found.len() < count) {
                let (row, chosen) =
                    (node * states..(node + 1) * states, node * states + label as usize);
                let mut differing = rest.clone();
                differing[chosen] = f64::NEG_INFINITY;
                if differing[row.clone()].iter().any(|score| score.is_finite()) {
                    let part = best_of(differing);
                    parts.insert(
                        parts.partition_point(|other| other.0.total_cmp(&part.0).is_le()),
                        part,
                    );
                    parts.drain(..parts.len().saturating_sub(count - found.len()));
                }
                row.filter(|&entry| entry != chosen)
                    .for_each(|entry| rest[entry] = f64::NEG_INFINITY);
            }
            parts.drain(..parts.len().saturating_sub(count - found.len()));
        }
        found
    }

    /// Appends the most probable labelling; on a sampled graph, each node's most probable label.
    pub(super) fn predict(
        &self,
        model: Scorer<f64>,
        instance: usize,
        (request, side): (Request, Side),
        predictions: &mut Predictions,
    ) {
        let Request { marginals: with_marginals, samples, ranked } = request;
        let mut scores = model.scores(instance);
        if let Side::Held = side {
            model.corpus.rule_out(instance, &mut scores, self.graph.states);
        }
        let (mut marginals, mut best) = (Vec::new(), None);
        match &self.tree {
            Some(tree) if with_marginals || ranked > 0 => {
                marginals.resize(scores.len(), 0.0);
                let log_partition = tree.marginals(&scores, &mut marginals);
                marginals.truncate(self.graph.variables * self.graph.states);
                if ranked > 0 {
                    let labellings = self.ranked(tree, &scores, log_partition, ranked);
                    best = labellings.first().map(|(_, labels)| labels.clone());
                    predictions.ranked.push(labellings);
                }
            }
            Some(_) => {}
            None => {
                // The same random stream, whether or not labels are kept.
                let (run, diagnostics) = self.sampler.sample(
                    (&self.graph, &scores),
                    Side::Free,
                    samples,
                    Entries::Unary,
                );
                marginals = run.mean();
                predictions.sampling.push(diagnostics);
            }
        }
        let likeliest = |row: &[f64]| {
            (0..row.len())
                .rev()
                .max_by(|&left, &right| row[left].total_cmp(&row[right]))
                .unwrap_or(0) as u32
        };
        match &self.tree {
            Some(tree) => {
                predictions.labels.extend(best.unwrap_or_else(|| tree.most_probable(&scores)))
            }
            None => {
                predictions.labels.extend(marginals.chunks_exact(self.graph.states).map(likeliest))
            }
        }
        if with_marginals {
            predictions.marginals.extend(marginals);
        }
    }
}

/// A model's weights and a corpus: what it takes to score a graph.
#[derive(Clone, Copy)]
pub(super) struct Scorer<'a, F> {
    pub shape: &'a Shape,
    pub corpus: &'a Corpus,
    pub weights: &'a [F],
}

impl<F: Real> Scorer<'_, F> {
    /// In the layout of a [`FactorGraph`].
    fn scores(self, instance: usize) -> Vec<f64> {
        let mut scores = Vec::new();
        vectorized!(simd => for layer in layer_order(self.corpus) {
            self.append_layer(simd, layer, instance, &mut scores);
        });
        scores
    }

    #[inline(always)]
    fn append_layer<S: Simd>(self, simd: S, layer: usize, instance: usize, scores: &mut Vec<f64>) {
        let (table, layer) = (&self.shape.tables[layer], &self.corpus.layers[layer]);
        let (sites, stride) = (layer.sites(instance), F::padded(table.width));
        if !sites.is_empty() {
            let mut rows = vec![F::ZERO; sites.len() * stride];
            score_sites(simd, table, layer, sites, Weights::packed(self.weights), &mut rows);
            scores.extend(
                rows.chunks_exact(stride)
                    .flat_map(|row| &row[..table.width])
                    .map(|score| score.to_f64()),
            );
        }
    }
}
