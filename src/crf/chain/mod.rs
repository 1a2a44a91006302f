//! Inference on one sequence: its loss and gradient, and its best labellings.

mod decode;
mod links;
mod logarithms;
mod pairs;
mod posterior;

use fearless_simd::Simd;
use rand::Rng;

use self::links::Links;
pub(super) use self::links::Transitions;
use self::pairs::PairSums;
use self::posterior::Lattice;
use super::corpus::{Corpus, NODES, PAIRS, Predictions};
use super::sampler::Side;
use super::scheme::Grammar;
use super::scoring::{Weights, score_sites};
use super::shape::Shape;
use crate::math::real::{Aligned, Real};
use crate::math::vectors::{accumulate, row_mut};

/// Works through sequences one at a time, reusing its buffers.
pub(super) struct Chain<'a, F> {
    shape: &'a Shape,
    corpus: &'a Corpus,
    weights: Weights<'a, F>,
    transitions: &'a Transitions<F>,
    /// Labels, padded to whole vectors.
    stride: usize,
    /// What turns the zeros after the last label into minus infinity: the end of a row, in vectors.
    padding: Vec<F>,
    /// A row for each token, padded with minus infinity.
    scores: Aligned<F>,
    /// Where transitions depend on the input: this sequence's own, and the scores behind them.
    own_links: Option<Links<F>>,
    pair_scores: Aligned<F>,
    lattice: Lattice<F>,
    pair_sums: PairSums<F>,
}

impl<'a, F: Real> Chain<'a, F> {
    pub fn new(
        shape: &'a Shape,
        corpus: &'a Corpus,
        weights: Weights<'a, F>,
        transitions: &'a Transitions<F>,
    ) -> Self {
        let stride = F::padded(shape.labels);
        let pad = |lane| F::from_f64(if lane < shape.labels { 0.0 } else { f64::NEG_INFINITY });
        Self {
            shape,
            corpus,
            weights,
            transitions,
            stride,
            padding: (stride - F::padded(1)..stride).map(pad).collect(),
            scores: Aligned::default(),
            own_links: None,
            pair_scores: Aligned::default(),
            lattice: Lattice::default(),
            pair_sums: PairSums::new(shape.labels),
        }
    }

    /// Computes a sequence's scores. It is compiled once for all its callers.
    fn load<S: Simd>(&mut self, simd: S, instance: usize) {
        simd.vectorize(
            #[inline(always)]
            || self.score(simd, instance),
        )
    }

    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, instance: usize) {
        let Self { shape, corpus, weights, stride, .. } = *self;
        let (nodes, pairs) = (corpus.nodes(instance), corpus.layers[PAIRS].sites(instance));
        self.scores.resize(nodes.len() * stride);
        score_sites(
            simd,
            &shape.tables[NODES],
            &corpus.layers[NODES],
            nodes,
            weights,
            &mut self.scores,
        );
        for token in 0..corpus.nodes(instance).len() {
            let last = stride - self.padding.len();
            accumulate(
                simd,
                &mut row_mut(&mut self.scores, token, stride)[last..],
                F::ONE,
                &self.padding,
            );
        }
        if pairs.is_empty() {
            self.own_links = None;
            return;
        }
        let width = F::padded(shape.tables[PAIRS].width);
        self.pair_scores.resize(pairs.len() * width);
        score_sites(
            simd,
            &shape.tables[PAIRS],
            &corpus.layers[PAIRS],
            pairs,
            Weights::packed(weights.packed),
            &mut self.pair_scores,
        );
        for row in self.pair_scores.chunks_exact_mut(width) {
            row.iter_mut()
                .zip(&self.transitions.scores)
                .for_each(|(score, &plain)| *score += plain);
        }
        self.own_links.get_or_insert_default().fill(
            simd,
            shape.labels,
            self.pair_scores.chunks_exact(width),
        );
    }

    /// Returns a sequence's weighted loss, and overwrites its rows of the loss's gradient with
    /// respect to the scores of its nodes and of its pairs.
    #[inline(always)]
    pub fn loss<S: Simd>(
        &mut self,
        simd: S,
        instance: usize,
        nodes: &mut [F],
        pairs: &mut [F],
    ) -> f64 {
        self.load(simd, instance);
        nodes.fill(F::ZERO);
        pairs.fill(F::ZERO);
        let (weight, stride, labels) =
            (self.corpus.weights[instance], self.stride, self.shape.labels);
        let links = self.own_links.as_ref().unwrap_or(&self.transitions.links);

        let is_known = self.corpus.is_labelled(instance);

        // The loss is log Z less the log of the sum over the labellings that the data allows.
        let mut loss = 0.0;
        for sign in [1.0, -1.0].into_iter().take(if is_known { 1 } else { 2 }) {
            if sign < 0.0 {
                self.corpus.rule_out(instance, &mut self.scores, stride);
            }
            let sums = Some((&mut self.pair_sums, &mut *pairs));
            loss += sign
                * self.lattice.add_marginals(simd, &self.scores, links, sign * weight, nodes, sums);
        }
        if is_known {
            let mut previous = None;
            for (token, node) in self.corpus.nodes(instance).enumerate() {
                let label = self.corpus.labels[node][0] as usize;
                loss -= self.scores[token * stride + label].to_f64();
                nodes[token * stride + label] -= F::from_f64(weight);
                if let Some(previous) = previous.replace(label) {
                    loss -= match &self.own_links {
                        Some(links) => links.scores(token)[previous * stride + label].to_f64(),
                        None => self.transitions.rounded[previous * labels + label],
                    };
                    self.pair_sums.add(pairs, token, previous * labels + label, -weight);
                }
            }
        }
        self.pair_sums.add_rows(pairs);
        weight * loss
    }

    /// The gradient with respect to the plain transitions' scores, over all the sequences so far.
    /// It is empty if none had two tokens.
    pub fn transition_gradient(self) -> Vec<f64> {
        self.pair_sums.finish(&self.transitions.links)
    }
}

