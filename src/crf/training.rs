//! A field's training data, and what optimisers need to know of it.

use rayon::prelude::*;

use super::corpus::{Corpus, Layer, NODES};
use super::field::Field;
use super::graph::{Scorer, Solver};
use super::loss::Loss;
use super::sampler::Review;
use super::wave::run_of;
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::infer::Method;
use crate::math::random::Key;
use crate::math::real::Real;

/// Squares of larger feature values would overflow the optimiser's `f32` memory.
const LARGEST_VALUE: f64 = 1e15;
/// With fewer nodes than this, training takes no time that anyone would notice.
const SMALL_NODES: usize = 10_000;
/// `f32` is for larger corpora whose feature values are at most this.
const SINGLE_PRECISION_VALUE: f64 = 1e4;

pub(crate) struct Training {
    pub corpus: Corpus,
    solvers: Vec<Solver>,
    /// Of the whole corpus, of which this rank may have a share.
    is_small: bool,
    suits_single_precision: bool,
    cluster: Cluster,
}

impl Training {
    pub fn new(field: &Field, corpus: Corpus, method: Method, key: Key) -> Result<Self> {
        let mut largest_value = 1.0;
        for (layer, names) in corpus.layers.iter().zip(&field.vocabulary.features) {
            for (value, &feature) in layer.values.iter().zip(layer.features.items()) {
                largest_value = value.abs().max(largest_value);
                if largest_value > LARGEST_VALUE {
                    let cause = format!(
                        "the feature `{}` has the value {value:e}, and the limit is {LARGEST_VALUE:e}",
                        names.name(feature as usize)
                    );
                    return Err(Error::input(cause, "rescale that feature, or take its logarithm"));
                }
            }
        }
        let (solvers, is_small) =
            (field.solvers(&corpus, |_| method, key)?, corpus.labels.len() < SMALL_NODES);
        let suits_single_precision =
            !is_small && largest_value <= SINGLE_PRECISION_VALUE && solvers.is_empty();
        Ok(Self { corpus, solvers, is_small, suits_single_precision, cluster: Cluster::default() })
    }

    /// Keeps only this rank's instances. Sums are then over all ranks. For `batches` they are dealt
    /// out in turn, so that every rank has a part of each. Otherwise a rank keeps a run of them.
    pub fn share(&mut self, field: &Field, cluster: &Cluster, batches: bool) {
        if cluster.is_alone() {
            return;
        }
        let all = Vec::from_iter(0..self.corpus.len());
        let own = match batches {
            true => cluster.dealt(all.len()).collect(),
            false => {
                run_of(&self.corpus, &field.shape.tables, &all, cluster.rank(), cluster.size())
                    .to_vec()
            }
        };
        self.corpus = self.corpus.subset(own.iter().copied());
        let mut numbers = 0..;
        self.solvers
            .retain(|_| numbers.next().is_some_and(|number| own.binary_search(&number).is_ok()));
        self.cluster = cluster.clone();
    }

    /// How many of the graphs are sampled.
    pub fn sampled(&self) -> usize {
        self.solvers.iter().filter(|solver| !solver.is_exact()).count()
    }

    /// How chains fare at these weights on the worst of the sampled graphs, if there are any.
    pub fn review(&self, field: &Field, weights: &[f64], samples: u64) -> Option<Review> {
        let model = Scorer { shape: &field.shape, corpus: &self.corpus, weights };
        let sampled = self.solvers.par_iter().enumerate().filter(|(_, solver)| !solver.is_exact());
        let own = sampled
            .map(|(instance, solver)| solver.review(model, instance, samples))
            .reduce_with(Review::worst);
        self.cluster.gather(own).into_iter().flatten().reduce(Review::worst)
    }

    pub fn is_small(&self) -> bool {
        self.is_small
    }

    pub fn suits_single_precision(&self) -> bool {
        self.suits_single_precision
    }

    pub fn loss<'a, F: Real>(&'a self, field: &'a Field) -> Loss<'a, F> {
        Loss::new(&field.shape, &self.corpus, &self.solvers).across(&self.cluster)
    }

    /// A stand-in for the Hessian's diagonal: a feature's mean squared value, times a power of its
    /// count. The count itself overcorrects, since frequent features are the ones that the model
    /// soon gets right, and they then add little curvature.
    pub fn diagonal(&self, field: &Field) -> Vec<f64> {
        let damped = |count: f64| count.powf(0.4) / 2.0;
        let mut diagonal = vec![0.0; field.shape.weight_count];
        for (layer, table) in self.corpus.layers.iter().zip(&field.shape.tables) {
            for (feature, [count, squares]) in
                self.moments(layer, table.feature_count()).into_iter().enumerate()
            {
                diagonal[table.weights_of(feature)].fill(if count > 0.0 {
                    squares / count * damped(count)
                } else {
                    0.0
                });
            }
        }
        let tokens: f64 = (0..self.corpus.len())
            .map(|instance| {
                self.corpus.weights[instance]
                    * self.corpus.layers[NODES].sites(instance).len() as f64
            })
            .sum();
        let typical = damped(self.cluster.total(tokens) / field.shape.labels as f64);
        field.shape.transition_weights().for_each(|(weight, _)| diagonal[weight] = typical);
        diagonal
    }

    /// For each feature, its weighted count and sum of squared values.
    fn moments(&self, layer: &Layer, features: usize) -> Vec<[f64; 2]> {
        let mut moments = vec![[0.0; 2]; features];
        for (instance, &weight) in self.corpus.weights.iter().enumerate() {
            for position in layer.sites(instance).flat_map(|site| layer.features.span(site)) {
                let [count, squares] = &mut moments[layer.features.items()[position] as usize];
                *count += weight;
                *squares += weight * layer.values.get(position).map_or(1.0, |value| value * value);
            }
        }
        self.cluster.sum(moments.as_flattened_mut());
        moments
    }
}
