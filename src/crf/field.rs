//! A conditional random field: how it reads text, its names, and its weights.

use std::ops::Range;

use rayon::prelude::*;

use super::chain::{Chain, Transitions};
use super::corpus::{Corpus, NODES, Predictions, Vocabulary};
use super::graph::{MOST_CELLS, Request, Scorer, Solver};
use super::input::{BIAS, Kind, Recipe};
use super::scoring::Weights;
use super::selection::{NamedWeight, Selection, select};
use super::shape::{Shape, Table};
use super::wave::cut;
use crate::error::{Error, Result};
use crate::infer::Method;
use crate::math::lanes::vectorized;
use crate::math::random::Key;

/// The nodes that one task of prediction takes, and the features that one piece of a listing has.
const TASK_NODES: usize = 1024;
const PIECE_FEATURES: usize = 8192;

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub recipe: Recipe,
    pub vocabulary: Vocabulary,
    pub shape: Shape,
    pub weights: Vec<f64>,
}

/// Some consecutive features of one layer or, with no layer, the plain transitions.
pub(crate) struct Piece(Option<usize>, Range<usize>);

impl Field {
    /// A model of this corpus, with all weights zero but those given.
    pub fn new(
        recipe: Recipe,
        corpus: &mut Corpus,
        mut vocabulary: Vocabulary,
        selection: Selection,
        given: &[NamedWeight],
    ) -> Result<Self> {
        let (shape, weights) = select(
            (recipe.kind(), recipe.has_transitions()),
            corpus,
            &mut vocabulary,
            selection,
            given,
        )?;
        Ok(Self { recipe, vocabulary, shape, weights })
    }

    /// A logistic model's bias feature. Other kinds of model treat theirs like any feature.
    pub(super) fn logistic_bias(&self) -> Option<usize> {
        let bias = self.vocabulary.features[NODES].find(BIAS)?;
        (self.recipe.kind() == Kind::Logistic).then_some(bias as usize)
    }

    /// The weights that no penalty applies to: a logistic model's bias.
    pub fn unpenalised(&self) -> Range<usize> {
        self.logistic_bias().map_or(0..0, |bias| self.shape.tables[NODES].weights_of(bias))
    }

    /// Whether a corpus has any of this model's features, other than the bias that readers add.
    pub fn recognises(&self, corpus: &Corpus) -> bool {
        let bias = self.vocabulary.features[NODES].find(BIAS);
        corpus
            .layers
            .iter()
            .flat_map(|layer| layer.features.items())
            .any(|&feature| Some(feature) != bias)
    }

    /// The most labels that one weight joins.
    pub fn widest_weight(&self) -> usize {
        self.shape.tables.iter().rposition(|table| table.feature_count() > 0).unwrap_or(0)
    }

    /// All the weights, in order, in pieces that threads can list side by side.
    pub fn pieces(&self) -> Vec<Piece> {
        let pieces = |layer, table: &Table| {
            let count = table.feature_count();
            (0..count)
                .step_by(PIECE_FEATURES)
                .map(move |first| Piece(layer, first..count.min(first + PIECE_FEATURES)))
        };
        let layers = self
            .shape
            .tables
            .iter()
            .enumerate()
            .flat_map(|(layer, table)| pieces(Some(layer), table));
        layers.chain(pieces(None, &self.shape.transitions)).collect()
    }

    /// Calls `visit` with each weight's position, its feature and its labels.
    pub fn list<'a>(
        &'a self,
        Piece(layer, features): &Piece,
        mut visit: impl FnMut(usize, &'a str, &[&'a str]),
    ) {
        let table = layer.map_or(&self.shape.transitions, |layer| &self.shape.tables[layer]);
        let mut labels = vec![""; layer.unwrap_or(2)];
        for feature in features.clone() {
            let name = layer.map_or("", |layer| self.vocabulary.features[layer].name(feature));
            for (position, mut labelling) in
                table.weights_of(feature).zip(table.labellings(feature))
            {
                for label in labels.iter_mut().rev() {
                    *label = self.vocabulary.labels.name(labelling % self.shape.labels);
                    labelling /= self.shape.labels;
                }
                visit(position, name, &labels);
            }
        }
    }

    pub(super) fn solver(
        &self,
        corpus: &Corpus,
        instance: usize,
        method: Method,
        key: Key,
    ) -> Result<Solver> {
        Solver::new(corpus, instance, self.shape.labels, method, key.child(instance as u64))
            .ok_or_else(|| {
                let cause = format!(
                    "a graph of {} nodes needs a clique tree of more than {MOST_CELLS} cells",
                    corpus.nodes(instance).len()
                );
                Error::input(cause, "use the method `auto`, which samples such graphs")
            })
    }

    /// One for each graph of a corpus, by its own method, and none for other kinds of model.
    pub fn solvers(
        &self,
        corpus: &Corpus,
        method: impl Fn(usize) -> Method + Sync,
        key: Key,
    ) -> Result<Vec<Solver>> {
        let solver = |instance| self.solver(corpus, instance, method(instance), key);
        let count = if self.recipe.kind() == Kind::Graph { corpus.len() } else { 0 };
        (0..count).into_par_iter().map(solver).collect::<Vec<_>>().into_iter().collect()
    }

    /// Predicts with these weights, which need not be the model's own, and the corpus's solvers.
    pub fn predict(
        &self,
        weights: &[f64],
        corpus: &Corpus,
        solvers: &[Solver],
        request: Request,
    ) -> Result<Predictions> {
        let shape = &self.shape;
        if request.ranked > 0 && !solvers.iter().all(Solver::is_exact) {
            return Err(Error::input(
                "a graph that is sampled has no ranked labellings",
                "remove --nbest; --marginals shows how sure each label is",
            ));
        }
        let transitions = Transitions::new(shape, weights);
        let run = |instances: Range<usize>| {
            let mut predictions = Predictions::default();
            if solvers.is_empty() {
                let mut chain = Chain::new(shape, corpus, Weights::packed(weights), &transitions);
                vectorized!(simd => for instance in instances {
                    chain.predict(simd, instance, request.marginals, request.ranked, &mut predictions);
                });
            } else {
                for instance in instances {
                    solvers[instance].predict(
                        Scorer { shape, corpus, weights },
                        instance,
                        request,
                        &mut predictions,
                    );
                }
            }
            predictions
        };
        let tasks = cut(corpus.len(), TASK_NODES, |instance| corpus.nodes(instance).len());
        let mut all = Predictions::default();
        for part in tasks.into_par_iter().map(run).collect::<Vec<_>>() {
            all.labels.extend(part.labels);
            all.marginals.extend(part.marginals);
            all.ranked.extend(part.ranked);
            all.sampling.extend(part.sampling);
        }
        Ok(all)
    }
}
