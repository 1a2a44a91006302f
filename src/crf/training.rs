//! A field's training data, and what optimisers need to know of it.

use rayon::prelude::*;

use super::corpus::{Corpus, Layer, NODES};
use super::curvature::sketch;
use super::field::Field;
use super::graph::{Scorer, Solver};
use super::input::Kind;
use super::loss::Loss;
use super::sampler::Review;
use super::wave::{run_of, work};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::infer::Method;
use crate::math::random::Key;
use crate::math::real::Real;
use crate::optim::{Penalty, Preconditioner};

/// Squares of larger feature values would overflow the optimiser's `f32` memory.
const LARGEST_VALUE: f64 = 1e15;
/// With fewer nodes than this, training takes no time that anyone would notice.
const SMALL_NODES: usize = 10_000;
/// `f32` is for larger corpora whose feature values are at most this.
const SINGLE_PRECISION_VALUE: f64 = 1e4;

/// The vector operations that an iteration of L-BFGS itself spends on a weight.
const WORK_PER_WEIGHT: usize = 20;

pub(crate) struct Training {
    pub corpus: Corpus,
    solvers: Vec<Solver>,
    /// Of the whole corpus, of which this rank may have a share.
    is_small: bool,
    suits_single_precision: bool,
    cluster: Cluster,
    /// The number of this rank's first instance in the whole corpus.
    first: usize,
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
        Ok(Self {
            corpus,
            solvers,
            is_small,
            suits_single_precision,
            cluster: Cluster::default(),
            first: 0,
        })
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
        (self.cluster, self.first) = (cluster.clone(), own.first().copied().unwrap_or(0));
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

    pub fn may_have_core(&self, field: &Field) -> bool {
        !self.is_small && field.recipe.kind() != Kind::Graph
    }

    /// From the Hessian at these weights, where that is worth its cost. `guess` is [`Self::diagonal`].
    pub fn preconditioner(
        &self,
        field: &Field,
        weights: &[f64],
        guess: &[f64],
        penalty: Penalty,
    ) -> Option<Preconditioner> {
        let Self { corpus, first, cluster, .. } = self;
        if !self.may_have_core(field) {
            return None;
        }
        let own: usize =
            (0..corpus.len()).map(|instance| work(corpus, &field.shape.tables, instance)).sum();
        let work = cluster.total(own as f64) + (WORK_PER_WEIGHT * weights.len()) as f64;
        sketch(&field.shape, corpus, *first, weights)
            .preconditioner(weights, guess, penalty, work, cluster)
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

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::crf::{Categorical, Format, Recipe, Selection};
    use crate::source::Source;

    /// Sequences of five, of three labels and two words, with random weights up to `size`.
    fn problem(template: &str, size: f64) -> (Field, Training) {
        let (mut random, folder) = (Key::new(1).generator(), tempfile::tempdir().unwrap());
        let mut token = |at: usize| {
            let (word, label) = (random.random_range(0..2), random.random_range(0..3));
            format!("w{word} L{label}\n{}", if at % 5 == 4 { "\n" } else { "" })
        };
        let (path, template) = (folder.path().join("data"), Source::new("template", template));
        std::fs::write(&path, String::from_iter((0..SMALL_NODES).map(&mut token))).unwrap();
        let mut recipe = Recipe::new(
            Kind::Chain,
            Format::Columns,
            Some(&template),
            None,
            None,
            Categorical::None,
        )
        .unwrap();
        let (mut corpus, vocabulary) = recipe.read_training(&[path]).unwrap();
        corpus.weights.iter_mut().for_each(|weight| *weight = random.random_range(0.0..4.0));
        let selection = Selection { all_states: true, all_transitions: true, min_count: 0 };
        let mut field = Field::new(recipe, &mut corpus, vocabulary, selection, &[]).unwrap();
        field.weights.iter_mut().for_each(|weight| *weight = random.random_range(-size..size));
        let training = Training::new(&field, corpus, Method::Auto, Key::new(0)).unwrap();
        (field, training)
    }

    const TEMPLATES: [&str; 2] = ["U:%x[0,0]\nB", "U:%x[0,0]\nB\nB1:%x[0,0]"];

    fn total<F: Real>((field, training): &(Field, Training), weights: &[f64]) -> (f64, Vec<f64>) {
        let mut gradient = vec![0.0; weights.len()];
        (training.loss::<F>(field).total(weights, &mut gradient).unwrap(), gradient)
    }

    #[test]
    fn single_precision_agrees_with_double_however_far_apart_the_scores_are() {
        for (template, size) in
            TEMPLATES.iter().flat_map(|one| [2.0, 60.0, 900.0].map(|size| (one, size)))
        {
            let problem = &problem(template, size);
            let weights = &problem.0.weights;
            let (single, double) = (total::<f32>(problem, weights), total::<f64>(problem, weights));
            assert!((single.0 / double.0 - 1.0).abs() < 1e-5, "{size}");
            for (single, double) in single.1.iter().zip(double.1) {
                assert!((single - double).abs() < 0.2, "{size}: {single} is not {double}");
            }
        }
    }

    /// Large cores are summed from only some of the vectors, so this checks their scale too.
    #[test]
    fn the_core_is_the_hessian_by_finite_differences() {
        for template in TEMPLATES {
            let problem @ (field, training) = &problem(template, 0.7);
            let (weights, none) = (&field.weights, vec![0.0; field.weights.len()]);
            let found = training.preconditioner(field, weights, &none, Penalty::default());
            let (places, block) = found.unwrap().core.block();
            assert_eq!(places.len(), weights.len());
            let slopes = total::<f64>(problem, weights).1;
            let (mut squared_errors, mut squares) = (0.0, 0.0);
            for (row, &weight) in block.rows().into_iter().zip(&places) {
                let mut nudged = weights.clone();
                nudged[weight as usize] += 1e-6;
                let moved = total::<f64>(problem, &nudged).1;
                for (&found, &other) in row.iter().zip(&places) {
                    let expected = (moved[other as usize] - slopes[other as usize]) / 1e-6;
                    squared_errors += (f64::from(found) - expected).powi(2);
                    squares += expected.powi(2);
                }
            }
            let error = (squared_errors / squares).sqrt();
            assert!(error < 0.07, "{error}");
        }
    }
}
