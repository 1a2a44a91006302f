//! A sketch of the Hessian of chains, from labellings that the model draws.
//!
//! The Hessian is the covariance of the features' counts `n`, which is half the mean of `d d'` with
//! `d = n(y) - n(y')` for two independent draws. Between tokens at which the draws agree, they could
//! change places without changing their chance. So the parts of `d` in such stretches have no
//! covariance, and each is a short sparse vector of its own.

use std::ops::Range;

use rand::{Rng, RngExt};
use rayon::prelude::*;

use super::chain::{Chain, Transitions};
use super::corpus::{Corpus, NODES, PAIRS};
use super::scoring::{Weights, unpack};
use super::shape::Shape;
use super::wave::work;
use crate::math::cut;
use crate::math::lanes::vectorized;
use crate::math::random::Key;
use crate::math::real::Aligned;
use crate::optim::{Sketch, Vectors};

/// Pairs of draws from each sequence.
const DRAW_PAIRS: usize = 2;
/// A longer stretch is cut. That loses a little covariance, and keeps its outer product cheap.
const LONGEST_STRETCH: usize = 8;
/// The work in one task, and the tasks whose vectors are held at once.
const TASK_WORK: usize = 150_000;
const TASKS_AT_ONCE: usize = 32;

/// `first` is the number of the corpus's first instance among all ranks', which keys the draws.
/// They only steer the optimiser, so they do not depend on the job's seed.
pub(super) fn sketch(shape: &Shape, corpus: &Corpus, first: usize, weights: &[f64]) -> Sketch {
    let (packed, mut unpacked) = (weights, Aligned::default());
    unpack(&shape.tables[NODES], packed, &mut unpacked);
    let (weights, transitions) =
        (Weights { packed, unpacked: &unpacked }, Transitions::new(shape, packed));
    let run = |instances: &Range<usize>| {
        let mut chain = Chain::new(shape, corpus, weights, &transitions);
        let (mut draws, mut vectors) = (Vec::new(), Vectors::default());
        // An instance has fewer entries than work, and 32 bits must number them.
        let fits = |&instance: &usize| work(corpus, &shape.tables, instance) < 1 << 31;
        for instance in instances.clone().filter(fits) {
            let mut random = Key::new(0).child((first + instance) as u64).generator();
            vectorized!(simd => chain.draw(simd, instance, 2 * DRAW_PAIRS, &mut random, &mut draws));
            for pair in draws.chunks_exact(2 * corpus.nodes(instance).len()) {
                let (one, other) = pair.split_at(pair.len() / 2);
                add_differences((shape, corpus, instance), [one, other], &mut random, &mut vectors);
            }
        }
        vectors
    };
    let mut sketch = Sketch::new(shape.weight_count);
    let tasks = cut(corpus.len(), TASK_WORK, |instance| work(corpus, &shape.tables, instance));
    for tasks in tasks.chunks(TASKS_AT_ONCE) {
        let found: Vec<Vectors> = tasks.par_iter().map(run).collect();
        found.into_iter().for_each(|vectors| sketch.add(vectors));
    }
    sketch
}

/// Appends a vector for each stretch in which two draws differ.
fn add_differences(
    (shape, corpus, instance): (&Shape, &Corpus, usize),
    draws: [&[u32]; 2],
    random: &mut impl Rng,
    vectors: &mut Vectors,
) {
    let size = (corpus.weights[instance] / (2 * DRAW_PAIRS) as f64).sqrt();
    let differs = |token: usize| draws[0][token] != draws[1][token];
    let (mut entries, mut length) = (Vec::new(), 0);
    for token in 0..draws[0].len() {
        let pairs_differ = token > 0 && (differs(token) || differs(token - 1));
        if !differs(token) && !pairs_differ {
            continue;
        }
        for (labels, size) in draws.into_iter().zip([size, -size]) {
            let mut add =
                |weight: usize, value: f64| entries.push((weight as u32, (size * value) as f32));
            let label = labels[token] as usize;
            if differs(token) {
                for_each_weight((shape, corpus, instance), NODES, token, label, &mut add);
            }
            if pairs_differ {
                let pair = labels[token - 1] as usize * shape.labels + label;
                for_each_weight((shape, corpus, instance), PAIRS, token, pair, &mut add);
                shape.transitions.weight(0, pair).inspect(|&weight| add(weight, 1.0));
            }
        }
        length += 1;
        if !differs(token) || length == LONGEST_STRETCH || token + 1 == draws[0].len() {
            vectors.push(random.random(), entries.drain(..));
            length = 0;
        }
    }
}

/// Visits the weights that a token's site in a layer has under a labelling, with their features' values.
fn for_each_weight(
    (shape, corpus, instance): (&Shape, &Corpus, usize),
    layer: usize,
    token: usize,
    labelling: usize,
    mut visit: impl FnMut(usize, f64),
) {
    let (table, layer) = (&shape.tables[layer], &corpus.layers[layer]);
    let Some(site) = layer.sites(instance).nth(token) else { return };
    for (&feature, position) in layer.features[site].iter().zip(layer.features.span(site)) {
        if let Some(weight) = table.weight(feature as usize, labelling) {
            visit(weight, layer.values.get(position).copied().unwrap_or(1.0));
        }
    }
}