impl Chain<'_, f64> {
    /// Computes a sequence's scores, with minus infinity for what is not allowed. The transitions
    /// must obey the same grammar.
    #[inline(always)]
    pub fn load_allowed<S: Simd>(
        &mut self,
        simd: S,
        instance: usize,
        side: Side,
        grammar: Option<&Grammar>,
    ) {
        self.load(simd, instance);
        if let Side::Held = side {
            self.corpus.rule_out(instance, &mut self.scores, self.stride);
        }
        if let Some(grammar) = grammar {
            grammar.rule_out_ends(&mut self.scores, self.stride);
        }
    }

    /// Overwrites `draws` with `count` labellings from the model, end to end, or with none if the
    /// scores are too far apart for scaled arithmetic.
    #[inline(always)]
    pub fn draw<S: Simd>(
        &mut self,
        simd: S,
        instance: usize,
        count: usize,
        random: &mut impl Rng,
        draws: &mut Vec<u32>,
    ) {
        self.load(simd, instance);
        let links = self.own_links.as_ref().unwrap_or(&self.transitions.links);
        self.lattice.draw(simd, &self.scores, links, count, random, draws);
    }

    /// Appends the loaded sequence's best labelling and, if asked, its marginals and its best `ranked`.
    #[inline(always)]
    pub fn predict<S: Simd>(
        &mut self,
        simd: S,
        marginals: bool,
        ranked: usize,
        predictions: &mut Predictions,
    ) {
        let links = self.own_links.as_ref().unwrap_or(&self.transitions.links);
        let mut best = vec![0.0; self.scores.len()];
        decode::best_prefixes(simd, &self.scores, links, &mut best);
        decode::append_best(&best, links, &mut predictions.labels);
        if !marginals && ranked == 0 {
            return;
        }
        let labellings = decode::ranked(&best, links, ranked);
        let mut rows = vec![0.0; self.scores.len()];
        let log_partition =
            self.lattice.add_marginals(simd, &self.scores, links, 1.0, &mut rows, None);
        if marginals {
            decode::clear_impossible(&mut best, links, &mut rows);
            predictions
                .marginals
                .extend(rows.chunks_exact(self.stride).flat_map(|row| &row[..self.shape.labels]));
        }
        if ranked > 0 {
            let with_chances = labellings
                .into_iter()
                .map(|(score, labels)| ((score - log_partition).exp().min(1.0), labels));
            predictions.ranked.push(with_chances.collect());
        }
    }
}
