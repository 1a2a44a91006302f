//! Why each node has its predicted label.
//!
//! With every other node held at its predicted label, a node's label `y` has the score
//! `s(y) = sum of value * weight(feature, labelling with y)` over the sites that hold the node. The
//! runner-up `r` is the best other label by that score. The margin `s(y) - s(r)` is then the log
//! odds of `y` against `r` given the other nodes, and each term's share of it is its contribution.

use rayon::prelude::*;

use super::corpus::{Corpus, Explanation, INDICATORS, NODES, PAIRS};
use super::field::{Field, weight_name};
use super::input::Kind;

/// One occurrence of a feature, as a function of one node's label.
#[derive(Clone, Copy)]
struct Term {
    /// None for the plain transitions.
    layer: Option<usize>,
    feature: usize,
    value: f64,
    dependence: Dependence,
}

#[derive(Clone, Copy)]
enum Dependence {
    /// The site's joint labelling is `rest + stride * label`.
    Joint { rest: usize, stride: usize },
    /// An indicator that waits only for this label.
    Wants(usize),
}

impl Term {
    fn labelling(&self, label: usize) -> usize {
        match self.dependence {
            Dependence::Joint { rest, stride } => rest + stride * label,
            Dependence::Wants(_) => 0,
        }
    }

    fn score(&self, field: &Field, label: usize) -> f64 {
        if matches!(self.dependence, Dependence::Wants(wanted) if wanted != label) {
            return 0.0;
        }
        let position = field.shape.table(self.layer).weight(self.feature, self.labelling(label));
        position.map_or(0.0, |position| self.value * field.weights[position])
    }

    /// A node's own feature goes by its plain name.
    fn name(&self, field: &Field, label: usize) -> String {
        let Field { vocabulary, shape, .. } = field;
        let feature = self.layer.map_or("", |layer| vocabulary.features[layer].name(self.feature));
        let width = self.layer.map_or(PAIRS, |layer| if layer == NODES { 0 } else { layer });
        let digit =
            |place: usize| self.labelling(label) / shape.labels.pow(place as u32) % shape.labels;
        let labels = (0..width).rev().map(|place| vocabulary.labels.name(digit(place)));
        weight_name(feature, &Vec::from_iter(labels))
    }
}

impl Field {
    /// For each node, the `count` largest contributions to its label in `predicted`. A model of one
    /// label has nothing to explain.
    pub fn explain(&self, corpus: &Corpus, predicted: &[u32], count: usize) -> Vec<Explanation> {
        let explain = |instance: usize| {
            let labels = &predicted[corpus.nodes(instance)];
            let nodes = self.terms(corpus, instance, labels).into_iter().zip(labels);
            nodes.filter_map(|(terms, &label)| self.weigh(terms, label as usize, count))
        };
        (0..corpus.len()).into_par_iter().flat_map_iter(explain).collect()
    }

    /// The terms of each of an instance's nodes.
    fn terms(&self, corpus: &Corpus, instance: usize, labels: &[u32]) -> Vec<Vec<Term>> {
        let mut terms = vec![Vec::new(); labels.len()];
        let is_chain = self.recipe.kind() == Kind::Chain;
        let mut add = |layer, (feature, value), nodes: &[u32], wanted: &[u32]| {
            for (place, &node) in nodes.iter().enumerate() {
                let others = || (0..nodes.len()).filter(move |&other| other != place);
                let label = |place: usize| labels[nodes[place] as usize];
                let dependence = if layer != Some(INDICATORS) {
                    let stride = |place| self.shape.labels.pow((nodes.len() - 1 - place) as u32);
                    let rest = others().map(|other| stride(other) * label(other) as usize).sum();
                    Dependence::Joint { rest, stride: stride(place) }
                } else if others().all(|other| label(other) == wanted[other]) {
                    Dependence::Wants(wanted[place] as usize)
                } else {
                    continue;
                };
                terms[node as usize].push(Term { layer, feature, value, dependence });
            }
        };
        for (number, layer) in corpus.layers.iter().enumerate() {
            for (site, token) in layer.sites(instance).zip(0u32..) {
                let pair = [token.saturating_sub(1), token];
                let (nodes, wanted) = match number {
                    NODES => (&pair[1..], &[][..]),
                    PAIRS if is_chain => (&pair[..], &[][..]),
                    _ => (
                        &layer.nodes[site],
                        layer.labels.get(layer.nodes.span(site)).unwrap_or_default(),
                    ),
                };
                for item in layer.features.span(site) {
                    let value = layer.values.get(item).copied().unwrap_or(1.0);
                    add(
                        Some(number),
                        (layer.features.items()[item] as usize, value),
                        nodes,
                        wanted,
                    );
                }
            }
        }
        for token in (1..labels.len() as u32).filter(|_| is_chain) {
            add(None, (0, 1.0), &[token - 1, token], &[]);
        }
        terms
    }

    fn weigh(&self, mut terms: Vec<Term>, label: usize, count: usize) -> Option<Explanation> {
        let score = |label| terms.iter().map(|term| term.score(self, label)).sum::<f64>();
        let others = (0..self.shape.labels).filter(|&other| other != label);
        let (best, runner_up) = (others.map(|other| (score(other), other)))
            .reduce(|best, next| if next.0 > best.0 { next } else { best })?;
        let margin = score(label) - best + 0.0;

        // Terms of one name are one reason.
        let key = |term: &Term| (term.layer, term.feature, term.labelling(label));
        terms.sort_by_key(key);
        let gain = |term: &Term| term.score(self, label) - term.score(self, runner_up);
        let mut reasons: Vec<(&Term, f64)> = (terms
            .chunk_by(|left, right| key(left) == key(right)))
        .map(|alike| (&alike[0], alike.iter().map(gain).sum()))
        .filter(|&(_, contribution)| contribution != 0.0)
        .collect();
        reasons.sort_by(|left, right| right.1.abs().total_cmp(&left.1.abs()));
        let named = |&(term, contribution): &(&Term, f64)| (term.name(self, label), contribution);
        let reasons = reasons.iter().take(count).map(named).collect();
        Some(Explanation { runner_up: runner_up as u32, margin, reasons })
    }
}
